//! The server's CPU time for each message published, under full load.

use crate::client::{Client, write_publish};
use crate::servers::Server;
use crate::workloads::plain::{BySubject, Ticks};
use crate::workloads::{self, Listener, Message, TICKS};
use crate::{alternate, heading};

const ROUNDS: usize = 5;
const BATCH_BYTES: usize = 256 << 10;
/// Batches that are sent before the first is awaited.
const IN_FLIGHT: usize = 4;

/// Publishes, and what each subscriber must then receive.
#[derive(Default)]
struct Batch {
    frames: Vec<u8>,
    messages: usize,
    expected: Vec<Message>,
}

pub struct Load {
    batches: Vec<Batch>,
    /// How many of the batches warm the server up, and are not timed.
    untimed: usize,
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
        let mut load = Self { batches: Vec::new(), untimed: 0, filter, subscribers };
        for message in messages {
            if load.batches.last().is_none_or(|batch| batch.frames.len() > BATCH_BYTES) {
                load.batches.push(Batch::default());
            }
            let batch = load.batches.last_mut().unwrap();
            write_publish(&mut batch.frames, &message.subject, &message.payload);
            batch.expected.extend(answer(message));
            batch.messages += 1;
        }
        load
    }

    pub fn plain(count: usize, size: usize, subjects: usize, subscribers: usize) -> Self {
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

    pub fn timing_its_second_half(self) -> Self {
        Self { untimed: self.batches.len() / 2, ..self }
    }

    pub fn cpu_nanos_each(&self, server: &Server) -> f64 {
        self.cpu_nanos_between(server, [server; 2])
    }

    /// What `server` uses, when messages are published at one server and received at another.
    pub fn cpu_nanos_between(&self, server: &Server, [from, to]: [&Server; 2]) -> f64 {
        let mut subscribers: Vec<_> =
            (0..self.subscribers).map(|_| Client::subscribed(to.port, self.filter)).collect();
        let mut publisher = Client::connect(from.port);
        if from.port != to.port {
            publisher.wait_for_interest(&mut subscribers[0]);
        }
        let mut before = server.cpu_nanos();
        let mut unsent = self.batches.iter();
        unsent.by_ref().take(IN_FLIGHT).for_each(|batch| publisher.send(&batch.frames));
        for (received, batch) in (1..).zip(&self.batches) {
            for subscriber in &mut subscribers {
                let is_right = |each: &Message| subscriber.receive() == (&*each.subject, &*each.payload);
                assert!(batch.expected.iter().all(is_right), "a message is wrong, missing or out of order");
            }
            // The server is ahead by what is in flight, which is little beside a load that needs warming up.
            if received == self.untimed {
                before = server.cpu_nanos();
            }
            unsent.next().into_iter().for_each(|batch| publisher.send(&batch.frames));
        }
        publisher.flush();
        subscribers.iter_mut().for_each(Client::flush);
        let timed: usize = self.batches[self.untimed..].iter().map(|batch| batch.messages).sum();
        (server.cpu_nanos() - before) / timed as f64
    }
}

pub fn report() {
    heading(&[
        "Load",
        "nats-server 2.9, ns",
        "The newest, ns",
        "jackfield, ns",
        "Ratio to 2.9",
        "To the newest",
    ]);
    let row = |name: &str, load: Load, rules: &str| {
        let peer = |server: Server| if rules.is_empty() { server } else { server.with_sidecar() };
        let mut starts: [&dyn Fn() -> Server; 3] =
            [&|| peer(Server::nats()), &|| peer(Server::newest_nats()), &|| Server::jackfield(rules, &[])];
        let cpu = alternate(&mut starts, ROUNDS, |start| load.cpu_nanos_each(&start()));
        let [old, newest, ours] = cpu[..] else { unreachable!() };
        println!(
            "| {name} | {old:.0} | {newest:.0} | {ours:.0} | {:.1} | {:.1} |",
            old / ours,
            newest / ours
        );
    };
    row("One to one: 16 bytes, 1,000 subjects", Load::plain(2_000_000, 16, 1000, 1), "");
    row("One to one: 300 bytes, 50,000 subjects", Load::plain(1_000_000, 300, 50_000, 1), "");
    row("One to one: 64 KiB", Load::plain(5000, 65_535, 1000, 1), "");
    row("One to 50: 16 bytes", Load::plain(200_000, 16, 1000, 50), "");
    row("One to 50: 64 KiB", Load::plain(300, 65_535, 1000, 50), "");
    row(
        "Ticks through a rule, or a sidecar",
        Load::through_the_rule(workloads::ticks(1000, 2_000_000)),
        TICKS,
    );

    let mut loads =
        [1000, 1_000_000].map(|symbols| Load::through_the_rule(workloads::ticks(symbols, 8_000_000)));
    let cpu = alternate(&mut loads, ROUNDS, |load| load.cpu_nanos_each(&Server::jackfield(TICKS, &[])));
    println!(
        "\nOn a million subjects a tick takes {:.0} ns, {:.1} times as long as on 1,000.",
        cpu[1],
        cpu[1] / cpu[0]
    );
    drop(loads);

    // Long enough for several of the console's rounds.
    let ticks = Load::through_the_rule(workloads::ticks(1000, 12_000_000));
    let mut starts: [&dyn Fn() -> Server; 2] =
        [&|| Server::jackfield(TICKS, &[]), &|| Server::jackfield_watched(TICKS)];
    let cpu = alternate(&mut starts, ROUNDS, |start| ticks.cpu_nanos_each(&start()));
    println!("\nAn open console changes the cost of a tick by {:+.1}%.", (cpu[1] / cpu[0] - 1.0) * 100.0);
}
