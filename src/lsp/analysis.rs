//! One check of one open file: its problems, and what its names mean.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::users::likely_users;
use crate::diagnostics::{Cause, Diagnostic, FileId, Finding, Index, Sources, Span, findings, real_path};
use crate::patchbay;
use crate::smeltr::{Format, Program, is_program_path};

/// A program that no rule uses may be run with `--table`.
const MISSING_TABLE: &str = "there is no table named";

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// Real paths, as are the keys of `buffers`.
    pub path: PathBuf,
    pub buffers: HashMap<PathBuf, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Analysis {
    pub own: FileId,
    /// Whether the check began at this file, and not at one that uses it.
    pub is_root: bool,
    pub files: Vec<File>,
    pub findings: Vec<Finding>,
    /// What could not be checked, though it may well be right.
    pub unchecked: Vec<Finding>,
    /// A file that was read twice has only its first id here.
    pub index: Index,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub id: FileId,
    /// As findings have it.
    pub name: String,
    pub path: PathBuf,
    pub text: String,
}

impl Analysis {
    pub fn of(job: &Job) -> Result<Self, String> {
        let users = likely_users(&job.path, &job.buffers);
        if let Some(analysis) = users.iter().find_map(|user| Self::from_root(user, job, Format::Json).ok()) {
            return Ok(analysis);
        }
        // Nothing says how a lone program's input is read, so it is taken in the way that suits it best.
        let mut best = Self::from_root(&job.path, job, Format::Json)?;
        for format in [Format::Text, Format::Bytes] {
            if is_program_path(&job.path) && !best.findings.is_empty() {
                let other = Self::from_root(&job.path, job, format)?;
                best = if other.findings.len() < best.findings.len() { other } else { best };
            }
        }
        Ok(best)
    }

    /// Fails if `root` cannot be read, or does not lead to the job's file.
    fn from_root(root: &Path, job: &Job, format: Format) -> Result<Self, String> {
        let mut sources = Sources::for_editor(job.buffers.clone());
        let file = sources.read(root).map_err(|error| error.to_string())?;
        let problems = match is_program_path(root) {
            true => Program::check_alone(&mut sources, file, format),
            false => patchbay::problems(&mut sources, file),
        };
        let is_unknowable = |problem: &Diagnostic| {
            problem.cause != Cause::Source
                || is_program_path(root) && problem.message.starts_with(MISSING_TABLE)
        };
        let (unchecked, problems): (Vec<_>, Vec<_>) = problems.into_iter().partition(is_unknowable);

        let (mut first_ids, mut ids, mut files) = (HashMap::new(), HashMap::new(), Vec::new());
        // The prelude has no path.
        for id in sources.files().filter(|&id| id == file || Path::new(sources.name(id)).is_absolute()) {
            let (name, text) = (sources.name(id).to_owned(), sources.text(id).to_owned());
            let path = real_path(Path::new(&name));
            let first = *first_ids.entry(path.clone()).or_insert(id);
            ids.insert(id, first);
            files.push(File { id: first, name, path, text });
        }
        let own = *first_ids.get(&job.path).ok_or("it is not used")?;
        let mut index = sources.notes.take(|span| {
            let resolved = sources.resolve(span);
            Some(Span { file: *ids.get(&resolved.file)?, ..resolved })
                .filter(|_| sources.is_written_out(span.file))
        });
        index.links.iter_mut().for_each(|(_, path)| *path = real_path(path));
        let [findings, unchecked] = [problems, unchecked].map(|problems| findings(&sources, &problems));
        Ok(Self { own, is_root: own == file, files, findings, unchecked, index })
    }

    pub fn file(&self, id: FileId) -> Option<&File> {
        self.files.iter().find(|file| file.id == id)
    }

    /// Whether `span` is in the open file and holds `offset`, or ends there.
    pub fn covers(&self, span: Span, offset: usize) -> bool {
        span.file == self.own && (span.start as usize..=span.end as usize).contains(&offset)
    }

    pub fn depends_on(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file.path == path)
    }
}
