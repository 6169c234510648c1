//! Reads EDN, JSON and YAML rule files into one syntax tree.
//!
//! The same rules give the same tree in every format. The readers know how each format spells a tree, but not
//! what an operator does. They report what they cannot read, leave `Invalid` in its place and go on.

pub mod brackets;
mod cursor;
pub mod document;
mod edn;
mod json;
mod names;
#[cfg(test)]
mod tests;
pub mod tokens;
mod yaml;

use std::path::Path;

use jackfield_limits::MAX_NESTING;

pub use self::edn::{ends_word, starts_top_level_form};
pub use self::names::binds_names;
pub use self::yaml::parse as parse_yaml;
use super::syntax::{Node, NodeKind};
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Edn,
    Json,
    Yaml,
}

impl Format {
    /// The format that the extension names. With any other, `text` is JSON if it starts like JSON, else EDN.
    pub fn of_path(path: &Path, text: &str) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("edn") => Self::Edn,
            Some("json") => Self::Json,
            Some("yml" | "yaml") => Self::Yaml,
            _ if text.trim_start().starts_with(['[', '{']) => Self::Json,
            _ => Self::Edn,
        }
    }
}

/// The top-level forms of `file`, in the order written.
pub fn read(sources: &Sources, file: FileId, format: Format, problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let text = sources.text(file);
    match format {
        Format::Edn => edn::read(text, file, problems),
        Format::Json => json::read(text, file, problems),
        Format::Yaml => yaml::read(text, file, problems),
    }
}

/// The number that `word` spells, if it is a decimal.
fn number(word: &str, span: Span, problems: &mut Vec<Diagnostic>) -> Option<NodeKind> {
    // The standard parser also takes `inf` and `nan`, which are words here.
    let value: f64 = word.parse().ok().filter(|_| starts_like_number(word))?;
    if value.is_finite() {
        return Some(NodeKind::Number(value));
    }
    Diagnostic::error(span, "this number is too large").help("numbers end at about 1.8e308").report(problems);
    Some(NodeKind::Invalid)
}

fn starts_like_number(word: &str) -> bool {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    unsigned.strip_prefix('.').unwrap_or(unsigned).starts_with(|first: char| first.is_ascii_digit())
}

fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("this is nested too deeply: the limit is {MAX_NESTING} levels"))
        .help("flatten nested calls with `->`, or split the rule")
}
