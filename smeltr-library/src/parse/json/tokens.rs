//! Where JSON's strings and numbers end, and what a string's escapes mean.

use jackfield_runtime_abi::{Arena, ArenaFull, number};

use crate::parse::scan::JsonSpecials;

/// A number of fewer digits than this, with no exponent, is finite.
const FINITE_DIGITS: usize = 308;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spelling {
    /// The text between the quotes is the string.
    Plain,
    /// Strict JSON, with escapes.
    Escaped,
    /// Readable, but not to be passed on as JSON.
    Lenient,
}

/// The length of the string whose contents start at `from`, if it is short and plain.
///
/// For keys this beats a vector search. Their lengths repeat from record to record, so the processor
/// predicts the loop's end and reads on without waiting for it.
#[inline(always)]
pub fn short_string_length(bytes: &[u8], from: usize) -> Option<usize> {
    static IS_SPECIAL: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0;
        while byte <= b'\\' {
            table[byte as usize] = matches!(byte, ..b' ' | b'"' | b'\\');
            byte += 1;
        }
        table
    };
    let chunk: &[u8; 16] = bytes.get(from..)?.first_chunk()?;
    chunk.iter().position(|&byte| IS_SPECIAL[usize::from(byte)]).filter(|&length| chunk[length] == b'"')
}

/// The position after the closing quote of the string whose contents start at `from`.
#[inline(always)]
pub fn string_end(specials: &mut JsonSpecials, bytes: &[u8], from: usize) -> Option<(usize, Spelling)> {
    let at = specials.find(bytes, from);
    if bytes.get(at) == Some(&b'"') {
        Some((at + 1, Spelling::Plain))
    } else {
        uneven_string_end(specials, bytes, at)
    }
}

#[inline(never)]
fn uneven_string_end(specials: &mut JsonSpecials, bytes: &[u8], mut at: usize) -> Option<(usize, Spelling)> {
    let mut spelling = Spelling::Escaped;
    loop {
        let (length, is_strict) = match bytes.get(at)? {
            b'"' => return Some((at + 1, spelling)),
            b'\\' => escape(&bytes[at..]).map(|escape| (escape.length, escape.is_strict))?,
            _ => (1, false),
        };
        if !is_strict {
            spelling = Spelling::Lenient;
        }
        at = specials.find(bytes, at + length);
    }
}

struct Escape {
    meaning: Meaning,
    length: usize,
    is_strict: bool,
}

enum Meaning {
    Byte(u8),
    Character(char),
}

/// The escape that `bytes` start with, unless they end at its backslash.
fn escape(bytes: &[u8]) -> Option<Escape> {
    let byte = |byte, length, is_strict| Escape { meaning: Meaning::Byte(byte), length, is_strict };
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
            Escape { meaning: Meaning::Character(character), length, is_strict: decoded.is_some() }
        }
        itself => byte(itself, 2, false),
    })
}

/// The text of a string's contents. Bytes from `\xHH` that are not UTF-8 become U+FFFD.
pub fn unescape<'m>(arena: &'m Arena, mut contents: &[u8]) -> Result<&'m str, ArenaFull> {
    // No escape is shorter than its meaning.
    let buffer = arena.filled(contents.len(), 0)?;
    let mut length = 0;
    let mut append = |bytes: &[u8]| {
        buffer[length..][..bytes.len()].copy_from_slice(bytes);
        length += bytes.len();
    };
    while let Some(at) = memchr::memchr(b'\\', contents)
        && let Some(escape) = escape(&contents[at..])
    {
        append(&contents[..at]);
        match escape.meaning {
            Meaning::Byte(byte) => append(&[byte]),
            Meaning::Character(character) => append(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        contents = &contents[at + escape.length..];
    }
    append(contents);
    let bytes = &buffer[..length];
    str::from_utf8(bytes).or_else(|_| {
        arena.write(|out| {
            for chunk in bytes.utf8_chunks() {
                out.push_str(chunk.valid());
                if !chunk.invalid().is_empty() {
                    out.push(char::REPLACEMENT_CHARACTER);
                }
            }
        })
    })
}

/// The position after the number at `start`, and whether a double can hold it.
#[inline(always)]
pub fn number_end(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    let digits_end = |from: usize| {
        let mut at = from;
        while bytes.get(at).is_some_and(u8::is_ascii_digit) {
            at += 1;
        }
        (at > from).then_some(at)
    };
    let first = if bytes.get(start) == Some(&b'-') { start + 1 } else { start };
    let mut at = digits_end(first)?;
    if bytes[first] == b'0' && at > first + 1 {
        return None;
    }
    if bytes.get(at) == Some(&b'.') {
        at = digits_end(at + 1)?;
    }
    let has_exponent = matches!(bytes.get(at), Some(b'e' | b'E'));
    if has_exponent {
        at = digits_end(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some((at, !has_exponent && at - start < FINITE_DIGITS || number::parse(&bytes[start..at]).is_some()))
}
