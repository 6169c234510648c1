//! Building text in an arena.

use std::ptr::NonNull;
use std::{fmt, slice};

use jackfield_limits::ARENA_BYTES;

use super::{Arena, ArenaFull, copy_bytes};
use crate::as_text;
use crate::number::ShortNumber;

impl Arena {
    /// Builds text of a length not known beforehand. `write` cannot allocate from the arena.
    #[inline]
    pub fn write(&self, write: impl FnOnce(&mut Writer<'_>)) -> Result<&str, ArenaFull> {
        let start = self.used.replace(ARENA_BYTES);
        // SAFETY: `start` is within the region, or just past it.
        let first = unsafe { self.region.add(start) };
        let mut writer = Writer { first, length: 0, room: ARENA_BYTES - start, full: false, _arena: self };
        write(&mut writer);
        // A writer swapped for another arena's would describe other memory.
        assert_eq!(writer.first, first);
        self.used.set(start + writer.length);
        if writer.full {
            return Err(ArenaFull);
        }
        // SAFETY: the writer initialised this many bytes, from whole `str`s.
        Ok(unsafe { str::from_utf8_unchecked(slice::from_raw_parts(first.as_ptr(), writer.length)) })
    }
}

/// Text that is known at load. If it is short, a [`Writer`] copies it in one step.
#[derive(Debug)]
pub struct PreparedText {
    start: [u8; 16],
    text: Box<str>,
}

impl PreparedText {
    pub fn new(text: &str) -> Self {
        let start = std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0));
        Self { start, text: text.into() }
    }
}

/// Text under construction at the top of an [`Arena`]. Running out of room is reported at the end.
pub struct Writer<'a> {
    first: NonNull<u8>,
    length: usize,
    room: usize,
    full: bool,
    _arena: &'a Arena,
}

impl Writer<'_> {
    #[inline]
    pub fn push_str(&mut self, text: &str) {
        self.push_all([text]);
    }

    #[inline(always)]
    pub fn push_prepared(&mut self, PreparedText { start, text }: &PreparedText) {
        if text.len() > start.len() {
            std::hint::cold_path();
            return self.push_str(text);
        }
        self.push_short(*start, |_| text.len());
    }

    #[inline(always)]
    pub fn push_number(&mut self, number: ShortNumber) {
        self.push_short(
            [0; 16],
            #[inline(always)]
            |room| number.spell(room),
        );
    }

    /// `write` may change `bytes`, and says how many to keep. They must be whole characters.
    #[inline(always)]
    fn push_short(&mut self, bytes: [u8; 16], write: impl FnOnce(&mut [u8; 16]) -> usize) {
        if size_of::<[u8; 16]>() > self.room - self.length {
            self.full = true;
            return;
        }
        // SAFETY: the writer holds the rest of the region alone, the bytes fit in it, and they are set before they are lent.
        let room = unsafe {
            let room = self.first.add(self.length).cast::<[u8; 16]>();
            room.write(bytes);
            &mut *room.as_ptr()
        };
        self.length += write(room);
    }

    /// With one test for room.
    #[inline(always)]
    pub fn push_all<const N: usize>(&mut self, parts: [&str; N]) {
        // No `str` in memory is so long that a few could overflow.
        const { assert!(N <= 8) };
        if parts.iter().map(|part| part.len()).sum::<usize>() > self.room - self.length {
            self.full = true;
            return;
        }
        let (first, mut length) = (self.first.as_ptr(), self.length);
        for part in parts {
            // SAFETY: the writer holds the rest of the region alone, and all the parts fit in it.
            unsafe { copy_bytes(part.as_bytes(), first.add(length)) };
            length += part.len();
        }
        self.length = length;
    }

    /// Bytes that are not UTF-8 become U+FFFD.
    #[inline]
    pub fn push_lossy(&mut self, bytes: &[u8]) {
        match as_text(bytes) {
            Some(text) => self.push_str(text),
            None => self.push_str(&String::from_utf8_lossy(bytes)),
        }
    }

    #[inline]
    pub fn push(&mut self, character: char) {
        self.push_str(character.encode_utf8(&mut [0; 4]));
    }

    /// The bytes written so far.
    #[inline]
    pub fn position(&self) -> usize {
        self.length
    }

    /// Takes back what was written after an earlier [`position`](Self::position).
    #[inline]
    pub fn rewind(&mut self, position: usize) {
        // SAFETY: `length` bytes are initialised, from whole `str`s.
        let written =
            unsafe { str::from_utf8_unchecked(slice::from_raw_parts(self.first.as_ptr(), self.length)) };
        self.length = written[..position].len();
    }

    /// Whether something did not fit, so that a long job can stop early.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.full
    }
}

impl fmt::Write for Writer<'_> {
    #[inline(always)]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}
