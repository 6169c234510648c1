//! What does not compile, where the error points and what fix it offers.
//!
//! A case in `cases/errors.txt` has programs of one line each, which run on text input. After `--`, each
//! has one line with all its errors, as `LINE:COLUMN message | help`.

use std::sync::Arc;

use jackfield_jit::ir::Builder;

use super::cases;
use crate::diagnostics::{Sources, summarize};
use crate::patchbay::Patchbay;
use crate::smeltr::{Format, Output, Program};

fn errors(code: &str) -> String {
    let (mut sources, mut problems, mut ir) = (Sources::default(), Vec::new(), Builder::new("a test"));
    let file = sources.add("code", code);
    let (text, subject) = (ir.bytes(""), ir.bytes("out"));
    let (input, output) =
        (Format::Text.input(text, Default::default()), Output::Publish { subject, follows_to: true });
    let program = Program::parse(&sources, file, Arc::default(), &mut problems);
    program.lower(&mut ir, input, output, &Arc::default(), &mut problems);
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
