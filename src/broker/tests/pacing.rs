//! Slow rules and crowds of timers, which must leave the clients their turns.

use std::cell::Cell;
use std::time::{Duration, Instant};

use jackfield_limits::{DEADLINE_CHECK_MS, ROUTE_FILTERS, SUBSCRIPTIONS_REMOVED, UNWATCHED_STEPS};

use super::*;
use crate::broker::delivery::route::MatchedFilters;

const SLOW: &str = r#"(smeltr :input "text" "let i = 0; while (i < 50000) { i = i + 1; } i")"#;

fn harness(rules: &str) -> Harness {
    let rules = Patchbay::parse("rules.edn", rules).unwrap().rules;
    let mut harness = Harness::running(
        &CompiledRules::new(rules, EngineChoice::Both).unwrap().counting_steps(),
        Settings::default(),
    );
    harness.broker.pace_timers_by(hasty_stopwatch);
    harness
}

/// A tenth of a second goes by between any two looks.
fn hasty_stopwatch() -> Instant {
    thread_local! {
        static TIME: Cell<Instant> = Cell::new(Instant::now());
    }
    TIME.replace(TIME.get() + Duration::from_millis(100))
}

/// Of 40 that follow quick ones, if time is up as soon as those are done.
fn slow_messages_left(harness: &mut Harness, client: ClientId, slow: &str) -> usize {
    harness.run_out_of_time(client);
    let input = publish("quick", "").repeat(127) + &slow.repeat(40);
    // The quick ones take seven strides.
    let mut looks = 0;
    let time_is_up = || {
        looks += 1;
        looks > 7
    };
    harness.receive(client, input.as_bytes(), time_is_up).len() / slow.len()
}

#[test]
fn work_of_any_kind_ends_the_turn_though_quick_messages_came_first() {
    let search = r#"(on "slow" (matches? #"([ab]?){3000}c" payload))"#;
    let cascade =
        r#"(on "slow" :reentrant true (do (publish! "slow" 1) (publish! "slow" 2) (publish! "slow" 3)))"#;
    let scan = format!(r#"(on "slow" (do {}))"#, r#"(count! (contains? payload "b"))"#.repeat(70));
    let making = r#"(on "slow" (publish! "out" (smeltr :input "text" "toUpperCase(repeat(_raw, 500))")))"#;
    for rules in [&format!(r#"(on "slow" {SLOW})"#), search, cascade, making, &scan] {
        let mut harness = harness(rules);
        let client = harness.client("", "");
        assert_eq!(
            slow_messages_left(&mut harness, client, &publish("slow", &"a".repeat(500))),
            39,
            "{rules}"
        );
    }
}

#[test]
fn slow_timers_take_turns_with_clients_and_each_still_fires_once() {
    let mut harness =
        harness(&format!(r#"(on "in.*" (on-silence :ms 10 (publish! (subject-append "x") {SLOW})))"#));
    let subscriber = harness.client("", "SUB in.*.x 1\r\n");
    let other = harness.client("", &(0..20).map(|key| publish(&format!("in.{key}"), "")).collect::<String>());
    harness.now = Now::at(10);
    assert_eq!(harness.ask(other, "PING\r\n"), "PONG\r\n");
    assert_eq!(messages(&harness.read(subscriber)).len(), 4);
    assert_eq!(
        (harness.ask(other, "PING\r\n"), harness.read(subscriber)),
        ("PONG\r\n".into(), String::new())
    );
    harness.wait_until(20);
    let late: Vec<_> = (4..20).map(|key| format!("in.{key}.x=50000")).collect();
    assert_eq!(messages(&harness.read(subscriber)), late);
}

#[test]
fn repeating_timers_that_fall_behind_skip_periods_and_keep_their_phase() {
    let mut harness = harness(r#"(on "in.*" (sample! :ms 10 "out" 1))"#);
    let input: String = (0..100).map(|key| publish(&format!("in.{key}"), "")).collect();
    let client = harness.client("", &format!("SUB out 1\r\n{input}"));
    let now = Now::at(1005);
    while harness.broker.next_deadline() <= Some(now.steady_ms) {
        harness.broker.advance(now);
    }
    let (fired, counts) =
        (messages(&harness.read(client)).len(), harness.broker.engine().counts().next().unwrap());
    assert_eq!((fired, fired as u64 + counts.skipped_firings), (4 * 64 + 100, 100 * 100));
    assert_eq!(harness.broker.next_deadline(), Some(1010));
}

#[test]
fn a_late_timer_that_a_message_puts_off_is_counted() {
    let mut harness = harness(r#"(on "in.*" (debounce! :ms 10 "out" payload))"#);
    let client =
        harness.client("", &(0..300).map(|key| publish(&format!("in.{key}"), "")).collect::<String>());
    harness.now = Now::at(20);
    harness.send(client, &(publish("in.0", "") + &publish("in.299", "")));
    assert_eq!(harness.broker.engine().counts().next().unwrap().skipped_firings, 1);
}

#[test]
fn a_wide_delivery_ends_the_turn_too() {
    for queue in ["", "q"] {
        let mut harness = harness("");
        let subscriptions: String =
            (0..=UNWATCHED_STEPS).map(|sid| format!("SUB wide {queue} {sid}\r\n")).collect();
        let client = harness.client(r#","echo":false"#, &(subscriptions + &publish("wide", "")));
        assert_eq!(slow_messages_left(&mut harness, client, &publish("wide", "")), 39);
    }
}

#[test]
fn a_route_does_not_remember_a_crowd_of_filters() {
    let filter =
        |bits: usize| (0..7).map(|bit| if bits >> bit & 1 == 1 { "a" } else { "*" }).collect::<Vec<_>>();
    let mut harness = harness("");
    let input: String =
        (0..=ROUTE_FILTERS).map(|bits| format!("SUB {} {bits}\r\n", filter(bits).join("."))).collect();
    let (client, subject) = (harness.client("", &input), "a.a.a.a.a.a.a");
    assert_eq!(
        messages(&harness.ask(client, &publish(subject, "").repeat(2))).len(),
        2 * (ROUTE_FILTERS + 1)
    );
    let routes = harness.broker.engine.routes();
    assert_eq!(
        routes[routes.find(subject.as_bytes()).unwrap()].attachment.matched.get(),
        MatchedFilters::Unknown
    );
}

#[test]
fn a_turn_that_may_run_no_rule_does_all_that_comes_before_one_however_the_input_is_cut() {
    let (quick, ruled) = (publish("quick", "1") + "PING\r\n", publish("slow", "2") + "PING\r\n");
    let input = quick.clone() + &ruled;
    for cut in 0..quick.len() + publish("slow", "2").len() {
        let mut harness = harness(r#"(on "slow" (publish! "out" payload))"#);
        let client = harness.client("", "SUB * 1\r\n");
        let mut rest = "";
        for piece in [&input[..cut], &input[cut..]] {
            let turn = Turn { now: harness.now, is_over: &mut || false, may_run_rules: false };
            rest =
                str::from_utf8(harness.sessions.receive(&mut harness.broker, client, piece.as_bytes(), turn))
                    .unwrap();
        }
        assert_eq!(harness.read(client), "MSG quick 1 1\r\n1\r\nPONG\r\n", "cut at {cut}");
        assert_eq!(
            harness.ask(client, rest),
            "MSG slow 1 1\r\n2\r\nMSG out 1 1\r\n2\r\nPONG\r\n",
            "cut at {cut}"
        );
    }
}

#[test]
fn a_client_with_many_subscriptions_leaves_in_steps_and_its_id_waits_for_the_last() {
    let mut harness = harness("");
    let count = 3 * SUBSCRIPTIONS_REMOVED;
    let leaver = harness.client("", &(0..count).map(|n| format!("SUB s.{n} {n}\r\n")).collect::<String>());
    harness.broker.disconnect(leaver);
    let left = |harness: &Harness| harness.broker.overview(harness.now).subscriptions;
    assert_eq!((left(&harness), harness.broker.next_deadline()), (count - SUBSCRIPTIONS_REMOVED, Some(0)));

    let requester = harness.client(REQUESTER, "SUB r 1\r\n");
    assert!(requester != leaver && harness.ask(requester, "PUB s.0 r 0\r\n\r\n").contains("503"));
    assert!(std::iter::from_fn(|| harness.broker.next_needing_attention()).all(|id| id != leaver));
    harness.wait_until(0);
    assert_eq!((left(&harness), harness.connect()), (1, leaver));
}

#[test]
fn a_pause_of_the_server_counts_against_no_deadline_of_a_client() {
    for pause_ms in [2010, 10_010, 60_000] {
        let mut harness =
            Harness::guarded_by(Logins { token: Password::parse("t").ok(), ..Logins::default() });
        let [reading, stalled] = [(); 2].map(|()| harness.client(r#","auth_token":"t""#, "PING\r\n"));
        let [timely, silent] = [(); 2].map(|()| harness.connect());
        [reading, stalled].into_iter().for_each(|id| harness.broker.note_written(id, 0, harness.now));
        harness.now = Now::at(pause_ms);
        harness.broker.advance(harness.now);
        assert_eq!(harness.broker.open_clients().len(), 4);

        harness.wait_until(pause_ms + DEADLINE_CHECK_MS);
        harness.read(reading);
        harness.ask(timely, "CONNECT {\"auth_token\":\"t\"}\r\n");
        harness.wait_until(pause_ms + 10_000);
        let are_open = [reading, stalled, timely, silent].map(|id| harness.broker.is_open(id));
        assert_eq!(are_open, [true, false, true, false], "after {pause_ms} ms");
    }
}
