//! One client's turn: its bytes become operations, which take effect in order.
//!
//! Operations are read where they lie. Only one that is cut off by the end of the input is copied,
//! once, into the client's fragment.

use std::mem;

use memchr::memchr;
use tracing::trace;

use super::clients::Clients;
use super::counters::Flow;
use super::errors::{CloseReason, Refusal};
use super::handshake::Options;
use super::message::Message;
use super::parser::{self, Missing, Operation, Parsed};
use super::{Broker, ClientId, Settings};
use crate::engine::Inbound;
use crate::subject::{self, Filter};

/// The most operations between two looks at the caller's clock. The gaps double up to this, so a
/// slow rule is noticed after one message and fast ones pay almost nothing.
const LONGEST_STRIDE: u32 = 64;

const CACHE_PREFIX: &[u8] = b"$LVC.";
const STATS_PREFIX: &[u8] = b"$STATS.";

pub struct Session<'b> {
    broker: &'b mut Broker,
    id: ClientId,
    now_ms: i64,
    settings: Settings,
    options: Options,
    published: Flow,
}

/// Why a run of operations stopped.
enum Stop {
    /// The input that is left, if any, is less than an operation.
    Starved(Missing),
    TimeIsUp,
}

impl<'b> Session<'b> {
    pub fn new(broker: &'b mut Broker, id: ClientId, now_ms: i64) -> Self {
        let clients = broker.clients();
        let (settings, options) = (clients.settings.clone(), clients[id].options);
        Self { broker, id, now_ms, settings, options, published: Flow::default() }
    }

    /// Returns the input that there was no time for.
    pub fn receive<'i>(mut self, input: &'i [u8], time_is_up: &mut dyn FnMut() -> bool) -> &'i [u8] {
        let (id, outcome) = (self.id, self.take_in(input, time_is_up));
        let clients = self.broker.clients_mut();
        clients[id].was_heard = true;
        clients[id].traffic.inbound.add(self.published);
        clients.counters.traffic.inbound.add(self.published);
        outcome.unwrap_or_else(|reason| {
            clients.close(id, reason);
            &[]
        })
    }

    fn take_in<'i>(
        &mut self,
        mut input: &'i [u8],
        time_is_up: &mut dyn FnMut() -> bool,
    ) -> Result<&'i [u8], CloseReason> {
        let id = self.id;
        let mut fragment = mem::take(&mut self.clients()[id].fragment);
        while !fragment.bytes.is_empty() && !input.is_empty() {
            let wanted = match fragment.missing {
                Missing::LineEnd => memchr(b'\n', input).map_or(input.len(), |end| end + 1),
                Missing::Bytes(count) => count.min(input.len()),
            };
            fragment.bytes.extend_from_slice(&input[..wanted]);
            input = &input[wanted..];
            match self.run(&fragment.bytes, time_is_up)? {
                (Stop::Starved(missing), [_, ..]) => fragment.missing = missing,
                _ => fragment.bytes.clear(),
            }
        }
        if !input.is_empty() {
            let stop;
            (stop, input) = self.run(input, time_is_up)?;
            if let Stop::Starved(missing) = stop {
                fragment.bytes.extend_from_slice(mem::take(&mut input));
                fragment.missing = missing;
            }
        }
        self.clients()[id].fragment = fragment;
        Ok(input)
    }

    /// Applies the whole operations at the front of `input`, and returns what is left.
    #[inline(never)]
    fn run<'i>(
        &mut self,
        mut input: &'i [u8],
        time_is_up: &mut dyn FnMut() -> bool,
    ) -> Result<(Stop, &'i [u8]), CloseReason> {
        let mut stride = 1;
        loop {
            for _ in 0..stride {
                if let Some((message, rest)) = parser::usual_publish(input, &self.settings)
                    && self.needs_no_checks(&message)
                {
                    self.route(message);
                    input = rest;
                } else {
                    match parser::parse(input, &self.settings)? {
                        Parsed::Complete(operation, rest) => {
                            self.apply(operation)?;
                            input = rest;
                        }
                        Parsed::Unfinished(missing) => return Ok((Stop::Starved(missing), input)),
                    }
                }
                if input.is_empty() {
                    return Ok((Stop::Starved(Missing::LineEnd), input));
                }
            }
            if time_is_up() {
                return Ok((Stop::TimeIsUp, input));
            }
            stride = LONGEST_STRIDE.min(stride * 2);
        }
    }

    /// Whether [`Self::apply`] would do nothing with this publish but route it.
    #[inline(always)]
    fn needs_no_checks(&self, message: &Message<'_>) -> bool {
        !(self.options.verbose | self.options.pedantic | self.settings.trace)
            && !message.subject.starts_with(b"$")
    }

    #[inline(never)]
    fn apply(&mut self, operation: Operation<'_>) -> Result<(), CloseReason> {
        let (id, now_ms) = (self.id, self.now_ms);
        if self.settings.trace {
            trace!("conn {} {operation}", self.broker.clients()[id].number);
        }
        match operation {
            Operation::Connect(json) => {
                let options = self.options.updated(json)?;
                self.options = options;
                self.clients().note_connect(id, options, now_ms);
                self.answer(Ok(()));
            }
            Operation::PublishWithHeaders(_) if !self.options.headers => {
                return Err(CloseReason::UndeclaredHeaders);
            }
            Operation::Publish(message) | Operation::PublishWithHeaders(message) => {
                let verdict = self.check_publish(message.subject);
                self.answer(verdict);
                match verdict {
                    Ok(()) => self.route(message),
                    Err(_) => self.clients().counters.refused += 1,
                }
            }
            Operation::Subscribe { filter, queue, sid } => {
                let verdict = self.subscribe(filter, queue, sid);
                self.answer(verdict);
            }
            Operation::Unsubscribe { sid, after } => {
                self.unsubscribe(sid, after);
                self.answer(Ok(()));
            }
            Operation::Ping => self.clients().send(id, b"PONG\r\n"),
            // Any input shows that the client is alive.
            Operation::Pong => {}
        }
        Ok(())
    }

    fn answer(&mut self, verdict: Result<(), Refusal>) {
        let id = self.id;
        match verdict {
            Ok(()) if self.options.verbose => self.clients().send(id, b"+OK\r\n"),
            Ok(()) => {}
            Err(refusal) => self.clients().send_error(id, refusal.text()),
        }
    }

    fn check_publish(&self, subject: &[u8]) -> Result<(), Refusal> {
        if self.options.pedantic && !subject::is_literal(subject) {
            Err(Refusal::InvalidPublishSubject)
        } else if subject.starts_with(CACHE_PREFIX) {
            Err(Refusal::CacheReadOnly)
        } else if subject.starts_with(STATS_PREFIX) {
            Err(Refusal::StatsReadOnly)
        } else {
            Ok(())
        }
    }

    /// Gives a message to its subscribers, and then to the rules.
    #[inline(always)]
    fn route(&mut self, message: Message<'_>) {
        self.published.count(message.size());
        let Message { subject, reply, headers, payload } = message;
        let except = (!self.options.echo).then_some(self.id);
        let taken = self.broker.engine.publish(
            Inbound { subject, payload, headers },
            #[inline(always)]
            |board, audience| board.deliver(&message, audience, except),
        );
        if taken.is_none() {
            self.clients().counters.unroutable += 1;
        }
        if !reply.is_empty() && taken != Some(true) && self.options.no_responders {
            self.broker.engine.outlet_mut().report_no_responders(self.id, reply);
        }
    }

    fn subscribe(&mut self, filter: &[u8], queue: Option<&[u8]>, sid: &[u8]) -> Result<(), Refusal> {
        let filter = Filter::parse(filter).map_err(|_| Refusal::InvalidSubject)?;
        if filter.as_bytes().starts_with(CACHE_PREFIX) {
            return Err(Refusal::CacheDisabled);
        }
        self.broker.change_subscriptions(|subscriptions| {
            if subscriptions.find(self.id, sid).is_some() {
                return Ok(());
            }
            if self.settings.max_subscriptions.is_some_and(|most| subscriptions.count(self.id) >= most) {
                return Err(Refusal::MaxSubscriptions);
            }
            subscriptions.add(self.id, sid, filter, queue);
            Ok(())
        })
    }

    fn unsubscribe(&mut self, sid: &[u8], after: u64) {
        self.broker.change_subscriptions(|subscriptions| match subscriptions.find(self.id, sid) {
            Some(key) if subscriptions.all[key].delivered < after => subscriptions.all[key].limit = after,
            Some(key) => subscriptions.remove(key),
            None => {}
        });
    }

    fn clients(&mut self) -> &mut Clients {
        self.broker.clients_mut()
    }
}
