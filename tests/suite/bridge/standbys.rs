//! Nodes that run the same rules, of which the holder of a lease speaks.

use std::time::{Duration, Instant};

use async_nats::{Client, Subscriber};
use futures_util::{FutureExt, StreamExt};
use serde_json::json;

use super::clusters::Cluster;
use super::links::metric;
use super::proxy::Proxy;
use super::remote::{Remote, eventually, kill, next_rows, row, stop, stream_import, subscribe};
use crate::support::{PATIENCE, Program, Scratch, Server, Signal, Site, Web, monitored, next_message};

on_each_nats_server!(
    a_killed_node_is_replaced_within_two_leases_with_warm_state,
    a_node_that_is_cut_off_is_replaced_and_sends_nothing_that_it_had_buffered,
    a_node_that_was_frozen_wakes_up_silent,
    a_clean_stop_hands_over_without_waiting_for_the_lease,
    a_bucket_with_other_settings_is_used_and_a_deleted_one_is_made_again,
    a_cluster_keeps_the_lease_through_the_loss_of_its_leader,
    a_spool_keeps_what_clients_published_but_not_the_output_of_an_ended_term,
    a_node_is_silent_in_catch_up_and_acknowledges_as_a_standby,
    only_the_active_leaf_answers_the_hubs_requests,
    a_bucket_in_another_domain_is_reached,
    a_fenced_export_verifies_its_remote_by_name_and_speaks_websocket,
);

const LEASE: Duration = Duration::from_millis(1500);

struct Node {
    server: Server,
    monitor: Web,
    files: Scratch,
}

impl Node {
    /// It counts the messages to `in`, and exports each count to `out.NAME`.
    fn counting(name: &str, address: &str) -> Self {
        Self::start(&format!(
            r#"{} (import :servers "{address}" :subject "in" :local-publish true)
               (export :servers "{address}" :export "out.>")
               (on "in" (publish! "out.{name}" (accumulate [count 0] (+ count 1))))
               (on "echo" (publish! "out.{name}" payload))"#,
            standby(address, &format!(r#":name "{name}""#))
        ))
    }

    fn start(rules: &str) -> Self {
        Self::start_in(Scratch::with("rules.edn", rules))
    }

    fn start_in(files: Scratch) -> Self {
        let (server, monitor) = monitored(&mut files.command(&["rules.edn", "--engine", "both"]));
        Self { server, monitor, files }
    }

    async fn until(&self, name: &str, least: u64) {
        eventually(async || metric(&self.monitor, name) >= least).await;
    }

    async fn active(self) -> Self {
        self.until("lease_taken_total", 1).await;
        self
    }
}

fn standby(address: &str, options: &str) -> String {
    format!(r#"(standby :servers "{address}" :bucket "b" :lease-ms {} {options})"#, LEASE.as_millis())
}

/// Feeds the nodes, and sees who speaks.
struct Watcher {
    client: Client,
    output: Subscriber,
    fed: u64,
    /// A subject for each change of speaker.
    speakers: Vec<String>,
}

impl Watcher {
    async fn new(remote: &Remote) -> Self {
        let client = remote.client().await;
        Self { output: subscribe(&client, "out.>").await, client, fed: 0, speakers: Vec::new() }
    }

    /// Feeds until `name` has counted all that was fed before, and gives how long that took.
    async fn hear(&mut self, name: &str) -> Duration {
        let (started, fed_before) = (Instant::now(), self.fed);
        loop {
            assert!(started.elapsed() < PATIENCE, "{name} never spoke, after {:?}", self.speakers);
            self.fed += 1;
            self.client.publish("in", "".into()).await.unwrap();
            tokio::time::sleep(Duration::from_millis(10)).await;
            while let Some(Some(message)) = self.output.next().now_or_never() {
                let speaker = message.subject.strip_prefix("out.").unwrap();
                self.speakers.push(speaker.to_owned());
                self.speakers.dedup();
                let count = str::from_utf8(&message.payload).unwrap().parse().unwrap_or(0);
                if speaker == name && count > fed_before {
                    return started.elapsed();
                }
            }
        }
    }
}

/// `a` is active, and reaches the remote at `address`.
async fn pair(remote: &Remote, address: &str) -> (Node, Node, Watcher) {
    let (a, b) = (Node::counting("a", address).active().await, Node::counting("b", &remote.address));
    let mut watcher = Watcher::new(remote).await;
    watcher.hear("a").await;
    (a, b, watcher)
}

async fn a_killed_node_is_replaced_within_two_leases_with_warm_state(nats: Program) {
    let remote = Remote::start(nats);
    let (a, b, mut watcher) = pair(&remote, &remote.address).await;
    a.until("lease_writes_total", 8).await;
    watcher.hear("a").await;

    // A standby's own clients get its rules' output, and what they publish is exported.
    assert_eq!(b.server.raw("SUB out.b 1\r\n").ask("PUB echo 1\r\nx\r\n"), "MSG out.b 1 1\r\nx\r\n");
    let mut originals = remote.subscribe("out.a").await;
    b.server.raw("PUB out.a 4\r\nmine\r\n");
    while row(&next_message(&mut originals).await) != "out.a|mine" {}

    kill(a.server.process);
    assert!(watcher.hear("b").await < 2 * LEASE);
    assert_eq!(watcher.speakers, ["a", "b"]);
    b.until("import_processed_total", watcher.fed).await;
    let mut counts = remote.subscribe("out.b").await;
    watcher.client.publish("in", "".into()).await.unwrap();
    while row(&next_message(&mut counts).await) != format!("out.b|{}", watcher.fed + 1) {}
    let log = stop(b.server);
    assert!(
        ["Role: standby", "held by \"a\"", "Role: active"].iter().all(|line| log.contains(line)),
        "{log}"
    );
}

async fn a_node_that_is_cut_off_is_replaced_and_sends_nothing_that_it_had_buffered(nats: Program) {
    let remote = Remote::start(nats);
    let proxy = Proxy::to(&remote.address);
    let (a, b, mut watcher) = pair(&remote, &proxy.address).await;
    proxy.cut();
    let cut_at = Instant::now();
    // No whole message fits in the proxy, and all do not fit in the sockets and the client library.
    a.server.raw(&format!("PUB echo 100000\r\n{}\r\n", "x".repeat(100_000)).repeat(120));
    watcher.hear("b").await;
    assert!(cut_at.elapsed() < 2 * LEASE);
    assert_eq!(metric(&a.monitor, "lease_lost_total"), 1);

    proxy.heal();
    a.until("export_fenced_total", 1).await;
    eventually(async || metric(&a.monitor, "export_pending") == 0).await;
    watcher.hear("b").await;
    assert_eq!(watcher.speakers, ["a", "b"]);

    stop(b.server);
    a.until("lease_taken_total", 2).await;
    let mut again = remote.subscribe("out.a").await;
    a.server.raw("PUB echo 3\r\nnew\r\n");
    assert_eq!(next_rows(&mut again, 1).await, ["out.a|new"]);
}

async fn a_node_that_was_frozen_wakes_up_silent(nats: Program) {
    let remote = Remote::start(nats);
    let (mut a, _b, mut watcher) = pair(&remote, &remote.address).await;
    // It is frozen with output in every buffer, and input yet to be read.
    a.server.raw(&"PUB echo 0\r\n\r\n".repeat(20_000));
    a.server.process.signal(Signal::STOP);
    assert!(watcher.hear("b").await < 2 * LEASE);
    a.server.process.signal(Signal::CONT);
    a.server.process.wait_for_log("the lease is held by \"b\"");
    eventually(async || metric(&a.monitor, "export_pending") == 0).await;
    watcher.hear("b").await;
    assert_eq!(watcher.speakers, ["a", "b"]);
    assert_eq!(["lease_taken_total", "lease_lost_total"].map(|name| metric(&a.monitor, name)), [1, 1]);
}

async fn a_clean_stop_hands_over_without_waiting_for_the_lease(nats: Program) {
    let remote = Remote::start(nats);
    let first = Node::start(&standby(&remote.address, "")).active().await;
    assert!(stop(first.server).contains("the lease is released"));

    // No test would wait out this lease.
    let long = standby(&remote.address, "").replace(&format!(" {} ", LEASE.as_millis()), " 600000 ");
    let mut second = Node::start(&long).active().await;
    let third = Node::start(&standby(&remote.address, ""));
    let _of_another_key = Node::start(&standby(&remote.address, r#":key "other""#)).active().await;
    assert_eq!(metric(&third.monitor, "lease_taken_total"), 0);

    std::fs::write(second.files.path("rules.edn"), standby(&remote.address, "")).unwrap();
    second.server.process.signal(Signal::HUP);
    second.server.process.wait_for_log("`standby` cannot change without a restart");
    stop(second.server);
    third.active().await;
}

async fn a_bucket_with_other_settings_is_used_and_a_deleted_one_is_made_again(nats: Program) {
    let remote = Remote::start(nats);
    let settings = json!({"subjects": ["$KV.b.>"], "storage": "memory", "max_msgs_per_subject": 5, "max_age": 1_200_000_000});
    remote.add_stream_with("KV_b", settings).await;
    remote.jetstream().await.publish("$KV.b.lease", "not a claim".into()).await.unwrap().await.unwrap();
    let (a, b, mut watcher) = pair(&remote, &remote.address).await;
    assert!(kill(a.server.process).contains("keeps a value for only 1200 ms"));
    watcher.hear("b").await;

    remote.jetstream().await.delete_stream("KV_b").await.unwrap();
    b.until("lease_taken_total", 2).await;
    let value =
        remote.stream("KV_b").await.get_last_raw_message_by_subject("$KV.b.lease").await.unwrap().payload;
    let claim: serde_json::Value = serde_json::from_slice(&value).unwrap();
    assert_eq!((&claim["name"], &claim["lease_ms"]), (&json!("b"), &json!(1500)));
}

async fn a_cluster_keeps_the_lease_through_the_loss_of_its_leader(nats: Program) {
    let mut cluster = Cluster::start(nats);
    cluster.members[0].add_stream_with("READY", json!({"num_replicas": 3})).await;
    let nodes = [0, 1, 2].map(|member| Node::counting(&member.to_string(), &cluster.members[member].address));
    let taken = |node: &Node| metric(&node.monitor, "lease_taken_total");
    eventually(async || nodes.iter().map(taken).sum::<u64>() > 0).await;
    let info = cluster.stream_info(0, "KV_b").await;
    assert_eq!(info["config"]["num_replicas"], 3);
    let leader: usize = info["cluster"]["leader"].as_str().unwrap().parse().unwrap();

    let mut watcher = Watcher::new(&cluster.members[(leader + 1) % 3]).await;
    let mut nodes = Vec::from(nodes);
    let first = nodes.iter().position(|node| taken(node) > 0).unwrap();
    watcher.hear(&first.to_string()).await;
    kill(nodes.remove(first).server.process);
    let killed_at = Instant::now();
    eventually(async || nodes.iter().map(taken).sum::<u64>() > 0).await;
    assert!(killed_at.elapsed() < 2 * LEASE);

    cluster.members[leader].kill();
    let writes = || nodes.iter().map(|node| metric(&node.monitor, "lease_writes_total")).sum::<u64>();
    let before = writes();
    eventually(async || writes() > before + 5).await;
    assert_eq!(
        nodes.iter().filter(|node| taken(node) > metric(&node.monitor, "lease_lost_total")).count(),
        1
    );
}

async fn a_spool_keeps_what_clients_published_but_not_the_output_of_an_ended_term(nats: Program) {
    let (leases, mut remote) = (Remote::start(nats), Remote::start(nats));
    remote.add_stream("OUT").await;
    remote.stop();
    let rules = format!(
        r#"{} (export :servers "{}" :export "out.>" :jetstream true :spool "spool" :reconnect-wait-ms 20)
           (on "in" (publish! "out.rule" payload))"#,
        standby(&leases.address, ""),
        remote.address
    );
    let node = Node::start(&rules).active().await;
    node.server.raw("PUB in 1\r\n1\r\nPUB out.client 1\r\n2\r\n");
    node.until("spool_messages", 2).await;
    kill(node.server.process);

    let node = Node::start_in(node.files).active().await;
    node.server.raw("PUB in 1\r\n3\r\n");
    node.until("spool_messages", 3).await;
    remote.resume();
    assert_eq!(
        remote.read("OUT", 2).await.iter().map(row).collect::<Vec<_>>(),
        ["out.client|2", "out.rule|3"]
    );
    assert_eq!(metric(&node.monitor, "export_fenced_total"), 1);
}

async fn a_node_is_silent_in_catch_up_and_acknowledges_as_a_standby(nats: Program) {
    let remote = Remote::start(nats);
    remote.add_stream("IN").await;
    remote.store(["in.a|1", "in.a|2"]).await;
    let mut output = remote.subscribe("out").await;
    let rules = format!(
        r#"{} {} (export :servers "{}" :export "out") (on "in.a" (publish! "out" (moving-sum 9 payload-float)))"#,
        standby(&remote.address, ""),
        stream_import(&remote, ""),
        remote.address
    );
    let _node = Node::start(&rules).active().await;
    eventually(async || remote.consumer().await.ack_floor.stream_sequence == 2).await;
    remote.store(["in.a|4"]).await;
    assert_eq!(next_rows(&mut output, 1).await, ["out|7"]);
}

async fn only_the_active_leaf_answers_the_hubs_requests(nats: Program) {
    let mut hub = Remote::configured(nats, r#"leafnodes {listen: "127.0.0.1:-1"}"#);
    let url = format!("nats://{}", hub.listener("leafnode"));
    let leaf = |name: &str| {
        let rules = format!(r#"{} (on "ask" (reply! "{name}"))"#, standby(&hub.address, ""));
        let files = Scratch::with("rules.edn", rules);
        let (server, monitor) =
            monitored(&mut files.command(&["rules.edn", "--engine", "both", "--leaf", &url]));
        Node { server, monitor, files }
    };
    let (a, b) = (leaf("a").active().await, leaf("b"));
    let (client, mut answers) = (hub.client().await, hub.subscribe("answer").await);
    let mut speakers = Vec::new();
    let mut ask_until = async |name: &str| {
        eventually(async || {
            client.publish_with_reply("ask", "answer", "".into()).await.unwrap();
            speakers
                .extend(std::iter::from_fn(|| answers.next().now_or_never()?).map(|answer| answer.payload));
            speakers.iter().filter(|speaker| *speaker == name).count() > 20
        })
        .await
    };
    ask_until("a").await;
    assert_eq!([&a, &b].map(|node| node.monitor.json("/varz")["role"].clone()), ["active", "standby"]);
    a.server.process.signal(Signal::STOP);
    b.until("standby_active", 1).await;
    a.server.process.signal(Signal::CONT);
    ask_until("b").await;
    let c = leaf("c");
    stop(a.server);
    assert!(stop(b.server).contains("the lease is released"));
    ask_until("c").await;
    speakers.dedup();
    assert_eq!(speakers, ["a", "b", "c"]);
    stop(c.server);
}

async fn a_bucket_in_another_domain_is_reached(nats: Program) {
    let mut hub = Remote::configured(nats, "jetstream {domain: hub}\nleafnodes {listen: \"127.0.0.1:-1\"}");
    let remotes = format!(r#"leafnodes {{remotes: [{{url: "nats://{}"}}]}}"#, hub.listener("leafnode"));
    let leaf = Remote::configured(nats, &format!("jetstream {{domain: leaf}}\n{remotes}"));
    let _node = Node::start(&standby(&leaf.address, r#":domain "hub""#)).active().await;
    assert_eq!(hub.stream("KV_b").await.cached_info().state.messages, 1);
}

async fn a_fenced_export_verifies_its_remote_by_name_and_speaks_websocket(nats: Program) {
    let site = Site::new();
    let config = r#"tls {cert_file: localhost.pem, key_file: localhost.key, timeout: 30}
        websocket {listen: "127.0.0.1:-1", no_tls: true}"#;
    let (remote, websocket) = site.start(nats, config, &[]);
    let (by_name, trusted) = (remote.address.replace("127.0.0.1", "localhost"), r#":tls-ca "ca.pem""#);
    for (url, options, outcome) in [
        (&by_name, trusted, "link up"),
        (&by_name, "", "link up"),
        (&remote.address, trusted, "certificate"),
        (&websocket.unwrap(), "", "link up"),
    ] {
        let lease = standby(&by_name, trusted);
        site.write("rules.edn", &format!(r#"{lease} (export :servers "{url}" {options})"#));
        let mut command = site.command(Program::Jackfield, &["rules.edn", "-p", "-1"]);
        let line =
            Server::from_command(command.env("SSL_CERT_FILE", "ca.pem")).process.find_in_log("Export: link");
        assert!(line.contains(outcome), "{url} {options}: {line}");
    }
}
