//! Routes, rules and timers: given bytes and the time, it fills an outlet and names its next deadline.
//!
//! It does no I/O and has no globals, so the server, `soundcheck` and the tests all drive the same code.

mod cascade;
mod incident;
mod layout;
mod machine;
mod outlet;
mod routes;
mod rules;
mod store;
mod timers;
mod witness;

pub use incident::Incident;
pub use jackfield_runtime_abi::Now;
pub use layout::{Clock, Layout, Recurrence};
pub use machine::RuleCounts;
pub use outlet::{Inbound, Outlet};
pub use rules::{CompiledRules, EngineChoice, Identity, Rule, RuleSet, rule_title};

use machine::Machine;
use witness::Shadow;

pub struct Engine<O: Outlet> {
    machine: Machine<O>,
    /// Under `--engine both`, the interpreter running beside it on state of its own.
    shadow: Option<Box<Shadow>>,
}

impl<O: Outlet> Engine<O> {
    pub fn new(rules: &CompiledRules, outlet: O, now: Now) -> Self {
        let shadow = rules.shadow.as_ref().map(|code| Box::new(Shadow::new(rules, code, now)));
        Self { machine: Machine::new(rules, &rules.code, outlet, now), shadow }
    }

    /// Moves the clock to `now`, firing on the way each timer that is due.
    pub fn advance(&mut self, now: Now) {
        self.machine.advance(now);
        if let Some(shadow) = &mut self.shadow {
            shadow.follow(&mut self.machine, |machine| machine.advance(now));
        }
    }

    /// When `advance` next needs calling, on the steady clock.
    pub fn next_deadline(&self) -> Option<i64> {
        self.machine.next_deadline()
    }

    /// Lets `deliver` hand the message to its own audience, and then runs the rules that match it.
    /// Does neither, and gives nothing, if the subject has an empty token.
    #[inline]
    pub fn publish<R>(
        &mut self,
        message: Inbound<'_>,
        deliver: impl FnOnce(&mut O, &mut O::Audience) -> R,
    ) -> Option<R> {
        let delivered = self.machine.publish(message, deliver);
        if let Some(shadow) = &mut self.shadow {
            shadow.follow(&mut self.machine, |machine| _ = machine.publish(message, |_, _| ()));
        }
        delivered
    }

    pub fn outlet(&self) -> &O {
        &self.machine.world.outlet
    }

    pub fn outlet_mut(&mut self) -> &mut O {
        &mut self.machine.world.outlet
    }

    /// What the outlet keeps in `subject`'s route, if that route is cached.
    pub fn cached_audience(&mut self, subject: &[u8]) -> Option<&mut O::Audience> {
        let routes = &mut self.machine.world.routes;
        routes.find(subject).map(|id| &mut routes[id].audience)
    }

    /// For each rule, in file order.
    pub fn counts(&self) -> impl Iterator<Item = RuleCounts> {
        self.machine.world.rules.iter().map(|rule| rule.counts)
    }
}
