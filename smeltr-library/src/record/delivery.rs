//! The end of a record: its exceptions are counted and answered, and it is written out or not.

use std::fmt::{self, Write};
use std::sync::Arc;

use jackfield_formats::Format;
use jackfield_limits::EXCEPTIONS_SHOWN;
use jackfield_runtime_abi::exception::{Exception, Kind};
use jackfield_runtime_abi::number::long;
use jackfield_runtime_abi::{Context, Fault, Payload, Quoted, Value, View, subject};

use super::exceptions::mask_of;
use super::{Answer, Answers, Exceptions};
use crate::json::{self, RecordLayout, Undeclared, write_string};
use crate::types::ObjectType;
use crate::values;

/// How one program's exceptions are answered, and what its tags say of it.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub answers: Answers,
    /// Where `deliver` sends. It must be publishable.
    pub dead_letter: Option<String>,
    pub route: Option<String>,
    pub pipeline: String,
    /// Whether the input is bytes, which a dead letter holds as base64.
    pub is_binary: bool,
    /// The format of an input that is a binary document, which a dead letter holds as JSON.
    pub format: Option<Format>,
}

/// A policy, and the layout of the records that it is applied to.
pub struct Delivery {
    policy: Arc<Policy>,
    ty: ObjectType,
    layout: RecordLayout,
    /// The port of the subject that the records go to, if that depends only on the incoming one.
    port: Option<usize>,
    /// If it is given the rest as the parse of the input left it.
    undeclared: Option<Undeclared>,
}

impl Delivery {
    pub fn new(
        policy: Arc<Policy>,
        ty: ObjectType,
        port: Option<usize>,
        undeclared: Option<Undeclared>,
    ) -> Self {
        Self { policy, layout: RecordLayout::new(&ty), ty, port, undeclared }
    }

    #[inline(never)]
    fn write<'m>(&self, cx: &mut Context<'m>, leaves: Value<'m>) -> Result<&'m str, Fault> {
        match &self.undeclared {
            Some(undeclared) => json::write_input_record(cx, &self.layout, leaves, undeclared),
            None => json::write_record(cx, &self.layout, leaves, None),
        }
    }

    /// The record with `tag` at `smeltr.exception`, beside whatever else its `smeltr` holds.
    #[cold]
    fn write_tagged<'m>(
        &'m self,
        cx: &mut Context<'m>,
        leaves: Value<'m>,
        tag: &str,
    ) -> Result<&'m str, Fault> {
        let leaves = cx.arena().copy(leaves.items())?;
        if let Some((undeclared, rest)) = self.undeclared.as_ref().zip(leaves.last_mut()) {
            *rest = json::open_rest(cx, undeclared, *rest)?;
        }
        let leaves = Value::array(leaves);
        let record = values::pack(cx, &self.ty, leaves)?;
        let (held, tag) = (values::member(cx, record, "smeltr")?, Value::json(cx.arena().copy_str(tag)?));
        let tagged = values::with_member(cx, held, "exception", tag)?;
        let tagged = json::to_json(cx, tagged)?;
        json::write_record(cx, &self.layout, leaves, Some(("smeltr", tagged)))
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exception answers of {:?}", self.pipeline)
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.layout.fmt(f)
    }
}

impl Policy {
    #[inline]
    fn answer(&self, exceptions: &[Exception<'_>]) -> Answer {
        exceptions.iter().map(|exception| self.answers.of(exception.kind)).max().unwrap_or(Answer::Ignore)
    }

    /// Tells the host if any of `exceptions` is answered with `block`.
    fn block(&self, cx: &mut Context<'_>, exceptions: &[Exception<'_>]) -> Result<(), Fault> {
        let blocking = exceptions.iter().find(|exception| self.answers.of(exception.kind) == Answer::Block);
        blocking.map_or(Ok(()), |&exception| cx.host().block(exception))
    }

    #[cold]
    fn block_record(&self, cx: &mut Context<'_>) -> Result<(), Fault> {
        let exceptions = cx.exceptions().to_vec();
        self.block(cx, &exceptions)
    }

    /// The value of `smeltr.exception`. Past a limit, it lists only the first exception of each kind.
    #[cold]
    fn tag(&self, exceptions: &[Exception<'_>], from_input: usize) -> String {
        let mut out = String::from("{");
        for (key, text) in [("route", self.route.as_deref()), ("pipeline", Some(&*self.pipeline))] {
            if let Some(text) = text {
                _ = write!(out, "\"{key}\":");
                write_string(&mut out, text);
                out.push(',');
            }
        }
        out += "\"exceptions\":[";
        let mut kinds_shown = 0;
        for (index, Exception { kind, message, .. }) in exceptions.iter().enumerate() {
            let is_repeat = index >= EXCEPTIONS_SHOWN && kinds_shown & mask_of([*kind]) != 0;
            if is_repeat || self.answers.of(*kind) == Answer::Ignore {
                continue;
            }
            let (comma, step) = (
                if kinds_shown == 0 { "" } else { "," },
                if index < from_input { "" } else { "\"step\":\"code\"," },
            );
            _ = write!(out, "{comma}{{{step}\"kind\":\"{}\",\"message\":", kind.name());
            write_string(&mut out, message);
            out.push('}');
            kinds_shown |= mask_of([*kind]);
        }
        out + "]}"
    }

    /// Sends `record`, or if there is none that fits in a message, as much of `input` as does, with the tag.
    #[cold]
    fn send_dead_letter(
        &self,
        cx: &mut Context<'_>,
        record: Option<&str>,
        tag: &str,
        input: &[u8],
    ) -> Result<(), Fault> {
        let Some(subject) = &self.dead_letter else { return Ok(()) };
        // It may re-enter the rule, which must not see the writes of a record that is to be undone.
        cx.state().roll_back_maps();
        let room = cx.host().max_payload();
        if let Some(record) = record.filter(|record| record.len() <= room) {
            return cx.host().publish(None, subject.as_bytes(), Payload::Bytes(record.as_bytes()));
        }
        let json = self.format.as_ref().and_then(|format| format.to_json(input).ok());
        let input = json.as_ref().map_or(input, String::as_bytes);
        let (mut stand_in, mut kept) = (String::new(), input.len());
        while stand_in.is_empty() || stand_in.len() > room && kept > 0 {
            stand_in.replace_range(.., "{\"_raw\":");
            let raw = match self.is_binary {
                true => data_encoding::BASE64.encode(&input[..kept]).into(),
                false => String::from_utf8_lossy(&input[..kept]),
            };
            write_string(&mut stand_in, &raw);
            _ = write!(stand_in, ",\"smeltr\":{{\"exception\":{tag}}}}}");
            kept /= 2;
        }
        cx.host().publish(None, subject.as_bytes(), Payload::Bytes(stand_in.as_bytes()))
    }

    /// Answers for a record whose run stopped at a limit. The arena may be full, so nothing here may use it.
    pub(super) fn answer_limit(
        &self,
        cx: &mut Context<'_>,
        input: &[u8],
        fault: &Fault,
    ) -> Result<(), Fault> {
        let message = fault.to_string();
        let exceptions =
            [cx.exceptions(), &[Exception { kind: Kind::Unprocessable, message: &message, site: 0 }]]
                .concat();
        exceptions.iter().for_each(|&exception| cx.host().count_exception(exception));
        if self.answer(&exceptions) != Answer::Deliver {
            return self.block(cx, &exceptions);
        }
        let tag = self.tag(&exceptions, 0);
        self.send_dead_letter(cx, None, &tag, input)
    }
}

#[inline]
pub fn discard(cx: &mut Context<'_>, policy: &Policy, input: &[u8], from_input: i64) -> Result<(), Fault> {
    count(cx);
    match policy.answer(cx.exceptions()) {
        Answer::Deliver => {}
        Answer::Block => return policy.block_record(cx),
        _ => return Ok(()),
    }
    let tag = policy.tag(cx.exceptions(), from_input as usize);
    policy.send_dead_letter(cx, None, &tag, input)
}

#[inline]
fn count(cx: &mut Context<'_>) {
    for index in 0..cx.exceptions().len() {
        let exception = cx.exceptions()[index];
        cx.host().count_exception(exception);
    }
}

/// `room` is the most bytes that the record may take where it is going.
#[inline]
fn answer_and_write<'m>(
    cx: &mut Context<'m>,
    delivery: &'m Delivery,
    leaves: Value<'m>,
    from_input: i64,
    room: usize,
) -> Result<Option<&'m str>, Fault> {
    let policy = &delivery.policy;
    loop {
        let answer = policy.answer(cx.exceptions());
        let tag = match answer {
            Answer::Ignore => None,
            Answer::Tag | Answer::Deliver => Some(policy.tag(cx.exceptions(), from_input as usize)),
            Answer::Drop => {
                count(cx);
                return Ok(None);
            }
            Answer::Block => {
                count(cx);
                return policy.block_record(cx).map(|()| None);
            }
        };
        let record = match &tag {
            Some(tag) => delivery.write_tagged(cx, leaves, tag),
            None => delivery.write(cx, leaves),
        }?;
        if answer.lets_through() && record.len() > room {
            cx.raise(
                Kind::Refused,
                format_args!("the record takes {} bytes, and a message holds {room}", record.len()),
            );
            if cx.has_failed() {
                return Ok(None);
            }
            continue;
        }
        count(cx);
        if let (Answer::Deliver, Some(tag)) = (answer, &tag) {
            return policy.send_dead_letter(cx, Some(record), tag, cx.payload()).map(|()| None);
        }
        return Ok(Some(record));
    }
}

pub fn render<'m>(
    cx: &mut Context<'m>,
    delivery: &'m Delivery,
    leaves: Value<'m>,
    from_input: i64,
) -> Result<Option<&'m str>, Fault> {
    answer_and_write(cx, delivery, leaves, from_input, usize::MAX)
}

#[inline]
pub fn render_message<'m>(
    cx: &mut Context<'m>,
    delivery: &'m Delivery,
    leaves: Value<'m>,
    from_input: i64,
    subject: &[u8],
    written: Value<'m>,
) -> Result<Option<&'m str>, Fault> {
    if !delivery.port.is_some_and(|port| cx.host().knows_port(port))
        && let Some(flaw) = subject::flaw(subject)
    {
        cx.raise(Kind::Refused, format_args!("cannot publish to {}: {flaw}", Quoted(subject)));
    }
    let room = cx.host().max_payload();
    if !cx.has_raised() {
        let record = match written.view() {
            View::Str(record) if !record.is_empty() => record,
            _ => delivery.write(cx, leaves)?,
        };
        if record.len() <= room {
            return Ok(Some(record).filter(|_| !cx.has_failed()));
        }
    }
    Ok(answer_and_write(cx, delivery, leaves, from_input, room)?.filter(|_| !cx.has_failed()))
}

#[inline(always)]
pub fn deliver_to_port<'m>(
    cx: &mut Context<'m>,
    delivery: &'m Delivery,
    leaves: Value<'m>,
) -> Result<Option<&'m str>, Fault> {
    let Some(port) = delivery.port.filter(|_| !cx.has_raised()) else { return Ok(Some("")) };
    let record = delivery.write(cx, leaves)?;
    let payload = Payload::Bytes(record.as_bytes());
    let is_sent = cx.offer_in_series(port, payload)
        || record.len() <= cx.host().max_payload() && cx.host().publish_to_port(port, payload)?;
    Ok((!is_sent).then_some(record))
}

pub fn deliver<'m>(
    cx: &mut Context<'m>,
    delivery: &'m Delivery,
    leaves: Value<'m>,
    from_input: i64,
    subject: &[u8],
    written: Value<'m>,
) -> Result<(), Fault> {
    let Some(record) = render_message(cx, delivery, leaves, from_input, subject, written)? else {
        return Ok(());
    };
    let (host, payload) = (cx.host(), Payload::Bytes(record.as_bytes()));
    match delivery.port {
        Some(port) if host.publish_to_port(port, payload)? => Ok(()),
        port => host.publish(port, subject, payload),
    }
}

pub fn ignores_all(cx: &mut Context<'_>, policy: &Policy) -> bool {
    policy.answer(cx.exceptions()) == Answer::Ignore
}

pub fn for_rule<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<Value<'m>, Fault> {
    if let View::Json(text) = value.view()
        && let Some(integer) = long::from_json(text.as_bytes())
    {
        return Ok(integer);
    }
    let is_container = matches!(value.view(), View::Json(text) if text.starts_with(['[', '{']));
    let value = if is_container { value } else { json::open(cx, value)? };
    Ok(match value.view() {
        View::Null | View::Bool(_) | View::Float(_) => value,
        View::Int(integer) => long::from_integer(integer, cx.arena())?,
        View::Str(text) => Value::bytes(text.as_bytes()),
        _ => Value::bytes(json::to_json(cx, value)?.as_bytes()),
    })
}
