//! What the links and the engine's thread count, and its names in `$STATS` and `/metrics`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jackfield_runtime_abi::Quoted;
use tracing::warn;

use super::Plan;
use super::spool::Levels;
use crate::broker::Figure;

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    /// Gives the new total.
    pub fn add(&self, more: u64) -> u64 {
        self.0.fetch_add(more, Relaxed) + more
    }

    pub fn take_one(&self) {
        self.0.fetch_sub(1, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Counts {
    pub links: Count,
    pub links_up: Count,
    pub published: Count,
    pub duplicates: Count,
    export_drops: Count,
    pub received: Count,
    pub processed: Count,
    import_drops: Count,
    pub failed: Count,
    pub skipped: Count,
    pub slow_consumer_events: Count,
    pub blocked: Count,
    pub gaps: Count,
    spool_damage: Count,
    pub spool_errors: Count,
    fenced: Count,
    pub leases_taken: Count,
    pub leases_lost: Count,
    pub lease_writes: Count,
    pub lease_errors: Count,
}

impl Counts {
    /// Logs the 1st, 2nd, 4th, 8th and so on.
    pub fn drop_export(&self, subject: &[u8], why: &str) {
        let total = self.export_drops.add(1);
        if total.is_power_of_two() {
            warn!("The export dropped a message to {}: {why} ({total} so far)", Quoted(subject));
        }
    }

    pub fn fence_export(&self, subject: &[u8]) {
        self.fenced.add(1);
        self.drop_export(subject, "this node's lease ended before it was confirmed");
    }

    pub fn note_spool_damage(&self, lost: u64) {
        self.spool_damage.add(lost);
        self.export_drops.add(lost);
    }

    /// Logs each time that the total doubles.
    pub fn drop_imports(&self, count: u64, why: &str) {
        let total = self.import_drops.add(count);
        if total.leading_zeros() < (total - count).leading_zeros() {
            warn!("An import dropped {count} message(s): {why} ({total} so far)");
        }
    }

    pub fn figures(&self, plan: &Plan, unconfirmed: u64, is_given_up: bool, levels: Levels) -> Vec<Figure> {
        let (pending, stranded) =
            if is_given_up && plan.spool().is_none() { (0, unconfirmed) } else { (unconfirmed, 0) };
        let figure = |(statistic, metric, help, value): (&'static str, _, _, _)| Figure {
            statistic: Some(statistic).filter(|subject| !subject.is_empty()),
            metric,
            help,
            value,
        };
        let links = [
            ("", "bridge_links", "Links to remote servers.", self.links.get()),
            ("", "bridge_links_up", "Links that are connected.", self.links_up.get()),
        ];
        let export = [
            ("bridge.published", "export_published_total", "Exports confirmed.", self.published.get()),
            (
                "bridge.dropped",
                "export_dropped_total",
                "Exports given up.",
                self.export_drops.get() + stranded,
            ),
            ("", "export_duplicates_total", "Exports that their stream already had.", self.duplicates.get()),
            ("", "export_pending", "Exports that are queued, or sent and not confirmed.", pending),
        ];
        let import = [
            ("import.received", "import_received_total", "Messages from remotes.", self.received.get()),
            ("import.processed", "import_processed_total", "Imports evaluated.", self.processed.get()),
            ("import.dropped", "import_dropped_total", "Imports lost unevaluated.", self.import_drops.get()),
            ("import.failed", "import_failed_total", "Imports that a rule failed on.", self.failed.get()),
            ("import.skipped", "import_skipped_total", "Redeliveries and own exports.", self.skipped.get()),
            ("", "import_gaps_total", "Times that a stream had lost unread messages.", self.gaps.get()),
            ("", "import_blocked_streams", "Streams that `block` has halted.", self.blocked.get()),
            (
                "",
                "import_slow_consumer_events_total",
                "Reports from the client library that it dropped messages.",
                self.slow_consumer_events.get(),
            ),
        ];
        let spool = [
            ("", "spool_messages", "Unconfirmed exports on disk.", levels.stored),
            ("", "spool_bytes", "The size of the spool's files.", levels.bytes),
            ("", "spool_damaged_total", "Exports lost to damage in the spool.", self.spool_damage.get()),
            ("", "spool_errors_total", "Failed writes, syncs and reads.", self.spool_errors.get()),
        ];
        let standby = [
            ("", "lease_taken_total", "Times that this node became active.", self.leases_taken.get()),
            ("", "lease_lost_total", "Times that it then fell silent.", self.leases_lost.get()),
            ("", "lease_writes_total", "Claims and renewals that were stored.", self.lease_writes.get()),
            ("", "lease_errors_total", "Requests to the bucket that failed.", self.lease_errors.get()),
            ("", "export_fenced_total", "Exports dropped because the lease ended.", self.fenced.get()),
        ];
        let spool = spool.into_iter().filter(|_| plan.spool().is_some());
        let standby = standby.into_iter().filter(|_| plan.standby.is_some());
        let export = export.into_iter().filter(|_| plan.export.is_some());
        let import = import.into_iter().filter(|_| plan.has_imports());
        links.into_iter().chain(export).chain(spool).chain(import).chain(standby).map(figure).collect()
    }
}
