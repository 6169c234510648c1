//! What opens a link: the hub's INFO, this server's CONNECT, and a second INFO that accepts it.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::parser::{Operation, parse};
use crate::broker::{Grant, Rights, Welcome};
use crate::protocol::input::Parsed;
use crate::protocol::lines::PROTOCOL_RELEASE;

/// The most of a hub's own words that reach the log and the pages.
const QUOTED_CHARACTERS: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Info {
    server_name: String,
    pub(super) headers: bool,
    max_payload: i64,
    pub nonce: String,
    pub tls_required: bool,
    /// Only a port for leaf nodes has it.
    info_on_connect: bool,
    /// Whether it is the one that accepts the link.
    pub connect_info: bool,
    remote_account: String,
    pub(super) leafnode_urls: Option<Vec<String>>,
    import: Option<Subjects>,
    export: Option<Subjects>,
}

#[derive(Default, Deserialize)]
struct Subjects {
    allow: Option<Vec<String>>,
    deny: Option<Vec<String>>,
}

impl Info {
    pub(super) fn parse(json: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(json).map_err(|_| "the hub's INFO is not what nats-server sends".into())
    }

    pub fn is_for_leaves(&self) -> bool {
        self.info_on_connect || self.leafnode_urls.is_some()
    }

    pub(super) fn welcome(&self) -> Welcome {
        Welcome {
            name: quoted(self.server_name.as_bytes()),
            account: quoted(self.remote_account.as_bytes()),
            max_payload: usize::try_from(self.max_payload)
                .ok()
                .filter(|&most| most > 0)
                .unwrap_or(usize::MAX),
            import: self.import.as_ref().map(Subjects::rights).unwrap_or_default(),
            export: self.export.as_ref().map(Subjects::rights).unwrap_or_default(),
        }
    }
}

impl Subjects {
    fn rights(&self) -> Rights {
        let grants =
            |texts: &Vec<String>| texts.iter().filter_map(|text| Grant::subscribe(text).ok()).collect();
        Rights {
            allow: self.allow.as_ref().map(grants),
            deny: self.deny.as_ref().map(grants).unwrap_or_default(),
        }
    }
}

/// A hub's text, short and on one line.
pub(super) fn quoted(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    text.trim_matches([' ', '\'']).chars().filter(|each| !each.is_control()).take(QUOTED_CHARACTERS).collect()
}

/// What this server says of itself. It has no `lang`, which would make the hub take it for a client.
#[derive(Default, Serialize)]
pub struct Connect {
    pub name: String,
    pub server_id: String,
    pub tls_required: bool,
    /// What the hub should withhold.
    pub deny_pub: Vec<String>,
    pub user: Option<String>,
    pub pass: Option<String>,
    pub auth_token: Option<String>,
    pub nkey: Option<String>,
    pub jwt: Option<String>,
    pub sig: Option<String>,
}

impl Connect {
    pub fn line(&self) -> String {
        let mut fields = json!({"version": PROTOCOL_RELEASE, "headers": true, "remote_account": "$G"});
        for (name, value) in
            json!(self).as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            fields[name] = value.clone();
        }
        format!("CONNECT {fields}\r\n")
    }
}

/// What a hub says before the link is open.
pub enum Answer {
    Info(Box<Info>),
    /// Send this, and read on.
    Reply(&'static [u8]),
}

/// Takes the next answer off the front of `input`, if all of it has come.
pub fn read_answer(input: &mut Vec<u8>) -> Result<Option<Answer>, String> {
    let (answer, rest) = match parse(input) {
        Ok(Parsed::Complete(Operation::Info(json), rest)) => (Answer::Info(Info::parse(json)?.into()), rest),
        Ok(Parsed::Complete(Operation::Ping, rest)) => (Answer::Reply(b"PONG\r\n"), rest),
        Ok(Parsed::Complete(Operation::Acknowledgement | Operation::Pong, rest)) => {
            (Answer::Reply(b""), rest)
        }
        Ok(Parsed::Complete(Operation::Error(text), _)) => {
            return Err(format!("the hub said: {}", quoted(text)));
        }
        Ok(Parsed::Unfinished(_)) => return Ok(None),
        _ => return Err("it does not speak the leaf node protocol; check the address".into()),
    };
    input.drain(..input.len() - rest.len());
    Ok(Some(answer))
}
