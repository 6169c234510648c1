//! A link's thread, which connects, works until the connection is lost, and connects again.
//!
//! Each connection has a runtime of its own, whose end takes the library's tasks with it.

use std::collections::HashSet;
use std::io;
use std::thread;
use std::time::{Duration, Instant};

use async_nats::{Client, Event};
use jackfield_limits::{LINK_ERRORS_LOGGED, LINK_LONGEST_WAIT};
use tokio::runtime::Builder;
use tokio::sync::broadcast;
use tracing::warn;

use super::fence::Fence;
use super::servers::{Events, Outage, Servers};
use super::status::{Status, one_line};
use super::{INBOX_PREFIX, disconnects};
use crate::program::links::Link;

const FIRST_WAIT: Duration = Duration::from_millis(20);
/// A connection that ends sooner does not end the backing off.
const LASTING: Duration = Duration::from_secs(1);
const DENIALS_QUEUED: usize = 1024;

/// What a link is for. It outlives its connections.
pub trait Job: Send + 'static {
    /// May be dropped at any await. It returns if the connection or the engine's thread has gone.
    async fn work(&mut self, connection: &Connection, status: &Status);

    fn note_outage(&mut self) {}

    fn is_wanted(&self) -> bool;

    /// What its connections must pass through.
    fn fence(&self) -> Option<Fence> {
        None
    }
}

pub struct Connection {
    pub client: Client,
    /// Subjects that the remote has just forbidden a publish to.
    pub denials: broadcast::Sender<String>,
}

pub fn start(link: &Link, status: Status, job: impl Job) -> io::Result<()> {
    let servers = Servers::new(link, job.fence()).map_err(io::Error::other)?;
    let connector = Connector { link: link.clone(), status, servers, tries: 0, setbacks: 0 };
    thread::Builder::new().name("link".into()).spawn(move || connector.run(job)).map(drop)
}

struct Connector {
    link: Link,
    status: Status,
    servers: Servers,
    /// Since the last connection.
    tries: u32,
    /// Since the last one that lasted.
    setbacks: u32,
}

impl Connector {
    fn run(mut self, mut job: impl Job) {
        loop {
            let Outage { cause, is_refusal } = match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let outage = runtime.block_on(self.connect_and_work(&mut job));
                    runtime.shutdown_background();
                    outage
                }
                Err(error) => Outage { cause: error.to_string(), is_refusal: false },
            };
            if !job.is_wanted() {
                return;
            }
            self.status.down(cause, is_refusal);
            job.note_outage();
            if self.link.max_reconnect.is_some_and(|most| self.tries >= most) {
                return self.status.given_up(self.tries);
            }
            let doubled = (FIRST_WAIT * (1 << self.setbacks.min(16))).min(LINK_LONGEST_WAIT);
            thread::sleep(self.link.reconnect_wait.unwrap_or(doubled.mul_f64(1.0 - fastrand::f64() / 4.0)));
            (self.tries, self.setbacks) = (self.tries.saturating_add(1), self.setbacks.saturating_add(1));
        }
    }

    async fn connect_and_work(&mut self, job: &mut impl Job) -> Outage {
        let (client, events) = match self.servers.connect().await {
            Ok(connected) => connected,
            Err(outage) => return outage,
        };
        let info = client.server_info();
        self.tries = 0;
        self.status.connected(format_args!("{:?} on port {}", info.server_name, info.port));
        let connection = Connection { client, denials: broadcast::Sender::new(DENIALS_QUEUED) };
        let started = Instant::now();
        let cause = tokio::select! {
            biased;
            () = job.work(&connection, &self.status) => "the client closed".to_owned(),
            cause = watch_events(events, &connection, &self.status) => cause,
        };
        if started.elapsed() > LASTING {
            self.setbacks = 0;
        }
        self.servers.learn_members(&connection.client);
        Outage { cause, is_refusal: false }
    }
}

/// Gives the cause of the connection's end.
async fn watch_events(mut events: Events, connection: &Connection, status: &Status) -> String {
    let (mut logged, mut last_words) = (HashSet::new(), None);
    loop {
        // The library drops events when many come at once, so its state is looked at too.
        let event = tokio::time::timeout(Duration::from_secs(1), events.recv()).await;
        match event {
            Ok(None | Some(Event::Disconnected | Event::Closed)) => break,
            Err(_) if connection.client.connection_state() != async_nats::connection::State::Connected => {
                break;
            }
            Ok(Some(Event::SlowConsumer(_))) => _ = status.counts.slow_consumer_events.add(1),
            Ok(Some(Event::LameDuckMode)) => last_words = Some("the remote is shutting down".to_owned()),
            Ok(Some(Event::ServerError(error))) => {
                let text = one_line(error).trim_start_matches("nats: ").to_owned();
                if let Some(subject) = text.strip_prefix("Permissions Violation for Publish to ") {
                    // Go quotes text as JSON does, but for some control characters.
                    _ = connection.denials.send(serde_json::from_str(subject).unwrap_or_default());
                }
                if !text.starts_with("Permissions Violation") {
                    last_words = Some(format!("the remote said: {text}"));
                } else if !text.contains(&format!("Publish to \"{INBOX_PREFIX}"))
                    && logged.len() < LINK_ERRORS_LOGGED
                    && logged.insert(text.clone())
                {
                    warn!("{}: the remote said: {text}", status.title);
                }
            }
            _ => {}
        }
    }
    last_words.or(disconnects::take_cause()).unwrap_or("the connection ended".to_owned())
}
