//! Hubs that are late, stall, die, move or talk nonsense.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use super::hub::{Hub, has_no_responders, last_word, listen, publish, settle};
use crate::bridge::remote::{Remote, eventually, next_rows, stop};
use crate::support::{Program, Signal, Site, monitored};

on_each_nats_server!(
    a_link_comes_back_with_its_interest,
    a_stalled_hub_holds_up_nobody,
    garbage_on_a_link_ends_only_the_link,
    a_leaf_moves_to_a_server_that_it_discovered,
    two_links_to_one_cluster_are_found_to_be_a_loop,
    what_is_queued_at_a_stop_reaches_the_hub,
    an_active_node_that_loses_its_link_makes_way_for_a_standby,
);

const ECHO: &str = r#"(on "ask" (reply! payload))"#;

async fn a_link_comes_back_with_its_interest(nats: Program) {
    let hub = Hub::start(nats);
    let mut leaf = hub.join(ECHO, "", &[]);
    let (here, Hub { server, address, site, .. }) = (leaf.server.client().await, hub);
    let _wanted_there = listen(&server.client().await, "gone", &here).await;
    let mut members = here.queue_subscribe("work", "q".into()).await.unwrap();
    drop(server);
    leaf.server.process.wait_for_log("is down");
    eventually(async || leaf.metric("failed_attempts_total") > 2).await;
    assert!(leaf.monitor.json("/leafz")["remotes"][0]["error"].as_str().unwrap().contains("refused"));
    assert_eq!(here.request("ask", "here".into()).await.unwrap().payload, "here");

    let hub = Hub::at(site, nats, &address, "", "");
    let there = hub.server.client().await;
    settle(&here, &there).await;
    assert!(has_no_responders(&here, "gone").await);
    assert_eq!(there.request("ask", "there".into()).await.unwrap().payload, "there");
    publish(&there, &["work|1"]).await;
    assert_eq!(next_rows(&mut members, 1).await, ["work|1"]);
    assert_eq!(stop(leaf.server).matches("Connection refused").count(), 1);
}

async fn a_stalled_hub_holds_up_nobody(nats: Program) {
    let hub = Hub::start(nats);
    let mut leaf = hub.launch(Program::Jackfield, r#"url: "HUB""#, "max_pending: 4MB", &[]);
    let (there, here) = (hub.server.client().await, leaf.server.client().await);
    let _wanted_there = listen(&there, "a", &here).await;
    hub.server.process.signal(Signal::STOP);
    let (mut client, message) =
        (leaf.server.raw("SUB a 1\r\n"), format!("PUB a 100000\r\n{}\r\n", "x".repeat(100_000)));
    for _ in 0..400 {
        assert!(client.ask(&message).starts_with("MSG a 1 100000"));
    }
    leaf.server.process.find_in_log("is down: Slow Consumer");
    assert!(leaf.metric("discarded_bytes_total") > 4_000_000);
    hub.server.process.signal(Signal::CONT);
    settle(&here, &there).await;
}

/// The hub is real. A relay in front of it adds a line of its own to each connection, after the hub's first words.
async fn garbage_on_a_link_ends_only_the_link(nats: Program) {
    let (hub, relay) = (Hub::start(nats), TcpListener::bind("127.0.0.1:0").unwrap());
    hub.site.write("rules.edn", ECHO);
    let remote = format!(r#"url: "{}", ignore_discovered_servers: true"#, relay.local_addr().unwrap());
    let mut leaf = hub.launch(Program::Jackfield, &remote, "", &["rules.edn"]);
    for (garbage, cause) in [
        ("\0\x01", "Unknown Protocol Operation"),
        ("LMSG a 999999999\r\n", "Maximum Payload Violation"),
        ("LS+ a q\r\n", "wrong number of arguments"),
        ("-ERR 'a\x1b[2Jb'\r\n", "the hub said: a[2Jb"),
    ] {
        let (mut near, far) = (relay.accept().unwrap().0, TcpStream::connect(&hub.address).unwrap());
        for (from, to) in [(&near, &far), (&far, &near)] {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Both)));
        }
        leaf.server.process.wait_for_log(" is up");
        near.write_all(garbage.as_bytes()).unwrap();
        assert!(leaf.server.process.wait_for_log("is down").contains(cause));
        assert_eq!(leaf.server.client().await.request("ask", "1".into()).await.unwrap().payload, "1");
    }
}

fn cluster(nats: Program, size: usize) -> Vec<Hub> {
    let member = |routes: &str| {
        Hub::at(
            Site::new(),
            nats,
            "127.0.0.1:-1",
            "",
            &format!("cluster {{name: all, listen: \"127.0.0.1:-1\"\n{routes}}}"),
        )
    };
    let mut first = member("");
    let route = last_word(&first.server.process.find_in_log("Listening for route connections on "));
    let others = (1..size).map(|_| member(&format!(r#"routes: ["nats://{route}"]"#)));
    [first].into_iter().chain(others).collect()
}

async fn a_leaf_moves_to_a_server_that_it_discovered(nats: Program) {
    let mut members = cluster(nats, 3);
    let leaf = members[0].join(ECHO, "", &[]);
    eventually(async || {
        leaf.monitor.json("/leafz")["remotes"][0]["discovered"].as_array().unwrap().len() == 3
    })
    .await;
    let (here, there) = (leaf.server.client().await, members[2].server.client().await);
    for links in [1, 2] {
        eventually(async || leaf.metric("links_total") == links).await;
        let mut worker = there.queue_subscribe("work", "q".into()).await.unwrap();
        settle(&there, &here).await;
        settle(&here, &there).await;
        assert_eq!(there.request("ask", "1".into()).await.unwrap().payload, "1");
        publish(&here, &["work|1"]).await;
        assert_eq!(next_rows(&mut worker, 1).await, ["work|1"]);
        members.remove(0);
    }
}

async fn two_links_to_one_cluster_are_found_to_be_a_loop(nats: Program) {
    let members = cluster(nats, 2);
    eventually(async || members[0].monitor.json("/routez")["num_routes"] != 0).await;
    let mut leaf = members[0].launch(
        Program::Jackfield,
        &format!(r#"url: "HUB"}}, {{url: "{}""#, members[1].address),
        "",
        &[],
    );
    leaf.server.process.find_in_log("it closes a loop");
}

async fn what_is_queued_at_a_stop_reaches_the_hub(nats: Program) {
    let hub = Hub::start(nats);
    let (leaf, _) = monitored(&mut hub.site.command(Program::Jackfield, &["--leaf", &hub.address]));
    let there = hub.server.client().await;
    let mut messages = listen(&there, "a", &leaf.client().await).await;
    hub.server.process.signal(Signal::STOP);
    leaf.raw(&format!("PUB a 100000\r\n{}\r\n", "x".repeat(100_000)).repeat(150));
    leaf.process.signal(Signal::TERM);
    hub.server.process.signal(Signal::CONT);
    assert_eq!(next_rows(&mut messages, 150).await.len(), 150);
    assert_eq!(leaf.process.finish().status, Some(0));
}

async fn an_active_node_that_loses_its_link_makes_way_for_a_standby(nats: Program) {
    let (store, hubs) = (Remote::start(nats), [(); 2].map(|()| Hub::start(nats)));
    let rules = format!(r#"(standby :servers "{}" :bucket "b" :lease-ms 1500) {ECHO}"#, store.address);
    let mut first = hubs[0].join(&rules, "", &[]);
    first.server.process.find_in_log("Role: active");
    let (mut second, [lost, kept]) = (hubs[1].join(&rules, "", &[]), hubs);
    drop(lost);
    second.server.process.find_in_log("Role: active");
    let there = kept.server.client().await;
    eventually(async || there.request("ask", "".into()).await.is_ok()).await;
    assert_eq!(first.monitor.json("/varz")["role"], "standby");
}
