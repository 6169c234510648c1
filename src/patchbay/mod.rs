//! The patchbay rule language: reading, checking and lowering.

pub mod config;
pub mod read;
pub mod syntax;
