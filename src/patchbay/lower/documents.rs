//! The payload of a rule with `:format`.
//!
//! Each way into the rule starts by checking the payload, and that pass keeps the fields that it goes on to use. A field
//! at a fixed offset is loaded where it is wanted. As text the payload is a pure call, which is dropped unless it is used.

use std::sync::Arc;

use jackfield_formats::functions::{CHECK_DOCUMENT, DOCUMENT_AS_JSON, READ_FIELDS, READ_FIXED};
use jackfield_formats::sbe::{FixedField, Integer, Load, UsualHeader};
use jackfield_formats::{Format, Plan};
use jackfield_jit::ir::{Builder, IntLayout, Label, Primitive, Type, Var, Width};
use jackfield_runtime_abi::Tag;
use jackfield_runtime_abi::number::long;

use super::Lowering;
use crate::patchbay::kinds::Kinds;

/// A field that has more tests for its templates than this is left to the reader.
const MOST_TEMPLATE_TESTS: usize = 32;

/// So many templates are checked without a call.
const MOST_USUAL_HEADERS: usize = 16;

/// The payload, in the entry that is being lowered.
pub(super) struct Document {
    format: Format,
    plan: Plan,
    /// What the plan reads.
    fields: Var,
    /// Each is the payload as JSON.
    texts: Vec<Var>,
}

fn read(
    ir: &mut Builder,
    bytes: Var,
    Integer { offset, bytes: size, is_signed, is_big_endian }: Integer,
) -> Var {
    let width = [Width::One, Width::Two, Width::Four].into_iter().find(|&width| width as usize == size);
    let offset = ir.int(offset as i64);
    ir.read_int(bytes, offset, IntLayout { width: width.unwrap_or(Width::Eight), is_signed, is_big_endian })
}

fn jump_if_usual(ir: &mut Builder, payload: Var, header: &UsualHeader, valid: Label) {
    let (other, length) = (ir.cold_label(), ir.length(payload));
    let is_short = ir.with_int(Primitive::IntLt, length, header.length as i64);
    ir.jump_if(is_short, other);
    for &(offset, mask, bits) in &header.words {
        let word = read(ir, payload, Integer { offset, bytes: 8, is_signed: false, is_big_endian: false });
        let masked = ir.with_int(Primitive::BitAnd, word, mask.cast_signed());
        let differs = ir.with_int(Primitive::IntNe, masked, bits.cast_signed());
        ir.jump_if(differs, other);
    }
    ir.jump(valid);
    ir.enter(other);
}

/// Whether the size of `value`, which was loaded as `integer`, is below `bound`.
fn is_below(ir: &mut Builder, value: Var, integer: Integer, bound: i64) -> Var {
    let least = if integer.is_signed { 1 - bound } else { 0 };
    let above_least = ir.with_int(Primitive::IntSub, value, least);
    ir.with_int(Primitive::UnsignedLt, above_least, bound - least)
}

impl Lowering<'_> {
    /// Lowers one way into the rule.
    pub(super) fn with_document(&mut self, lower: impl FnOnce(&mut Self)) {
        let Some(format) = self.rule.format.clone() else { return lower(self) };
        let (rest, fields) = (self.ir.label(), self.ir.variable(Type::Any));
        let start = self.ir.enter(rest);
        self.document = Some(Document { plan: Plan::new(format.clone()), format, fields, texts: Vec::new() });
        lower(self);
        let (Document { format, plan, .. }, ir) =
            (self.document.take().expect("it was just set"), &mut self.ir);
        let end = ir.enter(start);
        if plan.is_empty() {
            for header in
                format.as_sbe().into_iter().flat_map(|schema| schema.usual_headers()).take(MOST_USUAL_HEADERS)
            {
                jump_if_usual(ir, self.live_payload, &header, rest);
            }
            let format = ir.prepared(Arc::new(format));
            ir.perform(&CHECK_DOCUMENT, &[format, self.live_payload]);
        } else {
            let plan = ir.prepared(Arc::new(plan));
            let read = ir.call(&READ_FIELDS, &[plan, self.live_payload]);
            ir.assign(fields, read);
        }
        ir.jump(rest);
        ir.enter(end);
    }

    /// As text.
    pub fn payload(&mut self) -> Var {
        let Some(document) = self.document.as_mut().filter(|_| self.payload == self.live_payload) else {
            return self.payload;
        };
        let format = self.ir.prepared(Arc::new(document.format.clone()));
        let text = self.ir.call(&DOCUMENT_AS_JSON, &[format, self.live_payload]);
        let text = self.ir.copy_as(Type::Bytes, text);
        document.texts.push(text);
        text
    }

    /// The format and the bytes that `text` is the JSON of, if it is such a payload.
    pub fn document_behind(&self, text: Var) -> Option<(Format, Var)> {
        let document = self.document.as_ref().filter(|document| document.texts.contains(&text))?;
        Some((document.format.clone(), self.live_payload))
    }

    /// What `json-get` would find at `path` in `text`, if that is the payload and the bytes can give it. It is one of `kinds`.
    pub fn payload_field(
        &mut self,
        text: Var,
        path: &str,
        (kinds, is_time): (Kinds, bool),
        nil: Label,
    ) -> Option<Var> {
        let document =
            self.document.as_mut().filter(|document| document.texts.iter().rev().any(|&it| it == text))?;
        let tests = |fields: &[FixedField]| {
            fields.iter().flat_map(|field| &field.templates).map(Vec::len).sum::<usize>()
        };
        if let Some(schema) = document.format.as_sbe()
            && let Some(fields) = schema.fixed(path).filter(|fields| tests(fields) <= MOST_TEMPLATE_TESTS)
        {
            let template = read(&mut self.ir, self.live_payload, schema.template_id());
            let join = self.join(kinds);
            for field in fields {
                let (here, next) = (self.ir.label(), self.ir.label());
                for &id in field.templates.iter().flatten() {
                    let is_this = self.ir.with_int(Primitive::IntEq, template, id);
                    self.ir.jump_if(is_this, here);
                }
                self.ir.jump(if field.templates.is_some() { next } else { here });
                self.ir.enter(here);
                let value = self.fixed_field(field, is_time && self.shown_sources.is_none(), nil);
                self.arrive(join, value);
                self.ir.enter(next);
            }
            let unreached = self.nil(nil);
            return Some(self.finish(join, unreached));
        }
        let position = self.ir.int(document.plan.add(path)? as i64);
        let value = self.ir.item(document.fields, position);
        Some(self.unless_null(value, nil))
    }

    /// A time can be an integer as it is, since only the host will see it.
    fn fixed_field(&mut self, field: FixedField, is_time: bool, nil: Label) -> Var {
        let (payload, load, since) = (self.live_payload, field.load(), field.since());
        let by_call = |ir: &mut Builder| {
            let field = ir.prepared(Arc::new(field));
            ir.call(&READ_FIXED, &[field, payload])
        };
        let Some((load, null)) = load else {
            let value = by_call(&mut self.ir);
            return self.unless_null(value, nil);
        };
        let (Load::Integer(integer) | Load::Double(integer) | Load::Scaled(integer, _)) = load;
        let ir = &mut self.ir;
        if let Some((version, first)) = since {
            let version = read(ir, payload, version);
            let is_older = ir.with_int(Primitive::IntLt, version, first);
            ir.jump_if(is_older, nil);
        }
        let bits = read(ir, payload, integer);
        if let Some(null) = null {
            let is_null = ir.with_int(Primitive::IntEq, bits, null);
            ir.jump_if(is_null, nil);
        }
        let as_float = |ir: &mut Builder| ir.unary(Primitive::IntToFloat, bits);
        match load {
            Load::Double(_) => {
                let exponent = ir.with_int(Primitive::ShiftRight, bits, (f64::MANTISSA_DIGITS - 1).into());
                let exponent = ir.with_int(Primitive::BitAnd, exponent, 0x7ff);
                let is_not_finite = ir.with_int(Primitive::IntEq, exponent, 0x7ff);
                ir.jump_if(is_not_finite, nil);
                ir.unary(Primitive::FloatFromBits, bits)
            }
            Load::Integer(_) if integer.bytes < 8 => as_float(ir),
            Load::Integer(_) if is_time => ir.with_shortcut(
                |ir| ir.with_int(Primitive::UnsignedLt, bits, i64::MAX),
                |ir| ir.boxed(Tag::Int, bits),
                by_call,
            ),
            Load::Integer(_) => ir.with_shortcut(
                |ir| is_below(ir, bits, integer, long::LEAST as i64),
                |ir| {
                    let number = as_float(ir);
                    ir.boxed(Tag::Float, number)
                },
                by_call,
            ),
            // A double holds both exactly, so their quotient is the nearest.
            Load::Scaled(_, divisor) => ir.with_shortcut(
                |ir| is_below(ir, bits, integer, 1 << f64::MANTISSA_DIGITS),
                |ir| {
                    let mantissa = as_float(ir);
                    ir.with_float(Primitive::FloatDiv, mantissa, divisor)
                },
                |ir| {
                    let number = by_call(ir);
                    ir.unbox(Tag::Float, number)
                },
            ),
        }
    }
}
