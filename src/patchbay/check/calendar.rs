//! Literals that name zones, times of day and the like.

use chrono::NaiveTime;
use jackfield_runtime_abi::zone::Zone;

use crate::diagnostics::{Diagnostic, closest};
use crate::patchbay::syntax::Node;

pub(super) fn zone(node: &Node, problems: &mut Vec<Diagnostic>) -> Option<Zone> {
    let problem = match node.as_text().map(|name| (name, Zone::named(name))) {
        Some((_, Some(zone))) => return Some(zone),
        None if node.is_invalid() => return None,
        None => Diagnostic::error(node.span, "`:tz` must be a string")
            .label(format!("this is {}", node.describe())),
        Some((name, None)) => {
            let problem = Diagnostic::error(node.span, format!("there is no time zone named {name:?}"));
            if let Some(nearest) = closest(name, Zone::names()) {
                problem.help(format!("did you mean {nearest:?}?")).respell(name, nearest).report(problems);
                return None;
            }
            problem
        }
    };
    problem.help("write an IANA name, such as \"America/New_York\" or \"UTC\"").report(problems);
    None
}

/// `option` is the keyword before it.
pub(super) fn time_of_day(node: &Node, option: &str, problems: &mut Vec<Diagnostic>) -> Option<NaiveTime> {
    let parse = |text: &str| {
        let parts: Vec<_> = text.split(':').collect();
        let has_digits = |(position, part): (usize, &&str)| {
            (part.len() == 2 || (position, part.len()) == (0, 1))
                && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        let number = |position: usize| parts.get(position).map_or(Some(0), |part| part.parse().ok());
        let is_well_formed = (2..=3).contains(&parts.len()) && parts.iter().enumerate().all(has_digits);
        NaiveTime::from_hms_opt(number(0)?, number(1)?, number(2)?).filter(|_| is_well_formed)
    };
    let time = node.as_text().and_then(parse);
    if time.is_none() && !node.is_invalid() {
        Diagnostic::error(node.span, format!("`{option}` must be a time of day"))
            .help("write it in quotes, from \"00:00\" to \"23:59:59\"; the rule's `:tz` gives the zone")
            .report(problems);
    }
    time
}

/// What the keyword stands for among `choices`, which have their colons. JSON and YAML spell one as a string.
pub(super) fn choice<T: Copy>(
    node: &Node,
    what: &str,
    choices: &[(&str, T)],
    problems: &mut Vec<Diagnostic>,
) -> Option<T> {
    let word = node.as_keyword().or(node.as_text());
    let written = word.map_or_else(|| node.to_string(), |word| format!(":{}", word.trim_start_matches(':')));
    let chosen = choices.iter().find(|&&(keyword, _)| keyword == written);
    if chosen.is_none() && !node.is_invalid() {
        let keywords: Vec<_> = choices.iter().map(|&(keyword, _)| keyword).collect();
        Diagnostic::error(node.span, format!("unknown {what} `{written}`"))
            .suggest_or_list(&written, &keywords)
            .report(problems);
    }
    chosen.map(|&(_, value)| value)
}
