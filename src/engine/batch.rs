//! What the engine is given: messages in order, each with its route.

use jackfield_runtime_abi::Source;

use super::routes::RouteId;
use crate::message::Message;
use crate::program::Identity;

#[derive(Clone, Copy)]
pub struct Batch<'b> {
    pub messages: &'b [Message<'b>],
    /// One for each of the first messages. Only those are taken.
    pub routed: &'b [Routed],
    pub source: &'b Source<'b>,
    pub reach: Reach<'b>,
}

impl Batch<'_> {
    /// What timers fire in.
    pub(super) const EMPTY: Batch<'static> =
        Batch { messages: &[], routed: &[], source: &Source::CLIENT, reach: Reach::NoRules };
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

/// Who gets a batch's messages.
#[derive(Clone, Copy)]
pub enum Reach<'b> {
    /// The log and the cache, and then the rules.
    Everyone,
    /// The same, apart from the rules with `:local`. It is slower, so it is for rule sets that have one.
    NotLocalRules,
    /// The log and the cache alone.
    NoRules,
    /// The cache if `is_cached`, and the rules, apart from those that finished with the message on an earlier try.
    Unlogged { is_cached: bool, finished: &'b [Identity] },
}
