//! The run itself: its message, status and result.

use super::numbers::parse_number;
use crate::{Context, Fault};

pub fn status(cx: &mut Context<'_>) -> i64 {
    cx.status() as i64
}

pub fn subject<'m>(cx: &mut Context<'m>) -> &'m [u8] {
    cx.subject()
}

pub fn payload<'m>(cx: &mut Context<'m>) -> &'m [u8] {
    cx.payload()
}

#[inline]
pub fn payload_number(cx: &mut Context<'_>) -> Result<f64, Fault> {
    if let Some(number) = cx.cache.number.get() {
        return Ok(number);
    }
    let number = parse_number(cx, cx.payload())?;
    cx.cache.number.set(Some(number));
    Ok(number)
}

pub fn set_result<'m>(cx: &mut Context<'m>, text: &'m [u8]) {
    cx.result = Some(text);
}
