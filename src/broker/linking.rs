//! A leaf link's course, as its protocol and its driver see it: the start, interest both ways, messages, and the end.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use jackfield_limits::DISCOVERED_SERVERS;

use super::Broker;
use super::access::{Account, Permissions, Rights};
use super::clients::client::ClientId;
use super::clients::encoder::Encoder;
use super::clients::profile::{ClientKind, Options, Transport};
use super::errors::CloseReason;
use super::hubs::link::{Hub, HubSettings, Link, Welcome};
use super::hubs::{Addressing, HubId, LOOP_PREFIX};
use super::role::Role;
use super::subscriptions::Interest;
use crate::engine::Now;
use crate::subject::Filter;

/// Above the number of any user's account.
const FIRST_HUB_ACCOUNT: u32 = 1 << 30;

/// What the driver calls.
impl Broker {
    pub fn add_hub(&mut self, settings: HubSettings) -> HubId {
        self.delivery.subscriptions.changed_interests.get_or_insert_default();
        self.delivery.hubs.all.push(Hub { settings, ..Hub::default() });
        self.review_standing_interest();
        HubId(self.delivery.hubs.all.len() - 1)
    }

    /// Starts a link that the hub has accepted, and asks it for all that is wanted here.
    pub fn link(
        &mut self,
        hub: HubId,
        peer: SocketAddr,
        welcome: Welcome,
        encoder: &'static dyn Encoder,
        now: Now,
    ) -> ClientId {
        self.settle_subscriptions();
        let (clients, entry) = (&mut self.delivery.clients, &mut self.delivery.hubs.all[hub.0]);
        let transport = Transport { kind: ClientKind::Hub, ..Transport::default() };
        let client = clients.add(peer, transport, encoder, now.steady_ms);
        clients[client].options =
            Options { verbose: false, pedantic: false, echo: false, ..Options::default() };
        let permissions = Permissions {
            publish: Rights::all_but(&entry.settings.deny_imports),
            subscribe: Rights::all_but(&entry.settings.deny_exports),
            ..Permissions::default()
        };
        let (number, name) = (FIRST_HUB_ACCOUNT + hub.0 as u32, entry.settings.label.clone());
        clients.admit(client, Arc::new(Account { number, name, permissions }));
        clients.start_pinging(client);
        let (group, wanted, announced) =
            (self.delivery.subscriptions.add_unlisted(client), Default::default(), Default::default());
        (entry.link, entry.trouble) = (Some(Link { client, group, welcome, wanted, announced }), None);
        entry.counters.links += 1;
        self.engine.routes_mut().outdate_all();

        let markers = self.delivery.hubs.links().flat_map(|link| link.wanted.loop_markers.clone());
        markers
            .chain([self.loop_marker()])
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|each| self.pass_on(each));
        let standing = self.delivery.hubs.standing.iter().cloned().map(Interest::plain);
        let interests: Vec<_> = standing.chain(self.delivery.subscriptions.interests()).collect();
        interests.iter().for_each(|interest| self.announce(interest));
        client
    }

    pub fn note_failed_attempt(&mut self, hub: HubId, cause: String) {
        let hub = &mut self.delivery.hubs.all[hub.0];
        hub.counters.failed_attempts += 1;
        hub.trouble = Some(cause);
    }

    /// For a client whose connection is gone, if it was a link.
    pub(super) fn unlink(&mut self, id: ClientId) {
        let Some(hub) = self.delivery.hubs.find(id) else { return };
        let (hub, client) = (&mut self.delivery.hubs.all[hub.0], &self.delivery.clients[id]);
        hub.counters.traffic.add(client.traffic);
        hub.counters.discarded_bytes += client.discarded_bytes;
        hub.trouble.get_or_insert_with(|| match client.close_reason {
            None | Some(CloseReason::ClientLeft) => "the hub closed the connection".into(),
            Some(reason) => reason.text().into(),
        });
        let markers = hub.link.take().map(|link| link.wanted.loop_markers).unwrap_or_default();
        self.engine.routes_mut().outdate_all();
        markers.into_iter().for_each(|marker| self.pass_on(marker));
    }

    pub fn role(&self) -> Role {
        self.delivery.role
    }

    pub fn set_role(&mut self, role: Role, now: Now) {
        // The last lease may have ended unseen.
        self.check_lease(now.steady_ms);
        (self.delivery.role, self.delivery.clients.is_leased) = (role, role != Role::Alone);
        self.check_lease(now.steady_ms);
    }

    /// When the lease ends, so do the links, since what they have queued would be written too late.
    #[inline]
    pub(super) fn check_lease(&mut self, now_ms: i64) {
        let is_silent = !self.delivery.role.speaks(now_ms);
        if std::mem::replace(&mut self.delivery.hubs.is_silent, is_silent) != is_silent {
            self.engine.routes_mut().outdate_all();
            let (hubs, clients) = (&self.delivery.hubs, &mut self.delivery.clients);
            hubs.links()
                .filter(|_| is_silent)
                .for_each(|link| clients.close(link.client, CloseReason::LeaseEnded));
        }
    }

    pub(super) fn lease_end(&self) -> Option<i64> {
        let Role::Active { until_ms } = self.delivery.role else { return None };
        (!self.delivery.hubs.is_silent).then_some(until_ms)
    }
}

/// What the protocol calls.
impl Broker {
    /// Notes that the hub now wants, or no longer wants, a filter's messages.
    pub fn note_hub_interest(
        &mut self,
        hub: HubId,
        interest: Interest,
        is_wanted: bool,
    ) -> Result<(), CloseReason> {
        let is_marker = interest.filter.as_bytes().starts_with(LOOP_PREFIX);
        if is_marker && is_wanted && interest.filter == self.loop_marker() {
            return Err(CloseReason::Loop);
        }
        let Some(link) = &mut self.delivery.hubs.all[hub.0].link else { return Ok(()) };
        match link.wanted.set(&interest, is_wanted) {
            _ if link.wanted.is_too_large() => return Err(CloseReason::TooMuchInterest),
            true if is_marker => self.pass_on(interest.filter),
            true => self.outdate_routes(&interest.filter),
            false => {}
        }
        Ok(())
    }

    /// Holds for the hub's messages until it is next called.
    #[inline]
    pub fn set_addressing(&mut self, addressing: Addressing<&[u8]>) {
        let kept = &mut self.delivery.hubs.addressing;
        addressing.queues.clone_into(&mut kept.queues);
        addressing.stored_subject.clone_into(&mut kept.stored_subject);
    }

    pub fn note_hub_servers(&mut self, hub: HubId, mut addresses: Vec<String>) {
        addresses.truncate(DISCOVERED_SERVERS);
        self.delivery.hubs.all[hub.0].discovered = addresses;
    }

    /// Notes why the link is about to be closed.
    pub fn note_hub_trouble(&mut self, hub: HubId, cause: String) {
        self.delivery.hubs.all[hub.0].trouble = Some(cause);
    }
}

/// What the hubs are asked for.
impl Broker {
    fn loop_marker(&self) -> Filter {
        Filter::parse(&[LOOP_PREFIX, self.identity.id.as_bytes()].concat())
            .expect("a server's id is one token")
    }

    /// Each hub gets this server's marker, and those of all the other hubs.
    fn pass_on(&mut self, marker: Filter) {
        let (is_own, hubs) = (marker == self.loop_marker(), &mut self.delivery.hubs);
        let has_it = |link: &Link| link.wanted.loop_markers.contains(&marker);
        let (holders, interest) =
            (hubs.links().filter(|link| has_it(link)).count(), Interest::plain(marker.clone()));
        for link in hubs.all.iter_mut().filter_map(|hub| hub.link.as_mut()) {
            let is_due = is_own || holders > usize::from(has_it(link));
            link.announce(&interest, is_due.into(), &mut self.delivery.clients);
        }
    }

    pub(super) fn announce(&mut self, interest: &Interest) {
        let (hubs, mut members) = (&mut self.delivery.hubs, self.delivery.subscriptions.members(interest));
        if interest.queue.is_none() {
            members = usize::from(members > 0 || hubs.standing.contains(&interest.filter));
        }
        hubs.all.iter_mut().for_each(|hub| hub.announce(interest, members, &mut self.delivery.clients));
    }

    /// For when the rules, the cached subjects or the mappings have changed.
    pub(super) fn review_standing_interest(&mut self) {
        if self.delivery.hubs.all.is_empty() {
            return;
        }
        let triggers = || self.engine.rules().rules().iter().map(|rule| &rule.trigger);
        let of_rules = triggers().filter(|trigger| !trigger.is_local()).flat_map(|trigger| trigger.filters());
        let standing: BTreeSet<_> =
            of_rules.chain(self.engine.routes().cached()).chain(self.mappings.sources()).cloned().collect();
        let hubs = &mut self.delivery.hubs;
        hubs.has_local_rules = triggers().any(|trigger| trigger.is_local());
        let before = std::mem::replace(&mut hubs.standing, standing);
        // The new come first, so that a subject which both cover is never unwanted.
        let changed: Vec<_> =
            hubs.standing.difference(&before).chain(before.difference(&hubs.standing)).cloned().collect();
        changed.into_iter().for_each(|filter| self.announce(&Interest::plain(filter)));
    }
}
