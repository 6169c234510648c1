//! Delivery to the plain subscriptions of one topic, doing once what several of them share.

use std::sync::Arc;

use slab::Slab;

use super::ClientId;
use super::clients::{Clients, Handling};
use super::counters::Flow;
use super::message::{Message, Train};
use super::output::Output;
use super::subscriptions::Subscription;

/// From this size, sharing a payload among subscribers costs less than copying it for each.
pub const SHARED_PAYLOAD_BYTES: usize = 8 << 10;

/// What delivery changes. It never adds or removes a subscription.
pub struct Recipients<'r> {
    all: &'r mut Slab<Subscription>,
    clients: &'r mut Clients,
    /// Gains each subscription that reaches its limit.
    spent: &'r mut Vec<usize>,
}

/// Memory that one train after another uses.
#[derive(Default)]
pub struct Siding {
    frames: Vec<u8>,
    clients: Vec<ClientId>,
}

impl<'r> Recipients<'r> {
    #[inline(always)]
    pub fn new(all: &'r mut Slab<Subscription>, clients: &'r mut Clients, spent: &'r mut Vec<usize>) -> Self {
        Self { all, clients, spent }
    }

    /// Delivers to one subscription, and says whether it could take the message.
    ///
    /// It is a call, since in a loop of one round the work hoisted out of it would only be waste.
    #[inline(never)]
    pub fn offer(&mut self, message: &Message<'_>, key: usize, except: Option<ClientId>) -> bool {
        self.offer_by(message, key, except, |clients, id, sid| clients.deliver(id, sid, message))
    }

    /// Offers a message to each of `keys`, and says whether any took it.
    #[inline(never)]
    pub fn fan_out(&mut self, message: Message<'_>, keys: &[usize], except: Option<ClientId>) -> bool {
        if message.payload.len() >= SHARED_PAYLOAD_BYTES {
            return self.share_out(&message, keys, except);
        }
        let mut taken = false;
        for &key in keys {
            taken |= self.offer_by(
                &message,
                key,
                except,
                #[inline(always)]
                |clients, id, sid| clients.deliver(id, sid, &message),
            );
        }
        taken
    }

    #[inline(never)]
    fn share_out(&mut self, message: &Message<'_>, keys: &[usize], except: Option<ClientId>) -> bool {
        let payload = Arc::from(message.payload);
        let share = |clients: &mut Clients, id, sid: &[u8]| {
            clients.queue(id, |headers, output| {
                Flow::of_one(message.push_shared_frame(sid, headers, &payload, output))
            })
        };
        keys.iter().fold(false, |taken, &key| self.offer_by(message, key, except, share) | taken)
    }

    #[inline(always)]
    fn offer_by(
        &mut self,
        message: &Message<'_>,
        key: usize,
        except: Option<ClientId>,
        deliver: impl FnOnce(&mut Clients, ClientId, &[u8]) -> bool,
    ) -> bool {
        let subscription = &mut self.all[key];
        if subscription.delivered >= subscription.limit || Some(subscription.client) == except {
            return false;
        }
        match subscription.care {
            None if deliver(self.clients, subscription.client, &subscription.sid) => {}
            None => return false,
            Some(care) => match self.clients.deliver_with_care(subscription, care, message) {
                Handling::Queued => {}
                Handling::Declined => return false,
                Handling::Merged => return true,
            },
        }
        subscription.delivered += 1;
        if subscription.delivered == subscription.limit {
            self.spent.push(key);
        }
        true
    }

    /// Queues what offering each message in turn would, but a subscription at a time. If that could
    /// make a difference it does nothing, and gives false.
    pub fn send_train(
        &mut self,
        train: &Train<'_, '_>,
        keys: &[usize],
        except: Option<ClientId>,
        siding: &mut Siding,
    ) -> bool {
        if !self.take_whole_trains(train, keys, &mut siding.clients) {
            return false;
        }
        for (position, &key) in keys.iter().enumerate() {
            let Subscription { client, sid, .. } = &self.all[key];
            // Client libraries number their subscriptions alike, so neighbours often get the same frames.
            let has_same_frames =
                |other: Option<&usize>| other.is_some_and(|&other| self.all[other].sid == *sid);
            let are_written = has_same_frames(keys[..position].last());
            let are_shared = are_written || has_same_frames(keys.get(position + 1));
            if are_shared && !are_written {
                siding.frames.resize(train.room(sid), 0);
                let length = train.write_frames(sid, &mut siding.frames);
                siding.frames.truncate(length);
            }
            let push = |_, output: &mut Output| {
                if are_shared {
                    output.push(&siding.frames);
                } else {
                    let length = train.write_frames(sid, output.room(train.room(sid)));
                    output.commit(length);
                }
                train.flow
            };
            if Some(*client) != except && self.clients.queue(*client, push) {
                self.all[key].delivered += train.flow.messages;
            }
        }
        true
    }

    /// Not if one needs care, or would end or lag on the way, nor if a client has two, and would see another order.
    fn take_whole_trains(&self, train: &Train<'_, '_>, keys: &[usize], clients: &mut Vec<ClientId>) -> bool {
        clients.clear();
        for subscription in keys.iter().map(|&key| &self.all[key]) {
            if subscription.care.is_some()
                || subscription.delivered + train.flow.messages >= subscription.limit
                || !self.clients.has_ample_room(subscription.client, train.room(&subscription.sid))
            {
                return false;
            }
            clients.push(subscription.client);
        }
        clients.sort_unstable();
        clients.is_sorted_by(|left, right| left < right)
    }
}
