//! A line of output as tests compare it, and the difference between two runs of them.

use std::fmt::Write;
use std::time::Instant;

use jackfield_limits::{DIFFERENCE_TIME, MAX_DIFFERENCE_LINES};
use serde_json::Value;
use similar::{Algorithm, ChangeTag, DiffOp};

use crate::cli::rows::Envelope;
use crate::cli::style::Palette;
use crate::message::Message;

/// Unchanged lines that are shown on each side of a change.
const CONTEXT_LINES: usize = 2;

#[derive(Clone)]
pub struct Line {
    /// As a test file would have it.
    pub text: String,
    /// The same for any two that count as equal.
    meaning: String,
    pub has_headers: bool,
    /// The row that led to it.
    pub cause: Option<String>,
}

impl Line {
    /// The order of its headers' names does not matter.
    pub fn message(message: Message<'_>) -> Self {
        let mut envelope = Envelope::new(&String::from_utf8_lossy(message.subject), message.payload);
        let lines: Vec<_> = message.header_lines().map(String::from_utf8_lossy).collect();
        let mut headers: Vec<_> = lines.iter().filter_map(|line| line.split_once(':')).collect();
        headers.sort_by_key(|&(name, _)| name);
        for same in headers.chunk_by(|one, other| one.0 == other.0) {
            envelope.add_header(same[0].0, same.iter().map(|(_, value)| value.trim_ascii()));
        }
        let text = envelope.row();
        Self { meaning: text.clone(), text, has_headers: !headers.is_empty(), cause: None }
    }

    /// Neither the order of its keys matters, nor whether a whole number is written with a point.
    pub fn record(text: &str) -> Self {
        let meaning =
            serde_json::from_str(text).map_or_else(|_| text.to_owned(), |value| plain(value).to_string());
        Self { text: text.to_owned(), meaning, has_headers: false, cause: None }
    }
}

fn plain(value: Value) -> Value {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Object(mut members) => {
            members.sort_keys();
            members.into_iter().map(|(key, value)| (key, plain(value))).collect()
        }
        _ => match value.as_f64() {
            Some(number) if number.fract() == 0.0 && number.abs() < EXACT => (number as i64).into(),
            _ => value,
        },
    }
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        self.meaning == other.meaning
    }
}

/// The edits that turn `old` into `new`.
pub fn edits(old: &[Line], new: &[Line]) -> Vec<DiffOp> {
    let [old, new] = [old, new].map(|lines| lines.iter().map(|line| &line.meaning).collect::<Vec<_>>());
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &old,
        &new,
        Some(Instant::now() + DIFFERENCE_TIME),
    )
}

/// Indented lines, each with its end.
pub fn show(expected: &[Line], found: &[Line], palette: Palette) -> String {
    let mut lines = Vec::new();
    for group in similar::group_diff_ops(edits(expected, found), CONTEXT_LINES) {
        lines.extend((group[0].old_range().start > 0).then(|| "  ...".to_owned()));
        for change in group.iter().flat_map(|edit| edit.iter_changes(expected, found)) {
            let Line { text, cause, .. } = change.value();
            // Space at the end of a line would be a difference that cannot be seen.
            let text = if text.ends_with(char::is_whitespace) { format!("{text:?}") } else { text };
            let after = cause.map(|cause| format!("    after {cause}")).unwrap_or_default();
            lines.push(match change.tag() {
                ChangeTag::Equal => format!("  {text}"),
                ChangeTag::Delete => palette.bad(format_args!("- {text}")).to_string(),
                ChangeTag::Insert => {
                    format!("{}{}", palette.good(format_args!("+ {text}")), palette.faint(after))
                }
            });
        }
    }
    let mut shown: String =
        lines.iter().take(MAX_DIFFERENCE_LINES).map(|line| format!("    {line}\n")).collect();
    if let hidden @ 1.. = lines.len().saturating_sub(MAX_DIFFERENCE_LINES) {
        _ = writeln!(shown, "    and {hidden} more lines");
    }
    shown
}
