//! A rule set with its code, for one back end or both.

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use hashbrown::HashMap;
use jackfield_jit::{Backend, CompileError, PipelineCode};
use jackfield_limits::MAX_PAYLOAD_BYTES;
use jackfield_runtime_abi::Budget;
use jackfield_runtime_abi::state::Block;

use super::code::RuleCode;
use crate::program::RuleSet;

/// Which engine runs the rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum EngineChoice {
    /// Native code from Cranelift
    #[default]
    Jit,
    /// The interpreter, which needs no executable memory
    Interp,
    /// Both on separate state: keeps the JIT's output and reports any difference
    Both,
}

impl fmt::Display for EngineChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Jit => "the JIT",
            Self::Interp => "the interpreter",
            Self::Both => "both engines",
        })
    }
}

/// Told the name of a native function, and where its code is.
pub type NameCode = fn(String, Range<usize>);

/// The code of each list of rules whose pipeline has been compiled. Engines with the same rules share it.
#[derive(Clone, Default)]
pub struct CompiledPipelines(Arc<Mutex<HashMap<Box<[u32]>, PipelineCode>>>);

impl CompiledPipelines {
    pub fn get(&self, rules: &[u32]) -> Option<PipelineCode> {
        self.0.lock().ok()?.get(rules).cloned()
    }

    pub fn insert(&self, rules: Box<[u32]>, code: PipelineCode) {
        _ = self.0.lock().map(|mut all| all.insert(rules, code));
    }
}

/// All that one engine's rules read and never change.
pub struct Program {
    pub set: Arc<RuleSet>,
    pub code: Vec<RuleCode>,
    pub backend: Backend,
    pub pipelines: CompiledPipelines,
    /// For the pipelines, which are compiled later.
    pub name_code: Option<NameCode>,
    /// Whether a batch waits for a pipeline, which is then compiled as soon as it is wanted.
    pub awaits_pipelines: bool,
    pub budget: Budget,
    /// The largest payload that a rule may emit.
    pub max_payload: usize,
    /// The owner's clock, if it wants rules timed.
    pub stopwatch: Option<fn() -> Instant>,
    /// As many words as any rule has.
    pub blank_words: Box<[Cell<u64>]>,
}

impl Program {
    /// Stands in for a rule's state while the rule computes its key or its time.
    pub fn blank_state(&self) -> Block<'_> {
        Block { words: &self.blank_words, objects: &[] }
    }
}

/// All that one back end makes of a rule set.
type Code = (Backend, Vec<RuleCode>, CompiledPipelines);

/// A rule set with its code. It can be made on any thread, and serve any number of engines.
#[derive(Clone, Default)]
pub struct CompiledRules {
    pub(super) set: Arc<RuleSet>,
    code: Code,
    shadow: Option<Code>,
    budget: Budget,
    name_code: Option<NameCode>,
    awaits_pipelines: bool,
}

impl CompiledRules {
    pub fn new(set: Arc<RuleSet>, choice: EngineChoice) -> Result<Self, CompileError> {
        let backend = if choice == EngineChoice::Interp { Backend::Interpreter } else { Backend::Native };
        let shadow =
            (choice == EngineChoice::Both).then(|| compile(&set, Backend::Interpreter)).transpose()?;
        let budget = Budget { time: set.loop_time, counts_steps: shadow.is_some() };
        Ok(Self { code: compile(&set, backend)?, shadow, set, budget, ..Self::default() })
    }

    pub fn set(&self) -> &RuleSet {
        &self.set
    }

    /// The same rules, with loops that stop at the same trip on every run, and pipelines that start at the same message.
    pub fn counting_steps(&self) -> Self {
        Self { budget: Budget { counts_steps: true, ..self.budget }, awaits_pipelines: true, ..self.clone() }
    }

    /// Has each pipeline named as it is compiled.
    pub fn name_later_code_by(&mut self, name_code: NameCode) {
        self.name_code = Some(name_code);
    }

    /// One for each engine, the primary first.
    pub(super) fn programs(&self) -> impl Iterator<Item = Program> + Clone {
        let words = self.set.rules().iter().map(|rule| rule.layout.words as usize).max().unwrap_or(0);
        [&self.code].into_iter().chain(&self.shadow).map(move |(backend, code, pipelines)| Program {
            set: Arc::clone(&self.set),
            code: code.clone(),
            backend: *backend,
            pipelines: pipelines.clone(),
            name_code: self.name_code,
            awaits_pipelines: self.awaits_pipelines,
            budget: self.budget,
            max_payload: MAX_PAYLOAD_BYTES,
            stopwatch: None,
            blank_words: vec![Cell::new(0); words].into(),
        })
    }

    /// Each native function's name, and where its code is.
    pub fn symbols(&self) -> impl Iterator<Item = (String, Range<usize>)> {
        let symbol =
            |(index, code): (usize, &RuleCode)| Some((self.set.title(index), code.function.addresses()?));
        self.code.1.iter().enumerate().filter_map(symbol)
    }

    /// Plants a difference: the interpreter will run `other`'s code.
    #[cfg(test)]
    pub fn shadowed_by(self, other: Self) -> Self {
        Self { shadow: Some(other.code), ..self }
    }
}

fn compile(set: &RuleSet, backend: Backend) -> Result<Code, CompileError> {
    let functions: Vec<_> = set.rules().iter().map(|rule| &rule.function).collect();
    let executables = jackfield_jit::compile(&functions, backend)?;
    let code: Vec<_> =
        set.rules().iter().zip(executables).map(|(rule, function)| RuleCode::new(rule, function)).collect();
    Ok((backend, code, CompiledPipelines::default()))
}
