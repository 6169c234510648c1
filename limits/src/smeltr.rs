//! Smeltr

/// The most that `SMELTR_LOOP_BUDGET_MS` can be: an hour.
pub const MAX_LOOP_BUDGET_MS: u64 = 3_600_000;

/// `state` declarations in one program. Each is loaded and stored for every record.
pub const MAX_STATE_VARIABLES: usize = 1000;

/// Bytes in one state variable, or in one value of a map, counting 16 for each item. Reading it copies it.
pub const STATE_VALUE_BYTES: usize = 16 << 20;

/// Bytes in one map, since `--max-state` stops only new keys.
pub const MAP_BYTES: usize = 1 << 30;

/// Bytes of a map that one record may overwrite or remove, other than by `clear`. They are held until it commits.
pub const MAP_UNDO_BYTES: usize = 128 << 20;

/// The room for those that a map keeps from one record to the next.
pub const KEPT_UNDO_BYTES: usize = 64 << 10;

/// Levels in a value that is written as JSON. Only a loop can build a deeper one.
pub const WRITTEN_DEPTH: usize = 512;

/// Bytes in the result of `repeat`, `padStart` or `padEnd`.
pub const REPEATED_BYTES: usize = 16 << 20;

/// Positions in the result of `resize`.
pub const RESIZED_ITEMS: usize = 16 << 20;

/// Bytes in the compiled form of a regex literal.
pub const REGEX_LITERAL_BYTES: usize = 10 << 20;

/// Bytes of a user agent that `parseUserAgent` looks at.
pub const USER_AGENT_BYTES: usize = 4096;

/// Levels in parsed JSON or a binary payload, and in the path of a key that is split at its dots.
pub const JSON_DEPTH: usize = 128;

/// Exceptions of one kind that one parse reports.
pub const EXCEPTIONS_PER_PARSE: u8 = 32;

/// Grok patterns inside one another.
pub const GROK_NESTING: usize = 32;

/// Bytes in a grok pattern once the patterns that it names are put in.
pub const GROK_EXPANSION_BYTES: usize = 256 << 10;

/// Bytes in a compiled grok pattern.
pub const GROK_PATTERN_BYTES: usize = 32 << 20;

/// Bytes in a lookup table's file.
pub const TABLE_BYTES: u64 = 1 << 30;

/// Columns in a CSV table: a spreadsheet's most.
pub const TABLE_COLUMNS: usize = 16_384;

/// Rows, not counting blank ones, in which a CSV table's header is looked for.
pub const TABLE_HEADER_ROWS: usize = 100;

/// Rows in a table that is matched by pattern.
pub const TABLE_PATTERNS: usize = 100_000;

/// Bytes in all the compiled patterns of such a table.
pub const TABLE_PATTERN_BYTES: usize = 256 << 20;

/// Parts in the path of a field in a MaxMind database.
pub const MAXMIND_PATH_PARTS: usize = 16;

/// Exceptions listed in a tag, after which only the first of each further kind is. All are counted.
pub const EXCEPTIONS_SHOWN: usize = 100;

/// Loop budgets that a record may spend before a loop over an array is stopped as well.
pub const BOUNDED_LOOP_BUDGETS: u32 = 5;

/// Header lines of a message that `__headers` is made from.
pub const HEADERS_READ: usize = 1024;

/// Loop steps for all the records that `unroll` makes of one input. Each record counts as 100, so there can be a million.
pub const UNROLLED_STEPS: u64 = 100_000_000;
