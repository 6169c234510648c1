//! Giving a value another type. What cannot be done in place is left to the library's one table.

use std::sync::Arc;

use jackfield_jit::ir::{Primitive, Var};
use jackfield_runtime_abi::Field as ContextField;
use jackfield_smeltr_library::types::{ObjectType, Type};
use jackfield_smeltr_library::{record, values};

use super::field_map::Fields;
use super::types::{self, Variants};
use super::value::{Object, Openness, Scalar, Val};
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::names::spelling;
use crate::smeltr::syntax::Expr;

impl<'a> Compiler<'a> {
    /// `value as to`
    pub fn convert(&mut self, value: &Val<'a>, to: &Type) -> Val<'a> {
        match (value, to) {
            (Val::Invalid | Val::Function(_) | Val::Map(_), _) | (_, Type::Null) => value.clone(),
            // One statement can convert a wide object any number of times.
            (_, Type::Object(_)) if self.is_too_large() => Val::Invalid,
            (Val::Null, _) => self.null_of(to),
            (Val::Object(object), Type::Object(to)) => self.convert_object(object, to),
            (Val::Scalar(scalar), _) if scalar.ty == *to => value.clone(),
            (Val::Scalar(scalar @ Scalar { ty: Type::Int, .. }), Type::Float) => {
                let value = self.ir.unary(Primitive::IntToFloat, scalar.value);
                Val::Scalar(Scalar { ty: Type::Float, value, is_null: scalar.is_null })
            }
            _ => {
                let mut packed = self.pack(value);
                if !types::is_packed_alike(&value.ty(), to) {
                    let ty = self.ir.prepared(Arc::new(to.clone()));
                    packed = self.call(&values::CONVERT, &[ty, packed]);
                }
                self.unpack(packed, to)
            }
        }
    }

    fn convert_object(&mut self, object: &Object<'a>, to: &ObjectType) -> Val<'a> {
        let mut others = object.clone();
        let mut fields = Fields::default();
        for (name, ty) in &to.fields {
            let found = self.take_field(&mut others, name);
            let converted = self.convert(&found, ty);
            fields.put(self.new_field(name, converted));
        }
        let (rest, openness) = if to.is_open {
            (self.pack(&others.into()), Openness::Open)
        } else {
            let (is_null, empty) = (self.is_null(&others.into()), self.empty_object(Openness::Closed));
            (self.ir.select(is_null, self.null, empty.rest), Openness::Closed)
        };
        Object { fields, rest, openness }.into()
    }

    /// Lowers `convert`, which makes something of `value`. If that is refused, and `source` is a name
    /// in a write to another, the exception's message names both.
    pub fn naming_refusal(
        &mut self,
        source: &Expr,
        value: &Val<'a>,
        convert: impl FnOnce(&mut Self) -> Val<'a>,
    ) -> Val<'a> {
        let before = self.ir.get(ContextField::Raised);
        let converted = convert(self);
        if let (Some(source), Some(target), Val::Scalar(_) | Val::Tagged(_) | Val::Object(_)) =
            (spelling(source), self.destination.clone(), &converted)
        {
            let (has_raised, is_null) = (self.has_raised_since(before), self.is_null(&converted));
            let was_refused = self.ir.binary(Primitive::And, has_raised, is_null);
            self.cold_if(was_refused, |this| {
                let ty = this.ir.prepared(Arc::new(converted.ty()));
                let arguments: [Var; 4] = [this.text(&source), this.pack(value), ty, this.text(&target)];
                this.raise(&record::NAME_REFUSAL, &arguments);
            });
        }
        converted
    }

    /// `value`, written at `span`, as the type that was `declared` for it.
    pub fn conform(&mut self, value: &Val<'a>, declared: &Type, variants: Variants, span: Span) -> Val<'a> {
        if !types::fits(&value.ty(), declared, variants) {
            self.refuse(mismatch(span, declared, &value.ty()));
            return self.null_of(declared);
        }
        if value.is_invalid() { self.null_of(declared) } else { self.convert(value, declared) }
    }
}

/// The error for a value of type `found` at `span`, where a conversion to `wanted` would serve.
pub fn mismatch(span: Span, wanted: &Type, found: &Type) -> Diagnostic {
    Diagnostic::error(span, format!("expected `{wanted}`, found `{found}`"))
        .label(describe(found))
        .help(format!("convert it with `as {wanted}`"))
}

/// What to say beside a value that has the wrong type.
pub fn describe(ty: &Type) -> String {
    match ty {
        Type::Variant => "this is a `variant`: its type is known only record by record".into(),
        _ => format!("this is `{ty}`"),
    }
}

/// The fix for a variant where a type is needed.
pub const GIVE_A_TYPE: &str = "declare the field's type first, as in `price: f64;`, or convert it with `as`";
