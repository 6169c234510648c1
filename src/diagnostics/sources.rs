//! The texts that were loaded, and spans of them.
//!
//! A span counts bytes of decoded text. One in an embedded text resolves to the place in the real file where
//! that text was written. No span, however wrong, makes a lookup panic.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use jackfield_limits::MAX_SOURCE_BYTES;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Notes, TextLiteral};

/// Names one text in the [`Sources`] that issued it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, range: Range<usize>) -> Self {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Self { file, start: narrow(range.start), end: narrow(range.end) }
    }

    /// The smallest span that covers both. They must be in the same file.
    pub fn to(self, other: Span) -> Span {
        Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// The empty span just after this one, where something missing would go.
    pub fn after(self) -> Span {
        Span { start: self.end, ..self }
    }

    pub fn contains(self, other: Span) -> bool {
        self.file == other.file
            && self.range().start <= other.range().start
            && other.range().end <= self.range().end
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Debug, Default)]
pub struct Sources {
    files: Vec<Source>,
    /// Each file that was read, with the SHA-256 of its bytes.
    pub digests: Vec<(PathBuf, [u8; 32])>,
    pub notes: Notes,
    /// The texts that an editor has open, by their real paths. They are read in place of the files.
    buffers: HashMap<PathBuf, String>,
}

#[derive(Debug)]
enum Source {
    File { name: String, text: String },
    Embedded(TextLiteral),
}

impl Sources {
    pub fn for_editor(buffers: HashMap<PathBuf, String>) -> Self {
        Self { buffers, notes: Notes::collecting(), ..Self::default() }
    }

    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        self.push(Source::File { name: name.into(), text: text.into() })
    }

    /// Loads a file. The error does not repeat the path.
    pub fn read(&mut self, path: &Path) -> io::Result<FileId> {
        let mut bytes = Vec::new();
        let buffer = if self.buffers.is_empty() { None } else { self.buffers.get(&real_path(path)) };
        match buffer {
            // Not decoded, so that offsets are those of the editor's text even if it has a byte-order mark.
            Some(text) if text.len() <= MAX_SOURCE_BYTES => {
                return Ok(self.add(path.display().to_string(), text.clone()));
            }
            Some(text) => bytes.extend(text.as_bytes()),
            None => _ = File::open(path)?.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)?,
        }
        if bytes.len() > MAX_SOURCE_BYTES {
            let message = format!("the file is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            let line = before.split('\n').count();
            let message = format!("line {line} is not valid {}; save the file as UTF-8", encoding.name());
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        self.digests.push((path.to_owned(), Sha256::digest(&bytes).into()));
        Ok(self.add(path.display().to_string(), text))
    }

    /// Registers the value of a string literal as a text of its own, to be parsed as another language.
    pub fn embed(&mut self, literal: &TextLiteral) -> FileId {
        self.push(Source::Embedded(literal.clone()))
    }

    fn push(&mut self, source: Source) -> FileId {
        self.files.push(source);
        FileId(self.files.len() as u32 - 1)
    }

    pub fn text(&self, file: FileId) -> &str {
        match self.files.get(file.0 as usize) {
            Some(Source::File { text, .. }) => text,
            Some(Source::Embedded(literal)) => &literal.value,
            None => "",
        }
    }

    /// The real files, without the texts that are embedded in them.
    pub fn files(&self) -> impl Iterator<Item = FileId> {
        let is_real = |(_, source): &(u32, &Source)| matches!(source, Source::File { .. });
        (0..).zip(&self.files).filter(is_real).map(|(number, _)| FileId(number))
    }

    /// False for a text that was worked out at load, whose parts have no places of their own.
    pub fn is_written_out(&self, file: FileId) -> bool {
        !matches!(self.files.get(file.0 as usize), Some(Source::Embedded(literal)) if literal.is_computed())
    }

    /// The name of the file, or of the file that an embedded text was written in.
    pub fn name(&self, file: FileId) -> &str {
        match self.files.get(self.resolve(Span::new(file, 0..0)).file.0 as usize) {
            Some(Source::File { name, .. }) => name,
            _ => "",
        }
    }

    /// The same place in a real file, within its text and on character boundaries.
    pub fn resolve(&self, span: Span) -> Span {
        let text = self.text(span.file);
        let start = text.floor_char_boundary(span.start as usize);
        let range = start..text.ceil_char_boundary(span.end as usize).max(start);
        match self.files.get(span.file.0 as usize) {
            Some(Source::Embedded(literal)) => self.resolve(literal.span_of(range)),
            _ => Span::new(span.file, range),
        }
    }

    /// Where `span` starts in a real file. Both count from 1, the column in characters.
    pub fn line_and_column(&self, span: Span) -> (usize, usize) {
        let span = self.resolve(span);
        let before = &self.text(span.file)[..span.start as usize];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1, before[line_start..].chars().count() + 1)
    }
}

/// The same for every path that leads to one file, also if an editor has yet to save that file.
pub fn real_path(path: &Path) -> PathBuf {
    let unsaved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(unsaved).unwrap_or_else(|| path.to_owned())
}

/// A file's text as [`Sources::read`] takes it, for one that no diagnostic will point into.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut sources = Sources::default();
    let file = sources.read(path)?;
    Ok(sources.text(file).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut sources = Sources::default();
        sources.read(file.path()).map(|id| sources.text(id).to_owned()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_byte_order_mark_is_honoured_and_dropped() {
        assert_eq!(read(b"\xEF\xBB\xBF(a)").unwrap(), "(a)");
        assert_eq!(read(b"\xFF\xFE(\0a\0)\0").unwrap(), "(a)");
    }

    #[test]
    fn undecodable_and_oversized_files_are_refused() {
        assert_eq!(read(b"a\ncaf\xE9").unwrap_err(), "line 2 is not valid UTF-8; save the file as UTF-8");
        assert!(read(&vec![b' '; MAX_SOURCE_BYTES]).is_ok());
        assert!(read(&vec![b' '; MAX_SOURCE_BYTES + 1]).unwrap_err().contains("larger than the limit"));
    }

    #[test]
    fn columns_count_characters() {
        let mut sources = Sources::default();
        let file = sources.add("a", "x\r\ngrüß y");
        assert_eq!(sources.line_and_column(Span::new(file, 10..11)), (2, 6));
    }
}
