//! The message that rules are looking at, and what has already been learnt about its payload.

use std::cell::{Cell, RefCell, RefMut};
use std::ops::Range;

use crate::Context;
use crate::document::{JsonPath, Kind, Reader};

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

    #[inline]
    pub(crate) fn parts(&self) -> [&'m [u8]; 3] {
        [self.subject, self.headers, self.payload]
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
        if self.is_payload(text) {
            self.read_shared(&self.cache().payload, text)
        } else {
            self.read_other(text)
        }
    }

    #[cold]
    fn read_other(&mut self, text: &[u8]) -> RefMut<'m, Reader> {
        match self.cache() {
            cache if std::ptr::eq(text, cache.envelope()) => self.read_shared(&cache.envelope, text),
            cache => self.read_unless(false, &cache.other, text),
        }
    }

    #[inline(always)]
    fn read_shared(&mut self, shared: &'m SharedReader, text: &[u8]) -> RefMut<'m, Reader> {
        self.read_unless(shared.has_read.replace(true), &shared.reader, text)
    }

    #[inline(always)]
    fn read_unless(
        &mut self,
        has_read: bool,
        reader: &'m RefCell<Reader>,
        text: &[u8],
    ) -> RefMut<'m, Reader> {
        let mut reader = reader.borrow_mut();
        if !has_read {
            self.charge(text.len());
            reader.read(text);
        }
        reader
    }

    /// The kind and the span of what `path` leads to, if `text` is the payload, and a shape that knows the path has read it.
    #[inline(always)]
    pub(crate) fn known_value(&self, path: &JsonPath, text: &[u8]) -> Option<(Kind, Range<usize>)> {
        let SharedReader { has_read, reader } = &self.cache().payload;
        (has_read.get() && self.is_payload(text)).then_some(())?;
        let reader = reader.try_borrow().ok()?;
        let node = reader.known(path)?;
        Some((node.kind, node.span()))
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
