//! The statements that bind, write, declare and remove names.

use std::rc::Rc;

use jackfield_smeltr_library::types::{ObjectType, Type};

use super::write::{Binding, Write};
use super::{Access, METADATA, Path, RECORD, spelling};
use crate::diagnostics::Diagnostic;
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::expressions::objects::Overlay;
use crate::smeltr::compile::model::types::{self, Variants};
use crate::smeltr::compile::model::value::{Object, Openness, Val};
use crate::smeltr::compile::record::parsers::{as_parse, declared_at};
use crate::smeltr::compile::state::maps;
use crate::smeltr::syntax::{self, Expr, Name};

impl<'a> Compiler<'a> {
    /// The value of a write to `destination`. If it is a parse, `declared` gives its declared fields.
    fn written_value(
        &mut self,
        destination: Option<String>,
        value: &'a Expr,
        declared: impl FnOnce(&Self) -> ObjectType,
    ) -> Val<'a> {
        self.destination = destination;
        match as_parse(value) {
            Some((name, arguments)) => {
                let declared = declared(self);
                self.parse(name, arguments, value.span, &declared)
            }
            None => self.value(value),
        }
    }

    /// The declared fields of a parse into `target`. The record takes any key.
    fn fields_at(&self, target: &Expr) -> ObjectType {
        let path = self.path(target);
        let held = path.as_ref().and_then(|path| self.binding(path));
        let is_record = path.is_some_and(|path| path.slot == RECORD && path.keys.is_empty());
        let declared = declared_at(held.map_or(&Val::Null, |held| &held.value));
        ObjectType { is_open: declared.is_open || is_record, ..declared }
    }

    pub fn assign(&mut self, target: &'a Expr, value: &'a Expr) {
        let place = self.place(target);
        let written = self.written_value(spelling(target), value, |this| this.fields_at(target));
        self.destination = None;
        if let Some(place) = place {
            self.write(&place, Write { value: written, span: value.span, binding: Binding::Keep });
            self.note_target(target);
        }
    }

    /// `value` for a name whose type is written out.
    fn typed_value(&mut self, destination: Option<String>, ty: &syntax::Type, value: &'a Expr) -> Val<'a> {
        let ty = types::resolve(ty);
        let written = self.written_value(destination, value, |_| match &ty {
            Some(Type::Object(object)) => ObjectType::clone(object),
            _ => declared_at(&Val::Null),
        });
        let typed = ty.map_or(Val::Invalid, |ty| {
            self.naming_refusal(value, &written, |this| {
                this.conform(&written, &ty, Variants::Converted, value.span)
            })
        });
        self.destination = None;
        typed
    }

    pub fn let_statement(&mut self, name: &Name, ty: Option<&syntax::Type>, value: &'a Expr) {
        let bound = match ty {
            Some(ty) => self.typed_value(Some(name.text.clone()), ty, value),
            None if as_parse(value).is_some() => self.written_value(None, value, |_| declared_at(&Val::Null)),
            None => {
                self.destination = Some(name.text.clone());
                self.value_or_function(value, Access::Whole)
            }
        };
        self.destination = None;
        self.stop_if_raised();
        if let Val::Function(_) = bound {
            self.bind_function(name, bound)
        } else {
            _ = self.bind_local(name, bound)
        }
    }

    /// The path of `target`, which `user` needs to be a name or a field beneath one.
    fn named_field(&mut self, target: &Expr, user: &str) -> Option<Path> {
        let path = self.path(target);
        if self.map_named(target).is_some() {
            self.refuse(maps::not_a_value(target.span));
        } else if path.is_none() && !matches!(target.kind, syntax::ExprKind::Invalid) {
            let problem = Diagnostic::error(target.span, format!("{user} needs the name of a field"));
            self.refuse(
                problem.help(
                    "write `a`, `a.b` or `$[\"a-b\"]`; to remove a computed key, write `o[key] = null;`",
                ),
            );
        }
        path.filter(|path| self.is_writable(path, target.span))
    }

    fn is_bound_outside(&self, path: &Path) -> bool {
        self.binding(path).is_some_and(|field| field.depth < self.depth)
    }

    pub fn declare(&mut self, target: &'a Expr, ty: &syntax::Type, value: Option<&'a Expr>) {
        if self.redeclares_state(target, value.is_some()) {
            return;
        }
        let Some(path) = self.named_field(target, "a declaration") else { return };
        let name = spelling(target);
        let error = |what: &str| {
            Diagnostic::error(target.span, format!("`{}` {what}", name.as_deref().unwrap_or("$")))
        };
        if self.is_bound_outside(&path) {
            let problem = error("is bound outside this block, so its type cannot be declared here");
            self.refuse(problem.help("declare it before the block, and assign to it here"));
            return;
        }
        let declared = match (value, types::resolve(ty)) {
            (Some(value), _) => self.typed_value(name, ty, value),
            (None, _) if self.binding(&path).is_some() => {
                self.refuse(
                    error("is already bound")
                        .help("declare it before its first write, or retype it with `name: T = name as T;`"),
                );
                return;
            }
            (None, Some(Type::Str)) if self.is_raw_text(&path) => return,
            (None, Some(ty)) => self.undeclared_key_as(&path, &ty),
            (None, None) => Val::Invalid,
        };
        let span = value.map_or(ty.span, |value| value.span);
        self.write(&path.place(), Write { value: declared, span, binding: Binding::Declare });
        self.note_target(target);
    }

    pub fn object_assign(&mut self, target: &'a Expr, value: &'a Expr) {
        let path = self.named_field(target, "`Object.assign`");
        let source = self.written_value(None, value, |this| this.fields_at(target));
        let (Some(path), Some(source)) = (path, self.object_operand(&source, value.span, "`Object.assign`"))
        else {
            return;
        };
        let held = self.undeclared_or_bound(&path);
        if held.is_variant() && self.binding(&path).is_some() {
            let problem = Diagnostic::error(target.span, "`Object.assign` cannot write into a variant");
            self.refuse(problem.help("make it an object first, as in `o: {...} = o;`"));
        }
        let Some(held) = self.object_operand(&held, target.span, "`Object.assign`") else { return };
        let mut held: Object<'a> = Rc::unwrap_or_clone(held);
        if path.slot == RECORD && path.keys.is_empty() && !held.is_open() {
            held.openness = Openness::Growing;
        }
        let how = if as_parse(value).is_some() { Overlay::Parse } else { Overlay::Assign };
        let assigned = self.overlay(held, &source, how).into();
        self.write(&path.place(), Write { value: assigned, span: value.span, binding: Binding::Update });
    }

    /// The path of a field that `user` is to remove.
    pub fn removable(&mut self, field: &'a Expr, user: &str) -> Option<Path> {
        let path = self.named_field(field, user)?;
        if path.keys.is_empty() {
            let (what, fix) = match path.slot {
                RECORD | METADATA => ("the record", "empty it with `$ = {};`, or discard it with `drop();`"),
                slot if self.state.holds(slot) => ("state", "copy it with `=`, or clear it with `= null`"),
                _ => ("a local", "a local never reaches the record; copy it with `=`"),
            };
            self.refuse(
                Diagnostic::error(field.span, format!("{user} takes a field, and this is {what}")).help(fix),
            );
            return None;
        }
        Some(path)
    }

    pub fn delete(&mut self, field: &'a Expr) {
        let Some(path) = self.removable(field, "`delete`") else { return };
        if self.is_bound_outside(&path) {
            let problem = Diagnostic::error(
                field.span,
                "a field that is bound outside this block cannot be deleted in it",
            );
            self.refuse(problem.help(format!("write `{} = null;`", spelling(field).unwrap_or_default())));
        } else if !self.read(&path, Access::Part).is_invalid() {
            self.remove(&path);
        }
    }

    pub fn move_field(&mut self, from: &'a Expr, to: &'a Expr) {
        let (Some(source), Some(target)) = (self.removable(from, "`move`"), self.named_field(to, "`move`"))
        else {
            return;
        };
        let (value, span) = (self.read(&source, Access::Whole), from.span);
        if self.is_bound_outside(&source) {
            self.write(&source.place(), Write { value: Val::Null, span, binding: Binding::Keep });
        } else {
            self.remove(&source);
        }
        let binding = if self.is_bound_outside(&target) || target.slot > METADATA {
            Binding::Keep
        } else {
            Binding::Replace
        };
        self.write(&target.place(), Write { value, span, binding });
    }
}
