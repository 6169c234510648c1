//! Nested data as bytes, for state that must outlive the arena. The encoding is never in a file.

/// A scalar, or the start of a list. A value is a run of these, depth first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'b> {
    Nothing,
    Integer(i64),
    Number(f64),
    Text(&'b [u8]),
    /// This many values follow.
    List(usize),
}

const NOTHING: u8 = 0;
const INTEGER: u8 = 1;
const NUMBER: u8 = 2;
const TEXT: u8 = 3;
const LIST: u8 = 4;

impl<'b> Token<'b> {
    /// Gives `out` its bytes: a tag, then a word unless it is nothing, then any text.
    #[inline(always)]
    pub fn write(self, out: &mut (impl FnMut(&[u8]) + ?Sized)) {
        let (tag, word) = match self {
            Self::Nothing => return out(&[NOTHING]),
            Self::Integer(integer) => (INTEGER, integer as u64),
            Self::Number(number) => (NUMBER, number.to_bits()),
            Self::Text(text) => (TEXT, text.len() as u64),
            Self::List(length) => (LIST, length as u64),
        };
        let mut head = [tag; 9];
        head[1..].copy_from_slice(&word.to_ne_bytes());
        out(&head);
        if let Self::Text(text) = self {
            out(text);
        }
    }

    /// Takes one from the front of `input`. At the end there is only nothing.
    #[inline]
    pub fn read(input: &mut &'b [u8]) -> Self {
        let tag = input.split_off_first().copied().unwrap_or(NOTHING);
        let Some((word, rest)) = input.split_first_chunk().filter(|_| tag != NOTHING) else {
            return Self::Nothing;
        };
        let word = u64::from_ne_bytes(*word);
        *input = rest;
        match tag {
            INTEGER => Self::Integer(word as i64),
            NUMBER => Self::Number(f64::from_bits(word)),
            TEXT => Self::Text(input.split_off(..word as usize).unwrap_or_default()),
            _ => Self::List(word as usize),
        }
    }
}
