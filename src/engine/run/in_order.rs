//! The quick way into a rule with `:time`, for a message that is not late and makes nothing due, as most are.
//!
//! The rule is told which times are *in order*. One entry then gives the message's time and runs the body, and this agrees
//! with [`Frame::admit_at`]. For any other time the rule stops there, and nothing has been done.
//!
//! A shared clock is *open* while such messages follow one another: its time is in [`RuleState::in_order`], and not in its
//! block. It is closed before anything else looks at it, and at the end of each call of the engine.

use jackfield_runtime_abi::state::Block;
use jackfield_runtime_abi::{EventTime, MessageContext, TimeRange, Timed};

use super::cascade::Cascade;
use super::engine_state::{EngineState, RuleState};
use super::frame::Frame;
use crate::engine::code::RuleCode;
use crate::engine::state::page::BlockRef;
use crate::engine::time::watermark::Watermark;
use crate::program::EventClock;

impl<'f, A: Default> Frame<'f, '_, A> {
    /// Gives the message's time if it has one, and has not run.
    #[inline]
    pub(super) fn run_if_in_order(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        block: &BlockRef,
    ) -> Option<EventTime> {
        self.block = block.handle;
        let state = block.block_for(code.has_heap);
        if self.event_clock().options.is_shared {
            let in_order = self.times_on_shared_clock();
            cx.ask_for_time(&in_order.unwrap_or(TimeRange::EMPTY));
            return self.run_for_time(cx, code, state, RuleState::pass_open_clock_to);
        }
        let clock = &Watermark::of(block, self.layout());
        cx.ask_for_time(&self.times_in_order(clock).unwrap_or(TimeRange::EMPTY));
        self.run_for_time(cx, code, state, |rule, time| rule.event_time.pass_to(clock, time))
    }

    /// Opens the clock, if it can be.
    #[inline(always)]
    pub(super) fn times_on_shared_clock(&mut self) -> Option<TimeRange> {
        self.cascade.state.rules[self.rule].in_order.or_else(|| self.open_shared_clock())
    }

    #[inline(always)]
    fn run_for_time(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        state: Block<'_>,
        move_clock: impl FnOnce(&mut RuleState, EventTime),
    ) -> Option<EventTime> {
        let is_sound = self.run(cx, code, state);
        let time = match cx.take_time() {
            Timed::Ran(time) => time,
            timed => return self.time_given(timed, is_sound),
        };
        let EngineState { rules, clock, .. } = self.cascade.state;
        move_clock(&mut rules[self.rule], time);
        cx.set_now(clock.now);
        if (code.has_heap | code.needs_upkeep) && (cx.take_has_lent_objects() || code.needs_upkeep) {
            self.recount_and_keep_alive();
        }
        None
    }

    /// Weighs the state that a body has just run on, and puts off its key's going idle.
    #[inline(never)]
    pub(super) fn recount_and_keep_alive(&mut self) {
        if let Some(block) = &self.cascade.state.rules[self.rule].store.peek(self.block) {
            self.recount_heap(block);
            self.keep_alive(block);
        }
    }

    /// The times that are not late, and by which no timer is due. None while messages are held, or have just been.
    #[inline(always)]
    fn times_in_order(&self, clock: &Watermark<'_>) -> Option<TimeRange> {
        let EngineState { rules, timers, clock: server, .. } = &*self.cascade.state;
        let from = clock.level.get()?;
        if clock.newest.get() != Some(from) || rules[self.rule].event_time.held > 0 {
            return None;
        }
        let (mut in_order, most_ahead) = (TimeRange::starting_at(from), clock.places.options.max_ahead_ms);
        timers
            .first_on_event_clock(self.rule, clock.block, clock.layout)
            .inspect(|first| _ = in_order.end_by(first.due));
        most_ahead.inspect(|most| _ = in_order.end_by(server.now.wall_ms + most));
        Some(in_order)
    }

    #[inline(never)]
    fn open_shared_clock(&mut self) -> Option<TimeRange> {
        let block = self.cascade.state.rules[self.rule].shared_clock_block();
        let in_order = self.times_in_order(&Watermark::of(&block, self.layout()));
        let EngineState { rules, opened_clocks, .. } = self.cascade.state;
        rules[self.rule].in_order = in_order;
        if !opened_clocks.contains(&self.rule) {
            opened_clocks.push(self.rule);
        }
        in_order
    }

    /// The block of the clock that the rule's keys share, which this closes.
    #[inline(always)]
    pub(super) fn shared_clock(&mut self) -> BlockRef {
        self.cascade.close_clock(self.rule);
        self.cascade.state.rules[self.rule].shared_clock_block()
    }
}

impl<A: Default> Cascade<'_, A> {
    #[inline(always)]
    fn close_clock(&mut self, rule: usize) {
        let state = &mut self.state.rules[rule];
        if let Some(in_order) = state.in_order.take() {
            let (block, layout) = (state.shared_clock_block(), &self.program.set.rules()[rule].layout);
            state.event_time.pass_to(&Watermark::of(&block, layout), in_order.from);
        }
    }

    /// Ends a call of the engine.
    #[inline]
    pub fn end(mut self) {
        while let Some(rule) = self.state.opened_clocks.pop() {
            self.close_clock(rule);
        }
        self.state.resume_any_panic();
    }
}

impl RuleState {
    #[inline]
    pub(super) fn pass_open_clock_to(&mut self, time: EventTime) {
        self.in_order.iter_mut().for_each(|in_order| in_order.from = time);
    }

    /// There is always room for it. Its time is behind while the clock is open.
    #[inline(always)]
    pub(super) fn shared_clock_block(&mut self) -> BlockRef {
        let Self { store, shared_clock, .. } = self;
        store.get_if_ready(*shared_clock).unwrap_or_else(|| {
            std::hint::cold_path();
            let block =
                store.find(EventClock::SHARED_KEY).unwrap_or_else(|| store.insert(EventClock::SHARED_KEY));
            *shared_clock = block.handle;
            block
        })
    }
}
