//! Exports as they are made: whether there is room for each, and the id that it keeps through a crash.

use std::fmt::Write;

use jackfield_limits::{EXPORT_QUEUE_BYTES, MAX_ID_PART_BYTES};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use sha2::{Digest, Sha256};

use super::{Outgoing, TermNumber};
use crate::bridge::Plan;
use crate::broker::ExportCause;
use crate::engine::Firing;
use crate::message::Message;

/// How many exports, from the first on, have been confirmed or refused for good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settled {
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    /// It begins a batch.
    First,
    Queued,
    Full,
}

/// The stream's message that the rules are running on.
#[derive(Clone, Copy)]
struct Stored {
    stream: usize,
    sequence: u64,
    stored_ns: u64,
}

/// One run of a rule, among whose exports each has an ordinal.
#[derive(Clone, Copy, PartialEq)]
enum Run {
    OnStored { rule: usize },
    Firing { serial: u64 },
}

pub struct Outbox {
    run: u64,
    has_spool: bool,
    /// Under a standby, the latest term.
    term: Option<TermNumber>,
    max_pending: u64,
    gives_ids: bool,
    /// As they appear in ids.
    streams: Vec<String>,
    rules: Vec<String>,
    batch: Vec<Outgoing>,
    made: Settled,
    /// How many had been made with the last of a client or a core import, and with the last of a timer.
    made_by_last_message: u64,
    made_by_last_timer: u64,
    stored: Option<Stored>,
    /// The run that last led to an export, and to how many. Then the same for firings on event time, which interrupt
    /// other runs.
    tallies: [Option<(Run, u32)>; 2],
    /// The clock, while history is replayed.
    replay_ms: Option<i64>,
}

impl Outbox {
    pub fn new(plan: &Plan, run: u64) -> Self {
        Self {
            run,
            has_spool: plan.spool().is_some(),
            term: plan.standby.as_ref().map(|_| TermNumber::PAST),
            max_pending: plan.export.as_ref().map_or(u64::MAX, |export| export.max_pending.into()),
            gives_ids: plan.export.as_ref().is_some_and(|export| export.jetstream),
            streams: plan.streams().map(|import| id_part(import.stream.as_bytes())).collect(),
            rules: Vec::new(),
            batch: Vec::new(),
            made: Settled::default(),
            made_by_last_message: 0,
            made_by_last_timer: 0,
            stored: None,
            tallies: [None; 2],
            replay_ms: None,
        }
    }

    pub fn name_rules<'n>(&mut self, names: impl Iterator<Item = Option<&'n str>>) {
        let label = |(number, name): (usize, Option<&str>)| {
            name.map_or_else(|| format!("#{number}"), |name| id_part(name.as_bytes()))
        };
        self.rules = names.enumerate().map(label).collect();
    }

    pub fn set_term(&mut self, term: TermNumber) {
        self.term = Some(term);
    }

    pub fn set_replay_time(&mut self, time_ms: Option<i64>) {
        self.replay_ms = time_ms;
    }

    pub fn begin_stored(&mut self, stream: usize, sequence: u64, stored_ns: u64) {
        self.stored = Some(Stored { stream, sequence, stored_ns });
    }

    pub fn end_stored(&mut self) {
        (self.stored, self.tallies) = (None, [None; 2]);
    }

    pub fn made(&self) -> u64 {
        self.made.messages
    }

    /// Whether reading the streams again would make all that has not settled.
    pub fn can_make_again(&self, settled: Settled, repeats_timers: bool) -> bool {
        self.made_by_last_message <= settled.messages
            && (repeats_timers || self.made_by_last_timer <= settled.messages)
    }

    /// Streams stop at half of the queue, which leaves the rest to what cannot wait.
    /// `freed` are the exports that have left the queue: those that have settled, or are in a spool.
    pub fn has_room_for_streams(&self, freed: Settled) -> bool {
        !self.is_filled(freed, 2)
    }

    fn is_filled(&self, freed: Settled, one_part_in: u64) -> bool {
        (self.made.messages - freed.messages) * one_part_in >= self.max_pending
            || (self.made.bytes - freed.bytes) * one_part_in >= EXPORT_QUEUE_BYTES as u64
    }

    /// A burst that waits only for the disk is bounded by its memory alone.
    fn is_full(&self, freed: Settled) -> bool {
        if !self.has_spool {
            return self.is_filled(freed, 1);
        }
        let overhead = (self.made.messages - freed.messages) * size_of::<Outgoing>() as u64;
        self.made.bytes - freed.bytes + overhead >= EXPORT_QUEUE_BYTES as u64
    }

    /// What comes of a stream is never turned away, since the stream waits for room instead.
    pub fn add(&mut self, message: Message<'_>, cause: ExportCause<'_>, freed: Settled) -> Admission {
        let origin = self.stored.map(|stored| (stored.stream, stored.sequence));
        let id = if self.gives_ids { self.next_id(cause, message.subject) } else { None };
        let replayed_at_ms = match cause {
            ExportCause::Firing(firing) => self.replay_ms.and(Some(firing.now_ms)),
            ExportCause::Original | ExportCause::Message { .. } => self.replay_ms,
        };
        if origin.is_none() && self.replay_ms.is_none() && self.is_full(freed) {
            return Admission::Full;
        }
        let Message { subject, headers, payload, .. } = message;
        let outgoing = Outgoing {
            bytes: [subject, headers, payload].concat().into(),
            headers_at: subject.len(),
            payload_at: subject.len() + headers.len(),
            run: self.run,
            number: self.made.messages,
            id,
            replayed_at_ms,
            origin,
            term: self.term.filter(|_| !matches!(cause, ExportCause::Original)),
        };
        self.made.messages += 1;
        self.made.bytes += outgoing.size();
        match cause {
            _ if origin.is_some() => {}
            ExportCause::Firing(firing) if !firing.is_on_event_time => {
                self.made_by_last_timer = self.made.messages
            }
            _ => self.made_by_last_message = self.made.messages,
        }
        self.batch.push(outgoing);
        if self.batch.len() == 1 { Admission::First } else { Admission::Queued }
    }

    /// Its mark sets apart streams that share a name, and rule files that share a stream.
    fn next_id(&mut self, cause: ExportCause<'_>, subject: &[u8]) -> Option<String> {
        let (mut id, mut mark) = (String::with_capacity(64), crc32fast::Hasher::new());
        let run = match cause {
            ExportCause::Original => return None,
            ExportCause::Message { rule } => {
                let Stored { stream, sequence, stored_ns } = self.stored?;
                mark.update(&stored_ns.to_le_bytes());
                _ = write!(id, "{}:{sequence}:{}", self.streams[stream], self.rules[rule]);
                Run::OnStored { rule }
            }
            ExportCause::Firing(Firing { serial, rule, timer, key, deadline_ms, .. }) => {
                _ = write!(id, "{}:{timer}:{}:{deadline_ms}", self.rules[rule], id_part(key));
                Run::Firing { serial }
            }
        };
        let tally = &mut self.tallies
            [usize::from(matches!(cause, ExportCause::Firing(firing) if firing.is_on_event_time))];
        let ordinal = tally.filter(|&(latest, _)| latest == run).map_or(0, |(_, count)| count);
        *tally = Some((run, ordinal + 1));
        mark.update(subject);
        _ = write!(id, ":{ordinal}:{:08x}", mark.finalize());
        Some(id)
    }

    pub fn take_batch(&mut self) -> Vec<Outgoing> {
        std::mem::take(&mut self.batch)
    }
}

/// Users' bytes as one field of an id: printable, short, and unlike any other field.
fn id_part(text: &[u8]) -> String {
    const RESERVED: &AsciiSet = &CONTROLS.add(b' ').add(b':').add(b'#').add(b'%');
    if text.len() > MAX_ID_PART_BYTES {
        return format!("%%{}", data_encoding::HEXLOWER.encode(&Sha256::digest(text)));
    }
    percent_encode(text, RESERVED).to_string()
}
