//! A queue of deadlines, which is quickest when many have one time, as those of aligned windows do.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::engine::state::timer::Deadline;

/// Bounds the pause in which they are sorted.
const MOST_ALIKE: usize = 4096;

#[derive(Default)]
pub struct DeadlineQueue {
    heap: BinaryHeap<Reverse<Deadline>>,
    /// Deadlines of one time and one rule, of which the first to fire is at the end. The rest are sorted when that is taken.
    alike: Vec<Deadline>,
    is_sorted: bool,
}

impl DeadlineQueue {
    pub fn len(&self) -> usize {
        self.heap.len() + self.alike.len()
    }

    #[inline]
    pub fn push(&mut self, deadline: Deadline) {
        let has_room = !self.is_sorted && self.alike.len() < MOST_ALIKE;
        match self.alike.last_mut() {
            None => {
                self.is_sorted = false;
                self.alike.push(deadline);
            }
            Some(first) if has_room && (first.due, first.rule) == (deadline.due, deadline.rule) => {
                let earlier = if *first <= deadline { std::mem::replace(first, deadline) } else { deadline };
                self.alike.push(earlier);
            }
            Some(_) => self.heap.push(Reverse(deadline)),
        }
    }

    #[inline]
    fn is_alike_first(&self) -> bool {
        self.heap.peek().is_none_or(|Reverse(other)| self.alike.last().is_some_and(|alike| alike <= other))
    }

    #[inline(always)]
    pub fn first(&self) -> Option<&Deadline> {
        if self.is_alike_first() { self.alike.last() } else { self.heap.peek().map(|first| &first.0) }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Deadline> {
        if !self.is_alike_first() {
            return self.heap.pop().map(|first| first.0);
        }
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.sort();
        }
        self.alike.pop()
    }

    #[inline(never)]
    fn sort(&mut self) {
        // The order of arming is enough, but for the timers of idle keys.
        self.alike.sort_unstable_by_key(|deadline| Reverse(deadline.arming_order));
        if self.alike.first().is_some_and(|last| last.arming_order == u64::MAX) {
            self.alike.sort_unstable_by(|left, right| right.cmp(left));
        }
    }

    /// Keeps the deadlines for which `edit` gives true, as it leaves them.
    pub fn retain_mut(&mut self, mut edit: impl FnMut(&mut Deadline) -> bool) {
        let mut all = std::mem::take(&mut self.heap).into_vec();
        all.extend(self.alike.drain(..).map(Reverse));
        all.retain_mut(|Reverse(deadline)| edit(deadline));
        self.heap = all.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::state::page::BlockHandle;
    use crate::testing::seeds::for_each_seed;

    #[test]
    fn it_gives_what_a_heap_would() {
        for_each_seed(200, |seed| {
            let (mut random, mut queue, mut heap) =
                (fastrand::Rng::with_seed(seed), DeadlineQueue::default(), BinaryHeap::new());
            for index in 0..600 {
                if random.u32(..100) > index % 100 {
                    let arming_order = if random.u8(..8) == 0 { u64::MAX } else { random.u64(1..u64::MAX) };
                    let (due, rule) = (random.i64(0..10) / 4 % 2, random.u32(..9) / 8);
                    let deadline = Deadline {
                        due,
                        rule,
                        arming_order,
                        block: BlockHandle { index, generation: 1 },
                        timer: 0,
                    };
                    queue.push(deadline);
                    heap.push(Reverse(deadline));
                } else if random.u8(..) == 0 {
                    queue.retain_mut(|deadline| deadline.block.index % 3 > 0);
                    heap.retain(|Reverse(deadline)| deadline.block.index % 3 > 0);
                } else {
                    assert!(queue.pop() == heap.pop().map(|first| first.0));
                }
                assert!(queue.first() == heap.peek().map(|first| &first.0) && queue.len() == heap.len());
            }
        });
    }
}
