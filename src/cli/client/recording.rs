//! `sub --record`: live messages and their times, as rows that `soundcheck`, `bench` and `test` replay.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use async_nats::Message;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::cli::Failure;
use crate::cli::rows::{Envelope, START};
use crate::clock::Clock;

pub struct Recording {
    path: PathBuf,
    file: BufWriter<File>,
    clock: Clock,
    /// The last time written.
    time_ms: i64,
    stops: [Signal; 2],
}

impl Recording {
    /// A new file is readable only by its owner, since it holds payloads.
    pub fn start(path: &Path) -> Result<Self, Failure> {
        let stops = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
        let (file, clock) = (BufWriter::new(file.map_err(|error| unwritable(path, &error))?), Clock::start());
        let mut recording =
            Self { path: path.to_owned(), file, time_ms: clock.now().steady_ms, clock, stops };
        recording.write(&format!("{START} {}", recording.time_ms))?;
        recording.flush().map(|()| recording)
    }

    pub fn add(&mut self, message: &Message) -> Result<(), Failure> {
        let mut envelope =
            Envelope::new(&message.subject, &message.payload).replying_to(message.reply.as_deref());
        let mut headers: Vec<_> = message.headers.iter().flat_map(|headers| headers.iter()).collect();
        headers.sort_by_key(|(name, _)| name.to_string());
        for (name, values) in headers {
            envelope.add_header(name.as_ref(), values.iter().map(|value| value.as_str()));
        }
        self.mark_time()?;
        self.write(&envelope.row())
    }

    /// Waits to be told to stop, so that the file can end whole.
    pub async fn stopped(&mut self) {
        let [interrupt, terminate] = &mut self.stops;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }

    /// Ends with the time, so that a replay also has the silence after the last message.
    pub fn finish(mut self) -> Result<(), Failure> {
        self.mark_time()?;
        self.flush()
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        self.file.flush().map_err(|error| unwritable(&self.path, &error))
    }

    fn mark_time(&mut self) -> Result<(), Failure> {
        let now_ms = self.clock.now().steady_ms;
        if std::mem::replace(&mut self.time_ms, now_ms) == now_ms {
            Ok(())
        } else {
            self.write(&format!("@{now_ms}"))
        }
    }

    fn write(&mut self, row: &str) -> Result<(), Failure> {
        writeln!(self.file, "{row}").map_err(|error| unwritable(&self.path, &error))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::new(format_args!("cannot write {}: {error}", path.display()))
}
