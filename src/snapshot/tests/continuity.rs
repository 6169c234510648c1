//! A run that is cut goes on as if it had not been.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{EVERY_FORM, EngineChoice, Run, SMELTR_STATE, compile};
use crate::diagnostics::Sources;
use crate::patchbay::read;

#[derive(Clone, Debug)]
enum Step {
    Play(String),
    /// With the version of the rules to go on with, and for a restart the engine.
    Restart(usize, usize),
    Reload(usize),
}

/// Groups whose members come, go and grow old, and state that items keep.
const GROUPS: &str = r#"
(on ["in.0" "in.*"] :name "groups" :key "all"
  (do (publish! "group.sum" (across :sum :max-age-ms 90 (round 0 payload) payload))
      (publish! "group.avg" (across :avg subject (when (> payload 0) payload)))
      (publish! "group.min" (across :min :max-age-ms 40 subject payload))
      (publish! "group.max" (across :max (sign payload) payload))))
(on "in.*" :reentrant true (publish! "frame" (str-concat "[" payload ",1]")))
(on "frame" :each "." :key payload :idle-ms 70 (on-silence :ms 30 (publish! "last.frame" envelope)))
(on "frame" :each "." :key (sign payload) (publish! "items" (across :count :max-age-ms 60 payload 1)))
"#;

/// Values of every kind, kept by the forms that remember them and for timers.
const VALUES: &str = r#"
(on "in.*" :name "values"
  (let [x payload-float
        mixed (cond (< x 0) nil (< x 2) (> x 1) (< x 4) payload (< x 6) [x nil [payload]] (< x 8) {:x x}
                    (< x 10) (json-get "0" "[1234567890123456789]") :else x)]
    (publish! "kept" {:prev (prev mixed) :latest (latest :max-age-ms 30 mixed) :number (latest (when (> x 5) x))
                      :all (warm-up 3 (accumulate [sum 0] (+ sum x))) :rsi (rsi 3 x) :area (integral x)})
    (sustained :ms 25 (> x 3) :raise (publish! "raised" [x mixed]) :clear (publish! "cleared" x))))
"#;

/// The same behaviour in another layout: the rules move down, and each named one gains slots.
pub fn rearranged(rules: &str) -> String {
    const NEVER: &str = r#"(when (= payload "never") (do (on-silence :ms 7 (delta 1)) (median 99 1)))"#;
    let mut sources = Sources::default();
    let file = sources.add("rules.edn", rules);
    let mut text = r#"(on "elsewhere" (debounce! :ms 5 "out" payload))"#.to_owned();
    for form in read::read(&sources, file, read::Format::Edn, &mut Vec::new()) {
        let (form, body) = (form.to_string(), form.as_sequence().unwrap().last().unwrap().to_string());
        let is_named = form.contains(":name");
        text += &if is_named { form.replace(&body, &format!("(do {NEVER} {body})")) } else { form };
    }
    text
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    // Tenths make sums depend on the order of adding.
    let payload = prop_oneof![
        8 => (-30..120).prop_map(|tenths| (f64::from(tenths) / 10.0).to_string()),
        2 => prop::sample::select(&["5", "5.0", "0", "-0"][..]).prop_map(str::to_owned),
        1 => prop::sample::select(&["1e308", "-1e308", "1e-9"][..]).prop_map(str::to_owned),
    ];
    let step = prop_oneof![
        12 => (0..3, payload).prop_map(|(key, payload)| Step::Play(format!("in.{key}|{payload}"))),
        5 => (0..6).prop_map(|tens| Step::Play(format!("+{}", tens * 10))),
        1 => (0..250).prop_map(|pause| Step::Play(format!("+{pause}"))),
        2 => (0..2usize, 0..3usize).prop_map(|(version, engine)| Step::Restart(version, engine)),
        2 => (0..2usize).prop_map(Step::Reload),
    ];
    prop::collection::vec(step, 1..120)
}

#[test]
fn a_run_cut_anywhere_by_restarts_and_reloads_emits_what_an_unbroken_one_does() {
    let engines = [EngineChoice::Jit, EngineChoice::Interp, EngineChoice::Both];
    let rules = [EVERY_FORM, GROUPS, VALUES, SMELTR_STATE].concat();
    let versions = [&rules, &rearranged(&rules)].map(|text| engines.map(|each| compile(text, each)));
    let config =
        Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&steps(), |steps| {
        let (mut unbroken, mut cut, mut engine) = (Run::new(&versions[0][0]), Run::new(&versions[0][2]), 2);
        for step in steps.into_iter().chain([Step::Play("+300 in.0|1 in.1|9 +300".into())]) {
            match step {
                Step::Play(script) => prop_assert_eq!(cut.play(&script), unbroken.play(&script)),
                Step::Reload(version) => _ = cut.engine.reload(&versions[version][engine]),
                Step::Restart(version, next) => {
                    cut.restart(&versions[version][next], 0);
                    engine = next;
                }
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

fn one_each(keys: Range<usize>, payload: &str) -> String {
    keys.map(|key| format!("in.{key}|{payload} ")).collect()
}

#[test]
fn what_happens_while_a_snapshot_is_copied_stays_out_of_it() {
    let rule =
        r#"(on "in.*" :name "n" :idle-ms 100 (do BEFORE (publish! "sum" (moving-sum 500 payload-float))))"#;
    let [rules, edited] =
        ["nil", "(delta 1)"].map(|before| compile(&rule.replace("BEFORE", before), EngineChoice::Interp));
    let mut run = Run::new(&rules);
    run.play(&one_each(0..5000, "1"));
    let (mark, taken_ms) = (run.engine.mark_snapshot(run.now), run.now.wall_ms);

    // Between steps keys change, come and go, on both sides of the copying, and then the rules change.
    let mut batches = Vec::new();
    for script in
        [one_each(0..10, "7") + &one_each(4900..5100, "7"), format!("+100 {}", one_each(0..4000, "9"))]
    {
        batches.extend(run.engine.next_chunk());
        assert!(run.engine.is_copying());
        run.play(&script);
    }
    _ = run.engine.reload(&edited);
    run.play(&one_each(0..5000, "9"));
    batches.extend(std::iter::from_fn(|| run.engine.next_chunk()));
    assert_eq!(batches.iter().flat_map(|batch| batch.keys(&mark)).count(), 5000);

    let mut snapshot = Vec::new();
    super::contents::write(&mut snapshot, &mark, batches.into_iter().map(Ok), &Default::default()).unwrap();
    let mut restored = Run::restored(&rules, &snapshot, taken_ms).unwrap();
    assert_eq!(restored.play(&one_each(0..5001, "0")), "sum|1 ".repeat(5000) + "sum|0");
}

/// Plays `before`, and is then down for `down_ms`.
fn after_downtime(rules: &str, before: &str, down_ms: i64) -> Run {
    let mut run = Run::of(rules);
    run.play(before);
    run.restart(&compile(rules, EngineChoice::Both), down_ms);
    run
}

#[test]
fn each_missed_deadline_fires_once_in_order_and_a_repeating_timer_keeps_its_phase() {
    let rules = r#"(on "in" (do (sample! :ms 100 "sampled" payload) (debounce! :ms 70 "settled" payload)
                                (aggregate! :ms 300 "total" :sum payload-float) (bar! :ms 1000 payload-float)))"#;
    let mut run = after_downtime(rules, "in|4 +10", 86_400_025);
    let bar = "in.bar.open|4 in.bar.high|4 in.bar.low|4 in.bar.close|4";
    assert_eq!(run.play(""), format!("settled|4 sampled|4 total|4 {bar}"));
    assert_eq!(run.play("+64"), "");
    assert_eq!(run.play("+1"), "sampled|4");
    assert_eq!(run.play("in|5 +199"), "settled|5 sampled|5");
    assert_eq!(run.play("+1"), "sampled|5 total|5");
}

#[test]
fn a_timer_that_arms_itself_through_re_entry_also_fires_once() {
    let rules = r#"(on "beat" :reentrant true (on-silence :ms 10 (publish! "beat" "again")))"#;
    let mut run = after_downtime(rules, "beat|go", 86_400_005);
    assert_eq!(run.play("+4"), "beat|again");
    assert_eq!(run.play("+1"), "beat|again");
}

#[test]
fn time_spent_down_ages_windows_gates_and_idle_keys() {
    let rules = r#"(on "in" (do (publish! "sum" (moving-sum :ms 100 payload-float)) (publish! "gate" (hold-off 101 1))))
                   (on "in" :idle-ms 101 (count!))"#;
    assert_eq!(after_downtime(rules, "in|1", 100).play("in|2"), "sum|3 in.count|2");
    assert_eq!(after_downtime(rules, "in|1", 101).play("in|2"), "sum|2 gate|1 in.count|1");
}

#[test]
fn a_wall_clock_that_was_set_back_delays_no_interval() {
    let mut run = after_downtime(r#"(on "in" (debounce! :ms 100 "out" payload))"#, "in|a +40", -3_600_000);
    assert_eq!(run.play("+59"), "");
    assert_eq!(run.play("+1"), "out|a");
}
