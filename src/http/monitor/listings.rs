//! `/connz` and `/subsz`, and the query that they share.

use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use jackfield_limits::MONITOR_PAGE;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Monitor;
use super::json::{document, span, timestamp, without_nulls};
use crate::broker::{ClientKind, ConnectionOrder, ConnectionReport, Page, SubscriptionReport};
use crate::engine::Now;
use crate::http::Failure;
use crate::subject::is_literal;

const DEFAULT_PAGE: usize = 1024;

/// The query of `/connz` or `/subsz`. Other parameters are ignored, as nats-server ignores them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Listing {
    sort: ConnectionOrder,
    offset: i64,
    limit: i64,
    subs: Detail,
    auth: Detail,
    cid: u64,
    user: String,
    mqtt_client: String,
    state: String,
    test: String,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq)]
enum Detail {
    #[default]
    #[serde(rename = "0", alias = "f", alias = "F", alias = "false", alias = "False", alias = "FALSE")]
    Off,
    #[serde(rename = "1", alias = "t", alias = "T", alias = "true", alias = "True", alias = "TRUE")]
    On,
    #[serde(rename = "detail", alias = "Detail", alias = "DETAIL")]
    Full,
}

impl Listing {
    /// As in nats-server, the first of a repeated parameter counts, and an empty one is as good as none.
    fn parse(uri: &Uri) -> Result<Self, Failure> {
        let mut seen = HashSet::new();
        let is_meant = |pair: &&str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            seen.insert(name.to_owned()) && !value.is_empty()
        };
        let meant: Vec<_> = uri.query().unwrap_or_default().split('&').filter(is_meant).collect();
        let uri = format!("/?{}", meant.join("&")).parse().map_err(Failure::internal)?;
        let Query(listing) =
            Query::try_from_uri(&uri).map_err(|error| Failure::new(error.status(), error.body_text()))?;
        Ok(listing)
    }

    fn page(&self) -> Page {
        let limit = usize::try_from(self.limit).ok().filter(|&limit| limit > 0).unwrap_or(DEFAULT_PAGE);
        Page { offset: self.offset.try_into().unwrap_or(0), limit: limit.min(MONITOR_PAGE) }
    }
}

pub fn asks_for_subscriptions(uri: &Uri) -> Result<bool, Failure> {
    Ok(Listing::parse(uri)?.subs != Detail::Off)
}

pub async fn connections(State(monitor): State<Arc<Monitor>>, uri: Uri) -> Result<Response, Failure> {
    let query = Listing::parse(&uri)?;
    let (page, Listing { sort, subs, auth, cid, user, mqtt_client, state, .. }) = (query.page(), query);
    if !["", "open", "any", "all"].iter().any(|known| known.eq_ignore_ascii_case(&state)) {
        return Err(Failure::new(
            StatusCode::BAD_REQUEST,
            "only open connections are kept; leave out `state`",
        ));
    }
    let is_wanted = move |number, name: &str, client_id: &str| {
        (cid == 0 || cid == number)
            && (user.is_empty() || user == name)
            && (mqtt_client.is_empty() || mqtt_client == client_id)
    };
    let ((reports, total), overview, now) = monitor
        .broker
        .ask(move |broker, now| {
            (broker.report_connections(is_wanted, sort, page, subs != Detail::Off), broker.overview(now), now)
        })
        .await?;
    Ok(document(json!({
        "server_id": overview.identity.id,
        "now": timestamp(now.wall_ms),
        "num_connections": reports.len(),
        "total": total,
        "offset": page.offset,
        "limit": page.limit,
        "connections": reports.iter().map(|report| connection(report, subs, auth, now)).collect::<Value>(),
    })))
}

fn connection(report: &ConnectionReport, subs: Detail, auth: Detail, now: Now) -> Value {
    let ConnectionReport { profile, traffic, subscriptions, .. } = report;
    let on_wall = |steady_ms| timestamp(now.wall_ms - (now.steady_ms - steady_ms));
    let listed = |detail, entry: fn(&SubscriptionReport) -> Value| {
        (subs == detail && !subscriptions.is_empty())
            .then(|| subscriptions.iter().map(entry).collect::<Value>())
    };
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    without_nulls(json!({
        "cid": report.number,
        "kind": "Client",
        "type": match profile.transport.kind {
            ClientKind::Nats => "nats",
            ClientKind::WebSocket => "websocket",
            ClientKind::Http => "http",
            ClientKind::Mqtt => "mqtt",
            ClientKind::Hub => "leafnode",
        },
        "ip": profile.peer.ip().to_canonical(),
        "port": profile.peer.port(),
        "start": on_wall(profile.connected_ms),
        "last_activity": on_wall(profile.active_ms),
        "rtt": format!("{}ms", profile.round_trip_ms.unwrap_or(0)),
        "uptime": span(now.steady_ms - profile.connected_ms),
        "idle": span(now.steady_ms - profile.active_ms),
        "pending_bytes": report.pending_bytes,
        "in_msgs": traffic.inbound.messages,
        "out_msgs": traffic.outbound.messages,
        "in_bytes": traffic.inbound.bytes,
        "out_bytes": traffic.outbound.bytes,
        "subscriptions": report.subscription_count,
        "name": given(&profile.name),
        "lang": given(&profile.language),
        "version": given(&profile.version),
        "tls_version": given(&profile.tls_version),
        "tls_cipher_suite": given(&profile.tls_cipher),
        "authorized_user": given(&report.user).filter(|_| auth != Detail::Off),
        "mqtt_client": report.mqtt_client_id,
        "subscriptions_list": listed(Detail::On, |each| each.filter.as_str().into()),
        "subscriptions_list_detail": listed(Detail::Full, subscription),
    }))
}

pub async fn subscriptions(State(monitor): State<Arc<Monitor>>, uri: Uri) -> Result<Response, Failure> {
    let query = Listing::parse(&uri)?;
    let (page, subject) = (query.page(), Some(query.test).filter(|subject| !subject.is_empty()));
    if subject.as_ref().is_some_and(|subject| !is_literal(subject.as_bytes())) {
        return Err(Failure::new(StatusCode::BAD_REQUEST, "`test` takes a subject without wildcards"));
    }
    let ((reports, total), index, overview, now) = monitor
        .broker
        .ask(move |broker, now| {
            let subject = subject.as_ref().map(String::as_bytes);
            let listed = (query.subs != Detail::Off).then(|| broker.report_subscriptions(subject, page));
            (listed.unwrap_or_default(), broker.report_index(), broker.overview(now), now)
        })
        .await?;
    let ratio = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    Ok(document(json!({
        "server_id": overview.identity.id,
        "now": timestamp(now.wall_ms),
        "num_subscriptions": overview.subscriptions,
        "num_cache": index.filters,
        "num_inserts": index.inserts,
        "num_removes": index.inserts - overview.subscriptions as u64,
        "num_matches": index.lookups,
        "cache_hit_rate": ratio(index.lookups.saturating_sub(index.misses), index.lookups),
        "max_fanout": index.widest,
        "avg_fanout": ratio(overview.subscriptions as u64, index.filters as u64),
        "total": total,
        "offset": page.offset,
        "limit": page.limit,
        "subscriptions_list": (!reports.is_empty()).then(|| reports.iter().map(subscription).collect::<Value>()),
    })))
}

fn subscription(report: &SubscriptionReport) -> Value {
    without_nulls(json!({
        "subject": report.filter,
        "qgroup": report.queue,
        "sid": report.sid,
        "msgs": report.delivered,
        "max": report.limit,
        "cid": report.connection,
    }))
}
