//! Making the record from a line or a payload, with the fields that the program declares.

use std::rc::Rc;
use std::sync::Arc;

use jackfield_formats::functions::DOCUMENT_AS_JSON;
use jackfield_jit::ir::{Builder, Var};
use jackfield_runtime_abi::Field as ContextField;
use jackfield_smeltr_library::parse::{PARSE_BINARY, PARSE_INPUT};
use jackfield_smeltr_library::record::{self, Charset, Policy};
use jackfield_smeltr_library::types::Type;

use super::parsers::declared_at;
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::control::statements::Ending;
use crate::smeltr::compile::model::field_map::Fields;
use crate::smeltr::compile::model::value::{Object, Openness, Val};
use crate::smeltr::compile::names::write::{Binding, Write};
use crate::smeltr::compile::names::{METADATA, Path, RECORD, fixed_key, spelling};
use crate::smeltr::syntax::{Block, Expr, ExprKind, Mentions, Name, Statement, StatementKind};

/// What the record is made from. Each variable but a format holds bytes.
#[derive(Clone, Copy)]
pub enum Input {
    /// Nothing: the record is empty, and closed.
    None,
    Json(Var, Charset),
    /// A checked payload, which is read as its JSON would be, and its prepared format.
    Document {
        payload: Var,
        format: Var,
    },
    /// The text is the field `_raw`.
    Text(Var, Charset),
    /// The bytes are.
    Bytes(Var),
}

impl Input {
    pub fn bytes(self, ir: &mut Builder) -> Var {
        match self {
            Self::None => ir.bytes(""),
            Self::Json(bytes, _) | Self::Text(bytes, _) | Self::Bytes(bytes) => bytes,
            Self::Document { payload, .. } => payload,
        }
    }
}

/// The declarations that are the input parse's own, whose fields go straight to variables, and the other
/// statements. A declaration is the parse's unless something before it may use its name.
fn split_input_declarations(tree: &Block) -> (Vec<&Statement>, Vec<&Statement>) {
    /// A declaration after more statements than this is never the parse's.
    const MOST_PASSED: usize = 256;
    let (mut declarations, mut others, mut mentions) = (Vec::new(), Vec::new(), Mentions::default());
    let mut imported = 0;
    for statement in &tree.statements {
        // A library may mention any name, and must not slow the programs that import it first.
        if let StatementKind::Function { name, function } = &statement.kind
            && statement.span.file != tree.span.file
        {
            mentions.add_when_named(&name.text, &function.body);
            others.push(statement);
            imported += 1;
            continue;
        }
        let is_early = others.len() - imported <= MOST_PASSED;
        let is_own = matches!(&statement.kind, StatementKind::Declare { target, value: None, .. }
            if is_early && root_name(target).is_some_and(|name| !mentions.include(&name)));
        if is_own {
            declarations.push(statement);
            continue;
        }
        if is_early {
            mentions.add(statement);
        }
        others.push(statement);
    }
    (declarations, others)
}

/// The `a` of `a.b.c`.
fn root_name(target: &Expr) -> Option<String> {
    match fixed_key(target) {
        Some((object, _)) if !matches!(object.kind, ExprKind::Record) => root_name(object),
        _ => spelling(target),
    }
}

impl<'a> Compiler<'a> {
    /// Makes the record, and gives the statements that are still to be lowered.
    pub fn begin(&mut self, tree: &'a Block, input: Input, policy: &Arc<Policy>) -> Vec<&'a Statement> {
        let (record, metadata) = (self.empty_object(Openness::Growing), self.metadata(input));
        for (slot, value) in [(RECORD, record.into()), (METADATA, metadata)] {
            self.env.slots.insert(slot, self.new_field("$", value));
        }
        let (policy, bytes) = (self.ir.prepared(Arc::<Policy>::clone(policy)), input.bytes(self.ir));
        self.ir.perform(&record::BEGIN, &[policy, bytes]);
        self.declare_state(tree);
        let (ty, text) = match input {
            Input::None => return tree.statements.iter().collect(),
            Input::Bytes(_) => (Type::Bytes, bytes),
            // The call is dropped unless the program reads `_raw`.
            Input::Document { format, .. } => (Type::Str, self.call(&DOCUMENT_AS_JSON, &[format, bytes])),
            Input::Json(_, charset) | Input::Text(_, charset) => {
                let charset = self.ir.prepared(Arc::new(charset));
                (Type::Str, self.call(&record::DECODE, &[charset, bytes]))
            }
        };
        let raw = self.scalar(ty, text);
        if let Input::Text(..) | Input::Bytes(_) = input {
            let path = Path { slot: RECORD, keys: vec![Name { text: "_raw".into(), span: tree.span }] };
            self.write(&path.place(), Write { value: raw, span: tree.span, binding: Binding::Declare });
            return tree.statements.iter().collect();
        }

        self.raw_text = Some(raw);
        let (declarations, others) = split_input_declarations(tree);
        self.statements(declarations.iter().copied(), None, Ending::Nothing);
        let declared = declared_at(&self.env.slots[&RECORD].value);
        let plan = self.plan("json", [].into_iter(), tree.span, &declared);
        let mut record = plan.map_or(Val::Invalid, |plan| match input {
            Input::Document { format, .. } => self.run_plan(plan, &PARSE_BINARY, &[format, bytes]),
            _ => self.run_plan(plan, &PARSE_INPUT, &[text]),
        });
        for declaration in declarations {
            if let StatementKind::Declare { target, .. } = &declaration.kind
                && let Some((name, site)) = spelling(target).zip(self.site(declaration.span))
            {
                let name = self.text(&name);
                self.ir.perform(&record::PLACE_FIELD, &[site, name]);
            }
        }
        if let Val::Object(record) = &mut record {
            let (record, none) = (Rc::make_mut(record), self.ir.int(0));
            let (rest, has_raised) =
                (self.ir.copy_as(self.ir.ty(record.rest), record.rest), self.has_raised_since(none));
            self.cold_if(has_raised, |this| {
                let text = match input {
                    Input::Document { format, .. } => this.call(&DOCUMENT_AS_JSON, &[format, bytes]),
                    _ => text,
                };
                let kept = this.call(&record::KEEP_UNPARSED, &[rest, text]);
                this.ir.assign(rest, kept);
            });
            record.rest = rest;
            self.open_input_rest(record);
        }
        self.env.slots[&RECORD].value = record;
        self.discard_hidden_keys();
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
        let source = Fields::from_iter([
            self.new_field("type", self.scalar(Type::Str, kind)),
            self.new_field("name", name),
        ]);
        let subject = self.unpack(subject, &Type::Str);
        metadata.fields = Fields::from_iter([
            self.new_field("__subject", subject),
            self.new_field("__replaying", self.scalar(Type::Bool, is_replaying)),
            self.new_field("__headers", Object::without_fields(headers, Openness::Open).into()),
            self.new_field(
                "__source",
                Object { fields: source, rest: self.null, openness: Openness::Closed }.into(),
            ),
        ]);
        metadata.into()
    }

    /// For `name: T;`, the undeclared key at `path` as a declared field of the parse that it came from.
    pub fn undeclared_key_as(&mut self, path: &Path, ty: &Type) -> Val<'a> {
        let held = self.undeclared_or_bound(path);
        let (Val::Tagged(held), Some(key)) = (&held, path.keys.last()) else {
            return self.convert(&held, ty);
        };
        let (name, prepared) = (self.text(&key.text), self.ir.prepared(Arc::new(ty.clone())));
        let converted = self.call(&record::DECLARE_FIELD, &[name, prepared, held.value]);
        self.unpack(converted, ty)
    }
}
