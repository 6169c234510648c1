//! A failed reload's errors, without the lines that they quote: a link's form may hold a password.

use jackfield_limits::{RECENT_ERROR_BYTES, RECENT_ERRORS_KEPT};
use serde::Serialize;

use crate::diagnostics::{Finding, Severity};

#[derive(Serialize)]
pub struct FailedReload {
    errors: Vec<ReloadError>,
    total: usize,
}

#[derive(Debug, PartialEq, Serialize)]
struct ReloadError {
    message: String,
    place: Option<String>,
    hints: Vec<String>,
}

impl FailedReload {
    pub fn new(findings: &[Finding]) -> Self {
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
        Self {
            total: errors.clone().count(),
            errors: errors.take(RECENT_ERRORS_KEPT).map(ReloadError::new).collect(),
        }
    }
}

impl ReloadError {
    fn new(Finding { place, message, label, help, .. }: &Finding) -> Self {
        let start = |text: &String| text[..text.floor_char_boundary(RECENT_ERROR_BYTES)].to_owned();
        let place = || Some(start(&format!("{}:{}:{}", place.file.as_ref()?, place.line?, place.column?)));
        Self { message: start(message), place: place(), hints: label.iter().chain(help).map(start).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostics::{Diagnostic, Sources, Span, verdict};

    #[test]
    fn errors_keep_their_places_and_hints_but_quote_no_source() {
        let mut sources = Sources::default();
        let file = sources.add("rules.edn", "; help: hunter2 ^ hunter2\n(export :password \"hunter2\"");
        let span = Span::new(file, 27..33);
        let error = Diagnostic::error(span, "wrong")
            .label("this")
            .help("mend it")
            .secondary(Span::new(file, 0..1), "see");
        let mut problems = vec![Diagnostic::warning(span, "odd").help("never mind")];
        problems.extend((0..10).map(|number| Diagnostic::error(span, format!("wrong {number}"))));
        problems.insert(0, error);
        let rejected = verdict(&sources, &problems).unwrap_err();
        let FailedReload { errors, total } = FailedReload::new(&rejected.findings);
        let (place, hints) = (Some("rules.edn:2:2".into()), vec!["this".into(), "mend it".into()]);
        assert_eq!(errors[0], ReloadError { message: "wrong".into(), place, hints });
        assert_eq!((errors.len(), total), (RECENT_ERRORS_KEPT, 11));
        assert!(rejected.to_string().contains("hunter2") && !format!("{errors:?}").contains("hunter2"));
    }
}
