//! The statements that hold blocks: `if`, `switch`, the loops, `function` and `try`.

use super::statements::STATEMENT_CALLS;
use super::{Parsed, Parser};
use crate::diagnostics::Diagnostic;
use crate::smeltr::syntax::{Block, Case, Catch, Expr, Function, Role, Statement, StatementKind};

impl Parser<'_, '_> {
    /// Takes the keyword that is next, and the expression in parentheses after it.
    fn header(&mut self) -> Parsed<Expr> {
        let keyword = self.take_name().text;
        if !self.is("(") {
            return Err(self.unexpected("`(`", &format!("write `{keyword} (...) {{ ... }}`")));
        }
        self.enclosed(")")
    }

    pub(super) fn conditional(&mut self) -> Parsed<StatementKind> {
        let (condition, then) = (self.header()?, self.branch()?.into());
        let mut links = Vec::new();
        while self.is("else") && self.ahead(1).text == "if" {
            self.bump();
            self.descend()?;
            links.push((self.peek().span, self.header()?, self.branch()?.into()));
        }
        let last = self.eat("else").then(|| self.branch()).transpose()?;
        let otherwise = links.into_iter().rfold(last.map(Box::new), |otherwise, (start, condition, then)| {
            let span = self.since(start);
            let statements = vec![Statement { kind: StatementKind::If { condition, then, otherwise }, span }];
            Some(Box::new(Block { statements, value: None, span }))
        });
        Ok(StatementKind::If { condition, then, otherwise })
    }

    pub(super) fn switch(&mut self) -> Parsed<StatementKind> {
        let subject = self.header()?;
        let opener = self.expect("{", "put the cases in braces")?;
        self.took(Role::Block);
        let (mut cases, mut default, mut default_span) = (Vec::new(), None, None);
        while !self.is("}") && !self.at_end() {
            if !self.is("case") && !self.is("default") {
                return Err(self.unexpected("`case` or `default`", "start each branch with `case value:`"));
            }
            let label = self.take_name();
            self.took(Role::Label);
            if let Some(earlier) = default_span.take() {
                let problem = Diagnostic::error(earlier, "`default` must come last");
                self.report(
                    problem.secondary(label.span, "this follows it").help("keep one, after the last `case`"),
                );
            }
            let value = (label.text == "case").then(|| self.nested(Self::expression)).transpose()?;
            self.expect(":", "end the label with a colon, and give each value a `case` of its own")?;
            let body = self.nested(|parser| Ok(parser.statements(&["case", "default", "}"])))?;
            match value {
                Some(value) => cases.push(Case { value, body }),
                None => (default, default_span) = (Some(body.into()), Some(label.span)),
            }
        }
        self.close(opener, "}", "`}`")?;
        Ok(StatementKind::Switch { subject, cases, default })
    }

    pub(super) fn for_loop(&mut self) -> Parsed<StatementKind> {
        const SHAPE: &str = "write `for (let item of items) { ... }`";
        let keyword = self.bump();
        let opener = self.expect("(", SHAPE)?;
        if [0, 1, 2].iter().any(|&distance| matches!(self.ahead(distance).text, "=" | ";" | ":")) {
            let problem = Diagnostic::error(keyword, "`for` only goes through an array");
            return Err(self.report(problem.help(format!("{SHAPE}, or count with `while`"))));
        }
        if !self.at_let() {
            return Err(self.unexpected("`let`", SHAPE));
        }
        self.take_let();
        let name = self.binding()?;
        self.expect("of", if self.is("in") { "write `for (let key of object.keys())`" } else { SHAPE })?;
        self.took(Role::Infix);
        let array = self.nested(Self::expression)?;
        self.close(opener, ")", "`)`")?;
        Ok(StatementKind::For { name, array, body: self.block()?.into() })
    }

    pub(super) fn while_loop(&mut self) -> Parsed<StatementKind> {
        Ok(StatementKind::While { condition: self.header()?, body: self.block()?.into() })
    }

    pub(super) fn function(&mut self) -> Parsed<StatementKind> {
        self.bump();
        let name = self.binding()?;
        if STATEMENT_CALLS.contains(&name.text.as_str()) {
            let problem = Diagnostic::error(name.span, format!("`{}` is built in", name.text));
            self.report(problem.help("give the function another name"));
        }
        if !self.is("(") {
            return Err(self.unexpected("`(`", "list the parameters, or write `()` for none"));
        }
        let function =
            Function { parameters: self.parameters()?, result: self.annotation()?, body: self.block()? };
        Ok(StatementKind::Function { name, function: function.into() })
    }

    pub(super) fn attempt(&mut self) -> Parsed<StatementKind> {
        let keyword = self.bump();
        let body = self.block()?.into();
        let mut catches: Vec<Catch> = Vec::new();
        while self.is("catch") {
            let span = self.bump();
            if let Some(earlier) = catches.last().filter(|earlier| earlier.kinds.is_empty()) {
                let problem = Diagnostic::error(span, "no exception can reach this `catch`")
                    .secondary(earlier.name.span, "this one takes every kind");
                self.report(problem.help("put the `catch` that has no type last"));
            }
            catches.push(self.catch()?);
        }
        let finally = self.eat("finally").then(|| self.block()).transpose()?.map(Box::new);
        if catches.is_empty() && finally.is_none() {
            let problem = Diagnostic::error(keyword, "a `try` needs a `catch`, a `finally` or both");
            self.report(problem.help("add `catch (e) { ... }` after its block"));
        }
        Ok(StatementKind::Try { body, catches, finally })
    }

    fn catch(&mut self) -> Parsed<Catch> {
        let opener = self.expect("(", "name the exception: `catch (e) { ... }`")?;
        let name = self.binding()?;
        let mut kinds = Vec::new();
        while self.eat(if kinds.is_empty() { ":" } else { "|" }) {
            if !self.peek().is_word() {
                return Err(self.unexpected("a kind of exception", "write one such as `DivideByZero`"));
            }
            kinds.push(self.take_name());
        }
        self.close(opener, ")", if kinds.is_empty() { "`)`" } else { "`|` or `)`" })?;
        Ok(Catch { name, kinds, body: self.block()? })
    }
}
