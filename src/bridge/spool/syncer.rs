//! Syncs a spool's files on a thread of its own, so that exports go on while the disk is busy.

use std::fs::File;
use std::io;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tracing::warn;

use super::store::Store;
use crate::bridge::counts::Counts;

pub struct Syncer {
    rounds: mpsc::Sender<Vec<Arc<File>>>,
    thread: JoinHandle<()>,
    /// Has a message whenever the thread is idle.
    idle: mpsc::Receiver<()>,
}

impl Syncer {
    pub fn start(title: String, counts: Arc<Counts>) -> io::Result<Self> {
        let ((rounds, due), (is_idle, idle)) = (mpsc::channel::<Vec<_>>(), mpsc::channel());
        let run = move || {
            let mut has_failed = false;
            while let (Ok(()), Ok(files)) = (is_idle.send(()), due.recv()) {
                let synced = sync(&files);
                counts.spool_errors.add(synced.is_err().into());
                if let (Err(error), false) = (&synced, has_failed) {
                    warn!("{title} cannot be synced, so a power cut may damage it: {error}");
                }
                has_failed = synced.is_err();
            }
        };
        Ok(Self { rounds, thread: thread::Builder::new().name("spool-sync".into()).spawn(run)?, idle })
    }

    /// Says whether it could, which it cannot while the round before is under way.
    pub fn begin_round(&self, store: &mut Store) -> bool {
        self.idle.try_recv().is_ok() && self.rounds.send(store.take_unsynced()).is_ok()
    }

    /// Returns when all is on disk.
    pub fn finish(self, store: &mut Store) -> io::Result<()> {
        drop(self.rounds);
        _ = self.thread.join();
        sync(&store.take_unsynced())
    }
}

/// One that fails does not keep the others from it.
fn sync(files: &[Arc<File>]) -> io::Result<()> {
    let mut outcome = Ok(());
    for file in files {
        outcome = outcome.and(file.sync_data());
    }
    outcome
}
