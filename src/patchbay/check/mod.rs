//! The checker: from syntax trees to typed rules, reporting every error it can find in one pass.

mod arguments;
mod calendar;
mod constants;
mod def_forms;
mod definitions;
mod documents;
mod event_time;
mod expected;
mod expression;
mod externs;
mod imports;
mod includes;
mod keywords;
mod last_values;
mod libraries;
mod loader;
mod names;
mod notes;
mod repairs;
mod rule;
mod schemas;
mod scope;
#[cfg(test)]
mod tests;
mod trigger;
mod unknown;
mod window;

use std::borrow::Cow;
use std::collections::HashMap;

pub use arguments::{Arguments, Binding, CheckedWindow, Recurrent, WindowSpan};
pub use def_forms::PRELUDE;
pub use expected::Expected;
use expression::Checker;
pub use includes::read_all;
pub use keywords::{keywords_of, values_of};
pub use libraries::NativeCode;
pub use loader::Loader;

use super::config::{self, Config, Environment};
use super::syntax::{Node, NodeKind};
use super::tree::CheckedRule;
use crate::diagnostics::{Diagnostic, Span};
use crate::subject::Filter;

/// A rule file's meaning. It is whole only if no error was reported.
#[derive(Default)]
pub struct CheckedFile {
    pub rules: Vec<CheckedRule>,
    pub config: Config,
    /// The subjects whose last values the rules can read.
    pub last_values: Vec<Filter>,
}

pub fn check(
    forms: &[Node],
    environment: Environment<'_>,
    loader: &mut Loader,
    problems: &mut Vec<Diagnostic>,
) -> CheckedFile {
    let mut file = CheckedFile::default();
    let mut names: HashMap<String, Span> = HashMap::new();
    def_forms::begin(forms, loader, problems);
    // A table, a schema or an `extern` can be used anywhere in the file, unless its form uses a constant.
    let is_plain_data = |form: &Node| matches!(form.as_call(), Some(("table" | "schema", names)) if names.iter().all(|name| name.children().is_empty() && name.as_symbol().is_none()));
    let comes_first = |form: &&Node| is_plain_data(form) || externs::is_plain(form);
    for form in forms.iter().filter(comes_first).chain(forms.iter().filter(|form| !comes_first(form))) {
        let form = &*with_constants(form, loader, problems);
        loader.definitions.take_used();
        match form.as_call() {
            Some(("def", _)) => def_forms::constant(form, environment, loader, problems),
            Some(("defn", _)) => def_forms::function(form, loader, problems),
            Some(("extern", _)) => externs::declare(form, loader, problems),
            Some(("on", arguments)) => {
                file.rules.extend(rule::check(form.span, arguments, &mut names, loader, problems))
            }
            Some(("every", arguments)) => {
                file.rules.extend(rule::check_periodic(form.span, arguments, &mut names, loader, problems))
            }
            Some(("table", arguments)) => loader.table(form.span, arguments, problems),
            Some(("schema", arguments)) => loader.schema(form.span, arguments, problems),
            _ if file.config.read_form(form, environment, problems) => {}
            other => {
                loader.doubt_names(other.map_or(&[], |(_, arguments)| arguments));
                refuse_form(form, problems);
            }
        }
    }
    file.config.check_cached_imports(problems);
    imports::check(&file, problems);
    file.last_values = last_values::check(&file, problems);
    repairs::offer(environment, loader, problems);
    file
}

/// A top-level form, with the values of the constants that stand for its literals. Its expressions are left alone.
fn with_constants<'n>(form: &'n Node, loader: &mut Loader, problems: &mut Vec<Diagnostic>) -> Cow<'n, Node> {
    let name = form.as_call().map(|(name, _)| name).filter(|_| !loader.definitions.places.is_empty());
    let is_rule = match name {
        Some("on" | "every") => true,
        Some(name) if matches!(name, "table" | "schema") || config::FORMS.contains(&name) => false,
        _ => return Cow::Borrowed(form),
    };
    let (items, mut checker) = (form.children(), Checker::new(false, true, loader, problems));
    let substitute = |(position, item): (usize, &Node)| {
        let is_literal = match position.checked_sub(1).map(|before| items[before].as_keyword()) {
            None => false,
            _ if !is_rule => true,
            Some(Some(option)) => !super::options::takes_expression(option) && position + 1 < items.len(),
            Some(None) => position == 1,
        };
        if is_literal { checker.with_constants(item) } else { item.clone() }
    };
    Cow::Owned(Node::new(NodeKind::List(items.iter().enumerate().map(substitute).collect()), form.span))
}

fn refuse_form(form: &Node, problems: &mut Vec<Diagnostic>) {
    let head = form.as_sequence().and_then(<[Node]>::first);
    let problem = match (form.as_call(), head) {
        _ if head.unwrap_or(form).is_invalid() => return,
        (Some((name, _)), Some(head)) if super::operators::find(name).is_some() || name == "->" => {
            Diagnostic::error(head.span, format!("`{name}` belongs inside a rule"))
                .help("wrap it in `(on \"FILTER\" ...)`, or look for an early `)` in the rule before it")
        }
        (Some((name, _)), Some(head)) => {
            let known: Vec<_> = super::options::top_level_forms().collect();
            Diagnostic::error(head.span, format!("unknown top-level form `{name}`"))
                .suggest_or_list(name, &known)
        }
        _ => {
            let found =
                if matches!(form.kind, NodeKind::List(_)) { "a list with no name" } else { form.describe() };
            Diagnostic::error(form.span, format!("expected a rule, found {found}"))
                .help("a rule is `(on \"FILTER\" BODY)`")
        }
    };
    problem.report(problems);
}

/// The value of a literal that must be a whole number within `range`. `what` names it in the error.
fn whole_number(
    node: &Node,
    what: &str,
    range: std::ops::RangeInclusive<i64>,
    problems: &mut Vec<Diagnostic>,
) -> Option<i64> {
    let (least, most) = (*range.start(), *range.end());
    let problem =
        Diagnostic::error(node.span, format!("{what} must be a whole number from {least} to {most}"));
    match node.kind {
        NodeKind::Number(number) if number.fract() == 0.0 && range.contains(&(number as i64)) => {
            return Some(number as i64);
        }
        NodeKind::Invalid => {}
        NodeKind::Number(number) => {
            let nearest = (number.round() as i64).clamp(least, most);
            problem.help(format!("the nearest is {nearest}")).report(problems);
        }
        _ => problem
            .label(format!("this is {}", node.describe()))
            .help("it is settled at load, so use a literal or a constant")
            .report(problems),
    }
    None
}
