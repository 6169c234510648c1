//! Whether a piece of a program could involve a name.

use super::{Block, Entry, Expr, ExprKind, Statement, StatementKind};

impl Statement {
    /// Whether it has `name` anywhere in it, or acts on the record as a whole.
    pub fn mentions(&self, name: &str) -> bool {
        let (mut exprs, mut blocks): (Vec<&Expr>, Vec<&Block>) = Default::default();
        match &self.kind {
            StatementKind::Unroll { .. } => return true,
            StatementKind::Let { name: bound, .. } if bound.text == name => return true,
            StatementKind::Assign { target, value }
            | StatementKind::ObjectAssign { target, value }
            | StatementKind::Move { from: target, to: value } => exprs.extend([target, value]),
            StatementKind::Declare { target, value, .. } => exprs.extend([target].into_iter().chain(value)),
            StatementKind::Let { value, .. } | StatementKind::Return(value) | StatementKind::Expr(value) => {
                exprs.push(value)
            }
            StatementKind::Delete(fields) => exprs.extend(fields),
            StatementKind::If { condition, then, otherwise } => {
                exprs.push(condition);
                blocks.extend([&**then].into_iter().chain(otherwise.as_deref()));
            }
            StatementKind::Switch { subject, cases, default } => {
                exprs.extend(cases.iter().map(|case| &case.value).chain([subject]));
                blocks.extend(cases.iter().map(|case| &case.body).chain(default.as_deref()));
            }
            StatementKind::For { array: head, body, .. } | StatementKind::While { condition: head, body } => {
                exprs.push(head);
                blocks.push(body);
            }
            StatementKind::Try { body, catches, finally } => {
                blocks.extend(
                    catches.iter().map(|catch| &catch.body).chain([&**body]).chain(finally.as_deref()),
                );
            }
            StatementKind::Function { function, .. } => blocks.push(&function.body),
            StatementKind::Block(block) => blocks.push(block),
            StatementKind::Drop
            | StatementKind::Break
            | StatementKind::Continue
            | StatementKind::Throw(_)
            | StatementKind::Invalid => {}
        }
        exprs.iter().any(|expr| expr.mentions(name)) || blocks.iter().any(|block| block.mentions(name))
    }
}

impl Block {
    fn mentions(&self, name: &str) -> bool {
        self.statements.iter().any(|each| each.mentions(name))
            || self.value.iter().any(|value| value.mentions(name))
    }
}

impl Expr {
    fn mentions(&self, name: &str) -> bool {
        let any = |exprs: &[&Self]| exprs.iter().any(|expr| expr.mentions(name));
        match &self.kind {
            ExprKind::Record => true,
            ExprKind::Name(own) => own == name,
            ExprKind::Template(parts) | ExprKind::Array(parts) | ExprKind::Call { arguments: parts, .. } => {
                parts.iter().any(|part| part.mentions(name))
            }
            ExprKind::Object(entries) => {
                entries.iter().any(|(Entry::Field { value, .. } | Entry::Spread(value))| value.mentions(name))
            }
            ExprKind::Member { object: only, .. }
            | ExprKind::Unary { operand: only, .. }
            | ExprKind::Cast { value: only, .. } => any(&[only]),
            ExprKind::Index { object: left, index: right } | ExprKind::Binary { left, right, .. } => {
                any(&[left, right])
            }
            ExprKind::Conditional { condition, then, otherwise } => any(&[condition, then, otherwise]),
            ExprKind::Arrow(function) => function.body.mentions(name),
            _ => false,
        }
    }
}
