//! Batches, runs and shared payloads change nothing that a client can count on.

use super::*;
use crate::broker::delivery::fanout::SHARED_PAYLOAD_BYTES;

/// Each client's output and the broker's counters, when the publishes come `at_once` at a time.
fn outcome(rules: &CompiledRules, seed: u64, at_once: usize) -> (Vec<String>, Counters) {
    let (mut harness, mut random) =
        (Harness::running(rules, Settings::default()), fastrand::Rng::with_seed(seed));
    let clients =
        [&format!(r#","echo":false{REQUESTER}"#), "", HEADERS, ""].map(|options| harness.client(options, ""));
    let mappings = [("old.*", &[("a.$1", 100)][..]), ("lost", &[("lost", 0)])];
    harness.broker.set_mappings(mappings.map(|(from, to)| Mapping::new(from, to).unwrap()).into());
    harness.send(clients[0], "SUB inbox 9\r\n");
    for _ in 0..random.usize(1..6) {
        let (filter, sid) = (["a.*", "a.*", "a.*", "b.x", "out"][random.usize(..5)], random.u8(1..3));
        let subscription = match random.u8(..10) {
            0 => format!("SUB {filter} pool q{sid}\r\n"),
            1 => format!("SUB {filter} {sid}\r\nUNSUB {sid} {}\r\n", random.u8(1..100)),
            _ => format!("SUB {filter} {sid}\r\n"),
        };
        harness.send(clients[random.usize(..4)], &subscription);
    }
    let frame = |number: usize| match random.u8(..40) {
        0 => publish("a.big", &"x".repeat(SHARED_PAYLOAD_BYTES + number)),
        1 => "PUB a.x inbox 1\r\n?\r\n".into(),
        2 => publish("a.ruled", "1"),
        3..6 => publish("b.x", ""),
        6 => "HPUB a.x 12 13\r\nNATS/1.0\r\n\r\nh\r\n".into(),
        7 => format!("PUB {} inbox 0\r\n\r\n", ["nobody", "a.ruled", "asked", "a..b"][number % 4]),
        8..10 => publish(["old.ruled", "old.1", "lost", "$LVC.a"][number % 4], "1"),
        other => publish(&format!("a.{}", other % 3), &number.to_string()),
    };
    let frames: Vec<_> = (0..200).map(frame).collect();
    frames.chunks(at_once).for_each(|frames| harness.send(clients[0], &frames.concat()));
    (clients.map(|client| harness.read(client)).into(), harness.broker.counters())
}

/// The copies of one message for a client's several subscriptions come in no promised order.
fn comparable(output: &str) -> Vec<Vec<&str>> {
    let frames: Vec<_> = output.split("MSG ").collect();
    let without_sid = |frame: &str| frame.splitn(3, ' ').step_by(2).collect::<String>();
    let mut messages: Vec<_> =
        frames.chunk_by(|a, b| without_sid(a) == without_sid(b)).map(<[_]>::to_vec).collect();
    messages.iter_mut().for_each(|copies| copies.sort_unstable());
    messages
}

#[test]
fn publishes_have_the_same_effect_together_as_one_by_one() {
    let rules =
        Patchbay::parse("rules.edn", r#"(on "a.ruled" (count! :subject "out")) (on "asked" (reply! 1))"#)
            .unwrap()
            .rules;
    let rules = CompiledRules::new(rules, EngineChoice::Both).unwrap().counting_steps();
    for seed in 0..100 {
        let ((together, counters), (singly, expected)) =
            (outcome(&rules, seed, 200), outcome(&rules, seed, 1));
        for (together, singly) in together.iter().zip(&singly) {
            assert!(comparable(together) == comparable(singly), "seed {seed}");
        }
        assert_eq!(counters, expected, "seed {seed}");
    }
}

#[test]
fn a_shared_payload_comes_whole_with_or_without_its_headers() {
    let mut harness = Harness::new();
    let clients = [HEADERS, ""].map(|options| harness.client(options, "SUB a 7\r\n"));
    let (payload, size) = ("x".repeat(SHARED_PAYLOAD_BYTES), SHARED_PAYLOAD_BYTES + 12);
    let with_headers = format!("12 {size}\r\nNATS/1.0\r\n\r\n{payload}\r\n");
    harness.send(clients[0], &format!("HPUB a {with_headers}PING\r\n"));
    assert_eq!(harness.read(clients[0]), format!("HMSG a 7 {with_headers}PONG\r\n"));
    assert_eq!(harness.read(clients[1]), format!("MSG a 7 {}\r\n{payload}\r\n", payload.len()));
}

#[test]
fn a_subscription_that_ends_with_a_batch_frees_its_sid() {
    for most in 1..20 {
        let mut harness = Harness::new();
        let client = harness.client("", &format!("SUB a 1\r\nUNSUB 1 {most}\r\n"));
        assert_eq!(
            messages(&harness.ask(client, &(publish("a", "").repeat(most) + &"PING\r\n".repeat(9)))).len(),
            most
        );
        assert_eq!(messages(&harness.ask(client, &format!("SUB b 1\r\n{}", publish("b", "")))), ["b="]);
    }
}
