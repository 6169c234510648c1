//! Byte strings and subjects.

use super::numbers::not_a;
use crate::{Context, Fault};

pub fn concat<'m>(cx: &mut Context<'m>, left: &'m [u8], right: &'m [u8]) -> Result<&'m [u8], Fault> {
    Ok(cx.arena().join_bytes(left, right)?)
}

pub fn bytes_equal(cx: &mut Context<'_>, left: &[u8], right: &[u8]) -> bool {
    cx.charge(left.len().min(right.len()));
    left == right
}

pub fn starts_with(_: &mut Context<'_>, text: &[u8], prefix: &[u8]) -> bool {
    text.starts_with(prefix)
}

pub fn ends_with(_: &mut Context<'_>, text: &[u8], suffix: &[u8]) -> bool {
    text.ends_with(suffix)
}

pub fn contains_text(cx: &mut Context<'_>, text: &[u8], part: &[u8]) -> bool {
    cx.charge(text.len() + part.len());
    memchr::memmem::find(text, part).is_some()
}

pub fn token<'m>(cx: &mut Context<'m>, index: f64, subject: &'m [u8]) -> Result<Option<&'m [u8]>, Fault> {
    if index.fract() != 0.0 {
        return Err(not_a(index, "a token's position, which is a whole number"));
    }
    cx.charge(subject.len());
    Ok(subject.split(|&byte| byte == b'.').nth(index as usize).filter(|_| index >= 0.0))
}
