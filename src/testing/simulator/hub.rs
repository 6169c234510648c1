//! What the model knows of a hub: what it wants, and what it has been asked for.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::operations::QUEUES;

/// Stands for the hub's plain subscribers among what it is owed.
pub const PLAIN_SID: u32 = 0;

/// By filter and queue group, the members. Plain subscribers count as one.
pub type Interests = BTreeMap<(String, Option<String>), usize>;

#[derive(Default)]
pub struct Hub {
    pub wanted: BTreeSet<(&'static str, Option<&'static str>)>,
    announced: Interests,
    /// For each PING that is not yet answered, what it must have been asked for by the PONG, if that is certain.
    pub due: VecDeque<Option<Interests>>,
}

pub fn sid_of(queue: &str) -> u32 {
    1 + QUEUES.iter().position(|&name| name == queue).unwrap() as u32
}

impl Hub {
    pub fn note_announced(&mut self, filter: &str, queue: &Option<String>, members: usize) {
        let key = (filter.to_owned(), queue.clone());
        let before =
            if members == 0 { self.announced.remove(&key) } else { self.announced.insert(key, members) };
        assert_ne!(before.unwrap_or(0), members, "the hub was told again of {filter} {queue:?}");
    }

    /// Says whether there was anything to check.
    pub fn check_at_pong(&mut self) -> bool {
        let due = self.due.pop_front().unwrap();
        due.inspect(|due| assert_eq!(&self.announced, due, "the hub was asked for the wrong filters"))
            .is_some()
    }
}
