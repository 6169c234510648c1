//! An MQTT session's course: its start or resumption, its subscriptions, its will, and its client's absence.
//!
//! A client that is away stays in the broker with its subscriptions, closed and without a socket. The next
//! connection with its id takes those over.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use jackfield_limits::{
    ABSENT_SESSIONS, BATCH_MESSAGES, SESSION_QUEUE_BYTES, SMALL_SESSION_BYTES, UNWATCHED_STEPS,
};
use tracing::warn;

use super::Broker;
use super::clients::checks::Terms;
use super::clients::client::ClientId;
use super::clients::encoder::{Control, Encoder};
use super::clients::profile::{ClientKind, Transport};
use super::clients::session::{DueWill, Publication, Queues, Session};
use super::errors::{CloseReason, Refusal};
use super::publishing::Publisher;
use crate::subject::Filter;

#[derive(Default)]
pub struct Sessions {
    by_client_id: HashMap<Arc<str>, ClientId>,
    /// By the time of leaving on the steady clock, the memory of their subscriptions.
    absent: BTreeMap<(i64, ClientId), usize>,
    absent_filter_bytes: usize,
}

impl Sessions {
    pub fn count(&self) -> usize {
        self.by_client_id.len()
    }

    pub fn absent_count(&self) -> usize {
        self.absent.len()
    }
}

/// A persistent session, as a snapshot holds it.
pub struct SavedSession {
    pub client_id: String,
    pub user: String,
    /// Each with its sid.
    pub subscriptions: Vec<(Vec<u8>, Filter, Terms)>,
    pub queues: Queues,
}

/// What the protocol calls.
impl Broker {
    /// Asks for a session, which starts when the client has logged in.
    pub fn request_session(&mut self, id: ClientId, session: Session) {
        self.delivery.clients[id].session = Some(Box::new(session));
    }

    /// Sends bytes that the protocol has encoded itself.
    pub fn answer(&mut self, id: ClientId, bytes: &[u8]) {
        self.delivery.clients.send(id, Control::Encoded(bytes));
    }

    /// Subscribes to all of the filters, each with its sid, or to none. They replace any with the same sids.
    pub fn subscribe_on_terms(
        &mut self,
        id: ClientId,
        filters: &[(Vec<u8>, Filter)],
        terms: Terms,
    ) -> Result<(), Refusal> {
        let added = filters.iter().try_for_each(|(sid, filter)| {
            self.add_subscription(id, filter.clone(), None, sid, terms)?;
            let (clients, subscriptions) = (&self.delivery.clients, &mut self.delivery.subscriptions);
            let key = subscriptions.find(id, sid).expect("it was there, or has been added");
            subscriptions.edit(key).checks = clients.checks_for(id, filter, None, terms);
            Ok(())
        });
        added.inspect_err(|refusal| {
            self.delivery.clients.refuse(Some(id), refusal);
            filters.iter().for_each(|(sid, _)| self.unsubscribe(id, sid, 0));
        })
    }

    /// Sends each of these subscriptions the cached values that it matches, as retained messages.
    pub fn replay_retained(&mut self, id: ClientId, sids: impl Iterator<Item = Vec<u8>>) {
        let (clients, subscriptions) = (&mut self.delivery.clients, &self.delivery.subscriptions);
        let mut seen = HashSet::new();
        for key in sids.filter_map(|sid| subscriptions.find(id, &sid)).filter(|&key| seen.insert(key)) {
            let mut values = self.engine.cache().matching(subscriptions.filter(key));
            values.retain(|value| !value.payload.is_empty());
            clients.replay_retained(id, subscriptions.all[key].checks, values);
        }
    }

    pub fn note_acknowledgement(&mut self, id: ClientId, packet_id: NonZeroU16) {
        self.delivery.clients.note_acknowledgement(id, packet_id);
    }

    /// Takes a QoS 2 message, which is published when its client releases it.
    pub fn hold_until_release(
        &mut self,
        id: ClientId,
        packet_id: NonZeroU16,
        publication: Publication,
    ) -> Result<(), CloseReason> {
        let has_room = self.delivery.clients.hold_until_release(id, packet_id, publication);
        if has_room { Ok(()) } else { Err(CloseReason::TooManyUnreleased) }
    }

    /// It may run rules.
    pub fn release(&mut self, id: ClientId, packet_id: NonZeroU16) {
        if let Some((publication, publisher)) =
            self.delivery.clients.release(id, packet_id).zip(self.publisher(id, true))
        {
            self.publish_one(publisher, &publication);
        }
    }

    fn publish_one(&mut self, mut publisher: Publisher, publication: &Publication) {
        publisher.retains = publication.retains;
        self.publish(&publisher, &[publication.message()]);
    }
}

impl Broker {
    /// For a client that has logged in. It takes over from whoever had its id.
    pub(super) fn start_session(&mut self, id: ClientId) {
        let clients = &self.delivery.clients;
        let Some(session) = clients[id].session.as_ref().filter(|session| !session.has_started) else {
            return;
        };
        let client_id = Arc::clone(&session.client_id);
        let earlier = self.sessions.by_client_id.get(&client_id).copied();
        // A slow password check can make an attempt that was given up finish after its successor.
        if earlier.is_some_and(|other| clients[other].is_open && clients[other].number > clients[id].number) {
            return self.close(id, CloseReason::TakenOver);
        }
        let is_resumed = earlier.is_some_and(|earlier| self.take_over(earlier, id));
        self.review_subscriptions(id);
        let clients = &mut self.delivery.clients;
        clients[id].session.iter_mut().for_each(|session| session.has_started = true);
        clients.send(id, Control::SessionStarted { is_resumed });
        clients[id].is_established = true;
        clients.repeat_unacknowledged(id);
        clients.send_owed(id);
        clients.start_keep_alive(id);
        if !client_id.is_empty() {
            // An earlier connection's will must come before all that this one says.
            let place = clients.wills.iter().position(|will| will.client_id == client_id);
            place
                .and_then(|place| clients.wills.remove(place))
                .into_iter()
                .for_each(|will| self.publish_will(will));
            self.sessions.by_client_id.insert(client_id, id);
        }
    }

    /// Says whether the earlier client's session goes on.
    fn take_over(&mut self, earlier: ClientId, id: ClientId) -> bool {
        self.close(earlier, CloseReason::TakenOver);
        let clients = &mut self.delivery.clients;
        let [was_persistent, is_persistent] = [earlier, id]
            .map(|each| clients[each].session.as_ref().is_some_and(|session| session.is_persistent));
        // What waits for one user is not for another.
        if was_persistent && clients[earlier].user() != clients[id].user() {
            self.evict_session(earlier, "another user has connected with its client id");
            return false;
        }
        if was_persistent && is_persistent {
            let queues = clients[earlier].session.as_mut().and_then(|session| session.queues.take());
            clients[id].session.as_mut().expect("it has asked for one").queues = queues;
            self.delivery.subscriptions.transfer(earlier, id);
        }
        self.end_session(earlier);
        was_persistent && is_persistent
    }

    /// As many as one turn has time for.
    pub(super) fn publish_some_wills(&mut self) {
        let last_step = self.steps() + UNWATCHED_STEPS;
        for _ in 0..BATCH_MESSAGES {
            let has_time = self.steps() <= last_step;
            let Some(will) = self.delivery.clients.wills.pop_front_if(|_| has_time) else { break };
            self.publish_will(will);
        }
    }

    /// For a server that stops, while its clients can still hear them. Otherwise a retained "online" would outlast it.
    pub(super) fn publish_all_wills(&mut self) {
        self.open_clients().into_iter().for_each(|id| self.delivery.clients.queue_will(id));
        while let Some(will) = self.delivery.clients.wills.pop_front() {
            self.publish_will(will);
        }
    }

    fn publish_will(&mut self, will: DueWill) {
        self.publish_one(Publisher::without_client(will.account), &will.publication);
    }

    /// For a client whose connection is gone. Says whether its session looks after it from now on.
    pub(super) fn keep_session(&mut self, id: ClientId) -> bool {
        let (now_ms, clients) = (self.delivery.clients.now_ms, &mut self.delivery.clients);
        if !clients[id].session.as_ref().is_some_and(|session| session.is_persistent && session.has_started) {
            self.end_session(id);
            return false;
        }
        (clients[id].profile.active_ms, *clients[id].proof) = (now_ms, Default::default());
        clients.weigh_replays(id);
        let filter_bytes = self.delivery.subscriptions.weight_of(id);
        self.sessions.absent.insert((now_ms, id), filter_bytes);
        self.sessions.absent_filter_bytes += filter_bytes;
        if clients.session_bytes.max(self.sessions.absent_filter_bytes) > SESSION_QUEUE_BYTES
            && clients[id].session_bytes() + filter_bytes > SMALL_SESSION_BYTES
        {
            self.evict_session(id, "sessions have no room for what it holds");
            return true;
        }
        // The users may have changed while it was closing.
        self.review_absent_session(id);
        if self.sessions.absent.len() > ABSENT_SESSIONS {
            let (&(_, oldest), _) = self.sessions.absent.first_key_value().expect("there are many");
            self.evict_session(oldest, "too many are away, and it has been away longest");
        }
        true
    }

    fn evict_session(&mut self, id: ClientId, cause: &str) {
        let clients = &mut self.delivery.clients;
        clients.counters.evicted_sessions += 1;
        let count = clients.counters.evicted_sessions;
        if let Some(session) = clients[id].session.as_ref().filter(|_| count.is_power_of_two()) {
            warn!("The MQTT session {:?} is ended, since {cause} ({count} so far)", session.client_id);
        }
        self.end_session(id);
    }

    fn end_session(&mut self, id: ClientId) {
        let clients = &mut self.delivery.clients;
        let Some(session) = clients[id].session.take() else { return };
        clients.session_bytes -= session.queued_bytes();
        clients.counters.session_drops += session.queues.map_or(0, |queues| queues.count() as u64);
        if session.has_started {
            self.sessions.by_client_id.remove(&session.client_id);
        }
        if let Some(filter_bytes) = self.sessions.absent.remove(&(clients[id].profile.active_ms, id)) {
            self.sessions.absent_filter_bytes -= filter_bytes;
            self.departed.push_back(id);
        }
    }

    /// For when the users have changed. A session that is away stays only if its user does.
    pub(super) fn review_absent_sessions(&mut self) {
        self.sessions.absent.clone().into_keys().for_each(|(_, id)| self.review_absent_session(id));
    }

    fn review_absent_session(&mut self, id: ClientId) {
        let client = &mut self.delivery.clients[id];
        match self.authenticators.mqtt.account_named(client.user()) {
            Some(account) if client.account.as_ref().is_some_and(|known| Arc::ptr_eq(known, &account)) => {}
            Some(account) => {
                client.account = Some(account);
                self.review_subscriptions(id);
            }
            None => self.evict_session(id, "its user is gone"),
        }
    }

    /// Those that have been away longest come first.
    pub fn save_sessions(&self) -> Vec<SavedSession> {
        let (clients, subscriptions) = (&self.delivery.clients, &self.delivery.subscriptions);
        let mut ids: Vec<_> = self.sessions.by_client_id.values().copied().collect();
        ids.sort_unstable_by_key(|&id| (clients[id].is_open, clients[id].profile.active_ms, id));
        let save = |id: ClientId| {
            let session = clients[id].session.as_ref().filter(|session| session.is_persistent)?;
            let subscription = |key: usize| {
                let each = &subscriptions.all[key];
                (each.sid.to_vec(), subscriptions.filter(key).clone(), Terms::of(each.checks))
            };
            Some(SavedSession {
                client_id: session.client_id.to_string(),
                user: clients[id].user().to_owned(),
                subscriptions: subscriptions.of_client(id).into_iter().map(subscription).collect(),
                queues: session.queues.as_deref().cloned().unwrap_or_default(),
            })
        };
        ids.into_iter().filter_map(save).collect()
    }

    /// Says whether it has a place here, which it has if devices are served and its user is still one.
    pub fn restore_session(&mut self, saved: SavedSession, encoder: &'static dyn Encoder) -> bool {
        let is_new = !self.sessions.by_client_id.contains_key(&*saved.client_id);
        let account = self
            .authenticators
            .mqtt
            .account_named(&saved.user)
            .filter(|_| is_new && self.settings().serves_mqtt);
        let Some(account) = account else { return false };
        let (clients, transport) =
            (&mut self.delivery.clients, Transport { kind: ClientKind::Mqtt, ..Transport::default() });
        let id =
            clients.add(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)), transport, encoder, clients.now_ms);
        clients.counters.connections -= 1;
        let session = Session {
            has_started: true,
            queues: Some(saved.queues.into()),
            ..Session::new(&saved.client_id, true)
        };
        clients.session_bytes += session.queued_bytes();
        self.sessions.by_client_id.insert(Arc::clone(&session.client_id), id);
        (clients[id].account, clients[id].session) = (Some(account), Some(session.into()));
        for (sid, filter, terms) in saved.subscriptions {
            let checks = self.delivery.clients.checks_for(id, &filter, None, terms);
            self.change_subscriptions(|all| {
                all.find(id, &sid).unwrap_or_else(|| all.add(id, &sid, filter, None, checks))
            });
        }
        self.delivery.clients.screen_owed(id);
        self.disconnect(id);
        true
    }
}
