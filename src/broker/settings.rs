//! What an operator can tune. The defaults are those of nats-server, which clients are built around.

use jackfield_limits::{CONNECTIONS, CONTROL_LINE_BYTES, MAX_PAYLOAD_BYTES, PENDING_BYTES};

/// The limits and switches of one broker.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Bytes in one message, headers included.
    pub max_payload: usize,
    /// Bytes in the arguments of one operation.
    pub max_control_line: usize,
    pub max_connections: usize,
    /// Subscriptions of one connection.
    pub max_subscriptions: Option<usize>,
    /// Bytes queued for one client, past which it is closed as a slow consumer.
    pub max_pending: usize,
    /// How long a client may take none of its queued bytes before it is closed as a slow consumer.
    pub write_deadline_ms: i64,
    pub ping_interval_ms: i64,
    /// Unanswered pings after which a connection is stale.
    pub max_pings_out: u32,
    /// How long a connection may take to present its credentials.
    pub auth_timeout_ms: i64,
    /// The period of `$STATS`, or zero for none.
    pub stats_tick_ms: i64,
    /// Whether each client operation is logged.
    pub trace: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_payload: MAX_PAYLOAD_BYTES,
            max_control_line: CONTROL_LINE_BYTES,
            max_connections: CONNECTIONS,
            max_subscriptions: None,
            max_pending: PENDING_BYTES,
            write_deadline_ms: 10_000,
            ping_interval_ms: 120_000,
            max_pings_out: 2,
            auth_timeout_ms: 2000,
            stats_tick_ms: 60_000,
            trace: false,
        }
    }
}
