//! Server-sent events, for a subscription made over HTTP. The client sends nothing.

use serde_json::json;

use crate::broker::{Control, Encoder, Flow, Output};
use crate::message::Message;

pub struct EventEncoder;

impl Encoder for EventEncoder {
    /// A payload with a NUL byte is taken for binary, and left out.
    fn messages(&self, _: &[u8], messages: &[Message<'_>], output: &mut Output) -> Flow {
        let mut sent = Flow::default();
        for message in messages.iter().filter(|message| !message.payload.contains(&0)) {
            let [subject, payload] = [message.subject, message.payload].map(String::from_utf8_lossy);
            output.push(
                format!("event: msg\ndata: {}\n\n", json!({ "subject": subject, "payload": payload }))
                    .as_bytes(),
            );
            sent.count(message.payload.len());
        }
        sent
    }

    fn control(&self, control: Control<'_>, output: &mut Output) {
        let text = match control {
            Control::Error(text) => text,
            Control::Closing { reason, .. } => reason.text(),
            _ => return,
        };
        output.push(format!("event: error\ndata: {}\n\n", json!({ "error": text })).as_bytes());
    }
}
