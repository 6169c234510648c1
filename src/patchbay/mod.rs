//! The patchbay rule language: reading, checking and lowering.

pub mod syntax;
