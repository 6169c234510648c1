//! From a checked rule to IR.
//!
//! A value of one kind is unboxed, and only a mix of kinds is tagged. Nil is no value at all where
//! it can be helped: whatever can be nil is given a label, and jumps there instead.

mod documents;
mod emit;
mod entries;
mod records;
mod reset;
mod state;
mod steps;
mod stored;
mod values;

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use jackfield_jit::ir::{Builder, Label, Primitive, Site, Var, Verified};
use jackfield_limits::{MAX_FUNCTION_SIZE, MAX_TOTAL_SIZE};
use jackfield_runtime_abi::{Field, Tag, functions};

pub use emit::Destination;
pub use state::Place;
pub use values::Purpose;

use self::steps::Role;
use super::kinds::Kinds;
use super::tree::{Bound, Call, CheckedRule, Expr, Form, LocalId};
use crate::diagnostics::{Diagnostic, Sources, Span};
use crate::program::{Keying, Layout, Rule, SiteSource, rule_title};

pub struct Lowering<'r> {
    pub ir: Builder,
    rule: &'r CheckedRule,
    /// The rule's name, or else its number.
    route: String,
    layout: Layout,
    /// By slot: its numbers in the layout, once the first of its calls has been lowered.
    places: Vec<Option<Range<usize>>>,
    /// Where each timer's code begins.
    timer_entries: Vec<(usize, Label)>,
    ports: usize,
    sites: Vec<SiteSource>,
    /// The innermost expression being lowered that is written in the rule itself, and not in a function.
    own_expression: Span,
    /// The payload of the message that is running the rule. Its parses are shared between rules.
    live_payload: Var,
    /// What `payload` means here: in a timer's body, a stored copy.
    payload: Var,
    document: Option<documents::Document>,
    /// In a timer's body that reads `envelope`, the stored copy.
    stored_envelope: Option<Var>,
    locals: HashMap<LocalId, Var>,
    /// The records that have been written so far, which need not be for their fields to be read.
    records: HashMap<Var, Vec<records::Member>>,
    /// What the enclosing thread hands to its current step.
    threaded: Option<Var>,
    /// By the call's address.
    purposes: HashMap<*const Call, Purpose>,
    /// The rule's text, if the code is to show its steps.
    shown_sources: Option<&'r Sources>,
    /// The line above those steps.
    heading: String,
    places_exceptions: bool,
}

/// What sort of code to make.
#[derive(Clone, Copy)]
pub struct Style<'s> {
    /// Given these, the code shows each step that it takes.
    pub shown_sources: Option<&'s Sources>,
    /// Whether Smeltr notes which statement raises each exception.
    pub places_exceptions: bool,
    pub is_optimised: bool,
}

impl Style<'_> {
    pub const USUAL: Self = Self { shown_sources: None, places_exceptions: false, is_optimised: true };
}

/// The result is whole only if no error was reported.
pub fn lower_all(checked: &[CheckedRule], style: Style<'_>, problems: &mut Vec<Diagnostic>) -> Vec<Rule> {
    let (mut rules, mut size) = (Vec::new(), 0);
    for (number, rule) in checked.iter().enumerate() {
        let lowered = lower(rule, number, style).map_err(|problem| problem.report(problems));
        size += lowered.as_ref().map_or(MAX_FUNCTION_SIZE, |rule| rule.function.size());
        rules.extend(lowered);
        if size > MAX_TOTAL_SIZE {
            Diagnostic::error(
                rule.span,
                format!("the rules up to this one need over {MAX_TOTAL_SIZE} instructions"),
            )
            .help("replace rules that differ only in their subject with one that has a wildcard")
            .report(problems);
            break;
        }
    }
    rules
}

fn lower(rule: &CheckedRule, number: usize, style: Style<'_>) -> Result<Rule, Diagnostic> {
    let Style { shown_sources, places_exceptions, is_optimised } = style;
    let mut lowering = Lowering { places_exceptions, ..Lowering::new(rule, number, shown_sources) };
    lowering.whole_rule();
    let keying = match &rule.key {
        None => Keying::Subject,
        // A key that shows its steps must be computed for each message.
        Some(key) if key.depends_on_subject_alone() && shown_sources.is_none() => Keying::OfSubject,
        Some(_) => Keying::OfMessage,
    };
    let Lowering { ir, layout, ports, sites, .. } = lowering;
    let function = Rule::verified(ir, rule.span, is_optimised)?;
    let layout = layout.finish(rule.key.is_some(), rule.idle_ms);
    let (trigger, name, is_reentrant) = (rule.trigger.clone(), rule.name.clone(), rule.is_reentrant);
    Ok(Rule {
        trigger,
        identity: rule.identity.clone(),
        name,
        is_reentrant,
        function,
        keying,
        layout,
        ports,
        sites,
    })
}

/// A function that leaves the value of the rule's body, which needs no message and has no state, in object slot 0.
pub fn lower_constant(rule: &CheckedRule) -> Result<Verified, Diagnostic> {
    let mut lowering = Lowering::new(rule, 0, None);
    let value = lowering.value(&rule.body);
    let arguments = [lowering.ir.int(0), lowering.tagged(value)];
    lowering.ir.perform(&functions::STORE_VALUE, &arguments);
    Rule::verified(lowering.ir, rule.span, false)
}

impl<'r> Lowering<'r> {
    fn new(rule: &'r CheckedRule, number: usize, shown_sources: Option<&'r Sources>) -> Self {
        let title = rule_title(number, rule.name.as_deref());
        let mut ir = Builder::new(&title);
        let payload = ir.get(Field::Payload);
        Self {
            ir,
            rule,
            route: rule.name.clone().unwrap_or_else(|| number.to_string()),
            layout: Layout::default(),
            places: vec![None; rule.slots.len()],
            timer_entries: Vec::new(),
            document: None,
            stored_envelope: None,
            ports: 0,
            sites: vec![rule.span.into()],
            own_expression: rule.span,
            live_payload: payload,
            payload,
            locals: HashMap::new(),
            records: HashMap::new(),
            threaded: None,
            purposes: HashMap::new(),
            shown_sources,
            heading: format!("{title} {}", rule.trigger),
            places_exceptions: false,
        }
    }

    /// The number that [`Self::add_sites`] gives next, if the code is to note where exceptions are raised.
    pub fn next_exception_site(&self) -> Option<usize> {
        self.places_exceptions.then_some(self.sites.len())
    }

    pub fn add_sites(&mut self, spans: Vec<Span>) {
        self.sites.extend(spans.into_iter().map(SiteSource::from));
    }

    pub fn route(&self) -> &str {
        &self.route
    }

    /// `value` is tagged if it can be nil.
    pub fn bind(&mut self, local: LocalId, value: Var) {
        self.locals.insert(local, value);
    }

    /// Lowers `body` without showing its steps.
    pub fn quietly(&mut self, body: impl FnOnce(&mut Self) -> Var) -> Var {
        let shown_sources = self.shown_sources.take();
        let value = body(self);
        self.shown_sources = shown_sources;
        value
    }

    fn envelope(&mut self) -> Var {
        self.stored_envelope.unwrap_or_else(|| self.ir.call(&functions::ENVELOPE, &[]))
    }

    /// The value of `expr`, which is not nil: for nil, the code goes to `nil` instead.
    pub fn present(&mut self, expr: &Expr, nil: Label) -> Var {
        self.present_as(Role::Argument, expr, nil)
    }

    fn evaluate(&mut self, expr: &Expr, nil: Label) -> Var {
        let (outer, is_own) = (self.own_expression, self.rule.span.contains(expr.span));
        self.own_expression = if is_own { expr.span } else { outer };
        self.sites.push(SiteSource { span: expr.span, used_at: (!is_own).then_some(outer) });
        let outer_site = self.ir.set_site(Site(self.sites.len() as u32 - 1));
        let value = match &expr.form {
            Form::Nil | Form::Invalid => self.nil(nil),
            Form::Bool(value) => self.ir.bool(*value),
            Form::Number(value) => self.ir.float(*value),
            Form::Text(text) => self.ir.bytes(text),
            Form::Bound(bound) => self.bound(*bound, nil),
            Form::Vector(items) => {
                let items = self.values(items);
                self.vector(&items)
            }
            Form::Local(local) => match &local.alias {
                Some(alias) => self.evaluate(alias, nil),
                None if expr.kinds.may_be(Kinds::NIL) => self.unless_null(self.locals[&local.id], nil),
                None => self.locals[&local.id],
            },
            Form::Record(keys, values) => self.record(keys, values),
            Form::Json(json) => self.ir.str(json),
            Form::Thread(stages) => self.thread(stages, nil),
            Form::Threaded => self.threaded.expect("only a step has a threaded argument"),
            Form::Call(call) => (call.lower)(self, call, nil),
        };
        self.ir.set_site(outer_site);
        self.own_expression = outer;
        self.represent(value, expr.kinds - Kinds::NIL)
    }

    /// The value of `expr`, tagged if it can be nil.
    pub fn value(&mut self, expr: &Expr) -> Var {
        if let Form::Local(local) = &expr.form
            && local.alias.is_none()
            && expr.kinds.may_be(Kinds::NIL)
        {
            return self.tagged(self.locals[&local.id]);
        }
        let nil = self.ir.label();
        let value = self.present(expr, nil);
        if !expr.kinds.may_be(Kinds::NIL) {
            return value;
        }
        let join = self.join(Kinds::ANY);
        self.arrive(join, value);
        self.ir.enter(nil);
        let null = self.ir.null();
        self.finish(join, null)
    }

    /// Evaluates left to right.
    pub fn values(&mut self, exprs: &[Expr]) -> Vec<Var> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// Evaluates all of `exprs`, and only then makes numbers of them.
    pub fn numbers(&mut self, exprs: &[Expr]) -> Vec<Var> {
        self.values(exprs).into_iter().map(|value| self.number(value)).collect()
    }

    pub fn texts(&mut self, exprs: &[Expr]) -> Vec<Var> {
        self.values(exprs).into_iter().map(|value| self.text(value)).collect()
    }

    /// Evaluates `expr` for its effects.
    pub fn discard(&mut self, expr: &Expr) {
        let done = self.ir.label();
        self.present(expr, done);
        self.ir.continue_at(done);
    }

    /// Evaluates `exprs` in order, and gives the last.
    pub fn sequence(&mut self, exprs: &[Expr], nil: Label) -> Var {
        let Some((last, earlier)) = exprs.split_last() else { return self.nil(nil) };
        earlier.iter().for_each(|expr| self.discard(expr));
        self.present(last, nil)
    }

    /// Gives nil. The variable returned is a placeholder, for code that nothing reaches.
    pub fn nil(&mut self, nil: Label) -> Var {
        self.ir.jump(nil);
        self.ir.null()
    }

    /// Gives nil unless `value`, which may be tagged, is something else.
    pub fn unless_null(&mut self, value: Var, nil: Label) -> Var {
        if self.is_tagged(value) {
            let is_null = self.ir.has_tag(Tag::Null, value);
            self.ir.jump_if(is_null, nil);
        }
        value
    }

    fn thread(&mut self, stages: &[Expr], nil: Label) -> Var {
        let outer = self.threaded;
        for (taken, stage) in (1..).zip(stages) {
            let role = if taken < stages.len() { Role::Stage } else { Role::LastStage };
            self.threaded = Some(self.present_as(role, stage, nil));
        }
        std::mem::replace(&mut self.threaded, outer).expect("a thread has a start")
    }

    fn bound(&mut self, bound: Bound, nil: Label) -> Var {
        match bound {
            Bound::Subject => self.ir.get(Field::Subject),
            Bound::Key => self.ir.get(Field::Key),
            Bound::Envelope => self.envelope(),
            Bound::Replaying => self.ir.get(Field::Replaying),
            Bound::Payload => self.payload(),
            Bound::PayloadFloat => {
                let payload = self.payload();
                self.number(payload)
            }
            Bound::PayloadBool => {
                let payload = self.payload();
                self.ir.call(&functions::PARSE_BOOLEAN, &[payload])
            }
            Bound::ReplyTo => self.reply_subject(nil),
            Bound::PayloadInt => {
                let number = self.bound(Bound::PayloadFloat, nil);
                let whole = self.ir.unary(Primitive::Trunc, number);
                let is_whole = self.ir.binary(Primitive::FloatEq, number, whole);
                self.require(is_whole, number, "a whole number");
                number
            }
        }
    }

    /// Fails the rule unless `holds`, saying that `number` is not `wanted`.
    pub fn require(&mut self, holds: Var, number: Var, wanted: &str) {
        let (refuse, next) = (self.ir.cold_label(), self.ir.label());
        self.ir.branch(holds, next, refuse);
        self.ir.enter(refuse);
        let wanted = self.ir.str(wanted);
        self.ir.perform(&functions::REFUSE_NUMBER, &[number, wanted]);
        self.ir.leave();
        self.ir.enter(next);
    }

    /// `number` as an integer. Fails the rule unless it is whole and within `range`, saying that it is not `wanted`.
    pub fn whole_number(&mut self, number: Var, range: RangeInclusive<i64>, wanted: &str) -> Var {
        let integer = self.ir.unary(Primitive::FloatToInt, number);
        let integer = self.ir.with_int(Primitive::IntMax, integer, *range.start());
        let integer = self.ir.with_int(Primitive::IntMin, integer, *range.end());
        let nearest = self.ir.unary(Primitive::IntToFloat, integer);
        let is_valid = self.ir.binary(Primitive::FloatEq, nearest, number);
        self.require(is_valid, number, wanted);
        integer
    }

    /// Counts one value as held back.
    pub fn suppress(&mut self) {
        let one = self.ir.int(1);
        self.ir.add_to(Field::Suppressed(0), one);
    }

    /// A label that counts a value as held back, and goes on to `next`.
    pub fn suppressing(&mut self, next: Label) -> Label {
        let label = self.ir.label();
        let resume = self.ir.enter(label);
        self.suppress();
        self.ir.jump(next);
        self.ir.enter(resume);
        label
    }
}
