//! What monitoring may see of the broker: plain copies, with no payload and no secret.

use std::cmp::Reverse;

use super::hubs::HubReport;
use crate::broker::Broker;
use crate::broker::clients::client::ClientId;
use crate::broker::clients::counters::{Counters, Traffic};
use crate::broker::clients::encoder::ServerIdentity;
use crate::broker::clients::profile::Profile;
use crate::broker::role::Role;
use crate::broker::settings::Settings;
use crate::engine::Now;

pub struct Overview {
    pub identity: ServerIdentity,
    pub settings: Settings,
    pub counters: Counters,
    /// On the wall clock.
    pub started_ms: i64,
    /// When it was last given its logins, as at each reload. On the wall clock too.
    pub configured_ms: i64,
    pub uptime_ms: i64,
    pub auth_required: bool,
    pub is_lame_duck: bool,
    /// With a `standby` form, whether this node holds the lease.
    pub is_active: Option<bool>,
    pub hubs: Vec<HubReport>,
    pub mqtt_connections: usize,
    pub sessions: usize,
    pub absent_sessions: usize,
    pub session_bytes: usize,
    pub connections: usize,
    pub subscriptions: usize,
    pub cached_subjects: usize,
    pub cached_bytes: usize,
}

pub struct ConnectionReport {
    pub number: u64,
    pub profile: Profile,
    pub user: String,
    pub mqtt_client_id: Option<String>,
    pub traffic: Traffic,
    pub pending_bytes: usize,
    pub subscription_count: usize,
    /// Empty unless asked for.
    pub subscriptions: Vec<SubscriptionReport>,
}

pub struct SubscriptionReport {
    pub connection: u64,
    pub filter: String,
    pub queue: Option<String>,
    pub sid: String,
    pub delivered: u64,
    pub limit: Option<u64>,
}

/// How the index of subscriptions has fared.
pub struct IndexReport {
    pub filters: usize,
    pub inserts: u64,
    /// Messages whose subscribers were looked for, and the times that no route remembered them.
    pub lookups: u64,
    pub misses: u64,
    /// The most subscriptions that share a filter.
    pub widest: usize,
}

/// nats-server's sort keys. All but the first two list the largest first.
#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConnectionOrder {
    #[default]
    #[serde(alias = "")]
    Cid,
    Start,
    Subs,
    Pending,
    MsgsTo,
    MsgsFrom,
    BytesTo,
    BytesFrom,
    Last,
    Idle,
    Uptime,
    Rtt,
}

/// A part of a list.
#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

impl Broker {
    pub fn overview(&self, now: Now) -> Overview {
        let delivery = &self.delivery;
        Overview {
            identity: self.identity.clone(),
            settings: delivery.clients.settings.clone(),
            counters: self.counters(),
            started_ms: self.started.wall_ms,
            configured_ms: self.configured.wall_ms,
            uptime_ms: now.steady_ms - self.started.steady_ms,
            auth_required: self.authenticators.nats.guest().is_none(),
            is_lame_duck: self.is_lame_duck,
            is_active: (delivery.role != Role::Alone).then(|| delivery.role.speaks(now.steady_ms)),
            hubs: self.report_hubs(0),
            mqtt_connections: delivery.clients.open_devices,
            sessions: self.sessions.count(),
            absent_sessions: self.sessions.absent_count(),
            session_bytes: delivery.clients.session_bytes,
            connections: delivery.clients.open_count(),
            subscriptions: delivery.subscriptions.listed_count(),
            cached_subjects: self.engine.cache().subjects(),
            cached_bytes: self.engine.cache().bytes(),
        }
    }

    /// A page of the open connections that `is_wanted` picks by number, user and MQTT client id, and how many it picks in all.
    pub fn report_connections(
        &self,
        is_wanted: impl Fn(u64, &str, &str) -> bool,
        order: ConnectionOrder,
        page: Page,
        with_subscriptions: bool,
    ) -> (Vec<ConnectionReport>, usize) {
        let subscriptions = &self.delivery.subscriptions;
        let wanted = self.delivery.clients.open().filter(|(_, client)| {
            is_wanted(
                client.number,
                client.user(),
                client.session.as_ref().map_or("", |session| &session.client_id),
            )
        });
        let mut ranked: Vec<_> =
            wanted.map(|(id, client)| (Reverse(self.rank(id, order)), client.number, id)).collect();
        ranked.sort_unstable();
        let report = |&(_, number, id): &(_, u64, ClientId)| {
            let client = &self.delivery.clients[id];
            let keys = if with_subscriptions { subscriptions.of_client(id) } else { Vec::new() };
            ConnectionReport {
                number,
                profile: (*client.profile).clone(),
                user: client.user().to_owned(),
                mqtt_client_id: client.session.as_ref().map(|session| session.client_id.to_string()),
                traffic: client.traffic,
                pending_bytes: client.pending_bytes(),
                subscription_count: subscriptions.count(id),
                subscriptions: keys.into_iter().map(|key| self.report_subscription(key)).collect(),
            }
        };
        (ranked.iter().skip(page.offset).take(page.limit).map(report).collect(), ranked.len())
    }

    /// Higher comes first.
    fn rank(&self, id: ClientId, order: ConnectionOrder) -> i64 {
        let client = &self.delivery.clients[id];
        let (Traffic { inbound, outbound }, profile) = (client.traffic, &client.profile);
        match order {
            ConnectionOrder::Cid | ConnectionOrder::Start => 0,
            ConnectionOrder::Subs => self.delivery.subscriptions.count(id) as i64,
            ConnectionOrder::Pending => client.pending_bytes() as i64,
            ConnectionOrder::MsgsTo => outbound.messages as i64,
            ConnectionOrder::MsgsFrom => inbound.messages as i64,
            ConnectionOrder::BytesTo => outbound.bytes as i64,
            ConnectionOrder::BytesFrom => inbound.bytes as i64,
            ConnectionOrder::Last => profile.active_ms,
            ConnectionOrder::Idle => -profile.active_ms,
            ConnectionOrder::Uptime => -profile.connected_ms,
            ConnectionOrder::Rtt => profile.round_trip_ms.unwrap_or(0),
        }
    }

    /// A page of the subscriptions, or of those that match `subject`, and how many there are in all.
    pub fn report_subscriptions(
        &self,
        subject: Option<&[u8]>,
        page: Page,
    ) -> (Vec<SubscriptionReport>, usize) {
        let subscriptions = &self.delivery.subscriptions;
        let is_wanted =
            |&key: &usize| subject.is_none_or(|subject| subscriptions.filter(key).matches(subject));
        let keys = || subscriptions.listed().filter(is_wanted);
        let listed = keys().skip(page.offset).take(page.limit).map(|key| self.report_subscription(key));
        (listed.collect(), keys().count())
    }

    fn report_subscription(&self, key: usize) -> SubscriptionReport {
        let subscriptions = &self.delivery.subscriptions;
        let (subscription, text) =
            (&subscriptions.all[key], |bytes| String::from_utf8_lossy(bytes).into_owned());
        SubscriptionReport {
            connection: self.delivery.clients[subscription.client].number,
            filter: subscriptions.filter(key).to_string(),
            queue: subscription.queue.as_deref().map(text),
            sid: text(&subscription.sid),
            delivered: subscription.delivered,
            limit: Some(subscription.limit).filter(|&limit| limit != u64::MAX),
        }
    }

    pub fn report_index(&self) -> IndexReport {
        let subscriptions = &self.delivery.subscriptions;
        let emitted: u64 = self.engine.counts().map(|counts| counts.emitted).sum();
        IndexReport {
            filters: subscriptions.groups.len(),
            inserts: subscriptions.inserts,
            lookups: self.counters().traffic.inbound.messages + emitted,
            misses: self.delivery.misses,
            widest: subscriptions.groups.iter().map(|(_, group)| group.width()).max().unwrap_or(0),
        }
    }
}
