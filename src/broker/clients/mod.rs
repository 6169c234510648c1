//! The connected clients, from their arrival to their end.
//!
//! A closed client is given nothing more, so a live connection sees no gap that `--conflate` did not ask for.

mod acknowledged;
pub mod checks;
pub mod client;
pub mod counters;
mod deadlines;
pub mod encoder;
mod held;
pub mod output;
pub mod profile;
mod queueing;
mod replay;
pub mod session;
mod writing;

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use client::{Client, ClientId, Deadlines};
use counters::{Counters, Traffic};
use encoder::{Control, Encoder};
use profile::{ClientKind, Options, Profile, Transport};
use session::DueWill;
use slab::Slab;
use tracing::{trace, warn};

use super::access::{Account, OpenRequests};
use super::errors::{CloseReason, Refusal};
use super::settings::Settings;
use crate::subject::Filter;

pub struct Clients {
    pub settings: Settings,
    pub counters: Counters,
    /// The steady clock when the broker was last called.
    pub now_ms: i64,
    /// Whether a lease may end in the middle of a turn, so that no hub may be written to then.
    pub is_leased: bool,
    pub wills: VecDeque<DueWill>,
    /// What all the sessions hold.
    pub session_bytes: usize,
    /// The open clients that speak MQTT.
    pub open_devices: usize,
    conflated: Vec<Filter>,
    all: Slab<Client>,
    /// Hubs are not counted.
    open: usize,
    last_number: u64,
    attention: Vec<ClientId>,
    /// Subscribers whose overrun is worth a pause.
    congested: Vec<ClientId>,
    /// Publishers that are paused for a subscriber.
    paused: Vec<ClientId>,
    resumed: Vec<ClientId>,
    alarms: BTreeSet<(i64, ClientId)>,
    waits: writing::Waits,
}

impl Clients {
    pub fn new(settings: Settings) -> Self {
        let (counters, conflated, all, attention, congested, paused, resumed, alarms) = Default::default();
        Self {
            settings,
            counters,
            now_ms: 0,
            is_leased: false,
            wills: VecDeque::new(),
            session_bytes: 0,
            open_devices: 0,
            conflated,
            all,
            open: 0,
            last_number: 0,
            attention,
            congested,
            paused,
            resumed,
            alarms,
            waits: Default::default(),
        }
    }

    /// The new client must be admitted within the auth timeout.
    pub fn add(
        &mut self,
        peer: SocketAddr,
        transport: Transport,
        encoder: &'static dyn Encoder,
        now_ms: i64,
    ) -> ClientId {
        self.last_number += 1;
        if transport.kind != ClientKind::Hub {
            self.counters.connections += 1;
            self.open += 1;
            self.open_devices += usize::from(transport.kind == ClientKind::Mqtt);
        }
        self.now_ms = now_ms;
        let id = ClientId(self.all.insert(Client {
            number: self.last_number,
            options: Options::default(),
            encoder,
            socket: None,
            output: Default::default(),
            replays: Default::default(),
            traffic: Traffic::default(),
            is_open: true,
            close_reason: None,
            discarded_bytes: 0,
            account: None,
            proof: Box::default(),
            profile: Box::new(Profile::new(peer, transport, now_ms)),
            is_owed_acknowledgement: false,
            is_established: false,
            session: None,
            requests: OpenRequests::default(),
            held: Default::default(),
            is_conflating: false,
            overrun: 0,
            waits: Default::default(),
            pause: None,
            needs_attention: false,
            deadlines: Deadlines::new(&self.settings, transport.kind, now_ms),
        }));
        self.reset_alarm(id);
        id
    }

    pub fn admit(&mut self, id: ClientId, account: Arc<Account>) {
        let client = &mut self[id];
        let previous = client.account.replace(Arc::clone(&account));
        if previous.is_some_and(|previous| previous.name != account.name) {
            client.requests = OpenRequests::default();
        }
        client.deadlines.login = None;
        if std::mem::take(&mut client.is_owed_acknowledgement) {
            self.send(id, Control::Acknowledgement);
        }
        self.resume(id);
        self.reset_alarm(id);
    }

    /// Closes a client whose connection is gone. It keeps its id, and is never named again, until it is removed.
    pub fn detach(&mut self, id: ClientId) {
        self.close(id, CloseReason::ClientLeft);
        let client = &mut self.all[id.0];
        client.discard_output();
        (client.socket, client.needs_attention) = (None, true);
        self.alarms.remove(&(client.deadlines.alarm, id));
        for list in [&mut self.attention, &mut self.congested, &mut self.resumed] {
            list.retain(|&other| other != id);
        }
    }

    pub fn remove(&mut self, id: ClientId) {
        self.all.remove(id.0);
    }

    pub fn get(&self, id: ClientId) -> Option<&Client> {
        self.all.get(id.0)
    }

    /// All that are open, but for the hubs.
    pub fn open(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        let open = self.all.iter().filter(|(_, client)| client.is_open && !client.is_hub());
        open.map(|(key, client)| (ClientId(key), client))
    }

    pub fn is_hub(&self, id: Option<ClientId>) -> bool {
        id.is_some_and(|id| self[id].is_hub())
    }

    pub fn open_count(&self) -> usize {
        self.open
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

    /// Counts a refusal, and tells the client if there is one. Its 1st, 2nd, 4th... breach of permissions is logged.
    pub fn refuse(&mut self, client: Option<ClientId>, refusal: &Refusal) {
        self.counters.violations += u64::from(matches!(refusal, Refusal::Forbidden(_)));
        // A hub would take any error for the end of the link.
        let Some(id) = client.filter(|&id| !self[id].is_hub()) else { return };
        self.send(id, Control::Error(refusal.text()));
        if let (Refusal::Forbidden(text), count) = (refusal, self.counters.violations)
            && count.is_power_of_two()
        {
            let (title, user) = (self[id].title(), self[id].user());
            warn!("{title} of user {user:?}: {text} ({count} so far)");
        }
    }

    /// Stops serving a client. It keeps what is already queued, unless it is too slow to take it.
    pub fn close(&mut self, id: ClientId, reason: CloseReason) {
        if !reason.discards_output() {
            self.release_all_held(id);
        }
        if reason.is_announced() {
            self.send(id, Control::Closing { reason, is_established: self[id].is_established });
        }
        self.call_attention(id);
        self.resume(id);
        self.relieve(id);
        let client = &mut self.all[id.0];
        client.deadlines.login = None;
        if reason.discards_output() {
            client.discard_output();
            client.close_reason = Some(reason);
        }
        self.counters.slow_consumers += u64::from(reason.is_slow_consumer());
        if !std::mem::take(&mut client.is_open) {
            return;
        }
        client.close_reason = Some(reason);
        if client.is_hub() {
            return;
        }
        self.open -= 1;
        self.open_devices -= usize::from(client.profile.transport.kind == ClientKind::Mqtt);
        self.counters.stale_connections +=
            u64::from(matches!(reason, CloseReason::Stale | CloseReason::KeepAlive));
        self.counters.failed_logins += u64::from(reason.is_failed_login());
        let (title, peer, traffic) = (client.title(), client.profile.peer, client.traffic);
        if reason.is_fault() {
            warn!("{title} from {peer} closed: {} ({traffic})", reason.text());
        } else if self.settings.trace {
            trace!("{title} closed: {} ({traffic})", reason.text());
        }
        if reason != CloseReason::Disconnected {
            self.queue_will(id);
        }
    }

    pub fn queue_will(&mut self, id: ClientId) {
        let client = &mut self.all[id.0];
        if let Some((session, account)) = client.session.as_mut().zip(client.account.as_ref())
            && let Some(publication) = session.will.take_if(|_| session.has_started)
        {
            let (client_id, account) = (Arc::clone(&session.client_id), Arc::clone(account));
            self.wills.push_back(DueWill { client_id, account, publication });
        }
    }
}

impl Index<ClientId> for Clients {
    type Output = Client;

    #[inline]
    fn index(&self, id: ClientId) -> &Client {
        &self.all[id.0]
    }
}

impl IndexMut<ClientId> for Clients {
    #[inline]
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        &mut self.all[id.0]
    }
}
