//! What a running rule asks of the engine: to publish, to set timers, and to count and report.
//!
//! If a rule is re-entrant, every rule that matches what it publishes runs to its end before it takes its next step.

use std::cell::Cell;

use jackfield_jit::ir::Site;
use jackfield_limits::{CASCADE_REENTRIES, CASCADE_STEPS, DROPS_REPORTED, REENTRY_DEPTH};
use jackfield_runtime_abi::exception::{Category, Exception};
use jackfield_runtime_abi::number::NumberBuffer;
use jackfield_runtime_abi::{
    Budget, Fault, Host, Message, Now, Payload, Position, Question, Schedule, Source, Status, subject,
};

use super::engine_state::EngineState;
use super::frame::Frame;
use crate::engine::log::incident::Kind;
use crate::engine::log::{Cause, Event, Note};
use crate::engine::routes::{Destination, RouteHandle};
use crate::engine::state::errors::ErrorSite;
use crate::engine::state::page::BlockRef;
use crate::engine::time::timers::{Timers, on_steady_clock};
use crate::program::{Clock, Queue, Rule, Trigger};

#[cold]
fn too_large(size: usize, most: usize) -> Fault {
    Fault::new(Status::Limit, format_args!("a payload of {size} bytes is over the limit of {most}"))
}

impl<A: Default> Frame<'_, '_, A> {
    /// A re-entered rule's entries are put down to the rule that the event itself set off.
    #[inline]
    pub(super) fn cause(&self) -> Cause {
        let rule = if self.depth() == 0 { self.rule as u32 } else { self.cascade.cause.rule };
        self.cascade.cause.by_rule(rule)
    }

    #[inline]
    pub(super) fn depth(&self) -> usize {
        REENTRY_DEPTH - self.deeper.len()
    }

    #[inline]
    fn port(&self, port: usize) -> Option<&Cell<RouteHandle>> {
        self.binding.or_else(|| self.binding_at(self.series?))?.ports.get(port)
    }

    /// Where a port leads, if the rule has published there for this subject and the route is still good.
    #[inline]
    fn follow_port(&mut self, port: usize) -> Option<Destination> {
        let handle = self.port(port)?.get();
        self.cascade.state.routes.follow(handle)
    }

    #[inline(always)]
    fn emit(&mut self, destination: Destination, payload: Payload<'_>) -> Result<(), Fault> {
        let program = self.cascade.program;
        if let Payload::Bytes(bytes) = payload
            && bytes.len() > program.max_payload
        {
            return Err(too_large(bytes.len(), program.max_payload));
        }
        if program.code[self.rule].is_reentrant {
            return self.emit_and_reenter(destination, payload);
        }
        self.cascade.add_published(self.rule, self.cause(), destination, b"", payload)
    }

    #[inline(never)]
    fn emit_and_reenter(&mut self, destination: Destination, payload: Payload<'_>) -> Result<(), Fault> {
        self.reenter(destination, b"", payload)
    }

    /// Logs an emission, and runs the rules that match it.
    #[inline(always)]
    fn reenter(
        &mut self,
        destination: Destination,
        headers: &[u8],
        payload: Payload<'_>,
    ) -> Result<(), Fault> {
        let cause = self.cause();
        self.cascade.cause = cause;
        let (rule, EngineState { routes, rules, work, clock, .. }) = (self.rule, &mut *self.cascade.state);
        let Some((context, deeper)) = self.deeper.split_first_mut() else {
            rules[rule].counts.dropped += 1;
            let ordinal = rules[rule].counts.dropped;
            if ordinal <= DROPS_REPORTED || ordinal.is_power_of_two() {
                let subject = routes[destination.id].subject.to_vec();
                self.cascade.report(Kind::TooDeep { rule, subject }, ordinal);
            }
            return Ok(());
        };
        let Some(bindings) = routes[destination.id].bindings.clone() else {
            return self.cascade.add_published(rule, cause, destination, headers, payload);
        };
        let subject = &*self.arena.copy(&routes[destination.id].subject)?;
        if work.reentries == CASCADE_REENTRIES {
            let message =
                format_args!("one message re-entered the rules {CASCADE_REENTRIES} times; break the cycle");
            return Err(Fault::new(Status::Limit, message));
        }
        if work.reentered_steps > CASCADE_STEPS {
            let message =
                format_args!("one message's re-entries took {CASCADE_STEPS} steps; break the cycle");
            return Err(Fault::new(Status::Limit, message));
        }
        // Each rule that it reaches may read all of the payload.
        let reading = if let Payload::Bytes(bytes) = payload { bytes.len() as u64 / 16 } else { 0 };
        work.reentries += 1;
        work.steps += reading;
        work.reentered_steps += reading;

        // The canonical form reads back as the same number, but for the sign of zero.
        let number = if let Payload::Number(number) = payload { Some(number + 0.0) } else { None };
        let (now, mut buffer) = (clock.now, NumberBuffer::default());
        let payload = payload.format(&mut buffer);
        self.cascade.add_published(rule, cause, destination, headers, Payload::Bytes(payload))?;
        let message = Message { subject, payload, headers, source: self.cascade.batch.source };
        let mut cx =
            context.for_message(&message, number.filter(|number| number.is_finite()), now, self.arena);
        let steps = Frame::new(self.cascade, self.arena, deeper, subject).run_rules(&mut cx, &bindings);
        self.cascade.state.work.reentered_steps += steps;
        Ok(())
    }

    /// Only the rules of the request itself have one, and not those that they re-enter.
    fn reply_subject(&mut self) -> Option<&[u8]> {
        let (Event::Message(index), 0, false) =
            (self.cascade.cause.event(), self.depth(), self.cascade.state.is_apart)
        else {
            return None;
        };
        let (batch, index) = (self.cascade.batch, usize::from(index));
        let reply = Some(batch.messages[index].reply).filter(|reply| !reply.is_empty())?;
        if batch.routed[index].withholds_reply || subject::flaw(reply).is_some() {
            self.cascade.note(self.cause(), Note::ReplyWithheld);
            return None;
        }
        Some(reply)
    }

    /// The next deadline of a repeating timer that is firing.
    fn next_firing(&mut self, timer: usize, period_ms: i64) -> i64 {
        let Rule { layout, trigger, .. } = &self.cascade.program.set.rules()[self.rule];
        let EngineState { clock, event_firing, .. } = self.cascade.state;
        let next = match trigger.period().filter(|_| timer == Trigger::TIMER) {
            Some(period) => clock.next_period(period),
            None if layout.timers[timer].queue == Queue::Server => clock.next_firing(period_ms, false),
            None => event_firing.next_firing(period_ms, false),
        };
        self.cascade.state.rules[self.rule].counts.skipped_firings += next.missed + next.given_up;
        if next.given_up > 0 {
            self.cascade.report(Kind::FiringsSkipped { rule: self.rule, firings: next.given_up }, 1);
        }
        next.due_ms
    }

    /// The running key's block, if it has such a timer.
    #[inline(always)]
    fn block_with_timer(&self, timer: usize) -> Result<BlockRef, Fault> {
        let block = self.cascade.state.rules[self.rule]
            .store
            .peek(self.block)
            .filter(|_| timer < self.layout().timers.len());
        block.ok_or_else(|| Fault::new(Status::BadSlot, format_args!("the rule has no timer {timer}")))
    }
}

impl<A: Default> Host for Frame<'_, '_, A> {
    fn publish(&mut self, port: Option<usize>, subject: &[u8], payload: Payload<'_>) -> Result<(), Fault> {
        let routes = &mut self.cascade.state.routes;
        let id = routes.resolve(subject).expect("a publishable subject is routable");
        let handle = routes.handle(id);
        if let Some(port) = port.and_then(|port| self.port(port)) {
            port.set(handle);
        }
        self.emit(self.cascade.state.routes[id].destination(id), payload)
    }

    fn publish_with_headers(
        &mut self,
        subject: &[u8],
        headers: &[u8],
        payload: Payload<'_>,
    ) -> Result<(), Fault> {
        let (program, mut buffer) = (self.cascade.program, NumberBuffer::default());
        let payload = payload.format(&mut buffer);
        let (size, most) = (headers.len() + payload.len(), program.max_payload);
        if size > most {
            let message = format_args!("a payload and headers of {size} bytes are over the limit of {most}");
            return Err(Fault::new(Status::Limit, message));
        }
        let routes = &mut self.cascade.state.routes;
        let id = routes.resolve(subject).expect("a publishable subject is routable");
        let (destination, payload) = (routes[id].destination(id), Payload::Bytes(payload));
        if program.code[self.rule].is_reentrant {
            return self.reenter(destination, headers, payload);
        }
        self.cascade.add_published(self.rule, self.cause(), destination, headers, payload)
    }

    fn knows_port(&mut self, port: usize) -> bool {
        self.follow_port(port).is_some()
    }

    fn publish_to_port(&mut self, port: usize, payload: Payload<'_>) -> Result<bool, Fault> {
        match self.follow_port(port) {
            Some(destination) => self.emit(destination, payload).map(|()| true),
            None => Ok(false),
        }
    }

    /// It declines whatever would take a call, so that it saves no registers.
    fn offer_number(&mut self, port: usize, number: f64) -> bool {
        let Some(destination) = self.follow_port(port) else { return false };
        let is_simple = self.binding.is_none_or(|binding| !binding.is_reentrant)
            && !destination.is_cached
            && self.cascade.state.log.has_room();
        if is_simple {
            self.cascade.append(self.rule, self.cause(), destination, Payload::Number(number));
        }
        is_simple
    }

    fn move_to(&mut self, at: Position) {
        self.move_within_series(at);
    }

    fn offer_number_at(&mut self, at: Position, port: usize, number: f64) -> bool {
        self.offer_within_series(at, port, Payload::Number(number)).is_some()
    }

    fn offer_bytes_at(&mut self, at: Position, port: usize, bytes: &[u8]) -> bool {
        bytes.len() <= self.cascade.program.max_payload
            && self.offer_within_series(at, port, Payload::Bytes(bytes)).is_some()
    }

    fn may_go_on(&mut self) -> bool {
        self.may_series_go_on()
    }

    fn recount_state(&mut self) {
        self.recount_and_keep_alive();
    }

    fn schedule(&mut self, timer: usize, schedule: Schedule) -> Result<(), Fault> {
        let (rule, Rule { layout, trigger, .. }) = (self.rule, &self.cascade.program.set.rules()[self.rule]);
        let block = &self.block_with_timer(timer)?;
        let mut due = match schedule {
            Schedule::At(due) => Some(due),
            // No message can reach it now, so it would repeat itself for ever.
            Schedule::Repeat(_)
                if self.binding.is_none() && self.series.is_none() && !trigger.is_periodic() =>
            {
                None
            }
            Schedule::Repeat(period_ms) => Some(self.next_firing(timer, period_ms)),
            Schedule::Never => None,
        };
        let EngineState { timers, clock, rules, .. } = self.cascade.state;
        if layout.timers[timer].queue != Queue::Server {
            timers.set(rule, block, layout, timer, due);
            if let (Some(in_order), Some(due)) = (&mut rules[rule].in_order, due) {
                self.cascade.has_clock_changed |= in_order.end_by(due);
            }
            return Ok(());
        }
        let now = clock.now;
        if Timers::deadline(block, layout, timer).is_some_and(|due| due < now.steady_ms)
            && layout.timers[timer].clock == Clock::Steady
            && clock.history.is_none()
        {
            // The clock left this timer behind, and a message has reached it first.
            rules[rule].counts.skipped_firings += 1;
        }
        if let (Some(downtime), Some(due)) = (&clock.downtime, &mut due) {
            let delay_ms = on_steady_clock(layout.timers[timer].clock, *due, now) - now.steady_ms;
            *due += downtime.postponement(
                (rule, block.handle, timer),
                delay_ms,
                clock.horizon_ms - now.steady_ms,
            );
        }
        timers.set(rule, block, layout, timer, due);
        Ok(())
    }

    fn fire(&mut self, timer: usize, now: Now) -> Result<(), Fault> {
        self.block_with_timer(timer).map(|block| self.fire_early(&block, timer, now))
    }

    fn budget(&self) -> Budget {
        self.cascade.program.budget
    }

    fn count_exception(&mut self, Exception { kind, message, site }: Exception<'_>) {
        let (rule, EngineState { rules, recent_errors, clock, .. }) = (self.rule, &mut *self.cascade.state);
        let count = &mut rules[rule].counts.exceptions[kind as usize];
        *count += 1;
        let ordinal = *count;
        let site = ErrorSite::Raised(Site(site));
        recent_errors.note(rule, clock.now, self.subject, site, format_args!("{}: {message}", kind.name()));
        self.cascade.note(self.cause(), Note::Raised(kind));
        if kind.category() == Category::Delivery {
            let (subject, message) = (self.subject.to_vec(), message.to_owned());
            self.cascade.report(Kind::Undelivered { rule, subject, kind, message }, ordinal);
        }
    }

    fn block(&mut self, Exception { kind, message, .. }: Exception<'_>) -> Result<(), Fault> {
        // A held message has been acknowledged, and cannot be tried again.
        if self.cascade.batch.source.kind != Source::JETSTREAM || self.cascade.state.is_apart {
            return Ok(());
        }
        self.cascade.note(self.cause(), Note::Blocked);
        Err(Fault::new(Status::BadValue, format_args!("{} is answered with `block`: {message}", kind.name())))
    }

    fn max_payload(&self) -> usize {
        self.cascade.program.max_payload
    }

    fn answer(&mut self, question: Question<'_>) -> Option<&[u8]> {
        match question {
            Question::ReplySubject => self.reply_subject(),
            Question::LastValue(subject) => {
                self.cascade.state.cache.get(subject).map(|value| &value.payload[..])
            }
        }
    }

    fn show_step(&mut self, step: &[u8], value: Option<&[u8]>) {
        let (depth, value) = (self.depth(), value.unwrap_or_default().to_vec());
        self.cascade.report(Kind::Stepped { depth, step: step.to_vec(), value }, 1);
    }

    fn print(&mut self, label: &[u8], value: &[u8]) {
        let [subject, label, value] = [self.subject, label, value].map(<[u8]>::to_vec);
        self.cascade.report(Kind::Printed { subject, label, value }, 1);
    }
}
