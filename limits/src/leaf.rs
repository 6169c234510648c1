//! Leaf node

use std::time::Duration;

/// Entries in `remotes`. Each is a link of its own.
pub const MAX_HUBS: usize = 64;

/// Bytes in one line from a hub. The longest is the one that lists the link's permissions.
pub const HUB_LINE_BYTES: usize = 1 << 20;

/// Bytes in one message from a hub: more than nats-server lets `max_payload` be. This server's own setting does not apply.
pub const HUB_MESSAGE_BYTES: usize = 65 << 20;

/// Memory for the filters that one hub asks for: about a million of three tokens each. Past it the link is closed.
pub const HUB_INTEREST_BYTES: usize = 1 << 30;

/// Servers of a hub's cluster that are remembered, beside those that are configured.
pub const DISCOVERED_SERVERS: usize = 1024;

/// Bytes that a hub must take in each such time as the next, or no publisher is paused for it.
pub const HUB_KEEP_UP_BYTES: usize = 1 << 20;

/// How long publishers go on being paused for a hub that has stopped keeping up.
pub const HUB_KEEP_UP_MS: i64 = 500;

/// The longest time between pings to a quiet hub, whatever `ping_interval` is.
pub const HUB_PING_MS: i64 = 20_000;

/// How long a hub may take to accept a connection, and then to accept the login.
pub const HUB_ANSWER_WAIT: Duration = Duration::from_secs(5);

/// The wait before a link is tried again after a loop was found, as in nats-server.
pub const HUB_LOOP_WAIT: Duration = Duration::from_secs(30);
