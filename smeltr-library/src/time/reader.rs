//! Reads the parts of a timestamp one by one, and puts them together as an instant.

use chrono::{Datelike, NaiveDate};

use super::{DAY, HOUR, MINUTE, SECOND, date, in_range};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// With their hours from UTC. A name comes before any that is a prefix of it.
const ZONES: [(&str, i64); 12] = [
    ("z", 0),
    ("utc", 0),
    ("ut", 0),
    ("gmt", 0),
    ("est", -5),
    ("edt", -4),
    ("cst", -6),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
];

/// The text still to read, and the parts read so far. A method gives `None` if its part is not next.
pub struct Reader<'t> {
    rest: &'t [u8],
    year: Option<i32>,
    month: u32,
    day: u32,
    hour: u32,
    is_twelve_hour: bool,
    is_afternoon: Option<bool>,
    minute: u32,
    second: u32,
    micros: i64,
    offset: i64,
}

impl<'t> Reader<'t> {
    #[inline]
    pub fn new(text: &'t str) -> Self {
        Self {
            rest: text.as_bytes(),
            year: None,
            month: 1,
            day: 1,
            hour: 0,
            is_twelve_hour: false,
            is_afternoon: None,
            minute: 0,
            second: 0,
            micros: 0,
            offset: 0,
        }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    /// Passes over `byte`, if it is next.
    #[inline]
    pub fn skip(&mut self, byte: u8) -> bool {
        self.expect(byte).is_some()
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        self.rest = self.rest.split_first().filter(|(first, _)| **first == byte)?.1;
        Some(())
    }

    /// Passes over `word` in any case, if it is next.
    fn skip_word(&mut self, word: &str) -> bool {
        let split = self.rest.split_at_checked(word.len());
        split
            .filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()))
            .map(|(_, rest)| self.rest = rest)
            .is_some()
    }

    #[inline]
    fn digit(&mut self) -> Option<u32> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| first.is_ascii_digit())?;
        self.rest = rest;
        Some(u32::from(first - b'0'))
    }

    #[inline]
    fn two_digits(&mut self) -> Option<u32> {
        Some(self.digit()? * 10 + self.digit()?)
    }

    #[inline]
    fn one_or_two_digits(&mut self) -> Option<u32> {
        let first = self.digit()?;
        Some(self.digit().map_or(first, |second| first * 10 + second))
    }

    /// The place among `names` of the one that is next, in full or as three letters.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let index = names.iter().position(|name| self.skip_word(&name[..3]))?;
        self.skip_word(&names[index][3..]);
        Some(index as u32)
    }

    /// Reads the part that a format's `%` and `letter` stand for.
    #[inline]
    pub fn part(&mut self, letter: u8) -> Option<()> {
        match letter {
            b'Y' => self.year = Some((self.two_digits()? * 100 + self.two_digits()?) as i32),
            b'm' => self.month = self.one_or_two_digits()?,
            b'b' | b'B' => self.month = self.name(&MONTHS)? + 1,
            b'd' => self.day = self.one_or_two_digits()?,
            b'e' => {
                self.skip(b' ');
                self.day = self.one_or_two_digits()?;
            }
            b'a' | b'A' => _ = self.name(&WEEKDAYS)?,
            b'H' => self.hour = self.one_or_two_digits()?,
            b'I' => {
                self.hour = self.one_or_two_digits().filter(|hour| (1..=12).contains(hour))?;
                self.is_twelve_hour = true;
            }
            b'p' => self.is_afternoon = Some(["am", "pm"].iter().position(|half| self.skip_word(half))? == 1),
            b'M' => self.minute = self.two_digits()?,
            b'S' => self.second = self.two_digits()?,
            b'f' => self.micros = self.fraction_of(SECOND)?,
            b'z' => self.offset = self.zone()?,
            b'%' => self.expect(b'%')?,
            _ => return None,
        }
        Some(())
    }

    /// The digits after a point, as a part of `unit`, which is a power of ten. Finer ones are dropped.
    #[inline]
    pub fn fraction_of(&mut self, unit: i64) -> Option<i64> {
        let mut place = unit / 10;
        let mut sum = i64::from(self.digit()?) * place;
        while let Some(digit) = self.digit() {
            place /= 10;
            sum += i64::from(digit) * place;
        }
        Some(sum)
    }

    /// A run of digits.
    pub fn count(&mut self) -> Option<i64> {
        let mut count = i64::from(self.digit()?);
        while let Some(digit) = self.digit() {
            count = count.checked_mul(10)?.checked_add(digit.into())?;
        }
        Some(count)
    }

    /// 1 or -1, if a sign is next.
    #[inline]
    pub fn sign(&mut self) -> Option<i64> {
        self.expect(b'+').map(|()| 1).or_else(|| self.expect(b'-').map(|()| -1))
    }

    fn zone(&mut self) -> Option<i64> {
        let Some(sign) = self.sign() else {
            return ZONES.iter().find(|(name, _)| self.skip_word(name)).map(|(_, hours)| hours * HOUR);
        };
        let hours = self.two_digits()?;
        let has_minutes = matches!(self.rest, [b':', b'0'..=b'9', ..] | [b'0'..=b'9', ..]);
        let minutes = if has_minutes {
            self.skip(b':');
            self.two_digits()?
        } else {
            0
        };
        (hours < 24 && minutes < 60).then(|| sign * i64::from(hours * 60 + minutes) * MINUTE)
    }

    /// The instant, if all the text was read and names one. Without a year it is never after `reference`.
    #[inline]
    pub fn finish(&self, reference: i64) -> Option<i64> {
        let hour = match self.is_afternoon {
            Some(is_afternoon) if self.is_twelve_hour => self.hour % 12 + 12 * u32::from(is_afternoon),
            _ => self.hour,
        };
        let time = i64::from(hour * 3600 + self.minute * 60 + self.second) * SECOND + self.micros;
        if !self.is_done() || self.minute > 59 || self.second > 60 || (hour > 23 && time != DAY) {
            return None;
        }
        let on = |year, day| {
            let days = NaiveDate::from_ymd_opt(year, self.month, day)?.to_epoch_days();
            Some(i64::from(days) * DAY + time - self.offset)
        };
        let year = match self.year {
            Some(year) => year,
            None => {
                // Counted from the month's start, since 29 February may exist only in the year before.
                let year = date(reference).year();
                year - i32::from(on(year, 1)? + (i64::from(self.day) - 1) * DAY > reference)
            }
        };
        in_range(on(year, self.day)?)
    }
}
