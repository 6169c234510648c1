//! Requests to JetStream's API. Unlike the library's, one that the remote forbids fails at once.

use std::fmt;

use async_nats::{Request, RequestErrorKind};
use jackfield_limits::JETSTREAM_REQUEST_WAIT;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::broadcast::error::RecvError;

use super::connection::Connection;
use crate::program::links::Link;

/// An error as JetStream reports it.
#[derive(Deserialize)]
pub struct Refusal {
    /// As in HTTP.
    pub code: u16,
    #[serde(default)]
    pub err_code: u32,
    #[serde(default)]
    pub description: String,
}

pub enum ApiError {
    /// The link's user may not publish to this subject.
    Forbidden(String),
    /// Nothing listens under this prefix.
    Absent(String),
    Refused(Refusal),
    /// No answer came in time, or it could not be read.
    Failed(String),
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden(subject) => write!(f, "the link's user may not publish to {subject}"),
            Self::Absent(prefix) => {
                write!(
                    f,
                    "no JetStream answers at {prefix}; see to the remote, or to `:domain` or `:api-prefix`"
                )
            }
            Self::Refused(refusal) => write!(f, "{} (error {})", refusal.description, refusal.err_code),
            Self::Failed(cause) => f.write_str(cause),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Api<'c> {
    pub connection: &'c Connection,
    prefix: &'c str,
}

impl<'c> Api<'c> {
    pub fn new(connection: &'c Connection, link: &'c Link) -> Self {
        Self { connection, prefix: link.api_prefix.as_deref().unwrap_or("$JS.API") }
    }

    pub fn subject(&self, operation: &str) -> String {
        format!("{}.{operation}", self.prefix)
    }

    /// A `body` of null is sent as no payload.
    pub async fn request<T: DeserializeOwned>(&self, operation: &str, body: Value) -> Result<T, ApiError> {
        let payload = if body.is_null() { String::new() } else { body.to_string() };
        self.send(self.subject(operation), Request::new().payload(payload.into())).await
    }

    /// For any subject on which JetStream answers.
    pub async fn send<T: DeserializeOwned>(&self, subject: String, request: Request) -> Result<T, ApiError> {
        let request = request.timeout(Some(JETSTREAM_REQUEST_WAIT));
        let sent = self.connection.client.send_request(subject.clone(), request);
        let reply = self.unless_forbidden(&subject, sent).await?.map_err(|error| match error.kind() {
            RequestErrorKind::NoResponders => ApiError::Absent(self.prefix.to_owned()),
            _ => ApiError::Failed(error.to_string()),
        })?;
        let answer: Value = serde_json::from_slice(&reply.payload).map_err(unreadable)?;
        match answer.get("error") {
            Some(error) => Err(ApiError::Refused(Refusal::deserialize(error).map_err(unreadable)?)),
            None => serde_json::from_value(answer).map_err(unreadable),
        }
    }

    /// Gives up on `work` if the remote forbids a publish to `subject` meanwhile.
    pub async fn unless_forbidden<T>(
        &self,
        subject: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, ApiError> {
        let mut denials = self.connection.denials.subscribe();
        let denied = async {
            loop {
                match denials.recv().await {
                    Ok(denied) if denied == subject => return,
                    Ok(_) | Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => std::future::pending().await,
                }
            }
        };
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            () = denied => Err(ApiError::Forbidden(subject.to_owned())),
        }
    }
}

pub fn unreadable(error: impl fmt::Display) -> ApiError {
    ApiError::Failed(format!("its answer cannot be read: {error}"))
}
