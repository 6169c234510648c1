//! Turns diagnostics into plain text: `file:line:column`, the source line and a caret.
//!
//! The output is bounded whatever the input, and holds no control character from the source.

use std::collections::HashSet;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};
use jackfield_limits::MAX_DIAGNOSTICS_SHOWN;

use super::{Diagnostic, FileId, Fix, Severity, Sources, Span};

/// Bytes of a line that are kept on each side of the place pointed at.
const CONTEXT_BYTES: usize = 160;
/// Characters kept of a message, which may quote a token of any length.
const MESSAGE_CHARS: usize = 400;

/// Renders `problems` in order of position, each followed by a blank line.
pub fn render(sources: &Sources, problems: &[Diagnostic]) -> String {
    let (shown, hidden) = selection(sources, problems);
    let mut text: String = shown.iter().map(|problem| render_one(sources, problem) + "\n\n").collect();
    if hidden > 0 {
        text += &format!("{hidden} more not shown\n");
    }
    text
}

/// The problems to show, in order of position, and how many more there are. Warnings are left out before errors.
pub(super) fn selection<'p>(sources: &Sources, problems: &'p [Diagnostic]) -> (Vec<&'p Diagnostic>, usize) {
    let position = |problem: &Diagnostic| {
        let span = sources.resolve(problem.span);
        (span.file, span.start)
    };
    let mut shown: Vec<_> = problems.iter().collect();
    shown.sort_by_cached_key(|problem| (!problem.is_error(), position(problem)));
    let mut seen = HashSet::new();
    shown.retain(|problem| seen.insert(*problem));
    let hidden = shown.len().saturating_sub(MAX_DIAGNOSTICS_SHOWN);
    shown.truncate(MAX_DIAGNOSTICS_SHOWN);
    shown.sort_by_key(|problem| position(problem));
    (shown, hidden)
}

fn render_one(sources: &Sources, problem: &Diagnostic) -> String {
    let level = match problem.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let mut group = Group::with_title(level.primary_title(sentence(&problem.message)));

    let mut marks = vec![(AnnotationKind::Primary, sources.resolve(problem.span), problem.label.as_ref())];
    for (span, label) in &problem.secondary {
        marks.push((AnnotationKind::Context, sources.resolve(*span), Some(label)));
    }
    while let Some(&(_, span, _)) = marks.first() {
        let excerpt = Excerpt::around(sources, span);
        let name = printable(sources.name(span.file));
        let mut snippet = excerpt.snippet();
        if excerpt.starts_line {
            snippet = snippet.path(name);
        } else {
            // The renderer would count the column from the start of the excerpt.
            group = group.element(Origin::path(name).line(excerpt.line).char_column(excerpt.column));
        }
        for (kind, span, label) in
            marks.extract_if(.., |(_, other, _)| *other == span || excerpt.holds(*other))
        {
            snippet =
                snippet.annotation(kind.span(excerpt.range_of(span)).label(label.map(|text| sentence(text))));
        }
        group = group.element(snippet);
    }

    let mut help: Vec<_> = problem.help.iter().map(|text| sentence(text)).collect();
    let mut fix = None;
    if let Some(Fix::Replace(span, text)) = problem.fix.as_deref() {
        match patch(sources, *span, text) {
            Some(patch) => {
                let title = help.pop().unwrap_or_else(|| "write it like this".to_owned());
                fix = Some(Level::HELP.secondary_title(title).element(patch));
            }
            None if help.is_empty() => help.push(sentence(&format!("write `{text}`"))),
            None => {}
        }
    }
    group = group.elements(help.into_iter().map(|text| Level::HELP.message(text)));
    Renderer::plain().render(&[group].into_iter().chain(fix).collect::<Vec<_>>())
}

/// The line with the replacement made, unless that would not be the text to write.
fn patch(sources: &Sources, span: Span, text: &str) -> Option<Snippet<'static, Patch<'static>>> {
    let resolved = sources.resolve(span);
    let excerpt = Excerpt::around(sources, resolved);
    let needs_escaping = resolved.file != span.file && text.contains(['"', '\'', '\\']);
    let fits =
        excerpt.starts_line && resolved.end as usize <= excerpt.range.end && text.len() <= CONTEXT_BYTES;
    (fits && !needs_escaping && sources.is_written_out(span.file))
        .then(|| excerpt.snippet().patch(Patch::new(excerpt.range_of(resolved), printable(text))))
}

/// The part of one line that surrounds the start of a span.
struct Excerpt<'a> {
    file: FileId,
    file_text: &'a str,
    range: Range<usize>,
    starts_line: bool,
    line: usize,
    column: usize,
}

impl<'a> Excerpt<'a> {
    /// `span` must be resolved.
    fn around(sources: &'a Sources, span: Span) -> Self {
        let text = sources.text(span.file);
        let at = span.start as usize;
        let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length);
        let start = text.ceil_char_boundary(at.saturating_sub(CONTEXT_BYTES)).max(line_start);
        let end = text.floor_char_boundary(at + CONTEXT_BYTES).min(line_end);
        let (line, column) = sources.line_and_column(span);
        Self {
            file: span.file,
            file_text: text,
            range: start..end,
            starts_line: start == line_start,
            line,
            column,
        }
    }

    fn holds(&self, span: Span) -> bool {
        span.file == self.file && self.range.contains(&(span.start as usize))
    }

    fn snippet<T: Clone>(&self) -> Snippet<'static, T> {
        Snippet::source(printable(&self.file_text[self.range.clone()])).line_start(self.line)
    }

    /// Where `span` is in the snippet's text. What runs past the excerpt is cut off.
    fn range_of(&self, span: Span) -> Range<usize> {
        let offset =
            |at: u32| printable(&self.file_text[self.range.start..self.range.end.min(at as usize)]).len();
        offset(span.start)..offset(span.end)
    }
}

/// Replaces each control character but the tab, one for one, so that columns stay true.
fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\t', "\u{FFFD}")
}

/// Makes a message printable, and takes the middle out of an overlong one.
pub(super) fn sentence(text: &str) -> String {
    if text.chars().count() <= MESSAGE_CHARS {
        return printable(text);
    }
    let head = &text[..text.floor_char_boundary(MESSAGE_CHARS / 4)];
    let tail = &text[text.ceil_char_boundary(text.len() - MESSAGE_CHARS / 4)..];
    printable(&format!("{head}...{tail}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn one_file(text: &str) -> (Sources, impl Fn(Range<usize>) -> Span + use<>) {
        let mut sources = Sources::default();
        let file = sources.add("rules.edn", text);
        (sources, move |range| Span::new(file, range))
    }

    #[test]
    fn problems_come_in_order_with_their_line_caret_and_fix() {
        let (sources, span) = one_file("(on \"é\"\r\n  (publsh! x))\r\n");
        let problems = [
            Diagnostic::error(span(13..20), "unknown operator")
                .label("here")
                .suggest("publsh!", ["publish!"])
                .replace(span(13..20), "publish!"),
            Diagnostic::warning(span(4..8), "odd filter")
                .secondary(span(1..3), "in this rule")
                .help("mend it"),
        ];
        let expected = "\
warning: odd filter
 --> rules.edn:1:5
  |
1 | (on \"é\"
  |  -- ^^^
  |  |
  |  in this rule
  |
  = help: mend it

error: unknown operator
 --> rules.edn:2:4
  |
2 |   (publsh! x))
  |    ^^^^^^^ here
  |
help: did you mean `publish!`?
  |
2 |   (publish! x))
  |        +

";
        assert_eq!(render(&sources, &problems), expected);
    }

    #[test]
    fn a_huge_line_is_cut_and_keeps_its_true_column() {
        let (sources, span) = one_file(&format!("{0}bad{0}", "é".repeat(100_000)));
        let text = render(&sources, &[Diagnostic::error(span(200_000..200_003), "x".repeat(100_000))]);
        assert!(text.contains("rules.edn:1:100001") && text.contains("ébadé") && text.len() < 1000, "{text}");
    }

    #[test]
    fn a_flood_of_warnings_cannot_hide_an_error() {
        let (sources, span) = one_file(&"a\n".repeat(500));
        let mut problems: Vec<_> = (0..400).map(|at| Diagnostic::warning(span(at..at + 1), "hm")).collect();
        problems.push(Diagnostic::error(span(900..901), "broken"));
        let text = render(&sources, &problems);
        assert!(text.contains("error: broken"));
        assert!(text.ends_with(&format!("{} more not shown\n", 401 - MAX_DIAGNOSTICS_SHOWN)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(1000) })]

        #[test]
        fn any_span_of_any_text_renders_without_control_characters(
            text in "([a \t\x1b\u{85}\u{301}\u{202e}é漢🦀]{0,150}[\r\n]{0,2}){0,3}",
            fix in "[a \n漢]{0,3}",
            [a, b, c, d] in [0..400usize, 0..400usize, 0..400usize, 0..400usize],
        ) {
            let (sources, span) = one_file(&text);
            let problem = Diagnostic::error(span(a..b), &text).label(&fix).secondary(span(c..d), &text);
            let rendered = render(&sources, &[problem.replace(span(d..d + c % 4), fix)]);
            prop_assert!(rendered.contains("rules.edn:"));
            prop_assert!(!rendered.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        }
    }
}
