//! The memory that rule state may take, and each rule's share of it.

use std::cell::Cell;
use std::rc::Rc;

use jackfield_limits::DEFAULT_MAX_STATE_BYTES;

/// In bytes. Only new keys are held to the limit, so `used` can pass it.
pub(super) struct Room {
    pub used: Cell<usize>,
    pub limit: Cell<usize>,
}

impl Default for Room {
    fn default() -> Self {
        Self { used: Cell::new(0), limit: Cell::new(DEFAULT_MAX_STATE_BYTES) }
    }
}

/// What one rule uses. Dropping it gives that back.
pub(super) struct Share {
    room: Rc<Room>,
    bytes: usize,
}

impl Share {
    pub fn of(room: &Rc<Room>) -> Self {
        Self { room: Rc::clone(room), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn can_take(&self, bytes: usize) -> bool {
        self.room.used.get() + bytes <= self.room.limit.get()
    }

    /// Notes that something which took `before` bytes now takes `after`.
    #[inline]
    pub fn resize(&mut self, before: usize, after: usize) {
        if before != after {
            self.bytes = self.bytes + after - before;
            self.room.used.set(self.room.used.get() + after - before);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.resize(self.bytes, 0);
    }
}
