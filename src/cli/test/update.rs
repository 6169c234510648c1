//! `--update`: new `expect` lists in the old file.
//!
//! Only the lists that differ are touched. In them, each comment stays, and so does the spelling of each
//! row that is still right.

use std::ops::Range;
use std::path::Path;

use super::difference::{self, Line};
use super::file::{Case, TestFile, Written};
use crate::cli::Failure;
use crate::diagnostics::Sources;

/// A list in brackets stays on one line while that fits in this many characters.
const WIDTH: usize = 120;

pub fn rewrite(path: &Path, file: &TestFile, updates: &[(&Case, Vec<Line>)]) -> Result<(), Failure> {
    if updates.is_empty() {
        return Ok(());
    }
    let refusal =
        |why: &dyn std::fmt::Display| Failure::new(format_args!("cannot update {}: {why}", path.display()));
    let text = updated(file, updates).ok_or_else(|| refusal(&"write each `expect` as a plain list first"))?;
    crate::cli::rewrite::replace(path, &text).map_err(|error| refusal(&error))
}

/// The new text, unless it would not read back as it should.
fn updated(file: &TestFile, updates: &[(&Case, Vec<Line>)]) -> Option<String> {
    let (old, mut text) = (file.text(), file.text().to_owned());
    let newline = if old.contains("\r\n") { "\r\n" } else { "\n" };
    for (case, lines) in updates.iter().rev() {
        let (range, list) = match &case.written {
            Some(written) => revise(old, written, case.expect.as_deref().unwrap_or_default(), lines),
            None => add(old, case, lines),
        };
        text.replace_range(range, &list.replace("\r\n", "\n").replace('\n', newline));
    }
    let mut sources = Sources::default();
    let id = sources.add("", text.clone());
    let reread = TestFile::read(sources, id).ok()?;
    let wanted = file.cases.iter().map(|case| {
        let update = updates.iter().find(|(updated, _)| updated.span == case.span);
        update.map(|(_, lines)| lines).or(case.expect.as_ref())
    });
    wanted.eq(reread.cases.iter().map(|case| case.expect.as_ref())).then_some(text)
}

/// An item of a list, or a comment or blank line with no item.
struct Entry {
    item: Option<String>,
    /// The rest of its line, if that is a comment. Without an item, the whole line.
    remark: String,
}

impl Entry {
    fn of(line: &Line) -> Self {
        Self { item: Some(quoted(&line.text)), remark: String::new() }
    }
}

fn quoted(text: &str) -> String {
    let needs_escape = |each: char| {
        each.is_control() || matches!(each, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    if text.contains(['"', '\\']) && !text.contains(needs_escape) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escape = |each: char| match each {
        '"' | '\\' => format!("\\{each}"),
        '\t' => "\\t".to_owned(),
        _ if needs_escape(each) => format!("\\u{:04x}", u32::from(each)),
        _ => each.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length)
}

/// As many spaces as there are characters before `at` on its line.
fn indent_of(text: &str, at: usize) -> String {
    " ".repeat(text[line_start(text, at)..at].chars().count())
}

/// The comment in a line that has no item, with the space before it.
fn comment(line: &str) -> &str {
    line.find('#').map_or("", |hash| &line[line[..hash].trim_end().len()..])
}

/// An `expect` after the last entry of a test that has none.
fn add(text: &str, case: &Case, lines: &[Line]) -> (Range<usize>, String) {
    let (indent, end) = (indent_of(text, case.ends.0.start as usize), case.ends.1.end as usize);
    let items: Vec<_> = lines.iter().map(|line| quoted(&line.text)).collect();
    if text[case.span.range()].starts_with('{') {
        return (end..end, format!(", expect: [{}]", items.join(", ")));
    }
    let list: String = items.iter().map(|item| format!("\n{indent}  - {item}")).collect();
    let end = line_end(text, end);
    (end..end, format!("\n{indent}expect:{}", if items.is_empty() { " []" } else { &list }))
}

fn revise(text: &str, written: &Written, old: &[Line], new: &[Line]) -> (Range<usize>, String) {
    let is_bracketed = text[written.list.range()].starts_with('[');
    let inside = if is_bracketed {
        written.list.start as usize + 1..written.list.end as usize - 1
    } else {
        let key_end = written.key.end as usize;
        let colon = key_end + text[key_end..].find(':').unwrap_or(0);
        colon + 1..line_end(text, written.items.last().map_or(colon, |last| last.end as usize))
    };
    let (opening, entries) = entries(text, inside.clone(), written);
    let entries = merge(entries, old, new);
    let items: Vec<_> = entries.iter().filter_map(|entry| entry.item.as_deref()).collect();

    // What comes before an item that starts its line: an indent, and in a block its dash.
    let first = written.items.first().map(|first| first.start as usize);
    let lead = first.map(|first| &text[line_start(text, first)..first]);
    let lead = lead.filter(|lead| lead.trim() == if is_bracketed { "" } else { "-" }).map(str::to_owned);
    let key_indent = indent_of(text, written.key.start as usize);
    let lead = lead.unwrap_or_else(|| format!("{key_indent}  {}", if is_bracketed { "" } else { "- " }));
    let body: String = (entries.iter())
        .map(|Entry { item, remark }| match item {
            Some(item) => format!("\n{lead}{item}{}{remark}", if is_bracketed { "," } else { "" }),
            None => format!("\n{remark}"),
        })
        .collect();
    if !is_bracketed {
        return (inside, format!("{}{opening}{body}", if items.is_empty() { " []" } else { "" }));
    }
    let (flat, was_flat) = (items.join(", "), !text[inside.clone()].contains('\n'));
    if was_flat && (items.len() < 2 || indent_of(text, inside.start).len() + flat.chars().count() < WIDTH) {
        return (inside, flat);
    }
    let closer = &text[line_start(text, inside.end)..inside.end];
    let closer = if closer.trim().is_empty() { closer } else { &format!("{key_indent}  ") };
    (inside, format!("{opening}{body}\n{closer}"))
}

/// The comment on the line where the list opens, and all that follows within `inside`.
fn entries<'t>(text: &'t str, inside: Range<usize>, written: &Written) -> (&'t str, Vec<Entry>) {
    let (mut opening, mut entries, mut at) = ("", Vec::<Entry>::new(), inside.start);
    for item in written.items.iter().map(|item| Some(item.range())).chain([None]) {
        let gap: Vec<_> = text[at..item.as_ref().map_or(inside.end, |item| item.start)].split('\n').collect();
        let first_comment = comment(gap[0].trim_end_matches('\r'));
        match entries.last_mut() {
            Some(last) => first_comment.clone_into(&mut last.remark),
            None => opening = first_comment,
        }
        for line in
            gap[1..].split_last().map_or(&[][..], |(_, between)| between).iter().map(|line| line.trim_end())
        {
            if line.is_empty() || line.contains('#') {
                entries.push(Entry { item: None, remark: comment(line).to_owned() });
            }
        }
        if let Some(item) = item {
            at = item.end;
            entries.push(Entry { item: Some(text[item].to_owned()), remark: String::new() });
        }
    }
    (opening, entries)
}

/// `entries`, whose items are `old`, with the items `new`. A row that takes another's place takes its comment.
fn merge(entries: Vec<Entry>, old: &[Line], new: &[Line]) -> Vec<Entry> {
    let (mut merged, mut entries) = (Vec::new(), entries.into_iter().peekable());
    for edit in difference::edits(old, new) {
        let mut arrivals = new[edit.new_range()].iter();
        for line in &old[edit.old_range()] {
            merged.extend(std::iter::from_fn(|| entries.next_if(|entry| entry.item.is_none())));
            let Some(entry) = entries.next() else { break };
            merged.extend(match arrivals.next() {
                Some(arrival) if arrival == line => Some(entry),
                Some(arrival) => Some(Entry { remark: entry.remark, ..Entry::of(arrival) }),
                None => (!entry.remark.is_empty()).then_some(Entry { item: None, ..entry }),
            });
        }
        merged.extend(arrivals.map(Entry::of));
    }
    merged.extend(entries);
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `test` is the lines of one test, and `rows` what came out of it.
    #[track_caller]
    fn check(test: &str, rows: &[&str], expected: &str) {
        for newline in ["\n", "\r\n"] {
            let whole = |test: &str| {
                format!("# é\nrules: a.edn\ntests:\n{test}\n\n# Last.\n- expect: [z|1]")
                    .replace('\n', newline)
            };
            let mut sources = Sources::default();
            let id = sources.add("a.test.yml", whole(test));
            let file = TestFile::read(sources, id).unwrap();
            let line = |row: &&str| {
                row.split_once('|').map(|(subject, text)| {
                    Line::message(crate::message::Message::plain(subject.as_bytes(), text.as_bytes()))
                })
            };
            let update = (&file.cases[0], rows.iter().filter_map(line).collect());
            assert_eq!(updated(&file, &[update]), Some(whole(expected)));
        }
    }

    #[test]
    fn a_block_keeps_its_comments_and_the_spelling_of_what_stays() {
        let before = "- expect:  # why\n  - a|1   # one\n\n  # two\n  - 'b|2' # stale\n  - c|3\n  - d|4  # gone\n  send: []";
        let after = "- expect:  # why\n  - \"n|0\"\n  - a|1   # one\n\n  # two\n  - \"b|9\" # stale\n  - c|3\n  # gone\n  send: []";
        check(before, &["n|0", "a|1", "b|9", "c|3"], after);
        check("- expect: # why\n    - a|1\n  send: []", &[], "- expect: [] # why\n  send: []");
        check("- expect:\n  send: []", &["a|1"], "- expect:\n    - \"a|1\"\n  send: []");
    }

    #[test]
    fn brackets_stay_brackets() {
        check("- expect: [a|1, 'b|2']  # why", &["a|0", "b|2"], "- expect: [\"a|0\", 'b|2']  # why");
        check("- expect: []", &[r#"a|{"it's": 1}"#, "b|#\t"], r#"- expect: ['a|{"it''s": 1}', "b|#\t"]"#);
        let before = "- expect: [ # why\n    a|1, # one\n    # two\n    b|2\n   ]";
        check(
            before,
            &["a|1", "b|2", "c|3"],
            "- expect: [ # why\n    a|1, # one\n    # two\n    b|2,\n    \"c|3\",\n   ]",
        );
        let long = format!("a|{}", "x".repeat(WIDTH));
        check("- expect: []", &[&long, "b|"], &format!("- expect: [\n    \"{long}\",\n    \"b|\",\n    ]"));
    }

    #[test]
    fn a_test_with_no_expect_gains_one() {
        check(
            "- send: [a|1]  # why",
            &["b|x\ny"],
            "- send: [a|1]  # why\n  expect:\n    - '{\"subject\":\"b\",\"payload\":\"x\\ny\"}'",
        );
        check("- {send: [a|1]}", &["b|1"], "- {send: [a|1], expect: [\"b|1\"]}");
    }
}
