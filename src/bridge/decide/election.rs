//! When a node may take a lease, and for how long it may then speak.
//!
//! No clock is compared with another. A holder counts its lease from before it sent its claim, and the others from
//! after they first saw that claim, which is later. Each write names the revision that it replaces, so one node wins.

use std::time::{Duration, Instant};

use jackfield_limits::LONGEST_LEASE_MS;
use serde::{Deserialize, Serialize};

/// What a node writes under the key, as JSON. Nodes of different releases read each other's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Stands for one process.
    pub holder: String,
    /// For people.
    #[serde(default)]
    pub name: String,
    /// Zero, if the holder has given the lease up.
    pub lease_ms: u64,
}

/// What the key holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// Zero, if the key is absent.
    pub revision: u64,
    /// Tells apart the same revision of a bucket that was made anew.
    pub stored_at: String,
    /// Nothing, if the key is absent, deleted, or holds something else.
    pub claim: Option<Claim>,
}

/// Counts the terms of one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TermNumber(pub u64);

impl TermNumber {
    /// Before this process's first term.
    pub const PAST: Self = Self(0);
}

/// An unbroken time in which this node speaks.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub number: TermNumber,
    pub until: Instant,
}

impl Term {
    pub fn past(now: Instant) -> Self {
        Self { number: TermNumber::PAST, until: now }
    }

    /// For a claim that was stored. The last fifth of its lease is left for clocks that run apart, and for
    /// messages on their way. A term that has ended is never taken up again.
    pub fn extend(&mut self, sent_at: Instant, lease: Duration, now: Instant) {
        let until = sent_at + lease * 4 / 5;
        if now < until {
            self.number.0 += u64::from(self.until <= now);
            self.until = until;
        }
    }
}

pub struct Election {
    holder: String,
    /// The latest entry, and when it was first seen.
    seen: Option<(Entry, Instant)>,
    /// That of the latest claim that another node made.
    others_lease: Duration,
}

impl Election {
    pub fn new(holder: String) -> Self {
        Self { holder, seen: None, others_lease: Duration::ZERO }
    }

    pub fn is_ours(&self, entry: &Entry) -> bool {
        entry.claim.as_ref().is_some_and(|claim| claim.holder == self.holder)
    }

    /// For when the remote may have lost writes, and so shown an old entry again.
    pub fn forget(&mut self) {
        self.seen = None;
    }

    /// How long to wait before replacing `entry`, which was read before `now`. `lease` is this node's.
    pub fn wait(&mut self, entry: &Entry, lease: Duration, now: Instant) -> Duration {
        self.seen.take_if(|(earlier, _)| earlier != entry);
        let since = self.seen.get_or_insert_with(|| (entry.clone(), now)).1;
        let lasts = match &entry.claim {
            _ if self.is_ours(entry) => Duration::ZERO,
            Some(claim) => {
                self.others_lease = Duration::from_millis(claim.lease_ms.min(LONGEST_LEASE_MS));
                self.others_lease
            }
            // A claim may have been deleted under its holder.
            None => lease.max(self.others_lease),
        };
        (since + lasts).saturating_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    fn entry(revision: u64, holder: &str, lease_ms: u64) -> Entry {
        let claim = Claim { holder: holder.into(), name: String::new(), lease_ms };
        Entry { revision, stored_at: String::new(), claim: Some(claim) }
    }

    #[test]
    fn a_claim_is_waited_out_from_when_it_was_first_seen() {
        let (mut election, start) = (Election::new("me".into()), Instant::now());
        for (at, entry, wait) in [
            (0, Entry::default(), 1000),
            (400, Entry::default(), 600),
            (500, entry(1, "other", 5000), 5000),
            (900, entry(2, "other", 5000), 5000),
            (5000, entry(2, "other", 5000), 900),
            (5900, entry(2, "other", 5000), 0),
            (6000, Entry { revision: 3, ..Entry::default() }, 5000),
            (6100, entry(4, "other", 0), 0),
            (6200, entry(5, "me", 1000), 0),
            (6300, entry(6, "other", u64::MAX), LONGEST_LEASE_MS),
        ] {
            assert_eq!(election.wait(&entry, ms(1000), start + ms(at)), ms(wait), "at {at}");
        }
    }

    #[test]
    fn a_term_ends_before_its_lease_and_is_not_taken_up_again() {
        let start = Instant::now();
        let mut term = Term::past(start);
        for (sent, answered, number, until) in
            [(0, 10, 1, 800), (250, 799, 1, 1050), (500, 1050, 2, 1300), (1400, 2200, 2, 1300)]
        {
            term.extend(start + ms(sent), ms(1000), start + ms(answered));
            assert_eq!((term.number.0, term.until - start), (number, ms(until)));
        }
    }

    #[test]
    fn the_first_format_of_a_claim_is_read_and_written() {
        let text = r#"{"holder":"00000000000000ff","name":"east:41","lease_ms":3000}"#;
        let claim = Claim { holder: "00000000000000ff".into(), name: "east:41".into(), lease_ms: 3000 };
        assert_eq!(serde_json::from_str::<Claim>(text).unwrap(), claim);
        assert_eq!(serde_json::to_string(&claim).unwrap(), text);
    }
}
