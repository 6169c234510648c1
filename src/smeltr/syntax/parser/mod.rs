//! A recursive-descent parser over tokens: its position, its depth limits and its recovery.
//!
//! An error gives up the statement that it is in, and parsing resumes at the next. One fault is reported once.

mod control;
mod expressions;
mod hints;
mod operands;
mod statements;
mod types;

use hashbrown::HashMap;
use jackfield_limits::{MAX_NESTING, MAX_TREE_DEPTH};

pub use self::types::type_names;
use super::lexer::{Kind, Role, Token};
use super::{Block, Name};
use crate::diagnostics::{Diagnostic, Span};

pub fn program<'a>(
    text: &'a str,
    tokens: Vec<Token<'a>>,
    problems: &mut Vec<Diagnostic>,
) -> (Block, Vec<Token<'a>>) {
    let mut parser = Parser {
        text,
        tokens,
        at: 0,
        problems,
        nesting: 0,
        depth: 0,
        deepest: 0,
        misplaced: Vec::new(),
        end_reported: false,
    };
    let block = parser.statements(&[]);
    for name in parser.misplaced {
        Diagnostic::error(name.span, format!("`{}` is a statement, and has no value", name.text))
            .help("write it on its own, followed by `;`, and use `if` to make it conditional")
            .report(parser.problems);
    }
    (block, parser.tokens)
}

/// Proof that the error has been reported.
struct Reported;

type Parsed<T> = Result<T, Reported>;

struct Parser<'a, 'p> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    at: usize,
    problems: &'p mut Vec<Diagnostic>,
    /// How many constructs of the source enclose this position.
    nesting: usize,
    /// How deep in the tree the node being built is, and how deep the deepest of its parts.
    depth: usize,
    deepest: usize,
    /// Calls such as `drop()` that have not turned out to be a whole statement.
    misplaced: Vec<Name>,
    /// An error has run into the end of the text, so whatever else is unclosed follows from it.
    end_reported: bool,
}

impl<'a> Parser<'a, '_> {
    fn ahead(&self, distance: usize) -> &Token<'a> {
        &self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &Token<'a> {
        self.ahead(0)
    }

    fn previous(&self) -> &Token<'a> {
        &self.tokens[self.at.saturating_sub(1)]
    }

    fn is(&self, text: &str) -> bool {
        self.peek().text == text
    }

    fn at_end(&self) -> bool {
        self.peek().kind == Kind::End
    }

    /// Whether the token at `distance` is `text`, with no space before it.
    fn is_joined(&self, distance: usize, text: &str) -> bool {
        self.ahead(distance).text == text
            && self.ahead(distance - 1).span.end == self.ahead(distance).span.start
    }

    fn bump(&mut self) -> Span {
        let span = self.peek().span;
        self.at += usize::from(!self.at_end());
        span
    }

    /// Gives the token that was just taken its role.
    fn took(&mut self, role: Role) {
        self.tokens[self.at - 1].role = role;
    }

    fn eat(&mut self, text: &str) -> bool {
        self.is(text).then(|| self.bump()).is_some()
    }

    fn expect(&mut self, text: &str, help: &str) -> Parsed<Span> {
        if self.is(text) { Ok(self.bump()) } else { Err(self.unexpected(&format!("`{text}`"), help)) }
    }

    /// Takes the bracket that closes `opener`.
    fn close(&mut self, opener: Span, closer: &str, expected: &str) -> Parsed<()> {
        if self.eat(closer) {
            return Ok(());
        }
        let problem = self.hint().unwrap_or_else(|| {
            self.mismatch(expected).secondary(opener, "opened here").help(format!("add {expected}"))
        });
        Err(self.fail(problem))
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        Span { end: self.previous().span.end.max(start.start), ..start }
    }

    fn source(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    fn report(&mut self, problem: Diagnostic) -> Reported {
        problem.report(self.problems);
        Reported
    }

    /// Reports a problem with the next token, unless it follows from an earlier one.
    fn fail(&mut self, problem: Diagnostic) -> Reported {
        let follows = [self.previous(), self.peek()].iter().any(|token| token.kind == Kind::Invalid)
            || self.at_end() && self.end_reported;
        self.end_reported |= self.at_end();
        if follows { Reported } else { self.report(problem) }
    }

    fn mismatch(&self, expected: &str) -> Diagnostic {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the program".to_owned(),
            Kind::Text(_) => "a string".to_owned(),
            _ => format!("`{}`", token.text),
        };
        Diagnostic::error(token.span, format!("expected {expected}, found {found}"))
    }

    fn unexpected(&mut self, expected: &str, help: &str) -> Reported {
        self.fail(self.mismatch(expected).help(help))
    }

    /// Takes the next token as a name, whatever it is.
    fn take_name(&mut self) -> Name {
        let text = if let Kind::Text(text) = &self.peek().kind { text } else { self.peek().text };
        Name { text: text.to_owned(), span: self.bump() }
    }

    /// The name of a local, a parameter or a function.
    fn binding(&mut self) -> Parsed<Name> {
        if self.peek().kind != Kind::Name || self.is("$") {
            return Err(self
                .unexpected("a name", "choose one of letters, digits and `_` that is not a reserved word"));
        }
        let name = self.take_name();
        if self.is(".") {
            let problem = Diagnostic::error(self.peek().span, "a local name has no dots");
            return Err(self.report(problem.help("use a plain name, or write to a field without `let`")));
        }
        Ok(name)
    }

    fn refuse_repeats<'n>(&mut self, names: impl Iterator<Item = &'n Name>) {
        let mut seen = HashMap::new();
        for name in names {
            if let Some(earlier) = seen.insert(&name.text, name.span) {
                let problem = Diagnostic::error(name.span, format!("`{}` is named twice", name.text));
                self.report(
                    problem.secondary(earlier, "already named here").help("remove or rename one of them"),
                );
            }
        }
    }

    /// The items between the opening bracket that is next and `closer`. A comma may follow the last.
    fn list<T>(&mut self, closer: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let opener = self.bump();
        let mut items = Vec::new();
        while !self.is(closer) && !self.at_end() {
            items.push(self.nested(&mut item)?);
            if !self.eat(",") {
                break;
            }
        }
        self.close(opener, closer, &format!("`,` or `{closer}`"))?;
        Ok(items)
    }

    /// Parses something that the source nests inside another thing.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            let message = format!("this is nested too deeply: the limit is {MAX_NESTING} levels");
            return Err(self.abandon(self.previous().span, message));
        }
        self.nesting += 1;
        let parsed = self.child(parse);
        self.nesting -= 1;
        parsed
    }

    /// Parses a node one level further down the tree.
    fn child<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let (depth, deepest) = (self.depth, self.deepest);
        self.deepest = 0;
        let parsed = self.descend().and_then(|()| parse(self));
        (self.depth, self.deepest) = (depth, deepest.max(self.deepest));
        parsed
    }

    /// Puts the rest of the current child one level down, as each link of a chain that leans right does.
    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        self.reach(self.deepest.max(self.depth))
    }

    /// Puts what the current child has so far one level down, as each link of a chain that leans left does.
    fn sink(&mut self) -> Parsed<()> {
        self.reach(self.deepest + 1)
    }

    fn reach(&mut self, deepest: usize) -> Parsed<()> {
        self.deepest = deepest;
        if deepest <= MAX_TREE_DEPTH {
            return Ok(());
        }
        let message = format!("this chain is too long: the limit is {MAX_TREE_DEPTH} levels");
        Err(self.abandon(self.peek().span, message))
    }

    /// Reports a limit, and gives up the rest of the text.
    fn abandon(&mut self, span: Span, message: String) -> Reported {
        self.fail(
            Diagnostic::error(span, message).help("split it up, and name the parts with `let` or `function`"),
        );
        (self.at, self.end_reported) = (self.tokens.len() - 1, true);
        Reported
    }

    /// Skips what is left of the broken statement whose first token is `start`.
    fn recover(&mut self, start: usize) {
        let first = self.tokens[start].text;
        let ends_with_block = matches!(
            first,
            "if" | "else" | "for" | "while" | "switch" | "function" | "try" | "catch" | "finally"
        );
        let failed_at = self.at;
        let earlier = self.misplaced.partition_point(|name| name.span.start < self.tokens[start].span.start);
        self.misplaced.truncate(earlier);
        self.at = start;
        let (mut braces, mut parentheses) = (0usize, 0usize);
        while !self.at_end() {
            let text = self.peek().text;
            if text == "}" && braces == 0 && self.at >= failed_at && self.at > start {
                return;
            }
            self.bump();
            match text {
                "{" | "${" => braces += 1,
                "}" => braces = braces.saturating_sub(1),
                "(" => parentheses += 1,
                ")" => parentheses = parentheses.saturating_sub(1),
                _ => {}
            }
            let ended = match text {
                ";" => first != "for" || parentheses == 0,
                "}" => ends_with_block && parentheses == 0 || self.at == start + 1,
                _ => false,
            };
            if ended
                && braces == 0
                && self.at > failed_at
                && !matches!(self.peek().text, "else" | "catch" | "finally")
            {
                return;
            }
        }
        self.end_reported = true;
    }
}
