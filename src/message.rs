//! A message in flight, in no particular wire format.

/// Parts that are absent are empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Message<'m> {
    pub subject: &'m [u8],
    pub reply: &'m [u8],
    /// The header block as it came.
    pub headers: &'m [u8],
    pub payload: &'m [u8],
}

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
}

impl<'m> Message<'m> {
    #[inline]
    pub fn plain(subject: &'m [u8], payload: &'m [u8]) -> Self {
        Self { subject, payload, ..Self::default() }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.headers.len() + self.payload.len()
    }

    /// Only a publisher over MQTT can ask for less than an acknowledged delivery, or more.
    pub fn qos(&self) -> Qos {
        [Qos::AtMostOnce, Qos::ExactlyOnce]
            .into_iter()
            .find(|qos| self.headers == qos.headers())
            .unwrap_or(Qos::AtLeastOnce)
    }

    /// Its headers, each as `Name: value`.
    pub fn header_lines(&self) -> impl Iterator<Item = &'m [u8]> + use<'m> {
        self.headers
            .split(|&byte| byte == b'\n')
            .skip(1)
            .map(<[u8]>::trim_ascii)
            .filter(|line| !line.is_empty())
    }

    /// What tells a requester that nobody took its request.
    pub fn no_responders(reply: &'m [u8]) -> Self {
        Self { subject: reply, headers: b"NATS/1.0 503\r\n\r\n", ..Self::default() }
    }
}
