//! Hands each entry of the engine's log to whoever wants it.
//!
//! Delivery never adds or removes a subscription: one that reaches its limit is passed over, and
//! waits until the broker is between messages.

pub mod drain;
pub mod fanout;
mod frames;
pub mod route;
pub mod sampler;
mod to_hubs;
pub mod uplink;

use fanout::{Fanout, Scratch};
use jackfield_runtime_abi::number::NumberBuffer;
use route::{BoundRoute, ManyFilters, MatchedFilters};
use sampler::Sampler;
use uplink::{ExportCause, Uplink};

use super::clients::Clients;
use super::clients::client::ClientId;
use super::hubs::Hubs;
use super::role::Role;
use super::settings::Settings;
use super::subscriptions::Subscriptions;
use crate::engine::Route;
use crate::message::{Message, no_responders};
use crate::subject::{CACHE_PREFIX, Filter, is_routable, is_selected};

pub struct Delivery {
    pub clients: Clients,
    pub subscriptions: Subscriptions,
    pub sampler: Sampler,
    pub uplink: Option<Box<dyn Uplink>>,
    pub exported: Vec<Filter>,
    pub hubs: Hubs,
    pub role: Role,
    /// Seeded alike on every run, so that a simulation repeats.
    pub random: fastrand::Rng,
    /// How often a route's subscribers had to be worked out.
    pub misses: u64,
    scratch: Scratch,
    /// Where the numbers of one run of messages are formatted.
    numbers: Vec<NumberBuffer>,
    /// Kept from the last route that did not need its own.
    spare_filters: Option<Box<ManyFilters>>,
    /// The subject of the cache's copy of the message in hand.
    copy_subject: Vec<u8>,
    shown_subject: Vec<u8>,
}

impl Delivery {
    pub fn new(settings: Settings) -> Self {
        let (subscriptions, sampler, uplink, exported, misses, scratch, numbers, spare_filters, copy_subject) =
            Default::default();
        let (clients, random) = (Clients::new(settings), fastrand::Rng::with_seed(0));
        Self {
            clients,
            subscriptions,
            sampler,
            uplink,
            exported,
            hubs: Hubs::default(),
            role: Role::Alone,
            random,
            misses,
            scratch,
            numbers,
            spare_filters,
            copy_subject,
            shown_subject: Vec::new(),
        }
    }

    /// Sends to anyone but the client `except`.
    #[inline]
    fn fanout(&mut self, except: Option<ClientId>) -> Fanout<'_> {
        let Self { subscriptions, clients, scratch, random, hubs, .. } = self;
        let listed_queues = &hubs.addressing.queues;
        Fanout { subscriptions, clients, scratch, random, except, listed_queues, offers: 0 }
    }

    /// Works out who wants a route's subject.
    #[inline(never)]
    fn match_filters(&mut self, route: &Route<BoundRoute>) -> MatchedFilters {
        let (subject, mut many) = (route.subject(), self.spare_filters.take().unwrap_or_default());
        self.misses += 1;
        many.groups.clear();
        many.copy_groups.clear();
        many.hubs.clear();
        self.subscriptions.for_each_match(subject, |group| many.groups.push(group));
        self.hubs.match_subject(
            subject,
            self.clients.settings.largest_message(),
            &mut many.groups,
            &mut many.hubs,
        );
        if route.is_cached() {
            self.subscriptions.for_each_copy_match(subject, |group| many.copy_groups.push(group));
        }
        (many.probe, many.is_exported) = (self.sampler.probe(subject), is_selected(&self.exported, subject));
        many.is_consumed = route.is_consumed();
        let width = many.groups.iter().map(|&group| self.subscriptions.groups[group as usize].plain.len());
        route.delivery_steps.set(width.sum::<usize>() as u32);
        if many.summary() == MatchedFilters::Unknown {
            // Too many to remember, but they serve for this message.
            route.attachment.many.set(Some(many));
            route.attachment.matched.set(MatchedFilters::Many);
        } else {
            self.remember(route, many);
        }
        route.attachment.matched.get()
    }

    fn remember(&mut self, route: &Route<BoundRoute>, mut many: Box<ManyFilters>) {
        route.attachment.matched.set(many.summary());
        if route.attachment.matched.get() == MatchedFilters::Many {
            // The lists may have grown for another subject.
            [&mut many.groups, &mut many.copy_groups].into_iter().for_each(Vec::shrink_to_fit);
            route.attachment.many.set(Some(many));
        } else {
            self.spare_filters = Some(many);
        }
    }

    /// Delivers one message to all that `route` has matched, and says whether a subscriber to its subject took it.
    #[inline(never)]
    fn deliver(
        &mut self,
        route: &Route<BoundRoute>,
        message: &Message<'_>,
        except: Option<ClientId>,
        cause: ExportCause<'_>,
    ) -> bool {
        let (mut fanout, many) = (self.fanout(except), route.attachment.many.take());
        let mut is_taken = match (&many, route.attachment.matched.get()) {
            (Some(many), _) => fanout.send_to_groups(message, &many.groups),
            (None, MatchedFilters::One(group)) => fanout.send_to_groups(message, &[group]),
            (None, _) => false,
        };
        let mut steps = fanout.offers;
        if let Some(mut many) = many {
            is_taken |= !many.hubs.is_empty() && self.deliver_to_hubs(message, &many.hubs, except, cause);
            steps += self.deliver_to_taps(
                &Message { subject: route.subject(), ..*message },
                &mut many,
                except,
                cause,
            );
            self.remember(route, many);
        }
        route.delivery_steps.set(steps);
        is_taken
    }

    /// Delivers a stream's message, which is routed by its consumer's subject and shown under its own.
    pub fn deliver_stored(
        &mut self,
        route: &Route<BoundRoute>,
        message: &Message<'_>,
        hub: Option<ClientId>,
    ) {
        let mut subject = std::mem::take(&mut self.shown_subject);
        subject.clone_from(&self.hubs.addressing.stored_subject);
        self.deliver(route, &Message { subject: &subject, ..*message }, hub, ExportCause::Original);
        self.shown_subject = subject;
    }

    /// Gives the offers that it made.
    fn deliver_to_taps(
        &mut self,
        message: &Message<'_>,
        many: &mut ManyFilters,
        except: Option<ClientId>,
        cause: ExportCause<'_>,
    ) -> u32 {
        // What a hub sent may have come from the very cluster that exports go to.
        if let (true, Some(uplink)) = (many.is_exported, &mut self.uplink)
            && !self.clients.is_hub(except)
            && (matches!(cause, ExportCause::Original) || self.role.speaks(self.clients.now_ms))
        {
            uplink.export(*message, cause);
        }
        many.probe.take_if(|probe| {
            !self.sampler.take(probe, message.subject, message.payload, self.clients.now_ms)
        });
        self.deliver_copy(message, &many.copy_groups, except)
    }

    /// Tells the subscribers under `$LVC.` of a cached message that is not itself delivered.
    pub fn deliver_copy_alone(&mut self, message: &Message<'_>) {
        let mut many = self.spare_filters.take().unwrap_or_default();
        many.copy_groups.clear();
        self.subscriptions.for_each_copy_match(message.subject, |group| many.copy_groups.push(group));
        self.deliver_copy(message, &many.copy_groups, None);
        self.spare_filters = Some(many);
    }

    /// Gives the offers that it made.
    #[inline]
    fn deliver_copy(&mut self, message: &Message<'_>, groups: &[u32], except: Option<ClientId>) -> u32 {
        if groups.is_empty() {
            return 0;
        }
        let mut subject = std::mem::take(&mut self.copy_subject);
        CACHE_PREFIX.clone_into(&mut subject);
        subject.extend_from_slice(message.subject);
        let mut fanout = self.fanout(except);
        // A copy has only the payload, like the cached values that came before it.
        fanout.send_to_groups(&Message::plain(&subject, message.payload), groups);
        let offers = fanout.offers;
        self.copy_subject = subject;
        offers
    }

    /// Tells `requester`, on one of its own plain subscriptions to `reply`, that nobody took its request.
    #[inline(never)]
    pub fn report_no_responders(&mut self, requester: ClientId, reply: &[u8]) {
        if !is_routable(reply) {
            return;
        }
        let (subscriptions, mut keys) = (&self.subscriptions, Vec::new());
        subscriptions.for_each_match(reply, |group| {
            let plain = subscriptions.groups[group as usize].plain.iter().copied();
            keys.extend(plain.filter(|&key| subscriptions.all[key].client == requester));
        });
        let status = no_responders(reply);
        keys.into_iter().any(|key| self.fanout(None).send_to_one(&status, key));
    }
}
