//! Who listens to what.
//!
//! Subscriptions are gathered by filter into groups, and a route remembers only the groups that
//! match it. So a route stays small however many clients subscribe, and is out of date only when a
//! filter gains its first subscription or loses its last. A group under `$LVC.` is filed apart, by the subjects whose
//! copies it wants.

use hashbrown::{HashMap, HashSet};
use jackfield_limits::SUBSCRIPTION_BYTES;
use slab::Slab;

use super::clients::checks::DeliveryChecks;
use super::clients::client::ClientId;
use crate::subject::{self, CACHE_PREFIX, EntryId, Filter, FilterTree};

pub struct Subscription {
    pub client: ClientId,
    pub sid: Box<[u8]>,
    pub delivered: u64,
    /// It ends when `delivered` reaches this.
    pub limit: u64,
    pub checks: Option<DeliveryChecks>,
    pub queue: Option<Box<[u8]>>,
    group: u32,
    /// Its place among its group's plain subscriptions, or its queue's members.
    position: usize,
    /// Its place among its client's.
    client_position: usize,
}

/// The subscriptions that share a filter, as keys of [`Subscriptions::all`].
pub struct FilterGroup {
    pub plain: Vec<usize>,
    /// None is empty.
    pub queues: Vec<Queue>,
    queue_places: HashMap<Box<[u8]>, usize>,
    filter: Filter,
    /// None for a hub's group, which no filter leads to.
    entry: Option<EntryId>,
    /// Until its members change.
    takes_runs: Option<bool>,
}

/// What servers tell each other of their subscriptions.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Interest {
    pub filter: Filter,
    pub queue: Option<Box<[u8]>>,
}

impl Interest {
    pub fn plain(filter: Filter) -> Self {
        Self { filter, queue: None }
    }
}

pub struct Queue {
    pub name: Box<[u8]>,
    pub members: Vec<usize>,
}

impl FilterGroup {
    fn new(filter: Filter, entry: Option<EntryId>) -> Self {
        let (plain, queues, queue_places) = Default::default();
        Self { plain, queues, queue_places, filter, entry, takes_runs: None }
    }

    pub fn width(&self) -> usize {
        self.plain.len() + self.queues.iter().map(|queue| queue.members.len()).sum::<usize>()
    }

    fn remove_queue(&mut self, name: &[u8]) {
        let Some(place) = self.queue_places.remove(name) else { return };
        self.queues.swap_remove(place);
        if let Some(moved) = self.queues.get(place) {
            self.queue_places.insert(moved.name.clone(), place);
        }
    }

    /// The list for subscriptions in `queue`, which is made if it is missing.
    fn list(&mut self, queue: Option<&[u8]>) -> &mut Vec<usize> {
        self.takes_runs = None;
        let Some(name) = queue else { return &mut self.plain };
        let place = *self.queue_places.entry(name.into()).or_insert_with(|| {
            self.queues.push(Queue { name: name.into(), members: Vec::new() });
            self.queues.len() - 1
        });
        &mut self.queues[place].members
    }
}

/// One client's subscriptions.
#[derive(Default)]
struct ClientSubscriptions {
    by_sid: HashMap<Box<[u8]>, usize>,
    /// The same keys, since hashing must not decide the order of anything.
    keys: Vec<usize>,
    weight: usize,
}

/// Roughly the bytes that a subscription takes if it shares nothing. Each token is a node of the trie.
pub fn weight(sid: &[u8], filter: &Filter, queue: Option<&[u8]>) -> usize {
    const PART_BYTES: usize = 240;
    let (filter, queue) = (filter.as_bytes(), queue.unwrap_or_default());
    (1 + subject::tokens(filter).count()) * PART_BYTES + 4 * filter.len() + 2 * (sid.len() + queue.len())
}

#[derive(Default)]
pub struct Subscriptions {
    pub all: Slab<Subscription>,
    pub groups: Slab<FilterGroup>,
    /// Those that have gained or lost their group. The routes that they match must be outdated before the next message.
    pub changed_filters: Vec<Filter>,
    /// Those that have gained or lost a subscription, if there are hubs to tell.
    pub changed_interests: Option<Vec<Interest>>,
    pub inserts: u64,
    unlisted: usize,
    /// Those that have reached their limits.
    spent: Vec<usize>,
    by_client: HashMap<ClientId, ClientSubscriptions>,
    by_filter: HashMap<Filter, u32>,
    tree: FilterTree<u32>,
    cache_tree: FilterTree<u32>,
}

impl Subscriptions {
    /// Visits the key of each group that matches `subject`.
    pub fn for_each_match(&self, subject: &[u8], mut visit: impl FnMut(u32)) {
        self.tree.for_each_match(subject, |&group| visit(group));
    }

    /// The same for the groups that want the cache's copies of `subject`.
    pub fn for_each_copy_match(&self, subject: &[u8], mut visit: impl FnMut(u32)) {
        self.cache_tree.for_each_match(subject, |&group| visit(group));
    }

    /// Whether several messages can be given to each of a group's subscriptions in turn, with the same effect as
    /// giving each message to all of them. Not if one needs checks or could end on the way, nor if a client has
    /// two, and would see another order.
    #[inline]
    pub fn takes_runs(&mut self, group: u32) -> bool {
        let FilterGroup { plain, queues, takes_runs, .. } = &mut self.groups[group as usize];
        *takes_runs.get_or_insert_with(|| {
            let members = || plain.iter().map(|&key| &self.all[key]);
            let mut clients = HashSet::with_capacity(plain.len());
            queues.is_empty()
                && members().all(|each| {
                    each.checks.is_none() && each.limit == u64::MAX && clients.insert(each.client)
                })
        })
    }

    /// The queue at a place: a group's key, and an index among its queues.
    pub fn queue(&self, (group, index): (usize, usize)) -> &Queue {
        &self.groups[group].queues[index]
    }

    /// For changing a subscription's limit or checks.
    pub fn edit(&mut self, key: usize) -> &mut Subscription {
        self.groups[self.all[key].group as usize].takes_runs = None;
        &mut self.all[key]
    }

    #[inline]
    pub fn count_delivered(&mut self, key: usize, messages: u64) {
        let subscription = &mut self.all[key];
        subscription.delivered += messages;
        if subscription.delivered == subscription.limit {
            self.spent.push(key);
        }
    }

    #[inline]
    pub fn remove_spent(&mut self) {
        while let Some(key) = self.spent.pop() {
            self.remove(key);
        }
    }

    pub fn filter(&self, key: usize) -> &Filter {
        &self.groups[self.all[key].group as usize].filter
    }

    /// The keys of all but the hubs' subscriptions.
    pub fn listed(&self) -> impl Iterator<Item = usize> {
        let is_listed = |each: &Subscription| self.groups[each.group as usize].entry.is_some();
        self.all.iter().filter_map(move |(key, each)| is_listed(each).then_some(key))
    }

    pub fn listed_count(&self) -> usize {
        self.all.len() - self.unlisted
    }

    pub fn interests(&self) -> impl Iterator<Item = Interest> {
        self.groups.iter().filter(|(_, group)| group.entry.is_some()).flat_map(|(_, group)| {
            let queues = group.queues.iter().map(|queue| Some(queue.name.clone()));
            queues.chain([None]).map(|queue| Interest { filter: group.filter.clone(), queue })
        })
    }

    /// How many subscriptions have this filter and queue group.
    pub fn members(&self, interest: &Interest) -> usize {
        let Some(group) = self.by_filter.get(&interest.filter).map(|&key| &self.groups[key as usize]) else {
            return 0;
        };
        let Some(queue) = &interest.queue else { return group.plain.len() };
        group.queue_places.get(queue).map_or(0, |&place| group.queues[place].members.len())
    }

    pub fn of_client(&self, client: ClientId) -> Vec<usize> {
        let mut keys = self.by_client.get(&client).map(|held| held.keys.clone()).unwrap_or_default();
        keys.sort_unstable();
        keys
    }

    pub fn find(&self, client: ClientId, sid: &[u8]) -> Option<usize> {
        self.by_client.get(&client)?.by_sid.get(sid).copied()
    }

    pub fn count(&self, client: ClientId) -> usize {
        self.by_client.get(&client).map_or(0, |held| held.by_sid.len())
    }

    pub fn has_room_for_more(&self, client: ClientId) -> bool {
        self.weight_of(client) < SUBSCRIPTION_BYTES
    }

    pub fn weight_of(&self, client: ClientId) -> usize {
        self.by_client.get(&client).map_or(0, |held| held.weight)
    }

    /// Adds a subscription under a `sid` that the client is not using, and gives its key.
    pub fn add(
        &mut self,
        client: ClientId,
        sid: &[u8],
        filter: Filter,
        queue: Option<&[u8]>,
        checks: Option<DeliveryChecks>,
    ) -> usize {
        self.inserts += 1;
        if let Some(changed) = &mut self.changed_interests {
            changed.push(Interest { filter: filter.clone(), queue: queue.map(Box::from) });
        }
        let group = self.by_filter.get(&filter).copied().unwrap_or_else(|| self.add_group(filter));
        self.join(group, client, sid, queue, checks)
    }

    /// Adds a hub's subscription in a group of its own, and gives the key of the group.
    pub fn add_unlisted(&mut self, client: ClientId) -> u32 {
        let everything = Filter::parse(b">").expect("it is a valid filter");
        let group = self.groups.insert(FilterGroup::new(everything, None)) as u32;
        self.unlisted += 1;
        self.join(group, client, &[], None, None);
        group
    }

    fn join(
        &mut self,
        group: u32,
        client: ClientId,
        sid: &[u8],
        queue: Option<&[u8]>,
        checks: Option<DeliveryChecks>,
    ) -> usize {
        let weight = weight(sid, &self.groups[group as usize].filter, queue);
        let list = self.groups[group as usize].list(queue);
        let held = self.by_client.entry(client).or_default();
        let key = self.all.insert(Subscription {
            client,
            sid: sid.into(),
            delivered: 0,
            limit: u64::MAX,
            checks,
            group,
            queue: queue.map(Box::from),
            position: list.len(),
            client_position: held.keys.len(),
        });
        list.push(key);
        held.keys.push(key);
        held.by_sid.insert(sid.into(), key);
        held.weight += weight;
        key
    }

    /// Gives all of one client's subscriptions to another, which has none.
    pub fn transfer(&mut self, from: ClientId, to: ClientId) {
        let Some(held) = self.by_client.remove(&from) else { return };
        held.keys.iter().for_each(|&key| self.all[key].client = to);
        self.by_client.insert(to, held);
    }

    pub fn remove(&mut self, key: usize) {
        let Subscription { client, sid, group: group_key, queue, position, client_position, .. } =
            self.all.remove(key);
        let group = &mut self.groups[group_key as usize];
        if let Some(held) = self.by_client.get_mut(&client) {
            held.by_sid.remove(&sid);
            held.keys.swap_remove(client_position);
            if let Some(&moved) = held.keys.get(client_position) {
                self.all[moved].client_position = client_position;
            }
            held.weight -= weight(&sid, &group.filter, queue.as_deref());
        }
        if let Some(changed) = self.changed_interests.as_mut().filter(|_| group.entry.is_some()) {
            changed.push(Interest { filter: group.filter.clone(), queue: queue.clone() });
        }
        let list = group.list(queue.as_deref());
        list.swap_remove(position);
        if let Some(&moved) = list.get(position) {
            self.all[moved].position = position;
        }
        if list.is_empty()
            && let Some(name) = queue
        {
            group.remove_queue(&name);
        }
        if group.plain.is_empty() && group.queues.is_empty() {
            self.remove_group(group_key);
        }
    }

    /// Removes up to `most` of a client's subscriptions, and says whether that was all of them.
    pub fn remove_some(&mut self, client: ClientId, most: usize) -> bool {
        for _ in 0..most {
            let Some(&key) = self.by_client.get(&client).and_then(|held| held.keys.last()) else { break };
            self.remove(key);
        }
        let is_done = self.count(client) == 0;
        if is_done {
            self.by_client.remove(&client);
        }
        is_done
    }

    fn add_group(&mut self, filter: Filter) -> u32 {
        let key = self.groups.vacant_key() as u32;
        let (tree, subjects) = self.tree_for(&filter);
        let entry = tree.insert(&subjects, key);
        self.groups.insert(FilterGroup::new(filter.clone(), Some(entry)));
        self.by_filter.insert(filter, key);
        self.changed_filters.push(subjects);
        key
    }

    fn remove_group(&mut self, key: u32) {
        let FilterGroup { filter, entry, .. } = self.groups.remove(key as usize);
        let Some(entry) = entry else { return self.unlisted -= 1 };
        let (tree, subjects) = self.tree_for(&filter);
        tree.remove(entry);
        self.by_filter.remove(&filter);
        self.changed_filters.push(subjects);
    }

    /// Where a group is filed, and under which subjects.
    fn tree_for(&mut self, filter: &Filter) -> (&mut FilterTree<u32>, Filter) {
        match filter.strip_prefix(CACHE_PREFIX) {
            Some(originals) => (&mut self.cache_tree, originals),
            None => (&mut self.tree, filter.clone()),
        }
    }
}
