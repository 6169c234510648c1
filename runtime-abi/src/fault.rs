//! Why a rule stopped early. A fault crosses the C boundary as a status, never as a panic.

use std::fmt;

use crate::ArenaFull;

/// The class of a fault. The numbers are part of the stable ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    /// A value of the wrong kind or out of range.
    BadValue = 1,
    /// A subject that cannot be published to.
    BadSubject = 2,
    /// A state slot or timer that the rule does not have.
    BadSlot = 3,
    /// A size or depth past its limit.
    Limit = 4,
    /// A defect in the runtime or its host.
    Internal = 5,
}

/// A status and a message for the rule's author. One word wide, to keep results in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(Box<(Status, String)>);

impl Fault {
    #[cold]
    pub fn of_small_block() -> Self {
        Self::new(Status::BadSlot, "the state block is too small for the function")
    }

    #[cold]
    pub fn new(status: Status, message: impl fmt::Display) -> Self {
        Self(Box::new((status, message.to_string())))
    }

    pub fn status(&self) -> Status {
        self.0.0
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Fault {}

impl From<ArenaFull> for Fault {
    fn from(full: ArenaFull) -> Self {
        Self::new(Status::Limit, full)
    }
}

/// Shows bytes from outside in a message: quoted, escaped to one line, and cut short.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_BYTES: usize = 80;
        let shown = &self.0[..self.0.len().min(SHOWN_BYTES)];
        let more = if shown.len() < self.0.len() { "..." } else { "" };
        write!(f, "{:?}{more}", String::from_utf8_lossy(shown))
    }
}
