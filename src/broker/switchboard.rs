//! Hands each message to its subscribers, whether a client or a rule published it.
//!
//! Delivery never adds or removes a subscription: one that reaches its limit is passed over, and
//! waits in `spent` until the broker is between messages.

use jackfield_limits::{CACHE_BYTES, CACHE_SUBJECTS};
use jackfield_runtime_abi::Question;
use tracing::{info, warn};

use super::audience::{Audience, CachedRoute};
use super::cache::{self, Cache};
use super::clients::Clients;
use super::fanout::{Recipients, Siding};
use super::message::{Message, PUNCTUATION, Train};
use super::request::Request;
use super::subscriptions::Subscriptions;
use super::{ClientId, Settings, Uplink};
use crate::engine::{Firing, Inbound, Incident, Outlet};
use crate::subject::is_routable;

const NO_RESPONDERS: &[u8] = b"NATS/1.0 503\r\n\r\n";

pub struct Switchboard {
    pub(super) clients: Clients,
    pub(super) subscriptions: Subscriptions,
    pub(super) cache: Cache,
    pub(super) request: Request,
    pub(super) rule_failures: u64,
    /// A rough measure of the work of wide deliveries, like the engine's of rules.
    pub(super) steps: u64,
    /// Seeded alike on every run, so that a simulation repeats.
    pub(super) random: fastrand::Rng,
    pub(super) uplink: Option<Box<dyn Uplink>>,
    /// The rule that an import was last given to.
    importer: usize,
    spent: Vec<usize>,
    siding: Siding,
    /// The queues that match the message in hand, as a topic and an index among its queues.
    queues: Vec<(usize, usize)>,
    /// The subject of the cache's copy of the message in hand.
    copy_subject: Vec<u8>,
}

impl Switchboard {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            clients: Clients::new(settings),
            subscriptions: Subscriptions::default(),
            cache: Cache::default(),
            request: Request::default(),
            rule_failures: 0,
            steps: 0,
            random: fastrand::Rng::with_seed(0),
            uplink: None,
            importer: 0,
            spent: Vec::new(),
            siding: Siding::default(),
            queues: Vec::new(),
            copy_subject: Vec::new(),
        }
    }

    /// Delivers to every plain subscription and one member of each queue group, but never to the
    /// client `except`, and then to the cache. Says whether a subscriber took the message itself.
    #[inline(always)]
    pub(super) fn deliver(
        &mut self,
        message: &Message<'_>,
        audience: &mut Audience,
        except: Option<ClientId>,
    ) -> bool {
        let topics = self.subscriptions.matching(message.subject, audience);
        let taken = self.deliver_to_topics(message, topics, except);
        if audience.has_onlookers() {
            self.deliver_to_onlookers(message, audience, except);
        }
        taken
    }

    /// As [`Self::deliver`] for each message, when `topic` is all the audience that they have, and has no queue.
    #[inline(never)]
    pub(super) fn deliver_train(&mut self, train: &Train<'_, '_>, topic: u32, except: Option<ClientId>) {
        let Subscriptions { all, topics, .. } = &mut self.subscriptions;
        let plain = &topics[topic as usize].plain;
        let is_sent = train.messages.len() > 1
            && Recipients::new(all, &mut self.clients, &mut self.spent).send_train(
                train,
                plain,
                except,
                &mut self.siding,
            );
        if !is_sent {
            train.messages.iter().for_each(|message| _ = self.deliver_to_topics(message, &[topic], except));
        }
    }

    #[inline(never)]
    fn deliver_to_onlookers(
        &mut self,
        message: &Message<'_>,
        audience: &mut Audience,
        except: Option<ClientId>,
    ) {
        let Audience::Many(many) = audience else { return };
        if let (true, Some(uplink)) = (many.is_exported, &mut self.uplink) {
            let Message { subject, headers, payload, .. } = *message;
            uplink.export(Inbound { subject, payload, headers }, self.importer);
        }
        if let Some(route) = &mut many.cached {
            self.deliver_to_cache(message, route, except);
        }
        let (sampler, now_ms) = (&mut self.subscriptions.sampler, self.clients.now_ms);
        let is_sampled = |probe| sampler.take(probe, message.subject, message.payload, now_ms);
        let is_probe_spent = many.probe.as_mut().map(is_sampled) == Some(false);
        if many.is_crowd() {
            self.steps += many.count() as u64;
            *audience = Audience::Unknown;
        } else if is_probe_spent {
            audience.drop_probe();
        }
    }

    /// A copy has only the payload, like the cached values that came before it.
    fn deliver_to_cache(&mut self, message: &Message<'_>, route: &mut CachedRoute, except: Option<ClientId>) {
        let Message { subject, payload, .. } = *message;
        self.store(&mut route.slot, subject, payload);
        if !route.topics.is_empty() {
            self.with_copy(subject, payload, |board, copy| {
                _ = board.deliver_to_topics(copy, &route.topics, except)
            });
        }
    }

    pub(super) fn store(&mut self, slot: &mut Option<u32>, subject: &[u8], payload: &[u8]) {
        if self.cache.store(slot, subject, payload) {
            return;
        }
        self.clients.counters.cache_drops += 1;
        let (count, subject, mebibytes) =
            (self.clients.counters.cache_drops, subject.escape_ascii(), CACHE_BYTES >> 20);
        if count.is_power_of_two() {
            warn!(
                "the cache holds {CACHE_SUBJECTS} subjects and {mebibytes} MiB, and had no room for \"{subject}\" \
                 ({count} so far); narrow the `lvc` filters"
            );
        }
    }

    /// Gives a new subscription the cached values that it asks for, if it is under `$LVC.`.
    pub(super) fn replay(&mut self, key: usize) {
        let Some(originals) = self.subscriptions.filter(key).strip_prefix(cache::PREFIX) else { return };
        for value in self.cache.matching(&originals) {
            self.with_copy(&value.subject, &value.payload, |board, copy| {
                let subscription = &board.subscriptions.all[key];
                let size = copy.subject.len() + subscription.sid.len() + copy.size() + PUNCTUATION;
                board.clients.allow_for_replay(subscription.client, size);
                Recipients::new(&mut board.subscriptions.all, &mut board.clients, &mut board.spent)
                    .offer(copy, key, None);
            });
        }
    }

    fn with_copy(&mut self, original: &[u8], payload: &[u8], send: impl FnOnce(&mut Self, &Message<'_>)) {
        let mut subject = std::mem::take(&mut self.copy_subject);
        cache::PREFIX.clone_into(&mut subject);
        subject.extend_from_slice(original);
        send(self, &Message { subject: &subject, payload, ..Message::default() });
        self.copy_subject = subject;
    }

    #[inline(always)]
    fn deliver_to_topics(&mut self, message: &Message<'_>, topics: &[u32], except: Option<ClientId>) -> bool {
        let (mut taken, mut has_queues) = (false, false);
        for &topic in topics {
            let topic = &self.subscriptions.topics[topic as usize];
            has_queues |= !topic.queues.is_empty();
            let mut recipients =
                Recipients::new(&mut self.subscriptions.all, &mut self.clients, &mut self.spent);
            taken |= match topic.plain[..] {
                [] => false,
                [key] => recipients.offer(message, key, except),
                _ => {
                    self.steps += topic.plain.len() as u64;
                    recipients.fan_out(*message, &topic.plain, except)
                }
            };
        }
        if has_queues {
            taken |= self.deliver_to_queues(message, topics, except);
        }
        taken
    }

    /// A group is known by its name alone, so its members may be spread over several topics.
    #[inline(never)]
    fn deliver_to_queues(
        &mut self,
        message: &Message<'_>,
        matching: &[u32],
        except: Option<ClientId>,
    ) -> bool {
        let Subscriptions { all, topics, .. } = &mut self.subscriptions;
        let queue = |&(topic, index): &(usize, usize)| &topics[topic].queues[index];
        self.queues.clear();
        for topic in matching.iter().map(|&topic| topic as usize) {
            self.queues.extend((0..topics[topic].queues.len()).map(|index| (topic, index)));
        }
        self.queues.sort_unstable_by_key(|place| &queue(place).name);

        let mut taken = false;
        for group in self.queues.chunk_by(|a, b| queue(a).name == queue(b).name) {
            let members = || group.iter().flat_map(|place| &queue(place).members);
            let first =
                self.random.usize(..group.iter().map(|place| queue(place).members.len()).sum::<usize>());
            let mut recipients = Recipients::new(all, &mut self.clients, &mut self.spent);
            taken |= members().skip(first).chain(members().take(first)).any(|&key| {
                self.steps += 1;
                recipients.offer(message, key, except)
            });
        }
        taken
    }

    /// Tells `requester`, on one of its own plain subscriptions to `reply`, that nobody took its request.
    #[inline(never)]
    pub(super) fn report_no_responders(&mut self, requester: ClientId, reply: &[u8]) {
        if !is_routable(reply) {
            return;
        }
        let status = Message { subject: reply, headers: NO_RESPONDERS, ..Message::default() };
        for &topic in self.subscriptions.matching(reply, &mut Audience::default()) {
            for &key in &self.subscriptions.topics[topic as usize].plain {
                let all = &mut self.subscriptions.all;
                if all[key].client == requester
                    && Recipients::new(all, &mut self.clients, &mut self.spent).offer(&status, key, None)
                {
                    return;
                }
            }
        }
    }

    pub(super) fn remove_spent(&mut self) {
        self.spent.drain(..).for_each(|key| self.subscriptions.remove(key));
    }
}

impl Outlet for Switchboard {
    type Audience = Audience;
    const ANSWERS: bool = true;

    #[inline]
    fn listens(&mut self, subject: &[u8], audience: &mut Audience) -> bool {
        !self.subscriptions.matching(subject, audience).is_empty() || audience.has_onlookers()
    }

    fn emit(&mut self, subject: &[u8], audience: &mut Audience, payload: &[u8]) {
        self.request.note_emission(subject);
        self.deliver(&Message { subject, payload, ..Message::default() }, audience, None);
    }

    fn note_importer(&mut self, rule: usize) {
        self.importer = rule;
    }

    fn note_firing(&mut self, firing: Option<Firing<'_>>) {
        self.uplink.iter_mut().for_each(|uplink| uplink.note_firing(firing));
    }

    fn max_payload(&self) -> usize {
        self.clients.settings.max_payload
    }

    fn answer(&mut self, question: Question<'_>) -> Option<&[u8]> {
        match question {
            Question::ReplySubject => self.request.reply_subject(&mut self.clients),
            Question::LastValue(subject) => self.cache.get(subject).map(|value| &value.payload[..]),
        }
    }

    fn report(&mut self, incident: &Incident<'_>) {
        self.rule_failures += u64::from(incident.is_error() && !incident.is_disagreement());
        if incident.is_print() {
            info!(name: "verbatim", "{incident}");
        } else if incident.is_worth_logging() {
            warn!("{incident}");
        }
    }
}
