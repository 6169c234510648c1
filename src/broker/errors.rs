//! Why an operation is refused or a connection ends.
//!
//! Clients match on the `-ERR` texts, case included, so they are nats-server's and monoblok's own.

use crate::subject::Filter;

/// An error after which the connection stays open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    InvalidSubject,
    InvalidPublishSubject,
    MaxSubscriptions,
    CacheDisabled,
    CacheReadOnly,
    StatsReadOnly,
    PublishDisabled,
    /// A breach of permissions, with its text.
    Forbidden(String),
}

impl Refusal {
    pub(super) fn may_not_publish(subject: &[u8]) -> Self {
        Self::Forbidden(format!("Permissions Violation for Publish to {}", quote(subject)))
    }

    pub(super) fn may_not_ask_reply(reply: &[u8]) -> Self {
        Self::Forbidden(format!("Permissions Violation for Publish with Reply of {}", quote(reply)))
    }

    pub(super) fn may_not_read(subject: &[u8]) -> Self {
        Self::Forbidden(subscription_violation(subject))
    }

    pub(super) fn may_not_subscribe(filter: &Filter, queue: Option<&[u8]>) -> Self {
        let using = queue.map(|queue| format!(" using queue {}", quote(queue))).unwrap_or_default();
        Self::Forbidden(subscription_violation(filter.as_bytes()) + &using)
    }

    /// For a subscription that a reload has ended.
    pub(super) fn revoked(filter: &Filter, sid: &[u8]) -> Self {
        Self::Forbidden(format!("{} (sid {})", subscription_violation(filter.as_bytes()), quote(sid)))
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Forbidden(text) => text,
            Self::InvalidSubject => "Invalid Subject",
            Self::InvalidPublishSubject => "Invalid Publish Subject",
            Self::MaxSubscriptions => "maximum subscriptions exceeded",
            Self::CacheDisabled => "$LVC is disabled",
            Self::CacheReadOnly => "$LVC is read-only",
            Self::StatsReadOnly => "$STATS is read-only",
            Self::PublishDisabled => "Client Publish Disabled",
        }
    }
}

fn subscription_violation(filter: &[u8]) -> String {
    format!("Permissions Violation for Subscription to {}", quote(filter))
}

/// Quotes as Go's `%q` does, since clients read the subject back out of the text.
fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for each in chunk.valid().chars() {
            match each {
                '"' | '\\' => text.extend(['\\', each]),
                _ if each.is_ascii_control() => text += &(each as u8).escape_ascii().to_string(),
                _ if each.is_control() => text += &format!("\\u{:04x}", u32::from(each)),
                _ => text.push(each),
            }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text + "\""
}

/// Why a connection ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseReason {
    ClientLeft,
    Shutdown,
    UnknownOperation,
    MaxPayload,
    MaxControlLine,
    MaxConnections,
    InvalidProtocol,
    NoRespondersWithoutHeaders,
    Stale,
    NotAuthorized,
    LoginTimeout,
    BadArguments,
    BadConnect,
    UndeclaredHeaders,
    MaxPending,
    WriteDeadline,
    /// A hub sent an error.
    HubError,
    Loop,
    TooMuchInterest,
    LeaseEnded,
    /// An MQTT client said that it was leaving.
    Disconnected,
    TakenOver,
    KeepAlive,
    TooManyUnreleased,
    /// A packet broke MQTT's rules in this way.
    BadPacket(&'static str),
}

impl CloseReason {
    pub fn text(self) -> &'static str {
        match self {
            Self::ClientLeft => "the client left",
            Self::Shutdown => "the server is stopping",
            Self::UnknownOperation => "Unknown Protocol Operation",
            Self::MaxPayload => "Maximum Payload Violation",
            Self::MaxControlLine => "maximum control line exceeded",
            Self::MaxConnections => "maximum connections exceeded",
            Self::InvalidProtocol => "invalid client protocol",
            Self::NoRespondersWithoutHeaders => "no responders requires headers support",
            Self::Stale => "Stale Connection",
            Self::NotAuthorized => "Authorization Violation",
            Self::LoginTimeout => "Authentication Timeout",
            Self::BadArguments => "an operation has the wrong number of arguments, or an impossible size",
            Self::BadConnect => "CONNECT does not carry a JSON object of options",
            Self::UndeclaredHeaders => "HPUB needs \"headers\":true in CONNECT",
            Self::MaxPending => "Slow Consumer: its unsent messages passed the pending limit",
            Self::WriteDeadline => "Slow Consumer: it read nothing until the write deadline",
            Self::HubError => "the hub sent an error",
            Self::Loop => "Loop detected for leafnode account=\"$G\". Delaying attempt to reconnect for 30s",
            Self::TooMuchInterest => "the hub asks for more filters than a link may hold",
            Self::LeaseEnded => "this node's lease ended, so what it had not yet sent was discarded",
            Self::Disconnected => "the client said goodbye",
            Self::TakenOver => "another connection has the same MQTT client id",
            Self::KeepAlive => "it was silent for one and a half of its keep-alive periods",
            Self::TooManyUnreleased => "its session has no room for another QoS 2 message; raise max_pending",
            Self::BadPacket(how) => how,
        }
    }

    /// Whether the client is sent the text as `-ERR`. The other reasons close in silence.
    pub fn is_announced(self) -> bool {
        matches!(
            self,
            Self::UnknownOperation
                | Self::MaxPayload
                | Self::MaxControlLine
                | Self::MaxConnections
                | Self::InvalidProtocol
                | Self::NoRespondersWithoutHeaders
                | Self::Stale
                | Self::Loop
        ) || self.is_failed_login()
    }

    pub fn is_failed_login(self) -> bool {
        matches!(self, Self::NotAuthorized | Self::LoginTimeout)
    }

    pub fn is_fault(self) -> bool {
        !matches!(self, Self::ClientLeft | Self::Shutdown | Self::Disconnected)
    }

    pub fn discards_output(self) -> bool {
        self.is_slow_consumer() || matches!(self, Self::LeaseEnded | Self::TakenOver | Self::KeepAlive)
    }

    pub fn is_slow_consumer(self) -> bool {
        matches!(self, Self::MaxPending | Self::WriteDeadline)
    }
}
