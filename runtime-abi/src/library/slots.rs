//! State slots that are reached by a call: text and tagged values always, and numbers from C.

use jackfield_limits::{STORED_VALUE_BYTES, STORED_VALUE_DEPTH};

use crate::state::{Object, stored};
use crate::{Context, Fault, Status, Value};

pub fn load_number(cx: &mut Context<'_>, slot: i64) -> Result<f64, Fault> {
    Ok(f64::from_bits(cx.state().word(slot)?.get()))
}

pub fn store_number(cx: &mut Context<'_>, slot: i64, number: f64) -> Result<(), Fault> {
    cx.state().word(slot)?.set(number.to_bits());
    Ok(())
}

pub fn load_text<'m>(cx: &mut Context<'m>, slot: i64) -> Result<&'m [u8], Fault> {
    Ok(cx.arena().copy(cx.state_to_read().object(slot)?.text())?)
}

pub fn store_text(cx: &mut Context<'_>, slot: i64, text: &[u8]) -> Result<(), Fault> {
    replace_text(cx, slot, text).map(drop)
}

#[inline]
pub fn replace_text(cx: &mut Context<'_>, slot: i64, text: &[u8]) -> Result<bool, Fault> {
    let differs = !matches!(&*cx.state_to_read().object(slot)?, Object::Text(held) if held == text);
    if differs {
        cx.state().object(slot)?.set_text(text);
    }
    Ok(differs)
}

pub fn load_value<'m>(cx: &mut Context<'m>, slot: i64, tags: i64) -> Result<Value<'m>, Fault> {
    let value = stored::read(&mut load_text(cx, slot)?, cx.arena())?;
    Ok(if tags >> value.tag() as u8 & 1 == 1 { value } else { Value::NULL })
}

pub fn store_value(cx: &mut Context<'_>, slot: i64, value: Value<'_>) -> Result<(), Fault> {
    let Some(size) = stored::size(value) else {
        let why = format_args!(
            "a value to keep is over {STORED_VALUE_BYTES} bytes, or nests beyond {STORED_VALUE_DEPTH} levels"
        );
        return Err(Fault::new(Status::Limit, why));
    };
    cx.charge(size);
    cx.state().object(slot)?.fill_text(size, |bytes| stored::write(value, bytes));
    Ok(())
}

pub fn clear_words(cx: &mut Context<'_>, first: i64, count: i64) -> Result<(), Fault> {
    (first..first.saturating_add(count)).try_for_each(|slot| cx.state().word(slot).map(|word| word.set(0)))
}

pub fn clear_object(cx: &mut Context<'_>, slot: i64) -> Result<(), Fault> {
    *cx.state().object(slot)? = Object::Empty;
    Ok(())
}
