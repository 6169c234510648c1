//! `/leafz`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use jackfield_limits::MONITOR_PAGE;
use serde_json::{Value, json};

use super::Monitor;
use super::json::{document, timestamp, without_nulls};
use super::listings::asks_for_subscriptions;
use crate::broker::{Broker, HubReport};
use crate::http::Failure;

/// `leafs` has the links that are up, as in nats-server. `remotes` has every hub, and why it has no link.
pub async fn leaves(State(monitor): State<Arc<Monitor>>, uri: Uri) -> Result<Response, Failure> {
    let most_filters = if asks_for_subscriptions(&uri)? { MONITOR_PAGE } else { 0 };
    let look = move |broker: &mut Broker, now| {
        (broker.report_hubs(most_filters), broker.overview(now).identity, now)
    };
    let (hubs, identity, now) = monitor.broker.ask(look).await?;
    let links: Vec<_> = hubs.iter().filter_map(link).collect();
    Ok(document(json!({
        "server_id": identity.id,
        "server_name": identity.name,
        "now": timestamp(now.wall_ms),
        "leafnodes": links.len(),
        "leafs": links,
        "remotes": (!hubs.is_empty()).then(|| hubs.iter().map(remote).collect::<Value>()),
    })))
}

fn link(hub: &HubReport) -> Option<Value> {
    let link = hub.link.as_ref()?;
    Some(without_nulls(json!({
        "id": link.number,
        "name": link.name,
        "is_spoke": true,
        "account": "$G",
        "remote_account": link.account,
        "ip": link.profile.peer.ip().to_canonical(),
        "port": link.profile.peer.port(),
        "rtt": format!("{}ms", link.profile.round_trip_ms.unwrap_or(0)),
        "in_msgs": link.traffic.inbound.messages,
        "out_msgs": link.traffic.outbound.messages,
        "in_bytes": link.traffic.inbound.bytes,
        "out_bytes": link.traffic.outbound.bytes,
        "pending_bytes": link.pending_bytes,
        "subscriptions": link.wanted_count,
        "subscriptions_list": (!link.wanted.is_empty()).then_some(&link.wanted),
        "compression": "off",
    })))
}

fn remote(hub: &HubReport) -> Value {
    without_nulls(json!({
        "url": hub.label,
        "connected": hub.link.is_some(),
        "error": hub.trouble,
        "discovered": hub.discovered,
    }))
}
