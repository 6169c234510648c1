//! Reading numbers from `bytes`, each with a test of the bounds and a load.

use jackfield_jit::ir::{self, IntLayout, Primitive, Width};
use jackfield_smeltr_library::types::Type;
use jackfield_smeltr_library::{record, values};

use super::builtins::Matched;
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::value::{Scalar, Val};
use crate::smeltr::syntax::ExprKind;

const INTEGERS: &[(&str, Width)] = &[
    ("i8", Width::One),
    ("u8", Width::One),
    ("i16", Width::Two),
    ("u16", Width::Two),
    ("i32", Width::Four),
    ("u32", Width::Four),
    ("i64", Width::Eight),
];
const FLOATS: &[(&str, Width)] = &[("f32", Width::Four), ("f64", Width::Eight)];

/// Each layout of the numbers of type `ty`, with its name.
fn layouts(ty: &Type) -> impl Iterator<Item = (String, IntLayout)> {
    (if *ty == Type::Float { FLOATS } else { INTEGERS }).iter().flat_map(|&(name, width)| {
        let orders: &[&str] = if width == Width::One { &[""] } else { &["le", "be"] };
        orders.iter().map(move |&order| {
            let layout = IntLayout { width, is_signed: name.starts_with('i'), is_big_endian: order == "be" };
            (format!("{name}{order}"), layout)
        })
    })
}

impl<'a> Compiler<'a> {
    /// `bytes[index]`
    pub fn byte(&mut self, bytes: &Scalar, index: &Val<'a>, span: Span) -> Val<'a> {
        let Some(index) = self.expect_scalar(index, &Type::Int, span) else { return Val::Invalid };
        let position = self.position_among(bytes.value, &index, |this| this.unless(this.yes, bytes.is_null));
        let is_inside = self.ir.has_room(bytes.value, position, Width::One);
        let is_outside = self.ir.unary(Primitive::Not, is_inside);
        let layout = IntLayout { width: Width::One, is_signed: false, is_big_endian: false };
        let value = self.ir.read_int(bytes.value, position, layout);
        Val::Scalar(Scalar { ty: Type::Int, value, is_null: self.either(bytes.is_null, is_outside) })
    }

    /// `readInt` or `readFloat`, which gives a `ty`.
    pub fn read_number(&mut self, call: &Matched<'_, 'a>, ty: Type) -> Val<'a> {
        let Some(layout) = self.layout(call, &ty) else { return Val::Invalid };
        let [Val::Scalar(bytes), Val::Scalar(offset), _] = call.values else { return self.null_of(&ty) };
        let was_null = self.either(bytes.is_null, offset.is_null);
        let is_null = self.ir.copy_as(ir::Type::Bool, was_null);
        let is_inside = self.ir.has_room(bytes.value, offset.value, layout.width);
        let (bits, is_outside) =
            (self.ir.read_int(bytes.value, offset.value, layout), self.ir.unary(Primitive::Not, is_inside));
        self.note_possible_exception();
        self.cold_if(is_outside, |this| {
            this.ir.assign(is_null, this.yes);
            let raises = this.unless(this.yes, was_null);
            this.cold_if(raises, |this| {
                let (width, length) = (this.ir.int(layout.width as i64), this.ir.length(bytes.value));
                this.raise(&record::RAISE_OUTSIDE_BYTES, &[offset.value, width, length]);
            });
        });
        let value = match (&ty, layout.width) {
            (Type::Float, Width::Four) => self.call(&values::WIDEN_SINGLE, &[bits]),
            (Type::Float, _) => self.ir.unary(Primitive::FloatFromBits, bits),
            _ => bits,
        };
        Val::Scalar(Scalar { ty, value, is_null })
    }

    fn layout(&mut self, call: &Matched<'_, 'a>, ty: &Type) -> Option<IntLayout> {
        let (written, names) = (&call.written[2], layouts(ty).map(|(name, _)| name).collect::<Vec<_>>());
        let problem = match &written.kind {
            ExprKind::Text(text) => match layouts(ty).find(|(name, _)| name == text) {
                Some((_, layout)) => return Some(layout),
                None => Diagnostic::error(written.span, format!("`{}` has no layout {text:?}", call.name)),
            },
            _ => Diagnostic::error(written.span, format!("`{}` needs a literal layout", call.name)),
        };
        self.refuse(problem.help(format!("write one of \"{}\"", names.join("\", \""))));
        None
    }
}
