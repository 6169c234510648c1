//! Every size, depth and rate that jackfield bounds, each with its reason.

/// Bytes in one rule file or Smeltr program. Tens of thousands of generated rules fit.
pub const MAX_SOURCE_BYTES: usize = 8 << 20;

/// Levels of nesting in a rule file or Smeltr program, whose readers and checkers recurse.
pub const MAX_NESTING: usize = 256;

/// Errors and warnings printed for one load. The rest are counted.
pub const MAX_DIAGNOSTICS_SHOWN: usize = 100;

/// Errors and warnings held for one load, so that a file of garbage cannot fill memory with them.
pub const MAX_DIAGNOSTICS_KEPT: usize = 10_000;

/// Bytes in one payload, unless the server is configured otherwise. It is nats-server's default.
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// The deepest level at which a rule runs. A client's message and a timer are at level 0.
pub const REENTRY_DEPTH: usize = 8;

/// Re-entries that one message or firing may lead to. Depth alone would allow a fan-out to the 8th power.
pub const CASCADE_REENTRIES: usize = 100_000;

/// Periods that a repeating timer makes up for after the clock jumps. Past it, it fires once and goes on.
pub const OWED_FIRINGS: i64 = 1_000_000;

/// Memory for cached routes: about 350,000 short subjects.
pub const ROUTE_CACHE_BYTES: usize = 64 << 20;
