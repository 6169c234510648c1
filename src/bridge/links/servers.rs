//! The servers that a link can reach, and one try at each of them.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, Event, ServerAddr};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::fence::Fence;
use super::{options, tls};
use crate::program::links::Link;

const NEVER: Duration = Duration::from_secs(1 << 30);

/// As the library's.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub type Events = mpsc::UnboundedReceiver<Event>;

pub struct Outage {
    pub cause: String,
    /// The remote, or its certificate, was not accepted or did not accept us.
    pub is_refusal: bool,
}

impl Outage {
    fn is_of_certificate(&self) -> bool {
        self.cause.contains("certificate")
    }
}

pub struct Servers {
    link: Link,
    fence: Option<Fence>,
    named: Vec<ServerAddr>,
    /// The members of the cluster, as the last server named them.
    discovered: Vec<ServerAddr>,
}

impl Servers {
    pub fn new(link: &Link, fence: Option<Fence>) -> Result<Self, String> {
        let (mut link, named) = (link.clone(), options::addresses(link)?);
        // One such URL asks for TLS to every server, those that are discovered included.
        link.tls.required |= named.iter().any(|server| matches!(server.scheme(), "tls" | "wss"));
        Ok(Self { link, fence, named, discovered: Vec::new() })
    }

    /// For when a connection ends, since the remote sends the list again whenever it changes.
    pub fn learn_members(&mut self, client: &Client) {
        let urls = client.server_info().connect_urls;
        if !urls.is_empty() && !self.named.iter().any(ServerAddr::is_websocket) {
            self.discovered = urls.iter().filter_map(|url| url.parse().ok()).collect();
        }
    }

    /// The servers that were named come first, and each kind in any order.
    pub async fn connect(&mut self) -> Result<(Client, Events), Outage> {
        let mut named = self.named.clone();
        fastrand::shuffle(&mut named);
        fastrand::shuffle(&mut self.discovered);
        let mut failures = Vec::new();
        for server in &named {
            match self.connect_to(server, None).await {
                Ok(connected) => return Ok(connected),
                Err(outage) => failures.push(outage),
            }
        }
        for server in self.discovered.iter().filter(|server| !named.iter().any(|each| is_same(each, server)))
        {
            match self.connect_to_member(server).await {
                Ok(connected) => return Ok(connected),
                Err(outage) => failures.push(outage),
            }
        }
        // A refusal says more than a server that is away.
        Err(failures.swap_remove(failures.iter().position(|outage| outage.is_refusal).unwrap_or(0)))
    }

    /// A cluster names its members by address, and their certificates may hold only the name that `:servers` has.
    async fn connect_to_member(&self, server: &ServerAddr) -> Result<(Client, Events), Outage> {
        let mut outcome = self.connect_to(server, None).await;
        let is_address = |host: &str| host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        for name in self.named.iter().map(ServerAddr::host).filter(|host| !is_address(host)) {
            if is_address(server.host()) && outcome.as_ref().is_err_and(Outage::is_of_certificate) {
                outcome = self.connect_to(server, Some(name)).await;
            }
        }
        outcome
    }

    /// Behind a fence the library must be told the name to verify, and telling it asks for TLS.
    async fn connect_to(
        &self,
        server: &ServerAddr,
        tls_name: Option<&str>,
    ) -> Result<(Client, Events), Outage> {
        let Some(fence) = &self.fence else { return self.connect_at(server, server.clone(), tls_name).await };
        let attempt = async |tls_name| {
            let wait = self.link.connect_timeout.unwrap_or(DEFAULT_CONNECT_TIMEOUT);
            let near = timeout(wait, fence.connect(server)).await.unwrap_or_else(|late| Err(late.into()));
            let near =
                near.map_err(|error| Outage { cause: cannot_connect(server, error), is_refusal: false })?;
            self.connect_at(server, near, tls_name).await
        };
        if !tls::is_asked_for(&self.link.tls) {
            match attempt(None).await {
                Err(outage) if outage.is_of_certificate() => {}
                outcome => return outcome,
            }
        }
        attempt(tls_name.or(Some(server.host()))).await
    }

    /// The library is kept from reconnecting by itself, since it would send what it had queued ahead of what was lost.
    async fn connect_at(
        &self,
        server: &ServerAddr,
        address: ServerAddr,
        tls_name: Option<&str>,
    ) -> Result<(Client, Events), Outage> {
        let mut options = options::options(&self.link).map_err(|cause| Outage { cause, is_refusal: true })?;
        if let Some(name) = tls_name {
            options = options.tls_server_name(name);
        }
        let ((sender, events), has_connected) = (mpsc::unbounded_channel(), Arc::new(AtomicBool::new(false)));
        let is_reconnecting = Arc::clone(&has_connected);
        let options = options
            .event_callback(move |event| std::future::ready(_ = sender.send(event)))
            .reconnect_delay_callback(move |_| match is_reconnecting.load(Ordering::Relaxed) {
                true => NEVER,
                false => Duration::ZERO,
            });
        let client = options.connect(address).await.map_err(|error| {
            let (kind, text) = (error.kind(), error.to_string());
            // The library goes on to recommend methods of its own.
            let text = text.split("; tls_").next().unwrap_or_default();
            let had_no_greeting = kind == ConnectErrorKind::TimedOut || text.contains("expected INFO");
            let hint = match had_no_greeting && !self.link.tls.is_first && !server.is_websocket() {
                true => "; if the remote has `handshake_first`, set `:tls-first true`",
                false => "",
            };
            let cause = cannot_connect(server, format_args!("{text}{hint}"));
            let is_absent =
                matches!(kind, ConnectErrorKind::Io | ConnectErrorKind::Dns | ConnectErrorKind::TimedOut);
            Outage { is_refusal: !is_absent || cause.contains("certificate"), cause }
        })?;
        has_connected.store(true, Ordering::Relaxed);
        Ok((client, events))
    }
}

fn cannot_connect(server: &ServerAddr, cause: impl Display) -> String {
    format!("cannot connect to {}:{}: {cause}", server.host(), server.port())
}

fn is_same(one: &ServerAddr, other: &ServerAddr) -> bool {
    (one.host(), one.port()) == (other.host(), other.port())
}
