//! A record whose undeclared members stay in the payload, against the same record read without a known shape.

use fastrand::Rng;

use super::{ENGINES, Simulation, load, rule};
use crate::testing::seeds::for_each_seed;

const PROGRAMS: [&str; 9] = [
    "a: f64; b: i64; c = a * b;",
    "",
    "a: str; d = 1; e = null;",
    "a: f64; if (a > 1) { c = 2; }",
    "a: variant; copy = c; whole = $;",
    "o.k: i64; o.n = d;",
    "b: array<i64>; c = null; o.k = null;",
    "state c: i64 = 0; c = c + 1; n = c;",
    "a: i64; smeltr = {own: 1}; q = 1 / a;",
];
const KEYS: [&str; 10] = ["a", "b", "c", "d", "e", "o", "__h", "smeltr", "é", r"\u0061"];
const USUAL: [&str; 8] = ["1", "0", "2.50", r#""3""#, r#""x""#, "true", "null", r#"{"k":1,"z":[2]}"#];
const UNUSUAL: [&str; 12] = [
    "[]",
    "{}",
    "[1,2]",
    "[1, 2]",
    r#"{"k":1,"k":2}"#,
    r#"{"k": "v"}"#,
    "1e2",
    "1e999",
    "NaN",
    r#""\n\u00e9""#,
    r#""\q""#,
    "[1,",
];

#[test]
fn a_known_shape_changes_no_record_and_no_exception() {
    let rules = PROGRAMS.map(|program| load(&rule("", program)));
    for_each_seed(90, |seed| {
        let (mut random, program) = (Rng::with_seed(seed), seed as usize % PROGRAMS.len());
        let engine = ENGINES[seed as usize / PROGRAMS.len() % 2];
        let keys: Vec<_> = (0..random.usize(1..7)).map(|_| KEYS[random.usize(..KEYS.len())]).collect();
        let comma = if random.u8(..8) == 0 { ", " } else { "," };
        let [mut shaped, mut plain] =
            [engine, ENGINES[1]].map(|engine| Simulation::new(&rules[program], engine));
        for _ in 0..30 {
            let mut value = || {
                let values = if random.u8(..8) == 0 { &UNUSUAL[..] } else { &USUAL };
                random.choice(values).unwrap()
            };
            let members: Vec<_> = keys.iter().map(|key| format!("\"{key}\":{}", value())).collect();
            let payload = format!("{{{}}}", members.join(comma));
            // A byte-order mark makes the text another than the payload, and nothing is then left in that.
            let expected = plain.publish(format!("\u{feff}{payload}"));
            assert_eq!(shaped.publish(&payload), expected, "{payload} on {engine}, of {}", PROGRAMS[program]);
        }
    });
}

#[test]
fn undeclared_members_are_opened_only_if_the_program_reads_them() {
    let opens = |program: &str| {
        let rules = load(&rule("", program));
        rules.rules()[0].function.calls().any(|callee| ["open_rest", "without"].contains(&callee.name()))
    };
    assert_eq!(["a: f64; c = a * 2;", "c = d;"].map(opens), [false, true]);
}
