//! Writes a record straight from its leaves, with the keys of its known fields quoted at load.

use std::{fmt, slice};

use jackfield_runtime_abi::{Context, Fault, Member, PreparedText, Value, View};

use super::undeclared::write_runs;
use super::write::Output;
use super::{Undeclared, write_string};
use crate::types::{ObjectType, Type};

/// How to write records of one type.
#[derive(Debug)]
pub struct RecordLayout {
    fields: Vec<Field>,
    leaf_count: usize,
}

#[derive(Debug)]
struct Field {
    name: Box<str>,
    /// `"name":`, without a comma before it and with one.
    prefixes: [PreparedText; 2],
    /// Whether it is written if it is at the root.
    is_shown: bool,
    /// For a field that is itself an object.
    layout: Option<Box<RecordLayout>>,
}

impl RecordLayout {
    pub fn new(record: &ObjectType) -> Self {
        let fields = record.fields.iter().map(|(name, ty)| {
            let mut prefix = String::from(",");
            write_string(&mut prefix, name);
            prefix.push(':');
            let layout = if let Type::Object(object) = ty { Some(Box::new(Self::new(object))) } else { None };
            Field {
                name: name.as_str().into(),
                prefixes: [&prefix[1..], &prefix].map(PreparedText::new),
                is_shown: is_shown(name),
                layout,
            }
        });
        Self { fields: fields.collect(), leaf_count: record.leaf_count() }
    }

    /// Writes each known field that `is_wanted`, and says whether there were any.
    #[inline(always)]
    fn fields(
        &self,
        output: &mut Output<'_, '_>,
        leaves: &mut slice::Iter<'_, Value<'_>>,
        is_wanted: impl Fn(&Field) -> bool,
    ) -> bool {
        let mut has_any = false;
        for field @ Field { prefixes, layout, .. } in &self.fields {
            if !is_wanted(field) {
                leaves.nth(layout.as_ref().map_or(0, |layout| layout.leaf_count - 1));
                continue;
            }
            let (start, prefix) = (output.out.position(), &prefixes[usize::from(has_any)]);
            if let Some(layout) = layout {
                output.out.push_prepared(prefix);
                has_any |= layout.nested(output, leaves, start);
            } else if let Some(&value) = leaves.next().filter(|value| !value.is_null()) {
                output.out.push_prepared(prefix);
                has_any |= output.field_value(start, value);
            }
        }
        has_any
    }

    /// Writes a typed object, or takes back its key, written from `start` on, if it has no field left.
    fn nested(
        &self,
        output: &mut Output<'_, '_>,
        leaves: &mut slice::Iter<'_, Value<'_>>,
        start: usize,
    ) -> bool {
        output.out.push('{');
        let has_any = self.fields(output, leaves, |_| true);
        let has_any = write_rest(output, has_any, leaves.next(), |_| true);
        if has_any {
            output.out.push('}')
        } else {
            output.out.rewind(start)
        }
        has_any
    }
}

impl fmt::Display for RecordLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "record layout of {} leaves", self.leaf_count)
    }
}

/// Says whether the object now has any member, as it does if they `follow` one.
#[inline(always)]
fn write_rest(
    output: &mut Output<'_, '_>,
    mut follows: bool,
    rest: Option<&Value<'_>>,
    is_wanted: impl Fn(&str) -> bool,
) -> bool {
    for member in rest.map_or(&[][..], |rest| rest.members()).iter().filter(|member| is_wanted(member.key)) {
        follows |= output.member(follows, member);
    }
    follows
}

fn is_shown(key: &str) -> bool {
    !key.starts_with("__")
}

/// A record as JSON: its known fields, then its other keys, without the root's `__` fields.
/// `extra` is a key and its JSON text, written last in place of any such field.
#[inline(never)]
pub fn write_record<'m>(
    cx: &mut Context<'m>,
    layout: &RecordLayout,
    leaves: Value<'m>,
    extra: Option<(&str, &str)>,
) -> Result<&'m str, Fault> {
    Output::collect(cx.arena(), |output| {
        output.out.push('{');
        let is_wanted = |key: &str| is_shown(key) && extra.is_none_or(|(replaced, _)| key != replaced);
        let leaves = &mut leaves.items().iter();
        let has_any = layout.fields(output, leaves, |field| is_wanted(&field.name));
        let has_any = write_rest(output, has_any, leaves.next(), is_wanted);
        if let Some((key, text)) = extra {
            output.member(has_any, &Member { key, value: Value::json(text) });
        }
        output.out.push('}');
    })
}

/// The same for a record whose last leaf is the rest as the parse of the input gave it.
#[inline(always)]
pub fn write_input_record<'m>(
    cx: &mut Context<'m>,
    layout: &RecordLayout,
    leaves: Value<'m>,
    undeclared: &Undeclared,
) -> Result<&'m str, Fault> {
    let Some(View::Json(text)) = leaves.items().last().map(|rest| rest.view()) else {
        return write_without_removed(cx, layout, leaves, undeclared);
    };
    undeclared.with_members(cx, text, |cx, members, notes| {
        Output::collect(cx.arena(), |output| {
            output.out.push('{');
            let has_any = layout.fields(output, &mut leaves.items().iter(), |field| field.is_shown);
            write_runs(output.out, has_any, members, notes, text);
            output.out.push('}');
        })
    })
}

#[inline(never)]
fn write_without_removed<'m>(
    cx: &mut Context<'m>,
    layout: &RecordLayout,
    leaves: Value<'m>,
    undeclared: &Undeclared,
) -> Result<&'m str, Fault> {
    Output::collect(cx.arena(), |output| {
        output.out.push('{');
        let leaves = &mut leaves.items().iter();
        let has_any = layout.fields(output, leaves, |field| field.is_shown);
        write_rest(output, has_any, leaves.next(), |key| is_shown(key) && !undeclared.is_removed(key));
        output.out.push('}');
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{object_type, with_context};
    use crate::{json, list};

    #[test]
    fn writes_what_is_left_of_known_fields_and_then_the_rest() {
        let inner = Type::Object(object_type(&[("__n", Type::Float)], true).into());
        let fields = [
            ("none", Type::Int),
            ("__hidden", inner.clone()),
            ("lost", inner.clone()),
            ("k\"", inner),
            ("z", Type::Int),
        ];
        let layout = RecordLayout::new(&object_type(&fields, true));
        with_context(|cx| {
            let rest = json::open(cx, Value::json(r#"{"a":null,"__b":1,"c":{}}"#)).unwrap();
            let [null, nan, one] = [Value::NULL, Value::float(f64::NAN), Value::float(1.0)];
            let leaves =
                list::array(cx.arena(), [null, one, rest, nan, null, one, rest, Value::int(2), rest])
                    .unwrap();
            assert_eq!(
                write_record(cx, &layout, leaves, None).unwrap(),
                r#"{"k\"":{"__n":1.0,"a":null,"__b":1,"c":{}},"z":2,"a":null,"c":{}}"#
            );
            assert_eq!(
                write_record(cx, &layout, leaves, Some(("k\"", "[]"))).unwrap(),
                r#"{"z":2,"a":null,"c":{},"k\"":[]}"#
            );
        });
    }
}
