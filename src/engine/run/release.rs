//! Moving an event clock up to its watermark. The held messages and the timers on the way run, in the order of their times.
//!
//! The watermark rises first. So a message that re-enters the rule meanwhile is late, or is dealt with by a call of its own,
//! and one call has only so much to do.

use std::fmt;
use std::sync::Arc;

use jackfield_limits::{OWED_FIRINGS, OWED_FIRINGS_IN_ALL};
use jackfield_runtime_abi::state::HeldMessage;
use jackfield_runtime_abi::{Entry, EventTime, Message, Now, Source};

use super::apart::Run;
use super::engine_state::EngineState;
use super::frame::{Frame, STEPS_FOR_A_RUN};
use super::spares::SpareContext;
use crate::engine::log::incident::Kind;
use crate::engine::state::page::BlockRef;
use crate::engine::state::timer::Deadline;
use crate::engine::time::timers::Timers;
use crate::engine::time::watermark::Watermark;
use crate::program::{EventClock, Recurrence, TimeOptions};

impl<'c, A: Default> Frame<'_, 'c, A> {
    #[inline]
    pub(super) fn event_clock(&self) -> &'c EventClock {
        self.layout().event_clock.as_ref().expect("the rule has `:time`")
    }

    /// Adds a line to the rule's steps, if it shows them.
    #[inline(always)]
    pub(super) fn show(&mut self, options: &TimeOptions, line: fmt::Arguments<'_>) {
        if options.shows_steps {
            let (depth, step) = (self.depth(), line.to_string().into_bytes());
            self.cascade.report(Kind::Stepped { depth, step, value: Vec::new() }, 1);
        }
    }

    /// Runs all that is due by `level`, which the watermark has reached. Says whether there was anything.
    #[inline(always)]
    pub(super) fn release(&mut self, clock: &Watermark<'_>, level: EventTime) -> bool {
        self.cascade.state.rules[self.rule].event_time.note_watermark(level);
        let is_any_due = self.is_any_due(clock, level);
        if is_any_due {
            self.run_all_due(clock, level);
        }
        is_any_due
    }

    #[inline(always)]
    pub(super) fn is_any_due(&mut self, clock: &Watermark<'_>, level: EventTime) -> bool {
        let timers = &mut self.cascade.state.timers;
        clock.first_held().is_some_and(|first| first <= level)
            || timers
                .first_on_event_clock(self.rule, clock.block, clock.layout)
                .is_some_and(|first| first.due <= level.ms)
    }

    #[inline(never)]
    fn run_all_due(&mut self, clock: &Watermark<'_>, level: EventTime) {
        let (layout, mut periods_made_up, state) = (clock.layout, 0, &mut *self.cascade.state);
        // The releases that this one leads to share its limit on periods, or the limits would multiply.
        let (is_nested, reentries) =
            (std::mem::replace(&mut state.work.is_releasing, true), state.work.reentries);
        // Each key and each held message can have armed each timer once.
        let (mut armers, mut one_shots, mut rearmed) = (state.rules[self.rule].store.keys(), 0, 0);
        if !is_nested {
            state.event_firing.periods_made_up = 0;
        }
        while !self.cascade.state.has_delivery_panicked() {
            // Many windows that each re-enter once are no cycle. Within a re-entry, their steps still add up.
            self.cascade.state.work.reentries = reentries;
            let holds_any = self.cascade.state.rules[self.rule].event_time.held > 0;
            let next_held = holds_any.then(|| clock.first_held()).flatten().filter(|&first| first <= level);
            let horizon_ms = next_held.unwrap_or(level).ms;
            let next_timer =
                self.cascade.state.timers.first_on_event_clock(self.rule, clock.block, clock.layout);
            if let Some(deadline) = next_timer.filter(|first| first.due <= horizon_ms) {
                let slot = &layout.timers[deadline.timer as usize];
                // C code can repeat a timer that is meant to fire once, by arming it as it fires.
                one_shots += usize::from(slot.recurrence == Recurrence::Once);
                if slot.recurrence == Recurrence::Once
                    && slot.closing.is_none()
                    && one_shots > armers * layout.timers.len()
                {
                    rearmed += 1;
                    self.cascade.state.event_firing.periods_made_up += 1;
                    if rearmed > OWED_FIRINGS
                        || self.cascade.state.event_firing.periods_made_up > OWED_FIRINGS_IN_ALL
                    {
                        self.put_off(deadline, horizon_ms + 1);
                        continue;
                    }
                }
                let firing = &mut self.cascade.state.event_firing;
                (firing.now, firing.horizon_ms) = (Now::at(deadline.due), horizon_ms);
                periods_made_up += u64::from(slot.recurrence == Recurrence::Repeating);
                self.fire_on_event_time(deadline);
                continue;
            }
            let Some(message) = next_held.and_then(|_| clock.held().pop()) else { break };
            self.afresh(|frame| frame.run_held(clock, &message));
            clock.held().recycle(message);
            armers += 1;
        }
        self.cascade.state.work.is_releasing = is_nested;
        // Unlike the rest, these were not paid for by the messages that came before.
        self.cascade.state.work.reentered_steps +=
            if self.depth() > 0 { periods_made_up * STEPS_FOR_A_RUN } else { 0 };
        self.recount_heap(clock.block);
    }

    /// Takes the clock's first deadline, and gives its block if the timer is really due.
    #[inline(always)]
    fn take_due(&mut self, deadline: Deadline) -> Option<BlockRef> {
        let (layout, EngineState { rules, timers, .. }) = (self.layout(), &mut *self.cascade.state);
        let block = rules[self.rule].store.get(deadline.block);
        let is_due = timers.take_on_event_clock(deadline, block.as_ref(), layout);
        block.filter(|_| is_due)
    }

    #[cold]
    fn put_off(&mut self, deadline: Deadline, due_ms: i64) {
        if let Some(block) = self.take_due(deadline) {
            let (layout, EngineState { rules, timers, .. }) = (self.layout(), &mut *self.cascade.state);
            timers.set(self.rule, &block, layout, deadline.timer as usize, Some(due_ms));
            rules[self.rule].counts.skipped_firings += 1;
        }
    }

    /// The firing is the cause of what it gives out, and so that is the same whichever message moved the clock.
    /// But a key that has gone idle forgets its clock, and so may fire twice for one deadline.
    fn fire_on_event_time(&mut self, deadline: Deadline) {
        let Some(block) = &self.take_due(deadline) else { return };
        let outer = self.cascade.cause;
        if self.depth() == 0 && self.layout().idle.is_none() {
            self.cascade.begin_firing(deadline, block, true);
        }
        self.afresh(|frame| frame.run_timer(block, deadline.timer as usize, None, Now::at(deadline.due)));
        self.cascade.cause = outer;
    }

    fn run_held(&mut self, clock: &Watermark<'_>, held: &HeldMessage) {
        let (parts, EventClock { options, has_other_state, .. }) = (held.parts(), clock.places);
        let rule = &mut self.cascade.state.rules[self.rule];
        rule.event_time.held -= 1;
        // It was let in, so it is not turned away now.
        let of_key = (options.is_shared && *has_other_state)
            .then(|| rule.store.find(parts.key).unwrap_or_else(|| rule.store.insert(parts.key)));
        of_key.iter().for_each(|block| self.note_release(block));
        let block = if options.is_shared { of_key.as_ref() } else { Some(clock.block) };
        if options.shows_steps {
            let [subject, payload] = [parts.subject, parts.payload].map(String::from_utf8_lossy);
            let title = self.cascade.program.set.title(self.rule);
            self.show(options, format_args!("{title} runs the held {subject}|{payload}, at {}", held.time));
        }

        let mut spare = self.cascade.state.spares.lend_context();
        let SpareContext { context, held_envelope, .. } = &mut *spare;
        let is_same = held
            .envelope
            .as_ref()
            .zip(held_envelope.as_ref())
            .is_some_and(|(new, old)| Arc::ptr_eq(new, old));
        if options.reads_envelope && !is_same {
            context.set_envelope(held.envelope.as_deref().unwrap_or_default());
            held_envelope.clone_from(&held.envelope);
        }
        let [kind, name] =
            [parts.source_kind, parts.source_name].map(|text| str::from_utf8(text).unwrap_or_default());
        let source =
            &Source { kind, name: Some(name).filter(|name| !name.is_empty()), ..*self.cascade.batch.source };
        let message =
            Message { subject: parts.subject, payload: parts.payload, headers: parts.headers, source };
        self.run_apart(
            context,
            Run { entry: Entry::Message, message, key: parts.key, block, now: Now::at(held.time.ms) },
        );
        self.cascade.state.spares.take_back_context(spare);
    }

    /// Under a shared clock, a key can go idle only once the last of its held messages has run.
    fn note_release(&mut self, block: &BlockRef) {
        let (layout, held) = (self.layout(), &block.block().words[self.event_clock().held_for_key as usize]);
        held.update(|count| count.saturating_sub(1));
        if let Some(idle) = layout
            .idle
            .filter(|idle| held.get() == 0 && Timers::deadline(block, layout, idle.timer).is_none())
        {
            let EngineState { timers, clock, .. } = self.cascade.state;
            let due_ms = Timers::last_message(block, idle).unwrap_or(clock.now.steady_ms) + idle.after_ms;
            timers.set(self.rule, block, layout, idle.timer, Some(due_ms.max(clock.now.steady_ms)));
        }
    }

    /// Once the clock has had no message for `:quiet-ms`, its watermark keeps step with the server's time.
    /// Gives the time of the last message on each of the two clocks, if it has risen so.
    #[inline(never)]
    pub(super) fn rise_if_quiet(&mut self, clock: &Watermark<'_>) -> Option<(i64, EventTime)> {
        let quiet = clock.layout.quiet?;
        let last_ms = Timers::last_message(clock.block, quiet)?;
        let silent_ms =
            Some(self.cascade.state.clock.now.steady_ms - last_ms).filter(|&ms| ms >= quiet.after_ms)?;
        let base = clock.newest.get()?.plus(-clock.places.options.lateness_ms);
        self.release(clock, clock.level.raise_to(base.plus(silent_ms)));
        Some((last_ms, base))
    }

    /// For the timer of `:quiet-ms`. It is armed again for when the watermark will reach whatever comes next.
    pub(super) fn pass_quiet_time(&mut self, clock: &Watermark<'_>, timer: usize) {
        let Some((last_ms, base)) = self.rise_if_quiet(clock) else { return };
        let (layout, first_held) = (clock.layout, clock.first_held());
        let EngineState { timers, clock: server, .. } = self.cascade.state;
        let first_timer = timers
            .first_on_event_clock(self.rule, clock.block, clock.layout)
            .map(|first| EventTime { ms: first.due, ns: 0 });
        let next = first_held.into_iter().chain(first_timer).min();
        // A re-entry may have ended the silence.
        if let Some(next) = next.filter(|_| Timers::deadline(clock.block, layout, timer).is_none()) {
            let (due_ms, now_ms) =
                (last_ms + next.ms - base.ms + i64::from(next.ns > base.ns), server.now.steady_ms);
            // A message would leave a distant deadline in the queue, so it is approached in steps that double.
            timers.set(
                self.rule,
                clock.block,
                layout,
                timer,
                Some(due_ms.min(2 * now_ms - last_ms).max(now_ms + 1)),
            );
        }
    }
}
