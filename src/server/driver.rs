//! The broker and all its connections, shared by the tasks of one thread.
//!
//! Whichever task makes the broker produce output writes it too, once per client, before it lets go of the driver.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hashbrown::HashMap;
use jackfield_limits::{READ_BYTES, SHORT_TURN, TURN};
use tokio::io::ReadBuf;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Notify, watch};

use super::handshake::Greeting;
use super::threads::Threads;
use super::turns::{Service, Turns};
use super::wire::Attached;
use crate::broker::{Broker, ClientId, ClientKind, CloseReason, PasswordCheck, Role, Transport};
use crate::clock::{Clock, Reading};
use crate::engine::Now;
use crate::handle::BrokerHandle;
use crate::protocol::mqtt::MqttSession;
use crate::protocol::nats::NatsSession;
use crate::protocol::{Session, Turn};

pub type SharedDriver = Rc<RefCell<Driver>>;

pub struct Driver {
    broker: Broker,
    clock: Clock,
    peers: HashMap<ClientId, Peer>,
    turns: Turns<ClientId>,
    buffer: Box<[u8]>,
    /// The deadline that the timer task sleeps toward. Only an earlier one is worth waking it for.
    alarm: i64,
    pub wakeups: Rc<Wakeups>,
    pub threads: Threads,
    /// The broker bounds how many are out at once.
    password_checks: UnboundedSender<PasswordCheck>,
    is_stopping: watch::Sender<bool>,
}

/// For the tasks that have no socket to wake them.
#[derive(Default)]
pub struct Wakeups {
    pub alarm_moved: Notify,
    pub round_is_due: Notify,
}

/// One attached client.
struct Peer {
    wire: Rc<dyn Attached>,
    /// None for a stream of events, which has no input.
    session: Option<Box<dyn Session>>,
    /// Input that its turns have had no time for, from `taken` on.
    backlog: Vec<u8>,
    taken: usize,
    /// Whether it is in the queue for a turn.
    is_waiting: bool,
    service: Service,
}

/// Why a connection's task stops polling.
pub enum PollOutcome {
    /// There may be more input, but others come first.
    Yield,
    /// The client is closed, and its output written.
    Finished,
}

impl Driver {
    pub fn new(
        broker: Broker,
        clock: Clock,
        threads: Threads,
        password_checks: UnboundedSender<PasswordCheck>,
    ) -> Self {
        Self {
            broker,
            clock,
            peers: HashMap::new(),
            turns: Turns::new(),
            buffer: vec![0; READ_BYTES].into(),
            alarm: i64::MAX,
            wakeups: Rc::default(),
            threads,
            password_checks,
            is_stopping: watch::Sender::new(false),
        }
    }

    /// Tells the broker of a client. Its output waits until it is attached.
    pub fn admit(&mut self, peer: SocketAddr, transport: Transport) -> Box<dyn Session> {
        let now = self.clock.now();
        let session: Box<dyn Session> = match transport.kind {
            ClientKind::Mqtt => Box::new(MqttSession::open(&mut self.broker, peer, transport, now)),
            _ => Box::new(NatsSession::open(&mut self.broker, peer, transport, now)),
        };
        if *self.is_stopping.borrow() {
            self.broker.close(session.id(), CloseReason::ClientLeft);
        }
        self.settle(now);
        session
    }

    /// Takes what is queued for a client that is not attached, to be written before its TLS handshake.
    pub fn take_greeting(&mut self, id: ClientId) -> Greeting {
        let bytes = self.broker.output(id).copy_front(usize::MAX);
        self.broker.note_written(id, bytes.len(), self.clock.now());
        Greeting { bytes, is_open: self.broker.is_open(id) }
    }

    /// Adopts a client's connection, whose input starts with `backlog`.
    pub fn attach(
        &mut self,
        id: ClientId,
        session: Option<Box<dyn Session>>,
        wire: Rc<dyn Attached>,
        backlog: Vec<u8>,
    ) {
        self.broker.attach(id, wire.clone());
        let (taken, is_waiting, service) = Default::default();
        self.peers.insert(id, Peer { wire, session, backlog, taken, is_waiting, service });
    }

    pub fn disconnect(&mut self, id: ClientId) {
        if self.peers.remove(&id).is_some_and(|peer| peer.is_waiting) {
            self.turns.remove(&id);
        }
        self.broker.disconnect(id);
        self.settle(self.clock.now());
    }

    /// Does what can be done for one client: writes its backlog, and reads once.
    pub fn poll_client(&mut self, id: ClientId, context: &mut Context<'_>) -> Poll<PollOutcome> {
        if !self.broker.output(id).is_empty() {
            let now = self.clock.now();
            let has_more = self.broker.write(id, now);
            self.settle(now);
            if has_more {
                _ = self.broker.is_open(id).then(|| self.poll_input(id, context));
                return Poll::Ready(PollOutcome::Yield);
            }
        }
        let mut has_read = false;
        while self.broker.is_open(id) {
            // After a short read the next poll only registers the waker, and makes no system call.
            if ready!(self.poll_input(id, context)) || has_read {
                return Poll::Ready(PollOutcome::Yield);
            }
            has_read = true;
        }
        if self.broker.output(id).is_empty() { Poll::Ready(PollOutcome::Finished) } else { Poll::Pending }
    }

    /// Reads once and gives the client a turn on that. Says whether more is probably waiting.
    fn poll_input(&mut self, id: ClientId, context: &mut Context<'_>) -> Poll<bool> {
        let Some(peer) = self.peers.get_mut(&id) else { return Poll::Pending };
        peer.wire.push_out();
        if peer.is_waiting || self.broker.is_paused(id) {
            return Poll::Pending;
        }
        if !peer.backlog.is_empty() {
            peer.wait(id, &mut self.turns);
            self.wakeups.round_is_due.notify_one();
            return Poll::Pending;
        }
        let mut buffer = ReadBuf::new(&mut self.buffer);
        ready!(peer.wire.poll_read(context, &mut buffer));
        let started = Reading::now();
        let (now, may_run_rules) = (self.clock.at(started), !self.turns.is_busy());
        match (&mut peer.session, buffer.filled()) {
            (Some(session), input @ [_, ..]) => {
                let rest = take_turn(session, &mut self.broker, input, (started, now), may_run_rules);
                peer.backlog.extend_from_slice(rest);
                self.turns.charge(&mut peer.service, started.elapsed());
            }
            _ => self.broker.close(id, CloseReason::ClientLeft),
        }
        if !peer.backlog.is_empty() && !self.broker.is_paused(id) {
            if !may_run_rules && peer.backlog.len() < buffer.filled().len() {
                peer.is_waiting = true;
                self.turns.enqueue_ahead(id, peer.service);
            } else {
                peer.wait(id, &mut self.turns);
            }
        }
        let is_full = buffer.remaining() == 0;
        self.settle(now);
        if self.turns.is_busy() {
            self.wakeups.round_is_due.notify_one();
        }
        Poll::Ready(is_full)
    }

    /// Gives turns to the clients that wait, for one round. Says whether another is due.
    pub fn run_round(&mut self) -> bool {
        self.turns.begin_round();
        while let Some(id) = self.turns.next() {
            let Some(peer) = self.peers.get_mut(&id) else { continue };
            let Some(session) = &mut peer.session else { continue };
            let started = Reading::now();
            let now = self.clock.at(started);
            let rest =
                take_turn(session, &mut self.broker, &peer.backlog[peer.taken..], (started, now), true);
            (peer.taken, peer.is_waiting) = (peer.backlog.len() - rest.len(), false);
            self.turns.charge(&mut peer.service, started.elapsed());
            if peer.taken == peer.backlog.len() {
                peer.backlog.clear();
                peer.taken = 0;
                peer.wire.wake();
            } else if !self.broker.is_paused(id) {
                peer.wait(id, &mut self.turns);
            }
            self.settle(now);
        }
        self.turns.is_busy()
    }

    /// Fires what is due, and returns how long the timer task may sleep.
    pub fn advance(&mut self) -> Duration {
        let now = self.clock.now();
        self.broker.advance(now);
        self.follow_up(now);
        self.alarm = self.broker.next_deadline().unwrap_or(i64::MAX);
        self.clock.until(self.alarm)
    }

    pub fn stopping(&self) -> watch::Receiver<bool> {
        self.is_stopping.subscribe()
    }

    pub fn shut_down(&mut self) {
        self.is_stopping.send_replace(true);
        self.broker.shut_down();
        self.settle(self.clock.now());
    }

    /// Follows up on a call to the broker, which may also have brought its next deadline forward.
    fn settle(&mut self, now: Now) {
        self.follow_up(now);
        if let Some(due) = self.broker.next_deadline()
            && due < self.alarm
        {
            self.alarm = due;
            self.wakeups.alarm_moved.notify_one();
        }
    }

    fn follow_up(&mut self, now: Now) {
        while let Some(id) = self.broker.next_needing_attention() {
            // The turn may have outlasted a lease.
            let now = if self.broker.role() == Role::Alone { now } else { self.clock.now() };
            let has_more = self.broker.write(id, now);
            if has_more || !self.broker.is_open(id) && self.broker.output(id).is_empty() {
                self.wake(id);
            }
        }
        while let Some(id) = self.broker.next_resumed() {
            self.wake(id);
        }
        while let Some(check) = self.broker.next_password_check() {
            let _ = self.password_checks.send(check);
        }
        self.threads.wake();
    }

    fn wake(&self, id: ClientId) {
        self.peers.get(&id).inspect(|peer| peer.wire.wake());
    }
}

impl Peer {
    fn wait(&mut self, id: ClientId, turns: &mut Turns<ClientId>) {
        self.is_waiting = true;
        turns.enqueue(id, self.service);
    }
}

/// Gives the input that the turn had no time for.
fn take_turn<'i>(
    session: &mut Box<dyn Session>,
    broker: &mut Broker,
    input: &'i [u8],
    (started, now): (Reading, Now),
    may_run_rules: bool,
) -> &'i [u8] {
    let length = if may_run_rules { TURN } else { SHORT_TURN };
    session.receive(broker, input, Turn { now, is_over: &mut || started.elapsed() > length, may_run_rules })
}

/// The way onto the broker's thread for everything that is not a socket.
impl BrokerHandle for SharedDriver {
    fn with_broker<R>(&self, task: impl FnOnce(&mut Broker, Now) -> R) -> R {
        let mut driver = self.borrow_mut();
        let now = driver.clock.now();
        let outcome = task(&mut driver.broker, now);
        driver.settle(now);
        outcome
    }
}
