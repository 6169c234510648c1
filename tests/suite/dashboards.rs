//! The Grafana dashboard and the Prometheus alerts in `packaging/`.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Process, Scratch, Server, WebServer};

const ALERTS: &str = include_str!("../../packaging/prometheus-alerts.yml");
const ALERT_TESTS: &str = include_str!("../../packaging/prometheus-alerts.test.yml");
const DASHBOARD: &str = include_str!("../../packaging/grafana-dashboard.json");

/// Each of the dashboard's queries, with its legend.
fn queries() -> Vec<(String, String)> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let text = |target: &Value, name: &str| target[name].as_str().unwrap().to_owned();
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    targets.map(|target| (text(target, "expr"), text(target, "legendFormat"))).collect()
}

fn series_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|each: char| !each.is_alphanumeric() && each != '_');
    words.filter(|word| word.starts_with("jackfield_") || word.starts_with("process_"))
}

/// The labels that a template names between double braces.
fn labels_in(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap().trim());
    names.map(|name| name.trim_start_matches("$labels."))
}

/// `/metrics` of a server that uses every feature.
fn metrics() -> String {
    let hub = Scratch::with("hub.conf", "leafnodes {listen: \"127.0.0.1:-1\"}");
    let mut nats = Command::new("nats-server");
    nats.args(["-a", "127.0.0.1", "-p", "-1", "-js", "-sd"])
        .arg(hub.path("store"))
        .arg("-c")
        .arg(hub.path("hub.conf"));
    let mut remote = Server::from_command(nats.stderr(Stdio::piped()));
    let leaf = remote.process.find_in_log("Listening for leafnode connections on ");
    let (servers, leaf) = (&remote.address, format!("nats://{}", leaf.rsplit(' ').next().unwrap()));
    let rules = format!(
        r#"(import :servers "nats://{servers}" :subject "in" :local-publish true)
           (export :servers "nats://{servers}" :export "out" :spool "spool")
           (standby :servers "nats://{servers}" :bucket "lease")
           (on "a" :time 5 (count!))
           (on "a" (publish! "b" (smeltr "n: i64; n")))"#
    );
    let files = Scratch::with("rules.edn", rules);
    let jackfield = WebServer::start(&files, &["rules.edn", "--leaf", &leaf, "--mqtt-port", "-1"]);
    jackfield.server.raw("PUB a 9\r\n{\"n\":\"x\"}\r\n");
    jackfield.monitor.get("/metrics", &[]).text()
}

#[test]
#[ignore = "needs nats-server"]
fn each_series_and_label_that_they_name_is_served() {
    let metrics = metrics();
    let sample = |name: &str| {
        let found = metrics.lines().find(|line| line.split(['{', ' ']).next() == Some(name));
        found.unwrap_or_else(|| panic!("there is no series {name} in:\n{metrics}"))
    };
    let named: BTreeSet<_> = series_in(DASHBOARD).chain(series_in(ALERTS)).map(sample).collect();
    assert!(named.len() > 50, "{named:?}");

    let alerts = ALERTS.split("- alert:").skip(1).map(|alert| (alert.to_owned(), alert.to_owned()));
    for (query, template) in queries().into_iter().chain(alerts) {
        // Prometheus adds `instance`.
        for label in labels_in(&template).filter(|&label| label != "instance") {
            assert!(
                series_in(&query).all(|name| sample(name).contains(&format!("{label}=\""))),
                "{label} in {query}"
            );
        }
    }
}

#[track_caller]
fn promtool(files: &Scratch, args: &[&str]) -> String {
    let mut command = Command::new("promtool");
    command
        .args(args)
        .current_dir(files.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let finished = Process::run(&mut command, "");
    assert_eq!(finished.status, Some(0), "{}{}", finished.stdout, finished.stderr);
    finished.stdout
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_alerts_and_the_queries_and_each_alert_fires_when_it_should() {
    let record = |(number, (query, _)): (usize, (String, String))| json!({"record": format!("query_{number}"), "expr": query.replace("$__rate_interval", "1m")});
    let records: Vec<_> = queries().into_iter().enumerate().map(record).collect();
    let files = Scratch::with("prometheus-alerts.yml", ALERTS)
        .and("tests.yml", ALERT_TESTS)
        .and("queries.yml", json!({"groups": [{"name": "queries", "rules": records}]}).to_string());
    let alerts = ALERTS.matches("- alert:").count();
    for (file, count) in [("prometheus-alerts.yml", alerts), ("queries.yml", records.len())] {
        assert!(
            promtool(&files, &["check", "rules", "--lint-fatal", file])
                .contains(&format!(" {count} rules found"))
        );
    }
    promtool(&files, &["test", "rules", "tests.yml"]);
    assert_eq!(ALERT_TESTS.matches("{alertname=").count(), alerts);
}
