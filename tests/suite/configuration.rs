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
    // Parts that are switched off.
    "jetstream { enabled: false, store_dir: \"/tmp\", max_mem: 1G }",
    "JS: off\njetstream { Enable: $JS }",
    "cluster {}\ngateway {}\nleafnodes {}\nmqtt {}\naccounts {}\nwebsocket {}",
    "cluster { name: c, port: 0, routes: [] }\nleaf { port: 0, remotes: [] }\nmqtt { ack_wait: \"1m\" }",
    "prof_port: 0, https_port: 0, http_port: 0, http_base_path: \"/\", remote_syslog: \"\", syslog: false",
    "ocsp: false, system_account: \"\", no_auth_user: \"\", trusted_keys: [], default_js_domain {}",
    "ocsp { mode: never }",
    "tls { CERTIFICATES, pinned_certs: [], connection_rate_limit: 0, verify_cert_and_check_known_urls: false }",
    "websocket { port: 0, tls {}, jwt_cookie: \"\", authorization {} }",
    "authorization { users: [{user: a, allowed_connection_types: []}] }",
    "tls {}\nallow_non_tls: true",
    "no_system: true, max_connections: 0, logfile_size_limit: -1",
    // Layout.
    "authorization {\n users =\n [\n {user: a, password:\n b}\n ]\n}",
    "authorization { default_permissions:\r\n\r\n { publish:\n a }, users: [{user: a}] }",
    "websocket { no_tls: true, listen:\n localhost:8080 }",
    "host: 127.0.0.1# loopback\nmax_subs: -1// any\nauthorization { timeout: 0.5# seconds\n}",
    "authorization { user: a, password: b }}\nport: 4222\n}\n",
    "{ port: 4222 }\n{ debug: true }\n",
    "include /included.conf\nport: $INCLUDED",
    // Variables that are named as settings are.
    "authorization { PASS: b, users: [{user: a, password: $PASS}] }",
    "authorization { PASSWORD: b, ACCOUNT: a, users: [{user: $ACCOUNT, password: $PASSWORD}] }",
    "mappings { \"a.*\": \"{{split(1,-)}}.{{splitFromLeft(1,2)}}.{{SliceFromRight(1,2)}}\" }",
];

/// nats-server 2.9 does not know these.
const VALID_LATELY: &[&str] = &[
    "write_timeout: retry, feature_flags { js_ack_fc_v2: true }, trace_headers: false, prof_block_rate: 0",
    "write_timeout: close, logfile_max_num: 3, no_fast_producer_stall: true, server_metadata { a: b }",
    "proxy_protocol: false, proxies {}, ocsp_cache: true, default_sentinel: \"\"",
    "tls { CERTIFICATES, ocsp_peer: false, allow_insecure_cipher_suites: true, cert_match_skip_invalid: false }",
    "authorization { proxy_required: false, users: [{user: a, proxy_required: false}] }",
    "websocket { port: 8080, no_tls: true, ping_interval: \"30s\", headers {}, token_cookie: \"\" }",
    "mappings { \"a.*\": \"{{left(1,2)}}.{{Right(1, 2)}}.{{random(3)}}\", b: \"c.{{random(2)}}\" }",
];

const INVALID: &[&str] = &[
    "prot: 4222",
    "UNUSED: 1",
    "port: $NOT_DEFINED_ANYWHERE",
    "port: \"4222\"",
    "port:\n4222",
    "port: 1 host: a",
    "authorization {\n user:\n password: b\n}",
    "write_timeout: sometimes",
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
    let lately = if program == Program::NatsServer { &[] } else { VALID_LATELY };
    for (configs, status) in [(VALID, 0), (lately, 0), (INVALID, 1)] {
        // The newest nats-server starts with an empty file, but its `-t` fails on the warning.
        for config in
            configs.iter().filter(|config| !config.is_empty() || program != Program::NewestNatsServer)
        {
            let finished = test_config(&site, program, config);
            assert_eq!(finished.status, Some(status), "{program:?}: {config}\n{}", finished.stderr);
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
    Program::nats_servers().for_each(check_acceptance);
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
    for config in [
        "jetstream {}",
        "jetstream { enabled: true }",
        "cluster { port: 6222 }",
        "cluster { listen: \"localhost:-1\" }",
        "cluster { routes: [\"nats://localhost:6222\"] }",
        "gateway { name: a, port: 7222 }",
        "accounts { A {} }",
        "operator a.jwt",
    ] {
        points_to_bridge(test_config(&site, Program::Jackfield, config), config.split(' ').next().unwrap());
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
fn flags_that_ask_for_nothing_are_accepted() {
    let site = Site::new();
    site.write("empty.conf", "");
    let flags = ["-t", "-c", "empty.conf", "-ms", "0", "--profile", "0", "--client_advertise", "localhost"];
    let finished = Process::run(&mut site.command(Program::Jackfield, &flags), "");
    assert_eq!(finished.status, Some(0), "{finished:?}");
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
fn compare_with(others: impl IntoIterator<Item = Program>, config: &str, input: &str) {
    let ours = transcript(Program::Jackfield, config, input);
    assert!(!ours.is_empty(), "{config}");
    for other in others {
        assert_eq!(ours, transcript(other, config, input), "{other:?}: {config}\n{input:.200}");
    }
}

#[track_caller]
fn compare(config: &str, input: &str) {
    compare_with(Program::nats_servers(), config, input);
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
fn mappings_cut_tokens_as_nats_servers_do() {
    let check = |others: Vec<Program>, functions: &[&str]| {
        let calls = functions.iter().flat_map(|name| (0..5).map(move |bytes| format!("{name}(1,{bytes})")));
        let calls: Vec<_> = calls.chain(["split(1,-)".into(), "Split(1, bc)".into()]).collect();
        let (mut config, mut publishes) = (String::new(), String::new());
        for (number, call) in calls.iter().enumerate() {
            config += &format!("\"{number}.*\": \"x.{{{{{call}}}}}.y\"\n");
            for token in ["a", "ab", "abc", "abcd", "a-bc--d-", "-abcdefg"] {
                publishes += &format!("PUB {number}.{token} 0\r\n\r\n");
            }
        }
        let input = format!("CONNECT {{\"verbose\":false}}\r\nSUB > 1\r\n{publishes}PING\r\n");
        compare_with(others, &format!("mappings {{\n{config}}}"), &input);
    };
    check(
        Program::nats_servers().collect(),
        &["splitFromLeft", "SplitFromRight", "slicefromleft", "sliceFromRight"],
    );
    check(Program::newest_nats_server().into_iter().collect(), &["left", "Right"]);
}

#[test]
fn a_random_mapping_draws_anew_for_each_message() {
    let input =
        format!("CONNECT {{\"verbose\":false}}\r\nSUB > 1\r\n{}PING\r\n", "PUB a 0\r\n\r\n".repeat(300));
    let received = transcript(Program::Jackfield, r#"mappings { a: "b.{{random(3)}}" }"#, &input);
    let counts = ["b.0", "b.1", "b.2"].map(|subject| received.matches(subject).count());
    assert!(counts.iter().sum::<usize>() == 300 && !counts.contains(&0), "{counts:?}");
}

/// Each CONNECT, and what is said to it and a subscription.
const CONNECTS: &[(&str, &str)] = &[
    (r#"{"USER":"a","Pass":"b"}"#, "+OK\n+OK\n"),
    (r#"{"user":"x","user":"a","pass":"b","verbose":false,"VERBOSE":true,"verbose":null}"#, "+OK\n+OK\n"),
    (r#"{"user":"a","pass":"b","pass":null,"other":[1],"other":{}}"#, "+OK\n+OK\n"),
    (r#"{"user":"a","pass":"b","User":"x"}"#, "-ERR 'Authorization Violation'\n"),
    (r#"{"user":"a","pass":"b","Verbose":"yes"}"#, ""),
];

fn check_connects(program: Program) {
    for (options, expected) in CONNECTS {
        let input = format!("CONNECT {options}\r\nSUB a 1\r\nPING\r\n");
        let answers = transcript(program, "authorization { user: a, password: b }", &input);
        assert_eq!(answers, *expected, "{program:?}: {options}");
    }
}

#[test]
fn connect_takes_keys_in_any_case_and_the_last_of_a_repeated_one() {
    check_connects(Program::Jackfield);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_server_reads_connect_alike() {
    Program::nats_servers().for_each(check_connects);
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
