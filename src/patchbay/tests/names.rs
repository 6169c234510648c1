//! Names cost nothing at run time, and what they stand for is bounded.

use std::fs;

use super::{ENGINES, Patchbay, Simulation, load};
use crate::patchbay::LoadOptions;

/// The first rule's IR, with its variables numbered in the order that they appear.
fn ir(rules: &str) -> String {
    let (text, mut variables) = (load(rules).rules.rules()[0].function.to_string(), Vec::new());
    let renumber = |piece: &str| {
        let word = piece.trim_end_matches(|each: char| !each.is_alphanumeric());
        if word.strip_prefix('v').is_none_or(|number| number.parse::<u32>().is_err()) {
            return piece.to_owned();
        }
        variables.extend((!variables.contains(&word.to_owned())).then(|| word.to_owned()));
        format!("v{}{}", variables.iter().position(|known| known == word).unwrap(), &piece[word.len()..])
    };
    text.split_inclusive(|each: char| !each.is_alphanumeric()).map(renumber).collect()
}

#[test]
fn names_compile_to_the_ir_of_the_rule_written_out() {
    let named = r#"
        (def window (* 2 5))
        (defn smooth [n places x] (round places (moving-avg n x)))
        (defn emit [suffix value] (publish! (subject-append suffix) value))
        (on "a.*" (let [price payload-float
                        alarm (subject-append "alarm")
                        mean (smooth window 2 price)]
                    (when (> mean 100) (publish! alarm payload))
                    (-> subject (= _ "a.b") (emit "is-b"))))"#;
    let written_out = r#"
        (on "a.*" (do (when (> (round 2 (moving-avg 10 payload-float)) 100) (publish! (subject-append "alarm") payload))
                      (-> (= subject "a.b") (publish! (subject-append "is-b")))))"#;
    assert_eq!(ir(named), ir(written_out));
    assert!(ir(named).contains("publish_to_port 1"));
}

#[test]
fn a_record_is_written_by_one_call_and_by_none_if_only_its_fields_are_read() {
    let calls = |body: &str| {
        ir(&format!(r#"(on "a" (let [r {{:x payload-float :in {{:y payload}}}}] {body}))"#))
            .matches("call record")
            .count()
    };
    assert_eq!(calls(r#"(do (publish! "b" r) (publish! "c" r))"#), 1);
    assert_eq!(
        calls(r#"(publish! "b" (+ (json-get "x" r) (json-get "in.y" r) (or (json-get "x.z" r) 0)))"#),
        0
    );
}

#[track_caller]
fn refusal(rules: &str) -> String {
    Patchbay::parse("rules.edn", rules).err().expect("it is refused").to_string()
}

#[test]
fn what_doubles_with_each_name_is_refused() {
    let chain = |first: &str, link: &str, count: usize| -> String {
        let links = (1..=count).map(|n| link.replace('#', &n.to_string()).replace('@', &(n - 1).to_string()));
        [first.to_owned()].into_iter().chain(links).collect()
    };
    let vectors = format!(r#"(on "a" (let [{}] (print! v60)))"#, chain("v0 [payload] ", "v# [v@ v@] ", 60));
    for (rules, why) in [
        (chain("(defn f0 [] payload)", "(defn f# [] [(f@) (f@)])", 60), "stand for over"),
        (chain("(def c0 [1])", "(def c# [c@ c@])", 60), "stand for over"),
        (chain(r#"(def t0 "text")"#, "(def t# (str t@ t@))", 60), "over 8 MiB"),
        (vectors, "stand for over"),
        (
            chain(&format!(r#"(defn f0 [] "{}")"#, "x".repeat(100_000)), "(defn f# [] (f@) (f@))", 16),
            "stand for over",
        ),
        (
            chain(
                &format!(r#"(defn f0 [] (smeltr "{}1"))"#, " ".repeat(100_000)),
                "(defn f# [] (f@) (f@))",
                14,
            ),
            "stand for over",
        ),
        (
            chain(
                "(defn f0 [] payload)",
                &format!("(defn f# [] {}(f@){})", "[".repeat(99), "]".repeat(99)),
                30,
            ),
            "levels deep",
        ),
    ] {
        // Checking recurses as deeply as the commands' stack allows.
        let check = std::thread::Builder::new().stack_size(jackfield_limits::COMMAND_STACK_BYTES);
        let refusal = check.spawn(move || refusal(&rules)).unwrap().join().unwrap();
        assert!(refusal.contains(why) && refusal.matches("error: ").count() <= 2, "{refusal}");
    }
}

#[test]
fn an_error_in_a_function_points_to_it_and_to_its_use() {
    for (body, argument) in [("(+ x 1)", "[1]"), ("(moving-avg x 1)", "payload"), ("(ad x 1)", "1")] {
        let refusal = refusal(&format!("(defn f [x]\n{body})\n\n\n\n(on \"a\" (print! (f {argument})))"));
        assert_eq!(refusal.matches("error: ").count(), 1, "{refusal}");
        assert!(refusal.contains("in this use of `f`"), "{refusal}");
        assert!(argument == "[1]" || refusal.contains(body), "{refusal}");
    }
}

#[test]
fn a_failure_in_the_prelude_names_the_call() {
    let lines =
        Simulation::new(&load("(on \"a\"\n  (print! (ema 2 payload)))"), ENGINES[0]).publish("a", "x");
    assert!(lines[0].contains("rules:2:11: rule 0 failed"), "{lines:?}");
}

#[test]
fn files_of_any_format_are_included_once_and_name_others_from_their_own_folder() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("lib")).unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write(
        "rules.edn",
        r#"(include "lib/site.yml") (include "lib/../lib/units.json") (on "a" (publish! out (twice payload)))"#,
    );
    write(
        "lib/site.yml",
        "include: units.json\ndef:\n  out: b\non:\n  - sub: a\n    form: [smeltr!, out, [file, copy.smeltr], '{}']\n",
    );
    write("lib/units.json", r#"[["defn", "twice", ["x"], ["*", 2, "x"]]]"#);
    write("lib/copy.smeltr", "n = 1;");
    let load = || Patchbay::load(&folder.path().join("rules.edn"), LoadOptions::default());
    let patchbay = load().unwrap();
    for engine in ENGINES {
        assert_eq!(Simulation::new(&patchbay, engine).publish("a", "4"), [r#"b|{"n":1}"#, "b|8"]);
    }
    assert!(patchbay.files().contains(&folder.path().join("lib/units.json")));

    write("lib/units.json", r#"[["defn", "twice", ["x"], ["+", "x", "x"]]]"#);
    assert_ne!(load().unwrap().digest, patchbay.digest);
    write("lib/units.json", r#"[["include", "../rules.edn"]]"#);
    assert!(load().err().unwrap().to_string().contains("includes itself"));
}

#[test]
fn a_mistake_is_not_checked_again_at_each_level_of_nesting() {
    let rules = format!(r#"(def n 3) (on "a" {}n{})"#, "(moving-avg ".repeat(40), ")".repeat(40));
    assert!(refusal(&rules).contains("`moving-avg` needs"));
}

#[test]
fn files_that_are_missing_count_towards_the_limit_on_includes() {
    let rules: String = (0..5000).map(|number| format!(r#"(include "missing{number}")"#)).collect();
    let findings = Patchbay::parse("rules.edn", &rules).err().unwrap().findings;
    assert!(findings.len() <= jackfield_limits::MAX_INCLUDED_FILES + 1);
}

#[test]
fn a_function_computes_literals_from_its_parameters() {
    let rules = r#"(defn mean [n x] (let [twice (* n 2)] (+ (moving-avg (* n 2) x) (or (ema twice x) 0))))
                   (defn starts? [prefix] (matches? (str "^" prefix) payload))
                   (defn do [x] x)
                   (every :ms 1000 (print! 1) (print! 2))
                   (on "a" (when (starts? "1") (when-let [n (number payload)] (publish! "b" (mean 1 (do (+ n)))))))"#;
    for engine in ENGINES {
        let mut simulation = Simulation::new(&load(rules), engine);
        assert_eq!(["10", "20", "14"].map(|x| simulation.publish("a", x).concat()), ["b|10", "", "b|24"]);
    }
}

#[test]
fn an_error_in_a_function_at_run_time_names_its_use_too() {
    let patchbay = load("(defn half [x] (/ x 2))\n(on \"a\" [(half 1)\n         (half payload)])");
    for engine in ENGINES {
        let lines = Simulation::new(&patchbay, engine).publish("a", "x");
        assert!(lines[0].starts_with("! rules:1:16, used at rules:3:10: rule 0 failed"), "{lines:?}");
    }
}
