//! Opens trusted JSON text. Text that breaks the promise gives some value, and never a panic.

use jackfield_runtime_abi::{Arena, ArenaFull, Context, Member, Value, View};
use memchr::{memchr, memchr2};

use crate::list::{self, List};

/// Opens one level of unopened JSON, and gives any other value as it is.
///
/// The children of an array or object stay unopened, so that they leave as they came, and a `null`
/// among them stays as a null. An integer that fits is an `Int`, and any other number a `Float`.
#[inline]
pub fn open<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<Value<'m>, ArenaFull> {
    let View::Json(text) = value.view() else { return Ok(value) };
    cx.charge(text.len());
    open_text(cx.arena(), text)
}

fn open_text<'m>(arena: &'m Arena, text: &'m str) -> Result<Value<'m>, ArenaFull> {
    Ok(match text.as_bytes().first() {
        Some(b'"') => Value::str(unquote(arena, text)?),
        Some(b'[') => list::array(arena, Parts(inside(text)).map(unopened))?,
        Some(b'{') => {
            let (mut parts, mut members) = (Parts(inside(text)), List::new(arena));
            while let (Some(key), Some(value)) = (parts.next(), parts.next()) {
                members.push(Member { key: unquote(arena, key)?, value: unopened(value) })?;
            }
            Value::object(members.finish())
        }
        Some(b't') => Value::bool(true),
        Some(b'f') => Value::bool(false),
        _ => text.parse().map(Value::int).or_else(|_| text.parse().map(Value::float)).unwrap_or_default(),
    })
}

fn unopened(text: &str) -> Value<'_> {
    if text == "null" { Value::NULL } else { Value::json(text) }
}

/// Without its quotes or brackets.
fn inside(text: &str) -> &str {
    text.get(1..text.len().saturating_sub(1)).unwrap_or_default()
}

/// The texts of an array's items, or of an object's keys and values by turns.
struct Parts<'m>(&'m str);

impl<'m> Iterator for Parts<'m> {
    type Item = &'m str;

    fn next(&mut self) -> Option<&'m str> {
        let bytes = self.0.as_bytes();
        let (mut end, mut depth) = (0, 0);
        while let Some(byte) = bytes.get(end) {
            match byte {
                b'"' => end = closing_quote(bytes, end),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                b',' | b':' if depth == 0 => break,
                _ => {}
            }
            end += 1;
        }
        let part = self.0.get(..end).filter(|part| !part.is_empty())?;
        self.0 = self.0.get(end + 1..).unwrap_or_default();
        Some(part)
    }
}

fn closing_quote(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    while let Some(distance) = bytes.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if bytes[at + distance] == b'"' {
            return at + distance;
        }
        at += distance + 2;
    }
    bytes.len()
}

fn unquote<'m>(arena: &'m Arena, quoted: &'m str) -> Result<&'m str, ArenaFull> {
    let mut rest = inside(quoted);
    if memchr(b'\\', rest.as_bytes()).is_none() {
        return Ok(rest);
    }
    arena.write(|out| {
        while let Some((plain, escape)) = rest.split_once('\\') {
            let (character, length) = unescape(escape);
            out.push_str(plain);
            out.push(character);
            rest = escape.get(length..).unwrap_or_default();
        }
        out.push_str(rest);
    })
}

/// The character for what follows a backslash, and how many bytes spell it.
fn unescape(escape: &str) -> (char, usize) {
    let character = match escape.chars().next().unwrap_or_default() {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'b' => '\u{8}',
        'f' => '\u{c}',
        'u' => {
            let unit = |at: usize| u16::from_str_radix(escape.get(at..at + 5)?.strip_prefix('u')?, 16).ok();
            let second = unit(6).filter(|_| escape.as_bytes()[5] == b'\\');
            return match char::decode_utf16(unit(0).into_iter().chain(second)).next() {
                Some(Ok(character)) => (character, character.len_utf16() * 6 - 1),
                _ => (char::REPLACEMENT_CHARACTER, 5),
            };
        }
        itself => itself,
    };
    (character, 1)
}

#[cfg(test)]
mod tests {
    use jackfield_runtime_abi::Tag;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, shown, with_context};

    #[test]
    fn opens_one_level_and_leaves_the_rest_as_it_came() {
        with_context(|cx| {
            let text = r#"{"a\"":[1,{"b":"],\\"}],"":null,"c":1.50,"d":{}}"#;
            let object = open(cx, Value::json(text)).unwrap();
            let parts: Vec<_> = object.members().iter().map(|each| (each.key, each.value.tag())).collect();
            assert_eq!(parts, [("a\"", Tag::Json), ("", Tag::Null), ("c", Tag::Json), ("d", Tag::Json)]);
            assert_eq!(shown(cx, object), text);
            assert_eq!(open(cx, object.members()[0].value).unwrap().items().len(), 2);
        });
    }

    #[test]
    fn opens_scalars() {
        with_context(|cx| {
            for (text, opened) in [
                ("-12", "Int(-12)"),
                ("1e2", "Float(100.0)"),
                ("9223372036854775808", "Float(9.223372036854776e18)"),
                ("false", "Bool(false)"),
                ("[]", "Array([])"),
                (r#""\u00e9\ud83d\ude00\ud83d!\/\n""#, "Str(\"é😀\u{fffd}!/\\n\")"),
            ] {
                assert_eq!(format!("{:?}", open(cx, Value::json(text)).unwrap()), opened);
            }
        });
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_written_string_opens_as_itself(text in r#"[a-z"\\\x00-\x20\x7fé😀]{0,40}"#) {
            with_context(|cx| {
                let written = shown(cx, Value::str(cx.arena().copy_str(&text).unwrap()));
                assert_eq!(written, serde_json::to_string(&text).unwrap());
                assert_eq!(unquote(cx.arena(), written), Ok(&*text));
            });
        }
    }
}
