//! Smeltr's parsers and `lookup`: planned at load from literals, and run by one runtime function.
//!
//! A parser only finds keys and values. What becomes of them is the business of [`record`], so every
//! format converts, splits dots and treats repeated keys alike. No text makes one take more than
//! `n log n` time, and none allocates outside the arena.

mod call;
mod delimited;
mod grok;
mod json;
mod lookup;
mod record;
mod scan;
#[cfg(test)]
mod tests;

use std::fmt;

use jackfield_formats::Format;
use jackfield_runtime_abi::abi::{Any, Bytes, Prepared, Str};
use jackfield_runtime_abi::{Context, Fault, Value, View};

use crate::convert;
use crate::json::{Undeclared, open_rest};
use crate::record::Exceptions;
use crate::types::ObjectType;
use call::{Call, Signature};
pub use call::{Literal, LiteralValue, PlanError};
pub use lookup::{CELL, Column, Tables};
use record::{Parsed, Record, Shape};

pub const NAMES: [&str; 6] = ["json", "kv", "cef", "csv", "grok", "lookup"];

/// In the order of [`NAMES`].
const SIGNATURES: [Signature; NAMES.len()] = [
    json::SIGNATURE,
    delimited::kv::SIGNATURE,
    delimited::cef::SIGNATURE,
    delimited::csv::SIGNATURE,
    grok::SIGNATURE,
    lookup::SIGNATURE,
];

/// Each parser's name, the start of a call of it up to its options, and the names of those.
pub fn usages() -> impl Iterator<Item = (&'static str, &'static str, &'static [&'static str])> {
    NAMES.into_iter().zip(SIGNATURES).map(|(name, signature)| (name, signature.opening, signature.options))
}

/// One format, with its options.
trait Parser: Send + Sync {
    fn read<'m>(&'m self, record: &mut Record<'_, 'm>, text: &'m str) -> Parsed;

    /// A null text has no fields, unless the parser has defaults to give.
    fn read_null<'m>(&'m self, _: &mut Record<'_, 'm>) -> Parsed {
        Ok(())
    }

    /// The bytes of its compiled patterns.
    fn memory_usage(&self) -> usize {
        0
    }
}

/// All that one call of a parser knows before its first record.
pub struct Plan {
    name: &'static str,
    shape: Shape,
    parser: Box<dyn Parser>,
}

impl Plan {
    /// The type whose leaves [`PARSE`] gives.
    pub fn result(&self) -> &ObjectType {
        &self.shape.ty
    }

    /// The bytes of its compiled patterns.
    pub fn memory_usage(&self) -> usize {
        self.parser.memory_usage()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", self.name, self.result())
    }
}

/// Checks a call of one of [`NAMES`] and prepares it. Gives the plan and its warnings, or the errors.
///
/// `literals` are the arguments other than the text or key. `declared` is the type already at the
/// target; each of its levels that is open also takes the keys that it does not name.
pub fn plan(
    name: &str,
    call_place: u32,
    literals: &[Literal],
    declared: &ObjectType,
    tables: &Tables,
) -> Result<(Plan, Vec<PlanError>), Vec<PlanError>> {
    let Some((name, signature)) = NAMES.into_iter().zip(&SIGNATURES).find(|(known, _)| *known == name) else {
        let error = PlanError::new(call_place, format!("there is no parser named `{name}`"));
        return Err(vec![error.suggest(name, NAMES)]);
    };
    let mut call = Call::new(signature, call_place, literals, declared, tables)?;
    match (signature.plan)(&mut call) {
        Some((shape, parser)) if call.errors.is_empty() => Ok((Plan { name, shape, parser }, call.warnings)),
        _ => Err(call.errors),
    }
}

/// Runs a plan on a text, or a lookup on a key, and gives the array of its result's leaves.
pub static PARSE: jackfield_runtime_abi::abi::Function =
    jackfield_runtime_abi::runtime_function!(parse(plan: Prepared<Plan>, text: Any) -> Any, Impure);

#[inline(never)]
fn parse<'m>(cx: &mut Context<'m>, plan: &'m Plan, text: Value<'m>) -> Result<Value<'m>, Fault> {
    let text = match text.view() {
        View::Str(text) => Some(text),
        _ => match crate::json::open(cx, text)? {
            scalar if scalar.is_null() => None,
            scalar => Some(convert::scalar_text(cx, scalar)?),
        },
    };
    cx.charge(text.map_or(0, str::len));
    let mut record = Record::new(cx, &plan.shape)?;
    let outcome = match text {
        Some(text) => plan.parser.read(&mut record, text).map(|()| record.mark_present()),
        None => plan.parser.read_null(&mut record),
    };
    record.finish(plan.name, outcome)
}

/// Runs a plan of `json` that has no options on a program's input. The rest is for [`OPEN_REST`] to open.
pub static PARSE_INPUT: jackfield_runtime_abi::abi::Function =
    jackfield_runtime_abi::runtime_function!(parse_input(plan: Prepared<Plan>, text: Str) -> Any, Impure);

/// The rest that [`PARSE_INPUT`] gave, as an object.
pub static OPEN_REST: jackfield_runtime_abi::abi::Function = jackfield_runtime_abi::runtime_function!(open_rest(undeclared: Prepared<Undeclared>, rest: Any) -> Any, Pure);

#[inline(always)]
fn parse_input<'m>(cx: &mut Context<'m>, plan: &'m Plan, text: &'m str) -> Result<Value<'m>, Fault> {
    if cx.is_payload(text.as_bytes()) && !cx.has_raised() {
        if let Some(leaves) = json::read_in_place(cx, &plan.shape, text) {
            return Ok(Value::array(leaves));
        }
        if cx.has_raised() {
            cx.edit_exceptions(|exceptions| exceptions.truncate(0));
        }
    }
    parse(cx, plan, Value::str(text))
}

/// Runs a plan of `json` on a binary payload, as it would run on that payload's JSON.
pub static PARSE_BINARY: jackfield_runtime_abi::abi::Function = jackfield_runtime_abi::runtime_function!(
    parse_binary(plan: Prepared<Plan>, format: Prepared<Format>, payload: Bytes) -> Any, Impure
);

fn parse_binary<'m>(
    cx: &mut Context<'m>,
    plan: &'m Plan,
    format: &Format,
    payload: &[u8],
) -> Result<Value<'m>, Fault> {
    let mut record = Record::new(cx, &plan.shape)?;
    let outcome = json::read_binary(&mut record, format, payload);
    record.finish(plan.name, outcome)
}
