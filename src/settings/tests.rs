use std::time::Duration;

use clap::Parser;

use super::{Flags, Settings};
use crate::broker::Login;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    flags: Flags,
}

/// Loads the first of `files` as the configuration.
fn load_files(files: &[(&str, &str)], flags: &[&str]) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let path = folder.path().join(files[0].0);
    let command = Command::parse_from([&["jackfield", "-c", path.to_str().unwrap()], flags].concat());
    let environment = |name: &str| match name {
        "PORT" => Some("4300".into()),
        "PHRASE" => Some("with, punctuation }".into()),
        "EMPTY" => Some(String::new()),
        "ITSELF" => Some("$ITSELF".into()),
        "SITES" => Some(r#"["http://a", "http://b"]"#.into()),
        _ => None,
    };
    Settings::load(&command.flags, &environment, &mut Vec::new()).map_err(|rejected| rejected.to_string())
}

#[track_caller]
fn load(text: &str) -> Settings {
    load_files(&[("a.conf", text)], &[]).unwrap()
}

#[track_caller]
fn refusal(text: &str) -> String {
    load_files(&[("a.conf", text)], &[]).err().unwrap_or_else(|| panic!("{text:?} loaded"))
}

#[test]
fn every_spelling_of_a_setting_means_the_same() {
    for text in [
        "host: example\nport: 4300",
        "\u{feff}# note\r\nHOST = 'example' // note\r\n\r\nPort 4300\r\n",
        "listen: example:4300,",
        "net \"ex\\x61mple\"; port: $PORT",
        "{\n \"host\": \"example\",\n \"port\": 4300\n}\n",
        "NUMBER: 4300\nport: 1\nport: $NUMBER\nhost:example",
    ] {
        assert_eq!(load(text).fixed.clients.to_string(), "example:4300", "{text:?}");
    }
    assert_eq!(load("").fixed.clients.to_string(), "127.0.0.1:4222");
}

#[test]
fn sizes_and_times_take_units() {
    let sizes =
        [("2k", 2000), ("2KB", 2048), ("2Ki", 2048), ("3M", 3_000_000), ("3MiB", 3 << 20), ("0", 1 << 20)];
    for (text, bytes) in sizes {
        assert_eq!(load(&format!("max_payload: {text}")).broker.max_payload, bytes);
    }
    for (text, millis) in
        [("5", 5000), ("0.25", 250), ("\"1m30s\"", 90_000), ("'1.5h'", 5_400_000), ("20ms", 20)]
    {
        assert_eq!(load(&format!("ping_interval: {text}")).broker.ping_interval_ms, millis);
    }
    assert_eq!(load("lame_duck_duration: \"30s\"").lame_duck.duration, Duration::from_secs(30));
}

#[test]
fn variables_come_from_the_nearest_block_and_then_the_environment() {
    let settings = load(
        "NAME: outer\nserver_name: $NAME\nauthorization { NAME: inner, user: $NAME, password: $PHRASE }\n\
         websocket { port: $PORT, no_tls: true, allowed_origins: $SITES }",
    );
    assert_eq!(settings.fixed.name.unwrap(), "outer");
    assert!(matches!(&settings.logins.users[0].login, Login::Password { name, .. } if name == "inner"));
    assert_eq!(settings.websocket.allowed_origins.len(), 2);
    assert_eq!(load("server_name: $PHRASE").fixed.name.unwrap(), "with, punctuation }");
    assert_eq!(load("server_name: $ITSELF").fixed.name.unwrap(), "$ITSELF");
}

#[test]
fn includes_are_relative_to_their_file_and_may_not_loop() {
    let files = [
        ("a.conf", "include sub/b.conf\nport: $P"),
        ("sub/b.conf", "include './c.conf'"),
        ("sub/c.conf", "P: 7"),
    ];
    assert_eq!(load_files(&files, &[]).unwrap().fixed.clients.port, 7);
    let looped = load_files(&[("a.conf", "include b.conf"), ("b.conf", "include ./a.conf")], &[]);
    assert!(looped.err().unwrap().contains("a.conf includes itself"));
}

#[test]
fn flags_override_the_file() {
    let file = [("a.conf", "port: 1, server_name: file, http: 8222, authorization { token: t }")];
    let settings = load_files(&file, &["-p", "2", "-m", "0", "--user", "u", "--pass", "p"]).unwrap();
    assert_eq!((settings.fixed.clients.port, settings.fixed.name.as_deref()), (2, Some("file")));
    assert_eq!(
        (settings.fixed.monitor, settings.logins.token.is_none(), settings.logins.users.len()),
        (None, true, 1)
    );
}

#[test]
fn http_data_may_not_go_around_client_certificates() {
    for logins in ["", "authorization { users: [{user: a}] }, no_auth_user: a"] {
        let refusal = load_files(&[("a.conf", logins)], &["--tlsverify", "--http-port", "0"]).err().unwrap();
        assert!(refusal.contains("--http-port is plain HTTP"), "{refusal}");
    }
}

#[test]
fn each_mistake_is_named() {
    for (text, expected) in [
        ("prot: 1", "did you mean `port`?"),
        ("port: 70000", "a number from -1 to 65535"),
        ("port: \"1\"", "without quotes"),
        ("port:", "has no value"),
        ("authorization {\n token:\n timeout: 2\n}", "has no value"),
        ("authorization {\n token =\n}", "has no value"),
        ("tls {}", "needs a certificate"),
        ("tls { verify: true }, allow_non_tls: true", "needs a certificate"),
        ("ocsp {}", "does not serve `ocsp`"),
        ("https_port: -1", "does not serve `https_port`"),
        ("authorization { auth_callout {} }", "does not serve `auth_callout`"),
        ("port: 1 host: a", "a.conf:1:9"),
        ("port: $NOWHERE", "`NOWHERE` has no value"),
        ("authorization { user: a, password: $EMPTY }", "`EMPTY` has no value"),
        (
            "tls { verify_and_map: true }, websocket { port: 1, no_tls: true }, authorization { user: a }",
            "in both `tls` blocks",
        ),
        ("max_payload: 1.5MB", "a whole number"),
        ("max_payload: 99999999E", "a whole number"),
        ("max_payload: 65MB", "cannot be above `max_pending`"),
        ("tls {\n", "never closed"),
        ("server_name: \"a", "never closed"),
        ("include nowhere.conf", "cannot read"),
        (&"a {".repeat(10_000), "nest at most"),
        ("jetstream { store_dir: x }", "does not serve `jetstream`"),
        ("Cluster { port: 1 }", "bridge"),
        ("tls { cert_file: c }", "needs a certificate and its key"),
        ("websocket { port: 1 }", "no_tls"),
        ("authorization { password: p }", "needs a user"),
        ("authorization { token: '' }", "empty"),
        ("authorization { users: [] }", "no users"),
        ("authorization { users: [{password: p}] }", "needs a name"),
        ("mappings { a: [{dest: b}] }", "`weight`"),
    ] {
        let refusal = refusal(text);
        assert!(refusal.contains(expected), "{text:.40}: {refusal}");
    }
}

#[test]
fn settings_that_contradict_each_other_are_pointed_at() {
    for text in [
        "authorization {\n  pass: hunter2 }",
        "authorization { users: [{user: a, password: hunter2}]\n  user: b }",
        "authorization {\n  token: '' }",
        "authorization {\n  permissions { publish: a } }",
        "\n  authorization { users: [{user: a, password: hunter2}, {user: a}] }",
        "authorization { user: a, password: hunter2 }\n  no_auth_user: b",
        "\n  tls { cert_file: c }",
        "websocket { port: 1\n  tls { key_file: k } }",
        "\n  max_payload: 65MB",
        "\n  max_pending: 1KB",
        "\n  lame_duck_duration: 5s",
    ] {
        let refusal = refusal(text);
        assert!(refusal.contains("a.conf:2:3") && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn what_differs_from_nats_server_draws_a_warning_and_what_is_off_draws_none() {
    for (text, expected) in [
        ("max_connections: 0", "2.15 refuses them all"),
        ("max_conn: -1", "2.15 refuses them all"),
        ("write_timeout: close", "only if it reads nothing"),
        ("feature_flags { a: true }", "no effect"),
        ("authorization { password: hunter2, users: [{user: a}] }", "only `users` can log in"),
        ("port: 1 }", "closes nothing"),
    ] {
        let warnings = load(text).warnings;
        assert!(warnings.contains(expected) && warnings.contains("a.conf:1:"), "{text}: {warnings}");
        assert!(!warnings.contains("hunter2"), "{warnings}");
    }
    assert!(load("max_connections: 0").broker.max_connections > 0);
    let off =
        "max_connections: 1, write_timeout: retry, no_system: false, cluster {}, jetstream { enabled: no }";
    assert_eq!(load(off).warnings, "");
}

#[test]
fn a_variable_named_as_a_password_adds_no_login() {
    let settings = load("authorization { PASS: p, users: [{user: a, password: $PASS}] }");
    assert!(
        matches!(&settings.logins.users[..], [only] if matches!(&only.login, Login::Password { name, .. } if name == "a"))
    );
    assert_eq!(settings.warnings, "");
}

#[test]
fn a_comment_ends_a_number_and_no_other_word() {
    assert_eq!(load("host: 10.0.0.1# inside").fixed.clients.host, "10.0.0.1");
    assert_eq!(load("server_name: 1.5#a").fixed.name.unwrap(), "1.5#a");
    assert_eq!(load("server_name: '', host: ''").fixed, load("").fixed);
}

#[test]
fn no_error_shows_a_secret() {
    for text in [
        "authorization { usr: a, password: hunter2 }",
        "authorization { user: a, pasword: hunter2 }",
        "authorization { user: a, password: my hunter2 }",
        "authorization { user: a, password: \"hunter2 }",
        "authorization { user: a, password: \"hunter2\\q\" }",
        "authorization { user: a, password: $hunter2 }",
        "authorization { user: a, password: [hunter2] }",
        "authorization { users: [{nkey: SUhunter2}] }",
        "authorization { users: [{password: hunter2}] }",
        "authorization { token: hunter2, timeout: soon } # was hunter2",
        "UNUSED: hunter2",
        "cluster { routes: [nats://a:hunter2@b:6222] }",
    ] {
        let refusal = refusal(text);
        assert!(refusal.contains("a.conf:1:") && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn no_text_makes_the_reader_panic() {
    let pieces = [
        "port",
        "tls",
        "authorization",
        "users",
        "mappings",
        "include",
        "$PORT",
        "$",
        "é",
        "1",
        "1é",
        "\"",
        "'",
        "\\",
        "\\x",
        "{",
        "}",
        "[",
        "]",
        "(",
        "\n)",
        ":",
        "=",
        ",",
        ";",
        " ",
        "\n",
        "\r",
        "#",
        "//",
    ];
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..2000 {
        let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        if let Err(refusal) = load_files(&[("a.conf", &text)], &[]) {
            assert!(refusal.lines().any(|line| line.starts_with("error: ")), "{text:?}: {refusal}");
        }
    }
}
