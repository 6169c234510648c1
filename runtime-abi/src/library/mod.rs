//! The bodies of the runtime functions: safe Rust, one file for each family.
//!
//! What each one does is said once, in the table in `functions.rs`.

pub mod dates;
pub mod headers;
pub mod json;
pub mod mathematics;
pub mod members;
pub mod message;
pub mod numbers;
pub mod patterns;
pub mod publishing;
pub mod records;
pub mod series;
pub mod sets;
pub mod slots;
pub mod text;
pub mod timers;
pub mod values;
pub mod windows;
