//! Gives a form with unbalanced brackets its fix, if just one of the places that its indentation allows makes it sound.

use std::collections::HashMap;

use super::expression::Checker;
use super::{Loader, def_forms, rule, with_constants};
use crate::diagnostics::Diagnostic;
use crate::patchbay::config::Environment;
use crate::patchbay::options::top_level_forms;
use crate::patchbay::read::brackets::{Imbalance, Repair};
use crate::patchbay::syntax::Node;

/// The load has failed already, so it does not matter what the trials leave in `loader`.
pub(super) fn offer(environment: Environment<'_>, loader: &mut Loader, problems: &mut [Diagnostic]) {
    let notes = std::mem::take(&mut loader.sources.notes);
    for Imbalance { reported, mut repairs } in std::mem::take(&mut loader.imbalances) {
        let Some(problem) = problems.iter_mut().find(|problem| problem.span == reported) else { continue };
        // Errors that are there whichever place is chosen say nothing of the bracket.
        let errors: Vec<Vec<String>> = repairs
            .iter()
            .map(|repair| repair.forms.iter().flat_map(|form| errors(form, environment, loader)).collect())
            .collect();
        let is_in_all =
            |error: &String| errors.len() > 1 && errors.iter().all(|others| others.contains(error));
        let mut verdicts = errors.iter().map(|errors| errors.iter().all(is_in_all));
        repairs.retain(|_| verdicts.next() == Some(true));
        if let [Repair { span, text, .. }] = &repairs[..] {
            let (line, column) = loader.sources.line_and_column(*span);
            let edit = match &**text {
                "" => format!("remove the `{}`", &loader.sources.text(span.file)[span.range()]),
                _ => format!("add `{text}`"),
            };
            let help = format!("{edit} at line {line}, column {column}");
            *problem = problem.clone().without_help().help(help).replace(*span, text);
        }
    }
    loader.sources.notes = notes;
}

/// The messages of the errors that `form` would have. Nothing is defined or loaded but its Smeltr.
fn errors(form: &Node, environment: Environment<'_>, loader: &mut Loader) -> Vec<String> {
    let (names, mut problems) = (&mut HashMap::new(), Vec::new());
    loader.forget_programs();
    let form = &*with_constants(form, loader, &mut problems);
    match form.as_call() {
        Some(("on", arguments)) => drop(rule::check(form.span, arguments, names, loader, &mut problems)),
        Some(("every", arguments)) => {
            drop(rule::check_periodic(form.span, arguments, names, loader, &mut problems))
        }
        Some(("defn", [name, rest @ ..])) => {
            if let Some(function) = def_forms::signature("it", name.span, rest, loader, &mut problems) {
                Checker::new(true, true, loader, &mut problems).check_function(&function);
            }
        }
        Some(("def", [_, value])) => {
            let mut checker = Checker::new(false, true, loader, &mut problems);
            checker.environment = Some(environment);
            checker.expression(value);
        }
        Some(("extern" | "include" | "table" | "schema", _)) => {}
        Some((name, _)) if name != "def" && top_level_forms().any(|form| form == name) => {
            super::Config::default().read_form(form, environment, &mut problems);
        }
        _ => return vec![format!("{form} is no top-level form")],
    }
    problems.into_iter().filter(Diagnostic::is_error).map(|problem| problem.message).collect()
}
