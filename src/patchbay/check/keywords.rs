//! Tells an editor which keywords the checker takes, so that there is no second list to keep in step.

use super::arguments::{DAYS, PERIODS};
use super::event_time::UNITS;
use super::expression::Checker;
use super::{Arguments, Loader};
use crate::diagnostics::{FileId, Span};
use crate::patchbay::operators::AnyOperator;

/// Those that `operator` asks for when it checks a call with no arguments.
pub fn keywords_of(operator: &'static dyn AnyOperator) -> Vec<String> {
    let (mut loader, mut problems) = (Loader::default(), Vec::new());
    let mut checker = Checker::new(true, true, &mut loader, &mut problems);
    checker.asked_keywords = Some(Vec::new());
    operator.check(Arguments::new(&mut checker, operator, Span::new(FileId::default(), 0..0), &[], None));
    checker.asked_keywords.unwrap_or_default()
}

/// The values of `option` in a list that starts with `head`, if they are keywords.
pub fn values_of(head: &str, option: &str) -> Option<Vec<&'static str>> {
    match (head, option) {
        ("on", ":time-unit") => Some(UNITS.map(|(keyword, _)| keyword).into()),
        ("window!", ":every") => Some(PERIODS.map(|(keyword, _)| keyword).into()),
        ("window!", ":on") => Some(DAYS.map(|(keyword, _)| keyword).into()),
        _ => None,
    }
}
