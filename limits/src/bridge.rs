//! Bridge

use std::time::Duration;

/// Partitions of one node. Each of a JetStream import has a thread and a connection.
pub const MAX_PARTITIONS: usize = 256;

/// Bytes of exports that wait or are unconfirmed, whatever `:max-pending` allows.
pub const EXPORT_QUEUE_BYTES: usize = 256 << 20;

/// Exports that have been sent and are not yet confirmed.
pub const EXPORTS_IN_FLIGHT: usize = 8192;

/// The least `:spool-max`.
pub const LEAST_SPOOL_BYTES: usize = 4 << 10;

/// Bytes in one file of a spool, and at most an eighth of `:spool-max`. Its last message may go past that.
pub const SPOOL_FILE_BYTES: usize = 4 << 20;

/// Bytes that the export's link holds of a spool. Its last message may go past that.
pub const SPOOL_READ_AHEAD_BYTES: usize = 32 << 20;

/// The time between two syncs of a spool, if the disk keeps up.
pub const SPOOL_SYNC_EVERY: Duration = Duration::from_millis(500);

/// How long a shutdown waits for a spool's disk.
pub const SPOOL_CLOSE_WAIT: Duration = Duration::from_secs(30);

/// A standby's shortest `:lease-ms`. JetStream has no shorter `max_age` either.
pub const SHORTEST_LEASE_MS: u64 = 100;

/// A standby's longest `:lease-ms`, and the longest lease of another node that it waits out.
pub const LONGEST_LEASE_MS: u64 = 3_600_000;

/// How long the start waits for a first look at the lease, and a shutdown for its leaf links and then for the release.
pub const LEASE_WAIT: Duration = Duration::from_secs(1);

/// How long a cluster may find no place for three replicas of a lease's bucket, before it is asked for one.
pub const LEASE_REPLICAS_WAIT: Duration = Duration::from_secs(10);

/// How long an export may go unconfirmed before its link counts as stalled.
pub const EXPORT_CONFIRM_WAIT: Duration = Duration::from_secs(5);

/// How long a subject may have no responders before its exports can be dropped, if JetStream leaves doubt that its stream is gone.
pub const MISSING_STREAM_WAIT: Duration = Duration::from_secs(30);

/// Exported subjects that are remembered to have had a stream, and so are waited for longer.
pub const EXPORT_SUBJECTS_REMEMBERED: usize = 1 << 20;

/// How long a request to JetStream's API waits for its answer before it is tried again.
pub const JETSTREAM_REQUEST_WAIT: Duration = Duration::from_secs(5);

/// Bytes in an exported subject. A longer one could pass nats-server's limit on a line, and end the connection.
pub const MAX_EXPORT_SUBJECT_BYTES: usize = 3900;

/// Bytes of a key or name that a `Nats-Msg-Id` spells out. It has the SHA-256 of a longer one.
pub const MAX_ID_PART_BYTES: usize = 128;

/// Imported messages that cross to the engine's thread together.
pub const IMPORT_BATCH: usize = 512;

/// Bytes that wait in a core import's queue, whatever `:max-pending` allows.
pub const IMPORT_QUEUE_BYTES: usize = 256 << 20;

/// How long the messages of one read may wait for room in a core import's queue before they are dropped.
pub const IMPORT_BURST_WAIT: Duration = Duration::from_millis(20);

/// How long the start waits for core imports to subscribe.
pub const IMPORT_START_WAIT: Duration = Duration::from_secs(1);

/// Bytes that one pull asks JetStream for, unless a message can be over half of that.
pub const STREAM_PULL_BYTES: usize = 16 << 20;

/// Applied messages of one stream that wait for their acknowledgement. The stream then waits too.
pub const STREAM_RECEIPTS_HELD: usize = 65_536;

/// Failed messages of one stream that are remembered until JetStream gives up on them.
pub const STREAM_FAILURES_KEPT: usize = 262_144;

/// Malformed messages of one stream that are refused again at each reconnection. Others come again by the consumer's `ack_wait`.
pub const MALFORMED_MESSAGES_KEPT: usize = 4096;

/// Messages that the client library holds for one subscription. It is more than one turn at its socket can read.
pub const LINK_LIBRARY_QUEUE: usize = 1 << 20;

/// The longest wait between a link's tries, unless it has `:reconnect-wait-ms`.
pub const LINK_LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Different breaches of the remote's permissions that are logged for one connection.
pub const LINK_ERRORS_LOGGED: usize = 16;
