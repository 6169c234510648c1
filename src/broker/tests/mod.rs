//! The broker driven by bytes and a made-up clock.

mod batches;
mod bursts;
mod cache;
mod consuming;
mod devices;
mod hubs;
mod lagging;
mod logins;
mod pacing;
mod permissions;
mod replays;
mod requests;

use std::sync::Arc;

use super::*;
use crate::engine::EngineChoice;
use crate::patchbay::Patchbay;
use crate::protocol::Turn;
use crate::testing::sessions::{Sessions, read_all};

struct Harness {
    broker: Broker,
    sessions: Sessions,
    now: Now,
}

impl Harness {
    fn new() -> Self {
        Self::with(Settings::default())
    }

    fn with(settings: Settings) -> Self {
        Self::running(&CompiledRules::default(), settings)
    }

    /// One for each engine.
    fn each_running(rules: &str, settings: &Settings) -> [Self; 2] {
        let set = Patchbay::parse("rules.edn", rules).unwrap().rules;
        let compile = |engine| CompiledRules::new(Arc::clone(&set), engine).unwrap().counting_steps();
        [EngineChoice::Jit, EngineChoice::Interp]
            .map(|engine| Self::running(&compile(engine), settings.clone()))
    }

    fn running(rules: &CompiledRules, settings: Settings) -> Self {
        let now = Now { steady_ms: 0, wall_ms: 0 };
        let identity = ServerIdentity {
            id: "ID".into(),
            name: "harness".into(),
            address: ([127, 0, 0, 1], 4222).into(),
        };
        Self { broker: Broker::new(rules, settings, identity, now), sessions: Sessions::default(), now }
    }

    fn connect(&mut self) -> ClientId {
        self.sessions.connect(&mut self.broker, self.now)
    }

    fn receive<'i>(&mut self, id: ClientId, input: &'i [u8], mut is_over: impl FnMut() -> bool) -> &'i [u8] {
        let turn = Turn { now: self.now, is_over: &mut is_over, may_run_rules: true };
        self.sessions.receive(&mut self.broker, id, input, turn)
    }

    /// A client that has connected as libraries do, with `options` added, and has then sent `input`.
    fn client(&mut self, options: &str, input: &str) -> ClientId {
        let id = self.connect();
        assert!(self.read(id).starts_with("INFO {"));
        self.send(id, &format!("CONNECT {{\"verbose\":false,\"pedantic\":false{options}}}\r\n{input}"));
        id
    }

    fn send(&mut self, id: ClientId, input: &str) {
        assert!(self.receive(id, input.as_bytes(), || false).is_empty());
    }

    /// Has one of the client's turns run out, so that the next begins with a stride of one operation.
    fn run_out_of_time(&mut self, id: ClientId) {
        assert!(
            !self
                .receive(
                    id,
                    publish("quick", "").repeat(2 * jackfield_limits::BATCH_MESSAGES).as_bytes(),
                    || true
                )
                .is_empty()
        );
    }

    fn read(&mut self, id: ClientId) -> String {
        String::from_utf8(read_all(&mut self.broker, id, self.now)).unwrap()
    }

    fn ask(&mut self, id: ClientId, input: &str) -> String {
        self.send(id, input);
        self.read(id)
    }

    /// Moves the clock as a driver would, which only ever wakes at a deadline it was given.
    fn wait_until(&mut self, ms: i64) {
        while let Some(due) = self.broker.next_deadline().filter(|&due| due <= ms) {
            self.broker.advance(Now { steady_ms: due, wall_ms: due });
        }
        self.now = Now { steady_ms: ms, wall_ms: ms };
    }
}

fn filters(texts: &[&str]) -> Vec<Filter> {
    texts.iter().map(|text| Filter::parse(text.as_bytes()).unwrap()).collect()
}

fn publish(subject: &str, payload: &str) -> String {
    format!("PUB {subject} {}\r\n{payload}\r\n", payload.len())
}

/// The messages in some output, as `subject=payload`.
fn messages(output: &str) -> Vec<String> {
    let lines: Vec<_> = output.split("\r\n").collect();
    let message =
        |pair: &[&str]| Some(format!("{}={}", pair[0].strip_prefix("MSG ")?.split(' ').next()?, pair[1]));
    lines.windows(2).filter_map(message).collect()
}

const HEADERS: &str = r#","headers":true"#;
const REQUESTER: &str = r#","headers":true,"no_responders":true"#;

#[test]
fn input_means_the_same_in_pieces_of_any_size() {
    let input =
        "SUB a 1\r\nPUB a r 4\r\nx\r\ny\r\nhpub\ta  12 13 \nNATS/1.0\r\n\r\nz\r\nPUB a 0\r\n\r\nPING\r\n";
    let output = "MSG a 1 r 4\r\nx\r\ny\r\nHMSG a 1 12 13\r\nNATS/1.0\r\n\r\nz\r\nMSG a 1 0\r\n\r\nPONG\r\n";
    for size in 1..=input.len() {
        let mut harness = Harness::new();
        let client = harness.client(HEADERS, "");
        input.as_bytes().chunks(size).for_each(|piece| harness.send(client, str::from_utf8(piece).unwrap()));
        assert_eq!(harness.read(client), output, "in pieces of {size}");
    }
}

#[test]
fn a_client_that_never_says_connect_is_verbose_and_pedantic() {
    let mut harness = Harness::new();
    let client = harness.connect();
    harness.read(client);
    assert_eq!(
        harness.ask(client, "SUB > 1\r\nPUB a 0\r\n\r\nPUB a.* 0\r\n\r\nUNSUB 1\r\nPONG\r\n"),
        "+OK\r\n+OK\r\nMSG a 1 0\r\n\r\n-ERR 'Invalid Publish Subject'\r\n+OK\r\n"
    );
}

#[test]
fn a_turn_ends_between_operations_and_resumes_there() {
    let mut harness = Harness::new();
    let client = harness.client("", "SUB a 1\r\n");
    harness.run_out_of_time(client);
    let rest = harness.receive(client, b"PUB a 1\r\nx\r\nPING\r\n", || true);
    assert_eq!(harness.read(client), "MSG a 1 1\r\nx\r\n");
    assert_eq!(harness.ask(client, str::from_utf8(rest).unwrap()), "PONG\r\n");
}

#[test]
fn cached_routes_follow_every_change_of_subscriptions() {
    let mut harness = Harness::new();
    let client = harness.client("", "");
    let mut random = fastrand::Rng::with_seed(1);
    let mut filters: [Option<&str>; 6] = [None; 6];
    for _ in 0..5000 {
        let sid = random.usize(..filters.len());
        if filters[sid].take().is_some() {
            harness.send(client, &format!("UNSUB {sid}\r\n"));
        } else {
            let filter =
                *filters[sid].insert(random.choice(["a.x", "a.y", "b.x", "a.*", "*.x", ">"]).unwrap());
            harness.send(client, &format!("SUB {filter} {sid}\r\n"));
        }
        let subject = random.choice(["a.x", "a.y", "b.x"]).unwrap();
        let matches =
            |text: &str| crate::subject::Filter::parse(text.as_bytes()).unwrap().matches(subject.as_bytes());
        let expected: Vec<_> = (0..filters.len())
            .filter(|&sid| filters[sid].is_some_and(matches))
            .map(|sid| format!("MSG {subject} {sid} 0"))
            .collect();
        let output = harness.ask(client, &format!("PUB {subject} 0\r\n\r\n"));
        let mut frames: Vec<_> = output.split_terminator("\r\n\r\n").collect();
        frames.sort_unstable();
        assert_eq!(frames, expected);
    }
}

#[test]
fn a_maximum_counts_from_the_start_and_frees_the_sid_within_a_batch() {
    let mut harness = Harness::new();
    let client = harness
        .client("", "SUB a 1\r\nPUB a 1\r\n1\r\nUNSUB 1 2\r\nPUB a 1\r\n2\r\nPUB a 1\r\n3\r\nSUB b 1\r\n");
    assert_eq!(
        harness.ask(client, "PUB a 1\r\n4\r\nPUB b 1\r\n5\r\n"),
        "MSG a 1 1\r\n1\r\nMSG a 1 1\r\n2\r\nMSG b 1 1\r\n5\r\n"
    );
}

#[test]
fn a_queue_group_spans_filters_and_passes_over_members_that_cannot_take_a_message() {
    let mut harness = Harness::new();
    let members = ["SUB a.b q 1\r\n", "SUB a.* q 1\r\n", "SUB > q 1\r\nUNSUB 1 5\r\n", "SUB a.* other 1\r\n"]
        .map(|input| harness.client("", input));
    let publisher = harness.client(r#","echo":false"#, "SUB a.b q 1\r\n");
    assert_eq!(harness.ask(publisher, &"PUB a.b 0\r\n\r\n".repeat(305)), "");
    let [literal, star, limited, other] = members.map(|member| harness.read(member).matches("MSG").count());
    assert_eq!((literal + star, limited, other), (300, 5, 305));
    assert!(literal.min(star) > 75, "{literal} and {star}");
}

#[test]
fn headers_reach_only_clients_that_declared_them() {
    let mut harness = Harness::new();
    let plain = harness.client("", "SUB a 1\r\n");
    harness.client(HEADERS, "HPUB a r 12 14\r\nNATS/1.0\r\n\r\nhi\r\n");
    assert_eq!(harness.read(plain), "MSG a 1 r 2\r\nhi\r\n");
}

#[test]
fn a_request_gets_503_once_its_responder_has_gone() {
    let mut harness = Harness::new();
    let responder = harness.client("", "SUB ask 1\r\nSUB inbox.1 2\r\n");
    let requester = harness.client(REQUESTER, "SUB inbox.* 9\r\n");
    assert_eq!(harness.ask(requester, "PUB ask inbox.1 0\r\n\r\n"), "");
    harness.broker.disconnect(responder);
    let heir = harness.client("", "");
    assert_eq!(
        harness.ask(requester, "PUB ask inbox.1 0\r\n\r\n"),
        "HMSG inbox.1 9 16 16\r\nNATS/1.0 503\r\n\r\n\r\n"
    );
    assert_eq!(harness.read(heir), "");
}

#[test]
fn refusals_leave_the_connection_open() {
    let mut harness = Harness::with(Settings { max_subscriptions: Some(1), ..Settings::default() });
    let client = harness.client("", "SUB > 1\r\n");
    for (input, text) in [
        ("SUB a..b 2\r\n", "Invalid Subject"),
        ("SUB a 2\r\n", "maximum subscriptions exceeded"),
        ("SUB $LVC.> 2\r\n", "$LVC is disabled"),
        ("PUB $LVC.a 0\r\n\r\n", "$LVC is read-only"),
        ("PUB $STATS.a 0\r\n\r\n", "$STATS is read-only"),
    ] {
        assert_eq!(harness.ask(client, &format!("{input}PING\r\n")), format!("-ERR '{text}'\r\nPONG\r\n"));
    }
    assert_eq!(harness.broker.counters().refused, 2);
}

#[test]
fn faults_close_the_connection_with_the_text_that_clients_know() {
    let long_line = format!("PUB {}", "x".repeat(4097));
    for (input, text) in [
        ("\x16", Some("Unknown Protocol Operation")),
        ("\r\n", Some("Unknown Protocol Operation")),
        ("PUBLISH a 0\r\n", Some("Unknown Protocol Operation")),
        ("PUB a 1\r\nxy", Some("Unknown Protocol Operation")),
        ("PUB a 1048577\r\n", Some("Maximum Payload Violation")),
        (&long_line, Some("maximum control line exceeded")),
        ("CONNECT {\"protocol\":2}\r\n", Some("invalid client protocol")),
        ("CONNECT {\"no_responders\":true}\r\n", Some("no responders requires headers support")),
        ("CONNECT {\r\n", None),
        ("PUB a 99999999999999999999\r\n", None),
        ("HPUB a 2 1\r\n", None),
        ("HPUB a 0 0\r\n\r\n", None),
        ("SUB a b c d\r\n", None),
    ] {
        let mut harness = Harness::new();
        let client = harness.client("", input);
        assert!(!harness.broker.is_open(client), "{input:?}");
        let expected = text.map_or(String::new(), |text| format!("-ERR '{text}'\r\n"));
        assert_eq!(harness.ask(client, "PING\r\n"), expected, "{input:?}");
    }
}

#[test]
fn one_connection_too_many_is_greeted_and_then_closed() {
    let mut harness = Harness::with(Settings { max_connections: 1, ..Settings::default() });
    let (first, second) = (harness.connect(), harness.connect());
    assert!(harness.read(second).ends_with("}\r\n-ERR 'maximum connections exceeded'\r\n"));
    assert!(harness.broker.is_open(first) && !harness.broker.is_open(second));
    harness.broker.disconnect(first);
    let third = harness.connect();
    assert!(harness.broker.is_open(third));
}

#[test]
fn a_subscriber_past_its_pending_limit_is_closed_alone() {
    let mut harness = Harness::with(Settings { max_pending: 1400, ..Settings::default() });
    let (stalled, healthy) = (harness.client("", "SUB a 1\r\n"), harness.client("", "SUB a 1\r\n"));
    harness.wait_until(2000);
    assert_eq!(harness.read(stalled) + &harness.read(healthy), "PING\r\nPING\r\n");
    for sent in 1..=110 {
        harness.wait_until(2000 + sent * 250);
        assert_eq!(harness.ask(healthy, "PUB a 1\r\nx\r\n"), "MSG a 1 1\r\nx\r\n");
        assert_eq!(harness.broker.is_open(stalled), sent <= 100);
    }
    assert_eq!((harness.read(stalled).as_str(), harness.broker.counters().slow_consumers), ("", 1));
}

#[test]
fn the_write_deadline_runs_from_the_last_progress() {
    let mut harness = Harness::new();
    let client = harness.client("", "PING\r\n");
    harness.broker.note_written(client, 0, harness.now);
    harness.wait_until(9_000);
    harness.broker.note_written(client, 1, harness.now);
    harness.wait_until(18_999);
    harness.broker.note_written(client, 0, harness.now);
    assert!(harness.broker.is_open(client));
    harness.wait_until(19_000);
    assert!(!harness.broker.is_open(client) && harness.broker.output(client).is_empty());
    assert_eq!(harness.broker.counters().slow_consumers, 1);
}

#[test]
fn two_unanswered_pings_make_a_connection_stale() {
    let mut harness = Harness::new();
    let (silent, alive) = (harness.client("", ""), harness.client("", ""));
    for (ms, expected) in [
        (1_999, ""),
        (2_000, "PING\r\n"),
        (122_000, "PING\r\n"),
        (241_999, ""),
        (242_000, "-ERR 'Stale Connection'\r\n"),
    ] {
        harness.wait_until(ms);
        assert_eq!(harness.read(silent), expected, "at {ms}");
        if harness.read(alive) == "PING\r\n" {
            harness.send(alive, "PONG\r\n");
        }
    }
    assert!(harness.broker.is_open(alive) && !harness.broker.is_open(silent));
}

#[test]
fn traffic_and_drops_are_counted() {
    let mut harness = Harness::new();
    let subscriber = harness.client("", "SUB > 1\r\nSUB a 2\r\n");
    let publisher = harness.client("", "PUB a 3\r\nabc\r\nPUB a..b 1\r\nx\r\n");
    let Counters { traffic, unroutable, connections, .. } = harness.broker.counters();
    assert_eq!(traffic.to_string(), "in_msgs=2 in_bytes=4 out_msgs=2 out_bytes=6");
    assert_eq!((unroutable, connections), (1, 2));
    assert_eq!(harness.broker.delivery.clients[publisher].traffic.inbound, traffic.inbound);
    assert_eq!(harness.broker.delivery.clients[subscriber].traffic.outbound, traffic.outbound);
}

#[test]
fn a_mapping_replaces_the_subject_of_a_publish() {
    let mut harness = Harness::new();
    let mappings = [("old.*", "new.$1", 100), ("lost", "lost", 0), ("sly", "$STATS.x", 100)];
    harness
        .broker
        .set_mappings(mappings.map(|(from, to, weight)| Mapping::new(from, &[(to, weight)]).unwrap()).into());
    let client = harness.client("", "SUB > 1\r\n");
    assert_eq!(
        harness.ask(client, &["old.a", "other", "lost", "sly"].map(|subject| publish(subject, "")).concat()),
        "MSG new.a 1 0\r\n\r\nMSG other 1 0\r\n\r\n-ERR '$STATS is read-only'\r\n"
    );
    assert_eq!(harness.broker.counters().mapping_drops, 1);
}

#[test]
fn lame_duck_is_announced_to_clients_that_can_take_it_and_after_their_handshake() {
    let mut harness = Harness::new();
    let [ready, old] = [r#","protocol":1"#, ""].map(|options| harness.client(options, "PING\r\n"));
    let late = harness.client(r#","protocol":1"#, "");
    harness.broker.enter_lame_duck();
    let before_pong = harness.read(late);
    assert_eq!((before_pong.as_str(), harness.read(old).as_str()), ("", "PONG\r\n"));
    for output in [harness.read(ready), harness.ask(late, "PING\r\n")] {
        assert!(output.starts_with("PONG\r\nINFO {") && output.ends_with("\"ldm\":true}\r\n"), "{output}");
    }
}
