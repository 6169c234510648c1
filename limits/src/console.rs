//! Console

use std::time::Duration;

/// How long a round of the console's sampling lasts.
pub const SAMPLING_ROUND: Duration = Duration::from_millis(500);

/// How long sampling goes on after a console was last heard from. A hidden tab may ask only once a minute.
pub const SAMPLING_LINGER: Duration = Duration::from_secs(90);

/// Subjects that the console samples in one round, and again for each filter that is being watched.
pub const SAMPLED_SUBJECTS: usize = 4096;

/// Messages that it samples likewise, after which it takes only the first two of each subject.
pub const SAMPLED_MESSAGES: usize = 2048;

/// Bytes in a subject that the console samples.
pub const SAMPLED_SUBJECT_BYTES: usize = 256;

/// Bytes of a payload that the console always keeps, and that a subject's tile shows.
pub const SAMPLED_PAYLOAD_BYTES: usize = 512;

/// Bytes of longer payloads that it keeps whole in one round, and again for each filter that is being watched.
pub const SAMPLED_WHOLE_BYTES: usize = 1 << 20;

/// Memory for subjects' whole last values and for the charts of their records. Past it, a subject keeps only its value's start.
pub const CONSOLE_DETAIL_BYTES: usize = 16 << 20;

/// Bytes in a JSON record that the console charts.
pub const CHARTED_RECORD_BYTES: usize = 1024;

/// Numbers that it keeps of such a record.
pub const CHARTED_FIELDS: usize = 10;

/// Records in one chart.
pub const CHARTED_RECORDS: usize = 30;
/// Points in a subject's sparkline.
pub const SPARKLINE_POINTS: usize = 60;
/// Subjects that rules derive from one, shown beside it.
pub const DERIVED_SHOWN: usize = 16;
/// Rounds of samples that wait for a tap to fetch them. A tap that falls further behind shows a gap.
pub const TAP_ROUNDS_KEPT: usize = 4;
/// Bytes of JSON that the console shows for a binary payload. It decodes only those that it has whole.
pub const DECODED_PAYLOAD_BYTES: usize = 4096;

/// Filters that all open consoles together have sampled apart. Further ones share the general sample.
pub const FAVOURED_FILTERS: usize = 4;

/// Subjects whose last values the console remembers. Past it, the longest silent are forgotten.
pub const CONSOLE_SUBJECTS: usize = 16_384;

/// Subjects, tapped messages or keys in one of the console's lists.
pub const CONSOLE_ROWS: usize = 100;

/// Rules in the console's picture, whose counters are copied on the engine's thread.
pub const CONSOLE_RULES: usize = 1000;

/// Errors that the console shows for a rule or a failed reload. It notes as many of a rule's in one second.
pub const RECENT_ERRORS_KEPT: usize = 8;

/// Bytes that the console shows of such an error, or of a key.
pub const RECENT_ERROR_BYTES: usize = 1024;

/// Bytes in a playground's code, input and tables together, and in the output that it shows.
pub const PLAYGROUND_BYTES: usize = 1 << 20;

/// Lines of output that the playground shows, and further lines for errors and exceptions. All are counted.
pub const PLAYGROUND_LINES: usize = 500;

/// Playground runs at once. One more is told 429.
pub const PLAYGROUND_RUNS: usize = 2;

/// Processor time for one playground run, compiling included.
pub const PLAYGROUND_TIME: Duration = Duration::from_secs(3);

/// Memory for one playground run, with its stack.
pub const PLAYGROUND_MEMORY_BYTES: usize = 1 << 30;
