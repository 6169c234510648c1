//! What rules remember: a block for each rule and key.

pub mod copies;
pub mod counts;
pub mod errors;
pub mod memory;
pub mod page;
pub mod pages;
pub mod store;
pub mod timer;
pub mod values;
