//! The engine with no broker, as the commands, the tests and the library drive it: all that rules publish goes
//! to one sink.

use std::ops::{Deref, DerefMut};

use arrayvec::ArrayVec;
use jackfield_limits::BATCH_MESSAGES;
use jackfield_runtime_abi::number::NumberBuffer;
use jackfield_runtime_abi::{Now, Source};

use super::batch::{Batch, Reach};
use super::compiled::CompiledRules;
use super::engines::Engines;
use super::log::incident::Incident;
use super::log::{Content, Emissions, Event, Flush};
use super::routes::Routed;
use crate::message::Message;

pub trait Sink {
    fn emit(&mut self, subject: &[u8], payload: &[u8]);

    /// Most sinks have no place for headers.
    fn emit_with_headers(&mut self, message: Message<'_>) {
        self.emit(message.subject, message.payload);
    }

    fn report(&mut self, incident: &Incident);

    /// Told, before what a timer gives out, of the Unix time at which it fired.
    fn note_time(&mut self, _unix_ms: i64) {}
}

impl<S: Sink> Flush<()> for S {
    fn flush(&mut self, emissions: Emissions<'_, ()>) {
        for emission in emissions.iter() {
            if let Event::Firing(index) = emission.cause().event() {
                self.note_time(emissions.firing(index).now_ms);
            }
            match emission.content() {
                Content::Published(route, payload) => {
                    self.emit(route.subject(), payload.format(&mut NumberBuffer::default()));
                }
                Content::PublishedWithHeaders(route, message) => self.emit_with_headers(message.on(route)),
                Content::Incident(incident) => self.report(incident),
                Content::Note(_) => {}
            }
        }
    }
}

pub struct Standalone<S> {
    engines: Engines<()>,
    pub sink: S,
}

impl<S: Sink> Standalone<S> {
    pub fn new(rules: &CompiledRules, sink: S, now: Now) -> Self {
        Self { engines: Engines::new(rules, now), sink }
    }

    /// Runs the rules that match a client's message. Gives false, and runs none, if its subject has an empty token.
    pub fn publish(&mut self, message: Message<'_>) -> bool {
        let routes = self.engines.routes_mut();
        routes.trim();
        let Some(route) = routes.resolve(message.subject) else { return false };
        self.run(&Source::CLIENT, &[message], &[Routed::to(route)]);
        true
    }

    /// As [`Self::publish`] for each in turn, but in batches, which cost less.
    pub fn publish_all(&mut self, messages: &[Message<'_>]) {
        let mut rest = messages;
        while !rest.is_empty() {
            rest = &rest[self.publish_some(&Source::CLIENT, rest).max(1)..];
        }
    }

    /// One batch of those. Says how many it took, which is none only if the first subject has an empty token.
    pub fn publish_some(&mut self, source: &Source<'_>, messages: &[Message<'_>]) -> usize {
        let routes = self.engines.routes_mut();
        routes.trim();
        let (mut routed, mut last) = (ArrayVec::<_, BATCH_MESSAGES>::new(), None);
        for &Message { subject, .. } in messages.iter().take(BATCH_MESSAGES) {
            let known = last.filter(|&(earlier, _)| std::ptr::eq(earlier, subject)).map(|(_, route)| route);
            let Some(route) = known.or_else(|| routes.resolve(subject)) else { break };
            last = Some((subject, route));
            routed.push(Routed::to(route));
        }
        self.run(source, messages, &routed)
    }

    #[inline]
    fn run(&mut self, source: &Source<'_>, messages: &[Message<'_>], routed: &[Routed]) -> usize {
        let batch = Batch { messages, routed, source, reach: Reach::Everyone };
        let (taken, emissions) = self.engines.run(&batch, &mut self.sink);
        self.sink.flush(emissions);
        taken
    }

    /// Moves the clock to `now`, firing on the way each timer that is due.
    pub fn advance(&mut self, now: Now) {
        let (_, emissions) = self.engines.fire_timers(now, None, &mut self.sink);
        self.sink.flush(emissions);
    }

    /// As [`Engines::end`].
    pub fn end(&mut self) {
        let emissions = self.engines.end(&mut self.sink);
        self.sink.flush(emissions);
    }

    /// As [`Engines::resume`].
    #[cfg(any(test, fuzzing))]
    pub fn resume(&mut self, now: Now) {
        let emissions = self.engines.resume(now, &mut self.sink);
        self.sink.flush(emissions);
    }
}

impl<S> Deref for Standalone<S> {
    type Target = Engines<()>;

    fn deref(&self) -> &Engines<()> {
        &self.engines
    }
}

impl<S> DerefMut for Standalone<S> {
    fn deref_mut(&mut self) -> &mut Engines<()> {
        &mut self.engines
    }
}
