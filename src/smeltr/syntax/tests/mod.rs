mod print;

use jackfield_limits::{MAX_NESTING, MAX_TREE_DEPTH};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::diagnostics::summarize;

/// The tree of `text` without its outer braces, and the problems found.
pub fn outcome(text: &str) -> (String, Vec<String>) {
    let (mut sources, mut problems) = (Sources::default(), Vec::new());
    let file = sources.add("program", text);
    let tree = print::block(&parse(&sources, file, &mut problems));
    (tree[1..tree.len() - 1].to_owned(), summarize(&sources, &problems))
}

#[track_caller]
fn parses(cases: &[(&str, &str)]) {
    for &(text, tree) in cases {
        assert_eq!(outcome(text), (tree.to_owned(), Vec::new()), "{text}");
    }
}

#[test]
fn literals() {
    parses(&[
        ("\u{FEFF}// a\r\n/* b\n*/", ""),
        ("[007, 0xfF, 1.5, 1e3, 2.5E-3, undefined, true,]", "[7, 255, 1.5, 1000.0, 0.0025, Null, true]"),
        ("[-9223372036854775808, - -1, 5--3, -0.5]", "[-9223372036854775808, (--1), (5 - -3), -0.5]"),
        ("true.toString()", "toString(true)"),
        ("[1.abs(), -2.4.floor()]", "[abs(1), (-floor(2.4))]"),
        (r#"'\n\v\0\xe9\u00e9\u{1F980}\ud83e\udd80\d\'"'"#, r#""\n\u{b}\0éé🦀🦀d'\"""#),
        ("`a\r\n${{b: `${c}`}.b}$\\${(}`", r#"`"a\n" #{b: `c`}.b "$${(}"`"#),
        (r"f(/[/\]]\/\\/im, /=/) / a.if / 2", r"((f(<[/\]]/\\>im, <=>) / a.if) / 2)"),
        (r#"{a, "b.c": 1, default: 2, ...$,}"#, "#{a: a, b.c: 1, default: 2, ...Record}"),
    ]);
}

#[test]
fn precedence() {
    parses(&[
        (
            "a ?? b || c && d == e < f | g ^ h & i << j + k * -l ** m.n",
            "(a ?? (b || (c && (d == (e < (f | (g ^ (h & (i << (j + (k * (-(l ** m.n)))))))))))))",
        ),
        ("a % b - c >> d & e >= f != g", "((((((a % b) - c) >> d) & e) >= f) != g)"),
        ("a - b - c", "((a - b) - c)"),
        ("-2 ** 3 ** -1", "(-(2 ** (3 ** -1)))"),
        ("!~a[0]", "(!(~a[0]))"),
        ("1 + 2 as str == s", "(((1 + 2) as Str) == s)"),
        ("a as i64 < b as f64", "(((a as I64) < b) as F64)"),
        ("a as i64 + 1", "((a as I64) + 1)"),
        ("a ?? b ? (c) : d ? e ? 1 : 2 : 3", "((a ?? b) ? c : (d ? (e ? 1 : 2) : 3))"),
    ]);
}

#[test]
fn declarations_and_types() {
    parses(&[
        (
            r#"a.b: bytes; $["x"]: duration = 1; const = 2;"#,
            r#"a.b: Bytes; Record["x"]: Duration = 1; const = 2;"#,
        ),
        ("let a: array<array<array<bool>>>= [];", "let a: [[[Bool]]] = [];"),
        (r#"o: {"a-b": datetime, if: {...}, c: {}, ...,};"#, "o: {a-b: Datetime, if: {...}, c: {}...};"),
    ]);
}

#[test]
fn functions_and_arrows() {
    parses(&[
        ("a.map(x => y => x)", "map(a, fn(x) {fn(y) {x}})"),
        (
            "[() => ({a}), (x) => {a}, (x: i64, y,): f64 => 1]",
            "[fn() {#{a: a}}, fn(x) {a}, fn(x: I64, y): F64 {1}]",
        ),
        ("(x): array<str> => x", "fn(x): [Str] {x}"),
        ("function f(n): {a: i64} { return n; } [f(1)]", "function f(n): {a: I64} {return n;}; [f(1)]"),
        (
            "function f() { if (a) 1 else if (b) { 2 } else 3 }",
            "function f() {if a {1} else {if b {2} else {3};};};",
        ),
    ]);
}

#[test]
fn statements() {
    parses(&[
        ("Object.assign($, a); delete(a, b.c); move(a, b);", "assign Record a; delete a b.c; move a b;"),
        ("unroll(a); a.unroll(true); f(a);; drop", "unroll a; unroll a true; f(a); drop"),
        ("if (a) if (b) drop(); else c = 1;", "if a {if b {Drop;} else {c = 1;};};"),
        (
            "switch (a) { case 1: case 2: break; default: b = 1; }",
            "switch a case 1 {} case 2 {Break;} default {b = 1;};",
        ),
        ("for (let x of a) { continue; } while (b) {}", "for x a {Continue;}; while b {};"),
        (
            "try {} catch (e: NaN | Overflow) { throw e; } catch (e) {} finally {}",
            "try {} catch e[NaN Overflow] {throw e;} catch e[] {} finally {};",
        ),
        ("{ a = 1; } {}", "{a = 1;}; #{}"),
    ]);
}

#[test]
fn each_mistake_is_reported_once_with_its_place_and_fix() {
    let mut wrong = Vec::new();
    for (text, expected) in [
        ("const a = 1;", "1:1 Smeltr has no `const` | write `let`"),
        ("for (var x of a) {}", "1:6 Smeltr has no `var` | write `let`"),
        ("a === b", "1:3 Smeltr has no `===` | write `==`"),
        ("a?.b", "1:2 Smeltr has no `?.` | write `.`"),
        ("a?.[0]", "1:2 Smeltr has no `?.` | leave it out"),
        ("a.b += 2;", "1:5 Smeltr has no `+=` | write `a.b = a.b + ...;`"),
        ("n >>= 2;", "1:3 Smeltr has no `>>=`"),
        ("n++;", "1:2 Smeltr has no `++` | write `n = n + 1;`"),
        ("n--;", "1:2 Smeltr has no `--` | write `n = n - 1;`"),
        ("--n;", "1:1 Smeltr has no `--`"),
        ("a >>> 1", "1:3 Smeltr has no `>>>` | write `>>`"),
        ("if (a and b) { c = 1; }", "1:7 Smeltr has no `and` | write `&&`"),
        ("for (let i = 0; i < 3; i++) { a = i; }", "1:1 `for` only goes through an array"),
        ("for (let k in o) {}", "1:12 expected `of`, found `in` | write `for (let key of object.keys())`"),
        ("a = @timestamp;", "1:5 a bare name cannot hold `@` | write `$[\"@timestamp\"]`"),
        ("a.größe = 1;", "1:3 a bare name cannot hold `ö` | write `[\"größe\"]`"),
        ("default = 1;", "1:1 expected a value, found `default` | `default` is reserved"),
        ("a = {b: 1, 'b': 2};", "1:12 `b` is named twice"),
        ("a = {[k]: 1};", "1:6 expected a key, found `[` | write a computed key"),
        ("(a, a) => 1", "1:5 `a` is named twice"),
        ("9223372036854775808", "1:1 this number does not fit `i64`"),
        ("-9223372036854775808.abs()", "1:2 this number does not fit `i64`"),
        ("0x1ffffffffffffffff", "1:1 this number does not fit `i64`"),
        ("1e999", "1:1 this number does not fit `f64`"),
        ("1_000", "1:1 `1_000` is not a number"),
        ("a = .5;", "1:5 expected a value, found `.` | start a number with a digit"),
        ("a = f(\"é);\nb = 1;", "1:7 this string is not closed"),
        (r#""é\ud83e""#, "1:3 this escape names no character"),
        ("a = `b${c}", "1:5 this template is never closed"),
        ("a = 1; /* b", "1:8 this comment is never closed"),
        ("# note\na", "1:1 `#` does not start a comment"),
        ("a.test(/b/g)", "1:11 a pattern cannot have the flags `g` | leave out `g`"),
        ("a.test(/[/)", "1:8 this pattern is not closed"),
        ("a = 1\nb = 2;", "1:6 this statement has no `;`"),
        ("a = 1 2;", "1:7 expected `;`, found `2`"),
        ("if (a = 1) { b = 1; } else { b = 2; }", "1:7 assignment is a statement"),
        ("a = b = 1;", "1:7 assignment is a statement"),
        ("if (a) { while (b) { c = 1;", "1:28 expected `}`, found the end of the program"),
        ("a = 1; }", "1:8 this `}` closes nothing"),
        ("a = [1 2];", "1:8 expected `,` or `]`, found `2`"),
        ("f(1)(2)", "1:5 only a name can be called"),
        ("a as str.length()", "1:9 a method or field cannot follow a type"),
        ("a: string;", "1:4 `string` is not a type | write `str`"),
        ("a: datetme;", "1:4 `datetme` is not a type | did you mean `datetime`?"),
        ("a: i64[];", "1:4 this is not how an array type is written | write `array<i64>`"),
        ("a: {..., b: i64};", "1:10 expected `}`, found `b`"),
        ("let a.b = 1;", "1:6 a local name has no dots"),
        ("let a;", "1:6 expected `=`, found `;`"),
        ("a ? drop() : 1", "1:5 `drop` is a statement, and has no value"),
        ("drop(a);", "1:1 `drop` has the wrong number of arguments"),
        ("delete a.b;", "1:8 expected `(`, found `a` | write `delete(field);`"),
        ("function move() { 1 }", "1:10 `move` is built in"),
        ("while (a) b = 1;", "1:11 expected `{`, found `b`"),
        ("switch (a) { default: case 1: }", "1:14 `default` must come last"),
        ("try {}", "1:1 a `try` needs a `catch`"),
        ("try {} catch (e) {} catch (e: NaN) {}", "1:21 no exception can reach this `catch`"),
        ("throw 'a';", "1:7 `throw` takes only the name"),
    ] {
        let problems = outcome(text).1;
        if !matches!(&problems[..], [only] if only.starts_with(expected)) {
            wrong.push((text, problems));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn parsing_resumes_after_each_error_and_keeps_the_names() {
    let (tree, problems) =
        outcome("let a = {b: (1 +};\nif (a) { c = *; d = 1; }\nwhile a { e = 1; }\nf += 1;\na");
    assert_eq!(tree, "let a = Invalid; if a {c = Invalid; d = 1;}; Invalid; Invalid; a");
    let places: Vec<_> = problems.iter().filter_map(|problem| problem.split(' ').next()).collect();
    assert_eq!(places, ["1:17", "2:14", "3:7", "4:3"]);
}

/// Checks that `make(fits)` parses, and that anything from `make(refused)` up is refused with one error.
fn limited(make: impl Fn(usize) -> String + Sync, fits: usize, refused: usize, message: &str) {
    let check = || {
        assert_eq!(outcome(&make(fits)).1, [""; 0], "{}", make(2));
        for size in [refused, 20_000] {
            let problems = outcome(&make(size)).1;
            assert!(matches!(&problems[..], [only] if only.contains(message)), "{}: {problems:?}", make(2));
        }
    };
    std::thread::scope(|scope| {
        drop(std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, check).unwrap())
    });
}

#[test]
fn nesting_is_limited() {
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("f(", ")"),
        ("!", ""),
        ("2 ** ", ""),
        ("x => ", ""),
        ("`${", "}`"),
        ("{a: ", "}"),
        ("if (a) ", ""),
        ("while (a) {", "}"),
    ] {
        limited(
            |depth| format!("{}a{}", open.repeat(depth), close.repeat(depth)),
            MAX_NESTING,
            MAX_NESTING + 1,
            "nested too deeply",
        );
    }
    limited(
        |depth| format!("a: {}str{};", "array<".repeat(depth), ">".repeat(depth)),
        MAX_NESTING,
        MAX_NESTING + 1,
        "nested too deeply",
    );
}

#[test]
fn chains_are_limited() {
    for link in ["a + ", "a.f().", "a.b > 1 ? 1 : ", "if (a) { b = 1; } else "] {
        let per_link = if link == "a.f()." { 2 } else { 1 };
        let chain = |length: usize| format!("{}a", link.repeat(length / per_link));
        limited(chain, MAX_TREE_DEPTH - 10, MAX_TREE_DEPTH, "chain is too long");
    }
    let stacked = |length: usize| format!("((a{0}){0}){0}", " + 1".repeat(length / 3));
    limited(stacked, MAX_TREE_DEPTH - 10, MAX_TREE_DEPTH, "chain is too long");
    assert_eq!(outcome(&format!("a = [{}];", "b.c + 1, ".repeat(3000))).1, [""; 0]);
    assert_eq!(outcome(&"if (a.b) { c = d + 1; }".repeat(3000)).1, [""; 0]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(3000) })]

    #[test]
    fn nothing_is_invalid_without_an_error(
        text in r#"([\[\](){}"'`,:;.?=<>/*+\\é1a$@-]| |\n|\$\{|=>|if |else |let |for |switch \(a\) \{|case |try |catch |function |as |drop\(\)){0,16}"#,
    ) {
        let (tree, problems) = outcome(&text);
        prop_assert!(!tree.contains("Invalid") || !problems.is_empty());
    }
}
