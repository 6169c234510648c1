//! `:time`, and the options that go with it.

use jackfield_limits::MAX_INTERVAL_MS;
use jackfield_runtime_abi::TimeUnit;

use super::calendar::choice;
use super::expression::Checker;
use super::rule::{Options, check_flag};
use super::{Expected, whole_number};
use crate::diagnostics::Diagnostic;
use crate::patchbay::tree::Timing;
use crate::program::TimeOptions;

const COMPANIONS: [&str; 6] =
    [":time-unit", ":lateness-ms", ":late", ":shared-clock", ":quiet-ms", ":max-ahead-ms"];

pub(super) const UNITS: [(&str, TimeUnit); 4] = [
    (":s", TimeUnit::Seconds),
    (":ms", TimeUnit::Milliseconds),
    (":us", TimeUnit::Microseconds),
    (":ns", TimeUnit::Nanoseconds),
];

impl Checker<'_> {
    /// It is left to the caller to say whether the body reads `envelope`.
    pub(super) fn timing(&mut self, options: &Options<'_>) -> Option<Timing> {
        let Some(node) = options.get(":time") else {
            for (option, node) in
                COMPANIONS.into_iter().filter_map(|option| Some((option, options.get(option)?)))
            {
                Diagnostic::error(node.span, format!("`{option}` needs `:time`"))
                    .help("say where each message has its time, as in `:time (json-get \"ts\" payload)`")
                    .report(self.problems);
            }
            return None;
        };
        let expr = self.option_expression(node, ":time", Expected::Time);
        let late = options.get(":late").map(|node| self.option_expression(node, ":late", Expected::Subject));
        let unit =
            options.get(":time-unit").and_then(|node| choice(node, "unit of time", &UNITS, self.problems));
        let is_shared =
            options.get(":shared-clock").is_some_and(|node| check_flag(node, ":shared-clock", self.problems));
        let mut duration = |option: &str, least: i64| {
            whole_number(options.get(option)?, &format!("`{option}`"), least..=MAX_INTERVAL_MS, self.problems)
        };
        let options = TimeOptions {
            lateness_ms: duration(":lateness-ms", 0).unwrap_or(0),
            is_shared,
            quiet_ms: duration(":quiet-ms", 1),
            max_ahead_ms: duration(":max-ahead-ms", 0),
            publishes_late: late.is_some(),
            reads_envelope: false,
            shows_steps: false,
        };
        Some(Timing { expr, unit: unit.unwrap_or(TimeUnit::Milliseconds), late, options })
    }
}
