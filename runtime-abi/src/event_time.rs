//! The time that a message says it has.

use std::fmt;
use std::ops::RangeInclusive;

use chrono::{DateTime, SecondsFormat};

use crate::number;

const NANOS_IN_A_MS: i64 = 1_000_000;
/// The years 0 to 9999.
const VALID_MS: RangeInclusive<i64> = -62_167_219_200_000..=253_402_300_799_999;

/// Unix time to the nanosecond. One word of nanoseconds would end in 2262.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventTime {
    /// Rounded down.
    pub ms: i64,
    /// Within that millisecond.
    pub ns: i64,
}

/// The times from one on, up to the start of a millisecond.
#[derive(Clone, Copy)]
pub struct TimeRange {
    pub from: EventTime,
    pub(crate) until_ms: i64,
}

impl TimeRange {
    pub const EMPTY: Self = Self { from: EventTime { ms: 0, ns: 0 }, until_ms: 0 };

    /// All the valid times from one on.
    #[inline]
    pub fn starting_at(from: EventTime) -> Self {
        Self { from, until_ms: VALID_MS.end() + 1 }
    }

    /// Leaves out the times from this millisecond on, and says whether it had any.
    #[inline]
    pub fn end_by(&mut self, ms: i64) -> bool {
        let had_later = ms < self.until_ms;
        self.until_ms = self.until_ms.min(ms);
        had_later
    }

    #[inline]
    pub fn contains(&self, time: EventTime) -> bool {
        time.ms < self.until_ms
            && (time.ms > self.from.ms || time.ms == self.from.ms && time.ns >= self.from.ns)
    }
}

/// What a number counts. Its code is the power of ten that makes nanoseconds of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds = 9,
    Milliseconds = 6,
    Microseconds = 3,
    Nanoseconds = 0,
}

impl EventTime {
    #[inline]
    pub fn plus(self, ms: i64) -> Self {
        Self { ms: self.ms.saturating_add(ms), ..self }
    }

    /// None unless it is in the years 0 to 9999, and `nanos` is less than a second.
    pub fn from_seconds(seconds: i64, nanos: u64) -> Option<Self> {
        let nanos = i64::try_from(nanos).ok().filter(|&nanos| nanos < 1000 * NANOS_IN_A_MS)?;
        let ms = seconds.checked_mul(1000)?.checked_add(nanos / NANOS_IN_A_MS)?;
        VALID_MS.contains(&ms).then_some(Self { ms, ns: nanos % NANOS_IN_A_MS })
    }

    /// Reads a decimal number of the unit with the code `unit`, or RFC 3339 text.
    #[inline]
    pub fn parse(text: &[u8], unit: i64) -> Option<Self> {
        let spelt = || Self::parse_any(text, unit).filter(|time| VALID_MS.contains(&time.ms));
        number::parse_digits(text).map_or_else(spelt, |count| Self::of_count(count, unit))
    }

    #[inline]
    pub(crate) fn of_count(count: u64, unit: i64) -> Option<Self> {
        let (ms, ns) = match unit {
            _ if unit == TimeUnit::Milliseconds as i64 => (count, 0),
            9 => (count.checked_mul(1000)?, 0),
            3 => (count / 1000, count % 1000 * 1000),
            _ => (count / NANOS_IN_A_MS as u64, count % NANOS_IN_A_MS as u64),
        };
        Some(Self { ms: ms.try_into().ok().filter(|ms| VALID_MS.contains(ms))?, ns: ns as i64 })
    }

    #[inline(never)]
    fn parse_any(text: &[u8], unit: i64) -> Option<Self> {
        let trimmed = str::from_utf8(text).ok()?.trim_ascii();
        if number::parse(text).is_none() {
            let time = DateTime::parse_from_rfc3339(trimmed).ok()?;
            let ns = i64::from(time.timestamp_subsec_nanos()) % NANOS_IN_A_MS;
            return Some(Self { ms: time.timestamp_millis(), ns });
        }
        let (nanos, per_ms) = (scaled_down(trimmed, unit)?, NANOS_IN_A_MS.into());
        Some(Self { ms: nanos.div_euclid(per_ms).try_into().ok()?, ns: nanos.rem_euclid(per_ms) as i64 })
    }
}

/// A valid `decimal` times ten to the `power`, rounded down.
fn scaled_down(decimal: &str, power: i64) -> Option<i128> {
    /// So many more digits overflow, unless all are zeros.
    const MOST_ZEROS: usize = 40;
    let (mantissa, exponent) = decimal.split_once(['e', 'E']).unwrap_or((decimal, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let whole = whole.trim_start_matches(['+', '-']);
    let kept = (whole.len() as i64 + power + i64::from(exponent.parse::<i32>().ok()?)).max(0);
    let mut digits = whole.bytes().chain(fraction.bytes()).chain([b'0'; MOST_ZEROS]);
    let size = digits
        .by_ref()
        .take(kept as usize)
        .try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    Some(if decimal.starts_with('-') { -size - i128::from(digits.any(|digit| digit != b'0')) } else { size })
}

impl fmt::Display for EventTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.ms.rem_euclid(1000) * NANOS_IN_A_MS + self.ns.rem_euclid(NANOS_IN_A_MS);
        match DateTime::from_timestamp(self.ms.div_euclid(1000), nanos as u32) {
            Some(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            None => write!(f, "{} ms", self.ms),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::TimeUnit::*;
    use super::*;

    #[test]
    fn text_is_read_exactly() {
        for (text, unit, expected) in [
            ("1714564800.999999999", Seconds, Some((1_714_564_800_999, 999_999))),
            ("1.7145648e9", Seconds, Some((1_714_564_800_000, 0))),
            (" +.5\r\n", Milliseconds, Some((0, 500_000))),
            ("-0.0000000001", Seconds, Some((-1, 999_999))),
            ("-1500", Microseconds, Some((-2, 500_000))),
            ("0e999999999", Seconds, Some((0, 0))),
            ("18446744073709551615", Nanoseconds, Some((18_446_744_073_709, 551_615))),
            ("2024-05-01 14:00:03.0000015+02:00", Seconds, Some((1_714_564_803_000, 1500))),
            ("1969-12-31T23:59:59.9995Z", Seconds, Some((-1, 500_000))),
            ("1714564800000", Seconds, None),
            ("9999999999999999999", Seconds, None),
            ("1e300", Nanoseconds, None),
            ("2024-05-01T14:00:03", Seconds, None),
            ("", Seconds, None),
        ] {
            let time = EventTime::parse(text.as_bytes(), unit as i64);
            assert_eq!(time.map(|time| (time.ms, time.ns)), expected, "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(5000))]

        #[test]
        fn one_time_is_the_same_in_every_unit_and_as_text(nanos in any::<i64>()) {
            let expected = EventTime { ms: nanos.div_euclid(NANOS_IN_A_MS), ns: nanos.rem_euclid(NANOS_IN_A_MS) };
            for unit in [Seconds, Milliseconds, Microseconds, Nanoseconds].map(|unit| unit as i64) {
                let (sign, size, scale) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs(), 10u64.pow(unit as u32));
                let (whole, places) = (size / scale, unit as usize);
                for text in [format!("{sign}{whole}.{:0places$}", size % scale), format!("{nanos}e-{unit}"), expected.to_string()] {
                    prop_assert_eq!(EventTime::parse(text.as_bytes(), unit), Some(expected), "{}", text);
                }
                let plain = whole.to_string();
                prop_assert_eq!(EventTime::of_count(whole, unit), EventTime::parse_any(plain.as_bytes(), unit));
            }
        }
    }
}
