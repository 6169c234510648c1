//! A timer as its state block holds it, and as the queue of deadlines does.

use std::cell::Cell;
use std::cmp::Ordering;

use super::page::{BlockHandle, BlockRef};
use crate::program::{Layout, TIMER_WORDS};

/// A word that holds a time, or none while it is zero.
pub struct TimeWord<'a>(&'a Cell<u64>);

impl TimeWord<'_> {
    pub fn get(&self) -> Option<i64> {
        Some(self.0.get() as i64).filter(|&word| word != 0).map(|word| word ^ i64::MIN)
    }

    pub fn set(&self, time: Option<i64>) {
        self.0.set(time.map_or(0, |time| time ^ i64::MIN) as u64);
    }
}

/// A timer's words in one block. The first is zero unless it is armed, and generated code may read it.
pub struct Timer<'a> {
    pub due: TimeWord<'a>,
    /// The time of its entry in the queue, which is never later than `due`.
    pub queued: TimeWord<'a>,
    /// Its place among all timers by first arming, from 1.
    pub arming_order: &'a Cell<u64>,
}

impl<'a> Timer<'a> {
    #[inline]
    pub fn of(block: &'a BlockRef, layout: &Layout, timer: usize) -> Self {
        Self::in_words(&block.words()[layout.timers[timer].first_word as usize..])
    }

    #[inline]
    pub fn in_words(words: &'a [Cell<u64>]) -> Self {
        let words = &words[..TIMER_WORDS as usize];
        Self { due: TimeWord(&words[0]), queued: TimeWord(&words[1]), arming_order: &words[2] }
    }

    pub fn is_armed(&self) -> bool {
        self.due.get().is_some()
    }

    /// Sets a blank timer, without queueing it.
    pub fn fill(&self, due: Option<i64>, arming_order: u64) {
        self.due.set(due);
        self.arming_order.set(arming_order);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Deadline {
    pub due: i64,
    pub rule: u32,
    pub arming_order: u64,
    pub block: BlockHandle,
    pub timer: u32,
}

impl Deadline {
    #[inline]
    fn firing_order(&self) -> (i64, u32, u64, BlockHandle, u32) {
        (self.due, self.rule, self.arming_order, self.block, self.timer)
    }
}

impl Ord for Deadline {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.firing_order().cmp(&other.firing_order())
    }
}

impl PartialOrd for Deadline {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// A heap asks only this, and a derived one takes twice the instructions.
    #[inline]
    fn le(&self, other: &Self) -> bool {
        self.firing_order() <= other.firing_order()
    }
}
