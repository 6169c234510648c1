//! Running rules on one message, at one depth of re-entry. Outside a series, every run of a rule ends in [`Frame::call`].

use std::cell::Cell;

use jackfield_jit::Failure;
use jackfield_jit::ir::Site;
use jackfield_runtime_abi::state::Block;
use jackfield_runtime_abi::{Arena, ArenaFull, Entry, MessageContext, ReusableContext};

use super::cascade::Cascade;
use super::engine_state::{EngineState, RuleState};
use super::series::place::SeriesPlace;
use crate::engine::code::{Intake, Preparation, RuleCode};
use crate::engine::log::incident::Kind;
use crate::engine::routes::Binding;
use crate::engine::state::errors::ErrorSite;
use crate::engine::state::page::{BlockHandle, BlockRef};
use crate::program::{Keying, Layout};

/// What entering a rule is worth, beside the steps of its loops and calls.
pub const STEPS_FOR_A_RUN: u64 = 16;

/// A message and the rule that is running on it. It is that rule's [`Host`](jackfield_runtime_abi::Host).
pub struct Frame<'f, 'c, A> {
    pub cascade: &'f mut Cascade<'c, A>,
    pub arena: &'f Arena,
    /// The contexts for the rules that this frame re-enters, and for those that they do.
    pub deeper: &'f mut [ReusableContext],
    pub subject: &'f [u8],
    pub rule: usize,
    /// None for a timer whose subject its rule no longer matches, after an edit of the filter, or whose rule
    /// has no filter.
    pub binding: Option<&'f Binding>,
    pub block: BlockHandle,
    /// While a pipeline runs. It then has no `binding`, and its other fields are those of this place.
    pub series: Option<SeriesPlace<'f>>,
}

/// How many runs to leave untimed after a timed one. So one in 64 is timed at first, and later one in 256, in step with no
/// pattern in the traffic.
fn untimed_runs(timed_runs: u64) -> u32 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (timed_runs.wrapping_mul(GOLDEN_RATIO) >> if timed_runs < 64 { 57 } else { 55 }) as u32
}

impl<'f, 'c, A: Default> Frame<'f, 'c, A> {
    #[inline]
    pub fn new(
        cascade: &'f mut Cascade<'c, A>,
        arena: &'f Arena,
        deeper: &'f mut [ReusableContext],
        subject: &'f [u8],
    ) -> Self {
        Self {
            cascade,
            arena,
            deeper,
            subject,
            rule: 0,
            binding: None,
            block: BlockHandle::default(),
            series: None,
        }
    }

    /// Runs a route's rules in file order, and gives their steps.
    #[inline(always)]
    pub fn run_rules(&mut self, cx: &mut MessageContext<'f>, bindings: &'f [Binding]) -> u64 {
        let program = self.cascade.program;
        for binding in bindings {
            let rule = binding.rule as usize;
            (self.rule, self.binding) = (rule, Some(binding));
            let (code, EngineState { rules, clock, .. }) = (&program.code[rule], &mut *self.cascade.state);
            let RuleState { counts, store, runs_until_timed, .. } = &mut rules[rule];
            let is_timed;
            (*runs_until_timed, is_timed) = runs_until_timed.overflowing_sub(1);
            counts.messages += 1;
            match code.preparation {
                _ if is_timed => self.run_timed(cx, code, binding),
                // With no state it has no gate.
                Preparation::None => _ = self.call(cx, code, Block::default()),
                Preparation::SubjectsWords
                    if clock.history.is_none()
                        && let Some(BlockRef { page, position, handle }) =
                            store.peek(binding.state.get())
                        && let Some(block) = page.block_if_tagged(
                            position,
                            store.pages().view().tag(handle.generation),
                            false,
                        ) =>
                {
                    self.block = handle;
                    self.run(cx, code, block);
                }
                _ => self.prepare_and_run(cx, code, &binding.state),
            }
        }
        let steps = STEPS_FOR_A_RUN * bindings.len() as u64 + cx.steps();
        self.cascade.state.work.steps += steps;
        steps
    }

    #[cold]
    fn run_timed(&mut self, cx: &mut MessageContext<'f>, code: &RuleCode, binding: &Binding) {
        let started = self.cascade.program.stopwatch.map(|read| (read, read()));
        self.prepare_and_run(cx, code, &binding.state);
        if let Some((read, started)) = started {
            let RuleState { counts, runs_until_timed, .. } = &mut self.cascade.state.rules[self.rule];
            counts.timed_runs += 1;
            *runs_until_timed = untimed_runs(counts.timed_runs);
            counts.timed_nanos += (read() - started).as_nanos() as u64;
        }
    }

    #[inline(never)]
    fn prepare_and_run(&mut self, cx: &mut MessageContext<'f>, code: &RuleCode, bound: &Cell<BlockHandle>) {
        match (code.intake, &code.each) {
            (Intake::ByKey, _) => self.find_state_and_run(cx, code, bound, true),
            (Intake::BySubject, _) => self.find_state_and_run(cx, code, bound, false),
            (Intake::ByTime, _) | (Intake::Other, None) => self.admit(cx, code, bound, None),
            (Intake::Other, Some(splitter)) => self.run_on_items(cx, code, bound, splitter),
        }
    }

    /// That of the running rule.
    #[inline]
    pub(super) fn layout(&self) -> &'c Layout {
        &self.cascade.program.set.rules()[self.rule].layout
    }

    /// Finds the rule's key, and its state, which the route has most often `bound` already. Then runs the rule.
    #[inline(always)]
    pub(super) fn find_state_and_run(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        bound: &Cell<BlockHandle>,
        is_keyed: bool,
    ) {
        let block = self.cascade.state.rules[self.rule].store.get_if_ready(bound.get());
        let mut key = self.subject;
        if is_keyed {
            match self.key(cx, code, block.as_ref()) {
                Ok(Some(computed)) => key = computed,
                Ok(None) => return,
                Err(failure) => return self.report_failure(failure),
            }
            cx.set_key(key);
        }
        if !code.has_state {
            self.run(cx, code, Block::default());
            return;
        }
        let Some(block) = &block.or_else(|| self.claim_state(code, bound, key)) else { return };
        if code.needs_upkeep || self.cascade.state.clock.history.is_some() {
            return self.run_with_upkeep(cx, code, block);
        }
        self.run_on_state(cx, code, block);
    }

    /// The rule's key for this message, or none if the rule skips it. `bound` is its block, if the route knows that.
    #[inline(always)]
    pub(super) fn key(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        bound: Option<&BlockRef>,
    ) -> Result<Option<&'f [u8]>, Failure> {
        let arena = self.arena;
        let keep = |key: &[u8]| arena.copy_bytes(key);
        let too_large = |full: ArenaFull| Failure { fault: full.into(), site: Site::default() };
        if let Some(block) = bound {
            return block.with_key(keep).map(Some).map_err(too_large);
        }
        cx.set_entry(Entry::Key);
        let context = cx.for_run(self.cascade.program.blank_state(), self);
        let key = code
            .function
            .run(context)
            .and_then(|()| context.result().map(keep).transpose().map_err(too_large));
        cx.set_entry(Entry::Message);
        key
    }

    /// The block of `key`, unless there is no room for it. If the key follows from the subject, the route keeps it.
    #[inline(never)]
    pub(super) fn claim_state(
        &mut self,
        code: &RuleCode,
        bound: &Cell<BlockHandle>,
        key: &[u8],
    ) -> Option<BlockRef> {
        let EngineState { rules, memory, clock, .. } = self.cascade.state;
        let (rule, store) = (self.rule, &mut rules[self.rule].store);
        let mut block = store.get(bound.get()).or_else(|| store.claim(key));
        // While history is replayed, each key has a time of its own.
        if block.is_none() && clock.history.is_none() {
            let next_in_turn = rules[rule].counts.refused_keys as usize % rules.len();
            [rule, next_in_turn]
                .into_iter()
                .for_each(|each| rules[each].store.expire_some(clock.now.steady_ms));
            block = rules[rule].store.claim(key);
        }
        let Some(block) = block else {
            rules[rule].counts.refused_keys += 1;
            let (ordinal, limit) = (rules[rule].counts.refused_keys, memory.limit.get());
            self.cascade.report(Kind::KeyRefused { rule, key: key.to_vec(), limit }, ordinal);
            return None;
        };
        if code.keying != Keying::OfMessage {
            bound.set(block.handle);
        }
        Some(block)
    }

    /// Records what the engine itself keeps of a key's latest message, and runs the rule at the key's own time.
    #[inline(never)]
    fn run_with_upkeep(&mut self, cx: &mut MessageContext<'f>, code: &RuleCode, block: &BlockRef) {
        let clock = &mut self.cascade.state.clock;
        let before = clock.enter_time_of(self.rule, block.handle);
        cx.set_now(clock.now);
        self.note_subject(block);
        self.keep_alive(block);
        self.run_on_state(cx, code, block);
        self.cascade.state.clock.now = before;
        cx.set_now(before);
    }

    /// Keeps the subject for the key's timers.
    #[inline(always)]
    pub(super) fn note_subject(&mut self, block: &BlockRef) {
        let Some(object) = self.layout().latest_subject else { return };
        let object = &block.objects()[object as usize];
        if object.borrow().text() != self.subject {
            object.borrow_mut().set_text(self.subject);
            self.recount_heap(block);
        }
    }

    /// Puts off the key's going idle.
    #[inline]
    pub(super) fn keep_alive(&mut self, block: &BlockRef) {
        let (layout, EngineState { clock, timers, .. }) = (self.layout(), &mut *self.cascade.state);
        if let Some(idle) = layout.idle {
            timers.keep_alive(self.rule, block, layout, idle, clock.now.steady_ms);
        }
    }

    #[inline(always)]
    pub fn run_on_state(&mut self, cx: &mut MessageContext<'_>, code: &RuleCode, block: &BlockRef) -> bool {
        self.block = block.handle;
        let is_sound = self.run(cx, code, block.block_for(code.has_heap));
        if code.has_heap && cx.take_has_lent_objects() {
            self.recount_heap(block);
        }
        is_sound
    }

    #[inline(never)]
    pub(super) fn recount_heap(&mut self, block: &BlockRef) {
        let EngineState { rules, memory, .. } = self.cascade.state;
        rules[self.rule].store.recount_heap(block);
        if memory.has_new_excess() {
            let (key, used, limit) = (block.with_key(<[u8]>::to_vec), memory.used.get(), memory.limit.get());
            self.cascade.report(Kind::StateOverLimit { rule: self.rule, key, used, limit }, 1);
        }
    }

    #[inline(always)]
    pub(super) fn run(&mut self, cx: &mut MessageContext<'_>, code: &RuleCode, state: Block<'_>) -> bool {
        let is_sound = self.call(cx, code, state);
        if let Some(suppressed) = cx.take_suppressed() {
            self.cascade.state.rules[self.rule].counts.suppressed += suppressed.get();
        }
        is_sound
    }

    /// Says whether the rule ran to its end, as do the two that call this.
    #[inline(always)]
    fn call(&mut self, cx: &mut MessageContext<'_>, code: &RuleCode, state: Block<'_>) -> bool {
        code.function.run(cx.for_run(state, self)).map_err(|failure| self.report_failure(failure)).is_ok()
    }

    #[cold]
    pub(super) fn report_failure(&mut self, failure: Failure) {
        if self.cascade.state.has_delivery_panicked() {
            return;
        }
        let (rule, EngineState { rules, recent_errors, clock, .. }) = (self.rule, &mut *self.cascade.state);
        rules[rule].counts.errors += 1;
        let ordinal = rules[rule].counts.errors;
        recent_errors.note(
            rule,
            clock.now,
            self.subject,
            ErrorSite::Failed(failure.site),
            format_args!("{}", failure.fault),
        );
        self.cascade.report(Kind::Failed { rule, subject: self.subject.to_vec(), failure }, ordinal);
    }
}
