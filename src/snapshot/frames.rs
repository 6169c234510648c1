//! The bytes around the records: a header, and a length and a checksum for each.
//!
//! A checksum covers all the file before it but the other checksums, so a record that is lost or
//! moved is noticed too. Nothing is decoded before its checksum has been checked.

use std::io::{self, Read, Write};

use crc32fast::Hasher;

use super::format::Record;

const MAGIC: &[u8] = b"jackfield state\n";
const VERSION: u32 = 1;

/// Why a file cannot be restored.
#[derive(Debug)]
pub enum Refusal {
    Foreign,
    Damaged(&'static str),
    Version(u32),
    /// A record that is intact, but not of this format.
    UnknownRecord,
    Unreadable(io::Error),
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Foreign => f.write_str("it is not a jackfield snapshot"),
            Self::Damaged(how) => write!(f, "it is damaged: {how}"),
            Self::Version(version) => write!(
                f,
                "its format is version {version}, and this release reads version {VERSION}; it needs a newer \
                 jackfield, unless it is damaged"
            ),
            Self::UnknownRecord => f.write_str("it holds a record that only a newer jackfield can read"),
            Self::Unreadable(error) => write!(f, "it cannot be read: {error}"),
        }
    }
}

pub struct Writer<W> {
    out: W,
    checksum: Hasher,
    body: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = Self { out, checksum: Hasher::new(), body: Vec::new() };
        writer.seal([MAGIC, &VERSION.to_le_bytes()])?;
        Ok(writer)
    }

    pub fn write(&mut self, record: &Record<'_>) -> io::Result<()> {
        let mut body =
            postcard::to_extend(record, std::mem::take(&mut self.body)).map_err(io::Error::other)?;
        self.seal([&(body.len() as u64).to_le_bytes(), &body])?;
        body.clear();
        self.body = body;
        Ok(())
    }

    /// Writes `parts`, and then the checksum.
    fn seal(&mut self, parts: [&[u8]; 2]) -> io::Result<()> {
        for part in parts {
            self.checksum.update(part);
            self.out.write_all(part)?;
        }
        self.out.write_all(&self.checksum.clone().finalize().to_le_bytes())
    }
}

pub struct Reader<R> {
    input: R,
    checksum: Hasher,
    body: Vec<u8>,
}

const CUT_SHORT: Refusal = Refusal::Damaged("it is cut short");

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Result<Self, Refusal> {
        let mut reader = Self { input, checksum: Hasher::new(), body: Vec::new() };
        match reader.fill(MAGIC.len() as u64)? {
            [] => return Err(Refusal::Damaged("it is empty")),
            start if !MAGIC.starts_with(start) => return Err(Refusal::Foreign),
            _ => reader.checksum.update(MAGIC),
        }
        let version = reader.bytes()?;
        match u32::from_le_bytes(version) {
            VERSION => reader.checksum.update(&version),
            other => return Err(Refusal::Version(other)),
        }
        reader.verify()?;
        Ok(reader)
    }

    pub fn read(&mut self) -> Result<Record<'_>, Refusal> {
        let length = self.bytes()?;
        self.checksum.update(&length);
        // If the body is cut short, reading its checksum says so.
        self.fill(u64::from_le_bytes(length))?;
        self.checksum.update(&self.body);
        self.verify()?;
        match postcard::take_from_bytes(&self.body) {
            Ok((record, [])) => Ok(record),
            _ => Err(Refusal::UnknownRecord),
        }
    }

    pub fn finish(mut self) -> Result<(), Refusal> {
        if self.fill(1)?.is_empty() { Ok(()) } else { Err(Refusal::Damaged("it goes on past its end")) }
    }

    /// Reads up to `length` bytes. A damaged length reserves no memory.
    fn fill(&mut self, length: u64) -> Result<&[u8], Refusal> {
        self.body.clear();
        self.input.by_ref().take(length).read_to_end(&mut self.body).map_err(Refusal::Unreadable)?;
        Ok(&self.body)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], Refusal> {
        let mut bytes = [0; N];
        match self.input.read_exact(&mut bytes) {
            Ok(()) => Ok(bytes),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(CUT_SHORT),
            Err(error) => Err(Refusal::Unreadable(error)),
        }
    }

    fn verify(&mut self) -> Result<(), Refusal> {
        let matches = u32::from_le_bytes(self.bytes()?) == self.checksum.clone().finalize();
        if matches { Ok(()) } else { Err(Refusal::Damaged("a checksum does not match")) }
    }
}
