//! Regular expressions over bytes. A search takes time in proportion to its text.

use std::fmt;

use regex_automata::util::syntax;
use regex_automata::{Input, meta};

use crate::limits::{PATTERN_BYTES, REPLACING_BUDGETS};
use crate::{Context, Fault, Quoted, Status};

/// A compiled pattern.
pub struct Pattern {
    source: String,
    regex: meta::Regex,
}

impl Pattern {
    /// On failure, says what is wrong with the pattern.
    pub fn parse(source: &str) -> Result<Self, String> {
        let built = meta::Regex::builder()
            .syntax(syntax::Config::new().unicode(false).utf8(false))
            .configure(meta::Config::new().utf8_empty(false).nfa_size_limit(Some(PATTERN_BYTES)))
            .build(source);
        let regex = built.map_err(|error| match error.syntax_error() {
            Some(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
            Some(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
            _ => "it is too large; lower its repetition counts".to_owned(),
        })?;
        Ok(Self { source: source.to_owned(), regex })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pattern {}", Quoted(self.source.as_bytes()))
    }
}

pub fn pattern_matches(_: &mut Context<'_>, pattern: &Pattern, text: &[u8]) -> bool {
    pattern.regex.is_match(text)
}

pub fn pattern_capture<'m>(_: &mut Context<'m>, pattern: &Pattern, text: &'m [u8]) -> Option<&'m [u8]> {
    let mut slots = [None; 4];
    let wanted = &mut slots[..pattern.regex.captures_len().min(2) * 2];
    pattern.regex.search_slots(&Input::new(text), wanted)?;
    let &[start, end] = wanted.last_chunk()?;
    Some(&text[start?.get()..end?.get()])
}

pub fn pattern_replace<'m>(
    cx: &mut Context<'m>,
    pattern: &Pattern,
    replacement: &'m [u8],
    text: &'m [u8],
) -> Result<&'m [u8], Fault> {
    const MATCHES_BETWEEN_LOOKS: usize = 16;
    let (arena, mut replaced, mut copied) = (cx.arena(), &b""[..], 0);
    for (count, found) in (1..).zip(pattern.regex.find_iter(text)) {
        replaced = arena.join(arena.join(replaced, &text[copied..found.start()])?, replacement)?;
        copied = found.end();
        if count % MATCHES_BETWEEN_LOOKS != 0 {
            continue;
        }
        if count == MATCHES_BETWEEN_LOOKS {
            cx.begin_record();
        }
        if !cx.refuel(REPLACING_BUDGETS) {
            return Err(Fault::new(
                Status::Limit,
                format_args!("replacing with the {pattern} took too long"),
            ));
        }
    }
    Ok(arena.join(replaced, &text[copied..])?)
}
