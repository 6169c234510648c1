//! Clients, subscriptions, permissions and delivery, around the engine that it owns.
//!
//! It knows no wire format, opens no socket and reads no clock. A protocol calls it with operations and the
//! time, and after each call its driver asks which clients need attention and when the next deadline is. A call
//! has taken effect for everyone when it returns, which is what makes PONG a barrier.

mod access;
mod clients;
mod connections;
mod delivery;
mod errors;
mod http_users;
mod hubs;
mod importing;
mod linking;
mod logging_in;
mod monitoring;
mod publishing;
mod role;
mod sessions;
mod settings;
mod subscribing;
mod subscriptions;
#[cfg(test)]
mod tests;
mod timing;

use std::collections::VecDeque;

use access::Authenticators;
pub use access::{Credentials, Grant, Login, Logins, NKey, Password, Permissions, Responses, Rights, User};
pub use clients::checks::Terms;
pub use clients::client::{ClientId, Socket};
pub use clients::counters::{Counters, Flow, SnapshotCounts, Traffic};
pub use clients::encoder::{Control, Encoder, Greeting, Receipt, ServerIdentity};
pub use clients::output::{Output, SharedPiece};
pub use clients::profile::{ClientKind, Options, Profile, TlsSession, Transport};
pub use clients::session::{Owed, Publication, Queues, Sent, Session};
use delivery::Delivery;
use delivery::route::BoundRoute;
pub use delivery::sampler::{Sample, Samples};
pub use delivery::uplink::{ExportCause, Figure, Uplink};
pub use errors::{CloseReason, Refusal};
pub use http_users::{HttpError, HttpUser, LoginOutcome};
pub use hubs::link::{ACKNOWLEDGEMENT_PREFIX, HubSettings, Welcome};
pub use hubs::{Addressing, HubId};
pub use importing::Imported;
pub use logging_in::PasswordCheck;
use logging_in::PasswordChecks;
pub use monitoring::hubs::HubReport;
pub use monitoring::report::{ConnectionOrder, ConnectionReport, Overview, Page, SubscriptionReport};
pub use publishing::Publisher;
pub use role::Role;
pub use sessions::SavedSession;
use sessions::Sessions;
pub use settings::Settings;
pub use subscriptions::Interest;
use timing::Pace;

use crate::engine::{Changes, CompiledRules, Engines, Now};
use crate::subject::{Filter, Mapping, Mappings};

pub struct Broker {
    engine: Engines<BoundRoute>,
    delivery: Delivery,
    identity: ServerIdentity,
    authenticators: Authenticators,
    sessions: Sessions,
    checks: PasswordChecks,
    mappings: Mappings,
    pace: Pace,
    /// Room to spell a mapped subject.
    mapped_subject: Vec<u8>,
    /// Clients that have gone, and whose subscriptions are being removed a few at a time.
    departed: VecDeque<ClientId>,
    started: Now,
    configured: Now,
    /// When `$STATS` was last due.
    last_tick_ms: i64,
    is_lame_duck: bool,
    refuses_publishes: bool,
    /// Kept up by whoever writes the snapshots.
    pub snapshots: SnapshotCounts,
}

impl Broker {
    /// A broker that is open to all, maps and conflates nothing, and caches what its rules read.
    pub fn new(rules: &CompiledRules, settings: Settings, identity: ServerIdentity, now: Now) -> Self {
        let mut engine = Engines::new(rules, now);
        engine.keep_real_time();
        engine.limit_payloads(settings.max_payload);
        Self {
            engine,
            delivery: Delivery::new(settings),
            identity,
            authenticators: Authenticators::default(),
            sessions: Sessions::default(),
            checks: PasswordChecks::default(),
            mappings: Mappings::default(),
            pace: Pace::default(),
            mapped_subject: Vec::new(),
            departed: VecDeque::new(),
            started: now,
            configured: now,
            last_tick_ms: now.steady_ms,
            is_lame_duck: false,
            refuses_publishes: false,
            snapshots: SnapshotCounts::default(),
        }
    }

    pub fn engine(&self) -> &Engines<BoundRoute> {
        &self.engine
    }

    /// For its state and its settings. Only the broker runs it.
    pub fn engine_mut(&mut self) -> &mut Engines<BoundRoute> {
        &mut self.engine
    }

    /// As [`Engines::reload`]. What is due by `now` belongs to the old rules, unless timers are behind.
    pub fn reload(&mut self, rules: &CompiledRules, now: Now) -> (Changes, impl Send + use<>) {
        self.advance(now);
        let reloaded = self.engine.reload(rules);
        self.delivery.uplink.iter_mut().for_each(|uplink| uplink.note_rules(self.engine.rules()));
        self.review_standing_interest();
        reloaded
    }

    pub fn settings(&self) -> &Settings {
        &self.delivery.clients.settings
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.engine.limit_payloads(settings.max_payload);
        self.delivery.clients.settings = settings;
        self.engine.routes_mut().outdate_all();
    }

    pub fn set_mappings(&mut self, mappings: Vec<Mapping>) {
        self.mappings = Mappings::new(mappings);
        self.engine.routes_mut().outdate_all();
        self.review_standing_interest();
    }

    /// Sets the subjects whose last value is cached.
    pub fn set_cached(&mut self, filters: &[Filter]) {
        self.engine.set_cached(filters);
        self.review_standing_interest();
    }

    /// Sets the subjects of which a lagging subscriber gets only the latest message.
    pub fn set_conflated(&mut self, filters: Vec<Filter>) {
        self.delivery.clients.set_conflated(filters);
        self.open_clients().into_iter().for_each(|id| self.review_subscriptions(id));
    }

    pub fn counters(&self) -> Counters {
        Counters { cache_drops: self.engine.cache().drops(), ..self.delivery.clients.counters }
    }
}
