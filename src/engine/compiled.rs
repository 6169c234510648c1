//! A rule set with its code, for one back end or both.

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use jackfield_formats::Splitter;
use jackfield_jit::ir::Verified;
use jackfield_jit::{Backend, CompileError, Executable};
use jackfield_limits::{GROUP_SIZE, GROUPED_SIZE, MAX_PAYLOAD_BYTES};
use jackfield_runtime_abi::Budget;
use jackfield_runtime_abi::state::Block;

use crate::program::{EventClock, Keying, Layout, Rule, RuleSet};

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

/// A rule's code, with all that the engine asks about the rule on each run.
#[derive(Clone)]
pub struct RuleCode {
    pub function: Executable,
    pub keying: Keying,
    pub intake: Intake,
    /// Where the items are, if it runs for each.
    pub each: Option<Arc<Splitter>>,
    pub has_state: bool,
    pub preparation: Preparation,
    /// Whether the engine records the subject or the time of each key's latest message.
    pub needs_upkeep: bool,
    /// Whether its state has parts that grow.
    pub has_heap: bool,
    pub is_reentrant: bool,
    /// Whether it has `:time`, and nothing can see its clock or its subject between its time and the end of its body.
    pub may_run_at_once: bool,
    /// If it is the first rule of one.
    pub group: Option<Group>,
}

/// One function for a rule, and for the rules with no state that follow it and have the same filters.
#[derive(Clone)]
pub struct Group {
    pub function: Executable,
    pub followers: usize,
}

/// How a message comes to the state that it runs on.
#[derive(Clone, Copy)]
pub enum Intake {
    BySubject,
    ByKey,
    /// Through an event clock, with the subject as its key.
    ByTime,
    /// Through `:each`, or an event clock and a key.
    Other,
}

/// What must be done before a rule can run on a message.
#[derive(Clone, Copy)]
pub enum Preparation {
    None,
    /// Only to find the subject's state, which is all words.
    SubjectsWords,
    /// It has `:key`, `:each` or `:time`, has state that grows, needs upkeep, or is the first of a group.
    More,
}

/// All that one engine's rules read and never change.
pub struct Program {
    pub set: Arc<RuleSet>,
    pub code: Vec<RuleCode>,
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

/// A rule set with its code. It can be made on any thread, and serve any number of engines.
#[derive(Clone, Default)]
pub struct CompiledRules {
    pub(super) set: Arc<RuleSet>,
    code: Vec<RuleCode>,
    shadow: Option<Vec<RuleCode>>,
    budget: Budget,
}

impl CompiledRules {
    pub fn new(set: Arc<RuleSet>, choice: EngineChoice) -> Result<Self, CompileError> {
        let backend = if choice == EngineChoice::Interp { Backend::Interpreter } else { Backend::Native };
        let shadow =
            (choice == EngineChoice::Both).then(|| compile(&set, Backend::Interpreter)).transpose()?;
        let budget = Budget { time: set.loop_time, counts_steps: shadow.is_some() };
        Ok(Self { code: compile(&set, backend)?, shadow, set, budget })
    }

    pub fn set(&self) -> &RuleSet {
        &self.set
    }

    /// The same rules, with loops that stop at the same trip on every run.
    pub fn counting_steps(&self) -> Self {
        Self { budget: Budget { counts_steps: true, ..self.budget }, ..self.clone() }
    }

    /// One for each engine, the primary first.
    pub(super) fn programs(&self) -> impl Iterator<Item = Program> + Clone {
        let words = self.set.rules().iter().map(|rule| rule.layout.words as usize).max().unwrap_or(0);
        [&self.code].into_iter().chain(&self.shadow).map(move |code| Program {
            set: Arc::clone(&self.set),
            code: code.clone(),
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
        let of_group = |(index, code): (usize, &RuleCode)| {
            let Group { function, followers } = code.group.as_ref()?;
            Some((group_title(&self.set, &(index..index + followers + 1)), function.addresses()?))
        };
        let all = self.code.iter().enumerate();
        all.clone().filter_map(symbol).chain(all.filter_map(of_group))
    }

    /// Plants a difference: the interpreter will run `other`'s code.
    #[cfg(test)]
    pub fn shadowed_by(self, other: Self) -> Self {
        Self { shadow: Some(other.code), ..self }
    }
}

fn compile(set: &RuleSet, backend: Backend) -> Result<Vec<RuleCode>, CompileError> {
    let functions: Vec<_> = set.rules().iter().map(|rule| &rule.function).collect();
    let needs_upkeep = |layout: &Layout| layout.idle.is_some() || layout.latest_subject.is_some();
    let describe =
        |(function, Rule { trigger, keying, layout, is_reentrant, .. }): (Executable, &Rule)| RuleCode {
            function,
            keying: *keying,
            intake: match keying {
                Keying::Subject if trigger.each().is_none() && layout.event_clock.is_some() => Intake::ByTime,
                _ if trigger.each().is_some() || layout.event_clock.is_some() => Intake::Other,
                Keying::Subject => Intake::BySubject,
                _ => Intake::ByKey,
            },
            each: trigger.each().cloned(),
            has_state: !layout.is_empty(),
            preparation: match keying {
                _ if trigger.each().is_some() => Preparation::More,
                Keying::Subject if layout.is_empty() => Preparation::None,
                Keying::Subject if !needs_upkeep(layout) && layout.objects == 0 => Preparation::SubjectsWords,
                _ => Preparation::More,
            },
            needs_upkeep: needs_upkeep(layout),
            // The messages that an event clock holds are weighed as they come and go.
            has_heap: layout.weight.is_some() && layout.objects > layout.event_clock.is_some().into(),
            is_reentrant: *is_reentrant,
            group: None,
            may_run_at_once: layout.event_clock.is_some_and(|EventClock { options, .. }| {
                let waits = options.lateness_ms > 0 || options.quiet_ms.is_some();
                !(waits || options.shows_steps || *is_reentrant || layout.latest_subject.is_some())
            }),
        };
    let mut code: Vec<_> =
        jackfield_jit::compile(&functions, backend)?.into_iter().zip(set.rules()).map(describe).collect();
    let groups = groups(set.rules(), &code);
    let sequence =
        |rules: &Range<usize>| Verified::sequence(group_title(set, rules), &functions[rules.clone()]);
    let sequences: Vec<_> = groups.iter().map(sequence).collect();
    for (function, rules) in
        jackfield_jit::compile(&Vec::from_iter(&sequences), backend)?.into_iter().zip(groups)
    {
        let first = &mut code[rules.start];
        (first.preparation, first.group) =
            (Preparation::More, Some(Group { function, followers: rules.len() - 1 }));
    }
    Ok(code)
}

fn groups(rules: &[Rule], code: &[RuleCode]) -> Vec<Range<usize>> {
    let (mut groups, mut first, mut total) = (Vec::new(), 0, 0);
    while first < rules.len() && total < GROUPED_SIZE {
        let (filters, mut size) = (rules[first].trigger.filters(), rules[first].function.size());
        let may_lead = !filters.is_empty() && !matches!(code[first].preparation, Preparation::More);
        let follows = |&rule: &usize| {
            size += rules[rule].function.size();
            let is_alike = matches!(code[rule].preparation, Preparation::None)
                && rules[rule].trigger.filters() == filters;
            may_lead && is_alike && size <= GROUP_SIZE
        };
        let group = first..first + 1 + (first + 1..rules.len()).take_while(follows).count();
        first = group.end;
        if group.len() > 1 {
            total += rules[group.clone()].iter().map(|rule| rule.function.size()).sum::<usize>();
            groups.push(group);
        }
    }
    groups
}

fn group_title(set: &RuleSet, rules: &Range<usize>) -> String {
    format!("{} to {}", set.title(rules.start), set.title(rules.end - 1))
}
