//! What a running rule may ask of the program that runs it.

use crate::exception::Exception;
use crate::number::NumberBuffer;
use crate::{Budget, Fault, Now, Position};

/// A payload that has not been formatted yet, since nobody may be listening.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payload<'m> {
    Bytes(&'m [u8]),
    /// In canonical form.
    Number(f64),
    /// With this many decimal places.
    Fixed(f64, u8),
}

impl<'m> Payload<'m> {
    #[inline]
    pub fn format<'a>(self, buffer: &'a mut NumberBuffer) -> &'a [u8]
    where
        'm: 'a,
    {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Number(number) => buffer.canonical(number),
            Self::Fixed(number, places) => buffer.fixed(number, places),
        }
    }
}

/// When a timer is next to fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// At this millisecond of the timer's own clock.
    At(i64),
    /// This many milliseconds after the deadline that is firing now.
    Repeat(i64),
    Never,
}

/// What a rule can ask about the world beyond its message.
#[derive(Clone, Copy, Debug)]
pub enum Question<'q> {
    /// Where the sender of the message wants its answer.
    ReplySubject,
    /// The latest payload on this subject.
    LastValue(&'q [u8]),
}

/// The outside world, as a rule sees it.
///
/// A *port* is a rule's number for a destination that depends only on the incoming subject. Once it
/// has been told the destination for a subject, a host may remember it and spare the rule the work.
pub trait Host {
    /// Publishes to `subject`, which is publishable. Remembers it as `port`, if that is given.
    fn publish(&mut self, port: Option<usize>, subject: &[u8], payload: Payload<'_>) -> Result<(), Fault>;

    /// Publishes with a whole block of `headers`, from `NATS/1.0` to the empty line. A host may have no use for them.
    fn publish_with_headers(
        &mut self,
        subject: &[u8],
        _headers: &[u8],
        payload: Payload<'_>,
    ) -> Result<(), Fault> {
        self.publish(None, subject, payload)
    }

    /// Whether the port is remembered, in which case its subject is publishable.
    fn knows_port(&mut self, _port: usize) -> bool {
        false
    }

    /// Publishes to a remembered port. Returns false, having done nothing, if it is not remembered.
    fn publish_to_port(&mut self, _port: usize, _payload: Payload<'_>) -> Result<bool, Fault> {
        Ok(false)
    }

    /// The same for a number. It cannot fail: the host also returns false for anything out of the ordinary.
    fn offer_number(&mut self, _port: usize, _number: f64) -> bool {
        false
    }

    /// In a series, what is asked from now on is for this message and this rule.
    fn move_to(&mut self, _at: Position) {}

    /// As [`Self::offer_number`], at a position that the host has not been moved to.
    fn offer_number_at(&mut self, _at: Position, _port: usize, _number: f64) -> bool {
        false
    }

    /// The same for bytes.
    fn offer_bytes_at(&mut self, _at: Position, _port: usize, _bytes: &[u8]) -> bool {
        false
    }

    /// Asked after a message of a series for which the host has been moved.
    fn may_go_on(&mut self) -> bool {
        true
    }

    /// In a series, told after a rule that may have changed the objects of its state.
    fn recount_state(&mut self) {}

    /// Replaces the deadline of one of the current key's timers.
    fn schedule(&mut self, timer: usize, schedule: Schedule) -> Result<(), Fault>;

    /// Runs the rule for one of the current key's timers at once, in place of at its deadline. The caller's time is `now`.
    fn fire(&mut self, _timer: usize, _now: Now) -> Result<(), Fault> {
        Ok(())
    }

    /// The largest payload that `publish` takes.
    fn max_payload(&self) -> usize {
        usize::MAX
    }

    fn budget(&self) -> Budget {
        Budget::default()
    }

    /// Told of each exception that no `catch` took.
    fn count_exception(&mut self, _exception: Exception<'_>) {}

    fn answer(&mut self, _question: Question<'_>) -> Option<&[u8]> {
        None
    }

    /// Told of each step of a rule that was compiled to show them, with its value if it has one to show.
    fn show_step(&mut self, _step: &[u8], _value: Option<&[u8]>) {}

    /// Told of an exception that is answered with `block`. A host that halts the source stops the rule too.
    fn block(&mut self, _exception: Exception<'_>) -> Result<(), Fault> {
        Ok(())
    }

    /// Shows a value to the rule's author.
    fn print(&mut self, label: &[u8], value: &[u8]);
}
