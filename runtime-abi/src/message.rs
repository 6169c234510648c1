//! The message that rules are looking at, and what has already been learnt about its payload.

use std::cell::{Cell, RefCell};

use crate::library::json::JsonIndex;

/// What rules can see of a message.
#[derive(Clone, Copy)]
pub struct Message<'m> {
    pub subject: &'m [u8],
    pub payload: &'m [u8],
    /// Whether this is history being replayed, not live traffic.
    pub replaying: bool,
}

/// Lets all the rules for one message share one parse of its payload. Reused from message to message.
#[derive(Default)]
pub struct PayloadCache {
    pub(crate) number: Cell<Option<f64>>,
    pub(crate) is_indexed: Cell<bool>,
    pub(crate) json: RefCell<JsonIndex>,
    /// For documents other than the payload.
    pub(crate) other_json: RefCell<JsonIndex>,
}

impl PayloadCache {
    /// Moves on to another payload. `number` is its value, if that is already known.
    #[inline]
    pub fn begin(&self, number: Option<f64>) {
        self.number.set(number);
        self.is_indexed.set(false);
    }
}
