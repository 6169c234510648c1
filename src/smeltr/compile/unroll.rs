//! `unroll`: one record for each item of an array.

use jackfield_jit::ir::Primitive;
use jackfield_runtime_abi::Field as ContextField;
use jackfield_runtime_abi::exception::Kind;
use jackfield_smeltr_library::record::{self, mask_of};

use super::Compiler;
use super::names::{Access, Path, RECORD};
use super::value::{Openness, Val};
use super::write::{Binding, Write};
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::syntax::{Expr, ExprKind};

impl<'a> Compiler<'a> {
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
        self.write(&path.place(), Write { value: item, span: field.span, binding: Binding::Replace });
    }
}
