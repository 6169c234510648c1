//! The broker as HTTP uses it: one request at a time, behind the same logins and permissions.
//!
//! Only a subscription outlives its request. It is a client like any other, but with no pings.

use std::net::SocketAddr;
use std::sync::Arc;

use super::Broker;
use super::access::{Account, Challenge, CheckedPassword, Credentials, Decision, Permissions, Proof};
use super::clients::client::ClientId;
use super::clients::encoder::Encoder;
use super::clients::profile::{ClientKind, Transport};
use super::errors::Refusal;
use super::publishing::{Published, Publisher};
use crate::engine::{CachedValue, Now};
use crate::message::Message;
use crate::subject::{CACHE_PREFIX, is_literal};

/// A request that has logged in. It is good until the broker is next lent to anyone else.
pub struct HttpUser {
    account: Arc<Account>,
    proof: Proof,
    is_guest: bool,
}

impl HttpUser {
    /// Whether it would have been let in without any secret.
    pub fn is_guest(&self) -> bool {
        self.is_guest
    }

    /// Empty for a token, and on an open server.
    pub fn name(&self) -> &str {
        &self.account.name
    }

    pub fn permissions(&self) -> &Permissions {
        &self.account.permissions
    }
}

pub enum LoginOutcome {
    Admitted(Box<HttpUser>),
    Refused,
    /// Come again with its outcome.
    Pending(Challenge),
}

#[derive(Debug, PartialEq, Eq)]
pub enum HttpError {
    Refused(Refusal),
    TooLarge,
    TooManyClients,
    /// The message was delivered, and then a rule failed on it.
    RuleFailed,
}

impl Broker {
    pub fn log_in_over_http(
        &mut self,
        credentials: Credentials,
        checked: Option<CheckedPassword>,
    ) -> LoginOutcome {
        if let Some(checked) = checked {
            self.authenticators.nats.record(checked);
        }
        let proof = Proof { credentials, ..Proof::default() };
        match self.authenticators.nats.decide(&proof, ClientKind::Http) {
            Decision::Admit(account) => {
                let is_guest =
                    self.authenticators.nats.guest().is_some_and(|guest| Arc::ptr_eq(&guest, &account));
                LoginOutcome::Admitted(Box::new(HttpUser { account, proof, is_guest }))
            }
            Decision::Pending(challenge) => LoginOutcome::Pending(challenge),
            Decision::Refuse => {
                self.delivery.clients.counters.failed_logins += 1;
                LoginOutcome::Refused
            }
        }
    }

    pub fn publish_for(
        &mut self,
        user: &HttpUser,
        subject: &[u8],
        payload: &[u8],
        now: Now,
    ) -> Result<(), HttpError> {
        if payload.len() > self.settings().max_payload {
            return Err(HttpError::TooLarge);
        }
        if subject.len() > self.settings().max_control_line {
            self.delivery.clients.counters.refused += 1;
            return Err(HttpError::Refused(Refusal::InvalidPublishSubject));
        }
        self.begin_turn(now);
        let publisher = Publisher::without_client(Arc::clone(&user.account));
        let published = self.publish(&publisher, &[Message::plain(subject, payload)]);
        self.settle_subscriptions();
        match published {
            Published { refusal: Some(refusal), .. } => Err(HttpError::Refused(refusal)),
            Published { has_rule_failed: true, .. } => Err(HttpError::RuleFailed),
            _ => Ok(()),
        }
    }

    pub fn latest_for(
        &mut self,
        user: &HttpUser,
        subject: &[u8],
    ) -> Result<Option<Arc<CachedValue>>, HttpError> {
        let subject = subject.strip_prefix(CACHE_PREFIX).unwrap_or(subject);
        let refusal = if !is_literal(subject) {
            Refusal::InvalidSubject
        } else if !user.account.permissions.may_read(&[CACHE_PREFIX, subject].concat(), None) {
            Refusal::may_not_read(subject)
        } else if !self.has_cache() {
            Refusal::CacheDisabled
        } else {
            return Ok(self.engine.cache().get(subject).cloned());
        };
        self.delivery.clients.refuse(None, &refusal);
        Err(HttpError::Refused(refusal))
    }

    /// Makes a client with one subscription. The caller must [`Self::disconnect`] it in the end.
    pub fn subscribe_for(
        &mut self,
        user: HttpUser,
        filter: &[u8],
        peer: SocketAddr,
        encoder: &'static dyn Encoder,
        now: Now,
    ) -> Result<ClientId, HttpError> {
        if filter.len() > self.settings().max_control_line {
            return Err(HttpError::Refused(Refusal::InvalidSubject));
        }
        let (clients, transport) =
            (&mut self.delivery.clients, Transport { kind: ClientKind::Http, ..Transport::default() });
        let id = clients.add(peer, transport, encoder, now.steady_ms);
        *clients[id].proof = user.proof;
        clients.admit(id, user.account);
        let outcome = if clients.are_too_many() || self.is_lame_duck {
            Err(HttpError::TooManyClients)
        } else {
            self.subscribe(id, filter, None, b"1").map_err(HttpError::Refused)
        };
        outcome.map(|()| id).inspect_err(|_| self.disconnect(id))
    }
}
