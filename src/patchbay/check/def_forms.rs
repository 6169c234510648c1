//! The `def` and `defn` forms, and the prelude.

use std::rc::Rc;

use super::Loader;
use super::definitions::{Constant, Defined, Function};
use super::expression::Checker;
use super::names::PLACEHOLDER;
use crate::diagnostics::{Diagnostic, Span};
use crate::patchbay::config::Environment;
use crate::patchbay::read::{self, Format};
use crate::patchbay::syntax::{Node, NodeKind};

pub const PRELUDE: &str = include_str!("../prelude.edn");

/// Defines the prelude's functions, and notes where `forms` define their own names.
pub(super) fn begin(forms: &[Node], loader: &mut Loader, problems: &mut Vec<Diagnostic>) {
    let file = loader.sources.add("prelude", PRELUDE);
    for form in read::read(&loader.sources, file, Format::Edn, problems) {
        let Some((_, [name, rest @ ..])) = form.as_call() else { continue };
        let prelude_name = &PRELUDE[name.span.range()];
        if let Some(function) = signature(prelude_name, name.span, rest, loader, problems) {
            let function = Function { prelude_name: Some(prelude_name), ..function };
            loader.definitions.add(prelude_name, Defined::Function(Rc::new(function)), None);
        }
    }
    for form in forms {
        if let Some(("def" | "defn" | "extern", [node, ..])) = form.as_call()
            && let Some(name) = node.as_symbol()
        {
            loader.definitions.places.entry(name.to_owned()).or_insert(node.span);
        }
    }
}

/// The name that a definition starts with, if it is a new one, and the rest of its `arguments`.
pub(super) fn split_name<'n>(
    form: &'n Node,
    usage: &str,
    loader: &Loader,
    problems: &mut Vec<Diagnostic>,
) -> Option<(&'n str, Span, &'n [Node])> {
    let (_, arguments) = form.as_call()?;
    let problem = match arguments.split_first() {
        Some((node, rest))
            if let Some(name) = node.as_symbol().filter(|&name| !matches!(name, PLACEHOLDER | "->")) =>
        {
            match loader.definitions.places[name] {
                first if first == node.span => return Some((name, first, rest)),
                first => Diagnostic::error(node.span, format!("`{name}` is defined twice"))
                    .secondary(first, "the first is here")
                    .help("rename one"),
            }
        }
        Some((node, _)) if node.is_invalid() => return None,
        other => Diagnostic::error(
            other.map_or(form.span, |(node, _)| node.span),
            "a definition starts with its name",
        )
        .help(format!("write `{usage}`")),
    };
    problem.report(problems);
    None
}

pub(super) fn constant(
    form: &Node,
    environment: Environment<'_>,
    loader: &mut Loader,
    problems: &mut Vec<Diagnostic>,
) {
    const USAGE: &str = "(def NAME X)";
    let Some((name, span, rest)) = split_name(form, USAGE, loader, problems) else { return };
    let mut checker = Checker::new(false, true, loader, problems);
    checker.environment = Some(environment);
    let value = match rest {
        [node] => checker.required_value(node),
        _ => {
            Diagnostic::error(span, format!("`{name}` needs exactly one value"))
                .help(format!("write `{USAGE}`"))
                .report(problems);
            Node::new(NodeKind::Invalid, span)
        }
    };
    let text = value.to_string();
    loader.definitions.add(name, Defined::Constant(Constant::new(value)), Some(text));
}

const FUNCTION_USAGE: &str = "(defn NAME [PARAMETER...] BODY...)";

pub(super) fn function(form: &Node, loader: &mut Loader, problems: &mut Vec<Diagnostic>) {
    let Some((name, span, rest)) = split_name(form, FUNCTION_USAGE, loader, problems) else { return };
    let Some(mut function) = signature(name, span, rest, loader, problems) else {
        loader.doubtful_names.insert(name.to_owned());
        return;
    };
    // Its warnings, and the errors that depend on its arguments, come with each use.
    let first = problems.len();
    Checker::new(true, true, loader, problems).check_function(&function);
    if problems.extract_if(first.., |problem| !problem.is_error()).count() > 0 {
        loader.forget_programs();
    }
    function.errors = (first..problems.len()).collect();
    loader.definitions.add(name, Defined::Function(Rc::new(function)), Some(form.to_string()));
}

/// `rest` is the vector of parameters, and then the body.
pub(super) fn signature(
    name: &str,
    span: Span,
    rest: &[Node],
    loader: &Loader,
    problems: &mut Vec<Diagnostic>,
) -> Option<Function> {
    let mut refuse = |span, message: String| {
        Diagnostic::error(span, message).help(format!("write `{FUNCTION_USAGE}`")).report(problems);
        None
    };
    let [Node { kind: NodeKind::Vector(nodes), .. }, body @ ..] = rest else {
        return refuse(
            rest.first().map_or(span, |node| node.span),
            format!("`{name}` needs a vector of parameters"),
        );
    };
    let mut seen = std::collections::HashSet::new();
    for node in nodes {
        match node.as_symbol() {
            Some(parameter) if seen.insert(parameter) => {}
            Some(parameter) => return refuse(node.span, format!("two parameters are named `{parameter}`")),
            None => {
                return refuse(node.span, format!("expected a parameter's name, found {}", node.describe()));
            }
        }
    }
    if body.is_empty() {
        return refuse(span, format!("`{name}` has no body"));
    }
    Some(Function {
        name: name.to_owned(),
        parameters: nodes.iter().filter_map(Node::as_symbol).map(str::to_owned).collect(),
        body: body.to_vec(),
        span,
        position: loader.definitions.len(),
        prelude_name: None,
        errors: Vec::new(),
        is_use_noted: false.into(),
    })
}
