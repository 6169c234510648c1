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

#[test]
fn rows_from_joined_files_all_count_and_a_bare_cr_is_named() {
    let (files, rows) =
        (Scratch::with("rules.edn", r#"(on "a" (count!))"#), "\u{feff}a|1\n \t\n\u{feff}a|2\n");
    assert_eq!(
        files.run(&["soundcheck", "--label", "rules.edn"], rows).emissions(),
        "a.count|1\na.count|2\n"
    );
    let server = Server::start(&[]);
    let (mut subscriber, publish) = (server.raw("SUB a 1\r\n"), ["pub", "-s", &server.address]);
    assert_eq!(files.run(&publish, rows).status, Some(0));
    assert!(files.run(&publish, "a|3\ra|4\r").stderr.contains("bare CR"));
    assert_eq!(subscriber.ask(""), "MSG a 1 1\r\n1\r\nMSG a 1 1\r\n2\r\n");
}

#[test]
fn a_spreadsheets_booleans_are_read_and_a_title_is_not_taken_for_the_header() {
    let look_up = |table: &str, fields: &str| {
        let program =
            format!("k: str; on: bool; Object.assign($, lookup('t', k, {{column: 'k', fields: {fields}}}));");
        let files = Scratch::with("program.smeltr", program).and("t.csv", table);
        files.run(&["smeltr", "program.smeltr", "--table", "t=t.csv"], r#"{"k":"a"}"#)
    };
    assert_eq!(look_up("K;On\na;TRUE\n", "{on: 'on'}").stdout, "{\"k\":\"a\",\"on\":true}\n");
    assert!(look_up("K\nk;on\na;1\n", "{same: 'k'}").stderr.contains("line 1 or line 2 could be the header"));
}
