//! The simulator, the fuzzers, and what the random tests share.

#[cfg(test)]
pub mod devices;
pub mod fuzz;
pub mod player;
#[cfg(test)]
pub mod seeds;
pub mod sessions;
#[cfg(test)]
pub mod shuffle;
#[cfg(test)]
mod simulator;
