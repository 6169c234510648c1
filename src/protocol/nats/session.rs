//! What each of a client's operations does.

use std::net::SocketAddr;

use arrayvec::ArrayVec;
use tracing::trace;

use super::encoder::FrameEncoder;
use super::handshake::Connect;
use super::parser::{self, Operation};
use crate::broker::{Broker, ClientId, CloseReason, Transport};
use crate::engine::Now;
use crate::message::Message;
use crate::protocol::input::{Input, Operations, Parsed, Reader, Session, Stop, Taken, Turn};
use crate::protocol::lines::read::{Syntax, after};
use crate::subject::CACHE_PREFIX;

pub struct NatsSession {
    input: Input,
    /// Whether its CONNECT declared them.
    has_headers: bool,
}

impl NatsSession {
    /// Greets a new client. One too many is greeted too, and then closed.
    pub fn open(broker: &mut Broker, peer: SocketAddr, transport: Transport, now: Now) -> Self {
        let id = broker.connect(peer, transport, FrameEncoder::of(false), now);
        Self { input: Input::new(id), has_headers: false }
    }
}

impl Session for NatsSession {
    fn id(&self) -> ClientId {
        self.input.id
    }

    fn receive<'i>(&mut self, broker: &mut Broker, input: &'i [u8], turn: Turn<'_>) -> &'i [u8] {
        let (settings, has_headers) = (broker.settings(), self.has_headers);
        let syntax = Syntax {
            max_payload: settings.max_payload,
            max_control_line: settings.max_control_line,
            has_headers,
        };
        let mut operations = ClientOperations { syntax, is_traced: settings.trace };
        let rest = self.input.receive(&mut operations, broker, input, turn);
        self.has_headers = operations.syntax.has_headers;
        rest
    }
}

struct ClientOperations {
    syntax: Syntax,
    is_traced: bool,
}

/// A login reviews every subscription, and a replay may list the whole cache. A stride of either would stall everyone.
fn may_take_long(operation: &Operation<'_>) -> bool {
    match operation {
        Operation::Connect(_) => true,
        Operation::Subscribe { filter, .. } => filter.starts_with(CACHE_PREFIX),
        _ => false,
    }
}

impl Operations for ClientOperations {
    #[inline(never)]
    fn take_some(
        &mut self,
        reader: &mut Reader<'_, '_>,
        input: &mut &[u8],
        most: usize,
    ) -> Result<Taken, CloseReason> {
        // Judged from the first byte, so that a client that has not logged in cannot make the server buffer a payload.
        if reader.publisher.is_none() && !matches!(input, [b'C' | b'c', ..]) {
            return Err(CloseReason::NotAuthorized);
        }
        let mut batch = ArrayVec::new();
        if !self.is_traced {
            parser::usual_publishes(input, &self.syntax, most, &mut batch);
        }
        if !batch.is_empty() {
            return Ok(publish(reader, &batch, input));
        }
        let (operation, rest) = match parser::parse(input, &self.syntax)? {
            Parsed::Complete(operation, rest) => (operation, rest),
            Parsed::Unfinished(missing) => return Ok(Err(Stop::Starved(missing))),
        };
        let (id, is_long) = (reader.id, may_take_long(&operation));
        if self.is_traced {
            if !reader.turn.may_run_rules
                && matches!(operation, Operation::Publish(_) | Operation::PublishWithHeaders(_))
            {
                return Ok(Err(Stop::TurnIsOver));
            }
            trace!("conn {} {operation}", reader.broker.client_number(id));
        }
        match operation {
            Operation::PublishWithHeaders(_) if !self.syntax.has_headers => {
                return Err(CloseReason::UndeclaredHeaders);
            }
            Operation::Publish(message) | Operation::PublishWithHeaders(message) => {
                return Ok(publish(reader, &[message], input));
            }
            Operation::Connect(json) => self.connect(reader, Connect::parse(json)?)?,
            Operation::Subscribe { filter, queue, sid } => {
                _ = reader.broker.subscribe(id, filter, queue, sid)
            }
            Operation::Unsubscribe { sid, after } => reader.broker.unsubscribe(id, sid, after),
            Operation::Ping => reader.broker.answer_ping(id),
            Operation::Pong => reader.note_pong(),
        }
        *input = rest;
        let must_stop = reader.broker.is_paused(id) || is_long && (reader.turn.is_over)();
        Ok(if must_stop { Err(Stop::TurnIsOver) } else { Ok(1) })
    }
}

/// Publishes messages that lie at the front of `input`, and moves it past those that the broker takes.
#[inline]
fn publish(reader: &mut Reader<'_, '_>, batch: &[Message<'_>], input: &mut &[u8]) -> Taken {
    reader.publish(batch).inspect(|taken| *input = after(input, &batch[taken - 1]))
}

impl ClientOperations {
    fn connect(&mut self, reader: &mut Reader<'_, '_>, connect: Connect) -> Result<(), CloseReason> {
        let (options, has_headers) =
            connect.options(reader.broker.options(reader.id), self.syntax.has_headers)?;
        self.syntax.has_headers = has_headers;
        let encoder = FrameEncoder::of(has_headers);
        reader.broker.introduce(reader.id, options, encoder, |credentials, profile| {
            connect.describe(credentials, profile)
        });
        reader.publisher = reader.broker.publisher(reader.id, reader.turn.may_run_rules);
        if reader.broker.is_open(reader.id) { Ok(()) } else { Err(CloseReason::NotAuthorized) }
    }
}
