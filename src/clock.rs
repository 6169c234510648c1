//! The real time, in the two forms that the engine is told it.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::engine::Now;

/// A deadline further off than this is approached in steps, which keeps the arithmetic in range.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

const NANOS_IN_A_MS: i64 = 1_000_000;

/// A reading of the clock that never steps. Every read of a socket takes several, and one integer is the cheapest form.
#[derive(Clone, Copy)]
pub struct Reading(i64);

impl Reading {
    pub fn now() -> Self {
        Self(nanos(ClockId::Monotonic))
    }

    pub fn elapsed(self) -> Duration {
        Duration::from_nanos((Self::now().0 - self.0) as u64)
    }
}

/// Its steady time starts equal to the wall clock, and then never steps.
pub struct Clock {
    /// What makes steady time of a reading.
    offset_nanos: i64,
}

impl Clock {
    pub fn start() -> Self {
        Self { offset_nanos: nanos(ClockId::Realtime) - Reading::now().0 }
    }

    pub fn now(&self) -> Now {
        self.at(Reading::now())
    }

    /// [`Self::now`], for a caller that has just read the steady clock.
    pub fn at(&self, reading: Reading) -> Now {
        let [steady_ms, wall_ms] =
            [reading.0 + self.offset_nanos, nanos(ClockId::Realtime)].map(|nanos| nanos / NANOS_IN_A_MS);
        Now { steady_ms, wall_ms }
    }

    /// The time left until the steady clock reads `steady_ms`.
    pub fn until(&self, steady_ms: i64) -> Duration {
        let left =
            steady_ms.saturating_mul(NANOS_IN_A_MS).saturating_sub(Reading::now().0 + self.offset_nanos);
        Duration::from_nanos(left.try_into().unwrap_or(0)).min(LONGEST_SLEEP)
    }
}

fn nanos(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * 1000 * NANOS_IN_A_MS + time.tv_nsec
}
