//! Exports on their way: each is kept, and sent again if need be, until it is confirmed or refused.

use std::collections::VecDeque;

use super::{Outgoing, Settled};

#[derive(Default)]
pub struct Window {
    /// From the first that is not settled. One that is done before its turn leaves a hole.
    queue: VecDeque<(Option<Outgoing>, u64)>,
    settled: Settled,
    /// How many of the queue have been sent, or passed over as done.
    sent: usize,
}

impl Window {
    pub fn extend(&mut self, batch: Vec<Outgoing>) {
        let sized = |outgoing: Outgoing| {
            let size = outgoing.size();
            (Some(outgoing), size)
        };
        self.queue.extend(batch.into_iter().map(sized));
    }

    /// The next to send among the first `most`, and its number.
    pub fn next_unsent(&mut self, most: usize) -> Option<(u64, &Outgoing)> {
        let end = self.queue.len().min(most);
        let index = (self.sent..end).find(|&index| self.queue[index].0.is_some())?;
        self.sent = index + 1;
        Some((self.settled.messages + index as u64, self.queue[index].0.as_ref()?))
    }

    /// Whether some wait because too many are in flight.
    pub fn is_longer_than(&self, most: usize) -> bool {
        self.queue.len() > most
    }

    /// The numbers that have been sent and have not settled.
    pub fn in_flight(&self) -> std::ops::Range<u64> {
        self.settled.messages..self.settled.messages + self.sent as u64
    }

    /// Nothing, if it is done.
    pub fn get(&self, number: u64) -> Option<&Outgoing> {
        self.queue.get(number.checked_sub(self.settled.messages)? as usize)?.0.as_ref()
    }

    /// Gives it back, unless it was done already.
    pub fn finish(&mut self, number: u64) -> Option<Outgoing> {
        self.queue.get_mut(number.checked_sub(self.settled.messages)? as usize)?.0.take()
    }

    /// Has all that is not done sent again.
    pub fn rewind(&mut self) {
        self.sent = 0;
    }

    /// Lets go of what is done and has nothing undone before it.
    pub fn settle(&mut self) -> Settled {
        while let Some((_, size)) = self.queue.pop_front_if(|(outgoing, _)| outgoing.is_none()) {
            self.settled.messages += 1;
            self.settled.bytes += size;
            self.sent = self.sent.saturating_sub(1);
        }
        self.settled
    }
}
