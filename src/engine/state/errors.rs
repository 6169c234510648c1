//! Each rule's latest failures and exceptions, for the console.

use std::collections::VecDeque;
use std::fmt;

use hashbrown::HashMap;
use jackfield_jit::ir::Site;
use jackfield_limits::{RECENT_ERROR_BYTES, RECENT_ERRORS_KEPT};
use jackfield_runtime_abi::Now;

/// A failure of a rule, or an exception in it.
#[derive(Clone)]
pub struct RecentError {
    pub at: Now,
    pub subject: String,
    pub message: String,
    pub site: ErrorSite,
}

#[derive(Clone, Copy)]
pub enum ErrorSite {
    Failed(Site),
    Raised(Site),
}

/// Each rule's latest errors since the rules were loaded, oldest first.
#[derive(Default)]
pub struct RecentErrors(HashMap<usize, VecDeque<RecentError>>);

impl RecentErrors {
    pub fn of(&self, rule: usize) -> Vec<RecentError> {
        self.0.get(&rule).into_iter().flatten().cloned().collect()
    }

    /// None is replaced within a second, so a rule that always fails spends little on saying so.
    #[cold]
    pub fn note(&mut self, rule: usize, at: Now, subject: &[u8], site: ErrorSite, why: fmt::Arguments<'_>) {
        let kept = self.0.entry(rule).or_default();
        if kept.len() == RECENT_ERRORS_KEPT
            && kept.pop_front_if(|oldest| at.steady_ms - oldest.at.steady_ms >= 1000).is_none()
        {
            return;
        }
        let start =
            |text: &[u8]| String::from_utf8_lossy(&text[..text.len().min(RECENT_ERROR_BYTES)]).into_owned();
        kept.push_back(RecentError {
            at,
            subject: start(subject),
            message: start(why.to_string().as_bytes()),
            site,
        });
    }
}
