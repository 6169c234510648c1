//! The Smeltr record language: parsed into a tree, then checked and lowered to IR in one pass.

mod compile;
mod imports;
mod notes;
mod standalone;
pub mod syntax;
#[cfg(test)]
pub mod tests;
pub mod vocabulary;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jackfield_jit::ir::Builder;
use jackfield_limits::MAX_LOOP_BUDGET_MS;
use jackfield_runtime_abi::Budget;
use jackfield_smeltr_library::parse::Tables;
use jackfield_smeltr_library::record::{Charset, Policy};
use parking_lot::Mutex;

pub use self::compile::{Input, Output, Owner, Port, SubjectParts, Surroundings, Yielded, plan_problem};
pub use self::imports::Imports;
pub use self::standalone::{Script, Setup, is_program_path};
use crate::diagnostics::{Diagnostic, FileId, Notes, Rejected, Sources, Span};
use crate::program::{Layout, NamedSlot};

const LOOP_BUDGET_VARIABLE: &str = "SMELTR_LOOP_BUDGET_MS";

/// A parsed program, with the tables that it may look things up in.
pub struct Program {
    /// Of the file that it was written in, without its folder.
    pub name: String,
    /// Its own, and then those that it imports.
    pub files: Vec<FileId>,
    tree: syntax::Block,
    tables: Arc<Tables>,
    prepared: Mutex<compile::Prepared>,
    first_syntax_error: Option<Span>,
    notes: Notes,
}

impl Program {
    pub fn parse(
        sources: &mut Sources,
        file: FileId,
        tables: Arc<Tables>,
        imports: &mut Imports,
        problems: &mut Vec<Diagnostic>,
    ) -> Self {
        let reported = problems.len();
        let mut tree = syntax::parse(sources, file, problems);
        let errors = problems[reported..].iter().filter(|problem| problem.is_error());
        let first_own_error = errors.map(|error| error.span).min();
        let imported = imports.expand(&mut tree, file, sources, problems);
        let first_syntax_error = imported.is_incomplete.then(|| Span::new(file, 0..0)).or(first_own_error);
        let files: Vec<_> = [file].into_iter().chain(imported.files).collect();
        if sources.notes.are_wanted() {
            notes::bindings(&tree, &files, sources);
        }
        let name = Path::new(sources.name(file)).file_name().unwrap_or_default().display().to_string();
        Self {
            name,
            files,
            tree,
            tables,
            prepared: Mutex::default(),
            first_syntax_error,
            notes: sources.notes.clone(),
        }
    }

    /// Checks a file that no rule is known to use, as if one gave it input in `format`.
    pub fn check_alone(sources: &mut Sources, file: FileId, format: Format) -> Vec<Diagnostic> {
        let (mut problems, mut ir, mut layout) = (Vec::new(), Builder::new("a check"), Layout::default());
        let program = Self::parse(sources, file, Arc::default(), &mut Imports::default(), &mut problems);
        let input = format.input(ir.bytes(""), Charset::default());
        let output = Output::Publish { subject: ir.bytes("any"), follows_to: true, port: None };
        layout.claim_named(&program.state_slots());
        let surroundings = Surroundings { slots: &layout.slots, ..Surroundings::default() };
        program.lower(&mut ir, input, output, &Arc::default(), surroundings, &mut problems);
        problems
    }

    /// The dotted names of the declared fields that a number in the input would satisfy.
    pub fn declared_numbers(&self) -> Vec<String> {
        use syntax::TypeKind::{Datetime, Duration, F64, I64, Str};
        let name = |statement: &syntax::Statement| match &statement.kind {
            syntax::StatementKind::Declare { target, ty, value: None }
                if matches!(ty.kind, I64 | F64 | Str | Datetime | Duration) =>
            {
                compile::spelling(target)
            }
            _ => None,
        };
        self.tree.statements.iter().filter_map(name).collect()
    }

    /// What its `state` declarations need of a layout.
    pub fn state_slots(&self) -> Vec<NamedSlot> {
        compile::state_slots(&self.tree)
    }

    /// Checks it, and writes its code at the builder's position. The code is good only if there is no error.
    pub fn lower(
        &self,
        ir: &mut Builder,
        input: Input,
        output: Output,
        policy: &Arc<Policy>,
        surroundings: Surroundings<'_>,
        problems: &mut Vec<Diagnostic>,
    ) -> Yielded {
        let (yielded, found) = compile::compile(self, ir, input, output, policy, surroundings);
        found.into_iter().for_each(|problem| problem.report(problems));
        yielded
    }

    /// The memory of the patterns that [`Self::lower`] has compiled so far.
    pub fn pattern_bytes(&self) -> usize {
        self.prepared.lock().memory_usage()
    }
}

/// How each line, file or payload is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// As a JSON object, whose keys are the record's fields
    #[default]
    Json,
    /// As text, which is the field `_raw`
    Text,
    /// Whole, as bytes, which are the field `_raw`
    Bytes,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        clap::ValueEnum::from_str(name, true).ok()
    }

    pub fn input(self, bytes: jackfield_jit::ir::Var, charset: Charset) -> Input {
        match self {
            Self::Json => Input::Json(bytes, charset),
            Self::Text => Input::Text(bytes, charset),
            Self::Bytes => Input::Bytes(bytes),
        }
    }
}

/// How long one record's loops may run, which the environment can set.
pub fn loop_time() -> Result<Duration, Rejected> {
    let Some(text) = std::env::var_os(LOOP_BUDGET_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(Budget::default().time);
    };
    let ms = text
        .to_str()
        .and_then(|text| text.trim().parse().ok())
        .filter(|ms| (1..=MAX_LOOP_BUDGET_MS).contains(ms));
    let refusal = || {
        format!(
            "{LOOP_BUDGET_VARIABLE} is {text:?}: set it to whole milliseconds from 1 to {MAX_LOOP_BUDGET_MS}"
        )
    };
    ms.map(Duration::from_millis).ok_or_else(|| Rejected::because(refusal()))
}
