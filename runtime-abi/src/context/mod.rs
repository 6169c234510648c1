//! The one argument of every rule function and runtime function.

mod extension;
mod field;
mod fuel;
mod inputs;
mod reusable;
mod series;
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
pub use series::{Position, Progress, Series};

use jackfield_limits::PIPELINE_RULES;

use crate::abi::Register;
use crate::state::{Block, Object};
use crate::{Arena, ArenaFull, EventTime, Fault, Host, Payload, PayloadCache, Source, TimeRange, Value};

/// Opaque to C. Generated code reads and writes it only at the offsets that [`Field`] gives out.
///
/// It holds pointers, not references, because a [`ReusableContext`] keeps it after what it borrowed is
/// gone. In any context that code outside this folder can reach, every pointer is valid for `'m`.
#[repr(C)]
pub struct Context<'m> {
    /// Zero, or the status of `fault`.
    status: u64,
    position: Position,
    /// The position that the host was last moved to.
    told: Position,
    /// These two may dangle while their counts are zero.
    words: NonNull<Cell<u64>>,
    word_count: usize,
    objects: NonNull<RefCell<Object>>,
    object_count: usize,
    remainder: series::Remainder<'m>,
    host: NonNull<dyn Host + 'm>,
    fuel: i64,
    /// All that has been put in `fuel` for this message.
    fuel_given: i64,
    subject: Register,
    headers: Register,
    payload: Register,
    key: Register,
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
    /// Under [`Entry::Time`]: the times at which the rule may go straight on to its body, and any other that it has given.
    time: Option<EventTime>,
    times_in_order: TimeRange,
    /// Whether the state's objects have been lent since this was last taken.
    has_lent_objects: Cell<u64>,
    // Each run clears these four. They are side by side so that the stores can be merged.
    result: Option<NonNull<u8>>,
    raised: i64,
    /// What the searches for every match have taken, during this run.
    pub(crate) search_nanos: u64,
    extension: extension::Slot,
    /// For each rule of a pipeline. A rule that runs alone has the first.
    suppressed: [u64; PIPELINE_RULES],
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
        self.has_lent_objects.set(1);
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
        // SAFETY: made from a slice that is borrowed for `'m`, so its address is not null.
        unsafe {
            slice::from_raw_parts(
                std::ptr::with_exposed_provenance(self.payload.0 as usize),
                self.payload.1 as usize,
            )
        }
    }

    /// Whether `text` is the payload itself, and not a copy.
    #[inline]
    pub fn is_payload(&self, text: &[u8]) -> bool {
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

    /// It knows by then which rule is running, and on which message.
    #[inline]
    pub fn host(&mut self) -> &mut dyn Host {
        if self.told != self.position {
            self.move_host();
        }
        self.host_as_it_is()
    }

    #[inline(never)]
    fn move_host(&mut self) {
        let position = self.position;
        (self.told, self.remainder.has_moved_host) = (position, true);
        self.host_as_it_is().move_to(position);
    }

    #[inline]
    pub(crate) fn offer_number(&mut self, port: usize, number: f64) -> bool {
        match self.position {
            at if at == self.told => self.host_as_it_is().offer_number(port, number),
            at => self.host_as_it_is().offer_number_at(at, port, number),
        }
    }

    /// In a series, publishes to a port without moving the host. Says false, having done nothing, if that will not do.
    #[inline(always)]
    pub fn offer_in_series(&mut self, port: usize, payload: Payload<'_>) -> bool {
        match (self.position, payload) {
            (at, _) if at == self.told => false,
            (at, Payload::Bytes(bytes)) => self.host_as_it_is().offer_bytes_at(at, port, bytes),
            (at, Payload::Number(number)) => self.host_as_it_is().offer_number_at(at, port, number),
            (_, Payload::Fixed(..)) => false,
        }
    }

    /// Whether a run may have changed its state's objects since this was last asked.
    #[inline]
    pub(crate) fn take_has_lent_objects(&mut self) -> bool {
        self.has_lent_objects.take() != 0
    }

    #[inline]
    fn host_as_it_is(&mut self) -> &mut dyn Host {
        // SAFETY: made from an exclusive reference that lasts for `'m`, and lent only through `&mut self`.
        unsafe { self.host.as_mut() }
    }

    /// Room in the arena for an array, which the caller must fill. If there is none, the run fails and this is null.
    pub extern "C" fn claim_items(&mut self, count: u32) -> *mut Value<'m> {
        self.arena().claim(count as usize).unwrap_or_else(|_| self.refuse_items())
    }

    #[cold]
    #[inline(never)]
    extern "C" fn refuse_items(&mut self) -> *mut Value<'m> {
        self.fail(ArenaFull.into());
        std::ptr::null_mut()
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
        self.suppressed[0]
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
        let goes_on = self.times_in_order.contains(time);
        if goes_on {
            (self.now, self.entry, self.times_in_order.from) = (Now::at(time.ms), Entry::MESSAGE_CODE, time);
        } else {
            self.time = Some(time);
        }
        goes_on
    }

    #[inline]
    fn take_time(&mut self) -> Timed {
        match std::mem::replace(&mut self.entry, Entry::MESSAGE_CODE) {
            Entry::MESSAGE_CODE => Timed::Ran(self.times_in_order.from),
            _ => self.time.map_or(Timed::Skipped, Timed::Gave),
        }
    }

    pub(crate) fn set_result(&mut self, text: &'m [u8]) {
        (self.result, self.result_length) = (Some(NonNull::from_ref(text).cast()), text.len());
    }
}
