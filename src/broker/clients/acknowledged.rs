//! Delivery at least once, to a session's QoS 1 subscriptions, and receipt exactly once.
//!
//! Messages wait in the session, in order, and are sent while the client has few enough unacknowledged.

use std::num::NonZeroU16;
use std::sync::Arc;

use jackfield_limits::{SESSION_QUEUE_BYTES, SESSION_RETAINED_MESSAGES};
use tracing::warn;

use super::Clients;
use super::client::ClientId;
use super::encoder::Receipt;
use super::session::{Owed, Publication, Queues, Sent, Session};
use crate::engine::CachedValue;
use crate::message::{Message, Qos};

impl Clients {
    fn queues(&mut self, id: ClientId) -> Option<&mut Queues> {
        self[id].session.as_mut()?.queues.as_deref_mut()
    }

    /// Says whether the session took the message. While its client is away, one at QoS 0 is not kept.
    pub(super) fn owe(&mut self, id: ClientId, message: &Message<'_>) -> bool {
        let (client, needs_acknowledgement) = (&self[id], Qos::of(message) > Qos::AtMostOnce);
        let is_kept = |session: &Session| client.is_open || session.is_persistent && needs_acknowledgement;
        if !client.session.as_deref().is_some_and(is_kept) {
            return false;
        }
        let owed = Owed::new(message.subject, message.payload, needs_acknowledgement, false);
        let weight = owed.weight();
        if !self.claim_room(id, weight) {
            self.count_session_drops(id, 1);
            return false;
        }
        self.queues(id).expect("room was claimed").waiting.push_back(owed);
        self.send_owed(id);
        if self[id].is_open {
            self.note_overrun(id, weight, self[id].session_bytes());
        }
        true
    }

    pub fn owe_retained(&mut self, id: ClientId, values: Vec<Arc<CachedValue>>) {
        let Some(session) = self[id].session.as_mut().filter(|_| !values.is_empty()) else { return };
        let waiting = &mut session.queues.get_or_insert_default().waiting;
        let room = SESSION_RETAINED_MESSAGES.saturating_sub(waiting.len());
        let dropped = values.len().saturating_sub(room);
        waiting.extend(values.into_iter().take(room).map(|value| Owed {
            needs_acknowledgement: value.retained != Some(Qos::AtMostOnce),
            is_replay: true,
            is_shared: true,
            value,
        }));
        self.count_session_drops(id, dropped as u64);
        self.send_owed(id);
    }

    /// A client that keeps up is served even when others have used up the room that they share.
    fn claim_room(&mut self, id: ClientId, weight: usize) -> bool {
        let (client, most) = (&mut self.all[id.0], self.settings.max_pending);
        let Some(session) = &mut client.session else { return false };
        let queues = session.queues.get_or_insert_default();
        let keeps_up = client.is_open && queues.waiting.is_empty();
        let has_room = queues.bytes == 0 || queues.bytes + weight <= most;
        let has_room = has_room && (keeps_up || self.session_bytes + weight <= SESSION_QUEUE_BYTES);
        if has_room {
            queues.bytes += weight;
            self.session_bytes += weight;
        }
        has_room
    }

    fn free_room(&mut self, id: ClientId, weight: usize) {
        self.queues(id).into_iter().for_each(|queues| queues.bytes -= weight);
        self.session_bytes -= weight;
    }

    fn count_session_drops(&mut self, id: ClientId, count: u64) {
        self.counters.session_drops += count;
        if let Some(session) = self[id]
            .session
            .as_ref()
            .filter(|_| count > 1 || count == 1 && self.counters.session_drops.is_power_of_two())
        {
            let (name, total) = (&session.client_id, self.counters.session_drops);
            let is_own_fault = session.queued_bytes() > self.settings.max_pending / 2;
            let fix = if is_own_fault {
                "see to the client, or raise max_pending"
            } else {
                "all sessions together are full"
            };
            warn!(
                "The MQTT session {name:?} has no room for a message, which is dropped ({total} so far); {fix}"
            );
        }
    }

    /// Sends what waits, as far as the client's window and its socket allow.
    pub fn send_owed(&mut self, id: ClientId) {
        let (mark, window, due_ms) =
            (self.lag_mark(), self.settings.max_ack_pending, self.now_ms + self.settings.ack_wait_ms);
        while self[id].is_open
            && self[id].backlog() <= mark
            && let Some(queues) = self.queues(id)
            && let Some(next) = queues.waiting.front()
        {
            let mut packet_id = None;
            if next.needs_acknowledgement {
                packet_id = (queues.unacknowledged.len() < window).then(|| queues.next_packet_id()).flatten();
                if packet_id.is_none() {
                    break;
                }
            }
            let owed = queues.waiting.pop_front().expect("it has a front");
            match (self.send_one(id, &owed, packet_id, false), packet_id, self.queues(id)) {
                (true, Some(packet_id), Some(queues)) => {
                    queues.repeat_ms =
                        if queues.unacknowledged.is_empty() { due_ms } else { queues.repeat_ms };
                    queues.unacknowledged.push_back(Sent { owed, packet_id });
                    self.wake_by(id, due_ms);
                }
                _ => self.free_room(id, owed.weight()),
            }
        }
    }

    /// Says whether the client's protocol could carry it.
    fn send_one(
        &mut self,
        id: ClientId,
        owed: &Owed,
        packet_id: Option<NonZeroU16>,
        is_repeat: bool,
    ) -> bool {
        let (client, receipt) = (&mut self[id], Receipt { packet_id, is_repeat, is_replay: owed.is_replay });
        let sent = client.encoder.owed_message(&owed.message(), receipt, &mut client.output);
        self.count_sent(id, 1, sent);
        self.call_attention(id);
        sent.messages == 1
    }

    pub fn note_acknowledgement(&mut self, id: ClientId, packet_id: NonZeroU16) {
        let Some(sent) = self.queues(id).map(|queues| &mut queues.unacknowledged) else { return };
        if let Some(done) =
            sent.iter().position(|each| each.packet_id == packet_id).and_then(|at| sent.remove(at))
        {
            let due_ms = self.now_ms + self.settings.ack_wait_ms;
            self.queues(id).into_iter().for_each(|queues| queues.repeat_ms = due_ms);
            self.free_room(id, done.owed.weight());
            self.send_owed(id);
            self.relieve_if_caught_up(id);
        }
    }

    /// Sends again all that is unacknowledged. Over a socket that is behind, it only waits longer.
    pub fn repeat_unacknowledged(&mut self, id: ClientId) {
        let may_send = self[id].is_open && self[id].deadlines.write.is_none();
        let due_ms = self.now_ms + self.settings.ack_wait_ms;
        let Some(queues) = self.queues(id) else { return };
        queues.repeat_ms = due_ms;
        for sent in if may_send { queues.unacknowledged.clone() } else { Default::default() } {
            self.send_one(id, &sent.owed, Some(sent.packet_id), true);
        }
    }

    /// Keeps a QoS 2 message until its release, unless it is a repeat. Says whether there was room.
    pub fn hold_until_release(
        &mut self,
        id: ClientId,
        packet_id: NonZeroU16,
        publication: Publication,
    ) -> bool {
        if self.queues(id).is_some_and(|queues| queues.unreleased.contains_key(&packet_id)) {
            return true;
        }
        let has_room = self.claim_room(id, publication.weight());
        if let Some(queues) = self.queues(id).filter(|_| has_room) {
            queues.unreleased.insert(packet_id, publication);
        }
        has_room
    }

    /// For a client that has left. The cache may move on, so what the session shared with it now counts, or is dropped.
    pub fn weigh_replays(&mut self, id: ClientId) {
        let Some(queues) = self.queues(id) else { return };
        let (mut sent, mut waiting) =
            (std::mem::take(&mut queues.unacknowledged), std::mem::take(&mut queues.waiting));
        let mut dropped = 0;
        let mut keeps = |owed: &mut Owed| {
            let has_room = !std::mem::take(&mut owed.is_shared) || self.claim_room(id, owed.weight());
            dropped += u64::from(!has_room);
            has_room
        };
        sent.retain_mut(|each| keeps(&mut each.owed));
        waiting.retain_mut(keeps);
        waiting.shrink_to_fit();
        let queues = self.queues(id).expect("it had them");
        (queues.unacknowledged, queues.waiting) = (sent, waiting);
        self.count_session_drops(id, dropped);
    }

    pub fn release(&mut self, id: ClientId, packet_id: NonZeroU16) -> Option<Publication> {
        let publication = self.queues(id)?.unreleased.remove(&packet_id)?;
        self.free_room(id, publication.weight());
        Some(publication)
    }

    /// Forgets the messages that the client may no longer read.
    pub fn screen_owed(&mut self, id: ClientId) {
        let Some((account, queues)) = self[id].account.clone().zip(self.queues(id)) else { return };
        let (before, mut freed) = (queues.count(), 0);
        let mut keeps = |owed: &Owed| {
            let may_read = account.permissions.may_read(&owed.value.subject, None);
            freed += if may_read { 0 } else { owed.weight() };
            may_read
        };
        queues.waiting.retain(&mut keeps);
        queues.unacknowledged.retain(|sent| keeps(&sent.owed));
        self.counters.session_drops += (before - queues.count()) as u64;
        self.free_room(id, freed);
    }
}
