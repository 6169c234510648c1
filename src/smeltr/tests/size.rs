//! How the code and the memory for a program grow with it, counted and not timed.

use std::sync::Arc;

use jackfield_jit::ir::Builder;

use super::{ENGINES, Simulation, load, rule};
use crate::diagnostics::{Diagnostic, Sources};
use crate::smeltr::{Format, Output, Program};

const DECLARATIONS: &str = "x: i64; s: str; ns: array<i64>;";

/// `count` copies of `part`, each with its number in place of `#`.
fn repeated(part: &str, count: usize) -> String {
    (0..count).map(|number| part.replace('#', &number.to_string())).collect()
}

/// The instructions that `code` is lowered to, and its problems.
fn lowered(code: &str) -> (usize, Vec<Diagnostic>) {
    let (mut sources, mut problems, mut ir) = (Sources::default(), Vec::new(), Builder::new("a test"));
    let file = sources.add("code", format!("{DECLARATIONS} {code}"));
    let (text, subject) = (ir.bytes(""), ir.bytes("out"));
    let (input, output) = (
        Format::Json.input(text, Default::default()),
        Output::Publish { subject, follows_to: true, port: None },
    );
    let program = Program::parse(&mut sources, file, Arc::default(), &mut Default::default(), &mut problems);
    program.lower(&mut ir, input, output, &Arc::default(), Default::default(), &mut problems);
    (ir.size(), problems)
}

#[track_caller]
fn size(code: &str) -> usize {
    let (size, problems) = lowered(code);
    assert_eq!(problems, []);
    size
}

#[test]
fn paths_that_each_write_their_own_field_take_code_in_step_with_their_number() {
    for (before, part, after) in [
        ("try {", "f# = idiv(#, x);", "} catch (e) { failed = true; }"),
        ("try { if (x > 0) {", "f# = idiv(#, x);", "} } finally { done = true; }"),
        ("switch (x) {", "case #: f# = #; break;", "}"),
        ("for (let n of ns) {", "f# = n; if (n == #) { continue; }", "}"),
        ("while (x > 0) {", "f# = x; if (x == #) { break; }", "}"),
        ("function f() {", "f# = x; if (x == #) { return #; }", "} f();"),
        ("", "f# = x;", "$[s] = 1;"),
    ] {
        let [small, large] =
            [100, 400].map(|count| size(&format!("{before}{}{after}", repeated(part, count))));
        assert!(large < 5 * small, "`{part}` grows from {small} to {large} instructions");
    }
}

#[test]
fn a_long_try_keeps_exactly_the_writes_before_the_one_that_fails() {
    const WRITES: usize = 400;
    let code =
        format!("x: i64; try {{ {} }} catch (e) {{ }}", repeated("f# = idiv(#, abs(sign(x - #)));", WRITES));
    let rules = load(&rule("", &code));
    for engine in ENGINES {
        let mut simulation = Simulation::new(&rules, engine);
        for failing in [0, 1, 199, 200, 257, WRITES - 1, WRITES] {
            let outcome = simulation.publish(format!(r#"{{"x":{failing}}}"#));
            assert_eq!(
                outcome.emissions[0].1,
                format!(r#"{{"x":{failing}{}}}"#, repeated(r#","f#":#"#, failing))
            );
        }
    }
}

#[test]
fn a_literal_array_is_one_call_however_long() {
    for item in ["#,", "-#.5, #,", "'s#', null,", "{id: #, tags: {name: 'n#'}},"] {
        let [short, long] = [2, 2000].map(|count| size(&format!("a = [{}];", repeated(item, count))));
        assert_eq!(short, long, "{item}");
    }
    let calls = |count| {
        load(&rule("", &format!("a = [{}];", repeated("[#, 1],", count)))).rules()[0].function.calls().count()
    };
    assert_eq!(calls(2), calls(2000));
}

/// Each would be many millions of instructions, all within one expression.
#[test]
fn one_expression_stops_growing_at_the_limit() {
    let wide = format!("o = {{{}}};", repeated("k#: x,", 2000));
    for code in [
        format!("a = [{}];", repeated("{k#: x},", 2000)),
        format!("{wide} p = omit(o, {});", repeated("s,", 2000)),
        format!("{wide} a = [o, {}];", repeated("null,", 2000)),
    ] {
        let (size, problems) = lowered(&code);
        assert!(matches!(&problems[..], [only] if only.message.contains("needs over")), "{problems:?}");
        assert!(size < 2 * jackfield_limits::MAX_FUNCTION_SIZE, "{size} instructions");
    }
}

#[test]
fn inlining_cannot_copy_text_without_limit() {
    let program = |body: &str| {
        let doubling = (1..=10).map(|n| format!("function f{n}() {{ f{0}(); f{0}(); }}", n - 1));
        format!("function f0() {{ {body} }} {} f10();", doubling.collect::<String>())
    };
    let long = "a".repeat(1 << 20);
    size(&program(&format!("t = '{long}';")));

    let (_, problems) = lowered(&program(&format!("let a = [{{'{long}': x}}];")));
    assert!(
        matches!(&problems[..], [only] if only.message.contains("takes over 512 MiB")),
        "{}",
        problems.len()
    );
}

#[test]
fn loops_around_a_wide_record_are_refused_before_they_are_all_entered() {
    let code =
        format!("{}{}{}", repeated("f# = #;", 5000), repeated("for (let n# of ns) {", 100), "}".repeat(100));
    let (size, problems) = lowered(&code);
    assert!(matches!(&problems[..], [only] if only.message.contains("needs over")), "{problems:?}");
    assert!(size < 50_000, "{size} instructions");
}

#[test]
fn a_program_with_too_many_tokens_is_not_parsed() {
    let (_, problems) = lowered(&";".repeat(jackfield_limits::MAX_TOKENS));
    assert!(matches!(&problems[..], [only] if only.message.contains("tokens")), "{problems:?}");
}
