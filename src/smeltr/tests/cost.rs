//! What a record may cost, counted and not timed.

use std::cell::Cell;

use allocation_counter::measure;

use super::{ENGINES, Simulation, load, rule};
use crate::Pipeline;
use crate::engine::EngineChoice;

/// The runtime functions that `code` calls, beyond those of a program that only reads the same fields.
fn added_calls(code: &str) -> Vec<&'static str> {
    let calls = |code: &str| {
        let rules = load(&rule("", &format!("n: i64; x: f64; ns: array<i64>; xs: array<f64>; {code}")));
        rules.rules()[0].function.calls().map(|function| function.name()).collect::<Vec<_>>()
    };
    let (needed, mut added) = (calls(""), calls(code));
    for name in needed {
        if let Some(position) = added.iter().position(|&each| each == name) {
            added.swap_remove(position);
        }
    }
    // It finishes the parse, once for a record.
    added.retain(|&name| name != "open_rest");
    added.sort_unstable();
    added.dedup();
    added
}

/// One array is made before the loop, and cut to size after it. The budget is asked every few thousand trips.
#[test]
fn map_and_filter_over_numbers_make_no_call_for_an_element() {
    for code in [
        "xs = xs.map(v => v * 1.8 + 32);",
        "function scale(v) { v > x ? -v : abs(v) * x } xs = xs.map(scale).filter(v => v != null && v < 9);",
    ] {
        assert_eq!(added_calls(code), ["copy_array", "new_array", "refuel_bounded"], "{code}");
    }
    let checked = added_calls("ns = ns.map(v => v * n + (v & 7));");
    assert_eq!(checked, ["copy_array", "new_array", "raise", "refuel_bounded"]);
}

#[test]
fn arithmetic_null_tests_and_control_flow_call_only_to_drop_raise_and_refuel() {
    let code = "while (n > 1) { n = n % 2 == 0 ? idiv(n, 2) : 3 * n + 1; x = (x ?? 0) + n / 4; }
                switch (n) { case 1: x = min(x, 5); break; default: if (x == null) drop(); }";
    assert_eq!(added_calls(code), ["discard", "raise", "refuel"]);
}

#[test]
fn reading_bytes_roots_and_reducing_call_only_to_raise_and_refuel() {
    let with_bytes = |code| added_calls(&format!("b: bytes; {code}"));
    let reads = "n = b.readInt(n, 'i32be') & b[-1] & b.length(); x = sqrt(b.readFloat(2, 'f64le'));";
    assert_eq!(with_bytes(reads), ["raise_out_of_range", "raise_outside_bytes"]);
    assert_eq!(with_bytes("x = xs.reduce((all, each) => all + each, 0);"), ["refuel_bounded"]);
    assert_eq!(with_bytes("n = now().hour('Asia/Seoul');"), ["hour_in", "now"]);
}

/// A copy for each write would take several times the arena.
#[test]
fn writing_items_in_a_loop_copies_the_array_once() {
    const ITEMS: usize = 10_000;
    let payload = format!(r#"{{"ns":{:?}}}"#, vec![1; ITEMS]);
    for body in [
        "ns[i] = ns[i - 1] + ns[i];",
        "if (i % 2 == 0) { ns[i] = i + 1; } else { last = i; } ns[-1] = length(ns);",
        "for (let more of [0, 1]) { ns[i] = i + more; }",
        "try { ns[i] = i + 1; } catch (e) { last = 0; }",
    ] {
        let code = format!(
            "ns: array<i64>; let i = 1; while (i < length(ns)) {{ {body} i = i + 1; }} $ = {{last: ns[-1]}};"
        );
        let rules = load(&rule("", &code));
        for engine in ENGINES {
            let outcome = Simulation::new(&rules, engine).publish(&payload);
            assert_eq!(outcome.emissions, [("out".into(), format!(r#"{{"last":{ITEMS}}}"#))], "{body}");
        }
    }
    let code = "state held: {ns: array<i64>}; ns: array<i64>; held.ns = ns; let i = 0;
                for (let n of ns) { held.ns[i] = i + n; i = i + 1; } $ = {last: held.ns[-1]};";
    let outcome = Simulation::new(&load(&rule("", code)), ENGINES[0]).publish(&payload);
    assert_eq!(outcome.emissions, [("out".into(), format!(r#"{{"last":{ITEMS}}}"#))]);
}

#[test]
fn state_that_is_a_number_is_loaded_and_stored_with_no_call() {
    let code = "state i: i64 = 1; state f: f64 = 0.5; state b: bool; state t: datetime; state u: duration;
                i = i | n; f = f + x; b = !b; t = t ?? t; u = u ?? u;";
    // They take the place of `deliver`.
    assert_eq!(added_calls(code), ["ignores_all", "publish_value", "render_message"]);
}

#[test]
fn in_steady_state_a_message_allocates_nothing_for_state_or_for_publishing() {
    let code = "state count: i64 = 0; state mean: f64; state seen: datetime; state name: str = ''; state last: array<f64> = [];
                state sizes: Map<str, {total: f64, times: array<datetime>}>; state levels: Map<f64, f64>; x: f64; s: str;
                count = count + 1; mean = ((mean ?? x) + x) / 2; seen = now(); name = s; last = last.push(x).slice(-4);
                sizes[s] = {total: (sizes[s].total ?? 0) + x, times: [seen]}; levels[x] = mean; levels[x + 1] = null;
                publish('side', {count, top: levels.last(), sizes: sizes.entries()}, {Name: name}); if (x < 2) drop();";
    let rules = crate::Rules::parse("rules.edn", &rule("", code)).unwrap();
    for engine in ENGINES {
        let emitted = Cell::new(0);
        let sink = |_: &[u8], _: &[u8]| emitted.set(emitted.get() + 1);
        let start = if engine == EngineChoice::Jit { Pipeline::native } else { Pipeline::interpreted };
        let mut pipeline = start(&rules, sink).unwrap();
        let payloads = [r#"{"x":1,"s":"a"}"#, r#"{"x":2,"s":"a longer one"}"#];
        let mut play = |messages| {
            payloads
                .iter()
                .cycle()
                .take(messages)
                .for_each(|each| pipeline.feed(b"in", each.as_bytes()).unwrap())
        };
        let (warming, steady) = (measure(|| play(1000)), measure(|| play(1000)));
        assert!(warming.count_total > 0);
        assert_eq!((steady.count_total, emitted.get()), (0, 3000));
    }
}
