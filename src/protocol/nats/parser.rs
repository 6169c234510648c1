//! Reads one client operation from the front of a buffer, borrowing its parts in place.
//!
//! The fast path for publishes either gives what the general path would, or declines.

use std::fmt;

use arrayvec::ArrayVec;
use jackfield_limits::BATCH_MESSAGES;

use crate::broker::CloseReason;
use crate::message::Message;
use crate::protocol::input::Parsed;
use crate::protocol::lines::read::{
    self, SHORT_LINE, Syntax, control_line, number, short_message, split_fields, usual_arguments,
};

#[derive(Debug, PartialEq, Eq)]
pub enum Operation<'i> {
    Connect(&'i [u8]),
    Publish(Message<'i>),
    PublishWithHeaders(Message<'i>),
    Subscribe {
        filter: &'i [u8],
        queue: Option<&'i [u8]>,
        sid: &'i [u8],
    },
    /// Ends the subscription once it has had `after` messages in all.
    Unsubscribe {
        sid: &'i [u8],
        after: u64,
    },
    Ping,
    Pong,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Pub,
    Hpub,
    Sub,
    Unsub,
    Ping,
    Pong,
    Connect,
}

const VERBS: [read::Verb<Verb>; 7] = [
    (b"PUB", Verb::Pub, true),
    (b"HPUB", Verb::Hpub, true),
    (b"SUB", Verb::Sub, true),
    (b"UNSUB", Verb::Unsub, true),
    (b"PING", Verb::Ping, false),
    (b"PONG", Verb::Pong, false),
    (b"CONNECT", Verb::Connect, false),
];

pub fn parse<'i>(input: &'i [u8], syntax: &Syntax) -> Result<Parsed<'i, Operation<'i>>, CloseReason> {
    // Clients flush with it.
    if let Some(rest) = input.strip_prefix(b"PING\r\n") {
        return Ok(Parsed::Complete(Operation::Ping, rest));
    }
    let ((verb, arguments), rest) = match control_line(input, &VERBS, syntax)? {
        Parsed::Complete(line, rest) => (line, rest),
        Parsed::Unfinished(missing) => return Ok(Parsed::Unfinished(missing)),
    };
    let body = |address: &[&'i [u8]], headers, size| match *address {
        [subject] => read::body([subject, &[]], headers, size, rest, syntax),
        [subject, reply] => read::body([subject, reply], headers, size, rest, syntax),
        _ => Err(CloseReason::BadArguments),
    };
    let mut fields = [&[][..]; 5];
    let operation = match (verb, split_fields(arguments, &mut fields)) {
        (Verb::Connect, _) => Operation::Connect(arguments),
        (Verb::Ping, _) => Operation::Ping,
        (Verb::Pong, _) => Operation::Pong,
        (Verb::Pub, [address @ .., size]) => return Ok(body(address, None, size)?.map(Operation::Publish)),
        (Verb::Hpub, [address @ .., headers, size]) => {
            return Ok(body(address, Some(*headers), size)?.map(Operation::PublishWithHeaders));
        }
        (Verb::Sub, &[filter, sid]) => Operation::Subscribe { filter, queue: None, sid },
        (Verb::Sub, &[filter, queue, sid]) => Operation::Subscribe { filter, queue: Some(queue), sid },
        (Verb::Unsub, &[sid]) => Operation::Unsubscribe { sid, after: 0 },
        (Verb::Unsub, &[sid, after]) => {
            Operation::Unsubscribe { sid, after: number(after).unwrap_or(0) as u64 }
        }
        _ => return Err(CloseReason::BadArguments),
    };
    Ok(Parsed::Complete(operation, rest))
}

/// Adds to `batch` up to `most` publishes from the front of `input`, while they are as client libraries write them.
#[inline(never)]
pub fn usual_publishes<'i>(
    mut input: &'i [u8],
    syntax: &Syntax,
    most: usize,
    batch: &mut ArrayVec<Message<'i>, BATCH_MESSAGES>,
) {
    let (most, mut may_be_short) = (most.min(BATCH_MESSAGES), true);
    loop {
        if may_be_short && input.len() >= SHORT_LINE && syntax.allows_short_messages() {
            input = short_publishes(input, most, batch);
        }
        let Some((message, rest)) = usual_publish(input, syntax).filter(|_| batch.len() < most) else {
            return;
        };
        // A client mostly sends one kind.
        (input, may_be_short) = (rest, message.reply.is_empty() && message.headers.is_empty());
        batch.push(message);
    }
}

/// The same for the commonest kind alone, whose loop then keeps everything in registers. Gives the input after them.
#[inline(never)]
fn short_publishes<'i>(
    mut input: &'i [u8],
    most: usize,
    batch: &mut ArrayVec<Message<'i>, BATCH_MESSAGES>,
) -> &'i [u8] {
    while batch.len() < most.min(BATCH_MESSAGES) {
        let Some((message, rest)) = short_message(input, b"PUB ") else { break };
        batch.push(message);
        input = rest;
    }
    input
}

/// A whole `PUB` or `HPUB`, and the input after it. `None` means "ask [`parse`]".
#[inline(always)]
fn usual_publish<'i>(input: &'i [u8], syntax: &Syntax) -> Option<(Message<'i>, &'i [u8])> {
    match input {
        [b'P', b'U', b'B', b' ', line @ ..] => usual_arguments::<false>(line, syntax),
        [b'H', b'P', b'U', b'B', b' ', line @ ..] if syntax.has_headers => {
            usual_arguments::<true>(line, syntax)
        }
        _ => None,
    }
}

/// The operation as `--trace` shows it: escaped, and without payloads or credentials.
impl fmt::Display for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut write = |verb: &str, fields: &[&[u8]]| {
            f.write_str(verb)?;
            let mut present = fields.iter().filter(|field| !field.is_empty());
            present.try_for_each(|field| write!(f, " {}", field.escape_ascii()))
        };
        let mut digits = itoa::Buffer::new();
        match *self {
            Self::Connect(_) => write("CONNECT", &[]),
            Self::Publish(message) | Self::PublishWithHeaders(message) => {
                let verb = if matches!(self, Self::Publish(_)) { "PUB" } else { "HPUB" };
                write(verb, &[message.subject, message.reply, digits.format(message.size()).as_bytes()])
            }
            Self::Subscribe { filter, queue, sid } => write("SUB", &[filter, queue.unwrap_or_default(), sid]),
            Self::Unsubscribe { sid, after: 0 } => write("UNSUB", &[sid]),
            Self::Unsubscribe { sid, after } => write("UNSUB", &[sid, digits.format(after).as_bytes()]),
            Self::Ping => write("PING", &[]),
            Self::Pong => write("PONG", &[]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_general_one_on_every_one_byte_change() {
        let tight = Syntax { max_control_line: 24, max_payload: 12, has_headers: true };
        let taken = count_agreements(&tight, "", |input| usual_publish(input, &tight));
        assert!(taken > 5000, "the fast path took only {taken}");

        let least = Syntax { max_control_line: SHORT_LINE, max_payload: 999, has_headers: true };
        assert!(least.allows_short_messages() && !tight.allows_short_messages());
        let taken = count_agreements(&least, &"PING\r\n".repeat(20), |input| short_message(input, b"PUB "));
        assert!(taken > 50_000, "the path for short messages took only {taken}");
    }

    fn count_agreements(
        syntax: &Syntax,
        after: &str,
        read: impl Fn(&[u8]) -> Option<(Message<'_>, &[u8])>,
    ) -> usize {
        let mut taken = 0;
        for original in [
            "PUB a 0\r\n\r\nPING\r\n",
            "PUB prices.caf\u{e9} 11\r\nhello\r\nyou!\r\n",
            "PUB a.b 011\r\nhello\r\nyou!\r\n",
            "PUB ask 7.inbox 2\r\nhi\r\nPING\r\n",
            "HPUB a.b 4 6\r\nh\r\n\nhi\r\nPING\r\n",
            "HPUB a 12 2 2\r\nhi\r\nPING\r\n",
            "PUB a.subject.over.the.line 2\r\nhi\r\n",
            &format!("PUB {} 104\r\n{}\r\n", "s".repeat(63), "p".repeat(104)),
            &format!("PUB {} 1\r\np\r\n", "s".repeat(64)),
        ] {
            for (index, byte) in
                (0..original.len()).flat_map(|index| (0..=255).map(move |byte| (index, byte)))
            {
                let mut input = [original, after].concat().into_bytes();
                input[index] = byte;
                if let Some((message, rest)) = read(&input) {
                    let operation =
                        if input[0] == b'H' { Operation::PublishWithHeaders } else { Operation::Publish };
                    assert_eq!(parse(&input, syntax), Ok(Parsed::Complete(operation(message), rest)));
                    taken += 1;
                }
            }
        }
        taken
    }
}
