//! All that a running rule can change, and shares with the rules that it re-enters.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use jackfield_limits::{GROWN_ROUTE_CACHE_BYTES, ROUTE_CACHE_BYTES, UNWATCHED_STEPS};
use jackfield_runtime_abi::{Fault, Now, Status, TimeRange};

use super::spares::Spares;
use crate::engine::batch::Batch;
use crate::engine::cache::Cache;
use crate::engine::log::{EmissionLog, Emissions, Flush};
use crate::engine::routes::Routes;
use crate::engine::state::counts::RuleCounts;
use crate::engine::state::errors::RecentErrors;
use crate::engine::state::memory::MemoryBudget;
use crate::engine::state::page::BlockHandle;
use crate::engine::state::store::Store;
use crate::engine::time::clock::EngineClock;
use crate::engine::time::timers::Timers;
use crate::engine::time::watermark::EventTimeFigures;
use crate::program::RuleSet;

pub struct EngineState<A> {
    pub routes: Routes<A>,
    pub rules: Vec<RuleState>,
    pub memory: Rc<MemoryBudget>,
    pub cache: Cache,
    pub clock: EngineClock,
    /// Stands for the event clock whose timer is firing, so that a repeating one can find its next deadline.
    pub event_firing: EngineClock,
    pub timers: Timers,
    pub log: EmissionLog,
    pub work: Work,
    pub recent_errors: RecentErrors,
    pub spares: Spares,
    /// Whether the running rules are on a held message or a timer, and not on a message of the batch.
    pub is_apart: bool,
    /// The rules whose shared clocks have been opened in this call of the engine.
    pub opened_clocks: Vec<usize>,
    /// A panic of the flush hook, which waits here until no rule is on the stack.
    flush_panic: Option<Box<dyn Any + Send>>,
}

pub struct RuleState {
    pub store: Store,
    pub counts: RuleCounts,
    pub runs_until_timed: u32,
    /// How many blocks have been migrated since the layout changed, until all have.
    pub migrated: Option<u32>,
    pub event_time: EventTimeFigures,
    /// The block of its shared clock, once that has been looked up.
    pub shared_clock: BlockHandle,
    /// While that clock is open, the times from its own on that make nothing due.
    pub in_order: Option<TimeRange>,
}

impl RuleState {
    pub fn new(store: Store) -> Self {
        let (counts, runs_until_timed, migrated, event_time, shared_clock) = Default::default();
        Self { store, counts, runs_until_timed, migrated, event_time, shared_clock, in_order: None }
    }
}

/// How much has been done, in all and for the message or firing in hand.
#[derive(Default)]
pub struct Work {
    pub steps: u64,
    pub firings: u64,
    /// The steps of the rules that this cascade has re-entered, and how many times it has.
    pub reentered_steps: u64,
    pub reentries: usize,
    /// Whether an event clock is running what has come due.
    pub is_releasing: bool,
}

impl<A: Default> EngineState<A> {
    pub fn new(set: &Arc<RuleSet>, now: Now) -> Self {
        let memory = Rc::default();
        let rules =
            set.rules().iter().map(|rule| RuleState::new(Store::new(&rule.layout, &memory))).collect();
        let (routes, clock) =
            (Routes::new(set, ROUTE_CACHE_BYTES..=GROWN_ROUTE_CACHE_BYTES), EngineClock::new(now));
        let (cache, event_firing, timers, log, work, recent_errors, spares, is_apart, flush_panic) =
            Default::default();
        Self {
            routes,
            rules,
            memory,
            cache,
            clock,
            event_firing,
            timers,
            log,
            work,
            recent_errors,
            spares,
            is_apart,
            opened_clocks: Vec::new(),
            flush_panic,
        }
    }

    /// Empties the log into `hook`. If that panics, this fails, so that the running rule stops.
    #[cold]
    pub fn flush(&mut self, batch: &Batch<'_>, hook: &mut dyn Flush<A>) -> Result<(), Fault> {
        if self.flush_panic.is_none() {
            let emissions = Emissions::new(&self.log, &self.routes, batch);
            self.flush_panic = catch_unwind(AssertUnwindSafe(|| hook.flush(emissions))).err();
            // A batch looks only at the steps between its messages.
            self.work.steps += UNWATCHED_STEPS * 2 * u64::from(self.flush_panic.is_some());
        }
        self.log.clear();
        self.flush_panic.as_ref().map_or(Ok(()), |_| Err(Fault::new(Status::Internal, "delivery panicked")))
    }

    /// If so, no further message runs, and the rule that it stopped has not failed.
    #[inline]
    pub fn has_delivery_panicked(&self) -> bool {
        self.flush_panic.is_some()
    }

    /// A panic in delivery is its owner's, and no rule's error.
    #[inline]
    pub fn resume_any_panic(&mut self) {
        if let Some(panic) = self.flush_panic.take() {
            std::panic::resume_unwind(panic);
        }
    }
}
