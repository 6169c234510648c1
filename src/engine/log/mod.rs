//! The emission log: all that one call of the engine gives out, in the order of delivery.
//!
//! It names routes and messages by number, so it must be read before the engine is next called or routes are trimmed.

pub mod incident;

use std::ops::Range;

use incident::Incident;
use jackfield_limits::EMISSION_LOG_BYTES;
use jackfield_runtime_abi::Payload;
use jackfield_runtime_abi::exception::Kind;
use jackfield_runtime_abi::number::NumberBuffer;

use super::batch::{Batch, Reach};
use super::routes::{Route, RouteId, Routed, Routes};
use crate::message::Message;

/// What an entry counts for beside its bytes, which is about what delivering it adds.
const ENTRY_BYTES: usize = 256;
const _: () =
    assert!(EMISSION_LOG_BYTES / ENTRY_BYTES < u16::MAX as usize, "a firing is numbered in 16 bits");

/// What set off the rules that made an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    /// An [`Event`] in one word, which is copied in one step.
    event: u32,
    /// It made the entry, or re-entered the rule that did. It means nothing for an original.
    pub rule: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The batch's message at this position.
    Message(u16),
    /// See [`Emissions::firing`].
    Firing(u16),
}

impl Cause {
    const OF_FIRING: u32 = 1 << 16;

    #[inline]
    pub fn event(self) -> Event {
        let index = self.event as u16;
        if self.event < Self::OF_FIRING { Event::Message(index) } else { Event::Firing(index) }
    }

    #[inline]
    pub fn by_rule(self, rule: u32) -> Self {
        Self { rule, ..self }
    }

    #[inline]
    pub fn message(index: u16) -> Self {
        Self { event: index.into(), rule: 0 }
    }
}

/// One run of one timer.
#[derive(Clone, Copy)]
pub struct Firing<K> {
    /// Differs from one firing to the next.
    pub serial: u64,
    pub rule: usize,
    /// Its number among the rule's timers.
    pub timer: usize,
    pub key: K,
    pub deadline_ms: i64,
    /// The server's Unix time.
    pub now_ms: i64,
    /// If so, it runs in the midst of the message or the firing that moved its clock.
    pub is_on_event_time: bool,
}

impl<K> Firing<K> {
    fn with_key<L>(&self, key: L) -> Firing<L> {
        let Self { serial, rule, timer, deadline_ms, now_ms, is_on_event_time, .. } = *self;
        Firing { serial, rule, timer, key, deadline_ms, now_ms, is_on_event_time }
    }
}

/// What a rule did that is neither a message nor a line for a person.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// It asked for a reply subject that it may not have.
    ReplyWithheld,
    /// It answered an exception with `block`, and will fail for that.
    Blocked,
    Raised(Kind),
}

#[derive(Clone, Copy)]
enum StoredPayload {
    Number(f64),
    Fixed(f64, u8),
    Bytes { start: u32, length: usize },
}

#[derive(Clone, Copy)]
enum Body {
    Payload(StoredPayload),
    /// The block and then the payload, among the log's bytes.
    WithHeaders {
        start: u32,
        payload_start: u32,
        end: u32,
    },
    Incident(usize),
    Note(Note),
}

#[derive(Clone, Copy)]
struct Entry {
    route: RouteId,
    /// How many of the batch's messages are delivered before it.
    originals_before: u16,
    cause: Cause,
    body: Body,
}

#[derive(Default)]
pub struct EmissionLog {
    /// The batch's messages that are in the log. They come in order, so a range stands for their entries.
    originals: Range<u16>,
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    incidents: Vec<Incident>,
    /// Of the bytes and incidents that rules have appended.
    size: usize,
    /// Each key is a range of `firing_keys`.
    firings: Vec<Firing<(usize, usize)>>,
    firing_keys: Vec<u8>,
}

impl EmissionLog {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.size + self.entries.len() * ENTRY_BYTES >= EMISSION_LOG_BYTES
    }

    /// Whether it can take a number without growing. It grows only while it is not full, so that bounds it too.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.entries.len() != self.entries.capacity()
    }

    /// Forgets the entries. The causes stay good, since a rule may still be running.
    #[inline]
    pub fn clear(&mut self) {
        self.originals.start = self.originals.end;
        self.entries.clear();
        if std::mem::take(&mut self.size) > 0 {
            self.incidents.clear();
            self.bytes.clear();
            self.bytes.shrink_to(4 * EMISSION_LOG_BYTES);
        }
    }

    /// Forgets the causes too.
    #[inline]
    pub fn reset(&mut self) {
        self.clear();
        self.originals = 0..0;
        self.firings.clear();
        self.firing_keys.clear();
    }

    /// For a reload, since the new rules may need less. The entries stay.
    pub fn give_back_room(&mut self) {
        self.entries.shrink_to_fit();
        self.bytes.shrink_to_fit();
        self.incidents.shrink_to_fit();
        self.firings.shrink_to_fit();
        self.firing_keys.shrink_to_fit();
    }

    /// Whether the record of firings has grown large enough to be worth forgetting.
    pub fn has_many_firings(&self) -> bool {
        self.firings.len() * ENTRY_BYTES + self.firing_keys.len() >= EMISSION_LOG_BYTES
    }

    /// Forgets the firings that came after `cause`. There must be no entries.
    pub fn forget_firings_after(&mut self, cause: Cause) {
        self.firings.truncate(if let Event::Firing(index) = cause.event() {
            usize::from(index) + 1
        } else {
            0
        });
        self.firing_keys.truncate(self.firings.last().map_or(0, |last| last.key.1));
    }

    #[inline]
    pub fn add_firing(&mut self, firing: Firing<&[u8]>) -> Cause {
        let start = self.firing_keys.len();
        self.firing_keys.extend_from_slice(firing.key);
        self.firings.push(firing.with_key((start, self.firing_keys.len())));
        Cause { event: Cause::OF_FIRING + self.firings.len() as u32 - 1, rule: firing.rule as u32 }
    }

    /// Adds the next message of the batch.
    #[inline]
    pub fn add_original(&mut self) {
        self.originals.end += 1;
    }

    /// Adds the batch's messages up to this one.
    #[inline]
    pub fn add_originals_through(&mut self, index: u16) {
        self.originals.end = index + 1;
    }

    #[inline(always)]
    pub fn add_payload(&mut self, route: RouteId, cause: Cause, payload: Payload<'_>) {
        let stored = match payload {
            Payload::Number(number) => StoredPayload::Number(number),
            Payload::Fixed(number, places) => StoredPayload::Fixed(number, places),
            Payload::Bytes(bytes) => {
                let start = self.bytes.len() as u32;
                self.bytes.extend_from_slice(bytes);
                self.size += bytes.len();
                StoredPayload::Bytes { start, length: bytes.len() }
            }
        };
        self.add(route, cause, Body::Payload(stored));
    }

    pub fn add_with_headers(&mut self, route: RouteId, cause: Cause, headers: &[u8], payload: &[u8]) {
        let [start, payload_start] = [headers, payload].map(|part| {
            self.bytes.extend_from_slice(part);
            self.size += part.len();
            (self.bytes.len() - part.len()) as u32
        });
        self.add(route, cause, Body::WithHeaders { start, payload_start, end: self.bytes.len() as u32 });
    }

    pub fn add_incident(&mut self, cause: Cause, incident: Incident) {
        self.size += 1 + incident.size();
        self.incidents.push(incident);
        self.add(RouteId::UNUSED, cause, Body::Incident(self.incidents.len() - 1));
    }

    pub fn add_note(&mut self, cause: Cause, note: Note) {
        self.add(RouteId::UNUSED, cause, Body::Note(note));
    }

    #[inline(always)]
    fn add(&mut self, route: RouteId, cause: Cause, body: Body) {
        self.entries.push(Entry { route, originals_before: self.originals.end, cause, body });
    }
}

/// The log, with all that its entries refer to.
#[must_use = "what is not delivered now is lost"]
pub struct Emissions<'e, A> {
    log: &'e EmissionLog,
    routes: &'e Routes<A>,
    batch: &'e Batch<'e>,
}

/// What a rule gave out.
pub struct Emission<'e, A> {
    entry: &'e Entry,
    log: &'e EmissionLog,
    routes: &'e Routes<A>,
}

pub enum Content<'e, A> {
    Published(&'e Route<A>, LoggedPayload<'e>),
    /// Apart from the others, so that those are delivered with no test for headers.
    PublishedWithHeaders(&'e Route<A>, LoggedMessage<'e>),
    Incident(&'e Incident),
    Note(Note),
}

/// A number is not formatted until somebody wants it.
pub struct LoggedPayload<'e> {
    stored: &'e StoredPayload,
    log: &'e EmissionLog,
}

impl<'e> LoggedPayload<'e> {
    /// Whether it has fewer bytes than `size`, which is more than any number has.
    #[inline]
    pub fn is_below(&self, size: usize) -> bool {
        !matches!(*self.stored, StoredPayload::Bytes { length, .. } if length >= size)
    }

    #[inline(always)]
    pub fn format<'b>(self, buffer: &'b mut NumberBuffer) -> &'b [u8]
    where
        'e: 'b,
    {
        match *self.stored {
            StoredPayload::Number(number) => buffer.canonical(number),
            StoredPayload::Fixed(number, places) => buffer.fixed(number, places),
            StoredPayload::Bytes { start, length } => &self.log.bytes[start as usize..][..length],
        }
    }
}

pub struct LoggedMessage<'e> {
    pub headers: &'e [u8],
    pub payload: &'e [u8],
}

impl<'e> LoggedMessage<'e> {
    pub fn on<A>(&self, route: &'e Route<A>) -> Message<'e> {
        Message { headers: self.headers, ..Message::plain(route.subject(), self.payload) }
    }
}

impl<'e, A> Emission<'e, A> {
    /// Of the batch's messages, those before this position are delivered before it.
    #[inline]
    pub fn originals_before(&self) -> u16 {
        self.entry.originals_before
    }

    #[inline]
    pub fn cause(&self) -> Cause {
        self.entry.cause
    }

    /// Its route and its payload, if it is a message with no headers.
    #[inline(always)]
    pub fn published(&self) -> Option<(&'e Route<A>, LoggedPayload<'e>)> {
        let Body::Payload(stored) = &self.entry.body else { return None };
        Some((&self.routes[self.entry.route], LoggedPayload { stored, log: self.log }))
    }

    #[inline(always)]
    pub fn content(&self) -> Content<'e, A> {
        let Self { entry, log, routes } = *self;
        match &entry.body {
            Body::Payload(stored) => Content::Published(&routes[entry.route], LoggedPayload { stored, log }),
            &Body::WithHeaders { start, payload_start, end } => {
                let (headers, payload) =
                    log.bytes[start as usize..end as usize].split_at((payload_start - start) as usize);
                Content::PublishedWithHeaders(&routes[entry.route], LoggedMessage { headers, payload })
            }
            Body::Incident(index) => Content::Incident(&log.incidents[*index]),
            Body::Note(note) => Content::Note(*note),
        }
    }
}

impl<'e, A> Emissions<'e, A> {
    #[inline]
    pub(super) fn new(log: &'e EmissionLog, routes: &'e Routes<A>, batch: &'e Batch<'e>) -> Self {
        Self { log, routes, batch }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.log.entries.is_empty() && self.log.originals.is_empty()
    }

    /// The positions of the batch's messages that are in the log.
    #[inline]
    pub fn originals(&self) -> Range<u16> {
        self.log.originals.clone()
    }

    /// Some of the batch's messages, each with the route whose subject it now has.
    #[inline]
    pub fn originals_at(
        &self,
        positions: Range<u16>,
    ) -> impl Iterator<Item = (&'e Route<A>, &'e Message<'e>)> + use<'e, A> {
        let (routes, batch, positions) =
            (self.routes, self.batch, positions.start.into()..positions.end.into());
        let routes = batch.routed[positions.clone()].iter().map(|routed| &routes[routed.route]);
        routes.zip(&batch.messages[positions])
    }

    /// The first of the messages at `positions`, for as long as they have their own subjects and are `alike`.
    #[inline]
    pub fn originals_while(
        &self,
        positions: Range<u16>,
        alike: impl Fn(&Route<A>, &Message<'_>) -> bool,
    ) -> &'e [Message<'e>] {
        let positions = usize::from(positions.start)..positions.end.into();
        let (messages, routed) = (&self.batch.messages[positions.clone()], &self.batch.routed[positions]);
        let differs =
            |(message, routed): (_, &Routed)| routed.is_mapped || !alike(&self.routes[routed.route], message);
        &messages[..messages.iter().zip(routed).position(differs).unwrap_or(messages.len())]
    }

    /// Whether the batch's messages on this route go to the rules alone.
    #[inline]
    pub fn is_consumed(&self, route: &Route<A>) -> bool {
        if let Reach::NotLocalRules = self.batch.reach {
            route.is_consumed_from_hub
        } else {
            route.is_consumed()
        }
    }

    /// All but the originals.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Emission<'e, A>> + Clone + use<'e, A> {
        let Self { log, routes, .. } = *self;
        log.entries.iter().map(move |entry| Emission { entry, log, routes })
    }

    /// One of the batch's messages, as it came.
    #[inline]
    pub fn message(&self, index: u16) -> &'e Message<'e> {
        &self.batch.messages[usize::from(index)]
    }

    pub fn firing(&self, index: u16) -> Firing<&'e [u8]> {
        let firing = &self.log.firings[usize::from(index)];
        firing.with_key(&self.log.firing_keys[firing.key.0..firing.key.1])
    }
}

/// Takes the log when it fills in the middle of a call. A rule may be running, so it must not run another.
pub trait Flush<A> {
    fn flush(&mut self, emissions: Emissions<'_, A>);
}
