//! What an MQTT client has that can outlast its connection: the messages that it is owed, and those that it has
//! not yet released. Its subscriptions belong to the client, which stays in the broker while it is away.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::broker::access::Account;
use crate::engine::CachedValue;
use crate::message::{Message, Qos};

/// Roughly what a waiting message costs besides its bytes.
const OVERHEAD: usize = 128;

/// A message that a device has handed over, to be published later.
#[derive(Clone, Debug, PartialEq)]
pub struct Publication {
    pub subject: Vec<u8>,
    pub payload: Vec<u8>,
    pub qos: Qos,
    pub retains: bool,
}

impl Publication {
    pub fn message(&self) -> Message<'_> {
        Message { headers: self.qos.headers(), ..Message::plain(&self.subject, &self.payload) }
    }

    pub(super) fn weight(&self) -> usize {
        self.subject.len() + self.payload.len() + OVERHEAD
    }
}

/// The will of a client that has gone without a word.
pub struct DueWill {
    pub client_id: Arc<str>,
    pub account: Arc<Account>,
    pub publication: Box<Publication>,
}

/// A message for a QoS 1 subscription.
#[derive(Clone)]
pub struct Owed {
    pub value: Arc<CachedValue>,
    pub needs_acknowledgement: bool,
    /// Whether it is a retained message for a new subscription, and not a live one.
    pub is_replay: bool,
    /// Whether it weighs nothing, as a replay does while its client is there, since the cache holds it too.
    pub(super) is_shared: bool,
}

impl Owed {
    pub fn new(subject: &[u8], payload: &[u8], needs_acknowledgement: bool, is_replay: bool) -> Self {
        let value =
            Arc::new(CachedValue { subject: subject.into(), payload: payload.into(), retained: None });
        Self { value, needs_acknowledgement, is_replay, is_shared: false }
    }

    pub fn message(&self) -> Message<'_> {
        Message::plain(&self.value.subject, &self.value.payload)
    }

    pub(super) fn weight(&self) -> usize {
        if self.is_shared { 0 } else { self.message().size() + self.value.subject.len() + OVERHEAD }
    }
}

#[derive(Clone)]
pub struct Sent {
    pub owed: Owed,
    pub packet_id: NonZeroU16,
}

/// Most sessions never need them, so they are made on first use.
#[derive(Clone, Default)]
pub struct Queues {
    /// Oldest first.
    pub waiting: VecDeque<Owed>,
    pub unacknowledged: VecDeque<Sent>,
    /// QoS 2 messages that the client has not released.
    pub unreleased: HashMap<NonZeroU16, Publication>,
    /// The weight of all three.
    pub(super) bytes: usize,
    pub(super) last_packet_id: u16,
    /// When the unacknowledged are sent again. A client that is still working through them keeps putting it off.
    pub(super) repeat_ms: i64,
}

impl Queues {
    /// For queues that were filled from a snapshot.
    pub fn new(
        waiting: VecDeque<Owed>,
        unacknowledged: VecDeque<Sent>,
        unreleased: HashMap<NonZeroU16, Publication>,
    ) -> Self {
        let owed = waiting.iter().chain(unacknowledged.iter().map(|sent| &sent.owed));
        let bytes = owed.map(Owed::weight).chain(unreleased.values().map(Publication::weight)).sum();
        let last_packet_id = unacknowledged.back().map_or(0, |sent| sent.packet_id.get());
        Self { waiting, unacknowledged, unreleased, bytes, last_packet_id, repeat_ms: 0 }
    }

    pub fn count(&self) -> usize {
        self.waiting.len() + self.unacknowledged.len() + self.unreleased.len()
    }

    /// None if the next in turn is still in use. Messages then wait until it is acknowledged.
    pub(super) fn next_packet_id(&mut self) -> Option<NonZeroU16> {
        let next = NonZeroU16::new(self.last_packet_id.wrapping_add(1)).unwrap_or(NonZeroU16::MIN);
        let is_free = self.unacknowledged.front().is_none_or(|oldest| oldest.packet_id != next);
        is_free.then(|| {
            self.last_packet_id = next.get();
            next
        })
    }
}

pub struct Session {
    pub client_id: Arc<str>,
    pub is_persistent: bool,
    /// Whether its client has logged in, so that the id is its own.
    pub has_started: bool,
    /// Zero is for no limit.
    pub keep_alive_ms: i64,
    pub will: Option<Box<Publication>>,
    pub queues: Option<Box<Queues>>,
}

impl Session {
    pub fn new(client_id: &str, is_persistent: bool) -> Self {
        let client_id = client_id.into();
        Self { client_id, is_persistent, has_started: false, keep_alive_ms: 0, will: None, queues: None }
    }

    pub(super) fn forget_empty_queues(&mut self) {
        self.queues.take_if(|queues| queues.count() == 0);
    }

    pub fn queued_bytes(&self) -> usize {
        self.queues.as_ref().map_or(0, |queues| queues.bytes)
    }
}
