//! Taking the span and the body of a `window!`.

use std::fmt;

use chrono::{NaiveTime, Weekday};
use jackfield_limits::MAX_INTERVAL_MS;
use jackfield_runtime_abi::calendar::{Calendar, Unit};

use super::Arguments;
use crate::diagnostics::Diagnostic;
use crate::patchbay::check::calendar::{choice, time_of_day};
use crate::patchbay::check::window::WindowNames;
use crate::patchbay::check::{Expected, whole_number};
use crate::patchbay::syntax::Node;

pub const PERIODS: [(&str, Unit); 3] =
    [(":day", Unit::Day), (":week", Unit::Week(Weekday::Mon)), (":month", Unit::Month)];

pub const DAYS: [(&str, Weekday); 7] = [
    (":monday", Weekday::Mon),
    (":tuesday", Weekday::Tue),
    (":wednesday", Weekday::Wed),
    (":thursday", Weekday::Thu),
    (":friday", Weekday::Fri),
    (":saturday", Weekday::Sat),
    (":sunday", Weekday::Sun),
];

#[derive(Clone, Copy)]
pub enum WindowSpan {
    /// The offset is less than the length, and not negative.
    Fixed {
        length_ms: i64,
        offset_ms: i64,
    },
    Calendar(Calendar),
    Gap(i64),
    Until,
}

/// Snapshots hold this text, in the names of slots.
impl fmt::Display for WindowSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed { length_ms, offset_ms: 0 } => write!(f, "window! :ms {length_ms}"),
            Self::Fixed { length_ms, offset_ms } => {
                write!(f, "window! :ms {length_ms} :offset-ms {offset_ms}")
            }
            Self::Calendar(calendar) => write!(f, "window! {calendar}"),
            Self::Gap(ms) => write!(f, "window! :gap-ms {ms}"),
            Self::Until => f.write_str("window! :until"),
        }
    }
}

/// A window's arguments are its bodies, then any condition, and then the calls of its aggregates in the order written.
pub struct CheckedWindow {
    pub span: WindowSpan,
    pub names: WindowNames,
    pub bodies: usize,
    /// How many of the aggregates are in the condition.
    pub tested: usize,
}

impl<'a> Arguments<'a, '_> {
    pub fn span_and_body(&mut self) -> CheckedWindow {
        let (span, condition) = self.window_span();
        let (names, outer) = self.checker.open_window(self.span, span.to_string());
        condition.into_iter().for_each(|node| _ = self.take(node, Expected::Anything));
        let tested = self.checker.window.as_ref().map_or(0, |window| window.aggregates.len());
        let bodies = self.rest("BODY", Expected::Anything, 1).len();
        self.taken.rotate_right(bodies);
        let window = std::mem::replace(&mut self.checker.window, outer);
        self.taken.extend(window.into_iter().flat_map(|window| window.aggregates));
        CheckedWindow { span, names, bodies, tested }
    }

    /// With the condition, if it has one.
    fn window_span(&mut self) -> (WindowSpan, Option<&'a Node>) {
        let [every, on, at, ms, offset, gap, until] =
            ["every", "on", "at", "ms", "offset-ms", "gap-ms", "until"].map(|keyword| self.setting(keyword));
        let mut spans = [every, ms, gap, until].into_iter().flatten();
        let spans_help = "give it one of `:ms N`, `:every :day`, `:gap-ms N` and `:until CONDITION`";
        match (spans.next(), spans.next()) {
            (None, _) => {
                self.refuse_stray_keywords();
                if !std::mem::replace(&mut self.has_usage_error, true) {
                    self.report(Diagnostic::error(self.span, "`window!` needs a span").help(spans_help));
                }
            }
            (Some(first), Some(second)) => self.report(
                Diagnostic::error(second.span, "a `window!` has one span")
                    .secondary(first.span, "this is another")
                    .help(spans_help),
            ),
            _ => {}
        }
        let unit = every.and_then(|node| choice(node, "period", &PERIODS, self.checker.problems));
        let is_weekly = matches!(unit, Some(Unit::Week(_))) || every.is_some() && unit.is_none();
        for (option, node, partner, has_partner) in [
            (":offset-ms", offset, ":ms", ms.is_some()),
            (":at", at, ":every", every.is_some()),
            (":on", on, ":every :week", is_weekly),
        ] {
            if let Some(node) = node.filter(|_| !has_partner) {
                self.report(
                    Diagnostic::error(node.span, format!("`{option}` goes with `{partner}`"))
                        .help("remove it, or change the span"),
                );
            }
        }
        let span = if let Some(unit) = unit {
            let first_day = on.and_then(|node| choice(node, "day", &DAYS, self.checker.problems));
            let at =
                at.and_then(|node| time_of_day(&self.checker.literal(node), ":at", self.checker.problems));
            let (unit, at) = (first_day.map_or(unit, Unit::Week), at.unwrap_or(NaiveTime::MIN));
            WindowSpan::Calendar(Calendar { unit, at, zone: self.checker.zone })
        } else if let Some(length_ms) = self.milliseconds(ms, ":ms", 1) {
            let offset_ms =
                self.milliseconds(offset, ":offset-ms", -MAX_INTERVAL_MS).unwrap_or(0).rem_euclid(length_ms);
            WindowSpan::Fixed { length_ms, offset_ms }
        } else {
            self.milliseconds(gap, ":gap-ms", 1).map_or(WindowSpan::Until, WindowSpan::Gap)
        };
        (span, until)
    }

    fn milliseconds(&mut self, node: Option<&Node>, option: &str, least: i64) -> Option<i64> {
        whole_number(
            &self.checker.literal(node?),
            &format!("`{option}`"),
            least..=MAX_INTERVAL_MS,
            self.checker.problems,
        )
    }
}
