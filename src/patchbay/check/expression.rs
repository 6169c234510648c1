//! Types one rule's expressions, and gives each stateful call its slot.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem::discriminant;

use jackfield_limits::{MAX_DIAGNOSTICS_KEPT, MAX_TREE_DEPTH};
use jackfield_runtime_abi::zone::Zone;

use super::definitions::own_size;
use super::documents::Documents;
use super::names::{capture, has_placeholder};
use super::scope::{Meaning, Scope};
use super::window::OpenWindow;
use super::{Arguments, Loader};
use crate::diagnostics::{Diagnostic, Span};
use crate::patchbay::config::{Environment, Values};
use crate::patchbay::kinds::Kinds;
use crate::patchbay::operators::{self, AnyOperator};
use crate::patchbay::properties::State;
use crate::patchbay::syntax::{Node, NodeKind};
use crate::patchbay::tree::{Bound, Call, Expr, Form, LocalId, Slot};

pub(super) struct Checker<'p> {
    pub problems: &'p mut Vec<Diagnostic>,
    pub loader: &'p mut Loader,
    pub slots: Vec<Slot>,
    /// Whether the rule has `:each`.
    pub has_items: bool,
    pub documents: Documents,
    pub has_key: bool,
    pub is_per_call: bool,
    pub zone: Zone,
    /// The `window!` that is being checked.
    pub window: Option<OpenWindow>,
    /// Whether a function is being checked apart from any use.
    pub is_in_definition: bool,
    pub scope: Scope,
    pub next_local: LocalId,
    /// For each name that may be a vector, how many values it can hold.
    pub vector_sizes: HashMap<LocalId, usize>,
    /// The call in the rule itself, while a function's body is being checked.
    pub outermost_call: Option<Span>,
    /// Only a constant can read it.
    pub environment: Option<Environment<'p>>,
    /// If an editor wants them, the keywords that operators have asked for.
    pub asked_keywords: Option<Vec<String>>,
    depth: usize,
}

pub(super) fn invalid(span: Span) -> Expr {
    Expr { form: Form::Invalid, kinds: Kinds::ANY, span }
}

pub(super) fn thread_of(stages: Vec<Expr>, span: Span) -> Expr {
    let may_stop = stages.iter().map(|stage| stage.kinds & Kinds::NIL).collect();
    Expr { kinds: stages[stages.len() - 1].kinds | may_stop, form: Form::Thread(stages), span }
}

impl<'p> Checker<'p> {
    pub fn new(
        has_key: bool,
        is_per_call: bool,
        loader: &'p mut Loader,
        problems: &'p mut Vec<Diagnostic>,
    ) -> Self {
        let (scope, next_local) = (Scope::new(loader.definitions.len()), LocalId(0));
        let (slots, vector_sizes, outermost_call, environment, depth) = Default::default();
        Self {
            problems,
            loader,
            slots,
            has_key,
            has_items: false,
            documents: Documents::default(),
            is_per_call,
            zone: Zone::UTC,
            window: None,
            is_in_definition: false,
            scope,
            next_local,
            vector_sizes,
            outermost_call,
            environment,
            asked_keywords: None,
            depth,
        }
    }

    /// Whether an error has been reported since there were `count` problems, or may have been and was not kept.
    pub fn has_failed_since(&self, count: usize) -> bool {
        self.problems.len() >= MAX_DIAGNOSTICS_KEPT || self.problems[count..].iter().any(Diagnostic::is_error)
    }

    pub fn refuse(&mut self, problem: Diagnostic) -> Expr {
        let span = problem.span;
        problem.report(self.problems);
        invalid(span)
    }

    pub fn expression(&mut self, node: &Node) -> Expr {
        if self.depth == MAX_TREE_DEPTH {
            let problem = Diagnostic::error(
                node.span,
                format!("with its functions put in, this is over {MAX_TREE_DEPTH} levels deep"),
            );
            return self.refuse(problem.help("use fewer functions within functions"));
        }
        if self.outermost_call.is_some() && !self.expand(own_size(node), node.span) {
            return invalid(node.span);
        }
        self.depth += 1;
        let expr = self.form(node);
        self.depth -= 1;
        self.note_type(node, &expr);
        expr
    }

    fn form(&mut self, node: &Node) -> Expr {
        let span = node.span;
        let (form, kinds) = match &node.kind {
            NodeKind::Nil => (Form::Nil, Kinds::NIL),
            NodeKind::Bool(value) => (Form::Bool(*value), Kinds::BOOLEAN),
            NodeKind::Number(value) => (Form::Number(*value), Kinds::NUMBER),
            NodeKind::Text(literal) => {
                self.doubt_bare_word(node);
                (Form::Text(literal.value.clone()), Kinds::TEXT)
            }
            NodeKind::Vector(items) => {
                (Form::Vector(items.iter().map(|item| self.expression(item)).collect()), Kinds::VECTOR)
            }
            NodeKind::Record(items) => return self.record(items, span),
            NodeKind::Json(json) => (Form::Json(json.clone()), Kinds::RECORD),
            NodeKind::Symbol(_) if let Some(constant) = self.constant_named(node) => {
                return self.form(&constant);
            }
            NodeKind::Symbol(name) => return self.symbol(name, span),
            NodeKind::List(items) => return self.call(items, span, None),
            NodeKind::Keyword(name) => {
                let problem = Diagnostic::error(span, format!("`:{name}` is not a value"));
                return self.refuse(problem.help(format!("for text, write \"{name}\"")));
            }
            NodeKind::Invalid => return invalid(span),
        };
        Expr { form, kinds, span }
    }

    fn record(&mut self, items: &[Node], span: Span) -> Expr {
        let (mut keys, mut values, mut places) = (Vec::new(), Vec::new(), HashMap::new());
        for pair in items.chunks(2) {
            let (node, value) = (&pair[0], pair.get(1).map(|value| self.expression(value)));
            let error = |message: String| Diagnostic::error(node.span, message);
            let problem = match (node.as_keyword().or(node.as_text()), value) {
                (None, _) if node.is_invalid() => continue,
                (None, _) => error("a record's key must be a keyword or a string".into())
                    .label(format!("this is {}", node.describe()))
                    .help("write `{:key VALUE \"another key\" VALUE}`"),
                (Some(key), None) => {
                    error(format!("the key `{key}` has no value")).help("write one after it, or remove it")
                }
                (Some(key), Some(value)) => match places.insert(key, node.span) {
                    Some(first) => error(format!("the key `{key}` is given twice"))
                        .secondary(first, "first given here")
                        .help("remove one"),
                    None => {
                        keys.push(key.to_owned());
                        values.push(value);
                        continue;
                    }
                },
            };
            problem.report(self.problems);
        }
        Expr { form: Form::Record(keys.into(), values), kinds: Kinds::RECORD, span }
    }

    fn symbol(&mut self, name: &str, span: Span) -> Expr {
        if let Some(Meaning::Local { local, kinds, size }) = self.scope.find(name).cloned() {
            return if self.expand(size, span) {
                Expr { form: Form::Local(local), kinds, span }
            } else {
                invalid(span)
            };
        }
        let unknown = Diagnostic::error(span, format!("unknown symbol `{name}`"));
        let problem = match Bound::ALL.into_iter().find(|&(known, ..)| known == name) {
            Some((_, Bound::Key, _)) if !self.has_key => {
                unknown.help("`key` is bound only in the body of a rule that has the `:key` option")
            }
            Some((_, Bound::Envelope, _)) if !self.has_items => {
                unknown.help("`envelope` is bound only in a rule that has the `:each` option")
            }
            Some((_, bound, kinds)) => return Expr { form: Form::Bound(bound), kinds, span },
            None if let Some(bound) = self.window_bound(name, span) => return bound,
            None if self.loader.doubtful_names.contains(name) => return invalid(span),
            None => self.unknown_symbol(name, span),
        };
        self.refuse(problem)
    }

    /// `threaded` is the value that a thread adds as the last argument.
    fn call(&mut self, items: &[Node], span: Span, threaded: Option<Expr>) -> Expr {
        let Some((head, nodes)) = items.split_first() else {
            let problem = Diagnostic::error(span, "this list has no operator");
            return self.refuse(problem.help("write `nil` for no value, or `[]` for an empty vector"));
        };
        let name = head.as_symbol().unwrap_or_default();
        if name == "->" {
            return self.thread(nodes, span, threaded);
        }
        if let Some(callee) = self.loader.definitions.external(name, self.scope.visible) {
            return self.call_extern(callee, nodes, span, threaded);
        }
        if let Some(function) = self.loader.definitions.function(name, self.scope.visible) {
            return self.call_function(&function, nodes, span, threaded);
        }
        if let ("env", Some(env)) = (name, self.environment) {
            if threaded.is_some() {
                let problem = Diagnostic::error(span, "`env` cannot be a step of a thread");
                return self.refuse(problem.help("start the thread with `(env \"NAME\")`"));
            }
            let form = self.with_constants(&Node::new(NodeKind::List(items.to_vec()), span));
            let (before, value) = (self.problems.len(), Values::new(env, self.problems).text(&form));
            self.problems[before..].iter_mut().for_each(|problem| problem.cause = problem.cause.of_a_rule());
            return value.map_or(invalid(span), |value| Expr {
                form: Form::Text(value),
                kinds: Kinds::TEXT,
                span,
            });
        }
        let Some(operator) = operators::find(name) else {
            let is_reported = head.is_invalid() || self.loader.doubtful_names.contains(name);
            self.loader.doubt_names(nodes);
            for node in nodes.iter().filter(|node| node.as_keyword().is_none()) {
                self.expression(node);
            }
            return if is_reported { invalid(span) } else { self.refuse(self.unknown_operator(head)) };
        };
        self.call_operator((operator, head.span), nodes, span, threaded)
    }

    /// Several bodies in order, whatever the file has named `do`.
    pub fn sequence(&mut self, bodies: &[Node], span: Span) -> Expr {
        self.call_operator((operators::find("do").expect("it is an operator"), span), bodies, span, None)
    }

    fn call_operator(
        &mut self,
        (operator, name_span): (&'static dyn AnyOperator, Span),
        nodes: &[Node],
        span: Span,
        threaded: Option<Expr>,
    ) -> Expr {
        let earlier_use = self.window.as_mut().and_then(|window| window.constant_use.take());
        let nodes: Vec<_> = nodes
            .iter()
            .map(|node| self.constant_named(node).map_or(Cow::Borrowed(node), Cow::Owned))
            .collect();
        let first_own = self.next_local;
        let mut call = operator.check(Arguments::new(self, operator, span, &nodes, threaded));
        capture(&mut call, first_own);
        if call.properties.state != State::None {
            call.slot = Some(self.slot_for(&call, name_span));
        }
        let expr = match call.properties.aggregate {
            Some(_) => self.hoist(call, span, first_own),
            None => Expr::of_call(call, span),
        };
        if let Some(window) = &mut self.window {
            window.constant_use = window
                .constant_use
                .into_iter()
                .chain(earlier_use)
                .min_by_key(|&(_, bound_before)| bound_before);
        }
        expr
    }

    fn thread(&mut self, nodes: &[Node], span: Span, threaded: Option<Expr>) -> Expr {
        if threaded.is_some() {
            let problem = Diagnostic::error(span, "`->` cannot be a step of another thread");
            return self.refuse(problem.help("write its steps in the outer thread"));
        }
        let Some((start, steps)) = nodes.split_first() else {
            let problem = Diagnostic::error(span, "`->` needs a value to start from");
            return self.refuse(problem.help("write `(-> X STEP...)`"));
        };
        let first_own = self.next_local;
        let mut stages = vec![self.expression(start)];
        for step in steps {
            let previous = &stages[stages.len() - 1];
            let mut kinds = previous.kinds - Kinds::NIL;
            if kinds == Kinds::NONE {
                Diagnostic::warning(step.span, "this step never runs")
                    .secondary(previous.span, "this is always nil, which ends the thread")
                    .help("use `(do ...)` for several effects")
                    .report(self.problems);
                kinds = Kinds::ANY;
            }
            // Literal text is handed on as itself, so that it is checked like any other. So is a document whose
            // paths the checker must see.
            let form = match (&previous.form, &previous.resolved().form) {
                (form @ Form::Text(_), _) => form.clone(),
                (_, form @ Form::Bound(Bound::Envelope)) => form.clone(),
                (_, form @ Form::Bound(Bound::Payload)) if self.documents.has_format() => form.clone(),
                _ => Form::Threaded,
            };
            let threaded = Expr { form, kinds, span: previous.span };
            stages.push(match &step.kind {
                NodeKind::List(_) | NodeKind::Vector(_) | NodeKind::Record(_) if has_placeholder(step) => {
                    self.with_placeholder(threaded, |checker| checker.expression(step))
                }
                NodeKind::List(items) => self.call(items, step.span, Some(threaded)),
                NodeKind::Symbol(_) | NodeKind::Invalid => {
                    self.call(std::slice::from_ref(step), step.span, Some(threaded))
                }
                _ => self.refuse(
                    Diagnostic::error(
                        step.span,
                        format!("a step must be a call, but this is {}", step.describe()),
                    )
                    .help("write a step as `(operator ARGUMENTS...)`; the threaded value is added last"),
                ),
            });
            self.note_type(step, &stages[stages.len() - 1]);
            self.hoist_stages(&mut stages, first_own);
        }
        thread_of(stages, span)
    }

    fn slot_for(&mut self, call: &Call, span: Span) -> usize {
        let (operator, window) = (call.operator, call.window);
        let input_kinds = call.arguments.last().map_or(Kinds::NONE, |last| last.kinds);
        let window_kind = window.as_ref().map(discriminant);
        let is_same_kind = |slot: &Slot| {
            slot.is_shared
                && slot.operator == operator
                && slot.window.as_ref().map(discriminant) == window_kind
        };
        let may_share = call.properties.state == State::Shared && !self.is_per_call;
        let Some(index) = may_share.then(|| self.slots.iter().position(is_same_kind)).flatten() else {
            self.slots.push(Slot {
                operator,
                name: call.properties.slot_name.clone().unwrap_or_else(|| operator.to_owned()),
                span,
                window,
                windows_differ: false,
                is_shared: may_share,
                input_kinds,
            });
            return self.slots.len() - 1;
        };
        let slot = &mut self.slots[index];
        slot.input_kinds = slot.input_kinds | input_kinds;
        slot.windows_differ |= slot.window != window;
        Diagnostic::warning(span, format!("two calls of `{operator}` in this rule share one state"))
            .label(if slot.window == window {
                "both feed it"
            } else {
                "both feed it, and only one window length counts"
            })
            .secondary(slot.span, "the first call is here")
            .help("give the rule the option `:per-call-state true` to keep them apart")
            .report(self.problems);
        index
    }
}
