//! What the broker keeps in each route: who may publish there, where that is mapped, and who wants it.

use std::cell::Cell;

use jackfield_limits::ROUTE_FILTERS;

use super::sampler::Probe;
use crate::broker::access::Account;
use crate::broker::hubs::link::HubTaker;
use crate::engine::RouteHandle;

/// Delivery fills its part in while the log borrows the routes, hence the cells.
#[derive(Default)]
pub struct BoundRoute {
    /// The publishers that were last found to be allowed here, if the subject is not mapped.
    admits: Policy,
    /// The same if it is, and where to.
    mapping: (Policy, RouteHandle),
    pub(in crate::broker) matched: Cell<MatchedFilters>,
    /// Present while `matched` is [`MatchedFilters::Many`].
    pub(super) many: Cell<Option<Box<ManyFilters>>>,
}

impl BoundRoute {
    pub fn admit(&mut self, policy: Policy, mapped_to: Option<RouteHandle>) {
        (self.admits, self.mapping) =
            mapped_to.map_or((policy, Default::default()), |route| (Policy::default(), (policy, route)));
    }

    #[inline]
    pub fn admits_unmapped(&self, policy: Policy) -> bool {
        self.admits == policy
    }

    #[inline]
    pub fn is_unwanted(&self) -> bool {
        self.matched.get() == MatchedFilters::Nobody
    }

    #[inline]
    pub fn mapping_for(&self, policy: Policy) -> Option<RouteHandle> {
        (self.mapping.0 == policy).then_some(self.mapping.1)
    }
}

const _: () = assert!(size_of::<BoundRoute>() == 32, "every route holds one");

/// Equal for publishers of whom the same subjects are accepted. The default is nobody's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Policy(u32);

impl Policy {
    pub fn new(account: &Account, is_pedantic: bool) -> Self {
        let user = if account.permissions.may_publish_anything() { 0 } else { account.number + 1 };
        Self(1 + (user << 1 | u32::from(is_pedantic)))
    }
}

/// The subscribed filters that match a subject.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MatchedFilters {
    #[default]
    Unknown,
    Nobody,
    /// The key of its group.
    One(u32),
    /// Several, or any number for a subject that has a tap or is consumed.
    Many,
}

/// A *tap* is whatever takes messages and is not a subscription to their subject.
#[derive(Default)]
pub struct ManyFilters {
    pub groups: Vec<u32>,
    /// The groups that want its copies under `$LVC.`.
    pub copy_groups: Vec<u32>,
    pub hubs: Vec<HubTaker>,
    pub probe: Option<Probe>,
    pub is_exported: bool,
    /// Its messages then go one by one, so that runs need not tell a consumed original from an emission.
    pub is_consumed: bool,
}

impl ManyFilters {
    pub fn count(&self) -> usize {
        self.groups.len()
            + self.copy_groups.len()
            + self.hubs.iter().map(|hub| hub.queues.len()).sum::<usize>()
    }

    /// The least that a route needs to remember of it.
    pub fn summary(&self) -> MatchedFilters {
        let has_taps =
            !self.copy_groups.is_empty() || !self.hubs.is_empty() || self.probe.is_some() || self.is_exported;
        match self.groups[..] {
            _ if self.count() > ROUTE_FILTERS => MatchedFilters::Unknown,
            [] if !has_taps => MatchedFilters::Nobody,
            [group] if !has_taps && !self.is_consumed => MatchedFilters::One(group),
            _ => MatchedFilters::Many,
        }
    }
}
