//! Binary formats

/// Files in one schema, with its imports or includes.
pub const MAX_SCHEMA_FILES: usize = 1_000;

/// Bytes in those files together.
pub const MAX_SCHEMA_BYTES: usize = 32 << 20;

/// Levels of brackets in a `.proto` file, of an SBE schema's elements with its includes, and of its types within types.
pub const SCHEMA_DEPTH: usize = 64;

/// Fields and names of values in an SBE schema, counted for each use of their type.
pub const MAX_SCHEMA_VALUES: usize = 2_000_000;

/// Values that an SBE message may stand for, however short it is, since constants and empty entries take no bytes.
pub const DOCUMENT_VALUES: u64 = 1 << 17;

/// Those that it may stand for besides, for each of its bytes. An empty entry counts as this many.
pub const DOCUMENT_VALUES_PER_BYTE: u64 = 64;

/// Bytes in one of CBOR's big integers, whose digits take quadratic time.
pub const BIGNUM_BYTES: usize = 256;

/// Bytes that `:each`, `encode` and each reader of JSON keep room for between messages.
pub const SPARE_ITEM_BYTES: usize = 1 << 20;
