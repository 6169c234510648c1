//! The files in a spool's directory.
//!
//! Records are in *segments*, named `FIRST-SALT.spool-VERSION`. A segment has no header, so no part of it is needed to
//! read the rest. The file `position` says how far the spool has come, and carries the lock.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::record::{SEQUENCE_END, VERSION};

/// What is given up of a file when the disk cannot read one place in it.
const BLOCK_BYTES: usize = 4096;

pub struct Segment {
    pub path: PathBuf,
    /// The sequence of its first record.
    pub first: u64,
    pub salt: u32,
    pub size: u64,
    /// Open while it is written, and until its last sync is under way.
    pub file: Option<Arc<File>>,
    pub is_unsynced: bool,
}

impl Segment {
    pub fn create(directory: &Path, first: u64) -> io::Result<Self> {
        let salt = getrandom::u32().map_err(io::Error::other)?;
        let path = directory.join(format!("{first:020}-{salt:08x}.spool-{VERSION}"));
        let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        Ok(Self { path, first, salt, size: 0, file: Some(file.into()), is_unsynced: false })
    }

    /// Oldest first. Other files are left alone.
    pub fn list(directory: &Path) -> io::Result<Vec<Self>> {
        let mut segments = Vec::new();
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            let Some((first, salt, version)) = parse_name(&path) else { continue };
            if version != VERSION {
                return Err(io::Error::other(format!(
                    "its format is version {version}, and this release reads version {VERSION}; it needs a newer \
                     jackfield"
                )));
            }
            let found = fs::metadata(&path)?;
            if found.is_file() {
                segments.push(Self { path, first, salt, size: found.len(), file: None, is_unsynced: false });
            }
        }
        segments.sort_by_key(|segment| segment.first);
        Ok(segments)
    }

    /// From `offset` to the end. What is gone or unreadable is left to the checksums. An error may pass.
    pub fn read_from(&self, offset: u64) -> io::Result<Bytes> {
        let file = match self.file.clone().map_or_else(|| File::open(&self.path).map(Arc::new), Ok) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Bytes::new()),
            opened => opened?,
        };
        let mut bytes = vec![0; (self.size - offset) as usize];
        if file.read_exact_at(&mut bytes, offset).is_err() {
            for (block, at) in bytes.chunks_mut(BLOCK_BYTES).zip((offset..).step_by(BLOCK_BYTES)) {
                _ = file.read_exact_at(block, at);
            }
        }
        Ok(bytes.into())
    }
}

fn parse_name(path: &Path) -> Option<(u64, u32, u32)> {
    let (stem, version) = path.file_name()?.to_str()?.split_once(".spool-")?;
    let (first, salt) = stem.split_once('-')?;
    let first = first.parse().ok().filter(|&first| first < SEQUENCE_END)?;
    Some((first, u32::from_str_radix(salt, 16).ok()?, version.parse().ok()?))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    /// The first sequence that is not yet confirmed or given up.
    pub confirmed: u64,
    /// The sequence of the next record to be written.
    pub next: u64,
}

/// Holds the two numbers of a [`Position`] and their checksum. The system lets go of its lock when the process ends.
pub struct PositionFile(pub Arc<File>);

impl PositionFile {
    /// Makes the directory if it is missing. It holds payloads, so it is private.
    pub fn lock(directory: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false).mode(0o600);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(directory);
        let file = made.and_then(|()| options.open(directory.join("position"))).map_err(|error| {
            io::Error::other(format!("{error}; `:spool` needs a directory that can be made or written"))
        })?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file.into())),
            Err(TryLockError::Error(error)) => Err(error),
            Err(TryLockError::WouldBlock) => {
                Err(io::Error::other("it is in use by another server; give each a directory of its own"))
            }
        }
    }

    /// Nothing, if it is new or damaged.
    pub fn read(&self) -> Option<Position> {
        let mut bytes = [0; 20];
        self.0.read_exact_at(&mut bytes, 0).ok()?;
        let &[confirmed, next] = bytes.as_chunks().0 else { return None };
        let position = Position { confirmed: u64::from_le_bytes(confirmed), next: u64::from_le_bytes(next) };
        let is_possible = position.confirmed <= position.next && position.next < SEQUENCE_END;
        (is_possible && encode(position) == bytes).then_some(position)
    }

    /// In place, which needs no more room on a disk that is full.
    pub fn write(&self, position: Position) -> io::Result<()> {
        self.0.write_all_at(&encode(position), 0)
    }
}

fn encode(position: Position) -> Vec<u8> {
    let mut bytes = [position.confirmed, position.next].map(u64::to_le_bytes).concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}
