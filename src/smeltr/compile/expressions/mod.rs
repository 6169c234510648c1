//! Expressions: which code lowers each kind, and the kinds that need little.

pub mod arithmetic;
pub mod arrays;
pub mod builtins;
pub mod bytes;
pub mod comparison;
pub mod externs;
pub mod intrinsics;
pub mod objects;
pub mod zones;

use jackfield_jit::ir::{Primitive, Var};
use jackfield_smeltr_library::types::Type;
use jackfield_smeltr_library::{record, values};

use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::convert::{GIVE_A_TYPE, describe, mismatch};
use crate::smeltr::compile::model::types;
use crate::smeltr::compile::model::value::{Scalar, Tagged, Val};
use crate::smeltr::compile::names::{Access, fixed_key, not_indexable};
use crate::smeltr::compile::state::maps;
use crate::smeltr::syntax::{BinaryOperator, Expr, ExprKind, UnaryOperator};

impl<'a> Compiler<'a> {
    /// An expression whose result is data.
    pub fn value(&mut self, expr: &'a Expr) -> Val<'a> {
        match self.value_or_function(expr, Access::Whole) {
            Val::Function(_) => self.refuse(
                Diagnostic::error(expr.span, "a function is not a value")
                    .help("call it, bind it with `let`, or pass it to a function"),
            ),
            value => value,
        }
    }

    pub fn value_or_function(&mut self, expr: &'a Expr, access: Access) -> Val<'a> {
        let value = self.piece(expr.span, |this| this.named_or_literal(expr, access));
        self.note_type(expr.name_span(), &value);
        value
    }

    fn named_or_literal(&mut self, expr: &'a Expr, access: Access) -> Val<'a> {
        if let Some(path) = self.path(expr) {
            return self.read(&path, access);
        }
        if self.map_named(expr).is_some() {
            return self.refuse(maps::not_a_value(expr.span));
        }
        if let ExprKind::Index { object, index } = &expr.kind
            && let Some(map) = self.map_named(object)
        {
            let key = self.value(index);
            return self.map_get(&map, &key, index.span);
        }
        if let Some((object, key)) = fixed_key(expr) {
            let object = self.value(object);
            return self.member(&object, &key);
        }
        let (ty, constant) = match &expr.kind {
            ExprKind::Bool(value) => (Type::Bool, if *value { self.yes } else { self.no }),
            ExprKind::Integer(value) => (Type::Int, self.ir.int(*value)),
            ExprKind::Float(value) => (Type::Float, self.ir.float(*value)),
            ExprKind::Text(text) => {
                (Type::Str, *self.literals.entry(expr.span).or_insert_with(|| self.ir.str(text)))
            }
            _ => return self.computed(expr),
        };
        self.scalar(ty, constant)
    }

    fn computed(&mut self, expr: &'a Expr) -> Val<'a> {
        match &expr.kind {
            ExprKind::Null => Val::Null,
            ExprKind::Template(parts) => self.template(parts),
            ExprKind::Array(items) => self.array_literal(items),
            ExprKind::Object(entries) => self.object_literal(entries),
            ExprKind::Index { object, index } => {
                let access = if is_plain(index) { Access::Part } else { Access::Whole };
                let (holder, key) = (self.value_or_function(object, access), self.value(index));
                self.index(&holder, object.span, &key, index.span)
            }
            ExprKind::Call { name, arguments } => self.call_by_name(name, arguments, expr.span),
            ExprKind::Unary { operator: UnaryOperator::Not, operand } => {
                let holds = self.condition(operand);
                let negated = self.ir.unary(Primitive::Not, holds);
                self.scalar(Type::Bool, negated)
            }
            ExprKind::Unary { operator, operand } => {
                let value = self.value(operand);
                self.unary(*operator, &value, operand.span)
            }
            ExprKind::Binary { operator, operator_span, left, right } => {
                self.binary(*operator, *operator_span, left, right)
            }
            ExprKind::Cast { value: source, ty } => {
                let value = self.value(source);
                let Some(ty) = types::resolve(ty) else { return Val::Invalid };
                let value = if value.is_invalid() { Val::Null } else { value };
                self.naming_refusal(source, &value, |this| this.convert(&value, &ty))
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                let holds = self.condition(condition);
                let other_path = self.split_unless(holds);
                let value = self.value(then);
                let first_path = self.leave(value);
                self.resume(other_path);
                let value = self.value(otherwise);
                self.merge_with(vec![first_path], value)
            }
            ExprKind::Arrow(function) => self.closure(None, function),
            ExprKind::Pattern(_) => self.refuse(
                Diagnostic::error(expr.span, "a pattern is not a value")
                    .help("write it where it is used, as in `text.test(/pattern/)`"),
            ),
            _ => Val::Invalid,
        }
    }

    fn binary(&mut self, operator: BinaryOperator, span: Span, left: &'a Expr, right: &'a Expr) -> Val<'a> {
        use BinaryOperator::*;
        match operator {
            And | Or => {
                let holds = self.condition(left);
                let mut decided =
                    if operator == Or { self.split_if(holds) } else { self.split_unless(holds) };
                decided.value = self.scalar(Type::Bool, if operator == Or { self.yes } else { self.no });
                let holds = self.condition(right);
                self.merge_with(vec![decided], self.scalar(Type::Bool, holds))
            }
            Coalesce => {
                let value = self.value(left);
                let is_null = self.is_null(&value);
                let mut present = self.split_unless(is_null);
                present.value = if let Val::Scalar(scalar) = value {
                    self.scalar(scalar.ty, scalar.value)
                } else {
                    value
                };
                let fallback = self.value(right);
                self.merge_with(vec![present], fallback)
            }
            _ => {
                let operands = Operands {
                    operator,
                    span,
                    values: [self.value(left), self.value(right)],
                    spans: [left.span, right.span],
                };
                match operator {
                    Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => {
                        let holds = self.compare(&operands);
                        self.scalar(Type::Bool, holds)
                    }
                    _ => self.arithmetic(&operands),
                }
            }
        }
    }

    /// Whether `expr` is true. Null counts as false.
    pub fn condition(&mut self, expr: &'a Expr) -> Var {
        let value = self.value(expr);
        self.truth(&value, expr.span)
    }

    pub fn truth(&mut self, value: &Val<'a>, span: Span) -> Var {
        match (value, value.ty()) {
            (Val::Scalar(scalar), Type::Bool) => return self.unless(scalar.value, scalar.is_null),
            (_, Type::Null) => {}
            (_, ty) => {
                let fix = if ty == Type::Variant {
                    GIVE_A_TYPE
                } else {
                    "compare it, as in `x != 0` or `x != null`"
                };
                self.refuse(
                    Diagnostic::error(span, "a condition must be a `bool`").label(describe(&ty)).help(fix),
                );
            }
        }
        self.no
    }

    /// `value`, which must be null or of the scalar type `ty`.
    pub fn expect_scalar(&mut self, value: &Val<'a>, ty: &Type, span: Span) -> Option<Scalar> {
        match if let Val::Null = value { self.null_of(ty) } else { value.clone() } {
            Val::Scalar(scalar) if scalar.ty == *ty => return Some(scalar),
            Val::Invalid => {}
            other => _ = self.refuse(mismatch(span, ty, &other.ty())),
        }
        None
    }

    fn template(&mut self, parts: &'a [Expr]) -> Val<'a> {
        let mut joined = Scalar { ty: Type::Str, value: self.ir.str(""), is_null: self.no };
        for (index, part) in parts.iter().enumerate() {
            let value = self.value(part);
            if let Val::Scalar(text) = self.convert(&value, &Type::Str) {
                joined.is_null = self.either(joined.is_null, text.is_null);
                joined.value = if index == 0 {
                    text.value
                } else {
                    self.call(&values::STR_CONCAT, &[joined.value, text.value])
                };
            }
        }
        Val::Scalar(joined)
    }

    /// `holder[key]`
    pub fn index(&mut self, holder: &Val<'a>, holder_span: Span, key: &Val<'a>, span: Span) -> Val<'a> {
        let (reader, key_type) = match (holder, holder.ty(), key.ty()) {
            (Val::Invalid | Val::Null, ..) => return holder.clone(),
            (Val::Tagged(array), Type::Array(item_type), _) => {
                return self.item(array, &item_type, key, span);
            }
            (Val::Scalar(bytes), Type::Bytes, _) => return self.byte(bytes, key, span),
            (_, Type::Str, _) if self.expect_scalar(key, &Type::Int, span).is_some() => {
                return self.call_on_values("at", &[holder.clone(), key.clone()], span);
            }
            (_, Type::Str, _) => return Val::Invalid,
            (_, Type::Variant, Type::Int) => (&values::ELEMENT, Type::Int),
            (_, Type::Variant | Type::Object(_), _) => (&values::MEMBER, Type::Str),
            (_, ty, _) => return self.refuse(not_indexable(holder_span, &ty)),
        };
        let Some(key) = self.expect_scalar(key, &key_type, span) else { return Val::Invalid };
        let packed = self.pack(holder);
        let found = self.call(reader, &[packed, key.value]);
        let found = self.ir.select(key.is_null, self.null, found);
        self.tagged(Type::Variant, found)
    }

    fn item(&mut self, array: &Tagged, item_type: &Type, index: &Val<'a>, span: Span) -> Val<'a> {
        let Some(index) = self.expect_scalar(index, &Type::Int, span) else { return Val::Invalid };
        let position = self.position_in(array.value, &index);
        let packed = self.ir.item(array.value, position);
        self.unpack(packed, item_type)
    }

    /// The position from the start that `index` means. If there is no such item it is out of range,
    /// and has raised an exception unless the array or the index is null.
    pub fn position_in(&mut self, array: Var, index: &Scalar) -> Var {
        self.position_among(array, index, |this| this.ir.has_tag(jackfield_runtime_abi::Tag::Array, array))
    }

    /// The same in an array or in bytes, which is null unless `is_present` holds.
    fn position_among(
        &mut self,
        holder: Var,
        index: &Scalar,
        is_present: impl FnOnce(&mut Self) -> Var,
    ) -> Var {
        let ir = &mut *self.ir;
        let (length, nowhere) = (ir.length(holder), ir.int(-1));
        let (is_from_end, from_end) = (
            ir.with_int(Primitive::IntLt, index.value, 0),
            ir.binary(Primitive::IntAdd, length, index.value),
        );
        let position = ir.select(is_from_end, from_end, index.value);
        let (is_before, is_after) =
            (ir.with_int(Primitive::IntLt, position, 0), ir.binary(Primitive::IntLe, length, position));
        let is_outside = ir.binary(Primitive::Or, is_before, is_after);
        self.note_possible_exception();
        self.cold_if(is_outside, |this| {
            let is_present = is_present(this);
            let raises = this.unless(is_present, index.is_null);
            this.cold_if(raises, |this| this.raise(&record::RAISE_OUT_OF_RANGE, &[index.value, length]));
        });
        self.ir.select(index.is_null, nowhere, position)
    }
}

/// Whether evaluating `expr` plainly writes to no name, as a call of the program's own functions could.
fn is_plain(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Integer(_) | ExprKind::Name(_) => true,
        ExprKind::Member { object: operand, .. } | ExprKind::Unary { operand, .. } => is_plain(operand),
        ExprKind::Index { object: left, index: right } | ExprKind::Binary { left, right, .. } => {
            is_plain(left) && is_plain(right)
        }
        _ => false,
    }
}

/// Both sides of an operator, evaluated.
pub struct Operands<'a> {
    pub operator: BinaryOperator,
    /// Of the operator.
    pub span: Span,
    pub values: [Val<'a>; 2],
    pub spans: [Span; 2],
}

impl Operands<'_> {
    /// The error for operands whose types the operator does not take. `usual` is the fix if none is more apt.
    pub fn refusal(&self, usual: &str) -> Diagnostic {
        let [left, right] = self.values.each_ref().map(Val::ty);
        let symbol = self.operator.symbol();
        let is_number = |ty: &Type| matches!(ty, Type::Int | Type::Float);
        let fix = match (&left, &right) {
            (Type::Variant, _) | (_, Type::Variant) => GIVE_A_TYPE,
            (Type::Str, other) | (other, Type::Str) if is_number(other) && symbol == "+" => {
                "to join, make the number text with `.toString()`; to add, read the text with `.parseFloat()`"
            }
            (Type::Str, other) | (other, Type::Str) if is_number(other) => {
                "read the text as a number first, with `.parseInt()` or `.parseFloat()`"
            }
            _ => usual,
        };
        Diagnostic::error(self.span, format!("`{symbol}` does not work on `{left}` and `{right}`"))
            .secondary(self.spans[0], describe(&left))
            .secondary(self.spans[1], describe(&right))
            .help(fix)
    }
}
