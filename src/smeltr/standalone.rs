//! A program on its own, made into a set of one rule so that the ordinary engine runs it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jackfield_jit::ir::Builder;
use jackfield_runtime_abi::Field;
use jackfield_smeltr_library::parse::Tables;
use jackfield_smeltr_library::record::{Answer, Answers, Charset, Policy};

use super::{Format, Imports, Input, Output, Owner, Port, Program, Surroundings, Yielded};
use crate::diagnostics::{self, Diagnostic, FileId, Finding, Rejected, Sources, Span};
use crate::program::{Identity, Keying, Layout, Rule, RuleSet, Trigger};
use crate::subject::Filter;

pub fn is_program_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("smeltr"))
}

/// How a program reads its lines and answers their exceptions.
#[derive(Default)]
pub struct Setup {
    pub format: Format,
    pub charset: Charset,
    pub answers: Answers,
    pub tables: Vec<(String, PathBuf)>,
    /// Whether the code notes which statement raises each exception, and so is slower.
    pub places_exceptions: bool,
}

/// Its one rule takes each line as a message on [`Script::INPUT`].
pub struct Script {
    pub rules: Arc<RuleSet>,
    /// Rendered for a terminal, or empty.
    pub warnings: String,
    /// The same warnings as data.
    pub findings: Vec<Finding>,
    /// The type of the records that it writes.
    pub record_type: String,
    pub program: Program,
}

impl Script {
    pub const INPUT: &str = "in";
    /// Where it publishes its records, or its value.
    pub const OUTPUT: &str = "out";
    pub const DEAD_LETTER: &str = "dead";

    pub fn load(path: &Path, setup: Setup) -> Result<Self, Rejected> {
        let mut sources = Sources::default();
        let file = sources.read(path).map_err(|error| Rejected::unreadable(path, &error))?;
        Self::from_source(sources, file, setup)
    }

    pub fn from_source(sources: Sources, file: FileId, setup: Setup) -> Result<Self, Rejected> {
        let mut tables = Tables::default();
        for (name, path) in &setup.tables {
            tables.load(name, path).map_err(|why| Rejected::unreadable(path, &why))?;
        }
        Self::new(sources, file, tables, setup.answers, setup.places_exceptions, |ir| {
            let (line, subject) = (ir.get(Field::Payload), ir.bytes(Self::OUTPUT));
            (
                setup.format.input(line, setup.charset),
                Output::Publish {
                    subject,
                    follows_to: false,
                    port: Some(Port { number: 0, subject_code: None }),
                },
            )
        })
    }

    /// `code` on an empty record. Its value is published as JSON, and its exceptions as the tag of a dead letter.
    pub fn expression(code: &str) -> Result<Self, Rejected> {
        let mut sources = Sources::default();
        let file = sources.add("code", code);
        let ends = |ir: &mut Builder| (Input::None, Output::Value { subject: ir.bytes(Self::OUTPUT) });
        Self::new(sources, file, Tables::default(), Answers::all(Answer::Deliver), false, ends)
    }

    fn new(
        mut sources: Sources,
        file: FileId,
        tables: Tables,
        answers: Answers,
        places_exceptions: bool,
        ends: impl FnOnce(&mut Builder) -> (Input, Output),
    ) -> Result<Self, Rejected> {
        let (mut problems, start) = (Vec::new(), Span::new(file, 0..0));
        let program =
            Program::parse(&mut sources, file, Arc::new(tables), &mut Imports::default(), &mut problems);
        let mut ir = Builder::new("the program");
        let (input, output) = ends(&mut ir);
        let policy = Policy {
            answers,
            dead_letter: Some(Self::DEAD_LETTER.into()),
            route: None,
            pipeline: program.name.clone(),
            is_binary: matches!(input, Input::Bytes(_)),
            format: None,
        };
        let mut layout = Layout::default();
        layout.claim_named(&program.state_slots());
        let first_site = places_exceptions.then_some(1);
        let surroundings = Surroundings {
            slots: &layout.slots,
            owner: Owner::Command,
            first_site,
            ..Surroundings::default()
        };
        let Yielded { ty, sites, .. } =
            program.lower(&mut ir, input, output, &Arc::new(policy), surroundings, &mut problems);
        let is_sound = !problems.iter().any(Diagnostic::is_error);
        let body = is_sound
            .then(|| Rule::verified(ir, start, true).map_err(|problem| problem.report(&mut problems)));
        let warnings = diagnostics::verdict(&sources, &problems)?;
        let findings = diagnostics::findings(&sources, &problems);
        let rule = body.into_iter().flatten().map(|body| Rule {
            trigger: Trigger::on(Filter::parse(Self::INPUT.as_bytes()).expect("a plain word is a filter")),
            identity: Identity::Unnamed { form: String::new() },
            name: None,
            is_reentrant: false,
            function: body,
            keying: Keying::Subject,
            layout: layout.clone().finish(false, None),
            ports: 1,
            sites: [start].iter().chain(&sites).map(|&span| span.into()).collect(),
        });
        let rules = Arc::new(RuleSet::new(rule.collect(), Arc::new(sources), super::loop_time()?));
        Ok(Self { rules, warnings, findings, record_type: ty.to_string(), program })
    }
}
