//! Names: what is in scope, what a path of them refers to, and reading it.

pub mod assignments;
pub mod scope;
pub mod write;

use std::rc::Rc;

use jackfield_smeltr_library::types::Type;
use jackfield_smeltr_library::values;

use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::convert::describe;
use crate::smeltr::compile::model::field_map::FieldMap;
use crate::smeltr::compile::model::value::{Field, Object, Val};
use crate::smeltr::syntax::{Expr, ExprKind, Name};

/// The slot of the record.
pub const RECORD: usize = 0;
/// The slot of the `__` fields, which outlast the record's own and are never written out.
pub const METADATA: usize = 1;

/// What every name holds at one point of one path.
#[derive(Clone)]
pub struct Env<'a> {
    /// The record, its metadata, and then the locals of all the calls in progress.
    pub slots: FieldMap<'a, usize>,
    /// Within a `try`: whether an exception may have been raised since it last looked.
    pub may_have_raised: bool,
}

/// A name, or a field beneath one, with every key known.
pub struct Path {
    pub slot: usize,
    pub keys: Vec<Name>,
}

/// How much of an array a read lets out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Whole,
    /// Only an item or the length, so the name may go on writing to it in place.
    Part,
}

/// The object and key of `object.key` or `object["key"]`.
pub fn fixed_key(expr: &Expr) -> Option<(&Expr, Name)> {
    match &expr.kind {
        ExprKind::Member { object, name } => Some((object, name.clone())),
        ExprKind::Index { object, index } if let ExprKind::Text(text) = &index.kind => {
            Some((object, Name { text: text.clone(), span: index.span }))
        }
        _ => None,
    }
}

/// `a.b.c`, if `expr` is a name or a field beneath one.
pub fn spelling(expr: &Expr) -> Option<String> {
    match (&expr.kind, fixed_key(expr)) {
        (ExprKind::Name(name), _) => Some(name.clone()),
        (_, Some((Expr { kind: ExprKind::Record, .. }, key))) => Some(key.text),
        (_, Some((object, key))) => Some(format!("{}.{}", spelling(object)?, key.text)),
        _ => None,
    }
}

impl<'a> Compiler<'a> {
    /// A map has none, and neither has anything in it.
    pub fn path(&self, expr: &Expr) -> Option<Path> {
        let (mut path, key) = match &expr.kind {
            ExprKind::Record => return Some(Path { slot: RECORD, keys: Vec::new() }),
            ExprKind::Name(name) if let Some(slot) = self.local(name) => {
                let is_map = matches!(self.env.slots[&slot].value, Val::Map(_));
                return (!is_map).then(|| Path { slot, keys: Vec::new() });
            }
            ExprKind::Name(name) => {
                (Path { slot: RECORD, keys: Vec::new() }, Name { text: name.clone(), span: expr.span })
            }
            _ => fixed_key(expr).and_then(|(object, key)| Some((self.path(object)?, key)))?,
        };
        if path.slot == RECORD && path.keys.is_empty() && key.text.starts_with("__") {
            path.slot = METADATA;
        }
        path.keys.push(key);
        Some(path)
    }

    /// The field or local at `path`, if it is bound.
    pub fn binding(&self, path: &Path) -> Option<&Field<'a>> {
        path.keys.iter().try_fold(&self.env.slots[&path.slot], |field, key| match &field.value {
            Val::Object(object) => object.field(&key.text),
            _ => None,
        })
    }

    /// Whether `path` is the `_raw` that JSON input can read but does not have as a field.
    pub fn is_raw_text(&self, path: &Path) -> bool {
        let is_named_so = matches!((path.slot, &path.keys[..]), (RECORD, [key]) if key.text == "_raw");
        is_named_so && self.raw_text.is_some() && self.binding(path).is_none()
    }

    /// Whether `path` leads to an object that is not open, and on by a key that it lacks.
    fn is_absent(&self, path: &Path) -> bool {
        let mut value = &self.env.slots[&path.slot].value;
        for key in &path.keys {
            let Val::Object(object) = value else { return false };
            let Some(field) = object.field(&key.text) else { return !object.is_open() };
            value = &field.value;
        }
        false
    }

    /// Whether `path` starts with a name that a closed record lacks.
    fn is_unknown(&self, path: &Path) -> bool {
        let (Val::Object(object), Some(key)) = (&self.env.slots[&path.slot].value, path.keys.first()) else {
            return false;
        };
        path.slot <= METADATA && !object.is_open() && object.field(&key.text).is_none()
    }

    pub fn read(&mut self, path: &Path, access: Access) -> Val<'a> {
        if let Some(raw) = self.raw_text.clone().filter(|_| self.is_raw_text(path)) {
            return raw;
        }
        if let Some(key) = self.key_at(path) {
            return key;
        }
        let mut root = self.env.slots[&path.slot].value.clone();
        let value = match &root {
            Val::Object(object) if self.is_unknown(path) => self.unknown_name(object, &path.keys[0]),
            _ => self.read_within(&mut root, &path.keys, access),
        };
        self.env.slots[&path.slot].value = root;
        value
    }

    /// What is at `path`: its value if it is bound, a variant if it may be an undeclared key, and else null.
    pub fn undeclared_or_bound(&mut self, path: &Path) -> Val<'a> {
        // Reading would look among all the fields for one to suggest.
        if self.is_absent(path) && !self.is_raw_text(path) {
            return Val::Null;
        }
        let before = (self.problems.len(), self.error_bytes, self.has_given_up);
        let value = self.read(path, Access::Whole);
        self.problems.truncate(before.0);
        (_, self.error_bytes, self.has_given_up) = before;
        if value.is_invalid() && self.binding(path).is_none() { Val::Null } else { value }
    }

    fn read_within(&mut self, holder: &mut Val<'a>, keys: &[Name], access: Access) -> Val<'a> {
        match (holder, keys.split_first()) {
            (holder, None) => {
                self.resolve_fields(holder);
                if access == Access::Whole || matches!(holder, Val::Object(_)) {
                    self.share(holder);
                }
                holder.clone()
            }
            (Val::Object(object), Some((key, deeper))) if let Some(field) = object.field(&key.text) => {
                let (name, object) = (Rc::clone(&field.name), Rc::make_mut(object));
                self.resolve_field(object, &name);
                self.read_within(&mut object.fields[&name].value, deeper, access)
            }
            (holder, _) => keys.iter().fold(holder.clone(), |value, key| self.member(&value, key)),
        }
    }

    /// `value.key`
    pub fn member(&mut self, value: &Val<'a>, key: &Name) -> Val<'a> {
        let holder = match value {
            Val::Invalid | Val::Null => return value.clone(),
            Val::Object(object) if let Some(field) = object.field(&key.text) => return field.value.clone(),
            Val::Object(object) if object.is_open() => object.rest,
            Val::Object(object) => {
                let names =
                    self.candidates(|_| object.fields.iter().map(|field| field.name.to_string()).collect());
                let problem =
                    Diagnostic::error(key.span, format!("`{}` has no field `{}`", object.ty(), key.text));
                return self.refuse(
                    problem
                        .suggest(&key.text, names)
                        .quoted_unless(crate::smeltr::syntax::is_bare_name)
                        .help("only an open object, `{...}`, has other keys"),
                );
            }
            Val::Tagged(tagged) if tagged.ty == Type::Variant => tagged.value,
            _ => return self.refuse(no_fields(&value.ty(), key)),
        };
        let key = self.text(&key.text);
        let member = self.call(&values::MEMBER, &[holder, key]);
        self.tagged(Type::Variant, member)
    }

    fn unknown_name(&mut self, record: &Object<'a>, name: &Name) -> Val<'a> {
        let known = self.candidates(|this| {
            this.visible_locals().chain(record.fields.iter()).map(|field| field.name.to_string()).collect()
        });
        let problem = Diagnostic::error(name.span, format!("unknown name `{}`", name.text));
        self.refuse_unknown(match crate::diagnostics::closest(&name.text, &known) {
            Some(_) => problem.suggest(&name.text, &known).quoted_unless(crate::smeltr::syntax::is_bare_name),
            None => problem.help(format!("write to it first, or declare it, as in `{}: str;`", name.text)),
        })
    }
}

pub fn no_fields(ty: &Type, key: &Name) -> Diagnostic {
    let problem = Diagnostic::error(key.span, format!("`{ty}` has no fields"));
    match jackfield_smeltr_library::builtins::find(&key.text) {
        Some(function) => problem.help(format!("to call the function, write `.{}()`", function.name)),
        None => {
            problem.help("only an object has fields; a name holds an object or a single value, never both")
        }
    }
}

pub fn not_indexable(span: Span, ty: &Type) -> Diagnostic {
    Diagnostic::error(span, format!("`{ty}` cannot be indexed"))
        .label(describe(ty))
        .help("`[...]` works on arrays, text, bytes, objects and variants")
}
