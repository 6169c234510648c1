//! What the broker shows of itself: reports, samples and `$STATS`.

pub mod hubs;
pub mod report;
mod sampling;
mod stats;
