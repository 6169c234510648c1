//! The filters that a hub has asked for.

use std::collections::BTreeSet;
use std::rc::Rc;

use hashbrown::HashMap;
use jackfield_limits::HUB_INTEREST_BYTES;

use super::LOOP_PREFIX;
use crate::broker::subscriptions::{Interest, weight};
use crate::subject::{EntryId, Filter, FilterTree, STATS_PREFIX};

/// A hub stores what is sent under these, and never asks for it.
const UNASKED_PREFIXES: [&[u8]; 2] = [b"$KV.", b"$OBJ."];

/// Nor does it say that a queue group of its own answers these.
const DIRECT_GET_PREFIX: &[u8] = b"$JS.API.DIRECT.GET.";
const DIRECT_GET_QUEUE: &[u8] = b"_sys_";

struct Entry {
    queue: Option<Rc<[u8]>>,
    names_statistics: bool,
}

#[derive(Default)]
pub struct HubInterest {
    entries: HashMap<Interest, EntryId>,
    tree: FilterTree<Entry>,
    /// Those by which loops are found. They are passed on, and match nothing.
    pub loop_markers: BTreeSet<Filter>,
    weight: usize,
}

impl HubInterest {
    /// Says whether that changed anything.
    pub fn set(&mut self, interest: &Interest, is_wanted: bool) -> bool {
        let Interest { filter, queue } = interest;
        let is_marker = filter.as_bytes().starts_with(LOOP_PREFIX);
        let has_changed = if is_marker {
            if is_wanted {
                self.loop_markers.insert(filter.clone())
            } else {
                self.loop_markers.remove(filter)
            }
        } else if !is_wanted {
            self.entries.remove(interest).map(|entry| self.tree.remove(entry)).is_some()
        } else if !self.entries.contains_key(interest) {
            let names_statistics = filter.as_bytes().starts_with(STATS_PREFIX);
            let entry = Entry { queue: queue.as_deref().map(Rc::from), names_statistics };
            self.entries.insert(interest.clone(), self.tree.insert(filter, entry)).is_none()
        } else {
            false
        };
        let change =
            if has_changed { weight(&[], filter, queue.as_deref().filter(|_| !is_marker)) } else { 0 };
        self.weight = if is_wanted { self.weight + change } else { self.weight - change };
        has_changed
    }

    pub fn is_too_large(&self) -> bool {
        self.weight > HUB_INTEREST_BYTES
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.entries.keys().map(|interest| &interest.filter)
    }

    /// Whether plain subscribers want `subject`, and the queue groups that do. Statistics must be asked for by name.
    pub fn matching(&self, subject: &[u8]) -> (bool, Vec<Rc<[u8]>>) {
        let mut is_plain = UNASKED_PREFIXES.iter().any(|prefix| subject.starts_with(prefix));
        let mut queues =
            Vec::from_iter(subject.starts_with(DIRECT_GET_PREFIX).then(|| DIRECT_GET_QUEUE.into()));
        self.tree.for_each_match(subject, |entry| match &entry.queue {
            _ if subject.starts_with(STATS_PREFIX) && !entry.names_statistics => {}
            Some(queue) => queues.push(Rc::clone(queue)),
            None => is_plain = true,
        });
        queues.sort_unstable();
        queues.dedup();
        (is_plain, queues)
    }
}
