//! The route cache: all that depends on a subject alone, behind one hash lookup.
//!
//! It is [bounded](bound). A new route waits on probation, and only one that is used again is kept for long,
//! so request inboxes, which are used once, push out each other and not the busy subjects.
//! Routes are evicted only by [`Routes::trim`], so an id stays good while a batch is handled.
//!
//! A route is valid while it has the cache's version. Whatever could change many routes raises that.

mod bound;
mod recent;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::VecDeque;
use std::hash::{BuildHasher, Hasher};
use std::ops::{Index, IndexMut, RangeInclusive};
use std::rc::Rc;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use self::bound::Bound;
use self::recent::RECENT_SLOTS;
use super::cache::CacheSlot;
use super::hashing::widen;
use super::pipelines::id::PipelineId;
use super::state::page::BlockHandle;
use crate::program::{Rule, RuleSet};
use crate::subject::{Filter, STATS_PREFIX, is_routable, is_selected};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RouteId(u32);

impl RouteId {
    /// For an entry of the log that goes to no subject.
    pub(super) const UNUSED: Self = Self(u32::MAX);

    /// Among [`Routes::all`].
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A reference to a route that may since have been evicted. The default refers to none.
#[derive(Clone, Copy, Default)]
pub struct RouteHandle {
    index: u32,
    generation: u32,
}

/// Where a subject's route probably is. A wrong one only costs time.
#[derive(Clone, Copy)]
pub struct RouteHint(u32);

impl RouteHint {
    pub const NONE: Self = Self(u32::MAX);
}

/// What routing has settled for one message.
#[derive(Clone, Copy)]
pub struct Routed {
    pub route: RouteId,
    /// Whether the route's subject takes the place of the message's own.
    pub is_mapped: bool,
    /// Whether rules must not see the reply subject.
    pub withholds_reply: bool,
}

impl Routed {
    #[inline]
    pub fn to(route: RouteId) -> Self {
        Self { route, is_mapped: false, withholds_reply: false }
    }
}

/// What adding an entry to the log must know of its route.
#[derive(Clone, Copy)]
pub struct Destination {
    pub id: RouteId,
    pub(super) delivery_steps: u32,
    pub(super) is_cached: bool,
}

/// One rule that matches a route's subject.
#[derive(Clone)]
pub struct Binding {
    pub rule: u32,
    pub is_reentrant: bool,
    pub state: Cell<BlockHandle>,
    /// The routes of the subjects that the rule derives from this one.
    pub ports: SmallVec<[Cell<RouteHandle>; 2]>,
}

/// It is on the heap only if it is too long to be in place.
type Subject = SmallVec<[u8; 32]>;

/// It takes two whole cache lines.
#[repr(align(64))]
pub struct Route<A> {
    pub(super) subject: Subject,
    /// What the engine's owner has worked out for the subject. It goes back to the default when the route is bound again.
    pub attachment: A,
    /// The work of delivering one message here, as the owner last found it. A batch ends sooner for it.
    pub delivery_steps: Cell<u32>,
    /// In file order, if there are any. A message holds them while its rules change the cache.
    pub(super) bindings: Option<Rc<[Binding]>>,
    /// Theirs, unless its messages are cached.
    pub(super) pipeline: PipelineId,
    /// Whether one of those rules has `:consume`.
    is_consumed: bool,
    /// The same two, of the rules without `:local`.
    pub(super) hub_bindings: Option<Rc<[Binding]>>,
    pub(super) is_consumed_from_hub: bool,
    pub(super) is_cached: bool,
    /// Whether it is cached and not consumed, which a batch then learns in one test.
    caches_originals: bool,
    pub(super) cache_slot: Option<CacheSlot>,
    /// From 1, and raised by each eviction.
    generation: u32,
    /// Zero if it is vacant or not yet bound.
    version: u32,
    was_used: bool,
}

pub struct Routes<A> {
    routes: Vec<Route<A>>,
    vacant: Vec<RouteId>,
    /// Keeps half of each hash, so that growing never visits the routes. Each shard grows alone, for a short pause.
    index: [HashTable<(u32, RouteId)>; SHARDS],
    /// By a few bits of its hash, the route that a search last found. It is quicker than the index, while routes are few.
    recent: Box<[u16; RECENT_SLOTS]>,
    hasher: DefaultHashBuilder,
    probation: VecDeque<RouteId>,
    proven: VecDeque<RouteId>,
    /// Roughly the memory held, in bytes.
    weight: usize,
    bound: Bound,
    version: u32,
    /// The version since which the rules have been the same. A route that is no older keeps its bindings.
    rules_version: u32,
    rules: Arc<RuleSet>,
    /// The subjects whose last value is cached.
    cached: Vec<Filter>,
}

const _: () = assert!(size_of::<Route<[u64; 4]>>() == 128);

const SHARDS: usize = 16;

/// By bits that a table uses for neither.
#[inline]
fn shard(hash: u32) -> usize {
    (hash >> 20) as usize % SHARDS
}

impl<A: Default> Routes<A> {
    pub(super) fn new(rules: &Arc<RuleSet>, bytes: RangeInclusive<usize>) -> Self {
        Self {
            routes: Vec::new(),
            vacant: Vec::new(),
            index: Default::default(),
            recent: vec![0; RECENT_SLOTS].try_into().expect("it has that length"),
            hasher: DefaultHashBuilder::default(),
            probation: VecDeque::new(),
            proven: VecDeque::new(),
            weight: 0,
            bound: Bound::new(bytes),
            version: 1,
            rules_version: 1,
            rules: Arc::clone(rules),
            cached: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.routes.len() - self.vacant.len()
    }

    /// Whether they and their state stay in the processor's nearer caches.
    #[inline]
    pub fn are_few(&self) -> bool {
        self.len() < 4096
    }

    #[inline]
    fn hash(&self, subject: &[u8]) -> u32 {
        // Hashing a slice would mix its length in once more.
        let mut hasher = self.hasher.build_hasher();
        hasher.write(subject);
        hasher.finish() as u32
    }

    #[inline(always)]
    pub fn find(&self, subject: &[u8]) -> Option<RouteId> {
        let matches = |&(_, id): &(u32, RouteId)| *self[id].subject == *subject;
        let hash = self.hash(subject);
        self.index[shard(hash)].find(widen(hash), matches).map(|&(_, id)| id)
    }

    /// Goes by the hash alone, so that it need not wait for the route.
    #[inline(always)]
    pub fn guess(&self, subject: &[u8]) -> RouteHint {
        let hash = self.hash(subject);
        let found = self.index[shard(hash)].find(widen(hash), |&(held, _)| held == hash);
        found.map_or(RouteHint::NONE, |&(_, id)| RouteHint(id.0))
    }

    #[inline]
    pub fn guessed(&self, hint: RouteHint) -> Option<&Route<A>> {
        self.routes.get(hint.0 as usize)
    }

    /// The route that a handle last led to, which may since be another's.
    #[inline]
    pub fn guessed_from(&self, handle: RouteHandle) -> Option<&Route<A>> {
        self.guessed(RouteHint(handle.index))
    }

    /// The route for `subject`, unless it has an empty token.
    #[inline(always)]
    pub fn resolve(&mut self, subject: &[u8]) -> Option<RouteId> {
        self.resolve_from(if self.are_few() { self.recall(subject) } else { self.guess(subject) }, subject)
    }

    #[inline]
    pub fn resolve_from(&mut self, hint: RouteHint, subject: &[u8]) -> Option<RouteId> {
        self.confirm(hint, subject).map(|(id, _)| id).or_else(|| self.search(subject))
    }

    #[inline(never)]
    fn search(&mut self, subject: &[u8]) -> Option<RouteId> {
        let id = match self.find(subject) {
            Some(id) => {
                self[id].was_used = true;
                id
            }
            None => is_routable(subject).then(|| self.insert(subject))?,
        };
        if self[id].version != self.version {
            self.bind(id);
        }
        self.recent[self.recent_slot(subject)] = id.0 as u16;
        Some(id)
    }

    /// Has each route bound again when it is next used.
    pub fn outdate_all(&mut self) {
        self.version = self.version.checked_add(1).unwrap_or_else(|| {
            self.routes.iter_mut().for_each(|route| route.version = 0);
            self.rules_version = 1;
            1
        });
    }

    /// Takes the attachment of one subject's route back to the default.
    pub fn outdate(&mut self, subject: &[u8]) {
        if let Some(id) = self.find(subject) {
            self[id].attachment = A::default();
        }
    }

    pub(super) fn set_rules(&mut self, rules: &Arc<RuleSet>) {
        self.outdate_all();
        (self.rules, self.rules_version) = (Arc::clone(rules), self.version);
    }

    /// The subjects whose last value is cached.
    pub fn cached(&self) -> &[Filter] {
        &self.cached
    }

    pub(super) fn set_cached(&mut self, filters: &[Filter]) {
        self.outdate_all();
        self.cached = filters.to_vec();
    }

    #[inline(never)]
    fn bind(&mut self, id: RouteId) {
        let route = &mut self.routes[id.0 as usize];
        if route.version < self.rules_version {
            self.weight -= route.weight();
            route.bindings = bindings(&route.subject, &self.rules);
            self.weight += route.weight();
            let trigger = |binding: &Binding| &self.rules.rules()[binding.rule as usize].trigger;
            let shared = route.bindings().iter().filter(|binding| !trigger(binding).is_local());
            route.hub_bindings = match shared.clone().count() {
                0 => None,
                count if count == route.bindings().len() => route.bindings.clone(),
                _ => Some(shared.cloned().collect()),
            };
            // The server's own statistics run no rules.
            [route.is_consumed, route.is_consumed_from_hub] =
                [&route.bindings, &route.hub_bindings].map(|bindings| {
                    bindings.as_deref().unwrap_or_default().iter().any(|binding| trigger(binding).consumes())
                        && !route.subject.starts_with(STATS_PREFIX)
                });
        }
        (route.is_cached, route.cache_slot) = (is_selected(&self.cached, &route.subject), None);
        route.caches_originals = route.is_cached && !route.is_consumed;
        let may_have_pipeline = route.has_rules() && !route.caches_originals;
        route.pipeline = if may_have_pipeline { PipelineId::UNKNOWN } else { PipelineId::NONE };
        (route.attachment, route.version) = (A::default(), self.version);
    }

    fn insert(&mut self, subject: &[u8]) -> RouteId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            // Doubling would copy ever more routes in one pause. Room that is never written takes no memory.
            if let Some(most) = self.bound.rising_to().filter(|_| self.routes.len() == self.routes.capacity())
            {
                _ = self.routes.try_reserve_exact(most / size_of::<Route<A>>());
            }
            self.routes.push(Route::vacant(1));
            RouteId(self.routes.len() as u32 - 1)
        });
        self[id].subject = SmallVec::from_slice(subject);
        self.weight += self[id].weight();
        let hash = self.hash(subject);
        self.index[shard(hash)].insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
        self.probation.push_back(id);
        self.bound.note_insertion(hash, self.weight / self.len());
        id
    }

    pub fn handle(&self, id: RouteId) -> RouteHandle {
        RouteHandle { index: id.0, generation: self[id].generation }
    }

    /// The route, if it is still cached and valid.
    #[inline]
    pub fn follow(&mut self, handle: RouteHandle) -> Option<Destination> {
        let route = self.routes.get_mut(handle.index as usize)?;
        (route.generation == handle.generation && route.version == self.version).then(|| {
            route.was_used = true;
            route.destination(RouteId(handle.index))
        })
    }

    /// The subject of a route that is still cached. This does not count as a use.
    pub fn subject_of(&self, handle: RouteHandle) -> Option<&[u8]> {
        let route = self.routes.get(handle.index as usize)?;
        (route.generation == handle.generation).then_some(&route.subject)
    }

    #[inline]
    pub fn is_over_bound(&self) -> bool {
        self.weight > self.bound.bytes()
    }

    /// Evicts until the cache is within its bound. No id may be held across it.
    #[inline]
    pub fn trim(&mut self) {
        while self.is_over_bound() {
            self.evict_one();
        }
    }

    #[inline(never)]
    fn evict_one(&mut self) {
        // However many routes are in use, the search is short.
        const MOST_PASSED_OVER: usize = 64;
        for passed_over in 0.. {
            let has_long_probation = self.probation.len() * 8 > self.proven.len();
            let queue = if has_long_probation { &mut self.probation } else { &mut self.proven };
            let id = queue.pop_front().expect("a cache over its bound has routes");
            if std::mem::take(&mut self[id].was_used) && passed_over < MOST_PASSED_OVER {
                self.proven.push_back(id);
                continue;
            }
            let hash = self.hash(&self[id].subject);
            if let Ok(entry) = self.index[shard(hash)].find_entry(widen(hash), |&(_, held)| held == id) {
                entry.remove();
            }
            self.bound.note_eviction(hash);
            self.weight -= self[id].weight();
            self[id] = Route::vacant(self[id].generation.checked_add(1).unwrap_or(1));
            return self.vacant.push(id);
        }
    }
}

fn bindings(subject: &[u8], rules: &RuleSet) -> Option<Rc<[Binding]>> {
    let matched = rules.matching(subject);
    let bind = |&rule: &u32| {
        let Rule { ports, is_reentrant, .. } = rules.rules()[rule as usize];
        Binding {
            rule,
            is_reentrant,
            state: Cell::default(),
            ports: SmallVec::from_elem(Cell::default(), ports),
        }
    };
    (!matched.is_empty()).then(|| matched.iter().map(bind).collect())
}

impl<A: Default> Route<A> {
    fn vacant(generation: u32) -> Self {
        let (subject, attachment, delivery_steps, bindings, is_cached, cache_slot, version, was_used) =
            Default::default();
        Self {
            subject,
            attachment,
            delivery_steps,
            bindings,
            pipeline: PipelineId::NONE,
            is_consumed: false,
            hub_bindings: None,
            is_consumed_from_hub: false,
            caches_originals: false,
            is_cached,
            cache_slot,
            generation,
            version,
            was_used,
        }
    }
}

impl<A> Route<A> {
    #[inline]
    pub fn subject(&self) -> &[u8] {
        &self.subject
    }

    #[inline]
    pub fn has_rules(&self) -> bool {
        self.bindings.is_some()
    }

    /// Whether a message here is only logged.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        !self.has_rules() && !self.caches_originals
    }

    #[inline(always)]
    pub(super) fn bindings(&self) -> &[Binding] {
        self.bindings.as_deref().unwrap_or_default()
    }

    #[inline]
    pub(super) fn destination(&self, id: RouteId) -> Destination {
        Destination { id, delivery_steps: self.delivery_steps.get(), is_cached: self.is_cached }
    }

    /// The same for a message of a batch, as opposed to what a rule publishes.
    #[inline]
    pub(super) fn destination_of_original(&self, id: RouteId) -> Destination {
        Destination { is_cached: self.caches_originals, ..self.destination(id) }
    }

    /// The numbers of the rules that match it, in order.
    pub fn rules(&self) -> impl Iterator<Item = usize> {
        self.bindings().iter().map(|binding| binding.rule as usize)
    }

    pub fn is_cached(&self) -> bool {
        self.is_cached
    }

    /// Whether an original goes to the rules alone. It is in the log all the same, since it may be a request.
    pub fn is_consumed(&self) -> bool {
        self.is_consumed
    }

    fn weight(&self) -> usize {
        let ports: usize = self.bindings().iter().map(|binding| size_of_val(&*binding.ports)).sum();
        size_of::<Self>() + self.subject.len() + size_of_val(self.bindings()) + ports
    }
}

impl<A> Routes<A> {
    /// Some are vacant.
    #[inline]
    pub(super) fn all(&self) -> &[Route<A>] {
        &self.routes
    }

    #[inline]
    pub(super) fn get(&self, id: RouteId) -> Option<&Route<A>> {
        self.routes.get(id.0 as usize)
    }
}

impl<A> Index<RouteId> for Routes<A> {
    type Output = Route<A>;

    #[inline]
    fn index(&self, id: RouteId) -> &Route<A> {
        &self.routes[id.0 as usize]
    }
}

impl<A> IndexMut<RouteId> for Routes<A> {
    #[inline]
    fn index_mut(&mut self, id: RouteId) -> &mut Route<A> {
        &mut self.routes[id.0 as usize]
    }
}
