//! Unix times to and from text, and the periods of calendars.

use std::fmt::Write;

use chrono::{DateTime, Datelike, Timelike, Utc};

use super::numbers::not_a;
use crate::calendar::Calendar;
use crate::number::{self, NumberBuffer};
use crate::zone::Zone;
use crate::{Context, EventTime, Fault, Quoted, Status, Value, View};

fn date_time(unix_ms: f64) -> Result<DateTime<Utc>, Fault> {
    DateTime::from_timestamp_millis(unix_ms as i64)
        .filter(|time| !unix_ms.is_nan() && (0..=9999).contains(&time.year()))
        .ok_or_else(|| not_a(unix_ms, "a Unix time within the years 0 to 9999"))
}

pub fn period_text<'m>(
    cx: &mut Context<'m>,
    unix_ms: f64,
    length: i64,
    zone: i64,
) -> Result<&'m [u8], Fault> {
    let offset = Zone::from_code(zone).offset_at(date_time(unix_ms)?.timestamp());
    let time = date_time(unix_ms + offset as f64 * 1000.0)?;
    let text = cx.arena().write(|out| {
        let (year, month, day) = (time.year(), time.month(), time.day());
        _ = write!(out, "{year:04}-{month:02}-{day:02}T{:02}{:02}", time.hour(), time.minute());
    })?;
    Ok(&text.as_bytes()[..length as usize])
}

pub fn iso_text<'m>(cx: &mut Context<'m>, unix_ms: f64) -> Result<&'m [u8], Fault> {
    let time = date_time(unix_ms)?;
    let text = cx.arena().write(|out| {
        let (hour, minute, second) = (time.hour(), time.minute(), time.second());
        let (date, ms) = (time.date_naive(), time.timestamp_subsec_millis());
        _ = write!(out, "{date}T{hour:02}:{minute:02}:{second:02}.{ms:03}Z");
    })?;
    Ok(text.as_bytes())
}

pub fn period_start(_: &mut Context<'_>, calendar: &Calendar, unix_ms: i64) -> i64 {
    calendar.period_of(unix_ms).start
}

pub fn period_end(_: &mut Context<'_>, calendar: &Calendar, unix_ms: i64) -> i64 {
    calendar.period_of(unix_ms).end
}

#[inline(always)]
pub fn set_time<'m>(cx: &mut Context<'m>, value: Value<'m>, unit: i64) -> bool {
    let count = match value.view() {
        View::Bytes(text) => number::parse_digits(text),
        _ => None,
    };
    match count.and_then(|count| EventTime::of_count(count, unit)) {
        Some(time) => cx.set_time(time),
        None => set_any_time(cx, value, unit),
    }
}

/// Being `extern "C"`, it cannot unwind, and so its caller needs no stack frame.
#[inline(never)]
extern "C" fn set_any_time<'m>(cx: &mut Context<'m>, value: Value<'m>, unit: i64) -> bool {
    let count = match value.view() {
        View::Int(count) => count.try_into().ok(),
        View::Float(number) => Some(number as u64).filter(|&count| number < 1e15 && count as f64 == number),
        _ => None,
    };
    let time = count.and_then(|count| EventTime::of_count(count, unit));
    time.or_else(|| cx.catching(|cx| read_time(cx, value, unit))).is_some_and(|time| cx.set_time(time))
}

#[inline(never)]
fn read_time(cx: &mut Context<'_>, value: Value<'_>, unit: i64) -> Result<EventTime, Fault> {
    let mut buffer;
    let text = match value.view() {
        View::Bytes(text) => text,
        View::Json(text) | View::Str(text) => text.as_bytes(),
        View::Float(number) => {
            buffer = NumberBuffer::default();
            buffer.canonical(number)
        }
        View::Int(count) => cx.arena().write(|out| _ = write!(out, "{count}"))?.as_bytes(),
        _ => return Err(super::values::wrong_kind("a time", value)),
    };
    cx.charge(text.len());
    EventTime::parse(text, unit).ok_or_else(|| not_a_time(text))
}

#[cold]
fn not_a_time(text: &[u8]) -> Fault {
    let fix = match number::parse(text) {
        Some(_) => "it is outside the years 0 to 9999, so see to `:time-unit`",
        None => "it must be a number, or text like 2026-01-05T09:30:00Z with its offset",
    };
    Fault::new(Status::BadValue, format_args!("{} is not a time: {fix}", Quoted(text)))
}
