//! Where a record comes from and goes: the input, parses, `unroll` and the output.

pub mod input;
pub mod input_rest;
pub mod output;
pub mod parsers;
pub mod unroll;
