//! `kv`: pairs of a key and a value, as firewalls and logfmt write them.

use super::{BACKSLASH, Raw, after_escape, after_space, read_until, trim};
use crate::parse::Parser;
use crate::parse::call::{Call, Planned, Signature};
use crate::parse::record::{Parsed, Record, Shape};
use crate::parse::scan::{Mark, find_mark};

pub const SIGNATURE: Signature = Signature {
    opening: "kv(text",
    required: 0,
    options: &["pairSep", "kvSep", "quote", "escapes", "nextKey", "splitDots", "formats"],
    plan,
};

fn plan(call: &mut Call<'_>) -> Planned {
    let between_pairs = call.mark("pairSep", Mark::new(' '));
    let after_key = call.mark("kvSep", Mark::new('='));
    let quote = call.optional_mark("quote", Mark::new('"'));
    call.require_distinct(&[("pairSep", between_pairs), ("kvSep", after_key), ("quote", quote)]);
    let escape = if call.flag("escapes", false) { BACKSLASH } else { Mark::NONE };
    let pairs = Pairs { between_pairs, after_key, escape };
    let parser = Kv { pairs, quote, runs_to_next_key: call.flag("nextKey", true) };
    let splits_dots = call.flag("splitDots", true);
    Some((Shape::of_declared(call, splits_dots), Box::new(parser)))
}

struct Kv {
    pairs: Pairs,
    quote: Mark,
    runs_to_next_key: bool,
}

impl Parser for Kv {
    fn read<'m>(&'m self, record: &mut Record<'_, 'm>, text: &'m str) -> Parsed {
        let Pairs { between_pairs, after_key, escape } = self.pairs;
        // Where the next key ends is known already if the value before it ran up to it.
        let (mut at, mut known_key_end) = (0, None);
        while at < text.len() {
            let key_end =
                known_key_end.take().unwrap_or_else(|| find_mark(text, at, [between_pairs, after_key]));
            let key = self.trimmed(&text[at..key_end]);
            if key.is_empty() || !after_key.is_at(text, key_end) {
                let end = find_mark(text, key_end, [between_pairs]);
                match self.trimmed(&text[at..end]) {
                    "" => {}
                    word => record.gather(word, "true")?,
                }
                at = end + between_pairs.width();
                continue;
            }
            let start = self.after_padding(text, key_end + after_key.width());
            let (raw, end) = if self.quote.is_at(text, start) {
                self.quoted(record, text, start)?
            } else if self.runs_to_next_key {
                let raw;
                (raw, known_key_end) = self.pairs.read_to_next_key(text, start);
                (self.without_padding(raw), start + raw.text.len())
            } else {
                read_until(text, start, between_pairs, escape)
            };
            record.gather(key, raw.value(record.cx.arena(), BACKSLASH, |escaped| self.meaning(escaped))?)?;
            at = end + between_pairs.width();
        }
        Ok(())
    }
}

impl Kv {
    /// The value whose opening quote is at `start`, and the position of the separator after it.
    #[inline]
    fn quoted<'m>(
        &self,
        record: &mut Record<'_, 'm>,
        text: &'m str,
        start: usize,
    ) -> Parsed<(Raw<'m>, usize)> {
        let (raw, closing) = read_until(text, start + self.quote.width(), self.quote, BACKSLASH);
        if closing == text.len() {
            return Err(record.stop_at_error("a quote is never closed", &text[start..]));
        }
        let end = self.after_padding(text, closing + self.quote.width());
        if end < text.len() && !self.pairs.between_pairs.is_at(text, end) {
            return Err(record.stop_at_error("expected a separator after the closing quote", &text[end..]));
        }
        Ok((raw, end))
    }

    fn meaning(&self, escaped: char) -> Option<char> {
        match escaped {
            _ if escaped == '\\' || self.quote.is(escaped) => Some(escaped),
            _ if self.pairs.escape == Mark::NONE => None,
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            _ => Some(escaped),
        }
    }

    #[inline]
    fn trimmed<'t>(&self, key: &'t str) -> &'t str {
        if self.runs_to_next_key { trim(key) } else { key }
    }

    #[inline]
    fn after_padding(&self, text: &str, at: usize) -> usize {
        if self.runs_to_next_key { after_space(text, at, [self.pairs.between_pairs, self.quote]) } else { at }
    }

    /// An unquoted value without the white space around it and the separators after it.
    #[inline]
    fn without_padding<'t>(&self, raw: Raw<'t>) -> Raw<'t> {
        let separator = self.pairs.between_pairs;
        let text = trim(raw.text);
        if !raw.may_have_escapes && !separator.is_at(text, text.len().wrapping_sub(separator.width())) {
            return Raw { text, ..raw };
        }
        let text = raw.text.trim_start();
        let mut end = text.trim_end_matches(|each: char| each.is_whitespace() || separator.is(each)).len();
        let is_escaped = raw.may_have_escapes && (end - text[..end].trim_end_matches('\\').len()) % 2 == 1;
        if is_escaped {
            end = text.ceil_char_boundary(end + 1);
        }
        Raw { text: &text[..end], ..raw }
    }
}

/// The characters that make pairs of a text.
struct Pairs {
    between_pairs: Mark,
    after_key: Mark,
    escape: Mark,
}

impl Pairs {
    /// The value from `start` to the separator before the next key, and where that key ends.
    #[inline]
    fn read_to_next_key<'t>(&self, text: &'t str, start: usize) -> (Raw<'t>, Option<usize>) {
        let (mut at, mut last_separator, mut may_have_escapes) = (start, None, false);
        loop {
            let found = find_mark(text, at, [self.between_pairs, self.after_key, self.escape]);
            if self.between_pairs.is_at(text, found) {
                last_separator = Some(found);
                at = found + self.between_pairs.width();
            } else if self.after_key.is_at(text, found) {
                if let Some(end) = last_separator.take()
                    && !trim(&text[end + self.between_pairs.width()..found]).is_empty()
                {
                    return (Raw { text: &text[start..end], may_have_escapes }, Some(found));
                }
                at = found + self.after_key.width();
            } else if found < text.len() {
                may_have_escapes = true;
                at = after_escape(text, found, self.escape);
            } else {
                return (Raw { text: &text[start..], may_have_escapes }, None);
            }
        }
    }
}
