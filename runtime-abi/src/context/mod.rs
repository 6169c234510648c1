//! The one argument of every rule function and runtime function.

mod extension;
mod field;
mod fuel;
mod inputs;
mod reusable;
mod status;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice;

pub use extension::Extension;
pub use field::Field;
pub use inputs::{Entry, Invocation, Now};
pub use reusable::{BatchContext, MessageContext, ReusableContext, Timed};

use crate::abi::Register;
use crate::state::{Block, Object};
use crate::{Arena, EventTime, Fault, Host, PayloadCache, Source, TimeRange};

/// Opaque to C. Generated code reads and writes it only at the offsets that [`Field`] gives out.
///
/// It holds pointers, not references, because a [`ReusableContext`] keeps it after what it borrowed is
/// gone. In any context that code outside this folder can reach, every pointer is valid for `'m`.
#[repr(C)]
pub struct Context<'m> {
    /// Zero, or the status of `fault`.
    status: u64,
    suppressed: i64,
    passed: usize,
    /// These two may dangle while their counts are zero.
    words: NonNull<Cell<u64>>,
    objects: NonNull<RefCell<Object>>,
    host: NonNull<dyn Host + 'm>,
    fuel: i64,
    /// All that has been put in `fuel` for this message.
    fuel_given: i64,
    subject: Register,
    payload: Register,
    key: Register,
    headers: Register,
    now: Now,
    entry: i64,
    replaying: u64,
    /// The payload as a number, or NaN until a rule has parsed it.
    pub(crate) payload_number: f64,
    source: NonNull<Source<'m>>,
    cache: NonNull<PayloadCache>,
    arena: NonNull<Arena>,
    fault: Option<Fault>,
    result_length: usize,
    /// Under [`Entry::Time`]: what the rule has given, and the times at which it may go straight on to its body.
    time: Option<EventTime>,
    times_in_order: TimeRange,
    /// Whether the state's objects have been lent since this was last taken.
    has_lent_objects: Cell<bool>,
    // Each run clears these six, or sets the first two. They are side by side so that the stores can be merged.
    word_count: usize,
    object_count: usize,
    result: Option<NonNull<u8>>,
    raised: i64,
    /// What the searches for every match have taken, during this run.
    pub(crate) search_nanos: u64,
    extension: extension::Slot,
    /// Invariant, since borrows for `'m` are both put in and taken out.
    borrows: PhantomData<Cell<&'m ()>>,
}

impl<'m> Context<'m> {
    #[inline]
    pub fn arena(&self) -> &'m Arena {
        // SAFETY: made from a reference that lasts for `'m`.
        unsafe { self.arena.as_ref() }
    }

    #[inline]
    pub(crate) fn cache(&self) -> &'m PayloadCache {
        // SAFETY: made from a reference that lasts for `'m`.
        unsafe { self.cache.as_ref() }
    }

    #[inline]
    pub fn words(&self) -> &'m [Cell<u64>] {
        // SAFETY: `bind_run` took them from a block that is borrowed for `'m`, or else made their count zero.
        unsafe { slice::from_raw_parts(self.words.as_ptr(), self.word_count) }
    }

    #[inline]
    pub fn state(&self) -> Block<'m> {
        self.has_lent_objects.set(true);
        self.state_to_read()
    }

    /// For a use that changes no object, which spares the engine weighing them again.
    #[inline]
    pub(crate) fn state_to_read(&self) -> Block<'m> {
        // SAFETY: as for the words.
        let objects = unsafe { slice::from_raw_parts(self.objects.as_ptr(), self.object_count) };
        Block { words: self.words(), objects }
    }

    #[inline]
    pub fn subject(&self) -> &'m [u8] {
        // SAFETY: made from a slice that is borrowed for `'m`.
        unsafe { self.subject.to_bytes() }
    }

    #[inline]
    pub fn payload(&self) -> &'m [u8] {
        // SAFETY: made from a slice that is borrowed for `'m`.
        unsafe { self.payload.to_bytes() }
    }

    /// Whether `text` is the payload itself, and not a copy.
    #[inline]
    pub(crate) fn is_payload(&self, text: &[u8]) -> bool {
        Register::of_bytes(text) == self.payload
    }

    #[inline]
    pub fn headers(&self) -> &'m [u8] {
        // SAFETY: made from a slice that is borrowed for `'m`.
        unsafe { self.headers.to_bytes() }
    }

    #[inline]
    pub fn source(&self) -> &'m Source<'m> {
        // SAFETY: made from a reference that lasts for `'m`.
        unsafe { self.source.as_ref() }
    }

    /// It knows by then which rule is running.
    #[inline]
    pub fn host(&mut self) -> &mut dyn Host {
        if self.passed != 0 {
            self.tell_of_passed_rules();
        }
        self.host_as_it_is()
    }

    #[cold]
    fn tell_of_passed_rules(&mut self) {
        let passed = std::mem::take(&mut self.passed);
        self.search_nanos = 0;
        self.host_as_it_is().pass_rules(passed);
    }

    #[inline]
    fn host_as_it_is(&mut self) -> &mut dyn Host {
        // SAFETY: made from an exclusive reference that lasts for `'m`, and lent only through `&mut self`.
        unsafe { self.host.as_mut() }
    }

    pub(crate) fn timer(&self) -> i64 {
        self.entry
    }

    #[inline]
    pub fn now(&self) -> Now {
        self.now
    }

    /// How many gates have held a value back since the count was last taken.
    #[inline]
    pub fn suppressed(&self) -> u64 {
        self.suppressed as u64
    }

    /// The text that this run gave as its result, if it gave one.
    #[inline]
    pub fn result(&self) -> Option<&'m [u8]> {
        // SAFETY: `set_result` made it during this run, from a slice that is borrowed for `'m`.
        self.result.map(|text| unsafe { slice::from_raw_parts(text.as_ptr(), self.result_length) })
    }

    /// Says whether the run may go on to the rule's body, which then sees this time.
    #[inline]
    pub(crate) fn set_time(&mut self, time: EventTime) -> bool {
        self.time = Some(time);
        let goes_on = self.times_in_order.contains(time);
        if goes_on {
            (self.now, self.entry) = (Now::at(time.ms), Entry::MESSAGE_CODE);
        }
        goes_on
    }

    pub(crate) fn set_result(&mut self, text: &'m [u8]) {
        (self.result, self.result_length) = (Some(NonNull::from_ref(text).cast()), text.len());
    }
}
