//! Values picked out of JSON documents by dotted path.

use crate::document::{Document, JsonPath, Kind, Node, checked_keys, unescaped};
use crate::number::{self, long};
use crate::{Context, Fault, Quoted, Status, Value};

/// With `SPELLS_NUMBERS`, a number is the text that it was written as.
#[inline(always)]
fn scalar<'m, const SPELLS_NUMBERS: bool>(
    cx: &mut Context<'m>,
    node: Option<&Node>,
    text: &'m [u8],
) -> Result<Value<'m>, Fault> {
    let Some(node) = node else { return Ok(Value::NULL) };
    if node.kind == Kind::PlainString {
        return Ok(Value::bytes(&text[node.contents()]));
    }
    Ok(match node.kind {
        Kind::Number | Kind::WideNumber if SPELLS_NUMBERS => Value::bytes(&text[node.span()]),
        Kind::Number | Kind::WideNumber => {
            let text = &text[node.span()];
            long::from_json(text).or_else(|| number::parse(text).map(Value::float)).unwrap_or(Value::NULL)
        }
        Kind::True | Kind::False => Value::bool(node.kind == Kind::True),
        Kind::EscapedString => {
            cx.charge(node.span().len());
            Value::bytes(unescaped(cx.arena(), &text[node.contents()])?.as_bytes())
        }
        _ => Value::NULL,
    })
}

#[inline(always)]
pub fn json_get<'m>(cx: &mut Context<'m>, path: &JsonPath, text: &'m [u8]) -> Value<'m> {
    get::<false, false>(cx, path, text)
}

#[inline(always)]
pub fn json_get_spelt<'m>(cx: &mut Context<'m>, path: &JsonPath, text: &'m [u8]) -> Value<'m> {
    get::<true, false>(cx, path, text)
}

#[inline(always)]
pub fn json_get_number<'m>(cx: &mut Context<'m>, path: &JsonPath, text: &'m [u8]) -> Value<'m> {
    get::<false, true>(cx, path, text)
}

/// A plain string or a short number, from a payload that has been read already, takes no further call.
#[inline(always)]
fn get<'m, const SPELLS_NUMBERS: bool, const READS_STRINGS: bool>(
    cx: &mut Context<'m>,
    path: &JsonPath,
    text: &'m [u8],
) -> Value<'m> {
    if let Some((kind, span)) = cx.known_value(path, text)
        && let Some(spelt) = text.get(span)
    {
        let digits = match (kind, spelt) {
            (Kind::PlainString, [_, contents @ .., _]) if READS_STRINGS => contents,
            (Kind::PlainString, [_, contents @ .., _]) => return Value::bytes(contents),
            (Kind::Number, _) if SPELLS_NUMBERS => return Value::bytes(spelt),
            (Kind::Number, _) => spelt,
            _ => b"",
        };
        match number::one_word_decimal(digits) {
            Some(number) => return Value::float(number),
            None if kind == Kind::PlainString => return Value::bytes(digits),
            None => {}
        }
    }
    get_any::<SPELLS_NUMBERS>(cx, path, text)
}

/// Being `extern "C"`, it cannot unwind, and so its caller needs no stack frame.
#[inline(never)]
#[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
extern "C" fn get_any<'m, const SPELLS_NUMBERS: bool>(
    cx: &mut Context<'m>,
    path: &JsonPath,
    text: &'m [u8],
) -> Value<'m> {
    let get = |cx: &mut Context<'m>| {
        let mut reader = cx.read_json(text);
        scalar::<SPELLS_NUMBERS>(cx, reader.find(path, text), text)
    };
    cx.catching(get).unwrap_or_default()
}

pub fn json_get_computed<'m>(cx: &mut Context<'m>, path: &[u8], text: &'m [u8]) -> Result<Value<'m>, Fault> {
    let keys = computed_keys(path)?;
    let found = cx.read_json(text).document().find(keys, text);
    scalar::<false>(cx, found.as_ref(), text)
}

fn computed_keys(path: &[u8]) -> Result<impl Iterator<Item = &[u8]>, Fault> {
    checked_keys(path).map_err(|why| {
        Fault::new(Status::BadValue, format_args!("{} is not a JSON path: {why}", Quoted(path)))
    })
}

pub fn json_value<'m>(cx: &mut Context<'m>, path: &[u8], text: &'m [u8]) -> Result<Value<'m>, Fault> {
    let not_json = || Fault::new(Status::BadValue, format_args!("{} is not JSON", Quoted(text)));
    let keys = (path != b".").then(|| computed_keys(path)).transpose()?.into_iter().flatten();
    let mut reader = cx.read_json(text);
    let document = reader.document();
    document.is_valid(text).then_some(()).ok_or_else(not_json)?;
    let Some(node) =
        document.find(keys, text).filter(|node| !matches!(node.kind, Kind::Null | Kind::NonFinite))
    else {
        return Ok(Value::NULL);
    };
    let (spelt, mut words) = (str::from_utf8(&text[node.span()]).map_err(|_| not_json())?, Vec::new());
    cx.charge(spelt.len());
    add_non_finite_words(document, &node, &mut words);
    if words.is_empty() {
        return Ok(Value::str(spelt));
    }
    let (start, mut copied) = (node.span().start, 0);
    Ok(Value::str(cx.arena().write(|out| {
        for word in words.iter().map(Node::span) {
            out.push_str(&spelt[copied..word.start - start]);
            out.push_str("null");
            copied = word.end - start;
        }
        out.push_str(&spelt[copied..]);
    })?))
}

fn add_non_finite_words(document: &Document, container: &Node, words: &mut Vec<Node>) {
    for node in document.within(container) {
        match node.kind {
            Kind::NonFinite => words.push(*node),
            Kind::Object | Kind::Array => add_non_finite_words(document, node, words),
            _ => {}
        }
    }
}

pub fn json_leaf<'m>(_: &mut Context<'m>, path: &'m [u8]) -> &'m [u8] {
    &path[memchr::memrchr(b'.', path).map_or(0, |dot| dot + 1)..]
}
