//! Calls of the parsers and of `lookup`, planned at load from their literal arguments and their target.

use std::sync::Arc;

use jackfield_jit::ir::Var;
use jackfield_limits::MAX_FUNCTION_SIZE;
use jackfield_runtime_abi::abi::Function;
use jackfield_smeltr_library::parse::{self, Literal, LiteralValue, Plan, PlanError};
use jackfield_smeltr_library::types::{ObjectType, Type};

use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::convert::{GIVE_A_TYPE, describe};
use crate::smeltr::compile::model::value::{Openness, Val};
use crate::smeltr::syntax::{Entry, Expr, ExprKind, Name};

/// The name and arguments of `expr`, if it calls a parser.
pub fn as_parse(expr: &Expr) -> Option<(&Name, &[Expr])> {
    match &expr.kind {
        ExprKind::Call { name, arguments } if parse::NAMES.contains(&&*name.text) => Some((name, arguments)),
        _ => None,
    }
}

/// The declared fields of a parse into a name that holds `held`. Only a closed object refuses other keys.
pub fn declared_at(held: &Val<'_>) -> ObjectType {
    let Val::Object(object) = held else { return ObjectType { fields: Vec::new(), is_open: true } };
    let ty = |value: &Val<'_>| match value {
        Val::Object(_) => Type::Object(Arc::new(declared_at(value))),
        Val::Null => Type::Variant,
        _ => value.ty(),
    };
    let fields = object.fields.iter().map(|field| (field.name.to_string(), ty(&field.value))).collect();
    ObjectType { fields, is_open: object.openness != Openness::Closed }
}

impl<'a> Compiler<'a> {
    pub fn parse(
        &mut self,
        name: &Name,
        arguments: &'a [Expr],
        span: Span,
        declared: &ObjectType,
    ) -> Val<'a> {
        let is_lookup = name.text == "lookup";
        let Some(input) = arguments.get(usize::from(is_lookup)) else {
            let usage = if is_lookup {
                "lookup(table, key, {...})".to_owned()
            } else {
                format!("{}(text, ...)", name.text)
            };
            let problem = Diagnostic::error(span, format!("too few arguments for `{}`", name.text));
            return self.refuse(problem.help(format!("write `{usage}`")));
        };
        let value = self.value(input);
        if !is_lookup {
            self.expect_scalar(&value, &Type::Str, input.span);
        } else if !value.ty().is_scalar() {
            let problem = Diagnostic::error(input.span, "a lookup's key must be a single typed value");
            self.refuse(problem.label(describe(&value.ty())).help(GIVE_A_TYPE));
        }
        let literals = arguments.iter().filter(|&argument| !std::ptr::eq(argument, input));
        let Some(plan) = self.plan(&name.text, literals, span, declared) else { return Val::Invalid };
        let text = self.pack(&value);
        self.run_plan(plan, &parse::PARSE, &[text])
    }

    /// `parser` takes the plan, and then `input`.
    pub fn run_plan(&mut self, plan: Arc<Plan>, parser: &'static Function, input: &[Var]) -> Val<'a> {
        let prepared = self.ir.prepared(Arc::<Plan>::clone(&plan));
        let leaves = self.call(parser, &[&[prepared], input].concat());
        self.object_from_leaves(leaves, plan.result(), &mut 0)
    }

    pub fn plan<'e>(
        &mut self,
        name: &str,
        arguments: impl Iterator<Item = &'e Expr>,
        span: Span,
        declared: &ObjectType,
    ) -> Option<Arc<Plan>> {
        let key = (span, declared.to_string());
        if !self.prepared.plans.contains_key(&key) {
            let planned = self.new_plan(name, arguments, span, declared)?;
            self.prepared.plans.insert(key.clone(), planned);
        }
        let (plan, warnings) = &self.prepared.plans[&key];
        warnings.iter().for_each(|warning| warning.clone().report(&mut self.problems));
        let plan = Arc::clone(plan);
        self.count_prepared(&plan, plan.memory_usage());
        Some(plan)
    }

    /// A plan and its warnings. Reports its errors.
    fn new_plan<'e>(
        &mut self,
        name: &str,
        arguments: impl Iterator<Item = &'e Expr>,
        span: Span,
        declared: &ObjectType,
    ) -> Option<(Arc<Plan>, Vec<Diagnostic>)> {
        let mut places = vec![span];
        let literals: Vec<_> = arguments.map(|argument| self.literal(argument, &mut places)).collect();
        let literals = literals.into_iter().collect::<Option<Vec<_>>>()?;
        // Each column or field is read by an instruction, so planning them all would be wasted.
        if places.len() > MAX_FUNCTION_SIZE {
            self.work += places.len();
            return None;
        }
        let diagnostic = |error: PlanError, new: fn(Span, String) -> Diagnostic| {
            plan_problem(new, places[error.place as usize], error)
        };
        match parse::plan(name, 0, &literals, declared, self.tables) {
            Ok((plan, warnings)) => {
                let warnings = warnings.into_iter().map(|warning| diagnostic(warning, Diagnostic::warning));
                Some((Arc::new(plan), warnings.collect()))
            }
            Err(errors) => {
                errors.into_iter().for_each(|error| _ = self.refuse(diagnostic(error, Diagnostic::error)));
                None
            }
        }
    }

    /// `places` gathers the spans that literals refer to by number.
    fn literal(&mut self, expr: &Expr, places: &mut Vec<Span>) -> Option<Literal> {
        let place_of = |span, places: &mut Vec<Span>| {
            places.push(span);
            places.len() as u32 - 1
        };
        let value = match &expr.kind {
            ExprKind::Null => LiteralValue::Null,
            ExprKind::Bool(value) => LiteralValue::Bool(*value),
            ExprKind::Integer(value) => LiteralValue::Int(*value),
            ExprKind::Float(value) => LiteralValue::Float(*value),
            ExprKind::Text(text) => LiteralValue::Str(text.clone()),
            ExprKind::Array(items) => LiteralValue::Array(
                items.iter().map(|item| self.literal(item, places)).collect::<Option<_>>()?,
            ),
            ExprKind::Object(entries) => {
                let entry = |entry: &Entry| match entry {
                    Entry::Field { key, value } => {
                        Some((key.text.clone(), place_of(key.span, places), self.literal(value, places)?))
                    }
                    Entry::Spread(spread) => self.not_literal(spread.span),
                };
                LiteralValue::Object(entries.iter().map(entry).collect::<Option<_>>()?)
            }
            ExprKind::Invalid => return None,
            _ => return self.not_literal(expr.span),
        };
        Some(Literal { place: place_of(expr.span, places), value })
    }

    fn not_literal<T>(&mut self, span: Span) -> Option<T> {
        let problem = Diagnostic::error(span, "this must be a literal");
        self.refuse(problem.help("a parse is planned at load, so only its text or key can be computed; write a pattern as a string"));
        None
    }
}

/// What the library found wrong at `span`, as the error or the warning that `new` makes.
pub fn plan_problem(new: fn(Span, String) -> Diagnostic, span: Span, error: PlanError) -> Diagnostic {
    let mut problem = new(span, error.message);
    if let Some((word, candidates)) = error.suggestion {
        problem = problem.suggest_or_list(&word, &candidates);
    }
    error.help.into_iter().fold(problem, Diagnostic::help)
}
