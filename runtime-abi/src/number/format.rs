//! Number to text: the canonical form, and a fixed count of decimals.
//!
//! The canonical form is C's `%.15g`, or `%.16g` or `%.17g` where fewer digits would not read back
//! as the same double. Zero never has a sign.

use std::fmt;
use std::io::Write;

use super::POWERS_OF_TEN;

/// Room to format one number in.
#[derive(Default)]
pub struct NumberBuffer {
    short: [u8; 32],
    shortest: zmij::Buffer,
    /// Only a fixed format of a huge number, or of one close to a tie, needs this.
    long: Vec<u8>,
}

impl NumberBuffer {
    #[inline(always)]
    pub fn canonical(&mut self, number: f64) -> &[u8] {
        match in_four_places(number) {
            Some(digits) => self.short(ShortNumber { is_negative: number < 0.0, digits, least_decimals: 0 }),
            None => self.general(number),
        }
    }

    /// The same, unless the number is not finite.
    #[inline(always)]
    pub fn finite_text(&mut self, number: f64) -> Option<&str> {
        let text = match in_four_places(number) {
            Some(digits) => self.short(ShortNumber { is_negative: number < 0.0, digits, least_decimals: 0 }),
            None => self.general(Some(number).filter(|number| number.is_finite())?),
        };
        // SAFETY: it is digits, signs, a point and an `e`.
        Some(unsafe { str::from_utf8_unchecked(text) })
    }

    #[inline(always)]
    fn short(&mut self, number: ShortNumber) -> &[u8] {
        let room = self.short.first_chunk_mut().expect("it is longer");
        let length = number.spell(room);
        &room[..length]
    }

    #[inline(never)]
    fn general(&mut self, number: f64) -> &[u8] {
        if (1e-4..1e15).contains(&number.abs()) && has_even_gaps(number) {
            let text = self.shortest.format_finite(number).as_bytes();
            return text.strip_suffix(b".0").unwrap_or(text);
        }
        if !number.is_finite() {
            return not_finite(number);
        }
        let decimal = Digits::of(number.abs());
        let room = self.short.len();
        let mut out = &mut self.short[..];
        decimal.write(number < 0.0, &mut out).expect("17 digits, a sign and an exponent fit");
        let length = room - out.len();
        &self.short[..length]
    }

    /// As C's `%.Nf`: the exact binary value, rounded with ties to even.
    pub fn fixed(&mut self, number: f64, places: u8) -> &[u8] {
        if !number.is_finite() {
            return not_finite(number);
        }
        let places = usize::from(places);
        // Below 1e12 the product is off by less than 0.001, which matters only next to a tie.
        let scaled = POWERS_OF_TEN.get(places).map_or(f64::INFINITY, |scale| number.abs() * scale);
        let rounded = (scaled + 0.5) as i64;
        if scaled < 1e12 && (rounded as f64 - scaled).abs() < 0.499 {
            let (is_negative, digits) = (number < 0.0 && rounded > 0, rounded as u64);
            return match [10_000, 1000, 100, 10, 1].get(places).map(|scale| digits * scale) {
                Some(digits @ ..1_000_000_000_000) => {
                    self.short(ShortNumber { is_negative, digits, least_decimals: places })
                }
                _ => self.scaled(is_negative, digits, places),
            };
        }
        self.long.clear();
        _ = write!(self.long, "{number:.places$}");
        let is_zero = !self.long.iter().any(|byte| (b'1'..=b'9').contains(byte));
        &self.long[usize::from(is_zero && number.is_sign_negative())..]
    }

    /// The digits of `digits`, with a point before the last `places` of them.
    fn scaled(&mut self, is_negative: bool, mut digits: u64, places: usize) -> &[u8] {
        let mut start = self.short.len();
        let mut prepend = |byte| {
            start -= 1;
            self.short[start] = byte;
        };
        let mut written = 0;
        while digits > 0 || written <= places {
            prepend(b'0' + (digits % 10) as u8);
            (digits, written) = (digits / 10, written + 1);
            if written == places {
                prepend(b'.');
            }
        }
        if is_negative {
            prepend(b'-');
        }
        &self.short[start..]
    }
}

/// A number with up to eight digits and four decimals, which is spelt from a table.
#[derive(Clone, Copy)]
pub struct ShortNumber {
    is_negative: bool,
    /// Up to twelve, with the point before the last four.
    digits: u64,
    /// Zeros at the end are written only to make up so many, which is at most four.
    least_decimals: usize,
}

impl ShortNumber {
    /// With one decimal at least, and the sign of a zero.
    #[inline(always)]
    pub fn with_point(number: f64) -> Option<Self> {
        Some(Self {
            is_negative: number.is_sign_negative(),
            digits: in_four_places(number)?,
            least_decimals: 1,
        })
    }

    #[inline(always)]
    pub fn whole(number: i64) -> Option<Self> {
        let size = Some(number.unsigned_abs()).filter(|&size| size < 100_000_000)?;
        Some(Self { is_negative: number < 0, digits: size * 10_000, least_decimals: 0 })
    }

    /// Writes only ASCII, and says how much of it is the text.
    #[inline(always)]
    pub(crate) fn spell(self, room: &mut [u8; 16]) -> usize {
        let (whole, fraction) =
            ((self.digits / 10_000) as usize, &FOUR_DIGITS[(self.digits % 10_000) as usize]);
        let mut at = usize::from(self.is_negative);
        room[0] = b'-';
        let mut push = |four: &FourDigits, skipped: u8| {
            let text = u32::from_le_bytes(four.text) >> (skipped % 4 * 8);
            room[at..][..4].copy_from_slice(&text.to_le_bytes());
            at += 4 - usize::from(skipped % 4);
        };
        if let Some(only) = FOUR_DIGITS.get(whole) {
            push(only, only.leading_zeros);
        } else {
            let first = &FOUR_DIGITS[whole / 10_000];
            push(first, first.leading_zeros);
            push(&FOUR_DIGITS[whole % 10_000], 0);
        }
        room[at] = b'.';
        room[at + 1..][..4].copy_from_slice(&fraction.text);
        let least = self.least_decimals + usize::from(self.least_decimals > 0);
        at + least.max(usize::from(fraction.as_fraction % 8))
    }
}

/// The number's size in ten-thousandths, if it has up to eight digits and four decimals that read back exactly.
#[inline]
fn in_four_places(number: f64) -> Option<u64> {
    // Doubles this large are whole, so adding it rounds, and leaves the result in the low bits.
    const WHOLE: f64 = (1u64 << 52) as f64;
    let magnitude = number.abs();
    let scaled = magnitude * 1e4 + WHOLE;
    (magnitude < 1e8 && (scaled - WHOLE) / 1e4 == magnitude).then(|| scaled.to_bits() - WHOLE.to_bits())
}

#[derive(Clone, Copy)]
#[repr(align(8))]
struct FourDigits {
    text: [u8; 4],
    /// Those before the last digit.
    leading_zeros: u8,
    /// The length of a point and the digits up to the last that is not zero, or 0 if all are.
    as_fraction: u8,
}

/// A feed's numbers are much alike, so little of it is in use at a time.
static FOUR_DIGITS: [FourDigits; 10_000] = {
    let (mut table, mut number) =
        ([FourDigits { text: [b'0'; 4], leading_zeros: 3, as_fraction: 0 }; 10_000], 0);
    while number < table.len() {
        let (four, mut place) = (&mut table[number], 0);
        while place < 4 {
            let digit = (number / 10usize.pow(3 - place as u32) % 10) as u8;
            four.text[place as usize] += digit;
            if digit > 0 {
                four.leading_zeros = if four.as_fraction == 0 { place } else { four.leading_zeros };
                four.as_fraction = place + 2;
            }
            place += 1;
        }
        number += 1;
    }
    table
};

/// The shortest digits are C's too, except where the gaps between doubles are uneven or wide.
fn has_even_gaps(number: f64) -> bool {
    let is_power_of_two = number.to_bits() << 12 == 0;
    !is_power_of_two && !number.is_subnormal()
}

fn not_finite(number: f64) -> &'static [u8] {
    match number {
        f64::INFINITY => b"inf",
        f64::NEG_INFINITY => b"-inf",
        _ => b"nan",
    }
}

/// A positive number's significant digits, and the power of ten of the first.
struct Digits {
    digits: [u8; 24],
    count: usize,
    exponent: i32,
}

impl Digits {
    fn of(number: f64) -> Self {
        if has_even_gaps(number) {
            Self::read(zmij::Buffer::new().format_finite(number).as_bytes())
        } else {
            Self::by_trial(number)
        }
    }

    fn by_trial(number: f64) -> Self {
        let mut text = [0; 32];
        let mut print = |decimals: usize| {
            let mut out = &mut text[..];
            _ = write!(out, "{number:.decimals$e}");
            let length = 32 - out.len();
            (super::parse(&text[..length]) == Some(number)).then(|| Self::read(&text[..length]))
        };
        (14..=16).find_map(&mut print).expect("17 digits identify a double")
    }

    /// Reads `123.45` or `1.2e-7`.
    fn read(text: &[u8]) -> Self {
        let mut parts = text.split(|&byte| byte == b'e');
        let mantissa = parts.next().unwrap_or_default();
        let exponent = parts.next().and_then(super::parse).unwrap_or(0.0) as i32;
        let whole_digits = mantissa.iter().take_while(|&&byte| byte != b'.').count();
        let mut decimal = Self { digits: [b'0'; 24], count: 0, exponent: exponent + whole_digits as i32 - 1 };
        let mut kept = 0;
        for &digit in mantissa.iter().filter(|&&byte| byte != b'.') {
            if kept == 0 && digit == b'0' {
                decimal.exponent -= 1;
                continue;
            }
            decimal.digits[kept] = digit;
            kept += 1;
            if digit != b'0' {
                decimal.count = kept;
            }
        }
        decimal
    }

    fn write(&self, is_negative: bool, out: &mut &mut [u8]) -> std::io::Result<()> {
        let Self { digits, count, exponent } = *self;
        out.write_all(&b"-"[..usize::from(is_negative)])?;
        let is_scientific = exponent < -4 || exponent >= count.max(15) as i32;
        if !is_scientific && exponent < 0 {
            out.write_all(&b"0.000"[..(1 - exponent) as usize])?;
            return out.write_all(&digits[..count]);
        }
        let whole = if is_scientific { 1 } else { exponent as usize + 1 };
        out.write_all(&digits[..whole])?;
        if count > whole {
            out.write_all(b".")?;
            out.write_all(&digits[whole..count])?;
        }
        if is_scientific { write!(out, "e{exponent:+03}") } else { Ok(()) }
    }
}

/// The digits of a positive number's canonical text, and the power of ten of the last.
pub(super) fn significant_digits(number: f64) -> (u64, i32) {
    let Digits { digits, count, exponent } = Digits::of(number);
    let whole = digits[..count].iter().fold(0, |whole, digit| whole * 10 + u64::from(digit - b'0'));
    (whole, exponent + 1 - count as i32)
}

/// Displays a number in canonical form.
pub struct Canonical(pub f64);

impl fmt::Display for Canonical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", NumberBuffer::default().canonical(self.0).escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The definition, spelt with the standard library alone.
    fn percent_g(number: f64) -> String {
        let scientific = |precision: usize| format!("{:.*e}", precision - 1, number);
        let precision = (15..=17).find(|&precision| scientific(precision).parse() == Ok(number)).unwrap();
        let text = scientific(precision);
        let (mantissa, exponent) = text.split_once('e').unwrap();
        let exponent: i32 = exponent.parse().unwrap();
        let trim = |text: &str| match text.contains('.') {
            true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => text.to_owned(),
        };
        if exponent < -4 || exponent >= precision as i32 {
            format!("{}e{exponent:+03}", trim(mantissa))
        } else {
            trim(&format!("{:.*}", (precision as i32 - 1 - exponent) as usize, number))
        }
    }

    fn fixed(number: f64, places: u8) -> String {
        NumberBuffer::default().fixed(number, places).escape_ascii().to_string()
    }

    fn numbers() -> impl Strategy<Value = f64> {
        let short =
            (any::<i32>(), 0..9usize).prop_map(|(digits, places)| f64::from(digits) / POWERS_OF_TEN[places]);
        let power_of_two = (-1074..1024i32).prop_map(|power| 2f64.powf(power.into()));
        let any_size = (-1.0..1.0f64, -7..18).prop_map(|(digits, power)| digits * 10f64.powi(power));
        prop_oneof![short, power_of_two, any_size, -1e18..1e18, any::<u64>().prop_map(f64::from_bits)]
            .prop_filter("finite and not zero", |number| number.is_finite() && *number != 0.0)
    }

    #[test]
    fn every_four_digits_are_written_in_each_place() {
        for number in (0..10_000)
            .flat_map(|four| [1e-4, 1.0, 1e4].map(|scale| (f64::from(four) * scale * 1e4).round() / 1e4))
        {
            assert_eq!(Canonical(number).to_string(), number.to_string());
        }
    }

    #[test]
    fn zero_has_no_sign_and_the_rest_have_names() {
        let shown =
            [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, -f64::NAN].map(|n| Canonical(n).to_string());
        assert_eq!(shown, ["0", "0", "inf", "-inf", "nan"]);
        assert_eq!(
            [fixed(-0.04, 1), fixed(-0.0, 0), fixed(-0.5, 0), fixed(f64::NAN, 2)],
            ["0.0", "0", "0", "nan"]
        );
    }

    #[test]
    fn a_fixed_tie_goes_to_the_even_digit() {
        assert_eq!(
            [fixed(0.5, 0), fixed(1.5, 0), fixed(0.625, 2), fixed(-0.875, 2)],
            ["0", "2", "0.62", "-0.88"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(20_000))]

        #[test]
        fn canonical_matches_its_definition(number in numbers()) {
            prop_assert_eq!(Canonical(number).to_string(), percent_g(number));
        }

        #[test]
        fn fixed_matches_the_standard_library(number in numbers(), places in 0..=15u8) {
            let wanted = format!("{:.*}", usize::from(places), number);
            let is_zero = wanted.parse() == Ok(0.0);
            prop_assert_eq!(fixed(number, places), if is_zero { wanted.trim_start_matches('-') } else { &wanted });
        }
    }
}
