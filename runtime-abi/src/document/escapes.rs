//! What the escapes in a JSON string mean.

use crate::{Arena, ArenaFull};

pub struct Escape {
    meaning: Meaning,
    pub length: usize,
    pub is_strict: bool,
}

enum Meaning {
    Byte(u8),
    Character(char),
}

impl Escape {
    /// The one that `bytes` start with, unless they end at its backslash.
    pub fn at(bytes: &[u8]) -> Option<Self> {
        let byte = |byte, length, is_strict| Self { meaning: Meaning::Byte(byte), length, is_strict };
        let hex = |from, to| {
            let digits: &[u8] = bytes.get(from..to)?;
            digits.iter().try_fold(0, |sum, &digit| Some(sum << 4 | char::from(digit).to_digit(16)? as u16))
        };
        Some(match *bytes.get(1)? {
            itself @ (b'"' | b'\\' | b'/') => byte(itself, 2, true),
            b'b' => byte(0x08, 2, true),
            b'f' => byte(0x0c, 2, true),
            b'n' => byte(b'\n', 2, true),
            b'r' => byte(b'\r', 2, true),
            b't' => byte(b'\t', 2, true),
            b'x' if let Some(value) = hex(2, 4) => byte(value as u8, 4, false),
            b'u' if let Some(unit) = hex(2, 6) => {
                let second = hex(8, 12).filter(|_| bytes[6..8] == *b"\\u");
                let decoded = char::decode_utf16([unit].into_iter().chain(second)).next()?.ok();
                let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
                let length = 6 * character.len_utf16();
                Self { meaning: Meaning::Character(character), length, is_strict: decoded.is_some() }
            }
            itself => byte(itself, 2, false),
        })
    }
}

/// Gives `append` the bytes that a string's contents stand for, part by part.
fn unescape(mut contents: &[u8], mut append: impl FnMut(&[u8])) {
    while let Some(at) = memchr::memchr(b'\\', contents)
        && let Some(escape) = Escape::at(&contents[at..])
    {
        append(&contents[..at]);
        match escape.meaning {
            Meaning::Byte(byte) => append(&[byte]),
            Meaning::Character(character) => append(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        contents = &contents[at + escape.length..];
    }
    append(contents);
}

/// Whether a string's contents stand for `text`.
#[cold]
pub fn spells(contents: &[u8], text: &[u8]) -> bool {
    let mut rest = Some(text);
    unescape(contents, |part| rest = rest.and_then(|rest| rest.strip_prefix(part)));
    rest == Some(&[])
}

/// The text of a string's contents. Bytes from `\xHH` that are not UTF-8 become U+FFFD.
pub fn unescaped<'m>(arena: &'m Arena, contents: &[u8]) -> Result<&'m str, ArenaFull> {
    // No escape is shorter than its meaning.
    let (buffer, mut length) = (arena.filled(contents.len(), 0)?, 0);
    unescape(contents, |part| {
        buffer[length..][..part.len()].copy_from_slice(part);
        length += part.len();
    });
    let bytes = &buffer[..length];
    str::from_utf8(bytes).or_else(|_| arena.copy_str(&String::from_utf8_lossy(bytes)))
}
