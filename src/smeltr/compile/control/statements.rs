//! Blocks and statements: which code lowers each kind, and the ones that choose.

use super::flow::{Enclosure, Jump};
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::expressions::Operands;
use crate::smeltr::compile::model::value::Val;
use crate::smeltr::syntax::{BinaryOperator, Block, Case, Expr, Statement, StatementKind};

/// What becomes of a block's last, unterminated expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Nothing,
    /// It is the result of the function or the program.
    Result,
}

impl<'a> Compiler<'a> {
    pub fn block(&mut self, block: &'a Block, ending: Ending) {
        self.scoped(|this| this.statements(&block.statements, block.value.as_ref(), ending));
    }

    pub fn statements(
        &mut self,
        statements: impl IntoIterator<Item = &'a Statement>,
        value: Option<&'a Expr>,
        ending: Ending,
    ) {
        let (mut statements, outer) = (statements.into_iter().peekable(), self.statement);
        while let Some(statement) = statements.next() {
            let is_last = statements.peek().is_none() && value.is_none();
            self.statement = statement.span;
            self.piece(statement.span, |this| {
                this.statement(statement, if is_last { ending } else { Ending::Nothing });
                this.stop_if_raised();
                Val::Null
            });
        }
        self.statement = value.map_or(outer, |value| value.span);
        match value {
            Some(value) if ending == Ending::Result => self.give(value),
            Some(value) => {
                self.value(value);
                self.stop_if_raised();
            }
            None => {}
        }
        self.statement = outer;
    }

    fn statement(&mut self, statement: &'a Statement, ending: Ending) {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Assign { target, value } => self.assign(target, value),
            StatementKind::Declare { target, ty, value } => self.declare(target, ty, value.as_ref()),
            StatementKind::Let { name, ty, value } => self.let_statement(name, ty.as_ref(), value),
            StatementKind::State { name, .. } => self.state_statement(name),
            StatementKind::ObjectAssign { target, value } => self.object_assign(target, value),
            StatementKind::Delete(fields) => fields.iter().for_each(|field| self.delete(field)),
            StatementKind::Move { from, to } => self.move_field(from, to),
            StatementKind::Drop => self.drop_record(span),
            StatementKind::Unroll { field, keep } => self.unroll(field, keep.as_ref(), span),
            StatementKind::If { condition, then, otherwise } => {
                self.if_statement(condition, then, otherwise.as_deref(), ending)
            }
            StatementKind::Switch { subject, cases, default } => {
                self.construct(|this| this.switch(subject, cases, default.as_deref()))
            }
            StatementKind::For { name, array, body } => {
                self.construct(|this| this.for_loop(name, array, body))
            }
            StatementKind::While { condition, body } => {
                self.construct(|this| this.while_loop(condition, body))
            }
            StatementKind::Try { body, catches, finally } => {
                self.construct(|this| this.try_statement(body, catches, finally.as_deref()))
            }
            StatementKind::Throw(name) => self.throw(name),
            StatementKind::Break => self.leave_early(
                Jump::Break,
                &[Enclosure::Loop, Enclosure::Switch],
                "`break` needs a loop or a `switch`",
                span,
            ),
            StatementKind::Continue => {
                self.leave_early(Jump::Continue, &[Enclosure::Loop], "`continue` needs a loop", span)
            }
            StatementKind::Function { name, function } => {
                let closure = self.closure(Some(self.env.slots.len()), function);
                self.bind_function(name, closure);
            }
            StatementKind::Return(value) if self.current_function().is_some() => self.give(value),
            StatementKind::Return(_) => {
                let problem = Diagnostic::error(span, "`return` needs a function around it");
                self.refuse(
                    problem.help("a program's value is its last expression, written without a semicolon"),
                );
            }
            StatementKind::Block(block) => self.block(block, ending),
            StatementKind::Expr(value) => _ = self.value(value),
            // An import has been replaced by its functions.
            StatementKind::Import(_) | StatementKind::Invalid => {}
        }
    }

    fn leave_early(&mut self, jump: Jump, from: &[Enclosure], needs: &str, span: Span) {
        if self.enclosures().any(|enclosure| from.contains(&enclosure)) {
            self.jump(jump, Val::Null);
        } else {
            self.refuse(
                Diagnostic::error(span, format!("{needs} around it"))
                    .help("to leave a function, use `return`"),
            );
        }
    }

    fn if_statement(
        &mut self,
        condition: &'a Expr,
        then: &'a Block,
        otherwise: Option<&'a Block>,
        ending: Ending,
    ) {
        let holds = self.condition(condition);
        self.stop_if_raised();
        self.construct(|this| {
            let other_path = this.split_unless(holds);
            this.block(then, ending);
            let first_path = this.leave(Val::Null);
            this.resume(other_path);
            if let Some(otherwise) = otherwise {
                this.block(otherwise, ending);
            }
            this.merge_with(vec![first_path], Val::Null);
        });
    }

    fn switch(&mut self, subject: &'a Expr, cases: &'a [Case], default: Option<&'a Block>) {
        let value = self.value(subject);
        self.stop_if_raised();
        let mut entries = Vec::new();
        for case in cases {
            let (values, spans) = ([value.clone(), self.value(&case.value)], [subject.span, case.value.span]);
            let matches = self.compare(&Operands {
                operator: BinaryOperator::Equal,
                span: case.value.span,
                values,
                spans,
            });
            self.stop_if_raised();
            entries.push((self.split_if(matches), Some(&case.body)));
        }
        entries.push((self.leave(Val::Null), default));
        let ((), mut frame) = self.within(Enclosure::Switch, |this| {
            let mut falls_through = false;
            for (entry, body) in entries {
                let from_above = falls_through.then(|| this.leave(Val::Null));
                this.merge(from_above.into_iter().chain([entry]).collect());
                body.into_iter().for_each(|body| this.block(body, Ending::Nothing));
                falls_through = !body.is_some_and(ends_with_break);
            }
        });
        self.merge_with(frame.take(Jump::Break), Val::Null);
    }
}

fn ends_with_break(block: &Block) -> bool {
    block.statements.last().is_some_and(|last| match &last.kind {
        StatementKind::Block(inner) => ends_with_break(inner),
        last => matches!(last, StatementKind::Break),
    })
}
