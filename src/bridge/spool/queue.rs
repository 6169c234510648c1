//! What stands between the engine and the export's link when there is a spool: the store, and the few exports that wait
//! in memory beside it. Both leave in the order in which they were made.
//!
//! What a stream's message led to stays in memory. The stream is its copy on disk, and the next start makes it again.

use std::collections::VecDeque;
use std::sync::Arc;

use jackfield_limits::{EXPORT_QUEUE_BYTES, EXPORTS_IN_FLIGHT, SPOOL_READ_AHEAD_BYTES};
use tracing::{info, warn};

use super::store::{Refusal, Store};
use crate::bridge::counts::Counts;
use crate::bridge::decide::{Outgoing, Settled, TermNumber};

/// More than the link sends at once, so that it can tell when an export holds up others.
const READ_AHEAD: usize = 2 * EXPORTS_IN_FLIGHT;

const AT_THE_BOUND: &str = "its spool is full; see to the remote, or raise `:spool-max`";

/// An export that the link has, and has not settled.
struct Lent {
    /// Nothing, if it is not in the store.
    sequence: Option<u64>,
    /// Nothing, if an earlier process made it.
    number: Option<u64>,
    size: u64,
    is_of_stream: bool,
}

pub struct Queue {
    pub store: Store,
    /// Begins a line of the log.
    pub title: String,
    run: u64,
    max_pending: u64,
    counts: Arc<Counts>,
    /// Read from the store, and not yet lent.
    next_stored: Option<(u64, Outgoing)>,
    unstored: VecDeque<Outgoing>,
    lent: VecDeque<Lent>,
    /// The link's own account.
    returned: u64,
    lent_bytes: u64,
    /// Of this process's exports: all that have come, those that are in memory alone, and how many have settled.
    taken: Settled,
    in_memory: Settled,
    settled: u64,
    cannot_write: bool,
    cannot_read: bool,
}

impl Queue {
    pub fn new(store: Store, title: String, run: u64, max_pending: u32, counts: &Arc<Counts>) -> Self {
        Self {
            store,
            title,
            run,
            max_pending: max_pending.into(),
            counts: Arc::clone(counts),
            next_stored: None,
            unstored: VecDeque::new(),
            lent: VecDeque::new(),
            returned: 0,
            lent_bytes: 0,
            taken: Settled::default(),
            in_memory: Settled::default(),
            settled: 0,
            cannot_write: false,
            cannot_read: false,
        }
    }

    /// How many of this process's exports, from the first on, the remote has confirmed or were given up.
    pub fn settled(&self) -> u64 {
        self.settled
    }

    /// This process's exports that take no memory any more.
    pub fn freed(&self) -> Settled {
        Settled {
            messages: self.taken.messages - self.in_memory.messages,
            bytes: self.taken.bytes - self.in_memory.bytes,
        }
    }

    pub fn has_lent(&self) -> bool {
        !self.lent.is_empty()
    }

    /// Those that neither the store nor a stream would give the next start.
    pub fn unsaved(&self) -> u64 {
        let lent = self.lent.iter().filter(|lent| lent.sequence.is_none() && !lent.is_of_stream);
        (lent.count() + self.unstored.iter().filter(|outgoing| outgoing.origin.is_none()).count()) as u64
    }

    pub fn add(&mut self, batch: &[Outgoing]) {
        self.taken.messages += batch.len() as u64;
        self.taken.bytes += batch.iter().map(Outgoing::size).sum::<u64>();
        for alike in batch.chunk_by(|one, other| one.origin.is_some() == other.origin.is_some()) {
            match alike[0].origin {
                Some(_) => alike.iter().for_each(|outgoing| self.keep_in_memory(outgoing)),
                None => self.write(alike),
            }
        }
    }

    fn write(&mut self, mut exports: &[Outgoing]) {
        while let [first, others @ ..] = exports {
            match self.store.append(exports) {
                Ok(count) => {
                    if std::mem::take(&mut self.cannot_write) {
                        info!("{} is written again", self.title);
                    }
                    exports = &exports[count..];
                }
                Err(Refusal::Full) => {
                    self.keep_or_drop(first, false, AT_THE_BOUND);
                    exports = others;
                }
                Err(Refusal::Disk(error)) => {
                    self.counts.spool_errors.add(1);
                    if !std::mem::replace(&mut self.cannot_write, true) {
                        warn!("{} cannot be written: {error}; new exports wait in memory", self.title);
                    }
                    let why = format!("its queue is full, and its spool cannot be written: {error}");
                    // A remote that is up should not go without them.
                    for outgoing in std::mem::take(&mut exports) {
                        let has_room = self.in_memory.messages < self.max_pending
                            && self.in_memory.bytes < EXPORT_QUEUE_BYTES as u64 / 2;
                        self.keep_or_drop(outgoing, has_room, &why);
                    }
                }
            }
        }
    }

    /// What catch-up makes is never dropped, since catch-up waits for room instead.
    fn keep_or_drop(&mut self, outgoing: &Outgoing, has_room: bool, why: &str) {
        if has_room || outgoing.replayed_at_ms.is_some() {
            self.keep_in_memory(outgoing);
        } else {
            self.counts.drop_export(&outgoing.subject(), why);
        }
    }

    fn keep_in_memory(&mut self, outgoing: &Outgoing) {
        self.in_memory.messages += 1;
        self.in_memory.bytes += outgoing.size();
        self.unstored.push_back(outgoing.clone());
    }

    /// The next exports for the link, as far as it has room.
    pub fn lend(&mut self) -> Vec<Outgoing> {
        let mut batch = Vec::new();
        while self.lent.len() < READ_AHEAD
            && self.lent_bytes < SPOOL_READ_AHEAD_BYTES as u64
            && let Some((sequence, mut outgoing)) = self.take_oldest()
        {
            let number = (outgoing.run == self.run).then_some(outgoing.number);
            if number.is_none() {
                outgoing.term = outgoing.term.and(Some(TermNumber::PAST));
            }
            let (size, is_of_stream) = (outgoing.size(), outgoing.origin.is_some());
            self.lent.push_back(Lent { sequence, number, size, is_of_stream });
            self.lent_bytes += size;
            batch.push(outgoing);
        }
        let lost = self.store.take_lost();
        if lost > 0 {
            self.counts.note_spool_damage(lost);
            warn!("{} is damaged: {lost} export(s) in it are lost, and the others are sent", self.title);
        }
        // What was dropped or lost after the last that was lent has settled too.
        if self.lent.is_empty() && !self.cannot_read {
            self.settled = self.taken.messages;
            self.store.confirm_all_read();
        }
        batch
    }

    fn take_oldest(&mut self) -> Option<(Option<u64>, Outgoing)> {
        if self.next_stored.is_none() {
            let read = self.store.read();
            if let (Err(error), false) = (&read, self.cannot_read) {
                self.counts.spool_errors.add(1);
                warn!("{} cannot be read, and is tried again: {error}", self.title);
            }
            self.cannot_read = read.is_err();
            self.next_stored = read.ok()?;
        }
        let is_older = |unstored: &mut Outgoing| {
            let stored = self.next_stored.as_ref();
            stored.is_none_or(|(_, stored)| stored.run == self.run && unstored.number < stored.number)
        };
        match self.unstored.pop_front_if(is_older) {
            Some(outgoing) => Some((None, outgoing)),
            None => self.next_stored.take().map(|(sequence, outgoing)| (Some(sequence), outgoing)),
        }
    }

    /// The link has settled the first `count` that it was ever lent.
    pub fn note_settled(&mut self, count: u64) {
        let (newly, mut last_stored) = (count - std::mem::replace(&mut self.returned, count), None);
        for Lent { sequence, number, size, .. } in self.lent.drain(..newly as usize) {
            self.lent_bytes -= size;
            self.settled = number.map_or(self.settled, |number| number + 1);
            last_stored = sequence.or(last_stored);
            if sequence.is_none() {
                self.in_memory.messages -= 1;
                self.in_memory.bytes -= size;
            }
        }
        if let Some(sequence) = last_stored {
            self.store.confirm(sequence + 1);
        }
    }
}
