//! One script gives the same results with jackfield as the leaf and with nats-server as the leaf.

use super::hub::Hub;
use crate::support::{Process, Program, client_script};

on_each_nats_server!(the_results_match_with_a_domain, the_results_match_with_no_domain,);

fn results(nats: Program, leaf: Program, [on_hub, on_leaf]: [&str; 2], domain: &str) -> String {
    let hub = Hub::configured(nats, "", on_hub);
    let leaf = hub.launch(leaf, r#"url: "nats://HUB""#, on_leaf, &[]);
    let mut script = client_script("python3", "leaf.py");
    let finished = Process::run(script.args([&hub.server.address, &leaf.server.address, domain]), "");
    assert_eq!(finished.status, Some(0), "{finished:?}");
    finished.stdout
}

async fn the_results_match_with_a_domain(nats: Program) {
    let configs = ["jetstream {domain: hub, store_dir: store}", ""];
    let ours = results(nats, Program::Jackfield, configs, "hub");
    assert_eq!(ours, results(nats, nats, configs, "hub"));
    for line in
        ["up queues 20 0 20", "down queues 20 0 20", "down no responders", "pulled orders.b.c", "object True"]
    {
        assert!(ours.contains(line), "{ours}");
    }
}

/// A nats-server leaf must be told, and so must its hub.
async fn the_results_match_with_no_domain(nats: Program) {
    let (hub, default) = ("jetstream {store_dir: store}", r#"default_js_domain: {"$G": ""}"#);
    let theirs = results(nats, nats, [&format!("{hub}\n{default}"), default], "");
    assert_eq!(results(nats, Program::Jackfield, [hub, ""], ""), theirs);
}
