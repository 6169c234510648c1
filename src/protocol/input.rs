//! One connection's bytes become operations, which take effect in order. All protocols read this way.
//!
//! Operations are read where they lie. Only one that is cut off by the end of the input is copied,
//! once, into the fragment.

use std::mem;

use jackfield_limits::{BATCH_MESSAGES, UNWATCHED_STEPS};
use memchr::memchr;

use crate::broker::{Broker, ClientId, CloseReason, Publisher};
use crate::engine::Now;
use crate::message::Message;

/// What a protocol remembers of one connection.
pub trait Session {
    fn id(&self) -> ClientId;

    /// Takes the connection's bytes, cut anywhere. If the turn ends or the broker pauses the client, it returns the
    /// rest, which the caller offers again later.
    #[must_use]
    fn receive<'i>(&mut self, broker: &mut Broker, input: &'i [u8], turn: Turn<'_>) -> &'i [u8];
}

/// How much a client may do before the others are served.
pub struct Turn<'t> {
    pub now: Now,
    /// Asked now and then between operations.
    pub is_over: &'t mut dyn FnMut() -> bool,
    /// If not, the turn ends before the first publish that could run one.
    pub may_run_rules: bool,
}

/// What an unfinished operation is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    LineEnd,
    Bytes(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Parsed<'i, T> {
    /// What was at the front, and the input after it.
    Complete(T, &'i [u8]),
    Unfinished(Missing),
}

impl<'i, T> Parsed<'i, T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Parsed<'i, U> {
        match self {
            Self::Complete(front, rest) => Parsed::Complete(convert(front), rest),
            Self::Unfinished(missing) => Parsed::Unfinished(missing),
        }
    }
}

/// Why a run of operations stopped.
pub enum Stop {
    /// The input that is left, if any, is less than an operation.
    Starved(Missing),
    TurnIsOver,
}

/// How many operations were taken, unless the run must stop.
pub type Taken = Result<usize, Stop>;

/// The part of reading that is one protocol's own.
pub trait Operations {
    /// Takes a batch of up to `most` publishes, or else one operation, and moves `input` past them.
    fn take_some(
        &mut self,
        reader: &mut Reader<'_, '_>,
        input: &mut &[u8],
        most: usize,
    ) -> Result<Taken, CloseReason>;
}

/// What is kept between the turns of one connection.
pub struct Input {
    pub id: ClientId,
    /// The start of an operation whose end has not arrived.
    fragment: Vec<u8>,
    missing: Missing,
    /// As [`Reader::stride`], when its last turn ended.
    stride: usize,
}

impl Input {
    pub fn new(id: ClientId) -> Self {
        Self { id, fragment: Vec::new(), missing: Missing::LineEnd, stride: 1 }
    }

    /// As [`Session::receive`].
    pub fn receive<'i>(
        &mut self,
        operations: &mut impl Operations,
        broker: &mut Broker,
        input: &'i [u8],
        turn: Turn<'_>,
    ) -> &'i [u8] {
        let id = self.id;
        if !broker.is_open(id) {
            return &[];
        }
        if broker.is_paused(id) {
            return input;
        }
        broker.begin_turn(turn.now);
        let publisher = broker.publisher(id, turn.may_run_rules);
        let mut reader = Reader { broker, id, publisher, turn, stride: self.stride, has_been_quiet: false };
        let outcome = self.read(operations, &mut reader, input);
        self.stride = reader.stride;
        if reader.has_been_quiet {
            self.fragment.shrink_to_fit();
        }
        broker.end_turn(id);
        outcome.unwrap_or_else(|reason| {
            broker.close(id, reason);
            &[]
        })
    }

    fn read<'i>(
        &mut self,
        operations: &mut impl Operations,
        reader: &mut Reader<'_, '_>,
        mut input: &'i [u8],
    ) -> Result<&'i [u8], CloseReason> {
        while !self.fragment.is_empty() && !input.is_empty() {
            let wanted = match self.missing {
                Missing::LineEnd => memchr(b'\n', input).map_or(input.len(), |end| end + 1),
                Missing::Bytes(count) => count.min(input.len()),
            };
            self.fragment.extend_from_slice(&input[..wanted]);
            match reader.run(operations, &self.fragment)? {
                (_, []) => self.fragment.clear(),
                (Stop::Starved(missing), _) => self.missing = missing,
                (Stop::TurnIsOver, _) => {
                    self.fragment.truncate(self.fragment.len() - wanted);
                    return Ok(input);
                }
            }
            input = &input[wanted..];
        }
        if !input.is_empty() && !reader.broker.is_paused(self.id) {
            let stop;
            (stop, input) = reader.run(operations, input)?;
            if let Stop::Starved(missing) = stop {
                self.fragment.extend_from_slice(mem::take(&mut input));
                self.missing = missing;
            }
        }
        Ok(input)
    }
}

/// One turn of a connection.
pub struct Reader<'b, 't> {
    pub broker: &'b mut Broker,
    pub id: ClientId,
    /// None until the client has logged in.
    pub publisher: Option<Publisher>,
    pub turn: Turn<'t>,
    /// Whether it has shown that it is idle, so that its buffer can go.
    pub has_been_quiet: bool,
    /// How many operations may come between two looks at the caller's clock.
    stride: usize,
}

impl Reader<'_, '_> {
    /// Applies the whole operations at the front of `input`, and returns what is left.
    ///
    /// The stride doubles up to a full batch until a turn runs out, so that fast rules pay almost nothing for
    /// looks at the clock. Rules or deliveries that run long end a stride at once.
    fn run<'i>(
        &mut self,
        operations: &mut impl Operations,
        mut input: &'i [u8],
    ) -> Result<(Stop, &'i [u8]), CloseReason> {
        loop {
            let (mut left, last_step) = (self.stride, self.broker.steps() + UNWATCHED_STEPS);
            while left > 0 && self.broker.steps() <= last_step {
                match operations.take_some(self, &mut input, left)? {
                    Ok(taken) => left -= taken,
                    Err(stop) => return Ok((stop, input)),
                }
                if input.is_empty() {
                    return Ok((Stop::Starved(Missing::LineEnd), input));
                }
            }
            if self.broker.is_anyone_congested() || (self.turn.is_over)() {
                self.stride = 1;
                return Ok((Stop::TurnIsOver, input));
            }
            self.stride = BATCH_MESSAGES.min(self.stride * 2);
        }
    }

    /// Gives how many of the messages the broker took, which is one at least.
    #[inline]
    pub fn publish(&mut self, batch: &[Message<'_>]) -> Taken {
        let publisher = self.publisher.as_ref().expect("no publish is parsed before the login");
        Some(self.broker.publish(publisher, batch).taken).filter(|&taken| taken > 0).ok_or(Stop::TurnIsOver)
    }

    /// Only a peer that has gone quiet is pinged.
    pub fn note_pong(&mut self) {
        self.broker.note_pong(self.id);
        self.has_been_quiet = true;
    }
}
