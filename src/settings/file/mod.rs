//! The configuration file: its top level here, and each kind of block in a file of its own.

mod authorization;
mod cursor;
mod leaf;
mod listeners;
mod mappings;
mod mqtt;
mod syntax;
mod unserved;
mod values;

use std::path::{Path, PathBuf};
use std::time::Duration;

use hashbrown::HashMap;
use jackfield_limits::MAX_CONFIGURED_LIMIT;

use syntax::{Document, Entry};
pub use unserved::{USE_A_LOG_FILE, USE_A_PROFILER, USE_A_PROXY};
use values::{Checker, Read, Setting, set};
pub use values::{parse_duration, parse_number, port};

use super::{Environment, LameDuck, Request};
use crate::broker;
use crate::diagnostics::{Diagnostic, Rejected, Span};

/// A file that loaded.
#[derive(Default)]
pub struct File {
    /// Rendered for a terminal, or empty.
    pub warnings: String,
    document: Document,
    places: HashMap<String, Span>,
}

impl File {
    /// Fills `request` from the file at `path`.
    pub fn read(
        path: &Path,
        environment: Environment<'_>,
        request: &mut Request,
        files: &mut Vec<PathBuf>,
    ) -> Result<Self, Rejected> {
        let mut document = Document::default();
        let entries = document.read(path, environment);
        files.append(&mut document.paths);
        let mut checker = Checker::new(&document);
        checker.fill(request, &entries?, SETTINGS, unserved::AT_THE_TOP);
        let Checker { problems, places, .. } = checker;
        Ok(Self { warnings: document.verdict(&problems)?, document, places })
    }

    /// An error that points at `setting` if the file has it.
    pub fn error_at(&self, setting: &str, message: &str) -> Rejected {
        let rendered =
            self.places.get(setting).map(|&span| self.document.verdict(&[Diagnostic::error(span, message)]));
        rendered.and_then(Result::err).unwrap_or_else(|| Rejected::because(message))
    }
}

const SETTINGS: &[Setting<Request>] = &[
    (&["server_name"], |to, entry, _| set(&mut to.name, entry.text_if_any()?)),
    (&["listen"], |to, entry, _| to.clients.read_address(entry)),
    (&["host", "net"], |to, entry, _| set(&mut to.clients.host, entry.text_if_any()?)),
    (&["port"], |to, entry, _| set(&mut to.clients.port, entry.port()?)),
    (&["http"], |to, entry, _| to.monitor.read_address(entry)),
    (&["http_port", "monitor_port"], |to, entry, _| set(&mut to.monitor.port, entry.port()?)),
    (&["websocket", "ws"], |to, entry, checker| listeners::websocket(&mut to.websocket, entry, checker)),
    (&["leafnodes", "leaf"], |to, entry, checker| leaf::read(&mut to.leaf, entry, checker)),
    (&["mqtt"], mqtt::read),
    (&["tls"], |to, entry, checker| set(&mut to.tls, listeners::tls(entry, checker)?)),
    (&["allow_non_tls"], |to, entry, _| set(&mut to.allow_non_tls, entry.boolean()?)),
    (&["authorization"], |to, entry, checker| authorization::read(&mut to.logins, entry, checker)),
    (&["no_auth_user"], |to, entry, _| set(&mut to.logins.no_auth_user, entry.text_if_any()?)),
    (&["mappings", "maps"], |to, entry, checker| set(&mut to.mappings, mappings::read(entry, checker)?)),
    (&["max_payload"], |to, entry, _| limit(&mut to.broker, entry, |all| &mut all.max_payload)),
    (&["max_pending"], |to, entry, _| {
        set(&mut to.broker.max_pending, entry.limit(defaults().max_pending, isize::MAX as usize)?)
    }),
    (&["max_control_line"], |to, entry, _| limit(&mut to.broker, entry, |all| &mut all.max_control_line)),
    (&["max_connections", "max_conn"], max_connections),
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
    (&["write_timeout"], |_, entry, checker| write_timeout(entry, checker)),
    (&["lame_duck_duration"], |to, entry, _| {
        set(&mut to.lame_duck.duration, entry.duration()?.unwrap_or(LameDuck::default().duration))
    }),
    (&["lame_duck_grace_period"], |to, entry, _| {
        set(&mut to.lame_duck.grace, entry.duration()?.unwrap_or(LameDuck::default().grace))
    }),
    (&["debug"], |to, entry, _| set(&mut to.logging.style.debug, entry.boolean()?)),
    (&["trace", "trace_verbose", "trace_headers"], |to, entry, _| {
        entry.boolean().map(|is_on| to.broker.trace |= is_on)
    }),
    (&["logtime"], |to, entry, _| set(&mut to.logging.style.time, entry.boolean()?)),
    (&["logtime_utc"], |to, entry, _| set(&mut to.logging.style.utc, entry.boolean()?)),
    (&["log_file", "logfile"], |to, entry, _| set(&mut to.logging.file, entry.path()?)),
    (&["log_size_limit", "logfile_size_limit"], |to, entry, _| {
        set(&mut to.logging.size_limit, entry.number_if_positive()?)
    }),
    (&["logfile_max_num", "log_max_num"], |to, entry, _| {
        set(&mut to.logging.most_files, entry.number_if_positive()?)
    }),
    (&["pid_file", "pidfile"], |to, entry, _| set(&mut to.pid_file, entry.path()?)),
    (&["ports_file_dir"], |to, entry, _| set(&mut to.ports_file_dir, entry.path()?)),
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
    "no_fast_producer_stall",
    "no_system_account",
    "no_system",
    "no_sys_acc",
    "server_tags",
    "server_metadata",
    "feature_flags",
    "default_js_domain",
    "ocsp_cache",
    "prof_block_rate",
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

fn max_connections(to: &mut Request, entry: &Entry, checker: &mut Checker<'_>) -> Read<()> {
    limit(&mut to.broker, entry, |all| &mut all.max_connections)?;
    if entry.number_if_positive()?.is_none() {
        let message = "with this value jackfield admits clients, but nats-server 2.15 refuses them all";
        let help = "give a number above 0, or remove the setting";
        Diagnostic::warning(entry.value.span, message).help(help).report(&mut checker.problems);
    }
    Ok(())
}

/// A client is closed only if it reads nothing until the deadline, which is nats-server's `retry`.
fn write_timeout(entry: &Entry, checker: &mut Checker<'_>) -> Read<()> {
    match entry.value.text()? {
        "default" | "retry" => {}
        "close" => checker.warn(
            entry.value.span,
            "jackfield closes a client only if it reads nothing for `write_deadline`, as with `retry`",
        ),
        _ => return Err(entry.value.expected("`default`, `close` or `retry`")),
    }
    Ok(())
}
