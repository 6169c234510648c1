//! Cuts EDN into tokens without judging it, for the tools that care how it is laid out.
//!
//! Between two tokens there are only blanks, commas and comments.

use std::ops::Range;

use super::edn::{ends_word, is_blank, is_closer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// With the bracket that would close it.
    Opener(char),
    Closer(char),
    /// A string, which runs to the end of the text if it is never closed.
    Text,
    Word,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub range: Range<usize>,
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    loop {
        rest = rest.trim_start_matches(is_blank);
        let Some(first) = rest.chars().next() else { return tokens };
        let (kind, length) = match first {
            ';' => {
                rest = rest.trim_start_matches(|character| !matches!(character, '\r' | '\n'));
                continue;
            }
            '(' => (Kind::Opener(')'), 1),
            '[' => (Kind::Opener(']'), 1),
            '{' => (Kind::Opener('}'), 1),
            _ if is_closer(first) => (Kind::Closer(first), 1),
            '"' => (Kind::Text, string_length(rest)),
            '#' if rest.starts_with("#\"") => (Kind::Text, 1 + string_length(&rest[1..])),
            _ => (Kind::Word, rest.find(ends_word).unwrap_or(rest.len())),
        };
        let start = text.len() - rest.len();
        tokens.push(Token { kind, text: &rest[..length], range: start..start + length });
        rest = &rest[length..];
    }
}

fn string_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => return at + 1,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    text.len()
}
