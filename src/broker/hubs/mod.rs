//! The servers that this one is a leaf of: what each may be sent, what it wants, and what it has been asked for.
//!
//! A link is a client with one subscription, which no filter leads to. A route that the hub wants is given that
//! subscription, so a message crosses once however many of the hub's filters match it.

pub mod interest;
pub mod link;

use std::collections::BTreeSet;

use link::{Hub, HubTaker, Link};

use super::clients::client::ClientId;
use crate::subject::Filter;

/// What the filters start with by which servers find loops among their links.
pub const LOOP_PREFIX: &[u8] = b"$LDS.";

/// A hub's place among the `remotes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HubId(pub(super) usize);

/// How a hub addressed the messages in hand, beyond their subjects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Addressing<Text> {
    /// The queue groups that get them, with spaces between.
    pub queues: Text,
    /// For a stream's messages, the subject that they were stored under, which subscribers are shown. Or empty.
    pub stored_subject: Text,
}

#[derive(Default)]
pub struct Hubs {
    pub all: Vec<Hub>,
    pub addressing: Addressing<Vec<u8>>,
    /// What the rules, the cache and the mappings want, whoever is connected.
    pub standing: BTreeSet<Filter>,
    pub has_local_rules: bool,
    /// Whether the rules' output is kept from the hubs, as it is on a standby.
    pub is_silent: bool,
}

impl Hubs {
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.all.iter().filter_map(|hub| hub.link.as_ref())
    }

    pub fn find(&self, client: ClientId) -> Option<HubId> {
        self.all.iter().position(|hub| hub.link.as_ref().is_some_and(|link| link.client == client)).map(HubId)
    }

    /// Adds the hubs that want `subject`. One that takes every message there, as a plain subscriber would, joins
    /// `groups`. Each of the others must be asked about each message.
    pub fn match_subject(
        &self,
        subject: &[u8],
        largest_message: usize,
        groups: &mut Vec<u32>,
        takers: &mut Vec<HubTaker>,
    ) {
        for (number, hub) in self.all.iter().enumerate() {
            let Some((link, taker)) = hub.link.as_ref().zip(hub.taker(HubId(number), subject)) else {
                continue;
            };
            // A message from another hub may be of any size.
            let takes_any_size = self.all.len() == 1 && largest_message <= link.welcome.max_payload;
            if takes_any_size && taker.queues.is_empty() && !taker.is_forbidden && !self.is_silent {
                groups.push(link.group);
            } else {
                takers.push(taker);
            }
        }
    }
}
