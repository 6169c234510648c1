//! How to reach and log in to a remote NATS server: the options that exports and imports share.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::options::{Options, Values};

/// An option that is `None` was not given, and is left to the client's default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// Never empty. A URL may hold a password.
    pub servers: Vec<Secret>,
    pub name: Option<String>,
    pub creds: Option<PathBuf>,
    pub login: Option<Login>,
    pub token: Option<Secret>,
    pub tls: Tls,
    pub connect_timeout: Option<Duration>,
    pub ping_interval: Option<Duration>,
    /// `None` is without limit, which is also written -1.
    pub max_reconnect: Option<u32>,
    pub reconnect_wait: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: Secret,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    pub required: bool,
    pub ca: Option<PathBuf>,
    pub cert_and_key: Option<(PathBuf, PathBuf)>,
    pub skip_verify: bool,
}

/// Text that must not reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<secret>")
    }
}

impl Link {
    pub(super) fn read(options: &mut Options<'_, '_>) -> Self {
        options.require("servers", "a URL such as \"nats://127.0.0.1:4223\"");
        options.require_together("user", "password");
        options.require_together("tls-cert", "tls-key");
        let (user, password) = (options.get("user", Values::text), options.get("password", Values::text));
        Self {
            servers: options.list("servers", Values::text).into_iter().map(Secret).collect(),
            name: options.get("name", Values::text),
            creds: path(options, "creds"),
            login: user.zip(password).map(|(user, password)| Login { user, password: Secret(password) }),
            token: options.get("token", Values::text).map(Secret),
            tls: Tls {
                required: options.get("tls", Values::flag).unwrap_or(false),
                ca: path(options, "tls-ca"),
                cert_and_key: path(options, "tls-cert").zip(path(options, "tls-key")),
                skip_verify: options.get("tls-skip-verify", Values::flag).unwrap_or(false),
            },
            connect_timeout: milliseconds(options, "connect-timeout-ms", 1),
            ping_interval: milliseconds(options, "ping-interval-ms", 1),
            max_reconnect: options.whole("max-reconnect", -1).and_then(|count| count.try_into().ok()),
            reconnect_wait: milliseconds(options, "reconnect-wait-ms", 0),
        }
    }
}

fn path(options: &mut Options<'_, '_>, name: &'static str) -> Option<PathBuf> {
    options.get(name, Values::text).map(PathBuf::from)
}

fn milliseconds(options: &mut Options<'_, '_>, name: &'static str, least: i32) -> Option<Duration> {
    options.whole(name, least).map(|count| Duration::from_millis(count.unsigned_abs().into()))
}
