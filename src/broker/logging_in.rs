//! Logging clients in: at CONNECT, when a bcrypt check comes back, and again when the users change.
//!
//! A client is paused while its password is checked, so what it sent after CONNECT waits its turn.

use std::collections::VecDeque;
use std::sync::Arc;

use jackfield_limits::PASSWORD_CHECKS;

use super::Broker;
use super::access::{Account, Challenge, CheckedPassword, Decision, Logins};
use super::clients::client::ClientId;
use super::clients::profile::ClientKind;
use super::errors::CloseReason;
use crate::engine::Now;

/// A password to try against a bcrypt hash, away from the engine's thread.
pub struct PasswordCheck {
    waiter: Waiter,
    kind: ClientKind,
    challenge: Challenge,
}

pub struct PasswordVerdict {
    waiter: Waiter,
    kind: ClientKind,
    checked: CheckedPassword,
}

impl PasswordCheck {
    pub fn run(self) -> PasswordVerdict {
        PasswordVerdict { waiter: self.waiter, kind: self.kind, checked: self.challenge.run() }
    }
}

/// A client's id, with its number, since the id may have gone to another by the time a check ends.
type Waiter = (ClientId, u64);

#[derive(Default)]
pub struct PasswordChecks {
    waiting: VecDeque<PasswordCheck>,
    running: usize,
}

impl Broker {
    /// Replaces the users. Each connection is judged again on what it first presented, and each of
    /// its subscriptions on the new permissions.
    pub fn set_logins(&mut self, logins: Logins, now: Now) {
        self.configured = now;
        self.delivery.clients.now_ms = now.steady_ms;
        self.authenticators.replace(logins);
        self.checks.waiting.clear();
        self.engine.routes_mut().outdate_all();
        for id in self.open_clients() {
            let client = &self.delivery.clients[id];
            if client.account.is_some() || client.is_paused() {
                self.log_in(id);
            } else {
                self.admit_as_guest(id);
            }
        }
        self.review_absent_sessions();
    }

    /// If a client that has said nothing may stay. A device must first name its session.
    pub(super) fn admit_as_guest(&mut self, id: ClientId) {
        let kind = self.delivery.clients[id].profile.transport.kind;
        if let Some(guest) = self
            .authenticators
            .nats
            .guest()
            .filter(|guest| kind != ClientKind::Mqtt && guest.permissions.may_use(kind))
        {
            self.admit(id, guest);
        }
    }

    /// A check to run, unless enough are running. Each must be answered by [`Self::finish_password_check`].
    pub fn next_password_check(&mut self) -> Option<PasswordCheck> {
        while self.checks.running < PASSWORD_CHECKS {
            let check = self.checks.waiting.pop_front()?;
            if self.is_waiting(check.waiter) {
                self.checks.running += 1;
                return Some(check);
            }
        }
        None
    }

    pub fn finish_password_check(&mut self, verdict: PasswordVerdict, now: Now) {
        self.begin_turn(now);
        self.checks.running -= 1;
        self.authenticators[verdict.kind].record(verdict.checked);
        if self.is_waiting(verdict.waiter) {
            self.log_in(verdict.waiter.0);
        }
        // Those next in line may have given the same password.
        while let Some(&PasswordCheck { waiter, .. }) = self.checks.waiting.front() {
            if self.is_waiting(waiter) && self.decide(waiter.0).is_some() {
                break;
            }
            self.checks.waiting.pop_front();
        }
    }

    fn is_waiting(&self, (id, number): Waiter) -> bool {
        self.delivery
            .clients
            .get(id)
            .is_some_and(|client| client.number == number && client.awaits_password())
    }

    /// Admits the client, closes it, or pauses it for a password check.
    pub(super) fn log_in(&mut self, id: ClientId) {
        if let Some(challenge) = self.decide(id) {
            let client = &self.delivery.clients[id];
            let (waiter, kind) = ((id, client.number), client.profile.transport.kind);
            self.checks.waiting.push_back(PasswordCheck { waiter, kind, challenge });
            self.delivery.clients.pause_for_password(id);
        }
    }

    /// Admits or closes the client, or else gives the work that is needed first.
    fn decide(&mut self, id: ClientId) -> Option<Challenge> {
        let (client, authenticators) = (&self.delivery.clients[id], &self.authenticators);
        let kind = client.profile.transport.kind;
        match authenticators[kind].decide(&client.proof, kind) {
            Decision::Admit(account) => self.admit(id, account),
            Decision::Refuse => self.delivery.clients.close(id, CloseReason::NotAuthorized),
            Decision::Pending(challenge) => return Some(challenge),
        }
        None
    }

    fn admit(&mut self, id: ClientId, account: Arc<Account>) {
        self.delivery.clients.admit(id, account);
        self.start_session(id);
        self.review_subscriptions(id);
    }
}
