//! Writing lines and payloads straight into a client's queue.

use crate::broker::{Control, Flow, Output};
use crate::message::Message;

/// More than a frame's verb, two sizes, spaces and line ends can take.
const PUNCTUATION: usize = 64;

/// Writes all of a frame that comes before its payload.
pub trait Head {
    /// The bytes that it writes besides the message's own parts and punctuation.
    fn extra_bytes(&self) -> usize;

    fn write(&self, message: &Message<'_>, out: &mut Cursor<'_>);

    #[inline]
    fn room(&self, message: &Message<'_>) -> usize {
        message.subject.len() + self.extra_bytes() + message.reply.len() + message.headers.len() + PUNCTUATION
    }
}

/// A peer that has not declared headers gets messages without them.
#[inline]
pub fn as_sent<'m>(message: &Message<'m>, has_headers: bool) -> Message<'m> {
    Message { headers: if has_headers { message.headers } else { &[] }, ..*message }
}

#[inline]
pub fn frames(head: &impl Head, has_headers: bool, messages: &[Message<'_>], output: &mut Output) -> Flow {
    let room = messages.iter().map(|message| head.room(message) + message.payload.len()).sum();
    let (mut out, mut bytes) = (Cursor(output.room(room)), 0);
    for message in messages {
        if message.reply.is_empty() && message.headers.is_empty() {
            // Spelling out the empty parts lets the compiler drop their code.
            head.write(&Message::plain(message.subject, message.payload), &mut out);
        } else {
            let message = as_sent(message, has_headers);
            head.write(&message, &mut out);
            bytes += message.headers.len();
        }
        out.bytes(message.payload);
        out.literal(b"\r\n");
        bytes += message.payload.len();
    }
    let used = room - out.0.len();
    output.commit(used);
    Flow { messages: messages.len() as u64, bytes: bytes as u64 }
}

/// The lines that both protocols have. It writes nothing for the others.
pub fn common_line(control: Control<'_>, output: &mut Output) {
    match control {
        Control::Error(text) => output.push(format!("-ERR '{text}'\r\n").as_bytes()),
        Control::Closing { reason, .. } => common_line(Control::Error(reason.text()), output),
        Control::Ping => output.push(b"PING\r\n"),
        Control::Pong => output.push(b"PONG\r\n"),
        _ => {}
    }
}

/// The part of a buffer that is still to be written.
pub struct Cursor<'b>(pub &'b mut [u8]);

impl<'b> Cursor<'b> {
    #[inline]
    fn claim(&mut self, count: usize) -> &'b mut [u8] {
        let (claimed, rest) = std::mem::take(&mut self.0).split_at_mut(count);
        self.0 = rest;
        claimed
    }

    #[inline]
    pub fn literal<const N: usize>(&mut self, text: &[u8; N]) {
        self.claim(N).copy_from_slice(text);
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        copy(self.claim(bytes.len()), bytes);
    }

    #[inline]
    pub fn field(&mut self, bytes: &[u8]) {
        self.bytes(bytes);
        self.literal(b" ");
    }

    /// The first `count` bytes of `word`. The rest are written too, and later overwritten.
    #[inline]
    pub fn start_of(&mut self, word: [u8; 8], count: usize) {
        self.0[..8].copy_from_slice(&word);
        self.claim(count);
    }

    /// The sizes that end a message's control line, and then its headers.
    #[inline(always)]
    pub fn sizes_and_headers(&mut self, message: &Message<'_>) {
        if message.headers.is_empty() {
            self.decimal(message.payload.len(), *b"\r\n", 2);
        } else {
            self.decimal(message.headers.len(), *b"  ", 1);
            self.decimal(message.size(), *b"\r\n", 2);
            self.bytes(message.headers);
        }
    }

    /// A number, and `count` bytes of `end`.
    #[inline(always)]
    fn decimal(&mut self, number: usize, end @ [a, b]: [u8; 2], count: usize) {
        let digit = |place: usize| b'0' + (number / place % 10) as u8;
        match number {
            0..10 => self.start_of([digit(1), a, b, 0, 0, 0, 0, 0], 1 + count),
            10..100 => self.start_of([digit(10), digit(1), a, b, 0, 0, 0, 0], 2 + count),
            100..1000 => self.start_of([digit(100), digit(10), digit(1), a, b, 0, 0, 0], 3 + count),
            _ => {
                self.bytes(itoa::Buffer::new().format(number).as_bytes());
                self.bytes(&end[..count]);
            }
        }
    }
}

/// `copy_from_slice`, without the call to `memcpy` that costs more than a short copy does.
#[inline(always)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    let length = from.len();
    if length >= 8 {
        if length <= 16 {
            copy_ends::<8>(to, from);
        } else if length <= 32 {
            copy_ends::<16>(to, from);
        } else {
            to.copy_from_slice(from);
        }
    } else if length >= 4 {
        copy_ends::<4>(to, from);
    } else if length > 0 {
        copy_ends::<1>(to, from);
        to[length / 2] = from[length / 2];
    }
}

/// Copies the first and the last `N` bytes, which is all of them if there are at most twice `N`.
#[inline(always)]
fn copy_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
    let last = from.len() - N;
    to[..N].copy_from_slice(&from[..N]);
    to[last..][..N].copy_from_slice(&from[last..][..N]);
}
