//! Leaf links, in the corners that a real hub reaches only by chance.

use super::*;
use crate::testing::devices;

const INFO: &str = r#"{"headers":true,"max_payload":1048576}"#;

impl Harness {
    /// A link whose first announcements have been read, and whose hub has then sent `input`.
    fn hub(&mut self, info: &str, input: &str) -> ClientId {
        let hub = self.broker.add_hub(HubSettings::default());
        let id = self.sessions.link(&mut self.broker, hub, info, self.now);
        assert!(self.read(id).contains("LS+ $LDS.ID\r\n"));
        self.send(id, input);
        id
    }
}

#[test]
fn an_inbox_is_announced_before_its_request_and_a_spent_one_is_withdrawn() {
    let mut harness = Harness::new();
    let hub = harness.hub(INFO, "LS+ ask\r\n");
    let client = harness.client(REQUESTER, "SUB in 1\r\nUNSUB 1 1\r\nPUB ask in 0\r\n\r\n");
    assert_eq!(harness.read(hub), "LS+ in\r\nLMSG ask in 0\r\n\r\n");
    assert_eq!(harness.ask(hub, "LMSG in 1\r\n!\r\n"), "LS- in\r\n");
    assert_eq!(harness.read(client), "MSG in 1 1\r\n!\r\n");
}

#[test]
fn the_servers_own_subjects_stay_here() {
    let mut harness = Harness::with(Settings { stats_tick_ms: 10, ..Settings::default() });
    harness.broker.set_cached(&filters(&["c"]));
    let hub = harness.hub(INFO, "LS+ >\r\n");
    let client = harness.client("", "SUB $LVC.> 1\r\nSUB $STATS.x 2\r\nSUB $LDS.hub 3\r\n");
    harness.wait_until(10);
    assert_eq!(harness.ask(hub, "LMSG $STATS.x 0\r\n\r\nLS+ $STATS.global.*\r\n"), "");
    harness.wait_until(20);
    assert_eq!(harness.read(hub), "LMSG $STATS.global.pubs 1\r\n0\r\n");
    assert_eq!((harness.read(client), harness.broker.counters().refused), (String::new(), 1));
}

#[test]
fn a_standby_sends_the_hub_its_clients_messages_and_none_of_its_rules() {
    for mut harness in Harness::each_running(r#"(on "a" (publish! "b" payload))"#, &Settings::default()) {
        harness.broker.set_role(Role::Standby, harness.now);
        let hub = harness.hub(INFO, "LS+ *\r\n");
        let client = harness.client("", "SUB b 1\r\n");
        assert_eq!(messages(&harness.ask(client, &publish("a", "1"))), ["b=1"]);
        assert_eq!(harness.read(hub), "LS+ b\r\nLMSG a 1\r\n1\r\n");

        harness.broker.set_role(Role::Active { until_ms: 100 }, harness.now);
        assert_eq!(harness.ask(hub, "LMSG a 1\r\n2\r\n"), "LMSG b 1\r\n2\r\n");
        harness.send(hub, "LMSG a 1\r\n3\r\n");
        harness.wait_until(100);
        assert_eq!((harness.read(hub), harness.broker.is_open(hub)), (String::new(), false));
        harness.broker.disconnect(hub);
        assert_eq!(harness.broker.report_hubs(0)[0].counters.discarded_bytes, 13);
    }
}

#[test]
fn publishers_are_paused_for_a_hub_only_while_it_keeps_up() {
    for (stalled_ms, is_paused) in [(0, true), (jackfield_limits::HUB_KEEP_UP_MS, false)] {
        let mut harness = Harness::with(Settings { max_pending: 1 << 20, ..Settings::default() });
        let (hub, message) = (harness.hub(INFO, "LS+ a\r\n"), publish("a", &"x".repeat(100_000)));
        let client = harness.client("", &message);
        harness.broker.note_written(hub, 0, harness.now);
        harness.wait_until(stalled_ms);
        (0..12).for_each(|_| _ = harness.receive(client, message.as_bytes(), || false));
        assert_eq!([harness.broker.is_paused(client), harness.broker.is_open(hub)], [is_paused; 2]);
    }
}

#[test]
fn each_hub_gets_the_others_loop_markers_and_a_queue_group_crosses_to_one() {
    let mut harness = Harness::new();
    let first = harness.hub(INFO, "LS+ $LDS.first\r\nLS+ a q 1\r\n");
    let second = harness.hub(INFO, "LS+ $LDS.second\r\nLS+ a q 1\r\nLS+ a w 1\r\n");
    harness.client("", &publish("a", ""));
    assert_eq!(harness.read(first), "LS+ $LDS.second\r\nLMSG a | q 0\r\n\r\n");
    assert_eq!(harness.read(second), "LMSG a | w 0\r\n\r\n");
    assert!(harness.ask(first, "LS+ $LDS.ID\r\n").starts_with("-ERR 'Loop detected"));
    harness.broker.disconnect(first);
    assert_eq!(harness.read(second), "LS- $LDS.first\r\n");
}

#[test]
fn nothing_that_a_hub_would_mistake_or_refuse_is_sent_to_it() {
    let mut harness = Harness::with(Settings { max_payload: 100, serves_mqtt: true, ..Settings::default() });
    let hub = harness.hub(r#"{"headers":true,"max_payload":100}"#, "LS+ a\r\n");
    let client = harness.client("", &publish("a", ""));
    assert!(
        harness.ask(client, "PUB a $JS.ACK.S.c.1.1.1.1.0@admin 0\r\n\r\n").contains("Publish with Reply of")
    );
    let device = harness.sessions.connect_device(&mut harness.broker, harness.now);
    let packets = [devices::connect("", false).into(), devices::publish("a", &"x".repeat(100), 0, false)];
    assert!(harness.receive(device, &devices::bytes(packets), || false).is_empty());
    assert_eq!(
        (&*harness.read(hub), harness.broker.report_hubs(0)[0].counters.oversized),
        ("LMSG a 0\r\n\r\n", 1)
    );
}

#[test]
fn what_a_hub_wants_and_forbids_is_counted() {
    let mut harness = Harness::new();
    let hub = harness.hub(r#"{"export":{"allow":["ok"]}}"#, "LS+ >\r\n");
    harness.client("", &(publish("no", "") + &publish("no", "") + &publish("ok", "")));
    assert_eq!(
        (&*harness.read(hub), harness.broker.report_hubs(0)[0].counters.forbidden),
        ("LMSG ok 0\r\n\r\n", 2)
    );
}
