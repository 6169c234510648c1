//! A route's rules as one function, which loops over the messages of a batch.
//!
//! All routes with the same list of rules share a *pipeline*. It is compiled on another thread once that list has had some
//! traffic, and until then the rules run one by one, with the same results.

pub mod id;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

use hashbrown::HashMap;
use jackfield_jit::ir::{self, Stage};
use jackfield_jit::{Backend, PipelineCode};
use jackfield_limits::{
    PIPELINE_AFTER_MESSAGES, PIPELINE_LISTS, PIPELINE_RULES, PIPELINE_SIZE, PIPELINES_SIZE,
    RUNNING_STACK_BYTES,
};
use smallvec::SmallVec;

use self::id::PipelineId;
use super::code::{Intake, RuleCode};
use super::compiled::{NameCode, Program};
use super::routes::Binding;
use crate::program::RuleSet;

pub struct Pipeline {
    pub code: PipelineCode,
    pub rules: Box<[u32]>,
    /// The positions among those of the rules that have state.
    pub with_state: Box<[usize]>,
    /// The rule with an event clock.
    pub timed: Option<usize>,
}

impl Pipeline {
    fn new(code: PipelineCode, program: &Program, bindings: &[Binding]) -> Self {
        let rules: Box<[u32]> = bindings.iter().map(|binding| binding.rule).collect();
        let numbers = rules.iter().map(|&rule| rule as usize);
        let has_state = |(position, rule): (_, usize)| program.code[rule].has_state.then_some(position);
        let with_state = numbers.clone().enumerate().filter_map(has_state).collect();
        let timed = numbers.clone().find(|&rule| is_timed(&program.code[rule]));
        Self { code, rules, with_state, timed }
    }
}

enum Status {
    /// So many messages could have used it.
    Wanted(usize),
    Compiling(Receiver<PipelineCode>),
    Ready(Pipeline),
    /// It would be past the limit, or the compiler failed.
    Refused,
}

/// Those of one rule set.
#[derive(Default)]
pub struct Pipelines {
    ids: HashMap<Box<[u32]>, PipelineId>,
    statuses: Vec<Status>,
    /// Of all that have been given to the compiler.
    size: usize,
    /// A compiling thread holds a clone, and no other is started meanwhile.
    compiler: Arc<()>,
}

fn size(code: &[RuleCode], bindings: &[Binding]) -> usize {
    bindings.iter().map(|binding| code[binding.rule as usize].size).sum()
}

fn is_timed(code: &RuleCode) -> bool {
    matches!(code.intake, Intake::ByTime)
}

impl Pipelines {
    /// The pipeline of a route's rules, if they can have one.
    #[cold]
    pub fn identify(&mut self, program: &Program, bindings: &[Binding]) -> PipelineId {
        let code = bindings.iter().map(|binding| &program.code[binding.rule as usize]);
        if bindings.len() > PIPELINE_RULES || !code.clone().all(|code| code.fits_pipeline) {
            return PipelineId::NONE;
        }
        let rules: SmallVec<[u32; PIPELINE_RULES]> = bindings.iter().map(|binding| binding.rule).collect();
        if let Some(&known) = self.ids.get(&*rules) {
            return known;
        }
        // A context has one range of times that are in order.
        let has_room =
            code.filter(|code| is_timed(code)).count() <= 1 && size(&program.code, bindings) <= PIPELINE_SIZE;
        if !has_room || self.statuses.len() == PIPELINE_LISTS {
            return PipelineId::NONE;
        }
        let id = PipelineId(self.statuses.len() as u16);
        self.ids.insert(rules[..].into(), id);
        self.statuses.push(Status::Wanted(0));
        id
    }

    /// The pipeline, if it is ready. If not, this counts towards compiling it. `bindings` are those that gave `id`.
    #[inline]
    pub fn get(&mut self, id: PipelineId, program: &Program, bindings: &[Binding]) -> Option<&Pipeline> {
        let index = usize::from(id.0);
        if let Status::Wanted(_) | Status::Compiling(_) = self.statuses.get(index)? {
            self.advance(index, program, bindings);
        }
        if let Status::Ready(pipeline) = &self.statuses[index] { Some(pipeline) } else { None }
    }

    #[cold]
    fn advance(&mut self, index: usize, program: &Program, bindings: &[Binding]) {
        if let Status::Wanted(messages) = &mut self.statuses[index] {
            *messages += 1;
            let is_due = *messages >= PIPELINE_AFTER_MESSAGES && Arc::strong_count(&self.compiler) == 1;
            if is_due || program.awaits_pipelines {
                self.statuses[index] = self.start_compiling(program, bindings);
            }
        }
        let Status::Compiling(result) = &self.statuses[index] else { return };
        let waited = || result.recv().map_err(TryRecvError::from);
        match if program.awaits_pipelines { waited() } else { result.try_recv() } {
            Ok(code) => self.statuses[index] = Status::Ready(Pipeline::new(code, program, bindings)),
            Err(TryRecvError::Disconnected) => self.statuses[index] = Status::Refused,
            Err(TryRecvError::Empty) => {}
        }
    }

    fn start_compiling(&mut self, program: &Program, bindings: &[Binding]) -> Status {
        let rules: Box<[u32]> = bindings.iter().map(|binding| binding.rule).collect();
        let size = self.size + size(&program.code, bindings);
        if size > PIPELINES_SIZE {
            return Status::Refused;
        }
        self.size = size;
        if let Some(code) = program.pipelines.get(&rules) {
            return Status::Ready(Pipeline::new(code, program, bindings));
        }
        let code: Vec<_> = rules.iter().map(|&rule| program.code[rule as usize].clone()).collect();
        let (set, backend, name_code) = (Arc::clone(&program.set), program.backend, program.name_code);
        let ((sender, result), compiler) = (mpsc::sync_channel(1), Arc::clone(&self.compiler));
        let compiled = program.pipelines.clone();
        // With no thread the sender is dropped, as it is when the compiler fails.
        _ = thread::Builder::new().name("compiler".into()).stack_size(RUNNING_STACK_BYTES).spawn(move || {
            let code = compile(&set, &rules, &code, backend, name_code);
            drop(compiler);
            if let Some(code) = code {
                compiled.insert(rules, code.clone());
                _ = sender.send(code);
            }
        });
        Status::Compiling(result)
    }

    /// The rules of each pipeline that is ready.
    #[cfg(test)]
    pub fn ready(&self) -> impl Iterator<Item = &[u32]> {
        self.statuses.iter().filter_map(|status| match status {
            Status::Ready(pipeline) => Some(&*pipeline.rules),
            _ => None,
        })
    }
}

/// `code` is that of each of `rules`.
fn compile(
    set: &RuleSet,
    rules: &[u32],
    code: &[RuleCode],
    backend: Backend,
    name_code: Option<NameCode>,
) -> Option<PipelineCode> {
    let stage = |(&rule, code): (&u32, &RuleCode)| Stage {
        function: &set.rules()[rule as usize].function,
        has_state: code.has_state,
        has_heap: code.has_heap,
        is_timed: is_timed(code),
    };
    let name = format!("pipeline of rules {}", Vec::from_iter(rules.iter().map(u32::to_string)).join("+"));
    let function = ir::Pipeline::new(name.clone(), &Vec::from_iter(rules.iter().zip(code).map(stage)));
    let compiled = PipelineCode::new(&function, backend).ok()?;
    if let Some((name_code, addresses)) = name_code.zip(compiled.addresses()) {
        name_code(name, addresses);
    }
    Some(compiled)
}
