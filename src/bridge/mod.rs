//! `import`, `export` and `standby`: the rules' connection to other NATS servers and to JetStream.
//!
//! Each link has a thread of its own, and trades batches with the engine's thread, which never
//! waits for one. `decide/` settles what is applied, confirmed and acknowledged, and does no I/O.
//! `links/` speaks to the remote through async-nats, and `spool/` keeps exports on disk.

mod catch_up;
mod counts;
mod decide;
mod feed;
mod headers;
mod intake;
mod lease;
mod links;
mod plan;
mod spool;
mod standby;
mod uplink;

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use counts::Counts;
use decide::{Outbox, Outgoing, Settled, SharedLedger};
pub use intake::Intake;
use links::{ExportEnds, LoopCheck};
pub use links::{disconnect_layer, url_login};
pub use plan::Plan;
#[cfg(any(test, fuzzing))]
pub use spool::fuzz::check as check_spool;
use spool::{Levels, Spool};
use standby::Candidate;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::sleep;
use tracing::warn;
use uplink::BridgeUplink;

use crate::broker::{Broker, Role};
use crate::snapshot::{Checkpoint, Streams};

/// How often a wait looks at what the links do not announce.
const POLL: Duration = Duration::from_millis(10);

/// What the tasks on the engine's thread share.
pub struct Bridge {
    plan: Plan,
    /// Sets this process apart, in ids and in the lease.
    run: u64,
    spool: Option<Spool>,
    candidate: Option<Candidate>,
    counts: Arc<Counts>,
    loops: LoopCheck,
    /// One for each stream, in file order.
    ledgers: Vec<SharedLedger>,
    outbox: RefCell<Outbox>,
    outbox_filled: Notify,
    batches: mpsc::UnboundedSender<Vec<Outgoing>>,
    settled: watch::Receiver<Settled>,
    reloads: watch::Sender<()>,
    /// Whether the state and the ledgers, as they are, would make a snapshot to go on from.
    may_checkpoint: Cell<bool>,
}

impl Bridge {
    /// Plugs into a broker that has not yet run a rule, and starts the export's link.
    pub fn attach(plan: Plan, broker: &mut Broker) -> io::Result<Rc<Self>> {
        let (counts, loops) = (Arc::<Counts>::default(), LoopCheck::new(plan.export.clone()));
        let ledgers: Vec<_> = plan.streams().map(|_| SharedLedger::default()).collect();
        let (run, candidate) =
            (getrandom::u64().map_err(io::Error::other)?, plan.standby.as_ref().map(|_| Candidate::new()));
        if candidate.is_some() {
            broker.set_role(Role::Standby, broker.engine().now());
        }
        let ((batches, settled, mut ends), mut spool) = (ExportEnds::new(), None);
        if let Some(export) = &plan.export {
            if let Some(settings) = &export.spool {
                let (started, link) = Spool::start(settings, export.max_pending, run, ends, &counts)?;
                (spool, ends) = (Some(started), link);
            }
            let lease = candidate.as_ref().map(|candidate| &candidate.lease);
            links::start_export(export, ends, lease, ledgers.clone(), &loops, &counts)?;
        }
        let bridge = Rc::new(Self {
            outbox: Outbox::new(&plan, run).into(),
            may_checkpoint: ledgers.is_empty().into(),
            plan,
            run,
            spool,
            candidate,
            counts,
            loops,
            ledgers,
            outbox_filled: Notify::new(),
            batches,
            settled,
            reloads: watch::Sender::default(),
        });
        let plan = &bridge.plan;
        if plan.export.is_some() || plan.has_imports() || plan.standby.is_some() {
            let exported = plan.export.iter().flat_map(|export| export.filters.clone()).collect();
            broker.set_uplink(Box::new(BridgeUplink(Rc::clone(&bridge))), exported, plan.refuses_publishes);
        }
        Ok(bridge)
    }

    /// Hands the link what has been exported, once for each turn of the engine's thread. Never returns.
    pub async fn carry_exports(self: Rc<Self>) {
        loop {
            self.outbox_filled.notified().await;
            self.hand_over();
        }
    }

    fn hand_over(&self) {
        let batch = self.outbox.borrow_mut().take_batch();
        if !batch.is_empty() {
            // If the link has given up, they stay unconfirmed.
            _ = self.batches.send(batch);
        }
    }

    /// Exports that are not yet confirmed, those that an earlier process spooled included.
    pub fn unconfirmed(&self) -> u64 {
        let levels = self.spool_levels();
        let freed = if self.spool.is_some() { levels.freed } else { self.freed() };
        self.outbox.borrow().made() - freed.messages + levels.stored
    }

    fn spool_levels(&self) -> Levels {
        self.spool.as_ref().map(Spool::levels).unwrap_or_default()
    }

    /// The exports that have left the queue in memory.
    fn freed(&self) -> Settled {
        self.spool.as_ref().map_or_else(|| *self.settled.borrow(), |spool| spool.levels().freed)
    }

    /// Waits until every export is confirmed and every acknowledgement sent. No rule may run meanwhile.
    pub async fn drain(&self) {
        self.hand_over();
        while self.unconfirmed() > 0 || self.ledgers.iter().any(|ledger| ledger.entries.lock().owes_answers())
        {
            sleep(POLL).await;
        }
    }

    /// At the exit. Fails if an export is unconfirmed that the next start will neither find spooled nor make again.
    pub fn report_unconfirmed(&self, keeps_snapshots: bool) -> io::Result<()> {
        if let Some(spool) = &self.spool {
            self.hand_over();
            return spool.close();
        }
        let unconfirmed = self.unconfirmed();
        let report = format!("{unconfirmed} export(s) were not confirmed before the exit");
        let repeats_timers = keeps_snapshots && !self.ledgers.is_empty();
        if !self.outbox.borrow().can_make_again(*self.settled.borrow(), repeats_timers) {
            return Err(io::Error::other(format!("{report}, and those that came of no stream are lost")));
        }
        if unconfirmed > 0 {
            warn!("{report}; the next start makes them again from their streams");
        }
        Ok(())
    }

    /// Whether a stream's messages may be applied, which they may while their exports can wait.
    fn has_room(&self) -> bool {
        self.outbox.borrow().has_room_for_streams(self.freed())
    }

    /// Waits until `is_ready`, which depends on the links' progress.
    async fn until(&self, is_ready: impl Fn() -> bool) {
        let mut settled = self.settled.clone();
        while !is_ready() {
            tokio::select! {
                Ok(()) = settled.changed() => {}
                () = sleep(POLL) => {}
            }
        }
    }

    fn has_export_given_up(&self) -> bool {
        self.plan.export.is_some() && (self.batches.is_closed() || self.spool_levels().is_link_given_up)
    }
}

impl Streams for Bridge {
    fn checkpoint(&self) -> Option<Checkpoint> {
        let positions: Vec<_> = self.ledgers.iter().map(|ledger| ledger.entries.lock().position()).collect();
        // With no stream to read again, holding back a snapshot would only lose state too.
        let exports = if positions.is_empty() { 0 } else { self.outbox.borrow().made() };
        self.may_checkpoint.get().then_some(Checkpoint { positions, exports })
    }

    fn is_confirmed(&self, checkpoint: &Checkpoint) -> bool {
        self.settled.borrow().messages >= checkpoint.exports
    }

    async fn confirmed(&self, checkpoint: &Checkpoint) {
        self.until(|| self.is_confirmed(checkpoint)).await;
    }
}
