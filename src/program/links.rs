//! The imports, the export and the standby that a rule file asks for, and how to reach their servers.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use crate::subject::Filter;

/// Stands for each of the numbers that `--partitions` gives.
pub const PARTITION: &str = "{partition}";

/// How to keep an export from coming back as an import.
pub const LOOP_HELP: &str = "set `:origin-header true` on both, or keep their subjects apart";

#[derive(Clone, Debug, Default)]
pub struct Links {
    pub export: Option<Export>,
    pub import: Option<Import>,
    pub standby: Option<Standby>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Export {
    pub link: Link,
    /// With none, nothing is forwarded.
    pub filters: Vec<Filter>,
    pub origin_header: bool,
    pub replay_header: bool,
    /// Whether a stream's acknowledgement confirms each message.
    pub jetstream: bool,
    pub max_pending: u32,
    pub spool: Option<Spool>,
}

/// Where exports wait on disk.
#[derive(Clone, Debug, PartialEq)]
pub struct Spool {
    pub directory: PathBuf,
    pub max_bytes: u64,
}

/// The lease that says which of several nodes speaks for the rules.
#[derive(Clone, Debug, PartialEq)]
pub struct Standby {
    pub link: Link,
    pub bucket: String,
    pub key: String,
    pub lease: Duration,
}

impl Export {
    /// In words, how an import would take back what this sends, if both reached one cluster.
    pub fn overlap(&self, intake: &Intake, filters: &[Filter]) -> Option<String> {
        filters.iter().filter(|_| !(intake.origin_header && self.origin_header)).find_map(|imported| {
            let any_partition = of_any_partition(imported, 0)?;
            let exported = self.filters.iter().find(|exported| exported.overlaps(&any_partition))?;
            Some(format!("the import of {imported:?} overlaps the export of {exported:?}"))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Import {
    pub core: Vec<CoreImport>,
    pub streams: Vec<StreamImport>,
}

impl Import {
    /// Each entry of either kind, with its filters.
    pub fn entries(&self) -> impl Iterator<Item = (&Intake, &[Filter])> {
        let core = self.core.iter().map(|core| (&core.intake, &core.filters[..]));
        core.chain(self.streams.iter().map(|stream| (&stream.intake, std::slice::from_ref(&stream.filter))))
    }

    /// Filters for the subjects that rules get, each with its entry.
    pub fn seen_by_rules(&self) -> impl Iterator<Item = (&Intake, Filter)> {
        self.entries().flat_map(|(intake, filters)| {
            filters
                .iter()
                .filter_map(move |filter| Some((intake, of_any_partition(filter, intake.strip_tokens)?)))
        })
    }

    pub fn is_partitioned(&self) -> bool {
        self.core.iter().any(CoreImport::is_partitioned)
            || self.streams.iter().any(StreamImport::is_partitioned)
    }

    pub fn lets_clients_publish(&self) -> bool {
        self.entries().all(|(intake, _)| intake.local_publish)
    }
}

/// `filter` for each of the partitions, if it names them and there are any.
pub fn of_partitions(filter: &Filter, numbers: &[impl ToString]) -> Vec<Filter> {
    let text = filter.to_string();
    if numbers.is_empty() || !text.contains(PARTITION) {
        return vec![filter.clone()];
    }
    let filled = numbers.iter().map(|number| text.replace(PARTITION, &number.to_string()));
    filled.map(|text| Filter::parse(text.as_bytes()).expect("a number is a valid token")).collect()
}

/// `filter` with `*` for each token that names the partition, and without its first `stripped` tokens.
fn of_any_partition(filter: &Filter, stripped: usize) -> Option<Filter> {
    let text = filter.to_string();
    let tokens: Vec<_> =
        text.split('.').map(|token| if token.contains(PARTITION) { "*" } else { token }).collect();
    Filter::parse(tokens[stripped.min(tokens.len() - 1)..].join(".").as_bytes()).ok()
}

#[derive(Clone, Debug, PartialEq)]
pub struct CoreImport {
    pub intake: Intake,
    pub filters: Vec<Filter>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StreamImport {
    pub intake: Intake,
    pub filter: Filter,
    pub stream: String,
    pub consumer: String,
    pub catch_up: bool,
    pub max_deliver: u32,
}

impl CoreImport {
    pub fn is_partitioned(&self) -> bool {
        self.filters.iter().any(|filter| filter.to_string().contains(PARTITION))
    }
}

impl StreamImport {
    pub fn is_partitioned(&self) -> bool {
        self.filter.to_string().contains(PARTITION) || self.stream.contains(PARTITION)
    }
}

/// What both kinds of import have.
#[derive(Clone, Debug, PartialEq)]
pub struct Intake {
    pub link: Link,
    /// Messages that carry the origin header are ignored.
    pub origin_header: bool,
    pub max_pending: u32,
    /// How many of a subject's first tokens the rules do not see.
    pub strip_tokens: usize,
    /// Whether its messages reach the last-value cache.
    pub is_cached: bool,
    /// Whether clients may publish beside it.
    pub local_publish: bool,
}

/// An option that is `None` was not given, and is left to the client's default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// Never empty. A URL may hold a password.
    pub servers: Vec<Secret>,
    pub name: Option<String>,
    pub creds: Option<PathBuf>,
    /// A user's seed, or the path of a file that holds one.
    pub nkey: Option<Secret>,
    pub login: Option<Login>,
    pub token: Option<Secret>,
    pub tls: Tls,
    pub connect_timeout: Option<Duration>,
    pub ping_interval: Option<Duration>,
    /// `None` is without limit, which is also written -1.
    pub max_reconnect: Option<u32>,
    pub reconnect_wait: Option<Duration>,
    /// What stands for `$JS.API` in requests to JetStream.
    pub api_prefix: Option<String>,
}

impl Link {
    /// As far as the URLs show.
    pub fn shares_a_server_with(&self, other: &Self) -> bool {
        let place = |server: &Secret| {
            let text = server.expose();
            let url =
                if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("nats://{text}")) };
            let url = url.ok()?;
            let host = url.host_str()?.to_ascii_lowercase();
            let is_local = ["localhost", "127.0.0.1", "[::1]"].contains(&&*host);
            Some((if is_local { String::new() } else { host }, url.port_or_known_default().unwrap_or(4222)))
        };
        self.servers
            .iter()
            .filter_map(place)
            .any(|ours| other.servers.iter().filter_map(place).any(|theirs| theirs == ours))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: Secret,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    pub required: bool,
    /// Whether the handshake comes before the remote's INFO.
    pub is_first: bool,
    pub ca: Option<PathBuf>,
    pub cert_and_key: Option<(PathBuf, PathBuf)>,
    pub skip_verify: bool,
}

/// Text that must not reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: String) -> Self {
        Self(text)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<secret>")
    }
}
