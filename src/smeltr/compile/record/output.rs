//! Running a program's statements, and what is then done with its record or its value.

use std::rc::Rc;
use std::sync::Arc;

use jackfield_jit::ir::{Label, Var};
use jackfield_runtime_abi::{Field as ContextField, Tag, functions};
use jackfield_smeltr_library::record::{self, Delivery, Policy};
use jackfield_smeltr_library::types::Type;
use jackfield_smeltr_library::values;

use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::Input;
use crate::smeltr::compile::control::flow::{Enclosure, Jump};
use crate::smeltr::compile::control::statements::Ending;
use crate::smeltr::compile::model::value::{Object, Openness, Scalar, Val};
use crate::smeltr::compile::names::{METADATA, Path, RECORD};
use crate::smeltr::compile::state::publish::SubjectParts;
use crate::smeltr::syntax::{Block, Name, StatementKind};

/// What is done with the record.
#[derive(Clone, Copy)]
pub enum Output {
    /// The program's value is published as JSON, and its exceptions are answered on an empty record.
    Value { subject: Var },
    /// Each record is published to its `__to` if `follows_to`, or else to the subject in the variable.
    /// If that depends only on the incoming subject, it has a `port`.
    Publish { subject: Var, follows_to: bool, port: Option<Port> },
    /// The program's value, or else the record as JSON, is [`Yielded`]. For none, the code goes to `nil`.
    Yield { nil: Label },
}

/// A host that knows a port needs no subject, so that is made only when it is wanted.
#[derive(Clone, Copy)]
pub struct Port {
    pub number: usize,
    /// Unless the subject is made already: where the caller's code for it starts, and where that goes on.
    pub subject_code: Option<[Label; 2]>,
}

/// A program's value for a rule: a tagged number, bytes, boolean or null, made from a value of type `ty`.
/// Where records are published instead, `ty` is theirs.
pub struct Yielded {
    pub value: Var,
    pub ty: Type,
    /// Where its `publish` calls send to.
    pub subjects: Vec<SubjectParts>,
    /// The places that its code numbers, from [`Surroundings::first_site`](crate::smeltr::Surroundings::first_site) on.
    pub sites: Vec<Span>,
}

fn has_value(block: &Block) -> bool {
    block.value.is_some()
        || block.statements.last().is_some_and(|last| match &last.kind {
            StatementKind::If { then, otherwise, .. } => {
                has_value(then) || otherwise.as_deref().is_some_and(has_value)
            }
            StatementKind::Block(inner) => has_value(inner),
            _ => false,
        })
}

impl<'a> Compiler<'a> {
    pub fn program(
        &mut self,
        tree: &'a Block,
        input: Input,
        output: Output,
        policy: &Arc<Policy>,
    ) -> Yielded {
        let end = self.next_record;
        let statements = self.begin(tree, input, policy);
        let from_input = self.ir.get(ContextField::Raised);
        let ((), mut frame) = self.within(Enclosure::Body(tree.span), |this| {
            this.scoped(|this| {
                // No local at the top level may hide state.
                this.scope.extend_block();
                this.statements(statements, tree.value.as_ref(), Ending::Result);
                this.jump(Jump::Return, Val::Null);
            });
        });
        let value = self.merge(frame.take(Jump::Return));
        self.adopt_inner_fields();
        self.carry_state();

        let subjects = self.state.subjects.values().cloned().collect();
        let mut yielded = Yielded { value: self.null, ty: value.ty(), subjects, sites: Vec::new() };
        match output {
            Output::Value { subject } => {
                let packed = self.pack(&value);
                let text = self.call(&values::TO_JSON, &[packed]);
                self.ir.perform(&functions::PUBLISH, &[subject, text]);
                self.ir.continue_at(self.on_drop);
                self.env.slots[&RECORD].value = Val::Null;
                let [delivery, leaves] = self.finished_record(policy, None);
                self.ir.perform(&record::RENDER, &[delivery, leaves, from_input]);
                return yielded;
            }
            Output::Publish { subject, follows_to, port } => {
                let chosen = follows_to.then(|| self.chosen_subject(tree.span)).flatten();
                self.deliver((chosen, subject, port), from_input, policy);
                self.ir.jump(self.next_record);
                yielded.ty = self.env.slots[&RECORD].value.ty();
            }
            Output::Yield { .. } => {
                (yielded.value, yielded.ty) =
                    self.yielded(has_value(tree).then_some(&value), from_input, policy);
                self.end_transaction(policy);
            }
        }
        let (answers, bytes) = (self.ir.prepared(Arc::<Policy>::clone(policy)), input.bytes(self.ir));
        let with_value = self.ir.enter(end);
        self.outer_drops.push((self.on_drop, self.next_record));
        for (on_drop, next_record) in std::mem::take(&mut self.outer_drops) {
            self.ir.enter(on_drop);
            self.end_transaction(policy);
            self.ir.perform(&record::DISCARD, &[answers, bytes, from_input]);
            self.ir.jump(next_record);
        }
        self.ir.enter(end);
        self.ir.perform(&record::END, &[]);
        if let Output::Yield { nil } = output {
            self.ir.jump(nil);
            self.ir.enter(with_value);
            self.ir.perform(&record::END, &[]);
        }
        yielded
    }

    /// Writing the record can still raise, so it comes before the commit. Publishing it comes after.
    fn deliver(
        &mut self,
        (chosen, subject, port): (Option<Scalar>, Var, Option<Port>),
        from_input: Var,
        policy: &Arc<Policy>,
    ) {
        let number = port.filter(|_| chosen.is_none()).map(|port| port.number);
        let [delivery, leaves] = self.finished_record(policy, number);
        let written = if number.is_some() && !self.state.needs_transaction() {
            let written = self.call(&record::DELIVER_TO_PORT, &[delivery, leaves]);
            let (is_sent, otherwise) = (self.ir.has_tag(Tag::Null, written), self.ir.cold_label());
            self.ir.branch(is_sent, self.next_record, otherwise);
            self.ir.enter(otherwise);
            written
        } else {
            self.ir.null()
        };
        if let Some([make_subject, resume]) = port.and_then(|port| port.subject_code) {
            self.ir.jump(make_subject);
            self.ir.enter(resume);
        }
        let subject = chosen.map_or(subject, |to| self.ir.select(to.is_null, subject, to.value));
        let arguments = [delivery, leaves, from_input, subject, written];
        if !self.state.needs_transaction() {
            return self.ir.perform(&record::DELIVER, &arguments);
        }
        let packed = self.call(&record::RENDER_MESSAGE, &arguments);
        self.end_transaction(policy);
        let is_withheld = self.ir.has_tag(Tag::Null, packed);
        self.ir.jump_if(is_withheld, self.next_record);
        let (port, places) = (self.ir.int(number.map_or(-1, |port| port as i64)), self.ir.int(-1));
        self.ir.perform(&functions::PUBLISH_VALUE, &[port, subject, packed, places]);
    }

    /// The record's `__to`, if the program may have set one.
    fn chosen_subject(&mut self, span: Span) -> Option<Scalar> {
        let to = self
            .undeclared_or_bound(&Path { slot: METADATA, keys: vec![Name { text: "__to".into(), span }] });
        match to {
            Val::Scalar(to) if to.ty == Type::Str => Some(to),
            Val::Null | Val::Invalid => None,
            other => {
                let problem = Diagnostic::error(
                    span,
                    format!("`__to` must be `str`, but this program makes it `{}`", other.ty()),
                );
                self.refuse(problem.help("write it as `__to: str = ...;`, converting with `as str`"));
                None
            }
        }
    }

    /// The arguments by which the runtime takes the record.
    fn finished_record(&mut self, policy: &Arc<Policy>, port: Option<usize>) -> [Var; 2] {
        let record = match self.env.slots[&RECORD].value.clone() {
            Val::Object(record) => record,
            _ => Rc::new(self.empty_object(Openness::Closed)),
        };
        let (rest, undeclared) = self.input_rest.as_ref().and_then(|input| input.behind(record.rest)).unzip();
        let delivery = Delivery::new(Arc::clone(policy), record.ty(), port, undeclared);
        let record = Object { rest: rest.unwrap_or(record.rest), ..Rc::unwrap_or_clone(record) };
        [self.ir.prepared(Arc::new(delivery)), self.leaves(&record)]
    }

    fn yielded(&mut self, value: Option<&Val<'a>>, from_input: Var, policy: &Arc<Policy>) -> (Var, Type) {
        let render = |this: &mut Self| {
            let [delivery, leaves] = this.finished_record(policy, None);
            let text = this.call(&record::RENDER, &[delivery, leaves, from_input]);
            let text = this.unpack(text, &Type::Str);
            let is_withheld = this.is_null(&text);
            if this.state.needs_transaction() {
                this.cold_if(is_withheld, Self::undo_transaction);
            }
            this.ir.jump_if(is_withheld, this.next_record);
            text
        };
        let value = match value {
            None => render(self),
            Some(value) => {
                let none = self.ir.int(0);
                let has_raised = self.has_raised_since(none);
                self.cold_if(has_raised, |this| _ = render(this));
                value.clone()
            }
        };
        let packed = match &value {
            Val::Scalar(text) if text.ty == Type::Str => {
                let bytes = self.ir.boxed(Tag::Bytes, text.value);
                self.ir.select(text.is_null, self.null, bytes)
            }
            _ if matches!(value.ty(), Type::Float | Type::Bool) => self.pack(&value),
            _ => {
                let packed = self.pack(&value);
                self.call(&record::FOR_RULE, &[packed])
            }
        };
        (packed, value.ty())
    }

    pub fn drop_record(&mut self, span: Span) {
        if self.frames.iter().any(|frame| frame.enclosure == Enclosure::Loop) {
            let problem = Diagnostic::error(span, "`drop()` cannot be inside a loop");
            self.refuse(problem.help("set a flag in the loop, and drop after it"));
        }
        self.carry_state();
        self.ir.jump(self.on_drop);
    }
}
