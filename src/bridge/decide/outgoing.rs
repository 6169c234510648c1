//! One export, from its making to its confirmation.

use bytes::Bytes;

use super::TermNumber;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outgoing {
    /// The subject, the header block and the payload.
    pub bytes: Bytes,
    pub headers_at: usize,
    pub payload_at: usize,
    /// Stands for the process that made it.
    pub run: u64,
    /// How many that process had made before it.
    pub number: u64,
    /// Only if making it again would give the same one.
    pub id: Option<String>,
    /// The time that its rule saw, if that was replaying history.
    pub replayed_at_ms: Option<i64>,
    /// The stream, by its place in the plan, and the sequence of the message that led to it.
    pub origin: Option<(usize, u64)>,
    /// Under a standby, a rule's output may be sent only in the term in which it was made.
    pub term: Option<TermNumber>,
}

impl Outgoing {
    pub fn subject(&self) -> Bytes {
        self.bytes.slice(..self.headers_at)
    }

    pub fn headers(&self) -> &[u8] {
        &self.bytes[self.headers_at..self.payload_at]
    }

    pub fn payload(&self) -> Bytes {
        self.bytes.slice(self.payload_at..)
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }
}
