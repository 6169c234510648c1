//! The patchbay rule language: read into a syntax tree, checked into typed rules, lowered to IR.

mod check;
pub mod config;
mod kinds;
mod leaf_warnings;
mod lints;
mod lower;
mod operators;
mod options;
mod outline;
mod outputs;
mod payload_hints;
mod properties;
pub mod read;
pub mod syntax;
mod template;
#[cfg(test)]
pub mod tests;
mod tree;
pub mod vocabulary;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::check::NativeCode;
use self::config::{Config, Environment};
use self::lower::Style;
pub use self::payload_hints::PayloadHints;
use self::tree::CheckedRule;
use crate::diagnostics::{self, Cause, Diagnostic, FileId, Finding, Rejected, Sources};
use crate::program::{RuleNotes, RuleSet};
use crate::subject::Filter;

/// All that `check` would say of `file`, whether or not it loads. No native code is opened.
pub fn problems(sources: &mut Sources, file: FileId) -> Vec<Diagnostic> {
    let (mut loader, mut problems) = (check::Loader::new(std::mem::take(sources)), Vec::new());
    let forms = check::read_all(file, &mut loader, &mut problems);
    let rules = check::check(&forms, &|name| std::env::var(name).ok(), &mut loader, &mut problems).rules;
    *sources = loader.sources;
    if !problems.iter().any(|problem| problem.is_error() && problem.cause != Cause::LinksEnvironment) {
        lower::lower_all(&rules, Style::USUAL, &mut problems);
        problems.extend(lints::lint(&rules, sources));
    }
    problems
}

/// What a command's flags add to a rule file.
#[derive(Default)]
pub struct LoadOptions {
    pub native_code: NativeCode,
    /// What `{partition}` stands for in a rule's filter. With none it is ordinary text.
    pub partitions: Vec<u32>,
}

/// A rule file that loaded.
pub struct Patchbay {
    pub rules: Arc<RuleSet>,
    pub config: Config,
    /// Rendered for a terminal, or empty.
    pub warnings: String,
    /// The same warnings as data.
    pub findings: Vec<Finding>,
    /// Of the contents of all its files, in hex.
    pub digest: String,
    /// Whether a rule's filter has `{partition}`.
    pub is_partitioned: bool,
    checked: Vec<CheckedRule>,
    files: Vec<PathBuf>,
}

impl Patchbay {
    /// Reads the file at `path`, with this process's environment.
    pub fn load(path: &Path, options: LoadOptions) -> Result<Self, Rejected> {
        if crate::smeltr::is_program_path(path) {
            let fix = "run it with `jackfield smeltr`, or name it in a rule as `(file \"PATH\")`";
            return Err(Rejected::because(format_args!(
                "{} is a Smeltr program, not a rule file: {fix}",
                path.display()
            )));
        }
        let mut sources = Sources::default();
        let file = sources.read(path).map_err(|error| Rejected::unreadable(path, &error))?;
        let mut loader = check::Loader::new(sources).with_native_code(options.native_code);
        loader.partitions = options.partitions;
        let mut patchbay = Self::from_source(loader, file, &|name| std::env::var(name).ok())?;
        patchbay.files.insert(0, path.to_owned());
        Ok(patchbay)
    }

    /// `name` stands for the file's path: its extension picks the format. Native code is refused.
    pub fn parse(name: &str, text: &str) -> Result<Self, Rejected> {
        Self::parse_with_tables(name, text, [])
    }

    /// As [`Self::parse`], with the contents of table files that need not exist.
    pub fn parse_with_tables(
        name: &str,
        text: &str,
        files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>,
    ) -> Result<Self, Rejected> {
        let mut sources = Sources::default();
        let file = sources.add(name, text);
        let mut loader = check::Loader::new(sources);
        Arc::make_mut(&mut loader.tables).supplied.extend(files);
        Self::from_source(loader, file, &|name| std::env::var(name).ok())
    }

    fn from_source(
        mut loader: check::Loader,
        file: FileId,
        environment: Environment<'_>,
    ) -> Result<Self, Rejected> {
        let mut problems = Vec::new();
        let forms = check::read_all(file, &mut loader, &mut problems);
        let check::CheckedFile { rules: checked, config, last_values } =
            check::check(&forms, environment, &mut loader, &mut problems);
        let digest = loader.digest();
        let (sources, files) = (loader.sources, loader.files);
        let is_sound = !problems.iter().any(Diagnostic::is_error);
        let rules = lower::lower_all(if is_sound { &checked } else { &[] }, Style::USUAL, &mut problems);
        let warnings = diagnostics::verdict(&sources, &problems)?;
        let findings = diagnostics::findings(&sources, &problems);
        let mut set = RuleSet::new(rules, Arc::new(sources), crate::smeltr::loop_time()?);
        let notes = |rule: &CheckedRule| RuleNotes {
            types: outline::outline(rule),
            outputs: outputs::filters(rule),
            files: rule.program_files(set.sources()),
        };
        (set.notes, set.last_values) = (checked.iter().map(notes).collect(), last_values);
        set.schemas =
            loader.schemas.into_iter().filter_map(|schema| Some((schema.name, schema.format?))).collect();
        Ok(Self {
            rules: Arc::new(set),
            config,
            warnings,
            findings,
            digest,
            is_partitioned: loader.is_partitioned,
            checked,
            files,
        })
    }

    /// Adds to the warnings what looks like a mistake, but may not be one.
    pub fn with_lints(mut self) -> Self {
        let sources = self.rules.sources();
        let lints = lints::lint(&self.checked, sources);
        self.warnings += &diagnostics::render(sources, &lints);
        self.findings.extend(diagnostics::findings(sources, &lints));
        self
    }

    /// What a server should be warned of, rendered for a terminal. It `asks_for` the filters that it announces to a hub.
    pub fn serving_warnings(&self, asks_for: impl Fn(&Filter) -> bool) -> String {
        diagnostics::render(
            self.rules.sources(),
            &leaf_warnings::find(&self.checked, &self.config.links, asks_for),
        )
    }

    /// The same rules, with code that reports each step as it takes it.
    pub fn showing_steps(&self) -> Result<Arc<RuleSet>, Rejected> {
        self.lowered_again(Style { shown_sources: Some(self.rules.sources()), ..Style::USUAL })
    }

    /// The same rules, with code that notes which Smeltr statement raises each exception.
    pub fn placing_exceptions(&self) -> Result<Arc<RuleSet>, Rejected> {
        self.lowered_again(Style { places_exceptions: true, ..Style::USUAL })
    }

    /// The same rules, with code that no pass has touched.
    #[cfg(test)]
    pub fn unoptimised(&self) -> Arc<RuleSet> {
        self.lowered_again(Style { is_optimised: false, ..Style::USUAL }).unwrap()
    }

    fn lowered_again(&self, style: Style<'_>) -> Result<Arc<RuleSet>, Rejected> {
        let (sources, mut problems) = (self.rules.sources(), Vec::new());
        let rules = lower::lower_all(&self.checked, style, &mut problems);
        diagnostics::verdict(sources, &problems)?;
        let mut set = RuleSet::new(rules, Arc::clone(sources), crate::smeltr::loop_time()?);
        set.last_values.clone_from(&self.rules.last_values);
        set.schemas.clone_from(&self.rules.schemas);
        Ok(Arc::new(set))
    }

    /// Every file that it was loaded from, the rule file first.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// How many calls of `print!` there are, and in how many rules.
    pub fn prints(&self) -> (usize, usize) {
        let in_rule = |rule: &CheckedRule| {
            let mut calls = 0;
            rule.body.for_each_call(&mut |call, _| calls += usize::from(call.properties.prints));
            calls
        };
        self.checked
            .iter()
            .map(in_rule)
            .fold((0, 0), |(calls, rules), more| (calls + more, rules + more.min(1)))
    }

    pub fn payload_hints(&self, rule: usize) -> PayloadHints {
        PayloadHints::of(&self.checked[rule])
    }

    /// A rule's expressions with their types, one to a line.
    pub fn outline(&self, rule: usize) -> String {
        outline::outline(&self.checked[rule])
    }
}
