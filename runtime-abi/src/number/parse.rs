//! Text to number.

use super::POWERS_OF_TEN;

/// The finite decimal that all of `text` spells, ignoring spaces, tabs and line ends around it.
#[inline]
pub fn parse(text: &[u8]) -> Option<f64> {
    short_decimal(text).or_else(|| any_decimal(text))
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
        fn the_shortcut_agrees_with_the_standard_library(text in "-?[0-9]{0,10}\\.?[0-9]{0,10}") {
            prop_assert_eq!(parse(text.as_bytes()).map(f64::to_bits), text.parse().ok().map(f64::to_bits));
        }
    }
}
