//! The two JSON documents that open a connection: the server's INFO and the client's CONNECT.

use std::net::{IpAddr, SocketAddr};

use serde::Deserialize;
use serde_json::json;

use super::Settings;
use super::errors::CloseReason;

/// Clients gate features on this, so it names the nats-server release whose core protocol is served.
const PROTOCOL_RELEASE: &str = "2.10.0";

/// How the server introduces itself.
#[derive(Clone, Debug)]
pub struct Identity {
    pub id: String,
    pub name: String,
    /// The address that is really bound.
    pub address: SocketAddr,
}

impl Identity {
    pub(super) fn info_line(&self, settings: &Settings, client_id: u64, client_ip: IpAddr) -> String {
        let info = json!({
            "server_id": self.id,
            "server_name": self.name,
            "version": PROTOCOL_RELEASE,
            "jackfield": env!("CARGO_PKG_VERSION"),
            "proto": 1,
            "go": "",
            "host": self.address.ip(),
            "port": self.address.port(),
            "headers": true,
            "max_payload": settings.max_payload,
            "client_id": client_id,
            "client_ip": client_ip.to_canonical(),
        });
        format!("INFO {info}\r\n")
    }
}

/// What a client asked for in CONNECT.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub verbose: bool,
    pub pedantic: bool,
    pub echo: bool,
    pub headers: bool,
    pub no_responders: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { verbose: true, pedantic: true, echo: true, headers: false, no_responders: false }
    }
}

#[derive(Deserialize)]
struct Connect {
    verbose: Option<bool>,
    pedantic: Option<bool>,
    echo: Option<bool>,
    headers: Option<bool>,
    no_responders: Option<bool>,
    protocol: Option<i64>,
}

impl Options {
    /// These options, changed by those that a CONNECT names.
    pub fn updated(self, json: &[u8]) -> Result<Self, CloseReason> {
        let connect: Connect = serde_json::from_slice(json).map_err(|_| CloseReason::BadConnect)?;
        if !matches!(connect.protocol, None | Some(0 | 1)) {
            return Err(CloseReason::InvalidProtocol);
        }
        let options = Self {
            verbose: connect.verbose.unwrap_or(self.verbose),
            pedantic: connect.pedantic.unwrap_or(self.pedantic),
            echo: connect.echo.unwrap_or(self.echo),
            headers: connect.headers.unwrap_or(self.headers),
            no_responders: connect.no_responders.unwrap_or(self.no_responders),
        };
        if options.no_responders && !options.headers {
            return Err(CloseReason::NoRespondersWithoutHeaders);
        }
        Ok(options)
    }
}
