//! Timestamps in no stated format: the common shapes, and epoch counts whose size tells their unit.

use super::format::read_as;
use super::in_range;
use super::reader::Reader;

/// Reads ISO 8601 and its looser kin, syslog's and Apache's stamps, a compact date or an epoch count.
pub fn detect(text: &str, reference: i64) -> Option<i64> {
    let text = text.trim();
    match text.as_bytes() {
        [b'0'..=b'9', _, _, _, separator @ (b'-' | b'/'), ..] => year_first(text, *separator),
        [b'[', .., b']'] => apache(&text[1..text.len() - 1]),
        [_, b'/', ..] | [_, _, b'/', ..] => apache(text),
        [first, ..] if first.is_ascii_alphabetic() => syslog(text, reference),
        _ => compact(text).or_else(|| {
            let mut reader = Reader::new(text);
            read_epoch(&mut reader, unit_by_size).filter(|_| reader.is_done())
        }),
    }
}

fn year_first(text: &str, separator: u8) -> Option<i64> {
    let mut reader = Reader::new(text);
    reader.part(b'Y')?;
    reader.expect(separator)?;
    reader.part(b'm')?;
    reader.expect(separator)?;
    reader.part(b'd')?;
    if reader.skip(b'T') || reader.skip(b' ') || reader.skip(b't') {
        time_of_day(&mut reader)?;
        if !reader.is_done() {
            reader.skip(b' ');
            reader.part(b'z')?;
        }
    }
    reader.finish(0)
}

fn syslog(text: &str, reference: i64) -> Option<i64> {
    let mut reader = Reader::new(text);
    reader.part(b'b')?;
    reader.expect(b' ')?;
    reader.part(b'e')?;
    reader.expect(b' ')?;
    time_of_day(&mut reader)?;
    reader.finish(reference)
}

#[inline]
fn time_of_day(reader: &mut Reader<'_>) -> Option<()> {
    reader.part(b'H')?;
    reader.expect(b':')?;
    reader.part(b'M')?;
    if reader.skip(b':') {
        reader.part(b'S')?;
        if reader.skip(b'.') || reader.skip(b',') {
            reader.part(b'f')?;
        }
    }
    Some(())
}

fn apache(text: &str) -> Option<i64> {
    read_as(text, "%d/%b/%Y:%H:%M:%S %z", 0)
}

fn compact(text: &str) -> Option<i64> {
    match text.len() {
        8 => read_as(text, "%Y%m%d", 0),
        14 => read_as(text, "%Y%m%d%H%M%S", 0),
        _ => None,
    }
}

/// The nanoseconds in the unit of an epoch count this large.
fn unit_by_size(count: u64) -> i64 {
    match count {
        ..100_000_000_000 => 1_000_000_000,
        100_000_000_000..100_000_000_000_000 => 1_000_000,
        100_000_000_000_000..100_000_000_000_000_000 => 1000,
        _ => 1,
    }
}

fn scaled(count: i64, unit_nanos: i64) -> Option<i64> {
    if unit_nanos == 1 { Some(count / 1000) } else { count.checked_mul(unit_nanos / 1000) }
}

/// Reads a count with an optional sign and fraction. `unit_nanos` picks its unit from its whole part.
pub(super) fn read_epoch(reader: &mut Reader<'_>, unit_nanos: impl Fn(u64) -> i64) -> Option<i64> {
    let sign = reader.sign().unwrap_or(1);
    let count = reader.count()?;
    let unit_nanos = unit_nanos(count.unsigned_abs());
    let fraction = if reader.skip(b'.') { reader.fraction_of(unit_nanos / 1000)? } else { 0 };
    in_range(sign * scaled(count, unit_nanos)?.checked_add(fraction)?)
}

/// The instant that a count of seconds, milliseconds, microseconds or nanoseconds stands for.
#[inline]
pub fn from_epoch(count: i64) -> Option<i64> {
    in_range(scaled(count, unit_by_size(count.unsigned_abs()))?)
}

/// As [`from_epoch`], to the nearest microsecond.
pub fn from_fractional_epoch(count: f64) -> Option<i64> {
    let micros = count * (unit_by_size(count.abs() as u64) as f64 / 1000.0);
    in_range(micros.round() as i64).filter(|_| count.is_finite())
}
