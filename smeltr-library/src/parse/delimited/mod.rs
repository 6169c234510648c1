//! The formats that are text between separators, and the quoting and escaping that they share.

pub mod cef;
pub mod csv;
pub mod kv;

use std::fmt;

use jackfield_runtime_abi::{Arena, ArenaFull};

use super::scan::{Mark, find_mark};

const BACKSLASH: Mark = Mark::new('\\');

/// A value as it stands in the text.
#[derive(Clone, Copy, Default)]
pub struct Raw<'t> {
    pub text: &'t str,
    /// False only if `text` is the value itself.
    pub may_have_escapes: bool,
}

impl<'t> Raw<'t> {
    /// Writes the value. An `escape` and the character after it become what `meaning` gives for that
    /// character, and both stay if it gives nothing.
    pub fn write(self, out: &mut impl fmt::Write, escape: Mark, meaning: impl Fn(char) -> Option<char>) {
        let (mut written, mut at) = (0, 0);
        while self.may_have_escapes && at < self.text.len() {
            let found = find_mark(self.text, at, [escape]);
            at = after_escape(self.text, found, escape);
            let escaped = self.text.get(found + escape.width()..).and_then(|rest| rest.chars().next());
            if let Some(character) = escaped.and_then(&meaning) {
                _ = out.write_str(&self.text[written..found]);
                _ = out.write_char(character);
                written = at;
            }
        }
        _ = out.write_str(&self.text[written..]);
    }

    /// The value, as [`write`](Self::write) gives it, copied only if it has escapes.
    #[inline]
    fn value(
        self,
        arena: &'t Arena,
        escape: Mark,
        meaning: impl Fn(char) -> Option<char>,
    ) -> Result<&'t str, ArenaFull> {
        if self.may_have_escapes {
            arena.write(|out| self.write(out, escape, meaning))
        } else {
            Ok(self.text)
        }
    }
}

/// The position after the `escape` at `at` and the character that it protects.
fn after_escape(text: &str, at: usize, escape: Mark) -> usize {
    text.ceil_char_boundary(at + escape.width() + 1)
}

/// The text from `start` to the first `closer` that is not escaped, and that closer's position, or else
/// the length. A closer that is its own escape is escaped by doubling.
#[inline(always)]
fn read_until(text: &str, start: usize, closer: Mark, escape: Mark) -> (Raw<'_>, usize) {
    let mut at = start;
    loop {
        let found = find_mark(text, at, [closer, escape]);
        if !escape.is_at(text, found) || escape == closer && !closer.is_at(text, found + escape.width()) {
            return (Raw { text: &text[start..found], may_have_escapes: at > start }, found);
        }
        at = after_escape(text, found, escape);
    }
}

/// `str::trim`, with a quick answer for the usual text that has nothing to lose.
#[inline]
fn trim(text: &str) -> &str {
    let is_kept = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_kept(text.as_bytes().first()) && is_kept(text.as_bytes().last()) { text } else { text.trim() }
}

/// The position after the white space at `at`, short of any of `marks`.
#[inline(always)]
fn after_space<const N: usize>(text: &str, mut at: usize, marks: [Mark; N]) -> usize {
    while text.as_bytes().get(at).is_some_and(u8::is_ascii_whitespace)
        && !marks.iter().any(|mark| mark.is_at(text, at))
    {
        at += 1;
    }
    at
}
