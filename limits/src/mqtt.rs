//! MQTT

/// Bytes in a CONNECT packet, with its will and its password. A larger one is refused from its first five bytes.
pub const MQTT_CONNECT_BYTES: usize = 128 << 10;

/// Bytes in a client id.
pub const MQTT_CLIENT_ID_BYTES: usize = 1024;

/// Topic filters in one SUBSCRIBE packet, each of which may search the whole cache. Any after them are refused.
pub const MQTT_FILTERS_AT_ONCE: usize = 1024;

/// How long a device may take to send CONNECT, unless `timeout` in `authorization` says otherwise.
pub const MQTT_LOGIN_MS: i64 = 10_000;

/// Persistent sessions whose clients are away. Past it, the one that has been away longest is ended.
pub const ABSENT_SESSIONS: usize = 100_000;

/// Memory for the messages that wait in all sessions together. Each session may hold `max_pending` bytes of it.
/// The subscriptions of absent clients may take as much again.
pub const SESSION_QUEUE_BYTES: usize = 1 << 30;

/// Bytes that a session may hold when its client leaves while that memory is used up. One that holds more is ended.
pub const SMALL_SESSION_BYTES: usize = 8 << 10;

/// Retained messages that may wait for a connected client beside those bytes. They share their memory with the cache.
pub const SESSION_RETAINED_MESSAGES: usize = 1 << 19;

/// QoS 1 messages that one client may have been sent and not acknowledged, unless `max_ack_pending` says otherwise.
pub const UNACKNOWLEDGED_MESSAGES: usize = 1024;
