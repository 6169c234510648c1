//! The two JSON documents that open a connection: the server's INFO and the client's CONNECT.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::json;

use crate::broker::{CloseReason, Credentials, Greeting, Options, Profile};
use crate::protocol::lines::PROTOCOL_RELEASE;

pub fn info_line(greeting: &Greeting<'_>) -> String {
    let Greeting { server, transport, .. } = greeting;
    let mut info = json!({
        "server_id": server.id,
        "server_name": server.name,
        "version": PROTOCOL_RELEASE,
        "jackfield": env!("CARGO_PKG_VERSION"),
        "proto": 1,
        "go": "",
        "host": server.address.ip(),
        "port": server.address.port(),
        "headers": true,
        "max_payload": greeting.max_payload,
        "client_id": greeting.client_number,
        "client_ip": greeting.peer.ip().to_canonical(),
    });
    let flags = [
        ("auth_required", greeting.needs_login),
        ("tls_required", transport.tls_required),
        ("tls_available", transport.tls_available),
        ("tls_verify", transport.tls_verify),
        ("ldm", greeting.is_lame_duck),
    ];
    for (name, _) in flags.into_iter().filter(|&(_, is_set)| is_set) {
        info[name] = true.into();
    }
    if let Some(nonce) = &greeting.nonce {
        info["nonce"] = nonce.as_str().into();
    }
    format!("INFO {info}\r\n")
}

#[derive(Default)]
pub struct Connect {
    verbose: Option<bool>,
    pedantic: Option<bool>,
    echo: Option<bool>,
    headers: Option<bool>,
    no_responders: Option<bool>,
    protocol: Option<i64>,
    name: Option<String>,
    lang: Option<String>,
    version: Option<String>,
    user: Option<String>,
    pass: Option<String>,
    auth_token: Option<String>,
    nkey: Option<String>,
    sig: Option<String>,
}

impl<'de> Deserialize<'de> for Connect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// As nats-server reads it: a key may be in any case, the last of a repeated key counts, and `null` changes nothing.
impl<'de> Visitor<'de> for Connect {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of options")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key.to_ascii_lowercase() {
                "verbose" => update(&mut self.verbose, map.next_value()?),
                "pedantic" => update(&mut self.pedantic, map.next_value()?),
                "echo" => update(&mut self.echo, map.next_value()?),
                "headers" => update(&mut self.headers, map.next_value()?),
                "no_responders" => update(&mut self.no_responders, map.next_value()?),
                "protocol" => update(&mut self.protocol, map.next_value()?),
                "name" => update(&mut self.name, map.next_value()?),
                "lang" => update(&mut self.lang, map.next_value()?),
                "version" => update(&mut self.version, map.next_value()?),
                "user" => update(&mut self.user, map.next_value()?),
                "pass" => update(&mut self.pass, map.next_value()?),
                "auth_token" => update(&mut self.auth_token, map.next_value()?),
                "nkey" => update(&mut self.nkey, map.next_value()?),
                "sig" => update(&mut self.sig, map.next_value()?),
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(self)
    }
}

fn update<T>(option: &mut Option<T>, given: Option<T>) {
    *option = given.or(option.take());
}

impl Connect {
    pub fn parse(json: &[u8]) -> Result<Self, CloseReason> {
        serde_json::from_str(&String::from_utf8_lossy(json)).map_err(|_| CloseReason::BadConnect)
    }

    /// The client's options and whether it has headers, changed by those that this names.
    pub fn options(&self, options: Options, has_headers: bool) -> Result<(Options, bool), CloseReason> {
        if !matches!(self.protocol, None | Some(0 | 1)) {
            return Err(CloseReason::InvalidProtocol);
        }
        let options = Options {
            verbose: self.verbose.unwrap_or(options.verbose),
            pedantic: self.pedantic.unwrap_or(options.pedantic),
            echo: self.echo.unwrap_or(options.echo),
            no_responders: self.no_responders.unwrap_or(options.no_responders),
            takes_later_greetings: self
                .protocol
                .map_or(options.takes_later_greetings, |protocol| protocol == 1),
        };
        let has_headers = self.headers.unwrap_or(has_headers);
        if options.no_responders && !has_headers {
            return Err(CloseReason::NoRespondersWithoutHeaders);
        }
        Ok((options, has_headers))
    }

    /// Changes the texts that this names.
    pub fn describe(self, credentials: &mut Credentials, profile: &mut Profile) {
        for (given, kept) in [
            (self.name, &mut profile.name),
            (self.lang, &mut profile.language),
            (self.version, &mut profile.version),
            (self.user, &mut credentials.user),
            (self.pass, &mut credentials.password),
            (self.auth_token, &mut credentials.token),
            (self.nkey, &mut credentials.nkey),
            (self.sig, &mut credentials.signature),
        ] {
            if let Some(given) = given {
                *kept = given;
            }
        }
    }
}
