//! Samples of the traffic, for the console, taken in rounds that each have a fixed allowance.
//!
//! A round outdates every route. A route that is then worked out again gets a [`Probe`], which sends
//! its messages to the sampler one by one. A light load is seen whole. Under a heavy one a busy
//! subject soon loses its probe, and so costs nothing more, while a quiet one is still seen.

use jackfield_limits::{
    SAMPLED_MESSAGES, SAMPLED_PAYLOAD_BYTES, SAMPLED_SUBJECT_BYTES, SAMPLED_SUBJECTS, SAMPLED_WHOLE_BYTES,
};

use crate::engine::Now;
use crate::subject::Filter;

/// The default samples nothing.
#[derive(Default)]
pub struct Sampler {
    allowances: Vec<Allowance>,
    samples: Samples,
}

/// What is left of a round for the subjects of one filter, or for all the others.
struct Allowance {
    filter: Option<Filter>,
    subjects: usize,
    messages: usize,
    whole_bytes: usize,
    /// Whether one of its subjects found no room in any allowance.
    has_overflowed: bool,
}

pub struct Probe {
    allowance: usize,
    has_sampled: bool,
}

/// One round's messages, in order.
#[derive(Default)]
pub struct Samples {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// Unix time less steady time.
    skew_ms: i64,
    /// What the round left of them.
    allowances: Vec<Allowance>,
}

struct Entry {
    subject_bytes: usize,
    payload_bytes: usize,
    size: usize,
    steady_ms: i64,
    is_last: bool,
}

pub struct Sample<'s> {
    pub subject: &'s [u8],
    /// The payload, whose length was `size`, or only its start.
    pub payload: &'s [u8],
    pub size: usize,
    pub wall_ms: i64,
    /// Whether the subject's further messages in this round went unseen.
    pub is_last: bool,
}

impl Sampler {
    pub fn new(favoured: Vec<Filter>) -> Self {
        let allowance = |filter| Allowance {
            filter,
            subjects: SAMPLED_SUBJECTS,
            messages: SAMPLED_MESSAGES,
            whole_bytes: SAMPLED_WHOLE_BYTES,
            has_overflowed: false,
        };
        Self {
            allowances: favoured.into_iter().map(Some).chain([None]).map(allowance).collect(),
            samples: Samples::default(),
        }
    }

    pub fn into_samples(self, now: Now) -> Samples {
        Samples { skew_ms: now.wall_ms - now.steady_ms, allowances: self.allowances, ..self.samples }
    }

    /// Inboxes, which are used once, are sampled only for a filter.
    pub fn probe(&mut self, subject: &[u8]) -> Option<Probe> {
        let wants = |allowance: &Allowance| match &allowance.filter {
            Some(filter) => filter.matches(subject),
            None => !subject.starts_with(b"_INBOX."),
        };
        for (number, allowance) in self.allowances.iter_mut().enumerate().filter(|(_, each)| wants(each)) {
            if allowance.subjects > 0 && subject.len() <= SAMPLED_SUBJECT_BYTES {
                allowance.subjects -= 1;
                return Some(Probe { allowance: number, has_sampled: false });
            }
        }
        self.allowances.iter_mut().filter(|each| wants(each)).for_each(|each| each.has_overflowed = true);
        None
    }

    /// Takes a message, and says whether the probe may stay for another.
    pub fn take(&mut self, probe: &mut Probe, subject: &[u8], payload: &[u8], steady_ms: i64) -> bool {
        let Allowance { messages: left, whole_bytes, .. } = &mut self.allowances[probe.allowance];
        let is_last = std::mem::replace(&mut probe.has_sampled, true) && *left == 0;
        *left = left.saturating_sub(1);
        let Samples { bytes, entries, .. } = &mut self.samples;
        bytes.extend_from_slice(subject);
        let mut payload_bytes = payload.len().min(SAMPLED_PAYLOAD_BYTES);
        if (payload_bytes + 1..=*whole_bytes).contains(&payload.len()) {
            payload_bytes = payload.len();
            *whole_bytes -= payload_bytes;
        }
        bytes.extend_from_slice(&payload[..payload_bytes]);
        entries.push(Entry {
            subject_bytes: subject.len(),
            payload_bytes,
            size: payload.len(),
            steady_ms,
            is_last,
        });
        !is_last
    }
}

impl Samples {
    pub fn iter(&self) -> impl Iterator<Item = Sample<'_>> {
        self.entries.iter().scan(&self.bytes[..], |rest, entry| {
            let subject = rest.split_off(..entry.subject_bytes)?;
            let payload = rest.split_off(..entry.payload_bytes)?;
            let wall_ms = entry.steady_ms + self.skew_ms;
            Some(Sample { subject, payload, size: entry.size, wall_ms, is_last: entry.is_last })
        })
    }

    /// Whether a subject that matches `filter` may have gone unseen for the whole round.
    pub fn has_overflowed(&self, filter: &Filter) -> bool {
        let mut all = self.allowances.iter();
        let own = all.clone().find(|each| each.filter.as_ref() == Some(filter));
        own.or_else(|| all.next_back()).is_some_and(|allowance| allowance.has_overflowed)
    }
}
