//! Trials of the whole: the checks that the fuzzer drives, and the simulator.

pub mod fuzz;
pub mod player;
