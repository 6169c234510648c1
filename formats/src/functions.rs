//! What compiled rules call.

use std::cell::RefCell;

use jackfield_limits::SPARE_ITEM_BYTES;
use jackfield_runtime_abi::abi::{Any, Bytes, Prepared, Str, Unit};
use jackfield_runtime_abi::{Context, Fault, Value};

use crate::sbe::FixedField;
use crate::sinks::{Unwanted, json};
use crate::{Format, Plan};

jackfield_runtime_abi::runtime_functions! {
    Internal {
        /// Fails unless `payload` is valid.
        CHECK_DOCUMENT = self::check_document(format: Prepared<Format>, payload: Bytes) -> Unit, Impure;
        /// The same, and gives an array with the value at each of the plan's paths.
        READ_FIELDS = self::read_fields(plan: Prepared<Plan>, payload: Bytes) -> Any, Impure;
        /// One field of a payload that has been checked.
        READ_FIXED = self::read_fixed(field: Prepared<FixedField>, payload: Bytes) -> Any, Pure;
        /// The JSON of a payload that has been checked.
        DOCUMENT_AS_JSON = self::document_as_json(format: Prepared<Format>, payload: Bytes) -> Str, Pure;
        /// Fails unless `json` is JSON that the format can hold.
        ENCODE = self::encode(format: Prepared<Format>, json: Bytes) -> Bytes, Impure;
    }
}

fn check_document(cx: &mut Context<'_>, format: &Format, payload: &[u8]) -> Result<(), Fault> {
    cx.charge(payload.len());
    format.read(payload, &mut Unwanted, ())
}

fn read_fields<'m>(cx: &mut Context<'m>, plan: &'m Plan, payload: &'m [u8]) -> Result<Value<'m>, Fault> {
    cx.charge(payload.len());
    plan.read(payload, cx.arena()).map(Value::array)
}

fn read_fixed<'m>(
    cx: &mut Context<'m>,
    field: &'m FixedField,
    payload: &'m [u8],
) -> Result<Value<'m>, Fault> {
    Ok(field.read(payload).to_value(cx.arena())?)
}

fn document_as_json<'m>(cx: &mut Context<'m>, format: &Format, payload: &[u8]) -> Result<&'m str, Fault> {
    let mut outcome = Ok(());
    let text = cx.arena().write(|out| outcome = json::write(format, payload, None, out))?;
    cx.charge(text.len());
    outcome.map(|()| text)
}

fn encode<'m>(cx: &mut Context<'m>, format: &Format, json: &[u8]) -> Result<&'m [u8], Fault> {
    thread_local! {
        /// Lengths are put in front of what they measure, which the arena does not allow.
        static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    }
    cx.charge(json.len());
    BUFFER.with_borrow_mut(|buffer| {
        let encoded = format.encode(json, buffer).and_then(|()| Ok(&*cx.arena().copy(buffer)?));
        buffer.clear();
        buffer.shrink_to(SPARE_ITEM_BYTES);
        encoded
    })
}
