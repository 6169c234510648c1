//! Clocks and timers.

pub mod clock;
pub mod control;
pub mod downtime;
pub mod history;
pub mod periods;
mod queue;
pub mod timers;
pub mod watermark;
