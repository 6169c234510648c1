//! What the client protocol and the leaf protocol share: a control line of words, and then a payload of a given size.

pub mod read;
pub mod write;

/// Clients and hubs gate features on this, so it names the nats-server release whose core protocol is served.
pub const PROTOCOL_RELEASE: &str = "2.10.0";
