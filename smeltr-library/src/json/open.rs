//! Opens trusted JSON text. Text that breaks the promise gives some value, and never a panic.

use jackfield_runtime_abi::document::{Kind, Node, unescaped};
use jackfield_runtime_abi::{Arena, ArenaFull, Context, Member, Value, View};

use crate::list::{self, List};

/// Opens one level of unopened JSON, and gives any other value as it is.
///
/// The children of an array or object stay unopened, so that they leave as they came, and a `null`
/// among them stays as a null. An integer that fits is an `Int`, and any other number a `Float`.
#[inline]
pub fn open<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<Value<'m>, ArenaFull> {
    let View::Json(text) = value.view() else { return Ok(value) };
    open_text(cx, text)
}

#[inline(never)]
fn open_text<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<Value<'m>, ArenaFull> {
    cx.charge(text.len());
    Ok(match text.as_bytes().first() {
        Some(b'"') => Value::str(unquote(cx.arena(), text)?),
        Some(b'[' | b'{') => open_container(cx, text)?,
        Some(b't') => Value::bool(true),
        Some(b'f') => Value::bool(false),
        _ => text.parse().map(Value::int).or_else(|_| text.parse().map(Value::float)).unwrap_or_default(),
    })
}

#[inline(never)]
fn open_container<'m>(cx: &Context<'m>, text: &'m str) -> Result<Value<'m>, ArenaFull> {
    let (arena, mut reader) = (cx.arena(), cx.inner_reader());
    reader.read(text.as_bytes());
    let document = &*reader.document();
    let nodes = document.within(document.root());
    let unopened =
        |node: &Node| if node.kind == Kind::Null { Value::NULL } else { Value::json(&text[node.span()]) };
    if document.root().kind == Kind::Array {
        return list::array(arena, nodes.iter().map(unopened));
    }
    let mut members = List::with_capacity(arena, nodes.len())?;
    for node in nodes {
        let key = &text[node.key()];
        let key = if node.has_escaped_key { unescaped(arena, key.as_bytes())? } else { key };
        members.push(Member { key, value: unopened(node) })?;
    }
    Ok(Value::object(members.finish()))
}

fn unquote<'m>(arena: &'m Arena, quoted: &'m str) -> Result<&'m str, ArenaFull> {
    let contents = quoted.get(1..quoted.len() - 1).unwrap_or_default();
    if contents.contains('\\') { unescaped(arena, contents.as_bytes()) } else { Ok(contents) }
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
