//! The web console: its page, and the requests that the page makes.
//!
//! Every request logs in afresh. The paths under `/console` belong to the page, and may change with it.

mod login;
mod payload;
mod playground;
mod pulse;
mod recipes;
mod reload;
mod rules;
mod subjects;
mod table;
mod tap;
mod watch;

use std::sync::{Arc, Weak};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use jackfield_limits::PLAYGROUND_RUNS;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::Failure;
use super::caller::{Caller, DataState};
use crate::broker::{Broker, HttpUser};
use crate::engine::Now;
use crate::program::RuleSet;
use crate::subject::Filter;

macro_rules! page_files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &page_files!(
    "index.html" "style.css" "icon.svg" "main.js" "api.js" "dom.js" "format.js" "highlight.js" "sparkline.js"
    "chart.js" "controls.js" "header.js" "cables.js" "patchbay.js" "subjects.js" "tap.js" "rule.js"
    "editor.js" "drafts.js" "results.js" "playground.js" "samples.js"
);

/// Trusted Types make the browser itself refuse any attempt to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

/// What all the open pages share.
pub struct Console {
    watch: Mutex<Option<watch::Watch>>,
    /// The rules that were last seen, and how many sets there have been.
    version: Mutex<(Weak<RuleSet>, u64)>,
    listings: Arc<Semaphore>,
    playground_runs: Arc<Semaphore>,
}

impl Default for Console {
    fn default() -> Self {
        Self {
            watch: Mutex::default(),
            version: Mutex::default(),
            listings: Arc::new(Semaphore::new(1)),
            playground_runs: Arc::new(Semaphore::new(PLAYGROUND_RUNS)),
        }
    }
}

impl Console {
    /// A number that changes when the rules do.
    fn version_of(&self, rules: &Arc<RuleSet>) -> u64 {
        let (seen, number) = &mut *self.version.lock();
        if seen.as_ptr() != Arc::as_ptr(rules) {
            (*seen, *number) = (Arc::downgrade(rules), *number + 1);
        }
        *number
    }
}

pub fn routes() -> Router<Arc<DataState>> {
    Router::new()
        .route("/", get(front_page))
        .route("/console/{file}", get(async |caller, Path(name): Path<String>| file(caller, &name).await))
        .route("/console/api/pulse", get(pulse::pulse))
        .route("/console/api/sign-in", get(login::sign_in))
        .route("/console/api/sign-out", get(login::sign_out))
        .route("/console/api/subjects", get(subjects::list))
        .route("/console/api/value", get(subjects::value))
        .route("/console/api/tap", get(tap::tap))
        .route("/console/api/rules", get(rules::list))
        .route("/console/api/rules/{number}", get(rules::definition))
        .route("/console/api/rules/{number}/state", get(rules::state))
        .route("/console/api/rules/{number}/code", get(rules::code))
        .route("/console/api/recipes", get(recipes::list))
        .route("/console/api/playground", post(playground::run))
}

/// It holds no data and cannot be framed, so a link on another site may lead to it.
async fn front_page(State(state): State<Arc<DataState>>, headers: HeaderMap) -> Result<Response, Failure> {
    file(Caller::from_any_site(state, &headers), "index.html").await
}

async fn file(caller: Caller, name: &str) -> Result<Response, Failure> {
    caller.as_user(|_, _, _| Ok(())).await?;
    let found = FILES.iter().find(|(each, _)| *each == name);
    let (_, text) =
        found.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "the console has no such file"))?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, media_type), (CONTENT_SECURITY_POLICY, POLICY)], *text).into_response())
}

/// Rules and their state tell of every subject.
fn may_inspect(user: &HttpUser) -> bool {
    Filter::parse(b">").is_ok_and(|everything| user.permissions().may_read_all(&everything, None))
}

/// Takes a `look` on the engine's thread, for a caller who [may](may_inspect).
async fn inspect<R: Send + 'static>(
    caller: &Caller,
    look: impl FnOnce(&mut Broker, Now) -> R + Clone + Send + 'static,
) -> Result<R, Failure> {
    let seen = caller.as_user(|broker, user, now| Ok(may_inspect(&user).then(|| look(broker, now))));
    let why = "this needs a user who may subscribe to everything";
    seen.await?.ok_or_else(|| Failure::new(StatusCode::FORBIDDEN, why))
}

fn reply(body: impl Serialize) -> Result<Response, Failure> {
    Ok(json_reply(serde_json::to_vec(&body).map_err(Failure::internal)?))
}

fn json_reply(body: Vec<u8>) -> Response {
    ([(CONTENT_TYPE, "application/json")], body).into_response()
}
