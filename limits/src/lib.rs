//! Every bound on size, depth or rate that a user can meet, each with its reason. `docs/limits.md` is made from these files.

#![forbid(unsafe_code)]

mod bridge;
mod commands;
mod console;
mod formats;
mod http;
mod leaf;
mod loading;
mod mqtt;
mod rules;
mod server;
mod smeltr;
mod state;

// In the order of the manual.
pub use loading::*;

pub use rules::*;

pub use formats::*;

pub use smeltr::*;

pub use state::*;

pub use server::*;

pub use http::*;

pub use console::*;

pub use leaf::*;

pub use mqtt::*;

pub use bridge::*;

pub use commands::*;
