//! A place within a series.

use jackfield_runtime_abi::Position;

use crate::engine::routes::{RouteId, Routed};

/// What a frame knows of the series that it serves.
#[derive(Clone, Copy)]
pub struct SeriesPlace<'s> {
    pub(super) routed: &'s [Routed],
    /// Of its first message, in the batch.
    pub(super) first: usize,
    /// Where it was when a rule last asked for something.
    pub(super) at: Position,
}

impl SeriesPlace<'_> {
    #[inline]
    pub(super) fn route(self) -> Option<RouteId> {
        self.routed.get(self.at.message()).map(|routed| routed.route)
    }

    /// Of the message, in the batch.
    #[inline]
    pub(super) fn index(self) -> usize {
        self.first + self.at.message()
    }
}
