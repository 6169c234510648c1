//! The server's CPU time for each message published, under full load.

use crate::client::{Client, write_publish};
use crate::servers::Server;
use crate::workloads::plain::{BySubject, Ticks};
use crate::workloads::{self, Listener, Message, TICKS};
use crate::{alternate, heading};

const ROUNDS: usize = 7;
const BATCH_BYTES: usize = 256 << 10;
/// Batches that are sent before the first is awaited.
const IN_FLIGHT: usize = 4;

/// Publishes, and what each subscriber must then receive.
#[derive(Default)]
struct Batch {
    frames: Vec<u8>,
    expected: Vec<Message>,
}

pub struct Load {
    batches: Vec<Batch>,
    messages: usize,
    filter: &'static str,
    subscribers: usize,
}

impl Load {
    /// `answer` gives what subscribers get for each message.
    fn new(
        messages: impl IntoIterator<Item = Message>,
        (filter, subscribers): (&'static str, usize),
        mut answer: impl FnMut(Message) -> Vec<Message>,
    ) -> Self {
        let mut load = Self { batches: Vec::new(), messages: 0, filter, subscribers };
        for message in messages {
            if load.batches.last().is_none_or(|batch| batch.frames.len() > BATCH_BYTES) {
                load.batches.push(Batch::default());
            }
            let batch = load.batches.last_mut().unwrap();
            write_publish(&mut batch.frames, &message.subject, &message.payload);
            batch.expected.extend(answer(message));
            load.messages += 1;
        }
        load
    }

    fn plain(count: usize, size: usize, subjects: usize, subscribers: usize) -> Self {
        let message =
            |number| Message::new(format!("feed.{}", number % subjects), format!("{number:0size$}"));
        Self::new((0..count).map(message), ("feed.*", subscribers), |message| vec![message])
    }

    /// For a server that has seen none of the subjects.
    pub fn through_the_rule(messages: impl IntoIterator<Item = Message>) -> Self {
        let mut rule = BySubject::<Ticks>::default();
        Self::new(messages, ("MARKET.*.stable", 1), |message| {
            let mut listener = Listener { heard: Some(Vec::new()) };
            rule.feed(&message.subject, &message.payload, &mut listener);
            listener.heard.unwrap()
        })
    }

    pub fn cpu_nanos_each(&self, server: &Server) -> f64 {
        let mut subscribers: Vec<_> =
            (0..self.subscribers).map(|_| Client::subscribed(server.port, self.filter)).collect();
        let (mut publisher, before) = (Client::connect(server.port), server.cpu_nanos());
        let mut unsent = self.batches.iter();
        unsent.by_ref().take(IN_FLIGHT).for_each(|batch| publisher.send(&batch.frames));
        for batch in &self.batches {
            for subscriber in &mut subscribers {
                let is_right = |each: &Message| subscriber.receive() == (&*each.subject, &*each.payload);
                assert!(batch.expected.iter().all(is_right), "a message is wrong, missing or out of order");
            }
            unsent.next().into_iter().for_each(|batch| publisher.send(&batch.frames));
        }
        publisher.flush();
        subscribers.iter_mut().for_each(Client::flush);
        (server.cpu_nanos() - before) / self.messages as f64
    }
}

pub fn report() {
    heading(&["Load", "nats-server, ns", "jackfield, ns", "Ratio"]);
    let row = |name: &str, load: Load, peer: fn() -> Server, rules: &str| {
        let mut starts: [&dyn Fn() -> Server; 2] = [&peer, &|| Server::jackfield(rules, &[])];
        let cpu = alternate(&mut starts, ROUNDS, |start| load.cpu_nanos_each(&start()));
        println!("| {name} | {:.0} | {:.0} | {:.1} |", cpu[0], cpu[1], cpu[0] / cpu[1]);
    };
    row("One to one: 16 bytes, 1,000 subjects", Load::plain(2_000_000, 16, 1000, 1), Server::nats, "");
    row("One to one: 300 bytes, 50,000 subjects", Load::plain(1_000_000, 300, 50_000, 1), Server::nats, "");
    row("One to one: 64 KiB", Load::plain(5000, 65_535, 1000, 1), Server::nats, "");
    row("One to 50: 16 bytes", Load::plain(200_000, 16, 1000, 50), Server::nats, "");
    row("One to 50: 64 KiB", Load::plain(300, 65_535, 1000, 50), Server::nats, "");
    let ticks = Load::through_the_rule(workloads::ticks(1000, 2_000_000));
    row("Ticks through a rule, or a sidecar", ticks, Server::nats_with_sidecar, TICKS);

    // Long enough for several of the console's rounds.
    let ticks = Load::through_the_rule(workloads::ticks(1000, 12_000_000));
    let mut starts: [&dyn Fn() -> Server; 2] =
        [&|| Server::jackfield(TICKS, &[]), &|| Server::jackfield_watched(TICKS)];
    let cpu = alternate(&mut starts, ROUNDS, |start| ticks.cpu_nanos_each(&start()));
    println!("\nAn open console changes the cost of a tick by {:+.1}%.", (cpu[1] / cpu[0] - 1.0) * 100.0);
}
