//! `:spool`: exports wait on disk until they are confirmed.
//!
//! The spool's thread takes the batches that the link would get, writes them, and lends the link the oldest. Only the
//! remote settles an export: one that is merely on disk may yet be refused or damaged, so its stream must keep it.

mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod queue;
mod record;
mod store;
mod syncer;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use jackfield_limits::{SPOOL_CLOSE_WAIT, SPOOL_SYNC_EVERY};
use queue::Queue;
use rustix::process::Signal;
use store::Store;
use syncer::Syncer;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout_at};
use tracing::info;

use super::counts::Counts;
use super::decide::{Outgoing, Settled};
use super::links::ExportEnds;
use crate::program::links;

/// How long a shutdown waits for what the link was lent, which the next start would send again.
const LAST_CONFIRMATIONS_WAIT: Duration = Duration::from_millis(500);

/// How soon a sync that is due is tried again, while the one before is under way.
const SYNC_RETRY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Default)]
pub struct Levels {
    /// This process's exports that take no memory any more.
    pub freed: Settled,
    /// Unconfirmed exports on disk, those of earlier processes included.
    pub stored: u64,
    pub bytes: u64,
    pub is_link_given_up: bool,
}

/// The spool as the engine's thread holds it.
pub struct Spool {
    title: String,
    levels: watch::Receiver<Levels>,
    closing: Cell<Option<oneshot::Sender<()>>>,
    /// How many exports were neither on disk nor in a stream.
    closed: std::sync::mpsc::Receiver<io::Result<u64>>,
}

impl Spool {
    /// Takes the link's place at `engine`, and gives the ends that the link is to have instead.
    pub fn start(
        settings: &links::Spool,
        max_pending: u32,
        run: u64,
        engine: ExportEnds,
        counts: &Arc<Counts>,
    ) -> io::Result<(Self, ExportEnds)> {
        // A limit on the size of files then fails a write, and does not end the process.
        _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()));
        let name = settings.directory.display();
        let store = Store::open(settings)
            .map_err(|error| io::Error::other(format!("cannot use the spool {name}: {error}")))?;
        let title = format!("The spool {name}");
        info!("{title} holds {} export(s)", store.waiting());
        let (to_link, link_settled, link) = ExportEnds::new();
        let (levels, (closing, close), (outcome, closed)) =
            (watch::Sender::default(), oneshot::channel(), std::sync::mpsc::channel());
        let spool =
            Self { title: title.clone(), levels: levels.subscribe(), closing: Some(closing).into(), closed };
        let syncer = Syncer::start(title.clone(), Arc::clone(counts))?;
        let queue = Queue::new(store, title, run, max_pending, counts);
        let spooler = Spooler { queue, engine, to_link, link_settled, levels };
        spooler.report();
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let work = move || {
            _ = outcome.send(runtime.block_on(spooler.run(syncer, close)));
        };
        thread::Builder::new().name("spool".into()).spawn(work)?;
        Ok((spool, link))
    }

    pub fn levels(&self) -> Levels {
        *self.levels.borrow()
    }

    /// Blocks until all that was handed over is synced. Fails if an export is lost by that.
    pub fn close(&self) -> io::Result<()> {
        let Some(closing) = self.closing.take() else { return Ok(()) };
        drop(closing);
        let problem = match self.closed.recv_timeout(SPOOL_CLOSE_WAIT) {
            Ok(Ok(0)) => {
                info!("{} keeps {} export(s) for the next start", self.title, self.levels().stored);
                return Ok(());
            }
            Ok(Ok(lost)) => format!("could not take {lost} unconfirmed export(s), which are lost"),
            Ok(Err(error)) => format!("could not be synced: {error}"),
            Err(_) => "was not synced in time".to_owned(),
        };
        Err(io::Error::other(format!("{} {problem}", self.title.replacen("The", "the", 1))))
    }
}

/// For a start that ends early.
impl Drop for Spool {
    fn drop(&mut self) {
        _ = self.close();
    }
}

struct Spooler {
    queue: Queue,
    engine: ExportEnds,
    to_link: mpsc::UnboundedSender<Vec<Outgoing>>,
    link_settled: watch::Receiver<Settled>,
    levels: watch::Sender<Levels>,
}

impl Spooler {
    async fn run(mut self, syncer: Syncer, mut close: oneshot::Receiver<()>) -> io::Result<u64> {
        let mut sync_at = Instant::now();
        loop {
            self.queue.note_settled(self.link_settled.borrow_and_update().messages);
            let batch = self.queue.lend();
            if !batch.is_empty() {
                // If the link has given up, they stay for the next start.
                _ = self.to_link.send(batch);
            }
            if sync_at <= Instant::now() {
                let has_begun = syncer.begin_round(&mut self.queue.store);
                sync_at = Instant::now() + if has_begun { SPOOL_SYNC_EVERY } else { SYNC_RETRY };
            }
            self.report();
            tokio::select! {
                biased;
                _ = &mut close => break,
                Some(batch) = self.engine.batches.recv() => self.queue.add(&batch),
                Ok(()) = self.link_settled.changed() => {}
                () = sleep_until(sync_at) => {}
            }
        }
        while let Ok(batch) = self.engine.batches.try_recv() {
            self.queue.add(&batch);
        }
        let deadline = Instant::now() + LAST_CONFIRMATIONS_WAIT;
        while self.queue.has_lent()
            && matches!(timeout_at(deadline, self.link_settled.changed()).await, Ok(Ok(())))
        {
            self.queue.note_settled(self.link_settled.borrow_and_update().messages);
        }
        self.report();
        syncer.finish(&mut self.queue.store).map(|()| self.queue.unsaved())
    }

    fn report(&self) {
        let (queue, freed) = (&self.queue, self.queue.freed());
        self.levels.send_replace(Levels {
            freed,
            stored: queue.store.waiting(),
            bytes: queue.store.bytes(),
            is_link_given_up: self.to_link.is_closed(),
        });
        let settled = Settled { messages: queue.settled(), ..freed };
        self.engine.progress.send_if_modified(|earlier| std::mem::replace(earlier, settled) != settled);
    }
}
