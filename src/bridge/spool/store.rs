//! A queue of exports on disk. Records are numbered without gaps, so a gap says how many were lost to damage.
//!
//! Only the last segment is written, and never one of an earlier process, whose end may be torn.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use jackfield_limits::SPOOL_FILE_BYTES;
use tracing::warn;

use super::files::{Position, PositionFile, Segment};
use super::record;
use crate::bridge::decide::Outgoing;
use crate::program::links::Spool;

#[derive(Debug)]
pub enum Refusal {
    /// The first would pass `:spool-max`.
    Full,
    Disk(io::Error),
}

pub struct Store {
    path: PathBuf,
    directory: Arc<File>,
    max_bytes: u64,
    segments: VecDeque<Segment>,
    bytes: u64,
    position: Position,
    position_file: PositionFile,
    /// As last written, and as last synced.
    saved: Option<Position>,
    synced: Option<Position>,
    has_new_segment: bool,
    reader: Reader,
    /// The first sequence that has not been read.
    unread: u64,
    lost: u64,
    buffer: Vec<u8>,
}

#[derive(Default)]
struct Reader {
    /// By its place among the segments.
    segment: usize,
    /// How much of it has been loaded, and what is left of that.
    loaded: u64,
    rest: Bytes,
}

impl Store {
    pub fn open(spool: &Spool) -> io::Result<Self> {
        let path = std::path::absolute(&spool.directory)?;
        let position_file = PositionFile::lock(&path)?;
        let mut segments = Segment::list(&path)?;
        segments.retain(|segment| segment.size > 0 || fs::remove_file(&segment.path).is_err());
        let saved = position_file.read();
        let mut position = saved.unwrap_or_default();
        if let (None, Some(oldest)) = (saved, segments.first()) {
            warn!("The spool {} has a damaged position, so some exports may be sent again", path.display());
            position.confirmed = oldest.first;
        }
        if let Some(last) = segments.last() {
            position.next = position.next.max(sequence_after(last)?);
        }
        let mut store = Self {
            directory: File::open(&path)?.into(),
            path,
            max_bytes: spool.max_bytes,
            bytes: segments.iter().map(|segment| segment.size).sum(),
            segments: segments.into(),
            position,
            position_file,
            saved,
            synced: None,
            has_new_segment: true,
            reader: Reader::default(),
            unread: position.confirmed,
            lost: 0,
            buffer: Vec::new(),
        };
        store.confirm(position.confirmed);
        Ok(store)
    }

    /// Records that are not yet confirmed.
    pub fn waiting(&self) -> u64 {
        self.position.next - self.position.confirmed
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Records that reading has found to be damaged or missing, since the last call.
    pub fn take_lost(&mut self) -> u64 {
        std::mem::take(&mut self.lost)
    }

    /// Writes some of the first of `exports`, which must not be empty, and says how many.
    pub fn append(&mut self, exports: &[Outgoing]) -> Result<usize, Refusal> {
        let written = self.append_to_last(exports);
        if written.is_err() && self.waiting() == 0 && self.bytes > 0 {
            self.remove_confirmed(0);
            return self.append_to_last(exports);
        }
        written
    }

    fn append_to_last(&mut self, exports: &[Outgoing]) -> Result<usize, Refusal> {
        let room = self.max_bytes.saturating_sub(self.bytes);
        if exports[0].size() >= room {
            return Err(Refusal::Full);
        }
        let segment_bytes = self.segment_bytes();
        if !self.segments.back().is_some_and(|last| last.file.is_some() && last.size < segment_bytes) {
            self.segments.push_back(Segment::create(&self.path, self.position.next).map_err(Refusal::Disk)?);
            self.has_new_segment = true;
        }
        let (last, buffer) = (self.segments.back_mut().expect("one was just made"), &mut self.buffer);
        buffer.clear();
        buffer.shrink_to(2 * SPOOL_FILE_BYTES);
        let mut count = 0;
        while count < exports.len() && last.size + (buffer.len() as u64) < segment_bytes {
            let before = buffer.len();
            record::write(buffer, last.salt, self.position.next + count as u64, &exports[count]);
            if buffer.len() as u64 > room {
                buffer.truncate(before);
                break;
            }
            count += 1;
        }
        if count == 0 {
            return Err(Refusal::Full);
        }
        let file = last.file.as_ref().expect("it is being written");
        if let Err(error) = file.write_all_at(buffer, last.size) {
            // If the part that was written stays, the next write covers it.
            _ = file.set_len(last.size);
            return Err(Refusal::Disk(error));
        }
        (last.size, last.is_unsynced) = (last.size + buffer.len() as u64, true);
        self.bytes += buffer.len() as u64;
        self.position.next += count as u64;
        Ok(count)
    }

    /// Room comes back a segment at a time.
    fn segment_bytes(&self) -> u64 {
        (self.max_bytes / 8).min(SPOOL_FILE_BYTES as u64)
    }

    /// The next record, and its sequence. After an error it can be tried again.
    pub fn read(&mut self) -> io::Result<Option<(u64, Outgoing)>> {
        while let Some(segment) = self.segments.get(self.reader.segment) {
            let end = self.end_of(self.reader.segment);
            if let Some((sequence, outgoing)) = record::take_next(&mut self.reader.rest, segment.salt) {
                if (self.unread..end).contains(&sequence) {
                    self.lost += sequence - self.unread;
                    self.unread = sequence + 1;
                    return Ok(Some((sequence, outgoing)));
                }
            } else if self.reader.loaded < segment.size {
                self.reader.rest = segment.read_from(self.reader.loaded)?;
                self.reader.loaded = segment.size;
            } else if self.reader.segment + 1 < self.segments.len() {
                self.reader = Reader { segment: self.reader.segment + 1, ..Reader::default() };
            } else {
                break;
            }
        }
        self.lost += self.position.next - self.unread;
        self.unread = self.position.next;
        Ok(None)
    }

    fn end_of(&self, segment: usize) -> u64 {
        self.segments.get(segment + 1).map_or(self.position.next, |next| next.first)
    }

    pub fn confirm_all_read(&mut self) {
        self.confirm(self.unread);
    }

    /// Lets go of the records before `sequence`. The last segment stays, since more may follow at once.
    pub fn confirm(&mut self, sequence: u64) {
        self.position.confirmed = sequence;
        // If it cannot be written, the next start repeats what is left of the segments.
        if self.saved != Some(self.position) && self.position_file.write(self.position).is_ok() {
            self.saved = Some(self.position);
        }
        self.remove_confirmed(1);
    }

    fn remove_confirmed(&mut self, kept: usize) {
        while self.segments.len() > kept
            && self.end_of(0) <= self.position.confirmed
            && let Some(segment) = self.segments.pop_front()
        {
            // If it stays, the next start removes it.
            _ = fs::remove_file(&segment.path);
            self.bytes -= segment.size;
            match self.reader.segment {
                0 => self.reader = Reader::default(),
                _ => self.reader.segment -= 1,
            }
        }
    }

    /// The files to sync so that all that was appended outlasts a power cut.
    pub fn take_unsynced(&mut self) -> Vec<Arc<File>> {
        self.confirm(self.position.confirmed);
        self.remove_confirmed(0);
        let mut files = Vec::new();
        for (age, segment) in self.segments.iter_mut().rev().enumerate() {
            let Some(file) = (if age == 0 { segment.file.clone() } else { segment.file.take() }) else {
                break;
            };
            files.extend(std::mem::take(&mut segment.is_unsynced).then_some(file));
        }
        files.reverse();
        files.extend(std::mem::take(&mut self.has_new_segment).then(|| Arc::clone(&self.directory)));
        if std::mem::replace(&mut self.synced, self.saved) != self.saved {
            files.push(Arc::clone(&self.position_file.0));
        }
        files
    }
}

/// Bytes after the last intact record count as one more, so that reading reports them.
fn sequence_after(segment: &Segment) -> io::Result<u64> {
    let (mut rest, mut next) = (segment.read_from(0)?, segment.first);
    while !rest.is_empty() {
        next =
            record::take_next(&mut rest, segment.salt).map_or(next, |(sequence, _)| sequence.max(next)) + 1;
    }
    Ok(next)
}
