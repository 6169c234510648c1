//! The message that rules are looking at, and what has already been learnt about its payload.

use std::cell::{Cell, RefCell, RefMut};

use crate::Context;
use crate::document::Reader;

/// What rules can see of a message.
#[derive(Clone, Copy)]
pub struct Message<'m> {
    pub subject: &'m [u8],
    pub payload: &'m [u8],
    /// The header block as it came, or nothing.
    pub headers: &'m [u8],
    pub source: &'m Source<'m>,
}

/// Where messages come from.
pub struct Source<'m> {
    /// Such as `client` or `file`.
    pub kind: &'m str,
    pub name: Option<&'m str>,
    /// Whether it is replaying history, not giving live traffic.
    pub is_replaying: bool,
}

impl Source<'_> {
    pub const CLIENT: Source<'static> = Source { kind: "client", name: None, is_replaying: false };
    /// The kind of a source whose messages are lines, and have no subject of their own.
    pub const FILE: &'static str = "file";
    /// The kind of a source that a rule can halt.
    pub const JETSTREAM: &'static str = "jetstream";
}

impl<'m> Message<'m> {
    /// From a client, with no headers.
    #[inline]
    pub fn plain(subject: &'m [u8], payload: &'m [u8]) -> Self {
        Self { subject, payload, headers: b"", source: &Source::CLIENT }
    }
}

/// Lets all the rules for one message share one parse of its payload. Reused from message to message.
#[derive(Default)]
pub struct PayloadCache {
    payload: SharedReader,
    /// A copy of the document that the payload is an item of. It and its reading last from one item to the next.
    envelope_text: Vec<u8>,
    envelope: SharedReader,
    /// For any other text.
    other: RefCell<Reader>,
    /// For what is read while one of those is in use.
    inner: RefCell<Reader>,
}

#[derive(Default)]
struct SharedReader {
    has_read: Cell<bool>,
    reader: RefCell<Reader>,
}

impl PayloadCache {
    /// Moves on to another payload.
    #[inline]
    pub fn begin(&self) {
        self.payload.has_read.set(false);
    }

    pub(crate) fn envelope(&self) -> &[u8] {
        &self.envelope_text
    }

    pub(crate) fn set_envelope(&mut self, text: &[u8]) {
        text.clone_into(&mut self.envelope_text);
        self.envelope.has_read.set(false);
    }
}

impl<'m> Context<'m> {
    /// A reader that has read `text`. The payload and the envelope are read once, for all rules and both languages.
    #[inline]
    pub fn read_json(&mut self, text: &[u8]) -> RefMut<'m, Reader> {
        let of = |shared: &'m SharedReader| (&shared.reader, shared.has_read.replace(true));
        let (reader, has_read) = match self.cache() {
            cache if self.is_payload(text) => of(&cache.payload),
            cache => {
                std::hint::cold_path();
                if std::ptr::eq(text, cache.envelope()) { of(&cache.envelope) } else { (&cache.other, false) }
            }
        };
        let mut reader = reader.borrow_mut();
        if !has_read {
            self.charge(text.len());
            reader.read(text);
        }
        reader
    }

    /// The reader for a document that is neither the payload's JSON nor the envelope.
    pub fn other_reader(&self) -> RefMut<'m, Reader> {
        self.cache().other.borrow_mut()
    }

    /// One more, for a part of a document that another reader still holds.
    pub fn inner_reader(&self) -> RefMut<'m, Reader> {
        self.cache().inner.borrow_mut()
    }
}
