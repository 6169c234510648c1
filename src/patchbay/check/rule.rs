//! `(on FILTER OPTIONS... BODY)` and `(every :ms N OPTIONS... BODY...)`.

use std::collections::HashMap;

use jackfield_limits::{MAX_INTERVAL_MS, MAX_RULE_NAME_BYTES};
use jackfield_runtime_abi::calendar::Calendar;
use jackfield_runtime_abi::zone::Zone;

use super::calendar::{self, time_of_day};
use super::expression::Checker;
use super::trigger::{canonical_filters, check_filters};
use super::{Expected, Loader, whole_number};
use crate::diagnostics::{Diagnostic, Span};
use crate::patchbay::options;
use crate::patchbay::syntax::Node;
use crate::patchbay::tree::{Bound, CheckedRule, Expr};
use crate::program::{Identity, Period, Trigger};

/// One of the two ways to write a rule.
struct Shape {
    /// How it starts, for messages.
    opening: &'static str,
    /// In the order of the canonical form.
    options: &'static [&'static str],
}

const ON: Shape = Shape { opening: "on \"FILTER\"", options: options::OF_ON };
const EVERY: Shape = Shape { opening: "every", options: options::OF_EVERY };

pub(super) type Options<'n> = HashMap<String, &'n Node>;

/// `names` holds where each rule name so far was given.
pub(super) fn check(
    span: Span,
    arguments: &[Node],
    names: &mut HashMap<String, Span>,
    loader: &mut Loader,
    problems: &mut Vec<Diagnostic>,
) -> Option<CheckedRule> {
    let Some((filter, rest)) = arguments.split_first() else {
        let problem = Diagnostic::error(span, "`on` needs a filter and a body");
        problem.help("write `(on \"FILTER\" BODY)`").report(problems);
        return None;
    };
    let (options, bodies) = split_options(&ON, rest, problems);
    if let [_, second, ..] = bodies[..] {
        Diagnostic::error(second.span, "a rule has exactly one body")
            .label("this is a second one")
            .help("wrap them in `(do ...)` to run one after another")
            .report(problems);
    } else if bodies.is_empty() {
        let problem = Diagnostic::error(span, "this rule has no body");
        problem.help("write `(on \"FILTER\" BODY)`").report(problems);
    }
    let form = format!("(on {}{})", canonical_filters(filter), canonical_form(&ON, &options, &bodies));
    let filters = check_filters(filter, loader, problems);
    let [consumes, is_local] = [":consume", ":local"]
        .map(|name| options.get(name).is_some_and(|node| check_flag(node, name, problems)));
    let trigger = filters.map(|filters| Trigger::Message { filters, each: None, consumes, is_local });
    let zone = check_zone(&options, problems);
    Written { span, trigger, is_periodic: false, zone, form, options, bodies }.check(names, loader, problems)
}

pub(super) fn check_periodic(
    span: Span,
    arguments: &[Node],
    names: &mut HashMap<String, Span>,
    loader: &mut Loader,
    problems: &mut Vec<Diagnostic>,
) -> Option<CheckedRule> {
    let (options, bodies) = split_options(&EVERY, arguments, problems);
    if !options.contains_key(":ms") && !options.contains_key(":at") || bodies.is_empty() {
        let problem = Diagnostic::error(span, "`every` needs a period and a body");
        problem.help("write `(every :ms N BODY...)`, or `(every :at \"09:30\" BODY...)`").report(problems);
    }
    let (form, zone) =
        (format!("(every{})", canonical_form(&EVERY, &options, &bodies)), check_zone(&options, problems));
    let trigger = check_period(&options, zone, problems).map(Trigger::Period);
    Written { span, trigger, is_periodic: true, zone, form, options, bodies }.check(names, loader, problems)
}

fn check_period(options: &Options<'_>, zone: Zone, problems: &mut Vec<Diagnostic>) -> Option<Period> {
    let is_aligned = options.get(":align").is_some_and(|node| check_flag(node, ":align", problems));
    let Some(at) = options.get(":at") else {
        let ms = whole_number(options.get(":ms")?, "`:ms`", 1..=MAX_INTERVAL_MS, problems)?;
        return Some(if is_aligned { Period::Aligned(ms) } else { Period::Interval(ms) });
    };
    if let Some(other) = options.get(":ms").or(options.get(":align")) {
        Diagnostic::error(other.span, "a rule that runs at a time of day has no `:ms` and no `:align`")
            .secondary(at.span, "it runs daily at this time")
            .help("remove one or the other")
            .report(problems);
    }
    Some(Period::Daily(Calendar::daily(time_of_day(at, ":at", problems)?, zone)))
}

fn check_zone(options: &Options<'_>, problems: &mut Vec<Diagnostic>) -> Zone {
    options.get(":tz").and_then(|node| calendar::zone(node, problems)).unwrap_or(Zone::UTC)
}

/// A rule of either shape, taken apart.
struct Written<'n> {
    span: Span,
    trigger: Option<Trigger>,
    is_periodic: bool,
    zone: Zone,
    /// All of it, in canonical form.
    form: String,
    options: Options<'n>,
    bodies: Vec<&'n Node>,
}

impl Written<'_> {
    fn check(
        self,
        names: &mut HashMap<String, Span>,
        loader: &mut Loader,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<CheckedRule> {
        let Self { span, trigger, is_periodic, zone, form, options, bodies } = self;
        let option = |name: &str| options.get(name).copied();
        let name = option(":name").and_then(|node| check_name(node, names, problems));
        let is_reentrant = option(":reentrant").is_some_and(|node| check_flag(node, ":reentrant", problems));
        let is_per_call =
            option(":per-call-state").is_some_and(|node| check_flag(node, ":per-call-state", problems));
        let idle_ms = option(":idle-ms")
            .and_then(|node| whole_number(node, "`:idle-ms`", 1..=MAX_INTERVAL_MS, problems));
        let reset = option(":reset-at").and_then(|node| time_of_day(node, ":reset-at", problems));
        let mut checker = Checker::new(false, true, loader, problems);
        checker.zone = zone;
        checker.take_documents(&options);
        let key = option(":key").map(|node| checker.option_expression(node, ":key", Expected::Scalar));
        let used_by_key = checker.loader.definitions.take_used();
        checker.has_key = key.is_some();
        let mut time = checker.timing(&options);
        (checker.slots, checker.is_per_call) = (Vec::new(), is_per_call);
        let body = match is_periodic {
            true => Some(checker.sequence(&bodies.into_iter().cloned().collect::<Vec<_>>(), span)),
            false => bodies.into_iter().map(|body| checker.expression(body)).reduce(|first, _| first),
        };
        let (trigger, body, slots, documents) = (trigger?, body?, checker.slots, checker.documents);
        time.iter_mut().for_each(|time| time.options.reads_envelope = body.reads(Bound::Envelope));

        // No `:key` is a keyword, so a name takes no state along from one kind of rule or clock to another.
        let kind = match &time {
            Some(time) => Some(if time.options.is_shared { ":shared-clock" } else { ":time" }),
            None => is_periodic.then_some(":every"),
        };
        let key_form = kind.map(str::to_owned).into_iter().chain(option(":key").map(Node::to_string));
        let identity = match &name {
            Some(name) => Identity::Named {
                name: name.clone(),
                key: key_form.reduce(|kind, key| format!("{kind} {key}")).map(|key| key + &used_by_key),
            },
            None => Identity::Unnamed { form: form + &used_by_key + &loader.definitions.take_used() },
        };
        let reset = reset.map(|at| Calendar::daily(at, zone));
        let mut rule = CheckedRule {
            format: None,
            span,
            trigger,
            identity,
            name,
            is_reentrant,
            key,
            time,
            idle_ms,
            reset,
            body,
            slots,
        };
        let (splitter, format) = documents.finish(rule.expressions());
        if let Trigger::Message { each, .. } = &mut rule.trigger {
            *each = splitter;
        }
        Some(CheckedRule { format, ..rule })
    }
}

/// The options and bodies as one line of EDN, with the options in a fixed order and without those that are
/// `false`. Snapshots hold this text, so it must stay the same from release to release.
fn canonical_form(shape: &Shape, options: &Options<'_>, bodies: &[&Node]) -> String {
    let written = shape.options.iter().filter_map(|&name| {
        let value = options.get(name).filter(|value| name == ":key" || value.as_bool() != Some(false))?;
        Some(format!(" {name} {value}"))
    });
    written.chain(bodies.iter().map(|body| format!(" {body}"))).collect()
}

/// The value of each known option, by its name with the colon, and all that is not an option.
fn split_options<'n>(
    shape: &Shape,
    nodes: &'n [Node],
    problems: &mut Vec<Diagnostic>,
) -> (Options<'n>, Vec<&'n Node>) {
    let (mut options, mut bodies) = (HashMap::new(), Vec::new());
    let mut nodes = nodes.iter();
    while let Some(node) = nodes.next() {
        let Some(name) = node.as_keyword().map(|name| format!(":{name}")) else {
            bodies.push(node);
            continue;
        };
        let error = |message: String| Diagnostic::error(node.span, message);
        // The last item is the body, even if an option before it lacks its value.
        let value = (nodes.len() > 1 || !bodies.is_empty()).then(|| nodes.next()).flatten();
        let problem = match value {
            _ if !shape.options.contains(&&*name) => {
                error(format!("unknown rule option `{name}`")).suggest_or_list(&name, shape.options)
            }
            None => error(format!("`{name}` needs a value, and then the rule needs its body"))
                .help(format!("write `({} {name} VALUE BODY)`", shape.opening)),
            Some(_) if !bodies.is_empty() => {
                error(format!("`{name}` comes after the body")).help("put options before the body")
            }
            Some(value) => match options.insert(name.clone(), value) {
                None => continue,
                Some(_) => error(format!("`{name}` is given twice")).help("remove one"),
            },
        };
        problem.report(problems);
    }
    (options, bodies)
}

pub(super) fn check_flag(node: &Node, option: &str, problems: &mut Vec<Diagnostic>) -> bool {
    if node.as_bool().is_none() && !node.is_invalid() {
        Diagnostic::error(node.span, format!("`{option}` must be a boolean"))
            .label(format!("this is {}", node.describe()))
            .help("write `true` or `false`, without quotes")
            .report(problems);
    }
    node.as_bool() == Some(true)
}

fn check_name(
    node: &Node,
    names: &mut HashMap<String, Span>,
    problems: &mut Vec<Diagnostic>,
) -> Option<String> {
    let problem = match node.as_text().filter(|name| (1..=MAX_RULE_NAME_BYTES).contains(&name.len())) {
        None if node.is_invalid() => return None,
        None => Diagnostic::error(
            node.span,
            format!("`:name` must be a string of 1 to {MAX_RULE_NAME_BYTES} bytes"),
        )
        .help("write, for example, `:name \"smooth-prices\"`"),
        Some(name) => match *names.entry(name.to_owned()).or_insert(node.span) {
            first if first == node.span => return Some(name.to_owned()),
            first => Diagnostic::error(node.span, format!("two rules are named {name:?}"))
                .secondary(first, "the first is here")
                .help("rename one: a name identifies a rule's state"),
        },
    };
    problem.report(problems);
    None
}

impl Checker<'_> {
    /// The expression of a rule's `option`, which can have no state and no effects.
    pub(super) fn option_expression(&mut self, node: &Node, option: &str, expected: Expected) -> Expr {
        let expr = self.expression(node);
        expected.check(&expr, &format!("`{option}`"), self.problems);
        let what = if option == ":key" { "a key".to_owned() } else { format!("`{option}`") };
        expr.for_each_call(&mut |call, span| {
            if call.properties.has_state_or_effects() {
                Diagnostic::error(span, format!("`{}` cannot be part of {what}", call.operator))
                    .help(format!("{what} has no state and no effects: move this into the rule's body"))
                    .report(self.problems);
            }
        });
        expr
    }
}
