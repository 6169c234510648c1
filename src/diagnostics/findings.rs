//! Diagnostics as data that needs no sources, for editors, CI and the console.
//!
//! The JSON form is promised: add fields, but change none.

use serde::{Deserialize, Serialize};

use super::render::{selection, sentence};
use super::{Diagnostic, Severity, Sources, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub place: Place,
    pub severity: Severity,
    pub message: String,
    /// The words beside the caret.
    pub label: Option<String>,
    pub help: Vec<String>,
    /// Other places that explain this one.
    pub related: Vec<Remark>,
    /// A place, and the text that would mend it.
    pub fix: Option<Remark>,
}

/// Lines and columns count from 1, columns in characters, and the end is just past the last character.
/// A problem with a whole file has none of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub end_line: Option<usize>,
    pub end_column: Option<usize>,
    /// Bytes of the text as UTF-8, without a byte-order mark.
    pub span: Option<std::ops::Range<usize>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remark {
    #[serde(flatten)]
    pub place: Place,
    pub text: String,
}

/// The same problems that [`render`](super::render) shows, in the same order.
pub fn findings(sources: &Sources, problems: &[Diagnostic]) -> Vec<Finding> {
    selection(sources, problems).0.into_iter().map(|problem| Finding::of(sources, problem)).collect()
}

impl Finding {
    fn of(sources: &Sources, problem: &Diagnostic) -> Self {
        let remark = |span, text| Remark { place: Place::of(sources, span), text };
        let fix = problem.fix.as_deref().and_then(|fix| fix.edit(sources, problem.span));
        Self {
            place: Place::of(sources, problem.span),
            severity: problem.severity,
            message: sentence(&problem.message),
            label: problem.label.as_deref().map(sentence),
            help: problem.help.iter().map(|help| sentence(help)).collect(),
            related: problem.secondary.iter().map(|(span, text)| remark(*span, sentence(text))).collect(),
            fix: fix.map(|(span, text)| remark(span, text)),
        }
    }

    /// An error that has no place in a source.
    pub fn placeless(file: Option<String>, message: String) -> Self {
        let (label, help, related, fix) = Default::default();
        Self {
            place: Place { file, ..Place::default() },
            severity: Severity::Error,
            message,
            label,
            help,
            related,
            fix,
        }
    }
}

impl Place {
    fn of(sources: &Sources, span: Span) -> Self {
        let span = sources.resolve(span);
        let ((line, column), (end_line, end_column)) =
            (sources.line_and_column(span), sources.line_and_column(span.after()));
        Self {
            file: Some(sources.name(span.file).to_owned()),
            line: Some(line),
            column: Some(column),
            end_line: Some(end_line),
            end_column: Some(end_column),
            span: Some(span.range()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_finding_has_its_place_in_characters_and_in_bytes() {
        let mut sources = Sources::default();
        let file = sources.add("rules.edn", "\n(é publsh!)");
        let span = Span::new(file, 5..12);
        let problem = Diagnostic::error(span, "unknown").help("mend it").replace(span, "publish!");
        let found = serde_json::to_value(findings(&sources, &[problem])).unwrap();
        let expected = json!([{
            "file": "rules.edn", "line": 2, "column": 4, "end_line": 2, "end_column": 11, "span": {"start": 5, "end": 12},
            "severity": "error", "message": "unknown", "label": null, "help": ["mend it"], "related": [],
            "fix": {
                "file": "rules.edn", "line": 2, "column": 4, "end_line": 2, "end_column": 11,
                "span": {"start": 5, "end": 12}, "text": "publish!",
            },
        }]);
        assert_eq!(found, expected);
    }
}
