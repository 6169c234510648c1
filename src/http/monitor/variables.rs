//! `/varz`. The Prometheus exporter makes a series of each number in it.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use serde_json::{Value, json};

use super::Monitor;
use super::json::{document, joined, span, timestamp};
use crate::broker::Traffic;
use crate::http::{Failure, usage};
use crate::protocol::PROTOCOL_RELEASE;

const NANOS_PER_MS: i64 = 1_000_000;

pub async fn variables(State(monitor): State<Arc<Monitor>>) -> Result<Response, Failure> {
    let ((overview, now), status) =
        monitor.ask_with_status(|broker, now| (broker.overview(now), now)).await?;
    let (identity, settings, counters) = (&overview.identity, &overview.settings, &overview.counters);
    let fields = json!({
        "server_id": identity.id,
        "server_name": identity.name,
        "version": PROTOCOL_RELEASE,
        "jackfield": env!("CARGO_PKG_VERSION"),
        "proto": 1,
        "go": "",
        "host": identity.address.ip(),
        "port": identity.address.port(),
        "auth_required": overview.auth_required.then_some(true),
        "tls_required": status.tls_required.then_some(true),
        "tls_verify": status.tls_verify.then_some(true),
        "http_host": monitor.address.ip(),
        "http_port": monitor.address.port(),
        "http_base_path": "",
        "https_port": 0,
        "max_connections": settings.max_connections,
        "max_subscriptions": settings.max_subscriptions,
        "ping_interval": settings.ping_interval_ms.saturating_mul(NANOS_PER_MS),
        "ping_max": settings.max_pings_out,
        "auth_timeout": settings.auth_timeout_ms as f64 / 1000.0,
        "max_control_line": settings.max_control_line,
        "max_payload": settings.max_payload,
        "max_pending": settings.max_pending,
        "tls_timeout": status.tls_timeout.as_secs_f64(),
        "write_deadline": settings.write_deadline_ms.saturating_mul(NANOS_PER_MS),
    });
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let from_clients = |figure: fn(Traffic) -> u64| {
        figure(counters.traffic) - overview.hubs.iter().map(|hub| figure(hub.counters.traffic)).sum::<u64>()
    };
    let totals = json!({
        "start": timestamp(overview.started_ms),
        "now": timestamp(now.wall_ms),
        "uptime": span(overview.uptime_ms),
        "mem": usage::resident_bytes(),
        "cores": cores,
        "gomaxprocs": cores,
        "cpu": monitor.load.percent(),
        "connections": overview.connections,
        "total_connections": counters.connections,
        "routes": 0,
        "remotes": 0,
        "leafnodes": overview.hubs.iter().filter(|hub| hub.link.is_some()).count(),
        "in_msgs": counters.traffic.inbound.messages,
        "out_msgs": counters.traffic.outbound.messages,
        "in_bytes": counters.traffic.inbound.bytes,
        "out_bytes": counters.traffic.outbound.bytes,
        "in_client_msgs": from_clients(|all| all.inbound.messages),
        "out_client_msgs": from_clients(|all| all.outbound.messages),
        "in_client_bytes": from_clients(|all| all.inbound.bytes),
        "out_client_bytes": from_clients(|all| all.outbound.bytes),
        "slow_consumers": counters.slow_consumers,
        "stale_connections": counters.stale_connections,
        "stalled_clients": counters.stalls,
        "subscriptions": overview.subscriptions,
    });
    let of_clients = |count: u64| json!({ "clients": count, "routes": 0, "gateways": 0, "leafs": 0 });
    let details = json!({
        "http_req_stats": monitor.requests().collect::<Value>(),
        "slow_consumer_stats": of_clients(counters.slow_consumers),
        "stale_connection_stats": of_clients(counters.stale_connections),
        "config_load_time": timestamp(overview.configured_ms),
        "reloads": status.reloads,
        "reload_failures": status.reload_failures,
        "reload_failures_in_a_row": status.reload_failures_in_a_row,
        "role": overview.is_active.map(|is_active| if is_active { "active" } else { "standby" }),
        "rules_digest": status.rules_digest,
    });
    Ok(document(joined([fields, totals, details])))
}
