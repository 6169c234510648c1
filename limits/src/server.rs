//! Server

use std::time::Duration;

/// Bytes in one payload, or in the body of an HTTP publish, unless `max_payload` says otherwise.
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// Bytes in the arguments of one operation, unless `max_control_line` says otherwise.
pub const CONTROL_LINE_BYTES: usize = 4096;

/// Connections, unless `max_connections` says otherwise.
pub const CONNECTIONS: usize = 65_536;

/// Memory for one connection's subscriptions: about a million of three tokens each.
pub const SUBSCRIPTION_BYTES: usize = 1 << 30;

/// Bytes queued for one client, unless `max_pending` says otherwise.
pub const PENDING_BYTES: usize = 64 << 20;

/// Memory for cached routes: about 350,000 short subjects.
pub const ROUTE_CACHE_BYTES: usize = 64 << 20;

/// What the memory for cached routes grows to, if more subjects than that are used again and again.
pub const GROWN_ROUTE_CACHE_BYTES: usize = 512 << 20;

/// Subscribed filters that a route remembers. A subject that matches more is matched afresh for each message.
pub const ROUTE_FILTERS: usize = 64;

/// Bytes taken from one socket or file at a time: enough to spread the cost of the call, and still in cache.
pub const READ_BYTES: usize = 256 << 10;

/// How long one client's messages hold the server before the others get a turn.
pub const TURN: Duration = Duration::from_millis(2);

/// How long a client is served ahead of those that wait for a turn, for operations that run no rule.
pub const SHORT_TURN: Duration = Duration::from_micros(125);

/// Messages that are routed, run and delivered together.
pub const BATCH_MESSAGES: usize = 128;

/// Subscriptions of a client that has gone which are removed in one step.
pub const SUBSCRIPTIONS_REMOVED: usize = 256;

/// How long the server waits for subscribers that a burst has taken past `max_pending`: in one turn, and for one
/// subscriber until its queue is next empty.
pub const BURST_WAIT_MS: u32 = 2000;

/// How long such a subscriber may read nothing before it is closed.
pub const BURST_STALL_MS: u32 = 100;

/// How often a client that owes a login or a read is looked at. Of a pause of the server, at most this counts against it.
pub const DEADLINE_CHECK_MS: i64 = 250;

/// Steps that rules and deliveries may take before the server looks at its clock, to see if a turn is over.
pub const UNWATCHED_STEPS: u64 = 8192;

/// How long timers that are due hold the server. The rest then take turns with the clients, and fire late.
pub const TIMERS_TURN: Duration = Duration::from_millis(250);

/// Connections that may wait to be accepted, for when many clients reconnect at once.
pub const LISTEN_BACKLOG: u32 = 4096;

/// How long a stopping server waits for clients to take what is queued for them.
pub const SHUTDOWN_FLUSH: Duration = Duration::from_secs(3);

/// Log lines that may wait for a slow reader of stderr. Further ones are dropped and counted.
pub const MAX_QUEUED_LOG_LINES: usize = 16_384;

/// Subjects in the last-value cache, as in monoblok.
pub const CACHE_SUBJECTS: usize = 262_144;

/// Bytes in those subjects together.
pub const CACHE_SUBJECT_BYTES: usize = 256 << 20;

/// Bytes of payload in the last-value cache, as in monoblok.
pub const CACHE_BYTES: usize = 256 << 20;

/// Bytes of replayed cache that a client may be owed on top of `max_pending`: all of it, with its framing.
pub const REPLAY_ALLOWANCE: usize = 2 * CACHE_BYTES;

/// Bytes of such a replay that are encoded, and written, before others are served.
pub const REPLAY_STEP_BYTES: usize = 256 << 10;

/// bcrypt checks that run at once for each of NATS and HTTP, so that guessing cannot take every core.
pub const PASSWORD_CHECKS: usize = 2;

/// How long a login may wait for its turn at bcrypt.
pub const PASSWORD_WAIT_MS: i64 = 30_000;

/// Requests that one client with `allow_responses` may have unanswered. Past it, the older half lapse.
pub const OPEN_REQUESTS: usize = 65_536;

/// The pauses that one publisher takes in all while it fills the last quarter of a subscriber's queue.
/// At the default `max_pending` this is nats-server's 10 ms for each 64 KiB.
pub const BACKPRESSURE_MS: usize = 2500;

/// The longest single pause of a publisher.
pub const LONGEST_PAUSE_MS: usize = 250;

/// Bytes that a subscriber's socket has refused, past which `--conflate` holds its messages back.
pub const LAG_BYTES: usize = 256 << 10;

/// Bytes in the HTTP request that opens a WebSocket, with room for a browser's cookies.
pub const MAX_UPGRADE_BYTES: usize = 64 << 10;

/// Headers in that request. Browsers and proxies together send a few dozen.
pub const MAX_UPGRADE_HEADERS: usize = 128;

/// Threads for sockets that `--threads` may ask for.
pub const MAX_SOCKET_THREADS: i64 = 256;

/// Bytes for one client that have been handed to its thread and not yet written. They do not count against `max_pending`.
pub const HANDED_OVER_BYTES: usize = 1 << 20;
