//! The last-value cache, behind `last`, `$LVC` and MQTT's retained messages.
//!
//! A subject keeps its slot until the cache is rebuilt, so a route can remember it. A value is the
//! latest or absent, never stale. Values are shared with snapshots and replays, and replaced if one holds them.

mod index;

use std::num::NonZeroU32;
use std::sync::Arc;

use hashbrown::HashMap;
use index::SubjectIndex;
use jackfield_limits::{CACHE_BYTES, CACHE_SUBJECT_BYTES, CACHE_SUBJECTS};

use crate::message::Qos;
use crate::subject::{Filter, is_selected};

pub struct CachedValue {
    pub subject: Box<[u8]>,
    pub payload: Vec<u8>,
    /// Set if its publisher asked for it to be kept. It then stays whatever the filters are.
    pub retained: Option<Qos>,
}

/// A subject's place in the cache, from 1.
#[derive(Clone, Copy)]
pub struct CacheSlot(NonZeroU32);

#[derive(Default)]
pub struct Cache {
    /// Oldest subject first.
    slots: Vec<Option<Arc<CachedValue>>>,
    by_subject: HashMap<Box<[u8]>, u32>,
    index: SubjectIndex,
    bytes: usize,
    subject_bytes: usize,
    drops: u64,
    /// Values removed since it was last rebuilt, each of which has left a slot behind.
    removed: usize,
}

impl Cache {
    /// Stores a value, and says whether there was room. `slot` is the caller's memory of the subject's place.
    pub(super) fn store(&mut self, slot: &mut Option<CacheSlot>, subject: &[u8], payload: &[u8]) -> bool {
        *slot = slot.or_else(|| NonZeroU32::new(self.claim(subject)? + 1).map(CacheSlot));
        let is_stored = slot.is_some_and(|slot| self.replace(slot.0.get() as usize - 1, subject, payload));
        self.drops += u64::from(!is_stored);
        is_stored
    }

    /// As [`Self::store`], but an empty payload removes the subject's value.
    pub(super) fn retain(&mut self, subject: &[u8], payload: &[u8], qos: Qos) {
        if !payload.is_empty() {
            self.store(&mut None, subject, payload);
        }
        let Some(held) = self.by_subject.get(subject).map(|&slot| &mut self.slots[slot as usize]) else {
            return;
        };
        if let Some(removed) = held.take_if(|_| payload.is_empty()) {
            self.bytes -= removed.payload.len();
            self.removed += 1;
        }
        held.iter_mut().filter_map(Arc::get_mut).for_each(|value| value.retained = Some(qos));
    }

    /// Whether so many slots may be empty that rebuilding it pays.
    pub(super) fn is_sparse(&self) -> bool {
        self.removed > 1024 + self.slots.len() / 8
    }

    fn replace(&mut self, slot: usize, subject: &[u8], payload: &[u8]) -> bool {
        let held = &mut self.slots[slot];
        self.bytes -= held.as_ref().map_or(0, |value| value.payload.len());
        if self.bytes + payload.len() > CACHE_BYTES {
            *held = None;
            return false;
        }
        self.bytes += payload.len();
        // Reusing a much larger buffer would hold memory that `bytes` does not count.
        match held.as_mut().and_then(Arc::get_mut) {
            Some(value) if value.payload.capacity() <= 2 * payload.len() + 64 => {
                payload.clone_into(&mut value.payload);
                value.retained = None;
            }
            _ => {
                *held = Some(Arc::new(CachedValue {
                    subject: subject.into(),
                    payload: payload.into(),
                    retained: None,
                }))
            }
        }
        true
    }

    fn claim(&mut self, subject: &[u8]) -> Option<u32> {
        self.by_subject.get(subject).copied().or_else(|| {
            let has_room = self.slots.len() < CACHE_SUBJECTS
                && self.subject_bytes + subject.len() <= CACHE_SUBJECT_BYTES;
            let slot = has_room.then_some(self.slots.len() as u32)?;
            self.subject_bytes += subject.len();
            self.slots.push(None);
            self.by_subject.insert(subject.into(), slot);
            self.index.insert(subject, slot);
            Some(slot)
        })
    }

    /// Forgets what is neither retained nor selected by `filters`. Every remembered slot is then wrong.
    pub(super) fn keep_only(&mut self, filters: &[Filter]) {
        let earlier = std::mem::replace(self, Self { drops: self.drops, ..Self::default() });
        for value in earlier
            .slots
            .into_iter()
            .flatten()
            .filter(|value| value.retained.is_some() || is_selected(filters, &value.subject))
        {
            let slot = self.claim(&value.subject).expect("it had room before");
            self.bytes += value.payload.len();
            self.slots[slot as usize] = Some(value);
        }
    }

    pub fn get(&self, subject: &[u8]) -> Option<&Arc<CachedValue>> {
        self.slots[*self.by_subject.get(subject)? as usize].as_ref()
    }

    /// Oldest subject first.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Arc<CachedValue>> {
        self.slots.iter().flatten()
    }

    /// Oldest subject first.
    pub fn matching(&self, filter: &Filter) -> Vec<Arc<CachedValue>> {
        let matches = |value: &&Arc<CachedValue>| filter.matches(&value.subject);
        match self.index.candidates(filter) {
            _ if filter.is_literal() => self.get(filter.as_bytes()).into_iter().cloned().collect(),
            Some(slots) => {
                slots.iter().flat_map(|&slot| &self.slots[slot as usize]).filter(matches).cloned().collect()
            }
            None => self.values().filter(matches).cloned().collect(),
        }
    }

    pub fn subjects(&self) -> usize {
        if self.removed == 0 { self.slots.len() } else { self.values().count() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Values that it had no room for.
    pub fn drops(&self) -> u64 {
        self.drops
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_a_scan_finds_in_the_same_order() {
        let (mut cache, mut random) = (Cache::default(), fastrand::Rng::with_seed(1));
        let mut spell = |tokens: &[&str]| {
            let length = random.choice([1, 2, 3, 4, 18]).unwrap();
            (0..length).map(|_| *random.choice(tokens).unwrap()).collect::<Vec<_>>().join(".")
        };
        (0..300).for_each(|_| _ = cache.store(&mut None, spell(&["a", "b", "c"]).as_bytes(), b""));
        cache.keep_only(&[Filter::parse(b"a.>").unwrap(), Filter::parse(b"*.b.>").unwrap()]);
        let mut found = 0;
        for round in 0..300 {
            let text = spell(&["a", "b", "*", "*", "*"]) + ["", ".>"][round % 2];
            let filter = Filter::parse(text.as_bytes()).unwrap();
            let scanned = cache.values().filter(|value| filter.matches(&value.subject)).map(Arc::as_ptr);
            let indexed = cache.matching(&filter);
            assert!(indexed.iter().map(Arc::as_ptr).eq(scanned), "{text}");
            found += indexed.len();
        }
        assert!(found > 1000, "{found}");
    }
}
