//! Lays out EDN rule files and Smeltr programs. It sets indentation and spacing, and keeps the author's line breaks.
//!
//! Only what is between tokens changes, so no string, comment or rule's identity does. The result depends on where the
//! lines break and not on how they were indented, which makes it stable.

mod edn;
mod page;
mod smeltr;
#[cfg(any(test, fuzzing))]
pub mod testing;
#[cfg(test)]
mod tests;

use std::path::Path;

use jackfield_limits::DIFFERENCE_TIME;
use similar::TextDiff;

use crate::diagnostics::{Diagnostic, FileId, Rejected, Sources, verdict};
use crate::patchbay::read::{self, Format};
use crate::patchbay::syntax::Node;
use crate::smeltr::{is_program_path, syntax};

/// The lines that a layout has changed.
pub fn changes<'t>(old: &'t str, new: &'t str) -> TextDiff<'t, 't, 't, str> {
    TextDiff::configure().timeout(DIFFERENCE_TIME).diff_lines(old, new)
}

/// The text of `file` laid out, in the language that its name says. One with syntax errors is refused.
pub fn format(sources: &Sources, file: FileId) -> Result<String, Rejected> {
    let (path, text) = (Path::new(sources.name(file)), sources.text(file));
    let refusal = |why: &str| Rejected::because(format_args!("cannot format {}: {why}", path.display()));
    let mut problems = Vec::new();
    let formatted = if is_program_path(path) {
        let (_, tokens) = syntax::parse_with_tokens(sources, file, &mut problems);
        verdict(sources, &problems)?;
        smeltr::lay_out(text, &tokens)
    } else {
        let forms = read::read(sources, file, Format::Edn, &mut problems);
        // Nearly any text is EDN, a CSV table for one.
        let is_edn = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("edn"))
            || Format::of_path(path, text) == Format::Edn
                && forms.iter().all(|form| form.as_call().is_some());
        if !is_edn {
            return Err(refusal(
                "only EDN rule files and Smeltr programs are formatted; name them .edn and .smeltr",
            ));
        }
        verdict(sources, &problems)?;
        edn::lay_out(text)
    };
    if meaning(path, &formatted) != meaning(path, text) {
        return Err(refusal("the layout would change its meaning, which is a bug in jackfield"));
    }
    Ok(formatted)
}

/// The same for two texts only if they give the same tree.
fn meaning(path: &Path, text: &str) -> Option<Vec<String>> {
    let (mut sources, mut problems) = (Sources::default(), Vec::new());
    let file = sources.add("", text);
    let parts = if is_program_path(path) {
        let (_, tokens) = syntax::parse_with_tokens(&sources, file, &mut problems);
        tokens.iter().map(|token| format!("{:?} {:?} {}", token.kind, token.role, token.text)).collect()
    } else {
        read::read(&sources, file, Format::Edn, &mut problems).iter().map(Node::to_string).collect()
    };
    (!problems.iter().any(Diagnostic::is_error)).then_some(parts)
}
