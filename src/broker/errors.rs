//! Why an operation is refused or a connection ends.
//!
//! Clients match on the `-ERR` texts, case included, so they are nats-server's and monoblok's own.

/// An error after which the connection stays open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    InvalidSubject,
    InvalidPublishSubject,
    MaxSubscriptions,
    CacheDisabled,
    CacheReadOnly,
    StatsReadOnly,
}

impl Refusal {
    pub fn text(self) -> &'static str {
        match self {
            Self::InvalidSubject => "Invalid Subject",
            Self::InvalidPublishSubject => "Invalid Publish Subject",
            Self::MaxSubscriptions => "maximum subscriptions exceeded",
            Self::CacheDisabled => "$LVC is disabled",
            Self::CacheReadOnly => "$LVC is read-only",
            Self::StatsReadOnly => "$STATS is read-only",
        }
    }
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
    BadArguments,
    BadConnect,
    UndeclaredHeaders,
    MaxPending,
    WriteDeadline,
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
            Self::BadArguments => "an operation has the wrong number of arguments, or an impossible size",
            Self::BadConnect => "CONNECT does not carry a JSON object of options",
            Self::UndeclaredHeaders => "HPUB needs \"headers\":true in CONNECT",
            Self::MaxPending => "Slow Consumer: its unsent messages passed the pending limit",
            Self::WriteDeadline => "Slow Consumer: it read nothing until the write deadline",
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
        )
    }

    pub fn is_fault(self) -> bool {
        !matches!(self, Self::ClientLeft | Self::Shutdown)
    }

    pub fn is_slow_consumer(self) -> bool {
        matches!(self, Self::MaxPending | Self::WriteDeadline)
    }
}
