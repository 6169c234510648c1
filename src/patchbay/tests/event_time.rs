//! Event time against its model: the same rule on the server's clock, given the messages in order. And its bounds.

use fastrand::Rng;
use jackfield_limits::{CASCADE_REENTRIES, END_ROUNDS, OWED_FIRINGS};

use super::generate::Generator;
use super::{ENGINES, Simulation, load};
use crate::engine::Now;
use crate::testing::seeds::for_each_seed;
use crate::testing::shuffle::shuffled_within;

const LATENESS_MS: i64 = 30;

#[test]
fn any_order_within_the_lateness_gives_what_the_sorted_input_does_on_the_servers_clock() {
    let (mut lines_compared, mut held_at_the_end) = (0, 0);
    for_each_seed(150, |seed| {
        let mut generator = Generator(Rng::with_seed(seed));
        let (preamble, body) = generator.body_that_follows_its_input();
        let mut random = generator.0;
        let clock = ["", ":shared-clock true"][seed as usize % 2];
        let [on_server, on_events] =
            ["".to_owned(), format!(r#":time (header "T") :lateness-ms {LATENESS_MS} {clock}"#)]
                .map(|options| load(&format!("{preamble}(on \"in.*\" {options}\n{body})")));
        let mut time_ms = 0;
        let sorted: Vec<_> = (0..60)
            .map(|_| {
                time_ms += random.choice([0, 0, 1, 4, 10, 25]).unwrap();
                (time_ms, random.choice(["0", "1", "2", "3.5", "-7", r#"{"v":2}"#]).unwrap())
            })
            .collect();
        let send = |simulation: &mut Simulation, &(time_ms, payload): &(i64, &str)| {
            simulation.stamped("in.a", time_ms, payload)
        };

        let mut model = Simulation::new(&on_server, ENGINES[1]);
        let mut expected: Vec<_> = sorted
            .iter()
            .flat_map(|each| [model.advance(Now::at(each.0)), send(&mut model, each)].concat())
            .collect();
        expected.extend(model.end());
        for engine in ENGINES {
            let mut simulation = Simulation::new(&on_events, engine);
            let shuffled = shuffled_within(&sorted, LATENESS_MS, |each| each.0, &mut random);
            let mut found: Vec<_> = shuffled.iter().flat_map(|each| send(&mut simulation, each)).collect();
            held_at_the_end += simulation.0.engine.figures().next().unwrap().event_time.unwrap().held;
            found.extend(simulation.end());
            assert_eq!(found, expected, "on {engine}, with {clock} {body}");
        }
        lines_compared += expected.len();
    });
    assert!(lines_compared > 0 && held_at_the_end > 0);
}

/// With `:quiet-ms`, which never passes here, every message goes the general way.
#[test]
fn a_message_that_runs_at_once_gives_what_it_would_the_general_way() {
    let mut lines_compared = 0;
    for_each_seed(150, |seed| {
        let mut generator = Generator(Rng::with_seed(seed));
        let (preamble, body) = generator.body_that_follows_its_input();
        let mut random = generator.0;
        let options =
            ["", ":shared-clock true", ":shared-clock true :key payload", ":idle-ms 9 :max-ahead-ms 300"];
        let options = options[seed as usize % options.len()];
        let [quick, general] = ["", ":quiet-ms 1000000"].map(|quiet| {
            load(&format!(
                r#"{preamble}(on "all" :reentrant true :each "." (publish! (json-get "0" payload) :headers {{:T (json-get "1" payload)}} (json-get "2" payload)))
                   (on "in.*" :time (header "T") :late "late" {options} {quiet}
                   {body})"#
            ))
        });
        // The items of one message reach the rule in one call of the engine, so its clock stays open between them.
        let mut time_ms = 0;
        let mut item = |_| {
            time_ms += random.choice([-3, 0, 0, 1, 1, 4, 10, 25]).unwrap();
            let payload = random.choice(["0", "1", "2", "3.5", "-7", r#"{"v":2}"#]).unwrap();
            serde_json::json!([random.choice(["in.a", "in.b"]), time_ms, payload])
        };
        let messages =
            [1, 20, 2, 40].map(|count| serde_json::Value::from_iter((0..count).map(&mut item)).to_string());
        let play = |mut simulation: Simulation| {
            let mut lines = Vec::new();
            for message in &messages {
                lines.extend(simulation.publish("all", message));
                lines.push(format!("{:?}", simulation.0.engine.figures().last().unwrap().event_time));
            }
            [lines, simulation.end()].concat()
        };
        let expected = play(Simulation::new(&general, ENGINES[1]));
        for engine in ENGINES {
            assert_eq!(play(Simulation::new(&quick, engine)), expected, "on {engine}, with {options} {body}");
        }
        lines_compared += expected.len() - messages.len();
    });
    assert!(lines_compared > 0);
}

fn held(simulation: &Simulation) -> u64 {
    simulation.0.engine.figures().filter_map(|rule| rule.event_time).map(|figures| figures.held).sum()
}

#[test]
fn one_message_can_release_more_than_a_cascade_may_re_enter() {
    let patchbay = load(
        r#"(on "in" :reentrant true :time payload :lateness-ms 1000 (publish! "next" 1)) (on "next" nil)"#,
    );
    let mut simulation = Simulation::new(&patchbay, ENGINES[0]);
    (0..=CASCADE_REENTRIES).for_each(|_| assert!(simulation.publish("in", "1").is_empty()));
    assert_eq!(simulation.publish("in", "1001"), vec!["next|1"; CASCADE_REENTRIES + 1]);
    assert_eq!(held(&simulation), 1);
}

#[test]
fn a_shared_clock_can_close_more_windows_than_the_log_can_number() {
    let patchbay = load(
        r#"(on "in" :key payload :time (header "T") :shared-clock true (window! :ms 10 (publish! "out" key)))"#,
    );
    let (mut simulation, keys) = (Simulation::new(&patchbay, ENGINES[0]), 0..70_000);
    keys.clone().for_each(|key| _ = simulation.stamped("in", 0, &key.to_string()));
    assert_eq!(
        simulation.stamped("in", 10, "last"),
        keys.map(|key| format!("out|{key}")).collect::<Vec<_>>()
    );
}

#[test]
fn a_jump_of_a_rules_clock_makes_up_for_only_so_many_periods() {
    let patchbay = load(r#"(on "in" :time payload (sample! :ms 1 "out" payload))"#);
    for engine in ENGINES {
        let mut simulation = Simulation::new(&patchbay, engine);
        simulation.publish("in", "0");
        let lines = simulation.publish("in", (10 * OWED_FIRINGS).to_string());
        assert!(lines.len() == 3 && lines[0].contains("skipped 9999998 firings"), "{lines:?}");
    }
}

#[test]
fn a_rule_that_feeds_itself_comes_to_an_end() {
    for engine in ENGINES {
        let reopening = load(r#"(on "in" :reentrant true (window! :ms 10 (publish! "in" "")))"#);
        let mut simulation = Simulation::new(&reopening, engine);
        simulation.publish("in", "");
        let lines = simulation.end();
        assert!(lines.len() == END_ROUNDS + 1 && lines[END_ROUNDS].contains("rounds of `@end`"), "{lines:?}");

        let advancing =
            load(r#"(on "in" :reentrant true :time payload :lateness-ms 1 (publish! "in" (+ payload 2)))"#);
        let mut simulation = Simulation::new(&advancing, engine);
        simulation.publish("in", "0");
        assert!(simulation.publish("in", "1").last().unwrap().contains("re-entry is capped"));
    }
}

#[test]
fn at_the_memory_limit_a_message_is_refused_but_still_moves_the_clock() {
    let patchbay = load(r#"(on "in" :time payload :lateness-ms 1000 (publish! "out" payload))"#);
    for engine in ENGINES {
        let mut simulation = Simulation::new(&patchbay, engine);
        simulation.0.engine.limit_state(20_000);
        let refusals: Vec<_> = (0..1000).flat_map(|ms| simulation.publish("in", ms.to_string())).collect();
        assert!(refusals[0].starts_with("! rule 0 could not hold a message"), "{}", refusals[0]);
        let (was_held, refused) =
            (held(&simulation), simulation.0.engine.counts().next().unwrap().refused_keys);
        assert_eq!((was_held + refused, refused), (1000, refusals.len() as u64));
        assert_eq!(
            simulation.publish("in", "5000").iter().filter(|line| line.starts_with("out|")).count() as u64,
            was_held
        );
        assert_eq!(simulation.end(), ["out|5000"]);
        assert!(simulation.0.engine.state_bytes() < 10_000);
    }
}

#[test]
fn at_the_memory_limit_a_refused_key_still_moves_a_shared_clock() {
    let patchbay = load(
        r#"(on "in" :key payload :time (header "T") :shared-clock true :lateness-ms 9 (publish! "out" (prev 1)))"#,
    );
    for engine in ENGINES {
        let mut simulation = Simulation::new(&patchbay, engine);
        simulation.stamped("in", 0, "first");
        simulation.0.engine.limit_state(1);
        (0..100_000).find(|key| simulation.stamped("in", 0, &key.to_string()).concat().contains("no room"));
        simulation.stamped("in", 600_000, "new");
        assert_eq!(held(&simulation), 0);
    }
}

#[test]
fn a_re_entry_can_close_more_windows_than_a_cascade_may_re_enter() {
    let patchbay = load(
        r#"(on "raw" :reentrant true (publish! "in" payload))
           (on "in" :reentrant true :key payload :time (if (= payload "end") 10 0) :shared-clock true (window! :ms 10 (publish! "bar" 1)))
           (on "bar" nil)"#,
    );
    let mut simulation = Simulation::new(&patchbay, ENGINES[0]);
    (0..=CASCADE_REENTRIES).for_each(|key| _ = simulation.publish("in", key.to_string()));
    assert_eq!(simulation.publish("raw", "end")[1..], vec!["bar|1"; CASCADE_REENTRIES + 1]);
}

#[test]
fn the_clocks_that_one_message_moves_share_a_limit_on_periods() {
    let patchbay = load(
        r#"(on "a" :reentrant true :time payload (sample! :ms 1 "b" (now :ms))) (on "b" :time (* payload 9) (sample! :ms 1 "c" 1))"#,
    );
    let mut simulation = Simulation::new(&patchbay, ENGINES[0]);
    simulation.publish("a", "0");
    simulation.publish("a", "10");
    let inner = simulation.0.engine.counts().last().unwrap().emitted;
    assert_eq!(simulation.0.engine.periods_made_up_on_event_time(), 10 + inner);
}

#[test]
fn a_message_keeps_its_turn_when_a_re_entry_moves_the_clock_past_it() {
    let patchbay = load(
        r#"(on "in" :reentrant true :time payload
             (window! :ms 1000 (publish! "out" [window-start (count-of)]) (when (= window-start 0) (publish! "in" 5000))))"#,
    );
    for engine in ENGINES {
        let mut simulation = Simulation::new(&patchbay, engine);
        let lines =
            [simulation.publish("in", "1"), simulation.publish("in", "2500"), simulation.end()].concat();
        assert_eq!(lines, ["out|[0,1]", "in|5000", "out|[2000,1]", "out|[5000,1]"]);
    }
}

#[test]
fn a_time_keeps_its_digits_through_a_choice() {
    let patchbay = load(
        r#"(on "in" :time (or (json-get "a" payload) (json-get "b" payload)) :time-unit :s (publish! "out" (now :ms)))"#,
    );
    for engine in ENGINES {
        let lines = Simulation::new(&patchbay, engine).publish("in", r#"{"a":1767296668.999999999}"#);
        assert_eq!(lines, ["out|1767296668999"]);
    }
}

#[test]
fn a_held_item_keeps_only_the_members_of_its_envelope_that_are_read() {
    let patchbay = load(
        r#"(on "in" :each "items" :key payload :time (json-get "t" envelope) :lateness-ms 9 (publish! "out" (-> envelope (json "u"))))"#,
    );
    let frame = format!(
        r#"{{"pad":"{}","t":5,"u":[NaN],"items":{:?}}}"#,
        "x".repeat(1 << 20),
        Vec::from_iter(0..100)
    );
    for engine in ENGINES {
        let mut simulation = Simulation::new(&patchbay, engine);
        simulation.publish("in", &frame);
        assert!(simulation.0.engine.state_bytes() < 1 << 20);
        assert_eq!(simulation.end(), vec!["out|[null]"; 100]);
    }
}

#[test]
fn with_no_room_to_hold_it_a_message_that_is_due_runs_where_it_is() {
    let patchbay =
        load(r#"(on "in" :reentrant true :time payload (window! :ms 10 (publish! "out" (count-of))))"#);
    for engine in ENGINES {
        let mut simulation = Simulation::new(&patchbay, engine);
        simulation.publish("in", "0");
        simulation.0.engine.limit_state(1);
        let lines = [simulation.publish("in", "10"), simulation.end()].concat();
        assert_eq!(
            lines.iter().filter(|line| !line.contains("over its limit")).collect::<Vec<_>>(),
            ["out|1"; 2]
        );
    }
}

#[test]
fn a_shared_clock_whose_keys_have_no_state_never_waits_to_go_idle() {
    let rules = load(r#"(on "in.*" :time payload :shared-clock true :idle-ms 100 (publish! "out" payload))"#);
    for engine in ENGINES {
        let mut simulation = Simulation::new(&rules, engine);
        for time in ["9000", "9001", "9002"] {
            assert_eq!(simulation.publish("in.a", time), [format!("out|{time}")]);
        }
        assert_eq!(simulation.0.engine.next_deadline(), None);
    }
}
