//! Where JSON's tokens end. Strings and digits are searched sixteen bytes at a time.

use jackfield_limits::SPARE_ITEM_BYTES;
use wide::i8x16;

use super::Kind;
use super::escapes::Escape;
use super::long_strings::plain_bytes;

pub const CHUNK: usize = 16;

/// Longer than a time or a UUID.
const LONG_TOKEN: usize = 3 * CHUNK;

/// A number of fewer digits than this, with no exponent, is finite.
const FINITE_DIGITS: usize = 308;

/// A text with a chunk of zeros after it. No token can go on through a zero, so a search needs no other test for the end.
#[derive(Clone, Copy)]
pub struct Text<'t> {
    /// The start of `padded`.
    bytes: &'t [u8],
    padded: &'t [u8],
}

#[inline]
pub fn chunk_of(bytes: [u8; CHUNK]) -> i8x16 {
    i8x16::from_array(bytes.map(u8::cast_signed))
}

#[inline]
fn each(byte: u8) -> i8x16 {
    i8x16::splat(byte.cast_signed())
}

#[inline]
fn quotes_and_backslashes(chunk: i8x16) -> i8x16 {
    chunk.simd_eq(each(b'"')) | chunk.simd_eq(each(b'\\'))
}

impl<'t> Text<'t> {
    /// Copies `bytes` into `room`, which gives back what an unusually long text took.
    #[inline]
    pub fn new(bytes: &[u8], room: &'t mut Vec<u8>) -> Self {
        let length = bytes.len() + CHUNK;
        if room.len() < length || room.len() > SPARE_ITEM_BYTES {
            std::hint::cold_path();
            room.resize(length, 0);
            room.shrink_to(SPARE_ITEM_BYTES.max(4 * length));
        }
        let padded = &mut room[..length];
        let (own, zeros) = padded.split_at_mut(bytes.len());
        own.copy_from_slice(bytes);
        zeros.fill(0);
        Self { bytes: &padded[..bytes.len()], padded }
    }

    #[inline]
    pub fn bytes(&self) -> &'t [u8] {
        self.bytes
    }

    /// `at` may be the length, and no more.
    #[inline]
    fn ahead(&self, at: usize) -> &'t [u8; CHUNK] {
        assert!(at <= self.bytes.len());
        // SAFETY: `new` made `padded` a chunk longer than `bytes`.
        unsafe { &*self.padded.as_ptr().add(at).cast() }
    }

    #[inline]
    pub fn byte(&self, at: usize) -> u8 {
        self.ahead(at)[0]
    }

    #[inline]
    pub fn chunk(&self, at: usize) -> i8x16 {
        chunk_of(*self.ahead(at))
    }

    /// The first byte from `at` on that `ends` marks. It must mark a zero.
    #[inline]
    fn find(&self, at: usize, ends: impl Fn(i8x16) -> i8x16) -> usize {
        self.find_skipping(at, ends, |_| 0)
    }

    /// `skip` gives a number of leading bytes that `ends` would not mark. Only a long token is worth asking it.
    #[inline]
    fn find_skipping(
        &self,
        start: usize,
        ends: impl Fn(i8x16) -> i8x16,
        skip: impl Fn(&[u8]) -> usize,
    ) -> usize {
        let (mut at, mut marks) = (start, ends(self.chunk(start)).to_bitmask());
        while marks == 0 {
            std::hint::cold_path();
            at += CHUNK;
            if at - start == LONG_TOKEN {
                at += skip(self.bytes.get(at..).unwrap_or_default());
            }
            marks = ends(self.chunk(at)).to_bitmask();
        }
        at + marks.trailing_zeros() as usize
    }

    /// Moves `at` to the next token, and gives its first byte. Clears `is_compact` if it passes white space.
    #[inline]
    pub fn next_token(&self, at: &mut usize, is_compact: &mut bool) -> u8 {
        loop {
            let byte = self.byte(*at);
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\r' | b'\n') {
                return byte;
            }
            (*at, *is_compact) = (*at + 1, false);
        }
    }

    /// The kind and the end of the value at `start`, if it is a number, a word of JSON, or a string of plain ASCII.
    // In a debug build, it would make each level of a nested document take kilobytes of stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn usual_scalar(&self, start: usize) -> Option<(Kind, usize)> {
        let ahead = self.ahead(start);
        let word = |word: &[u8], kind| ahead.starts_with(word).then_some((kind, start + word.len()));
        match ahead[0] {
            b'"' => self.plain_string_end(start).map(|end| (Kind::PlainString, end)),
            first if first.is_ascii_digit() => self.number(start, first),
            b'-' => self.number(start + 1, ahead[1]),
            _ => word(b"true", Kind::True)
                .or_else(|| word(b"false", Kind::False))
                .or_else(|| word(b"null", Kind::Null)),
        }
    }

    /// The end of the string whose quote is at `start`, if it is ASCII with no escapes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plain_string_end(&self, start: usize) -> Option<usize> {
        // As signed bytes, all that are not ASCII are below a space.
        let ends = |chunk| quotes_and_backslashes(chunk) | chunk.simd_lt(each(b' '));
        let last = self.find_skipping(start + 1, ends, plain_bytes);
        (self.byte(last) == b'"').then_some(last + 1)
    }

    /// The kind and the end of any string whose quote is at `start`, unless it is never closed.
    pub fn string(&self, start: usize) -> Option<(Kind, usize)> {
        let controls = |chunk: i8x16| (chunk & each(0xe0)).simd_eq(each(0));
        let (mut kind, mut at) = (Kind::PlainString, start + 1);
        loop {
            at = self.find(at, |chunk| quotes_and_backslashes(chunk) | controls(chunk));
            let (length, is_strict) = match self.bytes.get(at)? {
                b'"' => return Some((kind, at + 1)),
                b'\\' => Escape::at(&self.bytes[at..]).map(|escape| (escape.length, escape.is_strict))?,
                _ => (1, false),
            };
            kind = if is_strict && kind != Kind::LenientString {
                Kind::EscapedString
            } else {
                Kind::LenientString
            };
            at += length;
        }
    }

    /// `start` is after any minus, and has the byte `first`.
    #[inline(always)]
    fn number(&self, start: usize, first: u8) -> Option<(Kind, usize)> {
        let mut end = if first == b'0' { start + 1 } else { self.digits_end(start)? };
        let mut next = self.byte(end);
        if first == b'0' && next.is_ascii_digit() {
            return None;
        }
        if next == b'.' {
            end = self.digits_end(end + 1)?;
            next = self.byte(end);
        }
        if next | 0x20 == b'e' {
            let digits = end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-'));
            return Some((Kind::WideNumber, self.digits_end(digits)?));
        }
        if end - start >= FINITE_DIGITS {
            std::hint::cold_path();
            return Some((Kind::WideNumber, end));
        }
        Some((Kind::Number, end))
    }

    /// There must be one at least.
    #[inline]
    fn digits_end(&self, start: usize) -> Option<usize> {
        let end = self.find(start, |chunk| chunk.simd_lt(each(b'0')) | chunk.simd_gt(each(b'9')));
        (end > start).then_some(end)
    }

    /// The end of the `NaN`, `inf` or `Infinity` at `start`, which may have any case and any sign.
    pub fn non_finite_end(&self, start: usize) -> Option<usize> {
        let start = start + usize::from(matches!(self.byte(start), b'+' | b'-'));
        let is_next = |word: &&[u8]| {
            self.bytes.get(start..start + word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word))
        };
        [&b"nan"[..], b"infinity", b"inf"].into_iter().find(is_next).map(|word| start + word.len())
    }
}
