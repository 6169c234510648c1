//! The parts of the context that generated code reaches by their offsets.

use std::mem::offset_of;

use jackfield_limits::PIPELINE_RULES;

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
    /// How many gates of a pipeline's rule have held a value back since the count was last taken. A rule alone is 0.
    Suppressed(u8),
    /// The [`Position`](super::Position) in a series.
    Position,
    /// What this run's searches for every match have taken.
    SearchNanos,
    /// Whether the state's objects may have changed since they were last weighed.
    HasLentObjects,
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
            Self::Suppressed(rule) => {
                offset_of!(Context, suppressed) + rule as usize % PIPELINE_RULES * size_of::<u64>()
            }
            Self::Position => offset_of!(Context, position),
            Self::SearchNanos => offset_of!(Context, search_nanos),
            Self::HasLentObjects => offset_of!(Context, has_lent_objects),
            Self::Raised => offset_of!(Context, raised),
            Self::Fuel => offset_of!(Context, fuel),
        }
    }

    pub const fn ty(self) -> Type {
        match self {
            Self::Subject | Self::Payload | Self::Key => Type::Bytes,
            Self::Replaying | Self::HasLentObjects => Type::Bool,
            Self::PayloadNumber => Type::Float,
            _ => Type::Int,
        }
    }

    /// Whether it stays the same from the start of a run to its end.
    pub const fn is_fixed(self) -> bool {
        matches!(self, Self::Subject | Self::Payload | Self::Key | Self::Replaying)
    }

    /// Whether generated code may set it, or add to it.
    pub const fn is_writable(self) -> bool {
        use Field::*;
        matches!(
            self,
            Suppressed(_) | Position | SearchNanos | Fuel | Timer | SteadyMs | WallMs | InOrderFromMs
        )
    }
}
