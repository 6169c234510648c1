//! One message or firing and all that it leads to: what its rules share, and how they fill the log.

use std::sync::Arc;

use jackfield_limits::UNWATCHED_STEPS;
use jackfield_runtime_abi::number::NumberBuffer;
use jackfield_runtime_abi::{Arena, Fault, Payload};

use super::engine_state::EngineState;
use crate::engine::batch::Batch;
use crate::engine::compiled::Program;
use crate::engine::log::incident::{Incident, Kind};
use crate::engine::log::{Cause, Firing, Flush, Note};
use crate::engine::routes::{Destination, RouteId};
use crate::engine::state::page::BlockRef;
use crate::engine::state::timer::Deadline;
use crate::message::Message;

/// Bytes of payload that count as one step when they are emitted.
const BYTES_FOR_A_STEP: usize = 256;

#[inline]
pub fn steps_to_emit(payload: Payload<'_>) -> u64 {
    if let Payload::Bytes(bytes) = payload { (bytes.len() / BYTES_FOR_A_STEP) as u64 } else { 0 }
}

/// Made once for each call of the engine.
pub struct Cascade<'c, A> {
    pub program: &'c Program,
    pub state: &'c mut EngineState<A>,
    /// Empty while timers fire.
    pub batch: &'c Batch<'c>,
    pub hook: &'c mut dyn Flush<A>,
    /// The message or the firing. For a message, see [`Frame::cause`](super::frame::Frame::cause).
    pub cause: Cause,
    /// A batch takes no further message once the engine's steps are past it.
    pub last_step: u64,
    /// Whether a rule has brought forward the first deadline of an open event clock.
    pub has_clock_changed: bool,
}

impl<'c, A: Default> Cascade<'c, A> {
    #[inline]
    pub fn new(
        program: &'c Program,
        state: &'c mut EngineState<A>,
        batch: &'c Batch<'c>,
        hook: &'c mut dyn Flush<A>,
    ) -> Self {
        let last_step = state.work.steps + UNWATCHED_STEPS;
        Self { program, state, batch, hook, cause: Cause::message(0), last_step, has_clock_changed: false }
    }

    /// Starts afresh for a message or a firing.
    #[inline]
    pub fn begin(&mut self, cause: Cause, arena: &mut Arena) {
        arena.reset();
        self.cause = cause;
        (self.state.work.reentries, self.state.work.reentered_steps) = (0, 0);
    }

    /// Makes a timer's firing the cause of what follows.
    #[inline(always)]
    pub fn begin_firing(&mut self, deadline: Deadline, block: &BlockRef, is_on_event_time: bool) {
        let state = &mut *self.state;
        if state.log.has_many_firings() {
            _ = state.flush(self.batch, self.hook);
            state.log.forget_firings_after(self.cause);
        }
        state.work.firings += 1;
        let (serial, now_ms) = (state.work.firings, state.clock.now.wall_ms);
        let (rule, timer, deadline_ms) = (deadline.rule as usize, deadline.timer as usize, deadline.due);
        self.cause = block.with_key(|key| {
            state.log.add_firing(Firing { serial, rule, timer, key, deadline_ms, now_ms, is_on_event_time })
        });
    }

    #[inline]
    pub fn add_original(&mut self, destination: Destination, message: &Message<'_>) {
        self.state.log.add_original();
        self.follow_entry(destination, || Payload::Bytes(message.payload));
    }

    /// For a message that is not logged.
    #[inline(never)]
    pub fn add_to_cache(&mut self, destination: Destination, message: &Message<'_>) {
        self.follow_entry(destination, || Payload::Bytes(message.payload));
    }

    #[inline(always)]
    pub fn add_published(
        &mut self,
        rule: usize,
        cause: Cause,
        destination: Destination,
        headers: &[u8],
        payload: Payload<'_>,
    ) -> Result<(), Fault> {
        self.make_room()?;
        match headers {
            [] => self.append(rule, cause, destination, payload),
            _ => self.append_with_headers(rule, cause, destination, headers, payload),
        }
        Ok(())
    }

    fn append_with_headers(
        &mut self,
        rule: usize,
        cause: Cause,
        destination: Destination,
        headers: &[u8],
        payload: Payload<'_>,
    ) {
        let (state, mut buffer) = (&mut *self.state, NumberBuffer::default());
        let payload = payload.format(&mut buffer);
        state.log.add_with_headers(destination.id, cause, headers, payload);
        state.rules[rule].counts.emitted += 1;
        state.work.steps += ((headers.len() + payload.len()) / BYTES_FOR_A_STEP) as u64;
        self.follow_entry(destination, || Payload::Bytes(payload));
    }

    /// The log must have room.
    #[inline(always)]
    pub fn append(&mut self, rule: usize, cause: Cause, destination: Destination, payload: Payload<'_>) {
        let state = &mut *self.state;
        state.log.add_payload(destination.id, cause, payload);
        state.rules[rule].counts.emitted += 1;
        state.work.steps += steps_to_emit(payload);
        self.follow_entry(destination, || payload);
    }

    /// The cache is written as each entry is appended, so that `last` is exact within a batch.
    #[inline]
    fn follow_entry<'p>(&mut self, destination: Destination, payload: impl FnOnce() -> Payload<'p>) {
        self.state.work.steps += u64::from(destination.delivery_steps);
        if destination.is_cached {
            std::hint::cold_path();
            self.store_last_value(destination.id, payload());
        }
    }

    #[inline(never)]
    fn store_last_value(&mut self, id: RouteId, payload: Payload<'_>) {
        let EngineState { routes, cache, .. } = self.state;
        let route = &mut routes[id];
        if !cache.store(&mut route.cache_slot, &route.subject, payload.format(&mut NumberBuffer::default()))
            && cache.drops().is_power_of_two()
        {
            let (subject, drops) = (route.subject.to_vec(), cache.drops());
            self.report(Kind::CacheFull { subject }, drops);
        }
    }

    /// `ordinal` is how many of its kind there have been, this one included.
    #[cold]
    pub fn report(&mut self, kind: Kind, ordinal: u64) {
        _ = self.make_room();
        let mut incident = Incident::new(Arc::clone(&self.program.set), kind, ordinal);
        incident.is_apart = self.state.is_apart;
        self.state.log.add_incident(self.cause, incident);
    }

    #[cold]
    pub fn note(&mut self, cause: Cause, note: Note) {
        _ = self.make_room();
        self.state.log.add_note(cause, note);
    }

    #[inline]
    fn make_room(&mut self) -> Result<(), Fault> {
        if self.state.log.is_full() { self.state.flush(self.batch, self.hook) } else { Ok(()) }
    }
}
