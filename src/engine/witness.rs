//! `--engine both`: the interpreter follows the JIT step by step, and what they did is compared.

use std::fmt::{self, Write};

use jackfield_runtime_abi::number::NumberBuffer;
use jackfield_runtime_abi::{Now, Payload};

use super::Outlet;
use super::incident::{Incident, Kind};
use super::machine::Machine;
use super::rules::{CompiledRules, RuleCode};

/// What an engine has done since the last comparison, a line for each deed.
#[derive(Default)]
pub(super) struct Transcript(String);

impl Transcript {
    pub fn record(&mut self, deed: fmt::Arguments<'_>) {
        _ = writeln!(self.0, "{deed}");
    }

    #[cold]
    pub fn record_emission(&mut self, subject: &[u8], payload: Payload<'_>) {
        let mut buffer = NumberBuffer::default();
        let payload = payload.format(&mut buffer);
        self.record(format_args!("emitted `{}|{}`", subject.escape_ascii(), payload.escape_ascii()));
    }

    /// The first pair of deeds that differ.
    fn first_difference<'a>(&'a self, other: &'a Self) -> Option<(&'a str, &'a str)> {
        let deeds = |transcript: &'a Self| transcript.0.lines().chain(["did nothing more"]);
        deeds(self).zip(deeds(other)).find(|(ours, theirs)| ours != theirs)
    }
}

/// An outlet that drops everything: the transcript is all that matters of a shadow.
#[derive(Default)]
pub(super) struct Nowhere {
    max_payload: usize,
}

impl Outlet for Nowhere {
    type Audience = ();

    fn listens(&mut self, _: &[u8], (): &mut ()) -> bool {
        false
    }

    fn emit(&mut self, _: &[u8], (): &mut (), _: &[u8]) {}

    fn max_payload(&self) -> usize {
        self.max_payload
    }

    fn report(&mut self, _: &Incident<'_>) {}
}

pub(super) struct Shadow {
    pub machine: Machine<Nowhere>,
    differences: u64,
}

impl Shadow {
    pub fn new(rules: &CompiledRules, code: &[RuleCode], now: Now) -> Self {
        Self { machine: Machine::new(rules, code, Nowhere::default(), now), differences: 0 }
    }

    /// Takes the step that `leader` has just taken, and reports to its outlet if they differ.
    #[inline(never)]
    pub fn follow<O: Outlet>(&mut self, leader: &mut Machine<O>, step: impl FnOnce(&mut Machine<Nowhere>)) {
        self.machine.world.outlet.max_payload = leader.world.outlet.max_payload();
        step(&mut self.machine);
        let (Some(ours), Some(theirs)) = (&mut self.machine.world.transcript, &mut leader.world.transcript)
        else {
            return;
        };
        if let Some((native, interpreted)) = theirs.first_difference(ours) {
            self.differences += 1;
            let kind = Kind::EnginesDiffer { native, interpreted };
            leader.world.outlet.report(&Incident {
                rules: &leader.tools.set,
                kind,
                ordinal: self.differences,
            });
        }
        ours.0.clear();
        theirs.0.clear();
    }
}
