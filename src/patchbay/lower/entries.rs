//! The ways into a rule's function: for a message, for one of its options, or for a timer.

use jackfield_jit::ir::{Label, Primitive, Var};
use jackfield_runtime_abi::state::Span as Window;
use jackfield_runtime_abi::{Entry, Field, Tag, TimeUnit, functions};

use super::steps::Role;
use super::{Lowering, Purpose};
use crate::patchbay::tree::{Call, Expr, Form, Timing};
use crate::program::{Clock, Part, Period, Recurrence, SlotId, TimeOptions, Trigger};

/// The calls whose values can only be tested for truth, or become that of `expr`.
fn final_calls(expr: &Expr) -> Vec<&Call> {
    match &expr.form {
        Form::Call(call) if !call.properties.is_control_flow => vec![call],
        Form::Call(call) => call.arguments[call.properties.bindings..].iter().flat_map(final_calls).collect(),
        Form::Thread(stages) => stages.last().map(final_calls).unwrap_or_default(),
        _ => Vec::new(),
    }
}

impl<'r> Lowering<'r> {
    pub(super) fn whole_rule(&mut self) {
        let (rule, on_message) = (self.rule, self.ir.label());
        if let Some(time) = &rule.time {
            self.layout
                .claim_event_clock(TimeOptions { shows_steps: self.shown_sources.is_some(), ..time.options });
        }
        let start = self.ir.enter(on_message);
        rule.trigger.period().into_iter().for_each(|period| self.keep_period(period));
        if rule.key.is_none() && rule.time.is_none() {
            self.announce(&self.heading.clone());
        }
        self.with_document(|lowering| {
            rule.time.iter().for_each(|time| lowering.give_time_if_asked(time));
            lowering.body();
        });

        let mut options = Vec::new();
        options.extend(rule.time.as_ref().map(|_| (Entry::Time, self.time_entry(on_message))));
        options.extend(rule.key.as_ref().map(|key| (Entry::Key, self.key_entry(key))));
        let late = rule.time.as_ref().and_then(|time| time.late.as_ref());
        options.extend(late.map(|subject| (Entry::Late, self.late_entry(subject))));
        self.ir.enter(start);
        self.dispatch(&options, on_message);
    }

    /// A reset comes first, but is lowered last, when the body's slots are known.
    fn body(&mut self) {
        let (rule, body) = (self.rule, self.ir.label());
        let before = self.ir.enter(body);
        self.discard(&rule.body);
        self.ir.leave();
        let first = rule.reset.map_or(body, |days| self.reset_before(body, days));
        self.ir.enter(before);
        self.ir.jump(first);
    }

    /// Goes on in a new block, which nothing leads to yet.
    fn new_entry(&mut self) -> Label {
        let label = self.ir.label();
        self.ir.enter(label);
        label
    }

    /// It gives the key as its result, or no result to skip the message.
    fn key_entry(&mut self, key: &Expr) -> Label {
        let (entry, skip) = (self.new_entry(), self.ir.label());
        self.announce(&self.heading.clone());
        self.with_document(|lowering| {
            let value = lowering.present_as(Role::Key, key, skip);
            let text = lowering.canonical_text(value);
            lowering.ir.perform(&functions::SET_RESULT, &[text]);
        });
        entry
    }

    /// It shares the message's own way in, so that one check of the payload serves for both.
    fn time_entry(&mut self, on_message: Label) -> Label {
        let entry = self.new_entry();
        if self.rule.key.is_none() {
            self.announce(&self.heading.clone());
        }
        self.ir.jump(on_message);
        entry
    }

    /// The run ends there if there is no time, or if the host has anything to do before the body runs.
    fn give_time_if_asked(&mut self, time: &'r Timing) {
        let (body, end, code) = (self.ir.label(), self.ir.label(), self.ir.get(Field::Timer));
        let is_asked = self.ir.with_int(Primitive::IntEq, code, Entry::Time.code());
        self.ir.jump_unless(is_asked, body);
        final_calls(&time.expr).into_iter().for_each(|call| self.note_purpose(call, Purpose::Time));
        let value = self.present_as(Role::Time, &time.expr, end);
        let arguments = [self.tagged(value), self.ir.int(time.unit as i64)];
        if time.unit == TimeUnit::Milliseconds && self.rule.format.is_some() {
            self.go_on_if_in_order(arguments[0], body);
        }
        let goes_on = self.ir.call(&functions::SET_TIME, &arguments);
        self.ir.branch(goes_on, body, end);
        self.ir.enter(body);
    }

    /// Does what `set_time` would for an integer of milliseconds that is in order, and goes to `body`. Declines all else.
    fn go_on_if_in_order(&mut self, time: Var, body: Label) {
        let (other, ir) = (self.ir.cold_label(), &mut self.ir);
        let (is_integer, ms) = (ir.has_tag(Tag::Int, time), ir.unbox(Tag::Int, time));
        ir.jump_unless(is_integer, other);
        let [from_ms, from_ns, until_ms] =
            [Field::InOrderFromMs, Field::InOrderFromNs, Field::InOrderUntilMs].map(|field| ir.get(field));
        for (primitive, left, right) in [
            (Primitive::IntLt, ms, from_ms),
            (Primitive::IntLe, until_ms, ms),
            (Primitive::IntNe, from_ns, ir.int(0)),
        ] {
            let declines = ir.binary(primitive, left, right);
            ir.jump_if(declines, other);
        }
        [Field::SteadyMs, Field::WallMs, Field::InOrderFromMs]
            .into_iter()
            .for_each(|field| ir.set(field, ms));
        let entry = ir.int(Entry::MESSAGE_CODE);
        ir.set(Field::Timer, entry);
        ir.jump(body);
        ir.enter(other);
    }

    fn late_entry(&mut self, subject: &Expr) -> Label {
        let entry = self.new_entry();
        self.with_document(|lowering| {
            let (destination, payload) = (lowering.destination(subject, None), lowering.payload());
            lowering.emit(destination, payload, None);
        });
        entry
    }

    /// Gives an `every` rule the timer that runs it, and arms it for the next period.
    fn keep_period(&mut self, period: Period) {
        let (id, clock) = match period {
            Period::Interval(ms) => {
                (SlotId { window: Some(Window::Ms(ms)), ..SlotId::only("every") }, Clock::Steady)
            }
            Period::Aligned(_) | Period::Daily(_) => (SlotId::only(period.to_string()), Clock::Wall),
        };
        let slot = self.layout.claim_slot(id, &[("timer", Part::Timer(clock, Recurrence::Repeating))]);
        debug_assert_eq!(self.layout.use_slot(slot, None)[0].timer, Some(Trigger::TIMER));
        let arguments = [self.ir.int(Trigger::TIMER as i64), self.ir.int(period.usual_length())];
        self.ir.perform(&functions::REPEAT_TIMER, &arguments);
    }

    /// Ends the first block. A message, and the end of a period, go to `on_message`.
    fn dispatch(&mut self, options: &[(Entry, Label)], on_message: Label) {
        let timers = self.timer_entries.iter().map(|&(timer, label)| (Entry::Timer(timer), label));
        let (others, code): (Vec<_>, _) =
            (options.iter().copied().chain(timers).collect(), self.ir.get(Field::Timer));
        // A rule with `:time` is mostly entered for that, which comes first.
        if others.len() > 1 && self.rule.time.is_none() {
            let is_message = self.ir.with_int(Primitive::IntEq, code, Entry::MESSAGE_CODE);
            self.ir.jump_if(is_message, on_message);
        }
        for (entry, label) in others {
            let is_this = self.ir.with_int(Primitive::IntEq, code, entry.code());
            self.ir.jump_if(is_this, label);
        }
        self.ir.jump(on_message);
    }
}
