//! Which pipeline a route has.

use jackfield_limits::PIPELINE_LISTS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PipelineId(pub(super) u16);

impl PipelineId {
    /// Until the route's first message.
    pub const UNKNOWN: Self = Self(u16::MAX);
    pub const NONE: Self = Self(u16::MAX - 1);
}

const _: () = assert!(PIPELINE_LISTS < PipelineId::NONE.0 as usize);
