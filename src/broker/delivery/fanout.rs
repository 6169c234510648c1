//! Offering messages to subscriptions, doing once what several of them share.

use std::sync::Arc;

use super::frames::FrameCache;
use crate::broker::clients::Clients;
use crate::broker::clients::checks::Handling;
use crate::broker::clients::client::ClientId;
use crate::broker::clients::encoder::Encoder;
use crate::broker::clients::output::Output;
use crate::broker::subscriptions::{Subscription, Subscriptions};
use crate::message::Message;

/// From this size, sharing a payload among subscribers costs less than copying it for each.
pub const SHARED_PAYLOAD_BYTES: usize = 8 << 10;

/// From this many subscribers, it pays to look for those that get the same frames.
const SHARED_FRAMES_WIDTH: usize = 3;

pub struct Fanout<'f> {
    pub subscriptions: &'f mut Subscriptions,
    pub clients: &'f mut Clients,
    pub scratch: &'f mut Scratch,
    pub random: &'f mut fastrand::Rng,
    /// A client that is sent nothing.
    pub except: Option<ClientId>,
    /// If that is a hub, the only queue groups that get its message.
    pub listed_queues: &'f [u8],
    /// Subscriptions that have been offered something.
    pub offers: u32,
}

/// Memory that one delivery after another uses.
#[derive(Default)]
pub struct Scratch {
    frames: FrameCache,
    /// The queues that match the message in hand, as a group and an index among its queues.
    queues: Vec<(usize, usize)>,
    /// Those of them in which a member took it.
    pub(super) served: Vec<(usize, usize)>,
    pub(super) queue_names: Vec<u8>,
}

/// What has been done for one subscription that the next may be able to use.
enum Shared {
    Nothing,
    Payload(Arc<[u8]>),
    /// So many of the scratch frames are for the messages in hand.
    Frames(usize),
}

impl Fanout<'_> {
    /// Sends to every plain subscription, and to one member of each queue. Says whether any took the message.
    pub fn send_to_groups(&mut self, message: &Message<'_>, groups: &[u32]) -> bool {
        let (mut is_taken, mut has_queues) = (false, false);
        self.scratch.served.clear();
        for &group in groups {
            has_queues |= !self.subscriptions.groups[group as usize].queues.is_empty();
            is_taken |= self.send_to_plain(std::slice::from_ref(message), group);
        }
        is_taken | (has_queues && self.send_to_queues(message, groups))
    }

    /// Sends to a group's plain subscriptions. There is more than one message only if the group
    /// [takes runs](Subscriptions::takes_runs).
    #[inline(never)]
    pub fn send_to_plain(&mut self, messages: &[Message<'_>], group: u32) -> bool {
        let width = self.subscriptions.groups[group as usize].plain.len();
        let mut shared = match messages {
            [only] if width > 1 && only.payload.len() >= SHARED_PAYLOAD_BYTES => {
                Shared::Payload(only.payload.into())
            }
            _ if width >= SHARED_FRAMES_WIDTH => Shared::Frames(0),
            _ => Shared::Nothing,
        };
        let mut is_taken = false;
        for position in 0..width {
            is_taken |=
                self.offer(messages, self.subscriptions.groups[group as usize].plain[position], &mut shared);
        }
        is_taken
    }

    #[inline(never)]
    pub fn send_to_one(&mut self, message: &Message<'_>, key: usize) -> bool {
        self.offer(std::slice::from_ref(message), key, &mut Shared::Nothing)
    }

    /// A queue is known by its name alone, so its members may be spread over several groups.
    #[inline(never)]
    fn send_to_queues(&mut self, message: &Message<'_>, groups: &[u32]) -> bool {
        let mut places = std::mem::take(&mut self.scratch.queues);
        places.clear();
        for group in groups.iter().map(|&group| group as usize) {
            places.extend((0..self.subscriptions.groups[group].queues.len()).map(|index| (group, index)));
        }
        places.sort_unstable_by_key(|&place| &self.subscriptions.queue(place).name);

        if self.clients.is_hub(self.except) {
            let listed = || self.listed_queues.split(|&byte| byte == b' ');
            places.retain(|&place| listed().any(|name| *name == *self.subscriptions.queue(place).name));
        }

        let mut rest = &places[..];
        while let [first, ..] = rest {
            let name = &self.subscriptions.queue(*first).name;
            let parts =
                rest.iter().take_while(|&&place| self.subscriptions.queue(place).name == *name).count();
            let queue;
            (queue, rest) = rest.split_at(parts);
            let size = queue.iter().map(|&place| self.subscriptions.queue(place).members.len()).sum();
            let start = self.random.usize(..size);
            let is_taken = (start..size).chain(0..start).any(|position| {
                let mut members = queue.iter().flat_map(|&place| &self.subscriptions.queue(place).members);
                members.nth(position).copied().is_some_and(|key| self.send_to_one(message, key))
            });
            self.scratch.served.extend(is_taken.then_some(*first));
        }
        self.scratch.queues = places;
        !self.scratch.served.is_empty()
    }

    /// The one way that a subscription gets live messages. Says whether it could take them.
    #[inline(always)]
    fn offer(&mut self, messages: &[Message<'_>], key: usize, shared: &mut Shared) -> bool {
        self.offers += 1;
        let all = &self.subscriptions.all;
        let Subscription { client, ref sid, ref queue, checks, delivered, limit, .. } = all[key];
        if delivered >= limit || Some(client) == self.except {
            return false;
        }
        let handling = checks.map_or(Handling::Queue, |checks| {
            self.clients.check(client, sid, queue.as_deref(), checks, &messages[0])
        });
        match handling {
            Handling::Declined => return false,
            Handling::Merged => return true,
            Handling::Held => {}
            Handling::Queue => {
                let frames = match shared {
                    Shared::Frames(known) => {
                        self.scratch.frames.find(known, key, all, self.clients, messages)
                    }
                    _ => None,
                };
                let encode = |encoder: &dyn Encoder, output: &mut Output| match (frames, &*shared) {
                    (Some(frames), _) => frames.queue(output),
                    (_, Shared::Payload(payload)) => {
                        encoder.shared_message(sid, &messages[0], payload, output)
                    }
                    _ => encoder.messages(sid, messages, output),
                };
                if !self.clients.queue(client, messages.len(), encode) {
                    return false;
                }
            }
        }
        self.subscriptions.count_delivered(key, messages.len() as u64);
        true
    }
}
