//! What monitoring, and the task that keeps a link up, may see of a hub.

use crate::broker::Broker;
use crate::broker::clients::counters::Traffic;
use crate::broker::clients::profile::Profile;
use crate::broker::hubs::HubId;
use crate::broker::hubs::link::{HubCounters, Link};

pub struct HubReport {
    pub label: String,
    pub link: Option<LinkReport>,
    pub counters: HubCounters,
    /// Why there is no link.
    pub trouble: Option<String>,
    pub discovered: Vec<String>,
}

pub struct LinkReport {
    pub number: u64,
    pub name: String,
    pub account: String,
    pub profile: Profile,
    pub traffic: Traffic,
    pub pending_bytes: usize,
    pub wanted_count: usize,
    /// The first of the filters that the hub wants.
    pub wanted: Vec<String>,
    pub announced_count: usize,
}

impl Broker {
    /// Lists up to `most_filters` of each hub's.
    pub fn report_hubs(&self, most_filters: usize) -> Vec<HubReport> {
        (0..self.delivery.hubs.all.len()).map(|hub| self.report_hub(HubId(hub), most_filters)).collect()
    }

    pub fn report_hub(&self, hub: HubId, most_filters: usize) -> HubReport {
        let hub = &self.delivery.hubs.all[hub.0];
        let link = hub.link.as_ref().map(|link| self.report_link(link, most_filters));
        let mut counters = hub.counters;
        link.iter().for_each(|link| counters.traffic.add(link.traffic));
        let (label, trouble, discovered) =
            (hub.settings.label.clone(), hub.trouble.clone(), hub.discovered.clone());
        HubReport { label, link, counters, trouble, discovered }
    }

    fn report_link(&self, link: &Link, most_filters: usize) -> LinkReport {
        let client = &self.delivery.clients[link.client];
        let mut wanted: Vec<_> = link.wanted.filters().take(most_filters).map(ToString::to_string).collect();
        wanted.sort_unstable();
        LinkReport {
            number: client.number,
            name: link.welcome.name.clone(),
            account: link.welcome.account.clone(),
            profile: (*client.profile).clone(),
            traffic: client.traffic,
            pending_bytes: client.pending_bytes(),
            wanted_count: link.wanted.len(),
            wanted,
            announced_count: link.announced.len(),
        }
    }
}
