//! Finds where each character of a decoded YAML scalar was written.
//!
//! Folding and indentation change only white space, so every other character of the value is the next such
//! character or escape of the source.

use saphyr_parser::ScalarStyle;

use crate::diagnostics::{Span, TextLiteral};

/// The value of the scalar that starts at `span`, with masked characters restored, and its exact span.
pub fn locate(decoded: &str, style: ScalarStyle, text: &str, span: Span) -> (TextLiteral, Span) {
    let start = span.start as usize;
    let quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
    let mut at = match style {
        ScalarStyle::Plain => start,
        _ if quoted => text.ceil_char_boundary(start + 1),
        _ => text[start..].find(['\r', '\n']).map_or(text.len(), |header| start + header),
    };
    let mut literal = TextLiteral::new(Span::new(span.file, at..at));
    let mut ink_end = at;
    let blank_at = |at: usize| Some(next_unit(&text[at..], style)).filter(|unit| is_blank(unit));
    for character in decoded.chars() {
        if matches!(character, ' ' | '\t' | '\r' | '\n') {
            let length = blank_at(at).map_or(0, str::len);
            literal.push(character, at..at + length);
            at += length;
            continue;
        }
        while let Some(blank) = blank_at(at) {
            at += blank.len();
        }
        let unit = next_unit(&text[at..], style);
        literal.push(unit.parse().unwrap_or(character), at..at + unit.len());
        at += unit.len();
        ink_end = at;
    }
    if quoted {
        while let Some(blank) = blank_at(at) {
            at += blank.len();
        }
        ink_end = text.ceil_char_boundary(at + 1);
    }
    (literal, Span::new(span.file, start..ink_end))
}

/// The character or escape that `rest` starts with.
fn next_unit(rest: &str, style: ScalarStyle) -> &str {
    let length = match (style, rest.as_bytes()) {
        (ScalarStyle::DoubleQuoted, [b'\\', b'x', ..]) => 4,
        (
            ScalarStyle::DoubleQuoted,
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..],
        ) => 12,
        (ScalarStyle::DoubleQuoted, [b'\\', b'u', ..]) => 6,
        (ScalarStyle::DoubleQuoted, [b'\\', b'U', ..]) => 10,
        (ScalarStyle::DoubleQuoted, [b'\\', ..]) | (ScalarStyle::SingleQuoted, [b'\'', b'\'', ..]) => 2,
        _ => 1,
    };
    &rest[..rest.ceil_char_boundary(length)]
}

/// Whether a unit stands for white space, or for nothing.
fn is_blank(unit: &str) -> bool {
    match unit.as_bytes() {
        [b' ' | b'\t' | b'\r' | b'\n'] | [b'\\', b' ' | b'\t' | b'\r' | b'\n' | b't' | b'r' | b'n'] => true,
        [b'\\', b'x' | b'u' | b'U', ..] => {
            matches!(u32::from_str_radix(&unit[2..], 16), Ok(0x20 | 0x09 | 0x0D | 0x0A))
        }
        _ => false,
    }
}
