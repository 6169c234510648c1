//! What the engine is given: messages in order, each with its route.

use jackfield_runtime_abi::Source;

use super::routes::Routed;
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
