//! State

use std::time::Duration;

/// Memory for rule state, unless `--max-state` says otherwise.
pub const DEFAULT_MAX_STATE_BYTES: usize = 1 << 30;

/// Unused bytes that a window or a stored text may keep, beyond three times what it uses. Past it, it shrinks.
pub const SPARE_STATE_BYTES: usize = 2048;

/// Keys whose windows are emptied of old samples before a new key is refused: this many of its rule, and of one other in turn.
pub const KEYS_EXPIRED: u32 = 64;

/// State blocks that a snapshot copies, or a reload migrates, between two messages.
pub const STATE_STEP_BLOCKS: u32 = 1024;

/// Bytes after which a snapshot's step ends early, for blocks that hold long windows.
pub const STATE_STEP_BYTES: usize = 256 << 10;

/// Levels of lists in one field of state, since reading a snapshot recurses.
pub const STATE_DEPTH: usize = 64;

/// Rules or slots that one line of the log names. The rest are counted.
pub const MAX_RULES_LISTED: usize = 50;

/// Steps of copied state that may wait for the thread that writes a snapshot.
pub const SNAPSHOT_BATCHES_QUEUED: usize = 16;

/// Earlier snapshots that are kept because edited rules had no place for part of them. Past it the oldest is deleted.
pub const SNAPSHOT_COPIES: usize = 5;

/// Copying a snapshot may take one part in this many of the time of a busy server.
pub const SNAPSHOT_SHARE: u32 = 3;

/// How long a reload lets a snapshot go on copying in steps, before it has the rest copied at once.
pub const RELOAD_WAIT_FOR_SNAPSHOT: Duration = Duration::from_secs(10);

/// How long watched files must stay as they are before they are read, so that a save is whole.
pub const WATCH_SETTLE: Duration = Duration::from_millis(100);

/// How often watched files are looked at when their directories report nothing.
pub const WATCH_POLL: Duration = Duration::from_secs(2);
