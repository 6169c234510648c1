//! The data listener: monoblok's `/pub`, `/sub` and `/latest`, and the console.
//!
//! A request logs in before its body is read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::{Body, to_bytes};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use jackfield_limits::{HTTP_BODY_WAIT, PASSWORD_CHECKS};
use percent_encoding::percent_decode_str;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;

use super::caller::{Caller, DataState};
use super::console::{self, Console};
use super::listener::Peer;
use super::{BrokerClient, Counts, EventStream, Failure, SharedStatus, events};
use crate::broker::HttpError;

const USAGE: &str = "use POST /pub/SUBJECT, GET /sub/FILTER or GET /latest/SUBJECT, with `/` between tokens";

pub fn routes(
    broker: BrokerClient,
    counts: Arc<Counts>,
    status: SharedStatus,
    names: Vec<String>,
    streams: UnboundedSender<EventStream>,
) -> Router {
    let password_checks = Arc::new(Semaphore::new(PASSWORD_CHECKS));
    let no_subject = async || Failure::new(StatusCode::BAD_REQUEST, USAGE);
    console::routes()
        .route("/pub/{*subject}", post(publish))
        .route("/sub/{*filter}", get(subscribe))
        .route("/latest/{*subject}", get(latest))
        .route("/pub/", post(no_subject))
        .route("/sub/", get(no_subject))
        .route("/latest/", get(no_subject))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, USAGE))
        .with_state(Arc::new(DataState {
            broker,
            counts,
            status,
            console: Console::default(),
            streams,
            names,
            password_checks,
        }))
}

/// The path's segments after the first, as the tokens of a subject.
fn subject(uri: &Uri) -> Result<Vec<u8>, Failure> {
    let tokens: Vec<Vec<u8>> =
        uri.path().split('/').skip(2).map(|part| percent_decode_str(part).collect()).collect();
    let subject = tokens.join(&b'.');
    if subject.iter().any(|&byte| byte == b' ' || byte.is_ascii_control()) {
        return Err(Failure::new(
            StatusCode::BAD_REQUEST,
            "a subject cannot hold a space or a control character",
        ));
    }
    Ok(subject)
}

async fn publish(caller: Caller, uri: Uri, headers: HeaderMap, body: Body) -> Result<StatusCode, Failure> {
    let max_payload = caller.as_user(|broker, _, _| Ok(broker.settings().max_payload)).await?;
    let (subject, bad) = (subject(&uri)?, |why| Failure::new(StatusCode::BAD_REQUEST, why));
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let length = text(CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
    if length.ok_or_else(|| bad("send the body with a Content-Length"))? > max_payload {
        return Err(HttpError::TooLarge.into());
    }
    let media_type = text(CONTENT_TYPE).and_then(|value| value.split(';').next()).unwrap_or_default().trim();
    if !["text/plain", "application/json"].iter().any(|known| known.eq_ignore_ascii_case(media_type)) {
        let why = "set Content-Type to text/plain or application/json";
        return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why));
    }
    let payload = timeout(HTTP_BODY_WAIT, to_bytes(body, max_payload))
        .await
        .map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body took too long"))?
        .map_err(|_| bad("the body does not match its Content-Length"))?;
    if payload.contains(&0) {
        return Err(bad("the body holds a NUL byte; publish binary payloads over NATS"));
    }
    caller.as_user(move |broker, user, now| broker.publish_for(&user, &subject, &payload, now)).await?;
    Ok(StatusCode::ACCEPTED)
}

async fn subscribe(
    caller: Caller,
    Extension(peer): Extension<Arc<Peer>>,
    uri: Uri,
) -> Result<Response, Failure> {
    let body = events::open(caller, subject(&uri)?, peer.address).await?;
    peer.carries_events.store(true, Relaxed);
    Ok(([(CONTENT_TYPE, "text/event-stream")], body).into_response())
}

async fn latest(caller: Caller, uri: Uri) -> Result<Response, Failure> {
    let subject = subject(&uri)?;
    let value = caller.as_user(move |broker, user, _| broker.latest_for(&user, &subject)).await?;
    let value =
        value.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "no value is cached for this subject"))?;
    Ok(match String::from_utf8(value.payload.clone()) {
        Ok(text) => text.into_response(),
        Err(binary) => binary.into_bytes().into_response(),
    })
}
