//! State, routes, the last-value cache and timers. Given a batch or the time, the engine runs rules
//! and fills its emission log.
//!
//! It does no I/O and has no globals, so the server, `soundcheck` and the tests all drive the same code.

mod batch;
mod cache;
mod code;
mod compiled;
mod differential;
mod engines;
mod hashing;
mod inspect;
mod lifecycle;
mod log;
mod pipelines;
mod routes;
mod run;
mod standalone;
mod state;
mod time;

use std::sync::Arc;
use std::time::Instant;

pub use batch::{Batch, Reach};
pub use cache::{Cache, CachedValue};
use compiled::Program;
pub use compiled::{CompiledRules, EngineChoice};
pub use engines::Engines;
pub use inspect::SlotState;
use jackfield_limits::REENTRY_DEPTH;
pub use jackfield_runtime_abi::Now;
use jackfield_runtime_abi::{Arena, ReusableContext};
use lifecycle::capture::Capture;
pub use lifecycle::capture::{Mark, StateChunk};
pub use lifecycle::migration::Changes;
use lifecycle::reload::PendingMigration;
pub use log::incident::Incident;
pub use log::{Cause, Content, Emission, Emissions, Event, Firing, Flush, Note};
use pipelines::Pipelines;
pub use routes::{Route, RouteHandle, RouteHint, RouteId, Routed, Routes};
use run::engine_state::EngineState;
pub use standalone::{Sink, Standalone};
pub use state::counts::RuleCounts;
pub use state::errors::{ErrorSite, RecentError};
pub use state::values::Value;
pub use time::watermark::EventTimeFigures;

use crate::message::Qos;
use crate::program::RuleSet;
use crate::subject::Filter;

/// Rules running on one back end. `A` is what its owner keeps in each route.
pub struct Engine<A> {
    program: Program,
    pipelines: Pipelines,
    arena: Arena,
    /// The subject of the message in hand, if a mapping has replaced it.
    mapped_subject: Vec<u8>,
    /// One for each depth of re-entry.
    contexts: Box<[ReusableContext; REENTRY_DEPTH + 1]>,
    state: EngineState<A>,
    capture: Capture,
    migration: PendingMigration,
}

impl<A: Default> Engine<A> {
    fn new(program: Program, now: Now) -> Self {
        let state = EngineState::new(&program.set, now);
        let (pipelines, arena, mapped_subject, contexts, capture, migration) = Default::default();
        let mut engine =
            Self { program, pipelines, arena, mapped_subject, contexts, state, capture, migration };
        engine.set_cached(&Arc::clone(engine.rules()).last_values);
        engine.start_periods();
        engine
    }

    pub fn rules(&self) -> &Arc<RuleSet> {
        &self.program.set
    }

    pub fn routes(&self) -> &Routes<A> {
        &self.state.routes
    }

    pub fn cache(&self) -> &Cache {
        &self.state.cache
    }

    /// The rules of each pipeline that has been compiled.
    #[cfg(test)]
    pub fn pipelines(&self) -> Vec<&[u32]> {
        self.pipelines.ready().collect()
    }

    pub fn now(&self) -> Now {
        self.state.clock.now
    }

    /// A rough measure of all the work of rules and deliveries so far, which tells a caller when to look at its clock.
    #[inline]
    pub fn steps(&self) -> u64 {
        self.state.work.steps
    }

    /// Sets the subjects whose last value is cached, and forgets the values of all others.
    fn set_cached(&mut self, filters: &[Filter]) {
        if self.state.routes.cached() != filters {
            self.state.cache.keep_only(filters);
            self.state.routes.set_cached(filters);
        }
    }

    /// Keeps a value for MQTT's sake, or removes it if it is empty. No route may be in hand whose subject `lvc` selects.
    fn retain(&mut self, subject: &[u8], payload: &[u8], qos: Qos) {
        let EngineState { cache, routes, .. } = &mut self.state;
        cache.retain(subject, payload, qos);
        if cache.is_sparse() {
            cache.keep_only(routes.cached());
            routes.outdate_all();
        }
    }

    /// Puts a value back in the cache, if its subject is still cached, and tells nobody.
    fn restore_cached(&mut self, subject: &[u8], payload: &[u8]) {
        if crate::subject::is_selected(self.state.routes.cached(), subject) {
            self.state.cache.store(&mut None, subject, payload);
        }
    }

    /// Sets the memory past which new keys are refused.
    fn limit_state(&mut self, bytes: usize) {
        self.state.memory.limit.set(bytes);
    }

    /// Sets the largest payload that a rule may emit.
    fn limit_payloads(&mut self, bytes: usize) {
        self.program.max_payload = bytes;
    }

    /// Has a sample of each rule's runs timed by `clock`.
    fn time_rules_by(&mut self, clock: fn() -> Instant) {
        self.program.stopwatch = Some(clock);
        self.state.rules.iter_mut().for_each(|rule| rule.runs_until_timed = 0);
    }
}
