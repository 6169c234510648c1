//! Running a *series*, which is messages in a row whose routes have the same [pipeline](crate::engine::pipelines). It gives
//! what the rules would one by one.
//!
//! All their state is found first. The pipeline's loop then needs the engine only for what a rule asks of it, and says at
//! that point which message and rule it has come to. Whatever stops the loop is finished one rule at a time.

use std::slice;

use arrayvec::ArrayVec;
use jackfield_jit::Failure;
use jackfield_limits::{BATCH_MESSAGES, PIPELINE_RULES};
use jackfield_runtime_abi::state::Block;
use jackfield_runtime_abi::{
    Arena, BatchContext, MessageContext, Payload, Position, Progress, ReusableContext, Series, TimeRange,
    Timed,
};

use super::cascade::{Cascade, steps_to_emit};
use super::engine_state::{EngineState, RuleState};
use super::event_time::Arrival;
use super::frame::Frame;
use crate::engine::log::Cause;
use crate::engine::pipelines::{Pipeline, PipelineId};
use crate::engine::routes::{Binding, Route, RouteId, Routed};
use crate::engine::state::pages::{PageTable, PageView};

/// What entering a rule of a pipeline is worth.
const STEPS_FOR_A_STAGE: u64 = 8;

const MOST_BLOCKS: usize = 4 * BATCH_MESSAGES;

/// Timers that a rule fires use the frame's arena, which cannot be reset until the series ends.
const MOST_FRAME_BYTES: usize = 64 << 10;

type ForEachRule<T> = ArrayVec<T, PIPELINE_RULES>;

/// What a frame knows of the series that it serves.
#[derive(Clone, Copy)]
pub struct SeriesPlace<'s> {
    routed: &'s [Routed],
    /// Of its first message, in the batch.
    first: usize,
    /// Where it was when a rule last asked for something.
    at: Position,
}

impl SeriesPlace<'_> {
    #[inline]
    fn route(self) -> Option<RouteId> {
        self.routed.get(self.at.message()).map(|routed| routed.route)
    }

    /// Of the message, in the batch.
    #[inline]
    fn index(self) -> usize {
        self.first + self.at.message()
    }
}

/// Where one rule's state is.
struct StateSource {
    /// Of the rule among the route's.
    position: usize,
    pages: PageTable,
    has_heap: bool,
}

impl StateSource {
    /// Adds the block of each route, up to the first that needs anything done. Says how many.
    #[inline(always)]
    fn find_blocks<'s, 'r, A: 'r>(
        &'s self,
        routes: &mut impl Iterator<Item = &'r Route<A>>,
        blocks: &mut ArrayVec<Block<'s>, MOST_BLOCKS>,
    ) -> usize {
        let before = blocks.len();
        match self.has_heap {
            true => find_blocks::<true, A>(self.pages.view(), self.position, routes, blocks),
            false => find_blocks::<false, A>(self.pages.view(), self.position, routes, blocks),
        }
        blocks.len() - before
    }
}

#[inline(never)]
fn find_blocks<'s, 'r, const HAS_HEAP: bool, A: 'r>(
    pages: PageView<'s>,
    position: usize,
    routes: &mut impl Iterator<Item = &'r Route<A>>,
    blocks: &mut ArrayVec<Block<'s>, MOST_BLOCKS>,
) {
    for route in routes {
        let Some(binding) = route.bindings().get(position) else { return };
        let Some(block) = pages.ready_block(binding.state.get(), HAS_HEAP) else { return };
        let Ok(()) = blocks.try_push(block) else { return };
    }
}

/// The routes of the messages that could make a series.
struct Members<'r, A> {
    routed: slice::Iter<'r, Routed>,
    routes: &'r [Route<A>],
    id: PipelineId,
    /// Of delivering the messages so far, and entering their rules.
    steps: u64,
    steps_each: u64,
    most_steps: u64,
}

impl<'r, A> Iterator for Members<'r, A> {
    type Item = &'r Route<A>;

    #[inline(always)]
    fn next(&mut self) -> Option<&'r Route<A>> {
        let routed =
            self.routed.next().filter(|routed| !routed.is_mapped && self.steps <= self.most_steps)?;
        let route = self.routes.get(routed.route.index()).filter(|route| route.pipeline == self.id)?;
        self.steps += self.steps_each + u64::from(route.delivery_steps.get());
        Some(route)
    }
}

pub struct SeriesEnd {
    pub taken: usize,
    /// Whether it took none, or fewer than it had looked at.
    pub was_cut_short: bool,
}

impl<A: Default> Cascade<'_, A> {
    /// Runs as many messages from `first` on as it can.
    #[inline(never)]
    pub fn run_series(
        &mut self,
        (id, pipeline): (PipelineId, &Pipeline),
        first: usize,
        (context, deeper): (&mut BatchContext<'_>, &mut [ReusableContext]),
        arena: &mut Arena,
    ) -> SeriesEnd {
        self.begin(Cause::message(first as u16), arena);
        let declined = SeriesEnd { taken: 0, was_cut_short: true };
        let Some(times_in_order) = Frame::new(self, arena, deeper, b"").times_of_series(pipeline) else {
            return declined;
        };
        let (mut sources, mut blocks) = (ForEachRule::new(), ArrayVec::new());
        pipeline.with_state.iter().for_each(|&position| sources.push(self.state_source(pipeline, position)));
        let mut members = self.members((id, pipeline), first);
        let measured = match sources.first() {
            Some(source) => source.find_blocks(&mut members, &mut blocks),
            None => members.by_ref().count(),
        };
        let (mut count, steps, mut starts) = (measured, members.steps, ForEachRule::new());
        starts.extend(sources.first().map(|_| 0));
        for source in sources.iter().skip(1) {
            let (routes, routed) = (self.state.routes.all(), &self.batch.routed[first..][..count]);
            starts.push(blocks.len());
            count = source
                .find_blocks(&mut routed.iter().map(|routed| &routes[routed.route.index()]), &mut blocks);
        }
        let Some(mut own_arena) = (count > 0).then(|| self.state.spares.lend_arena()).flatten() else {
            return declined;
        };
        let messages = &self.batch.messages[first..][..count];
        let mut lists = ForEachRule::new();
        starts.iter().for_each(|&start| lists.push(&blocks[start..]));

        let most_steps = self.last_step - self.state.work.steps;
        self.has_clock_changed = false;
        let place = SeriesPlace { routed: &self.batch.routed[first..], first, at: Position::default() };
        let mut frame = Frame { series: Some(place), ..Frame::new(self, arena, deeper, b"") };
        let series = Series {
            messages,
            blocks: &lists,
            times_in_order,
            most_steps,
            arena: &mut own_arena,
            host: &mut frame,
        };
        let (outcome, progress) = pipeline.code.run(context, series);

        let taken = progress.position.message() + 1;
        frame.cascade.state.spares.take_back_arena(own_arena);
        frame.cascade.state.work.steps += progress.steps + steps * taken as u64 / measured as u64;
        frame.count_series(pipeline, &progress, context);
        frame.move_within_series(progress.position);
        if !progress.is_between_messages {
            frame.finish_message(context, outcome, progress);
        }
        SeriesEnd { taken, was_cut_short: taken < measured }
    }

    fn state_source(&self, pipeline: &Pipeline, position: usize) -> StateSource {
        let rule = pipeline.rules[position] as usize;
        let pages = self.state.rules[rule].store.pages().clone();
        StateSource { position, pages, has_heap: self.program.code[rule].has_heap }
    }

    /// Ends before a message that is to be timed.
    fn members(&self, (id, pipeline): (PipelineId, &Pipeline), first: usize) -> Members<'_, A> {
        let EngineState { routes, rules, work, .. } = &*self.state;
        let (routed, untimed) =
            (&self.batch.routed[first..], rules[pipeline.rules[0] as usize].runs_until_timed);
        let most = routed.len().min(untimed as usize).min(MOST_BLOCKS / pipeline.with_state.len().max(1));
        let (routed, most_steps) = (routed[..most].iter(), self.last_step - work.steps);
        let steps_each = STEPS_FOR_A_STAGE * pipeline.rules.len() as u64;
        Members { routed, routes: routes.all(), id, steps: 0, steps_each, most_steps }
    }
}

impl<'f, A: Default> Frame<'f, '_, A> {
    /// The times at which the pipeline's timed rule may run. None if a series cannot begin.
    fn times_of_series(&mut self, pipeline: &Pipeline) -> Option<TimeRange> {
        let EngineState { rules, clock, .. } = self.cascade.state;
        if clock.history.is_some() {
            return None;
        }
        // Its rules are timed one by one, whenever the first is.
        if rules[pipeline.rules[0] as usize].runs_until_timed == 0 {
            pipeline.rules.iter().for_each(|&rule| rules[rule as usize].runs_until_timed = 0);
            return None;
        }
        let Some(rule) = pipeline.timed else { return Some(TimeRange::EMPTY) };
        self.rule = rule;
        self.times_on_shared_clock()
    }

    fn count_series(&mut self, pipeline: &Pipeline, progress: &Progress, context: &mut BatchContext<'_>) {
        let (rules, at) = (&mut self.cascade.state.rules, progress.position);
        for (position, &rule) in pipeline.rules.iter().enumerate() {
            let counts = &mut rules[rule as usize].counts;
            counts.messages += at.message() as u64 + u64::from(position <= at.rule());
            counts.suppressed += context.take_suppressed(position);
        }
        rules[pipeline.rules[0] as usize].runs_until_timed -= at.message() as u32 + 1;
        if let Some(rule) = pipeline.timed {
            RuleState::pass_open_clock_to(&mut rules[rule], progress.times_in_order.from);
        }
    }

    /// Does what is left to do for the message at which a pipeline stopped.
    #[cold]
    fn finish_message(
        self,
        context: &mut BatchContext<'_>,
        outcome: Result<(), Failure>,
        progress: Progress,
    ) {
        let (batch, Some(place)) = (self.cascade.batch, self.series) else { return };
        let (message, route) = (&batch.messages[place.index()], batch.routed[place.index()].route);
        let bindings = self.cascade.state.routes[route].bindings.clone();
        let [binding, later @ ..] = &bindings.as_deref().unwrap_or_default()[place.at.rule()..] else {
            return;
        };
        let cx = &mut context.for_message([message.subject, message.headers, message.payload], self.arena);
        let mut frame = Frame { binding: Some(binding), series: None, ..self };
        frame.finish_rule(cx, outcome, progress.timed);
        frame.run_rules(cx, later);
    }

    /// The same for the rule at which it did.
    fn finish_rule(&mut self, cx: &mut MessageContext<'f>, outcome: Result<(), Failure>, timed: Timed) {
        let is_sound = outcome.map_err(|failure| self.report_failure(failure)).is_ok();
        let code = &self.cascade.program.code[self.rule];
        if let Timed::Ran(_) = timed {
            code.has_heap.then(|| self.see_to_block());
        } else if let Some((time, binding)) = self.time_given(timed, is_sound).zip(self.binding) {
            self.admit_at(cx, code, &binding.state, Arrival { key: self.subject, time, envelope: None });
        }
    }

    /// Makes this the frame of one rule on one message of its series, and logs the messages up to that.
    #[inline(always)]
    pub(super) fn move_within_series(&mut self, at: Position) {
        let Some(place) = self.series.map(|place| SeriesPlace { at, ..place }) else { return };
        let Some(binding) = self.binding_at(place) else { return };
        (self.rule, self.block, self.series) = (binding.rule as usize, binding.state.get(), Some(place));
        self.subject = self.cascade.batch.messages[place.index()].subject;
        self.cascade.cause = Cause::message(place.index() as u16);
        self.cascade.state.log.add_originals_through(place.index() as u16);
    }

    /// A series holds no bindings, so that it need not count a reference for each message.
    #[inline(always)]
    pub(super) fn binding_at(&self, place: SeriesPlace<'_>) -> Option<&Binding> {
        self.cascade.state.routes.get(place.route()?)?.bindings.as_deref()?.get(place.at.rule())
    }

    /// Publishes to a port without moving the frame, unless anything is out of the ordinary.
    #[inline(always)]
    pub(super) fn offer_within_series(
        &mut self,
        at: Position,
        port: usize,
        payload: Payload<'_>,
    ) -> Option<()> {
        let (place, Cascade { state, last_step, .. }) =
            (SeriesPlace { at, ..self.series? }, &mut *self.cascade);
        state.offer((place.route()?, at.rule(), port), place.index() as u16, payload, *last_step)
    }

    pub(super) fn may_series_go_on(&self) -> bool {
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
