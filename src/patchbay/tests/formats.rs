//! Rules with `:format`, against their model: the same rule on the payload's JSON.

use std::fs;

use jackfield_formats::Format;

use super::{ENGINES, Simulation, load};
use crate::engine::Now;
use crate::patchbay::Patchbay;
use crate::testing::seeds::for_each_seed;

const SCHEMAS: &str = r#"(schema "protobuf" :protobuf "fuzz/inputs/proto-schema/everything" :message "All")
(schema "sbe" :sbe "fuzz/inputs/sbe-schema/everything")
"#;

const PATHS: [&str; 15] = [
    "a",
    "b",
    "c",
    "d",
    "f.0",
    "i",
    "j",
    "k",
    "child.b",
    "child.pair.1",
    "list.1.a",
    "list.0.list.0",
    "map.1",
    "nope",
    "_template",
];

/// Each way to read a document, in rules that have `options`.
fn rules(options: &str) -> String {
    let fields = |document| PATHS.map(|path| format!("(json-get \"{path}\" {document})")).join(" ");
    let (own, outer) = (fields("payload"), fields("envelope"));
    format!(
        r#"{SCHEMAS}
        (on "in" {options} (publish! "fields" [{own}]))
        (on "in" {options} (do (json-demux! "a" "j" payload) (publish! "whole" [payload (json "list" payload)])))
        (on "in" {options} :key (-> payload (json-get "a")) (publish! "keyed" [key (json-get (str "child." "b") payload)]))
        (on "in" {options} (on-silence :ms 1 (publish! "later" [{own}])))
        (on "in" {options} (smeltr! "record" "a: i64; b: str; d: f64; f: array<f64>; child.b: str; k: bool; text = _raw;"))
        (on "in" {options} :each "list" (-> payload (smeltr "") (publish! "item-record")))
        (on "in" {options} (smeltr! "kept" :exceptions "deliver" :dead-letter "dead" "nope: bool; list: bool; drop();"))
        (on "in" {options} :each "list" (publish! "item" [payload {own} (json-get "a" envelope)]))
        (on "in" {options} :each "f" (publish! "scalar" [payload {outer}]))"#
    )
}

#[test]
fn a_rule_gives_what_it_would_on_the_json_of_any_payload_and_fails_on_any_other() {
    let on_json = load(&rules(""));
    for name in ["msgpack", "cbor", "protobuf", "sbe"] {
        let on_bytes = load(&rules(&format!(":format \"{name}\"")));
        let (format, mut model) =
            (on_bytes.rules.format(name).unwrap(), Simulation::new(&on_json, ENGINES[1]));
        let mut simulations = ENGINES.map(|engine| Simulation::new(&on_bytes, engine));
        let seeds =
            ["everything", "other-template"].map(|seed| fs::read(format!("fuzz/inputs/{name}/{seed}")).ok());
        let (mut now_ms, mut valid) = (0, 0);
        for_each_seed(1500, |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut payload = seeds[usize::from(seed % 8 == 7)].clone().or(seeds[0].clone()).unwrap();
            for _ in 0..random.u8(..3) {
                let start = random.usize(..payload.len());
                let (end, byte) =
                    (payload.len().min(start + random.choice([1, 1, 8]).unwrap()), random.u8(..));
                payload[start..end].fill(random.choice([0, 1, 0xff, byte]).unwrap());
            }
            now_ms += 1;
            let play = |simulation: &mut Simulation, payload: &[u8]| {
                [simulation.publish("in", payload), simulation.advance(Now::at(now_ms))].concat()
            };
            let found = simulations.each_mut().map(|simulation| play(simulation, &payload));
            match format.to_json(&payload) {
                Ok(json) => {
                    model.advance(Now::at(now_ms - 1));
                    let expected = play(&mut model, json.as_bytes());
                    assert_eq!(found, [expected.clone(), expected], "{name}: {json}");
                    valid += 1;
                }
                // Of several flaws, each rule may meet another first.
                Err(_) => {
                    let are_errors = |lines: &Vec<String>| {
                        lines.iter().all(|line| line.contains("the payload is not valid"))
                    };
                    assert!(found.iter().all(|lines| lines.len() == 9 && are_errors(lines)), "{found:?}");
                }
            }
        });
        assert!(valid > 0, "{name}");
    }
}

#[test]
fn a_fixed_field_is_a_load_and_no_json_is_written_unless_it_is_used() {
    let code = |name, body| {
        load(&format!("{SCHEMAS}(on \"in\" :format \"{name}\" (publish! \"out\" {body}))")).rules.rules()[0]
            .function
            .to_string()
    };
    let fixed = code("sbe", r#"(-> payload (json-get "k") (+ 1))"#);
    assert!(
        fixed.contains("read.i16be") && !fixed.contains("call read_") && !fixed.contains("to_number"),
        "{fixed}"
    );
    for (body, is_written) in [(r#"(let [doc payload] (json-get "list.0.a" doc))"#, false), ("payload", true)]
    {
        assert_eq!(code("protobuf", body).contains("document_as_json"), is_written, "{body}");
    }
    for (program, is_written) in [("a: i64; a + 1", false), ("text = _raw;", true)] {
        let rules = load(&format!(r#"(on "in" :format "cbor" (smeltr! "out" "{program}"))"#)).rules;
        let mut calls = rules.rules()[0].function.usual_calls();
        assert_eq!(calls.any(|call| call.name() == "document_as_json"), is_written, "{program}");
    }
}

#[test]
fn a_schema_types_the_rule() {
    let found = |rule: &str| match Patchbay::parse("rules.edn", &format!("{SCHEMAS}{rule}")) {
        Ok(patchbay) => patchbay.warnings,
        Err(rejected) => rejected.to_string(),
    };
    for (rule, expected) in [
        (r#"(on "a" :format "sbe" (-> payload (json-get "chlid.b")))"#, "did you mean `child`?"),
        (r#"(on "a" :format "sbe" (json-demux! "list.a" payload))"#, "an array comes before `a`"),
        (r#"(on "a" :format "sbe" (json-get "child" payload))"#, "an array or an object here"),
        (r#"(on "a" :format "sbe" :each "list" (json-get "j" payload))"#, "the schema has no `j` here"),
        (r#"(on "a" :format "sbe" :each "lits" nil)"#, "so the rule never runs"),
        (r#"(on "a" :format "protobuf" (-> payload (json-get "j") (starts-with? "x")))"#, "error: "),
        (r#"(on "a" :format "mspack" nil)"#, "msgpack"),
        (r#"(on "a" (encode "sbe" {}))"#, "SBE is only read"),
        (r#"(schema "cbor" :sbe "x")"#, "already a format named"),
        (r#"(schema "x" :protobuf "x")"#, "`:protobuf` with `:message`"),
        (r#"(schema "x" :sbe "fuzz/inputs/proto-schema/everything")"#, "proto-schema/everything:1:1"),
    ] {
        assert!(found(rule).contains(expected), "{rule}: {}", found(rule));
    }
    assert_eq!(
        found(r#"(on "a" :format "sbe" :each "list" [(json-get "j" envelope) (json-get "c" payload)])"#),
        ""
    );
}

#[test]
fn the_three_formats_of_rule_file_can_say_it() {
    let json = r#"[["schema", "s", {"protobuf": "fuzz/inputs/proto-schema/everything", "message": "All"}],
        ["on", "in", {"format": "msgpack"}, ["publish!", "out", ["encode", "s", "payload"]]]]"#;
    let yaml = "on:\n  - {sub: in, format: msgpack, form: [publish!, \"out\", [encode, \"s\", payload]]}\n\
                schemas:\n  - {name: s, protobuf: fuzz/inputs/proto-schema/everything, message: All}";
    let mut payload = Vec::new();
    Format::built_in("msgpack").unwrap().encode(br#"{"b":"hi"}"#, &mut payload).unwrap();
    for (rules, engine) in [json, yaml].into_iter().flat_map(|rules| ENGINES.map(|engine| (rules, engine))) {
        assert_eq!(Simulation::new(&load(rules), engine).publish("in", &payload), ["out|\x12\x02hi"]);
    }
}
