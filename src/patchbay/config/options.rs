//! Reads keyword options and the kinds of value that they take.
//!
//! An option is known by being asked for, so there is no list of names to keep in step. A method that returns
//! no value for a node has reported why. No message quotes the value of an environment variable.

use std::ops::RangeInclusive;

use hashbrown::HashMap;

use super::Environment;
use crate::diagnostics::{Cause, Diagnostic, Span, closest};
use crate::patchbay::syntax::{Node, NodeKind};
use crate::subject::Filter;
use crate::units::parse_number;

pub struct Values<'e> {
    pub env: Environment<'e>,
    pub problems: &'e mut Vec<Diagnostic>,
    /// The options that the latest [`Options`] to finish was asked for.
    pub(super) asked: Vec<&'static str>,
}

impl<'e> Values<'e> {
    pub fn new(env: Environment<'e>, problems: &'e mut Vec<Diagnostic>) -> Self {
        Self { env, problems, asked: Vec::new() }
    }

    pub fn report(&mut self, problem: Diagnostic) {
        problem.report(self.problems);
    }

    fn refuse<T>(&mut self, node: &Node, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        if !node.is_invalid() {
            self.report(Diagnostic::error(node.span, message).help(help));
        }
        None
    }

    fn expected<T>(&mut self, node: &Node, kind: &str, help: &str) -> Option<T> {
        self.refuse(node, format!("expected {kind}, found {}", node.describe()), help)
    }

    pub fn flag(&mut self, node: &Node) -> Option<bool> {
        node.as_bool().or_else(|| self.expected(node, "a boolean", "write `true` or `false`, without quotes"))
    }

    /// A string that is not empty, written out or as `(env NAME)`.
    pub fn text(&mut self, node: &Node) -> Option<String> {
        match (node.as_text(), node.as_call()) {
            (Some(""), _) => self.refuse(node, "this string is empty", "give it a value, or leave it out"),
            (Some(text), _) => Some(text.to_owned()),
            (_, Some(("env", [name]))) => self.variable(name),
            (_, Some(("env", _))) => self.refuse(node, "`env` takes one name", "write `(env \"NAME\")`"),
            _ => self.expected(node, "a string", "write one value, in double quotes"),
        }
    }

    fn variable(&mut self, node: &Node) -> Option<String> {
        let Some(name) = node.as_text().filter(|name| !name.is_empty() && !name.contains(['=', '\0'])) else {
            return self.refuse(
                node,
                "this is not the name of a variable",
                "write a name such as \"NATS_URL\"",
            );
        };
        let state = match (self.env)(name) {
            Some(value) if !value.is_empty() => return Some(value),
            Some(_) => "is empty",
            None => "is not set",
        };
        let problem = Diagnostic::error(node.span, format!("the environment variable `{name}` {state}"));
        self.report(problem.help("set it, or write the value here").caused_by(Cause::LinksEnvironment));
        None
    }

    pub fn filter(&mut self, node: &Node) -> Option<Filter> {
        match Filter::parse(self.text(node)?.as_bytes()) {
            Ok(filter) => Some(filter),
            Err(error) => self.refuse(node, "this is not a valid filter", error.to_string()),
        }
    }

    pub fn single_filter(&mut self, node: &Node) -> Option<Filter> {
        if let Some([_, second, ..]) = items(node) {
            return self.refuse(second, "a stream import takes one filter", "add another entry for this one");
        }
        self.list(node, Self::filter).pop()
    }

    /// The name of a stream, consumer or domain, which becomes one token of a request's subject.
    pub fn jetstream_name(&mut self, node: &Node) -> Option<String> {
        let name = self.text(node)?;
        if name.contains(|next: char| next.is_whitespace() || next.is_control() || ".*>/\\".contains(next)) {
            let help = "leave out white space, `.`, `*`, `>` and slashes";
            return self.refuse(node, "JetStream does not allow this name", help);
        }
        Some(name)
    }

    /// The name of a bucket or a key, as every NATS client can spell it.
    pub fn key_value_name(&mut self, node: &Node) -> Option<String> {
        let name = self.text(node)?;
        if !name.bytes().all(|next| next.is_ascii_alphanumeric() || b"-_".contains(&next)) {
            let help = "use only ASCII letters, digits, `-` and `_`";
            return self.refuse(node, "this cannot name a bucket or a key", help);
        }
        Some(name)
    }

    /// A number of bytes, or text with a unit.
    pub fn size(&mut self, node: &Node, least: u64) -> Option<u64> {
        const HELP: &str = "write a whole number of bytes, or text such as \"512MB\" or \"1GiB\"";
        let bytes = match node.as_number() {
            Some(number) => Some(number as i64).filter(|&whole| whole as f64 == number),
            None if node.as_text().is_none() && node.as_call().is_none() => None,
            None => parse_number(&self.text(node)?.replace(' ', "")),
        };
        match bytes.map(u64::try_from) {
            None => self.refuse(node, "this is not a size", HELP),
            Some(Ok(bytes)) if bytes >= least => Some(bytes),
            Some(_) => self.refuse(node, "this size is too small", format!("write at least {least} bytes")),
        }
    }

    /// The first tokens of subjects. It may be written with its final dot.
    pub fn subject_prefix(&mut self, node: &Node) -> Option<String> {
        let text = self.text(node)?;
        let prefix = text.strip_suffix('.').unwrap_or(&text);
        let is_valid = Filter::parse(prefix.as_bytes()).is_ok_and(|filter| filter.is_literal());
        if !is_valid || prefix.contains(|next: char| next.is_whitespace() || next.is_control()) {
            let help = "write a subject with no wildcard or white space, such as \"JS.hub.API\"";
            return self.refuse(node, "this cannot begin a subject", help);
        }
        Some(prefix.to_owned())
    }

    /// One value, or a list of them that is not empty.
    pub fn list<T>(&mut self, node: &Node, read: impl Fn(&mut Self, &Node) -> Option<T>) -> Vec<T> {
        match items(node) {
            Some([]) => {
                self.refuse(node, "this list is empty", "add an item, or leave it out").unwrap_or_default()
            }
            Some(items) => items.iter().filter_map(|item| read(self, item)).collect(),
            None => read(self, node).into_iter().collect(),
        }
    }

    /// A list of entries, each of them a list of options.
    fn entries<T>(
        &mut self,
        node: &Node,
        owner: &'static str,
        read: impl Fn(Options<'_, 'e>) -> Option<T>,
    ) -> Vec<T> {
        const HELP: &str = "write `[[:servers ...] ...]` in EDN, or a list of maps in JSON and YAML";
        if items(node).is_none_or(|items| items.first().and_then(Node::as_keyword).is_some()) {
            return self.refuse(node, "expected a list of entries", HELP).unwrap_or_default();
        }
        self.list(node, |values, entry| match items(entry) {
            Some(arguments) => read(Options::new(owner, entry.span, arguments, values)),
            None => values.expected(entry, "an entry", HELP),
        })
    }
}

/// The items of a list or vector, unless it is `(env ...)`, which is one string.
fn items(node: &Node) -> Option<&[Node]> {
    node.as_sequence().filter(|_| !matches!(node.as_call(), Some(("env", _))))
}

/// The keyword and value pairs of one form or entry.
pub struct Options<'a, 'e> {
    owner: &'static str,
    span: Span,
    values: &'a mut Values<'e>,
    /// Those not yet taken. A keyword that was reported for lacking its value has none.
    given: HashMap<&'a str, (Span, Option<&'a Node>)>,
    asked: Vec<&'static str>,
    missing: Vec<(&'static str, Diagnostic)>,
}

impl<'a, 'e> Options<'a, 'e> {
    pub fn new(owner: &'static str, span: Span, arguments: &'a [Node], values: &'a mut Values<'e>) -> Self {
        let mut given = HashMap::new();
        let mut rest = arguments.iter().peekable();
        while let Some(node) = rest.next() {
            let NodeKind::Keyword(written) = &node.kind else {
                values.expected::<()>(
                    node,
                    "an option",
                    "write `:option value`, with several values in a vector",
                );
                while rest.next_if(|next| next.as_keyword().is_none()).is_some() {}
                continue;
            };
            let name = if written == "subjects" { "subject" } else { written };
            let value = rest.next_if(|next| next.as_keyword().is_none());
            if value.is_none() {
                values.refuse::<()>(node, format!("`:{written}` has no value"), "write its value after it");
            }
            if let Some((earlier, _)) = given.insert(name, (node.span, value)) {
                let problem = Diagnostic::error(node.span, format!("`:{name}` is given twice"));
                values.report(
                    problem.secondary(earlier, "already given here").help("merge the two, or remove one"),
                );
            }
        }
        Self { owner, span, values, given, asked: Vec::new(), missing: Vec::new() }
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    fn take(&mut self, name: &'static str) -> Option<&'a Node> {
        self.asked.push(name);
        self.given.remove(name)?.1
    }

    pub fn get<T>(
        &mut self,
        name: &'static str,
        read: impl Fn(&mut Values<'e>, &Node) -> Option<T>,
    ) -> Option<T> {
        self.take(name).and_then(|node| read(self.values, node))
    }

    pub fn list<T>(
        &mut self,
        name: &'static str,
        read: impl Fn(&mut Values<'e>, &Node) -> Option<T>,
    ) -> Vec<T> {
        self.take(name).map(|node| self.values.list(node, read)).unwrap_or_default()
    }

    pub fn entries<T>(
        &mut self,
        name: &'static str,
        owner: &'static str,
        read: impl Fn(Options<'_, 'e>) -> Option<T>,
    ) -> Vec<T> {
        self.take(name).map(|node| self.values.entries(node, owner, read)).unwrap_or_default()
    }

    pub fn whole(&mut self, name: &'static str, least: i32) -> Option<i32> {
        self.whole_within(name, least..=i32::MAX)
    }

    pub fn whole_within(&mut self, name: &'static str, range: RangeInclusive<i32>) -> Option<i32> {
        self.get(name, |values, node| match node.as_number() {
            Some(number) if number == f64::from(number as i32) && range.contains(&(number as i32)) => {
                Some(number as i32)
            }
            _ => {
                let help = format!("write one from {} to {}, without quotes", range.start(), range.end());
                values.refuse(node, format!("`:{name}` takes a whole number"), help)
            }
        })
    }

    /// Must be called before the option is taken.
    pub fn require(&mut self, name: &'static str, meaning: &str) {
        if !self.has(name) {
            let problem = Diagnostic::error(self.span, format!("{} needs `:{name}`", self.owner));
            self.missing.push((name, problem.help(format!("add it, with {meaning}"))));
        }
    }

    /// Must be called before either option is taken.
    pub fn require_together(&mut self, first: &'static str, second: &'static str) {
        for (present, absent) in [(first, second), (second, first)] {
            if let (Some(&(span, _)), None) = (self.given.get(present), self.given.get(absent)) {
                let problem = Diagnostic::error(span, format!("`:{present}` needs `:{absent}`"));
                self.missing.push((absent, problem.help("give both, or neither")));
            }
        }
    }

    /// Must be called before either option is taken.
    pub fn refuse_both(&mut self, first: &str, second: &str) {
        if self.has(first) {
            self.refuse(second, &format!("cannot be used with `:{first}`"), "give one of the two");
        }
    }

    pub fn refuse(&mut self, name: &str, reason: &str, help: &str) {
        if let Some((span, _)) = self.given.remove(name) {
            self.values.report(Diagnostic::error(span, format!("`:{name}` {reason}")).help(help));
        }
    }

    /// For a mistake in how the options go together.
    pub fn report(&mut self, problem: impl Into<String>, help: &str) {
        self.values.report(Diagnostic::error(self.span, problem).help(help));
    }

    pub fn refuse_the_rest(mut self, reason: &str, help: &str) {
        self.untaken().into_iter().for_each(|(_, name)| self.refuse(name, reason, help));
    }

    /// Reports the options that nobody asked for, and the missing ones that they do not explain.
    pub fn finish(mut self) {
        for (span, name) in self.untaken() {
            let meant = closest(name, &self.asked);
            self.missing.retain(|(missing, _)| Some(missing) != meant);
            let problem = Diagnostic::error(span, format!("`:{name}` is not an option of {}", self.owner));
            self.values.report(problem.suggest_or_list(name, &self.asked));
        }
        self.missing.into_iter().for_each(|(_, problem)| self.values.report(problem));
        self.values.asked = self.asked;
    }

    /// In the order written.
    fn untaken(&self) -> Vec<(Span, &'a str)> {
        let mut names: Vec<_> = self.given.iter().map(|(&name, &(span, _))| (span, name)).collect();
        names.sort_unstable();
        names
    }
}
