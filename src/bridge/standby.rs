//! `standby` on the engine's thread: the broker's role follows the lease.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use jackfield_limits::LEASE_WAIT;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::Bridge;
use super::decide::Term;
use super::lease::Lease;
use super::links::{self, Candidacy};
use crate::broker::Role;
use crate::handle::BrokerHandle;

/// Times in a lease that the leaf links are looked at.
const LINK_LOOKS: u32 = 10;

pub struct Candidate {
    pub lease: Lease,
    /// From the end of catch-up.
    candidacy: Cell<Option<Candidacy>>,
}

impl Candidate {
    pub fn new() -> Self {
        Self { lease: Lease::new(), candidacy: None.into() }
    }
}

impl Bridge {
    /// For when catch-up is over, since a node that is behind must not take over.
    pub async fn stand_for_lease(
        self: &Rc<Self>,
        handle: &(impl BrokerHandle + Clone + 'static),
        tasks: &mut JoinSet<()>,
    ) -> io::Result<()> {
        let (Some(standby), Some(candidate)) = (&self.plan.standby, &self.candidate) else { return Ok(()) };
        info!("Role: standby, until this node holds the lease {}/{}", standby.bucket, standby.key);
        let (candidacy, first_try) = links::start_lease(standby, self.run, &candidate.lease, &self.counts)?;
        candidate.candidacy.set(Some(candidacy));
        _ = timeout(LEASE_WAIT, first_try).await;
        if self.plan.export.is_none() {
            tasks.spawn_local(watch_links(
                candidate.lease.clone(),
                standby.lease / LINK_LOOKS,
                handle.clone(),
            ));
        }
        let (bridge, lease, handle) = (Rc::clone(self), candidate.lease.clone(), handle.clone());
        let mut changes = lease.changes();
        let mut term = self.follow(&lease, None, &handle);
        tasks.spawn_local(async move {
            loop {
                changes.after(term).await;
                term = bridge.follow(&lease, term, &handle);
            }
        });
        Ok(())
    }

    fn follow(&self, lease: &Lease, earlier: Option<Term>, handle: &impl BrokerHandle) -> Option<Term> {
        let term = lease.current();
        handle.with_broker(|broker, now| {
            // `now` was read first, so the broker falls silent no later than the term ends.
            let left_ms =
                |term: Term| term.until.saturating_duration_since(Instant::now()).as_millis() as i64;
            let active = |term| Role::Active { until_ms: now.steady_ms + left_ms(term) };
            broker.set_role(term.map_or(Role::Standby, active), now);
            term.inspect(|term| self.outbox.borrow_mut().set_term(term.number));
        });
        if term.map(|term| term.number) != earlier.map(|term| term.number) {
            if earlier.is_some() {
                self.counts.leases_lost.add(1);
                warn!("Role: standby, since the lease was not renewed");
            }
            if term.is_some() {
                self.counts.leases_taken.add(1);
                info!("Role: active");
            }
        }
        term
    }

    /// At a clean stop, once the tasks have ended: falls silent, and then lets another node take over at once.
    pub async fn release_lease(&self, handle: &impl BrokerHandle) {
        let Some(candidacy) = self.candidate.as_ref().and_then(|candidate| candidate.candidacy.take()) else {
            return;
        };
        // Falling silent discards what the leaf links have yet to write.
        let has_no_link =
            || handle.with_broker(|broker, _| broker.report_hubs(0).iter().all(|hub| hub.link.is_none()));
        _ = timeout(LEASE_WAIT, self.until(has_no_link)).await;
        handle.with_broker(|broker, now| broker.set_role(Role::Standby, now));
        _ = timeout(LEASE_WAIT, candidacy.withdraw()).await;
    }
}

/// For a node whose output leaves by its leaf links alone. Never returns.
async fn watch_links(lease: Lease, period: Duration, handle: impl BrokerHandle) {
    loop {
        let hubs = handle.with_broker(|broker, _| broker.report_hubs(0));
        let is_unlinked = !hubs.is_empty() && hubs.iter().all(|hub| hub.link.is_none());
        let since = lease.unlinked_since.lock().unwrap_or_else(Instant::now);
        *lease.unlinked_since.lock() = is_unlinked.then_some(since);
        sleep(period).await;
    }
}
