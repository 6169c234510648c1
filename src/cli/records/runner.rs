//! One thread's engine for a Smeltr program, and the lines that it has written.

use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;

use jackfield_runtime_abi::Source;
use jackfield_runtime_abi::exception::Kind;

use crate::clock::Clock;
use crate::engine::{CompiledRules, Incident, Sink, Standalone};
use crate::message::Message;
use crate::smeltr::Script;

/// What a stretch of input came to.
#[derive(Default)]
pub struct Output {
    /// JSON lines.
    pub records: Vec<u8>,
    pub dead_letters: Vec<u8>,
    pub tally: Tally,
    /// The first thing that went wrong other than an exception: the engines disagreeing, for one.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub read: u64,
    written: u64,
    dead_letters: u64,
    exceptions: Exceptions,
}

/// A count for each kind.
#[derive(Clone, Copy, Default)]
pub struct Exceptions(pub [u64; Kind::ALL.len()]);

impl Exceptions {
    pub fn total(self) -> u64 {
        self.0.iter().sum()
    }
}

impl Sum for Exceptions {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self(std::array::from_fn(|kind| sum.0[kind] + more.0[kind])))
    }
}

impl fmt::Display for Exceptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exceptions: {}", self.total())?;
        let raised = Kind::ALL.iter().zip(self.0).filter(|&(_, count)| count > 0);
        let kinds: Vec<_> = raised.map(|(kind, count)| format!("{count} {}", kind.name())).collect();
        if kinds.is_empty() { Ok(()) } else { write!(f, " ({})", kinds.join(", ")) }
    }
}

impl Tally {
    /// One line that was too long to be read.
    pub fn unprocessable() -> Self {
        let mut tally = Self { read: 1, ..Self::default() };
        tally.exceptions.0[Kind::Unprocessable as usize] = 1;
        tally
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.read += more.read;
        self.written += more.written;
        self.dead_letters += more.dead_letters;
        self.exceptions = [self.exceptions, more.exceptions].into_iter().sum();
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "records: {} in, {} out", self.read, self.written)?;
        if self.dead_letters > 0 {
            write!(f, ", {} to the dead letters", self.dead_letters)?;
        }
        write!(f, "; {}", self.exceptions)
    }
}

impl Sink for Output {
    fn emit(&mut self, subject: &[u8], payload: &[u8]) {
        let (lines, count) = if subject == Script::OUTPUT.as_bytes() {
            (&mut self.records, &mut self.tally.written)
        } else {
            (&mut self.dead_letters, &mut self.tally.dead_letters)
        };
        lines.extend_from_slice(payload);
        lines.push(b'\n');
        *count += 1;
    }

    fn report(&mut self, incident: &Incident) {
        if incident.is_error() {
            self.failure.get_or_insert_with(|| incident.to_string());
        }
    }
}

pub struct Runner {
    engine: Standalone<Output>,
    clock: Clock,
    /// The engine's counts of exceptions when output was last taken.
    counted: [u64; Kind::ALL.len()],
}

impl Runner {
    pub fn new(rules: &CompiledRules) -> Self {
        let clock = Clock::start();
        let mut engine = Standalone::new(rules, Output::default(), clock.now());
        engine.limit_payloads(usize::MAX);
        Self { engine, clock, counted: Default::default() }
    }

    /// Brings `now()` up to date.
    pub fn tick(&mut self) {
        self.engine.advance(self.clock.now());
    }

    /// Runs the program on the first `lines` of the file `name`. Says how many, which is fewer if they make much work.
    pub fn run(&mut self, name: &str, lines: &[Message<'_>]) -> usize {
        let source = Source { kind: Source::FILE, name: Some(name), is_replaying: false };
        let taken = self.engine.publish_some(&source, lines);
        self.engine.sink.tally.read += taken as u64;
        taken
    }

    /// A line, as [`Self::run`] takes it.
    pub fn input(line: &[u8]) -> Message<'_> {
        Message::plain(Script::INPUT.as_bytes(), line)
    }

    pub fn bytes_held(&self) -> usize {
        self.engine.sink.records.len() + self.engine.sink.dead_letters.len()
    }

    pub fn take_output(&mut self) -> Output {
        let fresh =
            Output { records: Vec::with_capacity(self.engine.sink.records.len()), ..Output::default() };
        let mut output = std::mem::replace(&mut self.engine.sink, fresh);
        let counts = self.engine.counts().next().unwrap_or_default().exceptions;
        output.tally.exceptions.0 = std::array::from_fn(|kind| counts[kind] - self.counted[kind]);
        self.counted = counts;
        output
    }
}
