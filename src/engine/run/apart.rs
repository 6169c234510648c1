//! Running a frame's rule on something other than the frame's own message.

use jackfield_limits::REENTRY_DEPTH;
use jackfield_runtime_abi::state::Block;
use jackfield_runtime_abi::{Entry, Message, Now, ReusableContext, Source};

use super::engine_state::Work;
use super::frame::{Frame, STEPS_FOR_A_RUN};
use crate::engine::state::page::BlockRef;
use crate::engine::time::timers::Timers;

/// A run on a held message, or for a timer.
pub struct Run<'r> {
    pub entry: Entry,
    pub message: Message<'r>,
    pub key: &'r [u8],
    pub block: Option<&'r BlockRef>,
    pub now: Now,
}

impl<'c, A: Default> Frame<'_, 'c, A> {
    /// Does one of many things that a message leads to. It gets its own scratch memory, and a cycle that it sets off
    /// does not fail the next. Within a re-entry, though, they all share that one's limits.
    #[inline]
    pub(super) fn afresh<R>(&mut self, run: impl FnOnce(&mut Frame<'_, 'c, A>) -> R) -> R {
        let (own, Work { reentries, reentered_steps, .. }) =
            (self.cascade.state.spares.lend_arena(), &self.cascade.state.work);
        let before = (*reentries, *reentered_steps);
        let frame = Frame::new(self.cascade, own.as_deref().unwrap_or(self.arena), self.deeper, self.subject);
        let result = run(&mut Frame { rule: self.rule, binding: self.binding, ..frame });
        let state = &mut *self.cascade.state;
        own.into_iter().for_each(|arena| state.spares.take_back_arena(arena));
        if self.deeper.len() == REENTRY_DEPTH {
            (state.work.reentries, state.work.reentered_steps) = before;
        }
        result
    }

    #[inline(always)]
    pub(super) fn run_apart(&mut self, context: &mut ReusableContext, run: Run<'_>) {
        let (rule, subject, routes) = (self.rule, run.message.subject, &mut self.cascade.state.routes);
        let bindings;
        let binding = if subject == self.subject && self.series.is_none() {
            self.binding
        } else {
            bindings = routes.resolve(subject).and_then(|route| routes[route].bindings.clone());
            let bindings = bindings.as_deref().unwrap_or_default();
            bindings
                .binary_search_by_key(&(rule as u32), |binding| binding.rule)
                .ok()
                .map(|found| &bindings[found])
        };
        let mut cx = context.for_message(&run.message, None, run.now, self.arena);
        cx.set_key(run.key);
        cx.set_entry(run.entry);
        let (code, was_apart) =
            (&self.cascade.program.code[rule], std::mem::replace(&mut self.cascade.state.is_apart, true));
        let mut frame = Frame { rule, binding, ..Frame::new(self.cascade, self.arena, self.deeper, subject) };
        match run.block {
            Some(block) if run.entry == Entry::Message => {
                frame.note_subject(block);
                frame.run_on_state(&mut cx, code, block)
            }
            Some(block) => frame.run_on_state(&mut cx, code, block),
            None => frame.run(&mut cx, code, Block::default()),
        };
        self.cascade.state.is_apart = was_apart;
        self.cascade.state.work.steps += STEPS_FOR_A_RUN + cx.steps();
    }

    /// Runs the rule for a timer that has been disarmed. `due` was its deadline.
    pub(super) fn run_timer(&mut self, block: &BlockRef, timer: usize, due: Option<i64>, mut now: Now) {
        let (layout, arena) = (self.layout(), self.arena);
        let closing = layout.timers[timer].closing;
        if let Some(due) = due.filter(|_| closing.is_some()) {
            now = if layout.event_clock.is_some() { Now::at(due) } else { Now { wall_ms: due, ..now } };
        }
        let key = block.with_key(|key| arena.copy_bytes(key)).unwrap_or_default();
        let subject = match closing.and_then(|closing| closing.subject).or(layout.latest_subject) {
            Some(object) => {
                arena.copy_bytes(block.block().objects[object as usize].borrow().text()).unwrap_or_default()
            }
            None => key,
        };
        let source = &Source { is_replaying: self.cascade.batch.source.is_replaying, ..Source::CLIENT };
        let message = Message { source, ..Message::plain(subject, b"") };
        let mut spare = self.cascade.state.spares.lend_context();
        self.run_apart(
            &mut spare.context,
            Run { entry: Entry::Timer(timer), message, key, block: Some(block), now },
        );
        self.cascade.state.spares.take_back_context(spare);
    }

    /// Runs the rule for a timer without waiting for its deadline.
    pub(super) fn fire_early(&mut self, block: &BlockRef, timer: usize, now: Now) {
        let layout = self.layout();
        let due = Timers::deadline(block, layout, timer);
        self.cascade.state.timers.set(self.rule, block, layout, timer, None);
        self.run_timer(block, timer, due, now);
    }
}
