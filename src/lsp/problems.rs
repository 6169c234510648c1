//! An analysis's findings as the editor's diagnostics, and their fixes as its code actions.

use std::ops::Range as Offsets;

use lsp_types::{
    CodeAction, CodeActionKind, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location,
    Range, TextEdit, Uri, WorkspaceEdit,
};

use super::analysis::{Analysis, File};
use super::positions::{Lines, uri_of};
use crate::diagnostics::{Finding, Place, Severity};

fn diagnostic(range: Range, severity: DiagnosticSeverity, message: String) -> Diagnostic {
    Diagnostic {
        range,
        severity: Some(severity),
        source: Some("jackfield".into()),
        message,
        ..Diagnostic::default()
    }
}

pub fn failed_check(why: &str) -> Diagnostic {
    diagnostic(Range::default(), DiagnosticSeverity::ERROR, format!("this file was not checked: {why}"))
}

pub struct Problems<'a> {
    analysis: &'a Analysis,
    lines: Lines<'a>,
}

impl<'a> Problems<'a> {
    pub fn new(analysis: &'a Analysis, text: &'a str) -> Self {
        Self { analysis, lines: Lines::new(text) }
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let hint = |finding: &Finding| {
            let message = format!("this was not checked: {}", finding.message);
            Some(diagnostic(self.own_range(&finding.place)?, DiagnosticSeverity::HINT, message))
        };
        let found = self.analysis.findings.iter().filter_map(|finding| self.diagnostic(finding));
        found.chain(self.analysis.unchecked.iter().filter_map(hint)).collect()
    }

    /// The fixes of the problems that are on the lines of `range`, or whose edits are.
    pub fn actions(&self, uri: &Uri, range: Range) -> Vec<CodeAction> {
        let is_near = |other: Range| other.start.line <= range.end.line && range.start.line <= other.end.line;
        let action = |finding: &Finding| {
            let (fix, diagnostic) = (finding.fix.as_ref()?, self.diagnostic(finding)?);
            let edit = TextEdit::new(self.own_range(&fix.place)?, fix.text.clone());
            let title = match (edit.range.start == edit.range.end, fix.text.is_empty()) {
                (true, _) => format!("Add `{}` on line {}", fix.text, edit.range.start.line + 1),
                (_, true) => format!("Remove it on line {}", edit.range.start.line + 1),
                _ => format!("Change to `{}`", fix.text),
            };
            (is_near(diagnostic.range) || is_near(edit.range)).then(|| CodeAction {
                title,
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![diagnostic]),
                edit: Some(WorkspaceEdit::new([(uri.clone(), vec![edit])].into())),
                is_preferred: Some(true),
                ..CodeAction::default()
            })
        };
        self.analysis.findings.iter().filter_map(action).collect()
    }

    fn diagnostic(&self, finding: &Finding) -> Option<Diagnostic> {
        let mut message = finding.message.clone();
        finding.label.iter().chain(&finding.help).for_each(|line| message += &format!("\n{line}"));
        let mut related: Vec<_> =
            finding.related.iter().map(|remark| (&remark.place, &*remark.text)).collect();
        let range = match self.own_range(&finding.place) {
            Some(range) => range,
            None => {
                let (file, _) = self.locate(&finding.place).unzip();
                let name = file.and_then(|file| file.path.file_name()).unwrap_or("prelude".as_ref());
                message = format!("{}:{}: {message}", name.display(), finding.place.line?);
                related.insert(0, (&finding.place, "the problem is here"));
                self.range_for_other_file(finding, file)?
            }
        };
        let information = |(place, text): (&Place, &str)| {
            let (file, offsets) = self.locate(place)?;
            let location = Location::new(uri_of(&file.path)?, Lines::new(&file.text).range(offsets));
            Some(DiagnosticRelatedInformation { location, message: text.to_owned() })
        };
        let severity = match finding.severity {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
        };
        let related_information = Some(related.into_iter().filter_map(information).collect());
        Some(Diagnostic { related_information, ..diagnostic(range, severity, message) })
    }

    /// A problem in another file is shown at the call that causes it. Failing that, an error is shown where its file is
    /// named, or else at the top of the file whose load it stops.
    fn range_for_other_file(&self, finding: &Finding, file: Option<&File>) -> Option<Range> {
        let Analysis { own, is_root, index, .. } = self.analysis;
        finding.related.iter().find_map(|remark| self.own_range(&remark.place)).or_else(|| {
            let mut links = index.links.iter().filter(|(span, _)| span.file == *own);
            let link = links.find(|(_, path)| file.is_some_and(|file| file.path == *path));
            let range = link.map(|(span, _)| self.lines.range(span.range())).or(is_root.then(Range::default));
            range.filter(|_| finding.severity == Severity::Error)
        })
    }

    fn locate(&self, place: &Place) -> Option<(&'a File, Offsets<usize>)> {
        self.analysis
            .files
            .iter()
            .find(|file| place.file.as_ref() == Some(&file.name))
            .zip(place.span.clone())
    }

    fn own_range(&self, place: &Place) -> Option<Range> {
        let (file, offsets) = self.locate(place)?;
        (file.id == self.analysis.own).then(|| self.lines.range(offsets))
    }
}
