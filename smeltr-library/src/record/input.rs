//! What a program is given: the text of its input, and facts about the message.

use std::fmt;

use encoding_rs::{Encoding, UTF_8};
use jackfield_limits::HEADERS_READ;
use jackfield_runtime_abi::exception::Kind;
use jackfield_runtime_abi::{Context, Fault, Member, Source, Value, as_ascii, as_text};

use super::Exceptions;
use crate::list::List;
use crate::types::Type;
use crate::{convert, encoding, time, values};

/// How input bytes become text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    Named(&'static Encoding),
    Detected,
}

impl Default for Charset {
    fn default() -> Self {
        Self::Named(UTF_8)
    }
}

impl Charset {
    /// From a WHATWG label, or `auto`.
    pub fn named(label: &str) -> Option<Self> {
        if label.eq_ignore_ascii_case("auto") {
            Some(Self::Detected)
        } else {
            encoding::named(label).map(Self::Named)
        }
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::Named(encoding) = self { encoding.name() } else { "auto" })
    }
}

#[inline(always)]
pub fn decode<'m>(cx: &mut Context<'m>, charset: &Charset, input: &'m [u8]) -> Result<&'m str, Fault> {
    match as_ascii(input) {
        Some(text) if *charset == Charset::default() => Ok(text),
        _ => decode_any(cx, charset, input),
    }
}

#[inline(never)]
fn decode_any<'m>(cx: &mut Context<'m>, charset: &Charset, input: &'m [u8]) -> Result<&'m str, Fault> {
    let (encoding, is_guess) = match *charset {
        Charset::Named(encoding) => (encoding, false),
        Charset::Detected => encoding::detect(input),
    };
    if encoding == UTF_8
        && let Some(text) = as_text(input)
    {
        return Ok(text.strip_prefix('\u{feff}').unwrap_or(text));
    }
    if is_guess {
        cx.raise(Kind::GuessedEncoding, format_args!("the input was read as {}", encoding.name()));
    }
    let (text, has_replaced) = encoding::decode(cx.arena(), input, encoding)?;
    if has_replaced {
        cx.raise(Kind::InvalidUtf8, format_args!("bytes that are not {} became U+FFFD", encoding.name()));
    }
    Ok(text)
}

pub fn keep_unparsed<'m>(cx: &mut Context<'m>, rest: Value<'m>, text: &'m str) -> Result<Value<'m>, Fault> {
    if cx.exceptions().iter().any(|exception| exception.kind == Kind::Unparsable) {
        values::with_member(cx, rest, "_raw", Value::str(text))
    } else {
        Ok(rest)
    }
}

pub fn declare_field<'m>(
    cx: &mut Context<'m>,
    name: &str,
    ty: &Type,
    value: Value<'m>,
) -> Result<Value<'m>, Fault> {
    Ok(convert::to(cx, value, ty, None, Kind::UnparsableField)?.unwrap_or_else(|_| {
        convert::raise_for_field(cx, Kind::UnparsableField, name, value, ty);
        Value::NULL
    }))
}

fn lossy<'m>(cx: &Context<'m>, bytes: &'m [u8]) -> Result<&'m str, Fault> {
    str::from_utf8(bytes).or_else(|_| Ok(encoding::decode(cx.arena(), bytes, UTF_8)?.0))
}

pub fn subject_text<'m>(cx: &mut Context<'m>) -> Result<Option<&'m str>, Fault> {
    (cx.source().kind != Source::FILE).then(|| lossy(cx, cx.subject())).transpose()
}

pub fn key_text<'m>(cx: &mut Context<'m>, key: &'m [u8]) -> Result<Value<'m>, Fault> {
    lossy(cx, key).map(Value::str)
}

pub fn headers<'m>(cx: &mut Context<'m>) -> Result<Value<'m>, Fault> {
    let lines = lossy(cx, cx.headers())?.lines().skip(1).take(HEADERS_READ);
    let members = lines.filter_map(|line| line.split_once(':'));
    let members = members.map(|(key, value)| Member { key: key.trim(), value: Value::str(value.trim()) });
    let members = &*List::collect(cx.arena(), members)?;
    let is_first =
        |&(index, member): &(usize, &Member<'_>)| members[..index].iter().all(|held| held.key != member.key);
    let firsts = members.iter().enumerate().filter(is_first).map(|(_, &member)| member);
    Ok(Value::object(List::collect(cx.arena(), firsts)?))
}

pub fn source_kind<'m>(cx: &mut Context<'m>) -> &'m str {
    cx.source().kind
}

pub fn source_name<'m>(cx: &mut Context<'m>) -> Option<&'m str> {
    cx.source().name
}

pub fn now(cx: &mut Context<'_>) -> i64 {
    time::now(cx)
}
