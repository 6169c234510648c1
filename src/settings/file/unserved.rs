//! The parts of nats-server that jackfield lacks. A file may name one, provided that it leaves the part off.

use super::syntax::{Entry, Value};
use super::values::Unserved;
use crate::settings::USE_THE_BRIDGE;

pub const USE_A_PROXY: &str = "use `http_port` or -m, behind a proxy if it needs TLS or a path";
pub const USE_A_LOG_FILE: &str = "log to stderr, or to a file with `log_file` or -l";
pub const USE_A_PROFILER: &str = "use the system's profiler, or the rules' times in /metrics";
const REMOVE_IT: &str = "remove the setting";

pub const AT_THE_TOP: &[Unserved] = &[
    (&["jetstream"], jetstream_is_off, USE_THE_BRIDGE),
    (&["cluster", "gateway"], has_no_connections, USE_THE_BRIDGE),
    (&["routes", "gateways", "accounts", "system_account", "system"], Entry::is_unset, USE_THE_BRIDGE),
    (
        &["operator", "operators", "root", "roots", "root_operator", "root_operators"],
        Entry::is_unset,
        USE_THE_BRIDGE,
    ),
    (&["trusted", "trusted_keys", "default_sentinel"], Entry::is_unset, USE_THE_BRIDGE),
    (&["resolver", "account_resolver", "accounts_resolver"], Entry::is_unset, USE_THE_BRIDGE),
    (&["resolver_preload", "resolver_tls", "resolver_pinned_accounts"], Entry::is_unset, USE_THE_BRIDGE),
    (&["https", "https_port"], has_no_port, USE_A_PROXY),
    (&["http_base_path"], |entry| matches!(entry.value.text(), Ok("" | "/")), USE_A_PROXY),
    (&["syslog", "remote_syslog"], Entry::is_unset, USE_A_LOG_FILE),
    (&["prof_port"], has_no_port, USE_A_PROFILER),
    (&["ocsp"], ocsp_is_off, REMOVE_IT),
    (&["no_header_support", "proxy_protocol", "proxies"], Entry::is_unset, REMOVE_IT),
    (&["max_subscription_tokens", "max_sub_tokens"], |_| false, REMOVE_IT),
];

pub const IN_AUTHORIZATION: &[Unserved] = &[
    (&["account", "proxy_required"], Entry::is_unset, USE_THE_BRIDGE),
    (&["auth_callout", "auth_hook"], |_| false, USE_THE_BRIDGE),
    (
        &["allowed_connection_types", "connection_types", "clients"],
        Entry::is_unset,
        "move it into one of `users`",
    ),
];

pub const IN_A_DESTINATION: &[Unserved] = &[(&["cluster"], Entry::is_unset, USE_THE_BRIDGE)];

const NAME_THE_USERS: &str = "name the allowed certificates as `users`, with `verify_and_map`";
const GIVE_ONE_CERTIFICATE: &str = "give one `cert_file` and `key_file`";

pub const IN_TLS: &[Unserved] = &[
    (&["pinned_certs"], Entry::is_unset, NAME_THE_USERS),
    (&["ocsp_peer"], |entry| entry.is_unset() || is_switched_off(entry, &["verify"]), NAME_THE_USERS),
    (&["certs", "certificates"], Entry::is_unset, GIVE_ONE_CERTIFICATE),
    (&["cert_store", "cert_match", "cert_match_by"], Entry::is_unset, GIVE_ONE_CERTIFICATE),
    (&["cert_match_skip_invalid", "ca_certs_match"], Entry::is_unset, GIVE_ONE_CERTIFICATE),
    (&["verify_cert_and_check_known_urls", "connection_rate_limit"], Entry::is_unset, REMOVE_IT),
];

pub const IN_WEBSOCKET: &[Unserved] = &[
    (
        &["authorization", "authentication", "no_auth_user"],
        Entry::is_unset,
        "move it to the top level, where it covers all clients",
    ),
    (
        &["jwt_cookie", "user_cookie", "pass_cookie", "token_cookie"],
        Entry::is_unset,
        "let clients send credentials in CONNECT",
    ),
    (&["headers"], Entry::is_unset, REMOVE_IT),
];

const IS_NO_HUB: &str =
    "jackfield can be a leaf, but not a hub; remove it, and let leaves connect to a nats-server";

pub const IN_LEAFNODES: &[Unserved] = &[
    (&["listen", "port"], has_no_port, IS_NO_HUB),
    (&["authorization", "min_version", "minimum_version"], Entry::is_unset, IS_NO_HUB),
    (&["tls"], Entry::is_unset, "this one is for a hub's listener; move it into the remote"),
    (
        &["write_deadline", "write_timeout"],
        Entry::is_unset,
        "set it at the top level, where it covers links too",
    ),
    (&["isolate", "isolate_leafnode_interest"], Entry::is_unset, REMOVE_IT),
];

pub const IN_A_REMOTE: &[Unserved] = &[
    (
        &["account", "local"],
        |entry| matches!(entry.value.text(), Ok("" | "$G")),
        "jackfield has one account; remove the setting",
    ),
    (&["hub"], Entry::is_unset, IS_NO_HUB),
    (
        &["ws_compress", "ws_compression", "websocket_compress", "websocket_compression"],
        Entry::is_unset,
        REMOVE_IT,
    ),
    (&["ws_no_masking", "websocket_no_masking", "proxy", "dial_timeout"], Entry::is_unset, REMOVE_IT),
    (&["isolate", "isolate_leafnode_interest", "request_isolation"], Entry::is_unset, REMOVE_IT),
    (&["jetstream_cluster_migrate", "js_cluster_migrate"], Entry::is_unset, REMOVE_IT),
];

pub const IN_A_REMOTES_TLS: &[Unserved] = &[
    (
        &["cipher_suites", "curve_preferences", "min_version", "pinned_certs", "ocsp_peer"],
        Entry::is_unset,
        REMOVE_IT,
    ),
    (
        &["certs", "certificates", "cert_store", "cert_match", "cert_match_by"],
        Entry::is_unset,
        GIVE_ONE_CERTIFICATE,
    ),
];

/// The entries of a block that have one of `names`.
pub fn named<'e>(block: &'e Entry, names: &'e [&str]) -> impl Iterator<Item = &'e Entry> {
    let entries = block.value.block().unwrap_or_default().iter();
    entries.filter(|entry| names.iter().any(|name| entry.key.eq_ignore_ascii_case(name)))
}

fn is_one_of(value: &Value, words: &[&str]) -> bool {
    value.text().is_ok_and(|text| words.iter().any(|word| text.eq_ignore_ascii_case(word)))
}

/// Whether the value is `false`, or a block whose `switch` is.
fn is_switched_off(entry: &Entry, switch: &[&str]) -> bool {
    named(entry, switch).last().unwrap_or(entry).value.boolean() == Some(false)
}

/// Any block turns JetStream on unless it says otherwise, even an empty one.
fn jetstream_is_off(entry: &Entry) -> bool {
    is_switched_off(entry, &["enabled", "enable"]) || is_one_of(&entry.value, &["disabled", "disable"])
}

fn ocsp_is_off(entry: &Entry) -> bool {
    entry.value.boolean() == Some(false)
        || named(entry, &["mode"]).any(|mode| is_one_of(&mode.value, &["never"]))
}

fn has_no_port(entry: &Entry) -> bool {
    matches!(entry.address(), Ok((_, None)))
}

/// Whether a block neither listens nor dials out, so that its other settings do nothing.
pub fn has_no_connections(entry: &Entry) -> bool {
    entry.value.block().is_some()
        && named(entry, &["port", "listen"]).all(has_no_port)
        && named(entry, &["routes", "gateways", "remotes"]).all(Entry::is_unset)
}
