//! A message in flight, in no particular wire format.

pub use jackfield_runtime_abi::Publication as Message;

/// MQTT's quality of service: how hard its publisher wants a message to be delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(clippy::enum_variant_names, reason = "they are the standard's names")]
pub enum Qos {
    AtMostOnce,
    AtLeastOnce,
    ExactlyOnce,
}

impl Qos {
    /// How a message carries it, as in nats-server.
    #[inline]
    pub fn headers(self) -> &'static [u8] {
        match self {
            Self::AtMostOnce => b"NATS/1.0\r\nNmqtt-Pub:0\r\n\r\n",
            Self::AtLeastOnce => b"NATS/1.0\r\nNmqtt-Pub:1\r\n\r\n",
            Self::ExactlyOnce => b"NATS/1.0\r\nNmqtt-Pub:2\r\n\r\n",
        }
    }

    /// Only a publisher over MQTT can ask for less than an acknowledged delivery, or more.
    pub fn of(message: &Message<'_>) -> Self {
        [Self::AtMostOnce, Self::ExactlyOnce]
            .into_iter()
            .find(|qos| message.headers == qos.headers())
            .unwrap_or(Self::AtLeastOnce)
    }
}

/// What tells a requester that nobody took its request.
pub fn no_responders(reply: &[u8]) -> Message<'_> {
    Message { subject: reply, headers: b"NATS/1.0 503\r\n\r\n", ..Message::default() }
}
