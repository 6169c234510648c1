//! What a stream's reply to an export means.

use async_nats::{Message, StatusCode};

use super::status::one_line;

pub const NO_STREAM: &str = "no stream takes that subject, and `:jetstream true` needs one";

pub enum Verdict {
    Stored { is_duplicate: bool },
    NoStream,
    NotNow(String),
    Never(String),
}

pub fn verdict(reply: &Message) -> Verdict {
    #[derive(serde::Deserialize)]
    struct Acknowledgement {
        seq: Option<u64>,
        #[serde(default)]
        duplicate: bool,
        error: Option<Refusal>,
    }
    #[derive(serde::Deserialize)]
    struct Refusal {
        code: u16,
        description: String,
    }
    match serde_json::from_slice(&reply.payload) {
        Ok(Acknowledgement { error: Some(Refusal { code: 400, description }), .. }) => {
            Verdict::Never(one_line(description))
        }
        Ok(Acknowledgement { error: Some(refusal), .. }) => Verdict::NotNow(refusal.description),
        Ok(Acknowledgement { seq: Some(_), duplicate, .. }) => Verdict::Stored { is_duplicate: duplicate },
        _ if reply.status == Some(StatusCode::NO_RESPONDERS) => Verdict::NoStream,
        _ => Verdict::NotNow("the reply did not come from a stream".into()),
    }
}
