//! Applying a [`Setup`], at start-up and again on SIGHUP or a change of file.
//!
//! Everything is loaded, off this thread, before anything is applied, so a bad file changes nothing.

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use futures_util::future::OptionFuture;
use jackfield_limits::{WATCH_POLL, WATCH_SETTLE};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;
use tracing::{error, info, warn};

use super::driver::SharedDriver;
use super::log::{Destination, Log};
use crate::bridge::Plan;
use crate::broker::Broker;
use crate::diagnostics::{Rejected, Severity};
use crate::engine::{CompiledRules, Now};
use crate::http::SharedStatus;
use crate::reload::{self, Watcher, was_written_since};
use crate::settings::Settings;
use crate::subject::Filter;

/// In times the load took, so that large tables do not keep a core busy while the rules are broken.
const REST_BETWEEN_RETRIES: u32 = 10;

/// All that the flags and their files say.
pub struct Setup {
    pub settings: Settings,
    pub rules: CompiledRules,
    /// What the last-value cache holds.
    pub cached: Vec<Filter>,
    /// The imports and the export.
    pub links: Plan,
    /// Rendered for a terminal, or empty.
    pub warnings: String,
    /// The rules in a few words, if there is a rule file.
    pub summary: Option<String>,
    /// Of all the files that the rules were built from.
    pub rules_digest: Option<String>,
}

/// Loads a [`Setup`], noting each file that it tries.
pub type Loader = Arc<dyn Fn(&mut Vec<PathBuf>) -> Result<Setup, Rejected> + Send + Sync>;

/// The settings that a new connection gets.
pub type Current = RefCell<Arc<Settings>>;

pub fn configure(broker: &mut Broker, settings: &Settings, cached: Vec<Filter>, now: Now) {
    broker.set_settings(settings.broker.clone());
    broker.set_logins(settings.logins.clone(), now);
    broker.set_mappings(settings.mappings.clone());
    broker.set_conflated(settings.conflated.clone());
    broker.set_cached(&cached);
    broker.engine_mut().limit_state(settings.max_state);
}

pub fn log_verbatim(text: &str) {
    if !text.trim().is_empty() {
        warn!(name: "verbatim", "{}", text.trim_end());
    }
}

pub struct Reloader {
    loader: Loader,
    hangup: Signal,
    reopen: Signal,
    watcher: Option<Watcher>,
    /// Those of the setup in use.
    files: Vec<PathBuf>,
    links: Plan,
    status: SharedStatus,
}

impl Reloader {
    pub fn new(
        loader: Loader,
        files: Vec<PathBuf>,
        settings: &Settings,
        links: Plan,
        status: SharedStatus,
    ) -> io::Result<Self> {
        let mut watcher = settings.fixed.watch.then(Watcher::new).transpose()?;
        if let Some(watcher) = &mut watcher {
            watcher.watch(&files, settings.loaded_at)?;
        }
        let (hangup, reopen) = (signal(SignalKind::hangup())?, signal(SignalKind::user_defined1())?);
        Ok(Self { loader, hangup, reopen, watcher, files, links, status })
    }

    /// Never returns. Requests that come during a reload lead to one more.
    ///
    /// Rules that fail do not say which files they name, so `--watch` keeps trying them, quietly.
    pub async fn run(&mut self, driver: &SharedDriver, current: &Current, log: &Log) {
        let (mut failure, mut retry_after) = (None, WATCH_POLL);
        loop {
            let retries = failure.is_some() && self.watcher.is_some();
            let changed = OptionFuture::from(self.watcher.as_mut().map(Watcher::changed));
            let is_retry = tokio::select! {
                _ = self.hangup.recv() => false,
                Some(()) = changed => false,
                () = sleep(retry_after), if retries => true,
                _ = self.reopen.recv() => {
                    reopen(log, current).await;
                    continue;
                }
            };
            let started = Instant::now();
            let (loaded, has_settled) = self.load(current).await;
            retry_after = WATCH_POLL.max(started.elapsed() * REST_BETWEEN_RETRIES);
            match loaded {
                _ if is_retry && !has_settled => {}
                Ok((destination, setup)) => {
                    failure = None;
                    log.redirect(destination, setup.settings.logging.style);
                    apply(setup, driver, current, &self.status).await;
                }
                Err(cause) if is_retry && failure.as_ref() == Some(&cause) => {}
                Err(cause) => {
                    self.status.lock().note_failed_reload(&cause.findings);
                    let first = cause.findings.iter().find(|finding| finding.severity == Severity::Error);
                    let headline = first.and_then(|error| error.message.lines().next());
                    log_verbatim(&cause.to_string());
                    error!("Reload failed, and nothing was changed: {}", headline.unwrap_or("see above"));
                    failure = Some(cause);
                }
            }
        }
    }

    /// Also says whether every file had been still for long enough to be whole.
    async fn load(&mut self, current: &Current) -> (Result<(Destination, Setup), Rejected>, bool) {
        let (loader, fixed) = (Arc::clone(&self.loader), current.borrow().fixed.clone());
        let (links, loaded_at) = (self.links.clone(), SystemTime::now());
        let load = move || {
            let mut files = Vec::new();
            let loaded = loader(&mut files).and_then(|setup| {
                if let Some(setting) = fixed.difference(&setup.settings.fixed) {
                    return Err(Rejected::because(format!("{setting} cannot change without a restart")));
                }
                if let Some(forms) = links.difference(&setup.links) {
                    return Err(Rejected::because(format!("{forms} cannot change without a restart")));
                }
                Ok((Destination::open(&setup.settings.logging).map_err(Rejected::because)?, setup))
            });
            let has_settled = !files.iter().any(|path| was_written_since(path, loaded_at - WATCH_SETTLE));
            (files, loaded, has_settled)
        };
        match reload::off_thread(load).await {
            Ok((files, loaded, has_settled)) => {
                self.watch(files, loaded.is_ok(), loaded_at);
                (loaded, has_settled)
            }
            Err(error) => (Err(Rejected::because(error)), true),
        }
    }

    /// After a failure, the mending may come in a file of either setup.
    fn watch(&mut self, mut files: Vec<PathBuf>, has_loaded: bool, loaded_at: SystemTime) {
        if has_loaded {
            self.files.clone_from(&files);
        } else {
            files.extend_from_slice(&self.files);
        }
        if let Some(Err(error)) = self.watcher.as_mut().map(|watcher| watcher.watch(&files, loaded_at)) {
            warn!("{error}");
        }
    }
}

async fn apply(setup: Setup, driver: &SharedDriver, current: &Current, status: &SharedStatus) {
    let Setup { settings, rules, cached, warnings, summary, rules_digest, .. } = setup;
    log_verbatim(&warnings);
    warn_of_lost_guards(&current.borrow(), &settings);
    reload::swap(driver, rules, |broker, now| {
        configure(broker, &settings, cached, now);
        status.lock().note_reload(&settings, rules_digest);
        current.replace(Arc::new(settings));
    })
    .await;
    match summary {
        Some(rules) => info!("Reloaded server configuration, and {rules}"),
        None => info!("Reloaded server configuration"),
    }
}

fn warn_of_lost_guards(before: &Settings, after: &Settings) {
    if after.logins.is_open() && !before.logins.is_open() {
        warn!("This reload turns logins off: anyone may now connect");
    }
    let encrypts = |settings: &Settings| settings.tls.as_ref().is_some_and(|tls| tls.has_certificate);
    if !encrypts(after) && encrypts(before) {
        warn!("This reload turns TLS off: new connections are not encrypted");
    }
}

/// Lets a tool such as logrotate move the file away.
async fn reopen(log: &Log, current: &Current) {
    let logging = current.borrow().logging.clone();
    let style = logging.style;
    match reload::off_thread(move || Destination::open(&logging)).await.flatten() {
        Ok(destination) => {
            log.redirect(destination, style);
            info!("File log re-opened");
        }
        Err(error) => error!("{error}"),
    }
}
