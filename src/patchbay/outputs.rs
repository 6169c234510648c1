//! Where a rule can publish, as far as its source shows.

use hashbrown::HashSet;

use super::tree::{Bound, Call, CheckedRule, Expr, Form};
use crate::diagnostics::Span;
use crate::subject::Filter;

/// Stands for a piece of text that is known only at run time.
const UNKNOWN: &str = "\0";

pub struct Output {
    /// The call that publishes.
    pub span: Span,
    /// As a filter's, but `>` can be anywhere. A computed part is taken to be one token. Empty if nothing is known.
    pub tokens: Vec<String>,
}

pub fn of(rule: &CheckedRule) -> Vec<Output> {
    let subject = rule.trigger.filter().map(Filter::to_string).unwrap_or_default();
    let mut outputs = Vec::new();
    rule.body.for_each_call(&mut |call, span| {
        for text in subjects(call, &subject, rule.key.is_some()) {
            let token = |token: &str| if token.contains(UNKNOWN) { "*" } else { token }.to_owned();
            let tokens = if text == UNKNOWN { Vec::new() } else { text.split('.').map(token).collect() };
            outputs.push(Output { span, tokens });
        }
    });
    outputs
}

/// Each of them once.
pub fn filters(rule: &CheckedRule) -> Vec<Filter> {
    let mut seen = HashSet::new();
    of(rule).iter().filter_map(Output::filter).filter(|filter| seen.insert(filter.to_string())).collect()
}

fn subjects(call: &Call, subject: &str, is_keyed: bool) -> Vec<String> {
    let own =
        |suffix: &str| if is_keyed { format!("{subject}.*.{suffix}") } else { format!("{subject}.{suffix}") };
    let mut subjects = match (call.operator.name, &call.arguments[..]) {
        ("count!", _) if !call.literals.flag => vec![own("count")],
        ("publish!" | "count!" | "debounce!" | "sample!" | "aggregate!" | "smeltr!", [first, ..]) => {
            vec![text(first, subject)]
        }
        ("bar!", _) => ["bar.open", "bar.high", "bar.low", "bar.close"].map(own).into(),
        ("reply!", _) => vec![UNKNOWN.to_owned()],
        ("json-demux!", [fields @ .., _]) => {
            let destination = |field: &Expr| {
                let suffix = match &field.form {
                    Form::Vector(pair) => pair.last().and_then(Expr::as_text),
                    _ if call.literals.flag => field.as_text().and_then(|path| path.rsplit('.').next()),
                    _ => field.as_text(),
                };
                format!("{subject}.{}", suffix.unwrap_or(UNKNOWN))
            };
            fields.iter().map(destination).collect()
        }
        _ => Vec::new(),
    };
    let dead_letter = call.literals.smeltr.as_ref().and_then(|code| code.policy.dead_letter.as_ref());
    subjects.extend(dead_letter.map(|subject| String::from_utf8_lossy(subject.as_ref()).into_owned()));
    subjects
}

/// The text of `expr`, with the wildcards of `subject` where it has those.
fn text(expr: &Expr, subject: &str) -> String {
    let joined = |parts: &[Expr], between| {
        parts.iter().map(|part| text(part, subject)).collect::<Vec<_>>().join(between)
    };
    match &expr.form {
        Form::Text(text) => text.clone(),
        Form::Bound(Bound::Subject) => subject.to_owned(),
        Form::Vector(tokens) => joined(tokens, "."),
        Form::Call(call) => match call.operator.name {
            "subject-append" => format!("{subject}.{}", joined(&call.arguments, "")),
            "subject-with" => joined(&call.arguments, "."),
            "str-concat" => joined(&call.arguments, ""),
            _ => UNKNOWN.to_owned(),
        },
        _ => UNKNOWN.to_owned(),
    }
}

impl Output {
    /// A filter that covers it, unless nothing is known.
    pub fn filter(&self) -> Option<Filter> {
        let end =
            self.tokens.iter().position(|token| token == ">").map_or(self.tokens.len(), |tail| tail + 1);
        Filter::parse(self.tokens[..end].join(".").as_bytes()).ok()
    }

    /// Whether some subject could be both this and a match for the filter whose tokens are `wanted`.
    pub fn may_match(&self, wanted: &[&str]) -> bool {
        let agree = |(ours, theirs): (&String, &&str)| {
            ours == theirs || matches!(&**ours, "*" | ">") || *theirs == "*"
        };
        let (ours, is_open) = (&self.tokens[..], wanted.last() == Some(&">"));
        let fixed = &wanted[..wanted.len() - usize::from(is_open)];
        match (ours.iter().position(|token| token == ">"), ours.iter().rposition(|token| token == ">")) {
            (Some(first), Some(last)) => {
                let ends_agree = || ours[last..].iter().rev().zip(fixed.iter().rev()).all(agree);
                ours[..first].iter().zip(fixed).all(agree)
                    && (is_open || ours.len() <= fixed.len() && ends_agree())
            }
            _ if is_open => ours.len() > fixed.len() && ours.iter().zip(fixed).all(agree),
            _ => ours.len() == fixed.len() && ours.iter().zip(fixed).all(agree),
        }
    }
}
