//! `import`: puts the functions of other files in the place of the statements that name them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jackfield_limits::{MAX_IMPORTED_BYTES, MAX_IMPORTED_FILES};

use super::syntax::{self, Block, Name, Statement, StatementKind};
use crate::diagnostics::{Diagnostic, FileId, Sources, real_path};

/// The files that the programs of one load import. Each is read once, and so its errors are in one place.
#[derive(Default)]
pub struct Imports {
    /// Every path named so far, whether or not it could be read.
    pub paths: Vec<PathBuf>,
    /// By their real paths.
    libraries: HashMap<PathBuf, Arc<Library>>,
    /// The sizes of the files, once for each program that imports them.
    bytes: usize,
}

struct Library {
    file: FileId,
    /// Only functions and imports.
    statements: Vec<Statement>,
    has_errors: bool,
}

/// What one program imports.
#[derive(Default)]
pub struct Imported {
    pub files: Vec<FileId>,
    /// Whether a function may be missing, because of an error in a file or in finding it.
    pub is_incomplete: bool,
}

impl Imports {
    /// Has each file read again, and so its problems reported again, when it is next imported.
    pub fn forget_libraries(&mut self) {
        self.libraries.clear();
    }

    /// Replaces the imports of `program`, which is the text of `file`.
    pub(super) fn expand(
        &mut self,
        program: &mut Block,
        file: FileId,
        sources: &mut Sources,
        problems: &mut Vec<Diagnostic>,
    ) -> Imported {
        if !program.statements.iter().any(|statement| matches!(statement.kind, StatementKind::Import(_))) {
            return Imported::default();
        }
        let mut expansion = Expansion {
            imports: self,
            unfinished: vec![(
                real_path(Path::new(sources.name(file))),
                std::mem::take(&mut program.statements).into_iter(),
            )],
            sources,
            problems,
            finished: HashSet::new(),
            statements: Vec::new(),
            imported: Imported::default(),
        };
        while let Some((_, rest)) = expansion.unfinished.last_mut() {
            match rest.next() {
                Some(statement) => expansion.add(statement),
                None => expansion.finished.extend(expansion.unfinished.pop().map(|(identity, _)| identity)),
            }
        }
        program.statements = expansion.statements;
        expansion.imported
    }
}

struct Expansion<'e> {
    imports: &'e mut Imports,
    sources: &'e mut Sources,
    problems: &'e mut Vec<Diagnostic>,
    /// The program's own file, and those on the way from it to here, each with the statements that it has left.
    unfinished: Vec<(PathBuf, std::vec::IntoIter<Statement>)>,
    finished: HashSet<PathBuf>,
    statements: Vec<Statement>,
    imported: Imported,
}

impl Expansion<'_> {
    fn add(&mut self, statement: Statement) {
        let StatementKind::Import(name) = &statement.kind else { return self.statements.push(statement) };
        if let Err(problem) = self.import(name) {
            self.imported.is_incomplete = true;
            problem.report(self.problems);
        }
    }

    fn import(&mut self, name: &Name) -> Result<(), Diagnostic> {
        let error = |message: String| Diagnostic::error(name.span, message);
        let path =
            Path::new(self.sources.name(name.span.file)).parent().unwrap_or(Path::new("")).join(&name.text);
        if !self.imports.paths.contains(&path) {
            if self.imports.paths.len() == MAX_IMPORTED_FILES {
                let problem = error(format!("over {MAX_IMPORTED_FILES} files are imported"));
                return Err(problem.help("put the functions in fewer files"));
            }
            self.imports.paths.push(path.clone());
        }
        self.sources.notes.link(name.span, &path);
        let identity = real_path(&path);
        if self.finished.contains(&identity) {
            return Ok(());
        }
        if self.unfinished.iter().any(|(open, _)| *open == identity) {
            let problem = error(format!("{} imports itself by way of this", path.display()));
            return Err(problem.help("move the functions that both files need into a third"));
        }
        let library = self.library(&path, &identity).map_err(|why| {
            error(format!("cannot read {}: {why}", path.display()))
                .help("the path is relative to the file that imports it")
        })?;
        self.imports.bytes += self.sources.text(library.file).len();
        if self.imports.bytes > MAX_IMPORTED_BYTES {
            let problem = error(format!("by here the programs import over {} MiB", MAX_IMPORTED_BYTES >> 20));
            return Err(
                problem.help("split large files, or share one program among rules with `(file \"PATH\")`")
            );
        }
        self.imported.files.push(library.file);
        self.imported.is_incomplete |= library.has_errors;
        self.unfinished.push((identity, library.statements.clone().into_iter()));
        Ok(())
    }

    fn library(&mut self, path: &Path, identity: &Path) -> std::io::Result<Arc<Library>> {
        if let Some(library) = self.imports.libraries.get(identity) {
            return Ok(Arc::clone(library));
        }
        // Past the limit no more is read, so that memory stays within it.
        if self.imports.bytes > MAX_IMPORTED_BYTES {
            return Err(std::io::Error::other("too much has been imported already"));
        }
        let (file, reported) = (self.sources.read(path)?, self.problems.len());
        let Block { mut statements, value, .. } = syntax::parse(self.sources, file, self.problems);
        let others = statements
            .extract_if(.., |each| {
                !matches!(each.kind, StatementKind::Function { .. } | StatementKind::Import(_))
            })
            .filter(|other| !matches!(other.kind, StatementKind::Invalid));
        for span in others.map(|other| other.span).chain(value.map(|value| value.span)) {
            Diagnostic::error(span, "an imported file holds only functions and imports")
                .help("move this into a function, or into the program")
                .report(self.problems);
        }
        let has_errors = self.problems[reported..].iter().any(Diagnostic::is_error);
        let library = Arc::new(Library { file, statements, has_errors });
        self.imports.libraries.insert(identity.to_owned(), Arc::clone(&library));
        Ok(library)
    }
}
