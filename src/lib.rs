//! A NATS endpoint that conditions streams inside the broker.
//!
//! As a library it runs rules without the broker: load [`Rules`], and feed a [`Pipeline`].

#![forbid(unsafe_code)]

mod bridge;
mod broker;
mod child;
mod cli;
mod clock;
mod diagnostics;
mod embed;
mod engine;
mod formatter;
mod handle;
mod http;
mod lsp;
mod message;
mod patchbay;
mod program;
mod protocol;
mod reload;
mod schemas;
mod server;
mod settings;
mod smeltr;
mod snapshot;
mod subject;
#[cfg(any(test, fuzzing))]
mod testing;
mod units;

#[doc(hidden)]
pub use cli::main as cli_main;
pub use embed::{Error, Pipeline, Rules, Sink};
#[cfg(fuzzing)]
pub use testing::fuzz;
