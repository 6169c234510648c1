//! Patchbay's records and vectors as JSON. A record's value is its text, as a [`Tag::Str`](crate::Tag::Str).

use std::borrow::Cow;
use std::fmt::{self, Write};

use jackfield_limits::WRITTEN_DEPTH;

use crate::json_string::write_string;
use crate::number::NumberBuffer;
use crate::{Context, Fault, Status, Value, View, as_text};

/// What is known of a record at load: all its text, but for the values that are computed.
#[derive(Default)]
pub struct RecordTemplate {
    steps: Vec<Step>,
}

enum Step {
    /// A key, written between a comma and its colon, and the next computed value. Both are left out if that has no JSON.
    Computed(String),
    /// A key with its value, or with the brace that opens a record.
    Member(String),
    Close,
}

fn key_text(key: &str) -> String {
    let mut text = String::from(",");
    write_string(&mut text, key);
    text + ":"
}

fn is_left_out(value: Value<'_>) -> bool {
    value.is_null() || value.as_float().is_some_and(|number| !number.is_finite())
}

impl RecordTemplate {
    pub fn add_computed(&mut self, key: &str) {
        self.steps.push(Step::Computed(key_text(key)));
    }

    pub fn add_literal(&mut self, key: &str, value: Value<'_>) {
        if !is_left_out(value) {
            let mut text = key_text(key);
            write_value(&mut text, value, WRITTEN_DEPTH).expect("a literal has no depth");
            self.steps.push(Step::Member(text));
        }
    }

    /// Adds a record within this one, to which `fill` adds.
    pub fn add_record(&mut self, key: &str, fill: impl FnOnce(&mut Self)) {
        self.steps.push(Step::Member(key_text(key) + "{"));
        fill(self);
        self.steps.push(Step::Close);
    }

    /// Fails if one of the `computed` values nests too deeply.
    #[inline]
    pub fn write(&self, out: &mut impl Write, computed: &[Value<'_>]) -> fmt::Result {
        let (mut computed, mut is_first, mut buffer) = (computed.iter(), true, NumberBuffer::default());
        out.write_str("{")?;
        for step in &self.steps {
            match step {
                Step::Computed(key) => {
                    let value = computed.next().copied().unwrap_or_default();
                    let key = if is_first { &key[1..] } else { key };
                    match value.as_float() {
                        Some(number) if let Some(text) = buffer.finite_text(number) => {
                            out.write_str(key)?;
                            out.write_str(text)?;
                        }
                        _ if is_left_out(value) => continue,
                        _ => out.write_str(key).and_then(|()| write_value(out, value, WRITTEN_DEPTH))?,
                    }
                    is_first = false;
                }
                Step::Member(text) => {
                    out.write_str(&text[usize::from(is_first)..])?;
                    is_first = text.ends_with('{');
                }
                Step::Close => is_first = out.write_str("}").map(|()| false)?,
            }
        }
        out.write_str("}")
    }
}

impl fmt::Display for RecordTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, &vec![Value::str("_"); self.steps.len()])
    }
}

fn write_value(out: &mut impl Write, value: Value<'_>, levels: usize) -> fmt::Result {
    match value.view() {
        View::Float(number) => out.write_str(NumberBuffer::default().finite_text(number).unwrap_or("null")),
        View::Bool(flag) => out.write_str(if flag { "true" } else { "false" }),
        View::Bytes(text) => {
            write_string(out, &as_text(text).map_or_else(|| String::from_utf8_lossy(text), Cow::from));
            Ok(())
        }
        View::Str(json) | View::Json(json) => out.write_str(json),
        View::Array(items) => {
            let levels = levels.checked_sub(1).ok_or(fmt::Error)?;
            out.write_str("[")?;
            for (index, &item) in items.iter().enumerate() {
                out.write_str(if index == 0 { "" } else { "," })?;
                write_value(out, item, levels)?;
            }
            out.write_str("]")
        }
        _ => out.write_str("null"),
    }
}

#[inline]
fn in_arena<'m>(
    cx: &mut Context<'m>,
    write: impl FnOnce(&mut crate::Writer<'_>) -> fmt::Result,
) -> Result<&'m str, Fault> {
    let mut outcome = Ok(());
    let text = cx.arena().write(|out| outcome = write(out))?;
    cx.charge(text.len());
    outcome
        .map(|()| text)
        .map_err(|_| Fault::new(Status::Limit, format_args!("a vector nests beyond {WRITTEN_DEPTH} levels")))
}

pub fn record<'m>(
    cx: &mut Context<'m>,
    template: &RecordTemplate,
    computed: Value<'_>,
) -> Result<&'m str, Fault> {
    in_arena(cx, |out| template.write(out, computed.items()))
}

pub fn vector_as_json<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<Value<'m>, Fault> {
    match value.view() {
        View::Array(_) => in_arena(cx, |out| write_value(out, value, WRITTEN_DEPTH)).map(Value::str),
        _ => Ok(value),
    }
}
