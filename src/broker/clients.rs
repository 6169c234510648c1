//! The connected clients: their queues, their deadlines and their end.
//!
//! A closed client is given nothing more, so a live connection never sees a gap. Each client has
//! one entry in `alarms`, no later than its earliest deadline.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::ops::{Index, IndexMut};

use slab::Slab;
use tracing::{trace, warn};

use super::Settings;
use super::counters::{Counters, Traffic};
use super::errors::CloseReason;
use super::handshake::Options;
use super::message::Message;
use super::output::Output;
use super::parser::Missing;

/// The wait between CONNECT and the first PING, which must not overtake the handshake's PONG.
const FIRST_PING_MS: i64 = 2000;

/// Names a client from [`Broker::connect`](super::Broker::connect) until it is disconnected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(usize);

/// The start of an operation whose end has not arrived.
#[derive(Default)]
pub struct Fragment {
    pub bytes: Vec<u8>,
    pub missing: Missing,
}

pub struct Client {
    /// The number in INFO and in logs, which unlike a [`ClientId`] is never reused.
    pub number: u64,
    pub options: Options,
    pub fragment: Fragment,
    pub output: Output,
    pub traffic: Traffic,
    pub is_open: bool,
    /// Whether it has sent anything since its last ping was due.
    pub was_heard: bool,
    peer: SocketAddr,
    needs_attention: bool,
    pings: Pings,
    ping_due: i64,
    write_due: Option<i64>,
    alarm: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pings {
    BeforeConnect { unanswered: u32 },
    FirstIsDue,
    Regular { unanswered: u32 },
}

pub struct Clients {
    pub settings: Settings,
    pub counters: Counters,
    all: Slab<Client>,
    open: usize,
    attention: Vec<ClientId>,
    alarms: BTreeSet<(i64, ClientId)>,
}

impl Clients {
    pub fn new(settings: Settings) -> Self {
        let (all, attention, alarms) = Default::default();
        Self { settings, counters: Counters::default(), all, open: 0, attention, alarms }
    }

    pub fn add(&mut self, peer: SocketAddr, now_ms: i64) -> ClientId {
        self.counters.connections += 1;
        self.open += 1;
        let ping_due = now_ms + self.settings.ping_interval_ms;
        let id = ClientId(self.all.insert(Client {
            number: self.counters.connections,
            options: Options::default(),
            fragment: Fragment::default(),
            output: Output::default(),
            traffic: Traffic::default(),
            is_open: true,
            was_heard: false,
            peer,
            needs_attention: false,
            pings: Pings::BeforeConnect { unanswered: 0 },
            ping_due,
            write_due: None,
            alarm: ping_due,
        }));
        self.alarms.insert((ping_due, id));
        id
    }

    pub fn remove(&mut self, id: ClientId) {
        self.close(id, CloseReason::ClientLeft);
        let client = self.all.remove(id.0);
        self.alarms.remove(&(client.alarm, id));
        self.attention.retain(|&other| other != id);
    }

    pub fn are_too_many(&self) -> bool {
        self.open > self.settings.max_connections
    }

    pub fn next_needing_attention(&mut self) -> Option<ClientId> {
        let id = self.attention.pop()?;
        self[id].needs_attention = false;
        Some(id)
    }

    fn call_attention(&mut self, id: ClientId) {
        if !std::mem::replace(&mut self[id].needs_attention, true) {
            self.attention.push(id);
        }
    }

    /// Queues a message for one subscription, and says whether the client could take it.
    #[inline(always)]
    pub fn deliver(&mut self, id: ClientId, sid: &[u8], message: &Message<'_>) -> bool {
        let client = &mut self.all[id.0];
        if !client.is_open {
            return false;
        }
        let size = message.push_frame(sid, client.options.headers, &mut client.output);
        client.traffic.outbound.count(size);
        self.counters.traffic.outbound.count(size);
        if client.needs_attention && client.output.len() <= self.settings.max_pending {
            return true;
        }
        self.note_output(id)
    }

    /// Queues a protocol line, with its line end.
    pub fn send(&mut self, id: ClientId, line: &[u8]) {
        if self[id].is_open {
            self[id].output.push(line);
            self.note_output(id);
        }
    }

    pub fn send_error(&mut self, id: ClientId, text: &str) {
        self.send(id, format!("-ERR '{text}'\r\n").as_bytes());
    }

    /// Follows up on queued bytes, and says whether the client is still within its limit.
    #[inline(never)]
    fn note_output(&mut self, id: ClientId) -> bool {
        self.call_attention(id);
        if self[id].output.len() > self.settings.max_pending {
            self.close(id, CloseReason::MaxPending);
        }
        self[id].is_open
    }

    /// Takes written bytes off the queue. Any that remain must move within the write deadline.
    pub fn note_written(&mut self, id: ClientId, count: usize, now_ms: i64) {
        let due = now_ms + self.settings.write_deadline_ms;
        let client = &mut self[id];
        client.output.consume(count);
        if client.output.is_empty() {
            client.write_due = None;
        } else if count > 0 || client.write_due.is_none() {
            client.write_due = Some(due);
            self.wake_by(id, due);
        }
    }

    /// Stops serving a client. It keeps what is already queued, unless it is too slow to take it.
    pub fn close(&mut self, id: ClientId, reason: CloseReason) {
        if reason.is_announced() {
            self.send_error(id, reason.text());
        }
        self.call_attention(id);
        let client = &mut self.all[id.0];
        if reason.is_slow_consumer() {
            (client.output, client.write_due) = (Output::default(), None);
            self.counters.slow_consumers += 1;
        }
        if !std::mem::take(&mut client.is_open) {
            return;
        }
        self.open -= 1;
        let Client { number, peer, traffic, .. } = client;
        if reason.is_fault() {
            warn!("conn {number} from {peer} closed: {} ({traffic})", reason.text());
        } else if self.settings.trace {
            trace!("conn {number} closed: {} ({traffic})", reason.text());
        }
    }

    pub fn close_all(&mut self, reason: CloseReason) {
        let ids: Vec<_> = self.all.iter().map(|(key, _)| ClientId(key)).collect();
        ids.into_iter().for_each(|id| self.close(id, reason));
    }

    pub fn note_connect(&mut self, id: ClientId, options: Options, now_ms: i64) {
        let due = now_ms + FIRST_PING_MS.min(self.settings.ping_interval_ms);
        let client = &mut self[id];
        client.options = options;
        if let Pings::BeforeConnect { .. } = client.pings {
            (client.pings, client.ping_due) = (Pings::FirstIsDue, due);
            self.wake_by(id, due);
        }
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.alarms.first().map(|&(due, _)| due)
    }

    /// Sends the pings that are due, and closes the clients whose time is up.
    pub fn advance(&mut self, now_ms: i64) {
        while let Some(&(due, id)) = self.alarms.first()
            && due <= now_ms
        {
            if self[id].write_due.is_some_and(|due| due <= now_ms) {
                self.close(id, CloseReason::WriteDeadline);
            }
            if self[id].ping_due <= now_ms {
                self.ping(id, now_ms);
            }
            let Client { ping_due, write_due, .. } = self[id];
            self.set_alarm(id, ping_due.min(write_due.unwrap_or(i64::MAX)));
        }
    }

    fn ping(&mut self, id: ClientId, now_ms: i64) {
        let client = &mut self.all[id.0];
        client.ping_due = now_ms + self.settings.ping_interval_ms.max(1);
        // A burst may have left large buffers behind.
        client.fragment.bytes.shrink_to_fit();
        if client.output.is_empty() {
            client.output = Output::default();
        }
        let was_heard = std::mem::take(&mut client.was_heard);
        match &mut client.pings {
            Pings::FirstIsDue => client.pings = Pings::Regular { unanswered: 1 },
            Pings::BeforeConnect { unanswered } | Pings::Regular { unanswered } => {
                if was_heard {
                    *unanswered = 0;
                    return;
                }
                if *unanswered >= self.settings.max_pings_out {
                    return self.close(id, CloseReason::Stale);
                }
                *unanswered += 1;
            }
        }
        self.send(id, b"PING\r\n");
    }

    fn wake_by(&mut self, id: ClientId, due: i64) {
        if due < self[id].alarm {
            self.set_alarm(id, due);
        }
    }

    fn set_alarm(&mut self, id: ClientId, due: i64) {
        let previous = std::mem::replace(&mut self[id].alarm, due);
        self.alarms.remove(&(previous, id));
        self.alarms.insert((due, id));
    }
}

impl Index<ClientId> for Clients {
    type Output = Client;

    fn index(&self, id: ClientId) -> &Client {
        &self.all[id.0]
    }
}

impl IndexMut<ClientId> for Clients {
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        &mut self.all[id.0]
    }
}
