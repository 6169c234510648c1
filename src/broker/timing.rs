//! What the passing of time sets off: the rules' timers, statistics, and the clients' deadlines.
//!
//! Timers that are due fire before the next message. If they are so many or so slow that this takes too
//! long, the clock leaves them behind, and they take turns with the clients until they have caught up.

use std::time::Instant;

use jackfield_limits::{SUBSCRIPTIONS_REMOVED, TIMERS_TURN, TURN};
use tracing::warn;

use super::Broker;
use super::delivery::drain::{Drain, Sender};
use crate::engine::Now;

/// Deadlines in one step of the clock.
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

    /// Does all that is due, and a step of whatever is done in steps.
    pub fn advance(&mut self, now: Now) {
        self.fire_timers(now);
        self.publish_stats_if_due(now.steady_ms);
        self.delivery.clients.advance(now.steady_ms);
        self.publish_some_wills();
        self.forget_departed(SUBSCRIPTIONS_REMOVED);
        self.settle_subscriptions();
    }

    /// When [`Self::advance`] next has work, on the steady clock.
    pub fn next_deadline(&self) -> Option<i64> {
        let clients = &self.delivery.clients;
        let departures = (!self.departed.is_empty() || !clients.wills.is_empty()).then_some(clients.now_ms);
        let all = [
            self.engine.next_deadline(),
            clients.next_deadline(),
            self.stats_due(),
            departures,
            self.lease_end(),
        ];
        Some(all.iter().fold(i64::MAX, |first, due| first.min(due.unwrap_or(i64::MAX))))
            .filter(|&due| due < i64::MAX)
    }

    /// Before a client's input. Timers that are behind wait for a turn of their own.
    pub(super) fn move_clock(&mut self, now: Now) {
        if !self.pace.is_behind {
            return self.fire_timers(now);
        }
        self.delivery.clients.now_ms = now.steady_ms;
        self.check_lease(now.steady_ms);
        self.engine.leave_timers_behind(now);
    }

    /// Moves the engine's clock a short step towards `now`, and says whether it has arrived.
    pub fn step_clock(&mut self, now: Now) -> bool {
        let mut drain = Drain::new(&mut self.delivery, Sender::default());
        let (has_arrived, emissions) = self.engine.fire_timers(now, Some(STRIDE), &mut drain);
        drain.finish(&emissions);
        has_arrived
    }

    /// As [`Engines::resume`](crate::engine::Engines::resume).
    pub fn resume(&mut self, now: Now) {
        let mut drain = Drain::new(&mut self.delivery, Sender::default());
        let emissions = self.engine.resume(now, &mut drain);
        drain.finish(&emissions);
    }

    fn fire_timers(&mut self, now: Now) {
        self.delivery.clients.now_ms = now.steady_ms;
        self.check_lease(now.steady_ms);
        self.delivery.clients.begin_turn();
        if self.engine.is_in_history() {
            return;
        }
        let was_behind = std::mem::take(&mut self.pace.is_behind);
        if was_behind {
            self.engine.leave_timers_behind(now);
        }
        let (turn, mut started) = (if was_behind { TURN } else { TIMERS_TURN }, None);
        while !self.step_clock(now) {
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
