//! What a protocol gives the broker for each client: the way to turn deliveries into that client's bytes.

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::sync::Arc;

use super::counters::Flow;
use super::output::Output;
use super::profile::Transport;
use crate::broker::errors::CloseReason;
use crate::engine::CachedValue;
use crate::message::Message;
use crate::subject::CACHE_PREFIX;

/// Its bytes depend on its arguments alone, so clients with the same encoder may be given copies of the same bytes.
pub trait Encoder {
    /// Queues messages for the subscription `sid`, and gives what it sent. It leaves out any that it cannot carry.
    /// A hub has no sids, and is given the queue groups that the messages are for, with spaces between.
    fn messages(&self, sid: &[u8], messages: &[Message<'_>], output: &mut Output) -> Flow;

    /// The same for one message, whose `payload` may be shared in place of a copy.
    fn shared_message(
        &self,
        sid: &[u8],
        message: &Message<'_>,
        _payload: &Arc<[u8]>,
        output: &mut Output,
    ) -> Flow {
        self.messages(sid, std::slice::from_ref(message), output)
    }

    /// Queues a cached value, as the answer to a new subscription.
    fn cached_value(&self, sid: &[u8], value: &CachedValue, output: &mut Output) -> Flow {
        self.messages(
            sid,
            &[Message::plain(&[CACHE_PREFIX, &value.subject].concat(), &value.payload)],
            output,
        )
    }

    /// Queues a message from a session, which only MQTT has.
    fn owed_message(&self, _message: &Message<'_>, _receipt: Receipt, _output: &mut Output) -> Flow {
        Flow::default()
    }

    fn control(&self, control: Control<'_>, output: &mut Output);
}

/// How a message from a session is sent.
#[derive(Clone, Copy, Default)]
pub struct Receipt {
    /// By which the client acknowledges it, if it must.
    pub packet_id: Option<NonZeroU16>,
    pub is_repeat: bool,
    pub is_replay: bool,
}

/// What the broker says to a client besides messages.
#[derive(Clone, Copy)]
pub enum Control<'c> {
    Greeting(&'c Greeting<'c>),
    /// An operation was accepted.
    Acknowledgement,
    Error(&'c str),
    /// The connection ends, perhaps before its handshake has.
    Closing {
        reason: CloseReason,
        is_established: bool,
    },
    SessionStarted {
        is_resumed: bool,
    },
    /// Bytes from the client's own protocol.
    Encoded(&'c [u8]),
    Ping,
    Pong,
    /// For a hub: how many here now want a filter's messages.
    Interest {
        filter: &'c [u8],
        queue: Option<&'c [u8]>,
        members: usize,
    },
}

pub struct Greeting<'g> {
    pub server: &'g ServerIdentity,
    pub max_payload: usize,
    pub client_number: u64,
    pub peer: SocketAddr,
    pub transport: Transport,
    /// For the client to sign.
    pub nonce: Option<String>,
    pub needs_login: bool,
    pub is_lame_duck: bool,
}

/// How the server introduces itself.
#[derive(Clone, Debug)]
pub struct ServerIdentity {
    pub id: String,
    pub name: String,
    /// The address that is really bound.
    pub address: SocketAddr,
}
