//! A fix, once applied, gives what the author meant. Where that is in doubt there is none.

use crate::patchbay::Patchbay;
use crate::patchbay::read::tokens::{Kind, tokens};

/// `text` with the first fix that it is offered.
fn fixed(name: &str, text: &str) -> Option<String> {
    let findings =
        Patchbay::parse(name, text).map_or_else(|rejected| rejected.findings, |loaded| loaded.findings);
    assert!(!findings.is_empty(), "nothing is wrong with {text}");
    let fix = findings.into_iter().find_map(|finding| finding.fix)?;
    let mut text = text.to_owned();
    text.replace_range(fix.place.span.unwrap(), &fix.text);
    Some(text)
}

/// In each case, `«wrong|right»` marks the mistake and its fix.
#[track_caller]
fn check(name: &str, cases: &[&str]) {
    for case in cases {
        let [before, wrong, right, after] = case.split(['«', '|', '»']).collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        assert_eq!(fixed(name, &[before, wrong, after].concat()), Some([before, right, after].concat()));
    }
}

#[test]
fn a_bracket_goes_where_the_indentation_and_the_checker_agree() {
    #[rustfmt::skip]
    check("rules.edn", &[
        "(on \"a\"\n  (-> payload-float\n      (deadband 0.05«|)» ; why\n      (publish! (subject-append \"b\") :dp 2)))",
        "(on \"a\"\n  (do\n    (when payload-bool\n      (count!)«|)»\n    (publish! \"b\" 1)))",
        "(on \"a\"\n  (do\n    (when payload-bool\n      (count!)\n      (publish! \"b\" 1))«|))»\n(lvc \"a\")",
        "(on \"a\" (publish! (subject-append \"b\"«|)» :dp 2 payload-float))",
        "(on \"a\"\r\n\t(let [x payload«|]»\r\n\t\t(publish! \"b\" x)))",
        "(on \"a\"\n  (-> payload-float\n      (deadband 0.05)«)|»\n      (publish! \"b\")))",
        "(defn size [x]\n  (abs x)«|)»\n(on \"a\" (count!))",
        "(def x (abs 1)«|)»",
        "(lvc \"a\"«|)»",
    ]);
}

#[test]
fn the_help_says_where_the_bracket_goes() {
    for (brackets, help) in
        [("", "add `)` at line 4, column 21"), ("))", "remove the `)` at line 4, column 22")]
    {
        let text = format!(
            "\n(on \"a\"\n  (-> payload-float\n      (deadband 0.05{brackets}\n      (publish! \"b\")))"
        );
        let rejected = Patchbay::parse("rules.edn", &text).err().unwrap();
        assert_eq!(rejected.findings.iter().find(|finding| finding.fix.is_some()).unwrap().help, [help]);
        assert!(rejected.to_string().contains(help), "{rejected}");
    }
}

#[test]
fn a_bracket_that_could_go_in_two_places_gets_no_fix() {
    for text in [
        "(on \"a\" (publish! \"b\" (+ (* 2 3 4)))",
        "(on \"a\" (do (when payload-bool (count!) (publish! \"b\" 1)))",
        "(on \"a\"\n(do\n(when payload-bool\n(count!)\n(publish! \"b\" 1)))",
        "(on \"a\"\n  (-> payload-float\n      deadband 0.05)\n      (publish! \"b\")))",
    ] {
        assert_eq!(fixed("rules.edn", text), None, "{text}");
    }
}

#[test]
fn any_closing_bracket_of_an_example_is_put_back_or_left_to_its_author() {
    let (mut offered, mut tried) = (0, 0);
    for path in ["examples/market.edn", "examples/sensors.edn", "src/cli/demo/rules.edn"] {
        let text = std::fs::read_to_string(path).unwrap();
        for token in tokens(&text).into_iter().filter(|token| matches!(token.kind, Kind::Closer(_))) {
            let (before, after) = (&text[..token.range.start], &text[token.range.end..]);
            for broken in [[before, after].concat(), [before, token.text, token.text, after].concat()] {
                let fixed = fixed("rules.edn", &broken);
                assert_eq!(fixed.as_ref().unwrap_or(&text), &text, "from:\n{broken}");
                (offered, tried) = (offered + usize::from(fixed.is_some()), tried + 1);
            }
        }
    }
    assert!(offered > tried * 2 / 3, "only {offered} of {tried} were offered a fix");
}

#[test]
fn did_you_mean_carries_its_fix() {
    #[rustfmt::skip]
    check("rules.edn", &[
        r#"(«onn|on» "a" (count!))"#,
        r#"(on "a" :«rentrant|reentrant» true (count!))"#,
        r#"(on "é" («publsh!|publish!» "b" 1))"#,
        r#"(on "a" (let [price payload] (publish! "b" «prise|price»)))"#,
        r#"(on "a" (count! :«subjct|subject» "n"))"#,
        r#"(on "a" :tz "«America/New York|America/New_York»" (count!))"#,
        r#"(export :«server|servers» "nats://a" :export "a")"#,
        r#"(on "a" (smeltr! "b" :exceptions "«dorp|drop»" "x = 1;"))"#,
        r#"(on "a" (smeltr! "b" :input "text" "s = \"é\"; price = 1; x = «prise|price»;"))"#,
        r#"(on "a" (smeltr! "b" "x = 'a'.«lenght|length»();"))"#,
        r#"(on "a" (smeltr! "b" "x: «string|str»;"))"#,
        r#"(on "a" (smeltr! "b" "o = {size: 1}; x = o.«siez|size»;"))"#,
        r#"(on "a" (smeltr! "b" "o = {'a-size': 1}; x = o['«asize|a-size»'];"))"#,
        r#"(on "a" (smeltr! "b" "$ = kv(_raw, {«pairSap|pairSep»: ','});"))"#,
        r#"(on "a" (smeltr! "b" "$ = grok(_raw, ['%{WORD:a} %{«NUMBR|NUMBER»:b}']);"))"#,
    ]);
    check(
        "rules.json",
        &[
            r#"[["on", "a", {"«rentrant|reentrant»": true}, ["count!"]]]"#,
            r#"[["on", "a", ["«cuont!|count!»"]]]"#,
        ],
    );
    check(
        "rules.yml",
        &["«lvcs|lvc»: a\n", "on:\n  - sub: a\n    «reentrent|reentrant»: true\n    form: [count!]\n"],
    );
}

#[test]
fn a_respelling_that_would_mean_something_else_is_not_offered() {
    for text in [
        r#"(on "a" (smeltr! "b" "o = {'a-size': 1}; x = o.asize;"))"#,
        r#"(def zone "America/New York") (on "a" :tz zone (count!))"#,
        r#"(def code (str "x = 1" "")) (on "a" (smeltr! "b" code))"#,
    ] {
        assert_eq!(fixed("rules.edn", text), None, "{text}");
    }
}
