//! Retained messages and sessions across a restart.

use super::Gateway;
use crate::bridge::remote::stop;
use crate::support::{Signal, Site};

const SNAPSHOT: &[&str] = &["--snapshot", "state"];
const PUMP: &[&str] = &["-c", "-i", "pump 7", "-q", "1"];
const METER: &[u8] = b"\x10\x11\0\x04MQTT\x04\0\0\0\0\x05meter";
const DISCONNECT: &[u8] = b"\xe0\0";

/// As the fixture was made.
fn fill(gateway: &Gateway) {
    gateway.publish("site/name", "north", &["-r"]);
    gateway.publish("site/v1.2", "x", &["-r"]);
    let (away, _) = gateway.subscribe("+/pump/#", &[PUMP, &["-E"]].concat());
    away.process.finish();
    gateway.server.raw("PUB cmd.pump 4\r\nopen\r\n");
    // The meter subscribes to `m`, is sent its own message there and does not acknowledge it, and leaves one at QoS 2 unreleased.
    let sent = b"\x82\x06\0\x01\0\x01m\x01\x32\x06\0\x01m\0\x021\x34\x06\0\x01n\0\x032";
    let answers = b"\x20\x02\0\0\x90\x03\0\x01\x01\x32\x06\0\x01m\0\x011\x40\x02\0\x02\x50\x02\0\x03";
    assert_eq!(gateway.converse(&[METER, sent, DISCONNECT].concat()), answers);
}

#[track_caller]
fn check_restored(site: Site) {
    let gateway = Gateway::in_site(site, "", "", SNAPSHOT);
    gateway.server.raw("PUB $x.pump 0\r\n\r\nPUB cmd.pump.2 4\r\nshut\r\n");
    let expected =
        ["cmd/pump|open q1 r0", "cmd/pump/2|shut q1 r0", "site/name|north q1 r1", "site/v1.2|x q1 r1"];
    assert_eq!(gateway.subscribe("site/+", PUMP).0.take(4), expected);
    let mut client = gateway.server.raw("SUB n 1\r\n");
    let answers = b"\x20\x02\x01\0\x3a\x06\0\x01m\0\x011\x70\x02\0\x03";
    assert_eq!(gateway.converse(&[METER, b"\x62\x02\0\x03", DISCONNECT].concat()), answers);
    assert!(client.ask("").ends_with("Nmqtt-Pub:2\r\n\r\n2\r\n"));
    assert!(stop(gateway.server).contains("Restored 2 of 2 MQTT session(s)"));
}

#[test]
#[ignore = "needs Mosquitto's clients"]
fn an_absent_device_gets_its_commands_after_a_reload_and_a_restart() {
    let mut gateway = Gateway::start("", "", SNAPSHOT);
    fill(&gateway);
    gateway.server.process.signal(Signal::HUP);
    gateway.server.process.wait_for_log("Reloaded");
    stop(gateway.server);
    check_restored(gateway.site);
}

#[test]
#[ignore = "needs Mosquitto's clients"]
fn the_committed_snapshot_of_devices_is_read() {
    let site = Site::new();
    std::fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/snapshot-1/mqtt.snapshot"),
        site.path("state"),
    )
    .unwrap();
    check_restored(site);
}

#[test]
#[ignore = "needs Mosquitto's clients"]
fn a_server_without_mqtt_sets_the_sessions_aside() {
    let gateway = Gateway::start("", "", SNAPSHOT);
    fill(&gateway);
    stop(gateway.server);
    assert!(stop(gateway.site.serve("debug: false", SNAPSHOT)).contains("Restored 0 of 2 MQTT session(s)"));
    std::fs::rename(gateway.site.path("state.previous"), gateway.site.path("state")).unwrap();
    check_restored(gateway.site);
}
