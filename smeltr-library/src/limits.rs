//! The bounds that the library enforces. `docs/limits.md` lists them for users.

/// Levels in a value that is written as JSON. Only a loop can build a deeper one.
pub const WRITTEN_DEPTH: usize = 512;
/// Bytes in the result of `repeat`, `padStart` or `padEnd`.
pub const REPEATED_BYTES: usize = 16 << 20;
/// Positions in the result of `resize`.
pub const RESIZED_ITEMS: usize = 16 << 20;
