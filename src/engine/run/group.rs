//! Running a [group](crate::engine::groups) of a route's rules as one function. It gives what they would one by one.
//!
//! The function counts the rules that end, and the frame learns of that only when a later one asks something of it.

use jackfield_runtime_abi::state::Block;
use jackfield_runtime_abi::{Host, MessageContext};

use super::frame::Frame;
use crate::engine::code::RuleCode;
use crate::engine::groups::Group;
use crate::engine::routes::Binding;

impl<'f, A: Default> Frame<'f, '_, A> {
    /// Runs the frame's rule and its followers, which begin `later`. Says how many of those have run, which is fewer after
    /// a failure. Declines if the first rule's state needs anything done.
    #[inline(always)]
    pub(super) fn run_group(
        &mut self,
        cx: &mut MessageContext<'f>,
        (code, group): (&RuleCode, &Group),
        (binding, later): (&Binding, &'f [Binding]),
    ) -> Option<usize> {
        let (first, followers, state) = (self.rule, &later[..group.followers()], &*self.cascade.state);
        let (block, mut words) = (binding.state.get(), &[][..]);
        let kept;
        if code.has_state {
            let store = &state.rules[first].store;
            kept = store.peek(block).filter(|_| state.clock.history.is_none())?;
            words = kept.page.words_if_tagged(kept.position, store.tag(block.generation))?;
            self.block = block;
        }
        self.followers = followers;
        let outcome = group.function.run(cx.for_run(Block { words, objects: &[] }, self));
        let untold = cx.take_passed();
        let (passed, rules) =
            (followers.len() - self.followers.len() + untold, &mut self.cascade.state.rules);
        followers[..passed].iter().for_each(|follower| rules[follower.rule as usize].counts.messages += 1);
        if let Some(suppressed) = cx.take_suppressed() {
            rules[first].counts.suppressed += suppressed.get();
        }
        if let Err(failure) = outcome {
            self.pass_rules(untold);
            self.report_failure(failure);
        }
        Some(passed)
    }

    /// A group's rules are timed one by one, whenever its first is.
    pub(super) fn time_followers(&mut self, followers: &[Binding]) {
        let rules = &mut self.cascade.state.rules;
        followers.iter().for_each(|follower| rules[follower.rule as usize].runs_until_timed = 0);
    }
}
