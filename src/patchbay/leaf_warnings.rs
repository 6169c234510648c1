//! Rules that do something unexpected on a leaf node.

use super::tree::CheckedRule;
use crate::diagnostics::Diagnostic;
use crate::program::links::{Links, PARTITION};
use crate::subject::Filter;

pub fn find(rules: &[CheckedRule], links: &Links, asks_for: impl Fn(&Filter) -> bool) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    let imported: Vec<_> =
        links.import.iter().flat_map(|import| import.seen_by_rules()).map(|(_, filter)| filter).collect();
    let exported = links.export.as_ref().map_or(&[][..], |export| &export.filters);
    for rule in rules {
        let (filters, warn) =
            (rule.trigger.filters(), |message: String| Diagnostic::warning(rule.span, message));
        if let Some(filter) = filters.iter().find(|filter| filter.to_string().contains(PARTITION)) {
            warn(format!("without --partitions, {filter:?} matches only the very text `{PARTITION}`"))
                .help("list this node's partitions, as in --partitions 0,3")
                .report(&mut problems);
        }
        let asked = || filters.iter().filter(|filter| !rule.trigger.is_local() && asks_for(filter));
        if let Some(filter) = asked().find(|filter| filter.starts_with_wildcard()) {
            warn(format!("{filter:?} is so broad that it hides the cluster's no-responders errors"))
                .label("the hub sends this rule every matching request, so one that nobody answers times out")
                .help("start the filter with a fixed token, or keep the rule to this site with `:local true`")
                .report(&mut problems);
        }
        for (others, form, outcome) in [
            (&imported[..], "import", "twice on each message"),
            (exported, "export", "on what was exported, perhaps for ever"),
        ] {
            if let Some(filter) = asked().find(|filter| others.iter().any(|other| other.overlaps(filter))) {
                warn(format!("the hub is asked for {filter:?}, which the `{form}` carries too"))
                    .label(format!("if both lead to one cluster, this rule runs {outcome}"))
                    .help("list those subjects in `deny_imports`, or give the rule `:local true`")
                    .report(&mut problems);
            }
        }
        if let Some(filter) = asked().next().filter(|_| rule.trigger.consumes()) {
            warn(format!("`:consume` cannot hide what the hub's own clients publish on {filter:?}"))
                .label("the hub's subscribers have it first, and another leaf with this rule would correct the correction")
                .help("keep the rule to this site with `:local true`, or have it publish on another subject")
                .report(&mut problems);
        }
    }
    problems
}
