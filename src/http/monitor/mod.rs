//! The monitoring listener, in nats-server's shapes.
//!
//! Dashboards and exporters read fields by name, so the names and units here are an interface.

mod hubs;
mod json;
mod listings;
mod unserved;
mod variables;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::http::{StatusCode, Uri};
use axum::middleware::map_request_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::json;

use super::status::{SharedStatus, Status};
use super::usage::LoadMeter;
use super::{BrokerClient, Counts, Failure, metrics};
use crate::broker::Broker;
use crate::engine::Now;

const INDEX: &str = "jackfield serves /healthz, /varz, /connz, /subsz, /leafz and /metrics";

pub struct Monitor {
    broker: BrokerClient,
    counts: Arc<Counts>,
    status: SharedStatus,
    address: SocketAddr,
    load: LoadMeter,
    /// For each path that is served, how often it was asked for.
    requests: BTreeMap<&'static str, AtomicU64>,
}

impl Monitor {
    /// The status is read on the engine's thread too, so that no reload comes between it and the answer.
    async fn ask_with_status<R: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Broker, Now) -> R + Send + 'static,
    ) -> Result<(R, Status), Failure> {
        let status = Arc::clone(&self.status);
        self.broker.ask(move |broker, now| (question(broker, now), status.lock().clone())).await
    }

    fn requests(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.requests.iter().map(|(&path, count)| (path, count.load(Relaxed))).filter(|&(_, count)| count > 0)
    }
}

pub fn routes(
    broker: BrokerClient,
    counts: Arc<Counts>,
    status: SharedStatus,
    address: SocketAddr,
) -> Router {
    let pages = [
        ("/", get(async || Failure::new(StatusCode::OK, INDEX))),
        ("/healthz", get(health)),
        ("/varz", get(variables::variables)),
        ("/connz", get(listings::connections)),
        ("/subsz", get(listings::subscriptions)),
        ("/subscriptionsz", get(listings::subscriptions)),
        ("/leafz", get(hubs::leaves)),
        ("/metrics", get(scrape)),
    ];
    let (mut router, mut requests) = (Router::new(), BTreeMap::new());
    for (path, page) in pages.into_iter().chain(unserved::pages()) {
        router = router.route(path, page);
        requests.insert(path, AtomicU64::default());
    }
    let monitor = Arc::new(Monitor { broker, counts, status, address, load: LoadMeter::start(), requests });
    router.fallback(redirect).layer(map_request_with_state(Arc::clone(&monitor), count)).with_state(monitor)
}

async fn count(State(monitor): State<Arc<Monitor>>, request: Request) -> Request {
    if let Some(count) = monitor.requests.get(request.uri().path()) {
        count.fetch_add(1, Relaxed);
    }
    request
}

/// A tool that is given `http://HOST:8222/` asks for `//varz`, and relies on Go's redirect to the clean path.
/// Only a path that is served is named, so that no request can send a browser elsewhere.
async fn redirect(State(monitor): State<Arc<Monitor>>, uri: Uri) -> Result<Response, Failure> {
    let mut segments = Vec::new();
    for segment in uri.path().split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    let path = format!("/{}", segments.join("/"));
    if !monitor.requests.contains_key(&*path) {
        return Err(Failure::new(StatusCode::NOT_FOUND, INDEX));
    }
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    Ok((StatusCode::MOVED_PERMANENTLY, [(LOCATION, path + &query)]).into_response())
}

/// It asks the engine's thread, so a server that is stuck does not pass.
async fn health(State(monitor): State<Arc<Monitor>>) -> Result<Response, Failure> {
    let (status, body) = if monitor.broker.ask(|broker, now| broker.overview(now).is_lame_duck).await? {
        (StatusCode::SERVICE_UNAVAILABLE, json!({ "status": "unavailable", "error": "in lame duck mode" }))
    } else {
        (StatusCode::OK, json!({ "status": "ok" }))
    };
    Ok((status, [(CONTENT_TYPE, "application/json")], body.to_string()).into_response())
}

async fn scrape(State(monitor): State<Arc<Monitor>>) -> Result<Response, Failure> {
    let (sample, status) = monitor.ask_with_status(metrics::Sample::take).await?;
    let text = sample.render(&monitor.counts, &status);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
