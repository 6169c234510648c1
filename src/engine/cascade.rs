//! Running the rules for one message or firing, and the rules that their emissions re-enter.
//!
//! An emission is delivered at the moment it is made. If its rule is re-entrant, every rule that
//! matches it runs to completion before the emitting rule takes its next step.

use jackfield_jit::ir::Site;
use jackfield_jit::{Executable, Failure};
use jackfield_runtime_abi::exception::{Category, Exception};
use jackfield_runtime_abi::number::NumberBuffer;
use jackfield_runtime_abi::{
    ArenaFull, Budget, Context, Fault, Host, Invocation, Message, Payload, Question, Schedule, Source, Status,
};

use super::incident::{Incident, Kind};
use super::machine::{Tools, World};
use super::page::Lease;
use super::routes::{Binding, RouteId};
use super::timers::on_steady_clock;
use super::{Firing, Outlet, Rule, Trigger, periods};
use crate::limits::{CASCADE_REENTRIES, OWED_FIRINGS, REENTRY_DEPTH};

pub(super) struct Cascade<'a, O: Outlet> {
    pub tools: &'a Tools,
    pub world: &'a mut World<O>,
    pub depth: usize,
}

/// One rule as matched by one subject: a position among a route's bindings.
#[derive(Clone, Copy)]
struct Match {
    rule: usize,
    route: RouteId,
    binding: usize,
}

/// The binding of a timer whose subject its rule no longer matches, after an edit of the filter, or of a
/// rule that has no filter.
const UNBOUND: usize = usize::MAX;

/// Picks one message in 64, the first among them, and keeps in step with no pattern in the traffic.
#[inline]
fn is_timed(messages_before: u64) -> bool {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    messages_before.wrapping_mul(GOLDEN_RATIO) >> 58 == 0
}

/// What a function is run on.
#[derive(Clone, Copy)]
struct Occasion<'m> {
    message: &'m Message<'m>,
    key: &'m [u8],
    state: Option<&'m Lease>,
    timer: Option<usize>,
}

impl<'a, O: Outlet> Cascade<'a, O> {
    /// `number` is the payload's value, if that is known already.
    #[inline(never)]
    pub fn run_rules(&mut self, route: RouteId, message: &Message<'_>, number: Option<f64>) {
        self.tools.caches[self.depth].begin(number);
        for binding in 0..self.world.routes[route].bindings.len() {
            self.run_binding(route, binding, message);
        }
    }

    #[inline(always)]
    pub fn run_binding(&mut self, route: RouteId, binding: usize, message: &Message<'_>) {
        let rule = self.world.routes[route].bindings.as_slice()[binding].rule as usize;
        let stopwatch = self.tools.stopwatch.filter(|_| is_timed(self.world.rules[rule].counts.messages));
        let timing = stopwatch.map(|read| (read, read()));
        if let Err(failure) = self.run_rule(Match { rule, route, binding }, message) {
            self.report_failure(rule, message.subject, &failure);
        }
        if let Some((read, started)) = timing {
            let counts = &mut self.world.rules[rule].counts;
            counts.timed_runs += 1;
            counts.timed_nanos += (read() - started).as_nanos() as u64;
        }
    }

    #[inline(always)]
    fn run_rule(&mut self, matched: Match, message: &Message<'_>) -> Result<(), Failure> {
        let (rule, code) = (&self.tools.set.rules()[matched.rule], &self.tools.code[matched.rule]);
        self.world.rules[matched.rule].counts.messages += 1;
        let mut occasion = Occasion { message, key: message.subject, state: None, timer: None };
        if let Some(key_code) = &code.key {
            let Some(key) = self.invoke(key_code, matched, occasion)? else { return Ok(()) };
            occasion.key = key;
        }
        if rule.layout.is_empty() {
            return self.invoke(&code.body, matched, occasion).map(drop);
        }
        let Some(lease) = self.state_for(rule, matched, occasion.key) else {
            self.report_refusal(matched.rule, occasion.key);
            return Ok(());
        };
        if let Some(object) = rule.layout.latest_subject {
            lease.block().objects[object as usize].borrow_mut().set_text(message.subject);
        }
        if let Some(idle) = rule.layout.idle {
            self.world.timers.keep_alive(matched.rule, &lease, &rule.layout, idle, self.world.now.steady_ms);
        }
        if self.world.history.is_some() {
            return self.run_in_history(matched, message, occasion.key, &lease);
        }
        let outcome = self.invoke(&code.body, matched, Occasion { state: Some(&lease), ..occasion });
        if rule.layout.weight.is_some() {
            self.world.rules[matched.rule].store.weigh(&lease);
        }
        outcome.map(drop)
    }

    /// The end of [`Self::run_rule`], at a time that the key has not gone past.
    #[cold]
    #[inline(never)]
    fn run_in_history(
        &mut self,
        matched: Match,
        message: &Message<'_>,
        key: &[u8],
        lease: &Lease,
    ) -> Result<(), Failure> {
        let (rule, tools) = (matched.rule, self.tools);
        let (layout, clock) = (&tools.set.rules()[rule].layout, self.world.enter_time_of(rule, lease.handle));
        if let Some(idle) = layout.idle {
            self.world.timers.keep_alive(rule, lease, layout, idle, self.world.now.steady_ms);
        }
        let occasion = Occasion { message, key, state: Some(lease), timer: None };
        let outcome = self.invoke(&tools.code[rule].body, matched, occasion);
        self.world.now = clock;
        self.world.rules[rule].store.weigh(lease);
        outcome.map(drop)
    }

    /// The block of `key`, unless there is no room for it.
    #[inline(always)]
    fn state_for(&mut self, rule: &Rule, matched: Match, key: &[u8]) -> Option<Lease> {
        let store = &mut self.world.rules[matched.rule].store;
        let remembered = &mut self.world.routes[matched.route].bindings.as_mut_slice()[matched.binding].state;
        let mut handle = *remembered;
        loop {
            if let Some(lease) = store.get_if_ready(handle) {
                return Some(lease);
            }
            handle = store.ready(handle, key)?;
            if rule.key.is_none() {
                *remembered = handle;
            }
        }
    }

    pub fn run_timer(&mut self, rule: usize, lease: &Lease, timer: usize, deadline_ms: i64) {
        let Tools { set, code, arena, caches, .. } = self.tools;
        let key = &*lease.with_key(|key| arena.copy(key)).unwrap_or_default();
        let subject = match set.rules()[rule].layout.latest_subject {
            Some(object) => {
                arena.copy(lease.block().objects[object as usize].borrow().text()).unwrap_or_default()
            }
            None => key,
        };
        let routed = if set.rules()[rule].trigger.filter().is_some() { subject } else { periods::ROUTE };
        let Some(route) = self.world.routes.resolve(routed, set) else { return };
        let bindings = &self.world.routes[route].bindings;
        let binding =
            bindings.binary_search_by_key(&rule, |binding| binding.rule as usize).unwrap_or(UNBOUND);
        caches[self.depth].begin(None);
        let source = Source { is_replaying: self.world.history.is_some(), ..Source::CLIENT };
        let message = &Message { source: &source, ..Message::plain(subject, b"") };
        let now_ms = self.world.now.wall_ms;
        self.world.outlet.note_firing(Some(Firing { rule, timer, key, deadline_ms, now_ms }));
        let occasion = Occasion { message, key, state: Some(lease), timer: Some(timer) };
        if let Err(failure) = self.invoke(&code[rule].body, Match { rule, route, binding }, occasion) {
            self.report_failure(rule, subject, &failure);
        }
        self.world.outlet.note_firing(None);
    }

    /// Runs a function, and gives a copy of its result.
    #[inline(always)]
    fn invoke(
        &mut self,
        code: &Executable,
        matched: Match,
        occasion: Occasion<'_>,
    ) -> Result<Option<&'a [u8]>, Failure> {
        let Occasion { message, key, state, timer } = occasion;
        let (tools, now, depth) = (self.tools, self.world.now, self.depth);
        let cascade = Cascade { tools, world: self.world, depth };
        let mut host = Run { cascade, matched, subject: message.subject, source: message.source, state };
        let mut context = Context::new(Invocation {
            message: *message,
            key,
            timer,
            now,
            state: state.map(Lease::block).unwrap_or_default(),
            cache: &tools.caches[depth],
            arena: &tools.arena,
            host: &mut host,
        });
        let outcome = code.run(&mut context);
        let result = context.result().map(|result| tools.arena.copy(result).map(|copy| &*copy)).transpose();
        let suppressed = context.suppressed();
        self.world.rules[matched.rule].counts.suppressed += suppressed;
        outcome?;
        result.map_err(|full: ArenaFull| Failure { fault: full.into(), site: Site::default() })
    }

    #[cold]
    fn report_failure(&mut self, rule: usize, subject: &[u8], failure: &Failure) {
        let errors = &mut self.world.rules[rule].counts.errors;
        *errors += 1;
        let ordinal = *errors;
        let World { mishaps, now, .. } = self.world;
        mishaps.note(rule, *now, subject, Some(failure.site), format_args!("{}", failure.fault));
        self.report(Kind::Failed { rule, subject, failure }, ordinal);
    }

    #[cold]
    fn report_refusal(&mut self, rule: usize, key: &[u8]) {
        let refused = &mut self.world.rules[rule].counts.refused_keys;
        *refused += 1;
        let (ordinal, limit) = (*refused, self.world.room.limit.get());
        self.report(Kind::KeyRefused { rule, key, limit }, ordinal);
    }

    fn report(&mut self, kind: Kind<'_>, ordinal: u64) {
        let incident = Incident { rules: &self.tools.set, kind, ordinal };
        if let Some(transcript) = &mut self.world.transcript {
            transcript.record(format_args!("reported `{incident}`"));
        }
        self.world.outlet.report(&incident);
    }
}

/// The host of one running rule.
struct Run<'a, O: Outlet> {
    cascade: Cascade<'a, O>,
    matched: Match,
    subject: &'a [u8],
    source: &'a Source<'a>,
    state: Option<&'a Lease>,
}

impl<O: Outlet> Run<'_, O> {
    #[inline]
    fn binding(&mut self) -> Option<&mut Binding> {
        self.cascade.world.routes[self.matched.route].bindings.get_mut(self.matched.binding)
    }

    #[inline(always)]
    fn emit(&mut self, destination: RouteId, payload: Payload<'_>) -> Result<(), Fault> {
        if let Payload::Bytes(bytes) = payload
            && let most = self.max_payload()
            && bytes.len() > most
        {
            let message = format_args!("a payload of {} bytes is over the limit of {most}", bytes.len());
            return Err(Fault::new(Status::Limit, message));
        }
        if self.cascade.tools.set.rules()[self.matched.rule].is_reentrant {
            return self.emit_and_reenter(destination, payload);
        }
        self.deliver(destination, payload);
        Ok(())
    }

    #[inline(always)]
    fn deliver(&mut self, destination: RouteId, payload: Payload<'_>) {
        let World { routes, outlet, rules, transcript, stand_in, .. } = self.cascade.world;
        let route = &mut routes[destination];
        rules[self.matched.rule].counts.emitted += 1;
        if let Some(transcript) = transcript {
            transcript.record_emission(&route.subject, payload);
        }
        if !O::ANSWERS
            && let cached @ [_, ..] = &self.cascade.tools.set.last_values[..]
        {
            stand_in.remember(cached, &route.subject, payload.format(&mut NumberBuffer::default()));
        }
        if outlet.listens(&route.subject, &mut route.audience) {
            outlet.emit(&route.subject, &mut route.audience, payload.format(&mut NumberBuffer::default()));
        }
    }

    #[inline(never)]
    fn emit_and_reenter(&mut self, destination: RouteId, payload: Payload<'_>) -> Result<(), Fault> {
        let (tools, depth, rule) = (self.cascade.tools, self.cascade.depth, self.matched.rule);
        let route = &self.cascade.world.routes[destination];
        if depth < REENTRY_DEPTH && route.bindings.is_empty() {
            self.deliver(destination, payload);
            return Ok(());
        }
        let subject = &*tools.arena.copy(&route.subject)?;
        if depth == REENTRY_DEPTH {
            let counts = &mut self.cascade.world.rules[rule].counts;
            counts.dropped += 1;
            let ordinal = counts.dropped;
            self.cascade.report(Kind::TooDeep { rule, subject }, ordinal);
            return Ok(());
        }
        if self.cascade.world.reentries == CASCADE_REENTRIES {
            let message =
                format_args!("one message re-entered the rules {CASCADE_REENTRIES} times; break the cycle");
            return Err(Fault::new(Status::Limit, message));
        }
        self.cascade.world.reentries += 1;

        // The canonical form reads back as the same number, but for the sign of zero.
        let number = if let Payload::Number(number) = payload { Some(number + 0.0) } else { None };
        let mut buffer = NumberBuffer::default();
        let payload = payload.format(&mut buffer);
        self.deliver(destination, Payload::Bytes(payload));
        let message = &Message { subject, payload, headers: b"", source: self.source };
        let mut inner = Cascade { tools, world: self.cascade.world, depth: depth + 1 };
        inner.run_rules(destination, message, number.filter(|number| number.is_finite()));
        Ok(())
    }

    /// One period on from the firing deadline, or as many more as leave a bounded number owed.
    fn next_firing(&mut self, period_ms: i64, is_rules_period: bool) -> i64 {
        let world = &mut *self.cascade.world;
        let next = world.now.steady_ms + period_ms;
        let owed = (world.horizon_ms - next) / period_ms.max(1);
        if world.downtime.is_some() {
            return next;
        }
        if is_rules_period && world.is_time_real && world.history.is_none() && next <= world.horizon_ms {
            world.rules[self.matched.rule].counts.skipped_firings += owed as u64 + 1;
            return next + (owed + 1) * period_ms;
        }
        if owed <= OWED_FIRINGS {
            return next;
        }
        world.rules[self.matched.rule].counts.skipped_firings += owed as u64;
        self.cascade.report(Kind::FiringsSkipped { rule: self.matched.rule, firings: owed as u64 }, 1);
        next + owed * period_ms
    }
}

impl<O: Outlet> Host for Run<'_, O> {
    fn publish(&mut self, port: Option<usize>, subject: &[u8], payload: Payload<'_>) -> Result<(), Fault> {
        let routes = &mut self.cascade.world.routes;
        let destination =
            routes.resolve(subject, &self.cascade.tools.set).expect("a publishable subject is routable");
        let handle = routes.handle(destination);
        if let (Some(port), Some(binding)) = (port, self.binding()) {
            binding.ports.as_mut_slice()[port] = handle;
        }
        self.emit(destination, payload)
    }

    fn publish_to_port(&mut self, port: usize, payload: Payload<'_>) -> Result<bool, Fault> {
        let handle = self.binding().map(|binding| binding.ports.as_mut_slice()[port]).unwrap_or_default();
        match self.cascade.world.routes.follow(handle) {
            Some(destination) => self.emit(destination, payload).map(|()| true),
            None => Ok(false),
        }
    }

    fn schedule(&mut self, timer: usize, schedule: Schedule) -> Result<(), Fault> {
        let Rule { layout, trigger, .. } = &self.cascade.tools.set.rules()[self.matched.rule];
        let Some(lease) = self.state.filter(|_| timer < layout.timers.len()) else {
            return Err(Fault::new(Status::BadSlot, format_args!("the rule has no timer {timer}")));
        };
        let mut due = match schedule {
            Schedule::At(due) => Some(due),
            // No message can reach it now, so it would repeat itself for ever.
            Schedule::Repeat(_) if self.matched.binding == UNBOUND && trigger.filter().is_some() => None,
            Schedule::Repeat(period_ms) => {
                Some(self.next_firing(period_ms, trigger.filter().is_none() && timer == Trigger::TIMER))
            }
            Schedule::Never => None,
        };
        let World { timers, downtime, now, horizon_ms, .. } = self.cascade.world;
        if let (Some(downtime), Some(due)) = (downtime, &mut due) {
            let delay_ms = on_steady_clock(layout.timers[timer].clock, *due, *now) - now.steady_ms;
            let timer = (self.matched.rule, lease.handle, timer);
            *due += downtime.postponement(timer, delay_ms, *horizon_ms - now.steady_ms);
        }
        timers.set(self.matched.rule, lease, layout, timer, due);
        Ok(())
    }

    fn budget(&self) -> Budget {
        self.cascade.tools.budget
    }

    fn count_exception(&mut self, exception: Exception<'_>) {
        let (world, rule, kind) = (&mut *self.cascade.world, self.matched.rule, exception.kind);
        let count = &mut world.rules[rule].counts.exceptions[kind as usize];
        *count += 1;
        let ordinal = *count;
        let why = format_args!("{}: {}", kind.name(), exception.message);
        world.mishaps.note(rule, world.now, self.subject, None, why);
        if let Some(transcript) = &mut world.transcript {
            transcript.record(format_args!("raised {}", kind.name()));
        }
        if kind.category() == Category::Delivery {
            self.cascade.report(Kind::Undelivered { rule, subject: self.subject, exception }, ordinal);
        }
    }

    fn block(&mut self, Exception { kind, message }: Exception<'_>) -> Result<(), Fault> {
        if self.source.kind != Source::JETSTREAM {
            return Ok(());
        }
        self.cascade.world.blocks += 1;
        Err(Fault::new(Status::BadValue, format_args!("{} is answered with `block`: {message}", kind.name())))
    }

    fn max_payload(&self) -> usize {
        self.cascade.world.outlet.max_payload()
    }

    fn answer(&mut self, question: Question<'_>) -> Option<&[u8]> {
        if let (Question::ReplySubject, 1..) = (question, self.cascade.depth) {
            return None;
        }
        let World { outlet, stand_in, transcript, .. } = self.cascade.world;
        let answer = if O::ANSWERS { outlet.answer(question) } else { stand_in.answer(question) };
        transcript.iter_mut().for_each(|transcript| transcript.record_answer(answer));
        answer
    }

    fn show_step(&mut self, step: &[u8], value: Option<&[u8]>) {
        self.cascade.report(Kind::Stepped { depth: self.cascade.depth, step, value }, 1);
    }

    fn print(&mut self, label: &[u8], value: &[u8]) {
        self.cascade.report(Kind::Printed { subject: self.subject, label, value }, 1);
    }
}
