//! Every word that Smeltr has built in, with its entry in the reference, for an editor.

use std::fmt::Write;

use jackfield_smeltr_library::builtins::{self, Builtin};
use jackfield_smeltr_library::parse;
use jackfield_smeltr_library::types::Type;

use super::compile::takes_first;
use super::syntax::{RESERVED, type_names};

pub struct Entry {
    pub name: &'static str,
    pub usage: String,
    /// In Markdown.
    pub text: String,
}

#[rustfmt::skip]
const CALLS: [(&str, &str); 6] = [
    ("Object.assign(target, object);", "Writes each field of `object` to `target`."),
    ("delete(field, ...);", "Removes the fields from the record."),
    ("move(from, to);", "Renames a field."),
    ("drop();", "Discards the record."),
    ("unroll(field, keep);", "Runs the rest of the program for each item of an array. With `keep`, each record has the other fields too."),
    ("publish(subject, value, headers);", "Publishes `value` once the record is done. It works only in a rule, and `headers` is optional."),
];

const MAP_METHODS: [(&str, &str); 4] = [
    ("clear(map)", "Removes every entry of a map."),
    ("first(map)", "The `{key, value}` with the least key of a map."),
    ("last(map)", "The `{key, value}` with the greatest key of a map."),
    (
        "entries(map, count)",
        "The entries of a map, least key first, or only the first `count`. A negative `count` starts from the greatest key.",
    ),
];

const FIELDS: [(&str, &str); 7] = [
    ("_raw", "The input's text, or its bytes."),
    ("__subject", "The message's subject."),
    ("__key", "The value of the rule's `:key` as text, or the subject if it has none."),
    ("__headers", "An open object of each header's first value."),
    ("__source", "Where the message came from, as `type` and `name`."),
    ("__replaying", "Whether the message is replayed history."),
    ("__to", "The subject that `smeltr!` publishes the record to, if the program sets it."),
];

fn described(&(usage, text): &(&'static str, &str)) -> Entry {
    Entry { name: usage.split('(').next().unwrap_or(usage), usage: usage.to_owned(), text: text.to_owned() }
}

fn of_builtin(builtin: &Builtin) -> Entry {
    let mut text: String = builtin.overloads.iter().map(|overload| format!("- `{overload}`\n")).collect();
    _ = write!(text, "\n{}\n\n```smeltr\n", builtin.prose());
    builtin.examples.iter().for_each(|example| _ = writeln!(text, "{}  // {}", example.code, example.value));
    Entry {
        name: builtin.name,
        usage: format!("{}({})", builtin.name, builtin.parameters.join(", ")),
        text: text + "```",
    }
}

/// The functions that can also be called after a dot.
pub fn methods() -> Vec<Entry> {
    builtins::all().map(of_builtin).chain(MAP_METHODS.iter().map(described)).collect()
}

/// Those that a value of the type spelt `receiver` can be the first argument of. Unless that is a scalar, all of them.
pub fn methods_of(receiver: &str) -> Vec<Entry> {
    match Type::NAMED.iter().find(|(name, ty)| *name == receiver && *ty != Type::Variant) {
        Some((_, ty)) => builtins::all().filter(|builtin| takes_first(builtin, ty)).map(of_builtin).collect(),
        None => methods(),
    }
}

/// The parsers, and the statements that are written like calls.
pub fn other_calls() -> Vec<Entry> {
    let parser = |(name, opening, options): (_, _, &[&str])| Entry {
        name,
        usage: format!("{opening}, options)"),
        text: format!(
            "Gives an object, and must be the whole value of a write. Its options are `{}`.",
            options.join("`, `")
        ),
    };
    parse::usages().map(parser).chain(CALLS.iter().map(described)).collect()
}

/// The names that a program has without binding them.
pub fn fields() -> Vec<Entry> {
    FIELDS.iter().map(described).collect()
}

pub fn keywords() -> impl Iterator<Item = &'static str> {
    RESERVED.into_iter().chain(["state", "import", "of"]).chain(type_names())
}
