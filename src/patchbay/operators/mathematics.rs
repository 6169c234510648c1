//! Roots, powers, logarithms and angles, and making a number of text. Smeltr calls the same runtime functions.

use jackfield_jit::ir::{Label, Primitive, Var};
use jackfield_runtime_abi::{Tag, abi, functions};

use super::arithmetic::last_number;
use super::{AnyOperator, Manual, Operator};
use crate::patchbay::check::{Arguments, Expected};
use crate::patchbay::kinds::Kinds;
use crate::patchbay::lower::{Lowering, Purpose};
use crate::patchbay::properties::{PURE, Properties};
use crate::patchbay::tree::{Call, Form};

/// The row of a function of one number, with an example that applies it to each payload.
macro_rules! of_one_number {
    ($name:literal, $lower:ident($operation:expr), $text:literal, $($given:literal => $result:literal),*) => {
        &Operator {
            name: $name,
            aliases: &[],
            usage: concat!("(", $name, " X)"),
            check: last_number,
            declare: |_, _| PURE,
            lower: |lowering, call, _, _| $lower(lowering, call, $operation),
            manual: Manual {
                text: $text,
                example: concat!("(publish! \"out\" :dp 3 (", $name, " payload-float))"),
                given: &[$($given),*],
                emits: &[$(concat!("out|", $result)),*],
            },
        }
    };
}

pub const OPERATORS: &[&dyn AnyOperator] = &[
    &Operator {
        name: "number",
        aliases: &[],
        usage: "(number X)",
        check: |arguments| {
            let kinds = arguments.value("X", Expected::Anything);
            if kinds != Kinds::NIL {
                arguments.require(|taken| &taken[0], Expected::Number);
            }
            Kinds::NUMBER | kinds & (Kinds::NIL | Kinds::LONG_INTEGER)
        },
        declare: |_, _| PURE,
        lower: lower_number,
        manual: Manual {
            text: "The number that X is or spells, or nil if X is nil. Anything else is an error.",
            example: r#"(publish! "price" (number (json-get "p" payload)))"#,
            given: &[r#"{"p":"41.50"}"#, "{}"],
            emits: &["price|41.5"],
        },
    },
    of_one_number!("floor", instruction(Primitive::Floor), "The nearest whole number downwards.",
        "2.7" => "2.000", "-2.1" => "-3.000"),
    of_one_number!("ceil", instruction(Primitive::Ceil), "The nearest whole number upwards.",
        "2.1" => "3.000", "-2.7" => "-2.000"),
    &Operator {
        name: "mod",
        aliases: &[],
        usage: "(mod X Y)",
        check: |arguments| two_numbers(arguments, ["X", "Y"]),
        declare: |_, _| Properties { works_on_first: true, ..PURE },
        lower: |lowering, call, _, _| runtime_call(lowering, call, &functions::MODULO),
        manual: Manual {
            text: "What is left of X after taking out a whole multiple of Y. It has the sign of Y, and is NaN if Y is zero.",
            example: r#"(publish! "heading" (mod payload-float 360))"#,
            given: &["450", "-10"],
            emits: &["heading|90", "heading|350"],
        },
    },
    &Operator {
        name: "pow",
        aliases: &[],
        usage: "(pow X Y)",
        check: |arguments| two_numbers(arguments, ["X", "Y"]),
        declare: |_, _| Properties { works_on_first: true, ..PURE },
        lower: |lowering, call, _, _| runtime_call(lowering, call, &functions::POWER),
        manual: Manual {
            text: "X to the power Y.",
            example: r#"(publish! "milliwatts" (pow 10 (/ payload-float 10)))"#,
            given: &["20"],
            emits: &["milliwatts|100"],
        },
    },
    of_one_number!("sqrt", instruction(Primitive::SquareRoot),
        "The square root, or NaN below zero. Like the other functions here, it makes no error of a number that is \
         outside its domain.", "2" => "1.414"),
    of_one_number!("exp", runtime_call(&functions::EXP), "The number e to the power X.", "1" => "2.718"),
    of_one_number!("log", runtime_call(&functions::LOG), "The natural logarithm. That of zero is `-inf`.",
        "10" => "2.303"),
    of_one_number!("log10", runtime_call(&functions::LOG10), "The logarithm to base 10.", "2000" => "3.301"),
    of_one_number!("sin", runtime_call(&functions::SIN), "The sine of X radians.", "1" => "0.841"),
    of_one_number!("cos", runtime_call(&functions::COS), "The cosine of X radians.", "1" => "0.540"),
    of_one_number!("tan", runtime_call(&functions::TAN), "The tangent of X radians.", "1" => "1.557"),
    of_one_number!("asin", runtime_call(&functions::ASIN), "The angle whose sine is X, from -π/2 to π/2.",
        "1" => "1.571"),
    of_one_number!("acos", runtime_call(&functions::ACOS), "The angle whose cosine is X, from 0 to π.",
        "-1" => "3.142"),
    of_one_number!("atan", runtime_call(&functions::ATAN), "The angle whose tangent is X, from -π/2 to π/2.",
        "1" => "0.785"),
    &Operator {
        name: "atan2",
        aliases: &[],
        usage: "(atan2 Y X)",
        check: |arguments| two_numbers(arguments, ["Y", "X"]),
        declare: |_, _| PURE,
        lower: |lowering, call, _, _| runtime_call(lowering, call, &functions::ATAN2),
        manual: Manual {
            text: "The angle from the X axis to the point (X, Y), from -π to π.",
            example: r#"(publish! "angle" :dp 3 (atan2 (json-get "y" payload) (json-get "x" payload)))"#,
            given: &[r#"{"x":-1,"y":1}"#],
            emits: &["angle|2.356"],
        },
    },
];

fn two_numbers(arguments: &mut Arguments<'_, '_>, names: [&str; 2]) -> Kinds {
    for name in names {
        arguments.value(name, Expected::Number);
    }
    Kinds::NUMBER
}

fn instruction(lowering: &mut Lowering<'_>, call: &Call, primitive: Primitive) -> Var {
    let number = lowering.numbers(&call.arguments)[0];
    lowering.ir.unary(primitive, number)
}

fn runtime_call(lowering: &mut Lowering<'_>, call: &Call, function: &'static abi::Function) -> Var {
    let numbers = lowering.numbers(&call.arguments);
    lowering.ir.call(function, &numbers)
}

fn lower_number(lowering: &mut Lowering<'_>, call: &Call, _: &(), nil: Label) -> Var {
    if let Form::Call(source) = &call.arguments[0].form {
        lowering.note_purpose(source, Purpose::Number);
    }
    let value = lowering.present(&call.arguments[0], nil);
    if !call.kinds.may_be(Kinds::LONG_INTEGER) {
        return lowering.number(value);
    }
    // A long integer is a number already, and keeps its digits.
    let (join, convert, value) = (lowering.join(call.kinds), lowering.ir.label(), lowering.tagged(value));
    let is_long = lowering.ir.has_tag(Tag::Json, value);
    lowering.ir.jump_unless(is_long, convert);
    lowering.arrive(join, value);
    lowering.ir.enter(convert);
    let number = lowering.number(value);
    lowering.finish(join, number)
}
