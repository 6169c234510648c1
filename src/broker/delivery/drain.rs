//! Reading the engine's log in order, for one call of the engine.
//!
//! Messages in a row for the same subscribers are gathered into a *run*, and queued for each of them in one step.

use std::ops::Range;
use std::slice::IterMut;

use arrayvec::ArrayVec;
use jackfield_limits::BATCH_MESSAGES;
use jackfield_runtime_abi::number::NumberBuffer;
use tracing::{info, warn};

use super::Delivery;
use super::fanout::SHARED_PAYLOAD_BYTES;
use super::route::{BoundRoute, MatchedFilters};
use super::uplink::ExportCause;
use crate::broker::clients::client::ClientId;
use crate::engine::{Cause, Content, Emission, Emissions, Event, Flush, Incident, Note, Route};
use crate::message::Message;

/// Stands for the rule in the cause of an original.
const NO_RULE: u32 = u32::MAX;

/// So many originals for the same subscribers are a run of their own, which needs no copy of them.
const LONG_RUN: usize = 16;

/// What the publisher of a batch has asked of delivery.
#[derive(Clone, Copy, Default)]
pub struct Sender {
    /// The publisher, if it wants no echo of its own messages.
    pub except: Option<ClientId>,
    pub replies: Replies,
    /// How many of the first messages routing has found to be wanted by nobody, and to be no requests.
    pub unwanted: usize,
}

/// What it means that a publisher's message has a reply subject.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Replies {
    #[default]
    Unwatched,
    /// This client wants to be told when nobody takes a request.
    Awaited(ClientId),
    /// A hub sends a stream's messages, to be acknowledged there.
    OfStream,
}

#[derive(Default)]
pub struct Failures {
    /// Rules that ended in an error, or had no room for a key.
    pub errors: usize,
    /// For each of those errors that was a `block`, the batch's rule that led to it.
    pub blockers: Vec<usize>,
}

pub struct Drain<'d> {
    delivery: &'d mut Delivery,
    sender: Sender,
    /// The message whose rules are being read, if it is a request that nobody has taken or answered.
    open_request: Option<u16>,
    /// The last message whose reply subject was withheld, so that it counts once.
    withheld: Option<u16>,
    failures: Failures,
}

#[derive(Default)]
struct Run<'m> {
    /// A batch's originals, and as many emissions as there are buffers for numbers.
    messages: ArrayVec<Message<'m>, { 2 * BATCH_MESSAGES + 1 }>,
    /// Their group, and whether they skip the sender.
    recipients: Option<(u32, bool)>,
}

impl<'m> Run<'m> {
    /// Takes the first emissions, while they join it and come before the original at `original`.
    #[inline(never)]
    fn extend<'e: 'm>(
        &mut self,
        emissions: &mut (impl Iterator<Item = Emission<'e, BoundRoute>> + Clone),
        buffers: &mut IterMut<'m, NumberBuffer>,
        original: u16,
    ) {
        let Some((group, false)) = self.recipients else { return };
        let (mut rest, mut room) = (emissions.clone(), std::mem::take(buffers));
        while let mut after = rest.clone()
            && let Some(emission) = after.next().filter(|emission| emission.originals_before() <= original)
            && let Some((route, payload)) = emission.published()
            && route.attachment.matched.get() == MatchedFilters::One(group)
            && payload.is_below(SHARED_PAYLOAD_BYTES)
            && let Some(buffer) = room.next()
        {
            let payload = payload.format(buffer);
            self.messages.push(Message::plain(route.subject(), payload));
            rest = after;
        }
        (*emissions, *buffers) = (rest, room);
    }

    /// What a message's route must have matched for it to join.
    #[inline]
    fn takers(&self, skips_sender: bool) -> Option<MatchedFilters> {
        self.recipients
            .filter(|&(_, skips)| skips == skips_sender)
            .map(|(group, _)| MatchedFilters::One(group))
    }

    #[inline]
    fn takes(&self, matched: MatchedFilters, message: &Message<'_>, skips_sender: bool) -> bool {
        matches!(matched, MatchedFilters::One(group) if self.recipients == Some((group, skips_sender)))
            && message.payload.len() < SHARED_PAYLOAD_BYTES
    }
}

impl<'d> Drain<'d> {
    #[inline]
    pub fn new(delivery: &'d mut Delivery, sender: Sender) -> Self {
        Self { delivery, sender, open_request: None, withheld: None, failures: Failures::default() }
    }

    /// Delivers the last of the log.
    #[inline]
    pub fn finish(mut self, emissions: &Emissions<'_, BoundRoute>) -> Failures {
        if !emissions.is_empty() {
            self.deliver_all(emissions);
        }
        if self.open_request.is_some() {
            self.give_up_request(emissions);
        }
        self.failures
    }

    #[inline(never)]
    fn deliver_all(&mut self, emissions: &Emissions<'_, BoundRoute>) {
        let (mut entries, mut originals) = (emissions.iter(), emissions.originals());
        // Most often the originals of a feed that rules condition are wanted by nobody.
        if self.open_request.is_none() {
            originals.start = (self.sender.unwanted as u16).clamp(originals.start, originals.end);
            let is_unwanted = |(route, original): &(&Route<BoundRoute>, &Message<'_>)| {
                route.attachment.matched.get() == MatchedFilters::Nobody && original.reply.is_empty()
            };
            originals.start +=
                emissions.originals_at(originals.clone()).take_while(is_unwanted).count() as u16;
        }
        let mut numbers = std::mem::take(&mut self.delivery.numbers);
        // One more, so that a batch with one emission for each message is one run.
        numbers.resize_with(BATCH_MESSAGES + 1, NumberBuffer::default);
        let mut is_finished = false;
        while !is_finished {
            let (mut run, mut buffers, mut is_joining) = (Run::default(), numbers.iter_mut(), false);
            loop {
                if self.open_request.is_none() && is_joining {
                    run.extend(&mut entries, &mut buffers, originals.start);
                }
                let Some(buffer) = buffers.next() else { break };
                let Some(emission) = entries.next() else {
                    self.deliver_originals(&mut run, originals.clone(), emissions);
                    is_finished = true;
                    break;
                };
                // Only emissions that come in a row are worth a loop of their own.
                is_joining = originals.start >= emission.originals_before();
                if !is_joining {
                    self.deliver_originals(&mut run, originals.start..emission.originals_before(), emissions);
                    originals.start = emission.originals_before();
                }
                match emission.content() {
                    Content::Published(route, payload) => {
                        self.open_request
                            .take_if(|&mut index| emissions.message(index).reply == route.subject());
                        let Some(matched) = self.wanted(route) else {
                            is_joining = false;
                            continue;
                        };
                        let message = Message::plain(route.subject(), payload.format(buffer));
                        if run.takes(matched, &message, false) {
                            run.messages.push(message);
                        } else {
                            let message = Message::plain(route.subject(), message.payload);
                            self.deliver_outside_run(
                                &mut run,
                                route,
                                message,
                                false,
                                emission.cause(),
                                emissions,
                            );
                        }
                    }
                    Content::PublishedWithHeaders(route, message) => {
                        self.deliver_with_headers(
                            &mut run,
                            route,
                            message.on(route),
                            emission.cause(),
                            emissions,
                        );
                    }
                    Content::Incident(incident) => self.report(incident),
                    Content::Note(note) => self.note(note, emission.cause()),
                }
            }
            self.send_run(&mut run);
        }
        self.delivery.numbers = numbers;
    }

    #[cold]
    fn deliver_with_headers<'m>(
        &mut self,
        run: &mut Run<'m>,
        route: &Route<BoundRoute>,
        message: Message<'m>,
        cause: Cause,
        emissions: &Emissions<'_, BoundRoute>,
    ) {
        self.open_request.take_if(|&mut index| emissions.message(index).reply == message.subject);
        if self.wanted(route).is_some() {
            self.deliver_outside_run(run, route, message, false, cause, emissions);
        }
    }

    #[inline(never)]
    fn deliver_originals<'m>(
        &mut self,
        run: &mut Run<'m>,
        indices: Range<u16>,
        emissions: &Emissions<'m, BoundRoute>,
    ) {
        let (mut next, skips_sender) = (indices.start, self.sender.except.is_some());
        if indices.len() >= LONG_RUN && self.open_request.is_none() {
            next += self.send_long_run(run, indices.clone(), emissions);
        }
        while next < indices.end {
            if self.open_request.is_none() {
                let (joining, before) = (run.takers(skips_sender), run.messages.len());
                let mut unwanted = 0;
                for (route, original) in emissions.originals_at(next..indices.end) {
                    let matched = route.attachment.matched.get();
                    if self.goes_alone(original) {
                        break;
                    } else if Some(matched) == joining && original.payload.len() < SHARED_PAYLOAD_BYTES {
                        run.messages.push(Message { subject: route.subject(), ..*original });
                    } else if matched == MatchedFilters::Nobody {
                        unwanted += 1;
                    } else {
                        break;
                    }
                }
                next += unwanted + (run.messages.len() - before) as u16;
            }
            if next < indices.end {
                self.deliver_original_outside_run(run, next, emissions);
                next += 1;
            }
        }
    }

    /// Sends the first of the originals as they lie in the batch, if many have the same subscribers. Says how many.
    #[inline(never)]
    fn send_long_run(
        &mut self,
        run: &mut Run<'_>,
        indices: Range<u16>,
        emissions: &Emissions<'_, BoundRoute>,
    ) -> u16 {
        let first =
            emissions.originals_at(indices.clone()).next().map(|(route, _)| route.attachment.matched.get());
        let Some(matched @ MatchedFilters::One(group)) = first else { return 0 };
        if self.sender.replies == Replies::OfStream || !self.delivery.subscriptions.takes_runs(group) {
            return 0;
        }
        let steps = self.delivery.subscriptions.groups[group as usize].plain.len() as u32;
        let messages = emissions.originals_while(indices, |route, original| {
            let joins = route.attachment.matched.get() == matched
                && original.payload.len() < SHARED_PAYLOAD_BYTES
                && !self.goes_alone(original);
            joins.then(|| route.delivery_steps.set(steps)).is_some()
        });
        if messages.len() < LONG_RUN {
            return 0;
        }
        self.send_run(run);
        self.delivery.fanout(self.sender.except).send_to_plain(messages, group);
        messages.len() as u16
    }

    #[inline]
    fn goes_alone(&self, original: &Message<'_>) -> bool {
        !original.reply.is_empty() && self.sender.replies != Replies::Unwatched
    }

    #[inline(never)]
    fn deliver_original_outside_run<'m>(
        &mut self,
        run: &mut Run<'m>,
        index: u16,
        emissions: &Emissions<'m, BoundRoute>,
    ) {
        if self.open_request.is_some() {
            self.send_run(run);
            self.give_up_request(emissions);
        }
        let Some((route, original)) = emissions.originals_at(index..index + 1).next() else { return };
        let (message, cause) =
            (Message { subject: route.subject(), ..*original }, Cause::message(index).by_rule(NO_RULE));
        let is_wanted = self.wanted(route).is_some() && !emissions.is_consumed(route);
        if self.sender.replies == Replies::OfStream {
            self.send_run(run);
            is_wanted.then(|| self.delivery.deliver_stored(route, &message, self.sender.except));
        } else if self.goes_alone(original) {
            let is_taken = is_wanted && self.deliver_alone(run, route, &message, true, cause, emissions);
            self.open_request = (!is_taken).then_some(index);
        } else if is_wanted {
            self.deliver_outside_run(run, route, message, self.sender.except.is_some(), cause, emissions);
        }
    }

    /// Who wants the route's messages, unless nobody does.
    #[inline]
    fn wanted(&mut self, route: &Route<BoundRoute>) -> Option<MatchedFilters> {
        let mut matched = route.attachment.matched.get();
        if matched == MatchedFilters::Unknown {
            matched = self.delivery.match_filters(route);
        }
        (matched != MatchedFilters::Nobody).then_some(matched)
    }

    /// Starts another run with the message if its subscribers take runs, or else delivers it alone.
    #[inline(never)]
    fn deliver_outside_run<'m>(
        &mut self,
        run: &mut Run<'m>,
        route: &Route<BoundRoute>,
        message: Message<'m>,
        skips_sender: bool,
        cause: Cause,
        emissions: &Emissions<'_, BoundRoute>,
    ) {
        let matched = route.attachment.matched.get();
        if let MatchedFilters::One(group) = matched
            && run.recipients != Some((group, skips_sender))
        {
            self.send_run(run);
            let subscriptions = &mut self.delivery.subscriptions;
            if subscriptions.takes_runs(group) {
                route.delivery_steps.set(subscriptions.groups[group as usize].plain.len() as u32);
                run.recipients = Some((group, skips_sender));
            }
        }
        if run.takes(matched, &message, skips_sender) {
            run.messages.push(message);
        } else {
            self.deliver_alone(run, route, &message, skips_sender, cause, emissions);
        }
    }

    #[inline]
    fn send_run(&mut self, run: &mut Run<'_>) {
        if let (Some((group, skips_sender)), [_, ..]) = (run.recipients.take(), &run.messages[..]) {
            self.delivery
                .fanout(self.sender.except.filter(|_| skips_sender))
                .send_to_plain(&run.messages, group);
            run.messages.clear();
        }
    }

    #[inline(never)]
    fn deliver_alone(
        &mut self,
        run: &mut Run<'_>,
        route: &Route<BoundRoute>,
        message: &Message<'_>,
        skips_sender: bool,
        cause: Cause,
        emissions: &Emissions<'_, BoundRoute>,
    ) -> bool {
        self.send_run(run);
        let cause = match cause.event() {
            Event::Message(_) if cause.rule == NO_RULE => ExportCause::Original,
            Event::Message(_) => ExportCause::Message { rule: cause.rule as usize },
            Event::Firing(index) => ExportCause::Firing(emissions.firing(index)),
        };
        self.delivery.deliver(route, message, self.sender.except.filter(|_| skips_sender), cause)
    }

    fn give_up_request(&mut self, emissions: &Emissions<'_, BoundRoute>) {
        if let (Some(index), Replies::Awaited(requester)) = (self.open_request.take(), self.sender.replies) {
            self.delivery.report_no_responders(requester, emissions.message(index).reply);
        }
    }

    #[cold]
    fn report(&mut self, incident: &Incident) {
        self.failures.errors += usize::from(incident.fails_message());
        if incident.is_print() {
            info!(name: "verbatim", "{incident}");
        } else if incident.is_worth_logging() {
            warn!("{incident}");
        }
    }

    #[cold]
    fn note(&mut self, note: Note, cause: Cause) {
        match (note, cause.event()) {
            (Note::Blocked, Event::Message(_)) => self.failures.blockers.push(cause.rule as usize),
            (Note::ReplyWithheld, Event::Message(index)) => {
                let is_first = self.withheld.replace(index) != Some(index);
                self.delivery.clients.counters.violations += u64::from(is_first);
            }
            _ => {}
        }
    }
}

/// Rules are still running, so what they have emitted is also written, as it would be at the end of their turn.
impl Flush<BoundRoute> for Drain<'_> {
    fn flush(&mut self, emissions: Emissions<'_, BoundRoute>) {
        self.deliver_all(&emissions);
        self.delivery.clients.write_early();
    }
}
