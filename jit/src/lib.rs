//! The typed IR, its verifier and passes, and its two back ends: Cranelift and an interpreter.
//!
//! It knows neither source language, nor NATS. Its API is safe: whatever IR gets past the verifier
//! stays within its own memory on both back ends.

mod executable;
mod interpreter;
pub mod ir;
mod native;
mod passes;
#[cfg(test)]
mod tests;

pub use executable::{Backend, CompileError, Executable, Failure, PipelineCode, compile};
pub use native::{Listing, listing};
