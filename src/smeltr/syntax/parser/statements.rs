//! Blocks, and the statements that end with a semicolon.

use super::{Parsed, Parser, Reported};
use crate::diagnostics::Diagnostic;
use crate::smeltr::syntax::lexer::{Kind, Role, Start};
use crate::smeltr::syntax::{Block, Expr, ExprKind, Name, Statement, StatementKind};

/// Statements that are written like calls.
pub const STATEMENT_CALLS: [&str; 5] = ["Object.assign", "delete", "move", "drop", "unroll"];

/// One thing in a block.
enum Item {
    Statement(StatementKind),
    Value(Expr),
}

impl Parser<'_, '_> {
    /// Statements up to one of the tokens `ends`, or the end of the text.
    pub(super) fn statements(&mut self, ends: &[&str]) -> Block {
        let mut block = Block { statements: Vec::new(), value: None, span: self.peek().span };
        while !self.at_end() && !ends.contains(&self.peek().text) {
            let start = self.at;
            self.tokens[start].starts = Some(Start::Statement);
            if self.add_item(&mut block, ends).is_err() {
                self.recover(start);
                block.statements.push(Statement {
                    kind: StatementKind::Invalid,
                    span: self.since(self.tokens[start].span),
                });
            }
        }
        Block { span: self.since(block.span), ..block }
    }

    pub(super) fn block(&mut self) -> Parsed<Block> {
        let opener = self.expect("{", "put the body in braces")?;
        self.took(Role::Block);
        let block = self.nested(|parser| Ok(parser.statements(&["}"])))?;
        self.close(opener, "}", "`}`")?;
        Ok(Block { span: self.since(opener), ..block })
    }

    /// The body of an `if` or `else`: a block, or one statement.
    pub(super) fn branch(&mut self) -> Parsed<Block> {
        if self.is("{") {
            return self.block();
        }
        if self.is(";") {
            return Err(self.unexpected("a statement", "remove this `;`, which would leave the branch empty"));
        }
        let mut block = Block { statements: Vec::new(), value: None, span: self.peek().span };
        self.tokens[self.at].starts = Some(Start::Branch);
        self.nested(|parser| parser.add_item(&mut block, &["}", "else"]))?;
        Ok(Block { span: self.since(block.span), ..block })
    }

    /// An expression is the block's value if one of `ends` or the end of the text follows it.
    fn add_item(&mut self, block: &mut Block, ends: &[&str]) -> Parsed<()> {
        let start = self.peek().span;
        if self.eat(";") {
            return Ok(());
        }
        match self.child(|parser| parser.item(ends))? {
            Item::Statement(kind) => block.statements.push(Statement { kind, span: self.since(start) }),
            Item::Value(value) => block.value = Some(value),
        }
        Ok(())
    }

    fn item(&mut self, ends: &[&str]) -> Parsed<Item> {
        let statement =
            match self.peek().text {
                "true" | "false" | "null" | "undefined" => return self.simple(ends),
                _ if self.peek().kind == Kind::Reserved && matches!(self.ahead(1).text, "=" | "." | ":") => {
                    Err(self.fail(self.not_an_operand()))
                }
                _ if self.at_let() => self.local(),
                "state" if self.ahead(1).kind == Kind::Name && self.ahead(1).text != "as" => self.state(),
                // It is not reserved, and no other statement has a string after a name.
                "import" if matches!(self.ahead(1).kind, Kind::Text(_)) => self.import(),
                "if" => self.conditional(),
                "switch" => self.switch(),
                "for" => self.for_loop(),
                "while" => self.while_loop(),
                "function" => self.function(),
                "try" => self.attempt(),
                "break" | "continue" | "return" | "throw" => self.jump(),
                "{" if !self.at_object() => self.block().map(|block| StatementKind::Block(block.into())),
                "}" => Err(self
                    .fail(Diagnostic::error(self.peek().span, "this `}` closes nothing").help("remove it"))),
                _ => return self.simple(ends),
            };
        statement.map(Item::Statement)
    }

    /// Whether the `{` that starts a statement opens an object instead of a block.
    fn at_object(&self) -> bool {
        let first = self.ahead(1);
        matches!(first.text, "}" | "...")
            || matches!(first.kind, Kind::Text(_))
            || first.is_word() && matches!(self.ahead(2).text, ":" | "," | "}")
    }

    /// `const` and `var` are not reserved, but a name after one shows what was meant.
    pub(super) fn at_let(&self) -> bool {
        self.is("let") || (self.is("const") || self.is("var")) && self.ahead(1).kind == Kind::Name
    }

    pub(super) fn take_let(&mut self) {
        let Name { text, span } = self.take_name();
        if text != "let" {
            self.report(
                Diagnostic::error(span, format!("Smeltr has no `{text}`"))
                    .help("write `let`")
                    .replace(span, "let"),
            );
        }
    }

    fn local(&mut self) -> Parsed<StatementKind> {
        let start = self.at;
        self.take_let();
        let (name, ty) = (self.binding()?, self.annotation()?);
        self.expect("=", "a local starts with a value, as in `let total: i64 = null;`")?;
        Ok(StatementKind::Let { name, ty, value: self.written_value(start) })
    }

    fn state(&mut self) -> Parsed<StatementKind> {
        let start = self.at;
        self.bump();
        let name = self.binding()?;
        self.expect(":", "state needs its type, as in `state total: i64 = 0;`")?;
        let ty = self.type_or_map()?;
        let constant =
            if self.eat("=") { Some(self.written_value(start)) } else { self.semicolon().map(|()| None)? };
        Ok(StatementKind::State { name, ty, constant })
    }

    /// The value and semicolon that end the write which began at the token `start`.
    ///
    /// A broken value leaves the write standing, so that later uses of its name are not errors too.
    fn written_value(&mut self, start: usize) -> Expr {
        let span = self.peek().span;
        self.child(Self::expression).and_then(|value| self.semicolon().map(|()| value)).unwrap_or_else(
            |Reported| {
                self.recover(start);
                self.finish(span, ExprKind::Invalid)
            },
        )
    }

    fn import(&mut self) -> Parsed<StatementKind> {
        let (start, path) = (self.bump(), self.take_name());
        if self.nesting > 0 {
            let problem = Diagnostic::error(self.since(start), "`import` must be at the top level");
            return Err(self.report(problem.help("move it to the start of the file")));
        }
        self.semicolon()?;
        Ok(StatementKind::Import(path))
    }

    fn jump(&mut self) -> Parsed<StatementKind> {
        let kind = match self.take_name().text.as_str() {
            "break" => StatementKind::Break,
            "continue" => StatementKind::Continue,
            "return" if self.is(";") => {
                return Err(self.unexpected("a value", "write `return null;` for none"));
            }
            "return" => StatementKind::Return(self.child(Self::expression)?),
            _ => match self.child(Self::expression)? {
                Expr { kind: ExprKind::Name(text), span } => StatementKind::Throw(Name { text, span }),
                Expr { span, .. } => {
                    let problem = Diagnostic::error(span, "`throw` takes only the name that a `catch` bound");
                    return Err(self.report(problem.help("write `throw e;` inside `catch (e)`")));
                }
            },
        };
        self.semicolon()?;
        Ok(kind)
    }

    /// A statement that starts with an expression, or the value of the block.
    fn simple(&mut self, ends: &[&str]) -> Parsed<Item> {
        let start = self.at;
        let first = self.child(Self::expression)?;
        if self.eat("=") {
            return Ok(Item::Statement(StatementKind::Assign {
                target: first,
                value: self.written_value(start),
            }));
        }
        if let Some(update) = self.update() {
            return Err(self.report(update.explain(self.source(first.span))));
        }
        let kind = match (self.annotation()?, first) {
            (Some(ty), target) if self.eat("=") => {
                return Ok(Item::Statement(StatementKind::Declare {
                    target,
                    ty,
                    value: Some(self.written_value(start)),
                }));
            }
            (Some(ty), target) => StatementKind::Declare { target, ty, value: None },
            (None, Expr { kind: ExprKind::Call { name, arguments }, .. })
                if STATEMENT_CALLS.contains(&name.text.as_str()) =>
            {
                self.misplaced.pop();
                self.statement_call(&name, arguments)?
            }
            (None, value) if self.at_end() || ends.contains(&self.peek().text) => {
                return Ok(Item::Value(value));
            }
            (None, value) => StatementKind::Expr(value),
        };
        self.semicolon()?;
        Ok(Item::Statement(kind))
    }

    fn statement_call(&mut self, name: &Name, arguments: Vec<Expr>) -> Parsed<StatementKind> {
        if name.text == "delete" && !arguments.is_empty() {
            return Ok(StatementKind::Delete(arguments));
        }
        let mut rest = arguments.into_iter();
        let usage = match (name.text.as_str(), rest.next(), rest.next(), rest.next()) {
            ("Object.assign", Some(target), Some(value), None) => {
                return Ok(StatementKind::ObjectAssign { target, value });
            }
            ("move", Some(from), Some(to), None) => return Ok(StatementKind::Move { from, to }),
            ("drop", None, ..) => return Ok(StatementKind::Drop),
            ("unroll", Some(field), keep, None) => return Ok(StatementKind::Unroll { field, keep }),
            ("Object.assign", ..) => "write `Object.assign(target, object);`, once for each object",
            ("move", ..) => "write `move(from, to);`",
            ("drop", ..) => "write `drop();` to discard the record, or `delete(field);` to remove a field",
            ("unroll", ..) => "write `unroll(field);`, or `unroll(field, true);` to keep the other fields",
            _ => "name the fields to remove: `delete(a, b.c);`",
        };
        let message = format!("`{}` has the wrong number of arguments", name.text);
        Err(self.report(Diagnostic::error(self.since(name.span), message).help(usage)))
    }

    /// Takes the semicolon that ends a statement. Where it was plainly just forgotten, parsing goes on.
    fn semicolon(&mut self) -> Parsed<()> {
        if self.eat(";") {
            return Ok(());
        }
        if let Some(problem) = self.hint() {
            return Err(self.fail(problem));
        }
        if self.previous().text == "delete" {
            return Err(self.unexpected("`(`", "write `delete(field);`"));
        }
        if !(self.at_end() || self.is("}") || self.starts_line() || self.peek().kind == Kind::Reserved) {
            return Err(self.unexpected("`;`", "end the statement, or put an operator before this"));
        }
        let end = self.previous().span.after();
        self.fail(
            Diagnostic::error(end, "this statement has no `;` at its end").help("add one").replace(end, ";"),
        );
        Ok(())
    }
}
