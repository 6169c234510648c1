//! Splits and decodes URLs. Nothing is normalised.

use fluent_uri::UriRef;
use jackfield_runtime_abi::{Arena, ArenaFull, Context, Fault, Value};
use memchr::memchr2;

use super::{closed, packed};
use crate::builtins::or_refuse;
use crate::convert::is_blank;
use crate::list::List;
use crate::types::Type;

const FIELDS: [&str; 10] = [
    "domain",
    "fragment",
    "path",
    "extension",
    "port",
    "query",
    "scheme",
    "user_info",
    "username",
    "password",
];
/// A URL with one of these is split even if it breaks RFC 3986.
const LENIENT_SCHEMES: [&str; 5] = ["http", "https", "ftp", "file", "jar"];

pub fn result_type() -> Type {
    closed(FIELDS, |name| if name == "port" { Type::Int } else { Type::Str })
}

pub fn url_decode<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<&'m str, Fault> {
    cx.charge(text.len());
    Ok(decode(cx.arena(), text, b' ')?)
}

/// Reads `%XX` as a byte, and `+` as `plus`.
fn decode<'m>(arena: &'m Arena, text: &'m str, plus: u8) -> Result<&'m str, ArenaFull> {
    let mut rest = text.as_bytes();
    if memchr2(b'%', b'+', rest).is_none() {
        return Ok(text);
    }
    let hex = |digit: Option<&u8>| char::from(*digit?).to_digit(16);
    let mut bytes = List::with_capacity(arena, text.len())?;
    while let [first, after @ ..] = rest {
        rest = after;
        bytes.push(match first {
            b'+' => plus,
            b'%' if let (Some(high), Some(low)) = (hex(after.first()), hex(after.get(1))) => {
                rest = &after[2..];
                (high << 4 | low) as u8
            }
            _ => *first,
        })?;
    }
    arena.write(|out| {
        for chunk in bytes.finish().utf8_chunks() {
            out.push_str(chunk.valid());
            out.push_str(if chunk.invalid().is_empty() { "" } else { "\u{fffd}" });
        }
    })
}

/// A URL's components, as written.
#[derive(Default)]
struct Parts<'m> {
    scheme: Option<&'m str>,
    user_info: Option<&'m str>,
    host: &'m str,
    port: Option<u32>,
    path: &'m str,
    query: Option<&'m str>,
    fragment: Option<&'m str>,
}

/// The text before the first `mark`, and the text after it if there is one.
fn cut(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// Splits at the delimiters of RFC 3986, checking nothing but the port.
fn split(text: &str) -> Option<Parts<'_>> {
    let (text, fragment) = cut(text, '#');
    let (text, query) = cut(text, '?');
    let (scheme, path) = match cut(text, ':') {
        (scheme, Some(rest)) if !scheme.contains('/') => (Some(scheme), rest),
        _ => (None, text),
    };
    let parts = Parts { scheme, path, query, fragment, ..Parts::default() };
    let Some(rest) = path.strip_prefix("//") else { return Some(parts) };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (user_info, server) =
        authority.rsplit_once('@').map_or((None, authority), |(user, server)| (Some(user), server));
    let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
    let port = if port.is_empty() { None } else { Some(port.parse().ok()?) };
    Some(Parts { user_info, host, port, path, ..parts })
}

pub fn parse_url<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<Value<'m>, Fault> {
    let is_valid = !is_blank(text) && UriRef::parse(text).is_ok();
    let is_lenient = |scheme: &str| LENIENT_SCHEMES.iter().any(|each| each.eq_ignore_ascii_case(scheme));
    let parts = split(text).filter(|parts| is_valid || parts.scheme.is_some_and(is_lenient));
    let Some(parts) = or_refuse(cx, parts, text, "a URL") else { return Ok(Value::NULL) };

    let arena = cx.arena();
    let decoded = |part: Option<&'m str>| match part {
        Some(part) if is_valid => decode(arena, part, b'+').map(Some),
        _ => Ok(part),
    };
    let present = |part: &'m str| (!part.is_empty()).then_some(part);
    let (path, user_info) = (decoded(present(parts.path))?, decoded(parts.user_info)?);
    let extension =
        path.and_then(|path| path.rsplit('/').next()?.rsplit_once('.')).map(|(_, extension)| extension);
    let (username, password) = user_info.map(|user_info| cut(user_info, ':')).unzip();
    let values = [
        present(parts.host).map(Value::str),
        decoded(parts.fragment)?.map(Value::str),
        path.map(Value::str),
        extension.map(Value::str),
        parts.port.map(|port| Value::int(port.into())),
        decoded(parts.query)?.map(Value::str),
        parts.scheme.map(Value::str),
        user_info.map(Value::str),
        username.map(Value::str),
        password.flatten().map(Value::str),
    ];
    Ok(packed(arena, FIELDS, values)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{raised, shown, with_context};

    #[test]
    fn decodes_only_a_url_that_is_valid() {
        with_context(|cx| {
            for (url, parts, exceptions) in [
                (
                    "ftp://a%20b:c:d@[::1]:21/v1.2/x?p+%71#%3F",
                    r#"{"domain":"[::1]","fragment":"?","path":"/v1.2/x","port":21,"query":"p+q","scheme":"ftp","user_info":"a b:c:d","username":"a b","password":"c:d"}"#,
                    0,
                ),
                (
                    "HTTP://[::1]/a b%20.tar.gz",
                    r#"{"domain":"[::1]","path":"/a b%20.tar.gz","extension":"gz","scheme":"HTTP"}"#,
                    0,
                ),
                ("file:///a:b", r#"{"path":"/a:b","scheme":"file"}"#, 0),
                ("//host:", r#"{"domain":"host"}"#, 0),
                ("ws://host/a b", "null", 1),
                ("http://host:port/", "null", 1),
                ("", "null", 0),
            ] {
                let parsed = parse_url(cx, url).unwrap();
                assert_eq!((shown(cx, parsed), raised(cx).len()), (parts, exceptions), "{url}");
            }
        });
    }

    #[test]
    fn every_text_decodes() {
        with_context(|cx| assert_eq!(url_decode(cx, "%ff%2B%+1%é%4"), Ok("\u{fffd}+% 1%é%4")));
    }
}
