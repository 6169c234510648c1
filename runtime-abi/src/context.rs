//! The one argument of every rule function and runtime function.

use std::cell::Cell;
use std::fmt::{self, Write};
use std::mem::offset_of;

use crate::abi::{Register, Type};
use crate::budget::{FUEL_STEPS, Meter};
use crate::exception::{Exception, Kind, Rescue};
use crate::state::Block;
use crate::{Arena, Fault, Host, Message, PayloadCache, Source, Status};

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

/// Opaque to C. Generated code reads and writes it only at the offsets that this module gives out.
#[repr(C)]
pub struct Context<'m> {
    /// Zero, or the status of `fault`.
    status: u64,
    words: *const Cell<u64>,
    subject: Register,
    payload: Register,
    key_words: Register,
    timer: i64,
    replaying: u64,
    suppressed: i64,
    /// The length of `exceptions`.
    raised: i64,
    fuel: i64,
    /// All that has been put in `fuel` during this run.
    fuel_given: i64,
    pub(crate) now: Now,
    headers: &'m [u8],
    source: &'m Source<'m>,
    meter: Meter,
    /// What the searches for every match have taken, during this run.
    pub(crate) swept_nanos: u64,
    pub(crate) state: Block<'m>,
    pub(crate) cache: &'m PayloadCache,
    arena: &'m Arena,
    pub(crate) host: &'m mut dyn Host,
    pub(crate) result: Option<&'m [u8]>,
    exceptions: Vec<Exception<'m>>,
    rescue: Option<(&'m dyn Rescue, &'m [u8])>,
    fault: Option<Fault>,
}

/// A part of the context that generated code reaches without a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Subject,
    Payload,
    Key,
    /// The number of the timer that is firing, or -1.
    Timer,
    Replaying,
    SteadyMs,
    WallMs,
    /// How many gates have held a value back during this run.
    Suppressed,
    /// How many exceptions the record has.
    Raised,
    /// Steps that loops may take before the budget is looked at again.
    Fuel,
}

impl Field {
    pub const fn offset(self) -> usize {
        match self {
            Self::Subject => offset_of!(Context, subject),
            Self::Payload => offset_of!(Context, payload),
            Self::Key => offset_of!(Context, key_words),
            Self::Timer => offset_of!(Context, timer),
            Self::Replaying => offset_of!(Context, replaying),
            Self::SteadyMs => offset_of!(Context, now.steady_ms),
            Self::WallMs => offset_of!(Context, now.wall_ms),
            Self::Suppressed => offset_of!(Context, suppressed),
            Self::Raised => offset_of!(Context, raised),
            Self::Fuel => offset_of!(Context, fuel),
        }
    }

    pub const fn ty(self) -> Type {
        match self {
            Self::Subject | Self::Payload | Self::Key => Type::Bytes,
            Self::Replaying => Type::Bool,
            Self::Timer | Self::SteadyMs | Self::WallMs | Self::Suppressed | Self::Raised | Self::Fuel => {
                Type::Int
            }
        }
    }

    /// Whether generated code may add to it.
    pub const fn is_counter(self) -> bool {
        matches!(self, Self::Suppressed | Self::Fuel)
    }
}

impl<'m> Context<'m> {
    /// Of a word that is zero until a runtime function fails.
    pub const STATUS_OFFSET: usize = offset_of!(Context, status);
    /// Of the address of the state block's words.
    pub const WORDS_OFFSET: usize = offset_of!(Context, words);

    #[inline(always)]
    pub fn new(invocation: Invocation<'m>) -> Self {
        let Invocation { message, key, timer, now, state, cache, arena, host } = invocation;
        Self {
            status: 0,
            words: state.words.as_ptr(),
            subject: Register::of_bytes(message.subject),
            payload: Register::of_bytes(message.payload),
            key_words: Register::of_bytes(key),
            timer: timer.map_or(-1, |timer| timer as i64),
            replaying: message.source.is_replaying.into(),
            suppressed: 0,
            raised: 0,
            fuel: 0,
            fuel_given: 0,
            now,
            headers: message.headers,
            source: message.source,
            meter: Meter::default(),
            swept_nanos: 0,
            state,
            cache,
            arena,
            host,
            result: None,
            exceptions: Vec::new(),
            rescue: None,
            fault: None,
        }
    }

    #[inline]
    pub fn arena(&self) -> &'m Arena {
        self.arena
    }

    #[inline]
    pub fn state(&self) -> Block<'m> {
        self.state
    }

    #[inline]
    pub fn subject(&self) -> &'m [u8] {
        // SAFETY: `new` made it from a slice borrowed for `'m`, and nothing writes to it.
        unsafe { self.subject.to_bytes() }
    }

    #[inline]
    pub fn payload(&self) -> &'m [u8] {
        // SAFETY: as for the subject.
        unsafe { self.payload.to_bytes() }
    }

    pub fn headers(&self) -> &'m [u8] {
        self.headers
    }

    pub fn source(&self) -> &'m Source<'m> {
        self.source
    }

    #[inline]
    pub fn host(&mut self) -> &mut dyn Host {
        self.host
    }

    pub(crate) fn timer(&self) -> i64 {
        self.timer
    }

    #[inline]
    pub fn suppressed(&self) -> u64 {
        self.suppressed as u64
    }

    /// The text that the function gave as its result, if it gave one.
    #[inline]
    pub fn result(&self) -> Option<&'m [u8]> {
        self.result
    }

    #[inline]
    pub fn now(&self) -> Now {
        self.now
    }

    /// Marks the record. The message must not allocate from the arena as it displays.
    #[cold]
    pub fn raise(&mut self, kind: Kind, message: impl fmt::Display) {
        match self.arena.write(|out| _ = write!(out, "{message}")) {
            Ok(message) => self.edit_exceptions(|exceptions| exceptions.push(Exception { kind, message })),
            Err(full) => self.fail(full.into()),
        }
    }

    /// The record's exceptions, in the order raised.
    #[inline]
    pub fn exceptions(&self) -> &[Exception<'m>] {
        &self.exceptions
    }

    #[inline]
    pub fn edit_exceptions<R>(&mut self, edit: impl FnOnce(&mut Vec<Exception<'m>>) -> R) -> R {
        let result = edit(&mut self.exceptions);
        self.raised = self.exceptions.len() as i64;
        result
    }

    /// Starts a record, with no exceptions and its whole budget.
    #[inline]
    pub fn begin_record(&mut self) {
        self.edit_exceptions(Vec::clear);
        self.meter = Meter::default();
        self.set_fuel(FUEL_STEPS);
    }

    /// Gives what was left.
    #[inline]
    fn set_fuel(&mut self, fuel: i64) -> i64 {
        self.fuel_given = self.fuel_given.wrapping_add(fuel.wrapping_sub(self.fuel));
        std::mem::replace(&mut self.fuel, fuel)
    }

    /// The steps that this run has taken so far, over all its records.
    #[inline]
    pub fn steps(&self) -> u64 {
        self.fuel_given.wrapping_sub(self.fuel) as u64
    }

    /// Starts on another record of the same input, which costs `steps` and has a budget of its own.
    /// Gives the steps that all of them have taken so far.
    pub fn begin_sibling(&mut self, steps: u64) -> u64 {
        let spent = FUEL_STEPS.abs_diff(self.set_fuel(FUEL_STEPS));
        self.fuel_given = self.fuel_given.wrapping_add_unsigned(steps);
        self.meter.next_record(spent.saturating_add(steps))
    }

    /// Says who answers for the current record, and its input, if the run stops at a limit.
    #[inline]
    pub fn set_rescue(&mut self, rescue: Option<(&'m dyn Rescue, &'m [u8])>) {
        self.rescue = rescue;
    }

    /// For when the fuel has run out: gives more and says so, unless that many `budgets` are spent.
    pub fn refuel(&mut self, budgets: u32) -> bool {
        let may_go_on = self.meter.spend(FUEL_STEPS.abs_diff(self.fuel), self.host.budget(), budgets);
        self.set_fuel(if may_go_on { FUEL_STEPS } else { 0 });
        may_go_on
    }

    /// Counts work on `bytes` of input against the loop budget, so that a slow loop body cannot outrun it.
    #[inline]
    pub fn charge(&mut self, bytes: usize) {
        const BYTES_PER_STEP: usize = 4;
        self.fuel = self.fuel.saturating_sub((bytes / BYTES_PER_STEP) as i64);
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.status != 0
    }

    pub(crate) fn status(&self) -> u64 {
        self.status
    }

    /// Records a fault, unless there is one already.
    #[cold]
    pub(crate) fn fail(&mut self, fault: Fault) {
        self.status = self.fault.get_or_insert(fault).status() as u64;
    }

    /// Removes the fault that stopped the run, if one did and no [`Rescue`] answers for it.
    #[cold]
    pub fn take_fault(&mut self) -> Option<Fault> {
        let fault = self.fault.take()?;
        self.status = 0;
        match self.rescue.take().filter(|_| fault.status() == Status::Limit) {
            Some((rescuer, input)) => rescuer.rescue(self, input, &fault).err(),
            None => Some(fault),
        }
    }
}
