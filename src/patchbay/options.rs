//! The top-level forms and the options of the two kinds of rule, which the readers and the checker must agree on.
//!
//! Snapshots hold rules with their options in this order, so a new one is only ever appended.

pub fn top_level_forms() -> impl Iterator<Item = &'static str> {
    ["on", "every", "def", "defn", "extern", "include", "table", "schema"]
        .into_iter()
        .chain(super::config::FORMS)
}

pub const OF_ON: &[&str] = &[
    ":reentrant",
    ":name",
    ":per-call-state",
    ":key",
    ":idle-ms",
    ":each",
    ":consume",
    ":time",
    ":time-unit",
    ":lateness-ms",
    ":late",
    ":shared-clock",
    ":quiet-ms",
    ":max-ahead-ms",
    ":tz",
    ":reset-at",
    ":format",
    ":local",
];

pub const OF_EVERY: &[&str] =
    &[":ms", ":reentrant", ":name", ":per-call-state", ":align", ":at", ":tz", ":reset-at"];

/// Whether the option with this keyword, less its colon, is evaluated for each message.
pub fn takes_expression(option: &str) -> bool {
    matches!(option, "key" | "time" | "late")
}
