//! Taking a message into a rule that has `:time`. It is late, or it is held, or it runs at once.

use std::cell::Cell;
use std::sync::Arc;

use jackfield_runtime_abi::state::{Block, HeldParts};
use jackfield_runtime_abi::{Entry, EventTime, MessageContext, Now, TimeRange, Timed};

use super::engine_state::{EngineState, RuleState};
use super::frame::Frame;
use crate::engine::code::RuleCode;
use crate::engine::log::incident::Kind;
use crate::engine::state::page::{BlockHandle, BlockRef};
use crate::engine::time::watermark::Watermark;
use crate::program::{EventClock, Keying};

/// Gives what a held item keeps of the message that it came in.
pub(super) type Envelope<'a> = &'a dyn Fn() -> Arc<[u8]>;

/// A message whose key and time are known.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub key: &'a [u8],
    pub time: EventTime,
    pub envelope: Option<Envelope<'a>>,
}

impl<'f, A: Default> Frame<'f, '_, A> {
    /// There is an `envelope` if this is an item, and the rule reads that.
    #[inline(never)]
    pub(super) fn admit(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        bound: &Cell<BlockHandle>,
        envelope: Option<Envelope<'_>>,
    ) {
        let mut block = self.cascade.state.rules[self.rule].store.get_if_ready(bound.get());
        let mut key = self.subject;
        if code.keying != Keying::Subject || block.is_none() {
            let Some(found) = self.key_and_block(cx, code, block) else { return };
            (key, block) = found;
        }
        let time = match &block {
            Some(block) if code.may_run_at_once => self.run_if_in_order(cx, code, block),
            _ => self.time_of_message(cx, code),
        };
        if let Some(time) = time {
            self.admit_at(cx, code, bound, Arrival { key, time, envelope });
        }
    }

    /// The message's key, unless the rule skips it, and the block that it could run on at once. None is made.
    #[inline(never)]
    fn key_and_block(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        bound: Option<BlockRef>,
    ) -> Option<(&'f [u8], Option<BlockRef>)> {
        let key = match code.keying {
            Keying::Subject => self.subject,
            _ => {
                self.key(cx, code, bound.as_ref()).map_err(|failure| self.report_failure(failure)).ok()??
            }
        };
        cx.set_key(key);
        let EventClock { options, has_other_state, .. } = self.event_clock();
        let block = match code.keying {
            _ if !code.may_run_at_once => None,
            _ if options.is_shared && !has_other_state => {
                Some(self.cascade.state.rules[self.rule].shared_clock_block())
            }
            Keying::OfMessage => self.cascade.state.rules[self.rule].store.find(key),
            _ => bound,
        };
        Some((key, block))
    }

    #[inline(never)]
    fn time_of_message(&mut self, cx: &mut MessageContext<'f>, code: &RuleCode) -> Option<EventTime> {
        cx.ask_for_time(&TimeRange::EMPTY);
        let is_sound = self.run(cx, code, self.cascade.program.blank_state());
        self.time_given(cx.take_time(), is_sound)
    }

    #[inline]
    pub(super) fn time_given(&mut self, timed: Timed, is_sound: bool) -> Option<EventTime> {
        let Timed::Gave(time) = timed else {
            self.cascade.state.rules[self.rule].counts.without_time += u64::from(is_sound);
            return None;
        };
        Some(time)
    }

    #[inline(never)]
    pub(super) fn admit_at(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        bound: &Cell<BlockHandle>,
        arrival: Arrival<'_>,
    ) {
        let (layout, event_clock, Arrival { key, time, .. }) = (self.layout(), self.event_clock(), arrival);
        let known = self.cascade.state.rules[self.rule].store.get_if_ready(bound.get());
        let (options, now) = (&event_clock.options, self.cascade.state.clock.now);
        if options.max_ahead_ms.is_some_and(|most| time > EventTime { ms: now.wall_ms + most, ns: 0 }) {
            self.show(options, format_args!("  late: {time} is too far ahead of the server's clock"));
            return self.refuse_as_late(cx, code, key);
        }
        if !options.is_shared {
            let Some(block) = &known.or_else(|| self.claim_state(code, bound, key)) else { return };
            let clock = &Watermark::of(block, layout);
            if self.is_on_time(cx, code, clock, &arrival) {
                self.hold_or_run(cx, code, clock, Some(block), &arrival);
            }
            return;
        }
        let shared = self.shared_clock();
        let clock = &Watermark::of(&shared, layout);
        if !self.is_on_time(cx, code, clock, &arrival) {
            return;
        }
        if !event_clock.has_other_state {
            self.hold_or_run(cx, code, clock, None, &arrival);
        } else if let Some(block) = &known.or_else(|| self.claim_state(code, bound, key)) {
            self.hold_or_run(cx, code, clock, Some(block), &arrival);
        } else {
            // What it releases may be all that is in the way of later keys.
            self.release(clock, clock.advance_for(time));
        }
    }

    /// If it is not, it has been dealt with.
    #[inline]
    fn is_on_time(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        clock: &Watermark<'_>,
        arrival: &Arrival<'_>,
    ) -> bool {
        let time = arrival.time;
        if clock.layout.quiet.is_some() {
            self.rise_if_quiet(clock);
        }
        let Some(level) = clock.level.get().filter(|&level| time < level) else {
            return true;
        };
        self.show(&clock.places.options, format_args!("  late: {time} is behind the watermark, {level}"));
        self.refuse_as_late(cx, code, arrival.key);
        false
    }

    #[cold]
    fn refuse_as_late(&mut self, cx: &mut MessageContext<'f>, code: &RuleCode, key: &[u8]) {
        let RuleState { counts, store, .. } = &mut self.cascade.state.rules[self.rule];
        counts.late += 1;
        if let Some(block) = store.find(key) {
            self.keep_alive(&block);
        }
        if self.event_clock().options.publishes_late {
            cx.set_entry(Entry::Late);
            self.run(cx, code, self.cascade.program.blank_state());
            cx.set_entry(Entry::Message);
        }
    }

    /// `block` is the state of the message's key, if the rule has any. It is the clock's unless that is shared.
    #[inline(always)]
    fn hold_or_run(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        clock: &Watermark<'_>,
        block: Option<&BlockRef>,
        arrival: &Arrival<'_>,
    ) {
        let (layout, options, time) = (clock.layout, &clock.places.options, arrival.time);
        let level = clock.advance_for(time);
        block.into_iter().for_each(|block| self.keep_alive(block));
        if let Some(quiet) = layout.quiet {
            let EngineState { timers, clock: server, .. } = self.cascade.state;
            timers.keep_alive(self.rule, clock.block, layout, quiet, server.now.steady_ms);
        }
        if time > level {
            self.show(options, format_args!("  held: {time} is ahead of the watermark, {level}"));
            return self.hold_and_release(cx, clock, block, arrival, level);
        }
        // The watermark passes it after an edit of the lateness, and may do so in a re-entry. It must keep its turn.
        if (time < level || code.is_reentrant && self.is_any_due(clock, level))
            && self.hold(cx, clock, block, arrival)
        {
            self.release(clock, level);
            return;
        }
        // Nothing is copied: once all that comes before it has run, it runs where it is.
        if self.release(clock, level) && options.shows_steps {
            self.show(
                options,
                format_args!("{} goes on with the message", self.cascade.program.set.title(self.rule)),
            );
        }
        cx.set_now(Now::at(time.ms));
        match block {
            Some(block) => {
                self.note_subject(block);
                self.run_on_state(cx, code, block);
            }
            None => _ = self.run(cx, code, Block::default()),
        }
        cx.set_now(self.cascade.state.clock.now);
    }

    /// With no room, it tries again after the release. A refused message still moves the clock, or none would ever leave.
    #[inline(never)]
    fn hold_and_release(
        &mut self,
        cx: &MessageContext<'f>,
        clock: &Watermark<'_>,
        block: Option<&BlockRef>,
        arrival: &Arrival<'_>,
        level: EventTime,
    ) {
        let is_held = self.hold(cx, clock, block, arrival);
        self.release(clock, level);
        if !is_held && !self.hold(cx, clock, block, arrival) {
            let EngineState { rules, memory, .. } = self.cascade.state;
            rules[self.rule].counts.refused_keys += 1;
            let (ordinal, limit) = (rules[self.rule].counts.refused_keys, memory.limit.get());
            self.cascade.report(Kind::HoldRefused { rule: self.rule, limit }, ordinal);
        }
    }

    /// Says whether there was room.
    fn hold(
        &mut self,
        cx: &MessageContext<'f>,
        clock: &Watermark<'_>,
        block: Option<&BlockRef>,
        arrival: &Arrival<'_>,
    ) -> bool {
        let (message, event_clock) = (cx.message(), clock.places);
        let parts = HeldParts {
            key: arrival.key,
            subject: message.subject,
            headers: message.headers,
            payload: message.payload,
            source_kind: message.source.kind.as_bytes(),
            source_name: message.source.name.unwrap_or_default().as_bytes(),
        };
        let RuleState { store, event_time, .. } = &mut self.cascade.state.rules[self.rule];
        if !store.can_take(parts.weight()) {
            return false;
        }
        clock.held().push(arrival.time, parts, arrival.envelope.map(|keep| keep()).as_ref());
        store.recount_heap(clock.block);
        event_time.held += 1;
        if let Some(block) = block.filter(|_| event_clock.options.is_shared) {
            block.block().words[event_clock.held_for_key as usize].update(|count| count.saturating_add(1));
        }
        true
    }
}
