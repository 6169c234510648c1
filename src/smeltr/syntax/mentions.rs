//! The names that pieces of a program could involve.

use std::collections::{HashMap, HashSet};

use super::{Block, Expr, ExprKind, Name, Statement, StatementKind};

#[derive(Default)]
pub struct Mentions<'t> {
    names: HashSet<&'t str>,
    /// Whether something acts on the record as a whole.
    has_record: bool,
    /// The bodies of functions that count only once they are named, and those that have just been.
    unnamed: HashMap<&'t str, &'t Block>,
    named: Vec<&'t Block>,
}

impl<'t> Mentions<'t> {
    /// Whether a statement that was added has `name` anywhere in it, or acts on the record as a whole.
    pub fn include(&self, name: &str) -> bool {
        self.has_record || self.names.contains(name)
    }

    /// Adds a function's body when something that is added later names the function.
    pub fn add_when_named(&mut self, name: &'t str, body: &'t Block) {
        self.unnamed.insert(name, body);
    }

    pub fn add(&mut self, statement: &'t Statement) {
        self.add_statement(statement);
        while let Some(body) = self.named.pop() {
            self.add_block(body);
        }
    }

    fn add_statement(&mut self, statement: &'t Statement) {
        match &statement.kind {
            StatementKind::Unroll { .. } => self.has_record = true,
            StatementKind::Let { name, .. } => _ = self.names.insert(&name.text),
            _ => {}
        }
        let (exprs, blocks) = statement.parts();
        exprs.into_iter().for_each(|expr| self.add_expr(expr));
        blocks.into_iter().for_each(|block| self.add_block(block));
    }

    fn add_block(&mut self, block: &'t Block) {
        block.statements.iter().for_each(|each| self.add_statement(each));
        block.value.iter().for_each(|value| self.add_expr(value));
    }

    fn add_expr(&mut self, expr: &'t Expr) {
        if let ExprKind::Name(name) | ExprKind::Call { name: Name { text: name, .. }, .. } = &expr.kind {
            self.named.extend(self.unnamed.remove(name.as_str()));
        }
        match &expr.kind {
            ExprKind::Record => self.has_record = true,
            ExprKind::Name(name) => _ = self.names.insert(name),
            ExprKind::Arrow(function) => self.add_block(&function.body),
            _ => expr.operands().into_iter().for_each(|operand| self.add_expr(operand)),
        }
    }
}
