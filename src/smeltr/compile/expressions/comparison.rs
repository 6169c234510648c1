//! Equality and order. The answer is never null: two nulls are equal, and null is in no order.

use jackfield_jit::ir::{Primitive, Var};
use jackfield_runtime_abi::functions;
use jackfield_smeltr_library::types::Type;
use jackfield_smeltr_library::values;

use super::Operands;
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::types;
use crate::smeltr::compile::model::value::{Scalar, Val};
use crate::smeltr::syntax::BinaryOperator;

impl<'a> Compiler<'a> {
    pub fn compare(&mut self, operands: &Operands<'a>) -> Var {
        let [left, right] = &operands.values;
        let holds = match operands.operator {
            _ if left.is_invalid() || right.is_invalid() => Some(self.no),
            BinaryOperator::Equal => self.equal(left, right),
            BinaryOperator::NotEqual => {
                self.equal(left, right).map(|equal| self.ir.unary(Primitive::Not, equal))
            }
            BinaryOperator::Less => self.ordered(left, right, Primitive::IntLt, Primitive::FloatLt),
            BinaryOperator::LessOrEqual => self.ordered(left, right, Primitive::IntLe, Primitive::FloatLe),
            BinaryOperator::Greater => self.ordered(right, left, Primitive::IntLt, Primitive::FloatLt),
            _ => self.ordered(right, left, Primitive::IntLe, Primitive::FloatLe),
        };
        holds.unwrap_or_else(|| {
            let fix = match (left.ty(), right.ty()) {
                (Type::Array(_) | Type::Object(_), _) | (_, Type::Array(_) | Type::Object(_)) => {
                    "arrays and objects compare only with `null`: compare their items or fields"
                }
                (left, right) if left == right => "values of this type have no order: use `==` or `!=`",
                _ => "both sides must have one type: convert one with `as`",
            };
            self.refuse(operands.refusal(fix));
            self.no
        })
    }

    /// Both as scalars of the type they meet at, if they are scalars and do.
    fn as_one_type(&mut self, left: &Val<'a>, right: &Val<'a>) -> Option<[Scalar; 2]> {
        let ty = types::meet(&left.ty(), &right.ty()).filter(Type::is_scalar)?;
        match [left, right].map(|value| self.convert(value, &ty)) {
            [Val::Scalar(left), Val::Scalar(right)] => Some([left, right]),
            _ => None,
        }
    }

    fn equal(&mut self, left: &Val<'a>, right: &Val<'a>) -> Option<Var> {
        if let (Val::Null, other) | (other, Val::Null) = (left, right) {
            return Some(self.is_null(other));
        }
        let [left, right] = self.as_one_type(left, right)?;
        let same_value = match left.ty {
            Type::Float => self.ir.binary(Primitive::FloatEq, left.value, right.value),
            Type::Str | Type::Bytes => self.texts_equal(left.value, right.value),
            Type::Bool => {
                let differ = self.ir.binary(Primitive::Xor, left.value, right.value);
                self.ir.unary(Primitive::Not, differ)
            }
            _ => self.ir.binary(Primitive::IntEq, left.value, right.value),
        };
        let any_null = self.either(left.is_null, right.is_null);
        let (both_null, both_same) =
            (self.ir.binary(Primitive::And, left.is_null, right.is_null), self.unless(same_value, any_null));
        Some(self.either(both_null, both_same))
    }

    /// Texts of different lengths are told apart without a call.
    pub fn texts_equal(&mut self, left: Var, right: Var) -> Var {
        let ir = &mut *self.ir;
        let (lengths, done) = ([left, right].map(|text| ir.length(text)), ir.label());
        let same_length = ir.binary(Primitive::IntEq, lengths[0], lengths[1]);
        let is_equal = ir.copy_as(ir.ty(same_length), self.no);
        ir.jump_unless(same_length, done);
        let same_bytes = ir.call(&functions::BYTES_EQUAL, &[left, right]);
        ir.assign(is_equal, same_bytes);
        ir.continue_at(done);
        is_equal
    }

    fn ordered(
        &mut self,
        lower: &Val<'a>,
        higher: &Val<'a>,
        on_ints: Primitive,
        on_floats: Primitive,
    ) -> Option<Var> {
        if let (Val::Null, Val::Null) = (lower, higher) {
            return Some(self.no);
        }
        let [lower, higher] = self.as_one_type(lower, higher)?;
        let holds = match lower.ty {
            Type::Bool | Type::Bytes => return None,
            Type::Float => self.ir.binary(on_floats, lower.value, higher.value),
            Type::Str => {
                let order = self.call(&values::STR_COMPARE, &[lower.value, higher.value]);
                self.ir.with_int(on_ints, order, 0)
            }
            _ => self.ir.binary(on_ints, lower.value, higher.value),
        };
        let any_null = self.either(lower.is_null, higher.is_null);
        Some(self.unless(holds, any_null))
    }
}
