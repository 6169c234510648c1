//! `--snapshot`: rule state, timers and the cache, kept in a file across restarts.
//!
//! While the server runs, the engine's thread only copies, a short step at a time. Another thread
//! encodes and writes, and its failure stops nothing.

mod contents;
mod file;
mod format;
mod frames;
#[cfg(test)]
mod tests;

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tracing::{error, info};

use self::file::SnapshotFile;
use self::frames::Refusal;
use crate::broker::{Broker, CachedValue};
use crate::engine::{Batch, Mark, Now};
use crate::limits::SNAPSHOT_BATCHES_QUEUED;

/// The running server, as a task on the engine's thread reaches it.
pub trait Host {
    /// Runs `task` between two messages, and then sees to whatever it made the broker do.
    fn lend<R>(&self, task: impl FnOnce(&mut Broker, Now) -> R) -> R;
}

pub struct Snapshots {
    /// As the operator wrote it.
    path: PathBuf,
    file: Arc<SnapshotFile>,
    /// The thread of the latest periodic write.
    writer: Option<JoinHandle<()>>,
}

/// What is settled at a snapshot's instant.
struct Moment {
    mark: Mark,
    cached: Vec<Arc<CachedValue>>,
}

impl Moment {
    fn mark(broker: &mut Broker, now: Now) -> Self {
        Self { mark: broker.engine_mut().mark_snapshot(now), cached: broker.cached_values() }
    }

    fn write(&self, file: &SnapshotFile, batches: impl Iterator<Item = io::Result<Batch>>) -> io::Result<()> {
        let cached = self.cached.iter().map(|value| (&*value.subject, &*value.payload));
        file.replace(|out| contents::write(out, &self.mark, batches, cached))
    }
}

impl Snapshots {
    /// Takes the file for this server, restores a new broker from it, and fires the overdue timers.
    pub fn open(path: &Path, broker: &mut Broker, now: Now) -> io::Result<Self> {
        let name = path.display();
        let unusable = |error| io::Error::other(format!("cannot use the snapshot file {name}: {error}"));
        let refused = |refusal: Refusal| {
            let fix = "it is untouched, so move it away to start with no state";
            io::Error::other(format!("cannot restore the snapshot {name}: {refusal}; {fix}"))
        };
        let file = SnapshotFile::lock(path).map_err(unusable)?;
        if let Some(input) = file.open().map_err(unusable)? {
            let input = BufReader::with_capacity(256 << 10, input);
            let restored = contents::restore(input, broker.engine_mut(), now).map_err(refused)?;
            restored.cached.iter().for_each(|(subject, payload)| broker.restore_cached(subject, payload));
            info!(
                "Restored {} key(s) and {} cached value(s) from the snapshot {name}, taken {:.1} s ago",
                broker.engine().figures().map(|rule| rule.keys).sum::<usize>(),
                broker.cached_values().len(),
                (now.wall_ms - restored.taken_ms) as f64 / 1000.0
            );
            restored.changes.lines().for_each(|line| info!("{line}"));
            broker.engine_mut().resume(now);
        } else {
            info!("There is no snapshot at {name} yet, so state starts empty");
        }
        Ok(Self { path: path.to_owned(), file: Arc::new(file), writer: None })
    }

    /// Writes a snapshot `every` so long after the last, for ever.
    pub async fn keep(&mut self, host: &impl Host, every: Option<Duration>) {
        // A write past the process's limit on file size should fail as on a full disk, not kill it.
        let _ignored = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()));
        let Some(period) = every else { return std::future::pending().await };
        let mut failures_in_a_row = 0u64;
        loop {
            tokio::time::sleep(period).await;
            let outcome = self.write_in_background(host).await;
            host.lend(|broker, _| {
                let counts = &mut broker.engine_mut().snapshots;
                *(if outcome.is_ok() { &mut counts.written } else { &mut counts.failed }) += 1;
            });
            match outcome {
                Ok(()) if std::mem::take(&mut failures_in_a_row) > 0 => {
                    info!("The snapshot {} is being written again", self.path.display());
                }
                Ok(()) => {}
                Err(cause) => {
                    failures_in_a_row += 1;
                    if failures_in_a_row.is_power_of_two() {
                        error!("{} ({failures_in_a_row} in a row)", self.failure(&cause));
                    }
                }
            }
        }
    }

    async fn write_in_background(&mut self, host: &impl Host) -> io::Result<()> {
        let moment = host.lend(Moment::mark);
        let (batches, mut receiver) = mpsc::channel(SNAPSHOT_BATCHES_QUEUED);
        let (report, outcome) = oneshot::channel();
        let file = Arc::clone(&self.file);
        self.writer = Some(thread::Builder::new().name("snapshot".into()).spawn(move || {
            // The end is sent, so that a channel which merely closes never passes for a whole snapshot.
            let received = || receiver.blocking_recv().ok_or_else(|| io::Error::other("it was given up"));
            let batches = std::iter::repeat_with(received).map_while(Result::transpose);
            _ = report.send(moment.write(&file, batches));
        })?);
        while let Some(batch) = host.lend(|broker, _| broker.engine_mut().next_batch()) {
            // A writer that has failed reports that below, once the engine is done copying.
            _ = batches.send(Some(batch)).await;
            yield_now().await;
        }
        _ = batches.send(None).await;
        outcome.await.map_err(io::Error::other)?
    }

    /// The last write, which blocks. No rule may run after it.
    pub fn finish(mut self, broker: &mut Broker, now: Now) -> io::Result<()> {
        _ = self.writer.take().map(JoinHandle::join);
        let moment = Moment::mark(broker, now);
        let batches = std::iter::from_fn(|| broker.engine_mut().next_batch()).map(Ok);
        moment.write(&self.file, batches).map_err(|cause| self.failure(&cause))?;
        info!("Wrote the snapshot {}", self.path.display());
        Ok(())
    }

    fn failure(&self, cause: &io::Error) -> io::Error {
        let name = self.path.display();
        io::Error::other(format!("cannot write the snapshot {name}: {cause}; any earlier one is still there"))
    }
}
