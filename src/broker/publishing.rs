//! The one way in for a client's messages: each is admitted and routed, the engine runs the batch, and its log
//! is delivered.

use std::sync::Arc;

use arrayvec::ArrayVec;
use jackfield_limits::{BATCH_MESSAGES, UNWATCHED_STEPS};
use jackfield_runtime_abi::Source;
use tracing::warn;

use super::Broker;
use super::access::Account;
use super::clients::client::ClientId;
use super::clients::counters::Flow;
use super::clients::encoder::Control;
use super::clients::profile::Options;
use super::delivery::drain::{Drain, Failures, Replies, Sender};
use super::delivery::route::Policy;
use super::errors::Refusal;
use super::hubs::link::is_reserved_reply;
use crate::engine::{Batch, Reach, RouteHint, RouteId, Routed};
use crate::message::{Message, Qos};
use crate::subject::{CACHE_PREFIX, STATS_PREFIX, is_literal};

/// Who is publishing. It is good for one turn.
pub struct Publisher {
    /// None for an HTTP request or a will.
    client: Option<ClientId>,
    account: Arc<Account>,
    options: Options,
    policy: Policy,
    may_run_rules: bool,
    is_hub: bool,
    /// Whether its reply subjects may reach a hub, which would trust them.
    screens_replies: bool,
    /// Whether its messages are kept in the cache, as MQTT's retained ones are.
    pub retains: bool,
}

impl Publisher {
    pub(super) fn without_client(account: Arc<Account>) -> Self {
        Self::new(None, account, Options::default(), true)
    }

    fn new(client: Option<ClientId>, account: Arc<Account>, options: Options, may_run_rules: bool) -> Self {
        Self {
            client,
            policy: Policy::new(&account, options.pedantic),
            account,
            options,
            may_run_rules,
            is_hub: false,
            screens_replies: false,
            retains: false,
        }
    }

    /// Whether more must be decided before a rule sees `message`.
    #[inline]
    fn is_restricted(&self, message: &Message<'_>) -> bool {
        !self.may_run_rules || !message.reply.is_empty()
    }

    fn requester(&self) -> Option<ClientId> {
        self.client.filter(|_| self.options.no_responders)
    }
}

#[derive(Default)]
pub struct Published {
    /// How many of the messages were dealt with, in whatever way.
    pub taken: usize,
    /// Why the last one to be refused was. A client has been told.
    pub refusal: Option<Refusal>,
    pub has_rule_failed: bool,
}

/// What becomes of one publish.
enum Admission {
    To(Routed),
    /// It must wait: to be first in a batch, since deciding would change something, or for a turn that may run rules.
    Undecided,
    Refused(Refusal),
    DroppedByMapping,
    /// Its subject has an empty token.
    Unroutable,
}

impl Broker {
    /// None unless the client has logged in.
    pub fn publisher(&self, id: ClientId, may_run_rules: bool) -> Option<Publisher> {
        let client = &self.delivery.clients[id];
        let publisher = Publisher::new(Some(id), client.account.clone()?, client.options, may_run_rules);
        let (is_hub, has_hubs) = (client.is_hub(), !self.delivery.hubs.all.is_empty());
        Some(Publisher { is_hub, screens_replies: has_hubs && !is_hub, ..publisher })
    }

    /// Takes messages in order, until they have made much work. If the publisher may not run rules, it also stops
    /// before one that could, and so may take none.
    #[inline(never)]
    pub fn publish(&mut self, publisher: &Publisher, messages: &[Message<'_>]) -> Published {
        let messages = &messages[..messages.len().min(BATCH_MESSAGES)];
        self.engine.routes_mut().trim();
        let mut hints = ArrayVec::<_, BATCH_MESSAGES>::new();
        if !self.engine.routes().are_few() {
            hints.extend(std::iter::repeat_n(RouteHint::NONE, messages.len()));
            self.engine.prefetch(messages, &mut hints);
        }

        let (mut published, last_step) = (Published::default(), self.steps() + UNWATCHED_STEPS);
        while published.taken < messages.len() && self.steps() <= last_step {
            let first = published.taken;
            // An acknowledgement comes between the deliveries of one message and those of the next.
            let end = if publisher.options.verbose || publisher.retains { first + 1 } else { messages.len() };
            let hints = hints.get(first..end).unwrap_or_default();
            match self.publish_batch(publisher, &messages[first..end], hints, &mut published) {
                0 => break,
                taken => published.taken += taken,
            }
        }
        published
    }

    /// Runs the messages that have routes, up to the first that has none. If that is the very first, deals with it.
    #[inline]
    fn publish_batch(
        &mut self,
        publisher: &Publisher,
        messages: &[Message<'_>],
        hints: &[RouteHint],
        published: &mut Published,
    ) -> usize {
        let (mut routed, policy) = (ArrayVec::<Routed, BATCH_MESSAGES>::new(), publisher.policy);
        // Most often nobody subscribes to a feed that rules condition. Delivery then need not look at its routes again.
        if publisher.may_run_rules {
            self.engine.routes_mut().route_known(messages, hints, &mut routed, move |route, message| {
                route.attachment.admits_unmapped(policy)
                    && route.attachment.is_unwanted()
                    && message.reply.is_empty()
            });
        }
        let unwanted = routed.len();
        while let first = routed.len()
            && first < messages.len()
        {
            self.route_known(
                publisher,
                &messages[first..],
                hints.get(first..).unwrap_or_default(),
                &mut routed,
            );
            let Some(message) = messages.get(routed.len()) else { break };
            match self.route_publish(publisher, message, hints.get(routed.len()).copied(), routed.is_empty())
            {
                Admission::To(next) => routed.push(next),
                other if routed.is_empty() => return self.dispose(publisher, message, other, published),
                _ => break,
            }
        }
        self.acknowledge_publish(publisher);
        let (mut reach, mut replies) =
            (Reach::Everyone, publisher.requester().map_or(Replies::Unwatched, Replies::Awaited));
        if publisher.is_hub {
            let hubs = &self.delivery.hubs;
            reach = if hubs.has_local_rules { Reach::NotLocalRules } else { reach };
            replies = if hubs.addressing.stored_subject.is_empty() { replies } else { Replies::OfStream };
        }
        let batch = Batch { messages, routed: &routed, source: &Source::CLIENT, reach };
        let sender =
            Sender { except: publisher.client.filter(|_| !publisher.options.echo), replies, unwanted };
        let (taken, failures) = if publisher.retains {
            self.run_retained(&batch, sender)
        } else {
            self.run_batch(&batch, sender)
        };
        self.count_inbound(publisher, &messages[..taken]);
        published.has_rule_failed |= failures.errors > 0;
        taken
    }

    /// Routes the first messages, while their routes remember taking them as they are from such a publisher.
    #[inline(never)]
    fn route_known(
        &mut self,
        publisher: &Publisher,
        messages: &[Message<'_>],
        hints: &[RouteHint],
        routed: &mut ArrayVec<Routed, BATCH_MESSAGES>,
    ) {
        let Publisher { policy, may_run_rules, screens_replies, .. } = *publisher;
        // `Publisher::is_restricted`, in one test.
        let shortest_restricted_reply = usize::from(may_run_rules);
        self.engine.routes_mut().route_known(messages, hints, routed, move |route, message| {
            route.attachment.admits_unmapped(policy)
                && (message.reply.len() < shortest_restricted_reply || !route.has_rules() && !screens_replies)
        });
    }

    /// Has the engine run the batch, and delivers its log. Gives how many messages it took.
    pub(super) fn run_batch(&mut self, batch: &Batch<'_>, sender: Sender) -> (usize, Failures) {
        let mut drain = Drain::new(&mut self.delivery, sender);
        let (taken, emissions) = self.engine.run(batch, &mut drain);
        (taken, drain.finish(&emissions))
    }

    /// The same for one message, which is also retained unless a rule consumes it.
    #[inline(never)]
    fn run_retained(&mut self, batch: &Batch<'_>, sender: Sender) -> (usize, Failures) {
        let (route, drops) = (&self.engine.routes()[batch.routed[0].route], self.engine.cache().drops());
        let (subject, is_cached, is_consumed) =
            (route.subject().to_vec(), route.is_cached(), route.is_consumed());
        let (payload, qos) = (batch.messages[0].payload, Qos::of(&batch.messages[0]));
        if !is_cached && !is_consumed {
            self.engine.retain(&subject, payload, qos);
            self.delivery.deliver_copy_alone(&Message::plain(&subject, payload));
            if self.engine.cache().drops() > drops && (drops + 1).is_power_of_two() {
                warn!(
                    "The cache has no room for the retained message on \"{}\" ({} so far)",
                    subject.escape_ascii(),
                    drops + 1
                );
            }
        }
        let outcome = self.run_batch(batch, sender);
        // The engine has cached it as it does any other, and a rule may have replaced it since.
        if is_cached
            && !is_consumed
            && self.engine.cache().get(&subject).is_some_and(|value| value.payload == payload)
        {
            self.engine.retain(&subject, payload, qos);
        }
        outcome
    }

    /// Decides on a message whose route is new, or does not simply take it as it is.
    #[inline(never)]
    fn route_publish(
        &mut self,
        publisher: &Publisher,
        message: &Message<'_>,
        hint: Option<RouteHint>,
        is_first: bool,
    ) -> Admission {
        if publisher.screens_replies && is_reserved_reply(message.reply) {
            return Admission::Refused(Refusal::may_not_ask_reply(message.reply));
        }
        let routes = self.engine.routes_mut();
        let source = match hint {
            Some(hint) => routes.resolve_from(hint, message.subject),
            None => routes.resolve(message.subject),
        };
        let admission = match source.and_then(|source| self.follow_bound_route(source, publisher.policy)) {
            Some(next) => Admission::To(next),
            None => self.admit_publish(publisher, message.subject, source, is_first),
        };
        match admission {
            Admission::To(next)
                if publisher.is_restricted(message) && self.engine.routes()[next.route].has_rules() =>
            {
                if !publisher.may_run_rules {
                    return Admission::Undecided;
                }
                // Rules publish with no user's permissions. So they see only a reply subject that the requester
                // may read, or it could aim them at any other.
                let withholds_reply = !publisher.account.permissions.may_read(message.reply, None);
                Admission::To(Routed { withholds_reply, ..next })
            }
            _ => admission,
        }
    }

    /// Where a message goes, if the route of its own subject remembers admitting such a publisher.
    #[inline]
    fn follow_bound_route(&mut self, source: RouteId, policy: Policy) -> Option<Routed> {
        let routes = self.engine.routes_mut();
        let bound = &routes[source].attachment;
        if bound.admits_unmapped(policy) {
            return Some(Routed::to(source));
        }
        let mapped = bound.mapping_for(policy)?;
        Some(Routed { is_mapped: true, ..Routed::to(routes.follow(mapped)?.id) })
    }

    /// Maps a subject and checks the result, as nats-server does. If the same would come of the next such message,
    /// the `source` route remembers it.
    ///
    /// The engine may stop short of any message but the first, which will then be admitted again. So only for the
    /// first may this pick among weighted mappings or spend an answer.
    #[inline(never)]
    fn admit_publish(
        &mut self,
        publisher: &Publisher,
        subject: &[u8],
        source: Option<RouteId>,
        is_first: bool,
    ) -> Admission {
        if publisher.options.pedantic && !is_literal(subject) {
            return Admission::Refused(Refusal::InvalidPublishSubject);
        }
        let is_sure_to_run = is_first && publisher.may_run_rules;
        let as_sent = subject;
        let (mapping, mut subject) = (self.mappings.find(subject), subject);
        let is_random = mapping.is_some_and(|mapping| mapping.is_random());
        if let Some(mapping) = mapping {
            if is_random && !is_sure_to_run {
                return Admission::Undecided;
            }
            match mapping.apply(subject, &mut self.delivery.random, &mut self.mapped_subject) {
                Some(mapped) => subject = mapped,
                None => return Admission::DroppedByMapping,
            }
        }
        if let Some(refusal) = reserved(subject, self.refuses_publishes) {
            return Admission::Refused(refusal);
        }
        // `deny_imports` names subjects as the hub knows them.
        let is_permitted =
            publisher.account.permissions.may_publish(if publisher.is_hub { as_sent } else { subject });
        if !is_permitted && !is_sure_to_run {
            return Admission::Undecided;
        }
        if !is_permitted
            && !publisher.client.is_some_and(|id| self.delivery.clients.spend_answer(id, subject))
        {
            return Admission::Refused(Refusal::may_not_publish(subject));
        }
        let (routes, is_mapped) = (self.engine.routes_mut(), mapping.is_some());
        let route = if is_mapped { routes.resolve(subject) } else { source };
        let Some((source, route)) = source.zip(route) else { return Admission::Unroutable };
        if is_permitted && !is_random {
            let mapped_to = is_mapped.then(|| routes.handle(route));
            routes[source].attachment.admit(publisher.policy, mapped_to);
        }
        Admission::To(Routed { is_mapped, ..Routed::to(route) })
    }

    /// Counts and answers a message that has no route. Gives 1, or 0 if it must wait.
    #[cold]
    fn dispose(
        &mut self,
        publisher: &Publisher,
        message: &Message<'_>,
        admission: Admission,
        published: &mut Published,
    ) -> usize {
        match admission {
            Admission::To(_) | Admission::Undecided => return 0,
            Admission::Refused(refusal) => {
                self.delivery.clients.counters.refused += 1;
                self.delivery.clients.refuse(publisher.client, &refusal);
                published.refusal = Some(refusal);
            }
            Admission::DroppedByMapping => {
                self.delivery.clients.counters.mapping_drops += 1;
                self.acknowledge_publish(publisher);
            }
            Admission::Unroutable => {
                self.delivery.clients.counters.unroutable += 1;
                self.acknowledge_publish(publisher);
                self.count_inbound(publisher, std::slice::from_ref(message));
                if let Some(requester) = publisher.requester() {
                    self.delivery.report_no_responders(requester, message.reply);
                }
            }
        }
        1
    }

    #[inline]
    fn acknowledge_publish(&mut self, publisher: &Publisher) {
        if let (true, Some(id)) = (publisher.options.verbose, publisher.client) {
            self.delivery.clients.send(id, Control::Acknowledgement);
        }
    }

    #[inline]
    fn count_inbound(&mut self, publisher: &Publisher, messages: &[Message<'_>]) {
        let flow = Flow {
            messages: messages.len() as u64,
            bytes: messages.iter().map(|each| each.size() as u64).sum(),
        };
        self.delivery.clients.counters.traffic.inbound.add(flow);
        if let Some(id) = publisher.client {
            self.delivery.clients[id].traffic.inbound.add(flow);
        }
    }
}

/// Refuses the subjects that belong to the server, which are all of them under an import without `:local-publish`.
fn reserved(subject: &[u8], refuses_publishes: bool) -> Option<Refusal> {
    if subject.starts_with(CACHE_PREFIX) {
        Some(Refusal::CacheReadOnly)
    } else if subject.starts_with(STATS_PREFIX) {
        Some(Refusal::StatsReadOnly)
    } else {
        refuses_publishes.then_some(Refusal::PublishDisabled)
    }
}
