//! Who is asking on the data listener. Every request logs in before anything else is done for it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use data_encoding::BASE64;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::spawn_blocking;

use super::console::Console;
use super::{BrokerClient, Counts, EventStream, Failure, SharedStatus, origin};
use crate::broker::{Broker, Credentials, HttpError, HttpUser, LoginOutcome, Refusal};
use crate::engine::Now;

/// A page cannot make a browser forget a login, but it can have it replaced. This one stands for none.
const SIGNED_OUT: &str = "signed-out:signed-out";

/// What the data listener's requests share.
pub struct DataState {
    pub broker: BrokerClient,
    pub counts: Arc<Counts>,
    pub status: SharedStatus,
    pub console: Console,
    pub streams: UnboundedSender<EventStream>,
    pub names: Vec<String>,
    pub password_checks: Arc<Semaphore>,
}

/// A request that no other site's page made.
pub struct Caller {
    pub state: Arc<DataState>,
    credentials: Credentials,
    /// Whether it gave the login [`SIGNED_OUT`].
    pub is_signed_out: bool,
    has_known_host: bool,
}

impl FromRequestParts<Arc<DataState>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<DataState>) -> Result<Self, Failure> {
        if origin::is_cross_origin(&parts.headers) {
            return Err(state.turn_away("a page from another origin cannot use this server"));
        }
        Ok(Self::from_any_site(Arc::clone(state), &parts.headers))
    }
}

impl DataState {
    fn turn_away(&self, why: &str) -> Failure {
        self.counts.foreign_requests.fetch_add(1, Relaxed);
        Failure::new(StatusCode::FORBIDDEN, why)
    }
}

/// A header that cannot be read presents nothing. `None` is for [`SIGNED_OUT`].
fn credentials(headers: &HeaderMap) -> Option<Credentials> {
    let header = headers.get(AUTHORIZATION).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let Some((scheme, value)) = header.as_ref().and_then(|header| header.split_once(' ')) else {
        return Some(Credentials::default());
    };
    if !scheme.eq_ignore_ascii_case("basic") {
        let token = if scheme.eq_ignore_ascii_case("bearer") { value.trim() } else { "" };
        return Some(Credentials { token: token.into(), ..Credentials::default() });
    }
    let pair = BASE64.decode(value.trim().as_bytes()).unwrap_or_default();
    let pair = String::from_utf8_lossy(&pair);
    let (user, password) = pair.split_once(':').unwrap_or((&pair, ""));
    // A browser can ask only for a user and a password, so either of them alone may be the token.
    let token =
        if user.is_empty() || password.is_empty() { [user, password].concat() } else { String::new() };
    (pair != SIGNED_OUT).then(|| Credentials {
        user: user.into(),
        password: password.into(),
        token,
        ..Credentials::default()
    })
}

impl Caller {
    /// Only for a request that changes nothing and is told nothing.
    pub fn from_any_site(state: Arc<DataState>, headers: &HeaderMap) -> Self {
        let has_known_host = origin::has_known_host(headers, &state.names);
        let given = credentials(headers);
        Self { state, is_signed_out: given.is_none(), credentials: given.unwrap_or_default(), has_known_host }
    }

    pub fn has_credentials(&self) -> bool {
        self.credentials != Credentials::default()
    }

    /// Logs in, and does `action` in the same task, so that no reload can come between.
    pub async fn as_user<R: Send + 'static>(
        &self,
        action: impl FnOnce(&mut Broker, HttpUser, Now) -> Result<R, HttpError> + Clone + Send + 'static,
    ) -> Result<R, Failure> {
        let (mut checked_password, mut turn) = (None, None);
        loop {
            let (credentials, action) = (self.credentials.clone(), action.clone());
            let (has_known_host, last_check) = (self.has_known_host, checked_password.take());
            let task = move |broker: &mut Broker, now| match broker.log_in_over_http(credentials, last_check)
            {
                LoginOutcome::Admitted(user) if has_known_host || !user.is_guest() => {
                    Ok(action(broker, *user, now))
                }
                other => Err(other),
            };
            match self.state.broker.ask(task).await? {
                Ok(outcome) => return Ok(outcome?),
                Err(LoginOutcome::Admitted(_)) => {
                    let why = "this host name is not the server's; use its address, log in, or pass --http-allow-host";
                    return Err(self.state.turn_away(why));
                }
                Err(LoginOutcome::Refused) => {
                    return Err(Failure::new(StatusCode::UNAUTHORIZED, "Authorization Violation"));
                }
                // After waiting for a turn, ask again: an earlier check may have settled this password.
                Err(LoginOutcome::Pending(challenge)) => match turn.take() {
                    None => turn = Arc::clone(&self.state.password_checks).acquire_owned().await.ok(),
                    Some(held) => {
                        let checked = spawn_blocking(move || (challenge.run(), held)).await;
                        (checked_password, turn) = checked.ok().unzip();
                    }
                },
            }
        }
    }
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::Refused(refusal) => {
                let status = match refusal {
                    Refusal::InvalidSubject | Refusal::InvalidPublishSubject => StatusCode::BAD_REQUEST,
                    Refusal::Forbidden(_) | Refusal::MaxSubscriptions | Refusal::PublishDisabled => {
                        StatusCode::FORBIDDEN
                    }
                    Refusal::CacheDisabled | Refusal::CacheReadOnly | Refusal::StatsReadOnly => {
                        StatusCode::CONFLICT
                    }
                };
                Self::new(status, refusal.text())
            }
            HttpError::TooLarge => Self::new(StatusCode::PAYLOAD_TOO_LARGE, "Maximum Payload Violation"),
            HttpError::TooManyClients => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "no more clients are accepted")
            }
            HttpError::RuleFailed => Self::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the message was delivered, but a rule failed on it",
            ),
        }
    }
}
