//! Queueing bytes for a client, and what follows when it does not keep up.
//!
//! Past three quarters of `max_pending`, whoever feeds the queue pauses in proportion to what it
//! added, which lets a healthy subscriber catch up. Past all of it, the subscriber is closed.

use std::sync::Arc;

use jackfield_limits::{BACKPRESSURE_MS, HUB_KEEP_UP_MS, LONGEST_PAUSE_MS, PASSWORD_WAIT_MS};

use super::Clients;
use super::client::{ClientId, Pause};
use super::counters::Flow;
use super::encoder::{Control, Encoder};
use super::output::Output;
use super::profile::ClientKind;
use crate::broker::errors::CloseReason;
use crate::engine::CachedValue;

/// Shorter pauses are saved up, since a timer cannot keep them.
const SHORTEST_PAUSE_MS: usize = 2;

impl Clients {
    /// Has `encode` queue `count` messages, and says whether the client could take them.
    #[inline(always)]
    pub fn queue(
        &mut self,
        id: ClientId,
        count: usize,
        encode: impl FnOnce(&dyn Encoder, &mut Output) -> Flow,
    ) -> bool {
        let mark = self.backpressure_mark();
        let client = &mut self.all[id.0];
        if !client.is_open {
            return false;
        }
        let before = client.output.len();
        let sent = encode(client.encoder, &mut client.output);
        let (added, is_routine) =
            (client.output.len() - before, client.needs_attention && client.backlog() <= mark);
        self.count_sent(id, count, sent);
        is_routine || self.note_output(id, added)
    }

    /// Counts what an encoder has `sent` of the `offered` messages.
    #[inline]
    pub(super) fn count_sent(&mut self, id: ClientId, offered: usize, sent: Flow) {
        self[id].traffic.outbound.add(sent);
        self.counters.traffic.outbound.add(sent);
        if let left_out @ 1.. = offered as u64 - sent.messages {
            let is_mqtt = self[id].profile.transport.kind == ClientKind::Mqtt;
            *(if is_mqtt { &mut self.counters.without_topic } else { &mut self.counters.unencodable }) +=
                left_out;
        }
    }

    pub fn send(&mut self, id: ClientId, control: Control<'_>) {
        let client = &mut self[id];
        if client.is_open {
            client.encoder.control(control, &mut client.output);
            self.note_output(id, 0);
        }
    }

    pub(super) fn queue_replay(&mut self, id: ClientId, sid: &[u8], values: Vec<Arc<CachedValue>>) {
        let client = &mut self[id];
        if client.is_open && !values.is_empty() {
            client.replays.push(std::mem::take(&mut client.output), sid, values);
            self.refill_replay(id);
            self.note_output(id, 0);
        }
    }

    pub(super) fn refill_replay(&mut self, id: ClientId) {
        let client = &mut self[id];
        let (offered, sent) = client.replays.refill(client.encoder);
        self.count_sent(id, offered, sent);
    }

    #[inline]
    pub(super) fn backpressure_mark(&self) -> usize {
        self.settings.max_pending - self.settings.max_pending / 4
    }

    /// Follows up on the bytes of messages that were just `added`, and says whether the client is within its limit.
    #[inline(never)]
    fn note_output(&mut self, id: ClientId, added: usize) -> bool {
        self.call_attention(id);
        self.note_overrun(id, added, self[id].backlog());
        let max_pending = self.settings.max_pending;
        if self[id].backlog() > max_pending
            && self[id].overrun >= max_pending / 8
            && self.is_worth_waiting_for(id)
        {
            self.wait_for_reader(id);
        }
        if self[id].backlog() > max_pending {
            self.close(id, CloseReason::MaxPending);
        }
        self[id].is_open
    }

    /// For bytes that were just `added` to one of the client's queues, which now has `queued`.
    #[inline]
    pub(super) fn note_overrun(&mut self, id: ClientId, added: usize, queued: usize) {
        if let excess @ 1.. = queued.saturating_sub(self.backpressure_mark())
            && self.is_worth_waiting_for(id)
        {
            self[id].overrun += added.min(excess);
            if self.pause_owed_to(id) >= SHORTEST_PAUSE_MS && !self.congested.contains(&id) {
                self.congested.push(id);
            }
        }
    }

    pub(super) fn relieve_if_caught_up(&mut self, id: ClientId) {
        if self[id].backlog().max(self[id].session_bytes()) <= self.backpressure_mark() {
            self.relieve(id);
        }
    }

    /// A hub that has stalled, or is behind a slow network, must not hold up the site.
    fn is_worth_waiting_for(&self, id: ClientId) -> bool {
        let client = &self[id];
        !client.is_hub()
            || client.deadlines.write.is_none()
            || self.now_ms - client.waits.kept_up_ms < HUB_KEEP_UP_MS
    }

    fn pause_owed_to(&self, subscriber: ClientId) -> usize {
        self[subscriber].overrun.saturating_mul(BACKPRESSURE_MS) / (self.settings.max_pending / 4).max(1)
    }

    /// Starts a turn, whose publisher is not to be blamed for what others queued.
    #[inline]
    pub fn begin_turn(&mut self) {
        self.congested.drain(..).for_each(|id| self.all[id.0].overrun = 0);
        self.waits.in_turn_ms = 0;
    }

    /// Whether this turn's publisher is due a pause.
    #[inline]
    pub fn is_anyone_congested(&self) -> bool {
        !self.congested.is_empty()
    }

    /// Ends a client's turn, and pauses it for the subscriber that it congested most.
    pub fn end_turn(&mut self, publisher: ClientId) {
        let client = &mut self.all[publisher.0];
        (client.deadlines.was_heard, client.deadlines.heard_ms) = (true, self.now_ms);
        client.note_activity(self.now_ms);
        let pauses = self.congested.iter().map(|&id| (self.pause_owed_to(id), id));
        let Some((pause_ms @ 1.., subscriber)) = pauses.max() else { return };
        if self[publisher].is_open && !self[publisher].is_paused() {
            let until_ms = self.now_ms + pause_ms.min(LONGEST_PAUSE_MS) as i64;
            self[publisher].pause = Some(Pause::Backpressure { until_ms, subscriber });
            self.paused.push(publisher);
            self.counters.stalls += 1;
            self.wake_by(publisher, until_ms);
        }
    }

    /// Resumes the publishers that wait for `subscriber`, which has caught up or gone.
    pub(super) fn relieve(&mut self, subscriber: ClientId) {
        self[subscriber].overrun = 0;
        for index in (0..self.paused.len()).rev() {
            let publisher = self.paused[index];
            if matches!(self[publisher].pause, Some(Pause::Backpressure { subscriber: cause, .. }) if cause == subscriber)
            {
                self.resume(publisher);
            }
        }
    }

    pub fn pause_for_password(&mut self, id: ClientId) {
        let due = self.now_ms + PASSWORD_WAIT_MS;
        self.paused.retain(|&other| other != id);
        (self[id].pause, self[id].deadlines.login) = (Some(Pause::Password), Some(due));
        self.watch_deadline(id, due, self.now_ms);
    }

    pub(super) fn resume(&mut self, id: ClientId) {
        if self[id].pause.take().is_some() {
            self.paused.retain(|&other| other != id);
            self.resumed.push(id);
        }
    }

    pub fn next_resumed(&mut self) -> Option<ClientId> {
        self.resumed.pop()
    }
}
