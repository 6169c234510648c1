//! The bytes for one client that have been handed to its thread.

use std::collections::VecDeque;
use std::io::IoSlice;

use crate::broker::{Output, SharedPiece};

#[derive(Default)]
pub struct Queue(VecDeque<SharedPiece>);

impl Queue {
    /// Takes up to `room` bytes from the front of `output`, and gives how many.
    pub fn take_from(&mut self, output: &Output, room: usize) -> usize {
        let mut count = 0;
        self.0.extend(output.shared_pieces(room).inspect(|piece| count += piece.unsent.len()));
        count
    }

    pub fn append(&mut self, later: &mut Self) {
        self.0.append(&mut later.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        self.0.iter().map(|piece| IoSlice::new(piece.unsent()))
    }

    pub fn consume(&mut self, mut count: usize) {
        while let Some(written) = self.0.pop_front_if(|piece| piece.unsent().len() <= count) {
            count -= written.unsent().len();
        }
        self.0.iter_mut().take(1).for_each(|piece| piece.unsent.start += count);
    }
}
