//! Keeping an object's fields and its rest apart.
//!
//! A key is a known field or is in the rest, never both. The exception is a field that only some paths
//! wrote: its key stays in the rest until the field is read or its construct ends. It is *resolved*, and converted, only
//! then, so that a key which is overwritten anyway is never converted.

use std::rc::Rc;

use jackfield_jit::ir::Var;
use jackfield_runtime_abi::Tag;
use jackfield_smeltr_library::types::Type;
use jackfield_smeltr_library::values;

use super::field_map::Summary;
use super::value::{Field, Object, Openness, Val};
use crate::smeltr::compile::Compiler;

impl<'a> Compiler<'a> {
    /// Removes `key` from an object's rest, and gives what it held as a variant.
    pub fn take_from_rest(&mut self, object: &mut Object<'a>, key: &str) -> Val<'a> {
        if !object.is_open() {
            return Val::Null;
        }
        let arguments = [object.rest, self.text(key)];
        let held = self.call(&values::MEMBER, &arguments);
        object.rest = self.call(&values::WITHOUT, &arguments);
        self.input_rest.iter_mut().for_each(|input| input.note_removal(arguments[0], key, object.rest));
        self.tagged(Type::Variant, held)
    }

    /// Removes `key` from an object, known or not, and gives what it held.
    pub fn take_field(&mut self, object: &mut Object<'a>, key: &str) -> Val<'a> {
        match object.fields.remove(key) {
            Some(field) => field.value,
            None => self.take_from_rest(object, key),
        }
    }

    /// Makes the field `key` an object if it was unbound or null. An undeclared key becomes an open
    /// object that keeps what the key held.
    pub fn object_field(&mut self, object: &mut Object<'a>, key: &str) {
        let mut field = (object.field(key).cloned())
            .unwrap_or_else(|| Field { may_be_in_rest: object.is_open(), ..self.new_field(key, Val::Null) });
        if let Val::Null = field.value {
            let (rest, openness) = match std::mem::take(&mut field.may_be_in_rest) {
                true => {
                    let held = self.take_from_rest(object, key);
                    (self.as_object(&held), Openness::Open)
                }
                false => (self.null, Openness::Growing),
            };
            field.value = Object::without_fields(rest, openness).into();
            object.fields.put(field);
        }
        self.resolve_field(object, key);
    }

    /// A variant as a packed object, or null if it is anything else.
    pub fn as_object(&mut self, variant: &Val<'a>) -> Var {
        let packed = self.pack(variant);
        self.call(&values::AS_OBJECT, &[packed])
    }

    /// Gives a field its key's value on the records where no write ran.
    pub fn resolve_field(&mut self, object: &mut Object<'a>, name: &str) {
        let Some(field) = object.field(name).filter(|field| field.may_be_in_rest).cloned() else { return };
        let kept = self.take_from_rest(object, &field.name);
        let packed = self.pack(&kept);
        let (was_written, kept) =
            (self.ir.has_tag(Tag::Null, packed), self.convert(&kept, &field.value.ty()));
        let mut written = field.value.clone();
        self.resolve_fields(&mut written);
        let value = if let Val::Null = written { kept } else { self.choose(was_written, &written, &kept) };
        object.fields.put(Field { value, may_be_in_rest: false, ..field });
    }

    /// Resolves every field in `value`. One that was only ever given null goes back to being undeclared.
    pub fn resolve_fields(&mut self, value: &mut Val<'a>) {
        let Val::Object(object) = value else { return };
        for name in object.fields.keys_where(|summary| summary.may_be_in_rest) {
            let object = Rc::make_mut(object);
            if let Val::Null = object.fields[&name].value {
                object.fields.remove(&name);
            } else {
                self.resolve_field(object, &name);
                self.resolve_fields(&mut object.fields[&name].value);
            }
        }
    }

    /// Freezes the arrays in `value`, which are about to have another holder.
    pub fn share(&mut self, value: &mut Val<'a>) {
        match value {
            Val::Tagged(array) if array.is_mutable => {
                (array.value, array.is_mutable) = (self.ir.freeze(array.value), false);
            }
            Val::Object(object) => {
                for name in object.fields.keys_where(|summary| summary.is_mutable) {
                    self.share(&mut Rc::make_mut(object).fields[&name].value);
                }
            }
            _ => {}
        }
    }

    /// Marks a field, and all beneath it, as bound here.
    pub fn mark_bound(&self, field: &mut Field<'a>, is_declared: bool) {
        (field.depth, field.is_declared) = (self.depth, is_declared);
        if let Val::Object(object) = &mut field.value {
            Rc::make_mut(object).fields.update_all(|inner| self.mark_bound(inner, is_declared));
        }
    }

    /// After a construct: what it bound now belongs to the code around it, and outside all constructs is resolved.
    pub fn adopt_inner_fields(&mut self) {
        let depth = self.depth;
        let needs_it =
            |summary: Summary| summary.greatest_depth > depth || depth == 0 && summary.may_be_in_rest;
        for slot in self.env.slots.keys_where(needs_it) {
            let mut value = self.env.slots[&slot].value.clone();
            adopt(&mut value, depth);
            if depth == 0 {
                self.resolve_fields(&mut value);
            }
            self.env.slots[&slot].value = value;
        }
    }
}

fn adopt(value: &mut Val<'_>, depth: u32) {
    let Val::Object(object) = value else { return };
    for name in object.fields.keys_where(|summary| summary.greatest_depth > depth) {
        let field = &mut Rc::make_mut(object).fields[&name];
        field.depth = field.depth.min(depth);
        adopt(&mut field.value, depth);
    }
}
