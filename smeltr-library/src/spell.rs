//! Scalars as text. `toString`, `as str` and the JSON output all spell them this one way.

use std::fmt;

use data_encoding::BASE64;
use jackfield_runtime_abi::number::ShortNumber;
use jackfield_runtime_abi::{Quoted, Value, View, Writer};

use crate::time;

/// Writes a scalar, without quotes. Null, a number that is not finite and a container have no text.
pub fn scalar(out: &mut Writer<'_>, value: Value<'_>) {
    match value.view() {
        View::Str(text) => out.push_str(text),
        View::Bool(flag) => out.push_str(if flag { "true" } else { "false" }),
        View::Int(number) | View::Duration(number) => int(out, number),
        View::Float(number) => float(out, number),
        View::Instant(micros) => time::write(out, micros),
        View::Bytes(bytes) => _ = BASE64.encode_write(bytes, out),
        View::Null | View::Json(_) | View::Array(_) | View::Object(_) => {}
    }
}

#[inline(always)]
pub fn int(out: &mut Writer<'_>, number: i64) {
    match ShortNumber::whole(number) {
        Some(short) => out.push_number(short),
        None => any_int(out, number),
    }
}

#[inline(never)]
fn any_int(out: &mut Writer<'_>, number: i64) {
    out.push_str(itoa::Buffer::new().format(number));
}

/// The shortest digits that read back exactly, always with a point. One that is not finite is `null`.
pub fn float(out: &mut Writer<'_>, number: f64) {
    // Prices and readings mostly have up to four decimals, which whole-number arithmetic finds.
    match ShortNumber::with_point(number) {
        Some(short) => out.push_number(short),
        None => any_float(out, number),
    }
}

#[inline(never)]
fn any_float(out: &mut Writer<'_>, number: f64) {
    if !number.is_finite() {
        return out.push_str("null");
    }
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(number);
    match text.split_once('e') {
        None => out.push_str(text),
        Some((digits, exponent)) => {
            out.push_str(digits);
            out.push_str(if digits.contains('.') { "e" } else { ".0e" });
            out.push_str(exponent.trim_start_matches('+'));
        }
    }
}

/// Names a value briefly in an exception's message.
pub struct Shown<'m>(pub Value<'m>);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.view() {
            View::Null => f.write_str("null"),
            View::Bool(flag) => flag.fmt(f),
            View::Int(number) => number.fmt(f),
            View::Float(number) => write!(f, "{number:?}"),
            View::Str(text) => Quoted(text.as_bytes()).fmt(f),
            View::Json(text) => match text.floor_char_boundary(80) {
                end if end < text.len() => write!(f, "{}...", &text[..end]),
                _ => f.write_str(text),
            },
            View::Instant(_) => f.write_str("a datetime"),
            View::Duration(_) => f.write_str("a duration"),
            View::Bytes(_) => f.write_str("a bytes value"),
            View::Array(_) => f.write_str("an array"),
            View::Object(_) => f.write_str("an object"),
        }
    }
}

#[cfg(test)]
mod tests {
    use jackfield_runtime_abi::Arena;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_float_always_shows_a_point() {
        let arena = Arena::default();
        for (number, text) in [
            (7.0, "7.0"),
            (-0.0, "-0.0"),
            (0.0205, "0.0205"),
            (0.00001, "0.00001"),
            (9e-6, "9.0e-6"),
            (1e15, "1000000000000000.0"),
            (1e16, "1.0e16"),
            (-1.25e300, "-1.25e300"),
            (f64::NAN, "null"),
        ] {
            assert_eq!(arena.write(|out| float(out, number)), Ok(text));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn the_shortcut_agrees_with_the_general_path(digits in -2_000_000_000_000i64..2_000_000_000_000, places in 0..7) {
            let (arena, number) = (Arena::default(), digits as f64 / 10f64.powi(places));
            prop_assert_eq!(arena.write(|out| float(out, number)), arena.write(|out| any_float(out, number)));
            let whole = digits / 10i64.pow(2 * places as u32);
            prop_assert_eq!(arena.write(|out| int(out, whole)), Ok(&*whole.to_string()));
        }

        #[test]
        fn a_float_is_as_short_as_the_standard_library_makes_it_and_reads_back(number in prop::num::f64::ANY) {
            let (arena, standard) = (Arena::default(), format!("{number:e}"));
            let text = arena.write(|out| float(out, number)).unwrap();
            let digits = |text: &str| text.split('e').next().unwrap().replace(['-', '.'], "").trim_matches('0').len();
            if number.is_finite() {
                prop_assert_eq!((text.parse().map(f64::to_bits), digits(text)), (Ok(number.to_bits()), digits(&standard)));
            }
        }
    }
}
