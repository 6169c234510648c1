//! Reads one of a hub's operations from the front of a buffer, borrowing its parts in place.

use arrayvec::ArrayVec;
use jackfield_limits::{BATCH_MESSAGES, HUB_LINE_BYTES, HUB_MESSAGE_BYTES};

use crate::broker::{ACKNOWLEDGEMENT_PREFIX, Addressing, CloseReason};
use crate::message::Message;
use crate::protocol::input::Parsed;
use crate::protocol::lines::read::{
    self, Syntax, body, control_line, fields, number, split_fields, usual_arguments,
};

const SYNTAX: Syntax =
    Syntax { max_payload: HUB_MESSAGE_BYTES, max_control_line: HUB_LINE_BYTES, has_headers: true };

/// The dots in a stream's reply subject, before the `@` that follows it. Names among them may hold one too.
const ACKNOWLEDGEMENT_DOTS: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum Operation<'i> {
    Message(Message<'i>, Addressing<&'i [u8]>),
    Interest { filter: &'i [u8], queue: Option<&'i [u8]>, is_wanted: bool },
    Info(&'i [u8]),
    Error(&'i [u8]),
    Acknowledgement,
    Ping,
    Pong,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Message,
    MessageWithHeaders,
    Subscribe,
    Unsubscribe,
    Info,
    Error,
    Acknowledgement,
    Ping,
    Pong,
}

const VERBS: [read::Verb<Verb>; 9] = [
    (b"LMSG", Verb::Message, true),
    (b"HMSG", Verb::MessageWithHeaders, true),
    (b"LS+", Verb::Subscribe, true),
    (b"LS-", Verb::Unsubscribe, true),
    (b"INFO", Verb::Info, false),
    (b"-ERR", Verb::Error, false),
    (b"+OK", Verb::Acknowledgement, false),
    (b"PING", Verb::Ping, false),
    (b"PONG", Verb::Pong, false),
];

pub fn parse(input: &[u8]) -> Result<Parsed<'_, Operation<'_>>, CloseReason> {
    let ((verb, arguments), rest) = match control_line(input, &VERBS, &SYNTAX)? {
        Parsed::Complete(line, rest) => (line, rest),
        Parsed::Unfinished(missing) => return Ok(Parsed::Unfinished(missing)),
    };
    let operation = match verb {
        Verb::Message | Verb::MessageWithHeaders => return message(arguments, verb != Verb::Message, rest),
        Verb::Subscribe | Verb::Unsubscribe => interest(arguments, verb == Verb::Subscribe)?,
        Verb::Info => Operation::Info(arguments),
        Verb::Error => Operation::Error(arguments),
        Verb::Acknowledgement => Operation::Acknowledgement,
        Verb::Ping => Operation::Ping,
        Verb::Pong => Operation::Pong,
    };
    Ok(Parsed::Complete(operation, rest))
}

fn interest(arguments: &[u8], is_added: bool) -> Result<Operation<'_>, CloseReason> {
    let (filter, queue, is_wanted) = match (split_fields(arguments, &mut [&[][..]; 4]), is_added) {
        (&[filter], _) => (filter, None, is_added),
        (&[filter, queue], false) => (filter, Some(queue), false),
        (&[filter, queue, weight], _) if let Some(weight) = number(weight) => {
            (filter, Some(queue), is_added && weight > 0)
        }
        _ => return Err(CloseReason::BadArguments),
    };
    Ok(Operation::Interest { filter, queue, is_wanted })
}

fn message<'i>(
    arguments: &'i [u8],
    has_headers: bool,
    rest: &'i [u8],
) -> Result<Parsed<'i, Operation<'i>>, CloseReason> {
    let mut words = fields(arguments);
    let (subject, size) = words.next().zip(words.next_back()).ok_or(CloseReason::BadArguments)?;
    let header_size = has_headers.then(|| words.next_back().ok_or(CloseReason::BadArguments)).transpose()?;
    let (reply, first_queue) = match (words.next(), words.next()) {
        (reply, None) => (reply.unwrap_or_default(), None),
        (Some(b"+"), Some(reply)) => (reply, words.next()),
        (Some(b"|"), first) => (&[][..], first),
        _ => return Err(CloseReason::BadArguments),
    };
    let queues = first_queue.map_or(&[][..], |first| {
        let offset = |part: *const u8| part.addr() - arguments.as_ptr().addr();
        &arguments[offset(first.as_ptr())..offset(words.next_back().unwrap_or(first).as_ptr_range().end)]
    });
    let (reply, stored_subject) = split_stored_subject(reply);
    let parsed = body([subject, reply], header_size, size, rest, &SYNTAX)?;
    Ok(parsed.map(|message| Operation::Message(message, Addressing { queues, stored_subject })))
}

/// A stream's message is sent to its consumer's subject, with its own at the end of the reply subject.
#[inline]
fn split_stored_subject(reply: &[u8]) -> (&[u8], &[u8]) {
    let mut dots = 0;
    let is_divider = |&byte: &u8| {
        dots += usize::from(byte == b'.');
        byte == b'@' && dots >= ACKNOWLEDGEMENT_DOTS
    };
    let divider =
        reply.starts_with(ACKNOWLEDGEMENT_PREFIX).then(|| reply.iter().position(is_divider)).flatten();
    divider.map_or((reply, &[]), |at| (&reply[..at], &reply[at + 1..]))
}

/// Fills `batch` with up to `most` whole messages from the front of `input` that are addressed alike, and says how.
#[inline(never)]
pub fn messages<'i>(
    mut input: &'i [u8],
    most: usize,
    batch: &mut ArrayVec<Message<'i>, BATCH_MESSAGES>,
) -> Addressing<&'i [u8]> {
    let most = most.min(BATCH_MESSAGES);
    while batch.len() < most
        && let Some((message, rest)) = usual_message(input)
    {
        batch.push(message);
        input = rest;
    }
    let mut shared = (!batch.is_empty()).then(Addressing::default);
    while batch.len() < most
        && let Ok(Parsed::Complete(Operation::Message(message, addressing), rest)) = parse(input)
        && *shared.get_or_insert(addressing) == addressing
    {
        batch.push(message);
        input = rest;
    }
    shared.unwrap_or_default()
}

/// A whole message that names no queue group and comes from no stream. `None` means "ask [`parse`]".
#[inline]
fn usual_message(input: &[u8]) -> Option<(Message<'_>, &[u8])> {
    let found = match input.strip_prefix(b"LMSG ") {
        Some(line) => usual_arguments::<false>(line, &SYNTAX),
        None => usual_arguments::<true>(input.strip_prefix(b"HMSG ")?, &SYNTAX),
    };
    found.filter(|(message, _)| !message.reply.starts_with(ACKNOWLEDGEMENT_PREFIX))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The subject, the reply subject, the queue groups and the stored subject.
    fn address(line: &str) -> Result<[String; 4], CloseReason> {
        let input = format!("{line}\r\nhi\r\n");
        let Parsed::Complete(Operation::Message(message, addressing), []) = parse(input.as_bytes())? else {
            panic!("{line} is no message")
        };
        let parts = [message.subject, message.reply, addressing.queues, addressing.stored_subject];
        Ok(parts.map(|part| String::from_utf8_lossy(part).into_owned()))
    }

    #[test]
    fn each_form_of_a_message_is_read() {
        for (line, expected) in [
            ("LMSG a 2", ["a", "", "", ""]),
            ("LMSG a | 2", ["a", "|", "", ""]),
            ("LMSG a r 2", ["a", "r", "", ""]),
            ("LMSG a | q 2", ["a", "", "q", ""]),
            ("LMSG a + r q 7 2", ["a", "r", "q 7", ""]),
            ("HMSG a + r q 1 2", ["a", "r", "q", ""]),
            ("LMSG a $JS.ACK.S@1.c.1.1.1.5.0@o.a@b 2", ["a", "$JS.ACK.S@1.c.1.1.1.5.0", "", "o.a@b"]),
            ("LMSG a + $JS.ACK.S.c.1.1.1.5.0@o q 2", ["a", "$JS.ACK.S.c.1.1.1.5.0", "q", "o"]),
            ("LMSG a r.1.2.3.4.5.6.7.8@o 2", ["a", "r.1.2.3.4.5.6.7.8@o", "", ""]),
        ] {
            assert_eq!(address(line), Ok(expected.map(String::from)), "{line}");
        }
        for line in ["LMSG 2", "LMSG a r q 2", "HMSG a 2", "HMSG a 3 2", "LMSG a -2"] {
            assert_eq!(address(line), Err(CloseReason::BadArguments), "{line}");
        }
    }

    #[test]
    fn the_fast_path_agrees_with_the_general_one_on_every_one_byte_change() {
        let mut taken = 0;
        for original in [
            "LMSG a 0\r\n\r\nPING\r\n",
            "LMSG ask | 7 2\r\nhi\r\nPING\r\n",
            "LMSG in $JS.ACK.S.c.1.1.1.5.0@o 2\r\nhi\r\nPING\r\n",
            "HMSG a.b 12 4 6\r\nh\r\n\nhi\r\nPING\r\n",
        ] {
            for (index, byte) in
                (0..original.len()).flat_map(|index| (0..=255).map(move |byte| (index, byte)))
            {
                let mut input = original.as_bytes().to_vec();
                input[index] = byte;
                if let Some((message, rest)) = usual_message(&input) {
                    assert_eq!(
                        parse(&input),
                        Ok(Parsed::Complete(Operation::Message(message, Addressing::default()), rest))
                    );
                    taken += 1;
                }
            }
        }
        assert!(taken > 5000, "the fast path took only {taken}");
    }
}
