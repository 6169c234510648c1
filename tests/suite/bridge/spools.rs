//! Exports that wait on disk, through outages, crashes, full disks and damage.

use std::ops::Range;
use std::process::{Command, Stdio};

use super::links::metric;
use super::remote::{Remote, eventually, kill, launch, next_rows, row, stop, stream_import};
use super::streams::export;
use crate::support::{Program, Scratch, Server, Web, monitored};

on_each_nats_server!(
    a_burst_in_an_outage_arrives_in_order_after_a_crash_and_a_stop,
    what_a_crash_sends_again_is_stored_once,
    the_newest_is_dropped_at_the_bound_and_damage_costs_only_its_part,
    a_full_disk_drops_the_newest_and_does_not_stop_a_link_that_is_up,
    a_stream_is_acknowledged_only_once_the_remote_has_its_exports,
);

fn spooled(remote: &Remote, options: &str) -> Scratch {
    let export = export(remote, &format!(r#":spool "var/spool" :reconnect-wait-ms 20 {options}"#));
    Scratch::with("rules.edn", export + r#"(on "in.*" (publish! "out.a" payload))"#)
}

fn start(files: &Scratch) -> (Server, Web) {
    monitored(&mut files.command(&["rules.edn", "--engine", "both"]))
}

/// Half come from the client, and half from a rule.
fn publish(server: &Server, numbers: Range<u32>) {
    let frame = |n: u32| format!("PUB {}.a 6\r\n{n:06}\r\n", ["in", "out"][n as usize % 2]);
    server.raw(&numbers.map(frame).collect::<String>());
}

fn rows(numbers: impl IntoIterator<Item = u32>) -> Vec<String> {
    numbers.into_iter().map(|n| format!("out.a|{n:06}")).collect()
}

async fn until(monitor: &Web, name: &str, value: u64) {
    eventually(async || metric(monitor, name) == value).await;
}

async fn stopped_remote(nats: Program) -> Remote {
    let mut remote = Remote::start(nats);
    remote.add_stream("OUT").await;
    remote.stop();
    remote
}

async fn stored(remote: &Remote, count: u64) -> Vec<String> {
    remote.read("OUT", count).await.iter().map(row).collect()
}

async fn a_burst_in_an_outage_arrives_in_order_after_a_crash_and_a_stop(nats: Program) {
    let mut remote = stopped_remote(nats).await;
    let files = spooled(&remote, ":max-pending 10 :jetstream true");
    let (server, monitor) = start(&files);
    publish(&server, 0..18_000);
    until(&monitor, "spool_messages", 18_000).await;
    kill(server.process);

    let (server, _) = start(&files);
    publish(&server, 18_000..19_000);
    assert!(stop(server).contains("keeps 19000 export(s) for the next start"));

    let (server, monitor) = start(&files);
    publish(&server, 19_000..20_000);
    until(&monitor, "export_pending", 20_000).await;
    remote.resume();
    assert!(stored(&remote, 20_000).await == rows(0..20_000));
    until(&monitor, "spool_bytes", 0).await;
    assert_eq!(["export_pending", "export_dropped_total"].map(|name| metric(&monitor, name)), [0, 0]);
    assert!(stop(server).contains("keeps 0 export(s)"));
}

async fn what_a_crash_sends_again_is_stored_once(nats: Program) {
    let mut remote = stopped_remote(nats).await;
    let files = spooled(&remote, ":jetstream true");
    let (server, monitor) = start(&files);
    publish(&server, 0..100);
    until(&monitor, "spool_messages", 100).await;
    kill(server.process);

    // As if each had crashed just before its confirmations.
    let entries = std::fs::read_dir(files.path("var/spool")).unwrap().map(|entry| entry.unwrap().path());
    let copies: Vec<_> = entries.map(|path| (std::fs::read(&path).unwrap(), path)).collect();
    remote.resume();
    for duplicates in [0, 100] {
        copies.iter().for_each(|(bytes, path)| std::fs::write(path, bytes).unwrap());
        let (server, monitor) = start(&files);
        until(&monitor, "export_published_total", 100).await;
        assert_eq!(metric(&monitor, "export_duplicates_total"), duplicates);
        stop(server);
    }
    assert_eq!(stored(&remote, 100).await, rows(0..100));
}

async fn the_newest_is_dropped_at_the_bound_and_damage_costs_only_its_part(nats: Program) {
    let mut remote = stopped_remote(nats).await;
    let files = spooled(&remote, r#":spool-max "8KiB""#);
    let (mut server, monitor) = start(&files);
    publish(&server, 0..1000);
    server.process.wait_for_log("its spool is full");
    let accounted = || metric(&monitor, "spool_messages") + metric(&monitor, "export_dropped_total");
    eventually(async || accounted() == 1000).await;
    let kept = metric(&monitor, "spool_messages") as u32;
    assert!((8100..=8192).contains(&metric(&monitor, "spool_bytes")));
    kill(server.process);

    for path in std::fs::read_dir(files.path("var/spool")).unwrap().map(|entry| entry.unwrap().path()) {
        let mut bytes = std::fs::read(&path).unwrap();
        if let Some(at) = bytes.windows(6).position(|window| window == b"000050") {
            bytes[at] = b'9';
            std::fs::write(path, bytes).unwrap();
        }
    }
    remote.resume();
    let (server, monitor) = start(&files);
    until(&monitor, "export_pending", 0).await;
    publish(&server, 1000..1001);
    assert_eq!(stored(&remote, kept.into()).await, rows((0..50).chain(51..kept).chain([1000])));
    assert_eq!(["spool_damaged_total", "export_dropped_total"].map(|name| metric(&monitor, name)), [1, 1]);
    assert!(stop(server).contains("The spool var/spool is damaged: 1 export(s)"));
}

async fn a_full_disk_drops_the_newest_and_does_not_stop_a_link_that_is_up(nats: Program) {
    let mut remote = stopped_remote(nats).await;
    let files = spooled(&remote, ":max-pending 100");
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 0; exec "$@""#, "sh", env!("CARGO_BIN_EXE_jackfield"), "rules.edn"]);
    let (mut server, monitor) = monitored(limited.current_dir(files.path("")).stderr(Stdio::piped()));
    publish(&server, 0..300);
    server.process.wait_for_log("cannot be written");
    until(&monitor, "export_dropped_total", 200).await;
    remote.resume();
    until(&monitor, "export_pending", 0).await;
    publish(&server, 300..350);
    assert_eq!(stored(&remote, 150).await, rows((0..100).chain(300..350)));

    until(&monitor, "export_pending", 0).await;
    remote.stop();
    publish(&server, 350..352);
    let finished = server.stop();
    assert!(finished.status == Some(1) && finished.stderr.contains("could not take 2"), "{finished:?}");
}

async fn a_stream_is_acknowledged_only_once_the_remote_has_its_exports(nats: Program) {
    let (source, mut remote) = (Remote::start(nats), stopped_remote(nats).await);
    source.add_stream("IN").await;
    let files = spooled(&remote, "");
    let rules = std::fs::read_to_string(files.path("rules.edn")).unwrap();
    let files = files.and("rules.edn", rules + &stream_import(&source, ":local-publish true"));
    let start = || monitored(&mut files.command(&["rules.edn", "--snapshot", "state"]));
    let (server, monitor) = start();
    source.store(["in.a|000001", "in.a|000002"]).await;
    until(&monitor, "export_pending", 2).await;
    publish(&server, 0..1);
    until(&monitor, "spool_messages", 1).await;
    assert_eq!(source.consumer().await.num_ack_pending, 2);
    kill(server.process);

    remote.resume();
    let mut sent = remote.subscribe("out.>").await;
    let (server, _) = start();
    assert_eq!(next_rows(&mut sent, 3).await, rows(0..3));
    publish(&server, 3..4);
    assert_eq!(next_rows(&mut sent, 1).await, rows(3..4));
}

#[test]
fn only_a_server_makes_and_locks_the_directory() {
    const TEST: &str = "rules: rules.edn\ntests:\n  - name: a\n    send: [in|1]\n    expect: [out|1]\n";
    let rules =
        r#"(export :servers "127.0.0.1:1" :export "out" :spool "spool") (on "in" (publish! "out" 1))"#;
    let files = Scratch::with("rules.edn", rules).and("file", "").and("a.test.yml", TEST);
    for args in [
        &["check", "rules.edn"][..],
        &["soundcheck", "rules.edn"],
        &["rules.edn", "-t"],
        &["test", "a.test.yml"],
    ] {
        assert_eq!(files.run(args, "in|1\n").status, Some(0), "{args:?}");
    }
    assert!(!files.path("spool").exists());

    let _first = start(&files);
    let refusal =
        |files: &Scratch| Some(launch(files, &[]).finish()).filter(|finished| finished.status == Some(1));
    assert!(refusal(&files).unwrap().stderr.contains("cannot use the spool spool: it is in use"));
    let files = files.and("rules.edn", rules.replace("\"spool\"", "\"file\""));
    assert!(refusal(&files).unwrap().stderr.contains("`:spool` needs a directory"));
}
