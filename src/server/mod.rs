//! The shell around the broker: sockets, clocks, signals and the log.
//!
//! One thread owns the broker and every socket, so a message crosses no lock or queue between its
//! read and its write. Nothing on that thread may block.

mod connection;
mod hub;
mod listener;
mod log;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use crate::clock::Clock;
use hub::Hub;
use listener::Listener;
use log::Log;
use tokio::runtime::{Builder, LocalOptions};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::coop::unconstrained;
use tokio::task::{JoinError, JoinSet, spawn_local, yield_now};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::broker::{Broker, Identity, Settings};
use crate::engine::CompiledRules;
use crate::limits::SHUTDOWN_FLUSH;

/// Where to listen, and how to treat clients.
pub struct Config {
    pub host: String,
    /// Zero picks a free port.
    pub port: u16,
    pub settings: Settings,
}

/// Serves until SIGINT or SIGTERM. It fails only if it cannot start.
pub fn run(config: Config, rules: &CompiledRules) -> io::Result<()> {
    let _log = Log::start()?;
    Builder::new_current_thread()
        .enable_all()
        .build_local(LocalOptions::default())?
        .block_on(serve(config, rules))
}

async fn serve(config: Config, rules: &CompiledRules) -> io::Result<()> {
    let Config { host, port, settings } = config;
    let mut stop = StopSignals::new()?;
    let mut listener = Listener::bind(&host, port).map_err(|error| {
        let fix = "choose another address with --host or --port";
        io::Error::other(format!("cannot listen on {host}:{port}: {error}; {fix}"))
    })?;
    let address = listener.address()?;
    let id = server_id();
    let clock = Clock::start();
    let broker = Broker::new(rules, settings, Identity { name: id.clone(), id, address }, clock.now());
    let alarm_moved = Rc::new(Notify::new());
    let hub = Rc::new(RefCell::new(Hub::new(broker, clock, Rc::clone(&alarm_moved))));
    let mut timers = spawn_local(keep_time(Rc::clone(&hub), alarm_moved));

    info!("Starting jackfield {}", env!("CARGO_PKG_VERSION"));
    info!("Listening for client connections on {address}");
    if address.ip().is_loopback() {
        info!("Only this machine can connect; pass `--host 0.0.0.0` to accept others");
    }
    info!("Server is ready");

    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            (socket, peer) = listener.accept() => {
                connections.spawn_local(connection::serve(Rc::clone(&hub), socket, peer));
            }
            Some(ended) = connections.join_next() => pass_on_panic(ended),
            ended = &mut timers => pass_on_panic(ended),
            () = stop.next() => break,
        }
    }

    drop(listener);
    // Input that arrived together with the signal gets its turn.
    yield_now().await;
    hub.borrow_mut().shut_down();
    let flushed = async { while connections.join_next().await.is_some() {} };
    tokio::select! {
        _ = timeout(SHUTDOWN_FLUSH, flushed) => {}
        () = stop.next() => {}
    }
    if !connections.is_empty() {
        warn!("{} connection(s) did not take all their messages before the exit", connections.len());
    }
    info!("Server stopped: {}", hub.borrow().counters());
    Ok(())
}

async fn keep_time(hub: Rc<RefCell<Hub>>, alarm_moved: Rc<Notify>) {
    loop {
        let wait = unconstrained(async { hub.borrow_mut().advance() }).await;
        if wait.is_zero() {
            yield_now().await;
        } else {
            tokio::select! {
                () = sleep(wait) => {}
                () = alarm_moved.notified() => {}
            }
        }
    }
}

/// A task that panicked may have left the broker half changed, and serving on would hide that.
fn pass_on_panic(ended: Result<(), JoinError>) {
    if let Err(Ok(panic)) = ended.map_err(JoinError::try_into_panic) {
        std::panic::resume_unwind(panic);
    }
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
