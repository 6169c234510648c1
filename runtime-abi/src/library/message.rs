//! The run itself: its message, status and result.

use super::numbers::parse_number;
use crate::{Context, Fault, Question, Quoted, Status, number, subject};

pub fn status(cx: &mut Context<'_>) -> i64 {
    cx.status() as i64
}

pub fn subject<'m>(cx: &mut Context<'m>) -> &'m [u8] {
    cx.subject()
}

pub fn payload<'m>(cx: &mut Context<'m>) -> &'m [u8] {
    cx.payload()
}

pub fn envelope<'m>(cx: &mut Context<'m>) -> &'m [u8] {
    cx.cache().envelope()
}

#[inline]
pub fn payload_number(cx: &mut Context<'_>) -> f64 {
    if cx.payload_number.is_nan() { parse_payload(cx) } else { cx.payload_number }
}

#[inline(always)]
pub fn parse_payload(cx: &mut Context<'_>) -> f64 {
    let Some(number) = number::one_word_decimal(cx.payload()) else { return parse_any_payload(cx) };
    cx.payload_number = number;
    number
}

/// Being `extern "C"`, it cannot unwind. So its caller has nothing to do after the call, and needs no stack frame.
#[inline(never)]
extern "C" fn parse_any_payload(cx: &mut Context<'_>) -> f64 {
    cx.payload_number = cx.catching(|cx| parse_number(cx, cx.payload())).unwrap_or(f64::NAN);
    cx.payload_number
}

pub fn parse_boolean(_: &mut Context<'_>, text: &[u8]) -> Result<bool, Fault> {
    let is_any = |words: [&[u8]; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match (is_any([b"true", b"1", b"on"]), is_any([b"false", b"0", b"off"])) {
        (false, false) => {
            let message = format_args!("{} is not true, 1, on, false, 0 or off", Quoted(text));
            Err(Fault::new(Status::BadValue, message))
        }
        (is_true, _) => Ok(is_true),
    }
}

pub fn header<'m>(cx: &mut Context<'m>, name: &[u8]) -> Option<&'m [u8]> {
    cx.headers().split(|&byte| byte == b'\n').skip(1).find_map(|line| {
        let colon = memchr::memchr(b':', line)?;
        (line[..colon].trim_ascii() == name).then(|| line[colon + 1..].trim_ascii())
    })
}

pub fn reply_subject<'m>(cx: &mut Context<'m>) -> Result<Option<&'m [u8]>, Fault> {
    ask(cx, Question::ReplySubject)
}

pub fn last_value<'m>(cx: &mut Context<'m>, subject: &[u8]) -> Result<Option<&'m [u8]>, Fault> {
    if subject::has_wildcard(subject) {
        return Err(Fault::new(
            Status::BadSubject,
            format_args!("{} is a filter, not one subject", Quoted(subject)),
        ));
    }
    ask(cx, Question::LastValue(subject))
}

/// The answer is copied, since the host may change it while the rule still holds it.
fn ask<'m>(cx: &mut Context<'m>, question: Question<'_>) -> Result<Option<&'m [u8]>, Fault> {
    let arena = cx.arena();
    Ok(cx.host().answer(question).map(|answer| arena.copy(answer).map(|copy| &*copy)).transpose()?)
}

pub fn set_result<'m>(cx: &mut Context<'m>, text: &'m [u8]) {
    cx.set_result(text);
}
