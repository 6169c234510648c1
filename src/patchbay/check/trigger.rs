//! The parts of a rule that say which messages it runs on: its filters, and the path of `:each`.

use std::sync::Arc;

use jackfield_limits::MAX_RULE_FILTERS;
use jackfield_runtime_abi::JsonPath;

use super::Loader;
use crate::diagnostics::Diagnostic;
use crate::patchbay::syntax::{Node, NodeKind};
use crate::program::links::{PARTITION, of_partitions};
use crate::subject::Filter;

fn each_filter(node: &Node) -> &[Node] {
    if let NodeKind::Vector(items) = &node.kind { items } else { std::slice::from_ref(node) }
}

/// One filter, or a vector of them.
pub(super) fn check_filters(
    node: &Node,
    loader: &mut Loader,
    problems: &mut Vec<Diagnostic>,
) -> Option<Arc<[Filter]>> {
    let is_partitioned = |node: &&Node| node.as_text().is_some_and(|text| text.contains(PARTITION));
    let partitioned = each_filter(node).iter().filter(is_partitioned).count();
    loader.is_partitioned |= partitioned > 0;
    let problem = match each_filter(node) {
        [] => Diagnostic::error(node.span, "this rule has no filter")
            .help("list the subjects to match, as in `(on [\"bids.*\" \"asks.*\"] ...)`"),
        nodes if nodes.len() + partitioned * loader.partitions.len().saturating_sub(1) > MAX_RULE_FILTERS => {
            Diagnostic::error(node.span, format!("a rule has at most {MAX_RULE_FILTERS} filters"))
                .help("match them with a wildcard, and test the subject with `contains?`")
        }
        nodes => {
            // Each bad one is reported, and not only the first.
            let filters: Vec<_> = nodes.iter().map(|node| check_filter(node, problems)).collect();
            let filters: Vec<_> = filters.into_iter().collect::<Option<_>>()?;
            return Some(
                filters.iter().flat_map(|filter| of_partitions(filter, &loader.partitions)).collect(),
            );
        }
    };
    problem.report(problems);
    None
}

/// The same text for all lists of the same filters, since their order makes no difference to the rule.
pub(super) fn canonical_filters(node: &Node) -> String {
    let mut filters: Vec<_> = each_filter(node).iter().map(Node::to_string).collect();
    filters.sort_unstable();
    filters.dedup();
    if let [only] = &filters[..] { only.clone() } else { format!("[{}]", filters.join(" ")) }
}

fn check_filter(node: &Node, problems: &mut Vec<Diagnostic>) -> Option<Filter> {
    let problem = match node.as_text().map(|text| Filter::parse(text.as_bytes())) {
        Some(Ok(filter)) => return Some(filter),
        None if node.is_invalid() => return None,
        Some(Err(error)) => {
            Diagnostic::error(node.span, "this is not a valid filter").help(error.to_string())
        }
        None => Diagnostic::error(node.span, "a rule's filter must be a string")
            .label(format!("this is {}", node.describe()))
            .help("put the subjects to match in quotes, as in `(on \"sensors.*\" ...)`"),
    };
    problem.report(problems);
    None
}

pub(super) fn check_each(node: &Node, problems: &mut Vec<Diagnostic>) -> Option<JsonPath> {
    let problem = match node.as_text().map(|text| JsonPath::parse_or_root(text.as_bytes())) {
        Some(Ok(path)) => return Some(path),
        None if node.is_invalid() => return None,
        Some(Err(flaw)) => Diagnostic::error(node.span, format!("this is not a JSON path: {flaw}")),
        None => Diagnostic::error(node.span, "`:each` must be a string")
            .label(format!("this is {}", node.describe())),
    };
    problem
        .help("write the path of the array, as in `:each \"data.trades\"`, or \".\" for the payload itself")
        .report(problems);
    None
}
