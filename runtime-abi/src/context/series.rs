//! A context that moves from message to message by itself, for a function that loops over them.

use std::ptr::NonNull;
use std::slice;

use super::{Context, Now, Timed};
use crate::state::Block;
use crate::{Arena, Fault, Host, Publication, TimeRange};

/// Messages in a row that have the same rules, with all the state that those will need.
pub struct Series<'s> {
    pub messages: &'s [Publication<'s>],
    /// For each rule that has state, its block for each message.
    pub blocks: &'s [&'s [Block<'s>]],
    /// Those of the rule with an event clock, if there is one.
    pub times_in_order: TimeRange,
    /// No message is begun once the rules have taken more.
    pub most_steps: u64,
    /// It is reset between messages, so nothing else may be using it.
    pub arena: &'s mut Arena,
    pub host: &'s mut dyn Host,
}

/// Which rule of a series is running, and on which message. Generated code keeps it, as a [`Field`](super::Field).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Position(u64);

impl Position {
    /// What goes from a rule to the same rule on the next message. One goes to the next rule.
    pub const MESSAGE_STEP: i64 = 256;

    #[inline]
    pub fn message(self) -> usize {
        (self.0 / Self::MESSAGE_STEP as u64) as usize
    }

    #[inline]
    pub fn rule(self) -> usize {
        (self.0 % Self::MESSAGE_STEP as u64) as usize
    }
}

/// How far a series got.
pub struct Progress {
    /// The last rule that was entered.
    pub position: Position,
    /// If not, that rule stopped early, and the message's later rules have not run.
    pub is_between_messages: bool,
    /// What that rule made of its time, if it was asked for one.
    pub timed: Timed,
    /// They start at the time of the last message that was in order.
    pub times_in_order: TimeRange,
    pub steps: u64,
}

/// What is left of a series. Outside one it is empty.
#[derive(Default)]
pub(super) struct Remainder<'m> {
    messages: slice::Iter<'m, Publication<'m>>,
    /// What is left of the first list of `blocks`.
    first_blocks: slice::Iter<'m, Block<'m>>,
    blocks: &'m [&'m [Block<'m>]],
    steps: i64,
    /// Whether the host has been moved to this message. It is then asked before the next.
    pub has_moved_host: bool,
    has_ended: bool,
}

impl<'m> Context<'m> {
    /// The context has no message until [`Self::next_message`], and never has a key.
    #[inline]
    pub(super) fn begin_series(&mut self, series: Series<'m>) {
        let Series { messages, blocks, times_in_order, most_steps, arena, host } = series;
        self.bind_message([b""; 3], None);
        self.bind_run(Block::default(), host);
        (self.arena, self.times_in_order, self.time) = (NonNull::from_mut(arena), times_in_order, None);
        self.told = Position(u64::MAX);
        let (messages, first_blocks) = (messages.iter(), blocks.first().copied().unwrap_or_default().iter());
        self.remainder =
            Remainder { messages, first_blocks, blocks, steps: most_steps as i64, ..Default::default() };
    }

    #[inline]
    pub(super) fn end_series(&mut self, most_steps: u64, now: Now) -> Progress {
        let Remainder { steps, has_ended, .. } = std::mem::take(&mut self.remainder);
        (self.now, self.told) = (now, Position::default());
        Progress {
            position: std::mem::take(&mut self.position),
            is_between_messages: has_ended,
            timed: self.take_time(),
            times_in_order: self.times_in_order,
            steps: most_steps.wrapping_sub(steps as u64) + if has_ended { 0 } else { self.steps() },
        }
    }

    /// Moves on to the next message and its first block, which must have so many `words`, unless the series ends here.
    #[inline(always)]
    pub(crate) fn next_message(&mut self, words: usize) -> bool {
        if self.remainder.has_moved_host || !self.arena().is_quick_to_reset() {
            return self.ask_for_next_message(words);
        }
        self.take_next_message(words)
    }

    /// Being `extern "C"`, it cannot unwind, and so its caller needs no stack frame.
    #[inline(never)]
    extern "C" fn ask_for_next_message(&mut self, words: usize) -> bool {
        self.remainder.has_moved_host = false;
        if self.catching(|cx| Ok(cx.host_as_it_is().may_go_on())) != Some(true) {
            self.remainder.messages = Default::default();
        }
        self.take_next_message(words)
    }

    #[inline(always)]
    fn take_next_message(&mut self, words: usize) -> bool {
        self.remainder.steps = self.remainder.steps.wrapping_sub_unsigned(self.steps());
        let Some(&Publication { subject, headers, payload, .. }) =
            self.remainder.messages.next().filter(|_| self.remainder.steps >= 0)
        else {
            self.remainder.has_ended = true;
            return false;
        };
        // SAFETY: only a series has messages left, and its arena was lent to it alone. No runtime function is under
        // way, the loop carries no value from one message to the next, and the rest is forgotten just below.
        unsafe { self.arena.as_mut() }.reset();
        self.forget_run();
        self.cache().begin();
        self.bind_parts([subject, headers, payload], None);
        let block = self.remainder.first_blocks.next();
        self.bind_block(block, words)
    }

    /// Takes the message's block from that list of the series. Fails unless there is one with so many `words`.
    #[inline(always)]
    pub(crate) fn take_block(&mut self, list: usize, words: usize) -> bool {
        let blocks = self.remainder.blocks.get(list);
        self.bind_block(blocks.and_then(|blocks| blocks.get(self.position.message())), words)
    }

    #[inline(always)]
    fn bind_block(&mut self, block: Option<&Block<'m>>, least_words: usize) -> bool {
        let Some(&Block { words, objects }) = block else { return least_words == 0 || self.refuse_block() };
        (self.words, self.word_count) = (NonNull::from_ref(words).cast(), words.len());
        (self.objects, self.object_count) = (NonNull::from_ref(objects).cast(), objects.len());
        words.len() >= least_words || self.refuse_block()
    }

    #[cold]
    #[inline(never)]
    extern "C" fn refuse_block(&mut self) -> bool {
        self.fail(Fault::of_small_block());
        false
    }
}
