//! The standby's link: watches the lease, takes it when it has lapsed, renews it, and at the end releases it.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jackfield_runtime_abi::Quoted;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use tracing::{info, warn};

use super::api::{Api, ApiError};
use super::bucket::Bucket;
use super::connection::{self, Connection, Job};
use super::status::Status;
use crate::bridge::counts::Counts;
use crate::bridge::decide::{Claim, Election, Entry};
use crate::bridge::lease::Lease;
use crate::program::links::Standby;

// Each of these many times in a lease. A renewal that gets no answer leaves time for another.
const RENEWALS: u32 = 5;
const LOOKS: u32 = 10;
const TIMEOUTS: u32 = 3;
const PINGS: u32 = 3;

/// While it lasts, the link stands for the lease.
pub struct Candidacy {
    lease: Lease,
    is_standing: watch::Sender<bool>,
}

impl Candidacy {
    /// Returns when the lease is released, or there was nothing to release.
    pub async fn withdraw(self) {
        let was_active = self.lease.current().is_some();
        self.is_standing.send_replace(false);
        self.lease.end();
        if was_active {
            self.is_standing.closed().await;
        }
    }
}

/// The receiver hears when the link has had its first look at the lease, or first failed to.
pub fn start_lease(
    standby: &Standby,
    run: u64,
    lease: &Lease,
    counts: &Arc<Counts>,
) -> io::Result<(Candidacy, oneshot::Receiver<()>)> {
    let ((is_standing, wish), (first_try, tried)) = (watch::channel(true), oneshot::channel());
    let (holder, mut link) = (format!("{run:016x}"), standby.link.clone());
    // A server that has gone silent must be left about as soon as a lease lapses.
    link.ping_interval.get_or_insert(standby.lease / PINGS);
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let name = link.name.clone().unwrap_or(format!("{host}:{}", std::process::id()));
    let job = Contender {
        standby: standby.clone(),
        lease: lease.clone(),
        election: Election::new(holder.clone()),
        claim: Claim { holder, name, lease_ms: standby.lease.as_millis() as u64 },
        revision: None,
        unplaced_since: None,
        logged_holder: String::new(),
        is_standing: wish,
        first_try: Some(first_try),
    };
    connection::start(&link, Status::new("Standby".into(), counts), job)?;
    Ok((Candidacy { lease: lease.clone(), is_standing }, tried))
}

struct Contender {
    standby: Standby,
    lease: Lease,
    election: Election,
    claim: Claim,
    /// That of this node's claim, if the last request stored one.
    revision: Option<u64>,
    unplaced_since: Option<Instant>,
    logged_holder: String,
    is_standing: watch::Receiver<bool>,
    first_try: Option<oneshot::Sender<()>>,
}

impl Job for Contender {
    async fn work(&mut self, connection: &Connection, status: &Status) {
        let standby = self.standby.clone();
        let bucket = Bucket { api: Api::new(connection, &standby.link), standby: &standby };
        self.election.forget();
        let mut is_open = false;
        while self.is_wanted() {
            let stepped = self.step(&bucket, &mut is_open, status).await;
            self.first_try = None;
            match &stepped {
                Ok(_) => status.working(),
                Err(error) => {
                    status.counts.lease_errors.add(1);
                    status.stalled(format_args!("the bucket {}: {error}", standby.bucket));
                    is_open = false;
                }
            }
            _ = timeout(stepped.unwrap_or(self.length() / LOOKS), self.is_standing.changed()).await;
        }
        self.release(&bucket).await;
    }

    fn note_outage(&mut self) {
        self.first_try = None;
    }

    fn is_wanted(&self) -> bool {
        self.is_standing.has_changed().is_ok() && *self.is_standing.borrow()
    }
}

impl Contender {
    fn length(&self) -> Duration {
        Duration::from_millis(self.claim.lease_ms)
    }

    /// Gives the time until the next step.
    async fn step(
        &mut self,
        bucket: &Bucket<'_>,
        is_open: &mut bool,
        status: &Status,
    ) -> Result<Duration, ApiError> {
        if self.stands_aside(bucket).await {
            return Ok(self.length() / LOOKS);
        }
        // A holder has no time to spare for it.
        if !*is_open && self.lease.current().is_none() {
            let max_age = bucket.open(&mut self.unplaced_since).await?;
            self.fit_within(max_age);
            *is_open = true;
        }
        let length = self.length();
        let replaced = match self.revision.take() {
            Some(revision) => revision,
            None => {
                let entry = in_time(length, bucket.read()).await?;
                // The key may be absent because the bucket has been given a time to live.
                *is_open &= entry.revision > 0;
                match self.judge(&entry) {
                    Duration::ZERO => entry.revision,
                    wait => return Ok(wait.min(length / LOOKS)),
                }
            }
        };
        let sent_at = Instant::now();
        self.revision = in_time(length, bucket.replace(replaced, &self.claim)).await?;
        if self.revision.is_none() {
            // What is there may be a claim of this node's, whose answer was lost.
            return Ok(if self.lease.current().is_some() { Duration::ZERO } else { length / LOOKS });
        }
        status.counts.lease_writes.add(1);
        self.logged_holder.clear();
        if self.is_wanted() {
            self.lease.extend(sent_at, length);
        }
        Ok((length / RENEWALS).saturating_sub(sent_at.elapsed()))
    }

    /// A node with no link to its hub does not take the lease, and gives it up after a lease's time.
    async fn stands_aside(&mut self, bucket: &Bucket<'_>) -> bool {
        let Some(since) = *self.lease.unlinked_since.lock() else { return false };
        if self.lease.current().is_some() && since.elapsed() > self.length() {
            warn!("Standby: this node has had no leaf link for a whole lease, so it makes way for another");
            _ = timeout(self.length() / TIMEOUTS, self.release(bucket)).await;
            self.revision = None;
        }
        self.lease.current().is_none()
    }

    /// A claim that the bucket removes early would look like none.
    fn fit_within(&mut self, max_age: Option<Duration>) {
        let length = max_age.unwrap_or(Duration::MAX).min(self.standby.lease);
        if length < self.length() {
            let (bucket, ms) = (&self.standby.bucket, length.as_millis());
            warn!("Standby: the bucket {bucket} keeps a value for only {ms} ms, so that is the lease");
        }
        self.claim.lease_ms = length.as_millis() as u64;
    }

    /// Gives how long to wait before replacing `entry`.
    fn judge(&mut self, entry: &Entry) -> Duration {
        if !self.election.is_ours(entry) {
            self.lease.end();
            if let Some(claim) = entry.claim.as_ref().filter(|claim| claim.lease_ms > 0)
                && claim.holder != self.logged_holder
            {
                self.logged_holder.clone_from(&claim.holder);
                info!("Standby: the lease is held by {}", Quoted(claim.name.as_bytes()));
            }
        }
        self.election.wait(entry, self.length(), Instant::now())
    }

    async fn release(&mut self, bucket: &Bucket<'_>) {
        self.lease.end();
        let own = async || bucket.read().await.ok().filter(|entry| self.election.is_ours(entry));
        let revision =
            if self.revision.is_some() { self.revision } else { own().await.map(|entry| entry.revision) };
        if let Some(revision) = revision
            && let Ok(Some(_)) = bucket.replace(revision, &Claim { lease_ms: 0, ..self.claim.clone() }).await
        {
            info!("Role: standby, and the lease is released");
        }
    }
}

async fn in_time<T>(
    lease: Duration,
    request: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    let wait = lease / TIMEOUTS;
    let late = |_| ApiError::Failed(format!("no answer came in {} ms", wait.as_millis()));
    timeout(wait, request).await.map_err(late)?
}
