//! One call's arguments, for its operator to take in order.
//!
//! Taking an argument checks it. Whatever is missing or left over is reported against the operator's usage.

mod bindings;
mod native;
mod window;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jackfield_formats::Format;
use jackfield_limits::{DECIMAL_PLACES, MAX_INTERVAL_MS, WINDOW_SAMPLES};
use jackfield_runtime_abi::Pattern;
use jackfield_runtime_abi::state::Span as Window;
use jackfield_runtime_abi::zone::Zone;
use jackfield_smeltr_library::parse::Tables;

pub use self::bindings::{Binding, Recurrent};
pub use self::window::{CheckedWindow, DAYS, PERIODS, WindowSpan};
use super::expression::{Checker, invalid};
use super::{Expected, whole_number};
use crate::diagnostics::{Diagnostic, Span};
use crate::patchbay::kinds::Kinds;
use crate::patchbay::operators::AnyOperator;
use crate::patchbay::syntax::{Node, NodeKind};
use crate::patchbay::tree::Expr;
use crate::smeltr::Program;

pub struct Arguments<'a, 'p> {
    checker: &'a mut Checker<'p>,
    operator: &'static dyn AnyOperator,
    span: Span,
    written: VecDeque<&'a Node>,
    threaded: Option<Expr>,
    taken: Vec<Expr>,
    window: Option<Window>,
    /// The keywords asked for so far, to suggest in place of an unknown one.
    keywords: Vec<String>,
    /// After one complaint about the call's shape, more would only follow from the first.
    has_usage_error: bool,
    /// How many names were bound before the call. Those that it binds end with it.
    outer_names: usize,
}

impl<'a, 'p> Arguments<'a, 'p> {
    pub(super) fn new(
        checker: &'a mut Checker<'p>,
        operator: &'static dyn AnyOperator,
        span: Span,
        nodes: &'a [Cow<'a, Node>],
        threaded: Option<Expr>,
    ) -> Self {
        let (taken, window, keywords) = Default::default();
        let (written, has_usage_error) = (nodes.iter().map(|node| &**node).collect(), false);
        let outer_names = checker.scope.len();
        Self {
            checker,
            operator,
            span,
            written,
            threaded,
            taken,
            window,
            keywords,
            has_usage_error,
            outer_names,
        }
    }

    /// Refuses what is left over, and gives the expressions and the window that were taken.
    pub fn finish(mut self) -> (Vec<Expr>, Option<Window>) {
        self.refuse_stray_keywords();
        let message = format!("too many arguments for `{}`", self.operator.name());
        if let Some(threaded) = self.threaded.take() {
            let problem = Diagnostic::error(self.span, message);
            self.usage_error(problem.secondary(threaded.span, "the thread adds this as the last one"));
        } else if let Some(surplus) = self.written.front() {
            self.usage_error(Diagnostic::error(surplus.span, message));
        }
        while let Some(surplus) = self.written.pop_front() {
            if surplus.as_keyword().is_none() {
                self.checker.expression(surplus);
            }
        }
        self.checker.scope.truncate(self.outer_names);
        if let Some(asked) = &mut self.checker.asked_keywords {
            asked.append(&mut self.keywords);
        }
        (self.taken, self.window)
    }

    pub fn report(&mut self, problem: Diagnostic) {
        problem.report(self.checker.problems);
    }

    fn usage_error(&mut self, problem: Diagnostic) {
        if !std::mem::replace(&mut self.has_usage_error, true) {
            self.report(problem.help(format!("write `{}`", self.operator.usage())));
        }
    }

    /// Reports that `what` should have come next.
    fn missing(&mut self, what: &str) {
        let span = self.written.front().map_or(self.span, |next| next.span);
        self.usage_error(Diagnostic::error(span, format!("`{}` needs {what}", self.operator.name())));
    }

    /// Takes the next argument as a literal if it can be one, or reports that `what` is missing.
    fn next_node(&mut self, what: &str) -> Option<Cow<'a, Node>> {
        if self.written.is_empty() {
            self.missing(what);
        }
        self.written.pop_front().map(|node| self.checker.literal(node))
    }

    /// Reports any keywords that come next, and drops each with what looks like its value.
    fn refuse_stray_keywords(&mut self) {
        while let Some(node) = self.written.pop_front_if(|node| node.as_keyword().is_some()) {
            let problem =
                Diagnostic::error(node.span, format!("`{}` takes no `{node}` here", self.operator.name()));
            let unused = self.keywords.iter().filter(|&keyword| *keyword != node.to_string());
            self.usage_error(problem.suggest(&node.to_string(), unused));
            self.written.pop_front_if(|value| value.as_number().is_some());
        }
    }

    pub fn remaining(&self) -> usize {
        self.written.len() + usize::from(self.threaded.is_some())
    }

    /// The argument taken last.
    pub fn latest(&self) -> &Expr {
        &self.taken[self.taken.len() - 1]
    }

    pub fn taken(&self) -> &[Expr] {
        &self.taken
    }

    /// Checks what `select` picks from the arguments taken: one of them, or a part of one.
    pub fn require(&mut self, select: impl Fn(&[Expr]) -> &Expr, expected: Expected) {
        expected.check(select(&self.taken), &format!("`{}`", self.operator.name()), self.checker.problems);
    }

    fn push(&mut self, argument: Expr, expected: Expected) -> Kinds {
        self.taken.push(argument);
        self.require(|taken| &taken[taken.len() - 1], expected);
        self.latest().kinds
    }

    /// Takes an expression. `name` is its name in the operator's usage.
    pub fn value(&mut self, name: &str, expected: Expected) -> Kinds {
        self.refuse_stray_keywords();
        let written = self.written.pop_front().map(|node| self.checker.expression(node));
        let argument = written.or_else(|| self.threaded.take()).unwrap_or_else(|| {
            self.missing(&format!("another argument, {name}"));
            invalid(self.span)
        });
        self.push(argument, expected)
    }

    /// Takes as an expression what [`Self::setting`] gave.
    pub fn take(&mut self, node: &Node, expected: Expected) -> Kinds {
        let argument = self.checker.expression(node);
        self.push(argument, expected)
    }

    pub fn optional(&mut self, expected: Expected) -> Option<Kinds> {
        self.refuse_stray_keywords();
        (self.remaining() > 0).then(|| self.value("", expected))
    }

    /// Takes all that is left, which must be `least` expressions or more.
    pub fn rest(&mut self, name: &str, expected: Expected, least: usize) -> Vec<Kinds> {
        let mut kinds: Vec<_> = (0..least).map(|_| self.value(name, expected)).collect();
        kinds.extend(std::iter::from_fn(|| self.optional(expected)));
        kinds
    }

    /// Takes `:keyword` if it comes next.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        self.keywords.push(format!(":{keyword}"));
        self.written.pop_front_if(|node| node.as_keyword() == Some(keyword)).is_some()
    }

    /// Takes `:keyword EXPRESSION`, which must come next.
    pub fn labelled(&mut self, keyword: &str, expected: Expected) {
        if !self.keyword(keyword) {
            self.missing(&format!("`:{keyword}` next"));
        }
        self.value(&format!("after `:{keyword}`"), expected);
    }

    /// Takes `:keyword` from wherever it is, and gives the position it had.
    fn floating_keyword(&mut self, keyword: &str) -> Option<usize> {
        self.keywords.push(format!(":{keyword}"));
        let position = self.written.iter().position(|node| node.as_keyword() == Some(keyword))?;
        self.written.remove(position);
        Some(position)
    }

    /// Takes an optional `:keyword` from anywhere, and says if it was there.
    pub fn flag(&mut self, keyword: &str) -> bool {
        self.floating_keyword(keyword).is_some()
    }

    /// Takes an optional `:keyword EXPRESSION` from anywhere.
    pub fn option(&mut self, keyword: &str, expected: Expected) -> Option<Kinds> {
        let position = self.floating_keyword(keyword)?;
        if let Some(value) = self.written.remove(position) {
            self.written.push_front(value);
        }
        Some(self.value(&format!("after `:{keyword}`"), expected))
    }

    /// Takes an optional `:keyword VALUE` from anywhere, and gives the value as it was written.
    pub fn setting(&mut self, keyword: &str) -> Option<&'a Node> {
        let position = self.floating_keyword(keyword)?;
        let value = self.written.remove(position);
        if value.is_none() {
            self.usage_error(Diagnostic::error(self.span, format!("`:{keyword}` needs a value after it")));
        }
        value
    }

    /// Takes Smeltr code, and parses it.
    pub fn program(&mut self, name: &str) -> Option<Arc<Program>> {
        if self.written.front().is_some_and(|next| next.as_keyword().is_some()) {
            self.refuse_stray_keywords();
            self.written.clear();
        }
        if let Some(file) = self.written.pop_front_if(|next| matches!(next.as_call(), Some(("file", _)))) {
            let file = self.checker.with_constants(file);
            return self.checker.loader.program(&file, self.checker.problems);
        }
        let code = self.next_node(&format!("another argument, {name}"))?;
        self.checker.loader.program(&code, self.checker.problems)
    }

    /// Takes text that must be known at load, and gives it with its place.
    pub fn literal_text(&mut self, name: &str) -> Option<(String, Span)> {
        let node = self.next_node(&format!("another argument, {name}"))?;
        if node.as_text().is_none() && !node.is_invalid() {
            let problem = Diagnostic::error(node.span, format!("{name} must be a literal string"));
            self.report(
                problem
                    .label(format!("this is {}", node.describe()))
                    .help("it is checked at load, so use a literal or a constant"),
            );
        }
        node.as_text().map(|text| (text.to_owned(), node.span))
    }

    /// Takes the name of a binary format.
    pub fn format(&mut self, name: &str) -> Option<(Format, Span)> {
        let (name, span) = self.literal_text(name)?;
        Some((self.checker.loader.format(&name, span, self.checker.problems)?, span))
    }

    /// Checks the path that `select` picks against the schema, if the latest argument has one.
    pub fn field(&mut self, select: impl Fn(&[Expr]) -> &Expr) {
        self.checker.field(select(&self.taken), &self.taken[self.taken.len() - 1]);
    }

    /// The same for a scalar, and gives what the schema says that it is.
    pub fn scalar_field(&mut self, select: impl Fn(&[Expr]) -> &Expr) -> Option<Kinds> {
        self.checker.scalar_field(select(&self.taken), &self.taken[self.taken.len() - 1])
    }

    /// That of the rule.
    pub fn zone(&self) -> Zone {
        self.checker.zone
    }

    /// What the file's `table` forms have loaded.
    pub fn tables(&self) -> &Tables {
        &self.checker.loader.tables
    }

    /// Within a function, counts a program that checking made `instructions` of towards the limit on expansion.
    pub fn count_program(&mut self, program: &Program, instructions: usize) {
        if self.checker.outermost_call.is_some() {
            let bytes: usize =
                program.files.iter().map(|&file| self.checker.loader.sources.text(file).len()).sum();
            self.checker.expand(bytes / 16 + instructions / 4, self.span);
        }
    }

    /// Counts the memory of what this call has compiled towards the file's limit.
    pub fn count_patterns(&mut self, bytes: usize) {
        self.checker.loader.count_patterns(bytes, self.span, self.checker.problems);
    }

    /// Takes a regular expression, and compiles it.
    pub fn pattern(&mut self) -> Option<Arc<Pattern>> {
        let node = self.next_node("a pattern first")?;
        if self.checker.loader.has_too_many_patterns() {
            return None;
        }
        let problem = match node.as_text().map(Pattern::parse) {
            Some(Ok(pattern)) => {
                self.count_patterns(pattern.memory_usage());
                if self.checker.outermost_call.is_some() {
                    self.checker.expand(pattern.memory_usage() / 64, node.span);
                }
                return Some(Arc::new(pattern));
            }
            None if node.is_invalid() => return None,
            Some(Err(flaw)) => Diagnostic::error(node.span, format!("this is not a pattern: {flaw}"))
                .help("patterns work on bytes; put a backslash before punctuation that stands for itself"),
            None => Diagnostic::error(node.span, "a pattern must be a literal string")
                .label(format!("this is {}", node.describe()))
                .help("it comes first and is compiled at load, as in `(matches? #\"\\d+\" payload)`"),
        };
        self.report(problem);
        None
    }

    /// If a vector is next and `is_wanted` holds of its items, puts them in its place.
    pub fn spread_vector_if(&mut self, is_wanted: impl Fn(&[Node]) -> bool) {
        if let Some(NodeKind::Vector(items)) = self.written.front().map(|&node| &node.kind)
            && is_wanted(items)
        {
            self.written.pop_front();
            items.iter().rev().for_each(|item| self.written.push_front(item));
        }
    }

    /// Takes an optional `:dp N` from anywhere.
    pub fn places(&mut self) -> Option<u8> {
        let position = self.floating_keyword("dp")?;
        let Some(node) = self.written.remove(position) else {
            self.usage_error(Diagnostic::error(self.span, "`:dp` needs a number of places after it"));
            return None;
        };
        whole_number(&self.checker.literal(node), "`:dp`", 0..=DECIMAL_PLACES.into(), self.checker.problems)
            .map(|places| places as u8)
    }

    /// Takes an optional `:max-age-ms N` from anywhere.
    pub fn max_age(&mut self) -> Option<i64> {
        self.whole_setting("max-age-ms", 0..=MAX_INTERVAL_MS)
    }

    /// Takes an optional `:keyword N` from anywhere.
    pub fn whole_setting(&mut self, keyword: &str, range: RangeInclusive<i64>) -> Option<i64> {
        let node = self.setting(keyword)?;
        whole_number(&self.checker.literal(node), &format!("`:{keyword}`"), range, self.checker.problems)
    }

    fn whole(&mut self, what: &str, most: i64) -> i64 {
        // Checking a call twice would double the time with each level of nesting.
        let written = self.written.front().copied().filter(|node| !self.checker.may_compute_literal(node));
        let Some(node) = self.next_node(what) else { return 1 };
        if node.as_number().is_none() && !node.is_invalid() && self.remaining() == 0 {
            self.written.extend(written);
            self.missing(&format!("{what} first"));
            return 1;
        }
        whole_number(&node, what, 1..=most, self.checker.problems).unwrap_or(1)
    }

    /// Takes `N` or `:ms N`.
    pub fn window(&mut self) -> Window {
        if self.written.front().is_some_and(|next| next.as_keyword().is_some()) {
            return Window::Ms(self.interval());
        }
        let ticks = self.count("a window size");
        *self.window.insert(Window::Ticks(ticks))
    }

    /// Takes `:ms N`, and gives N.
    pub fn interval(&mut self) -> i64 {
        if !self.keyword("ms") {
            self.missing("a time, as `:ms N`");
            self.written.pop_front_if(|next| next.as_keyword().is_some());
            self.written.pop_front_if(|next| next.as_number().is_some());
            return 1;
        }
        let ms = self.whole("a time in milliseconds", MAX_INTERVAL_MS);
        self.window = Some(Window::Ms(ms));
        ms
    }

    /// Takes a whole number from 1.
    pub fn count(&mut self, name: &str) -> i64 {
        self.whole(name, WINDOW_SAMPLES as i64)
    }

    /// Takes a number from 0 to 1.
    pub fn fraction(&mut self, name: &str) -> Option<f64> {
        let node = self.next_node(name)?;
        match node.as_number() {
            Some(number @ 0.0..=1.0) => return Some(number),
            None if node.is_invalid() => {}
            number => {
                let problem =
                    Diagnostic::error(node.span, format!("{name} must be a literal number from 0 to 1"));
                self.usage_error(match number {
                    Some(percent @ 1.0..=100.0) => {
                        problem.help(format!("for {percent}%, write {}", percent / 100.0))
                    }
                    _ => problem,
                });
            }
        }
        None
    }

    /// Takes the keyword of one of `choices`, each with its colon, and gives what it stands for.
    pub fn choice<T: Copy>(&mut self, what: &str, choices: &[(&str, T)]) -> Option<T> {
        let keywords: Vec<_> = choices.iter().map(|&(keyword, _)| keyword).collect();
        if let Some(asked) = &mut self.checker.asked_keywords {
            asked.extend(keywords.iter().map(|&keyword| keyword.to_owned()));
        }
        let Some(node) = self.written.pop_front_if(|next| next.as_keyword().is_some()) else {
            self.missing(&format!("a {what}, one of {}", keywords.join(" ")));
            return None;
        };
        let written = node.to_string();
        let chosen = choices.iter().find(|&&(keyword, _)| keyword == written);
        if chosen.is_none() {
            let problem = Diagnostic::error(node.span, format!("unknown {what} `{written}`"));
            self.report(problem.suggest_or_list(&written, &keywords));
        }
        chosen.map(|&(_, value)| value)
    }

    /// Takes a number. If it is a literal, `is_valid` must hold of it, or else it is not `wanted`.
    pub fn parameter(&mut self, name: &str, wanted: &str, is_valid: impl Fn(f64) -> bool) {
        self.value(name, Expected::Number);
        self.require_literal(name, wanted, is_valid);
    }

    /// The same, for the number that was taken last.
    pub fn require_literal(&mut self, name: &str, wanted: &str, is_valid: impl Fn(f64) -> bool) {
        if self.latest().as_number().is_some_and(|number| !is_valid(number)) {
            let problem = Diagnostic::error(self.latest().span, format!("{name} is out of range"));
            self.report(problem.help(format!("`{}` needs {wanted}", self.operator.name())));
        }
    }

    /// Refuses to be a step of a thread.
    pub fn never_threaded(&mut self) {
        if self.threaded.take().is_some() {
            self.has_usage_error = true;
            let problem = Diagnostic::error(
                self.span,
                format!("`{}` cannot be a step of a thread", self.operator.name()),
            );
            self.report(
                problem.help("its body runs later, without the threaded value: put `_` where the body wants that, or use a `when` or a `do`"),
            );
        }
    }
}
