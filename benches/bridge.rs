//! The bridge beside bare async-nats clients, on one nats-server: catch-up, and a core import's highest rate.
//!
//! `cargo bench --bench bridge`. It needs `nats-server`. A build with debug assertions does a short run.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use async_nats::Subscriber;
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::{self, stream};
use futures_util::StreamExt;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

const IS_SHORT: bool = cfg!(debug_assertions);
const HISTORY: u64 = if IS_SHORT { 10_000 } else { 500_000 };
const ROUNDS: usize = if IS_SHORT { 1 } else { 5 };
const LOWEST_RATE: f64 = if IS_SHORT { 10_000.0 } else { 200_000.0 };
const FEED_TIME: Duration = Duration::from_secs(if IS_SHORT { 1 } else { 2 });
const SYMBOLS: u64 = 1000;

const RULE: &str =
    r#"(on "*.*" (-> payload-float (moving-avg 20) (deadband 5) (publish! (subject-append "smooth"))))"#;

struct Server {
    child: Child,
    address: String,
    _folder: TempDir,
}

impl Server {
    fn nats() -> Self {
        // Debian puts it in /usr/sbin.
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
        Self::start(Command::new("nats-server").env("PATH", path).args(["-js", "-sd", "."]), "")
    }

    fn jackfield(rules: &str) -> Self {
        Self::start(
            Command::new(env!("CARGO_BIN_EXE_jackfield")).args(["rules.edn", "--stats-tick-ms", "20"]),
            rules,
        )
    }

    fn start(command: &mut Command, rules: &str) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("rules.edn"), rules).unwrap();
        command.args(["-a", "127.0.0.1", "-p", "-1"]).current_dir(&folder).stderr(Stdio::piped());
        let child = command.spawn().expect("it starts; `tests/run` installs nats-server");
        let mut server = Self { child, address: String::new(), _folder: folder };
        let mut log = BufReader::new(server.child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let line = log.find(|line| line.contains("Listening for client connections")).expect("it listens");
        server.address = line.rsplit(' ').next().unwrap().to_owned();
        std::thread::spawn(move || log.count());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill().and(self.child.wait());
    }
}

/// Publishes prices under `prefix` at `rate` a second, and gives the rate at which the server took them.
fn publish(address: &str, prefix: &str, count: u64, rate: f64) -> f64 {
    const CHUNK: u64 = 250;
    let frame = |n: u64| {
        format!("PUB {prefix}.S{:03} 6\r\n{:.2}\r\n", n % SYMBOLS, 100.0 + (n * 37 % 9973) as f64 / 100.0)
    };
    let chunks: Vec<String> =
        (0..200).map(|chunk| (chunk * CHUNK..(chunk + 1) * CHUNK).map(frame).collect()).collect();
    let mut socket = TcpStream::connect(address).unwrap();
    socket.write_all(b"CONNECT {\"verbose\":false}\r\n").unwrap();
    let started = Instant::now();
    for (sent, chunk) in (0..count).step_by(CHUNK as usize).zip(chunks.iter().cycle()) {
        std::thread::sleep(Duration::from_secs_f64(sent as f64 / rate).saturating_sub(started.elapsed()));
        socket.write_all(chunk.as_bytes()).unwrap();
    }
    socket.write_all(b"PING\r\n").unwrap();
    BufReader::new(socket).lines().find(|line| line.as_ref().unwrap() == "PONG").unwrap().unwrap();
    count as f64 / started.elapsed().as_secs_f64()
}

#[derive(Clone, Copy)]
enum Reader {
    Bare { batch: usize },
    Jackfield { exports: bool },
}

/// Messages a second, from the reader's start until the server has every acknowledgement.
async fn read_history(address: &str, stream: &stream::Stream, reader: Reader) -> f64 {
    let started = Instant::now();
    let _running = match reader {
        Reader::Bare { batch } => {
            let config =
                pull::Config { durable_name: Some("c".into()), max_ack_pending: -1, ..Default::default() };
            let consumer = stream.create_consumer(config).await.unwrap();
            let messages = consumer.stream().max_messages_per_batch(batch).messages().await.unwrap();
            messages
                .take(HISTORY as usize)
                .for_each(async |message| message.unwrap().ack().await.unwrap())
                .await;
            None
        }
        Reader::Jackfield { exports } => {
            let import = format!(
                r#"(import :streams [[:servers "{address}" :stream "S" :subject "old.*" :consumer "c"]])"#
            );
            let export = format!(
                r#"(export :servers "{address}" :export "out") (on "old.*" (publish! "out" payload))"#
            );
            Some(Server::jackfield(&[&*import, RULE, if exports { &export } else { "" }].concat()))
        }
    };
    while stream.consumer_info("c").await.unwrap().ack_floor.stream_sequence < HISTORY {
        sleep(Duration::from_millis(5)).await;
    }
    let rate = HISTORY as f64 / started.elapsed().as_secs_f64();
    stream.delete_consumer("c").await.unwrap();
    rate
}

async fn compare_catch_up(address: &str) {
    let context = jetstream::new(async_nats::connect(address).await.unwrap());
    let config = stream::Config { name: "S".into(), subjects: vec!["old.*".into()], ..Default::default() };
    let stream = context.create_stream(config).await.unwrap();
    for stored in (10_000..=HISTORY).step_by(10_000) {
        publish(address, "old", 10_000, f64::INFINITY);
        while stream.get_info().await.unwrap().state.messages < stored {
            sleep(Duration::from_millis(5)).await;
        }
    }
    let readers = [
        ("async-nats, pulling 200 (its default)", Reader::Bare { batch: 200 }),
        ("async-nats, pulling 4,096", Reader::Bare { batch: 4096 }),
        ("jackfield", Reader::Jackfield { exports: false }),
        ("jackfield, also exporting each message", Reader::Jackfield { exports: true }),
    ];
    let mut samples = readers.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((_, reader), own) in readers.iter().zip(&mut samples) {
            own.push(read_history(address, &stream, *reader).await);
        }
    }
    let medians = samples.map(|mut own| *own.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!(
        "| Catch-up on {HISTORY} messages | Messages a second | Of the faster bare consumer |\n|---|---|---|"
    );
    for ((name, _), rate) in readers.iter().zip(medians) {
        println!("| {name} | {rate:.0} | {:.0}% |", 100.0 * rate / medians[0].max(medians[1]));
    }
}

/// Whether `subscriber` shows that all `count` were taken, by a tenth of the feed's time after its end.
async fn takes_all(mut subscriber: Subscriber, is_total: bool, count: u64, feed_ended: impl Future) -> bool {
    let counting = async {
        let mut taken = 0;
        while taken < count {
            let message = subscriber.next().await.unwrap();
            taken =
                if is_total { str::from_utf8(&message.payload).unwrap().parse().unwrap() } else { taken + 1 };
        }
    };
    tokio::pin!(counting);
    tokio::select! {
        () = &mut counting => true,
        _ = feed_ended => timeout(FEED_TIME / 10, counting).await.is_ok(),
    }
}

/// The rate that was really fed, if nothing was lost. `max_pending` is nothing for the bare subscriber.
async fn try_rate(address: &str, max_pending: Option<u32>, rate: f64) -> Option<f64> {
    let node = max_pending.map(|most| {
        Server::jackfield(&format!(
            r#"(import :servers "{address}" :subject "live.*" :max-pending {most}) {RULE}"#
        ))
    });
    let client = async_nats::connect(node.as_ref().map_or(address, |node| &node.address)).await.unwrap();
    let subscriber =
        client.subscribe(if node.is_some() { "$STATS.import.processed" } else { "live.*" }).await.unwrap();
    sleep(Duration::from_millis(100)).await;
    let (count, address) = ((rate * FEED_TIME.as_secs_f64()) as u64 / 1000 * 1000, address.to_owned());
    let (ended, feed_ended) = tokio::sync::oneshot::channel();
    let feed =
        tokio::task::spawn_blocking(move || (publish(&address, "live", count, rate), ended.send(())).0);
    let has_all = takes_all(subscriber, node.is_some(), count, feed_ended).await;
    Some(feed.await.unwrap()).filter(|_| has_all)
}

async fn compare_core(address: &str) {
    println!("\n| Core subscriber | Highest rate with no drops | The next step |\n|---|---|---|");
    for max_pending in [None, Some(4096), Some(65_536)] {
        let (mut rate, mut best) = (LOWEST_RATE, 0f64);
        let end = loop {
            // One stall of a shared machine should not end the climb.
            let fed = match try_rate(address, max_pending, rate).await {
                None => try_rate(address, max_pending, rate).await,
                fed => fed,
            };
            let Some(fed) = fed else { break "lost messages, or fell behind" };
            best = best.max(fed);
            if fed < rate * 0.9 {
                break "was more than the publisher and nats-server could feed";
            }
            rate *= if IS_SHORT { 3.0 } else { 1.2 };
        };
        let name =
            max_pending.map_or("async-nats".into(), |most| format!("jackfield, `:max-pending {most}`"));
        println!("| {name} | {best:.0} | {rate:.0} {end} |");
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let nats = Server::nats();
    compare_catch_up(&nats.address).await;
    compare_core(&nats.address).await;
}
