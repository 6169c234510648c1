//! What a frame does for the rules of a series, as they ask.

use jackfield_runtime_abi::{Payload, Position};

use super::place::SeriesPlace;
use crate::engine::log::Cause;
use crate::engine::routes::{Binding, RouteId};
use crate::engine::run::cascade::{Cascade, steps_to_emit};
use crate::engine::run::engine_state::EngineState;
use crate::engine::run::frame::Frame;

/// Timers that a rule fires use the frame's arena, which cannot be reset until the series ends.
const MOST_FRAME_BYTES: usize = 64 << 10;

impl<A: Default> Frame<'_, '_, A> {
    /// Makes this the frame of one rule on one message of its series, and logs the messages up to that.
    #[inline(always)]
    pub(in crate::engine::run) fn move_within_series(&mut self, at: Position) {
        let Some(place) = self.series.map(|place| SeriesPlace { at, ..place }) else { return };
        let Some(binding) = self.binding_at(place) else { return };
        (self.rule, self.block, self.series) = (binding.rule as usize, binding.state.get(), Some(place));
        self.subject = self.cascade.batch.messages[place.index()].subject;
        self.cascade.cause = Cause::message(place.index() as u16);
        self.cascade.state.log.add_originals_through(place.index() as u16);
    }

    /// A series holds no bindings, so that it need not count a reference for each message.
    #[inline(always)]
    pub(in crate::engine::run) fn binding_at(&self, place: SeriesPlace<'_>) -> Option<&Binding> {
        self.cascade.state.routes.get(place.route()?)?.bindings.as_deref()?.get(place.at.rule())
    }

    /// Publishes to a port without moving the frame, unless anything is out of the ordinary.
    #[inline(always)]
    pub(in crate::engine::run) fn offer_within_series(
        &mut self,
        at: Position,
        port: usize,
        payload: Payload<'_>,
    ) -> Option<()> {
        let (place, Cascade { state, last_step, .. }) =
            (SeriesPlace { at, ..self.series? }, &mut *self.cascade);
        state.offer((place.route()?, at.rule(), port), place.index() as u16, payload, *last_step)
    }

    pub(in crate::engine::run) fn may_series_go_on(&self) -> bool {
        let Cascade { state, last_step, has_clock_changed, .. } = &*self.cascade;
        state.work.steps <= *last_step && !has_clock_changed && self.arena.used() < MOST_FRAME_BYTES
    }
}

impl<A: Default> EngineState<A> {
    /// For the rule at `position` on `route`, which is running on the batch's message at `index`.
    #[inline(always)]
    fn offer(
        &mut self,
        (route, position, port): (RouteId, usize, usize),
        index: u16,
        payload: Payload<'_>,
        last_step: u64,
    ) -> Option<()> {
        let binding = self.routes.get(route)?.bindings.as_deref()?.get(position)?;
        let (rule, handle) = (binding.rule, binding.ports.get(port)?.get());
        let (counts, destination) =
            (&mut self.rules.get_mut(rule as usize)?.counts, self.routes.follow(handle)?);
        // Only a rule that has moved the frame can end the series.
        let steps = self.work.steps + u64::from(destination.delivery_steps) + steps_to_emit(payload);
        let has_room = self.log.has_room() && !(matches!(payload, Payload::Bytes(_)) && self.log.is_full());
        (has_room && steps <= last_step && !destination.is_cached).then_some(())?;
        self.log.add_originals_through(index);
        self.log.add_payload(destination.id, Cause::message(index).by_rule(rule), payload);
        (self.work.steps, counts.emitted) = (steps, counts.emitted + 1);
        Some(())
    }
}
