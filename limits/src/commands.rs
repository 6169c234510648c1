//! Commands

use std::time::Duration;

/// Bytes in one line that `pub` reads, which is the largest payload nats-server can be set to take.
pub const MAX_PUB_LINE_BYTES: usize = 64 << 20;

/// Messages that `sub` holds before printing them, which is more than one burst of reads brings.
pub const MAX_SUB_BACKLOG: usize = 1 << 20;

/// How long `pub` and `sub` wait for the server to confirm what they sent.
pub const ROUND_TRIP_WAIT: Duration = Duration::from_secs(30);

/// Bytes of input that `bench` holds in memory.
pub const MAX_BENCH_INPUT_BYTES: u64 = 256 << 20;

/// Bytes of output that one of a user's tests may have.
pub const MAX_TEST_OUTPUT_BYTES: usize = 16 << 20;

/// Lines shown of the difference for one failed test. The rest are counted.
pub const MAX_DIFFERENCE_LINES: usize = 100;

/// How long the search for the shortest difference between two texts may take. A longer one is then used.
pub const DIFFERENCE_TIME: Duration = Duration::from_secs(1);
/// Bytes in one line that the `smeltr` command reads, or in one file under `--input bytes`.
pub const MAX_RECORD_LINE_BYTES: usize = 32 << 20;

/// Threads for the `smeltr` command.
pub const MAX_THREADS: i64 = 256;

/// Columns that `fmt` indents a line by.
pub const MAX_INDENT: usize = 200;

/// How long the language server lets one check of a file run.
pub const EDITOR_CHECK_TIME: Duration = Duration::from_secs(20);

/// How long an editor's request waits for a check. It is then answered from the built-in tables alone.
pub const EDITOR_REQUEST_WAIT: Duration = Duration::from_secs(3);

/// Checks that the language server runs at once. Other open files wait their turn.
pub const MAX_EDITOR_CHECKS: usize = 4;

/// Folders, from an open file's own upwards, in which the language server looks for a file that uses it.
pub const MAX_SEARCHED_FOLDERS: usize = 3;

/// Files that the language server reads in each of those folders.
pub const MAX_SEARCHED_FILES: usize = 200;

/// Bytes in such a file. A larger one is most likely data, and is skipped unless it is open.
pub const MAX_SEARCHED_FILE_BYTES: u64 = 256 << 10;
/// Files that seem to use an open file, and that the language server checks to find out.
pub const MAX_TRIED_USERS: usize = 8;

/// Types that an editor shows for one name, whose function may be called with many.
pub const MAX_HOVER_TYPES: usize = 4;

/// Characters of one type that an editor shows.
pub const MAX_HOVER_TYPE_CHARS: usize = 2000;

/// Fields of one object that an editor offers, those of inner objects included.
pub const MAX_OFFERED_FIELDS: usize = 200;
