//! Between packed values and the tokens that state is held in.
//!
//! An object is a list of its fields, in the order of its type. A `bool`, a `datetime` and a `duration` are integers.

use jackfield_limits::STATE_VALUE_BYTES;
use jackfield_runtime_abi::state::Token;
use jackfield_runtime_abi::{Arena, ArenaFull, Fault, Member, Status, Value, View};

use crate::list::List;
use crate::types::{ObjectType, Type};
use crate::values::is_left_out;

/// Nothing, unless `value` is a scalar.
#[inline]
pub fn token_of(value: Value<'_>) -> Token<'_> {
    match value.view() {
        View::Bool(flag) => Token::Integer(flag.into()),
        View::Int(integer) | View::Instant(integer) | View::Duration(integer) => Token::Integer(integer),
        View::Float(number) => Token::Number(number),
        View::Str(text) => Token::Text(text.as_bytes()),
        View::Bytes(bytes) => Token::Text(bytes),
        _ => Token::Nothing,
    }
}

/// About the memory that a copy of `value`, of type `ty`, would take. Arrays can share their items, so it can be
/// far more than the arena holds.
#[inline]
pub fn checked_size(value: Value<'_>, ty: &Type) -> Result<usize, Fault> {
    if let Token::Integer(_) | Token::Number(_) = token_of(value) {
        return Ok(size_of::<Value>());
    }
    match room_after(value, ty, STATE_VALUE_BYTES) {
        Some(room) => Ok(STATE_VALUE_BYTES - room),
        None => {
            let message =
                format_args!("a value in state is over the limit of {} MiB", STATE_VALUE_BYTES >> 20);
            Err(Fault::new(Status::Limit, message))
        }
    }
}

fn room_after(value: Value<'_>, ty: &Type, room: usize) -> Option<usize> {
    let room = room.checked_sub(size_of::<Value>())?;
    match (value.view(), ty) {
        (View::Str(text), _) => room.checked_sub(text.len()),
        (View::Bytes(bytes), _) => room.checked_sub(bytes.len()),
        (View::Array(items), Type::Array(ty)) => {
            items.iter().try_fold(room, |room, &item| room_after(item, ty, room))
        }
        (View::Object(members), Type::Object(ty)) => fields(members, ty)
            .try_fold(room, |room, (field, ty)| room_after(field, ty, room.checked_sub(size_of::<&str>())?)),
        _ => Some(room),
    }
}

/// Each field of `ty`, with its type. A packed object has those that are not null, most often in order.
fn fields<'m>(
    mut members: &'m [Member<'m>],
    ty: &'m ObjectType,
) -> impl Iterator<Item = (Value<'m>, &'m Type)> {
    ty.fields.iter().map(move |(name, ty)| match members {
        [next, rest @ ..] if next.key == name => {
            members = rest;
            (next.value, ty)
        }
        _ => (members.iter().find(|member| member.key == name).map_or(Value::NULL, |it| it.value), ty),
    })
}

/// A scalar is written inline.
#[inline(always)]
pub fn encode(value: Value<'_>, ty: &Type, out: &mut (impl FnMut(&[u8]) + ?Sized)) {
    if ty.is_scalar() { token_of(value).write(out) } else { encode_list(value, ty, out) }
}

fn encode_list(value: Value<'_>, ty: &Type, out: &mut (impl FnMut(&[u8]) + ?Sized)) {
    match (value.view(), ty) {
        (View::Array(items), Type::Array(ty)) => {
            Token::List(items.len()).write(out);
            items.iter().for_each(|&item| encode(item, ty, out));
        }
        (View::Object(members), Type::Object(ty)) => {
            Token::List(ty.fields.len()).write(out);
            fields(members, ty).for_each(|(field, ty)| encode(field, ty, out));
        }
        _ => Token::Nothing.write(out),
    }
}

/// The value of type `ty` in `tokens`.
#[inline]
pub fn decode<'m>(arena: &'m Arena, mut tokens: &[u8], ty: &'m Type) -> Result<Value<'m>, ArenaFull> {
    decode_from(arena, Token::read(&mut tokens), &mut tokens, ty)
}

/// The value that starts with `first`. A snapshot can hold anything, so what is not of the type is null.
#[inline(always)]
pub fn decode_from<'m>(
    arena: &'m Arena,
    first: Token<'_>,
    rest: &mut &[u8],
    ty: &'m Type,
) -> Result<Value<'m>, ArenaFull> {
    Ok(match (first, ty) {
        (Token::Number(number), Type::Float) => Value::float(number),
        (Token::Integer(integer), Type::Int) => Value::int(integer),
        (Token::Integer(integer), Type::Bool) => Value::bool(integer != 0),
        (Token::Integer(micros), Type::Datetime) => Value::instant(micros),
        (Token::Integer(micros), Type::Duration) => Value::duration(micros),
        (Token::Text(bytes), Type::Bytes) => Value::bytes(arena.copy(bytes)?),
        (Token::Text(bytes), Type::Str) if let Ok(text) = str::from_utf8(bytes) => {
            Value::str(arena.copy_str(text)?)
        }
        (Token::List(length), _) => decode_list(arena, length, rest, ty)?,
        _ => Value::NULL,
    })
}

fn decode_list<'m>(
    arena: &'m Arena,
    length: usize,
    rest: &mut &[u8],
    ty: &'m Type,
) -> Result<Value<'m>, ArenaFull> {
    Ok(match ty {
        Type::Array(ty) => {
            let items = arena.filled(length, Value::NULL)?;
            for item in items.iter_mut() {
                *item = decode_from(arena, Token::read(rest), rest, ty)?;
            }
            Value::array(items)
        }
        Type::Object(object) => {
            let mut members = List::with_capacity(arena, object.fields.len())?;
            for (key, ty) in &object.fields {
                let value = decode_from(arena, Token::read(rest), rest, ty)?;
                if !is_left_out(value, ty) {
                    members.push(Member { key, value })?;
                }
            }
            Value::object(members.finish())
        }
        _ => Value::NULL,
    })
}
