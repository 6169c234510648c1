//! Text as a JSON string, for both languages.

use std::fmt;

/// Writes `text` as a JSON string, to a sink that cannot fail.
#[inline]
pub fn write_string(out: &mut impl fmt::Write, text: &str) {
    quote(text, |part| _ = out.write_str(part));
}

#[inline(always)]
fn quote(text: &str, mut push: impl FnMut(&str)) {
    push("\"");
    if needs_escapes(text.as_bytes()) {
        escape(text, &mut push)
    } else {
        push(text)
    }
    push("\"");
}

#[inline(never)]
fn escape(text: &str, push: &mut impl FnMut(&str)) {
    const HEX: &str = "0123456789abcdef";
    let mut start = 0;
    for (at, byte) in text.bytes().enumerate().filter(|&(_, byte)| is_special(byte)) {
        push(&text[start..at]);
        start = at + 1;
        match byte {
            b'"' => push("\\\""),
            b'\\' => push("\\\\"),
            b'\n' => push("\\n"),
            b'\r' => push("\\r"),
            b'\t' => push("\\t"),
            0x08 => push("\\b"),
            0x0c => push("\\f"),
            _ => {
                push(if byte < 16 { "\\u000" } else { "\\u001" });
                push(&HEX[usize::from(byte % 16)..][..1]);
            }
        }
    }
    push(&text[start..]);
}

#[inline]
fn is_special(byte: u8) -> bool {
    byte < b' ' || byte == b'"' || byte == b'\\'
}

/// Whether any byte is special in a string, looking at eight at a time. The last word may overlap the others.
#[inline(always)]
pub fn needs_escapes(bytes: &[u8]) -> bool {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let special = |word: u64| {
        let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        (below(word, b' ') | equal(b'"') | equal(b'\\')) & (ONES << 7)
    };
    if let Some(&last) = bytes.last_chunk() {
        let words = bytes.as_chunks().0.iter();
        words
            .fold(special(u64::from_le_bytes(last)), |found, &word| found | special(u64::from_le_bytes(word)))
            != 0
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        special(u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last))) != 0
    } else {
        bytes.iter().any(|&byte| is_special(byte))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_special_byte_at_any_place() {
        for length in 1..20 {
            for (at, byte) in (0..length).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut bytes = vec![b'a'; length];
                bytes[at] = byte;
                assert_eq!(needs_escapes(&bytes), is_special(byte), "{bytes:?}");
            }
        }
    }
}
