//! A connection's course, as its protocol and its driver see it: greeting, turns, output, and the end.

use std::net::SocketAddr;
use std::rc::Rc;

use jackfield_limits::SUBSCRIPTIONS_REMOVED;
use tracing::warn;

use super::Broker;
use super::access::Credentials;
use super::clients::client::{ClientId, Socket};
use super::clients::encoder::{Control, Encoder, Greeting};
use super::clients::output::Output;
use super::clients::profile::{ClientKind, Options, Profile, TlsSession, Transport};
use super::errors::CloseReason;
use crate::engine::Now;

/// What a protocol calls.
impl Broker {
    /// Greets a new client. One too many is greeted too, and then closed.
    pub fn connect(
        &mut self,
        peer: SocketAddr,
        transport: Transport,
        encoder: &'static dyn Encoder,
        now: Now,
    ) -> ClientId {
        let id = self.delivery.clients.add(peer, transport, encoder, now.steady_ms);
        if transport.kind != ClientKind::Mqtt {
            self.delivery.clients[id].proof.nonce = self.authenticators.nats.nonce();
            self.greet(id);
            self.admit_as_guest(id);
        }
        if self.delivery.clients.are_too_many() {
            self.close(id, CloseReason::MaxConnections);
        }
        id
    }

    fn greet(&mut self, id: ClientId) {
        let (clients, client) = (&self.delivery.clients, &self.delivery.clients[id]);
        let greeting = Greeting {
            server: &self.identity,
            max_payload: clients.settings.max_payload,
            client_number: client.number,
            peer: client.profile.peer,
            transport: client.profile.transport,
            nonce: client.proof.nonce.clone(),
            needs_login: self.authenticators.nats.guest().is_none(),
            is_lame_duck: self.is_lame_duck,
        };
        self.delivery.clients.send(id, Control::Greeting(&greeting));
    }

    /// Takes what a client says of itself, which `describe` writes down, and logs it in on that.
    pub fn introduce(
        &mut self,
        id: ClientId,
        options: Options,
        encoder: &'static dyn Encoder,
        describe: impl FnOnce(&mut Credentials, &mut Profile),
    ) {
        self.delivery.clients.start_pinging(id);
        let client = &mut self.delivery.clients[id];
        (client.options, client.encoder, client.is_owed_acknowledgement) =
            (options, encoder, options.verbose);
        describe(&mut client.proof.credentials, &mut client.profile);
        self.log_in(id);
    }

    pub fn options(&self, id: ClientId) -> Options {
        self.delivery.clients[id].options
    }

    /// The number by which logs know the client.
    pub fn client_number(&self, id: ClientId) -> u64 {
        self.delivery.clients[id].number
    }

    /// Comes before any of a client's operations, and fires the timers that are due.
    pub fn begin_turn(&mut self, now: Now) {
        self.move_clock(now);
        self.delivery.clients.begin_turn();
    }

    /// Pauses the client if it has congested a subscriber.
    pub fn end_turn(&mut self, id: ClientId) {
        self.delivery.clients.end_turn(id);
        self.settle_subscriptions();
    }

    /// As [`Engine::steps`](crate::engine::Engine::steps).
    #[inline]
    pub fn steps(&self) -> u64 {
        self.engine.steps()
    }

    /// Whether this turn's publisher is due a pause.
    #[inline]
    pub fn is_anyone_congested(&self) -> bool {
        self.delivery.clients.is_anyone_congested()
    }

    pub fn answer_ping(&mut self, id: ClientId) {
        // A hub learns before its PONG of the subscriptions that its own messages have ended.
        self.settle_subscriptions();
        let clients = &mut self.delivery.clients;
        clients.release_all_held(id);
        clients.send(id, Control::Pong);
        if !std::mem::replace(&mut clients[id].is_established, true) && self.is_lame_duck {
            self.announce_lame_duck(id);
        }
    }

    pub fn note_pong(&mut self, id: ClientId) {
        self.delivery.clients.note_pong(id);
    }

    /// Stops serving a client. What is queued for it can still be written.
    pub fn close(&mut self, id: ClientId, reason: CloseReason) {
        self.delivery.clients.close(id, reason);
    }
}

/// What the driver calls.
impl Broker {
    /// Notes a finished TLS handshake, before any of the client's input.
    pub fn note_tls(&mut self, id: ClientId, session: TlsSession) {
        let client = &mut self.delivery.clients[id];
        (client.profile.tls_version, client.profile.tls_cipher) = (session.version, session.cipher);
        client.proof.certified = session.names;
    }

    /// Gives the client's output somewhere to go.
    pub fn attach(&mut self, id: ClientId, socket: Rc<dyn Socket>) {
        self.delivery.clients[id].socket = Some(socket);
    }

    /// Writes to the client's socket until that is full or nothing is queued. Says whether it stopped sooner, to
    /// let others be served.
    pub fn write(&mut self, id: ClientId, now: Now) -> bool {
        self.check_lease(now.steady_ms);
        self.delivery.clients.write(id, now.steady_ms)
    }

    /// The next bytes for a client. There are none only if nothing at all is queued.
    pub fn output(&self, id: ClientId) -> &Output {
        self.delivery.clients[id].next_output()
    }

    /// For a client that has no socket attached: notes an attempt to write, in which `count` bytes went, perhaps none.
    pub fn note_written(&mut self, id: ClientId, count: usize, now: Now) {
        self.delivery.clients.note_written(id, count, now.steady_ms);
    }

    /// A client that has been given output, or closed, since it was last named here.
    pub fn next_needing_attention(&mut self) -> Option<ClientId> {
        self.delivery.clients.next_needing_attention()
    }

    /// Whether the client's input must wait until [`Self::next_resumed`] names it.
    pub fn is_paused(&self, id: ClientId) -> bool {
        self.delivery.clients[id].is_paused()
    }

    /// A client whose pause has ended.
    pub fn next_resumed(&mut self) -> Option<ClientId> {
        self.delivery.clients.next_resumed()
    }

    /// A client that is not open should be disconnected as soon as its output is empty.
    pub fn is_open(&self, id: ClientId) -> bool {
        self.delivery.clients[id].is_open
    }

    pub fn close_reason(&self, id: ClientId) -> Option<CloseReason> {
        self.delivery.clients[id].close_reason
    }

    pub fn open_clients(&self) -> Vec<ClientId> {
        self.delivery.clients.open().map(|(id, _)| id).collect()
    }

    /// Forgets a client whose connection is gone, unless its session stays. Its id may then be given to another.
    pub fn disconnect(&mut self, id: ClientId) {
        self.delivery.clients.detach(id);
        self.unlink(id);
        if !self.keep_session(id) {
            self.departed.push_front(id);
            self.forget_departed(SUBSCRIPTIONS_REMOVED);
        }
    }

    /// For a client that is gone, and stopped reading before its socket had written all that it took.
    pub fn note_unread_output(&mut self, number: u64) {
        self.delivery.clients.counters.slow_consumers += 1;
        warn!("conn {number} closed: {}", CloseReason::WriteDeadline.text());
    }

    /// Removes up to `most` subscriptions of one client that has gone, and then the client if it has no more.
    pub(super) fn forget_departed(&mut self, most: usize) {
        let Some(&id) = self.departed.front() else { return };
        if self.change_subscriptions(|subscriptions| subscriptions.remove_some(id, most)) {
            self.departed.pop_front();
            self.delivery.clients.remove(id);
        }
    }

    /// Tells clients that the server will stop soon. Closing them is left to the caller.
    pub fn enter_lame_duck(&mut self) {
        self.is_lame_duck = true;
        self.open_clients().into_iter().for_each(|id| self.announce_lame_duck(id));
    }

    /// A second greeting before the handshake's PONG would fail the handshake.
    fn announce_lame_duck(&mut self, id: ClientId) {
        let client = &self.delivery.clients[id];
        if client.is_established && client.options.takes_later_greetings {
            self.greet(id);
        }
    }

    /// Closes a client for the server's own reasons, if it is still there.
    pub fn dismiss(&mut self, id: ClientId) {
        if self.delivery.clients.get(id).is_some() {
            self.close(id, CloseReason::Shutdown);
        }
    }

    /// Closes every client and link, leaving what is queued to be written.
    pub fn shut_down(&mut self) {
        self.publish_all_wills();
        let links: Vec<_> = self.delivery.hubs.links().map(|link| link.client).collect();
        self.open_clients().into_iter().chain(links).for_each(|id| self.dismiss(id));
    }
}
