//! A NATS endpoint that conditions streams inside the broker.

#![forbid(unsafe_code)]

mod broker;
mod cli;
mod diagnostics;
mod engine;
mod limits;
mod patchbay;
mod server;
mod subject;

#[doc(hidden)]
pub use cli::main as cli_main;
