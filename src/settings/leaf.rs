//! The hubs that this server is a leaf of: where they are, and how to log in. No message here quotes a secret.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nkeys::KeyPair;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::client_tls::ClientTls;
use crate::broker::HubSettings;
use crate::diagnostics::read_text;
use crate::program::links::Secret;
use crate::subject::Filter;

const DEFAULT_PORT: u16 = 7422;
pub const DEFAULT_RECONNECT_WAIT: Duration = Duration::from_secs(1);
pub const DEFAULT_INFO_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leaf {
    pub remotes: Vec<Remote>,
    /// Between a link's end and the next attempt.
    pub reconnect_wait: Option<Duration>,
}

/// One link, to any one server of a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remote {
    /// Never empty, once it is checked.
    pub urls: Vec<HubUrl>,
    pub credentials: Option<PathBuf>,
    pub seed: Option<Secret>,
    pub deny_imports: Vec<Filter>,
    pub deny_exports: Vec<Filter>,
    pub keeps_order: bool,
    pub ignores_discovered: bool,
    pub info_wait: Option<Duration>,
    pub is_disabled: bool,
    pub tls: Option<ClientTls>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HubUrl {
    /// An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub needs_tls: bool,
    /// With no password, it may be a token.
    pub user: Option<Secret>,
    pub password: Option<Secret>,
}

/// What signs a hub's nonce.
pub struct Signer {
    pub key: KeyPair,
    pub jwt: Option<String>,
}

impl HubUrl {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "a hub's URL is like nats://HOST:7422 or tls://USER:PASSWORD@HOST; \
                                in a password, write @, / and # as %40, %2F and %23";
        let text = text.trim();
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("nats://{text}")) };
        let url = url.or(Err(EXPECTED))?;
        let needs_tls = match url.scheme() {
            "nats" | "nats-leaf" | "leaf" | "tcp" => false,
            "tls" => true,
            "ws" | "wss" => {
                return Err(
                    "jackfield does not serve leaf links over WebSocket (ws://, wss://); use the hub's `leafnodes` port",
                );
            }
            _ => return Err(EXPECTED),
        };
        let host =
            match url.host().filter(|_| url.fragment().is_none() && url.path().len() <= 1).ok_or(EXPECTED)? {
                Host::Ipv6(address) => address.to_string(),
                Host::Domain(name) if name.contains(',') => return Err(EXPECTED),
                other => other.to_string(),
            };
        let decoded = |text: &str| Secret::new(percent_decode_str(text).decode_utf8_lossy().into_owned());
        let (user, password) = (Some(url.username()).filter(|user| !user.is_empty()), url.password());
        Ok(Self {
            host,
            port: url.port().unwrap_or(DEFAULT_PORT),
            needs_tls,
            user: user.map(decoded),
            password: password.map(decoded),
        })
    }
}

/// Without its login.
impl fmt::Display for HubUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl Remote {
    pub fn hub_settings(&self) -> HubSettings {
        let (deny_imports, deny_exports) = (self.deny_imports.clone(), self.deny_exports.clone());
        HubSettings { label: self.urls[0].to_string(), deny_imports, deny_exports }
    }

    /// Reads the credentials anew, so that a reconnection takes up renewed ones.
    pub fn signer(&self) -> Result<Option<Signer>, String> {
        match (&self.credentials, &self.seed) {
            (Some(path), _) => read_credentials(path).map(Some),
            (None, Some(seed)) => {
                let key =
                    user_key(seed.expose()).ok_or("`nkey` must be a user's seed, which starts with SU")?;
                Ok(Some(Signer { key, jwt: None }))
            }
            (None, None) => Ok(None),
        }
    }
}

impl Leaf {
    /// Whether any hub would be asked for what `filter` selects.
    pub fn asks_for(&self, filter: &Filter) -> bool {
        self.remotes.iter().any(|remote| !remote.deny_imports.iter().any(|denied| denied.covers(filter)))
    }
}

fn read_credentials(path: &Path) -> Result<Signer, String> {
    let text = read_text(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let jwt = text.split_whitespace().find(|word| word.starts_with("eyJ")).map(str::to_owned);
    let signer = user_key(&text).filter(|_| jwt.is_some()).map(|key| Signer { key, jwt });
    signer.ok_or_else(|| format!("{} does not hold a user's JWT and NKey seed", path.display()))
}

fn user_key(text: &str) -> Option<KeyPair> {
    KeyPair::from_seed(user_seed(text)?).ok()
}

/// The first word of `text` that is the seed of a user's NKey.
pub fn user_seed(text: &str) -> Option<&str> {
    text.split_whitespace().find(|word| word.starts_with("SU") && KeyPair::from_seed(word).is_ok())
}
