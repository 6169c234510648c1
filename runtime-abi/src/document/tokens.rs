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
fn chunk_of(bytes: [u8; CHUNK]) -> i8x16 {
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
    pub fn at(&self, at: usize) -> Cursor<'t> {
        assert!(at <= self.bytes.len());
        Cursor { text: *self, at }
    }

    #[inline]
    pub fn byte(&self, at: usize) -> u8 {
        self.at(at).byte()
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

    /// The kind and the end of any string whose quote is at `start`, unless it is never closed.
    pub fn string(&self, start: usize) -> Option<(Kind, usize)> {
        let controls = |chunk: i8x16| (chunk & each(0xe0)).simd_eq(each(0));
        let (mut kind, mut at) = (Kind::PlainString, start + 1);
        loop {
            at = self.at(at).find(|chunk| quotes_and_backslashes(chunk) | controls(chunk)).at;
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

    /// The end of the `NaN`, `inf` or `Infinity` at `start`, which may have any case and any sign.
    pub fn non_finite_end(&self, start: usize) -> Option<usize> {
        let start = start + usize::from(matches!(self.byte(start), b'+' | b'-'));
        let is_next = |word: &&[u8]| {
            self.bytes.get(start..start + word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word))
        };
        [&b"nan"[..], b"infinity", b"inf"].into_iter().find(is_next).map(|word| start + word.len())
    }
}

/// Up to a chunk of text, with no zero in it.
pub struct Literal {
    text: i8x16,
    /// A bit for each byte of the chunk that is past the text's end.
    unused: u32,
    length: u32,
}

impl Literal {
    pub fn new(text: &[u8]) -> Option<Self> {
        let mut chunk = [0; CHUNK];
        chunk.get_mut(..text.len()).filter(|_| !text.contains(&0))?.copy_from_slice(text);
        Some(Self { text: chunk_of(chunk), unused: 0xffff << text.len() & 0xffff, length: text.len() as u32 })
    }
}

/// A place in a text, or its end. It moves only past bytes that are not zero, so it needs no test to stay there.
#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    text: Text<'t>,
    at: usize,
}

impl<'t> Cursor<'t> {
    #[inline]
    pub fn position(self) -> usize {
        self.at
    }

    #[inline]
    fn ahead(self) -> &'t [u8; CHUNK] {
        debug_assert!(self.at <= self.text.bytes.len());
        // SAFETY: `at` is at most the length of `bytes`, and `Text::new` made `padded` a chunk longer.
        unsafe { &*self.text.padded.as_ptr().add(self.at).cast() }
    }

    #[inline]
    fn byte(self) -> u8 {
        self.ahead()[0]
    }

    /// The next `count` bytes must have been seen, and none be zero.
    #[inline]
    fn past(self, count: usize) -> Self {
        Self { at: self.at + count, ..self }
    }

    /// After `literal`, if that comes next.
    #[inline]
    pub fn after(self, literal: &Literal) -> Option<Self> {
        let same = chunk_of(*self.ahead()).simd_eq(literal.text).to_bitmask();
        (same | literal.unused == 0xffff).then(|| self.past(literal.length as usize))
    }

    /// The first byte from here on that `ends` marks. It must mark a zero.
    #[inline]
    fn find(self, ends: impl Fn(i8x16) -> i8x16) -> Self {
        self.find_skipping(ends, |_| 0)
    }

    /// `skip` gives a number of leading bytes that `ends` would not mark. Only a long token is worth asking it.
    #[inline]
    fn find_skipping(self, ends: impl Fn(i8x16) -> i8x16, skip: impl Fn(&[u8]) -> usize) -> Self {
        let (mut next, mut marks) = (self, ends(chunk_of(*self.ahead())).to_bitmask());
        while marks == 0 {
            std::hint::cold_path();
            next = next.past(CHUNK);
            if next.at - self.at == LONG_TOKEN {
                next = next.past(skip(&self.text.bytes[next.at..]));
            }
            marks = ends(chunk_of(*next.ahead())).to_bitmask();
        }
        next.past(marks.trailing_zeros() as usize)
    }

    /// The kind and the end of the value here, if it is a number, a word of JSON, or a string of plain ASCII.
    // In a debug build, it would make each level of a nested document take kilobytes of stack.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn usual_scalar(self) -> Option<(Kind, Self)> {
        let word = |word: &[u8], kind| self.ahead().starts_with(word).then(|| (kind, self.past(word.len())));
        match self.byte() {
            b'"' => self.plain_string_end().map(|end| (Kind::PlainString, end)),
            first if first.is_ascii_digit() => self.number(),
            b'-' => self.past(1).number(),
            _ => word(b"true", Kind::True)
                .or_else(|| word(b"false", Kind::False))
                .or_else(|| word(b"null", Kind::Null)),
        }
    }

    /// The end of the string whose quote is here, if it is ASCII with no escapes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plain_string_end(self) -> Option<Self> {
        // Flipping that bit swaps a quote with a space. As signed bytes, all that are not ASCII are below it too.
        let ends =
            |chunk: i8x16| (chunk ^ each(b'"' ^ b' ')).simd_lt(each(b'!')) | chunk.simd_eq(each(b'\\'));
        let last = (self.byte() == b'"').then(|| self.past(1))?.find_skipping(ends, plain_bytes);
        (last.byte() == b'"').then(|| last.past(1))
    }

    /// It starts after any minus.
    #[inline(always)]
    fn number(self) -> Option<(Kind, Self)> {
        let mut end = match self.byte() {
            b'0' => Some(self.past(1)).filter(|next| !next.byte().is_ascii_digit())?,
            _ => self.digits_end()?,
        };
        if end.byte() == b'.' {
            end = end.past(1).digits_end()?;
        }
        if end.byte() | 0x20 == b'e' {
            let sign = end.past(1);
            return Some((
                Kind::WideNumber,
                sign.past(matches!(sign.byte(), b'+' | b'-').into()).digits_end()?,
            ));
        }
        if end.at - self.at >= FINITE_DIGITS {
            std::hint::cold_path();
            return Some((Kind::WideNumber, end));
        }
        Some((Kind::Number, end))
    }

    /// There must be one at least.
    #[inline]
    fn digits_end(self) -> Option<Self> {
        Some(self.find(|chunk| chunk.simd_lt(each(b'0')) | chunk.simd_gt(each(b'9'))))
            .filter(|end| end.at > self.at)
    }
}
