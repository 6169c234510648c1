//! Source texts, places in them, and the errors and warnings that point at those places.
//!
//! Knows no language. A diagnostic is plain data until [`render`] turns a batch of them into text, or
//! [`findings`] into what JSON can hold.

mod findings;
mod fix;
mod literal;
mod notes;
mod render;
mod sources;
mod verdict;

use jackfield_limits::MAX_DIAGNOSTICS_KEPT;

pub use findings::{Finding, Place, findings};
use fix::Fix;
pub use literal::TextLiteral;
pub use notes::{Binding, BindingKind, Index, Notes, Typed};
pub use render::render;
pub use sources::{FileId, Sources, Span, read_text, real_path};
pub use verdict::{Rejected, verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// What is at fault. An editor knows only the source, and not how it will be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Source,
    /// A variable that only a link's settings need. The rules are whole without it.
    LinksEnvironment,
    /// A variable or a flag that rules need.
    RulesEnvironment,
}

impl Cause {
    pub fn of_a_rule(self) -> Self {
        if self == Self::Source { self } else { Self::RulesEnvironment }
    }
}

/// One problem: what is wrong, where, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Diagnostic {
    pub severity: Severity,
    pub span: Span,
    pub message: String,
    pub cause: Cause,
    label: Option<String>,
    secondary: Vec<(Span, String)>,
    help: Vec<String>,
    fix: Option<Box<Fix>>,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            span,
            message: message.into(),
            cause: Cause::Source,
            label: None,
            secondary: Vec::new(),
            help: Vec::new(),
            fix: None,
        }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn caused_by(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// Sets the words beside the caret.
    pub fn label(mut self, text: impl Into<String>) -> Self {
        self.label = Some(text.into());
        self
    }

    /// Points at another place that explains this one.
    pub fn secondary(mut self, span: Span, text: impl Into<String>) -> Self {
        self.secondary.push((span, text.into()));
        self
    }

    /// Adds where the code that it is in was used. Of uses within uses, the innermost few and the outermost are kept.
    pub fn note_use(&mut self, span: Span, text: String) {
        const MOST: usize = 4;
        if span != self.span {
            self.secondary.truncate(MOST - 1);
            self.secondary.push((span, text));
        }
    }

    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(text.into());
        self
    }

    /// Shows the source with `text` in place of `span`, under the last help given.
    pub fn replace(mut self, span: Span, text: impl Into<String>) -> Self {
        self.fix = Some(Box::new(Fix::Replace(span, text.into())));
        self
    }

    /// Drops the help given so far, once better is known.
    pub fn without_help(mut self) -> Self {
        self.help.clear();
        self
    }

    /// Offers `meant` in place of the word `written`, if the span has that word once.
    pub fn respell(mut self, written: &str, meant: &str) -> Self {
        let (written, meant) = (written.to_owned(), meant.to_owned());
        self.fix = Some(Box::new(Fix::Respell { written, meant, needs_quotes: false }));
        self
    }

    /// Offers a respelling only between quotes, unless the new word `is_bare`.
    pub fn quoted_unless(mut self, is_bare: fn(&str) -> bool) -> Self {
        if let Some(Fix::Respell { meant, needs_quotes, .. }) = self.fix.as_deref_mut() {
            *needs_quotes = !is_bare(meant);
        }
        self
    }

    /// Asks "did you mean" if one of `candidates` is close to `word`, and offers that one as the fix.
    pub fn suggest(self, word: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        match closest(word, candidates) {
            Some(meant) => {
                self.help(format!("did you mean `{}`?", meant.as_ref())).respell(word, meant.as_ref())
            }
            None => self,
        }
    }

    /// Like [`suggest`](Self::suggest), but names all the candidates when none is close.
    pub fn suggest_or_list(self, word: &str, candidates: &[impl AsRef<str>]) -> Self {
        if candidates.is_empty() || closest(word, candidates).is_some() {
            return self.suggest(word, candidates);
        }
        let names: Vec<_> = candidates.iter().map(|name| format!("`{}`", name.as_ref())).collect();
        self.help(format!("expected one of {}", names.join(", ")))
    }

    /// Adds this to `problems`, unless they are already too many. Warnings always leave room for errors.
    pub fn report(self, problems: &mut Vec<Diagnostic>) {
        if problems.len() < if self.is_error() { MAX_DIAGNOSTICS_KEPT } else { MAX_DIAGNOSTICS_KEPT / 2 } {
            problems.push(self);
        }
    }
}

/// The candidate that `word` most likely misspells, if any. The earlier of two equally close ones wins.
pub fn closest<C: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = C>) -> Option<C> {
    /// No name is this long, and comparing takes time in proportion to the length.
    const LONGEST_WORD: usize = 64;
    /// Jaro-Winkler similarity from which a long common start counts as a match, as in `quant`.
    const SIMILAR: f64 = 0.88;

    if word.len() > LONGEST_WORD {
        return None;
    }
    let word = word.to_lowercase();
    let allowed_edits = word.chars().count() / 3;
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let name = candidate.as_ref().to_lowercase();
            let edits = strsim::osa_distance(&word, &name);
            let similarity = strsim::jaro_winkler(&word, &name);
            (edits <= allowed_edits || similarity >= SIMILAR).then_some((edits, similarity, candidate))
        })
        .min_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)))
        .map(|(_, _, candidate)| candidate)
}

/// Each problem on one line, as `LINE:COLUMN message | help`, for tests that pin positions.
#[cfg(test)]
pub fn summarize(sources: &Sources, problems: &[Diagnostic]) -> Vec<String> {
    let mut problems: Vec<_> = problems.iter().collect();
    problems.sort_by_key(|problem| sources.resolve(problem.span).start);
    let line = |problem: &Diagnostic| {
        let (line, column) = sources.line_and_column(problem.span);
        let help: String = problem.help.iter().map(|help| format!(" | {help}")).collect();
        format!("{line}:{column} {}{help}", problem.message)
    };
    problems.into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn near_misses_are_matched_and_strangers_are_not() {
        let names = ["moving-max", "moving-avg", "publish", "publish!", "quantize", "on", "or", "+"];
        assert_eq!(closest("moving-average", names), Some("moving-avg"));
        assert_eq!(closest("publsh!", names), Some("publish!"));
        assert_eq!(closest("quant", names), Some("quantize"));
        assert_eq!(closest("onn", names), Some("on"));
        assert_eq!(closest("ON", names), Some("on"));
        assert_eq!(closest("priority", names), None);
        assert_eq!(closest("%", names), None);
    }
}
