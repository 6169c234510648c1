//! The configuration file: its top level here, and each kind of block in a file of its own.

mod authorization;
mod cursor;
mod listeners;
mod mappings;
mod syntax;
mod values;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jackfield_limits::MAX_CONFIGURED_LIMIT;

use syntax::{Document, Entry};
use values::{Checker, Read, Setting, Unserved, set};
pub use values::{parse_duration, parse_number, port};

use super::{Environment, LameDuck, Request, USE_THE_BRIDGE};
use crate::broker;
use crate::diagnostics::Rejected;

pub const USE_A_PROXY: &str = "use `http_port` or -m, behind a proxy if it needs TLS or a path";
pub const USE_A_LOG_FILE: &str = "log to stderr, or to a file with `log_file` or -l";
pub const USE_A_PROFILER: &str = "use the system's profiler, or the rules' times in /metrics";
const REMOVE_IT: &str = "remove the setting";

/// Fills `request` from the file at `path`, and returns the rendered warnings.
pub fn read(
    path: &Path,
    environment: Environment<'_>,
    request: &mut Request,
    files: &mut Vec<PathBuf>,
) -> Result<String, Rejected> {
    let mut document = Document::default();
    let entries = document.read(path, environment);
    files.append(&mut document.paths);
    let mut checker = Checker { document: &document, problems: Vec::new() };
    checker.fill(request, &entries?, SETTINGS, UNSERVED);
    document.verdict(&checker.problems)
}

const SETTINGS: &[Setting<Request>] = &[
    (&["server_name"], |to, entry, _| set(&mut to.name, entry.text()?)),
    (&["listen"], |to, entry, _| to.clients.read_address(entry)),
    (&["host", "net"], |to, entry, _| set(&mut to.clients.host, entry.text()?)),
    (&["port"], |to, entry, _| set(&mut to.clients.port, entry.port()?)),
    (&["http"], |to, entry, _| to.monitor.read_address(entry)),
    (&["http_port", "monitor_port"], |to, entry, _| set(&mut to.monitor.port, entry.port()?)),
    (&["websocket", "ws"], |to, entry, checker| listeners::websocket(&mut to.websocket, entry, checker)),
    (&["tls"], |to, entry, checker| set(&mut to.tls, listeners::tls(entry, checker)?)),
    (&["allow_non_tls"], |to, entry, _| set(&mut to.allow_non_tls, entry.boolean()?)),
    (&["authorization"], |to, entry, checker| authorization::read(&mut to.logins, entry, checker)),
    (&["no_auth_user"], |to, entry, _| set(&mut to.logins.no_auth_user, entry.text()?)),
    (&["mappings", "maps"], |to, entry, checker| set(&mut to.mappings, mappings::read(entry, checker)?)),
    (&["max_payload"], |to, entry, _| limit(&mut to.broker, entry, |all| &mut all.max_payload)),
    (&["max_pending"], |to, entry, _| {
        set(&mut to.broker.max_pending, entry.limit(defaults().max_pending, isize::MAX as usize)?)
    }),
    (&["max_control_line"], |to, entry, _| limit(&mut to.broker, entry, |all| &mut all.max_control_line)),
    (&["max_connections", "max_conn"], |to, entry, _| {
        limit(&mut to.broker, entry, |all| &mut all.max_connections)
    }),
    (&["max_subscriptions", "max_subs"], |to, entry, _| {
        let most = entry.limit(MAX_CONFIGURED_LIMIT, MAX_CONFIGURED_LIMIT)?;
        set(&mut to.broker.max_subscriptions, (most < MAX_CONFIGURED_LIMIT).then_some(most))
    }),
    (&["ping_max"], |to, entry, _| {
        let most = entry.limit(defaults().max_pings_out as usize, MAX_CONFIGURED_LIMIT)?;
        set(&mut to.broker.max_pings_out, most as u32)
    }),
    (&["ping_interval"], |to, entry, _| millis(&mut to.broker, entry, |all| &mut all.ping_interval_ms)),
    (&["write_deadline"], |to, entry, _| millis(&mut to.broker, entry, |all| &mut all.write_deadline_ms)),
    (&["lame_duck_duration"], |to, entry, _| {
        set(&mut to.lame_duck.duration, entry.duration()?.unwrap_or(LameDuck::default().duration))
    }),
    (&["lame_duck_grace_period"], |to, entry, _| {
        set(&mut to.lame_duck.grace, entry.duration()?.unwrap_or(LameDuck::default().grace))
    }),
    (&["debug"], |to, entry, _| set(&mut to.logging.style.debug, entry.boolean()?)),
    (&["trace", "trace_verbose"], |to, entry, _| entry.boolean().map(|is_on| to.broker.trace |= is_on)),
    (&["logtime"], |to, entry, _| set(&mut to.logging.style.time, entry.boolean()?)),
    (&["logtime_utc"], |to, entry, _| set(&mut to.logging.style.utc, entry.boolean()?)),
    (&["log_file", "logfile"], |to, entry, _| set(&mut to.logging.file, entry.path()?)),
    (&["log_size_limit", "logfile_size_limit"], |to, entry, _| {
        set(&mut to.logging.size_limit, Some(entry.number(0..=i64::MAX)? as u64).filter(|&bytes| bytes > 0))
    }),
    (&["pid_file", "pidfile"], |to, entry, _| set(&mut to.pid_file, entry.path()?)),
    (&["ports_file_dir"], |to, entry, _| set(&mut to.ports_file_dir, entry.path()?)),
    (&["jetstream"], |_, entry, _| only_if_off(entry, USE_THE_BRIDGE)),
    (&["syslog"], |_, entry, _| only_if_off(entry, USE_A_LOG_FILE)),
    (&["no_header_support", "no_fast_producer_stall"], |_, entry, _| only_if_off(entry, REMOVE_IT)),
    (&["store_dir", "storedir"], |_, entry, _| entry.text().map(drop)),
    (WITHOUT_EFFECT, |_, entry, checker| checker.without_effect(entry)),
];

/// These tune or describe parts of nats-server that no client of jackfield would miss.
const WITHOUT_EFFECT: &[&str] = &[
    "max_traced_msg_len",
    "client_advertise",
    "max_closed_clients",
    "connect_error_reports",
    "reconnect_error_reports",
    "disable_sublist_cache",
    "no_sublist_cache",
    "no_system_account",
    "no_sys_acc",
    "server_tags",
    "server_metadata",
];

const UNSERVED: &[Unserved] = &[
    (&["cluster", "routes", "gateway", "gateways", "leafnodes", "leaf"], USE_THE_BRIDGE),
    (&["accounts", "system_account", "system", "mqtt", "default_js_domain"], USE_THE_BRIDGE),
    (&["operator", "operators", "root", "roots", "root_operator", "root_operators"], USE_THE_BRIDGE),
    (&["trusted", "trusted_keys", "resolver", "account_resolver", "accounts_resolver"], USE_THE_BRIDGE),
    (&["resolver_preload", "resolver_tls", "resolver_pinned_accounts", "default_sentinel"], USE_THE_BRIDGE),
    (&["https", "https_port", "http_base_path"], USE_A_PROXY),
    (&["remote_syslog"], USE_A_LOG_FILE),
    (&["prof_port", "prof_block_rate"], USE_A_PROFILER),
    (&["ocsp", "ocsp_cache", "max_subscription_tokens", "max_sub_tokens"], REMOVE_IT),
    (&["logfile_max_num", "log_max_num", "trace_headers", "proxies", "proxy_protocol"], REMOVE_IT),
];

fn defaults() -> broker::Settings {
    broker::Settings::default()
}

fn limit(
    to: &mut broker::Settings,
    entry: &Entry,
    field: fn(&mut broker::Settings) -> &mut usize,
) -> Read<()> {
    set(field(to), entry.limit(*field(&mut defaults()), MAX_CONFIGURED_LIMIT)?)
}

fn millis(
    to: &mut broker::Settings,
    entry: &Entry,
    field: fn(&mut broker::Settings) -> &mut i64,
) -> Read<()> {
    let given = entry.duration()?.as_ref().map(Duration::as_millis);
    set(field(to), given.map_or(*field(&mut defaults()), |millis| millis as i64))
}

/// Accepts a switch for something that is not served, provided that it turns that off.
fn only_if_off(entry: &Entry, instead: &str) -> Read<()> {
    let is_disabled =
        entry.value.text().is_ok_and(|text| matches!(&*text.to_lowercase(), "disabled" | "disable"));
    if is_disabled || entry.value.boolean() == Some(false) { Ok(()) } else { Err(entry.unserved(instead)) }
}
