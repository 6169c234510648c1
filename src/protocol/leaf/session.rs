//! What each of a hub's operations does.

use std::net::SocketAddr;

use arrayvec::ArrayVec;
use tracing::trace;

use super::encoder::LeafEncoder;
use super::handshake::{Info, quoted};
use super::parser::{self, Operation};
use crate::broker::{Broker, ClientId, CloseReason, HubId, Interest};
use crate::engine::Now;
use crate::protocol::input::{Input, Operations, Parsed, Reader, Session, Stop, Taken, Turn};
use crate::protocol::lines::read::after;
use crate::subject::Filter;

pub struct LeafSession {
    input: Input,
    operations: HubOperations,
}

impl LeafSession {
    /// Starts the link that `info` accepts.
    pub fn open(broker: &mut Broker, hub: HubId, peer: SocketAddr, info: Info, now: Now) -> Self {
        let id = broker.link(hub, peer, info.welcome(), LeafEncoder::of(info.headers), now);
        let operations = HubOperations(hub);
        operations.note_servers(broker, info);
        Self { input: Input::new(id), operations }
    }
}

impl Session for LeafSession {
    fn id(&self) -> ClientId {
        self.input.id
    }

    fn receive<'i>(&mut self, broker: &mut Broker, input: &'i [u8], turn: Turn<'_>) -> &'i [u8] {
        self.input.receive(&mut self.operations, broker, input, turn)
    }
}

struct HubOperations(HubId);

impl Operations for HubOperations {
    fn take_some(
        &mut self,
        reader: &mut Reader<'_, '_>,
        input: &mut &[u8],
        most: usize,
    ) -> Result<Taken, CloseReason> {
        let (mut batch, is_traced) = (ArrayVec::new(), reader.broker.settings().trace);
        let addressing = parser::messages(input, most, &mut batch);
        if !batch.is_empty() {
            reader.broker.set_addressing(addressing);
            return Ok(reader.publish(&batch).inspect(|&taken| {
                for message in batch.iter().take(if is_traced { taken } else { 0 }) {
                    let (number, subject) =
                        (reader.broker.client_number(reader.id), message.subject.escape_ascii());
                    trace!("conn {number} LMSG {subject} {}", message.size());
                }
                *input = after(input, &batch[taken - 1]);
            }));
        }
        let operation;
        (operation, *input) = match parser::parse(input)? {
            Parsed::Complete(operation, rest) => (operation, rest),
            Parsed::Unfinished(missing) => return Ok(Err(Stop::Starved(missing))),
        };
        match operation {
            Operation::Message(..) => unreachable!("a whole message makes a batch"),
            Operation::Interest { filter, queue, is_wanted } => {
                // No subject that can be published here matches any other.
                if let Ok(filter) = Filter::parse(filter) {
                    let interest = Interest { filter, queue: queue.map(Box::from) };
                    reader.broker.note_hub_interest(self.0, interest, is_wanted)?;
                }
            }
            Operation::Info(json) => {
                self.note_servers(reader.broker, Info::parse(json).or(Err(CloseReason::BadArguments))?)
            }
            Operation::Error(text) => self.note_error(reader.broker, &quoted(text))?,
            Operation::Acknowledgement => {}
            Operation::Ping => reader.broker.answer_ping(reader.id),
            Operation::Pong => reader.note_pong(),
        }
        Ok(Ok(1))
    }
}

impl HubOperations {
    fn note_servers(&self, broker: &mut Broker, info: Info) {
        info.leafnode_urls.into_iter().for_each(|addresses| broker.note_hub_servers(self.0, addresses));
    }

    /// The hub closes the link after any error but one.
    fn note_error(&self, broker: &mut Broker, text: &str) -> Result<(), CloseReason> {
        if text.starts_with("Invalid Subscription") {
            return Ok(());
        }
        broker.note_hub_trouble(self.0, format!("the hub said: {text}"));
        Err(if text.contains("Loop detected") { CloseReason::Loop } else { CloseReason::HubError })
    }
}
