//! Writes values as compact JSON, in bounded stack and time however they nest or share their parts.

use jackfield_limits::{ARENA_BYTES, WRITTEN_DEPTH};
use jackfield_runtime_abi::json_string::{needs_escapes, write_string};
use jackfield_runtime_abi::number::ShortNumber;
use jackfield_runtime_abi::{Arena, Context, Fault, Member, Status, Value, View, Writer};

use crate::spell;

/// A packed value as JSON. One nested beyond [`WRITTEN_DEPTH`] is a fault, as a full arena is.
pub fn to_json<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<&'m str, Fault> {
    if let View::Json(text) = value.view() {
        return Ok(text);
    }
    let text = Output::collect(cx.arena(), |output| output.value(value))?;
    cx.charge(text.len());
    Ok(text)
}

/// JSON under construction.
pub(super) struct Output<'o, 'a> {
    pub out: &'o mut Writer<'a>,
    depth: usize,
    /// Fields left out, which take time and no room.
    omitted: usize,
    is_past_limit: bool,
}

impl Output<'_, '_> {
    #[inline(always)]
    pub fn collect(arena: &Arena, write: impl FnOnce(&mut Output<'_, '_>)) -> Result<&str, Fault> {
        let mut is_past_limit = false;
        let text = arena.write(|out| {
            let mut output = Output { out, depth: 0, omitted: 0, is_past_limit: false };
            write(&mut output);
            is_past_limit = output.is_past_limit;
        })?;
        if is_past_limit {
            let message =
                format_args!("a value is too large to write, or nests beyond {WRITTEN_DEPTH} levels");
            return Err(Fault::new(Status::Limit, message));
        }
        Ok(text)
    }

    #[inline(never)]
    pub fn value(&mut self, value: Value<'_>) {
        match value.view() {
            View::Null => self.out.push_str("null"),
            View::Json(text) => self.out.push_str(text),
            View::Str(text) => write_string(self.out, text),
            View::Int(number) | View::Duration(number) => spell::int(self.out, number),
            View::Float(number) => spell::float(self.out, number),
            View::Bool(_) => spell::scalar(self.out, value),
            View::Instant(_) | View::Bytes(_) => {
                self.out.push('"');
                spell::scalar(self.out, value);
                self.out.push('"');
            }
            View::Array(items) => self.array(items),
            View::Object(members) => _ = self.object(members),
        }
    }

    /// Goes one level down, unless the writing has failed.
    fn descend(&mut self) -> bool {
        self.is_past_limit |= self.depth == WRITTEN_DEPTH || self.omitted > ARENA_BYTES / size_of::<Member>();
        let may_go_on = !self.is_past_limit && !self.out.is_full();
        self.depth += usize::from(may_go_on);
        may_go_on
    }

    #[inline(never)]
    fn array(&mut self, items: &[Value<'_>]) {
        if !self.descend() {
            return;
        }
        self.out.push('[');
        for (index, &item) in items.iter().enumerate() {
            if self.out.is_full() {
                break;
            }
            if index > 0 {
                self.out.push(',');
            }
            self.value(item);
        }
        self.out.push(']');
        self.depth -= 1;
    }

    /// Says whether it wrote any member.
    #[inline(never)]
    fn object(&mut self, members: &[Member<'_>]) -> bool {
        if !self.descend() {
            return true;
        }
        self.out.push('{');
        let mut has_any = false;
        for member in members {
            has_any |= self.member(has_any, member);
        }
        self.out.push('}');
        self.depth -= 1;
        has_any
    }

    /// Writes a member, after a comma if it `follows` another. Says whether it was not left out.
    #[inline(always)]
    pub fn member(&mut self, follows: bool, member: &Member<'_>) -> bool {
        // Most undeclared members are as they came.
        let json = match member.value.view() {
            View::Str(text)
                if follows && !needs_escapes(member.key.as_bytes()) && !needs_escapes(text.as_bytes()) =>
            {
                self.out.push_all([",\"", member.key, "\":\"", text, "\""]);
                return true;
            }
            View::Json(json) => json,
            View::Bool(flag) => {
                if flag {
                    "true"
                } else {
                    "false"
                }
            }
            _ => return self.any_member(follows, member),
        };
        if !follows || needs_escapes(member.key.as_bytes()) {
            return self.any_member(follows, member);
        }
        self.out.push_all([",\"", member.key, "\":", json]);
        true
    }

    #[inline(never)]
    fn any_member(&mut self, follows: bool, &Member { key, value }: &Member<'_>) -> bool {
        let start = self.out.position();
        if follows {
            self.out.push(',');
        }
        write_string(self.out, key);
        self.out.push(':');
        self.field_value(start, value)
    }

    /// Writes the value for a key that was written from `start` on, or takes the key back: a number
    /// that is not finite is left out, and so is an object that held nothing else.
    #[inline(always)]
    pub fn field_value(&mut self, start: usize, value: Value<'_>) -> bool {
        match value.view() {
            View::Float(number) if let Some(short) = ShortNumber::with_point(number) => {
                self.out.push_number(short)
            }
            View::Int(number) => spell::int(self.out, number),
            View::Str(text) if !needs_escapes(text.as_bytes()) => self.out.push_all(["\"", text, "\""]),
            _ => return self.other_field_value(start, value),
        }
        true
    }

    #[inline(never)]
    fn other_field_value(&mut self, start: usize, value: Value<'_>) -> bool {
        let is_written = match value.view() {
            _ if self.out.is_full() => true,
            View::Float(number) if !number.is_finite() => false,
            View::Object(members) => self.object(members) || members.is_empty(),
            _ => {
                self.value(value);
                true
            }
        };
        if !is_written {
            self.omitted += 1;
            self.out.rewind(start);
        }
        is_written
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::list;
    use crate::testing::{shown, with_context};

    #[test]
    fn a_number_that_is_not_finite_is_no_field_and_a_null_item() {
        with_context(|cx| {
            let arena = cx.arena();
            let member = |key, value| Member { key, value };
            let lost = member("lost", Value::float(f64::INFINITY));
            let members = [
                lost,
                member("emptied", Value::object(arena.copy(&[lost]).unwrap())),
                member("empty", Value::object(&[])),
                member(
                    "items",
                    list::array(arena, [lost.value, Value::bytes(b"hi"), Value::instant(-1)]).unwrap(),
                ),
            ];
            assert_eq!(
                shown(cx, Value::object(arena.copy(&members).unwrap())),
                r#"{"empty":{},"items":[null,"aGk=","1969-12-31T23:59:59.999999Z"]}"#
            );
        });
    }

    #[test]
    fn a_value_too_deep_or_too_large_is_a_fault() {
        for (levels, copies) in [(100_000, 1), (100, 2)] {
            with_context(|cx| {
                let leaf = Value::json(cx.arena().copy_str(&"1".repeat(100_000)).unwrap());
                let value = (0..levels)
                    .fold(leaf, |inner, _| Value::array(cx.arena().filled(copies, inner).unwrap()));
                assert_eq!(to_json(cx, value).unwrap_err().status(), Status::Limit);
            });
        }
    }
}
