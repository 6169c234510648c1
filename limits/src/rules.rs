//! Rules

/// The deepest level at which a rule runs. A client's message and a timer are at level 0.
pub const REENTRY_DEPTH: usize = 8;

/// Re-entries that one message or firing may lead to. Depth alone would allow a fan-out to the 8th power.
pub const CASCADE_REENTRIES: usize = 100_000;

/// Emissions past the deepest level that are each reported, for one rule. After them, only those at powers of two are.
pub const DROPS_REPORTED: u64 = 1000;

/// Loop steps after which one message or firing re-enters the rules no more, since each run has a budget of its own.
pub const CASCADE_STEPS: u64 = 100_000_000;

/// Periods that a repeating timer makes up for after the clock jumps. Past it, it fires once and goes on.
pub const OWED_FIRINGS: i64 = 1_000_000;

/// Periods that all timers together make up for after one jump. Past it, each does likewise.
pub const OWED_FIRINGS_IN_ALL: u64 = 20_000_000;

/// Aggregates in one `window!`. Each is fed by every call.
pub const MAX_AGGREGATES: u32 = 1000;

/// Passes over the rules that `@end` makes. Only re-entry from a later rule to an earlier one needs another.
pub const END_ROUNDS: usize = 64;

/// The longest window, interval or idle time: about 31 years, so that no deadline can overflow.
pub const MAX_INTERVAL_MS: i64 = 1_000_000_000_000;

/// Bytes in a rule's name, which is repeated in every log line about the rule.
pub const MAX_RULE_NAME_BYTES: usize = 256;

/// Scratch memory for one message and all the rules it leads to.
pub const ARENA_BYTES: usize = 128 << 20;

/// What rules may emit before it is delivered and written, though they are still running. An entry counts 256 bytes more.
pub const EMISSION_LOG_BYTES: usize = 1 << 20;

/// Samples in one window, whether it is measured in ticks or in time.
pub const WINDOW_SAMPLES: usize = 10_000_000;

/// Members that one call of `across` holds for one key.
pub const ACROSS_MEMBERS: usize = 1_000_000;

/// Bytes in the names of those members. A name of up to 32 bytes is not counted.
pub const ACROSS_NAME_BYTES: usize = 64 << 20;

/// Steps after which a rule with `:each` runs on no more of a message's items, since each item has a budget of its own.
pub const EACH_STEPS: u64 = 1_000_000_000;

/// Items and values of JSON that room is kept for between messages, or four times those of the latest message if that is more.
pub const SPARE_ITEMS: usize = 16_384;

/// Bytes in a value that `prev`, `latest` or `accumulate` keeps, or that a timer's body takes from a name.
pub const STORED_VALUE_BYTES: usize = 64 << 20;

/// Levels of vectors in such a value.
pub const STORED_VALUE_DEPTH: usize = 32;

/// Keys in a JSON path. A token of digits, which can index an array, is not counted.
pub const JSON_PATH_KEYS: usize = 4;

/// Rules that match one subject and still run as one function, which is a pipeline. More run one by one.
pub const PIPELINE_RULES: usize = 32;

/// Instructions in the rules of one pipeline. Larger rules run one by one.
pub const PIPELINE_SIZE: usize = 8000;

/// Messages that could have used a pipeline before it is compiled.
pub const PIPELINE_AFTER_MESSAGES: usize = 64;

/// Different lists of matching rules that may get a pipeline. Subjects with further lists run their rules one by one.
pub const PIPELINE_LISTS: usize = 4096;

/// Instructions in all the pipelines of a rule set. Past it, no more are compiled.
pub const PIPELINES_SIZE: usize = 200_000;

/// Levels in JSON that `json-get`, `json` and `:each` take as valid.
pub const JSON_GET_DEPTH: usize = 256;

/// Values in one JSON text, or in a binary payload that Smeltr reads.
pub const PARSED_VALUES: usize = 1 << 23;

/// Shapes of JSON messages that a reader remembers. A message of another shape is read at about a third of the speed.
pub const SHAPES: usize = 8;

/// Values in a message whose shape is learnt.
pub const SHAPE_VALUES: usize = 512;

/// Pieces of text between the values of such a message, each of up to 16 bytes.
pub const SHAPE_STEPS: usize = 1024;

/// Messages for which a reader tries no shape and learns none, after too many that were of no known shape.
pub const RESTING_DOCUMENTS: u32 = 1000;

/// Decimal places in a number published with a fixed format.
pub const DECIMAL_PLACES: u8 = 15;

/// Decimal places for rounding: the next power of ten is not a finite double.
pub const ROUNDING_PLACES: f64 = 308.0;

/// Bytes in a subject that a rule publishes to, so that its frame fits a client's control line.
pub const SUBJECT_BYTES: usize = 4000;

/// Bytes in the compiled form of a rule's pattern.
pub const PATTERN_BYTES: usize = 10 << 20;

/// Bytes that a pattern or regex searches, counting at most 1 MiB, times its length with its repetitions written out.
pub const SEARCH_STEPS: usize = 250_000_000;

/// Loop budgets that a rule may spend in `re-replace`, `replaceAll` and `split`, for each MiB of the text.
/// Some patterns read on to the end for each match.
pub const REPLACING_BUDGETS: u32 = 10;
