//! Runs the real binary, and talks to it as users do.
//!
//! Every wait is for an event and ends at [`PATIENCE`], and every process ends with its test.

mod process;
mod raw;
mod server;

use std::time::Duration;

pub use process::{Finished, Process, jackfield, run};
pub use raw::RawClient;
pub use rustix::process::Signal;
pub use server::{Server, next_message};

/// Long enough for a busy machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);
