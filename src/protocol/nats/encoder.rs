//! What the server sends: MSG and HMSG frames, and the control lines.

use std::sync::Arc;

use super::handshake::info_line;
use crate::broker::{Control, Encoder, Flow, Output};
use crate::message::Message;
use crate::protocol::lines::write::{Cursor, Head, as_sent, common_line, copy, frames};

pub struct FrameEncoder {
    has_headers: bool,
}

impl FrameEncoder {
    pub fn of(has_headers: bool) -> &'static dyn Encoder {
        static BOTH: [FrameEncoder; 2] =
            [FrameEncoder { has_headers: false }, FrameEncoder { has_headers: true }];
        &BOTH[usize::from(has_headers)]
    }
}

impl Encoder for FrameEncoder {
    fn messages(&self, sid: &[u8], messages: &[Message<'_>], output: &mut Output) -> Flow {
        frames(&Sid::new(sid), self.has_headers, messages, output)
    }

    fn shared_message(
        &self,
        sid: &[u8],
        message: &Message<'_>,
        payload: &Arc<[u8]>,
        output: &mut Output,
    ) -> Flow {
        let (message, sid) = (as_sent(message, self.has_headers), Sid::new(sid));
        let mut out = Cursor(output.room(sid.room(&message)));
        let room = out.0.len();
        sid.write(&message, &mut out);
        let used = room - out.0.len();
        output.commit(used);
        output.push_shared(payload);
        output.push(b"\r\n");
        Flow::of_one(message.size())
    }

    fn control(&self, control: Control<'_>, output: &mut Output) {
        match control {
            Control::Greeting(greeting) => output.push(info_line(greeting).as_bytes()),
            Control::Acknowledgement => output.push(b"+OK\r\n"),
            _ => common_line(control, output),
        }
    }
}

/// With a space on each side, it fits in a word.
const SHORT_SID: usize = 6;

struct Sid<'s> {
    text: &'s [u8],
    /// Between spaces, if it is short.
    spaced: [u8; 8],
}

impl<'s> Sid<'s> {
    #[inline]
    fn new(text: &'s [u8]) -> Self {
        let mut spaced = [b' '; 8];
        if text.len() <= SHORT_SID {
            copy(&mut spaced[1..=text.len()], text);
        }
        Self { text, spaced }
    }
}

impl Head for Sid<'_> {
    #[inline]
    fn extra_bytes(&self) -> usize {
        self.text.len()
    }

    #[inline]
    fn is_short(&self) -> bool {
        self.text.len() <= SHORT_SID
    }

    #[inline(always)]
    fn write(&self, message: &Message<'_>, out: &mut Cursor<'_>) {
        if message.headers.is_empty() {
            out.literal(b"MSG ");
        } else {
            out.literal(b"HMSG ");
        }
        out.bytes(message.subject);
        if self.is_short() {
            out.start_of(self.spaced, self.text.len() + 2);
        } else {
            [b" ", self.text, b" "].into_iter().for_each(|part| out.bytes(part));
        }
        if !message.reply.is_empty() {
            out.field(message.reply);
        }
        out.sizes_and_headers(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_of_every_length_match_plain_formatting() {
        let text: String = ('a'..='z').cycle().take(1100).collect();
        for size in 0..text.len() {
            let (subject, sid, payload) = (&text[..1 + size % 40], &text[..1 + size % 11], &text[..size]);
            let message =
                Message { subject: subject.as_bytes(), payload: payload.as_bytes(), ..Message::default() };
            let mut output = Output::default();
            FrameEncoder::of(true).messages(sid.as_bytes(), &[message], &mut output);
            let mut slices = [std::io::IoSlice::new(&[])];
            let frame = format!("MSG {subject} {sid} {size}\r\n{payload}\r\n");
            assert_eq!(*output.front(&mut slices)[0], *frame.as_bytes());
        }
    }
}
