//! Numbers to and from text, and the checks on computed parameters.

use crate::number::{self, Canonical, NumberBuffer};
use crate::{Context, Fault, Quoted, Status};

#[inline(always)]
pub fn parse_number(cx: &mut Context<'_>, text: &[u8]) -> Result<f64, Fault> {
    cx.charge(text.len());
    number::parse(text).ok_or_else(|| not_a_number(text))
}

#[cold]
fn not_a_number(text: &[u8]) -> Fault {
    Fault::new(Status::BadValue, format_args!("{} is not a number", Quoted(text)))
}

pub fn format_number<'m>(cx: &mut Context<'m>, number: f64) -> Result<&'m [u8], Fault> {
    Ok(cx.arena().copy(NumberBuffer::default().canonical(number))?)
}

pub fn refuse_number(_: &mut Context<'_>, number: f64, wanted: &str) -> Result<(), Fault> {
    Err(not_a(number, wanted))
}

pub fn rounding_scale(_: &mut Context<'_>, places: f64) -> Result<f64, Fault> {
    number::rounding_scale(places).ok_or_else(|| not_a(places, number::ROUNDING_PLACES_WANTED))
}

pub(super) fn not_a(number: f64, wanted: &str) -> Fault {
    Fault::new(Status::BadValue, format_args!("{} is not {wanted}", Canonical(number)))
}
