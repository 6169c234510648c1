//! Maps. A record writes to them in place, and its writes are undone unless it commits.

use std::cell::RefMut;
use std::fmt;

use jackfield_limits::{MAP_BYTES, MAP_UNDO_BYTES};
use jackfield_runtime_abi::state::{Map, Object, Token};
use jackfield_runtime_abi::{Context, Fault, Member, Status, Value};

use super::encoding::{checked_size, decode, decode_from, encode, token_of};
use super::variables::show_text;
use crate::json;
use crate::types::Type;
use crate::values::is_left_out;

/// What finding a key costs the loop budget, as bytes of input.
const SEARCH_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapType {
    pub key: Type,
    pub value: Type,
}

impl MapType {
    /// The type of `{key, value}`.
    pub fn entry(&self) -> Type {
        Type::object(vec![("key".into(), self.key.clone()), ("value".into(), self.value.clone())], false)
    }
}

/// As it is written in source.
impl fmt::Display for MapType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Map<{}, {}>", self.key, self.value)
    }
}

#[inline(always)]
fn map<'m>(cx: &Context<'m>, object: i64) -> Result<RefMut<'m, Map>, Fault> {
    cx.state().object(object).map(|object| RefMut::map(object, Object::map))
}

/// None for null and NaN, which are never keys.
#[inline]
fn key_of<'k>(cx: &mut Context<'_>, key: Value<'k>) -> Option<Token<'k>> {
    let key = token_of(key);
    match key {
        Token::Nothing => return None,
        Token::Number(number) if number.is_nan() => return None,
        Token::Text(text) => cx.charge(SEARCH_BYTES + text.len()),
        _ => cx.charge(SEARCH_BYTES),
    }
    Some(key)
}

pub fn map_get<'m>(
    cx: &mut Context<'m>,
    object: i64,
    ty: &'m MapType,
    key: Value<'_>,
) -> Result<Value<'m>, Fault> {
    let map = map(cx, object)?;
    let tokens = key_of(cx, key).and_then(|key| map.get(key)).unwrap_or_default();
    cx.charge(tokens.len());
    Ok(decode(cx.arena(), tokens, &ty.value)?)
}

pub fn map_set(
    cx: &mut Context<'_>,
    object: i64,
    ty: &MapType,
    key: Value<'_>,
    value: Value<'_>,
) -> Result<(), Fault> {
    let (mut map, Some(key)) = (map(cx, object)?, key_of(cx, key)) else { return Ok(()) };
    if value.is_null() {
        map.remove(key);
    } else {
        cx.charge(checked_size(value, &ty.value)?);
        map.set(key, |held| encode(value, &ty.value, &mut |bytes| held.extend_from_slice(bytes)));
        if map.bytes() - map.undo_bytes() > MAP_BYTES {
            return Err(over_limit("a map", MAP_BYTES));
        }
    }
    if map.undo_bytes() > MAP_UNDO_BYTES {
        return Err(over_limit("what one record has overwritten in a map", MAP_UNDO_BYTES));
    }
    Ok(())
}

#[cold]
fn over_limit(what: &str, limit: usize) -> Fault {
    Fault::new(Status::Limit, format_args!("{what} is over the limit of {} MiB", limit >> 20))
}

pub fn map_length(cx: &mut Context<'_>, object: i64) -> Result<i64, Fault> {
    Ok(map(cx, object)?.len() as i64)
}

pub fn map_clear(cx: &mut Context<'_>, object: i64) -> Result<(), Fault> {
    map(cx, object).map(|mut map| map.clear())
}

#[inline(always)]
fn decode_entry<'m>(
    cx: &mut Context<'m>,
    ty: &'m MapType,
    (key, tokens): (Token<'_>, &[u8]),
) -> Result<[Value<'m>; 2], Fault> {
    cx.charge(SEARCH_BYTES + tokens.len() + if let Token::Text(text) = key { text.len() } else { 0 });
    Ok([decode_from(cx.arena(), key, &mut &[][..], &ty.key)?, decode(cx.arena(), tokens, &ty.value)?])
}

pub fn map_end<'m>(
    cx: &mut Context<'m>,
    object: i64,
    ty: &'m MapType,
    is_greatest: bool,
) -> Result<Value<'m>, Fault> {
    let map = map(cx, object)?;
    let Some(entry) = map.end(is_greatest) else { return Ok(Value::NULL) };
    let entry = decode_entry(cx, ty, entry)?;
    Ok(Value::array(cx.arena().copy(&entry)?))
}

pub fn map_entries<'m>(
    cx: &mut Context<'m>,
    object: i64,
    ty: &'m MapType,
    count: i64,
) -> Result<Value<'m>, Fault> {
    let map = map(cx, object)?;
    let mut entries = map.iter();
    let entries = std::iter::from_fn(|| if count < 0 { entries.next_back() } else { entries.next() });
    let items = cx.arena().filled(map.len().min(count.unsigned_abs() as usize), Value::NULL)?;
    for (item, entry) in items.iter_mut().zip(entries) {
        let [key, value] = decode_entry(cx, ty, entry)?;
        let members = [Member { key: "key", value: key }, Member { key: "value", value }];
        *item = Value::object(cx.arena().copy(&members[..2 - usize::from(is_left_out(value, &ty.value))])?);
    }
    Ok(Value::array(items))
}

pub fn map_commit(cx: &mut Context<'_>, object: i64) -> Result<(), Fault> {
    map(cx, object).map(|mut map| map.commit())
}

pub fn roll_back(cx: &mut Context<'_>) {
    cx.state().roll_back_maps();
}

pub fn show_map<'m>(cx: &mut Context<'m>, step: &str, object: i64, ty: &'m MapType) -> Result<(), Fault> {
    const SHOWN_ENTRIES: usize = 5;
    let map = map(cx, object)?;
    let mut shown = Vec::new();
    for entry in map.iter().take(SHOWN_ENTRIES) {
        let [key, value] = decode_entry(cx, ty, entry)?;
        shown.push(format!("{}: {}", json::to_json(cx, key)?, json::to_json(cx, value)?));
    }
    shown.extend((map.len() > SHOWN_ENTRIES).then(|| format!("and {} more", map.len() - SHOWN_ENTRIES)));
    show_text(cx, step, &format!("{{{}}}", shown.join(", ")));
    Ok(())
}
