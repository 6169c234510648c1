//! Configuration files and flags, side by side with nats-server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::support::{CERTIFICATES, Finished, PATIENCE, Process, Program, Site, run};

const VALID: &[&str] = &[
    "",
    "port 4222; host = localhost, # comment\n// comment\n",
    "{\"port\": 4222, \"debug\": true}",
    "Listen: :4222\r\nMAX_PAYLOAD: 2mib\r\nmax_pending: 1G\r\n",
    "N: 1\nmax_subs: $N\nmax_conn: -1\nping_interval: \"1m30s\"\nwrite_deadline: 10s\nping_max: 3",
    "include ./included.conf\nport: $INCLUDED",
    "server_name: $FROM_ENVIRONMENT",
    "server_name: (\nlong\n)\n",
    "debug: yes, trace: off, logtime: false, log_file: \"a.log\", logfile_size_limit: 1MB, pid_file: a.pid",
    "max_payload: -1",
    "jetstream: disabled\nstore_dir: \"/tmp\"",
    "http: \"localhost:8222\"\nlame_duck_duration: \"40s\"\nlame_duck_grace_period: \"5s\"",
    "authorization\n{\n user: a\n password: 'b'\n timeout: 0.5\n}",
    "authorization { R = {pub: a, sub: [\"b q\", \"c.>\"]}, default_permissions: $R, users = [{user: a, pass: b}\n{user: c}] }",
    "authorization { users: [{user: a, permissions: {publish: {allow: \"a.*\", deny: [a.b]}, allow_responses: {max: 2, expires: \"1m\"}}}] }\nno_auth_user: a",
    "tls { CERTIFICATES, verify: true, cipher_suites: [TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384], curve_preferences: [X25519] }",
    "websocket { port: 8080, tls { CERTIFICATES }, compression: true, same_origin: true }",
    "mappings { a: b, \"c.*\": \"d.$1\", e: [{dest: f, weight: 50%}, {destination: g, weight: 40}] }",
];

const INVALID: &[&str] = &[
    "prot: 4222",
    "UNUSED: 1",
    "port: $NOT_DEFINED_ANYWHERE",
    "port: \"4222\"",
    "port:\n4222",
    "port: 1 host: a",
    "listen: localhost",
    "debug: \"true\"",
    "max_payload: 1.5MB",
    "max_payload: 3GB\nmax_pending: 4GB",
    "ping_interval: \"soon\"",
    "server_name: \"a\\q\"",
    "include nowhere.conf",
    "authorization { token: a, user: b, password: c }",
    "authorization { user: a, password: b, users: [{user: c, password: d}] }",
    "authorization { users: [{user: a, password: b}, {user: a, password: c}] }",
    "authorization { users: [{nkey: UNOTAKEY}] }",
    "authorization { users: [{user: a, permissions: {publish: \"a..b\"}}] }",
    "authorization { users: [{user: a, permissions: {publsh: a}}] }",
    "tls { cert_file: server.pem }",
    "tls { cert_file: nowhere.pem, key_file: server.key }",
    "tls { cert_file: server.pem, key_file: alice.key }",
    "tls { cert_file: server.key, key_file: server.pem }",
    "tls { CERTIFICATES, cipher_suites: [NONSENSE] }",
    "mappings { a: [{dest: b}] }",
    "mappings { a: [{dest: b, weight: 60}, {dest: c, weight: 60}] }",
    "mappings { \"a.*\": \"b.{{wildcard(2)}}\" }",
];

fn test_config(site: &Site, program: Program, config: &str) -> Finished {
    site.write("included.conf", "INCLUDED: 4222");
    site.write("server.conf", &config.replace("CERTIFICATES", CERTIFICATES));
    Process::spawn(site.command(program, &["-t", "-c", "server.conf"]).env("FROM_ENVIRONMENT", "name"))
        .finish()
}

fn check_acceptance(program: Program) {
    let site = Site::new();
    for (configs, status) in [(VALID, 0), (INVALID, 1)] {
        for config in configs {
            let finished = test_config(&site, program, config);
            assert_eq!(finished.status, Some(status), "{config}\n{}", finished.stderr);
        }
    }
}

#[test]
fn files_are_accepted_and_refused() {
    check_acceptance(Program::Jackfield);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_server_accepts_and_refuses_the_same_files() {
    check_acceptance(Program::NatsServer);
}

#[test]
fn the_manuals_examples_load() {
    let site = Site::new();
    let examples = [include_str!("../../docs/configuration.md"), include_str!("../../docs/operations.md")]
        .into_iter()
        .flat_map(|page| page.split("```conf\n").skip(1));
    let checked =
        examples.map(|example| test_config(&site, Program::Jackfield, example.split("```").next().unwrap()));
    let outcomes: Vec<_> = checked.map(|finished| (finished.status, finished.stderr)).collect();
    assert!(
        !outcomes.is_empty() && outcomes.iter().all(|outcome| *outcome == (Some(0), String::new())),
        "{outcomes:?}"
    );
}

#[test]
fn what_is_not_served_is_refused_by_name() {
    let site = Site::new();
    let points_to_bridge = |finished: Finished, name: &str| {
        let Finished { status, stderr, .. } = finished;
        assert!(status == Some(1) && stderr.contains(name) && stderr.contains("bridge"), "{stderr}");
    };
    for name in ["jetstream", "cluster", "gateway", "leafnodes", "accounts", "operator", "mqtt"] {
        points_to_bridge(test_config(&site, Program::Jackfield, &format!("{name} {{}}")), name);
    }
    for flags in [
        &["-js"][..],
        &["--jetstream"],
        &["--cluster", "nats://127.0.0.1:1"],
        &["-routes=nats://127.0.0.1:1"],
    ] {
        points_to_bridge(run(&[flags, &["-p", "0"]].concat(), ""), flags[0].split('=').next().unwrap());
    }
}

#[test]
fn a_misspelt_flag_is_bad_usage_and_its_value_is_not_shown() {
    for flag in ["-nmae=hunter2", "-password=hunter2", "-tlsverfy"] {
        let finished = run(&[flag], "");
        assert!(finished.status == Some(2) && !finished.stderr.contains("hunter2"), "{finished:?}");
    }
}

/// What a server says to `input` after its INFO, up to its PONG or its close.
fn transcript(program: Program, config: &str, input: &str) -> String {
    let (server, _) = Site::new().start(program, config, &[]);
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(input.as_bytes()).unwrap();
    let lines = BufReader::new(stream).lines().map_while(Result::ok).skip(1);
    lines.filter(|line| line != "PING").take_while(|line| line != "PONG").map(|line| line + "\n").collect()
}

#[track_caller]
fn compare(config: &str, input: &str) {
    let [ours, theirs] =
        [Program::Jackfield, Program::NatsServer].map(|program| transcript(program, config, input));
    assert!(!theirs.is_empty(), "{config}");
    assert_eq!(ours, theirs, "{config}");
}

#[test]
#[ignore = "needs nats-server"]
fn mappings_give_nats_servers_subjects() {
    let config = r#"mappings {
        "one.*": "part.{{partition(7,1)}}.{{wildcard(1)}}"
        "two.*.*": "pair.{{ Partition(16, 2, 1) }}.$2.$1"
        "tail.*.>": "moved.{{wildcard(1)}}.>"
        "whole.*": [{destination: "all.$1", weight: 100%}, {destination: "none.$1", weight: 0%}]
    }"#;
    let subjects = |key| {
        [format!("one.K{key}"), format!("two.é{key}.x"), format!("tail.{key}.a.b"), format!("whole.{key}")]
    };
    let publishes: String =
        (0..200).flat_map(subjects).map(|subject| format!("PUB {subject} 0\r\n\r\n")).collect();
    compare(config, &format!("CONNECT {{\"verbose\":false}}\r\nSUB > 1\r\n{publishes}PING\r\n"));
}

#[test]
#[ignore = "needs nats-server"]
fn errors_have_nats_servers_texts() {
    let connect = "CONNECT {\"verbose\":false,\"user\":\"a\",\"pass\":\"b\"}\r\n";
    let limited = "authorization { users: [{user: a, password: b, permissions: {
        publish: {deny: \"no.>\"}, subscribe: {allow: [\"ok.>\", \"jobs q\"], deny: ok.secret}}}] }";
    for (config, input) in [
        ("authorization { user: a, password: c }", ""),
        ("max_payload: 4", "PUB a 5\r\n"),
        ("max_control_line: 64", &format!("SUB {} 1\r\n", "a".repeat(80))),
        ("max_subscriptions: 1", "SUB a 1\r\nSUB b 2\r\n"),
        (limited, "PUB no.a 0\r\n\r\nSUB no 1\r\nSUB ok.secret 2\r\nSUB jobs other 3\r\nSUB jobs q 4\r\n"),
        (limited, "SUB ok.* 1\r\nPUB ok.secret 0\r\n\r\nPUB ok.open 0\r\n\r\n"),
    ] {
        compare(config, &format!("{connect}{input}PING\r\n"));
    }
    compare("authorization { token: t }", "PING\r\n");
    compare("authorization { token: t, timeout: 0.2 }", "");
}
