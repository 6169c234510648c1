//! Text to number.

use super::POWERS_OF_TEN;

/// The finite decimal that all of `text` spells, ignoring spaces, tabs and line ends around it.
#[inline]
pub fn parse(text: &[u8]) -> Option<f64> {
    one_word_decimal(text).or_else(|| longer_decimal(text))
}

const EACH: u64 = 0x0101_0101_0101_0101;

/// One to eight characters with the last in the top byte. Digits become their values, and the bytes before the text 0.
#[inline(always)]
fn word_of(text: &[u8]) -> Option<u64> {
    let length = text.len();
    if let (4..=8, &[a, b, c, d, ..], &[.., w, x, y, z]) = (length, text, text) {
        let [first, last] =
            [[a, b, c, d], [w, x, y, z]].map(|four| u64::from(u32::from_le_bytes(four) ^ 0x3030_3030));
        return Some(first << (64 - 8 * length) | last << 32);
    }
    let (1..4, &[first, ..], &[.., last]) = (length, text, text) else { return None };
    let three = [first, *text.get(length / 2)?, last, 0];
    Some(u64::from(u32::from_le_bytes(three) ^ 0x30_3030) << (64 - 8 * length))
}

/// The top bit of each byte that is no digit's value.
#[inline]
fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(0x76 * EACH) | word) & (0x80 * EACH)
}

/// The number that eight digits' values spell, the first in the lowest byte.
#[inline]
fn value_of(digits: u64) -> u32 {
    let pairs = digits.wrapping_mul(1 + (10 << 8)) >> 8 & 0x00ff_00ff_00ff_00ff;
    ((pairs.wrapping_mul(1 + (100 << 16)) >> 16 & 0x0000_ffff_0000_ffff).wrapping_mul(1 + (10_000 << 32))
        >> 32) as u32
}

/// Up to eight digits and perhaps a point, read as one word with no branch on where the point is.
#[inline(always)]
pub(crate) fn one_word_decimal(text: &[u8]) -> Option<f64> {
    let word = word_of(text)?;
    let others = non_digits(word);
    if others == 0 {
        return Some(value_of(word).into());
    }
    let point = &POINTS[others.trailing_zeros() as usize / 8];
    let digits = word ^ point.character;
    if (digits.wrapping_add(point.bounds) | digits) & (0x80 * EACH) != 0 || text.len() == 1 {
        return None;
    }
    // The digits before the point move up a byte, into its place.
    Some(f64::from(value_of(digits.wrapping_add((digits & point.before) * 0xff))) / point.divisor)
}

/// For a point in one byte of a word.
#[derive(Clone, Copy)]
struct Point {
    /// What it is there, as [`word_of`] leaves it.
    character: u64,
    /// What takes a byte past its top bit unless it is a digit's value or, in the point's place, zero.
    bounds: u64,
    before: u64,
    divisor: f64,
}

static POINTS: [Point; 8] = {
    let (mut points, mut byte) = ([Point { character: 0, bounds: 0, before: 0, divisor: 0.0 }; 8], 0);
    while byte < 8 {
        let one = 1 << (8 * byte);
        let (character, bounds) = ((b'.' ^ b'0') as u64 * one, 0x76 * EACH + 9 * one);
        points[byte] = Point { character, bounds, before: one - 1, divisor: POWERS_OF_TEN[7 - byte] };
        byte += 1;
    }
    points
};

/// The number that one to nineteen digits spell.
#[inline(always)]
pub fn parse_digits(text: &[u8]) -> Option<u64> {
    let value = |word: u64| (non_digits(word) == 0).then(|| u64::from(value_of(word)));
    let eight = |digits: &[u8; 8]| value(u64::from_le_bytes(*digits) ^ (0x30 * EACH));
    let (9.., Some(first), Some(last)) = (text.len(), text.first_chunk(), text.last_chunk()) else {
        return value(word_of(text)?);
    };
    // The first eight, without those that are past the first `count`.
    let leading = |count: usize| value((u64::from_le_bytes(*first) ^ (0x30 * EACH)) << (64 - 8 * count));
    let high = match text.len() {
        length @ ..=16 => leading(length - 8)?,
        length @ ..=19 => leading(length - 16)? * 100_000_000 + eight(text[length - 16..].first_chunk()?)?,
        _ => return None,
    };
    Some(high * 100_000_000 + eight(last)?)
}

#[inline(never)]
fn longer_decimal(text: &[u8]) -> Option<f64> {
    // The conversion of a whole number rounds correctly.
    parse_digits(text).map(|whole| whole as f64).or_else(|| short_decimal(text)).or_else(|| any_decimal(text))
}

/// Up to 15 digits with an optional point and minus. Both the digits and the power of ten are then
/// exact as doubles, so one division rounds correctly.
#[inline]
fn short_decimal(text: &[u8]) -> Option<f64> {
    let (sign, unsigned) = match text {
        [b'-', rest @ ..] => (-1.0, rest),
        _ => (1.0, text),
    };
    if unsigned.len() > 15 {
        return None;
    }
    let (mut digits, mut point) = (0i64, None);
    for (index, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(index),
            _ => return None,
        }
    }
    if unsigned.len() == usize::from(point.is_some()) {
        return None;
    }
    let places = point.map_or(0, |point| unsigned.len() - point - 1);
    Some(sign * (digits as f64 / POWERS_OF_TEN[places]))
}

#[inline(never)]
fn any_decimal(text: &[u8]) -> Option<f64> {
    let trimmed = str::from_utf8(text).ok()?.trim_matches([' ', '\t', '\r', '\n']);
    trimmed.parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn takes_decimals_and_nothing_else() {
        for (text, number) in
            [("+4", 4.0), ("-.25", -0.25), ("8.", 8.0), (" 1e2\r\n", 100.0), ("5e-324", 5e-324)]
        {
            assert_eq!(parse(text.as_bytes()), Some(number), "{text:?}");
        }
        for text in
            ["", ".", "-", "-.", "1.2.3", "0x10", "nan", "inf", "infinity", "2e400", "1 2", "1e", "1_0"]
        {
            assert_eq!(parse(text.as_bytes()), None, "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(5000))]

        #[test]
        fn one_word_takes_only_what_the_standard_library_does(text in "[0-9.]{0,9}|[-+/:e 0-9.é]{1,8}") {
            let (quick, wanted) = (one_word_decimal(text.as_bytes()), text.parse().ok());
            let is_plain = text.len() <= 8 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
            prop_assert_eq!(quick, wanted.filter(|_| is_plain));
        }

        #[test]
        fn digits_are_read_as_the_standard_library_reads_them(text in "[0-9]{0,21}|[0-9]{0,9}[-/:.é][0-9]{0,9}") {
            prop_assert_eq!(parse_digits(text.as_bytes()), text.parse().ok().filter(|_| text.len() <= 19));
        }

        #[test]
        fn the_shortcut_agrees_with_the_standard_library(text in "-?[0-9]{0,10}\\.?[0-9]{0,10}") {
            prop_assert_eq!(parse(text.as_bytes()).map(f64::to_bits), text.parse().ok().map(f64::to_bits));
        }
    }
}
