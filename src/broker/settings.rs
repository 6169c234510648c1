//! What an operator can tune. The defaults are those of nats-server, which clients are built around.

use jackfield_limits::{
    CONNECTIONS, CONTROL_LINE_BYTES, MAX_PAYLOAD_BYTES, MQTT_LOGIN_MS, PENDING_BYTES, UNACKNOWLEDGED_MESSAGES,
};

use crate::message::Qos;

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
    /// Whether subscribers hold equal frames by reference, and not as copies. It pays when other threads write them.
    pub shares_frames: bool,
    /// If so, the cache may hold retained messages, whatever `lvc` says.
    pub serves_mqtt: bool,
    pub mqtt_login_ms: i64,
    /// How long a message may go unacknowledged before it is sent again, and how many may be at once.
    pub ack_wait_ms: i64,
    pub max_ack_pending: usize,
    pub rejects_qos2: bool,
}

impl Settings {
    /// The most that a client or a rule can publish. A device's message gains a header.
    pub(super) fn largest_message(&self) -> usize {
        self.max_payload + if self.serves_mqtt { Qos::AtMostOnce.headers().len() } else { 0 }
    }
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
            shares_frames: false,
            serves_mqtt: false,
            mqtt_login_ms: MQTT_LOGIN_MS,
            ack_wait_ms: 30_000,
            max_ack_pending: UNACKNOWLEDGED_MESSAGES,
            rejects_qos2: false,
        }
    }
}
