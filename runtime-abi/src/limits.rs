//! The bounds that the runtime enforces. `docs/limits.md` lists them for users.

/// Scratch memory for one message and all the rules it leads to.
pub const ARENA_BYTES: usize = 128 << 20;
/// Samples in one window, whether it is measured in ticks or in time.
pub const WINDOW_SAMPLES: usize = 10_000_000;
/// Keys in a JSON path.
pub const JSON_PATH_KEYS: usize = 4;
/// Decimal places in a number published with a fixed format.
pub const DECIMAL_PLACES: u8 = 15;
/// Decimal places for rounding: the next power of ten is not a finite double.
pub const ROUNDING_PLACES: f64 = 308.0;
/// Bytes in a subject that a rule publishes to, so that its frame fits a client's control line.
pub const SUBJECT_BYTES: usize = 4000;
/// Bytes in the compiled form of a rule's pattern.
pub const PATTERN_BYTES: usize = 10 << 20;
/// Bytes that a rule's pattern searches, times the states of its automaton, which are about its length.
pub const SEARCH_STEPS: usize = 250_000_000;
/// Loop budgets that one `re-replace` may spend, since some patterns read on to the end for each match.
pub const REPLACING_BUDGETS: u32 = 10;
