//! The parts of the context that generated code reaches by their offsets.

use std::mem::offset_of;

use super::Context;
use crate::abi::Type;

impl Context<'_> {
    /// Of a word that is zero until a runtime function fails.
    pub const STATUS_OFFSET: usize = offset_of!(Context, status);
    /// Of the address of the state block's words.
    pub const WORDS_OFFSET: usize = offset_of!(Context, words);
}

/// A part of the context that generated code reaches without a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Subject,
    Payload,
    Key,
    /// Why the rule is running, as an [`Entry`](super::Entry)'s code.
    Timer,
    Replaying,
    /// The payload as a number, or NaN until a rule has parsed it.
    PayloadNumber,
    SteadyMs,
    WallMs,
    /// The times that are in order, under [`Entry::Time`](super::Entry::Time). All are valid.
    InOrderFromMs,
    InOrderFromNs,
    InOrderUntilMs,
    /// How many gates have held a value back since the count was last taken.
    Suppressed,
    /// In a function of several rules, how many have ended since the host was last told.
    Passed,
    /// How many exceptions the run's [`Extension`](super::Extension) holds.
    Raised,
    /// Steps that loops may take before the budget is looked at again.
    Fuel,
}

impl Field {
    pub const fn offset(self) -> usize {
        match self {
            Self::Subject => offset_of!(Context, subject),
            Self::Payload => offset_of!(Context, payload),
            Self::Key => offset_of!(Context, key),
            Self::Timer => offset_of!(Context, entry),
            Self::Replaying => offset_of!(Context, replaying),
            Self::PayloadNumber => offset_of!(Context, payload_number),
            Self::SteadyMs => offset_of!(Context, now.steady_ms),
            Self::WallMs => offset_of!(Context, now.wall_ms),
            Self::InOrderFromMs => offset_of!(Context, times_in_order.from.ms),
            Self::InOrderFromNs => offset_of!(Context, times_in_order.from.ns),
            Self::InOrderUntilMs => offset_of!(Context, times_in_order.until_ms),
            Self::Suppressed => offset_of!(Context, suppressed),
            Self::Passed => offset_of!(Context, passed),
            Self::Raised => offset_of!(Context, raised),
            Self::Fuel => offset_of!(Context, fuel),
        }
    }

    pub const fn ty(self) -> Type {
        match self {
            Self::Subject | Self::Payload | Self::Key => Type::Bytes,
            Self::Replaying => Type::Bool,
            Self::PayloadNumber => Type::Float,
            _ => Type::Int,
        }
    }

    /// Whether it stays the same from the start of a run to its end.
    pub const fn is_fixed(self) -> bool {
        matches!(self, Self::Subject | Self::Payload | Self::Key | Self::Replaying)
    }

    /// Whether generated code may add to it.
    pub const fn is_counter(self) -> bool {
        matches!(
            self,
            Self::Suppressed | Self::Passed | Self::Fuel | Self::Timer | Self::SteadyMs | Self::WallMs
        )
    }
}
