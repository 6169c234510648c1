//! Each way to log in to a hub, and the limits that a hub sets.

use nkeys::KeyPair;

use super::hub::{Hub, listen, publish};
use crate::bridge::logins::operator_config;
use crate::bridge::remote::{next_rows, stop};
use crate::support::{CERTIFICATES, Program, Site};

on_each_nats_server!(
    a_leaf_logs_in_with_a_password,
    a_leaf_logs_in_with_a_credentials_file,
    a_leaf_verifies_the_hub_and_shows_its_own_certificate,
    a_self_signed_hub_is_trusted_only_if_listed_and_rightly_named,
    the_hubs_permissions_and_largest_payload_are_kept_to,
);
on_the_newest_nats_server!(
    a_leaf_logs_in_with_a_token,
    a_leaf_logs_in_with_a_seed,
    a_leaf_can_shake_hands_first,
);

/// Each remote comes with what the leaf's log must then say.
#[track_caller]
fn try_remotes(hub: &Hub, remotes: &[(&str, &str)]) {
    for (remote, outcome) in remotes {
        let mut leaf = hub.launch(Program::Jackfield, remote, "", &[]);
        leaf.server.process.find_in_log(outcome);
        let pages = ["/leafz", "/varz", "/metrics"].map(|path| leaf.monitor.get(path, &[]).text()).concat();
        assert!(!(stop(leaf.server) + &pages).contains("hunter"));
    }
}

const UP: &str = " is up";
const REFUSED: &str = "the hub said: Authorization Violation";

async fn a_leaf_logs_in_with_a_password(nats: Program) {
    let hub = Hub::configured(nats, r#"authorization {user: u, password: "hunter@2"}"#, "");
    let client_port = format!(r#"url: "{}""#, hub.server.address);
    try_remotes(
        &hub,
        &[
            (r#"url: "nats://u:hunter%402@HUB""#, UP),
            (r#"url: "nats://u:hunter3@HUB""#, REFUSED),
            (&client_port, "that is a port for clients"),
            (r#"url: "tls://u:hunter%402@HUB""#, "the hub does not offer it"),
        ],
    );
}

/// 2.9 does not ask a leaf for its token.
async fn a_leaf_logs_in_with_a_token(nats: Program) {
    let hub = Hub::configured(nats, "", "authorization {token: hunter2}");
    try_remotes(&hub, &[(r#"url: "nats://hunter2@HUB""#, UP), (r#"url: "nats://hunter3@HUB""#, REFUSED)]);
}

async fn a_leaf_logs_in_with_a_seed(nats: Program) {
    let users = [(); 2].map(|()| KeyPair::new_user());
    let hub = Hub::configured(nats, &format!("authorization {{nkey: {}}}", users[0].public_key()), "");
    let [known, stranger] = users.map(|user| format!(r#"url: "HUB", nkey: {}"#, user.seed().unwrap()));
    try_remotes(&hub, &[(&known, UP), (&stranger, REFUSED)]);
}

async fn a_leaf_logs_in_with_a_credentials_file(nats: Program) {
    let site = Site::new();
    let config = operator_config(&site);
    let hub = Hub::at(site, nats, "127.0.0.1:-1", "", &config);
    try_remotes(
        &hub,
        &[(r#"url: "HUB", credentials: known"#, UP), (r#"url: "HUB", creds: unknown"#, REFUSED)],
    );
}

async fn a_leaf_verifies_the_hub_and_shows_its_own_certificate(nats: Program) {
    let hub = Hub::configured(nats, &format!("tls {{{CERTIFICATES}, verify: true}}"), "");
    let remote = |trust| {
        format!(r#"url: "HUB", tls {{cert_file: alice.pem, key_file: alice.key, timeout: 30, {trust}}}"#)
    };
    try_remotes(
        &hub,
        &[
            (&remote("insecure: true"), UP),
            (&remote("ca_file: other-ca.pem"), "invalid peer certificate"),
            (r#"url: "HUB", tls {ca_file: ca.pem}"#, "Cannot make a leaf link"),
        ],
    );
    let leaf = hub.launch(Program::Jackfield, &remote("ca_file: ca.pem"), "", &[]);
    let (there, here) = (hub.server.client().await, leaf.server.client().await);
    let (mut echoes, large) = (listen(&there, "a", &here).await, format!("a|{}", "x".repeat(900_000)));
    publish(&here, &[large.as_str(); 20]).await;
    assert!(next_rows(&mut echoes, 20).await.iter().all(|row| *row == large));
}

async fn a_self_signed_hub_is_trusted_only_if_listed_and_rightly_named(nats: Program) {
    let (site, key) = (Site::new(), rcgen::KeyPair::generate().unwrap());
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    site.write("own.pem", &params.self_signed(&key).unwrap().pem());
    site.write("own.key", &key.serialize_pem());
    let hub =
        Hub::at(site, nats, "127.0.0.1:-1", "tls {cert_file: own.pem, key_file: own.key, timeout: 30}", "");
    let by_name =
        format!(r#"url: "{}", tls {{ca_file: own.pem}}"#, hub.address.replace("127.0.0.1", "localhost"));
    try_remotes(
        &hub,
        &[
            (r#"url: "HUB", tls {ca_file: own.pem}"#, UP),
            (r#"url: "HUB", tls {ca_file: ca.pem}"#, "invalid peer certificate"),
            (&by_name, "not valid for name"),
        ],
    );
}

async fn a_leaf_can_shake_hands_first(nats: Program) {
    let hub = Hub::configured(nats, &format!("tls {{{CERTIFICATES}, handshake_first: true}}"), "");
    try_remotes(
        &hub,
        &[
            (r#"url: "HUB", tls {ca_file: ca.pem, handshake_first: true}"#, UP),
            (r#"url: "HUB", tls {ca_file: ca.pem}, first_info_timeout: "50ms""#, "`handshake_first`"),
        ],
    );
}

async fn the_hubs_permissions_and_largest_payload_are_kept_to(nats: Program) {
    let config = r#"max_payload: 1000, no_auth_user: admin
        authorization {users: [{user: admin}, {user: edge, password: p, permissions: {
            publish: {allow: ["up.*", "settle.*"], deny: up.secret}, subscribe: ["down.open", "settle.*"]}}]}"#;
    let hub = Hub::configured(nats, "", config);
    let leaf = hub.launch(Program::Jackfield, r#"url: "edge:p@HUB""#, "", &[]);
    let (there, here) = (hub.server.client().await, leaf.server.client().await);
    let mut forbidden = listen(&here, "down.secret", &there).await;
    let (mut down, mut up) = (listen(&here, "down.*", &there).await, listen(&there, "up.>", &here).await);
    publish(&here, &["up.secret|1", "up.a.b|2", &format!("up.a|{:1001}", ""), "up.a|3"]).await;
    assert_eq!(next_rows(&mut up, 1).await, ["up.a|3"]);
    publish(&there, &["down.secret|4", "down.open|5"]).await;
    assert_eq!(next_rows(&mut down, 1).await, ["down.open|5"]);
    publish(&here, &["down.secret|6"]).await;
    assert_eq!(next_rows(&mut forbidden, 1).await, ["down.secret|6"]);
    assert_eq!([leaf.metric("links_total"), leaf.metric("oversized_total")], [1, 1]);
    assert!(
        leaf.metric("forbidden_filters_total") > 0
            && stop(leaf.server).contains("is not asked for \"down.secret\"")
    );
}
