//! Operators, from the loosest (arrows and `?:`) to the tightest (calls, members and indexes).
//!
//! Chains are read by loops, so only nesting in the source uses the stack.

use super::statements::STATEMENT_CALLS;
use super::{Parsed, Parser};
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::syntax::lexer::{Kind, Role};
use crate::smeltr::syntax::{
    BinaryOperator, Block, Expr, ExprKind, Function, Name, Parameter, UnaryOperator,
};

impl Parser<'_, '_> {
    /// Must be called as a child of its own, since chains move what the child holds.
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let mut choices = Vec::new();
        let last = loop {
            let operand =
                if self.at_arrow() { self.arrow()? } else { self.child(|parser| parser.binary(0))? };
            if !self.eat("?") {
                break operand;
            }
            self.sink()?;
            let then = self.nested(Self::expression)?;
            self.expect(":", "a choice has both values: `condition ? a : b`")?;
            self.took(Role::Infix);
            self.descend()?;
            choices.push((operand, then));
        };
        Ok(choices.into_iter().rfold(last, |otherwise, (condition, then)| Expr {
            span: condition.span.to(otherwise.span),
            kind: ExprKind::Conditional {
                condition: condition.into(),
                then: then.into(),
                otherwise: otherwise.into(),
            },
        }))
    }

    fn at_arrow(&self) -> bool {
        /// The most tokens that are looked through for the result type in `(x): T =>`.
        const LONGEST_RESULT: usize = 32;
        let result_then_arrow = || {
            let mut tokens = (4..LONGEST_RESULT).map(|distance| self.ahead(distance));
            tokens
                .find(|token| !token.is_word() && !matches!(token.text, "<" | ">"))
                .is_some_and(|token| token.text == "=>")
        };
        match [0, 1, 2, 3].map(|distance| self.ahead(distance).text) {
            ["(", ")", "=>" | ":", _] => true,
            [_, "=>", ..] => self.peek().is_word(),
            _ if !self.ahead(1).is_word() => false,
            ["(", _, "," | ":", _] | ["(", _, ")", "=>"] => true,
            ["(", _, ")", ":"] => result_then_arrow(),
            _ => false,
        }
    }

    fn arrow(&mut self) -> Parsed<Expr> {
        let start = self.peek().span;
        let parameters = if self.is("(") {
            self.parameters()?
        } else {
            vec![Parameter { name: self.binding()?, ty: None }]
        };
        let result = self.annotation()?;
        self.expect("=>", "only an arrow has a list in parentheses; an array is written `[a, b]`")?;
        let body = if self.is("{") {
            self.block()?
        } else {
            let value = self.nested(Self::expression)?;
            Block { statements: Vec::new(), span: value.span, value: Some(value) }
        };
        Ok(self.finish(start, ExprKind::Arrow(Box::new(Function { parameters, result, body }))))
    }

    pub(super) fn parameters(&mut self) -> Parsed<Vec<Parameter>> {
        let parameters = self.list(")", |parser| {
            Ok(Parameter {
                name: parser.binding()?,
                ty: parser.eat(":").then(|| parser.type_or_map()).transpose()?,
            })
        })?;
        self.refuse_repeats(parameters.iter().map(|parameter| &parameter.name));
        Ok(parameters)
    }

    pub(super) fn finish(&self, start: Span, kind: ExprKind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    /// An expression whose operators all bind more tightly than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed<Expr> {
        let mut left = self.unary()?;
        loop {
            let start = left.span;
            let kind = if self.is("as") && BinaryOperator::Less.precedence() > floor {
                self.sink()?;
                self.bump();
                ExprKind::Cast { value: left.into(), ty: self.child(Self::ty)? }
            } else if let Some((operator, length)) =
                self.operator().filter(|(found, _)| found.precedence() > floor)
            {
                self.sink()?;
                let operator_span = self.take_operator(length);
                let right = self.child(|parser| parser.binary(operator.precedence()))?;
                ExprKind::Binary { operator, operator_span, left: left.into(), right: right.into() }
            } else {
                return Ok(left);
            };
            left = self.finish(start, kind);
        }
    }

    /// The binary operator that is next, and how many tokens spell it.
    fn operator(&self) -> Option<(BinaryOperator, usize)> {
        match self.peek().text {
            _ if self.update().is_some() => None,
            ">" if self.is_joined(1, ">") => {
                Some((BinaryOperator::ShiftRight, 2 + usize::from(self.is_joined(2, ">"))))
            }
            ">" if self.is_joined(1, "=") => Some((BinaryOperator::GreaterOrEqual, 2)),
            text => Some((BinaryOperator::from_symbol(text)?, 1)),
        }
    }

    fn take_operator(&mut self, length: usize) -> Span {
        let span = self.peek().span.to(self.ahead(length - 1).span);
        for role in [Role::Infix, Role::RestOfInfix, Role::RestOfInfix].into_iter().take(length) {
            self.bump();
            self.took(role);
        }
        if self.source(span) == ">>>" {
            let help = "write `>>`, which keeps the sign, and clear the high bits with `&`";
            self.report(Diagnostic::error(span, "Smeltr has no `>>>`").help(help));
        }
        span
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let start = self.peek().span;
        let operator = UnaryOperator::ALL.into_iter().find(|operator| self.is(operator.symbol()));
        let Some(operator) = operator.filter(|_| self.update().is_none()) else { return self.power() };
        self.bump();
        self.took(Role::Prefix);
        let signed_number =
            operator == UnaryOperator::Negate && !matches!(self.ahead(1).text, "." | "[" | "**");
        let kind = match self.peek().kind {
            Kind::Integer(magnitude) if signed_number => self.integer(-i128::from(magnitude)),
            Kind::Float(magnitude) if signed_number => self.taken(ExprKind::Float(-magnitude)),
            _ => ExprKind::Unary { operator, operand: self.nested(Self::unary)?.into() },
        };
        Ok(self.finish(start, kind))
    }

    fn power(&mut self) -> Parsed<Expr> {
        let base = self.postfix()?;
        if !self.is("**") {
            return Ok(base);
        }
        self.sink()?;
        let (start, operator_span) = (base.span, self.bump());
        let right = self.nested(Self::unary)?.into();
        Ok(self.finish(
            start,
            ExprKind::Binary { operator: BinaryOperator::Power, operator_span, left: base.into(), right },
        ))
    }

    fn postfix(&mut self) -> Parsed<Expr> {
        let mut object = self.operand()?;
        while self.is(".") || self.is("[") {
            self.sink()?;
            let start = object.span;
            let kind = if self.eat(".") {
                self.member(object)?
            } else {
                ExprKind::Index { object: object.into(), index: self.enclosed("]")?.into() }
            };
            object = self.finish(start, kind);
        }
        Ok(object)
    }

    /// What follows the dot after `object`.
    fn member(&mut self, object: Expr) -> Parsed<ExprKind> {
        if !self.peek().is_word() {
            let help = match object.kind {
                ExprKind::Integer(_) => "put a digit after a decimal point, as in `1.0`",
                _ => "write a position as `a[0]`, and any other key as `a[\"key\"]`",
            };
            return Err(self.unexpected("a name after the dot", help));
        }
        let name = self.take_name();
        if !self.is("(") {
            return Ok(ExprKind::Member { object: object.into(), name });
        }
        if name.text == "assign" && matches!(&object.kind, ExprKind::Name(text) if text == "Object") {
            return self
                .call(Name { text: "Object.assign".to_owned(), span: object.span.to(name.span) }, None);
        }
        self.call(name, Some(object))
    }

    pub(super) fn call(&mut self, name: Name, receiver: Option<Expr>) -> Parsed<ExprKind> {
        let arguments = receiver.into_iter().chain(self.list(")", Self::expression)?).collect();
        if STATEMENT_CALLS.contains(&name.text.as_str()) {
            self.misplaced.push(name.clone());
        }
        Ok(ExprKind::Call { name, arguments })
    }

    /// The expression between the opening bracket that is next and `closer`.
    pub(super) fn enclosed(&mut self, closer: &str) -> Parsed<Expr> {
        let opener = self.bump();
        let inner = self.nested(Self::expression)?;
        self.close(opener, closer, &format!("`{closer}`"))?;
        Ok(inner)
    }
}
