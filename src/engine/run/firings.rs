//! The other way into the engine: time passes, and timers fire.

use jackfield_runtime_abi::{Now, Source};

use super::cascade::Cascade;
use super::frame::Frame;
use crate::engine::Engine;
use crate::engine::batch::Batch;
use crate::engine::log::{Cause, Flush};
use crate::engine::state::page::BlockRef;
use crate::engine::state::timer::Deadline;
use crate::engine::time::watermark::Watermark;

/// What counts as one more deadline, in a firing that runs long.
const STEPS_FOR_A_DEADLINE: u64 = 128;

/// When a call that fires timers stops short of its time.
#[derive(Clone, Copy)]
pub enum Stop {
    Never,
    /// After this many deadlines, or fewer if they run long.
    AtMost(usize),
    Exactly(usize),
}

impl<A: Default> Engine<A> {
    /// When timers next need firing, on the steady clock.
    pub fn next_deadline(&self) -> Option<i64> {
        let now = self.state.clock.now;
        if self.migration.is_pending() {
            return Some(now.steady_ms);
        }
        self.state.timers.first(now).map(|(_, steady_ms)| steady_ms)
    }

    /// Moves the clock towards `now`. Each timer on the way runs with the clocks at its own deadline.
    /// If it stops short, it gives the number of deadlines that it took.
    pub(in crate::engine) fn fire_timers(
        &mut self,
        now: Now,
        stop: Stop,
        hook: &mut dyn Flush<A>,
    ) -> Option<usize> {
        let now = self.state.clock.head_for(now);
        self.state.log.reset();
        if self.migration.is_pending() {
            self.migrate_step();
        }
        let (mut deadlines, mut long_runs) = (0, 0);
        while let Some((deadline, due_ms)) = self.state.timers.pop(now) {
            self.state.clock.stop_at(due_ms, now);
            let steps = self.state.work.steps;
            self.fire(deadline, hook);
            deadlines += 1;
            long_runs += ((self.state.work.steps - steps) / STEPS_FOR_A_DEADLINE) as usize;
            match stop {
                Stop::AtMost(most) if deadlines + long_runs >= most => return Some(deadlines),
                Stop::Exactly(count) if deadlines == count => return Some(deadlines),
                _ => {}
            }
        }
        self.state.clock.arrive(now);
        None
    }

    fn fire(&mut self, deadline: Deadline, hook: &mut dyn Flush<A>) {
        let (rule, timer, state) = (deadline.rule as usize, deadline.timer as usize, &mut self.state);
        let layout = &self.program.set.rules()[rule].layout;
        let Some(block) = state.rules[rule].store.get(deadline.block) else { return };
        if !state.timers.confirm(deadline, &block, layout) {
            return;
        }
        if layout.idle.is_some_and(|idle| idle.timer == timer) {
            return self.free_if_idle(deadline, block, hook);
        }
        if layout.quiet.is_some_and(|quiet| quiet.timer == timer) {
            return self.in_firing(deadline, &block, hook, |frame| {
                frame.pass_quiet_time(&Watermark::of(&block, frame.layout()), timer)
            });
        }
        if let Some(downtime) = &mut state.clock.downtime {
            downtime.note_firing(rule, block.handle, timer);
        }
        let before = state.clock.enter_time_of(rule, block.handle);
        let now = state.clock.now;
        self.in_firing(deadline, &block, hook, |frame| {
            frame.run_timer(&block, timer, Some(deadline.due), now)
        });
        self.state.clock.now = before;
    }

    /// Gives `run` a frame for the rule of `deadline`, whose firing is the cause of all that follows.
    pub(super) fn in_firing(
        &mut self,
        deadline: Deadline,
        block: &BlockRef,
        hook: &mut dyn Flush<A>,
        run: impl FnOnce(&mut Frame<'_, '_, A>),
    ) {
        let Self { program, arena, contexts, state, .. } = self;
        if state.routes.is_over_bound() {
            _ = state.flush(&Batch::EMPTY, hook);
            state.routes.trim();
        }
        let source = &Source { is_replaying: state.clock.history.is_some(), ..Source::CLIENT };
        let (batch, cause) = (&Batch { source, ..Batch::EMPTY }, Cause::message(0));
        let mut cascade = Cascade { cause, ..Cascade::new(program, state, batch, hook) };
        cascade.begin(cause, arena);
        cascade.begin_firing(deadline, block, false);
        run(&mut Frame {
            rule: deadline.rule as usize,
            ..Frame::new(&mut cascade, arena, &mut contexts[1..], b"")
        });
        cascade.end();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{CompiledRules, EngineChoice, Standalone};
    use crate::message::Message;
    use crate::patchbay::Patchbay;
    use crate::testing::player::Events;

    fn start(rules: &str) -> Standalone<Events> {
        let rules = Patchbay::parse("rules.edn", rules).unwrap().rules;
        Standalone::new(
            &CompiledRules::new(rules, EngineChoice::Interp).unwrap(),
            Events::default(),
            Now::default(),
        )
    }

    #[test]
    fn timers_that_together_owe_too_many_periods_skip_the_rest() {
        let mut engine = start(r#"(on "*" (sample! :ms 1 "a.b" ""))"#);
        engine.publish(Message::plain(b"a", b""));
        engine.primary.state.clock.periods_made_up = jackfield_limits::OWED_FIRINGS_IN_ALL - 10;
        [100, 200].into_iter().for_each(|ms| engine.advance(Now::at(ms)));
        let counts = engine.counts().next().unwrap();
        assert_eq!((counts.emitted, counts.skipped_firings), (112, 88));
    }

    #[test]
    fn keys_that_come_and_go_leave_no_pile_of_distant_deadlines() {
        let mut engine = start(r#"(on "*" :idle-ms 10 (sample! :ms 1000000 "a.b" 1))"#);
        for key in 0..1000 {
            engine.advance(Now::at(key));
            engine.publish(Message::plain(key.to_string().as_bytes(), b""));
            let live_timers = 2 * engine.state.rules[0].store.keys();
            assert!((live_timers..=2 * live_timers).contains(&engine.state.timers.len()));
        }
    }
}
