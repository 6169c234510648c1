//! `--snapshot`: rule state, timers, the cache and MQTT sessions, kept in a file across restarts.
//!
//! While the server runs, the engine's thread only copies, a short step at a time. Another thread
//! encodes and writes, and its failure stops nothing.

pub mod contents;
mod file;
mod format;
mod frames;
mod streams;
#[cfg(test)]
mod tests;

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jackfield_limits::{SNAPSHOT_BATCHES_QUEUED, SNAPSHOT_COPIES, SNAPSHOT_SHARE};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tracing::{error, info, warn};

use self::contents::Extras;
use self::file::SnapshotFile;
use self::frames::Refusal;
pub use self::streams::{Checkpoint, Finished, Position, Streams};
use crate::broker::Broker;
use crate::engine::{Mark, Now, StateChunk};
use crate::handle::BrokerHandle;
use crate::protocol::mqtt::PacketEncoder;

pub struct Snapshots {
    /// As the operator wrote it.
    path: PathBuf,
    file: Arc<SnapshotFile>,
    /// The thread of the latest periodic write.
    writer: Option<JoinHandle<()>>,
}

/// What is settled at a snapshot's instant.
struct SnapshotStart {
    mark: Mark,
    extras: Extras,
    /// Whether a reload has dropped state that the file may still hold.
    follows_a_loss: bool,
}

impl SnapshotStart {
    fn mark(broker: &mut Broker, now: Now, checkpoint: &Checkpoint) -> Self {
        let now = if broker.engine().is_in_history() { broker.engine().now() } else { in_step(now) };
        let cached = broker.engine().cache().values().cloned().collect();
        let extras =
            Extras { cached, positions: checkpoint.positions.clone(), sessions: broker.save_sessions() };
        let follows_a_loss = std::mem::take(&mut broker.snapshots.has_reload_dropped_state);
        Self { mark: broker.engine_mut().mark_snapshot(now), extras, follows_a_loss }
    }

    fn write(
        &self,
        file: &SnapshotFile,
        batches: impl Iterator<Item = io::Result<StateChunk>>,
    ) -> io::Result<()> {
        // The state in use matters more than the copy, so a failure here does not stop the write.
        if self.follows_a_loss && matches!(file.open(), Ok(Some(_))) {
            match file.set_aside() {
                Ok(()) => {
                    info!("A reload dropped state; the last snapshot from before it is {}", where_kept(file))
                }
                Err(error) => error!(
                    "A reload dropped state, and the last snapshot from before it cannot be copied to {}: {error}",
                    file.copy_path(1).display()
                ),
            }
        }
        file.replace(|out| contents::write(out, &self.mark, batches, &self.extras))
    }
}

/// Names the earlier copies too, since the one that undoes a wrong edit may be among them.
fn where_kept(file: &SnapshotFile) -> String {
    let earlier = (2..=SNAPSHOT_COPIES).map(|number| file.copy_path(number)).filter(|path| path.exists());
    let earlier: Vec<_> = earlier.map(|path| path.display().to_string()).collect();
    let newest = format!("kept as {}", file.copy_path(1).display());
    if earlier.is_empty() { newest } else { format!("{newest}, and earlier ones as {}", earlier.join(", ")) }
}

/// Two clocks that are read one after the other can differ by a millisecond though they agree. That
/// would move each deadline, and a deadline is part of a message's id.
fn in_step(now: Now) -> Now {
    if now.wall_ms.abs_diff(now.steady_ms) <= 1 { Now::at(now.steady_ms) } else { now }
}

impl Snapshots {
    /// Takes the file for this server, and restores a new broker from it. The engine's clock is left
    /// at the snapshot's instant.
    pub fn open(path: &Path, broker: &mut Broker, now: Now) -> io::Result<(Self, Vec<Position>)> {
        let (name, now, mut positions) = (path.display(), in_step(now), Vec::new());
        let unusable = |error| io::Error::other(format!("cannot use the snapshot file {name}: {error}"));
        let refused = |refusal: Refusal| {
            let fix = "it is untouched, so move it away to start with no state";
            io::Error::other(format!("cannot restore the snapshot {name}: {refusal}; {fix}"))
        };
        // A write past the process's limit on file size should fail as on a full disk, not kill it. The handler
        // outlives this value.
        _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()));
        let file = SnapshotFile::lock(path).map_err(unusable)?;
        if let Some(input) = file.open().map_err(unusable)? {
            let input = BufReader::with_capacity(256 << 10, input);
            let restored = contents::restore(input, broker.engine_mut(), now).map_err(refused)?;
            let Extras { cached: values, sessions, .. } = restored.extras;
            for value in &values {
                match value.retained {
                    Some(qos) => broker.engine_mut().retain(&value.subject, &value.payload, qos),
                    None => broker.engine_mut().restore_cached(&value.subject, &value.payload),
                }
            }
            let saved = sessions.len();
            let resumable = sessions
                .into_iter()
                .map(|each| broker.restore_session(each, PacketEncoder::of(Default::default())))
                .filter(|&is_kept| is_kept)
                .count();
            let cached = broker.engine().cache().values().count();
            info!(
                "Restored {} key(s) and {cached} cached value(s) from the snapshot {name}, taken {:.1} s ago",
                broker.engine().figures().map(|rule| rule.keys).sum::<usize>(),
                (now.wall_ms - restored.taken_ms) as f64 / 1000.0
            );
            restored.changes.lines().for_each(|line| info!("{line}"));
            if saved > 0 {
                info!("Restored {resumable} of {saved} MQTT session(s)");
            }
            if restored.changes.is_lossy || cached < values.len() || resumable < saved {
                let whose = if resumable < saved { "This configuration has" } else { "These rules have" };
                let copy = file.copy_path(1);
                file.set_aside().map_err(|error| {
                    io::Error::other(format!(
                        "these rules have no place for part of the snapshot {name}, and it cannot be copied to {}: \
                         {error}; it is untouched, so make room for the copy, or start with the earlier rules",
                        copy.display()
                    ))
                })?;
                warn!(
                    "{whose} no place for part of the snapshot, and the next one will lack it; the whole is {}",
                    where_kept(&file)
                );
            }
            positions = restored.extras.positions;
        } else {
            info!("There is no snapshot at {name} yet, so state starts empty");
        }
        Ok((Self { path: path.to_owned(), file: Arc::new(file), writer: None }, positions))
    }

    /// Records where the streams begin, before any of their messages is acknowledged.
    pub async fn write_first(
        &mut self,
        handle: &impl BrokerHandle,
        streams: &impl Streams,
    ) -> io::Result<()> {
        let Some(checkpoint) = streams.checkpoint() else { return Ok(()) };
        self.write_in_background(handle, streams, checkpoint).await.map_err(|cause| self.failure(&cause))
    }

    /// Writes a snapshot `every` so long after the last, for ever.
    pub async fn keep(
        &mut self,
        handle: &impl BrokerHandle,
        streams: &impl Streams,
        every: Option<Duration>,
    ) {
        let Some(period) = every else { return std::future::pending().await };
        let (mut failures_in_a_row, mut overruns) = (0u64, 0u64);
        loop {
            tokio::time::sleep(period).await;
            let Some(checkpoint) = streams.checkpoint() else { continue };
            let started = Instant::now();
            let outcome = self.write_in_background(handle, streams, checkpoint).await;
            let has_overrun = outcome.is_ok() && started.elapsed() > period;
            overruns += u64::from(has_overrun);
            if has_overrun && overruns.is_power_of_two() {
                warn!(
                    "The snapshot {} took {:.3} s, which is longer than --snapshot-every ({overruns} so far); a crash \
                     can lose more than that period",
                    self.path.display(),
                    started.elapsed().as_secs_f64()
                );
            }
            handle.with_broker(|broker, _| {
                let counts = &mut broker.snapshots;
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

    async fn write_in_background(
        &mut self,
        handle: &impl BrokerHandle,
        streams: &impl Streams,
        checkpoint: Checkpoint,
    ) -> io::Result<()> {
        let moment = handle.with_broker(|broker, now| SnapshotStart::mark(broker, now, &checkpoint));
        let (batches, mut receiver) = mpsc::channel(SNAPSHOT_BATCHES_QUEUED);
        let (report, outcome) = oneshot::channel();
        let file = Arc::clone(&self.file);
        self.writer = Some(thread::Builder::new().name("snapshot".into()).spawn(move || {
            // The end is sent, so that a channel which merely closes never passes for a whole snapshot.
            let received = || receiver.blocking_recv().ok_or_else(|| io::Error::other("it was given up"));
            let batches = std::iter::repeat_with(received).map_while(Result::transpose);
            _ = report.send(moment.write(&file, batches));
        })?);
        let mut slice_end = Instant::now();
        while let Some(batch) = handle.with_broker(|broker, _| broker.engine_mut().next_chunk()) {
            // A writer that has failed reports that below, once the engine is done copying.
            _ = batches.send(Some(batch)).await;
            if Instant::now() >= slice_end {
                let yielded = Instant::now();
                yield_now().await;
                // The longer the clients keep the thread, the longer the copying's own slice.
                slice_end = Instant::now() + yielded.elapsed() / (SNAPSHOT_SHARE - 1);
            }
        }
        streams.confirmed(&checkpoint).await;
        _ = batches.send(None).await;
        outcome.await.map_err(io::Error::other)?
    }

    /// The last write, which blocks. No rule may run after it.
    pub fn finish(mut self, broker: &mut Broker, streams: &impl Streams, now: Now) -> io::Result<()> {
        _ = self.writer.take().map(JoinHandle::join);
        let Some(checkpoint) = streams.checkpoint().filter(|checkpoint| streams.is_confirmed(checkpoint))
        else {
            warn!(
                "Left the snapshot {} as it was; the streams will be read again from there",
                self.path.display()
            );
            return Ok(());
        };
        let moment = SnapshotStart::mark(broker, now, &checkpoint);
        let batches = std::iter::from_fn(|| broker.engine_mut().next_chunk()).map(Ok);
        moment.write(&self.file, batches).map_err(|cause| self.failure(&cause))?;
        info!("Wrote the snapshot {}", self.path.display());
        Ok(())
    }

    fn failure(&self, cause: &io::Error) -> io::Error {
        let name = self.path.display();
        io::Error::other(format!("cannot write the snapshot {name}: {cause}; any earlier one is still there"))
    }
}
