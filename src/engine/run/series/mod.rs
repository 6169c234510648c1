//! Running a *series*, which is messages in a row whose routes have the same [pipeline](crate::engine::pipelines). It gives
//! what the rules would one by one.
//!
//! All their state is found first. The pipeline's loop then needs the engine only for what a rule asks of it, and says at
//! that point which message and rule it has come to. Whatever stops the loop is finished one rule at a time.

mod blocks;
mod host;
pub mod place;

use std::slice;

use arrayvec::ArrayVec;
use jackfield_jit::Failure;
use jackfield_limits::PIPELINE_RULES;
use jackfield_runtime_abi::{
    Arena, BatchContext, MessageContext, Position, Progress, ReusableContext, Series, TimeRange, Timed,
};

use self::blocks::{MOST_BLOCKS, StateSource, count_stateless};
use self::place::SeriesPlace;
use super::cascade::Cascade;
use super::engine_state::{EngineState, RuleState};
use super::event_time::Arrival;
use super::frame::Frame;
use crate::engine::log::Cause;
use crate::engine::pipelines::Pipeline;
use crate::engine::pipelines::id::PipelineId;
use crate::engine::routes::{Route, Routed};

/// What entering a rule of a pipeline is worth.
const STEPS_FOR_A_STAGE: u64 = 8;

type ForEachRule<T> = ArrayVec<T, PIPELINE_RULES>;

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

impl<A> Clone for Members<'_, A> {
    fn clone(&self) -> Self {
        Self { routed: self.routed.clone(), ..*self }
    }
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

/// How a pipeline's loop ended.
struct Stop {
    outcome: Result<(), Failure>,
    progress: Progress,
    /// The messages that were looked at.
    measured: usize,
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
        let Some(mut own_arena) = self.state.spares.lend_arena() else { return declined };
        let place = SeriesPlace { routed: &self.batch.routed[first..], first, at: Position::default() };
        let stop = self.run_loop((id, pipeline), place, (context, deeper), (arena, &mut own_arena));
        let end = stop.map(|Stop { outcome, progress, measured }| {
            // The message's later rules share what scratch memory its earlier ones have left.
            let mut frame = Frame { series: Some(place), ..Frame::new(self, &own_arena, deeper, b"") };
            let taken = progress.position.message() + 1;
            frame.count_series(pipeline, &progress, context);
            frame.move_within_series(progress.position);
            if !progress.is_between_messages || outcome.is_err() {
                frame.finish_message(context, outcome, progress);
            }
            SeriesEnd { taken, was_cut_short: taken < measured }
        });
        self.state.spares.take_back_arena(own_arena);
        end.unwrap_or(declined)
    }

    /// Finds the state, and runs the pipeline on `own_arena`. Gives none if no message is ready for it.
    #[inline(always)]
    fn run_loop(
        &mut self,
        (id, pipeline): (PipelineId, &Pipeline),
        place @ SeriesPlace { first, .. }: SeriesPlace<'_>,
        (context, deeper): (&mut BatchContext<'_>, &mut [ReusableContext]),
        (arena, own_arena): (&Arena, &mut Arena),
    ) -> Option<Stop> {
        let times_in_order = Frame::new(self, arena, deeper, b"").times_of_series(pipeline)?;
        let (mut sources, mut blocks) = (ForEachRule::new(), ArrayVec::new());
        pipeline.with_state.iter().for_each(|&position| sources.push(self.state_source(pipeline, position)));
        let mut members = self.members((id, pipeline), first);
        let measured = match sources.first() {
            Some(source) => source.find_blocks(&mut members, &mut blocks),
            None => count_stateless(&mut members),
        };
        let (mut count, steps, mut starts) = (measured, members.steps, ForEachRule::new());
        starts.extend(sources.first().map(|_| 0));
        for source in sources.iter().skip(1) {
            let (routes, routed) = (self.state.routes.all(), &self.batch.routed[first..][..count]);
            starts.push(blocks.len());
            count = source
                .find_blocks(&mut routed.iter().map(|routed| &routes[routed.route.index()]), &mut blocks);
        }
        if count == 0 {
            return None;
        }
        let messages = &self.batch.messages[first..][..count];
        let mut lists = ForEachRule::new();
        starts.iter().for_each(|&start| lists.push(&blocks[start..]));

        let most_steps = self.last_step - self.state.work.steps;
        self.has_clock_changed = false;
        let mut frame = Frame { series: Some(place), ..Frame::new(self, arena, deeper, b"") };
        let series = Series {
            messages,
            blocks: &lists,
            times_in_order,
            most_steps,
            arena: own_arena,
            host: &mut frame,
        };
        let (outcome, progress) = pipeline.code.run(context, series);
        let taken = progress.position.message() + 1;
        self.state.work.steps += progress.steps + steps * taken as u64 / measured as u64;
        Some(Stop { outcome, progress, measured })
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
            code.has_heap.then(|| self.recount_and_keep_alive());
        } else if let Some((time, binding)) = self.time_given(timed, is_sound).zip(self.binding) {
            self.admit_at(cx, code, &binding.state, Arrival { key: self.subject, time, envelope: None });
        }
    }
}
