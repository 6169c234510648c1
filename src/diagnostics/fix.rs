//! The edit that would mend a problem. An editor applies it unseen, so a doubtful one is not offered.

use super::{Sources, Span};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fix {
    Replace(Span, String),
    /// One word for another, wherever the problem's span has it: the span may also hold quotes, or a whole path.
    Respell {
        written: String,
        meant: String,
        needs_quotes: bool,
    },
}

impl Fix {
    /// A place in a real file and its new text, for a problem at `problem`.
    pub(super) fn edit(&self, sources: &Sources, problem: Span) -> Option<(Span, String)> {
        // Inside a string literal, these would need that literal's escapes.
        let has_escapes = |text: &str| text.contains(['"', '\'', '\\']);
        match self {
            Self::Replace(span, text) => {
                let resolved = sources.resolve(*span);
                (sources.is_written_out(span.file) && (resolved.file == span.file || !has_escapes(text)))
                    .then(|| (resolved, text.clone()))
            }
            Self::Respell { written, meant, needs_quotes } => {
                let span = sources.resolve(problem);
                let source = &sources.text(span.file)[span.range()];
                // JSON and YAML write an option without its colon.
                let (written, meant) =
                    written.strip_prefix(':').zip(meant.strip_prefix(':')).unwrap_or((written, meant));
                let start = span.start as usize + only_place(source, written)?;
                let fits = !has_escapes(meant) && (!needs_quotes || source.ends_with(['"', '\'']));
                fits.then(|| (Span::new(span.file, start..start + written.len()), meant.to_owned()))
            }
        }
    }
}

/// Where `word` stands whole in `source`, if it does so once. Readers ignore case, and take `_` for `-`.
fn only_place(source: &str, word: &str) -> Option<usize> {
    let plain = |text: &str| text.to_ascii_lowercase().replace('-', "_");
    let (source, word) = (plain(source), plain(word));
    let is_part = |character: char| character.is_alphanumeric() || character == '_';
    let mut places = source
        .match_indices(&word)
        .map(|(at, _)| at)
        .filter(|&at| !source[..at].ends_with(is_part) && !source[at + word.len()..].starts_with(is_part));
    places.next().filter(|_| places.next().is_none())
}
