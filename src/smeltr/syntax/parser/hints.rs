//! Errors for what other languages have and Smeltr lacks, each naming what to write instead.

use super::Parser;
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::syntax::BinaryOperator;
use crate::smeltr::syntax::lexer::Kind;

impl Parser<'_, '_> {
    /// What the next token probably meant, when it follows a whole expression and cannot continue it.
    pub(super) fn hint(&self) -> Option<Diagnostic> {
        let Some(update) = self.update() else {
            let span = self.peek().span;
            let (message, help) = match self.peek().text {
                "=" => (
                    "assignment is a statement, and has no value",
                    "write `==` to compare, or assign beforehand",
                ),
                "and" => ("Smeltr has no `and`", "write `&&`"),
                "or" => ("Smeltr has no `or`", "write `||`"),
                "in" => ("Smeltr has no `in`", "write `items.includes(x)`, or `o[key] != null`"),
                "(" if self.previous().kind != Kind::Name && !self.starts_line() => {
                    ("only a name can be called", "bind the function with `let`, and call that")
                }
                "." => ("a method or field cannot follow a type", "add parentheses: `(x as str).length()`"),
                _ => return None,
            };
            return Some(Diagnostic::error(span, message).help(help));
        };
        Some(update.explain("x"))
    }

    /// The operator that is next, if it is one like `+=` or `++`.
    pub(super) fn update(&self) -> Option<Update> {
        let token = self.peek();
        let (length, operator, operand) = match token.text {
            "++" => (1, "+", "1"),
            "-" if self.is_decrement() => (2, "-", "1"),
            ">" if self.is_joined(1, ">") && self.is_joined(2, "=") => (3, ">>", "..."),
            "==" | "!=" | "<=" => return None,
            text => (1, text.strip_suffix('=')?, "..."),
        };
        let span = token.span.to(self.ahead(length - 1).span);
        Some(Update {
            span,
            written: self.source(span).to_owned(),
            operator: BinaryOperator::from_symbol(operator)?,
            operand,
        })
    }

    /// Whether `--` is next and cannot be two minus signs, or would uselessly be.
    fn is_decrement(&self) -> bool {
        let ends = |distance| matches!(self.ahead(distance).text, ";" | ")" | "]" | "}");
        let starts_statement = self.at == 0 || matches!(self.previous().text, ";" | "{" | "}");
        self.is_joined(1, "-") && (ends(2) || starts_statement && self.ahead(3).text == ";")
    }

    pub(super) fn starts_line(&self) -> bool {
        self.source(self.previous().span.after().to(Span { end: self.peek().span.start, ..self.peek().span }))
            .contains('\n')
    }

    /// Why the next token cannot start an expression.
    pub(super) fn not_an_operand(&self) -> Diagnostic {
        if let Some(update) = self.update() {
            return update.explain("x");
        }
        let (token, next) = (self.peek(), self.ahead(1));
        let problem = self.mismatch("a value");
        match token.text {
            "." if matches!(next.kind, Kind::Integer(_) | Kind::Float(_)) => {
                problem.help("start a number with a digit").replace(token.span, "0.")
            }
            "." => problem.help("name a field without a leading dot"),
            "+" => problem.help("there is no unary `+`; convert with `as f64` or `parseFloat`"),
            "..." => problem.help("only an object can be spread; join arrays with `+`"),
            word if token.kind == Kind::Reserved && matches!(next.text, "=" | "." | ":") => {
                problem.help(format!("`{word}` is reserved, so write the field as `$.{word}`"))
            }
            "if" => problem.help("choose between values with `condition ? a : b`"),
            "function" => problem.help("write an arrow, as in `x => x + 1`"),
            "else" => problem.help("`else` follows the body of an `if`, with no `;` after the `}`"),
            "case" | "default" => problem.help("this belongs directly inside a `switch`"),
            "catch" | "finally" => {
                problem.help("this follows the block of a `try`, and `finally` comes last")
            }
            _ => problem.help("write a name, a literal or a call here"),
        }
    }
}

/// An operator that would change its operand in place.
pub(super) struct Update {
    span: Span,
    written: String,
    operator: BinaryOperator,
    operand: &'static str,
}

impl Update {
    pub(super) fn explain(self, target: &str) -> Diagnostic {
        Diagnostic::error(self.span, format!("Smeltr has no `{}`", self.written)).help(format!(
            "write `{target} = {target} {} {};`",
            self.operator.symbol(),
            self.operand
        ))
    }
}
