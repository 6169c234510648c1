//! Deadlines, in the order they fire: by time, then by rule, then by which timer was first armed.
//!
//! A timer's real deadline is in its state block. Putting it off, as most messages do, writes only
//! there; the queue learns of it when the old deadline comes up.
//!
//! The server's two clocks have a queue each, and so has each shared event clock.

use jackfield_runtime_abi::Now;

use super::queue::DeadlineQueue;
use crate::engine::state::page::{BlockHandle, BlockRef};
use crate::engine::state::timer::{Deadline, Timer};
use crate::program::{Clock, Layout, Queue, Silence};

#[derive(Default)]
pub struct Timers {
    /// By [`Clock`].
    queues: [DeadlineQueue; 2],
    /// By rule, up to the last that has needed one.
    shared: Vec<DeadlineQueue>,
    armed_so_far: u64,
    /// At most this many entries are of keys that have been freed.
    orphans: usize,
}

/// What the steady clock will read when `clock` reads `time`, if the two keep step from `now`.
pub fn on_steady_clock(clock: Clock, time: i64, now: Now) -> i64 {
    match clock {
        Clock::Steady => time,
        Clock::Wall => time.saturating_add(now.steady_ms - now.wall_ms),
    }
}

impl Timers {
    /// When a timer is due on its own clock, if it is armed.
    pub fn deadline(block: &BlockRef, layout: &Layout, timer: usize) -> Option<i64> {
        Timer::of(block, layout, timer).due.get()
    }

    #[inline(always)]
    pub fn set(&mut self, rule: usize, block: &BlockRef, layout: &Layout, timer: usize, due: Option<i64>) {
        let words = Timer::of(block, layout, timer);
        words.due.set(due);
        if let Some(due) = due.filter(|&due| words.queued.get().is_none_or(|queued| due < queued)) {
            self.enqueue(rule, block.handle, &words, layout, timer, due);
        }
    }

    #[inline(never)]
    fn enqueue(
        &mut self,
        rule: usize,
        block: BlockHandle,
        words: &Timer<'_>,
        layout: &Layout,
        timer: usize,
        due: i64,
    ) {
        if words.arming_order.get() == 0 {
            self.armed_so_far += 1;
            // A key goes idle only after its other timers of that instant have fired.
            let is_idle = layout.idle.is_some_and(|idle| idle.timer == timer);
            words.arming_order.set(if is_idle { u64::MAX } else { self.armed_so_far });
        }
        let queue = match layout.timers[timer].queue {
            Queue::Server => &mut self.queues[layout.timers[timer].clock as usize],
            Queue::Rule => self.shared_queue(rule),
            Queue::Key => return,
        };
        words.queued.set(Some(due));
        let arming_order = words.arming_order.get();
        queue.push(Deadline { due, rule: rule as u32, arming_order, block, timer: timer as u32 });
    }

    #[inline]
    fn shared_queue(&mut self, rule: usize) -> &mut DeadlineQueue {
        if rule >= self.shared.len() {
            std::hint::cold_path();
            self.shared.resize_with(rule + 1, DeadlineQueue::default);
        }
        &mut self.shared[rule]
    }

    /// The first deadline on the event clock in `clock`. On a shared one, its timer may since have been put off.
    #[inline(always)]
    pub fn first_on_event_clock(&self, rule: usize, clock: &BlockRef, layout: &Layout) -> Option<Deadline> {
        if layout.event_clock?.options.is_shared {
            return self.shared.get(rule)?.first().copied();
        }
        let own = layout.timers.iter().enumerate().filter(|(_, slot)| slot.queue == Queue::Key);
        let deadline = |(timer, _)| {
            let words = Timer::of(clock, layout, timer);
            let (due, arming_order) = (words.due.get()?, words.arming_order.get());
            Some(Deadline { due, rule: rule as u32, arming_order, block: clock.handle, timer: timer as u32 })
        };
        own.filter_map(deadline).min()
    }

    /// Takes what [`Self::first_on_event_clock`] gave, and says whether its timer is really due.
    /// `block` is the timer's, unless that has been freed.
    #[inline(always)]
    pub fn take_on_event_clock(
        &mut self,
        first: Deadline,
        block: Option<&BlockRef>,
        layout: &Layout,
    ) -> bool {
        if layout.timers[first.timer as usize].queue == Queue::Rule {
            self.shared_queue(first.rule as usize).pop();
            return block.is_some_and(|block| self.confirm(first, block, layout));
        }
        block.inspect(|block| Timer::of(block, layout, first.timer as usize).due.set(None)).is_some()
    }

    /// Notes that a key had a message at `steady_ms`, and puts off the timer of its `silence`.
    #[inline]
    pub fn keep_alive(
        &mut self,
        rule: usize,
        block: &BlockRef,
        layout: &Layout,
        silence: Silence,
        steady_ms: i64,
    ) {
        let last_message = &block.block().words[silence.last_message as usize..][..2];
        last_message[0].set(1);
        last_message[1].set(steady_ms as u64);
        self.set(rule, block, layout, silence.timer, Some(steady_ms + silence.after_ms));
    }

    /// When the message came that `silence` counts from.
    #[inline]
    pub fn last_message(block: &BlockRef, silence: Silence) -> Option<i64> {
        let words = &block.block().words[silence.last_message as usize..];
        (words[0].get() != 0).then(|| words[1].get() as i64)
    }

    /// Queues whichever timers of a restored or migrated block are not queued. A key whose last
    /// message has no time, since its rule had no `:idle-ms` or `:quiet-ms`, is silent from `now`.
    pub fn queue_all(&mut self, rule: usize, block: &BlockRef, layout: &Layout, now: Now) {
        for timer in 0..layout.timers.len() {
            let words = Timer::of(block, layout, timer);
            match layout.idle.into_iter().chain(layout.quiet).find(|silence| silence.timer == timer) {
                Some(_) if words.is_armed() => {}
                Some(silence) => {
                    let last_ms = Self::last_message(block, silence).unwrap_or(now.steady_ms);
                    self.keep_alive(rule, block, layout, silence, last_ms);
                }
                None => {
                    self.armed_so_far = self.armed_so_far.max(words.arming_order.get());
                    self.set(rule, block, layout, timer, words.due.get());
                }
            }
        }
    }

    /// Notes that a key has been freed which had `entries` in the queue. Once such entries may be half
    /// of it they are swept out, or keys that come and go would fill memory with distant deadlines.
    pub fn orphan(&mut self, entries: usize, is_live: impl Fn(&Deadline) -> bool) {
        self.orphans += entries;
        if self.orphans * 2 > self.len() {
            self.queues
                .iter_mut()
                .chain(&mut self.shared)
                .for_each(|queue| queue.retain_mut(|entry| is_live(entry)));
            self.orphans = 0;
        }
    }

    pub fn len(&self) -> usize {
        self.queues.iter().chain(&self.shared).map(DeadlineQueue::len).sum()
    }

    /// How many of a block's timers are in the queue.
    pub fn queued(block: &BlockRef, layout: &Layout) -> usize {
        (0..layout.timers.len())
            .filter(|&timer| Timer::of(block, layout, timer).queued.get().is_some())
            .count()
    }

    /// Gives each entry the rule and timer that `renumber` names, or drops it.
    pub fn renumber(&mut self, renumber: impl Fn(u32, u32) -> Option<(u32, u32)>) {
        let mut renumber_entry = |entry: &mut Deadline| {
            renumber(entry.rule, entry.timer).map(|new| (entry.rule, entry.timer) = new).is_some()
        };
        self.queues
            .iter_mut()
            .chain(&mut self.shared)
            .for_each(|queue| queue.retain_mut(&mut renumber_entry));
        for queue in std::mem::take(&mut self.shared) {
            if let Some(&Deadline { rule, .. }) = queue.first() {
                *self.shared_queue(rule as usize) = queue;
            }
        }
    }

    /// The queue with the first entry, and that entry's time on the steady clock.
    #[inline]
    pub fn first(&self, now: Now) -> Option<(Clock, i64)> {
        let head = |clock: Clock| {
            let entry = *self.queues[clock as usize].first()?;
            Some((clock, Deadline { due: on_steady_clock(clock, entry.due, now), ..entry }))
        };
        let first = match (head(Clock::Steady), head(Clock::Wall)) {
            (Some(steady), Some(wall)) if wall.1 < steady.1 => wall,
            (steady, wall) => steady.or(wall)?,
        };
        Some((first.0, first.1.due))
    }

    /// Takes the first entry, if its time has come, with that time on the steady clock.
    #[inline]
    pub fn pop(&mut self, now: Now) -> Option<(Deadline, i64)> {
        let (clock, steady_ms) = self.first(now).filter(|&(_, steady_ms)| steady_ms <= now.steady_ms)?;
        self.queues[clock as usize].pop().map(|entry| (entry, steady_ms))
    }

    /// Whether the timer of an entry just taken is really due. If so it is disarmed, and if it was
    /// put off it is queued again.
    #[inline(always)]
    pub fn confirm(&mut self, entry: Deadline, block: &BlockRef, layout: &Layout) -> bool {
        let words = Timer::of(block, layout, entry.timer as usize);
        if words.queued.get() != Some(entry.due) {
            return false;
        }
        words.queued.set(None);
        let due = words.due.get();
        match due.filter(|&due| due > entry.due) {
            Some(due) => {
                self.enqueue(entry.rule as usize, block.handle, &words, layout, entry.timer as usize, due)
            }
            None => words.due.set(None),
        }
        due == Some(entry.due)
    }
}
