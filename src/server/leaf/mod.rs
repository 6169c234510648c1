//! The task that keeps one leaf link up.

mod dial;

use std::io;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use dial::{Accepted, Target};
use jackfield_limits::HUB_LOOP_WAIT;
use socket2::SockRef;
use tokio::time::sleep;
use tracing::{debug, info, warn};

use super::connection::{own_waker, run};
use super::driver::SharedDriver;
use super::wire::{Attached, AttachedWire};
use crate::broker::{CloseReason, HubId, ServerIdentity};
use crate::handle::BrokerHandle;
use crate::protocol::Session;
use crate::protocol::leaf::LeafSession;
use crate::settings::leaf::{DEFAULT_RECONNECT_WAIT, HubUrl, Remote};

/// The most that is added to a wait, so that the leaves of a hub do not all come back at once.
const JITTER: Duration = Duration::from_secs(1);

pub struct LeafLink {
    driver: SharedDriver,
    hub: HubId,
    remote: Remote,
    identity: ServerIdentity,
    reconnect_wait: Duration,
    /// What has been logged since a link last worked, so that an outage does not fill the log.
    logged: Vec<String>,
}

impl LeafLink {
    pub fn new(driver: SharedDriver, remote: Remote, reconnect_wait: Option<Duration>) -> Self {
        let (hub, identity) = driver.with_broker(|broker, now| {
            (broker.add_hub(remote.hub_settings()), broker.overview(now).identity)
        });
        let reconnect_wait = reconnect_wait.unwrap_or(DEFAULT_RECONNECT_WAIT);
        Self { driver, hub, remote, identity, reconnect_wait, logged: Vec::new() }
    }

    /// Returns when the server stops.
    pub async fn keep_up(mut self) {
        let (mut stopping, mut wait) = (self.driver.borrow().stopping(), Duration::ZERO);
        loop {
            let (url, accepted) = tokio::select! {
                biased;
                _ = stopping.wait_for(|&is_stopping| is_stopping) => return,
                linked = self.connect(wait) => linked,
            };
            let is_loop = self.serve(&url, accepted).await == Some(CloseReason::Loop);
            wait = if is_loop { HUB_LOOP_WAIT } else { self.pause() };
        }
    }

    fn pause(&self) -> Duration {
        self.reconnect_wait + JITTER.min(self.reconnect_wait).mul_f64(fastrand::f64())
    }

    /// Tries each server in turn, round after round.
    async fn connect(&mut self, mut wait: Duration) -> (HubUrl, Accepted) {
        loop {
            sleep(wait).await;
            for target in self.targets() {
                match dial::connect(&target, &self.remote, &self.identity).await {
                    Ok(accepted) => return (target.url, accepted),
                    Err(cause) => self.note_failure(&target.url, &cause),
                }
            }
            wait = self.pause();
        }
    }

    /// The configured servers, and those that the hub has named. These take the login and the TLS name of the first.
    fn targets(&self) -> Vec<Target> {
        let urls = &self.remote.urls;
        let mut targets: Vec<_> =
            urls.iter().map(|url| Target { url: url.clone(), tls_name: url.host.clone() }).collect();
        let is_name = |host: &str| host.parse::<IpAddr>().is_err();
        let with_login = urls.iter().find(|url| url.user.is_some()).unwrap_or(&urls[0]);
        let discovered = self.driver.with_broker(|broker, _| broker.report_hub(self.hub, 0).discovered);
        for found in
            discovered.iter().filter(|_| !self.remote.ignores_discovered).flat_map(|text| HubUrl::parse(text))
        {
            if targets.iter().all(|known| (&known.url.host, known.url.port) != (&found.host, found.port)) {
                let named = [&found].into_iter().chain(urls).find(|url| is_name(&url.host));
                let (tls_name, needs_tls) =
                    (named.unwrap_or(&found).host.clone(), urls.iter().any(|url| url.needs_tls));
                let url = HubUrl { host: found.host, port: found.port, needs_tls, ..with_login.clone() };
                targets.push(Target { url, tls_name });
            }
        }
        if !self.remote.keeps_order {
            fastrand::shuffle(&mut targets);
        }
        targets
    }

    fn note_failure(&mut self, url: &HubUrl, cause: &io::Error) {
        const MOST_LOGGED: usize = 32;
        self.driver.with_broker(|broker, _| broker.note_failed_attempt(self.hub, format!("{url}: {cause}")));
        let line = format!("Cannot make a leaf link to {url}, and will keep trying: {cause}");
        if self.logged.contains(&line) || self.logged.len() == MOST_LOGGED {
            return debug!("{line}");
        }
        warn!("{line}");
        self.logged.push(line);
    }

    /// Serves a link to its end, and says why that came.
    async fn serve(&mut self, url: &HubUrl, accepted: Accepted) -> Option<CloseReason> {
        let Accepted { wire, socket, peer, info, unread } = accepted;
        let session =
            self.driver.with_broker(|broker, now| LeafSession::open(broker, self.hub, peer, *info, now));
        self.logged.clear();
        info!("Leaf link to {url} is up");
        let (id, wire) = (session.id(), Rc::new(AttachedWire::new(wire, own_waker().await)));
        self.driver.borrow_mut().attach(id, Some(Box::new(session)), wire.clone(), unread);
        let reason = run(&self.driver, id).await;
        let trouble =
            self.driver.with_broker(|broker, _| broker.report_hub(self.hub, 0).trouble).unwrap_or_default();
        match reason {
            Some(CloseReason::Shutdown) => {}
            Some(CloseReason::Loop) => warn!(
                "Leaf link to {url} is down: it closes a loop of links. List the servers of one cluster as the `urls` \
                 of one remote. The next attempt is in {HUB_LOOP_WAIT:?}"
            ),
            _ if trouble.contains("Duplicate Remote") => {
                warn!("Leaf link to {url} is down: {trouble}; give each leaf a `server_name` of its own");
            }
            _ => warn!("Leaf link to {url} is down: {trouble}"),
        }
        if reason.is_some_and(CloseReason::discards_output) {
            // Closing this way makes the system drop what it still holds, too.
            _ = SockRef::from(&socket).set_linger(Some(Duration::ZERO));
        } else {
            wire.close(false).await;
        }
        reason
    }
}
