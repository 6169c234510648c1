//! Delivery to the subscriptions that need more than a copy: a permission check, a record of
//! requests, or conflation. What each needs is settled when it is made, so the others pay one branch.

use std::sync::Arc;

use jackfield_limits::LAG_BYTES;
use tracing::warn;

use super::Clients;
use super::client::ClientId;
use super::counters::Flow;
use crate::engine::CachedValue;
use crate::message::Message;
use crate::subject::{CACHE_PREFIX, Filter};

#[derive(Clone, Copy)]
pub struct DeliveryChecks {
    /// Its filter reaches subjects that its user may not read.
    screens: bool,
    /// Its user may answer the requests that it is given.
    notes_requests: bool,
    /// Its filter reaches subjects that are conflated.
    conflates: bool,
    terms: Terms,
}

/// What an MQTT subscription asks for besides its filter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Terms {
    /// Its messages go through the session, and the client acknowledges them.
    pub is_acknowledged: bool,
    /// It does not match a subject that starts with `$`.
    pub skips_reserved: bool,
}

impl Terms {
    pub(in crate::broker) fn of(checks: Option<DeliveryChecks>) -> Self {
        checks.map(|checks| checks.terms).unwrap_or_default()
    }

    fn skips(self, subject: &[u8]) -> bool {
        self.skips_reserved && subject.starts_with(b"$")
    }
}

pub enum Handling {
    Declined,
    Queue,
    Held,
    /// The message took the place of an earlier one, so the subscription gets no more than it would have.
    Merged,
}

impl Clients {
    pub fn checks_for(
        &self,
        id: ClientId,
        filter: &Filter,
        queue: Option<&[u8]>,
        terms: Terms,
    ) -> Option<DeliveryChecks> {
        let permissions = self[id].account.as_ref().map(|account| &account.permissions);
        let original = filter.strip_prefix(CACHE_PREFIX);
        let reaches =
            |conflated: &Filter| [filter].into_iter().chain(&original).any(|each| each.overlaps(conflated));
        let checks = DeliveryChecks {
            screens: permissions.is_none_or(|permissions| !permissions.may_read_all(filter, queue)),
            notes_requests: permissions.is_some_and(|permissions| permissions.responses.is_some()),
            conflates: self.conflated.iter().any(reaches),
            terms,
        };
        (checks.screens || checks.notes_requests || checks.conflates || terms != Terms::default())
            .then_some(checks)
    }

    /// Every subscription's checks must then be settled again.
    pub fn set_conflated(&mut self, filters: Vec<Filter>) {
        if self.conflated != filters {
            self.conflated = filters;
            let ids: Vec<_> = self.open().map(|(id, _)| id).collect();
            ids.into_iter().for_each(|id| self.release_all_held(id));
        }
    }

    /// Decides what becomes of a message for one subscription, and holds it back if it should.
    #[inline(never)]
    pub fn check(
        &mut self,
        id: ClientId,
        sid: &[u8],
        queue: Option<&[u8]>,
        checks: DeliveryChecks,
        message: &Message<'_>,
    ) -> Handling {
        let client = &mut self.all[id.0];
        let Some(account) =
            client.account.as_ref().filter(|_| client.is_open || checks.terms.is_acknowledged)
        else {
            return Handling::Declined;
        };
        if checks.screens && !account.permissions.may_read(message.subject, queue)
            || checks.terms.skips(message.subject)
        {
            return Handling::Declined;
        }
        if checks.terms.is_acknowledged {
            return if self.owe(id, message) { Handling::Held } else { Handling::Declined };
        }
        if checks.notes_requests && !message.reply.is_empty() {
            self.counters.lapsed_requests += client.requests.open(message.reply, self.now_ms) as u64;
        }
        if checks.conflates && self.is_conflated(message.subject) {
            self[id].is_conflating = true;
            if self.is_lagging(id) {
                return self.hold(id, sid, message);
            }
        }
        Handling::Queue
    }

    /// Queues the cached `values` that a new subscription may read, and gives how many those are.
    pub fn replay(
        &mut self,
        id: ClientId,
        sid: &[u8],
        queue: Option<&[u8]>,
        checks: Option<DeliveryChecks>,
        mut values: Vec<Arc<CachedValue>>,
    ) -> u64 {
        let client = &mut self.all[id.0];
        if let Some(account) = client.account.as_ref().filter(|_| checks.is_some_and(|checks| checks.screens))
        {
            values.retain(|value| {
                account.permissions.may_read(&[CACHE_PREFIX, &value.subject].concat(), queue)
            });
        }
        client.is_conflating |= !values.is_empty() && checks.is_some_and(|checks| checks.conflates);
        let count = values.len() as u64;
        self.queue_replay(id, sid, values);
        count
    }

    /// The same for an MQTT subscription, which gets them under their own subjects.
    pub fn replay_retained(
        &mut self,
        id: ClientId,
        checks: Option<DeliveryChecks>,
        mut values: Vec<Arc<CachedValue>>,
    ) {
        let (terms, account) = (Terms::of(checks), self[id].account.as_ref());
        let may_read =
            |subject: &[u8]| account.is_some_and(|account| account.permissions.may_read(subject, None));
        values.retain(|value| !terms.skips(&value.subject) && may_read(&value.subject));
        if terms.is_acknowledged { self.owe_retained(id, values) } else { self.queue_replay(id, &[], values) }
    }

    /// Spends one of the client's answers to `subject`, if it has been asked there and has any left.
    pub fn spend_answer(&mut self, id: ClientId, subject: &[u8]) -> bool {
        let client = &mut self.all[id.0];
        let terms = client.account.as_ref().and_then(|account| account.permissions.responses);
        terms.is_some_and(|terms| client.requests.answer(subject, terms, self.now_ms))
    }

    fn is_conflated(&self, subject: &[u8]) -> bool {
        let names = || [subject].into_iter().chain(subject.strip_prefix(CACHE_PREFIX));
        self.conflated.iter().any(|filter| names().any(|name| filter.matches(name)))
    }

    pub(super) fn lag_mark(&self) -> usize {
        LAG_BYTES.min(self.settings.max_pending / 4)
    }

    /// Output that has not been offered to the socket yet is no sign of lag, until there is a lot of it.
    fn is_lagging(&self, id: ClientId) -> bool {
        let client = &self[id];
        let mark =
            if client.deadlines.write.is_some() { self.lag_mark() } else { self.settings.max_pending / 4 };
        !client.held.is_empty() || client.backlog() > mark
    }

    /// Held messages take at most half of `max_pending`, so releasing them all at once closes nobody.
    fn hold(&mut self, id: ClientId, sid: &[u8], message: &Message<'_>) -> Handling {
        let client = &mut self.all[id.0];
        let has_replaced = client.held.put(sid, message);
        self.counters.conflated += u64::from(has_replaced);
        while client.held.bytes() > self.settings.max_pending / 2 && client.held.pop(|_, _| ()) {
            self.counters.conflation_drops += 1;
            if self.counters.conflation_drops.is_power_of_two() {
                let (number, count) = (client.number, self.counters.conflation_drops);
                warn!(
                    "conn {number} lags on more subjects than fit, and lost one ({count} so far); raise max_pending"
                );
            }
        }
        if has_replaced { Handling::Merged } else { Handling::Held }
    }

    /// Tops the output up from what is held, so the output is empty only if nothing is.
    pub(super) fn release_held(&mut self, id: ClientId) {
        if !self[id].held.is_empty() {
            self.release_up_to(id, self.lag_mark());
        }
    }

    /// For a PONG or a close, which nothing older may follow.
    pub fn release_all_held(&mut self, id: ClientId) {
        if !self[id].held.is_empty() {
            self.release_up_to(id, usize::MAX);
            self.call_attention(id);
        }
    }

    fn release_up_to(&mut self, id: ClientId, mark: usize) {
        let (client, mut offered, mut sent) = (&mut self.all[id.0], 0, Flow::default());
        while !client.held.is_empty() && client.output.len() <= mark {
            client.held.pop(|sid, message| {
                sent.add(client.encoder.messages(sid, &[*message], &mut client.output));
            });
            offered += 1;
        }
        self.count_sent(id, offered, sent);
    }
}
