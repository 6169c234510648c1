//! What does not compile, where the error points and what fix it offers.
//!
//! A case in `cases/errors.txt` has programs of one line each, which run on text input. After `--`, each
//! has one line with all its errors, as `LINE:COLUMN message | help`.

use std::sync::Arc;

use jackfield_jit::ir::Builder;
use jackfield_limits::{MAX_STATE_VARIABLES, STATE_DEPTH};

use super::cases;
use crate::diagnostics::{Sources, summarize};
use crate::patchbay::Patchbay;
use crate::program::Layout;
use crate::smeltr::{Format, Output, Program, Surroundings};

fn errors(code: &str) -> String {
    let (mut sources, mut problems, mut ir) = (Sources::default(), Vec::new(), Builder::new("a test"));
    let file = sources.add("code", code);
    let (text, subject) = (ir.bytes(""), ir.bytes("out"));
    let (input, output) = (
        Format::Text.input(text, Default::default()),
        Output::Publish { subject, follows_to: true, port: None },
    );
    let program = Program::parse(&mut sources, file, Arc::default(), &mut Default::default(), &mut problems);
    let mut layout = Layout::default();
    layout.claim_named(&program.state_slots());
    let surroundings = Surroundings { slots: &layout.slots, ..Surroundings::default() };
    program.lower(&mut ir, input, output, &Arc::default(), surroundings, &mut problems);
    summarize(&sources, &problems).join(" && ")
}

#[test]
fn each_error_has_its_place_and_its_fix() {
    let mut failures = String::new();
    for (title, programs, expected) in cases(include_str!("cases/errors.txt")) {
        let found: Vec<_> = programs.lines().map(errors).collect();
        if found.join("\n") != expected {
            failures += &format!("\n== {title}:\n{}\n", found.join("\n"));
        }
    }
    assert!(failures.is_empty(), "these went otherwise:{failures}");
}

#[test]
fn inlining_cannot_make_a_program_enormous() {
    let doubling = (1..40).map(|n| format!("function f{n}(x) {{ f{0}(x) + f{0}(x) }}\n", n - 1));
    let found = errors(&format!("function f0(x) {{ x }}\n{}n = f39(1);", doubling.collect::<String>()));
    assert!(found.contains("by here the program needs over") && !found.contains(" && "), "{found}");
}

#[test]
fn state_has_limits_on_its_count_and_its_depth() {
    let many = |count| errors(&(0..count).map(|n| format!("state s{n}: i64;")).collect::<String>());
    assert_eq!(many(MAX_STATE_VARIABLES), "");
    assert!(many(MAX_STATE_VARIABLES + 1).contains("a program may have 1000 state variables"));
    let deep =
        |depth| errors(&format!("state m: Map<i64, {}i64{}>;", "array<".repeat(depth), ">".repeat(depth)));
    assert_eq!(deep(STATE_DEPTH - 1), "");
    assert!(deep(STATE_DEPTH).contains("may nest 64 levels deep"));
}

#[test]
fn a_key_can_neither_have_state_nor_publish() {
    for code in ["state n: i64; 1", "state m: Map<i64, i64>; 1", "publish('a', 1); 1"] {
        let rejected = Patchbay::parse("rules.edn", &format!(r#"(on "a" :key (smeltr "{code}") (count!))"#));
        assert!(rejected.err().unwrap().to_string().contains("`smeltr` cannot be part of a key"), "{code}");
    }
}

#[test]
fn a_bad_file_is_reported_once_however_many_rules_use_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("bad.smeltr"), "a = 1 + 'x';\nb = ;").unwrap();
    let uses =
        ["bad.smeltr", "./bad.smeltr"].map(|path| format!(r#"(on "a" (smeltr! "b" (file "{path}")))"#));
    let name = folder.path().join("rules.edn").display().to_string();
    let rejected = Patchbay::parse(&name, &uses.concat().repeat(2)).err().expect("the rules do not load");
    let lines: Vec<_> = rejected.findings.iter().map(|finding| finding.place.line).collect();
    assert_eq!(lines, [Some(1), Some(2)], "{rejected}");
}

#[test]
fn a_write_that_looks_as_if_it_changed_the_message_draws_a_warning() {
    for (form, code, warning) in [
        ("smeltr! \"b\"", "__headers = {Unit: 'C'};", Some("`__headers` does not set the headers")),
        ("smeltr! \"b\"", "if (a == null) { __headers.Unit = 'C'; }", Some("`__headers` does not set")),
        ("smeltr! \"b\"", "Object.assign(__headers, {Unit: 'C'});", Some("`__headers` does not set")),
        ("smeltr! \"b\"", "__subject = 'c';", Some("`__subject` does not set the subject")),
        ("smeltr", "__to = 'c';", Some("`__to` does not set the subject")),
        ("smeltr! \"b\"", "__to = 'c'; unit = __headers.Unit; __note = 1;", None),
        ("smeltr! \"b\"", "__headers.Unit: str; unit = __headers.Unit;", None),
    ] {
        let found = Patchbay::parse("rules.edn", &format!(r#"(on "a" ({form} "{code}"))"#)).unwrap().findings;
        let messages: Vec<_> = found.iter().map(|finding| &finding.message).collect();
        assert_eq!(messages.len(), usize::from(warning.is_some()), "{code}: {messages:?}");
        assert!(
            messages.iter().zip(warning).all(|(message, warning)| message.contains(warning)),
            "{messages:?}"
        );
    }
}

#[test]
fn a_table_that_misleads_loads_with_one_warning() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.csv"), "k,v\na,1\nb ,2\nc ,3").unwrap();
    let code = "for (let k of ['a']) { row = lookup('t', k, {column: 'k', fields: {v: 'v'}}); }";
    let rules = format!(r#"(table "t" "t.csv") {}"#, super::rule("", code));
    let found =
        Patchbay::parse(&folder.path().join("rules.edn").display().to_string(), &rules).unwrap().findings;
    assert!(matches!(&found[..], [only] if only.message.contains("on line 3")), "{}", found.len());
}

#[test]
fn a_cell_that_does_not_convert_is_refused_with_its_fix() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.csv"), "k;v\na;4.3.2031").unwrap();
    for (ty, fix) in [("datetime", r#"`formats: {"v": "%d/%m/%Y"}`"#), ("f64", "as in 1234.5")] {
        let code = format!("v: {ty}; $ = lookup('t', 'a', {{column: 'k', fields: {{v: 'v'}}}});");
        let rules = format!(r#"(table "t" "t.csv") {}"#, super::rule("", &code));
        let rejected =
            Patchbay::parse(&folder.path().join("rules.edn").display().to_string(), &rules).err().unwrap();
        assert!(rejected.to_string().contains(fix), "{rejected}");
    }
}

#[track_caller]
fn assert_refused(name: &str, rules: &str, expected: &str) {
    let rejected = Patchbay::parse(name, rules).err().expect("the rules do not load");
    assert_eq!(rejected.to_string(), expected.trim_start());
}

#[test]
fn an_error_in_an_edn_string_points_past_its_escapes() {
    let rules = r#"(on "a"
  (smeltr! "b" "s = \"é\\n\";\nn: i64 = \"5\";"))"#;
    let expected = r#"
error: expected `i64`, found `str`
 --> rules.edn:2:41
  |
2 |   (smeltr! "b" "s = \"é\\n\";\nn: i64 = \"5\";"))
  |                                         ^^^^^ this is `str`
  |
  = help: convert it with `as i64`"#;
    assert_refused("rules.edn", rules, expected);
}

#[test]
fn an_error_in_a_yaml_block_scalar_points_at_its_line() {
    let rules = "\
on:
  - sub: a
    form:
      - smeltr!
      - b
      - :input
      - text
      - |
        size = 1;

        total = sise * 2;
";
    let expected = r#"
error: unknown name `sise`
  --> rules.yml:11:17
   |
11 |         total = sise * 2;
   |                 ^^^^
   |
   = help: did you mean `size`?"#;
    assert_refused("rules.yml", rules, expected);
}

#[test]
fn a_value_has_no_room_for_unrolled_records() {
    let expected = r#"
error: `unroll` makes several records, and here there is room for one value
 --> rules.edn:1:28
  |
1 | (on "a" (smeltr "xs = [1]; unroll(xs);"))
  |                            ^^^^^^^^^^^
  |
  = help: use `smeltr!`, or the `smeltr` command"#;
    assert_refused("rules.edn", r#"(on "a" (smeltr "xs = [1]; unroll(xs);"))"#, expected);
}
