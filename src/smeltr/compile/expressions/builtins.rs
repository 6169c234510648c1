//! Calls of library functions: choosing an overload by the table's description, and calling it.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use jackfield_jit::ir::{self, Var};
use jackfield_limits::MAX_PREPARED_BYTES;
use jackfield_runtime_abi::abi;
use jackfield_smeltr_library::builtins::{
    self, Body, Builtin, Intrinsic, Overload, Parameter, Pattern, Regex,
};
use jackfield_smeltr_library::types::Type;

use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::convert::{GIVE_A_TYPE, describe};
use crate::smeltr::compile::model::types::{self, Variants};
use crate::smeltr::compile::model::value::{Scalar, Val};
use crate::smeltr::compile::names::Access;
use crate::smeltr::syntax::{Expr, ExprKind, Name};

enum Argument<'a> {
    Value(Val<'a>),
    Pattern(Arc<Regex>),
}

/// A call that has found its overload.
pub struct Matched<'m, 'a> {
    pub name: &'m str,
    pub values: &'m [Val<'a>],
    pub written: &'a [Expr],
    pub span: Span,
}

/// The parameter that takes each of `count` arguments, if the overload takes that many.
fn parameters(overload: &Overload, count: usize) -> Option<Vec<Parameter>> {
    let more = count.checked_sub(overload.parameters.len())?;
    let tail = overload.variadic.into_iter().cycle().take(more);
    (overload.variadic.is_some() == (more > 0))
        .then(|| overload.parameters.iter().copied().chain(tail).collect())
}

/// Whether `pattern` takes `argument`. `array` is the type of the first, which its later items may refine.
fn accepts(pattern: Pattern, argument: &Argument<'_>, array: &mut Type) -> bool {
    match argument {
        Argument::Pattern(_) => pattern == Pattern::Regex,
        Argument::Value(Val::Function(_)) => matches!(pattern, Pattern::Arrow | Pattern::Reducer),
        Argument::Value(value) => accepts_type(pattern, value.ty(), array),
    }
}

/// Whether some overload takes a `ty` as its first argument.
pub fn takes_first(builtin: &Builtin, ty: &Type) -> bool {
    let first = |overload: &Overload| overload.parameters.first().copied().or(overload.variadic);
    builtin
        .overloads
        .iter()
        .filter_map(first)
        .any(|first| accepts_type(first.pattern, ty.clone(), &mut ty.clone()))
}

fn accepts_type(pattern: Pattern, ty: Type, array: &mut Type) -> bool {
    let mut refine = |given: Type| {
        let is_variant = given == Type::Variant && *array == Type::Null;
        let refined = types::meet(array, &given).filter(|refined| match refined {
            // An `f64` widens an array of `i64`, but a variant must be given a type.
            Type::Array(item) if **item == Type::Variant => {
                types::after_write(array, &given, Variants::Refused).is_some()
            }
            refined => matches!(refined, Type::Array(_) | Type::Null),
        });
        refined.filter(|_| !is_variant).map(|refined| *array = refined).is_some()
    };
    match (pattern, &ty) {
        (Pattern::Regex | Pattern::Arrow | Pattern::Reducer, _) => false,
        (Pattern::ItemOfFirst, _) => refine(Type::array_of(ty)),
        (Pattern::SameAsFirst, _) => refine(ty),
        (Pattern::Anything, _) | (_, Type::Null) | (Pattern::Exact(Type::Float), Type::Int) => true,
        (Pattern::Exact(exact), _) => *exact == ty,
        (Pattern::Number, _) => matches!(ty, Type::Int | Type::Float),
        (Pattern::Scalar, _) => ty.is_scalar(),
        (Pattern::ScalarArray, Type::Array(item)) => item.is_scalar(),
        (Pattern::ArrayOf(wanted), Type::Array(item)) => **item == *wanted || **item == Type::Null,
        (Pattern::Array, Type::Array(_))
        | (Pattern::Object, Type::Object(_))
        | (Pattern::Zone, Type::Str) => true,
        _ => false,
    }
}

/// An overload that takes some arguments.
struct Choice {
    overload: &'static Overload,
    parameters: Vec<Parameter>,
    first: Type,
}

/// The first overload that takes `arguments`, or else the furthest argument that any refused.
fn choose(builtin: &'static Builtin, arguments: &[Argument<'_>]) -> Result<Choice, Option<usize>> {
    let mut furthest = None;
    for overload in builtin.overloads {
        let Some(parameters) = parameters(overload, arguments.len()) else { continue };
        let mut first =
            if let Some(Argument::Value(first)) = arguments.first() { first.ty() } else { Type::Null };
        match parameters
            .iter()
            .zip(arguments)
            .position(|(each, argument)| !accepts(each.pattern, argument, &mut first))
        {
            None => return Ok(Choice { overload, parameters, first }),
            refused => furthest = furthest.max(refused),
        }
    }
    Err(furthest)
}

impl<'a> Compiler<'a> {
    pub fn call_builtin(
        &mut self,
        builtin: &'static Builtin,
        name: &Name,
        written: &'a [Expr],
        span: Span,
    ) -> Val<'a> {
        let measures = |overload: &Overload| matches!(overload.body, Body::Inline(Intrinsic::Length));
        let access = if builtin.overloads.iter().any(measures) { Access::Part } else { Access::Whole };
        let arguments: Vec<_> = written.iter().map(|expr| self.argument(expr, access)).collect();
        if arguments.iter().any(|argument| matches!(argument, Argument::Value(Val::Invalid))) {
            return Val::Invalid;
        }
        let choice = match choose(builtin, &arguments) {
            Ok(choice) => choice,
            Err(refused) => {
                return self.refuse(no_overload(
                    builtin,
                    name,
                    refused.map(|at| (&arguments[at], &written[at])),
                ));
            }
        };
        let value_of = |argument: &Argument<'a>| {
            if let Argument::Value(value) = argument { value.clone() } else { Val::Null }
        };
        let values: Vec<_> = arguments.iter().map(value_of).collect();
        if let Body::Inline(intrinsic) = choice.overload.body {
            return self
                .intrinsic(intrinsic, &Matched { name: builtin.name, values: &values, written, span });
        }
        let lower = |this: &mut Self| this.call_overload(&choice, &arguments, written, span);
        let may_raise =
            matches!(&choice.overload.body, Body::Call(function) if function.effect() == abi::Effect::Impure);
        // A function of a number or in a zone may refuse another argument than its first, and its own message says which.
        let refuses_others = choice.parameters.iter().enumerate().any(|(index, parameter)| {
            matches!(
                (index, parameter.pattern),
                (0, Pattern::Exact(Type::Float | Type::Datetime)) | (_, Pattern::Zone)
            )
        });
        match (may_raise && !refuses_others, written.first()) {
            (true, Some(source)) => self.naming_refusal(source, &values[0], lower),
            _ => lower(self),
        }
    }

    /// Calls a library function on behalf of an operator, with values that it is known to take.
    pub fn call_on_values(&mut self, name: &str, values: &[Val<'a>], span: Span) -> Val<'a> {
        let arguments: Vec<_> = values.iter().cloned().map(Argument::Value).collect();
        let choice = builtins::find(name).and_then(|builtin| choose(builtin, &arguments).ok());
        self.call_overload(&choice.expect("the library has this overload"), &arguments, &[], span)
    }

    fn argument(&mut self, expr: &'a Expr, access: Access) -> Argument<'a> {
        let ExprKind::Pattern(pattern) = &expr.kind else {
            return Argument::Value(self.value_or_function(expr, access));
        };
        let regex = match self.prepared.patterns.entry(expr.span) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(_) if self.has_given_up || self.constant_bytes > MAX_PREPARED_BYTES => {
                return Argument::Value(Val::Invalid);
            }
            Entry::Vacant(vacant) => match Regex::new(&pattern.source, &pattern.flags) {
                Ok(regex) => Arc::clone(vacant.insert(Arc::new(regex))),
                Err(why) => {
                    let problem = Diagnostic::error(expr.span, "this pattern is not valid");
                    return Argument::Value(self.refuse(problem.help(why)));
                }
            },
        };
        self.count_prepared(&regex, regex.memory_usage());
        Argument::Pattern(regex)
    }

    fn call_overload(
        &mut self,
        choice: &Choice,
        arguments: &[Argument<'a>],
        written: &[Expr],
        span: Span,
    ) -> Val<'a> {
        let Body::Call(body) = choice.overload.body else { unreachable!("an intrinsic is not called") };
        let literals: Vec<_> = written
            .iter()
            .skip(1)
            .map(|expr| if let ExprKind::Text(text) = &expr.kind { Some(&**text) } else { None })
            .collect();
        let specialised = match choice.overload.at_load.map(|at_load| at_load(&literals)).transpose() {
            Ok(specialised) => specialised.flatten(),
            Err(why) => {
                let span = written.get(1).map_or(span, |second| second.span);
                return self.refuse(Diagnostic::error(span, "this argument can never work").help(why));
            }
        };

        let (mut any_null, mut types, mut passed) = (self.no, Vec::new(), Vec::new());
        for (index, (parameter, argument)) in choice.parameters.iter().zip(arguments).enumerate() {
            let value = match argument {
                Argument::Pattern(regex) => {
                    passed.push(self.ir.prepared(Arc::<Regex>::clone(regex)));
                    continue;
                }
                // Its type is not known yet, so neither is the overload.
                Argument::Value(Val::Null) if !parameter.accepts_null => return Val::Null,
                Argument::Value(Val::Scalar(name)) if parameter.pattern == Pattern::Zone => {
                    match self.zone(name, &written[index], any_null) {
                        Val::Invalid => return Val::Invalid,
                        zone => zone,
                    }
                }
                Argument::Value(value) => self.widened(value, parameter.pattern, &choice.first, index),
            };
            if !parameter.accepts_null {
                let is_null = self.is_null(&value);
                any_null = self.either(any_null, is_null);
            }
            let is_unboxed =
                index < choice.overload.parameters.len() && body.parameters()[index] != ir::Type::Any;
            passed.push(match &value {
                Val::Scalar(scalar) if is_unboxed => scalar.value,
                _ => self.pack(&value),
            });
            types.push(value.ty());
        }
        if choice.overload.variadic.is_some() {
            let tail = passed.split_off(choice.overload.parameters.len());
            passed.push(self.ir.array(&tail));
        }
        let ty = match choice.overload.result.of(&types) {
            Ok(ty) => ty,
            Err(why) => {
                return self
                    .refuse(Diagnostic::error(span, "the arguments of this call do not fit").help(why));
            }
        };
        match specialised {
            Some(quicker) => {
                let passed = [passed[0], self.ir.prepared(quicker.resource)];
                self.call_unless(any_null, quicker.function, &passed, &ty)
            }
            None => self.call_unless(any_null, body, &passed, &ty),
        }
    }

    fn widened(&mut self, value: &Val<'a>, pattern: Pattern, first: &Type, index: usize) -> Val<'a> {
        match (pattern, first) {
            (Pattern::Exact(ty), _) => self.convert(value, ty),
            (Pattern::ItemOfFirst, Type::Array(item)) => self.convert(value, item),
            (_, Type::Array(_)) if index == 0 || pattern == Pattern::SameAsFirst => {
                self.convert(value, first)
            }
            _ => value.clone(),
        }
    }

    /// The result of a call, as a `ty`. Where `is_null` holds it is null, and there is no call.
    pub fn call_unless(
        &mut self,
        is_null: Var,
        function: &'static abi::Function,
        arguments: &[Var],
        ty: &Type,
    ) -> Val<'a> {
        let null = if function.result() == Some(ir::Type::Any) { self.null } else { self.blank_of(ty) };
        let (result, done) = (self.ir.copy_as(self.ir.ty(null), null), self.ir.label());
        self.ir.jump_if(is_null, done);
        let returned = self.call(function, arguments);
        self.ir.assign(result, returned);
        self.ir.continue_at(done);
        match function.result() {
            Some(ir::Type::Any) => self.unpack(result, ty),
            _ => Val::Scalar(Scalar { ty: ty.clone(), value: result, is_null }),
        }
    }

    pub fn blank_of(&mut self, ty: &Type) -> Var {
        if let Val::Scalar(blank) = self.null_of(ty) { blank.value } else { self.null }
    }
}

fn no_overload(builtin: &Builtin, name: &Name, refused: Option<(&Argument<'_>, &Expr)>) -> Diagnostic {
    let problem = match refused {
        None => Diagnostic::error(name.span, format!("wrong number of arguments for `{}`", builtin.name)),
        Some((argument, expr)) => {
            let problem =
                Diagnostic::error(expr.span, format!("`{}` cannot take this argument", builtin.name));
            match argument {
                Argument::Pattern(_) => problem.label("this is a pattern"),
                Argument::Value(Val::Function(_)) => problem.label("this is a function"),
                Argument::Value(value) if value.ty() == Type::Variant => {
                    problem.label(describe(&value.ty())).help(GIVE_A_TYPE)
                }
                Argument::Value(value) if value.ty() == Type::Bytes => problem
                    .label(describe(&value.ty()))
                    .help("to read bytes as text, use `.decode(\"utf-8\")`"),
                Argument::Value(value) => problem.label(describe(&value.ty())),
            }
        }
    };
    let signatures: Vec<_> =
        builtin.overloads.iter().map(|overload| format!("`{}{overload}`", builtin.name)).collect();
    problem.help(format!("it is {}", signatures.join(", or ")))
}
