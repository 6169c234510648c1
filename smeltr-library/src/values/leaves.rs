//! Between the two forms of an object that [`types`](crate::types) describes: packed, and as leaves.

use std::slice;

use jackfield_runtime_abi::{Arena, ArenaFull, Context, Fault, Member, Value};

use super::as_object;
use crate::list::List;
use crate::types::{ObjectType, Type};

/// Whether a packed object leaves out a known field of type `ty` that holds `value`.
#[inline]
pub fn is_left_out(value: Value<'_>, ty: &Type) -> bool {
    if let Type::Object(_) = ty { value.members().is_empty() } else { value.is_null() }
}

pub fn pack<'m>(cx: &mut Context<'m>, ty: &'m ObjectType, leaves: Value<'m>) -> Result<Value<'m>, Fault> {
    if leaves.items().iter().all(|leaf| leaf.is_null()) {
        return Ok(Value::NULL);
    }
    Ok(pack_next(cx.arena(), ty, &mut leaves.items().iter())?)
}

fn pack_next<'m>(
    arena: &'m Arena,
    object: &'m ObjectType,
    leaves: &mut slice::Iter<'_, Value<'m>>,
) -> Result<Value<'m>, ArenaFull> {
    let mut known = List::with_capacity(arena, object.fields.len())?;
    for (key, ty) in &object.fields {
        let value = match ty {
            Type::Object(inner) => pack_next(arena, inner, leaves)?,
            _ => leaves.next().copied().unwrap_or_default(),
        };
        if !is_left_out(value, ty) {
            known.push(Member { key, value })?;
        }
    }
    let rest = leaves.next().copied().unwrap_or_default().members();
    Ok(Value::object(match (&*known.finish(), rest) {
        (only, []) | ([], only) => only,
        (known, rest) => arena.join(known, rest)?,
    }))
}

pub fn unpack<'m>(cx: &mut Context<'m>, ty: &ObjectType, value: Value<'m>) -> Result<Value<'m>, Fault> {
    let mut leaves = List::with_capacity(cx.arena(), ty.leaf_count())?;
    unpack_onto(cx, ty, value, &mut leaves)?;
    Ok(Value::array(leaves.finish()))
}

fn unpack_onto<'m>(
    cx: &mut Context<'m>,
    object: &ObjectType,
    value: Value<'m>,
    leaves: &mut List<'m, Value<'m>>,
) -> Result<(), Fault> {
    let value = as_object(cx, value)?;
    // Known fields usually lead, in order, and then the rest is what follows them.
    let (mut rest, mut is_in_order) = (value.members(), true);
    for (name, ty) in &object.fields {
        let found = rest.iter().position(|member| member.key == name);
        let field = found.map_or(Value::NULL, |at| rest[at].value);
        if found == Some(0) {
            rest = &rest[1..];
        } else {
            cx.charge(size_of_val(rest));
            is_in_order &= found.is_none();
        }
        match ty {
            Type::Object(inner) => unpack_onto(cx, inner, field, leaves)?,
            _ => leaves.push(field)?,
        }
    }
    if !object.is_open {
        rest = &[];
    } else if !is_in_order {
        rest = List::collect(
            cx.arena(),
            rest.iter().copied().filter(|member| object.field(member.key).is_none()),
        )?;
    }
    Ok(leaves.push(if value.is_null() { value } else { Value::object(rest) })?)
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;
    use crate::testing::{object_type, shown, with_context};

    static OUTER: LazyLock<ObjectType> = LazyLock::new(|| {
        let inner = Type::Object(object_type(&[("x", Type::Variant)], false).into());
        object_type(&[("a", Type::Variant), ("inner", inner)], true)
    });

    #[test]
    fn an_object_goes_to_its_leaves_and_back() {
        with_context(|cx| {
            for (object, leaves, packed) in [
                (
                    r#"{"a":1,"inner":{"x":2},"z":3}"#,
                    r#"[1,2,{},{"z":3}]"#,
                    r#"{"a":1,"inner":{"x":2},"z":3}"#,
                ),
                (r#"{"z":null,"inner":{"y":2},"a":1}"#, r#"[1,null,{},{"z":null}]"#, r#"{"a":1,"z":null}"#),
                ("{}", "[null,null,null,{}]", "{}"),
                ("7", "[null,null,null,null]", "null"),
            ] {
                let unpacked = unpack(cx, &OUTER, Value::json(object)).unwrap();
                let repacked = pack(cx, &OUTER, unpacked).unwrap();
                assert_eq!((shown(cx, unpacked), shown(cx, repacked)), (leaves, packed));
            }
        });
    }
}
