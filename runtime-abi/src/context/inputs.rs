//! What a host gives to a run, and how a context takes it in.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use jackfield_limits::PIPELINE_RULES;

use super::Context;
use super::extension::Slot;
use crate::abi::Register;
use crate::standalone::NullHost;
use crate::state::Block;
use crate::{Arena, Host, Message, PayloadCache, Source, TimeRange};

/// The time, in milliseconds, on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Now {
    /// A clock that never steps. Intervals are measured on it.
    pub steady_ms: i64,
    /// Unix time. Bars and dates follow it.
    pub wall_ms: i64,
}

impl Now {
    /// Both clocks at one reading.
    pub fn at(ms: i64) -> Self {
        Self { steady_ms: ms, wall_ms: ms }
    }
}

/// All that one run of a rule works on.
pub struct Invocation<'m> {
    pub message: Message<'m>,
    /// What the state belongs to: the subject, unless the rule says otherwise.
    pub key: &'m [u8],
    /// The timer that is firing, or none when a message has arrived.
    pub timer: Option<usize>,
    pub now: Now,
    pub state: Block<'m>,
    pub cache: &'m PayloadCache,
    pub arena: &'m Arena,
    pub host: &'m mut dyn Host,
}

/// Why a function is being run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A message has arrived.
    Message,
    /// The host wants the key of the message's state.
    Key,
    /// The host wants the time that the message says it has, and may let the run go on as for a message.
    Time,
    /// The message has come too late to run.
    Late,
    /// The timer with this number is firing.
    Timer(usize),
}

impl Entry {
    pub const MESSAGE_CODE: i64 = -1;

    /// What [`Field::Timer`](super::Field::Timer) reads.
    #[inline]
    pub const fn code(self) -> i64 {
        match self {
            Self::Message => Self::MESSAGE_CODE,
            Self::Key => -2,
            Self::Time => -3,
            Self::Late => -4,
            Self::Timer(timer) => timer as i64,
        }
    }
}

impl<'m> Context<'m> {
    /// A context for one run. A host that runs many rules keeps a [`ReusableContext`](super::ReusableContext).
    #[inline]
    pub fn new(invocation: Invocation<'m>) -> Self {
        let Invocation { message, key, timer, now, state, cache, arena, host } = invocation;
        let mut context = Self::unbound();
        context.bind_source(message.source, now, cache);
        context.bind_message(message.parts(), None);
        context.arena = NonNull::from_ref(arena);
        context.bind_run(state, host);
        context.key = Register::of_bytes(key);
        context.entry = timer.map_or(Entry::Message, Entry::Timer).code();
        context
    }

    /// Its pointers dangle, so it must not leave this folder before it is bound to a source, a message, an arena and a run.
    #[inline]
    pub(super) fn unbound() -> Self {
        Self {
            status: 0,
            suppressed: [0; PIPELINE_RULES],
            position: Default::default(),
            told: Default::default(),
            remainder: Default::default(),
            words: NonNull::dangling(),
            word_count: 0,
            objects: NonNull::dangling(),
            object_count: 0,
            result_length: 0,
            time: None,
            times_in_order: TimeRange::EMPTY,
            has_lent_objects: Cell::new(0),
            host: NonNull::<NullHost>::dangling(),
            fuel: 0,
            fuel_given: 0,
            subject: Register::default(),
            payload: Register::default(),
            key: Register::default(),
            headers: Register::default(),
            now: Now::default(),
            entry: Entry::MESSAGE_CODE,
            replaying: 0,
            payload_number: f64::NAN,
            source: NonNull::dangling(),
            cache: NonNull::dangling(),
            arena: NonNull::dangling(),
            fault: None,
            result: None,
            raised: 0,
            search_nanos: 0,
            extension: Slot::empty(),
            borrows: PhantomData,
        }
    }

    /// Sets all that the messages of a batch share.
    #[inline]
    pub(super) fn bind_source(&mut self, source: &'m Source<'m>, now: Now, cache: &'m PayloadCache) {
        self.now = now;
        self.entry = Entry::MESSAGE_CODE;
        self.replaying = source.is_replaying.into();
        self.source = NonNull::from_ref(source);
        self.cache = NonNull::from_ref(cache);
    }

    /// Sets the rest of what the runs on one message share. `parts` are its subject, headers and payload.
    /// `number` is the payload's value, if that is already known.
    #[inline]
    pub(super) fn bind_message(&mut self, parts: [&'m [u8]; 3], number: Option<f64>) {
        self.bind_parts(parts, number);
        self.key = self.subject;
    }

    #[inline]
    pub(super) fn bind_parts(&mut self, parts: [&'m [u8]; 3], number: Option<f64>) {
        (self.fuel, self.fuel_given) = (0, 0);
        [self.subject, self.headers, self.payload] = parts.map(Register::of_bytes);
        self.payload_number = number.unwrap_or(f64::NAN);
    }

    /// Replaces or forgets everything that an earlier run can have borrowed.
    #[inline]
    pub(super) fn bind_run(&mut self, state: Block<'m>, host: &'m mut dyn Host) {
        // Most callers know at compile time that one or both are empty.
        if !state.words.is_empty() {
            self.words = NonNull::from_ref(state.words).cast();
        }
        if !state.objects.is_empty() {
            self.objects = NonNull::from_ref(state.objects).cast();
        }
        (self.word_count, self.object_count) = (state.words.len(), state.objects.len());
        self.host = NonNull::from_mut(host);
        self.forget_run();
    }

    #[inline]
    pub(super) fn forget_run(&mut self) {
        self.result = None;
        (self.raised, self.search_nanos) = (0, 0);
        self.extension.clear();
    }
}
