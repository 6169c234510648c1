//! The threads that talk to remote servers.

mod answers;
mod api;
mod bucket;
mod connection;
mod consumers;
mod core;
mod disconnects;
mod export;
mod fence;
mod fetch;
mod handover;
mod items;
mod lease;
mod loops;
mod options;
mod pull;
mod read_error;
mod servers;
mod status;
mod stream;
mod stream_info;
mod tls;
mod unclaimed;
mod verdict;

use async_nats::{HeaderMap, Message, Subject};
use bytes::Bytes;
pub use disconnects::disconnect_layer;
pub use export::{ExportEnds, start_export};
pub use items::{Item, Stored};
pub use lease::{Candidacy, start_lease};
pub use loops::LoopCheck;
pub use options::{check, url_login};
pub use stream::{Reading, start_stream};

pub use self::core::{CoreBatch, start_core};
use super::headers;
use crate::message;
use crate::program::links::Intake;

/// Where the bridge's own replies go.
const INBOX_PREFIX: &str = "_INBOX.jackfield";

/// An imported message, as the rules are to see it.
pub struct Incoming {
    subject: Subject,
    /// Where the subject starts, after `:strip-tokens`.
    start: usize,
    headers: Vec<u8>,
    payload: Bytes,
    /// Whether its import has `:cache true`.
    pub is_cached: bool,
}

impl Incoming {
    /// Nothing, if it is an export that has come back.
    fn new(message: Message, intake: &Intake) -> Option<Self> {
        Self::of_parts(message.subject, message.headers, message.payload, intake)
    }

    fn of_parts(
        subject: Subject,
        headers: Option<HeaderMap>,
        payload: Bytes,
        intake: &Intake,
    ) -> Option<Self> {
        if intake.origin_header && headers::has_origin(headers.as_ref()) {
            return None;
        }
        let start = subject.split_inclusive('.').take(intake.strip_tokens).map(str::len).sum();
        let headers = headers::to_block(headers.as_ref());
        Some(Self { subject, start, headers, payload, is_cached: intake.is_cached })
    }

    pub fn message(&self) -> message::Message<'_> {
        message::Message {
            reply: b"",
            subject: &self.subject.as_bytes()[self.start..],
            payload: &self.payload,
            headers: &self.headers,
        }
    }
}
