//! Taking bytes off a client's queue.

use jackfield_limits::{BURST_STALL_MS, BURST_WAIT_MS, HUB_KEEP_UP_BYTES, REPLAY_STEP_BYTES};

use super::Clients;
use super::client::ClientId;

/// How long the server has waited for readers.
#[derive(Default)]
pub(super) struct Waits {
    total_ms: u64,
    pub in_turn_ms: u32,
}

impl Clients {
    /// Writes until the queue is empty or the socket is full. Says whether it stopped sooner, after a step of a replay.
    pub fn write(&mut self, id: ClientId, now_ms: i64) -> bool {
        let mut written = 0;
        while let count @ 1.. = self.write_once(id, now_ms) {
            written += count;
            if written >= REPLAY_STEP_BYTES && !self[id].replays.is_empty() {
                return true;
            }
        }
        false
    }

    fn write_once(&mut self, id: ClientId, now_ms: i64) -> usize {
        let (client, output) = (&self[id], self[id].next_output());
        let Some(socket) = client.socket.as_ref().filter(|_| !output.is_empty()) else { return 0 };
        let count = socket.write(output);
        self.note_written(id, count, now_ms);
        count
    }

    /// Writes to each client that has been given output, in the middle of a turn. They still need attention after it.
    pub fn write_early(&mut self) {
        for index in 0..self.attention.len() {
            if self.may_write_early(self.attention[index]) {
                self.write(self.attention[index], self.now_ms);
            }
        }
        self.attention.iter().flat_map(|&id| &self[id].socket).for_each(|socket| socket.hurry());
    }

    /// The clock is not read in the middle of a turn.
    fn may_write_early(&self, id: ClientId) -> bool {
        !(self.is_leased && self[id].is_hub())
    }

    /// For a client that one turn has taken past its limit, before any publisher could be paused for it. Waits,
    /// while the client goes on reading, until it is within the limit again.
    #[cold]
    pub(super) fn wait_for_reader(&mut self, id: ClientId) {
        while self[id].backlog() > self.settings.max_pending && self.may_write_early(id) {
            if self.write_once(id, self.now_ms) > 0 {
                continue;
            }
            let (client, all) = (&mut self.all[id.0], &mut self.waits);
            let may_wait = all.total_ms - client.waits.total_at_progress_ms < BURST_STALL_MS.into()
                && all.in_turn_ms.max(client.waits.since_empty_ms) < BURST_WAIT_MS;
            let Some(socket) = client.socket.as_ref().filter(|_| may_wait) else { return };
            socket.wait();
            (all.total_ms, all.in_turn_ms) = (all.total_ms + 1, all.in_turn_ms + 1);
            client.waits.since_empty_ms += 1;
        }
    }

    /// Takes written bytes off the queue. Any that remain must move within the write deadline.
    pub fn note_written(&mut self, id: ClientId, count: usize, now_ms: i64) {
        if self[id].replays.is_empty() {
            self[id].output.consume(count);
        } else {
            self[id].replays.consume(count);
            self.refill_replay(id);
        }
        self.release_held(id);
        if self[id].session.is_some() {
            self.send_owed(id);
        }
        let due = now_ms + self.settings.write_deadline_ms;
        let client = &mut self.all[id.0];
        client.note_activity(now_ms);
        if count > 0 {
            client.waits.total_at_progress_ms = self.waits.total_ms;
        }
        client.waits.taken_since += count;
        if client.deadlines.write.is_none() || client.waits.taken_since >= HUB_KEEP_UP_BYTES {
            (client.waits.kept_up_ms, client.waits.taken_since) = (now_ms, 0);
        }
        if client.next_output().is_empty() {
            client.waits.since_empty_ms = 0;
            (client.deadlines.write, client.is_conflating) = (None, false);
        } else if count > 0 || client.deadlines.write.is_none() {
            client.deadlines.write = Some(due);
            self.watch_deadline(id, due, now_ms);
        }
        self.relieve_if_caught_up(id);
    }
}
