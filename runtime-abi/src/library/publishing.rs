//! Handing messages to the host.

use super::values::{spell, wrong_kind};
use crate::number::long;
use crate::{Context, Fault, Payload, Value, View, subject};

#[inline(always)]
fn payload_of(value: Value<'_>, places: i64) -> Result<Payload<'_>, Fault> {
    match (value.view(), u8::try_from(places)) {
        (View::Float(number), Err(_)) => Ok(Payload::Number(number)),
        (_, Ok(places)) => match long::as_double(value) {
            Some(number) => Ok(Payload::Fixed(number, places)),
            None => Err(wrong_kind("a number to write with decimal places", value)),
        },
        (View::Json(json) | View::Str(json), _) => Ok(Payload::Bytes(json.as_bytes())),
        (View::Bytes(text), _) => Ok(Payload::Bytes(text)),
        (View::Bool(flag), _) => Ok(Payload::Bytes(spell(flag))),
        _ => Err(wrong_kind("a number, text or a boolean to publish", value)),
    }
}

pub fn publish(cx: &mut Context<'_>, subject: &[u8], payload: &[u8]) -> Result<(), Fault> {
    publish_value(cx, -1, subject, Value::bytes(payload), -1)
}

pub fn check_subject(_: &mut Context<'_>, subject: &[u8]) -> Result<(), Fault> {
    subject::require_publishable(subject)
}

pub fn publish_value(
    cx: &mut Context<'_>,
    port: i64,
    subject: &[u8],
    value: Value<'_>,
    places: i64,
) -> Result<(), Fault> {
    if port >= 0 && publish_to_port(cx, port, value, places)? {
        return Ok(());
    }
    subject::require_publishable(subject)?;
    cx.host().publish(usize::try_from(port).ok(), subject, payload_of(value, places)?)
}

pub fn publish_with_headers<'m>(
    cx: &mut Context<'m>,
    subject: &[u8],
    headers: &'m [u8],
    value: Value<'_>,
    places: i64,
) -> Result<(), Fault> {
    if headers.is_empty() {
        return publish_value(cx, -1, subject, value, places);
    }
    subject::require_publishable(subject)?;
    let block = super::headers::block(cx, headers)?;
    cx.host().publish_with_headers(subject, block, payload_of(value, places)?)
}

#[inline(always)]
pub fn publish_to_port(
    cx: &mut Context<'_>,
    port: i64,
    value: Value<'_>,
    places: i64,
) -> Result<bool, Fault> {
    let (port, payload) = (port as usize, payload_of(value, places)?);
    Ok(cx.offer_in_series(port, payload) || cx.host().publish_to_port(port, payload)?)
}

#[inline]
pub fn offer_number(cx: &mut Context<'_>, port: i64, number: f64) -> bool {
    cx.offer_number(port as usize, number)
}
