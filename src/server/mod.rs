//! The shell around the broker: sockets, clocks, signals and the log.
//!
//! One thread owns the broker and every socket, so a message crosses no lock or queue between its
//! read and its write, unless `--threads` moves the sockets to others. Nothing on that thread may block, but for a bounded wait when a burst outruns its reader.

mod connection;
mod driver;
mod handshake;
mod leaf;
mod listener;
mod listeners;
mod log;
mod reloading;
mod tasks;
pub mod threads;
mod tls;
mod turns;
pub mod websocket;
mod wire;

use std::cell::RefCell;
use std::future::pending;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use driver::{Driver, SharedDriver};
use jackfield_limits::SHUTDOWN_FLUSH;
use leaf::LeafLink;
pub use listeners::Addresses;
use listeners::Listeners;
use log::Log;
use reloading::{Current, Reloader};
pub use reloading::{Loader, Setup};
use threads::Threads;
use tokio::runtime::{Builder, LocalOptions};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet, yield_now};
use tokio::time::timeout;
use tracing::{error, info, warn};

use crate::bridge::{Bridge, Intake};
use crate::broker::{Broker, ServerIdentity};
use crate::clock::Clock;
use crate::handle::BrokerHandle;
use crate::http;
use crate::snapshot::Snapshots;

/// Serves `setup`, which `loader` made from `files`, until a signal ends it. It fails only if it
/// cannot start, cannot write its last snapshot, or loses exports at its end.
pub fn run(
    setup: Setup,
    files: Vec<PathBuf>,
    loader: Loader,
    on_ready: impl FnOnce(&Addresses),
) -> io::Result<()> {
    let log = Log::start(&setup.settings.logging)?;
    let logs_to_file = setup.settings.logging.file.is_some();
    let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
    let outcome = runtime.block_on(serve(setup, files, loader, on_ready, &log));
    // A password check may still be running, for a client that is gone.
    runtime.shutdown_background();
    // The caller reports it on stderr, which nobody may be reading.
    if logs_to_file && let Err(cause) = &outcome {
        error!(name: "fatal", "{cause}");
    }
    outcome
}

async fn serve(
    setup: Setup,
    files: Vec<PathBuf>,
    loader: Loader,
    on_ready: impl FnOnce(&Addresses),
    log: &Log,
) -> io::Result<()> {
    let Setup { settings, rules, cached, links, warnings, summary, rules_digest } = setup;
    let fixed = settings.fixed.clone();
    let mut stop = StopSignals::new()?;
    let mut lame_duck = signal(SignalKind::user_defined2())?;
    let status = http::SharedStatus::new(http::Status::new(&settings, rules_digest).into());
    let mut reloader = Reloader::new(loader, files, &settings, links.clone(), status.clone())?;
    reloading::log_verbatim(&warnings);
    let listeners = Listeners::bind(&fixed)?;
    let addresses = listeners.addresses();

    info!("Starting jackfield {}", env!("CARGO_PKG_VERSION"));
    summary.inspect(|rules| info!("Loaded {rules}"));
    let (id, clock) = (server_id(), Clock::start());
    let identity =
        ServerIdentity { name: fixed.name.clone().unwrap_or(id.clone()), id, address: addresses.clients };
    let mut broker = Broker::new(&rules, settings.broker.clone(), identity, clock.now());
    broker.pace_timers_by(Instant::now);
    // Holding them would keep their native code past a reload.
    drop(rules);
    reloading::configure(&mut broker, &settings, cached, clock.now());
    if fixed.monitor.is_some() {
        broker.engine_mut().time_rules_by(Instant::now);
    }
    let bridge = Bridge::attach(links, &mut broker)?;
    let snapshots = fixed.snapshot.as_ref().map(|path| Snapshots::open(path, &mut broker, clock.now()));
    let (mut snapshots, positions) = snapshots.transpose()?.unzip();
    let mut intake = Intake::new(&bridge, positions, &mut broker, clock.now())?;

    let ((checks, checks_due), (streams, mut new_streams)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let threads = Threads::start(fixed.threads, fixed.busy_poll)?;
    let driver = Rc::new(RefCell::new(Driver::new(broker, clock, threads, checks)));
    let mut tasks = JoinSet::new();
    tasks.spawn_local(Rc::clone(&bridge).carry_exports());
    if let Some(path) = &fixed.pid_file {
        listeners::write_file(path, &std::process::id().to_string())?;
    }
    tokio::select! {
        opened = open_streams(&mut intake, snapshots.as_mut(), &driver, &bridge) => opened?,
        () = stop.next() => return Ok(()),
    }

    let current = RefCell::new(Arc::new(settings));
    let (mut connections, mut http, mut _ports_file) = (JoinSet::new(), None, None);
    let serving = async {
        intake.catch_up(&driver).await?;
        bridge.stand_for_lease(&driver, &mut tasks).await?;
        tasks.spawn_local(tasks::keep_time(Rc::clone(&driver)));
        tasks.spawn_local(tasks::share_turns(Rc::clone(&driver)));
        tasks.spawn_local(tasks::check_passwords(Rc::clone(&driver), checks_due));
        if fixed.busy_poll {
            tasks.spawn_local(tasks::stay_awake());
        }
        intake.go_live(&driver, &mut tasks).await?;
        for remote in &fixed.leaf.remotes {
            let link = LeafLink::new(Rc::clone(&driver), remote.clone(), fixed.leaf.reconnect_wait);
            connections.spawn_local(link.keep_up());
        }
        let (mut listeners, settings) = (listeners.open()?, Arc::clone(&current.borrow()));
        http =
            listeners.take_http(&fixed)?.map(|config| http::start(config, status, streams)).transpose()?.map(
                |(http, broker_tasks)| {
                    tasks.spawn_local(tasks::run_broker_tasks(Rc::clone(&driver), broker_tasks));
                    http
                },
            );
        let folder = fixed.ports_file_dir.as_ref();
        _ports_file = folder.map(|folder| addresses.write_ports_file(folder, &settings)).transpose()?;
        addresses.announce(&settings);
        drop(settings);
        info!("Server is ready");
        on_ready(&addresses);
        tokio::select! {
            () = serve_clients(listeners, &mut new_streams, &mut lame_duck, &mut connections, &driver, &current) => {}
            () = watch_over(&mut tasks) => {}
        }
        io::Result::Ok(())
    };
    let keep_snapshots = async {
        match &mut snapshots {
            Some(snapshots) => _ = snapshots.keep(&driver, &*bridge, fixed.snapshot_every).await,
            None => pending().await,
        }
    };
    tokio::select! {
        served = serving => served?,
        () = reloader.run(&driver, &current, log) => {}
        () = keep_snapshots => {}
        () = stop.next() => {}
    }

    // Input that arrived together with the signal gets its turn.
    yield_now().await;
    // From here nothing may change the state, or the snapshot would lose or repeat what that emits.
    tasks.abort_all();
    serve_last_streams(&mut new_streams, &mut connections, &driver);
    driver.borrow_mut().shut_down();
    tokio::select! {
        _ = timeout(SHUTDOWN_FLUSH, bridge.drain()) => {}
        () = stop.next() => {}
    }
    bridge.release_lease(&driver).await;
    let exported = bridge.report_unconfirmed(snapshots.is_some());
    let finish =
        |snapshots: Snapshots| driver.with_broker(|broker, now| snapshots.finish(broker, &*bridge, now));
    let saved = snapshots.map_or(Ok(()), finish);
    let flushed = async {
        while connections.join_next().await.is_some() {}
        if let Some(http) = &http {
            http.finish_streams().await;
        }
    };
    tokio::select! {
        _ = timeout(SHUTDOWN_FLUSH, flushed) => {}
        () = stop.next() => {}
    }
    let late = if connections.is_empty() {
        http.as_ref().map_or(0, http::Http::open_streams)
    } else {
        connections.len()
    };
    if late > 0 {
        warn!("{late} connection(s) did not take all their messages before the exit");
    }
    info!("Server stopped: {}", driver.with_broker(|broker, _| broker.counters()));
    saved.and(exported)
}

/// Finds each stream's position, and has it on disk before any message is taken.
async fn open_streams(
    intake: &mut Intake,
    snapshots: Option<&mut Snapshots>,
    driver: &SharedDriver,
    bridge: &Bridge,
) -> io::Result<()> {
    match (intake.open().await?, snapshots) {
        (true, Some(snapshots)) => snapshots.write_first(driver, bridge).await,
        _ => Ok(()),
    }
}

/// Accepts clients until lame duck mode begins, and returns when that has sent them all away.
async fn serve_clients(
    mut listeners: Listeners,
    new_streams: &mut mpsc::UnboundedReceiver<http::EventStream>,
    lame_duck: &mut Signal,
    connections: &mut JoinSet<()>,
    driver: &SharedDriver,
    current: &Current,
) {
    loop {
        tokio::select! {
            (socket, peer, kind) = listeners.accept() => {
                let settings = Arc::clone(&current.borrow());
                connections.spawn_local(connection::serve(Rc::clone(driver), socket, peer, kind, settings));
            }
            Some(stream) = new_streams.recv() => {
                connections.spawn_local(connection::serve_events(Rc::clone(driver), stream));
            }
            () = watch_over(connections) => {}
            _ = lame_duck.recv() => break,
        }
    }
    drop(listeners);
    serve_last_streams(new_streams, connections, driver);
    let pace = current.borrow().lame_duck;
    tokio::select! {
        () = tasks::dismiss_clients(driver, pace) => {}
        () = watch_over(connections) => {}
    }
}

/// Takes no more streams. Those that wait here are subscribed already, and may be owed events.
fn serve_last_streams(
    new_streams: &mut mpsc::UnboundedReceiver<http::EventStream>,
    connections: &mut JoinSet<()>,
    driver: &SharedDriver,
) {
    new_streams.close();
    while let Ok(stream) = new_streams.try_recv() {
        connections.spawn_local(connection::serve_events(Rc::clone(driver), stream));
    }
}

/// Never returns. A task that panicked may have left the broker half changed, and serving on would hide that.
async fn watch_over(tasks: &mut JoinSet<()>) {
    while let Some(ended) = tasks.join_next().await {
        if let Err(Ok(panic)) = ended.map_err(JoinError::try_into_panic) {
            std::panic::resume_unwind(panic);
        }
    }
    pending().await
}

/// A random id in the shape of nats-server's.
fn server_id() -> String {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    let random = std::iter::repeat_with(|| char::from(alphabet[fastrand::usize(..alphabet.len())]));
    ['N'].into_iter().chain(random).take(56).collect()
}

struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    fn new() -> io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}
