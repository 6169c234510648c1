//! One hub, and the link to it while there is one.

use std::rc::Rc;

use hashbrown::HashMap;
use tracing::warn;

use super::interest::HubInterest;
use super::{HubId, LOOP_PREFIX};
use crate::broker::access::Rights;
use crate::broker::clients::Clients;
use crate::broker::clients::client::ClientId;
use crate::broker::clients::counters::Traffic;
use crate::broker::clients::encoder::Control;
use crate::broker::subscriptions::Interest;
use crate::message::Message;
use crate::subject::{CACHE_PREFIX, Filter, STATS_PREFIX};

/// What the reply subjects of a stream's messages start with.
pub const ACKNOWLEDGEMENT_PREFIX: &[u8] = b"$JS.ACK.";

/// Whether it is of a kind that only servers make: a stream's, a service import's or a gateway's.
pub fn is_reserved_reply(reply: &[u8]) -> bool {
    [ACKNOWLEDGEMENT_PREFIX, b"_R_.", b"_GR_."].iter().any(|prefix| reply.starts_with(prefix))
}

/// What this server's configuration says of a hub.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HubSettings {
    /// For people: the first of its addresses, with no login.
    pub label: String,
    pub deny_imports: Vec<Filter>,
    pub deny_exports: Vec<Filter>,
}

/// What a hub says when it accepts the link. A breach of its limits would close the link.
#[derive(Clone, Default)]
pub struct Welcome {
    pub name: String,
    pub account: String,
    pub max_payload: usize,
    /// What this server may ask for.
    pub import: Rights,
    /// What it may send.
    pub export: Rights,
}

/// Totals over all the links to one hub.
#[derive(Clone, Copy, Default)]
pub struct HubCounters {
    pub links: u64,
    pub failed_attempts: u64,
    pub traffic: Traffic,
    /// Messages that were larger than the hub takes.
    pub oversized: u64,
    /// Messages that it wanted, and filters that were wanted here, which its permissions forbade.
    pub forbidden: u64,
    pub forbidden_filters: u64,
    /// What was still queued when a link ended.
    pub discarded_bytes: u64,
}

#[derive(Default)]
pub struct Hub {
    pub settings: HubSettings,
    pub link: Option<Link>,
    /// The traffic of the present link is its client's until it ends.
    pub counters: HubCounters,
    /// Why the last link or attempt ended.
    pub trouble: Option<String>,
    /// The servers of its cluster, as it last listed them.
    pub discovered: Vec<String>,
}

pub struct Link {
    pub client: ClientId,
    /// The group of its one subscription.
    pub group: u32,
    pub welcome: Welcome,
    pub wanted: HubInterest,
    /// What the hub has been asked for, with the members of each queue group.
    pub announced: HashMap<Interest, usize>,
}

/// A hub that wants some of a route's messages.
pub struct HubTaker {
    pub hub: HubId,
    pub is_plain: bool,
    pub queues: Vec<Rc<[u8]>>,
    /// Whether the link's permissions keep them from it all the same.
    pub is_forbidden: bool,
}

impl Hub {
    pub fn taker(&self, hub: HubId, subject: &[u8]) -> Option<HubTaker> {
        let link = self.link.as_ref()?;
        let (is_plain, queues) = link.wanted.matching(subject);
        let is_kept_here = || self.settings.deny_exports.iter().any(|denied| denied.matches(subject));
        ((is_plain || !queues.is_empty()) && !is_kept_here()).then(|| {
            let is_forbidden =
                !subject.starts_with(ACKNOWLEDGEMENT_PREFIX) && !link.welcome.export.permits(subject);
            HubTaker { hub, is_plain, queues, is_forbidden }
        })
    }

    /// Counts a message that the link cannot carry.
    #[cold]
    pub fn note_unsent(&mut self, message: &Message<'_>, is_forbidden: bool) {
        let count = if is_forbidden { &mut self.counters.forbidden } else { &mut self.counters.oversized };
        *count += 1;
        if count.is_power_of_two() {
            let (subject, size, hub) = (message.subject.escape_ascii(), message.size(), &self.settings.label);
            let cause = if is_forbidden {
                "its permissions for this link forbid that; allow the subject there, or list it in `deny_exports`"
            } else {
                "it is over the hub's max_payload"
            };
            warn!(
                "A message of {size} bytes on \"{subject}\" was not sent to the hub {hub} ({count} so far): {cause}"
            );
        }
    }

    /// Tells the hub how many here have an interest, if it may be asked for that.
    pub fn announce(&mut self, interest: &Interest, members: usize, clients: &mut Clients) {
        let (Some(link), filter) = (&mut self.link, &interest.filter) else { return };
        let is_own =
            [CACHE_PREFIX, STATS_PREFIX, LOOP_PREFIX].iter().any(|own| filter.as_bytes().starts_with(own));
        let is_denied = self.settings.deny_imports.iter().any(|denied| denied.covers(filter));
        if is_own || is_denied {
            return;
        }
        if link.welcome.import.permits_some_of(filter) {
            link.announce(interest, members, clients);
        } else if members > 0 {
            self.counters.forbidden_filters += 1;
            if self.counters.forbidden_filters.is_power_of_two() {
                warn!(
                    "The hub {} is not asked for {filter:?} ({} so far): its permissions for this link forbid that; allow \
                     the subject there, or list it in `deny_imports`",
                    self.settings.label, self.counters.forbidden_filters
                );
            }
        }
    }
}

impl Link {
    /// Tells the hub of an interest, unless it knows.
    pub fn announce(&mut self, interest: &Interest, members: usize, clients: &mut Clients) {
        let before = match members {
            0 => self.announced.remove(interest),
            _ => self.announced.insert(interest.clone(), members),
        };
        if before.unwrap_or(0) != members {
            let (filter, queue) = (interest.filter.as_bytes(), interest.queue.as_deref());
            clients.send(self.client, Control::Interest { filter, queue, members });
        }
    }
}
