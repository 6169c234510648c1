//! One connected client.

use std::rc::Rc;
use std::sync::Arc;

use super::counters::Traffic;
use super::encoder::Encoder;
use super::held::Held;
use super::output::Output;
use super::profile::{ClientKind, Options, Profile};
use super::replay::Replays;
use super::session::Session;
use crate::broker::access::{Account, OpenRequests, Proof};
use crate::broker::errors::CloseReason;

/// Names a client from [`Broker::connect`](crate::broker::Broker::connect) until it is disconnected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub(super) usize);

/// Where a client's bytes go.
pub trait Socket {
    /// Offers the front of `output` without waiting, and gives how many bytes were taken.
    fn write(&self, output: &Output) -> usize;

    /// Starts on what it has taken now, and not at the end of the turn.
    fn hurry(&self) {}

    /// Gives the peer about a millisecond to read.
    fn wait(&self);
}

pub struct Client {
    /// The number in the greeting and in logs, which unlike a [`ClientId`] is never reused.
    pub number: u64,
    pub options: Options,
    pub encoder: &'static dyn Encoder,
    pub socket: Option<Rc<dyn Socket>>,
    pub traffic: Traffic,
    pub is_open: bool,
    pub close_reason: Option<CloseReason>,
    /// What was queued for it and never written.
    pub discarded_bytes: u64,
    /// `None` until it has logged in.
    pub account: Option<Arc<Account>>,
    pub proof: Box<Proof>,
    pub profile: Box<Profile>,
    /// Whether its login is still to be acknowledged.
    pub is_owed_acknowledgement: bool,
    /// Whether it has had the PONG that ends its handshake.
    pub is_established: bool,
    pub session: Option<Box<Session>>,
    /// What is queued after the last of its `replays`.
    pub(super) output: Output,
    pub(super) replays: Replays,
    pub(super) requests: OpenRequests,
    pub(super) held: Held,
    /// Whether its backlog has messages that may be conflated, which excuses it from the write deadline.
    pub(super) is_conflating: bool,
    /// Bytes queued past the backpressure mark, for which no publisher has paused yet.
    pub(super) overrun: usize,
    pub(super) waits: ClientWaits,
    pub(super) pause: Option<Pause>,
    pub(super) needs_attention: bool,
    pub(super) deadlines: Deadlines,
}

/// What the server's waits for readers have come to for one client.
#[derive(Default)]
pub(super) struct ClientWaits {
    /// Their total when its socket last took bytes. So clients that stall together use up one wait.
    pub total_at_progress_ms: u64,
    /// Those for this client, since its queue was last empty. So one that never catches up is not waited for again and again.
    pub since_empty_ms: u32,
    /// When it last showed that it reads quickly, and the bytes that it has taken since.
    pub kept_up_ms: i64,
    pub taken_since: usize,
}

/// Why a client's input is not being read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Password,
    Backpressure { until_ms: i64, subscriber: ClientId },
}

impl Pause {
    pub fn end(self) -> Option<i64> {
        match self {
            Self::Password => None,
            Self::Backpressure { until_ms, .. } => Some(until_ms),
        }
    }
}

pub(super) struct Deadlines {
    pub login: Option<i64>,
    /// Set while the socket has refused some of the output.
    pub write: Option<i64>,
    /// When the client is next looked at.
    pub alarm: i64,
    pub ping: i64,
    pub pings: Pings,
    pub ping_sent_ms: Option<i64>,
    /// Whether it has sent anything since its last ping was due.
    pub was_heard: bool,
    pub heard_ms: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pings {
    BeforeConnect { unanswered: u32 },
    FirstIsDue,
    Regular { unanswered: u32 },
}

impl Client {
    /// How the log names it.
    pub fn title(&self) -> String {
        let client_id = self.session.as_ref().map(|session| format!(" (MQTT id {:?})", session.client_id));
        format!("conn {}{}", self.number, client_id.unwrap_or_default())
    }

    pub fn is_hub(&self) -> bool {
        self.profile.transport.kind == ClientKind::Hub
    }

    /// Empty for a token, and on an open server.
    pub fn user(&self) -> &str {
        self.account.as_ref().map_or("", |account| &account.name)
    }

    pub fn session_bytes(&self) -> usize {
        self.session.as_ref().map_or(0, |session| session.queued_bytes())
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    pub fn awaits_password(&self) -> bool {
        self.pause == Some(Pause::Password)
    }

    /// The bytes to write next.
    pub fn next_output(&self) -> &Output {
        self.replays.front().unwrap_or(&self.output)
    }

    /// The queued bytes that count against it.
    #[inline]
    pub(super) fn backlog(&self) -> usize {
        self.output.len() + self.replays.backlog()
    }

    /// Bytes that wait for it, conflated and replayed ones included.
    pub fn pending_bytes(&self) -> usize {
        self.output.len() + self.held.bytes() + self.replays.pending_bytes()
    }

    /// Moves the time of its last activity, if a message has come or gone since.
    pub(super) fn note_activity(&mut self, now_ms: i64) {
        let messages = self.traffic.inbound.messages + self.traffic.outbound.messages;
        if std::mem::replace(&mut self.profile.messages_seen, messages) != messages {
            self.profile.active_ms = now_ms;
        }
    }

    pub(super) fn discard_output(&mut self) {
        self.discarded_bytes += self.pending_bytes() as u64;
        (self.output, self.replays, self.held, self.deadlines.write) = Default::default();
    }
}
