//! A program's two ends: making the record from the input, and doing something with it afterwards.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use jackfield_jit::ir::{Builder, Label, Primitive, Var};
use jackfield_runtime_abi::exception::Kind;
use jackfield_runtime_abi::{Field as ContextField, functions};
use jackfield_smeltr_library::json::RecordLayout;
use jackfield_smeltr_library::record::{self, Charset, Delivery, Policy, mask_of};
use jackfield_smeltr_library::types::Type;
use jackfield_smeltr_library::values;

use super::Compiler;
use super::flow::{Enclosure, Jump};
use super::names::{Access, Env, METADATA, Path, RECORD, Scope};
use super::parsers::declared_at;
use super::statements::Ending;
use super::value::{Object, Openness, Val};
use super::write::{Binding, Write};
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::Program;
use crate::smeltr::syntax::{Block, Expr, ExprKind, Name, Statement, StatementKind};

/// What the record is made from. Each variable holds bytes.
#[derive(Clone, Copy)]
pub enum Input {
    /// Nothing: the record is empty, and closed.
    None,
    Json(Var, Charset),
    /// The text is the field `_raw`.
    Text(Var, Charset),
}

/// What is done with the record.
#[derive(Clone, Copy)]
pub enum Output {
    /// The program's value is published as JSON, and its exceptions are answered on an empty record.
    Value { subject: Var },
    /// Each record is published to its `__to` if `follows_to`, or else to the subject in the variable.
    Publish { subject: Var, follows_to: bool },
    /// The program's value, or else the record as JSON, is [`Yielded`]. For none, the code goes to `nil`.
    Yield { nil: Label },
}

/// A program's value for a rule: a tagged double, bytes, boolean or null, made from a value of type `ty`.
/// Where records are published instead, `ty` is theirs.
pub struct Yielded {
    pub value: Var,
    pub ty: Type,
}

/// Writes `program`'s code at the builder's position. The code is good only if no problem is an error.
pub fn compile(
    program: &Program,
    ir: &mut Builder,
    input: Input,
    output: Output,
    policy: &Arc<Policy>,
) -> (Yielded, Vec<Diagnostic>) {
    let (yes, no, null, on_drop, next_record) =
        (ir.bool(true), ir.bool(false), ir.null(), ir.label(), ir.label());
    let mut compiler = Compiler {
        ir,
        tables: &program.tables,
        prepared: &mut program.prepared.borrow_mut(),
        problems: Vec::new(),
        env: Env { slots: Vec::new(), may_have_raised: false },
        scope: Scope::default(),
        frames: Vec::new(),
        depth: 0,
        destination: None,
        raw_text: None,
        on_drop,
        next_record,
        may_unroll: matches!(output, Output::Publish { .. }),
        unless_called: HashMap::new(),
        work: 0,
        has_given_up: false,
        yes,
        no,
        null,
    };
    let yielded = compiler.program(&program.tree, input, output, policy);
    // Loops and functions are lowered more than once, and say the same each time.
    let Compiler { mut problems, unless_called, .. } = compiler;
    let mut seen = HashSet::new();
    problems.extend(unless_called.into_values().flatten());
    problems.retain(|problem| seen.insert((problem.span, problem.message.clone())));
    (yielded, problems)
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
    fn program(&mut self, tree: &'a Block, input: Input, output: Output, policy: &Arc<Policy>) -> Yielded {
        let end = self.next_record;
        let statements = self.begin(tree, input, policy);
        let from_input = self.ir.get(ContextField::Raised);
        let ((), mut frame) = self.within(Enclosure::Body(tree.span), |this| {
            this.scoped(|this| {
                this.statements(statements, tree.value.as_ref(), Ending::Result);
                this.jump(Jump::Return, Val::Null);
            });
        });
        let value = self.merge(frame.take(Jump::Return));
        self.adopt_inner_fields();

        let mut yielded = Yielded { value: self.null, ty: value.ty() };
        match output {
            Output::Value { subject } => {
                let packed = self.pack(&value);
                let text = self.call(&values::TO_JSON, &[packed]);
                self.ir.perform(&functions::PUBLISH, &[subject, text]);
                self.ir.continue_at(self.on_drop);
                self.env.slots[RECORD].value = Val::Null;
                let [delivery, leaves] = self.finished_record(policy);
                self.ir.perform(&record::RENDER, &[delivery, leaves, from_input]);
                return yielded;
            }
            Output::Publish { subject, follows_to } => {
                let subject = if follows_to { self.subject_or(subject, tree.span) } else { subject };
                let [delivery, leaves] = self.finished_record(policy);
                self.ir.perform(&record::DELIVER, &[delivery, leaves, from_input, subject]);
                self.ir.jump(self.next_record);
                yielded.ty = self.env.slots[RECORD].value.ty();
            }
            Output::Yield { .. } => {
                yielded = self.yielded(has_value(tree).then_some(&value), from_input, policy)
            }
        }
        let with_value = self.ir.enter(self.on_drop);
        self.ir.perform(&record::DISCARD, &[]);
        self.ir.jump(self.next_record);
        self.ir.enter(end);
        self.ir.perform(&record::END, &[]);
        if let Output::Yield { nil } = output {
            self.ir.jump(nil);
            self.ir.enter(with_value);
            self.ir.perform(&record::END, &[]);
        }
        yielded
    }

    /// Makes the record, and gives the statements that are still to be lowered.
    fn begin(&mut self, tree: &'a Block, input: Input, policy: &Arc<Policy>) -> &'a [Statement] {
        let (record, metadata) = (self.empty_object(Openness::Growing), self.metadata(input));
        self.env.slots = vec![self.new_field("$", record.into()), self.new_field("$", metadata)];
        let policy = self.ir.prepared(Arc::<Policy>::clone(policy));
        let (Input::Json(bytes, charset) | Input::Text(bytes, charset)) = input else {
            let nothing = self.ir.bytes("");
            self.ir.perform(&record::BEGIN, &[policy, nothing]);
            return &tree.statements;
        };
        let charset = self.ir.prepared(Arc::new(charset));
        self.ir.perform(&record::BEGIN, &[policy, bytes]);
        let text = self.call(&record::DECODE, &[charset, bytes]);
        let raw = self.scalar(Type::Str, text);
        if let Input::Text(..) = input {
            let path = Path { slot: RECORD, keys: vec![Name { text: "_raw".into(), span: tree.span }] };
            self.write(
                &path.place(tree.span),
                Write { value: raw, span: tree.span, binding: Binding::Declare },
            );
            return &tree.statements;
        }

        // The declarations that open the program are the parse's own, so their fields go straight to variables.
        self.raw_text = Some(raw.clone());
        let is_declaration =
            |statement: &&Statement| matches!(statement.kind, StatementKind::Declare { value: None, .. });
        let (declarations, others) =
            tree.statements.split_at(tree.statements.iter().take_while(is_declaration).count());
        self.statements(declarations, None, Ending::Nothing);
        let declared = declared_at(&self.env.slots[RECORD].value);
        let (plan, packed) = (self.plan("json", [].into_iter(), tree.span, &declared), self.pack(&raw));
        let mut record = plan.map_or(Val::Invalid, |plan| self.run_plan(plan, packed));
        if let Val::Object(record) = &mut record {
            let (record, none) = (Rc::make_mut(record), self.ir.int(0));
            let (rest, has_raised) =
                (self.ir.copy_as(self.ir.ty(record.rest), record.rest), self.has_raised_since(none));
            self.rarely(has_raised, |this| {
                let kept = this.call(&record::KEEP_UNPARSED, &[rest, text]);
                this.ir.assign(rest, kept);
            });
            record.rest = rest;
        }
        self.env.slots[RECORD].value = record;
        others
    }

    /// The `__` fields that describe the message. Those that the program never reads cost nothing.
    fn metadata(&mut self, input: Input) -> Val<'a> {
        let mut metadata = self.empty_object(Openness::Growing);
        if let Input::None = input {
            return metadata.into();
        }
        let [subject, headers, kind, name] =
            [&record::SUBJECT_TEXT, &record::HEADERS, &record::SOURCE_KIND, &record::SOURCE_NAME]
                .map(|function| self.call(function, &[]));
        let (is_replaying, name) = (self.ir.get(ContextField::Replaying), self.unpack(name, &Type::Str));
        let source = vec![self.new_field("type", self.scalar(Type::Str, kind)), self.new_field("name", name)];
        let subject = self.unpack(subject, &Type::Str);
        metadata.fields = vec![
            self.new_field("__subject", subject),
            self.new_field("__replaying", self.scalar(Type::Bool, is_replaying)),
            self.new_field(
                "__headers",
                Object { fields: Vec::new(), rest: headers, openness: Openness::Open }.into(),
            ),
            self.new_field(
                "__source",
                Object { fields: source, rest: self.null, openness: Openness::Closed }.into(),
            ),
        ];
        metadata.into()
    }

    /// What is at `path`: its value if it is bound, a variant if it may be an undeclared key, and else null.
    pub(super) fn undeclared_or_bound(&mut self, path: &Path) -> Val<'a> {
        let reported = self.problems.len();
        let value = self.read(path, Access::Whole);
        self.problems.truncate(reported);
        if value.is_invalid() && self.binding(path).is_none() { Val::Null } else { value }
    }

    /// For `name: T;`, the undeclared key at `path` as a declared field of the parse that it came from.
    pub(super) fn undeclared_key_as(&mut self, path: &Path, ty: &Type) -> Val<'a> {
        let held = self.undeclared_or_bound(path);
        let (Val::Tagged(held), Some(key)) = (&held, path.keys.last()) else {
            return self.convert(&held, ty);
        };
        let (name, prepared) = (self.ir.str(&key.text), self.ir.prepared(Arc::new(ty.clone())));
        let converted = self.call(&record::DECLARE_FIELD, &[name, prepared, held.value]);
        self.unpack(converted, ty)
    }

    /// The record's `__to`, or `subject` where that is null.
    fn subject_or(&mut self, subject: Var, span: Span) -> Var {
        let to = self
            .undeclared_or_bound(&Path { slot: METADATA, keys: vec![Name { text: "__to".into(), span }] });
        match to {
            Val::Scalar(to) if to.ty == Type::Str => self.ir.select(to.is_null, subject, to.value),
            Val::Null | Val::Invalid => subject,
            other => {
                let problem = Diagnostic::error(
                    span,
                    format!("`__to` must be `str`, but this program makes it `{}`", other.ty()),
                );
                self.refuse(problem.help("write it as `__to: str = ...;`, converting with `as str`"));
                subject
            }
        }
    }

    /// The arguments by which the runtime takes the record.
    fn finished_record(&mut self, policy: &Arc<Policy>) -> [Var; 2] {
        let record = match self.env.slots[RECORD].value.clone() {
            Val::Object(record) => record,
            _ => Rc::new(self.empty_object(Openness::Closed)),
        };
        let delivery = Delivery { policy: Arc::clone(policy), layout: RecordLayout::new(&record.ty()) };
        [self.ir.prepared(Arc::new(delivery)), self.leaves(&record)]
    }

    fn yielded(&mut self, value: Option<&Val<'a>>, from_input: Var, policy: &Arc<Policy>) -> Yielded {
        let render = |this: &mut Self| {
            let [delivery, leaves] = this.finished_record(policy);
            let text = this.call(&record::RENDER, &[delivery, leaves, from_input]);
            let text = this.unpack(text, &Type::Str);
            let is_withheld = this.is_null(&text);
            this.ir.jump_if(is_withheld, this.next_record);
            text
        };
        let value = match value {
            None => render(self),
            Some(value) => {
                let none = self.ir.int(0);
                let has_raised = self.has_raised_since(none);
                self.rarely(has_raised, |this| _ = render(this));
                value.clone()
            }
        };
        let packed = match &value {
            Val::Scalar(text) if text.ty == Type::Str => {
                let bytes = self.ir.boxed(jackfield_runtime_abi::Tag::Bytes, text.value);
                self.ir.select(text.is_null, self.null, bytes)
            }
            Val::Scalar(number) if number.ty == Type::Int => {
                let widened = self.convert(&value, &Type::Float);
                self.pack(&widened)
            }
            _ if matches!(value.ty(), Type::Float | Type::Bool) => self.pack(&value),
            _ => {
                let packed = self.pack(&value);
                self.call(&record::FOR_RULE, &[packed])
            }
        };
        Yielded { value: packed, ty: value.ty() }
    }

    pub(super) fn drop_record(&mut self, span: Span) {
        if self.frames.iter().any(|frame| frame.enclosure == Enclosure::Loop) {
            let problem = Diagnostic::error(span, "`drop()` cannot be inside a loop");
            self.refuse(problem.help("set a flag in the loop, and drop after it"));
        }
        self.ir.jump(self.on_drop);
    }

    /// The rest of the program becomes the body of a loop. Its variables are never assigned again,
    /// so every trip starts from the record as it is here.
    pub(super) fn unroll(&mut self, field: &'a Expr, keep: Option<&'a Expr>, span: Span) {
        let error = |message: &str| Diagnostic::error(span, message);
        if !self.may_unroll {
            self.refuse(
                error("`unroll` makes several records, and here there is room for one value")
                    .help("use `smeltr!`, or the `smeltr` command"),
            );
        } else if self.depth > 0 || self.current_function().is_some() {
            self.refuse(
                error("`unroll` cannot be inside an `if`, a loop, a `try` or a function")
                    .help("choose the array there, and unroll it afterwards"),
            );
        }
        let keeps_fields = keep.is_some_and(|keep| {
            if !matches!(keep.kind, ExprKind::Bool(_) | ExprKind::Invalid) {
                self.refuse(
                    Diagnostic::error(keep.span, "this must be `true` or `false`")
                        .help("it says whether each record keeps the other fields"),
                );
            }
            matches!(keep.kind, ExprKind::Bool(true))
        });
        let Some(path) = self.removable(field, "`unroll`") else { return };
        let value = self.read(&path, Access::Whole);
        let (array, item_type) = self.expect_array(&value, field.span, "`unroll`");
        for slot in 0..self.env.slots.len() {
            self.read(&Path { slot, keys: Vec::new() }, Access::Whole);
        }

        let (cursor, inherited) = (self.cursor(array), self.ir.get(ContextField::Raised));
        let (length, head, outer_drop) = (self.ir.length(array), self.ir.label(), self.on_drop);
        let is_empty = self.ir.with_int(Primitive::IntEq, length, 0);
        self.ir.jump_if(is_empty, outer_drop);
        self.ir.continue_at(head);
        let every_kind = self.ir.int(mask_of(Kind::ALL.iter().copied()));
        self.ir.perform(&record::TAKE_EXCEPTIONS, &[inherited, every_kind]);
        let (item, [finished, stopped]) = self.advance(cursor, item_type.as_ref());
        let here = self.leave(Val::Null);
        for (edge, label) in [(finished, self.next_record), (stopped, outer_drop)] {
            self.resume(edge);
            self.ir.jump(label);
        }
        self.ir.enter(outer_drop);
        self.ir.perform(&record::DISCARD, &[]);
        self.ir.jump(self.next_record);
        self.resume(here);
        (self.next_record, self.on_drop) = (head, self.ir.label());

        if !keeps_fields {
            self.env.slots[RECORD].value = self.empty_object(Openness::Growing).into();
        }
        self.write(
            &path.place(field.span),
            Write { value: item, span: field.span, binding: Binding::Replace },
        );
    }
}
