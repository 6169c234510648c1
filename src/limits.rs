//! Every size, depth and rate that jackfield bounds, each with its reason.

/// Bytes in one rule file or Smeltr program. Tens of thousands of generated rules fit.
pub const MAX_SOURCE_BYTES: usize = 8 << 20;

/// Levels of nesting in a rule file or Smeltr program, whose readers and checkers recurse.
pub const MAX_NESTING: usize = 256;

/// Errors and warnings printed for one load. The rest are counted.
pub const MAX_DIAGNOSTICS_SHOWN: usize = 100;

/// Errors and warnings held for one load, so that a file of garbage cannot fill memory with them.
pub const MAX_DIAGNOSTICS_KEPT: usize = 10_000;
