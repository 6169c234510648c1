//! The export's link: sends what the window holds, and learns what has arrived.
//!
//! Under `:jetstream` each message is confirmed by the stream's acknowledgement. Otherwise a *probe*,
//! an empty message to the link's own inbox, confirms all that was sent before it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_nats::client::PublishErrorKind;
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::{Client, HeaderValue, Message, Subject};
use futures_util::{FutureExt, StreamExt};
use jackfield_limits::{EXPORT_CONFIRM_WAIT, EXPORTS_IN_FLIGHT, MAX_EXPORT_SUBJECT_BYTES};
use jackfield_runtime_abi::Quoted;
use tokio::sync::{broadcast, mpsc, watch};
use tokio::task::yield_now;
use tokio::time::{Instant, sleep_until};

use super::api::Api;
use super::connection::{self, Connection, Job};
use super::fence::Fence;
use super::loops::LoopCheck;
use super::status::Status;
use super::unclaimed::Unclaimed;
use super::verdict::{Verdict, verdict};
use crate::bridge::counts::Counts;
use crate::bridge::decide::{Outgoing, Settled, SharedLedger, Window};
use crate::bridge::headers;
use crate::bridge::lease::Lease;
use crate::program::links::Export;

/// The least time between two probes on a link with little to send.
const PROBE_GAP: Duration = Duration::from_millis(10);

/// How long a stream that has said no is left alone.
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// The library queues twice this many events, and drops those that come past that.
const SURE_DENIALS: usize = 64;

/// Clean probes in a row before the window is wide again. Each relapse may send a whole window twice.
const PROBES_TO_RECOVER: usize = 8192;

const NO_STREAM: &str = "no stream takes that subject, and `:jetstream true` needs one";
const NO_RESPONDERS: &str = "no stream takes that subject, or its stream has no leader";

/// Where the taker of exports gets them, and says how many have settled.
pub struct ExportEnds {
    pub batches: mpsc::UnboundedReceiver<Vec<Outgoing>>,
    pub progress: watch::Sender<Settled>,
}

impl ExportEnds {
    /// With the giver's ends.
    pub fn new() -> (mpsc::UnboundedSender<Vec<Outgoing>>, watch::Receiver<Settled>, Self) {
        let ((given, batches), (progress, settled)) =
            (mpsc::unbounded_channel(), watch::channel(Settled::default()));
        (given, settled, Self { batches, progress })
    }
}

pub fn start_export(
    export: &Export,
    ExportEnds { batches, progress }: ExportEnds,
    lease: Option<&Lease>,
    ledgers: Vec<SharedLedger>,
    loops: &LoopCheck,
    counts: &Arc<Counts>,
) -> io::Result<()> {
    let exporter = Exporter {
        export: export.clone(),
        batches,
        window: Window::default(),
        unclaimed: Unclaimed::default(),
        progress,
        ledgers,
        loops: loops.clone(),
        fence: lease.map(Fence::new),
    };
    connection::start(&export.link, Status::new("Export".into(), counts), exporter)
}

struct Exporter {
    export: Export,
    batches: mpsc::UnboundedReceiver<Vec<Outgoing>>,
    window: Window,
    unclaimed: Unclaimed,
    progress: watch::Sender<Settled>,
    ledgers: Vec<SharedLedger>,
    loops: LoopCheck,
    fence: Option<Fence>,
}

/// What one connection is waiting for.
struct Waits {
    /// When what is in flight is overdue, or may be tried again.
    retry_at: Option<Instant>,
    is_paused: bool,
    is_probing: bool,
    next_probe_at: Instant,
    /// Since the last probe.
    denials: usize,
    most_in_flight: usize,
    /// Nothing is sent until the next probe is back, since denials still come of what the wide window sent.
    is_narrowing: bool,
    /// Probes in a row that came with no denial.
    clean_probes: usize,
    last_stored: u64,
}

impl Waits {
    fn new() -> Self {
        Self {
            retry_at: None,
            is_paused: false,
            is_probing: false,
            next_probe_at: Instant::now(),
            denials: 0,
            most_in_flight: EXPORTS_IN_FLIGHT,
            is_narrowing: false,
            clean_probes: 0,
            last_stored: 0,
        }
    }
}

impl Job for Exporter {
    async fn work(&mut self, connection: &Connection, status: &Status) {
        let Connection { client, denials } = connection;
        self.loops.note_export(client);
        self.unclaimed.note_new_connection();
        let (inbox, mut denials) = (client.new_inbox(), denials.subscribe());
        let Ok(mut replies) = client.subscribe(format!("{inbox}.*")).await else { return };
        let mut waits = Waits::new();
        self.window.rewind();
        loop {
            // What settles makes room, and sending may refuse some and so settle more.
            loop {
                self.settle(&mut waits, status);
                let is_held = waits.is_paused || waits.is_narrowing;
                if is_held || !self.send_unsent(client, &inbox, waits.most_in_flight, status).await {
                    break;
                }
            }
            let in_flight = self.window.in_flight();
            let needs_probe = !(self.export.jetstream || waits.is_probing) && self.awaits_remote(&waits);
            let is_busy = in_flight.end - in_flight.start >= self.probe_size(&waits);
            if needs_probe && (is_busy || waits.next_probe_at <= Instant::now()) {
                (waits.is_probing, waits.next_probe_at) = (true, Instant::now() + PROBE_GAP);
                _ = client.publish(format!("{inbox}.{}", in_flight.end), "".into()).await;
                continue;
            }
            tokio::select! {
                biased;
                Ok(subject) = denials.recv() => self.note_denial(&subject, &inbox, &mut waits, status),
                Some(first) = replies.next() => {
                    if !self.export.jetstream {
                        for subject in denials_on_their_way(&mut denials).await {
                            self.note_denial(&subject, &inbox, &mut waits, status);
                        }
                    }
                    let others = std::iter::from_fn(|| replies.next().now_or_never()?);
                    [first].into_iter().chain(others).for_each(|reply| self.note_reply(&reply, &mut waits, status));
                }
                () = sleep_until(waits.retry_at.unwrap_or(waits.next_probe_at)), if waits.retry_at.is_some() => {
                    self.unclaimed.look_up(Api::new(connection, &self.export.link)).await;
                    self.retry(&mut waits, status);
                }
                () = sleep_until(waits.next_probe_at), if needs_probe => {}
                batch = self.batches.recv() => match batch {
                    Some(batch) => self.window.extend(batch),
                    None => return,
                },
            }
        }
    }

    fn is_wanted(&self) -> bool {
        !self.batches.is_closed()
    }

    fn fence(&self) -> Option<Fence> {
        self.fence.clone()
    }
}

impl Exporter {
    /// So many in flight are probed at once, before the queue or the window makes anyone wait.
    fn probe_size(&self, waits: &Waits) -> u64 {
        u64::from(self.export.max_pending).min(waits.most_in_flight as u64) / 8
    }

    fn awaits_remote(&self, waits: &Waits) -> bool {
        waits.is_narrowing || !self.window.in_flight().is_empty()
    }

    /// Says whether there was any.
    async fn send_unsent(&mut self, client: &Client, inbox: &str, most: usize, status: &Status) -> bool {
        let mut was_any = false;
        while let Some((number, outgoing)) = self.window.next_unsent(most) {
            was_any = true;
            if self.fence.as_ref().zip(outgoing.term).is_some_and(|(fence, term)| !fence.admit(term)) {
                // Its stream's message has not failed: a standby would have acknowledged it too.
                status.counts.fence_export(&outgoing.subject());
                self.window.finish(number);
            } else if let Err(why) = send(client, &self.export, inbox, number, outgoing).await {
                self.refuse(number, &why, status);
            }
        }
        was_any
    }

    fn settle(&mut self, waits: &mut Waits, status: &Status) {
        let settled = self.window.settle();
        if settled != *self.progress.borrow() {
            self.progress.send_replace(settled);
            if !waits.is_paused {
                waits.retry_at = None;
                status.working();
            }
        }
        if self.awaits_remote(waits) {
            waits.retry_at.get_or_insert_with(|| Instant::now() + EXPORT_CONFIRM_WAIT);
        }
    }

    fn retry(&mut self, waits: &mut Waits, status: &Status) {
        if !waits.is_paused {
            let what = if self.export.jetstream {
                "no stream has acknowledged"
            } else {
                "the remote has not confirmed"
            };
            status.stalled(format_args!("{what} a message for {} s", EXPORT_CONFIRM_WAIT.as_secs()));
        }
        (waits.retry_at, waits.is_paused, waits.is_probing) = (None, false, false);
        if self.export.jetstream {
            self.window.rewind();
        }
    }

    fn note_reply(&mut self, reply: &Message, waits: &mut Waits, status: &Status) {
        let Some(number) = last_token(&reply.subject) else { return };
        if !self.export.jetstream {
            return self.note_probe(number, waits, status);
        }
        let Some(outgoing) = self.window.get(number) else { return };
        let is_in_the_way = number < waits.last_stored || self.window.is_longer_than(EXPORTS_IN_FLIGHT);
        let why = match verdict(reply) {
            Verdict::Stored { is_duplicate } => {
                self.unclaimed.note_stored(&outgoing.subject());
                waits.last_stored = waits.last_stored.max(number);
                status.counts.duplicates.add(is_duplicate.into());
                return self.confirm(number, status);
            }
            // What has an id of its own comes of a stream or a timer, and must not be lost.
            Verdict::NoResponders
                if outgoing.id.is_none()
                    && self.unclaimed.note_silence(&outgoing.subject(), is_in_the_way) =>
            {
                return self.refuse(number, NO_STREAM, status);
            }
            Verdict::Never(why) => return self.refuse(number, &why, status),
            Verdict::NoResponders => NO_RESPONDERS.to_owned(),
            Verdict::NotNow(why) => why,
        };
        if !waits.is_paused {
            status.stalled(format_args!("{} was not stored: {why}", Quoted(&outgoing.subject())));
            (waits.is_paused, waits.retry_at) = (true, Some(Instant::now() + RETRY_AFTER));
        }
    }

    fn note_probe(&mut self, end: u64, waits: &mut Waits, status: &Status) {
        waits.is_probing = false;
        waits.clean_probes = if waits.denials == 0 { waits.clean_probes + 1 } else { 0 };
        match std::mem::take(&mut waits.denials) {
            _ if std::mem::take(&mut waits.is_narrowing) => return self.window.rewind(),
            0 if waits.clean_probes > PROBES_TO_RECOVER => waits.most_in_flight = EXPORTS_IN_FLIGHT,
            // Some may have been lost, so the rest go again, few enough at a time that none can be.
            SURE_DENIALS.. if waits.most_in_flight > SURE_DENIALS => {
                (waits.most_in_flight, waits.is_narrowing) = (SURE_DENIALS, true);
                return;
            }
            _ => {}
        }
        self.window
            .in_flight()
            .take_while(|&number| number < end)
            .for_each(|each| self.confirm(each, status));
    }

    /// A probe that is forbidden has made its round trip all the same.
    fn note_denial(&mut self, subject: &str, inbox: &str, waits: &mut Waits, status: &Status) {
        if let Some(end) = subject.strip_prefix(inbox).and_then(last_token) {
            return self.note_probe(end, waits, status);
        }
        waits.denials += 1;
        for number in self.window.in_flight() {
            if self.window.get(number).is_some_and(|outgoing| outgoing.subject() == subject) {
                self.refuse(number, "the remote does not permit it", status);
            }
        }
    }

    fn confirm(&mut self, number: u64, status: &Status) {
        status.counts.published.add(self.window.finish(number).is_some().into());
    }

    fn refuse(&mut self, number: u64, why: &str, status: &Status) {
        let Some(outgoing) = self.window.finish(number) else { return };
        status.counts.drop_export(&outgoing.subject(), why);
        if let Some((stream, sequence)) = outgoing.origin {
            self.ledgers[stream].entries.lock().note_failed(sequence);
        }
    }
}

/// Those that came before a reply, but have more tasks to pass through.
async fn denials_on_their_way(denials: &mut broadcast::Receiver<String>) -> Vec<String> {
    let mut subjects = Vec::new();
    loop {
        yield_now().await;
        yield_now().await;
        if denials.is_empty() {
            return subjects;
        }
        subjects.extend(std::iter::from_fn(|| denials.try_recv().ok()));
    }
}

/// The error says why it can never be sent.
async fn send(
    client: &Client,
    export: &Export,
    inbox: &str,
    number: u64,
    outgoing: &Outgoing,
) -> Result<(), String> {
    let subject = Subject::from_utf8(outgoing.subject()).map_err(|_| "its subject is not UTF-8")?;
    if subject.len() > MAX_EXPORT_SUBJECT_BYTES {
        return Err(format!("its subject is over {MAX_EXPORT_SUBJECT_BYTES} bytes"));
    }
    let mut headers = headers::from_block(outgoing.headers()).ok_or("its headers are malformed")?;
    if export.origin_header {
        headers.insert(headers::ORIGIN, headers::HOST_NAME.clone());
    }
    if let Some(time_ms) = outgoing.replayed_at_ms.filter(|_| export.replay_header) {
        headers.insert(headers::REPLAY, HeaderValue::from_lossy("true"));
        headers.insert(headers::ASSUMED_TIME, HeaderValue::from(time_ms));
    }
    let sent = if export.jetstream {
        if headers.get(NATS_MESSAGE_ID).is_none() {
            let id =
                outgoing.id.clone().unwrap_or_else(|| format!("{:016x}:{}", outgoing.run, outgoing.number));
            headers.insert(NATS_MESSAGE_ID, HeaderValue::from_lossy(&id));
        }
        let reply = format!("{inbox}.{number}");
        client.publish_with_reply_and_headers(subject, reply, headers, outgoing.payload()).await
    } else if headers.is_empty() {
        client.publish(subject, outgoing.payload()).await
    } else {
        client.publish_with_headers(subject, headers, outgoing.payload()).await
    };
    match sent {
        // If the client has closed, the next connection sends it.
        Err(error) if error.kind() != PublishErrorKind::Send => Err(error.to_string()),
        _ => Ok(()),
    }
}

fn last_token(subject: &str) -> Option<u64> {
    subject.rsplit('.').next()?.parse().ok()
}
