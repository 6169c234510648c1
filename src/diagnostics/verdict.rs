//! The end of a load: it goes ahead with its warnings, or is refused with its errors.

use std::fmt;
use std::path::Path;

use super::{Diagnostic, Finding, Sources, findings, render};

/// A file that did not load. It displays as all its errors, each with its source line.
#[derive(Debug)]
pub struct Rejected {
    text: String,
    pub findings: Vec<Finding>,
}

impl Rejected {
    pub fn unreadable(path: &Path, error: &impl fmt::Display) -> Self {
        let mut rejected = Self::because(format_args!("cannot read {}: {error}", path.display()));
        rejected.findings[0].place.file = Some(path.display().to_string());
        rejected
    }

    /// For a cause that has no place in a source.
    pub fn because(cause: impl fmt::Display) -> Self {
        Self { text: format!("error: {cause}"), findings: vec![Finding::placeless(None, cause.to_string())] }
    }
}

/// Two that print alike are the same refusal.
impl PartialEq for Rejected {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

impl std::error::Error for Rejected {}

/// The rendered warnings, unless there is an error among `problems`.
pub fn verdict(sources: &Sources, problems: &[Diagnostic]) -> Result<String, Rejected> {
    let text = render(sources, problems);
    if problems.iter().any(Diagnostic::is_error) {
        Err(Rejected { text, findings: findings(sources, problems) })
    } else {
        Ok(text)
    }
}
