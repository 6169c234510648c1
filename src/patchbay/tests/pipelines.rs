//! Rules that run as one function over a batch, against their model: the same rules one by one, a message at a time.

use std::time::Instant;

use fastrand::Rng;
use jackfield_limits::{PIPELINE_AFTER_MESSAGES, PIPELINE_RULES, PIPELINE_SIZE, PIPELINES_SIZE};

use super::generate::{Generator, Input};
use super::{ENGINES, lines, load};
use crate::engine::{CompiledRules, EngineChoice, Now, RuleCounts};
use crate::message::Message;
use crate::patchbay::Patchbay;
use crate::testing::player::Player;
use crate::testing::seeds::for_each_seed;

/// No pipeline takes it, and it does nothing.
const KEEPS_APART: &str = r#"(on ">" :key (subject-token 0) nil)"#;

/// Some fail on some payloads, and one is stopped by a limit that Smeltr answers.
const RULES: [&str; 20] = [
    r#"(-> payload-float (squelch) (publish! (subject-append "new")))"#,
    r#"(-> payload (json-get "v") (deadband 1) (publish! "moved"))"#,
    r#"(debounce! :ms 2 "settled" payload)"#,
    r#"(count! :subject "count")"#,
    r#"(-> payload (squelch) (publish! (subject-append "text")))"#,
    r#"(publish! "median" (median 3 (or (number (json-get "v" payload)) 0)))"#,
    r#":key (subject-token 0) (publish! "all" (accumulate [n 0] (+ n 1)))"#,
    r#"(window! :until (>= (count-of) 2) (publish! (subject-append "pair") (last-of payload)))"#,
    r#":time (json-get "t" payload) :shared-clock true :late "late"
       (window! :ms 10 (publish! (subject-append "bar") {:n (count-of) :v (last-of (json-get "v" payload))}))"#,
    r#":time (json-get "t" payload) :shared-clock true
       (do (on-silence :ms 3 (publish! "quiet" subject)) (publish! "at" (/ (now :ms) (json-get "v" payload))))"#,
    r#"(publish! "clock" (now :ms))"#,
    r#"(when (> payload-float 1) (publish! (subject-append "high") payload-float))"#,
    r#"(publish! (subject-append "copy") payload)"#,
    r#"(do (print! subject) (publish! payload "named"))"#,
    r#"(reply! (header "H"))"#,
    r#"(smeltr! (subject-append "record") "v: i64; w = 6 / v;")"#,
    r#"(smeltr! "total" "v: i64; state sum: i64 = 0; sum = sum + (v ?? 0); all = sum;")"#,
    r#"(smeltr :input "text" "if (_raw == '0') { big = [1].resize(100000000); } 1")"#,
    r#"(publish! "last" (or (last "count") "none"))"#,
    "nil",
];

enum Step {
    Batch(Vec<(&'static str, Vec<u8>)>),
    Advance(Now),
}

type Outcome = (Vec<String>, Option<i64>, Vec<RuleCounts>);

/// What each step gives, and how many pipelines there were.
fn play(rules: &Patchbay, engine: EngineChoice, steps: &[Step], in_batches: bool) -> (Vec<Outcome>, usize) {
    let mut player = Player::new(&rules.rules, engine, Now { steady_ms: 0, wall_ms: 1_700_000_000_000 });
    let mut outcomes = Vec::new();
    for step in steps {
        match step {
            Step::Advance(now) => player.engine.advance(*now),
            Step::Batch(batch) => {
                let (headers, reply) = (b"NATS/1.0\r\nH: h\r\n\r\n", b"inbox");
                let messages = batch.iter().enumerate().map(|(index, (subject, payload))| {
                    let message = Message::plain(subject.as_bytes(), payload);
                    if index % 5 == 4 { Message { headers, reply, ..message } } else { message }
                });
                let messages = Vec::from_iter(messages);
                let batches = messages.chunks(if in_batches { usize::MAX } else { 1 });
                batches.for_each(|batch| player.engine.publish_all(batch));
            }
        }
        outcomes.push((
            lines(player.events()),
            player.engine.next_deadline(),
            player.engine.counts().collect(),
        ));
    }
    outcomes.push((lines(player.end()), None, Vec::new()));
    (outcomes, player.engine.pipelines().len())
}

/// Says whether any pipeline ran.
fn compare(rules: &str, steps: &[Step]) -> bool {
    let (expected, pipelines) = play(&load(&format!("{rules}\n{KEEPS_APART}")), ENGINES[1], steps, false);
    assert_eq!(pipelines, 0);
    let (together, mut has_any) = (load(rules), false);
    for engine in ENGINES {
        let (outcomes, pipelines) = play(&together, engine, steps, true);
        for (step, (found, (lines, deadline, counts))) in outcomes.iter().zip(&expected).enumerate() {
            let expected = (lines.clone(), *deadline, counts[..found.2.len()].to_vec());
            assert_eq!(*found, expected, "on {engine}, at step {step} of:\n{rules}");
        }
        has_any |= pipelines > 0;
    }
    has_any
}

#[test]
fn a_pipeline_gives_and_counts_what_its_rules_would_one_by_one() {
    let mut with_pipelines = 0;
    let is_thorough = for_each_seed(60, |seed| {
        let mut random = Rng::with_seed(seed);
        let mut rules = String::from("(lvc \"count\")\n");
        for number in 0..random.usize(1..5) {
            // Each rule comes first in turn.
            let body =
                RULES[if number == 0 { seed as usize % RULES.len() } else { random.usize(..RULES.len()) }];
            let filter =
                if number == 0 { "in.*" } else { random.choice(["in.*", "in.>", "*.*", "*.b"]).unwrap() };
            rules += &format!("(on \"{filter}\" {body})\n");
        }
        let (mut steps, mut time, is_json) = (Vec::new(), 0, random.u8(..3) > 0);
        for ms in 1..8 {
            let batch = (0..random.usize(1..40)).map(|_| {
                time += random.choice([0, 0, 0, 1, 1, 1, 2, -1]).unwrap();
                let payload = match random.u8(..24) {
                    0 => "a b".to_owned(),
                    1 => r#"{"v":"x"}"#.to_owned(),
                    2 => format!(r#"{{"t":{time},"v":"x"}}"#),
                    _ if is_json => format!(r#"{{"t":{time},"v":{}}}"#, random.u8(..4)),
                    _ => random.u8(..4).to_string(),
                };
                (
                    random.choice(["in.a", "in.a", "in.a", "in.c", "in.c", "in.c", "in.b"]).unwrap(),
                    payload.into_bytes(),
                )
            });
            steps.extend([
                Step::Batch(batch.collect()),
                Step::Advance(Now { steady_ms: ms, wall_ms: 1_700_000_000_000 + ms }),
            ]);
        }
        with_pipelines += usize::from(compare(&rules, &steps));
    });
    assert!(!is_thorough || with_pipelines > 50, "only {with_pipelines} had a pipeline");
}

#[test]
fn random_rules_give_in_batches_what_they_do_a_message_at_a_time() {
    let mut with_pipelines = 0;
    let is_thorough = for_each_seed(60, |seed| {
        let mut generator = Generator(Rng::with_seed(seed));
        let mut rules = generator.rules();
        // These keep a rule out of any pipeline.
        for option in [":reentrant true", ":idle-ms 40", ":quiet-ms 15"].into_iter().filter(|_| seed % 4 > 0)
        {
            rules = rules.replace(option, "");
        }
        let (mut steps, mut batch, mut now) =
            (Vec::new(), Vec::new(), Now { steady_ms: 0, wall_ms: 1_700_000_000_000 });
        for _ in 0..120 {
            match generator.input() {
                Input::Message(subject, payload) | Input::Request(subject, payload) => {
                    batch.push((subject, payload.to_vec()))
                }
                Input::Pause(pause, jump) if batch.len() > 12 => {
                    now = Now { steady_ms: now.steady_ms + pause, wall_ms: now.wall_ms + pause + jump };
                    steps.extend([Step::Batch(std::mem::take(&mut batch)), Step::Advance(now)]);
                }
                Input::Pause(..) => {}
            }
        }
        with_pipelines += usize::from(compare(&rules, &steps));
    });
    assert!(!is_thorough || with_pipelines > 5, "only {with_pipelines} had a pipeline");
}

#[test]
fn the_rules_of_a_message_share_its_scratch_memory_after_one_has_run_out() {
    let rules = r#"
        (on "in" (smeltr :input "text" "if (_raw == 'big') { a = [1].resize(5000000); b = a.resize(9000000); } 1"))
        (on "in" (when (= payload "big") (publish! "n" (smeltr :input "text" "[1].resize(4000000).length()"))))"#;
    let batch = ["small", "small", "small", "big", "small"].map(|payload| ("in", payload.into()));
    assert!(compare(rules, &[Step::Batch(batch.into())]));
}

fn publish_many(player: &mut Player, subject: &str, count: usize) -> usize {
    player.engine.publish_all(&vec![Message::plain(subject.as_bytes(), b"1"); count]);
    player.events().len()
}

#[test]
fn each_list_of_rules_that_has_traffic_gets_one_pipeline() {
    let rules = load(r#"(on "a.*" (count!)) (on "*.b" nil) (on "unused" nil) (on "c" :reentrant true nil)"#);
    for engine in ENGINES {
        let mut player = Player::new(&rules.rules, engine, Now::default());
        ["a.a", "a.b", "a.c", "b.b", "c"]
            .into_iter()
            .for_each(|subject| _ = publish_many(&mut player, subject, 8));
        assert_eq!(player.engine.pipelines(), [&[0][..], &[0, 1], &[1]]);
    }
}

#[test]
fn messages_run_one_by_one_while_their_pipeline_is_compiled() {
    let rules = load(r#"(on "in" (publish! "n" (accumulate [n 0] (+ n 1))))"#);
    for engine in ENGINES {
        let mut player =
            Player::of(&CompiledRules::new(rules.rules.clone(), engine).unwrap(), Now::default());
        let mut sent = publish_many(&mut player, "in", PIPELINE_AFTER_MESSAGES / 2);
        assert!(player.engine.pipelines().is_empty());
        while player.engine.pipelines().is_empty() {
            sent += publish_many(&mut player, "in", 10);
            assert!(sent < 10_000_000, "it was never compiled");
        }
        sent += publish_many(&mut player, "in", 10);
        assert_eq!(lines(player.publish("in", "")), [format!("n|{}", sent + 1)]);
    }
}

#[test]
fn rules_past_a_limit_run_one_by_one() {
    let copy = |filter: &str| format!(r#"(on "{filter}" (publish! "out" payload))"#);
    let mut player =
        Player::new(&load(&copy("in").repeat(PIPELINE_RULES + 1)).rules, ENGINES[1], Now::default());
    assert_eq!(
        (publish_many(&mut player, "in", 8), player.engine.pipelines().len()),
        (8 * (PIPELINE_RULES + 1), 0)
    );

    let large = format!(r#"(on ">" (do {}))"#, "(count!)".repeat(200));
    let size = load(&large).rules.rules()[0].function.size();
    let lists = PIPELINES_SIZE / size + 1;
    assert!(size < PIPELINE_SIZE && lists < 200, "{size}");
    let rules = load(&(large + &String::from_iter((0..lists).map(|number| copy(&format!("s{number}"))))));
    let mut player = Player::new(&rules.rules, ENGINES[1], Now::default());
    (0..lists).for_each(|number| assert_eq!(publish_many(&mut player, &format!("s{number}"), 4), 4 * 201));
    assert!((lists / 2..lists).contains(&player.engine.pipelines().len()));
}

#[test]
fn each_rule_of_a_pipeline_is_still_timed_now_and_then() {
    let rules = load(r#"(on "in" (count!)) (on "in" (count!))"#);
    for engine in ENGINES {
        let mut player = Player::new(&rules.rules, engine, Now::default());
        player.engine.time_rules_by(Instant::now);
        publish_many(&mut player, "in", 5000);
        assert_eq!(player.engine.pipelines().len(), 1);
        for counts in player.engine.counts() {
            assert!(counts.messages == 5000 && (20..200).contains(&counts.timed_runs), "{counts:?}");
        }
    }
}
