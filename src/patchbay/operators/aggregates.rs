//! What a `window!` can work out from its calls. The window lowers them, since it is the one that feeds them.

use jackfield_jit::ir::{Label, Primitive, Type, Var};
use jackfield_runtime_abi::Tag;

use super::{AnyOperator, Manual, Operator};
use crate::patchbay::check::{Arguments, Expected};
use crate::patchbay::kinds::Kinds;
use crate::patchbay::lower::{Lowering, Place};
use crate::patchbay::properties::{Aggregate, OWN_STATE, Properties};
use crate::patchbay::tree::{Call, Form};
use crate::program::Part;

/// Its example is of a window that is given 4, 2, nothing, and 9.
macro_rules! aggregate {
    ($name:literal $argument:literal, $aggregate:ident, $check:expr, $text:literal => $result:literal) => {
        &Operator {
            name: $name,
            aliases: &[],
            usage: concat!("(", $name, " ", $argument, ")"),
            check: $check,
            declare: |_, _| Properties { aggregate: Some(Aggregate::$aggregate), ..OWN_STATE },
            lower: |_, _, _, _| unreachable!("the checker leaves a name in its place"),
            manual: Manual {
                text: $text,
                example: concat!(
                    r#"(window! :ms 1000 (publish! "out" ("#,
                    $name,
                    r#" (json-get "v" payload))))"#
                ),
                given: &[r#"{"v":4}"#, r#"{"v":2}"#, "{}", r#"{"v":9}"#, "@1000"],
                emits: &[concat!("out|", $result)],
            },
        }
    };
}

pub const OPERATORS: &[&dyn AnyOperator] = &[
    aggregate!("first-of" "X", First, any_scalar, "The window's first X that was not nil, or nil. It may be text or a boolean." => "4"),
    aggregate!("last-of" "X", Last, any_scalar, "The window's last X that was not nil, or nil. It may be text or a boolean." => "9"),
    aggregate!("min-of" "X", Min, number_or_nil, "The least X in the window, or nil if all were nil." => "2"),
    aggregate!("max-of" "X", Max, number_or_nil, "The greatest X in the window, or nil if all were nil." => "9"),
    aggregate!("sum-of" "X", Sum, |arguments| number_or_nil(arguments) - Kinds::NIL, "The sum of X over the window, or 0 if all were nil." => "15"),
    aggregate!("avg-of" "X", Mean, number_or_nil, "The mean of the window's X that were not nil, or nil." => "5"),
    aggregate!("stddev-of" "X", Deviation, number_or_nil, "The population's standard deviation of the window's X that were not nil, or nil." => "2.943920288775949"),
    aggregate!("count-of" "[X]", Count, |arguments| {
        arguments.optional(Expected::Scalar);
        Kinds::NUMBER
    }, "How many calls of the window had an X that was not nil. With no X, how many calls it had." => "3"),
];

fn any_scalar(arguments: &mut Arguments<'_, '_>) -> Kinds {
    arguments.value("X", Expected::Scalar) | Kinds::NIL
}

fn number_or_nil(arguments: &mut Arguments<'_, '_>) -> Kinds {
    arguments.value("X", Expected::Number);
    Kinds::NUMBER | Kinds::NIL
}

/// What `first-of` and `last-of` have in their first word, when it is not zero.
const HOLDS_NUMBER: i64 = 1;
const HOLDS_OTHER: i64 = 2;

/// One aggregate's state in the key's block.
pub(super) struct Accumulator<'c> {
    call: &'c Call,
    aggregate: Aggregate,
    /// The word that is zero until it has a sample. For all but `first-of` and `last-of`, it counts them.
    seen: u32,
    /// Its other words, which are numbers.
    numbers: Vec<u32>,
    /// Where `first-of` or `last-of` keeps what is not a number, if there can be such a thing.
    other: Option<Place>,
}

/// One call's X.
#[derive(Clone, Copy)]
pub(super) enum Sample {
    Evaluated {
        is_present: Var,
        value: Var,
    },
    /// X is a name whose value needs no conversion that can fail, so it is read where it is fed.
    Named,
}

impl<'c> Accumulator<'c> {
    pub fn of(lowering: &mut Lowering<'_>, call: &'c Call) -> Self {
        let aggregate = call.properties.aggregate.expect("only aggregates are moved out to a window");
        let (count, holds, number) =
            (("count", Part::Integer), ("holds", Part::Integer), |name| (name, Part::Number));
        let mut other = None;
        let places = match aggregate {
            Aggregate::First | Aggregate::Last if call.kinds.part() == Part::Data => {
                let [words @ .., data] =
                    lowering.state(call, [holds, number("number"), ("other", Part::Data)]);
                other = Some(data);
                words.to_vec()
            }
            Aggregate::First | Aggregate::Last => lowering.state(call, [holds, number("number")]).to_vec(),
            Aggregate::Count => lowering.state(call, [count]).to_vec(),
            // Distances from the first sample stay small, and so their squares lose no digits.
            Aggregate::Deviation => {
                lowering.state(call, [count, number("first"), number("sum"), number("squares")]).to_vec()
            }
            _ => lowering.state(call, [count, number("total")]).to_vec(),
        };
        Self {
            call,
            aggregate,
            seen: places[0].word(),
            numbers: places[1..].iter().map(|place| place.word()).collect(),
            other,
        }
    }

    fn takes_any_scalar(&self) -> bool {
        matches!(self.aggregate, Aggregate::First | Aggregate::Last | Aggregate::Count)
    }

    /// Evaluates X. This is all of feeding that can fail, and it changes none of the window's state.
    pub fn sample(&self, lowering: &mut Lowering<'_>) -> Sample {
        let (yes, no) = (lowering.ir.bool(true), lowering.ir.bool(false));
        let Some(argument) = self.call.arguments.first() else {
            return Sample::Evaluated { is_present: yes, value: yes };
        };
        let is_ready =
            self.takes_any_scalar() || argument.kinds - Kinds::NIL - Kinds::LONG_INTEGER == Kinds::NUMBER;
        if is_ready && matches!(&argument.form, Form::Local(local) if local.alias.is_none()) {
            return Sample::Named;
        }
        let (is_present, done) = (lowering.ir.variable(Type::Bool), lowering.ir.label());
        let blank = if self.takes_any_scalar() { lowering.ir.null() } else { lowering.ir.float(0.0) };
        let value = lowering.ir.variable(lowering.ir.ty(blank));
        lowering.ir.assign(is_present, no);
        lowering.ir.assign(value, blank);
        let given = self.evaluate(lowering, done);
        lowering.ir.assign(is_present, yes);
        lowering.ir.assign(value, given);
        lowering.ir.continue_at(done);
        Sample::Evaluated { is_present, value }
    }

    fn evaluate(&self, lowering: &mut Lowering<'_>, nil: Label) -> Var {
        let given = lowering.present(&self.call.arguments[0], nil);
        if self.takes_any_scalar() { lowering.tagged(given) } else { lowering.number(given) }
    }

    pub fn clear(&self, lowering: &mut Lowering<'_>) {
        [self.seen].iter().chain(&self.numbers).for_each(|&word| lowering.store_int(word, 0));
    }

    pub fn feed(&self, lowering: &mut Lowering<'_>, sample: Sample) {
        let done = lowering.ir.label();
        let value = match sample {
            Sample::Named => self.evaluate(lowering, done),
            Sample::Evaluated { is_present, value } => {
                lowering.ir.jump_unless(is_present, done);
                value
            }
        };
        let has_samples = lowering.is_set(self.seen);
        match self.aggregate {
            Aggregate::First => {
                lowering.ir.jump_if(has_samples, done);
                self.keep(lowering, value, done);
            }
            Aggregate::Last => self.keep(lowering, value, done),
            _ => self.add(lowering, value, has_samples, done),
        }
        lowering.ir.continue_at(done);
    }

    fn keep(&self, lowering: &mut Lowering<'_>, value: Var, done: Label) {
        if let Some(other) = self.other {
            let (is_number, as_number) = (lowering.ir.has_tag(Tag::Float, value), lowering.ir.label());
            lowering.ir.jump_if(is_number, as_number);
            lowering.store_value(other, value);
            lowering.store_int(self.seen, HOLDS_OTHER);
            lowering.ir.jump(done);
            lowering.ir.enter(as_number);
        }
        let number = lowering.ir.unbox(Tag::Float, value);
        lowering.ir.store(self.numbers[0], number);
        lowering.store_int(self.seen, HOLDS_NUMBER);
    }

    fn add(&self, lowering: &mut Lowering<'_>, sample: Var, has_samples: Var, done: Label) {
        let ir = &mut lowering.ir;
        let count = ir.load(Type::Int, self.seen);
        let count = ir.with_int(Primitive::IntAdd, count, 1);
        ir.store(self.seen, count);
        let before: Vec<_> = self.numbers.iter().map(|&word| ir.load(Type::Float, word)).collect();
        let after = match (self.aggregate, &before[..]) {
            (Aggregate::Sum | Aggregate::Mean, &[total]) => {
                vec![ir.binary(Primitive::FloatAdd, total, sample)]
            }
            (_, &[extreme]) => {
                let (choose, [lower, higher]) = match self.aggregate {
                    Aggregate::Min => (Primitive::FloatMin, [extreme, sample]),
                    _ => (Primitive::FloatMax, [sample, extreme]),
                };
                // Most samples are no new extreme.
                let (is_within, first) = (ir.binary(Primitive::FloatLt, lower, higher), ir.label());
                ir.jump_unless(has_samples, first);
                ir.jump_if(is_within, done);
                ir.continue_at(first);
                let chosen = ir.binary(choose, extreme, sample);
                vec![ir.select(has_samples, chosen, sample)]
            }
            (_, &[first, sum, squares]) => {
                let first = ir.select(has_samples, first, sample);
                let distance = ir.binary(Primitive::FloatSub, sample, first);
                let square = ir.binary(Primitive::FloatMul, distance, distance);
                vec![
                    first,
                    ir.binary(Primitive::FloatAdd, sum, distance),
                    ir.binary(Primitive::FloatAdd, squares, square),
                ]
            }
            _ => Vec::new(),
        };
        self.numbers.iter().zip(after).for_each(|(&word, number)| ir.store(word, number));
    }

    /// Tagged if it can be nil.
    pub fn result(&self, lowering: &mut Lowering<'_>) -> Var {
        let seen = lowering.ir.load(Type::Int, self.seen);
        let number = self.number(lowering, seen);
        if !self.call.kinds.may_be(Kinds::NIL) {
            return number;
        }
        let (join, empty, null) = (lowering.join(Kinds::ANY), lowering.ir.label(), lowering.ir.null());
        if matches!(self.aggregate, Aggregate::First | Aggregate::Last) {
            let (holds_other, next) =
                (lowering.ir.with_int(Primitive::IntEq, seen, HOLDS_OTHER), lowering.ir.label());
            lowering.ir.jump_unless(holds_other, next);
            let other = self.other.map_or(null, |other| lowering.load_value_or_nil(other, self.call.kinds));
            lowering.arrive(join, other);
            lowering.ir.enter(next);
        }
        // An earlier version of the rule may have kept a number where this one cannot have any.
        let has_number = if self.call.kinds.may_be(Kinds::NUMBER) {
            lowering.is_set(self.seen)
        } else {
            lowering.ir.bool(false)
        };
        lowering.ir.jump_unless(has_number, empty);
        lowering.arrive(join, number);
        lowering.ir.enter(empty);
        lowering.finish(join, null)
    }

    /// The result, if there are samples and it is a number.
    fn number(&self, lowering: &mut Lowering<'_>, count: Var) -> Var {
        let ir = &mut lowering.ir;
        let count = ir.unary(Primitive::IntToFloat, count);
        let numbers: Vec<_> = self.numbers.iter().map(|&word| ir.load(Type::Float, word)).collect();
        match numbers[..] {
            [total] if self.aggregate == Aggregate::Mean => ir.binary(Primitive::FloatDiv, total, count),
            [number] => number,
            [_, sum, squares] => {
                let mean = ir.binary(Primitive::FloatDiv, sum, count);
                let of_mean = ir.binary(Primitive::FloatMul, sum, mean);
                let spread = ir.binary(Primitive::FloatSub, squares, of_mean);
                let spread = ir.with_float(Primitive::FloatMax, spread, 0.0);
                let variance = ir.binary(Primitive::FloatDiv, spread, count);
                ir.unary(Primitive::SquareRoot, variance)
            }
            _ => count,
        }
    }
}
