//! Where things are in a rule's state block.
//!
//! A front end claims words, objects and timers here, at offsets that stay fixed for the rule's life.

use std::cell::RefCell;
use std::fmt;

use jackfield_runtime_abi::state::Object;

use super::timers::TIMER_WORDS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Steady,
    Wall,
}

/// An idle key waits for its one-shot timers, and cancels its repeating ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recurrence {
    Once,
    Repeating,
}

#[derive(Clone, Copy)]
pub(super) struct TimerSlot {
    pub first_word: u32,
    pub clock: Clock,
    pub recurrence: Recurrence,
}

/// The timer that frees a key which has had no message for a while.
#[derive(Clone, Copy)]
pub(super) struct Idle {
    pub timer: usize,
    pub after_ms: i64,
}

#[derive(Clone, Default)]
pub struct Layout {
    pub(super) words: u32,
    pub(super) objects: u32,
    pub(super) timers: Vec<TimerSlot>,
    pub(super) idle: Option<Idle>,
    /// The object that holds a key's latest subject, where the key is not the subject.
    pub(super) latest_subject: Option<u32>,
}

impl Layout {
    /// Claims `count` words, and gives the offset of the first.
    pub fn claim_words(&mut self, count: u32) -> u32 {
        self.words += count;
        self.words - count
    }

    pub fn claim_objects(&mut self, count: u32) -> u32 {
        self.objects += count;
        self.objects - count
    }

    pub fn claim_timer(&mut self, clock: Clock, recurrence: Recurrence) -> usize {
        let first_word = self.claim_words(TIMER_WORDS);
        self.timers.push(TimerSlot { first_word, clock, recurrence });
        self.timers.len() - 1
    }

    /// Adds what the engine itself keeps for a key, once the rule has claimed its own.
    pub fn finish(mut self, is_keyed: bool, idle_ms: Option<i64>) -> Self {
        if is_keyed && !self.timers.is_empty() {
            self.latest_subject = Some(self.claim_objects(1));
        }
        if let Some(after_ms) = idle_ms.filter(|_| !self.is_empty()) {
            self.idle = Some(Idle { timer: self.claim_timer(Clock::Steady, Recurrence::Once), after_ms });
        }
        self
    }

    /// Whether the rule remembers nothing, and so needs no block.
    pub fn is_empty(&self) -> bool {
        self.words == 0 && self.objects == 0
    }

    /// The size of one key's block, without what its objects grow to hold.
    pub fn bytes(&self) -> usize {
        self.words as usize * size_of::<u64>() + self.objects as usize * size_of::<RefCell<Object>>()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("none");
        }
        let (words, objects, timers) = (self.words, self.objects, self.timers.len());
        write!(
            f,
            "{} bytes a key (words: {words}, timers: {timers}, slots that grow: {objects})",
            self.bytes()
        )
    }
}
