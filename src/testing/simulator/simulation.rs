//! The driver: what happens next, by the seed, and the calls to the broker and the model that it comes to.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};

use fastrand::Rng;

use super::client::Client;
use super::operations::{Kind, Operation, OperationGenerator, Options};
use super::rules::{IDLE_MS, Rules, Version};
use super::{Model, Scenario};
use crate::broker::{Broker, CloseReason, HubId, HubSettings, ServerIdentity, Settings};
use crate::engine::{Mark, Now, StateChunk};
use crate::message::Qos;
use crate::protocol::Turn;
use crate::snapshot::contents;
use crate::testing::sessions::Sessions;

const MOST_CLIENTS: usize = 6;
/// Less than a real thread takes, so that it fills.
const HANDED_OVER_BYTES: usize = 4096;
const WRITE_DEADLINE_MS: i64 = 1500;
/// What a broker may keep, in tables and buffers that have grown, once all its clients and keys have gone.
const KEPT_BYTES: i64 = 128 << 10;

/// Who writes to the clients' sockets.
#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    One,
    /// Other threads, each of which writes as soon as it is handed anything.
    Prompt,
    /// Other threads, which run when the seed says.
    Lagging,
}

/// A snapshot that is being copied, with the model's state at its instant.
struct Copying {
    mark: Mark,
    batches: Vec<StateChunk>,
    rules: Rules,
}

pub struct Simulation<'v> {
    random: Rng,
    now: Now,
    versions: &'v [Version],
    engine: usize,
    threads: Threads,
    settings: Settings,
    broker: Broker,
    hub: HubId,
    sessions: Sessions,
    model: Model,
    author: OperationGenerator,
    clients: Vec<Client>,
    copying: Option<Copying>,
    disk: Option<(Vec<u8>, Rules)>,
    /// Of all that clients have read.
    fingerprint: DefaultHasher,
    seen: BTreeSet<Scenario>,
}

fn boot(version: &Version, engine: usize, settings: &Settings, now: Now) -> (Broker, HubId) {
    let identity =
        ServerIdentity { id: "ID".into(), name: "simulated".into(), address: ([127, 0, 0, 1], 4222).into() };
    let mut broker = Broker::new(&version.compiled[engine], settings.clone(), identity, now);
    let hub = broker.add_hub(HubSettings::default());
    (broker, hub)
}

impl<'v> Simulation<'v> {
    pub fn new(seed: u64, versions: &'v [Version], threads: Threads) -> Self {
        let mut random = Rng::with_seed(seed);
        let now = Now { steady_ms: random.i64(0..1000), wall_ms: 1_700_000_000_000 + random.i64(0..1000) };
        let settings = Settings {
            max_pending: random.choice([16 << 10, 64 << 10, 64 << 20]).unwrap(),
            write_deadline_ms: WRITE_DEADLINE_MS,
            stats_tick_ms: 0,
            shares_frames: threads != Threads::One,
            ack_wait_ms: 700,
            max_ack_pending: random.choice([3, 1024]).unwrap(),
            ..Settings::default()
        };
        let (version, engine) = (&versions[random.usize(..versions.len())], random.usize(..3));
        let ((broker, hub), model) =
            (boot(version, engine, &settings, now), Model::new(Rules::new(version, now)));
        let (author, clients, copying, disk, fingerprint, seen) = Default::default();
        Self {
            random,
            now,
            versions,
            engine,
            threads,
            settings,
            broker,
            hub,
            sessions: Sessions::default(),
            model,
            author,
            clients,
            copying,
            disk,
            fingerprint,
            seen,
        }
    }

    pub fn fingerprint(&self) -> u64 {
        self.fingerprint.finish()
    }

    pub fn step(&mut self) {
        let Some(client) = self.random.choice(0..self.clients.len()) else { return self.connect() };
        match self.random.u16(..200) {
            0..70 => {
                let operations = self.author.compose(&mut self.random, self.clients[client].options);
                operations.into_iter().for_each(|operation| self.clients[client].say(operation));
                self.send(client);
            }
            70..100 => self.send(client),
            100..140 => (0..self.clients.len()).for_each(|client| self.read(client)),
            140..168 => {
                let pause_ms = self.random.choice([0, 1, 1, 10, 10, 30, 40, 70, 100, 300, 900]).unwrap();
                self.wait(pause_ms, 0);
            }
            168..171 => {
                let step_ms = self.random.i64(-1000..1000);
                self.wait(0, step_ms);
                self.seen.insert(Scenario::ClockStep);
            }
            171..174 if self.clients.iter().all(|client| client.options.kind != Kind::Hub) => self.link(),
            174 | 175 if self.clients.len() < MOST_CLIENTS => self.connect_device(),
            171..178 if self.clients.len() < MOST_CLIENTS => self.connect(),
            178..182 => self.clients[client].is_stalled = self.random.bool(),
            182 => self.disconnect(client),
            183 => self.hang_up(client),
            184..188 => {
                let version = self.random.usize(..self.versions.len());
                self.reload(version);
            }
            188..199 => self.copy_state(),
            199 => self.restart(),
            _ => {}
        }
        self.follow_up();
    }

    fn connect(&mut self) {
        let id = self.sessions.connect(&mut self.broker, self.now);
        self.model.connect(id);
        let options =
            Options { echo: self.random.u8(..4) > 0, headers: self.random.bool(), kind: Kind::Nats };
        self.clients.push(Client::new(id, options));
    }

    /// A session that had no room would drop messages, which the model leaves to other tests.
    fn connect_device(&mut self) {
        let has_room = self.settings.max_pending > 1 << 20;
        let qos = if has_room && self.random.u8(..4) > 0 { Qos::AtLeastOnce } else { Qos::AtMostOnce };
        let id = self.sessions.connect_device(&mut self.broker, self.now);
        self.model.connect(id);
        self.clients.push(Client::new(id, Options { echo: true, headers: false, kind: Kind::Device(qos) }));
        // Its login has a deadline.
        while !self.clients.last().unwrap().unsent().is_empty() {
            self.send(self.clients.len() - 1);
        }
    }

    fn link(&mut self) {
        let options = Options { echo: false, headers: self.random.bool(), kind: Kind::Hub };
        let info =
            format!(r#"{{"headers":{},"max_payload":{}}}"#, options.headers, 1 << self.random.u8(19..=20));
        let id = self.sessions.link(&mut self.broker, self.hub, &info, self.now);
        self.model.link(id, options);
        self.clients.push(Client::new(id, options));
    }

    /// The client says no more, and still reads.
    fn hang_up(&mut self, client: usize) {
        let client = &mut self.clients[client];
        let loses_messages = client.options.kind == Kind::Device(Qos::AtLeastOnce)
            && self.broker.overview(self.now).session_bytes > 0;
        if self.broker.is_open(client.id) && !loses_messages {
            client.has_hung_up = true;
            self.broker.close(client.id, CloseReason::ClientLeft);
            self.model.close(client.id);
        }
    }

    fn disconnect(&mut self, client: usize) {
        let id = self.clients.swap_remove(client).id;
        self.broker.disconnect(id);
        self.model.disconnect(id);
    }

    /// Offers the broker some of what the client has said, cut anywhere, in a turn that may end early.
    fn send(&mut self, client: usize) {
        let (client, random) = (&mut self.clients[client], &mut self.random);
        if client.is_waiting || client.unsent().is_empty() || !self.broker.is_open(client.id) {
            return;
        }
        let most = client.unsent().len();
        let offered = &client.unsent()[..if random.bool() { most } else { random.usize(1..=most) }];
        let may_run_rules = random.u8(..8) > 0;
        let turn = Turn { now: self.now, is_over: &mut || random.u8(..8) == 0, may_run_rules };
        let left = self.sessions.receive(&mut self.broker, client.id, offered, turn).len();
        let (operations, is_cut) = client.note_taken(offered.len() - left);
        client.is_waiting = self.broker.is_paused(client.id);
        self.model.advance(self.now);
        for (has_happened, scenario) in [
            (is_cut, Scenario::CutOperation),
            (left > 0, Scenario::ShortTurn),
            (client.is_waiting, Scenario::PausedPublisher),
            (self.copying.is_some() && !operations.is_empty(), Scenario::TrafficDuringSnapshot),
        ] {
            self.seen.extend(has_happened.then_some(scenario));
        }
        operations.into_iter().for_each(|operation| self.model.apply(client.id, operation));
    }

    /// One write to the client's socket, which takes all, some or none.
    fn read(&mut self, position: usize) {
        let (client, random) = (&mut self.clients[position], &mut self.random);
        let mut part_of = |length| match random.u8(..4) {
            _ if client.is_stalled => 0,
            0 => random.usize(..=length),
            _ => length,
        };
        if self.threads == Threads::Lagging {
            let count = part_of(client.handed_over.slices().map(|slice| slice.len()).sum());
            self.write_handed_over(position, count);
            return self.hand_over(position);
        }
        if !client.is_owed_output {
            return;
        }
        let output = self.broker.output(client.id);
        let count = part_of(output.len());
        if self.threads == Threads::One {
            let bytes = output.copy_front(usize::MAX);
            self.receive(position, &bytes[..count]);
        } else {
            client.handed_over.take_from(output, count);
            self.write_handed_over(position, count);
            self.clients[position].handed_over = Default::default();
        }
        self.note_written(position, count);
    }

    fn hand_over(&mut self, position: usize) {
        let client = &mut self.clients[position];
        if client.is_owed_output {
            let room =
                HANDED_OVER_BYTES.saturating_sub(client.handed_over.slices().map(|slice| slice.len()).sum());
            let count = client.handed_over.take_from(self.broker.output(client.id), room);
            self.seen.extend((count > 0).then_some(Scenario::HandedOver));
            self.note_written(position, count);
        }
    }

    fn write_handed_over(&mut self, position: usize, count: usize) {
        let queue = &mut self.clients[position].handed_over;
        let bytes: Vec<_> = queue.slices().flat_map(|slice| slice.to_vec()).take(count).collect();
        queue.consume(bytes.len());
        self.receive(position, &bytes);
    }

    fn note_written(&mut self, position: usize, count: usize) {
        let client = &mut self.clients[position];
        self.broker.note_written(client.id, count, self.now);
        client.is_owed_output = !self.broker.output(client.id).is_empty();
        let since_ms = client.refusing_since_ms.filter(|_| count == 0).unwrap_or(self.now.steady_ms);
        client.refusing_since_ms = client.is_owed_output.then_some(since_ms);
    }

    fn receive(&mut self, position: usize, bytes: &[u8]) {
        let client = &mut self.clients[position];
        self.fingerprint.write(bytes);
        for frame in client.read(bytes) {
            self.seen.extend(self.model.check(client.id, &frame));
        }
    }

    /// Time passes, and the wall clock steps as well.
    fn wait(&mut self, pause_ms: i64, step_ms: i64) {
        self.now =
            Now { steady_ms: self.now.steady_ms + pause_ms, wall_ms: self.now.wall_ms + pause_ms + step_ms };
        // Only a call can tell the broker of a step.
        if step_ms != 0 || self.broker.next_deadline().is_some_and(|due_ms| due_ms <= self.now.steady_ms) {
            self.broker.advance(self.now);
            self.model.advance(self.now);
        }
        let due_ms = self.model.rules.first_due(self.now).map(|(due_ms, _)| due_ms);
        assert!(due_ms.is_none_or(|due_ms| due_ms > self.now.steady_ms), "the broker slept past {due_ms:?}");
    }

    /// Notes whom the broker names, and lets go of those that it has closed, if it was right to.
    fn follow_up(&mut self) {
        let engine = self.broker.engine();
        assert!(engine.counts().all(|counts| counts.errors == 0), "a rule failed");
        assert_eq!(engine.disagreements(), 0, "the engines disagree");
        while let Some(id) = self.broker.next_needing_attention() {
            self.clients.iter_mut().for_each(|client| client.is_owed_output |= client.id == id);
        }
        while let Some(id) = self.broker.next_resumed() {
            self.clients.iter_mut().for_each(|client| client.is_waiting &= client.id != id);
        }
        for position in (0..self.clients.len()).rev() {
            let Client { id, has_hung_up, refusing_since_ms, .. } = self.clients[position];
            assert!(self.broker.output(id).len() <= self.settings.max_pending);
            if self.broker.is_open(id) || !self.broker.output(id).is_empty() {
                continue;
            }
            let is_late =
                refusing_since_ms.is_some_and(|since_ms| self.now.steady_ms - since_ms >= WRITE_DEADLINE_MS);
            if is_late || self.model.bytes_owed(id) > self.settings.max_pending {
                self.seen.insert(Scenario::SlowConsumer);
            } else {
                assert!(has_hung_up, "{id:?} was closed for no reason");
                self.write_handed_over(position, usize::MAX);
                self.model.check_paid(id);
            }
            self.disconnect(position);
        }
    }

    fn reload(&mut self, version: usize) {
        let version = &self.versions[version];
        _ = self.broker.reload(&version.compiled[self.engine], self.now);
        self.model.advance(self.now);
        self.model.rules.reload(version);
        self.seen.insert(Scenario::Reload);
    }

    /// Begins a snapshot, takes a step of it, or puts it on the disk.
    fn copy_state(&mut self) {
        let engine = self.broker.engine_mut();
        let Some(mut copying) = self.copying.take() else {
            let rules = self.model.rules.as_seen_at(self.now);
            self.copying = Some(Copying { mark: engine.mark_snapshot(self.now), batches: Vec::new(), rules });
            return;
        };
        if let Some(batch) = engine.next_chunk() {
            copying.batches.push(batch);
            self.copying = Some(copying);
            return;
        }
        let (mut file, batches) = (Vec::new(), copying.batches.into_iter().map(Ok));
        contents::write(&mut file, &copying.mark, batches, &Default::default()).unwrap();
        self.disk = Some((file, copying.rules));
    }

    /// The process stops or crashes. Another starts from the disk, on any rules and engine, with a new steady clock.
    fn restart(&mut self) {
        let is_crash = self.random.bool();
        self.copying = None;
        if !is_crash {
            self.disk = None;
            while self.disk.is_none() {
                self.copy_state();
            }
        }
        self.seen.insert(if is_crash { Scenario::Crash } else { Scenario::Restart });
        self.clients.drain(..).for_each(|client| self.model.disconnect(client.id));
        let down_ms = self.random.choice([-500, 0, 0, 20, 90, 400, 86_400_000]).unwrap();
        self.now = Now { steady_ms: self.random.i64(0..1000), wall_ms: self.now.wall_ms + down_ms };
        let version = &self.versions[self.random.usize(1..self.versions.len())];
        self.engine = self.random.usize(..3);
        (self.broker, self.hub) = boot(version, self.engine, &self.settings, self.now);
        self.model.rules = Rules::new(version, self.now);

        // No real client is this early. It is there to see what fires for the time spent down.
        self.connect();
        self.clients[0].say(Operation::Subscribe { filter: ">", queue: None, sid: 0 });
        while !self.clients[0].unsent().is_empty() {
            self.send(0);
        }
        let Some((file, rules)) = &self.disk else { return };
        contents::restore(&file[..], self.broker.engine_mut(), self.now).unwrap();
        self.broker.resume(self.now);
        self.model.rules = rules.clone();
        let fired = self.model.rules.restart(version, self.now);
        self.model.emit(fired);
    }

    /// Lets everyone finish and leave. Nothing may then be owed, and nothing much held.
    pub fn finish(mut self) -> BTreeSet<Scenario> {
        const ROUNDS: usize = 10_000;
        self.clients.iter_mut().for_each(|client| client.is_stalled = false);
        for round in 0_usize.. {
            let Some(client) = round.checked_rem(self.clients.len()) else { break };
            assert!(round < ROUNDS, "{:?} is stuck", self.clients[client].id);
            self.send(client);
            if self.clients[client].unsent().is_empty() {
                self.hang_up(client);
            }
            self.follow_up();
            (0..self.clients.len()).for_each(|client| self.read(client));
            self.wait(10, 0);
            self.follow_up();
        }
        self.model.check_queues();
        let overview = self.broker.overview(self.now);
        assert_eq!((overview.connections, overview.subscriptions), (0, 0));

        // The first wait may be spent on what a reload left to do.
        (0..2).for_each(|_| self.wait(IDLE_MS, 0));
        for (rule, figures) in self.model.rules.in_order().iter().zip(self.broker.engine().figures()) {
            assert!(!rule.forgets() || figures.state_bytes == 0, "{rule:?} kept idle keys");
        }
        self.reload(0);
        self.wait(1, 0);
        while self.broker.engine_mut().next_chunk().is_some() {}
        assert_eq!((self.broker.engine().state_bytes(), self.broker.next_deadline()), (0, None));
        let (fresh, _) = boot(&self.versions[0], self.engine, &self.settings, self.now);
        let [fresh, used] =
            [fresh, self.broker].map(|broker| -allocation_counter::measure(|| drop(broker)).bytes_current);
        assert!(used - fresh < KEPT_BYTES, "the broker kept {} bytes", used - fresh);
        self.seen
    }
}
