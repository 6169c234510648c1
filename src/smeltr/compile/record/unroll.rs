//! `unroll`: one record for each item of an array.

use jackfield_jit::ir::{self, Primitive};
use jackfield_runtime_abi::Field as ContextField;
use jackfield_smeltr_library::record;

use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::model::value::{Openness, Val};
use crate::smeltr::compile::names::write::{Binding, Write};
use crate::smeltr::compile::names::{Access, Path, RECORD};
use crate::smeltr::compile::{Compiler, Output};
use crate::smeltr::syntax::{Expr, ExprKind};

impl<'a> Compiler<'a> {
    /// The rest of the program becomes the body of a loop. Its variables are never assigned again,
    /// so every trip starts from the record as it is here.
    pub fn unroll(&mut self, field: &'a Expr, keep: Option<&'a Expr>, span: Span) {
        let error = |message: &str| Diagnostic::error(span, message);
        if !matches!(self.output, Output::Publish { .. }) {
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
        for slot in self.env.slots.keys_where(|summary| summary.may_be_in_rest || summary.is_mutable) {
            self.read(&Path { slot, keys: Vec::new() }, Access::Whole);
        }
        self.carry_state();

        let (inherited, length, start) =
            (self.ir.get(ContextField::Raised), self.ir.length(array), self.ir.int(0));
        let (next, head) = (self.ir.copy_as(ir::Type::Int, start), self.ir.label());
        let is_empty = self.ir.with_int(Primitive::IntEq, length, 0);
        self.ir.jump_if(is_empty, self.on_drop);
        self.ir.continue_at(head);
        let has_more = self.ir.binary(Primitive::IntLt, next, length);
        self.ir.jump_unless(has_more, self.next_record);
        let may_go_on = self.ir.call(&record::NEXT_UNROLLED, &[inherited]);
        self.place_exceptions();
        self.ir.jump_unless(may_go_on, self.on_drop);
        self.begin_unrolled_transaction(next);
        let (packed, after) = (self.ir.item(array, next), self.ir.with_int(Primitive::IntAdd, next, 1));
        self.ir.assign(next, after);
        let item = item_type.map_or(Val::Invalid, |ty| self.unpack(packed, &ty));
        self.outer_drops.push((self.on_drop, self.next_record));
        (self.on_drop, self.next_record) = (self.ir.label(), head);

        if !keeps_fields {
            self.env.slots[&RECORD].value = self.empty_object(Openness::Growing).into();
        }
        self.write(&path.place(), Write { value: item, span: field.span, binding: Binding::Replace });
    }
}
