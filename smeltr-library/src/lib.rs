//! Smeltr's half of the runtime: its types, conversions, functions and parsers.
//!
//! It is a crate of its own for the sake of build times. It knows no syntax and no code generator.

#![forbid(unsafe_code)]

pub mod types;
