//! The engines that `--engine` asks for. With `both`, the interpreter follows the JIT on state of its own, and
//! their logs are compared.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use jackfield_runtime_abi::Now;

use super::Engine;
use super::batch::Batch;
use super::compiled::CompiledRules;
use super::differential::Transcript;
use super::inspect::SlotState;
use super::lifecycle::capture::{Mark, StateChunk};
use super::lifecycle::migration::{self, Changes};
use super::lifecycle::restore::Restoration;
use super::log::incident::Incident;
use super::log::{Cause, Emissions, Flush};
use super::routes::{Routed, Routes};
use super::run::firings::Stop;
use super::state::values::Value;
use crate::message::Qos;
use crate::program::{Rule, RuleShape};
use crate::subject::Filter;

/// Whatever only looks at it sees the primary engine, whose output counts.
pub struct Engines<A> {
    pub(super) primary: Engine<A>,
    shadow: Option<Box<Engine<A>>>,
    disagreements: u64,
}

impl<A> Deref for Engines<A> {
    type Target = Engine<A>;

    #[inline]
    fn deref(&self) -> &Engine<A> {
        &self.primary
    }
}

/// Declares methods that each engine has, and that both must be told.
macro_rules! on_each_engine {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("[`Engine::", stringify!($name), "`], on each engine.")]
        pub fn $name(&mut self, $($parameter: $type),*) {
            self.each().for_each(|engine| engine.$name($($parameter),*));
        }
    )*};
}

impl<A: Default> Engines<A> {
    pub fn new(rules: &CompiledRules, now: Now) -> Self {
        let mut engines = rules.programs().map(|program| Engine::new(program, now));
        let primary = engines.next().expect("rules are compiled for one engine at least");
        Self { primary, shadow: engines.next().map(Box::new), disagreements: 0 }
    }

    fn each(&mut self) -> impl Iterator<Item = &mut Engine<A>> {
        [&mut self.primary].into_iter().chain(self.shadow.as_deref_mut())
    }

    on_each_engine! {
        set_cached(filters: &[Filter]);
        restore_cached(subject: &[u8], payload: &[u8]);
        retain(subject: &[u8], payload: &[u8], qos: Qos);
        limit_state(bytes: usize);
        limit_payloads(bytes: usize);
        time_rules_by(clock: fn() -> Instant);
        keep_real_time();
        leave_timers_behind(now: Now);
        begin_history();
        forget_recent_errors();
        rewind(time_ms: i64);
    }

    /// A batch is routed here before it is run.
    #[inline]
    pub fn routes_mut(&mut self) -> &mut Routes<A> {
        &mut self.primary.state.routes
    }

    /// Runs the batch's first messages, one at least. Gives how many, and what `hook` has not been given of their log.
    #[inline]
    pub fn run<'e>(&'e mut self, batch: &'e Batch<'e>, hook: &mut dyn Flush<A>) -> (usize, Emissions<'e, A>) {
        let follow =
            |primary: &Engine<A>, shadow: &mut Engine<A>, &taken: &usize, record: &mut Transcript<'_, A>| {
                for (message, routed) in batch.messages.iter().zip(&batch.routed[..taken]) {
                    shadow.state.routes.trim();
                    let route = shadow.state.routes.resolve(&primary.routes()[routed.route].subject);
                    let routed = &[Routed { route: route.expect("the primary routed it"), ..*routed }];
                    let single = &Batch { messages: std::slice::from_ref(message), routed, ..*batch };
                    shadow.run_batch(single, record);
                    record.add(&shadow.emissions(single));
                }
            };
        let taken = self.step(batch, hook, |primary, hook| primary.run_batch(batch, hook), follow);
        (taken, self.primary.emissions(batch))
    }

    /// Moves the clock towards `now`, firing on the way the timers that are due. With `most`, it stops after that
    /// many deadlines, or fewer if they run long. Says whether it has arrived.
    pub fn fire_timers(
        &mut self,
        now: Now,
        most: Option<usize>,
        hook: &mut dyn Flush<A>,
    ) -> (bool, Emissions<'_, A>) {
        let follow =
            |_: &Engine<A>, shadow: &mut Engine<A>, taken: &Option<usize>, record: &mut Transcript<'_, A>| {
                shadow.fire_timers(now, taken.map_or(Stop::Never, Stop::Exactly), record);
                record.add(&shadow.emissions(&Batch::EMPTY));
            };
        let stop = most.map_or(Stop::Never, Stop::AtMost);
        let stopped =
            self.step(&Batch::EMPTY, hook, |primary, hook| primary.fire_timers(now, stop, hook), follow);
        (stopped.is_none(), self.primary.emissions(&Batch::EMPTY))
    }

    /// Moves the clock of a restored engine, or of one that has replayed history, to `now`. No timer fires more
    /// than once on the way.
    pub fn resume(&mut self, now: Now, hook: &mut dyn Flush<A>) -> Emissions<'_, A> {
        self.each().for_each(Engine::begin_resuming);
        _ = self.fire_timers(now, None, hook);
        self.each().for_each(Engine::end_resuming);
        self.primary.emissions(&Batch::EMPTY)
    }

    /// Says that the input has ended: runs all held messages, and closes all windows.
    pub fn end(&mut self, hook: &mut dyn Flush<A>) -> Emissions<'_, A> {
        let follow = |_: &Engine<A>, shadow: &mut Engine<A>, (): &(), record: &mut Transcript<'_, A>| {
            shadow.end(record);
            record.add(&shadow.emissions(&Batch::EMPTY));
        };
        self.step(&Batch::EMPTY, hook, Engine::end, follow);
        self.primary.emissions(&Batch::EMPTY)
    }

    /// Has the primary `lead`. A shadow then does the same by `follow`, and a difference joins the primary's log.
    #[inline]
    fn step<R>(
        &mut self,
        batch: &Batch<'_>,
        hook: &mut dyn Flush<A>,
        lead: impl FnOnce(&mut Engine<A>, &mut dyn Flush<A>) -> R,
        follow: impl FnOnce(&Engine<A>, &mut Engine<A>, &R, &mut Transcript<'_, A>),
    ) -> R {
        let Self { primary, shadow, disagreements } = self;
        let Some(shadow) = shadow else { return lead(primary, hook) };
        let [mut native, mut interpreted] = [Some(hook), None].map(Transcript::new);
        let outcome = lead(primary, &mut native);
        native.add(&primary.emissions(batch));
        follow(primary, shadow, &outcome, &mut interpreted);
        if let Some(kind) = native.difference(&interpreted) {
            *disagreements += 1;
            let incident = Incident::new(Arc::clone(primary.rules()), kind, *disagreements);
            primary.state.log.add_incident(Cause::message(0), incident);
        }
        outcome
    }

    #[cfg(test)]
    pub fn disagreements(&self) -> u64 {
        self.disagreements
    }

    /// Swaps the rules for others that were compiled for the same engines. It gives the old ones
    /// back, since freeing them can take a while.
    pub fn reload(&mut self, rules: &CompiledRules) -> (Changes, impl Send + use<A>) {
        let earlier: Vec<_> = self.rules().rules().iter().map(Rule::shape).collect();
        let predecessors = migration::predecessors(&earlier, &rules.set);
        let held_before = self.held_messages();
        let swaps = self.each().zip(rules.programs().cycle());
        let retired: Vec<_> = swaps.map(|(engine, program)| engine.reload(program, &predecessors)).collect();
        let mut changes = Changes::new(&earlier, &rules.set, &predecessors);
        changes.held_dropped = held_before - self.held_messages();
        (changes, retired)
    }

    /// Marks the instant of a snapshot, whose state [`Self::next_chunk`] then gives.
    pub fn mark_snapshot(&mut self, now: Now) -> Mark {
        self.primary.mark_snapshot(now)
    }

    /// Copies a short step's worth of the state as it was at the mark, until all is copied.
    pub fn next_chunk(&mut self) -> Option<StateChunk> {
        self.primary.next_chunk()
    }

    /// What a rule holds for `key`, if anything.
    pub fn key_state(&mut self, rule: usize, key: &[u8], now: Now) -> Option<Vec<SlotState>> {
        self.primary.key_state(rule, key, now)
    }

    /// Sets the clock of new engines back to a snapshot's instant, ready for [`Self::restore_key`].
    pub fn begin_restoring(&mut self, saved: &[RuleShape], taken_ms: i64, now: Now) -> Restoration {
        let plan = Restoration::new(saved, self.rules(), taken_ms, now);
        self.each().for_each(|engine| engine.begin_restoring(&plan));
        plan
    }

    /// Takes one key of a snapshot's rule, with the values that the plan [expects](Restoration::expects).
    pub fn restore_key(&mut self, plan: &Restoration, saved_rule: usize, key: &[u8], values: Vec<Value>) {
        if let Some(shadow) = &mut self.shadow {
            shadow.restore_key(plan, saved_rule, key, values.clone());
        }
        self.primary.restore_key(plan, saved_rule, key, values);
    }
}

impl<A> Engine<A> {
    #[inline]
    fn emissions<'e>(&'e self, batch: &'e Batch<'e>) -> Emissions<'e, A> {
        Emissions::new(&self.state.log, &self.state.routes, batch)
    }
}
