//! Flags and a configuration file, combined into one checked value.
//!
//! Flags override the file. What jackfield cannot do is refused by name, and no message shows a secret.

pub mod client_certificates;
mod client_tls;
mod conflict;
pub mod file;
mod flags;
pub mod leaf;
mod logins;
mod mqtt;
mod origin;
mod partitions;
#[cfg(test)]
mod tests;
mod tls;

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jackfield_limits::MAX_CONFIGURED_LIMIT;

pub use client_tls::ClientTls;
use conflict::Conflict;
use file::File;
pub use flags::{Flags, size};
use leaf::Leaf;
use logins::LoginRequest;
use mqtt::MqttRequest;
pub use origin::Origin;
pub use partitions::Partitions;
use tls::TlsRequest;
#[cfg(any(test, fuzzing))]
pub use tls::crypto_provider;
pub use tls::{DEFAULT_TIMEOUT as DEFAULT_TLS_TIMEOUT, Order, Tls};

use crate::broker::{self, Logins};
use crate::diagnostics::Rejected;
use crate::subject::Filter;
use crate::subject::Mapping;

const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: u16 = 4222;

/// The system dates files by a clock that can be this far behind.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(20);

/// What to do about the parts of nats-server that make it a cluster or a store.
const USE_THE_BRIDGE: &str = "leave that to a nats-server, and join it with --leaf, or through the bridge: `import` and `export` in the rule file";

pub type Environment<'e> = &'e dyn Fn(&str) -> Option<String>;

pub struct Settings {
    pub fixed: Fixed,
    pub tls: Option<Tls>,
    /// Whether a client may decline the TLS that is offered.
    pub allow_non_tls: bool,
    pub websocket: WebSocket,
    pub mqtt_tls: Option<Tls>,
    pub broker: broker::Settings,
    pub logins: Logins,
    pub mappings: Vec<Mapping>,
    pub conflated: Vec<Filter>,
    pub max_state: usize,
    pub logging: Logging,
    pub lame_duck: LameDuck,
    /// About the file, rendered for a terminal, or empty.
    pub warnings: String,
    /// With `--watch`, a file that was written after it was read has a later time than this.
    pub loaded_at: SystemTime,
}

/// What only a restart can change.
#[derive(Clone, Debug, PartialEq)]
pub struct Fixed {
    pub name: Option<String>,
    pub clients: Address,
    pub websocket: Option<Address>,
    pub mqtt: Option<Address>,
    pub monitor: Option<Address>,
    pub http_data: Option<Address>,
    /// The host names that requests to it may be addressed to.
    pub http_data_names: Vec<String>,
    pub pid_file: Option<PathBuf>,
    pub ports_file_dir: Option<PathBuf>,
    pub snapshot: Option<PathBuf>,
    pub snapshot_every: Option<Duration>,
    pub watch: bool,
    pub busy_poll: bool,
    pub threads: usize,
    pub leaf: Leaf,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    /// Zero picks a free port.
    pub port: u16,
}

#[derive(Default)]
pub struct WebSocket {
    pub tls: Option<Tls>,
    pub same_origin: bool,
    /// Empty allows all.
    pub allowed_origins: Vec<Origin>,
    pub handshake_timeout: Duration,
}

#[derive(Clone, Default)]
pub struct Logging {
    pub file: Option<PathBuf>,
    pub size_limit: Option<u64>,
    /// How many files are kept at that limit, the one in use included.
    pub most_files: Option<u64>,
    pub style: LogStyle,
}

#[derive(Clone, Copy)]
pub struct LogStyle {
    pub debug: bool,
    pub time: bool,
    pub utc: bool,
    pub json: bool,
}

#[derive(Clone, Copy)]
pub struct LameDuck {
    /// From the announcement to the first close.
    pub grace: Duration,
    /// From the announcement to the last close, at most.
    pub duration: Duration,
}

/// What the file, and then the flags, ask for.
#[derive(Default)]
pub struct Request {
    name: Option<String>,
    clients: Listen,
    monitor: Listen,
    tls: Option<TlsRequest>,
    allow_non_tls: bool,
    websocket: WebSocketRequest,
    leaf: Leaf,
    mqtt: MqttRequest,
    has_mqtt_flag: bool,
    is_mqtt_port_in_file: bool,
    broker: broker::Settings,
    logins: LoginRequest,
    mappings: Vec<Mapping>,
    logging: Logging,
    lame_duck: LameDuck,
    pid_file: Option<PathBuf>,
    ports_file_dir: Option<PathBuf>,
}

#[derive(Default)]
struct Listen {
    host: Option<String>,
    port: Option<u16>,
}

#[derive(Default)]
struct WebSocketRequest {
    listen: Listen,
    tls: Option<TlsRequest>,
    no_tls: bool,
    same_origin: bool,
    allowed_origins: Vec<Origin>,
    handshake_timeout: Option<Duration>,
}

impl Settings {
    /// Reads every file that `flags` lead to, and adds its path to `files` whether or not it loads.
    pub fn load(
        flags: &Flags,
        environment: Environment<'_>,
        files: &mut Vec<PathBuf>,
    ) -> Result<Self, Rejected> {
        let loaded_at = SystemTime::now();
        if flags.watch {
            std::thread::sleep(FILE_CLOCK_LAG);
        }
        let mut request = Request { has_mqtt_flag: flags.mqtt_port.is_some(), ..Request::default() };
        let read = |path: &PathBuf| File::read(path, environment, &mut request, files);
        let file = flags.config.as_ref().map(read).transpose()?.unwrap_or_default();
        let applied = flags.apply(&mut request, environment).map_err(Conflict::from);
        match applied.and_then(|()| request.check(flags, files)) {
            Ok(settings) => Ok(Self { warnings: file.warnings + &settings.warnings, loaded_at, ..settings }),
            Err(Conflict { setting, message }) => Err(file.error_at(setting, &message)),
        }
    }
}

impl Request {
    fn check(self, flags: &Flags, files: &mut Vec<PathBuf>) -> Result<Settings, Conflict> {
        let Self { mut broker, mut mqtt, websocket, lame_duck, allow_non_tls, mappings, logging, .. } = self;
        let slowest_handshake = self.tls.iter().chain(&websocket.tls).map(|tls| tls.timeout).max();
        let login_timeout =
            self.logins.timeout.or(slowest_handshake.map(|time| time + Duration::from_secs(1)));
        broker.auth_timeout_ms = login_timeout.map_or(broker.auth_timeout_ms, |time| time.as_millis() as i64);
        if broker.max_payload == MAX_CONFIGURED_LIMIT {
            broker.max_payload = broker.max_payload.min(broker.max_pending);
        }

        let maps_users = |tls: &Option<TlsRequest>| tls.as_ref().is_some_and(|tls| tls.maps_users);
        let mut warnings = String::new();
        let mqtt_timeout = mqtt.logins.timeout.or(self.logins.timeout);
        let mut logins = self.logins.check(maps_users(&self.tls))?;
        if mqtt.listen.port.is_some() {
            // A flag alone must not open a way round the TLS that other clients must use.
            match (
                self.tls.as_ref().filter(|_| !allow_non_tls && mqtt.tls.is_none()),
                self.is_mqtt_port_in_file,
            ) {
                (Some(tls), false) => mqtt.tls = Some(tls.clone()),
                (Some(_), true) => {
                    warnings += "warning: other clients must use TLS, but devices need not; give `mqtt` a `tls` block\n"
                }
                (None, _) => {}
            }
            broker.mqtt_login_ms = mqtt_timeout.map_or(broker.mqtt_login_ms, |time| time.as_millis() as i64);
            (broker.serves_mqtt, logins.of_devices) = (true, Some(mqtt.logins(&logins)?.into()));
        }
        let needs_certificates = self.tls.as_ref().is_some_and(|tls| tls.verify) && !allow_non_tls;
        let has_only_certificates =
            logins.is_open() || logins.no_auth_user.is_some() || logins.maps_certificates;
        if flags.http_data_port.is_some() && needs_certificates && has_only_certificates {
            let message = "--http-port is plain HTTP, and so cannot check the certificates that clients log in with; \
                           require a token or password too, or leave it out";
            return Err(Conflict::at("tls", message));
        } else if websocket.listen.port.is_some() && maps_users(&websocket.tls) != logins.maps_certificates {
            let message =
                "all clients log in the same way: set `verify_and_map` in both `tls` blocks, or in neither";
            return Err(Conflict::at("websocket", message));
        } else if broker.max_payload > broker.max_pending {
            let broker::Settings { max_payload, max_pending, .. } = broker;
            let is_default = max_payload == broker::Settings::default().max_payload;
            let message =
                format!("`max_payload` ({max_payload}) cannot be above `max_pending` ({max_pending})");
            return Err(Conflict::at(if is_default { "max_pending" } else { "max_payload" }, message));
        } else if lame_duck.grace >= lame_duck.duration {
            let is_default = lame_duck.grace == LameDuck::default().grace;
            let setting = if is_default { "lame_duck_duration" } else { "lame_duck_grace_period" };
            return Err(Conflict::at(
                setting,
                "`lame_duck_grace_period` must be shorter than `lame_duck_duration`",
            ));
        }

        broker.shares_frames = flags.threads > 1;
        let host = self.clients.host.unwrap_or(DEFAULT_HOST.into());
        let beside_clients = |listen: Listen| {
            listen.port.map(|port| Address { host: listen.host.unwrap_or_else(|| host.clone()), port })
        };
        let fixed = Fixed {
            name: self.name,
            websocket: beside_clients(websocket.listen),
            mqtt: beside_clients(mqtt.listen),
            monitor: beside_clients(self.monitor),
            http_data: flags.http_data_port.map(|port| Address { host: flags.http_data_host.clone(), port }),
            http_data_names: [&flags.http_data_host]
                .into_iter()
                .chain(&flags.http_data_names)
                .cloned()
                .collect(),
            clients: Address { host, port: self.clients.port.unwrap_or(DEFAULT_PORT) },
            pid_file: self.pid_file,
            ports_file_dir: self.ports_file_dir,
            snapshot: flags.snapshot.clone(),
            snapshot_every: flags.snapshot_every.filter(|period| !period.is_zero()),
            watch: flags.watch,
            busy_poll: flags.busy_poll,
            threads: flags.threads.into(),
            leaf: self.leaf,
        };
        Ok(Settings {
            fixed,
            tls: self.tls.map(|tls| tls.load("tls", allow_non_tls, files)).transpose()?,
            allow_non_tls,
            websocket: WebSocket {
                tls: websocket.tls.map(|tls| tls.load("websocket.tls", false, files)).transpose()?,
                same_origin: websocket.same_origin,
                allowed_origins: websocket.allowed_origins,
                handshake_timeout: websocket.handshake_timeout.unwrap_or(tls::DEFAULT_TIMEOUT),
            },
            mqtt_tls: mqtt.tls.map(|tls| tls.load("mqtt.tls", false, files)).transpose()?,
            broker,
            logins,
            mappings,
            conflated: flags.conflate.clone(),
            max_state: flags.max_state,
            logging,
            lame_duck,
            warnings,
            loaded_at: SystemTime::UNIX_EPOCH,
        })
    }
}

impl Fixed {
    /// The first setting of the file that differs in `other`.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.name != other.name, "`server_name`"),
            (self.clients != other.clients, "the address for clients"),
            (self.websocket != other.websocket, "the address for WebSocket clients"),
            (self.mqtt != other.mqtt, "the address for MQTT clients"),
            (self.monitor != other.monitor, "the address for monitoring"),
            (self.leaf != other.leaf, "`leafnodes`"),
            (self.pid_file != other.pid_file, "`pid_file`"),
            (self.ports_file_dir != other.ports_file_dir, "`ports_file_dir`"),
        ];
        differences.into_iter().find_map(|(differs, setting)| differs.then_some(setting))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Default for LogStyle {
    fn default() -> Self {
        Self { debug: false, time: true, utc: false, json: false }
    }
}

impl Default for LameDuck {
    fn default() -> Self {
        Self { grace: Duration::from_secs(10), duration: Duration::from_secs(120) }
    }
}
