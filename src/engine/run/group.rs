//! Running several of a route's rules as one function. It gives what they would one by one.
//!
//! A *group* is a rule, and the rules with no state that follow it in the file and have the same filters. The function
//! counts the rules that end, and the frame learns of that only when a later one asks something of it.

use jackfield_runtime_abi::state::Block;
use jackfield_runtime_abi::{Host, MessageContext};

use super::frame::Frame;
use crate::engine::compiled::{Group, RuleCode};
use crate::engine::routes::Binding;

impl<'f, A: Default> Frame<'f, '_, A> {
    /// Runs the frame's rule and its followers, which begin `later`. Says how many of those have run, which is fewer after
    /// a failure. Declines if any is missing, or if the first rule's state needs anything done.
    #[inline(always)]
    pub(super) fn run_group(
        &mut self,
        cx: &mut MessageContext<'f>,
        (code, group): (&RuleCode, &Group),
        (binding, later): (&Binding, &'f [Binding]),
    ) -> Option<usize> {
        let (first, state) = (self.rule, &*self.cascade.state);
        // Bindings are in file order, so all the others are between.
        self.followers = later
            .get(..group.followers)
            .filter(|all| all.last().is_some_and(|last| last.rule as usize == first + all.len()))?;
        let (block, mut words) = (binding.state.get(), &[][..]);
        let kept;
        if code.has_state {
            let store = &state.rules[first].store;
            kept = store.peek(block).filter(|_| state.clock.history.is_none())?;
            words = kept.page.words_if_tagged(kept.position, store.tag(block.generation))?;
            self.block = block;
        }
        let outcome = group.function.run(cx.for_run(Block { words, objects: &[] }, self));
        let passed = self.rule - first + cx.take_passed();
        let rules = &mut self.cascade.state.rules[first..=first + passed];
        rules[1..].iter_mut().for_each(|follower| follower.counts.messages += 1);
        if let Some(suppressed) = cx.take_suppressed() {
            rules[0].counts.suppressed += suppressed.get();
        }
        if let Err(failure) = outcome {
            self.pass_rules(first + passed - self.rule);
            self.report_failure(failure);
        }
        Some(passed)
    }

    /// A group's rules are timed one by one, whenever its first is.
    pub(super) fn time_followers(&mut self, group: &Group) {
        let followers = &mut self.cascade.state.rules[self.rule + 1..][..group.followers];
        followers.iter_mut().for_each(|follower| follower.runs_until_timed = 0);
    }
}
