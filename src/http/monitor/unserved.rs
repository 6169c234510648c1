//! The pages about what jackfield lacks. Exporters ask for them, and get what a nats-server gives with that part off.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::{MethodRouter, get};
use serde_json::{Value, json};

use super::Monitor;
use super::json::{document, joined, timestamp};
use crate::http::Failure;

pub fn pages() -> impl Iterator<Item = (&'static str, MethodRouter<Arc<Monitor>>)> {
    let jetstream = json!({
        "disabled": true,
        "config": { "max_memory": 0, "max_storage": 0 },
        "api": { "level": 0, "total": 0, "errors": 0 },
        "memory": 0,
        "storage": 0,
        "reserved_memory": 0,
        "reserved_storage": 0,
        "accounts": 0,
        "ha_assets": 0,
        "streams": 0,
        "consumers": 0,
        "messages": 0,
        "bytes": 0,
        "total": 0,
    });
    let all = [
        ("/routez", json!({ "num_routes": 0, "routes": [] })),
        ("/gatewayz", json!({ "outbound_gateways": {}, "inbound_gateways": {} })),
        ("/accountz", json!({ "accounts": [] })),
        ("/accstatz", json!({ "account_statz": [] })),
        ("/jsz", jetstream),
    ];
    all.into_iter().map(|(path, fields)| (path, page(fields)))
}

fn page(fields: Value) -> MethodRouter<Arc<Monitor>> {
    get(move |State(monitor): State<Arc<Monitor>>| async move {
        let (identity, now) = monitor.broker.ask(|broker, now| (broker.overview(now).identity, now)).await?;
        let head =
            json!({ "server_id": identity.id, "server_name": identity.name, "now": timestamp(now.wall_ms) });
        Ok::<_, Failure>(document(joined([head, fields])))
    })
}
