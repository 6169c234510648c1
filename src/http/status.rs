//! What monitoring shows of the files in force and of reloads, which the broker does not know.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::diagnostics::Finding;
use crate::settings::{DEFAULT_TLS_TIMEOUT, Settings};

/// Written by whoever reloads.
pub type SharedStatus = Arc<Mutex<Status>>;

#[derive(Clone, Default)]
pub struct Status {
    pub(super) reloads: u64,
    pub(super) reload_failures: u64,
    pub(super) reload_failures_in_a_row: u64,
    /// Why the latest reload failed, if it did.
    pub(super) reload_findings: Option<Arc<[Finding]>>,
    /// `None` without a rule file.
    pub(super) rules_digest: Option<String>,
    pub(super) tls_required: bool,
    pub(super) tls_verify: bool,
    pub(super) tls_timeout: Duration,
}

impl Status {
    pub fn new(settings: &Settings, rules_digest: Option<String>) -> Self {
        let tls = settings.tls.as_ref();
        Self {
            rules_digest,
            tls_required: tls.is_some() && !settings.allow_non_tls,
            tls_verify: tls.is_some_and(|tls| tls.verify),
            tls_timeout: tls.map_or(DEFAULT_TLS_TIMEOUT, |tls| tls.timeout),
            ..Self::default()
        }
    }

    pub fn note_reload(&mut self, settings: &Settings, rules_digest: Option<String>) {
        let (reloads, reload_failures) = (self.reloads + 1, self.reload_failures);
        *self = Self { reloads, reload_failures, ..Self::new(settings, rules_digest) };
    }

    pub fn note_failed_reload(&mut self, findings: &[Finding]) {
        self.reload_findings = Some(findings.into());
        self.reload_failures += 1;
        self.reload_failures_in_a_row += 1;
    }
}
