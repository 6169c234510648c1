//! MQTT sessions, in the corners that real clients reach only slowly or by chance.

use std::num::NonZeroU16;

use jackfield_limits::{ABSENT_SESSIONS, CACHE_SUBJECTS};
use rmqtt_codec::v3::{Connect, LastWill, Packet, QoS};

use super::logins::user;
use super::*;
use crate::protocol::mqtt::PacketEncoder;
use crate::testing::devices::{self, connect, subscribe, take_packets};

impl Harness {
    fn serving_devices(settings: Settings) -> Self {
        Self::with(Settings { serves_mqtt: true, ..settings })
    }

    fn device(&mut self, connect: Connect, packets: impl IntoIterator<Item = Packet>) -> ClientId {
        let id = self.sessions.connect_device(&mut self.broker, self.now);
        self.say(id, [connect.into()].into_iter().chain(packets));
        id
    }

    fn say(&mut self, id: ClientId, packets: impl IntoIterator<Item = Packet>) {
        assert!(self.receive(id, &devices::bytes(packets), || false).is_empty());
    }

    /// The messages that it has been sent, as `topic=payload`, with `#` and any packet id, and `!` for a repeat.
    fn heard(&mut self, id: ClientId) -> Vec<String> {
        let row = |packet| {
            let Packet::Publish(publish) = packet else { return None };
            let packet_id = publish.packet_id.map(|number| format!("#{number}")).unwrap_or_default();
            let repeat = if publish.dup { "!" } else { "" };
            Some(format!("{}={}{packet_id}{repeat}", publish.topic, publish.payload.escape_ascii()))
        };
        take_packets(&mut read_all(&mut self.broker, id, self.now)).into_iter().filter_map(row).collect()
    }
}

fn acknowledge(number: u16) -> [Packet; 1] {
    [Packet::PublishAck { packet_id: NonZeroU16::new(number).unwrap() }]
}

fn with_will(client_id: &str, keep_alive: u16) -> Connect {
    let will = LastWill {
        qos: QoS::AtMostOnce,
        retain: false,
        topic: "gone".into(),
        message: client_id.to_owned().into(),
    };
    Connect { keep_alive, last_will: Some(will), ..connect(client_id, false) }
}

#[test]
fn messages_wait_for_the_window_and_are_repeated_until_acknowledged() {
    let mut harness =
        Harness::serving_devices(Settings { max_ack_pending: 2, ack_wait_ms: 100, ..Settings::default() });
    let device = harness.device(connect("d", true), [subscribe("a", 1)]);
    harness.client("", &["1", "2", "3"].map(|payload| publish("a", payload)).concat());
    assert_eq!(harness.heard(device), ["a=1#1", "a=2#2"]);
    harness.wait_until(99);
    harness.say(device, acknowledge(2));
    harness.wait_until(198);
    assert_eq!(harness.heard(device), ["a=3#3"]);
    harness.wait_until(199);
    assert_eq!(harness.heard(device), ["a=1#1!", "a=3#3!"]);
    harness.say(device, acknowledge(1));
    let heir = harness.device(connect("d", true), []);
    assert_eq!((harness.heard(heir), harness.broker.is_open(device)), (vec!["a=3#3!".into()], false));
    harness.say(heir, acknowledge(3));
    assert_eq!(harness.broker.overview(harness.now).session_bytes, 0);
}

#[test]
fn a_full_session_drops_the_newest_and_counts_it() {
    let mut harness = Harness::serving_devices(Settings { max_pending: 1000, ..Settings::default() });
    let device = harness.device(connect("d", true), [subscribe("a", 1)]);
    harness.broker.disconnect(device);
    harness.client("", &(0..10).map(|number| publish("a", &number.to_string())).collect::<String>());
    let device = harness.device(connect("d", true), []);
    assert_eq!(
        harness.heard(device),
        (0..7).map(|number| format!("a={number}#{}", number + 1)).collect::<Vec<_>>()
    );
    assert_eq!(harness.broker.counters().session_drops, 3);
}

#[test]
fn a_publisher_is_paused_for_a_device_that_acknowledges_slowly() {
    let mut harness = Harness::serving_devices(Settings {
        max_pending: 100_000,
        max_ack_pending: 1,
        ..Settings::default()
    });
    let device = harness.device(connect("d", false), [subscribe("a", 1)]);
    let client = harness.client("", &publish("a", &"x".repeat(10_000)).repeat(8));
    harness.heard(device);
    assert!(harness.broker.is_paused(client));
    harness.say(device, acknowledge(1));
    assert!(!harness.broker.is_paused(client));
}

#[test]
fn the_session_that_has_been_away_longest_makes_room() {
    let mut harness = Harness::serving_devices(Settings::default());
    let first = harness.device(connect("first", true), [subscribe("a", 1)]);
    harness.broker.disconnect(first);
    harness.client("", &publish("a", ""));
    harness.wait_until(1);
    for number in 0..ABSENT_SESSIONS {
        let saved = SavedSession {
            client_id: number.to_string(),
            user: String::new(),
            subscriptions: Vec::new(),
            queues: Queues::default(),
        };
        assert!(harness.broker.restore_session(saved, PacketEncoder::of(Default::default())));
    }
    harness.wait_until(2);
    let (overview, counters) = (harness.broker.overview(harness.now), harness.broker.counters());
    assert_eq!((overview.sessions, overview.subscriptions, overview.session_bytes), (ABSENT_SESSIONS, 0, 0));
    assert_eq!((counters.evicted_sessions, counters.session_drops), (1, 1));
}

#[test]
fn a_session_is_its_users_and_follows_that_users_rights() {
    let users = |denied: &[&str]| {
        let subscribe = Rights::all_but(&filters(denied));
        let users = vec![
            user("ann", "", Permissions { subscribe, ..Permissions::default() }),
            user("bob", "", Permissions::default()),
        ];
        Logins { users, no_auth_user: Some("bob".into()), ..Logins::default() }
    };
    let of_ann = || Connect { username: Some("ann".into()), ..connect("d", true) };
    let mut harness = Harness::guarded_by(users(&[]));
    let device = harness.device(of_ann(), [subscribe("a/#", 1)]);
    harness.broker.disconnect(device);
    let publisher = harness.client("", &(publish("a.secret", "1") + &publish("a", "2")));
    harness.broker.set_logins(users(&["a.secret"]), harness.now);
    harness.send(publisher, &publish("a.secret", "3"));
    let device = harness.device(of_ann(), []);
    assert_eq!(harness.heard(device), ["a=2#1"]);
    harness.broker.set_logins(users(&["a.>"]), harness.now);
    harness.send(publisher, &publish("a.b", "hidden"));
    harness.broker.set_logins(users(&[]), harness.now);
    harness.send(publisher, &publish("a.b", "shown"));
    assert_eq!(harness.heard(device), ["a/b=shown#2"]);
    let stranger = harness.device(connect("d", true), []);
    harness.send(publisher, &publish("a", "4"));
    assert_eq!(harness.heard(stranger), [""; 0]);
}

#[test]
fn a_will_follows_silence_a_takeover_or_a_stop_and_not_a_goodbye() {
    for mut harness in
        Harness::each_running(r#"(on "gone" (publish! "alarm" payload))"#, &Settings::default())
    {
        let watcher = harness.device(connect("", false), [subscribe("alarm", 0)]);
        let quiet = harness.device(with_will("quiet", 2), []);
        harness.device(with_will("polite", 0), [Packet::Disconnect]);
        harness.device(with_will("twin", 0), []);
        harness.device(with_will("twin", 0), [devices::publish("alarm", "back", 0, false)]);
        assert_eq!(harness.heard(watcher), ["alarm=twin", "alarm=back"]);
        harness.wait_until(1000);
        harness.say(quiet, [Packet::PingRequest]);
        harness.wait_until(3999);
        assert_eq!(harness.heard(watcher), [""; 0]);
        harness.wait_until(4000);
        assert_eq!(harness.heard(watcher), ["alarm=quiet"]);
        harness.broker.shut_down();
        assert_eq!(harness.heard(watcher), ["alarm=twin"]);
    }
}

#[test]
fn a_qos_2_message_with_no_room_is_not_acknowledged_and_those_before_it_stay() {
    let mut harness = Harness::serving_devices(Settings { max_pending: 300, ..Settings::default() });
    let watcher = harness.connect();
    harness.read(watcher);
    harness.ask(watcher, "SUB a 1\r\n");
    let (device, numbers) = (harness.device(connect("d", true), []), || (1..=3).filter_map(NonZeroU16::new));
    let numbered = |packet_id: NonZeroU16| {
        let Packet::Publish(mut publish) = devices::publish("a", &packet_id.to_string(), 2, false) else {
            unreachable!()
        };
        publish.packet_id = Some(packet_id);
        Packet::Publish(publish)
    };
    harness.say(device, numbers().map(numbered));
    assert_eq!(take_packets(&mut read_all(&mut harness.broker, device, harness.now)).len(), 3);
    assert!(!harness.broker.is_open(device));
    harness.device(connect("d", true), numbers().map(|packet_id| Packet::PublishRelease { packet_id }));
    assert_eq!(messages(&harness.read(watcher)), ["a=1", "a=2"]);
}

#[test]
fn a_replay_counts_against_a_session_once_its_client_has_left() {
    let mut harness = Harness::serving_devices(Settings { max_pending: 1000, ..Settings::default() });
    harness.device(
        connect("", false),
        (0..10).map(|number| devices::publish(&number.to_string(), "x", 1, true)),
    );
    let device = harness.device(connect("d", true), [subscribe("#", 1)]);
    assert_eq!(harness.heard(device).len(), 10);
    harness.broker.disconnect(device);
    let device = harness.device(connect("d", true), []);
    assert_eq!((harness.heard(device).len(), harness.broker.counters().session_drops), (7, 3));
}

#[test]
fn a_login_that_finishes_after_its_successor_takes_nothing_over() {
    let hash = bcrypt::hash("p", 4).unwrap();
    let mut harness = Harness::guarded_by(Logins {
        users: vec![user("ann", &hash, Permissions::default())],
        ..Logins::default()
    });
    let login = || Connect { username: Some("ann".into()), password: Some("p".into()), ..with_will("d", 0) };
    let attempts = [(); 2].map(|()| harness.device(login(), []));
    let checks = [(); 2].map(|()| harness.broker.next_password_check().unwrap());
    checks.into_iter().rev().for_each(|check| harness.broker.finish_password_check(check.run(), harness.now));
    assert_eq!(attempts.map(|id| harness.broker.is_open(id)), [false, true]);
    assert!(harness.broker.delivery.clients.wills.is_empty());
}

#[test]
fn a_bridge_is_not_sent_its_own_messages_and_an_old_device_may_repeat_a_subscribe() {
    let mut harness = Harness::serving_devices(Settings::default());
    let (bridge, mut input) = (harness.sessions.connect_device(&mut harness.broker, harness.now), Vec::new());
    input.extend(b"\x10\x0f\0\x06MQIsdp\x83\x02\0\0\0\x01b\x8a\x06\0\x01\0\x01a\0");
    input.extend(devices::bytes([devices::publish("a", "own", 0, false)]));
    assert!(harness.receive(bridge, &input, || false).is_empty());
    harness.client("", &publish("a", "other"));
    assert_eq!(harness.heard(bridge), ["a=other"]);
}

#[test]
fn retained_messages_share_the_cache_with_lvc_and_outlast_its_filters() {
    let rules = r#"(lvc "c.*") (on "ask" (publish! "answer" (last payload))) (on "fix" :consume true (publish! "c.fixed" 1))"#;
    for mut harness in Harness::each_running(rules, &Settings { serves_mqtt: true, ..Settings::default() }) {
        let sent = [
            ("r", "1", true),
            ("r", "2", false),
            ("c/a", "3", true),
            ("c/b", "4", false),
            ("fix", "5", true),
            ("c/c", "6", true),
            ("c/c", "", true),
        ];
        harness.device(
            connect("", false),
            sent.map(|(topic, payload, retains)| devices::publish(topic, payload, 0, retains)),
        );
        let client = harness.client("", "SUB answer 1\r\n");
        assert_eq!(messages(&harness.ask(client, &publish("ask", "r"))), ["answer=1"]);
        let device = harness.device(connect("", false), [subscribe("#", 1)]);
        assert_eq!(harness.heard(device), ["r=1", "c/a=3", "c/b=4#1", "c/fixed=1#2"]);
        harness.broker.set_cached(&[]);
        assert_eq!(messages(&harness.ask(client, "SUB $LVC.> 2\r\n")), ["$LVC.r=1", "$LVC.c.a=3"]);
    }
}

#[test]
fn cleared_topics_give_their_places_back() {
    let mut harness = Harness::serving_devices(Settings::default());
    for number in 0..=CACHE_SUBJECTS {
        for payload in [&b"1"[..], b""] {
            harness.broker.engine_mut().retain(
                number.to_string().as_bytes(),
                payload,
                crate::message::Qos::AtMostOnce,
            );
        }
    }
    assert_eq!((harness.broker.counters().cache_drops, harness.broker.engine().cache().subjects()), (0, 0));
}
