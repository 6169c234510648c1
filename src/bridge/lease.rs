//! The term that this node is in, as every thread sees it.
//!
//! The clock is read under the lock, so once any thread has seen a term end, no renewal brings it back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout_at;

use super::decide::{Term, TermNumber};

#[derive(Clone)]
pub struct Lease {
    term: watch::Sender<Term>,
    /// Since when the rules' output has had no way to leave this node.
    pub unlinked_since: Arc<Mutex<Option<Instant>>>,
}

impl Lease {
    pub fn new() -> Self {
        Self { term: watch::Sender::new(Term::past(Instant::now())), unlinked_since: Arc::default() }
    }

    /// Nothing, unless this node may speak now.
    pub fn current(&self) -> Option<Term> {
        let term = self.term.borrow();
        (Instant::now() < term.until).then_some(*term)
    }

    pub fn is_in(&self, number: TermNumber) -> bool {
        self.current().is_some_and(|term| term.number == number)
    }

    /// As [`Term::extend`].
    pub fn extend(&self, sent_at: Instant, lease: Duration) {
        self.term.send_modify(|term| term.extend(sent_at, lease, Instant::now()));
    }

    pub fn end(&self) {
        self.term.send_if_modified(|term| {
            let now = Instant::now();
            now < std::mem::replace(&mut term.until, now)
        });
    }

    pub fn changes(&self) -> Changes {
        Changes(self.term.subscribe())
    }
}

pub struct Changes(watch::Receiver<Term>);

impl Changes {
    /// Returns when a term has begun, been extended or ended. `known` is the term that the caller last saw.
    pub async fn after(&mut self, known: Option<Term>) {
        match known {
            Some(term) => _ = timeout_at(term.until.into(), self.0.changed()).await,
            None => _ = self.0.changed().await,
        }
    }
}
