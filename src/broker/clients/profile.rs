//! What is known about a client, and what it has asked for.

use std::net::SocketAddr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClientKind {
    #[default]
    Nats,
    WebSocket,
    /// A stream of server-sent events.
    Http,
    Mqtt,
    /// A server that this one is a leaf of.
    Hub,
}

/// How a client came in, and what the greeting tells it about TLS.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transport {
    pub kind: ClientKind,
    pub tls_required: bool,
    pub tls_available: bool,
    pub tls_verify: bool,
}

/// The outcome of a TLS handshake.
#[derive(Clone, Debug, Default)]
pub struct TlsSession {
    pub version: String,
    pub cipher: String,
    /// The identities in the client's verified certificate, in the order to try them as users.
    pub names: Vec<String>,
}

/// What is known about a client that delivery has no use for. Times are on the steady clock.
#[derive(Clone)]
pub struct Profile {
    pub peer: SocketAddr,
    pub transport: Transport,
    pub name: String,
    pub language: String,
    pub version: String,
    pub tls_version: String,
    pub tls_cipher: String,
    pub connected_ms: i64,
    pub active_ms: i64,
    /// Its messages in and out as of `active_ms`.
    pub messages_seen: u64,
    pub round_trip_ms: Option<i64>,
}

impl Profile {
    pub fn new(peer: SocketAddr, transport: Transport, now_ms: i64) -> Self {
        let (name, language, version, tls_version, tls_cipher) = Default::default();
        Self {
            peer,
            transport,
            name,
            language,
            version,
            tls_version,
            tls_cipher,
            connected_ms: now_ms,
            active_ms: now_ms,
            messages_seen: 0,
            round_trip_ms: None,
        }
    }
}

/// What a client has asked for. The defaults are those of one that has not said.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether each operation is acknowledged.
    pub verbose: bool,
    /// Whether a publish to a wildcard or an empty token is refused.
    pub pedantic: bool,
    /// Whether it gets its own messages.
    pub echo: bool,
    /// Whether it is told when nobody takes a request.
    pub no_responders: bool,
    /// Whether it understands a greeting after the handshake.
    pub takes_later_greetings: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { verbose: true, pedantic: true, echo: true, no_responders: false, takes_later_greetings: false }
    }
}
