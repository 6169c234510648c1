//! Publishing.
//!
//! A subject that depends only on the incoming one gets a port. Its code runs the first time, and
//! after that the engine goes straight to the remembered route.

use jackfield_jit::ir::{Label, Primitive, Type, Var};
use jackfield_runtime_abi::{Field, Tag, abi, functions};

use super::Lowering;
use crate::patchbay::kinds::Kinds;
use crate::patchbay::tree::Expr;

#[derive(Clone, Copy)]
pub enum Destination<'e> {
    /// Text that has been evaluated.
    Computed(Var),
    /// An expression of the subject alone, not yet evaluated.
    Derived(&'e Expr),
    /// The subject, a dot and this.
    Suffixed(&'e str),
}

impl Lowering<'_> {
    /// Evaluates `subject`, unless that can wait, unobserved, until after `later` is evaluated.
    pub fn destination<'e>(&mut self, subject: &'e Expr, later: Option<&Expr>) -> Destination<'e> {
        if subject.depends_on_subject_alone() && (subject.is_inert() || later.is_some_and(Expr::is_inert)) {
            Destination::Derived(subject)
        } else {
            Destination::Computed(self.value(subject))
        }
    }

    /// `<subject>.<suffix>`, with the key between them in a rule that has one.
    pub fn own_destination<'e>(&mut self, suffix: &'e str) -> Destination<'e> {
        if self.rule.key.is_none() {
            return Destination::Suffixed(suffix);
        }
        let (subject, key, suffix) =
            (self.ir.get(Field::Subject), self.ir.get(Field::Key), self.ir.bytes(suffix));
        let base = self.append_token(subject, key);
        Destination::Computed(self.append_token(base, suffix))
    }

    pub fn subject_of(&mut self, destination: Destination<'_>) -> Var {
        let value = match destination {
            Destination::Computed(value) => value,
            Destination::Derived(expr) => self.value(expr),
            Destination::Suffixed(suffix) => {
                let (subject, suffix) = (self.ir.get(Field::Subject), self.ir.bytes(suffix));
                self.append_token(subject, suffix)
            }
        };
        self.text(value)
    }

    /// Where the sender wants its answer. If nowhere, the code goes to `nil`.
    pub fn reply_subject(&mut self, nil: Label) -> Var {
        let subject = self.ir.call(&functions::REPLY_SUBJECT, &[]);
        let subject = self.unless_null(subject, nil);
        self.represent(subject, Kinds::TEXT)
    }

    /// As [`Self::present`], with a vector as its JSON.
    pub fn present_as_payload(&mut self, expr: &Expr, nil: Label) -> Var {
        let value = self.present(expr, nil);
        if expr.kinds.may_be(Kinds::VECTOR) {
            self.ir.call(&functions::VECTOR_AS_JSON, &[value])
        } else {
            value
        }
    }

    pub fn new_port(&mut self) -> usize {
        self.ports += 1;
        self.ports - 1
    }

    /// Publishes `value`, which is not nil.
    pub fn emit(&mut self, destination: Destination<'_>, value: Var, places: Option<u8>) {
        let (mut port, done) = (self.ir.int(-1), self.ir.label());
        let has_port = !matches!(destination, Destination::Computed(_));
        if has_port {
            let number = self.new_port();
            port = self.ir.int(number as i64);
        }
        if has_port && places.is_none() && self.ir.ty(value) == Type::Float && !self.ir.is_large() {
            self.publish_by(&functions::OFFER_NUMBER, &[port, value], done);
        }
        let (value, places) = (self.tagged(value), self.ir.int(places.map_or(-1, i64::from)));
        // A constant costs nothing to pass, and with one call no register must be saved for a second.
        let is_constant = matches!(destination, Destination::Derived(subject) if subject.as_text().is_some());
        if has_port && !is_constant {
            self.publish_by(&functions::PUBLISH_TO_PORT, &[port, value, places], done);
        }
        let subject = self.subject_of(destination);
        self.ir.perform(&functions::PUBLISH_VALUE, &[port, subject, value, places]);
        self.ir.continue_at(done);
    }

    /// Publishes `value`, which is not nil, with those `headers` that are neither nil nor a number that is not finite.
    pub fn emit_with_headers(
        &mut self,
        destination: Destination<'_>,
        headers: &[(&str, Var)],
        value: Var,
        places: Option<u8>,
    ) {
        if headers.is_empty() {
            return self.emit(destination, value, places);
        }
        let (subject, lines, none) =
            (self.subject_of(destination), self.ir.variable(Type::Bytes), self.ir.bytes(""));
        self.ir.assign(lines, none);
        for &(name, header) in headers {
            let next = self.ir.label();
            self.unless_null(header, next);
            self.jump_if_not_finite(header, next);
            let (name, text) = (self.ir.bytes(name), self.canonical_text(header));
            let more = self.ir.call(&functions::ADD_HEADER, &[lines, name, text]);
            self.ir.assign(lines, more);
            self.ir.continue_at(next);
        }
        let (value, places) = (self.tagged(value), self.ir.int(places.map_or(-1, i64::from)));
        self.ir.perform(&functions::PUBLISH_WITH_HEADERS, &[subject, lines, value, places]);
    }

    /// Goes to `skip` if `value` is a number that is infinite or NaN.
    pub fn jump_if_not_finite(&mut self, value: Var, skip: Label) {
        let (next, tagged) = (self.ir.label(), self.tagged(value));
        let is_number = self.ir.has_tag(Tag::Float, tagged);
        self.ir.jump_unless(is_number, next);
        let (number, infinity) = (self.ir.unbox(Tag::Float, tagged), self.ir.float(f64::INFINITY));
        let size = self.ir.unary(Primitive::FloatAbs, number);
        let is_finite = self.ir.binary(Primitive::FloatLt, size, infinity);
        self.ir.branch(is_finite, next, skip);
        self.ir.enter(next);
    }

    /// Goes to `done` if `function` says that it has published, which it usually has.
    fn publish_by(&mut self, function: &'static abi::Function, arguments: &[Var], done: Label) {
        let (sent, otherwise) = (self.ir.call(function, arguments), self.ir.cold_label());
        self.ir.branch(sent, done, otherwise);
        self.ir.enter(otherwise);
    }
}
