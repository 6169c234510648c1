//! Cached values on their way to a new subscription, under `$LVC` or over MQTT.
//!
//! They are shared with the cache, and encoded only as fast as the socket takes them. They keep their place in the
//! client's stream: after all that was queued before the subscription, and before all that is queued after it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::vec;

use jackfield_limits::{REPLAY_ALLOWANCE, REPLAY_STEP_BYTES};

use super::counters::Flow;
use super::encoder::Encoder;
use super::output::Output;
use crate::engine::CachedValue;

/// More than a value's framing takes.
const FRAMING_BYTES: usize = 64;

/// Oldest first. The first always has bytes ready.
#[derive(Default)]
pub struct Replays {
    queue: VecDeque<Replay>,
    /// In what was queued before each.
    earlier_bytes: usize,
    /// Roughly, in the values that are not yet encoded.
    owed_bytes: usize,
    /// What counts against `max_pending`.
    backlog: usize,
}

struct Replay {
    earlier: Output,
    encoded: Output,
    sid: Box<[u8]>,
    values: vec::IntoIter<Arc<CachedValue>>,
}

fn owed_for(value: &CachedValue) -> usize {
    value.subject.len() + value.payload.len() + FRAMING_BYTES
}

impl Replays {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn pending_bytes(&self) -> usize {
        self.earlier_bytes + self.owed_bytes + self.queue.front().map_or(0, |first| first.encoded.len())
    }

    /// Queues `values` behind `earlier`. [`Self::refill`] must follow.
    pub fn push(&mut self, earlier: Output, sid: &[u8], values: Vec<Arc<CachedValue>>) {
        self.earlier_bytes += earlier.len();
        self.owed_bytes += values.iter().map(|value| owed_for(value)).sum::<usize>();
        self.queue.push_back(Replay {
            earlier,
            encoded: Output::default(),
            sid: sid.into(),
            values: values.into_iter(),
        });
    }

    pub fn front(&self) -> Option<&Output> {
        self.queue.front().map(|first| if first.earlier.is_empty() { &first.encoded } else { &first.earlier })
    }

    /// Takes written bytes off the front. [`Self::refill`] must follow.
    pub fn consume(&mut self, count: usize) {
        match self.queue.front_mut() {
            Some(first) if first.earlier.is_empty() => first.encoded.consume(count),
            Some(first) => {
                first.earlier.consume(count);
                self.earlier_bytes -= count;
            }
            None => {}
        }
    }

    /// Encodes more if no bytes are ready. Gives how many messages it took, and what it sent of them.
    pub fn refill(&mut self, encoder: &dyn Encoder) -> (usize, Flow) {
        let (mut taken, mut sent) = (0, Flow::default());
        while let Some(Replay { earlier, encoded, sid, values }) = self.queue.front_mut()
            && earlier.is_empty()
            && encoded.is_empty()
        {
            while encoded.len() < REPLAY_STEP_BYTES
                && let Some(value) = values.next()
            {
                sent.add(encoder.cached_value(sid, &value, encoded));
                (taken, self.owed_bytes) = (taken + 1, self.owed_bytes - owed_for(&value));
            }
            self.queue.pop_front_if(|first| first.encoded.is_empty());
        }
        self.backlog = self.earlier_bytes + self.owed_bytes.saturating_sub(REPLAY_ALLOWANCE);
        (taken, sent)
    }
}
