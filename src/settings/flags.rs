//! The server's flags, which are nats-server's and monoblok's together.
//!
//! No flag that takes a secret has a parser, since clap would quote the value in its error.

use std::path::PathBuf;
use std::time::Duration;

use jackfield_limits::{DEFAULT_MAX_STATE_BYTES, MAX_INTERVAL_MS, MAX_SOCKET_THREADS};

use super::file::{parse_duration, parse_number};
use super::leaf::{HubUrl, Remote};
use super::{DEFAULT_HOST, Environment, LoginRequest, Request, USE_THE_BRIDGE};
use crate::subject::Filter;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Serving")]
pub struct Flags {
    /// A configuration file in nats-server's syntax, which flags override
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Address to listen on; 0.0.0.0 accepts other machines [default: 127.0.0.1]
    #[arg(short = 'a', long, aliases = ["addr", "net"])]
    host: Option<String>,

    /// Port to listen on; 0 or -1 picks a free one [default: 4222]
    #[arg(short, long, allow_negative_numbers = true, value_parser = port)]
    port: Option<u16>,

    /// The server's name in INFO and monitoring
    #[arg(short, long, alias = "server_name")]
    name: Option<String>,

    /// Port for read-only HTTP monitoring; -1 picks a free one
    #[arg(short = 'm', long = "http_port", value_name = "PORT", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(-1..=65_535))]
    monitor_port: Option<i32>,

    /// Port for HTTP data: /pub, /sub and /latest; 0 or -1 picks a free one
    #[arg(long = "http-port", value_name = "PORT", allow_negative_numbers = true, value_parser = port)]
    pub(super) http_data_port: Option<u16>,

    /// Address for HTTP data
    #[arg(long = "http-host", value_name = "HOST", default_value = DEFAULT_HOST)]
    pub(super) http_data_host: String,

    /// Another host name by which clients without credentials may reach --http-port; may be repeated
    #[arg(long = "http-allow-host", value_name = "NAME")]
    pub(super) http_data_names: Vec<String>,

    /// Write the process id to this file
    #[arg(short = 'P', long, value_name = "FILE", alias = "pidfile")]
    pub pid: Option<PathBuf>,

    /// Write the listeners' addresses to a file in this directory
    #[arg(long = "ports_file_dir", value_name = "DIR")]
    ports_file_dir: Option<PathBuf>,

    /// Port for MQTT devices, usually 1883; 0 or -1 picks a free one
    #[arg(long, value_name = "PORT", allow_negative_numbers = true, value_parser = port)]
    pub(super) mqtt_port: Option<u16>,

    /// Join a NATS cluster as a leaf node, through any of these servers; may be repeated
    #[arg(long, value_name = "URL")]
    leaf: Vec<String>,

    /// Threads for sockets and TLS; above 1, the rules get one more to themselves
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=MAX_SOCKET_THREADS))]
    pub(super) threads: u16,

    /// Never sleep: spends a whole core to cut each message's latency
    #[arg(long)]
    pub(super) busy_poll: bool,

    /// Keep rule state and the last-value cache in this file across restarts
    #[arg(long, value_name = "FILE", help_heading = "State")]
    pub(super) snapshot: Option<PathBuf>,

    /// Also write the snapshot this often
    #[arg(long, value_name = "SECONDS", requires = "snapshot", value_parser = seconds, help_heading = "State")]
    pub(super) snapshot_every: Option<Duration>,

    /// Reload when a rule file, table, certificate or configuration changes
    #[arg(long, help_heading = "State")]
    pub(super) watch: bool,

    /// Memory for rule state, such as 512MiB; at the limit new keys are refused
    #[arg(long, value_name = "SIZE", default_value_t = DEFAULT_MAX_STATE_BYTES, value_parser = size)]
    #[arg(help_heading = "State")]
    pub(super) max_state: usize,

    /// Give a lagging subscriber only the latest message of each matching subject; may be repeated
    #[arg(long, value_name = "FILTER", value_parser = |text: &str| Filter::parse(text.as_bytes()))]
    #[arg(help_heading = "State")]
    pub(super) conflate: Vec<Filter>,

    /// Ignore `lvc` forms
    #[arg(long, help_heading = "State")]
    pub no_lvc: bool,

    /// How often $STATS is published; 0 for never [default: 60000]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(i64).range(0..=MAX_INTERVAL_MS))]
    #[arg(help_heading = "State")]
    stats_tick_ms: Option<i64>,

    #[command(flatten)]
    logins: LoginFlags,

    #[command(flatten)]
    tls: TlsFlags,

    #[command(flatten)]
    log: LogFlags,

    #[command(flatten)]
    foreign: ForeignFlags,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Logins")]
struct LoginFlags {
    /// The one user who may connect
    #[arg(long, group = "one_user")]
    user: Option<String>,

    /// That user's password, or its bcrypt hash
    #[arg(long, value_name = "PASSWORD", group = "one_password", allow_hyphen_values = true)]
    pass: Option<String>,

    /// The token that clients must give, or its bcrypt hash
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["one_user", "one_password", "auth_token_env"])]
    auth: Option<String>,

    /// As --user, from this environment variable
    #[arg(long, value_name = "VAR", group = "one_user", requires = "one_password")]
    auth_user_env: Option<String>,

    /// As --pass, from this environment variable
    #[arg(long, value_name = "VAR", group = "one_password", requires = "one_user")]
    auth_pass_env: Option<String>,

    /// As --auth, from this environment variable
    #[arg(long, value_name = "VAR", conflicts_with_all = ["one_user", "one_password"])]
    auth_token_env: Option<String>,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "TLS")]
struct TlsFlags {
    /// Require TLS, as any flag below does
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    tls: Option<bool>,

    /// The server's certificate chain, in PEM
    #[arg(long, alias = "tls-cert", value_name = "FILE")]
    tlscert: Option<PathBuf>,

    /// The server's private key, in PEM
    #[arg(long, alias = "tls-key", value_name = "FILE")]
    tlskey: Option<PathBuf>,

    /// Require a client certificate signed by --tlscacert
    #[arg(long)]
    tlsverify: bool,

    /// The authorities that sign client certificates, in PEM
    #[arg(long, value_name = "FILE")]
    tlscacert: Option<PathBuf>,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Log")]
struct LogFlags {
    /// Append the log to this file, in place of stderr
    #[arg(short, long, value_name = "FILE")]
    log: Option<PathBuf>,

    /// Start a new log file past this size
    #[arg(long = "log_size_limit", value_name = "SIZE", value_parser = size)]
    log_size_limit: Option<usize>,

    /// Whether lines carry the time [default: true]
    #[arg(short = 'T', long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    logtime: Option<bool>,

    /// As text, or as one JSON object a line
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"], default_value = "text")]
    log_format: String,

    /// Log connections as they come
    #[arg(short = 'D', long)]
    debug: bool,

    /// Log each client operation, without its payload
    #[arg(short = 'V', long, alias = "VV")]
    trace: bool,

    /// Both -D and -V
    #[arg(long = "DV", alias = "DVV")]
    debug_and_trace: bool,
}

/// Flags of the other two programs that change nothing here, or that cannot be honoured.
#[derive(clap::Args, Clone)]
struct ForeignFlags {
    #[arg(long = "io-uring", alias = "no-io-uring", hide = true)]
    _io_uring: bool,
    #[arg(long = "store_dir", alias = "sd", hide = true)]
    _store_dir: Option<PathBuf>,
    #[arg(long = "max_traced_msg_len", hide = true)]
    _max_traced_msg_len: Option<u64>,
    #[arg(long = "client_advertise", hide = true)]
    _client_advertise: Option<String>,

    #[arg(long, alias = "js", hide = true)]
    jetstream: bool,
    #[arg(long, hide = true)]
    #[arg(aliases = ["cluster_listen", "cluster_name", "cluster_advertise", "connect_retries"])]
    cluster: Option<String>,
    #[arg(long = "no_advertise", hide = true)]
    no_advertise: bool,
    #[arg(long, hide = true)]
    routes: Option<String>,
    #[arg(long = "https_port", alias = "ms", hide = true, allow_negative_numbers = true)]
    https_port: Option<String>,
    #[arg(short, long, hide = true)]
    syslog: bool,
    #[arg(short, long = "remote_syslog", hide = true)]
    remote_syslog: Option<String>,
    #[arg(long, hide = true)]
    profile: Option<String>,
}

impl Flags {
    pub(super) fn apply(&self, request: &mut Request, environment: Environment<'_>) -> Result<(), String> {
        self.foreign.refuse()?;
        overlay(&mut request.name, &self.name);
        overlay(&mut request.clients.host, &self.host);
        overlay(&mut request.clients.port, &self.port);
        overlay(&mut request.mqtt.listen.port, &self.mqtt_port);
        overlay(&mut request.pid_file, &self.pid);
        overlay(&mut request.ports_file_dir, &self.ports_file_dir);
        if let Some(port) = self.monitor_port {
            request.monitor.port = super::file::port(port.into());
        }
        request.broker.stats_tick_ms = self.stats_tick_ms.unwrap_or(request.broker.stats_tick_ms);
        if !self.leaf.is_empty() {
            let urls = self.leaf.iter().flat_map(|list| list.split(',')).map(HubUrl::parse);
            let urls = urls.collect::<Result<_, _>>().map_err(|cause| format!("--leaf: {cause}"))?;
            match &mut request.leaf.remotes[..] {
                [] => request.leaf.remotes.push(Remote { urls, ..Remote::default() }),
                [only] => only.urls = urls,
                _ => return Err(
                    "--leaf replaces the URLs of one remote, and the file has several; use one or the other"
                        .into(),
                ),
            }
        }
        self.tls.apply(request);
        self.log.apply(request);
        self.logins.apply(&mut request.logins, environment)
    }
}

impl LoginFlags {
    /// One credential given by flags replaces all those of the file.
    fn apply(&self, request: &mut LoginRequest, environment: Environment<'_>) -> Result<(), String> {
        let given = |direct: &Option<String>, variable: &Option<String>, flag: &str| match variable {
            // The name is not quoted, in case the secret itself was given in its place.
            Some(name) => environment(name)
                .filter(|value| !value.is_empty())
                .map(Some)
                .ok_or_else(|| format!("the environment variable that {flag} names is not set, or is empty")),
            None => Ok(direct.clone()),
        };
        let token = given(&self.auth, &self.auth_token_env, "--auth-token-env")?;
        let user = given(&self.user, &self.auth_user_env, "--auth-user-env")?;
        let password = given(&self.pass, &self.auth_pass_env, "--auth-pass-env")?;
        if token.is_some() {
            *request = LoginRequest { token, timeout: request.timeout, ..LoginRequest::default() };
        } else if user.is_some() || password.is_some() {
            (request.token, request.no_auth_user, request.users) = (None, None, Vec::new());
            overlay(&mut request.user, &user);
            overlay(&mut request.password, &password);
        }
        Ok(())
    }
}

impl TlsFlags {
    fn apply(&self, request: &mut Request) {
        let has_files = self.tlscert.is_some() || self.tlskey.is_some() || self.tlscacert.is_some();
        if self.tls == Some(false) {
            request.tls = None;
        } else if self.tls.is_some() || self.tlsverify || has_files {
            let tls = request.tls.get_or_insert_default();
            overlay(&mut tls.certificate, &self.tlscert);
            overlay(&mut tls.key, &self.tlskey);
            overlay(&mut tls.authority, &self.tlscacert);
            tls.verify |= self.tlsverify;
        }
    }
}

impl LogFlags {
    fn apply(&self, request: &mut Request) {
        let logging = &mut request.logging;
        overlay(&mut logging.file, &self.log);
        if let Some(limit) = self.log_size_limit {
            logging.size_limit = (limit > 0).then_some(limit as u64);
        }
        logging.style.time = self.logtime.unwrap_or(logging.style.time);
        logging.style.json = self.log_format == "json";
        logging.style.debug |= self.debug || self.debug_and_trace;
        request.broker.trace |= self.trace || self.debug_and_trace;
    }
}

impl ForeignFlags {
    fn refuse(&self) -> Result<(), String> {
        use super::file::{USE_A_LOG_FILE, USE_A_PROFILER, USE_A_PROXY};
        let is_on = |port: &Option<String>| port.as_ref().is_some_and(|port| port != "0");
        let refusals = [
            (self.jetstream, "JetStream (-js, --jetstream)", USE_THE_BRIDGE),
            (self.routes.is_some(), "cluster routes (--routes)", USE_THE_BRIDGE),
            (self.cluster.is_some() || self.no_advertise, "clusters (--cluster and its kin)", USE_THE_BRIDGE),
            (is_on(&self.https_port), "monitoring over HTTPS (-ms, --https_port)", USE_A_PROXY),
            (
                self.syslog || self.remote_syslog.is_some(),
                "syslog (--syslog, --remote_syslog)",
                USE_A_LOG_FILE,
            ),
            (is_on(&self.profile), "Go's profiler (--profile)", USE_A_PROFILER),
        ];
        match refusals.into_iter().find(|&(is_given, ..)| is_given) {
            Some((_, what, instead)) => Err(format!("jackfield does not serve {what}; {instead}")),
            None => Ok(()),
        }
    }
}

fn overlay<T: Clone>(setting: &mut Option<T>, flag: &Option<T>) {
    if flag.is_some() {
        setting.clone_from(flag);
    }
}

fn port(text: &str) -> Result<u16, &'static str> {
    if text == "-1" {
        Ok(0)
    } else {
        text.parse().map_err(|_| "a port is a number up to 65535, or -1 for a free one")
    }
}

pub fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_number(&text.replace(' ', "")).and_then(|number| number.try_into().ok());
    bytes.ok_or("a size is a whole number of bytes, or has a unit as in 64KiB, 512MiB or 2GiB")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).ok_or("a time is a number of seconds, or has a unit as in 500ms or 5m")
}
