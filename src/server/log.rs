//! The server's log on stderr.
//!
//! A thread of its own does the writing, so a full or closed stderr never stalls or ends the
//! server. Lines that find the queue full are dropped, and the log says how many.

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use crate::limits::MAX_QUEUED_LOG_LINES;

/// How long the last lines may hold up the exit.
const LAST_LINES_WAIT: Duration = Duration::from_millis(500);

/// Carries this crate's `tracing` events to stderr. Dropping it waits briefly for those still queued.
pub struct Log(Arc<Queue>);

struct Queue {
    lines: SyncSender<Vec<u8>>,
    /// Lines queued and not yet written.
    unwritten: AtomicU64,
    dropped: AtomicU64,
}

impl Log {
    pub fn start() -> io::Result<Self> {
        let (lines, receiver) = mpsc::sync_channel(MAX_QUEUED_LOG_LINES);
        let queue = Arc::new(Queue { lines, unwritten: AtomicU64::new(0), dropped: AtomicU64::new(0) });
        let shared = Arc::clone(&queue);
        std::thread::Builder::new().name("log".into()).spawn(move || shared.write_out(&receiver))?;
        tracing_subscriber::registry()
            .with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::TRACE))
            .with(tracing_subscriber::fmt::layer().event_format(Line).with_writer(Arc::clone(&queue)))
            .try_init()
            .map_err(io::Error::other)?;
        Ok(Self(queue))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let started = Instant::now();
        while self.0.unwritten.load(Ordering::Relaxed) > 0 && started.elapsed() < LAST_LINES_WAIT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Queue {
    /// Write errors are ignored, since there is nowhere left to report them.
    fn write_out(&self, lines: &Receiver<Vec<u8>>) {
        let mut stderr = BufWriter::new(io::stderr());
        while let Ok(first) = lines.recv() {
            let mut written = 0;
            for line in [first].into_iter().chain(lines.try_iter().take(MAX_QUEUED_LOG_LINES)) {
                let _ = stderr.write_all(&line);
                written += 1;
            }
            if let dropped @ 1.. = self.dropped.swap(0, Ordering::Relaxed) {
                let _ =
                    writeln!(stderr, "warning: {dropped} log lines were dropped: stderr is read too slowly");
            }
            let _ = stderr.flush();
            self.unwritten.fetch_sub(written, Ordering::Relaxed);
        }
    }
}

/// The formatter hands over each line in one call.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.unwritten.fetch_add(1, Ordering::Relaxed);
        if self.lines.try_send(line.to_vec()).is_err() {
            self.unwritten.fetch_sub(1, Ordering::Relaxed);
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Formats an event as `level: message`, or as the message alone if it is named `verbatim`.
struct Line;

impl<S, N> FormatEvent<S, N> for Line
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        line.write_str(match *event.metadata().level() {
            _ if event.metadata().name() == "verbatim" => "",
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "info: ",
            Level::DEBUG => "debug: ",
            Level::TRACE => "trace: ",
        })?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
