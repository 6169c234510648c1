//! `jackfield lsp`, driven over its protocol.

mod editor;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use self::editor::{Editor, excerpt, uri};
use crate::support::Scratch;

const NONE: [&str; 0] = [];

/// A server, and the URIs of `rules.edn` and `program.smeltr` in a folder with two libraries.
fn start() -> (Editor, String, String, Scratch) {
    let scratch = Scratch::with("lib.edn", "; Twice as much.\n(defn twice [x] (* 2 x))\n")
        .and("lib.smeltr", "// Half as much.\nfunction half(x: f64): f64 { x / 2 }\n");
    (Editor::start(), uri(&scratch.path("rules.edn")), uri(&scratch.path("program.smeltr")), scratch)
}

#[test]
fn the_server_keeps_to_the_protocols_life_cycle() {
    let mut editor = Editor::uninitialised();
    assert_eq!(editor.request("textDocument/hover", json!({}))["error"]["code"], -32002);
    editor.request("initialize", json!({"capabilities": {}}));
    assert_eq!(editor.request("workspace/symbol", json!({}))["error"]["code"], -32601);
    editor.notify("textDocument/didOpen", json!(7));
    editor.write("untitled:1", "x = y();");
    assert_eq!(editor.diagnostics("untitled:1"), ["1 y: unknown function `y`"]);
    assert_eq!(
        editor.request("textDocument/hover", json!({"textDocument": {"uri": "untitled:1"}}))["error"]["code"],
        -32602
    );
    assert_eq!(editor.request("shutdown", Value::Null).get("result"), Some(&Value::Null));
    editor.notify("exit", Value::Null);
    assert_eq!(editor.server.wait().unwrap().code(), Some(0));
}

#[test]
fn diagnostics_follow_the_typing_and_their_fixes_apply() {
    let (mut editor, rules, _, _scratch) = start();
    for (wrong, diagnostic, right) in [
        (
            "(on \"😀\" (pub‸lsh! \"b\" 1))",
            "1 publsh!: unknown operator `publsh!`",
            "(on \"😀\" (publish! \"b\" 1))",
        ),
        (
            "\u{feff}(on \"a\" (smeltr! \"b\" :input \"text\" \"s = \\\"😀\\\";\r\n size = 1; x = ‸siez;\"))",
            "1 siez: unknown name `siez`",
            "\u{feff}(on \"a\" (smeltr! \"b\" :input \"text\" \"s = \\\"😀\\\";\r\n size = 1; x = size;\"))",
        ),
        (
            "(on \"a\"\n  (-> payload\n      (squelch‸\n      (publish! \"b\")))",
            "1 (: this bracket is never closed",
            "(on \"a\"\n  (-> payload\n      (squelch)\n      (publish! \"b\")))",
        ),
    ] {
        editor.write(&rules, &wrong.replace('‸', ""));
        assert_eq!(editor.diagnostics(&rules), [diagnostic]);
        let actions = editor.ask("codeAction", &rules, wrong);
        assert_eq!(editor.edited(&rules, actions[0]["edit"]["changes"][&rules].as_array().unwrap()), right);
        editor.write(&rules, right);
        assert_eq!(editor.diagnostics(&rules), NONE);
    }
    editor.write(&rules, "(on \"a\" 1)");
    assert_eq!(editor.diagnostics(&rules), ["2 (on \"a\" 1): rule 0 publishes nothing"]);
    editor.close(&rules);
    assert_eq!(editor.diagnostics(&rules), NONE);
}

#[test]
fn hover_shows_the_inferred_type_and_the_reference() {
    let (mut editor, rules, program, scratch) = start();
    let yaml = uri(&scratch.path("rules.yml"));
    #[rustfmt::skip]
    let cases: [(&str, &str, &[&str]); 12] = [
        (&rules, "(on \"😀\" (-> payload-float (dead‸band 1) (publish! \"b\")))", &["Gives `number or nil`", "(deadband ", "; given:"]),
        (&rules, "(on \"a\" (let [‸p (str payload)] (publish! \"b\" p)))", &["`p`: `text`"]),
        (&rules, "(on \"a\" (publish! \"b\" (e‸ma 3 payload-float)))", &["(ema N X)", "exponential"]),
        (&rules, "(on \"a\" :ke‸y subject (count!))", &["State and timers"]),
        (&rules, "(on \"a\" (publish! \"b\" (ro‸und", &["(round "]),
        (&rules, "(include \"lib.edn\") (on \"a\" (publish! \"b\" (tw‸ice 1)))", &["(defn twice [x]", "Twice as much."]),
        (&rules, "(on \"a\" (smeltr! \"b\" \"s = \\\"é\\\"; n = s.length(); m = ‸n;\"))", &["`n`: `i64`"]),
        (&program, "x = 'a,b'.spl‸it(',');", &["Gives `array<str>`", "split("]),
        (&program, "src: {ip: str}; x = s‸rc.ip;", &["`src`: `{ip: str}`"]),
        (&program, "x = [1.5].map(it‸em => item);", &["`item`: `f64`"]),
        (&program, "import 'lib.smeltr'; x = ha‸lf(1);", &["function half(x: f64): f64", "Half as much."]),
        (&yaml, "on:\n  - sub: a\n    form: [publish!, b, [ro‸und, 1, payload-float]]\n", &["Gives `number`", "(round "]),
    ];
    for (uri, text, expected) in cases {
        let hover = editor.ask("hover", uri, text);
        let shown = hover["contents"]["value"].as_str().unwrap_or_default();
        assert!(expected.iter().all(|part| shown.contains(part)), "{text} shows {shown}");
    }
    assert_eq!(editor.ask("hover", &rules, "; pay‸load"), Value::Null);
}

#[test]
fn completion_offers_what_can_stand_there() {
    let (mut editor, rules, program, _scratch) = start();
    #[rustfmt::skip]
    let cases: [(&str, &str, &[&str], &str); 29] = [
        (&rules, "(‸", &["on", "lvc"], "publish!"),
        (&rules, "(include \"lib.edn\")\n(on \"a\" (mov‸", &["moving-avg", "twice", "ema", "->"], "payload"),
        (&rules, "(on \"a\" :‸", &[":key", ":time"], "payload"),
        (&rules, "(on \"a\" (publish! \"b\" :‸))", &[":dp"], ":key"),
        (&rules, "(def n 1)\n(on \"a\" (let [price (+ 1 2) size 2] (+ pr‸", &["price", "size", "n", "payload-float"], "round"),
        (&rules, "(on \"a\" (do (let [gone 1] gone) ‸))", &["subject"], "gone"),
        (&rules, "(on \"a\" (publish! \"pay‸\" 1))", &[], "payload"),
        (&rules, "(on \"a\" (smeltr! \"b\" \"price: f64; x = pr‸\"))", &["price", "parseInt", "kv", "let"], "payload"),
        (&rules, "(on \"a\" (smeltr! \"b\" :input \"text\" \"x = par‸", &["parseInt"], "payload"),
        (&program, "src: {at: {ip: str}}; src.at.zone = 1; x = src.at.‸", &["ip", "zone", "keys"], "let"),
        (&program, "function f(inner) { inner } let outer = 1; x = ‸", &["outer", "f"], "inner"),
        (&rules, "(on \"a\" (window! :‸))", &[":ms", ":every", ":gap-ms", ":until", ":offset-ms"], ":key"),
        (&rules, "(on \"a\" (window! :every :‸))", &[":day", ":month"], ":ms"),
        (&rules, "(on \"a\" (smeltr :‸))", &[":input", ":encoding"], ":key"),
        (&rules, "(on \"a\" (smeltr! \"s\" :‸))", &[":exceptions", ":dead-letter"], ":key"),
        (&rules, "(on \"a\" (across :‸))", &[":sum", ":count", ":max-age-ms"], ":key"),
        (&rules, "(on \"a\" :time-unit :‸)", &[":s", ":ms", ":us", ":ns"], ":key"),
        (&rules, "(import :‸)", &[":servers", ":streams", ":strip-tokens", ":tls-ca"], ":consumer"),
        (&rules, "(import :streams [[:‸]])", &[":servers", ":consumer", ":catch-up"], ":streams"),
        (&rules, "(export :‸)", &[":export", ":spool", ":creds"], ":bucket"),
        (&rules, "(standby :‸)", &[":bucket", ":lease-ms", ":servers"], ":spool"),
        (&program, "let s = \"a\"; x = s.‸", &["parseInt", "toString"], "abs"),
        (&program, "n: i64; x = n.‸", &["abs", "clamp"], "parseInt"),
        (&program, "x = 1; // par‸", &[], "parseInt"),
        (&program, r#"x = "a\"b"; y = par‸"#, &["parseInt"], "payload"),
        (&program, "x = `it's http://${par‸", &["parseInt"], "payload"),
        (&program, "x = `par‸", &[], "parseInt"),
        (&rules, r#"(on "a" (smeltr! "b" "x = \"a\"; y = par‸"))"#, &["parseInt"], "payload"),
        (&rules, r#"(on "a" (smeltr! "b" "x = \"par‸\";"))"#, &[], "parseInt"),
    ];
    for (uri, text, expected, unexpected) in cases {
        let list = editor.ask("completion", uri, text);
        let labels: Vec<_> =
            list["items"].as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap()).collect();
        assert!(
            expected.iter().all(|label| labels.contains(label)) && !labels.contains(&unexpected),
            "{text}: {labels:?}"
        );
    }
    let list = editor.ask("completion", &rules, "(on \"😀\" (moving-a‸))");
    let item = list["items"].as_array().unwrap().iter().find(|item| item["label"] == "moving-avg").unwrap();
    assert_eq!(editor.edited(&rules, &[item["textEdit"].clone()]), "(on \"😀\" (moving-avg))");
}

#[test]
fn definitions_are_found_across_include_and_import() {
    let (mut editor, rules, program, scratch) = start();
    for (from, text, file, line, name) in [
        (&rules, "(include \"lib.edn\") (on \"a\" (-> 1 tw‸ice))", "lib.edn", 1, "twice"),
        (&rules, "(include \"li‸b.edn\")", "lib.edn", 0, ""),
        (&rules, "(def x 1)\n(on \"a\" (let [x 2]\n(let [x 3] 1) ‸x))", "rules.edn", 1, "x"),
        (&rules, "(on \"a\" (smeltr \"import 'lib.smeltr'; 4.0.ha‸lf()\"))", "lib.smeltr", 1, "half"),
        (&program, "import 'li‸b.smeltr';", "lib.smeltr", 0, ""),
        (&program, "n: i64;\nfunction f(n) {\n‸n }", "program.smeltr", 1, "n"),
        (&program, "a.b = 1;\na.b = 2;\nc = a.‸b;", "program.smeltr", 0, "b"),
    ] {
        let found = editor.ask("definition", from, text);
        let target = fs::read_to_string(scratch.path(file)).unwrap_or(text.replace('‸', ""));
        assert_eq!(found["uri"], uri(&scratch.path(file)), "{text}");
        assert_eq!(
            (&found["range"]["start"]["line"], excerpt(&target, &found["range"])),
            (&json!(line), name),
            "{text}"
        );
    }
}

#[test]
fn formatting_edits_the_buffer_unless_it_has_syntax_errors() {
    let (mut editor, rules, program, _scratch) = start();
    for (uri, text, expected) in [
        (&rules, "‸; 😀\r\n(on \"a\"\r\n(count! ))", "; 😀\r\n(on \"a\"\r\n  (count!))\r\n"),
        (&program, "‸\n\nx=1;\ny = 2;\n\n\nz='😀' ;", "x = 1;\ny = 2;\n\nz = '😀';\n"),
    ] {
        let edits = editor.ask("formatting", uri, text);
        assert_eq!(editor.edited(uri, edits.as_array().unwrap()), expected);
    }
    assert_eq!(editor.ask("formatting", &rules, "‸(on  \"a\""), Value::Null);
}

#[test]
fn unsaved_buffers_stand_in_for_the_files_that_others_use() {
    let (mut editor, rules, program, scratch) = start();
    let (new, library) = (uri(&scratch.path("new.edn")), uri(&scratch.path("lib.smeltr")));
    editor.write(&new, "(def n 1)");
    editor.write(&rules, "(include \"new.edn\") (on \"a\" (publish! \"b\" n))");
    assert_eq!(editor.diagnostics(&rules), NONE);
    editor.write(&new, "\n(def n nowhere)");
    assert_eq!(editor.diagnostics(&rules), ["1 (include \"new.edn\"): new.edn:2: unknown symbol `nowhere`"]);

    editor.write(&library, "function third(x) { x / 3 }");
    editor.write(&program, "import 'lib.smeltr'; x = third(1);");
    assert_eq!(editor.diagnostics(&program), NONE);
    editor.close(&library);
    assert_eq!(editor.diagnostics(&program), ["1 third: unknown function `third`"]);
}

#[test]
fn a_program_is_checked_as_the_rule_that_uses_it_would() {
    let (mut editor, _, program, scratch) = start();
    let code = "row = lookup('t', 'a', {column: 'k', fields: {v: 'vlaue'}}); publish('b', row.v);";
    editor.write(&program, code);
    assert_eq!(editor.diagnostics(&program), ["4 't': this was not checked: there is no table named `t`"]);
    let _scratch = scratch
        .and("t.csv", "k,value\na,1\n")
        .and("rules.edn", r#"(table "t" "t.csv") (on "a" (smeltr! "b" (file "program.smeltr")))"#);
    editor.write(&program, code);
    let found = editor.diagnostics(&program);
    assert!(matches!(&found[..], [only] if only.starts_with("1 'vlaue'")), "{found:?}");
}

#[test]
fn no_example_has_an_error_even_if_it_is_a_library() {
    let (mut editor, mut opened) = (Editor::start(), 0);
    for folder in ["", "lib", "binary", "native", "gateway"] {
        for entry in
            fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(folder)).unwrap()
        {
            let path = entry.unwrap().path();
            if path
                .extension()
                .is_some_and(|name| ["edn", "smeltr", "yml", "json"].contains(&name.to_str().unwrap()))
            {
                editor.write(&uri(&path), &fs::read_to_string(&path).unwrap());
                let found = editor.diagnostics(&uri(&path));
                assert!(found.iter().all(|each| !each.starts_with("1 ")), "{}: {found:?}", path.display());
                editor.close(&uri(&path));
                opened += 1;
            }
        }
    }
    assert!(opened > 15);
}

#[test]
fn a_variable_that_is_not_set_is_a_hint_and_hides_no_lint() {
    let (mut editor, rules, _, _scratch) = start();
    let link = r#"(export :servers "a:1" :export "a" :user "u" :password (env "JACKFIELD_UNSET"))"#;
    editor.write(&rules, &format!(r#"{link} (on "a" payload)"#));
    let found = editor.diagnostics(&rules);
    let has =
        |start: &str, part: &str| found.iter().any(|each| each.starts_with(start) && each.contains(part));
    assert!(found.len() == 2 && has("4 ", "not set") && has("2 ", "publishes nothing"), "{found:?}");
    editor.write(&rules, r#"(def to (env "JACKFIELD_UNSET")) (on "a" (publish! to payload))"#);
    assert!(matches!(&editor.diagnostics(&rules)[..], [only] if only.starts_with("4 ")));
}

#[test]
fn no_library_is_loaded() {
    let (mut editor, rules, _, scratch) = start();
    let mark = scratch.path("loaded");
    let source = format!(
        "#include <stdio.h>\n__attribute__((constructor)) static void mark(void) {{ fclose(fopen({mark:?}, \"w\")); }}
        double one(void) {{ return 1; }}"
    );
    scratch.build_library("one.so", &source, &[]);
    let text = "(extern one :library \"one.so\" :args [] :returns :f64) (def x (one)) (on \"a\" (publish! \"b\" (one 1)))";
    editor.write(&rules, text);
    let found = editor.diagnostics(&rules);
    assert!(
        matches!(&found[..], [call, form] if call.starts_with("1 (one 1)") && form.starts_with("4 (extern")),
        "{found:?}"
    );
    assert!(!mark.exists());
    let scratch = scratch.and("rules.edn", text);
    scratch.run(&["check", "--allow-native", "rules.edn"], "");
    assert!(mark.exists(), "the library leaves no mark, so this shows nothing");
}

#[test]
fn the_deepest_program_is_checked_and_formatted() {
    let (mut editor, _, program, _scratch) = start();
    let text = format!("x = {}1{}{} + y();", "(".repeat(200), ")".repeat(200), "+1".repeat(900));
    editor.write(&program, &text);
    assert_eq!(editor.diagnostics(&program), ["1 y: unknown function `y`"]);
    assert!(editor.ask("formatting", &program, &format!("‸{text}")).is_array());
}

#[test]
#[cfg(target_os = "linux")]
fn a_check_that_hangs_or_dies_costs_only_its_own_result() {
    let (mut editor, rules, _, scratch) = start();
    // Reading a pipe that nobody writes to never ends.
    assert!(std::process::Command::new("mkfifo").arg(scratch.path("pipe")).status().unwrap().success());
    let hover = editor.ask("hover", &rules, "(include \"pipe\") (on \"a\" (cou‸nt!))");
    assert!(hover["contents"]["value"].as_str().unwrap().contains("(count! "));

    let threads = fs::read_dir(format!("/proc/{}/task", editor.server.id())).unwrap();
    let children: String =
        threads.filter_map(|task| fs::read_to_string(task.ok()?.path().join("children")).ok()).collect();
    let check = rustix::process::Pid::from_raw(children.trim().parse().expect("one check runs")).unwrap();
    rustix::process::kill_process(check, crate::support::Signal::KILL).unwrap();
    assert!(editor.diagnostics(&rules)[0].contains("the check crashed"));

    editor.write(&rules, "(include \"pipe\")");
    editor.write(&rules, "(lvc \"a\")");
    assert_eq!(editor.diagnostics(&rules), NONE);
}
