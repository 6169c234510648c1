//! Moving between kinds of value, and between their unboxed and tagged forms.

use jackfield_jit::ir::{Builder, Constant, Label, Primitive, Type, Var};
use jackfield_runtime_abi::{Field, Tag, functions, number};

use super::Lowering;
use super::steps::Role;
use crate::patchbay::kinds::Kinds;
use crate::patchbay::tree::Call;
use crate::patchbay::tree::Expr;

/// The kinds that have an unboxed form.
const UNBOXED: [(Kinds, Type, Tag); 4] = [
    (Kinds::RECORD, Type::Str, Tag::Str),
    (Kinds::NUMBER, Type::Float, Tag::Float),
    (Kinds::TEXT, Type::Bytes, Tag::Bytes),
    (Kinds::BOOLEAN, Type::Bool, Tag::Bool),
];

/// Where branches meet with a value.
#[derive(Clone, Copy)]
pub struct Join {
    kinds: Kinds,
    result: Var,
    done: Label,
}

/// What is to become of a value, which lets a reader give it in the form that serves best.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Any,
    /// So a number should keep all the digits that it was written with.
    Time,
    /// So text may be given as the number that it spells.
    Number,
}

impl Lowering<'_> {
    pub fn is_tagged(&self, value: Var) -> bool {
        self.ir.ty(value) == Type::Any
    }

    pub fn tagged(&mut self, value: Var) -> Var {
        match UNBOXED.into_iter().find(|&(_, ty, _)| ty == self.ir.ty(value)) {
            Some((.., tag)) => self.ir.boxed(tag, value),
            None => value,
        }
    }

    /// `value`, which is one of `kinds`, in the form that those kinds have.
    pub fn represent(&mut self, value: Var, kinds: Kinds) -> Var {
        match UNBOXED.into_iter().find(|&(kind, ..)| kind == kinds) {
            Some((_, ty, _)) if ty == self.ir.ty(value) => value,
            Some((.., tag)) => {
                let tagged = self.tagged(value);
                self.ir.unbox(tag, tagged)
            }
            None => self.tagged(value),
        }
    }

    /// A meeting point for values of `kinds` other than nil.
    pub fn join(&mut self, kinds: Kinds) -> Join {
        let kinds = kinds - Kinds::NIL;
        let ty = UNBOXED.into_iter().find(|&(kind, ..)| kind == kinds).map_or(Type::Any, |(_, ty, _)| ty);
        Join { kinds, result: self.ir.variable(ty), done: self.ir.label() }
    }

    /// Ends a branch with `value`.
    pub fn arrive(&mut self, join: Join, value: Var) {
        let value = self.represent(value, join.kinds);
        self.ir.assign(join.result, value);
        self.ir.jump(join.done);
    }

    /// Ends the last branch, and goes on from the meeting point.
    pub fn finish(&mut self, join: Join, value: Var) -> Var {
        self.arrive(join, value);
        self.ir.enter(join.done);
        join.result
    }

    pub fn vector(&mut self, items: &[Var]) -> Var {
        let items: Vec<_> = items.iter().map(|&item| self.tagged(item)).collect();
        self.ir.array(&items)
    }

    /// Fails the rule unless `value` is a number or spells one.
    pub fn number(&mut self, value: Var) -> Var {
        if let Some(Constant::Bytes(text)) = self.ir.constant_of(value)
            && let Some(number) = number::parse(text)
        {
            return self.ir.float(number);
        }
        match self.ir.ty(value) {
            Type::Float => value,
            Type::Bytes if value == self.live_payload && self.ir.is_large() => {
                self.ir.call(&functions::PAYLOAD_NUMBER, &[])
            }
            Type::Bytes if value == self.live_payload => {
                let (number, known) = (self.ir.get(Field::PayloadNumber), self.ir.label());
                let is_known = self.ir.binary(Primitive::FloatEq, number, number);
                self.ir.jump_if(is_known, known);
                let parsed = self.ir.call(&functions::PARSE_PAYLOAD, &[]);
                self.ir.assign(number, parsed);
                self.ir.continue_at(known);
                number
            }
            Type::Bytes => self.ir.call(&functions::PARSE_NUMBER, &[value]),
            _ => {
                let (join, convert, tagged) = (self.join(Kinds::NUMBER), self.ir.label(), self.tagged(value));
                let is_number = self.ir.has_tag(Tag::Float, tagged);
                self.ir.jump_unless(is_number, convert);
                self.arrive(join, tagged);
                self.ir.enter(convert);
                let converted = self.ir.call(&functions::TO_NUMBER, &[tagged]);
                self.finish(join, converted)
            }
        }
    }

    /// Says what is to become of a call that has yet to be lowered. A step that is shown has its value as it is.
    pub fn note_purpose(&mut self, call: &Call, purpose: Purpose) {
        if purpose == Purpose::Time || self.shown_sources.is_none() {
            self.purposes.insert(std::ptr::from_ref(call), purpose);
        }
    }

    pub fn purpose_of(&self, call: &Call) -> Purpose {
        self.purposes.get(&std::ptr::from_ref(call)).copied().unwrap_or(Purpose::Any)
    }

    /// Fails the rule if `value` is a number or a vector.
    pub fn text(&mut self, value: Var) -> Var {
        self.text_through(&functions::TO_TEXT, value)
    }

    /// `value` as it would be published.
    pub fn canonical_text(&mut self, value: Var) -> Var {
        self.text_through(&functions::CANONICAL_TEXT, value)
    }

    fn text_through(&mut self, convert: &'static jackfield_runtime_abi::abi::Function, value: Var) -> Var {
        match self.ir.ty(value) {
            Type::Bytes => value,
            Type::Str => self.ir.copy_as(Type::Bytes, value),
            _ => {
                let tagged = self.tagged(value);
                self.ir.call(convert, &[tagged])
            }
        }
    }

    pub fn concat(&mut self, left: Var, right: Var) -> Var {
        match (self.ir.constant_of(left), self.ir.constant_of(right)) {
            (Some(Constant::Bytes(left)), Some(Constant::Bytes(right))) => {
                self.ir.bytes([&**left, right].concat())
            }
            _ => self.ir.call(&functions::CONCAT, &[left, right]),
        }
    }

    /// `subject.suffix`
    pub fn append_token(&mut self, subject: Var, suffix: Var) -> Var {
        let dot = self.ir.bytes(".");
        let tail = self.concat(dot, suffix);
        self.concat(subject, tail)
    }

    /// Whether two values are of one kind and equal.
    pub fn equal(&mut self, left: Var, right: Var) -> Var {
        match (self.ir.ty(left), self.ir.ty(right)) {
            (Type::Float, Type::Float) => self.ir.binary(Primitive::FloatEq, left, right),
            (Type::Bytes, Type::Bytes) => self.ir.call(&functions::BYTES_EQUAL, &[left, right]),
            (Type::Bool, Type::Bool) => {
                let differ = self.ir.binary(Primitive::Xor, left, right);
                self.ir.unary(Primitive::Not, differ)
            }
            (Type::Float, Type::Any) => self.equal(right, left),
            (Type::Any, Type::Float) => {
                let is_double = |ir: &mut Builder| ir.has_tag(Tag::Float, left);
                let as_doubles = |ir: &mut Builder| {
                    let number = ir.unbox(Tag::Float, left);
                    ir.binary(Primitive::FloatEq, number, right)
                };
                self.ir.with_shortcut(is_double, as_doubles, |ir| {
                    let right = ir.boxed(Tag::Float, right);
                    ir.call(&functions::VALUES_EQUAL, &[left, right])
                })
            }
            (Type::Any, _) | (_, Type::Any) | (Type::Str, Type::Str) => {
                let operands = [self.tagged(left), self.tagged(right)];
                self.ir.call(&functions::VALUES_EQUAL, &operands)
            }
            _ => self.ir.bool(false),
        }
    }

    /// Goes to `falsy` if `value`, which is one of `kinds` and not nil, is false.
    pub fn jump_if_false(&mut self, value: Var, kinds: Kinds, falsy: Label) {
        if kinds.may_be(Kinds::BOOLEAN) {
            let (next, tagged) = (self.ir.label(), self.tagged(value));
            let is_boolean = self.ir.has_tag(Tag::Bool, tagged);
            self.ir.jump_unless(is_boolean, next);
            let holds = self.ir.unbox(Tag::Bool, tagged);
            self.ir.branch(holds, next, falsy);
            self.ir.enter(next);
        }
    }

    /// The value of `expr` if it is truthy. Otherwise the code goes to `falsy`.
    pub fn truthy(&mut self, expr: &Expr, falsy: Label) -> Var {
        let value = self.present_as(Role::Condition, expr, falsy);
        self.jump_if_false(value, expr.kinds, falsy);
        value
    }

    /// Whether `expr` is truthy, as a bool.
    pub fn truth(&mut self, expr: &Expr) -> Var {
        if expr.kinds == Kinds::BOOLEAN && self.shown_sources.is_none() {
            return self.value(expr);
        }
        let (join, falsy) = (self.join(Kinds::BOOLEAN), self.ir.label());
        let (yes, no) = (self.ir.bool(true), self.ir.bool(false));
        self.truthy(expr, falsy);
        self.arrive(join, yes);
        self.ir.enter(falsy);
        self.finish(join, no)
    }
}
