//! The core NATS protocol, around the rule engine.
//!
//! Opens no socket and reads no clock. Its driver gives it bytes and the time, and after each call
//! asks which clients need attention and when the next deadline is. An operation has taken effect
//! for everyone before the next one is read, which is what makes PONG a barrier.

mod clients;
mod counters;
mod errors;
mod handshake;
mod message;
mod output;
mod parser;
mod session;
mod settings;
mod subscriptions;
mod switchboard;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;

pub use clients::ClientId;
use clients::Clients;
pub use counters::Counters;
use errors::CloseReason;
pub use handshake::Identity;
pub use output::Output;
use session::Session;
pub use settings::Settings;
use subscriptions::{Audience, Subscriptions};
use switchboard::Switchboard;

use crate::engine::{CompiledRules, Engine, Now};

pub struct Broker {
    engine: Engine<Switchboard>,
    identity: Identity,
}

impl Broker {
    pub fn new(rules: &CompiledRules, settings: Settings, identity: Identity, now: Now) -> Self {
        Self { engine: Engine::new(rules, Switchboard::new(settings), now), identity }
    }

    /// Greets a new client. One too many is greeted too, and then closed.
    pub fn connect(&mut self, peer: SocketAddr, now: Now) -> ClientId {
        let clients = &mut self.engine.outlet_mut().clients;
        let id = clients.add(peer, now.steady_ms);
        let info = self.identity.info_line(&clients.settings, clients[id].number, peer.ip());
        clients.send(id, info.as_bytes());
        if clients.are_too_many() {
            clients.close(id, CloseReason::MaxConnections);
        }
        id
    }

    /// Takes a client's bytes, cut anywhere. It asks `time_is_up` now and then between operations,
    /// and on a yes returns the rest, which the caller offers again once others have had a turn.
    #[must_use]
    pub fn receive<'i>(
        &mut self,
        id: ClientId,
        input: &'i [u8],
        now: Now,
        mut time_is_up: impl FnMut() -> bool,
    ) -> &'i [u8] {
        if !self.is_open(id) {
            return &[];
        }
        self.engine.advance(now);
        let rest = Session::new(self, id, now.steady_ms).receive(input, &mut time_is_up);
        self.change_subscriptions(|_| ());
        rest
    }

    /// Notes that a client will send no more. What is queued for it can still be written.
    pub fn end_input(&mut self, id: ClientId) {
        self.clients_mut().close(id, CloseReason::ClientLeft);
    }

    /// Forgets a client whose connection is gone. Its id may then be given to another.
    pub fn disconnect(&mut self, id: ClientId) {
        self.change_subscriptions(|subscriptions| subscriptions.remove_client(id));
        self.clients_mut().remove(id);
    }

    /// Closes every client, leaving what is queued to be written.
    pub fn shut_down(&mut self) {
        self.clients_mut().close_all(CloseReason::Shutdown);
    }

    /// Fires all that is due: the rules' timers, pings and write deadlines.
    pub fn advance(&mut self, now: Now) {
        self.engine.advance(now);
        self.clients_mut().advance(now.steady_ms);
        self.change_subscriptions(|_| ());
    }

    /// When [`Self::advance`] next has work, on the steady clock.
    pub fn next_deadline(&self) -> Option<i64> {
        self.engine.next_deadline().into_iter().chain(self.clients().next_deadline()).min()
    }

    /// A client that has been given output, or closed, since it was last named here.
    pub fn next_needing_attention(&mut self) -> Option<ClientId> {
        self.clients_mut().next_needing_attention()
    }

    pub fn output(&self, id: ClientId) -> &Output {
        &self.clients()[id].output
    }

    /// Notes an attempt to write a client's output, of which `count` bytes went, perhaps none.
    pub fn note_written(&mut self, id: ClientId, count: usize, now: Now) {
        self.clients_mut().note_written(id, count, now.steady_ms);
    }

    /// A client that is not open should be disconnected as soon as its output is empty.
    pub fn is_open(&self, id: ClientId) -> bool {
        self.clients()[id].is_open
    }

    pub fn counters(&self) -> Counters {
        self.clients().counters
    }

    /// The one way to change subscriptions, since it keeps the engine's routes true to them.
    /// Spent subscriptions go first, so that their sids are free.
    fn change_subscriptions<R>(&mut self, change: impl FnOnce(&mut Subscriptions) -> R) -> R {
        let board = self.engine.outlet_mut();
        board.remove_spent();
        let outcome = change(&mut board.subscriptions);
        while let Some(subject) = self.engine.outlet_mut().subscriptions.stale_routes.pop() {
            if let Some(audience) = self.engine.cached_audience(subject.as_bytes()) {
                *audience = Audience::default();
            }
        }
        outcome
    }

    fn clients(&self) -> &Clients {
        &self.engine.outlet().clients
    }

    fn clients_mut(&mut self) -> &mut Clients {
        &mut self.engine.outlet_mut().clients
    }
}
