//! Tagged values, where a kind is known only at run time.

use super::numbers::{format_number, not_a, parse_number};
use super::text::{concat, contains_text};
use crate::number::{self, NumberBuffer, long};
use crate::{Context, Fault, MutableArray, Quoted, Status, Value, View, subject};

#[cold]
pub(super) fn wrong_kind(wanted: &str, value: Value<'_>) -> Fault {
    let found = match value.view() {
        View::Null => "nil",
        View::Bool(_) => "a boolean",
        View::Int(_) | View::Float(_) | View::Instant(_) | View::Duration(_) | View::Json(_) => "a number",
        View::Bytes(_) => "text",
        View::Str(_) => "a record",
        View::Array(_) => "a vector",
        View::Object(_) => "an object",
    };
    Fault::new(Status::BadValue, format_args!("expected {wanted}, found {found}"))
}

pub(super) fn spell(flag: bool) -> &'static [u8] {
    if flag { b"true" } else { b"false" }
}

#[inline]
pub fn to_number<'m>(cx: &mut Context<'m>, value: Value<'m>) -> f64 {
    match value.view() {
        View::Bytes(text) if let Some(number) = number::one_word_decimal(text) => number,
        _ => any_to_number(cx, value),
    }
}

/// Being `extern "C"`, it cannot unwind, and so its caller needs no stack frame.
#[inline(never)]
extern "C" fn any_to_number<'m>(cx: &mut Context<'m>, value: Value<'m>) -> f64 {
    cx.catching(|cx| as_number(cx, value)).unwrap_or_default()
}

pub(super) fn as_number(cx: &mut Context<'_>, value: Value<'_>) -> Result<f64, Fault> {
    match value.view() {
        View::Bytes(text) => parse_number(cx, text),
        View::Str(json) => parse_number(cx, json.as_bytes()),
        _ => long::as_double(value).ok_or_else(|| wrong_kind("a number", value)),
    }
}

pub fn to_integer<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<i64, Fault> {
    let digits = match value.view() {
        View::Bytes(text) => str::from_utf8(text).ok(),
        View::Json(json) | View::Str(json) => Some(json),
        _ => None,
    };
    let exact = match digits.and_then(|digits| digits.trim_ascii().parse::<i128>().ok()) {
        Some(integer) => Some(integer),
        None => Some(as_number(cx, value)?).filter(|number| number.fract() == 0.0).map(|whole| whole as i128),
    };
    match exact.and_then(|exact| exact.try_into().ok()) {
        Some(integer) => Ok(integer),
        None => Err(not_a(as_number(cx, value)?, long::INTEGER)),
    }
}

pub fn from_integer<'m>(cx: &mut Context<'m>, integer: i64) -> Result<Value<'m>, Fault> {
    Ok(long::from_integer(integer, cx.arena())?)
}

pub fn to_text<'m>(_: &mut Context<'m>, value: Value<'m>) -> Result<&'m [u8], Fault> {
    match value.view() {
        View::Null => Ok(b""),
        View::Bool(flag) => Ok(spell(flag)),
        View::Bytes(text) => Ok(text),
        View::Str(json) => Ok(json.as_bytes()),
        _ => Err(wrong_kind("text", value)),
    }
}

pub fn canonical_text<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<&'m [u8], Fault> {
    match value.view() {
        View::Float(number) => format_number(cx, number),
        View::Json(json) | View::Str(json) => Ok(json.as_bytes()),
        View::Bool(flag) => Ok(spell(flag)),
        View::Bytes(text) => Ok(text),
        _ => Err(wrong_kind("a number, text or a boolean", value)),
    }
}

pub fn join_subject<'m>(cx: &mut Context<'m>, tokens: Value<'m>) -> Result<&'m [u8], Fault> {
    let mut joined: &[u8] = b"";
    let tokens = if let View::Array(items) = tokens.view() { items } else { &[tokens] };
    for (index, &token) in tokens.iter().enumerate() {
        let token = canonical_text(cx, token)?;
        if index > 0 {
            joined = concat(cx, joined, b".")?;
        }
        joined = concat(cx, joined, token)?;
    }
    subject::require_publishable(joined)?;
    Ok(joined)
}

pub fn values_equal(_: &mut Context<'_>, left: Value<'_>, right: Value<'_>) -> bool {
    equal(left, right)
}

/// Recurses only so far, and lists what lies deeper for later. So the stack is bounded, and a value of
/// ordinary depth needs no allocation.
fn equal<'m>(left: Value<'m>, right: Value<'m>) -> bool {
    const LEVELS: u32 = 64;
    let (mut next, mut deeper) = (Some((left, right)), Vec::new());
    while let Some((left, right)) = next {
        if !equal_within(LEVELS, left, right, &mut deeper) {
            return false;
        }
        next = deeper.pop();
    }
    true
}

fn equal_within<'m>(
    levels: u32,
    left: Value<'m>,
    right: Value<'m>,
    deeper: &mut Vec<(Value<'m>, Value<'m>)>,
) -> bool {
    match (left.view(), right.view()) {
        (View::Null, View::Null) => true,
        (View::Bool(left), View::Bool(right)) => left == right,
        (View::Json(left), View::Json(right)) | (View::Str(left), View::Str(right)) => left == right,
        (View::Float(_) | View::Json(_), View::Float(_) | View::Json(_)) => {
            long::as_double(left) == long::as_double(right)
        }
        (View::Bytes(left), View::Bytes(right)) => left == right,
        (View::Array(_), View::Array(_)) if levels == 0 => {
            deeper.push((left, right));
            true
        }
        (View::Array(left), View::Array(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(&left, &right)| equal_within(levels - 1, left, right, deeper))
        }
        _ => false,
    }
}

pub fn contains<'m>(cx: &mut Context<'m>, collection: Value<'m>, item: Value<'m>) -> Result<bool, Fault> {
    if let View::Array(items) = collection.view() {
        return Ok(items.iter().any(|&each| equal(each, item)));
    }
    let (text, part) = (to_text(cx, collection)?, to_text(cx, item)?);
    Ok(contains_text(cx, text, part))
}

pub fn new_array<'m>(cx: &mut Context<'m>, length: i64) -> Result<MutableArray<'m>, Fault> {
    Ok(MutableArray::of_nulls(cx.arena(), length as usize)?)
}

pub fn print(cx: &mut Context<'_>, label: &[u8], value: Value<'_>) {
    let mut shown = Vec::new();
    show(value, &mut shown);
    cx.host().print(label, &shown);
}

pub fn show_step(cx: &mut Context<'_>, step: &[u8], value: Value<'_>) {
    let mut shown = Vec::new();
    match value.view() {
        View::Null => return cx.host().show_step(step, None),
        View::Bytes(text) => shown.extend(Quoted(text).to_string().bytes()),
        _ => show(value, &mut shown),
    }
    cx.host().show_step(step, Some(&shown));
}

/// Keeps the open arrays in a list, since they can nest deeper than the stack allows.
fn show(mut value: Value<'_>, out: &mut Vec<u8>) {
    let mut open = Vec::new();
    loop {
        match value.view() {
            View::Bool(flag) => out.extend(spell(flag)),
            View::Float(number) => out.extend(NumberBuffer::default().canonical(number)),
            View::Json(json) | View::Str(json) => out.extend(json.bytes()),
            View::Bytes(text) => out.extend(text),
            View::Array(items) => {
                out.push(b'[');
                open.push(items.iter().enumerate());
            }
            _ => out.extend(b"nil"),
        }
        value = loop {
            let Some(innermost) = open.last_mut() else { return };
            if let Some((index, &item)) = innermost.next() {
                out.extend((index > 0).then_some(b' '));
                break item;
            }
            out.push(b']');
            open.pop();
        };
    }
}
