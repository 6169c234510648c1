//! A context that is made once, and then bound to each message and to each run in turn.

use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::{self, NonNull};

use super::{Context, Entry, Now, Progress, Series};
use crate::abi::Register;
use crate::state::Block;
use crate::{Arena, EventTime, Host, Message, PayloadCache, Source, TimeRange};

/// Owns a [`Context`] and its [`PayloadCache`]. A host keeps one for each depth of re-entry.
pub struct ReusableContext {
    /// Its pointers may dangle. None is followed before `for_message` and `for_run` have replaced it.
    context: Context<'static>,
    cache: PayloadCache,
}

// SAFETY: while it can be moved, nothing that the context points at or holds in its extension is used
// again. What it owns, a fault and the cache, is `Send`.
unsafe impl Send for ReusableContext {}

impl Default for ReusableContext {
    fn default() -> Self {
        Self { context: Context::unbound(), cache: PayloadCache::default() }
    }
}

impl ReusableContext {
    /// Says that the payloads of the messages from now on are items of `document`.
    pub fn set_envelope(&mut self, document: &[u8]) {
        self.cache.set_envelope(document);
    }

    /// Starts on a message, with its subject as the key, [`Entry::Message`], and no steps taken.
    /// `number` is the payload's value, if that is already known.
    #[inline]
    pub fn for_message<'m>(
        &'m mut self,
        message: &Message<'m>,
        number: Option<f64>,
        now: Now,
        arena: &'m Arena,
    ) -> MessageContext<'m> {
        let cache = &self.cache;
        cache.begin();
        // SAFETY: only the lifetime changes. What belongs to a message is replaced on the next line, and
        // `MessageContext` lends the context only after replacing what belongs to a run.
        let context = unsafe { NonNull::from_mut(&mut self.context).cast::<Context<'m>>().as_mut() };
        context.bind_source(message.source, now, cache);
        context.bind_message(message.parts(), number);
        context.arena = NonNull::from_ref(arena);
        MessageContext { context, cache }
    }
}

/// A context that is bound to what the messages of a batch share.
pub struct BatchContext<'b> {
    context: &'b mut Context<'b>,
    cache: &'b PayloadCache,
}

impl ReusableContext {
    #[inline]
    pub fn for_batch<'b>(&'b mut self, source: &'b Source<'b>, now: Now) -> BatchContext<'b> {
        // SAFETY: only the lifetime changes, and `BatchContext` lends the context only as `for_message` does.
        let context = unsafe { NonNull::from_mut(&mut self.context).cast::<Context<'b>>().as_mut() };
        context.bind_source(source, now, &self.cache);
        BatchContext { context, cache: &self.cache }
    }
}

impl BatchContext<'_> {
    /// As [`ReusableContext::for_message`]. The time and the entry are as the last message's runs left them.
    #[inline]
    pub fn for_message<'m>(
        &'m mut self,
        [subject, headers, payload]: [&'m [u8]; 3],
        arena: &'m Arena,
    ) -> MessageContext<'m> {
        self.cache.begin();
        // SAFETY: only the lifetime changes, and the rest is as in that function. If the context has been swapped for
        // another, it has that one's cache as well as its source, and `MessageContext` will not lend it.
        let context = unsafe { NonNull::from_mut(self.context).cast::<Context<'m>>().as_mut() };
        context.bind_message([subject, headers, payload], None);
        context.arena = NonNull::from_ref(arena);
        MessageContext { context, cache: self.cache }
    }

    /// Lends `run` a context that takes its messages from `series`. Panics as [`MessageContext::for_run`] does.
    ///
    /// # Safety
    /// `run` must keep nothing from the arena across a move to the next message.
    #[inline]
    pub unsafe fn run_series<'s, R>(
        &'s mut self,
        series: Series<'s>,
        run: impl FnOnce(&mut Context<'s>) -> R,
    ) -> (R, Progress) {
        assert_unswapped(self.context, self.cache);
        // SAFETY: only the lifetime changes. All but the source is replaced on the next line, and `end_series` leaves
        // no way to the series for a later run.
        let context = unsafe { NonNull::from_mut(self.context).cast::<Context<'s>>().as_mut() };
        let (most_steps, now) = (series.most_steps, context.now);
        context.begin_series(series);
        let outcome = catch_unwind(AssertUnwindSafe(|| run(context)));
        let progress = context.end_series(most_steps, now);
        (outcome.unwrap_or_else(|panic| resume_unwind(panic)), progress)
    }

    /// How many gates of a pipeline's rule have held a value back since the count was last taken.
    #[inline]
    pub fn take_suppressed(&mut self, rule: usize) -> u64 {
        std::mem::take(&mut self.context.suppressed[rule])
    }
}

/// Another context's message may be gone by now. No other context can point at this private cache.
#[inline]
fn assert_unswapped(context: &Context<'_>, cache: &PayloadCache) {
    assert!(ptr::eq(context.cache.as_ptr(), cache), "the context was swapped for another");
}

/// A context that is bound to one message. The entry, the key and the time last until they are set again.
///
/// Nothing that a run borrows can be kept into the next run:
///
/// ```compile_fail,E0499
/// # use jackfield_runtime_abi::{Host, MessageContext, state::Block};
/// fn twice(message: &mut MessageContext<'_>, first: &mut dyn Host, second: &mut dyn Host) {
///     let result = message.for_run(Block::default(), first).result();
///     message.for_run(Block::default(), second);
///     println!("{result:?}");
/// }
/// ```
pub struct MessageContext<'m> {
    context: &'m mut Context<'m>,
    cache: &'m PayloadCache,
}

/// How a run that was asked for its time has ended.
pub enum Timed {
    /// It gave none, or failed first.
    Skipped,
    Gave(EventTime),
    /// It gave one that was in order, and went on to its body.
    Ran(EventTime),
}

impl<'m> MessageContext<'m> {
    /// Has the next run give its message's time, and go on to its body if that is `in_order`.
    #[inline]
    pub fn ask_for_time(&mut self, in_order: &TimeRange) {
        self.context.times_in_order = *in_order;
        self.set_entry(Entry::Time);
        self.context.time.take();
    }

    /// After that run. The entry is then [`Entry::Message`].
    #[inline]
    pub fn take_time(&mut self) -> Timed {
        self.context.take_time()
    }

    /// Whether a run may have changed its state's objects since this was last asked.
    #[inline]
    pub fn take_has_lent_objects(&mut self) -> bool {
        self.context.take_has_lent_objects()
    }

    #[inline]
    pub fn set_entry(&mut self, entry: Entry) {
        self.context.entry = entry.code();
    }

    #[inline]
    pub fn set_key(&mut self, key: &'m [u8]) {
        self.context.key = Register::of_bytes(key);
    }

    #[inline]
    pub fn set_now(&mut self, now: Now) {
        self.context.now = now;
    }

    /// How many gates have held a value back since the count was last taken, if any have.
    #[inline]
    pub fn take_suppressed(&mut self) -> Option<NonZeroU64> {
        NonZeroU64::new(self.context.suppressed()).inspect(|_| self.context.suppressed[0] = 0)
    }

    /// The steps that all runs on this message have taken so far.
    #[inline]
    pub fn steps(&self) -> u64 {
        self.context.steps()
    }

    /// Counts steps that were taken for this message in another context.
    pub fn add_steps(&mut self, steps: u64) {
        self.context.add_steps(steps);
    }

    /// Panics as [`Self::for_run`] does.
    pub fn message(&self) -> Message<'m> {
        assert_unswapped(self.context, self.cache);
        let cx = &*self.context;
        Message { subject: cx.subject(), payload: cx.payload(), headers: cx.headers(), source: cx.source() }
    }

    /// The context for one run, with no result yet. Panics if an earlier run swapped the context for another.
    #[inline]
    pub fn for_run<'r>(&'r mut self, state: Block<'r>, host: &'r mut dyn Host) -> &'r mut Context<'r> {
        assert_unswapped(self.context, self.cache);
        // SAFETY: only the lifetime changes. The message outlives `'r`. What a run can store for `'r` is
        // what `bind_run` replaces, here and before any later run.
        let context = unsafe { NonNull::from_mut(self.context).cast::<Context<'r>>().as_mut() };
        context.bind_run(state, host);
        context
    }
}
