//! Tells an editor where a program binds its names.

use std::collections::HashSet;

use super::compile::spelling;
use super::syntax::{Block, Expr, ExprKind, Function, Name, Statement, StatementKind};
use crate::diagnostics::{Binding, BindingKind, FileId, Sources, Span};

/// `files` are the program's own, and then those whose functions have been put into `tree`.
pub fn bindings(tree: &Block, files: &[FileId], sources: &Sources) {
    let whole: Vec<_> = files.iter().map(|&file| Span::new(file, 0..sources.text(file).len())).collect();
    sources.notes.program(whole[0]);
    Walk { sources, whole: &whole, fields: HashSet::new() }.block(tree, None);
}

struct Walk<'a> {
    sources: &'a Sources,
    whole: &'a [Span],
    /// Those that have been declared or written so far.
    fields: HashSet<String>,
}

impl Walk<'_> {
    /// With no `scope`, it can be named in all the program's files.
    fn bind(&self, name: &Name, kind: BindingKind, scope: Option<Span>) {
        let scopes = scope.map_or_else(|| self.whole.to_vec(), |scope| vec![scope]);
        let (name, place) = (name.text.clone(), name.span);
        self.sources.notes.bound(Binding { name, kind, is_in_program: true, place, typed_at: place, scopes });
    }

    fn field(&mut self, target: &Expr) {
        if let Some((text, span)) = spelling(target).zip(target.name_span())
            && self.fields.insert(text.clone())
        {
            self.bind(&Name { text, span }, BindingKind::Field, None);
        }
    }

    /// The top level has no `extent`.
    fn block(&mut self, block: &Block, extent: Option<Span>) {
        block.statements.iter().for_each(|statement| self.statement(statement, extent));
        block.value.iter().for_each(|value| self.expr(value));
    }

    fn function(&mut self, function: &Function) {
        let body = Some(function.body.span);
        function.parameters.iter().for_each(|parameter| self.bind(&parameter.name, BindingKind::Local, body));
        self.block(&function.body, body);
    }

    fn statement(&mut self, statement: &Statement, extent: Option<Span>) {
        let rest = Some(Span { start: statement.span.end, ..extent.unwrap_or(self.whole[0]) });
        match &statement.kind {
            StatementKind::Assign { target, .. }
            | StatementKind::Declare { target, .. }
            | StatementKind::Move { to: target, .. } => self.field(target),
            StatementKind::Let { name, .. } | StatementKind::State { name, .. } => {
                self.bind(name, BindingKind::Local, rest);
                self.fields.extend(extent.is_none().then(|| name.text.clone()));
            }
            StatementKind::For { name, body, .. } => self.bind(name, BindingKind::Local, Some(body.span)),
            StatementKind::Try { catches, .. } => {
                catches
                    .iter()
                    .for_each(|catch| self.bind(&catch.name, BindingKind::Local, Some(catch.body.span)));
            }
            StatementKind::Function { name, function } => {
                self.bind(name, BindingKind::Function, extent);
                return self.function(function);
            }
            _ => {}
        }
        let (exprs, blocks) = statement.parts();
        exprs.into_iter().for_each(|expr| self.expr(expr));
        blocks.into_iter().for_each(|block| self.block(block, Some(block.span)));
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Arrow(function) => self.function(function),
            _ => expr.operands().into_iter().for_each(|operand| self.expr(operand)),
        }
    }
}
