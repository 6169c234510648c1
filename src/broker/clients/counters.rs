//! Running totals. "In" is toward the broker, and bytes are those of headers and payloads.

use std::fmt;

/// A number of messages and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    pub messages: u64,
    pub bytes: u64,
}

impl Flow {
    #[inline]
    pub fn of_one(bytes: usize) -> Self {
        Self { messages: 1, bytes: bytes as u64 }
    }

    #[inline]
    pub fn count(&mut self, bytes: usize) {
        self.add(Self::of_one(bytes));
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.messages += other.messages;
        self.bytes += other.bytes;
    }
}

/// The messages of one client, or of all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub inbound: Flow,
    pub outbound: Flow,
}

impl Traffic {
    pub fn add(&mut self, other: Self) {
        self.inbound.add(other.inbound);
        self.outbound.add(other.outbound);
    }
}

/// The broker's totals since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub traffic: Traffic,
    pub connections: u64,
    pub slow_consumers: u64,
    /// Clients closed for not answering pings.
    pub stale_connections: u64,
    /// Publishes that reached nobody because their subject has an empty token.
    pub unroutable: u64,
    /// Publishes answered with `-ERR`.
    pub refused: u64,
    /// Logins that were wrong, or late.
    pub failed_logins: u64,
    /// Publishes and subscriptions that permissions forbade.
    pub violations: u64,
    /// Requests that a user with `allow_responses` lost the right to answer, by having too many open.
    pub lapsed_requests: u64,
    /// Publishes that the weights of a mapping dropped.
    pub mapping_drops: u64,
    /// Values that the cache had no room for.
    pub cache_drops: u64,
    /// Pauses of a publisher for a subscriber's sake.
    pub stalls: u64,
    /// Messages for a lagging subscriber that a later one on the same subject replaced.
    pub conflated: u64,
    /// Latest messages that a lagging subscriber had no room for.
    pub conflation_drops: u64,
    /// Messages that server-sent events cannot carry, for their binary payloads.
    pub unencodable: u64,
    /// Messages that MQTT cannot carry, since their subjects make no topic.
    pub without_topic: u64,
    /// Messages that an MQTT session had no room for, or lost with its rights or its end.
    pub session_drops: u64,
    /// Persistent sessions that the server ended.
    pub evicted_sessions: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SnapshotCounts {
    pub written: u64,
    pub failed: u64,
    /// Since the last snapshot began.
    pub has_reload_dropped_state: bool,
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { inbound, outbound } = self;
        write!(f, "in_msgs={} in_bytes={} ", inbound.messages, inbound.bytes)?;
        write!(f, "out_msgs={} out_bytes={}", outbound.messages, outbound.bytes)
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { traffic, connections, slow_consumers, unroutable, refused, .. } = self;
        write!(f, "total_connections={connections} {traffic} slow_consumers={slow_consumers} ")?;
        write!(f, "unroutable={unroutable} refused={refused}")?;
        let rarer = [
            ("failed_logins", self.failed_logins),
            ("violations", self.violations),
            ("lapsed_requests", self.lapsed_requests),
            ("mapping_drops", self.mapping_drops),
            ("cache_drops", self.cache_drops),
            ("stalls", self.stalls),
            ("conflated", self.conflated),
            ("conflation_drops", self.conflation_drops),
            ("session_drops", self.session_drops),
        ];
        rarer
            .iter()
            .filter(|(_, count)| *count > 0)
            .try_for_each(|(name, count)| write!(f, " {name}={count}"))
    }
}
