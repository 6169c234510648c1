//! Text as a JSON string, for both languages.

use std::fmt;

use wide::u8x16;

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

/// Whether any byte is special in a string, looking at sixteen at a time. The last of those may overlap the others.
#[inline(always)]
pub fn needs_escapes(bytes: &[u8]) -> bool {
    let special = |chunk: [u8; 16]| {
        let (chunk, each) = (u8x16::from_array(chunk), u8x16::splat);
        let controls = (chunk & each(0xe0)).simd_eq(each(0));
        (controls | chunk.simd_eq(each(b'"')) | chunk.simd_eq(each(b'\\'))).to_bitmask() != 0
    };
    let word = |word: &[u8; 8]| u64::from_le_bytes(*word);
    if let Some(last) = bytes.last_chunk() {
        special(*last) || bytes.as_chunks().0.iter().any(|&chunk| special(chunk))
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        special((u128::from(word(first)) << 64 | u128::from(word(last))).to_le_bytes())
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let both = u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last));
        special((u128::from(both) << 64 | u128::from(both)).to_le_bytes())
    } else {
        bytes.iter().any(|&byte| is_special(byte))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_special_byte_at_any_place() {
        for length in 1..40 {
            for (at, byte) in (0..length).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut bytes = vec![b'a'; length];
                bytes[at] = byte;
                assert_eq!(needs_escapes(&bytes), is_special(byte), "{bytes:?}");
            }
        }
    }
}
