//! Regular expressions over bytes. At worst, a search takes time in proportion to its text times its pattern.

use std::fmt;

use regex_automata::nfa::thompson::NFA;
use regex_automata::util::syntax;
use regex_automata::{Input, meta};

use crate::limits::{PATTERN_BYTES, REPLACING_BUDGETS, SEARCH_STEPS};
use crate::{Context, Fault, Quoted, Status};

/// A compiled pattern.
pub struct Pattern {
    source: String,
    regex: meta::Regex,
    longest_text: usize,
}

impl Pattern {
    /// On failure, says what is wrong with the pattern.
    pub fn parse(source: &str) -> Result<Self, String> {
        let syntax = syntax::Config::new().unicode(false).utf8(false);
        let built = meta::Regex::builder()
            .syntax(syntax)
            .configure(meta::Config::new().utf8_empty(false).nfa_size_limit(Some(PATTERN_BYTES)))
            .build(source);
        let regex = built.map_err(|error| match error.syntax_error() {
            Some(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
            Some(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
            _ => "it is too large; lower its repetition counts".to_owned(),
        })?;
        let automaton = NFA::compiler().syntax(syntax).build(source).map_err(|error| error.to_string())?;
        Ok(Self { source: source.to_owned(), regex, longest_text: SEARCH_STEPS / automaton.states().len() })
    }

    fn for_searching(&self, text: &[u8]) -> Result<&meta::Regex, Fault> {
        if text.len() <= self.longest_text {
            return Ok(&self.regex);
        }
        let (length, most) = (text.len(), self.longest_text);
        let why = format_args!(
            "the {self} is so large that it may search only {most} bytes, not {length}; simplify it"
        );
        Err(Fault::new(Status::Limit, why))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pattern {}", Quoted(self.source.as_bytes()))
    }
}

pub fn pattern_matches(_: &mut Context<'_>, pattern: &Pattern, text: &[u8]) -> Result<bool, Fault> {
    Ok(pattern.for_searching(text)?.is_match(text))
}

pub fn pattern_capture<'m>(
    _: &mut Context<'m>,
    pattern: &Pattern,
    text: &'m [u8],
) -> Result<Option<&'m [u8]>, Fault> {
    let (regex, mut slots) = (pattern.for_searching(text)?, [None; 4]);
    let wanted = &mut slots[..regex.captures_len().min(2) * 2];
    let found = regex.search_slots(&Input::new(text), wanted).and(wanted.last_chunk());
    Ok(found.and_then(|&[start, end]| Some(&text[start?.get()..end?.get()])))
}

pub fn pattern_replace<'m>(
    cx: &mut Context<'m>,
    pattern: &Pattern,
    replacement: &'m [u8],
    text: &'m [u8],
) -> Result<&'m [u8], Fault> {
    const MATCHES_BETWEEN_LOOKS: usize = 16;
    let (arena, mut replaced, mut copied) = (cx.arena(), &b""[..], 0);
    for (count, found) in (1..).zip(pattern.for_searching(text)?.find_iter(text)) {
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
