//! Clusters of nats-servers: elections, replicated streams, and members that come and go.

use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};

use super::failures::ECHO;
use super::links::metric;
use super::remote::{Remote, eventually, kill, next_rows, row, serve, stop, stream_import};
use super::streams::export;
use crate::support::{Program, Scratch, Server, Signal, Site, monitored};

on_each_nats_server!(
    a_member_that_joins_later_is_learnt,
    a_discovered_member_is_verified_by_the_name_that_was_given,
);
on_the_newest_nats_server!(
    a_long_election_loses_no_export,
    a_replicated_interest_stream_is_read_again_after_a_crash,
);

fn cluster_block(route: Option<&str>) -> String {
    let routes = route.map(|address| format!(r#"routes: ["nats://{address}"]"#)).unwrap_or_default();
    format!("cluster {{name: all, listen: \"127.0.0.1:-1\"\n{routes}}}\n")
}

/// Three members with JetStream, named by their positions.
pub struct Cluster {
    pub members: Vec<Remote>,
    /// JetStream wants a route of the first member too, when no other's port is known yet.
    _placeholder: TcpListener,
}

impl Cluster {
    pub fn start(nats: Program) -> Self {
        let placeholder = TcpListener::bind("127.0.0.1:0").unwrap();
        let member = |name: u8, route: &str| {
            Remote::configured(nats, &format!("server_name: \"{name}\"\n{}", cluster_block(Some(route))))
        };
        let mut first = member(0, &placeholder.local_addr().unwrap().to_string());
        let route = first.listener("route");
        Self { members: vec![first, member(1, &route), member(2, &route)], _placeholder: placeholder }
    }

    pub async fn stream_info(&self, asked: usize, name: &str) -> Value {
        self.members[asked].command(&format!("STREAM.INFO.{name}"), json!({})).await
    }
}

/// The short form of `tests/failover.py`. A follower is frozen too, so that the election is sure to be a long one.
async fn a_long_election_loses_no_export(nats: Program) {
    let mut cluster = Cluster::start(nats);
    cluster.members[0].add_stream_with("OUT", json!({"num_replicas": 3})).await;
    let leader: usize =
        cluster.stream_info(0, "OUT").await["cluster"]["leader"].as_str().unwrap().parse().unwrap();
    let (frozen, linked) = ((leader + 1) % 3, (leader + 2) % 3);
    let files = Scratch::with("rules.edn", export(&cluster.members[linked], ":jetstream true"));
    let (server, monitor) = monitored(&mut files.command(&["rules.edn"]));

    // Half of the subjects are first used when the stream has no leader.
    let mut client = server.raw("PUB out.0 0\r\n\r\n");
    eventually(async || metric(&monitor, "export_published_total") == 1).await;
    cluster.members[frozen].process().signal(Signal::STOP);
    cluster.members[leader].kill();
    for _ in 0..70 {
        client.ask(&"PUB out.0 0\r\n\r\nPUB out.1 0\r\n\r\n".repeat(150));
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    cluster.members[frozen].process().signal(Signal::CONT);
    eventually(async || metric(&monitor, "export_published_total") > 1).await;
    eventually(async || metric(&monitor, "export_pending") == 0).await;
    assert_eq!(metric(&monitor, "export_dropped_total"), 0);
    assert_eq!(cluster.stream_info(linked, "OUT").await["state"]["messages"], 21_001);
}

async fn a_replicated_interest_stream_is_read_again_after_a_crash(nats: Program) {
    let (cluster, mut target) = (Cluster::start(nats), Remote::start(nats));
    let remote = &cluster.members[0];
    remote.add_stream_with("IN", json!({"num_replicas": 3, "retention": "interest"})).await;
    target.add_stream("OUT").await;
    target.stop();
    let files =
        Scratch::with("rules.edn", stream_import(remote, "") + &export(&target, ":jetstream true") + ECHO);
    let server = serve(&files, &[]);
    remote.store(["in.a|1", "in.a|2"]).await;
    eventually(async || remote.consumer().await.num_ack_pending == 2).await;
    kill(server.process);

    target.resume();
    let log = stop(serve(&files, &[]));
    assert_eq!(target.read("OUT", 2).await.iter().map(row).collect::<Vec<_>>(), ["out.echo|1", "out.echo|2"]);
    assert!(!log.contains("one by one"), "{log}");
}

/// A member of a cluster without JetStream, and its address for routes.
fn plain_member(nats: Program, site: &Site, config: &str, route: Option<&str>) -> (Server, String) {
    let mut server = site.start(nats, &(cluster_block(route) + config), &[]).0;
    let line = server.process.find_in_log("Listening for route connections on ");
    (server, line.rsplit(' ').next().unwrap().to_owned())
}

async fn a_member_that_joins_later_is_learnt(nats: Program) {
    let site = Site::new();
    let (first, route) = plain_member(nats, &site, "", None);
    site.write("rules.edn", &format!(r#"(export :servers "{}" :export "out")"#, first.address));
    let (mut server, monitor) = monitored(&mut site.command(Program::Jackfield, &["rules.edn"]));
    server.process.find_in_log("link up");

    let (second, _) = plain_member(nats, &site, "", Some(&route));
    let mut exported = super::remote::subscribe(&second.client().await, "out").await;
    eventually(async || first.raw("").info["connect_urls"].as_array().is_some_and(|urls| urls.len() == 2))
        .await;
    // This is confirmed behind the news of the member.
    server.raw("PUB out 1\r\n1\r\n");
    eventually(async || metric(&monitor, "export_pending") == 0).await;
    drop(first);
    server.process.wait_for_log("link down");
    server.raw("PUB out 1\r\n2\r\n");
    while next_rows(&mut exported, 1).await != ["out|2"] {}
}

async fn a_discovered_member_is_verified_by_the_name_that_was_given(nats: Program) {
    let tls = |holder: &str| format!("tls {{cert_file: {holder}.pem, key_file: {holder}.key, timeout: 30}}");
    for (holder, outcome) in [("localhost", "link up"), ("alice", "certificate")] {
        let site = Site::new();
        let (first, route) = plain_member(nats, &site, &tls("localhost"), None);
        let (_second, _) = plain_member(nats, &site, &tls(holder), Some(&route));
        let members = || crate::support::RawClient::greeted(&first.address).info["connect_urls"].clone();
        eventually(async || members().as_array().is_some_and(|urls| urls.len() == 2)).await;

        let url = first.address.replace("127.0.0.1", "localhost");
        site.write("rules.edn", &format!(r#"(export :servers "{url}" :tls-ca "ca.pem")"#));
        let mut server =
            Server::from_command(&mut site.command(Program::Jackfield, &["rules.edn", "-p", "-1"]));
        server.process.find_in_log("link up");
        drop(first);
        server.process.wait_for_log("link down");
        let line = server.process.wait_for_log("Export: link");
        assert!(line.contains(outcome), "{line}");
    }
}
