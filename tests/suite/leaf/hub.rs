//! A nats-server that takes leaves, and the leaves that join it.

use std::time::Duration;

use async_nats::{Client, RequestErrorKind, Subscriber};
use futures_util::StreamExt;

use crate::bridge::remote::{eventually, subscribe};
use crate::support::{Program, Server, Site, Web, monitored};

pub struct Hub {
    pub server: Server,
    pub monitor: Web,
    /// Where leaves connect, as `HOST:PORT`.
    pub address: String,
    pub site: Site,
}

impl Hub {
    pub fn start(nats: Program) -> Self {
        Self::configured(nats, "", "")
    }

    /// `leafnodes` goes inside that block, and `config` beside it.
    pub fn configured(nats: Program, leafnodes: &str, config: &str) -> Self {
        Self::at(Site::new(), nats, "127.0.0.1:-1", leafnodes, config)
    }

    pub fn at(site: Site, nats: Program, address: &str, leafnodes: &str, config: &str) -> Self {
        site.write("hub.conf", &format!("{config}\nleafnodes {{listen: \"{address}\"\n{leafnodes}\n}}"));
        let (mut server, monitor) = monitored(&mut site.command(nats, &["-c", "hub.conf"]));
        let address = last_word(&server.process.find_in_log("Listening for leafnode connections on "));
        Self { server, monitor, address, site }
    }

    /// Starts a leaf, and does not wait for its link. In `remote`, HUB stands for the hub's address.
    pub fn launch(&self, program: Program, remote: &str, config: &str, args: &[&str]) -> Leaf {
        let remote = remote.replace("HUB", &self.address);
        let wait = if program == Program::Jackfield { r#"reconnect: "50ms""# } else { "" };
        self.site.write("leaf.conf", &format!("{config}\nleafnodes {{remotes: [{{{remote}}}]\n{wait}\n}}"));
        let (server, monitor) = monitored(self.site.command(program, &["-c", "leaf.conf"]).args(args));
        Leaf { server, monitor }
    }

    /// jackfield with these rules on both engines, once its link is up.
    pub fn join(&self, rules: &str, remote: &str, args: &[&str]) -> Leaf {
        self.site.write("rules.edn", rules);
        let args = [&["rules.edn", "--engine", "both"], args].concat();
        let mut leaf = self.launch(Program::Jackfield, &format!(r#"url: "nats://HUB", {remote}"#), "", &args);
        leaf.server.process.find_in_log(" is up");
        leaf
    }
}

pub struct Leaf {
    pub server: Server,
    pub monitor: Web,
}

impl Leaf {
    /// One of the first hub's series.
    pub fn metric(&self, name: &str) -> u64 {
        let (page, name) = (self.monitor.get("/metrics", &[]).text(), format!("jackfield_leaf_{name}{{"));
        last_word(page.lines().find(|line| line.starts_with(&name)).unwrap()).parse().unwrap()
    }
}

pub fn last_word(line: &str) -> String {
    line.rsplit(' ').next().unwrap().to_owned()
}

/// Waits until the server of `to` has all that the server of `from` has been sent, subscriptions included.
pub async fn settle(from: &Client, to: &Client) {
    let subject = format!("settle.{}", fastrand::u64(..));
    let mut probes = from.subscribe(subject.clone()).await.unwrap();
    let probe = || async_nats::Request::new().timeout(Some(Duration::from_millis(1)));
    eventually(async || {
        to.send_request(subject.clone(), probe()).await.is_err() && has_message(&mut probes).await
    })
    .await;
}

async fn has_message(subscriber: &mut Subscriber) -> bool {
    tokio::time::timeout(Duration::from_millis(10), subscriber.next()).await.is_ok()
}

/// Subscribes at one server, and waits until the other knows.
pub async fn listen(at: &Client, filter: &'static str, other: &Client) -> Subscriber {
    let subscriber = subscribe(at, filter).await;
    settle(at, other).await;
    subscriber
}

/// Publishes `SUBJECT|payload` rows.
pub async fn publish(client: &Client, rows: &[&str]) {
    for (subject, payload) in rows.iter().map(|row| row.split_once('|').unwrap()) {
        client.publish(subject.to_owned(), payload.to_owned().into()).await.unwrap();
    }
}

pub async fn has_no_responders(client: &Client, subject: &'static str) -> bool {
    client
        .request(subject, "".into())
        .await
        .is_err_and(|error| error.kind() == RequestErrorKind::NoResponders)
}
