//! Doubles to and from text. Short decimals, which are most prices and readings, take exact shortcuts.

pub mod decimal;
mod format;
pub mod long;
mod parse;

pub use format::{Canonical, NumberBuffer, ShortNumber};
pub(crate) use parse::one_word_decimal;
pub use parse::{parse, parse_digits};

/// The double of a single's shortest digits, so that a stored 0.1 is not 0.10000000149.
pub fn widen(single: f32) -> f64 {
    parse(zmij::Buffer::new().format(single).as_bytes()).unwrap_or(single.into())
}

/// The powers of ten that a double holds exactly.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
    1e19, 1e20, 1e21, 1e22,
];
