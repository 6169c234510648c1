//! Reads and edits of values whose shape is known only at run time. No result repeats a key.

use jackfield_runtime_abi::{Arena, ArenaFull, Context, Fault, Member, Tag, Value};

use crate::json;
use crate::list::{self, List};

pub fn as_object<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<Value<'m>, Fault> {
    let opened = json::open(cx, value)?;
    Ok(if opened.tag() == Tag::Object { opened } else { Value::NULL })
}

/// The members of `value`, and the place of `key` among them.
#[inline]
fn search<'m>(
    cx: &mut Context<'m>,
    value: Value<'m>,
    key: &str,
) -> Result<(&'m [Member<'m>], Option<usize>), Fault> {
    let members = json::open(cx, value)?.members();
    cx.charge(members.len() * (key.len() + 1));
    Ok((members, members.iter().position(|member| member.key == key)))
}

pub fn member<'m>(cx: &mut Context<'m>, value: Value<'m>, key: &str) -> Result<Value<'m>, Fault> {
    let (members, found) = search(cx, value, key)?;
    Ok(found.map_or(Value::NULL, |at| members[at].value))
}

pub fn element<'m>(cx: &mut Context<'m>, value: Value<'m>, index: i64) -> Result<Value<'m>, Fault> {
    let items = json::open(cx, value)?.items();
    Ok(list::position(index, items.len()).map_or(Value::NULL, |at| items[at]))
}

pub fn without<'m>(cx: &mut Context<'m>, value: Value<'m>, key: &str) -> Result<Value<'m>, Fault> {
    match search(cx, value, key)? {
        (members, Some(at)) => Ok(Value::object(removed(cx.arena(), members, at)?)),
        _ => Ok(value),
    }
}

fn removed<'m>(
    arena: &'m Arena,
    members: &'m [Member<'m>],
    at: usize,
) -> Result<&'m [Member<'m>], ArenaFull> {
    match (&members[..at], &members[at + 1..]) {
        (only, []) | ([], only) => Ok(only),
        (before, after) => arena.join(before, after),
    }
}

pub fn with_member<'m>(
    cx: &mut Context<'m>,
    object: Value<'m>,
    key: &'m str,
    value: Value<'m>,
) -> Result<Value<'m>, Fault> {
    let (members, found) = search(cx, object, key)?;
    Ok(Value::object(match found {
        None if value.is_null() => members,
        None => cx.arena().join(members, &[Member { key, value }])?,
        Some(at) if value.is_null() => removed(cx.arena(), members, at)?,
        Some(at) => {
            let members = cx.arena().copy(members)?;
            members[at].value = value;
            members
        }
    }))
}

pub fn merge<'m>(cx: &mut Context<'m>, left: Value<'m>, right: Value<'m>) -> Result<Value<'m>, Fault> {
    let (left, right) = (as_object(cx, left)?, as_object(cx, right)?);
    let (under, over) = (left.members(), right.members());
    if over.is_empty() {
        return Ok(if left.is_null() { right } else { left });
    }
    let mut members = List::with_capacity(cx.arena(), under.len() + over.len())?;
    members.extend(under.iter().chain(over.iter().filter(|member| !member.value.is_null())).copied())?;
    let members = members.finish();
    Ok(Value::object(if under.is_empty() { members } else { last_wins(cx, members)? }))
}

/// Each key once, in its first place and with its last value.
pub fn last_wins<'m>(
    cx: &mut Context<'m>,
    members: &'m mut [Member<'m>],
) -> Result<&'m [Member<'m>], ArenaFull> {
    /// Up to this many members, comparing each with those before it is quicker than sorting.
    const FEW: usize = 32;
    cx.charge(size_of_val(members));
    let mut kept = 0;
    if members.len() <= FEW {
        for at in 0..members.len() {
            let first = members[..kept].iter().position(|member| member.key == members[at].key);
            members[first.unwrap_or(kept)] = members[at];
            kept += usize::from(first.is_none());
        }
        return Ok(&members[..kept]);
    }
    let order = List::collect(cx.arena(), 0..members.len())?;
    order.sort_unstable_by_key(|&at| (members[at].key, at));
    let winners = cx.arena().filled(members.len(), None)?;
    for places in order.chunk_by(|&one, &other| members[one].key == members[other].key) {
        winners[places[0]] = places.last().copied();
    }
    // A winner never lies before its key's first place, so none is overwritten before it is read.
    for &winner in winners.iter().flatten() {
        members[kept] = members[winner];
        kept += 1;
    }
    Ok(&members[..kept])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, shown, with_context};

    #[test]
    fn reads_and_edits_unopened_json() {
        with_context(|cx| {
            let (object, array) = (Value::json(r#"{"a":1,"b":null,"c":3}"#), Value::json("[1,2]"));
            for (result, text) in [
                (member(cx, object, "c"), "3"),
                (member(cx, array, "c"), "null"),
                (element(cx, array, -2), "1"),
                (element(cx, array, i64::MIN), "null"),
                (without(cx, object, "b"), r#"{"a":1,"c":3}"#),
                (without(cx, array, "b"), "[1,2]"),
                (with_member(cx, object, "a", array), r#"{"a":[1,2],"b":null,"c":3}"#),
                (with_member(cx, object, "a", Value::NULL), r#"{"b":null,"c":3}"#),
                (with_member(cx, array, "a", Value::int(1)), r#"{"a":1}"#),
                (merge(cx, Value::json(r#"{"c":0,"b":2}"#), object), r#"{"c":3,"b":2,"a":1}"#),
                (merge(cx, Value::NULL, array), "null"),
            ] {
                assert_eq!(shown(cx, result.unwrap()), text);
            }
        });
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn repeated_keys_end_as_in_an_ordered_map(keys in prop::collection::vec("[a-e]{1,2}", 0..80)) {
            let expected: serde_json::Map<_, _> = keys.iter().cloned().zip((0..).map(|at: i64| at.into())).collect();
            with_context(|cx| {
                let arena = cx.arena();
                let members =
                    keys.iter().zip(0..).map(|(key, at)| Member { key: arena.copy_str(key).unwrap(), value: Value::int(at) });
                let object = Value::object(last_wins(cx, List::collect(arena, members).unwrap()).unwrap());
                assert_eq!(shown(cx, object), serde_json::to_string(&expected).unwrap());
            });
        }
    }
}
