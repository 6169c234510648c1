//! What each client may be sent, worked out as simply as possible.
//!
//! Each client has a list of what it is owed, in order. A frame must be the first thing on it, apart from messages
//! that another member of a queue may have taken, and from the same message for its other subscriptions.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use super::Scenario;
use super::client::Frame;
use super::hub::{Hub, Interests, PLAIN_SID, sid_of};
use super::operations::{Kind, Message, Operation, Options, QUEUES};
use super::rules::{Emission, Rules};
use crate::broker::ClientId;
use crate::engine::Now;
use crate::message::Qos;

/// More than a frame has besides its headers and payload, and more than INFO.
const FRAMING_BYTES: usize = 64;
const GREETING_BYTES: usize = 1024;
/// More than a hub is sent about interest in one simulation.
const INTEREST_BYTES: usize = 8192;

struct Subscription {
    filter: &'static str,
    queue: Option<&'static str>,
    delivered: u64,
    limit: u64,
}

/// One message for one queue group.
#[derive(Default)]
struct Claim {
    is_taken: Cell<bool>,
    /// It may have gone to a member that left without reading it.
    is_excused: Cell<bool>,
}

struct OwedMessage {
    moment: u64,
    /// A sid and a message, or none for a PONG.
    delivery: Option<(u32, Rc<Message>)>,
    claim: Option<Rc<Claim>>,
}

#[derive(Default)]
struct Peer {
    options: Option<Options>,
    subscriptions: BTreeMap<u32, Subscription>,
    debts: VecDeque<OwedMessage>,
    is_closed: bool,
    hub: Option<Hub>,
}

pub struct Model {
    pub rules: Rules,
    peers: BTreeMap<ClientId, Peer>,
    claims: Vec<(Rc<Message>, Rc<Claim>)>,
    moment: u64,
}

fn matches(filter: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in filter.split('.') {
        match (wanted, tokens.next()) {
            (">", Some(_)) => return true,
            (wanted, Some(token)) if wanted == "*" || wanted == token => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

impl Model {
    pub fn new(rules: Rules) -> Self {
        Self { rules, peers: BTreeMap::new(), claims: Vec::new(), moment: 0 }
    }

    pub fn connect(&mut self, id: ClientId) {
        self.peers.insert(id, Peer::default());
    }

    pub fn link(&mut self, id: ClientId, options: Options) {
        self.peers.insert(id, Peer { options: Some(options), hub: Some(Hub::default()), ..Peer::default() });
    }

    /// The client will be given nothing new.
    pub fn close(&mut self, id: ClientId) {
        let peer = self.peer(id);
        peer.subscriptions.clear();
        peer.hub.iter_mut().for_each(|hub| hub.wanted.clear());
        peer.is_closed = true;
    }

    /// What it has not read is lost.
    pub fn disconnect(&mut self, id: ClientId) {
        let debts = self.peers.remove(&id).unwrap().debts;
        debts.into_iter().filter_map(|debt| debt.claim).for_each(|claim| claim.is_excused.set(true));
    }

    fn peer(&mut self, id: ClientId) -> &mut Peer {
        self.peers.get_mut(&id).unwrap()
    }

    pub fn advance(&mut self, now: Now) {
        let emissions = self.rules.advance(now);
        self.emit(emissions);
    }

    pub fn emit(&mut self, emissions: Vec<Emission>) {
        for (subject, payload) in emissions {
            self.moment += 1;
            self.deliver(&Rc::new(Message { subject, payload, ..Message::default() }), None, &QUEUES);
        }
    }

    pub fn apply(&mut self, id: ClientId, operation: Operation) {
        self.moment += 1;
        let interests = matches!(operation, Operation::Ping).then(|| self.interests()).flatten();
        let (moment, peer) = (self.moment, self.peer(id));
        match operation {
            Operation::Connect(options) => peer.options = Some(options),
            Operation::Subscribe { filter, queue, sid } => {
                peer.subscriptions.entry(sid).or_insert(Subscription {
                    filter,
                    queue,
                    delivered: 0,
                    limit: u64::MAX,
                });
            }
            Operation::Unsubscribe { sid, after } => {
                peer.subscriptions.entry(sid).and_modify(|each| each.limit = after.unwrap_or(0));
                peer.subscriptions.retain(|_, each| each.delivered < each.limit);
            }
            Operation::Ping => {
                peer.debts.push_back(OwedMessage { moment, delivery: None, claim: None });
                peer.hub.iter_mut().for_each(|hub| hub.due.push_back(interests.clone()));
            }
            Operation::Acknowledge(_) => {}
            Operation::Publish(message) => self.publish(id, &message, &QUEUES),
            Operation::Forward(message, queues) => self.publish(id, &message, queues),
            Operation::Interest { filter, queue, is_wanted } => {
                let (wanted, key) = (&mut peer.hub.as_mut().unwrap().wanted, (filter, queue));
                _ = if is_wanted { wanted.insert(key) } else { wanted.remove(&key) };
            }
        }
    }

    /// What a hub must be asked for. A closed client's filters go only when it does, so then it is not certain.
    fn interests(&self) -> Option<Interests> {
        let of_rules = self.rules.in_order().iter().filter_map(|rule| rule.filter()).collect::<Vec<_>>();
        let mut interests: Interests =
            of_rules.into_iter().chain(["$LDS.ID"]).map(|filter| ((filter.into(), None), 1)).collect();
        let devices = self
            .peers
            .values()
            .filter(|peer| matches!(peer.options, Some(Options { kind: Kind::Device(_), .. })));
        let parents = devices
            .flat_map(|peer| peer.subscriptions.values())
            .filter_map(|each| each.filter.strip_suffix(".>"));
        interests.extend(parents.map(|filter| ((filter.into(), None), 1)));
        for each in self.peers.values().flat_map(|peer| peer.subscriptions.values()) {
            let members = interests.entry((each.filter.into(), each.queue.map(Into::into))).or_default();
            *members = if each.queue.is_some() { *members + 1 } else { 1 };
        }
        self.peers.values().all(|peer| !peer.is_closed).then_some(interests)
    }

    fn publish(&mut self, id: ClientId, message: &Rc<Message>, queues: &[&str]) {
        let except = Some(id).filter(|_| !self.peer(id).options.unwrap().echo);
        self.deliver(message, except, queues);
        let emissions = self.rules.on_message(&message.subject, &message.payload);
        self.emit(emissions);
    }

    /// Of the queue groups, only `queues` get it.
    fn deliver(&mut self, message: &Rc<Message>, except: Option<ClientId>, queues: &[&str]) {
        let mut claims = BTreeMap::<_, Rc<Claim>>::new();
        for (_, peer) in self.peers.iter_mut().filter(|(id, _)| Some(**id) != except) {
            let wants = |each: &Subscription| {
                matches(each.filter, &message.subject)
                    && each.queue.is_none_or(|queue| queues.contains(&queue))
            };
            for (&sid, each) in peer.subscriptions.iter_mut().filter(|(_, each)| wants(each)) {
                let claim = each.queue.map(|queue| Rc::clone(claims.entry(queue).or_default()));
                peer.debts.push_back(OwedMessage {
                    moment: self.moment,
                    delivery: Some((sid, Rc::clone(message))),
                    claim,
                });
                each.delivered += 1;
            }
            peer.subscriptions.retain(|_, each| each.delivered < each.limit);
        }
        for (_, Peer { hub, debts, .. }) in self.peers.iter_mut().filter(|(id, _)| Some(**id) != except) {
            let wanted = hub
                .iter()
                .flat_map(|hub| &hub.wanted)
                .filter(|(filter, _)| matches(filter, &message.subject));
            for queue in wanted.map(|&(_, queue)| queue).collect::<BTreeSet<_>>() {
                // A member here comes first, unless this very message closes it.
                let claim = queue.and_then(|queue| claims.get(queue)).cloned();
                let delivery = Some((queue.map_or(PLAIN_SID, sid_of), Rc::clone(message)));
                debts.push_back(OwedMessage { moment: self.moment, delivery, claim });
            }
        }
        self.claims.extend(claims.into_values().map(|claim| (Rc::clone(message), claim)));
    }

    /// Checks a frame that a client has read, and says what it is an example of.
    pub fn check(&mut self, id: ClientId, frame: &Frame) -> Option<Scenario> {
        let Some(hub) = &mut self.peer(id).hub else {
            let is_acknowledged = matches!(frame, Frame::Published { needs_acknowledgement: true, .. });
            let is_for_queue = self.pay(id, frame).1;
            return is_for_queue
                .then_some(Scenario::QueueDelivery)
                .or(is_acknowledged.then_some(Scenario::AcknowledgedDelivery));
        };
        match frame {
            Frame::Interest { filter, queue, members } => hub.note_announced(filter, queue, *members),
            Frame::Forwarded { queues, message } if queues.is_empty() => {
                self.pay(id, &Frame::Message { sid: PLAIN_SID, message: message.clone() });
            }
            // One frame serves its plain subscribers too.
            Frame::Forwarded { queues, message } => {
                for queue in queues {
                    let (moment, _) =
                        self.pay(id, &Frame::Message { sid: sid_of(queue), message: message.clone() });
                    self.peer(id).debts.retain(|debt| {
                        debt.moment != moment || !matches!(debt.delivery, Some((PLAIN_SID, _)))
                    });
                }
                return Some(Scenario::QueueAtHub);
            }
            _ => {
                let is_checked = hub.check_at_pong();
                self.pay(id, frame);
                return is_checked.then_some(Scenario::InterestAtHub);
            }
        }
        None
    }

    /// Takes a frame off what the client is owed. Says when it was due, and whether it was for a queue.
    fn pay(&mut self, id: ClientId, frame: &Frame) -> (u64, bool) {
        let Peer { debts, options, .. } = self.peer(id);
        let is_paid = |debt: &OwedMessage| match (frame, &debt.delivery) {
            (Frame::Pong, None) => true,
            (Frame::Published { message: got, needs_acknowledgement }, Some((_, owed))) => {
                let is_due = options.unwrap().kind == Kind::Device(Qos::AtLeastOnce)
                    && owed.headers.as_bytes() != Qos::AtMostOnce.headers();
                (&got.subject, &got.payload, *needs_acknowledgement) == (&owed.subject, &owed.payload, is_due)
            }
            (Frame::Message { sid, message: got }, Some((owed_sid, owed))) => {
                let headers = if options.unwrap().headers { owed.headers.as_str() } else { "" };
                (sid, &got.subject, &got.reply, &*got.headers, &got.payload)
                    == (owed_sid, &owed.subject, &owed.reply, headers, &owed.payload)
            }
            _ => false,
        };
        let first = debts.iter().find(|debt| debt.claim.is_none()).map(|debt| &debt.delivery);
        let Some(position) = debts.iter().position(is_paid) else {
            panic!("{id:?} was sent {frame:?}, which is a repeat or not its due; next it is owed {first:?}");
        };
        let paid = debts.remove(position).unwrap();
        while let Some(OwedMessage { delivery, claim, .. }) =
            debts.pop_front_if(|debt| debt.moment < paid.moment)
        {
            assert!(claim.is_some(), "{id:?} was sent {frame:?} before {delivery:?}");
        }
        let Some(claim) = paid.claim else { return (paid.moment, false) };
        assert!(!claim.is_taken.replace(true), "two members of a queue were sent {frame:?}");
        (paid.moment, true)
    }

    /// At least as much as the broker can be holding for the client.
    pub fn bytes_owed(&self, id: ClientId) -> usize {
        let size = |(_, message): &(u32, Rc<Message>)| message.headers.len() + message.payload.len();
        let sizes =
            self.peers[&id].debts.iter().map(|debt| FRAMING_BYTES + debt.delivery.as_ref().map_or(0, size));
        self.peers[&id].hub.as_ref().map_or(GREETING_BYTES, |_| INTEREST_BYTES) + sizes.sum::<usize>()
    }

    /// For a client that has read all its output.
    pub fn check_paid(&mut self, id: ClientId) {
        for OwedMessage { delivery, claim, .. } in self.peer(id).debts.drain(..) {
            assert!(claim.is_some(), "{id:?} was never sent {delivery:?}");
        }
    }

    /// For when every client has gone.
    pub fn check_queues(&self) {
        for (message, claim) in &self.claims {
            assert!(
                claim.is_taken.get() || claim.is_excused.get(),
                "no member of a queue was sent {message:?}"
            );
        }
    }
}
