//! Each kind of file gives the same result however an editor saved it.

use std::fs;

use crate::support::{ENGINES, RawClient, Scratch, Server};

type Saving = fn(&str) -> String;

const SAVINGS: [(&str, Saving); 5] = [
    ("a byte-order mark", |text| format!("\u{feff}{text}")),
    ("CRLF", |text| text.replace('\n', "\r\n")),
    ("blank lines", |text| format!("\n\n{}\n", text.replace("\n", "\n\n"))),
    ("no final newline", |text| text.trim_end().into()),
    ("all of those", |text| format!("\u{feff}\r\n{}", text.trim_end().replace('\n', "\r\n\r\n"))),
];

/// Harmless in source, and data elsewhere.
const TRAILING_SPACE: (&str, Saving) = ("trailing space", |text| text.replace('\n', " \t\n"));

fn example(name: &str) -> String {
    fs::read_to_string(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn examples() -> Scratch {
    let names = ["market.edn", "market.rows", "trades.smeltr", "trades.jsonl", "sectors.csv"];
    names.into_iter().fold(Scratch::with("none", ""), |files, name| files.and(name, example(name)))
}

/// `FILE` in `command` stands for the file, which is also tried with its extension in capitals.
fn check(name: &str, text: &str, is_source: bool, command: &str) {
    let run = |name: &str, text: &str| {
        let command = command.replace("FILE", name);
        let files = examples().and(name, text);
        let finished = files.run(&command.split(' ').collect::<Vec<_>>(), &example("market.rows"));
        assert_eq!(finished.status, Some(0), "{command}: {finished:?}");
        let results = finished.stdout.lines().chain(finished.stderr.lines());
        // A line that names the file may have a line number too.
        results.map(|line| if line.contains(name) { "FILE" } else { line }).collect::<Vec<_>>().join("\n")
    };
    let (clean, (stem, extension)) = (run(name, text), name.split_once('.').unwrap());
    assert!(!clean.is_empty(), "{command} shows nothing");
    assert_eq!(run(&format!("{stem}.{}", extension.to_uppercase()), text), clean);
    for (saving, save) in SAVINGS.into_iter().chain(is_source.then_some(TRAILING_SPACE)) {
        assert_eq!(run(name, &save(text)), clean, "{name} with {saving}");
    }
}

#[test]
fn rules_and_rows() {
    for (engine, name) in ENGINES.into_iter().cycle().zip(["market.edn", "market.json", "market.yml"]) {
        check(name, &example(name), true, &format!("soundcheck FILE --clock input --engine {engine}"));
    }
    let play = |rows: &str| examples().run(&["soundcheck", "market.edn", "--clock", "input"], rows).stdout;
    assert!(play(&example("market.rows")).contains("stable"));
    for (saving, save) in SAVINGS {
        assert_eq!(play(&save(&example("market.rows"))), play(&example("market.rows")), "rows with {saving}");
    }
}

#[test]
fn programs_records_and_tables() {
    let command = "smeltr trades.smeltr trades.jsonl --table sectors=sectors.csv";
    for (name, is_source) in [("trades.smeltr", true), ("trades.jsonl", true), ("sectors.csv", false)] {
        check(name, &example(name), is_source, &command.replace(name, "FILE"));
    }
}

#[test]
fn tests() {
    let test =
        "rules: market.edn\ntests:\n- name: one\n  send:\n  - price.A|1\n  expect: [price.A.stable|1.00]\n";
    check("saved.test.yml", test, true, "test .");
}

#[test]
fn configuration() {
    let text = "max_payload: 999\nauthorization {\n  user: a # why\n  password: b\n}\n";
    for (saving, save) in SAVINGS.into_iter().chain([TRAILING_SPACE]) {
        let files = Scratch::with("server.CONF", save(text));
        let server = Server::from_command(&mut files.command(&["-c", "server.CONF", "-p", "-1"]));
        let mut client = RawClient::greeted(&server.address);
        let answer = client.ask("CONNECT {\"user\":\"a\",\"pass\":\"b\"}\r\n");
        assert!(answer == "+OK\r\n" && client.info["max_payload"] == 999, "{answer} with {saving}");
    }
}

#[test]
fn trailing_space_is_data_in_a_payload_and_in_a_line_of_text() {
    let files = Scratch::with("rules.edn", r#"(on "a" (publish! "b" (str-concat payload "$")))"#)
        .and("program.smeltr", "size = length(_raw);");
    assert_eq!(files.run(&["soundcheck", "--label", "rules.edn"], "a|x \r\n").emissions(), "b|x $\n");
    assert!(
        files.run(&["smeltr", "program.smeltr", "--input", "text"], "x \r\n").stdout.contains(r#""size":2"#)
    );
}
