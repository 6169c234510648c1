//! What the forms of a load share: its files, Smeltr programs, lookup tables, schemas and definitions.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use data_encoding::HEXLOWER;
use jackfield_limits::MAX_TOTAL_PATTERN_BYTES;
use jackfield_runtime_abi::StandaloneContext;
use jackfield_smeltr_library::parse::Tables;
use sha2::{Digest, Sha256};

use super::definitions::Definitions;
use super::libraries::Libraries;
use super::schemas::Declared;
use crate::diagnostics::{Diagnostic, Sources, Span};
use crate::patchbay::read::brackets::Imbalance;
use crate::patchbay::syntax::{Node, NodeKind};
use crate::smeltr::{Imports, Program};

#[derive(Default)]
pub struct Loader {
    pub sources: Sources,
    pub tables: Arc<Tables>,
    pub schemas: Vec<Declared>,
    /// Every file named so far, whether or not it could be read.
    pub files: Vec<PathBuf>,
    named: HashSet<PathBuf>,
    /// Names that a form may bind which was reported as unknown. Their uses are not reported too.
    pub(super) doubtful_names: HashSet<String>,
    pub(super) definitions: Definitions,
    /// How many expressions names have stood for so far.
    pub(super) expansion: usize,
    pattern_bytes: usize,
    /// For working out constants.
    pub(super) context: StandaloneContext,
    /// By absolute path. A file that many rules use is read once, and so its errors are in one place.
    programs: HashMap<PathBuf, Arc<Program>>,
    imports: Imports,
    pub(super) libraries: Libraries,
    /// The forms that could not be read for their brackets.
    pub(super) imbalances: Vec<Imbalance>,
    pub partitions: Vec<u32>,
    /// Whether a rule's filter has had `{partition}`.
    pub is_partitioned: bool,
}

impl Loader {
    pub fn new(sources: Sources) -> Self {
        Self { sources, ..Self::default() }
    }

    /// Loads the table that a `table` form names.
    pub(super) fn table(&mut self, span: Span, arguments: &[Node], problems: &mut Vec<Diagnostic>) {
        let problem = match arguments {
            _ if arguments.iter().any(Node::is_invalid) => return,
            [name, file] if let (Some(name), Some(path)) = (name.as_text(), file.as_text()) => {
                let path = self.locate(path, span);
                let Err(why) = Arc::make_mut(&mut self.tables).load(name, &path) else { return };
                Diagnostic::error(file.span, format!("cannot load the table {}", path.display())).help(why)
            }
            _ => Diagnostic::error(span, "`table` needs a name and a file, both strings")
                .help("write `(table \"NAME\" \"FILE\")`"),
        };
        problem.report(problems);
    }

    /// Has each program's file read again when it is next used, since its problems have been withdrawn.
    pub(super) fn forget_programs(&mut self) {
        self.programs.clear();
        self.imports.forget_libraries();
        self.pattern_bytes = self.pattern_bytes.min(MAX_TOTAL_PATTERN_BYTES);
    }

    /// Reports going over the limit once. No more patterns or programs are compiled after that.
    pub(super) fn count_patterns(&mut self, bytes: usize, span: Span, problems: &mut Vec<Diagnostic>) {
        self.pattern_bytes += bytes;
        if self.has_too_many_patterns() {
            let mebibytes = MAX_TOTAL_PATTERN_BYTES >> 20;
            Diagnostic::error(span, format!("by here the file's patterns take over {mebibytes} MiB"))
                .help("put a program that several rules use in a file, which is compiled once")
                .report(problems);
        }
    }

    pub(super) fn has_too_many_patterns(&self) -> bool {
        self.pattern_bytes > MAX_TOTAL_PATTERN_BYTES
    }

    /// Notes the names among an unknown form's arguments: a first one, and those in vectors.
    pub(super) fn doubt_names(&mut self, arguments: &[Node]) {
        let listed = arguments
            .iter()
            .flat_map(|node| if let NodeKind::Vector(items) = &node.kind { &items[..] } else { &[] });
        let names = arguments.first().into_iter().chain(listed).filter_map(Node::as_symbol);
        self.doubtful_names.extend(names.map(str::to_owned));
    }

    /// The SHA-256 of a line for each file that was read, with that file's own in hex: the rule file, and then the
    /// others by path. It is of the bytes that were loaded, whatever the files hold by now.
    pub fn digest(&self) -> String {
        let (rule_file, programs) = self.sources.digests.split_at_checked(1).unwrap_or_default();
        let others: BTreeSet<_> = programs.iter().chain(&self.tables.digests).collect();
        let lines: String =
            rule_file.iter().chain(others).map(|(_, digest)| HEXLOWER.encode(digest) + "\n").collect();
        HEXLOWER.encode(&Sha256::digest(lines))
    }

    /// A path is relative to the file that it is written in.
    pub(super) fn locate(&mut self, path: &str, written: Span) -> PathBuf {
        let path = Path::new(self.sources.name(written.file)).parent().unwrap_or(Path::new("")).join(path);
        self.sources.notes.link(written, &path);
        self.note_file(path.clone());
        path
    }

    pub(super) fn note_file(&mut self, path: PathBuf) {
        if self.named.insert(path.clone()) {
            self.files.push(path);
        }
    }

    /// Parses the Smeltr in a string literal, or in `(file "path")`.
    pub fn program(&mut self, code: &Node, problems: &mut Vec<Diagnostic>) -> Option<Arc<Program>> {
        let mut absolute = None;
        let file = match (&code.kind, code.as_call()) {
            _ if self.has_too_many_patterns() => return None,
            (NodeKind::Invalid, _) => return None,
            (NodeKind::Text(literal), _) => Ok(self.sources.embed(literal)),
            (_, Some(("file", [name]))) if let Some(path) = name.as_text() => {
                let path = self.locate(path, code.span);
                absolute = std::path::absolute(&path).ok();
                if let Some(program) = absolute.as_ref().and_then(|path| self.programs.get(path)) {
                    return Some(Arc::clone(program));
                }
                self.sources.read(&path).map_err(|error| {
                    Diagnostic::error(name.span, format!("cannot read {}: {error}", path.display()))
                        .help("the path is relative to the rule file")
                })
            }
            _ => Err(Diagnostic::error(code.span, "Smeltr code must be a string, or `(file \"PATH\")`")
                .label(format!("this is {}", code.describe()))
                .help("it is compiled at load, so use a literal or a constant")),
        };
        let file = file.map_err(|problem| problem.report(problems)).ok()?;
        let (tables, known) = (Arc::clone(&self.tables), self.imports.paths.len());
        let program = Arc::new(Program::parse(&mut self.sources, file, tables, &mut self.imports, problems));
        self.files.extend_from_slice(&self.imports.paths[known..]);
        self.programs.extend(absolute.map(|path| (path, Arc::clone(&program))));
        Some(program)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::patchbay::check::{check, read_all};

    #[test]
    fn the_patterns_of_all_rules_count_towards_one_limit() {
        for body in [r#"(matches? #"a{99}" payload)"#, r#"(smeltr "test('', /a{99}/)")"#] {
            let errors = |rules: usize| {
                let (mut sources, mut problems) = (Sources::default(), Vec::new());
                let file =
                    sources.add("rules.edn", format!("(on \"a\" (publish! \"b\" {body}))").repeat(rules));
                let mut loader =
                    Loader { pattern_bytes: MAX_TOTAL_PATTERN_BYTES - 100_000, ..Loader::new(sources) };
                check(&read_all(file, &mut loader, &mut problems), &|_| None, &mut loader, &mut problems);
                problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>()
            };
            assert_eq!(errors(1), [""; 0]);
            assert_eq!(errors(100), ["by here the file's patterns take over 1024 MiB"]);
        }
    }
}
