//! What every page asks for once a second: totals, the state of links and reloads, and who the user is.

use std::sync::Arc;

use axum::response::Response;
use jackfield_limits::CONSOLE_RULES;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::reload::FailedReload;
use super::watch::watching;
use super::{may_inspect, reply};
use crate::broker::{Broker, HttpUser, HubReport};
use crate::engine::Now;
use crate::http::Failure;
use crate::http::caller::Caller;

/// One rule's totals.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    messages: u64,
    emitted: u64,
    suppressed: u64,
    errors: u64,
    exceptions: u64,
    keys: usize,
    state_bytes: usize,
    late: u64,
    held: u64,
    lag_ms: Option<i64>,
}

/// Asking keeps the sampling going.
pub async fn pulse(caller: Caller) -> Result<Response, Failure> {
    let look = |broker: &mut Broker, user: HttpUser, now| {
        let rules = may_inspect(&user).then(|| (Arc::clone(broker.engine().rules()), counts(broker, now)));
        Ok((broker.overview(now), rules, user, now))
    };
    let (overview, rules, user, now) = caller.as_user(look).await?;
    watching(&caller.state, now, |_| ());
    // Only a user who may inspect is told of addresses and files.
    let is_trusted = rules.is_some();
    let hub = |hub: &HubReport| {
        let label = if is_trusted { &hub.label } else { "" };
        json!({"label": label, "isUp": hub.link.is_some(), "trouble": hub.trouble.as_ref().filter(|_| is_trusted)})
    };
    let reload_findings = caller.state.status.lock().reload_findings.clone().filter(|_| is_trusted);
    let rules = rules
        .map(|(set, counts)| json!({"version": caller.state.console.version_of(&set), "counts": counts}));
    let is_open = user.is_guest() && user.name().is_empty();
    reply(json!({
        "ms": now.steady_ms,
        "startedMs": overview.started_ms,
        "user": (!is_open).then(|| json!({"name": user.name(), "isSignedIn": caller.has_credentials()})),
        "received": overview.counters.traffic.inbound.messages,
        "sent": overview.counters.traffic.outbound.messages,
        "hubs": overview.hubs.iter().map(hub).collect::<Json>(),
        "isActive": overview.is_active,
        "failedReload": reload_findings.as_deref().map(FailedReload::new),
        "rules": rules,
    }))
}

fn counts(broker: &Broker, now: Now) -> Vec<Counts> {
    let all = broker.engine().figures().take(CONSOLE_RULES).map(|rule| Counts {
        messages: rule.counts.messages,
        emitted: rule.counts.emitted,
        suppressed: rule.counts.suppressed,
        errors: rule.counts.errors + rule.counts.refused_keys + rule.counts.dropped,
        exceptions: rule.counts.exceptions.iter().sum(),
        keys: rule.keys,
        state_bytes: rule.state_bytes,
        late: rule.counts.late,
        held: rule.event_time.map_or(0, |figures| figures.held),
        lag_ms: rule.event_time.and_then(|figures| figures.lag_ms(now.wall_ms)),
    });
    all.collect()
}
