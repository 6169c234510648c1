//! How much memory the route cache may take.
//!
//! The bound rises when evicted subjects come back, since a larger cache would have kept them. It sinks slowly with each
//! subject that is new, so request inboxes do not raise it for long.

use std::ops::RangeInclusive;

/// One subject in this many is watched, and stands for the rest.
const SAMPLED: u32 = 64;
/// Enough to notice as many subjects as the largest cache holds.
const WATCHED: usize = 1 << 16;
/// How many new subjects take back the room of one route.
const NEW_FOR_A_ROUTE: usize = 64;

pub struct Bound {
    bytes: usize,
    range: RangeInclusive<usize>,
    /// Some hashes of evicted subjects, each in a slot that it chooses. Empty until the first eviction.
    evicted: Vec<u32>,
}

fn slot(hash: u32) -> Option<usize> {
    hash.is_multiple_of(SAMPLED).then_some((hash / SAMPLED) as usize % WATCHED)
}

impl Bound {
    pub fn new(range: RangeInclusive<usize>) -> Self {
        Self { bytes: *range.start(), range, evicted: Vec::new() }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The most that it can be, if it has begun to rise.
    pub fn rising_to(&self) -> Option<usize> {
        (self.bytes > *self.range.start()).then_some(*self.range.end())
    }

    pub fn note_eviction(&mut self, hash: u32) {
        if let Some(slot) = slot(hash) {
            self.evicted.resize(WATCHED, 0);
            self.evicted[slot] = hash;
        }
    }

    /// `route_bytes` is what a route takes on average.
    pub fn note_insertion(&mut self, hash: u32, route_bytes: usize) {
        let Some(evicted) = slot(hash).and_then(|slot| self.evicted.get_mut(slot)) else { return };
        let sampled_bytes = SAMPLED as usize * route_bytes;
        let bytes = match *evicted == hash {
            // Twice the room, for the subjects whose slots others took.
            true => self.bytes + 2 * sampled_bytes,
            false => self.bytes.saturating_sub(sampled_bytes / NEW_FOR_A_ROUTE),
        };
        self.bytes = bytes.clamp(*self.range.start(), *self.range.end());
    }
}
