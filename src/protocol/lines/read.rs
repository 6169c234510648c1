//! Reading lines and payloads in place. A payload is framed by its length and never scanned.

use memchr::memchr;

use crate::broker::CloseReason;
use crate::message::Message;
use crate::protocol::input::{Missing, Parsed};

/// The most digits in a size or count, as in nats-server. It also rules out overflow.
const MAX_DIGITS: usize = 9;

/// What one connection may send.
pub struct Syntax {
    pub max_payload: usize,
    pub max_control_line: usize,
    pub has_headers: bool,
}

/// A verb's name, its meaning, and whether a space must follow it.
pub type Verb<V> = (&'static [u8], V, bool);

/// The verb and the arguments of the line at the front.
pub fn control_line<'i, V: Copy>(
    input: &'i [u8],
    verbs: &[Verb<V>],
    syntax: &Syntax,
) -> Result<Parsed<'i, (V, &'i [u8])>, CloseReason> {
    // A prefix counts, so that garbage is refused at its first byte and not at a line end.
    let &(name, verb, needs_space) = verbs
        .iter()
        .find(|(name, ..)| name.iter().zip(input).all(|(a, b)| a.eq_ignore_ascii_case(b)))
        .ok_or(CloseReason::UnknownOperation)?;
    let line = match input.get(name.len()..) {
        None | Some([]) => return Ok(Parsed::Unfinished(Missing::LineEnd)),
        Some([b' ' | b'\t', line @ ..]) => line,
        Some(line) if !needs_space => line,
        Some(_) => return Err(CloseReason::UnknownOperation),
    };
    let end = memchr(b'\n', line);
    let arguments = &line[..end.unwrap_or(line.len())];
    let arguments = arguments.strip_suffix(b"\r").unwrap_or(arguments);
    if arguments.len() > syntax.max_control_line {
        return Err(CloseReason::MaxControlLine);
    }
    Ok(end.map_or(Parsed::Unfinished(Missing::LineEnd), |end| {
        Parsed::Complete((verb, arguments), &line[end + 1..])
    }))
}

pub fn fields(arguments: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    arguments.split(|byte| matches!(byte, b' ' | b'\t' | b'\r')).filter(|field| !field.is_empty())
}

/// The first fields of `arguments`, as many as fit in `room`.
pub fn split_fields<'f, 'i>(arguments: &'i [u8], room: &'f mut [&'i [u8]]) -> &'f [&'i [u8]] {
    let count = room.iter_mut().zip(fields(arguments)).map(|(slot, field)| *slot = field).count();
    &room[..count]
}

/// Reads what follows the control line of a message.
pub fn body<'i>(
    [subject, reply]: [&'i [u8]; 2],
    header_size: Option<&[u8]>,
    size: &[u8],
    input: &'i [u8],
    syntax: &Syntax,
) -> Result<Parsed<'i, Message<'i>>, CloseReason> {
    let size = number(size).ok_or(CloseReason::BadArguments)?;
    let split = header_size.map_or(Some(0), number).filter(|&split| split <= size);
    let split = split.ok_or(CloseReason::BadArguments)?;
    if size > syntax.max_payload {
        return Err(CloseReason::MaxPayload);
    }
    match input.split_at_checked(size) {
        Some((body, [b'\r', b'\n', rest @ ..])) => {
            let (headers, payload) = body.split_at(split);
            Ok(Parsed::Complete(Message { subject, reply, headers, payload }, rest))
        }
        None | Some((_, [] | [b'\r'])) => Ok(Parsed::Unfinished(Missing::Bytes(size + 2 - input.len()))),
        Some(_) => Err(CloseReason::UnknownOperation),
    }
}

/// The input after a message that lies in it.
#[inline]
pub fn after<'i>(input: &'i [u8], message: &Message<'_>) -> &'i [u8] {
    &input[message.payload.as_ptr_range().end.addr() - input.as_ptr().addr() + b"\r\n".len()..]
}

pub fn number(field: &[u8]) -> Option<usize> {
    number_at(field, 0).and_then(|(number, end)| (end == field.len()).then_some(number))
}

/// The number that starts at `start`, and its end.
#[inline(always)]
fn number_at(input: &[u8], start: usize) -> Option<(usize, usize)> {
    let digit = |at: usize| Some(usize::from(input.get(at)?.wrapping_sub(b'0'))).filter(|&digit| digit < 10);
    let mut number = digit(start)?;
    for digits in 1..MAX_DIGITS {
        let Some(next) = digit(start + digits) else { return Some((number, start + digits)) };
        number = number * 10 + next;
    }
    Some((number, start + MAX_DIGITS))
}

/// The most that [`short_message`] takes: subjects of fewer bytes, and payloads of three digits.
const SUBJECT_WINDOW: usize = 64;
const SHORT_PAYLOAD: usize = 999;

/// More than the control line of such a message. Looking at so many bytes at once saves a test for each.
pub const SHORT_LINE: usize = SUBJECT_WINDOW + 16;

impl Syntax {
    pub fn allows_short_messages(&self) -> bool {
        self.max_payload >= SHORT_PAYLOAD && self.max_control_line >= SHORT_LINE
    }
}

/// A whole message after `verb`, if it is short and has no reply subject or headers, and the input after it.
#[inline(always)]
pub fn short_message<'i>(input: &'i [u8], verb: &[u8; 4]) -> Option<(Message<'i>, &'i [u8])> {
    let line = input.first_chunk::<SHORT_LINE>()?.strip_prefix(verb)?;
    let length = word_length(&line[..SUBJECT_WINDOW]).filter(|&length| length > 0)? % SUBJECT_WINDOW;
    let after @ [b' ', ..]: &[u8; 6] = line[length..].first_chunk()? else { return None };
    let digit =
        |at: usize| Some(usize::from(after[at]).wrapping_sub(b'0'.into())).filter(|&digit| digit < 10);
    let mut digits = 1;
    let mut size = digit(1)?;
    while after[digits + 1..][..2] != *b"\r\n" {
        digits = Some(digits + 1).filter(|&digits| digits <= 3)?;
        size = size * 10 + digit(digits)?;
    }
    let start = verb.len() + length + b" ".len() + digits + b"\r\n".len();
    let (end, subject) = (start + size, &line[..length]);
    let rest = input.get(end + 2..)?;
    (input[end..end + 2] == *b"\r\n").then(|| (Message::plain(subject, &input[start..end]), rest))
}

/// A whole message from its subject on, if it has single spaces and no queue groups, and the input after it.
#[inline(always)]
pub fn usual_arguments<'i, const HAS_HEADERS: bool>(
    line: &'i [u8],
    syntax: &Syntax,
) -> Option<(Message<'i>, &'i [u8])> {
    let subject = word(line)?;
    let (reply, (header_size, size, body)) = match sizes::<HAS_HEADERS>(line, subject.len() + 1) {
        Some(sized) => (&[][..], sized),
        None => {
            let reply = word(&line[subject.len() + 1..])?;
            (reply, sizes::<HAS_HEADERS>(line, subject.len() + reply.len() + 2)?)
        }
    };
    if line.len() - body.len() > syntax.max_control_line || size > syntax.max_payload {
        return None;
    }
    let (body, rest) = body.split_at_checked(size)?;
    let (headers, payload) = body.split_at_checked(header_size)?;
    Some((Message { subject, reply, headers, payload }, rest.strip_prefix(b"\r\n")?))
}

/// The sizes of the headers and of the whole, which end a control line, and the input after that.
#[inline(always)]
fn sizes<const HAS_HEADERS: bool>(line: &[u8], mut start: usize) -> Option<(usize, usize, &[u8])> {
    let mut header_size = 0;
    if HAS_HEADERS {
        let end;
        (header_size, end) = number_at(line, start).filter(|&(_, end)| line.get(end) == Some(&b' '))?;
        start = end + 1;
    }
    let (size, end) = number_at(line, start)?;
    Some((header_size, size, line.get(end..)?.strip_prefix(b"\r\n")?))
}

/// The word at the front, if it ends in a space.
#[inline]
fn word(input: &[u8]) -> Option<&[u8]> {
    let length = word_length(input)?;
    (length > 0 && input.get(length) == Some(&b' ')).then(|| &input[..length])
}

/// How many bytes come before a space or a control character. It looks at eight at a time.
#[inline(always)]
fn word_length(input: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // The lowest bit set marks the first byte that is a space or a control character.
    let stops = |start: usize| {
        let bytes = u64::from_le_bytes(input.get(start..start + 8)?.try_into().ok()?);
        Some(bytes.wrapping_sub(ONES * 0x21) & !bytes & (ONES * 0x80))
    };
    let (mut start, mut found) = (0, stops(0)?);
    while found == 0 {
        start += 8;
        found = stops(start)?;
    }
    Some(start + found.trailing_zeros() as usize / 8)
}
