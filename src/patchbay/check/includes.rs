//! Reading a rule file, with the forms of each file that it includes in the place of the `include`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jackfield_limits::{MAX_INCLUDED_BYTES, MAX_INCLUDED_FILES, MAX_REPAIRED_FORMS};

use super::{Loader, notes};
use crate::diagnostics::{Diagnostic, FileId, Span, real_path};
use crate::patchbay::read::{self, Format, brackets};
use crate::patchbay::syntax::Node;

struct Includer<'l> {
    loader: &'l mut Loader,
    problems: &'l mut Vec<Diagnostic>,
    forms: Vec<Node>,
    /// The files that are being read, outermost first, and all that have been begun, by their real paths.
    open: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    bytes: usize,
}

pub fn read_all(file: FileId, loader: &mut Loader, problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let open = vec![real_path(Path::new(loader.sources.name(file)))];
    let seen = open.iter().cloned().collect();
    let mut includer = Includer { loader, problems, forms: Vec::new(), open, seen, bytes: 0 };
    includer.read(file);
    includer.forms
}

fn over_limit(span: Span) -> Diagnostic {
    let mebibytes = MAX_INCLUDED_BYTES >> 20;
    let message =
        format!("the included files are over the limit of {MAX_INCLUDED_FILES}, or of {mebibytes} MiB");
    Diagnostic::error(span, message).help("include fewer")
}

impl Includer<'_> {
    fn read(&mut self, file: FileId) {
        let sources = &self.loader.sources;
        let format = Format::of_path(Path::new(sources.name(file)), sources.text(file));
        let reported = self.problems.len();
        let forms = read::read(sources, file, format, self.problems);
        if format == Format::Edn && self.problems.len() > reported {
            let room = MAX_REPAIRED_FORMS - self.loader.imbalances.len();
            self.loader.imbalances.extend(brackets::imbalances(sources.text(file), file, room));
        }
        if sources.notes.are_wanted() {
            forms.iter().for_each(|form| notes::bindings(form, &sources.notes));
        }
        for form in forms {
            match form.as_call() {
                Some(("include", arguments)) => {
                    self.include(form.span, arguments).unwrap_or_else(|problem| problem.report(self.problems))
                }
                _ => self.forms.push(form),
            }
        }
    }

    /// A file counts once it is named, though it may not be there.
    fn is_over_limit(&self) -> bool {
        self.loader.files.len() > MAX_INCLUDED_FILES || self.bytes > MAX_INCLUDED_BYTES
    }

    fn include(&mut self, span: Span, arguments: &[Node]) -> Result<(), Diagnostic> {
        let (path, span) = match arguments {
            _ if self.is_over_limit() => return Ok(()),
            [node] if let Some(path) = node.as_text() => (self.loader.locate(path, span), node.span),
            _ if arguments.iter().any(Node::is_invalid) => return Ok(()),
            _ => {
                return Err(Diagnostic::error(span, "`include` needs one path, as a string")
                    .help("write `(include \"FILE\")`"));
            }
        };
        if self.is_over_limit() {
            return Err(over_limit(span));
        }
        let unreadable = |error| {
            Diagnostic::error(span, format!("cannot read {}: {error}", path.display()))
                .help("the path is relative to the file that includes it")
        };
        let real_path = real_path(&path);
        if self.open.contains(&real_path) {
            let problem =
                Diagnostic::error(span, format!("{} includes itself by way of this", path.display()));
            return Err(problem.help("move what both files need to a third, and include that"));
        }
        if !self.seen.insert(real_path.clone()) {
            return Ok(());
        }
        let file = self.loader.sources.read(&path).map_err(unreadable)?;
        self.bytes += self.loader.sources.text(file).len();
        if self.is_over_limit() {
            return Err(over_limit(span));
        }
        self.open.push(real_path);
        self.read(file);
        self.open.pop();
        Ok(())
    }
}
