//! Searches for the few bytes that end a token, sixteen at a time.
//!
//! Tokens are short, so these are inlined: a call to `memchr` would cost more than the search.

use wide::u8x16;

/// The position of the first byte at or after `from` that `is_wanted` marks, or else the length.
#[inline]
fn find(bytes: &[u8], from: usize, is_wanted: impl Fn(u8x16) -> u8x16) -> usize {
    let hits = |chunk: &[u8; 16]| is_wanted(u8x16::from_array(*chunk)).to_bitmask();
    let mut at = from;
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        match hits(chunk) {
            0 => at += 16,
            hits => return at + hits.trailing_zeros() as usize,
        }
    }
    let left = bytes.len().saturating_sub(at);
    let last = bytes.last_chunk().copied().unwrap_or_else(|| padded(bytes));
    let hits = hits(&last) >> (16 - left) | 1 << left;
    bytes.len() - left + hits.trailing_zeros() as usize
}

/// A text of under sixteen bytes, at the end of a chunk.
#[cold]
fn padded(bytes: &[u8]) -> [u8; 16] {
    let mut chunk = [0; 16];
    chunk[16 - bytes.len()..].copy_from_slice(bytes);
    chunk
}

/// The position of the first of `wanted` at or after `from`, or else the length.
#[inline]
pub fn find_any<const N: usize>(bytes: &[u8], from: usize, wanted: [u8; N]) -> usize {
    find(bytes, from, |chunk| {
        wanted.iter().fold(u8x16::splat(0), |hits, &byte| hits | chunk.simd_eq(u8x16::splat(byte)))
    })
}

/// A character with a meaning in some format, such as a separator or a quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    bytes: [u8; 4],
    width: u8,
}

impl Mark {
    /// Is in no text, since UTF-8 has no such byte.
    pub const NONE: Self = Self { bytes: [0xff; 4], width: 1 };

    pub const fn new(character: char) -> Self {
        let mut bytes = [0; 4];
        let width = character.encode_utf8(&mut bytes).len() as u8;
        Self { bytes, width }
    }

    /// Its length in bytes.
    #[inline]
    pub fn width(self) -> usize {
        self.width.into()
    }

    pub fn is(self, character: char) -> bool {
        self == Self::new(character)
    }

    #[inline]
    pub fn is_at(self, text: &str, at: usize) -> bool {
        text.as_bytes().get(at) == Some(&self.bytes[0])
            && (self.width == 1 || text.as_bytes()[at..].starts_with(&self.bytes[..self.width()]))
    }
}

/// The position of the first of `marks` at or after `from`, or else the length.
#[inline(always)]
pub fn find_mark<const N: usize>(text: &str, mut from: usize, marks: [Mark; N]) -> usize {
    loop {
        let at = find_any(text.as_bytes(), from, marks.map(|mark| mark.bytes[0]));
        if text.as_bytes().get(at).is_none_or(u8::is_ascii) || marks.iter().any(|mark| mark.is_at(text, at)) {
            return at;
        }
        from = at + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_search_at_every_length_and_position() {
        for length in 0..140 {
            for wanted in 0..=length {
                let bytes: Vec<u8> = (0..length).map(|at| if at == wanted { 0 } else { 0xc3 }).collect();
                for from in (0..length + 3).step_by(1 + length / 20) {
                    let expected = if from <= wanted { wanted } else { length };
                    assert_eq!(find_any(&bytes, from, [b'x', 0]), expected);
                }
            }
        }
    }
}
