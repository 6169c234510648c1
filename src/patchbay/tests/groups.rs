//! Rules that run as one function, against their model: the same rules, kept apart by others that join no group.

use fastrand::Rng;
use jackfield_limits::GROUPED_FILTERS;

use super::{ENGINES, Simulation, load};
use crate::engine::{CompiledRules, Now};
use crate::patchbay::Patchbay;
use crate::testing::seeds::for_each_seed;

/// All but the first three have no state. Some fail on some payloads, and one is stopped by a limit that Smeltr answers.
const RULES: [&str; 11] = [
    r#"(-> payload-float (squelch) (publish! (subject-append "new")))"#,
    r#"(debounce! :ms 2 "settled" payload)"#,
    r#"(count! :subject "count")"#,
    r#"(when (> payload-float 1) (publish! (subject-append "high") payload-float))"#,
    r#"(publish! (subject-append "copy") payload)"#,
    r#"(do (print! subject) (publish! payload "named"))"#,
    r#":reentrant true (when (= payload "2") (publish! "in.b" "3"))"#,
    r#"(smeltr! (subject-append "record") "v: i64; w = 6 / v;")"#,
    r#"(smeltr :input "text" "if (_raw == '0') { big = [1].resize(100000000); } 1")"#,
    r#"(json-demux! "v" payload)"#,
    "nil",
];

/// The numbers of each group's rules.
fn group_names(patchbay: &Patchbay) -> Vec<String> {
    let compiled = CompiledRules::new(patchbay.rules.clone(), ENGINES[0]).unwrap();
    compiled.symbols().filter_map(|(name, _)| Some(name.strip_prefix("rules ")?.to_owned())).collect()
}

#[test]
fn rules_in_one_function_give_and_count_what_they_would_one_by_one() {
    for_each_seed(40, |seed| {
        let mut random = Rng::with_seed(seed);
        let first = RULES[random.usize(..RULES.len())];
        let bodies: Vec<_> = [first, "nil", "nil"]
            .into_iter()
            .chain((0..5).map(|_| RULES[random.usize(1..RULES.len())]))
            .collect();
        let wide = ["in.*", "in.>", "*.*", "in.a", "*.b"];
        let filters = [["in.*"; 3], [(); 3].map(|()| wide[random.usize(..3)])][random.usize(..2)];
        let filters: Vec<_> = filters.into_iter().chain((0..5).map(|_| wide[random.usize(..5)])).collect();
        // Each rule keeps its number and its place in the text.
        let [together, apart] =
            [r#"(on "no.*.*" :key (subject-token 0) nil)"#, r#"(on ">" :key (subject-token 0) nil)"#].map(
                |between| {
                    let rule = |(filter, body)| format!("(on \"{filter}\" {body})\n{between}\n");
                    load(&filters.iter().zip(&bodies).map(rule).collect::<String>())
                },
            );
        assert!(!group_names(&together).is_empty() && group_names(&apart).is_empty());
        let payloads: Vec<_> = (0..30)
            .map(|_| random.choice(["0", "1", "2", "a b", r#"{"v":0}"#, r#"{"v":2}"#]).unwrap())
            .collect();
        let play = |mut simulation: Simulation| {
            let mut lines = Vec::new();
            for (ms, payload) in (0..).zip(&payloads) {
                lines.extend(simulation.advance(Now::at(ms)));
                lines.extend(simulation.publish(["in.a", "in.b", "in.a"][ms as usize % 3], payload));
            }
            let counts = simulation.0.engine.counts().step_by(2);
            (
                lines,
                counts
                    .map(|counts| {
                        (counts.messages, counts.emitted, counts.suppressed, counts.errors, counts.exceptions)
                    })
                    .collect::<Vec<_>>(),
            )
        };
        let expected = play(Simulation::new(&apart, ENGINES[1]));
        for engine in ENGINES {
            assert_eq!(
                play(Simulation::new(&together, engine)),
                expected,
                "on {engine}, with {filters:?} and {bodies:#?}"
            );
        }
    });
}

#[test]
fn each_filter_gives_the_groups_of_the_subjects_that_it_stands_for() {
    let rules = load(
        r#"(on "a.*" (count!)) (on "b.*" nil) (on "a.>" nil) (on "a.b" nil) (on ">" nil) (on "a.*" (count!)) (on "a.*" nil)"#,
    );
    assert_eq!(group_names(&rules), ["0+2+3+4", "0+2+4", "1+4", "2+4", "5+6"]);
}

#[test]
fn a_route_with_no_group_of_its_own_runs_all_its_rules() {
    let narrow: String =
        (0..1200).map(|number| format!(r#"(on "s{number}" (publish! "own" payload))"#)).collect();
    let rules = load(&format!(
        r#"(on ">" (publish! "first" payload)) (on ">" nil) {narrow} (on ">" (publish! "last" payload))"#
    ));
    let groups = group_names(&rules);
    assert!(groups.len() <= GROUPED_FILTERS && groups.contains(&"0+1+1202".into()));
    for engine in ENGINES {
        let mut simulation = Simulation::new(&rules, engine);
        for subject in ["s0", "s1199"].repeat(4) {
            assert_eq!(simulation.publish(subject, "1"), ["first|1", "own|1", "last|1"]);
        }
    }
}
