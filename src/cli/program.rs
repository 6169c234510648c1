//! The flags that say how a Smeltr program is loaded, and loading a file of either language.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jackfield_smeltr_library::record::{Answer, Answers, Charset};

use super::Failure;
use super::rules::{self, LoadArgs};
use crate::diagnostics::{Finding, Rejected};
use crate::patchbay::{Patchbay, PayloadHints};
use crate::program::RuleSet;
use crate::smeltr::{self, Format, Script, Setup};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Smeltr programs")]
pub struct ProgramArgs {
    /// How each line, or each whole file, is read
    #[arg(long, value_enum, default_value_t)]
    pub input: Format,

    /// A CSV or MaxMind table for `lookup`; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = table)]
    table: Vec<(String, PathBuf)>,
}

fn table(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("write the table's name, `=` and its file")?;
    Ok((name.to_owned(), path.into()))
}

pub fn charset(label: &str) -> Result<Charset, &'static str> {
    Charset::named(label).ok_or("write a WHATWG label such as utf-8, latin1 or utf-16le, or auto")
}

/// An answer for every exception, or for one kind or category.
pub type Setting = (Option<String>, Answer);

pub fn setting(text: &str) -> Result<Setting, String> {
    let (target, answer) =
        text.split_once('=').map_or((None, text), |(target, answer)| (Some(target.trim()), answer));
    let answer = Answer::named(answer.trim())
        .ok_or_else(|| format!("the answers are {}", Answer::NAMES.join(", ")))?;
    if let Some(target) = target {
        let unknown = || format!("the categories and kinds are {}", Answers::targets().join(", "));
        Answers::default().set(target, answer).ok_or_else(unknown)??;
    }
    Ok((target.map(str::to_owned), answer))
}

pub fn answers(settings: &[Setting]) -> Answers {
    let for_all = settings.iter().rfind(|(target, _)| target.is_none());
    let mut answers = for_all.map(|&(_, answer)| Answers::all(answer)).unwrap_or_default();
    for (target, answer) in settings {
        target.iter().for_each(|target| _ = answers.set(target, *answer));
    }
    answers
}

impl ProgramArgs {
    pub fn load_script(&self, path: &Path, charset: Charset, answers: Answers) -> Result<Script, Failure> {
        let script = Script::load(
            path,
            Setup { format: self.input, charset, answers, tables: self.table.clone(), ..Setup::default() },
        )?;
        rules::show_warnings(&script.warnings);
        Ok(script)
    }

    /// Loads a Smeltr program or a rule file, by its extension, and shows its warnings or errors.
    pub fn load(&self, path: &Path, load_args: &LoadArgs) -> Result<Loaded, Failure> {
        let loaded = self.load_quietly(path, load_args)?;
        loaded.show_warnings();
        Ok(loaded)
    }

    pub fn load_quietly(&self, path: &Path, load_args: &LoadArgs) -> Result<Loaded, Rejected> {
        if smeltr::is_program_path(path) {
            let setup = Setup { format: self.input, tables: self.table.clone(), ..Setup::default() };
            Script::load(path, setup).map(|script| Loaded::Script(Box::new(script)))
        } else {
            Patchbay::load(path, load_args.options()).map(|patchbay| Loaded::Patchbay(Box::new(patchbay)))
        }
    }
}

pub enum Loaded {
    Patchbay(Box<Patchbay>),
    Script(Box<Script>),
}

impl Loaded {
    pub fn rules(&self) -> &Arc<RuleSet> {
        match self {
            Self::Patchbay(patchbay) => &patchbay.rules,
            Self::Script(script) => &script.rules,
        }
    }

    pub fn with_lints(self) -> Self {
        match self {
            Self::Patchbay(patchbay) => Self::Patchbay(Box::new(patchbay.with_lints())),
            script => script,
        }
    }

    pub fn show_warnings(&self) {
        rules::show_warnings(match self {
            Self::Patchbay(patchbay) => &patchbay.warnings,
            Self::Script(script) => &script.warnings,
        });
    }

    /// Its warnings. Smeltr has none.
    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::Patchbay(patchbay) => &patchbay.findings,
            Self::Script(_) => &[],
        }
    }

    /// `2 rules`, or `a program`.
    pub fn summary(&self) -> String {
        match self {
            Self::Patchbay(_) => rules::counted(self.rules().rules().len(), "rule"),
            Self::Script(_) => "a program".into(),
        }
    }

    pub fn types(&self, rule: usize) -> String {
        match self {
            Self::Patchbay(patchbay) => patchbay.outline(rule),
            Self::Script(script) => format!("writes {}", script.record_type),
        }
    }

    pub fn payload_hints(&self, rule: usize) -> PayloadHints {
        match self {
            Self::Patchbay(patchbay) => patchbay.payload_hints(rule),
            Self::Script(script) => PayloadHints::of_program(&script.program),
        }
    }
}
