//! What a hub is sent: LMSG and HMSG frames, and changes of interest.

use crate::broker::{Control, Encoder, Flow, Output};
use crate::message::Message;
use crate::protocol::lines::write::{Cursor, Head, common_line, frames};

pub struct LeafEncoder {
    has_headers: bool,
}

impl LeafEncoder {
    pub fn of(has_headers: bool) -> &'static dyn Encoder {
        static BOTH: [LeafEncoder; 2] =
            [LeafEncoder { has_headers: false }, LeafEncoder { has_headers: true }];
        &BOTH[usize::from(has_headers)]
    }
}

impl Encoder for LeafEncoder {
    fn messages(&self, queues: &[u8], messages: &[Message<'_>], output: &mut Output) -> Flow {
        frames(&Queues(queues), self.has_headers, messages, output)
    }

    fn control(&self, control: Control<'_>, output: &mut Output) {
        let Control::Interest { filter, queue, members } = control else {
            return common_line(control, output);
        };
        let mut line = [if members > 0 { b"LS+" } else { b"LS-" }, filter].join(&b' ');
        if let Some(queue) = queue {
            line.extend([b" ", queue].concat());
            if members > 0 {
                line.extend(format!(" {members}").bytes());
            }
        }
        output.push(&line);
        output.push(b"\r\n");
    }
}

/// Their names, with spaces between.
struct Queues<'q>(&'q [u8]);

impl Head for Queues<'_> {
    #[inline]
    fn extra_bytes(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn is_short(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    fn write(&self, message: &Message<'_>, out: &mut Cursor<'_>) {
        out.literal(if message.headers.is_empty() { b"LMSG " } else { b"HMSG " });
        out.field(message.subject);
        if !self.0.is_empty() {
            out.literal(if message.reply.is_empty() { b"| " } else { b"+ " });
        }
        for part in [message.reply, self.0] {
            if !part.is_empty() {
                out.field(part);
            }
        }
        out.sizes_and_headers(message);
    }
}
