//! Writing lines and payloads straight into a client's queue.

use crate::broker::{Control, Flow, Output};
use crate::message::Message;

/// More than a frame's verb, two sizes, spaces and line ends can take.
const PUNCTUATION: usize = 64;

/// The longest subject of a short frame, and more than all of such a frame can take.
const SHORT_SUBJECT: usize = 64;
const SHORT_FRAME: usize = SHORT_SUBJECT + SIZES.len() + PUNCTUATION;

/// Writes all of a frame that comes before its payload.
pub trait Head {
    /// The bytes that it writes besides the message's own parts and punctuation.
    fn extra_bytes(&self) -> usize;

    /// Whether those are no more than a word.
    fn is_short(&self) -> bool;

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
    let (mut rest, mut bytes) = (messages, 0);
    let size = |message: &Message<'_>| head.room(message) + message.payload.len();
    while let Some(first) = rest.first() {
        let mut out = Cursor(output.room(size(first) + if rest.len() > 1 { SHORT_FRAME } else { 0 }));
        let room = out.0.len();
        while let Some(message) = rest.first().filter(|message| size(message) <= out.0.len()) {
            let message = as_sent(message, has_headers);
            head.write(&message, &mut out);
            out.bytes(message.payload);
            out.literal(b"\r\n");
            (rest, bytes) = (&rest[1..], bytes + message.size());
            if let [Message { reply: [], headers: [], .. }, ..] = rest {
                let short;
                (short, rest, out) = short_frames(head, rest, out);
                bytes += short;
            }
        }
        let used = room - out.0.len();
        output.commit(used);
    }
    Flow { messages: messages.len() as u64, bytes: bytes as u64 }
}

/// Writes the first messages, while they are short and plain and there is room. Gives their payloads' bytes, and what is left.
///
/// Their parts are so small that each is sure to fit its window, and the compiler drops the tests for that.
#[inline(never)]
fn short_frames<'r, 'm, 'b>(
    head: &impl Head,
    messages: &'r [Message<'m>],
    mut out: Cursor<'b>,
) -> (usize, &'r [Message<'m>], Cursor<'b>) {
    if !head.is_short() {
        return (0, messages, out);
    }
    let (mut rest, mut bytes) = (messages.iter(), 0);
    while let Some(&Message { subject, reply: [], headers: [], payload }) = rest.as_slice().first()
        && subject.len() <= SHORT_SUBJECT
        && payload.len() < SIZES.len()
        && let Some(room) = out.0.first_chunk_mut::<SHORT_FRAME>()
    {
        let mut window = Cursor(room);
        head.write(&Message::plain(subject, payload), &mut window);
        window.bytes(payload);
        window.literal(b"\r\n");
        let used = SHORT_FRAME - window.0.len();
        out.claim(used);
        bytes += payload.len();
        rest.next();
    }
    (bytes, rest.as_slice(), out)
}

/// For each small size, its digits and a line end. The last byte is how many digits it has.
static SIZES: [[u8; 8]; 1000] = {
    let (mut table, mut size) = ([[0; 8]; 1000], 0);
    while size < table.len() {
        let [a, b, c] = [b'0' + (size / 100) as u8, b'0' + (size / 10 % 10) as u8, b'0' + (size % 10) as u8];
        table[size] = match size {
            0..10 => [c, b'\r', b'\n', 0, 0, 0, 0, 1],
            10..100 => [b, c, b'\r', b'\n', 0, 0, 0, 2],
            _ => [a, b, c, b'\r', b'\n', 0, 0, 3],
        };
        size += 1;
    }
    table
};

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
            self.size(message.payload.len(), true);
        } else {
            self.size(message.headers.len(), false);
            self.literal(b" ");
            self.size(message.size(), true);
            self.bytes(message.headers);
        }
    }

    #[inline(always)]
    fn size(&mut self, size: usize, ends_line: bool) {
        let line_end = if ends_line { &b"\r\n"[..] } else { b"" };
        if let Some(&text) = SIZES.get(size) {
            return self.start_of(text, usize::from(text[7] % 4) + line_end.len());
        }
        self.bytes(itoa::Buffer::new().format(size).as_bytes());
        self.bytes(line_end);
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
