//! Operators that compute: on numbers, spans, instants, text and arrays. Null in gives null out.

use jackfield_jit::ir::{self, Primitive, Var};
use jackfield_runtime_abi::exception::Kind;
use jackfield_runtime_abi::functions;
use jackfield_smeltr_library::types::Type;
use jackfield_smeltr_library::{record, time, values};

use super::Operands;
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::convert::{GIVE_A_TYPE, describe};
use crate::smeltr::compile::model::types;
use crate::smeltr::compile::model::value::{Scalar, Val};
use crate::smeltr::syntax::{BinaryOperator, UnaryOperator};

/// The integer operation for an operator, and the test for its overflow.
fn checked(operator: BinaryOperator) -> Option<(Primitive, Primitive)> {
    match operator {
        BinaryOperator::Add => Some((Primitive::IntAdd, Primitive::AddOverflows)),
        BinaryOperator::Subtract => Some((Primitive::IntSub, Primitive::SubOverflows)),
        BinaryOperator::Multiply => Some((Primitive::IntMul, Primitive::MulOverflows)),
        _ => None,
    }
}

fn bitwise(operator: BinaryOperator) -> Option<Primitive> {
    match operator {
        BinaryOperator::BitAnd => Some(Primitive::BitAnd),
        BinaryOperator::BitOr => Some(Primitive::BitOr),
        BinaryOperator::BitXor => Some(Primitive::BitXor),
        BinaryOperator::ShiftLeft => Some(Primitive::ShiftLeft),
        BinaryOperator::ShiftRight => Some(Primitive::ShiftRight),
        _ => None,
    }
}

impl<'a> Compiler<'a> {
    pub fn arithmetic(&mut self, operands: &Operands<'a>) -> Val<'a> {
        let result = match &operands.values {
            [Val::Invalid, _] | [_, Val::Invalid] => Some(Val::Invalid),
            [Val::Null, other] | [other, Val::Null] => {
                (!matches!(other.ty(), Type::Variant | Type::Bool | Type::Bytes | Type::Object(_)))
                    .then_some(Val::Null)
            }
            [Val::Scalar(left), Val::Scalar(right)] => {
                self.on_scalars(operands.operator, left, right).map(Val::Scalar)
            }
            [left, right] if operands.operator == BinaryOperator::Add => self.join_arrays(left, right),
            _ => None,
        };
        result.unwrap_or_else(|| {
            let fix = match operands.values.each_ref().map(Val::ty) {
                _ if bitwise(operands.operator).is_some() => {
                    "bitwise operators take `i64` only: convert with `as i64`"
                }
                [Type::Array(_), _] => "`+` joins two arrays of one type; `.push(item)` appends an item",
                [Type::Datetime, Type::Datetime] => "subtract two instants for the span between them",
                [Type::Datetime | Type::Duration, _] => "make a span with `duration(count, unit)`",
                _ => "convert one side with `as`",
            };
            self.refuse(operands.refusal(fix))
        })
    }

    fn join_arrays(&mut self, left: &Val<'a>, right: &Val<'a>) -> Option<Val<'a>> {
        let ty = types::meet(&left.ty(), &right.ty()).filter(|ty| matches!(ty, Type::Array(_)))?;
        let arrays = [left, right].map(|array| {
            let widened = self.convert(array, &ty);
            self.pack(&widened)
        });
        let joined = self.call(&values::ARRAY_CONCAT, &arrays);
        Some(self.tagged(ty, joined))
    }

    fn on_scalars(&mut self, operator: BinaryOperator, left: &Scalar, right: &Scalar) -> Option<Scalar> {
        use BinaryOperator::*;
        use Type::{Datetime, Duration, Float, Int, Str};
        let (a, b, is_null) = (left.value, right.value, self.either(left.is_null, right.is_null));
        let plain = |ty, value| Scalar { ty, value, is_null };
        Some(match (&left.ty, operator, &right.ty) {
            (Str, Add, Str) => plain(Str, self.call(&values::STR_CONCAT, &[a, b])),
            (Int, _, Int) if let Some(primitive) = bitwise(operator) => {
                plain(Int, self.ir.binary(primitive, a, b))
            }
            (Int, _, Int) if let Some((primitive, overflows)) = checked(operator) => {
                let (fails, result) =
                    (self.ir.binary(overflows, a, b), plain(Int, self.ir.binary(primitive, a, b)));
                self.overflowing_if(fails, result, &format!("`{}`", operator.symbol()))
            }
            (Int, Remainder, Int) => {
                let result = plain(Int, self.ir.binary(Primitive::IntRem, a, b));
                self.divided_by(b, result)
            }
            (Duration, Divide, Int) => {
                let result = plain(Duration, self.ir.binary(Primitive::IntDiv, a, b));
                self.divided_by(b, result)
            }
            (Int | Float, _, Int | Float) | (Duration, Divide, Duration) => {
                self.on_floats(operator, a, b, is_null)?
            }
            (Duration, Multiply | Divide, Float) | (Float, Multiply, Duration) => {
                let micros = self.on_floats(operator, a, b, is_null)?;
                let (value, does_not_fit) = self.whole_part(micros.value);
                Scalar { ty: Duration, value, is_null: self.either(micros.is_null, does_not_fit) }
            }
            (Duration, Add | Subtract, Duration)
            | (Duration, Multiply, Int)
            | (Int, Multiply, Duration)
            | (Datetime, Subtract, Datetime) => self.on_micros(operator, a, b, is_null, Duration)?,
            (Datetime, Add | Subtract, Duration) | (Duration, Add, Datetime) => {
                let mut instant = self.on_micros(operator, a, b, is_null, Datetime)?;
                let (is_early, latest) = (
                    self.ir.with_int(Primitive::IntLt, instant.value, time::EARLIEST),
                    self.ir.int(time::LATEST),
                );
                let is_late = self.ir.binary(Primitive::IntLt, latest, instant.value);
                let is_outside = self.either(is_early, is_late);
                instant.is_null = self.either(instant.is_null, is_outside);
                instant
            }
            _ => return None,
        })
    }

    /// A span or an instant that cannot be held is null, with no exception.
    fn on_micros(
        &mut self,
        operator: BinaryOperator,
        a: Var,
        b: Var,
        is_null: Var,
        ty: Type,
    ) -> Option<Scalar> {
        let (primitive, overflows) = checked(operator)?;
        let fails = self.ir.binary(overflows, a, b);
        Some(Scalar { ty, value: self.ir.binary(primitive, a, b), is_null: self.either(is_null, fails) })
    }

    pub fn on_floats(&mut self, operator: BinaryOperator, a: Var, b: Var, is_null: Var) -> Option<Scalar> {
        let (a, b) = (self.as_float(a), self.as_float(b));
        let value = match operator {
            BinaryOperator::Add => self.ir.binary(Primitive::FloatAdd, a, b),
            BinaryOperator::Subtract => self.ir.binary(Primitive::FloatSub, a, b),
            BinaryOperator::Multiply => self.ir.binary(Primitive::FloatMul, a, b),
            BinaryOperator::Divide => self.ir.binary(Primitive::FloatDiv, a, b),
            BinaryOperator::Remainder => self.call(&values::FLOAT_REMAINDER, &[a, b]),
            BinaryOperator::Power => self.call(&functions::POWER, &[a, b]),
            _ => return None,
        };
        let result = Scalar { ty: Type::Float, value, is_null };
        let divides = matches!(operator, BinaryOperator::Divide | BinaryOperator::Remainder);
        Some(if divides { self.divided_by(b, result) } else { result })
    }

    pub fn as_float(&mut self, number: Var) -> Var {
        if self.ir.ty(number) == ir::Type::Int {
            self.ir.unary(Primitive::IntToFloat, number)
        } else {
            number
        }
    }

    /// A float without its fraction, and whether that is no `i64`.
    pub fn whole_part(&mut self, number: Var) -> (Var, Var) {
        let ir = &mut *self.ir;
        let (least, beyond) = (ir.float(i64::MIN as f64), ir.float(-(i64::MIN as f64)));
        let (is_above, is_below) =
            (ir.binary(Primitive::FloatLe, least, number), ir.binary(Primitive::FloatLt, number, beyond));
        let fits = ir.binary(Primitive::And, is_above, is_below);
        (ir.unary(Primitive::FloatToInt, number), ir.unary(Primitive::Not, fits))
    }

    /// `result`, unless `divisor` is zero.
    pub fn divided_by(&mut self, divisor: Var, result: Scalar) -> Scalar {
        let is_zero = match self.ir.ty(divisor) {
            ir::Type::Int => self.ir.with_int(Primitive::IntEq, divisor, 0),
            _ => {
                let zero = self.ir.float(0.0);
                self.ir.binary(Primitive::FloatEq, divisor, zero)
            }
        };
        self.failing_if(is_zero, result, Kind::DivideByZero, "a number was divided by zero")
    }

    /// `result`, unless the operation that `what` names `overflows`.
    pub fn overflowing_if(&mut self, overflows: Var, result: Scalar, what: &str) -> Scalar {
        self.failing_if(
            overflows,
            result,
            Kind::Overflow,
            &format!("the result of {what} does not fit in i64"),
        )
    }

    /// Where `fails` holds the result is null, and raises unless it was null anyway.
    fn failing_if(&mut self, fails: Var, result: Scalar, kind: Kind, message: &str) -> Scalar {
        let is_null = self.ir.copy_as(ir::Type::Bool, result.is_null);
        self.note_possible_exception();
        self.cold_if(fails, |this| {
            this.ir.assign(is_null, this.yes);
            let raises = this.unless(this.yes, result.is_null);
            this.cold_if(raises, |this| {
                let arguments = [this.ir.int(kind as i64), this.ir.str(message)];
                this.raise(&record::RAISE, &arguments);
            });
        });
        Scalar { is_null, ..result }
    }

    /// `-value` or `~value`.
    pub fn unary(&mut self, operator: UnaryOperator, value: &Val<'a>, span: Span) -> Val<'a> {
        let result = match (operator, value) {
            (_, Val::Invalid | Val::Null) => return value.clone(),
            (UnaryOperator::BitNot, Val::Scalar(number @ Scalar { ty: Type::Int, .. })) => Some(Scalar {
                value: self.ir.with_int(Primitive::BitXor, number.value, -1),
                ..number.clone()
            }),
            (UnaryOperator::Negate, Val::Scalar(number @ Scalar { ty: Type::Float, .. })) => {
                Some(Scalar { value: self.ir.unary(Primitive::FloatNeg, number.value), ..number.clone() })
            }
            (UnaryOperator::Negate, Val::Scalar(number @ Scalar { ty: Type::Int | Type::Duration, .. })) => {
                let zero = Scalar { ty: number.ty.clone(), value: self.ir.int(0), is_null: self.no };
                self.on_scalars(BinaryOperator::Subtract, &zero, number)
            }
            _ => None,
        };
        result.map(Val::Scalar).unwrap_or_else(|| {
            let (ty, symbol) = (value.ty(), operator.symbol());
            let fix = if ty == Type::Variant { GIVE_A_TYPE } else { "convert it with `as i64`" };
            self.refuse(
                Diagnostic::error(span, format!("`{symbol}` does not work on `{ty}`"))
                    .label(describe(&ty))
                    .help(fix),
            )
        })
    }
}
