//! The expressions that have no operator: literals, names and calls.

use super::{Parsed, Parser};
use crate::diagnostics::Diagnostic;
use crate::smeltr::syntax::lexer::Kind;
use crate::smeltr::syntax::{Entry, Expr, ExprKind, Name};

impl Parser<'_, '_> {
    pub(super) fn operand(&mut self) -> Parsed<Expr> {
        let token = self.peek();
        let start = token.span;
        let kind = match (&token.kind, token.text) {
            (&Kind::Integer(value), _) => self.integer(value.into()),
            (&Kind::Float(value), _) => self.taken(ExprKind::Float(value)),
            (Kind::Text(text), _) => self.taken(ExprKind::Text(text.to_string())),
            (Kind::Pattern(pattern), _) => self.taken(ExprKind::Pattern((**pattern).clone())),
            (Kind::Invalid, _) => self.taken(ExprKind::Invalid),
            (_, "null" | "undefined") => self.taken(ExprKind::Null),
            (_, word @ ("true" | "false")) => self.taken(ExprKind::Bool(word == "true")),
            (_, "$") => self.taken(ExprKind::Record),
            (Kind::Name, _) => {
                let name = self.take_name();
                if self.is("(") { self.call(name, None)? } else { ExprKind::Name(name.text) }
            }
            (_, "(") => self.enclosed(")")?.kind,
            (_, "[") => ExprKind::Array(self.list("]", Self::expression)?),
            (_, "{") => self.object()?,
            (_, "`") => self.template()?,
            _ => return Err(self.fail(self.not_an_operand())),
        };
        Ok(self.finish(start, kind))
    }

    /// Takes the token that `kind` was made from.
    pub(super) fn taken(&mut self, kind: ExprKind) -> ExprKind {
        self.bump();
        kind
    }

    pub(super) fn integer(&mut self, value: i128) -> ExprKind {
        let span = self.bump();
        value.try_into().map(ExprKind::Integer).unwrap_or_else(|_| {
            let help = format!("the largest is {}; write it with `.0` or an exponent for an `f64`", i64::MAX);
            self.report(Diagnostic::error(span, "this number does not fit `i64`").help(help));
            ExprKind::Invalid
        })
    }

    fn object(&mut self) -> Parsed<ExprKind> {
        let entries = self.list("}", Self::entry)?;
        self.refuse_repeats(entries.iter().filter_map(|entry| match entry {
            Entry::Field { key, .. } => Some(key),
            Entry::Spread(_) => None,
        }));
        Ok(ExprKind::Object(entries))
    }

    fn entry(&mut self) -> Parsed<Entry> {
        if self.eat("...") {
            return Ok(Entry::Spread(self.expression()?));
        }
        let shorthand =
            self.peek().kind == Kind::Name && !self.is("$") && matches!(self.ahead(1).text, "," | "}");
        let key = self.key()?;
        if shorthand {
            return Ok(Entry::Field {
                value: Expr { kind: ExprKind::Name(key.text.clone()), span: key.span },
                key,
            });
        }
        self.expect(":", "write `key: value`, and quote a key that holds a dot or a dash")?;
        Ok(Entry::Field { key, value: self.expression()? })
    }

    /// The key of a field, in a literal or in a type.
    pub(super) fn key(&mut self) -> Parsed<Name> {
        if self.peek().is_word() || matches!(self.peek().kind, Kind::Text(_)) {
            return Ok(self.take_name());
        }
        let help = if self.is("[") {
            "write a computed key afterwards: `o[k] = v;`"
        } else {
            "write a name or a string"
        };
        Err(self.unexpected("a key", help))
    }

    fn template(&mut self) -> Parsed<ExprKind> {
        self.bump();
        let mut parts = Vec::new();
        while !self.eat("`") {
            parts.push(match self.peek().kind {
                Kind::Text(_) => self.operand()?,
                _ if self.is("${") => self.enclosed("}")?,
                _ => return Err(self.unexpected("the end of the template", "end it with a backtick")),
            });
        }
        Ok(ExprKind::Template(parts))
    }
}
