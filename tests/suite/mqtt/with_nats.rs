//! Devices, rules and NATS clients see each other.

use super::Gateway;
use crate::bridge::remote::stop;
use crate::support::Web;

#[test]
#[ignore = "needs Mosquitto's clients"]
fn a_topic_is_a_subject_for_rules_mappings_and_nats_clients() {
    let rules = r#"(on "home.*" (publish! (subject-append "twice") (* 2 payload-float)))"#;
    let gateway = Gateway::start(rules, r#"mappings {"old.*": "home.$1"}"#, &[]);
    let (mut client, (mut device, granted)) =
        (gateway.server.raw("SUB home.* 1\r\n"), gateway.subscribe("home/#", &["-q", "2", "-i", "a b"]));
    gateway.publish("old/Living room v1.2", "4", &[]);
    assert_eq!(
        client.ask(""),
        "HMSG home.Living/20room/20v1//2 1 25 26\r\nNATS/1.0\r\nNmqtt-Pub:1\r\n\r\n4\r\n"
    );
    client.ask("PUB home.c++.a 1\r\n1\r\nPUB home.b.c reply 1\r\n2\r\n");
    assert_eq!(
        device.take(3),
        ["home/Living room v1.2|4 q1 r0", "home/Living room v1.2/twice|8 q1 r0", "home/b/c|2 q1 r0"]
    );
    assert_eq!((&*granted, gateway.metric("mqtt_without_topic_total")), ("1", 1));
    let listed = &gateway.monitor.json("/connz?mqtt_client=a%20b")["connections"];
    assert_eq!((&listed[0]["type"], listed.as_array().unwrap().len()), (&"mqtt".into(), 1));
    stop(gateway.server);
}

#[test]
#[ignore = "needs Mosquitto's clients"]
fn retained_messages_and_the_cache_are_one() {
    let rules = r#"(lvc ["limit" "out"]) (on "in" (publish! "out" (> payload-float (last "limit"))))"#;
    let mut gateway = Gateway::start(rules, "", &["--http-port", "-1"]);
    let web =
        Web(gateway.server.process.find_in_log("Listening for HTTP data").rsplit(' ').next().unwrap().into());
    let mut client = gateway.server.raw("SUB $LVC.name 1\r\n");
    [("limit", "5"), ("name", "pump")]
        .into_iter()
        .for_each(|(topic, payload)| gateway.publish(topic, payload, &["-r"]));
    gateway.publish("in", "7", &[]);
    assert_eq!(
        (client.ask(""), web.get("/latest/name", &[]).text()),
        ("MSG $LVC.name 1 4\r\npump\r\n".into(), "pump".into())
    );
    assert_eq!(
        gateway.subscribe("+", &["-q", "1"]).0.take(3),
        ["limit|5 q1 r1", "name|pump q1 r1", "out|true q1 r1"]
    );
    gateway.publish("name", "", &["-r"]);
    assert_eq!(web.get("/latest/name", &[]).status, 404);
    stop(gateway.server);
}
