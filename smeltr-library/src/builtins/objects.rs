//! Between objects and arrays of their parts.

use jackfield_runtime_abi::abi::Any;
use jackfield_runtime_abi::{Context, Fault, Member, Value, View};

use super::Output;
use crate::list::{self, List};
use crate::types::Type;
use crate::values;

family! {
    /// Keys come in the order that the object is written in, and those that hold null are left out.
    "Objects";

    /// The object's keys.
    keys(object) {
        (OBJECT) -> STRS = call!(keys(object: Any) -> Any, Pure);
    } [
        "keys({bid: 4, last: null, ask: 5})" => r#"["bid","ask"]"#,
    ]

    /// A `key` and a `value` for each field. The fields of a closed object must all have one type. The values of an
    /// open object are variants.
    entries(object) {
        (OBJECT) -> { Output::Computed("array<{key: str, value: T}>", entries_type) } =
            call!(entries(object: Any) -> Any, Pure);
    } [
        "entries({bid: 4, ask: 5})" => r#"[{"key":"bid","value":4},{"key":"ask","value":5}]"#,
    ]

    /// An open object from items that each have a `key` and a `value`. The last value for a key wins, and an item
    /// without a key is skipped.
    fromEntries(entries) {
        (ARRAY) -> { Output::Computed("{...}", from_entries_type) } = call!(from_entries(entries: Any) -> Any, Pure);
    } [
        r#"fromEntries(["bid", "ask"].map(side => ({key: side, value: 0})))"# => r#"{"bid":0,"ask":0}"#,
    ]

    /// The object, less the keys named.
    omit(object, keys) {
        (OBJECT; STR) -> { Output::Described("object") } = inline!(Omit);
    } [
        r#"omit({user: "kim", token: "x1"}, "token")"# => r#"{"user":"kim"}"#,
    ]
}

fn entries_type(arguments: &[Type]) -> Result<Type, String> {
    let mut value = &Type::Variant;
    if let [Type::Object(object)] = arguments
        && !object.is_open
    {
        let mut fields = object.fields.iter().filter(|(_, ty)| *ty != Type::Null);
        if let Some((first, first_type)) = fields.next() {
            if let Some((other, other_type)) = fields.find(|(_, ty)| ty != first_type) {
                return Err(format!(
                    "`entries` needs values of one type, but `{first}` is `{first_type}` and `{other}` is \
                     `{other_type}`; convert one of them with `as`"
                ));
            }
            value = first_type;
        }
    }
    let fields = vec![("key".to_owned(), Type::Str), ("value".to_owned(), value.clone())];
    Ok(Type::array_of(Type::object(fields, false)))
}

fn from_entries_type(arguments: &[Type]) -> Result<Type, String> {
    let item = Output::ItemOfFirst.of(arguments)?;
    let fits = match &item {
        Type::Object(entry) => {
            matches!(entry.field("key"), Some(Type::Str | Type::Null))
                && (entry.is_open || entry.field("value").is_some())
        }
        other => *other == Type::Null,
    };
    if !fits {
        return Err(format!("`fromEntries` needs items of the form `{{key: str, value: T}}`, not `{item}`"));
    }
    Ok(Type::object(Vec::new(), true))
}

fn held<'m>(cx: &mut Context<'m>, members: &'m [Member<'m>]) -> impl Iterator<Item = Member<'m>> + use<'m> {
    cx.charge(size_of_val(members));
    members.iter().copied().filter(|member| !member.value.is_null())
}

fn keys<'m>(cx: &mut Context<'m>, object: Value<'m>) -> Result<Value<'m>, Fault> {
    Ok(list::array(cx.arena(), held(cx, object.members()).map(|member| Value::str(member.key)))?)
}

fn entries<'m>(cx: &mut Context<'m>, object: Value<'m>) -> Result<Value<'m>, Fault> {
    let mut entries = List::with_capacity(cx.arena(), object.members().len())?;
    for Member { key, value } in held(cx, object.members()) {
        let entry = [Member { key: "key", value: Value::str(key) }, Member { key: "value", value }];
        entries.push(Value::object(cx.arena().copy(&entry)?))?;
    }
    Ok(Value::array(entries.finish()))
}

fn from_entries<'m>(cx: &mut Context<'m>, entries: Value<'m>) -> Result<Value<'m>, Fault> {
    let mut members = List::with_capacity(cx.arena(), entries.items().len())?;
    for &entry in entries.items() {
        if let View::Str(key) = values::member(cx, entry, "key")?.view() {
            members.push(Member { key, value: values::member(cx, entry, "value")? })?;
        }
    }
    let members = values::last_wins(cx, members.finish())?;
    Ok(Value::object(List::collect(cx.arena(), held(cx, members))?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{object_type, shown, with_context};

    #[test]
    fn a_null_value_removes_its_key_and_a_null_key_is_skipped() {
        with_context(|cx| {
            let object = values::as_object(cx, Value::json(r#"{"a":1,"n":null,"b":2}"#)).unwrap();
            let pairs = entries(cx, object).unwrap().items();
            let (only_key, only_value) = pairs[0].members().split_at(1);
            let more = [Value::object(only_key), Value::object(only_value), Value::NULL];
            let rebuilt = from_entries(cx, cx.arena().join_array(pairs, &more).unwrap()).unwrap();
            assert_eq!((pairs.len(), shown(cx, rebuilt)), (2, r#"{"b":2}"#));
        });
    }

    #[test]
    fn only_a_closed_object_needs_values_of_one_type() {
        let mixed =
            |is_open| [Type::Object(object_type(&[("a", Type::Int), ("b", Type::Str)], is_open).into())];
        assert!(entries_type(&mixed(false)).unwrap_err().contains("`b` is `str`"));
        let entries = entries_type(&mixed(true)).unwrap();
        assert_eq!(entries.to_string(), "array<{key: str, value: variant}>");
        assert_eq!(from_entries_type(&[entries]).unwrap().to_string(), "{...}");
        assert!(from_entries_type(&[Type::array_of(Type::Str)]).is_err());
    }
}
