//! Moving the engine's clock, without letting its timers keep the clients waiting.
//!
//! Timers that are due fire before the next message. If they are so many or so slow that this takes too
//! long, the clock leaves them behind, and they take turns with the clients until they have caught up.

use std::time::Instant;

use jackfield_limits::{TIMERS_TURN, TURN};
use tracing::warn;

use super::Broker;
use crate::engine::Now;

/// Deadlines between two looks at the stopwatch.
const STRIDE: usize = 64;

#[derive(Default)]
pub struct Pace {
    /// Without one, timers take as long as they need.
    stopwatch: Option<fn() -> Instant>,
    is_behind: bool,
    overruns: u64,
}

impl Broker {
    pub fn pace_timers_by(&mut self, stopwatch: fn() -> Instant) {
        self.pace.stopwatch = Some(stopwatch);
    }

    /// Before a client's input. Timers that are behind wait for a turn of their own.
    pub(super) fn move_clock(&mut self, now: Now) {
        if !self.pace.is_behind {
            return self.fire_timers(now);
        }
        self.clients_mut().now_ms = now.steady_ms;
        self.engine.leave_timers_behind(now);
    }

    pub(super) fn fire_timers(&mut self, now: Now) {
        self.clients_mut().now_ms = now.steady_ms;
        if self.engine.is_in_history() {
            return;
        }
        let was_behind = std::mem::take(&mut self.pace.is_behind);
        if was_behind {
            self.engine.leave_timers_behind(now);
        }
        let (turn, mut started) = (if was_behind { TURN } else { TIMERS_TURN }, None);
        while !self.engine.advance_in_steps(now, STRIDE) {
            let Some(instant) = self.pace.stopwatch.map(|read| read()) else { continue };
            if instant - *started.get_or_insert(instant) >= turn {
                self.pace.is_behind = true;
                self.engine.leave_timers_behind(now);
                self.pace.overruns += u64::from(!was_behind);
                if !was_behind && self.pace.overruns.is_power_of_two() {
                    warn!(
                        "The rules' timers held the server for {TIMERS_TURN:?}, so the rest fire late and some may \
                         be skipped ({} so far); use longer periods, fewer keys or quicker rules",
                        self.pace.overruns
                    );
                }
                return;
            }
        }
    }
}
