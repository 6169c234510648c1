//! A client's plain publishes, taken several at a time.
//!
//! The effect is that of taking them one by one. But their routes are looked up together, and a
//! train of them for one topic, with no rule among them, is queued in one step.

use jackfield_limits::UNWATCHED_STEPS;
use smallvec::SmallVec;

use super::fanout::SHARED_PAYLOAD_BYTES;
use super::message::{Message, Train};
use super::parser;
use super::session::{LONGEST_STRIDE, Session};
use crate::engine::RouteHint;

impl Session<'_> {
    /// Routes up to `most` of a plain client's publishes from the front of `input`, and says how many.
    #[inline(never)]
    pub(super) fn route_burst(&mut self, input: &mut &[u8], most: usize) -> usize {
        let mut burst = SmallVec::<[Message<'_>; LONGEST_STRIDE]>::new();
        let mut unread = *input;
        for _ in 0..most {
            match parser::usual_publish(unread, &self.settings) {
                Some((message, rest)) if !message.subject.starts_with(b"$") => {
                    burst.push(message);
                    unread = rest;
                }
                _ => break,
            }
        }
        let routed = if burst.is_empty() { 0 } else { self.route_all(&burst) };
        if let Some(last) = burst[..routed].last() {
            *input = &input[last.payload.as_ptr_range().end.addr() - input.as_ptr().addr() + b"\r\n".len()..];
        }
        routed
    }

    /// Says how many it routed, which is fewer if a rule ran long.
    #[inline(never)]
    fn route_all(&mut self, burst: &[Message<'_>]) -> usize {
        let hints = &mut [RouteHint::NONE; LONGEST_STRIDE][..burst.len()];
        self.broker.engine.foresee(burst.iter().map(|message| message.subject), hints);
        let (mut train_start, mut train_topic) = (0, None);
        for (index, (message, &hint)) in burst.iter().zip(&*hints).enumerate() {
            let mut topic = self.sole_topic(message, hint);
            if topic != train_topic {
                topic = topic.filter(|&topic| self.suits_trains(topic));
                self.send_train(&burst[train_start..index], train_topic);
                (train_start, train_topic) = (index, topic);
            }
            if topic.is_none() {
                self.route(message, hint);
                if self.has_run_long() {
                    return index + 1;
                }
            }
        }
        self.send_train(&burst[train_start..], train_topic);
        burst.len()
    }

    /// The one topic that wants the message, if that is known to be all there is to routing it.
    #[inline(always)]
    fn sole_topic(&mut self, message: &Message<'_>, hint: RouteHint) -> Option<u32> {
        let epoch = self.broker.engine.outlet().subscriptions.epoch();
        let topic = self.broker.engine.audience_without_rules(message.subject, hint)?.sole_topic(epoch)?;
        (message.reply.is_empty() && message.payload.len() < SHARED_PAYLOAD_BYTES).then_some(topic)
    }

    /// A turn cannot end within a train, so the work of one must be small.
    #[inline(always)]
    fn suits_trains(&self, topic: u32) -> bool {
        let topic = &self.broker.engine.outlet().subscriptions.topics[topic as usize];
        topic.queues.is_empty() && topic.plain.len() < UNWATCHED_STEPS as usize
    }

    #[inline(always)]
    fn send_train(&mut self, messages: &[Message<'_>], topic: Option<u32>) {
        if let Some(topic) = topic {
            let (train, except) = (Train::new(messages), self.except());
            self.published.add(train.flow);
            self.broker.engine.outlet_mut().deliver_train(&train, topic, except);
        }
    }
}
