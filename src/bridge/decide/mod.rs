//! What is exported, confirmed, applied and acknowledged, and who may take a lease. Nothing here does I/O or reads a clock.
//!
//! Exports are numbered as they are made, and settle in that order. So one number says which of
//! them a message, or a snapshot, has to wait for.

mod election;
mod ledger;
mod outbox;
mod outgoing;
mod resumption;
#[cfg(test)]
mod tests;
mod window;

pub use election::{Claim, Election, Entry, Term, TermNumber};
pub use ledger::{Answer, Receipt, SharedLedger};
pub use outbox::{Admission, Outbox, Settled};
pub use outgoing::Outgoing;
pub use resumption::{Break, Extent, GapDetector};
pub use window::Window;
