//! The connection keywords, each against a nats-server that demands it.

use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use super::links::metric;
use super::remote::eventually;
use crate::support::{CERTIFICATES, Program, Server, Site, Web, monitored};

on_each_nats_server!(
    a_link_logs_in_with_a_password_or_a_token,
    a_link_verifies_the_remote_and_shows_its_own_certificate,
    a_link_logs_in_with_a_credentials_file,
    a_link_logs_in_with_a_seed_or_a_file_that_holds_one,
    a_user_who_may_publish_only_some_subjects_has_the_others_counted_as_dropped,
);
on_the_newest_nats_server!(a_link_can_shake_hands_first,);

fn export(site: &Site, remote: &Server, keywords: &str) -> (Server, Web) {
    let keywords = keywords.replace("HOST", &remote.address);
    site.write("rules.edn", &format!(r#"(export {keywords} :export "out.>" :reconnect-wait-ms 5)"#));
    let started = monitored(site.command(Program::Jackfield, &["rules.edn"]).env("SECRET", "hunter2"));
    started.0.raw("PUB out.a 0\r\n\r\n");
    started
}

/// Exports one message with each set of keywords, of which the last is refused for `cause`.
async fn try_keywords(nats: Program, site: &Site, config: &str, keywords: &[&str], cause: &str) {
    let remote = site.start(nats, config, &[]).0;
    let (wrong, right) = keywords.split_last().unwrap();
    for keywords in right {
        let (_server, monitor) = export(site, &remote, keywords);
        eventually(async || metric(&monitor, "export_published_total") == 1).await;
    }
    site.write("rules.edn", &format!("(export {} :max-reconnect 3)", wrong.replace("HOST", &remote.address)));
    let mut process =
        crate::support::Process::spawn(&mut site.command(Program::Jackfield, &["rules.edn", "-p", "-1"]));
    process.wait_for_log("link given up after 3 reconnect(s)");
    process.signal(crate::support::Signal::TERM);
    let log = process.finish().stderr;
    assert!(log.matches("link down").count() == 1 && log.contains(cause) && !log.contains("hunter"), "{log}");
}

async fn a_link_logs_in_with_a_password_or_a_token(nats: Program) {
    let site = Site::new();
    let by_password = [
        r#":servers "HOST" :user "u" :password (env "SECRET")"#,
        r#":servers "nats://u:hunter2@HOST""#,
        r#":servers "nats://u:hunter3@HOST""#,
    ];
    try_keywords(
        nats,
        &site,
        "authorization {user: u, password: hunter2}",
        &by_password,
        "authorization violation",
    )
    .await;
    let by_token = [r#":servers "HOST" :token (env "SECRET")"#, r#":servers "HOST" :token "hunter3""#];
    try_keywords(nats, &site, "authorization {token: hunter2}", &by_token, "authorization violation").await;
}

async fn a_link_verifies_the_remote_and_shows_its_own_certificate(nats: Program) {
    let keywords = [r#":tls-ca "ca.pem""#, ":tls-skip-verify true", r#":tls-ca "other-ca.pem""#]
        .map(|trust| format!(r#":servers "HOST" :tls-cert "alice.pem" :tls-key "alice.key" {trust}"#));
    let (site, config) = (Site::new(), format!("tls {{{CERTIFICATES}, verify: true}}"));
    try_keywords(nats, &site, &config, &keywords.each_ref().map(String::as_str), "certificate").await;
    try_keywords(
        nats,
        &site,
        "",
        &[r#":servers "HOST" :tls true :connect-timeout-ms 500"#],
        "cannot connect",
    )
    .await;
}

async fn a_link_can_shake_hands_first(nats: Program) {
    let config = format!("tls {{{CERTIFICATES}, handshake_first: true}}");
    let keywords = [
        r#":servers "HOST" :tls-ca "ca.pem" :tls-first true"#,
        r#":servers "HOST" :tls-ca "ca.pem" :connect-timeout-ms 100"#,
    ];
    try_keywords(nats, &Site::new(), &config, &keywords, "set `:tls-first true`").await;
}

async fn a_link_logs_in_with_a_seed_or_a_file_that_holds_one(nats: Program) {
    let (site, user) = (Site::new(), KeyPair::new_user());
    let (seed, stranger) = (user.seed().unwrap(), KeyPair::new_user().seed().unwrap());
    site.write(
        "user.nk",
        &format!("-----BEGIN USER NKEY SEED-----\n{seed}\n------END USER NKEY SEED------\n"),
    );
    let config = format!("authorization {{users: [{{nkey: {}}}]}}", user.public_key());
    let keywords = ["user.nk", &seed, &stranger].map(|nkey| format!(r#":servers "HOST" :nkey "{nkey}""#));
    try_keywords(nats, &site, &config, &keywords.each_ref().map(String::as_str), "authorization violation")
        .await;
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let encode = |value: Value| BASE64URL_NOPAD.encode(value.to_string().as_bytes());
    let body = json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims});
    let signed = format!("{}.{}", encode(json!({"typ": "JWT", "alg": "ed25519-nkey"})), encode(body));
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

/// Writes the credentials files `known` and `unknown`, and gives a configuration that admits the first.
pub fn operator_config(site: &Site) -> String {
    let (operator, account) = (KeyPair::new_operator(), KeyPair::new_account());
    site.write("operator.jwt", &jwt(&operator, &operator, json!({"type": "operator", "version": 2})));
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "leaf": -1, "wildcards": true});
    let account_jwt = jwt(&operator, &account, json!({"type": "account", "version": 2, "limits": limits}));
    let user = KeyPair::new_user();
    for (name, issuer) in [("known", &account), ("unknown", &KeyPair::new_account())] {
        let claims = json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1});
        let section =
            |title, text| format!("-----BEGIN {title}-----\r\n{text}\r\n------END {title}------\r\n\r\n");
        let sections = section("NATS USER JWT", jwt(issuer, &user, claims))
            + &section("USER NKEY SEED", user.seed().unwrap());
        site.write(name, &format!("\u{feff}{sections}"));
    }
    format!(
        "operator: \"operator.jwt\"\nresolver: MEMORY\nresolver_preload: {{{}: \"{account_jwt}\"}}",
        account.public_key()
    )
}

async fn a_link_logs_in_with_a_credentials_file(nats: Program) {
    let site = Site::new();
    let config = operator_config(&site);
    let remote = site.start(nats, &config, &[]).0;
    let publish = |creds| {
        let args = ["pub", "-s", &remote.address, "--creds", creds, "a", "1"];
        site.command(Program::Jackfield, &args).output().unwrap().status.code()
    };
    assert_eq!(["known", "unknown"].map(publish), [Some(0), Some(1)]);
    let keywords = [r#":servers "HOST" :creds "known""#, r#":servers "HOST" :creds "unknown""#];
    try_keywords(nats, &site, &config, &keywords, "authorization violation").await;
}

async fn a_user_who_may_publish_only_some_subjects_has_the_others_counted_as_dropped(nats: Program) {
    let (site, config) =
        (Site::new(), r#"authorization {users: [{user: u, password: p, permissions: {publish: "out.a"}}]}"#);
    let remote = site.start(nats, config, &[]).0;
    let (server, monitor) = export(&site, &remote, r#":servers "u:p@HOST""#);
    server.raw("PUB out.b 0\r\n\r\nPUB out.a 0\r\n\r\n");
    eventually(async || metric(&monitor, "export_pending") == 0).await;
    assert_eq!(["export_published_total", "export_dropped_total"].map(|name| metric(&monitor, name)), [2, 1]);

    // More at once than the client library can report.
    server.raw(&(0..2000).map(|n| format!("PUB out.\"{n} 0\r\n\r\n")).collect::<String>());
    eventually(async || metric(&monitor, "export_pending") == 0).await;
    assert_eq!(
        ["export_published_total", "export_dropped_total"].map(|name| metric(&monitor, name)),
        [2, 2001]
    );
    assert!(server.stop().stderr.contains(r#"Permissions Violation for Publish to "out.b""#));
}
