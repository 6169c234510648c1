//! The real time, in the two forms that the engine is told it.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::engine::Now;

/// A deadline further off than this is approached in steps, which keeps the arithmetic in range.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Its steady time starts equal to the wall clock, and then never steps.
pub struct Clock {
    started: Instant,
    wall_at_start: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self { started: Instant::now(), wall_at_start: wall() }
    }

    pub fn now(&self) -> Now {
        self.at(Instant::now())
    }

    /// [`Self::now`], for a caller that has just read the steady clock.
    pub fn at(&self, instant: Instant) -> Now {
        Now { steady_ms: millis(self.wall_at_start + (instant - self.started)), wall_ms: millis(wall()) }
    }

    /// The time left until the steady clock reads `steady_ms`.
    pub fn until(&self, steady_ms: i64) -> Duration {
        let due = Duration::from_millis(steady_ms.try_into().unwrap_or(0));
        due.saturating_sub(self.wall_at_start + self.started.elapsed()).min(LONGEST_SLEEP)
    }
}

fn wall() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis() as i64
}
