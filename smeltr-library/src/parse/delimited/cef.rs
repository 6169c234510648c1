//! `cef`: ArcSight's Common Event Format, a header of seven fields and then pairs.

use std::ops::Range;

use memchr::memmem::Finder;

use super::{BACKSLASH, Raw, after_space, read_until};
use crate::parse::Parser;
use crate::parse::call::{Call, Planned, Signature};
use crate::parse::record::{Parsed, Record, Shape};
use crate::parse::scan::{Mark, find_mark};

pub const SIGNATURE: Signature =
    Signature { opening: "cef(text", required: 0, options: &["splitDots", "formats"], plan };

const OPENING: &str = "CEF:";
const HEADER: [&str; 7] =
    ["version", "deviceVendor", "deviceProduct", "deviceVersion", "deviceEventClassId", "name", "severity"];

fn plan(call: &mut Call<'_>) -> Planned {
    let splits_dots = call.flag("splitDots", false);
    Some((Shape::of_declared(call, splits_dots), Box::new(Cef { opening: Finder::new(OPENING) })))
}

struct Cef {
    opening: Finder<'static>,
}

impl Parser for Cef {
    fn read<'m>(&'m self, record: &mut Record<'_, 'm>, text: &'m str) -> Parsed {
        let Some(opening) = self.opening.find(text.as_bytes()) else {
            return Err(record.stop_at_error("there is no `CEF:`", text));
        };
        let mut at = opening + OPENING.len();
        for (index, name) in HEADER.into_iter().enumerate() {
            let (raw, end) = read_until(text, at, Mark::new('|'), BACKSLASH);
            if end == text.len() && (index + 1 < HEADER.len() || raw.text.is_empty()) {
                return Err(record.stop_at_error("the header has fewer than seven fields", raw.text));
            }
            let meaning = |escaped| matches!(escaped, '|' | '\\').then_some(escaped);
            record.gather(name, raw.value(record.cx.arena(), BACKSLASH, meaning)?)?;
            at = text.len().min(end + 1);
        }
        read_extension(record, text[after_space(text, at, [])..].trim_ascii_end())
    }
}

fn read_extension<'m>(record: &mut Record<'_, 'm>, text: &'m str) -> Parsed {
    if text.is_empty() {
        return Ok(());
    }
    let first_key_end = text.find(|character| !is_in_key(character)).unwrap_or(0);
    if first_key_end == 0 || !text[first_key_end..].starts_with('=') {
        return Err(record.stop_at_error("expected the extension's first `key=`", text));
    }
    let meaning = |escaped| match escaped {
        '=' | '\\' => Some(escaped),
        'n' => Some('\n'),
        'r' => Some('\r'),
        _ => None,
    };
    let mut next_key = Some(0..first_key_end);
    while let Some(key) = next_key {
        let raw;
        (raw, next_key) = read_to_next_key(text, key.end + 1);
        record.gather(&text[key], raw.value(record.cx.arena(), BACKSLASH, meaning)?)?;
    }
    Ok(())
}

fn is_in_key(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.' | '-' | '[' | ']')
}

/// The value from `start` to the space before the next key, and where that key is.
#[inline]
fn read_to_next_key(text: &str, start: usize) -> (Raw<'_>, Option<Range<usize>>) {
    let (mut at, mut may_have_escapes) = (start, false);
    loop {
        let found = find_mark(text, at, [Mark::new('='), BACKSLASH]);
        if found == text.len() {
            return (Raw { text: &text[start..], may_have_escapes }, None);
        }
        // An escaped `=` has a backslash before it, and so no key.
        if BACKSLASH.is_at(text, found) {
            may_have_escapes = true;
        } else if let Some(before) = text[at..found].trim_end_matches(is_in_key).strip_suffix(' ')
            && at + before.len() + 1 < found
        {
            let end = at + before.len();
            return (Raw { text: &text[start..end], may_have_escapes }, Some(end + 1..found));
        }
        at = found + 1;
    }
}
