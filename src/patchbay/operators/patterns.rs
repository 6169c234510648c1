//! Regular expressions, compiled at load.

use jackfield_jit::ir::Var;
use jackfield_runtime_abi::{abi, functions};

use super::{Manual, Nature, Operator};
use crate::patchbay::check::Want;
use crate::patchbay::kinds::Kinds;
use crate::patchbay::lower::Lowering;
use crate::patchbay::tree::Call;

pub const OPERATORS: &[Operator] = &[
    Operator {
        name: "matches?",
        aliases: &[],
        usage: "(matches? PATTERN TEXT)",
        nature: Nature::Pure,
        check: |arguments| {
            arguments.pattern();
            arguments.value("TEXT", Want::Text);
            Kinds::BOOLEAN
        },
        lower: |lowering, call, _| search(lowering, call, &functions::PATTERN_MATCHES),
        manual: Manual {
            text: "Whether PATTERN occurs anywhere in TEXT. A PATTERN is a literal string, most easily a raw one, \
                   `#\"...\"`. It works on bytes, and has classes, `\\b`, anchors, counted and lazy repeats, groups, \
                   `(?i)` and `(?s)`, but no back-references or look-around.",
            example: r##"(publish! "server-error" (matches? #"\b5\d\d\b" payload))"##,
            given: &["GET /a 503", "GET /5030 200"],
            emits: &["server-error|true", "server-error|false"],
        },
    },
    Operator {
        name: "re-capture",
        aliases: &[],
        usage: "(re-capture PATTERN TEXT)",
        nature: Nature::Pure,
        check: |arguments| {
            arguments.pattern();
            arguments.value("TEXT", Want::Text);
            Kinds::TEXT_OR_NIL
        },
        lower: |lowering, call, nil| {
            let found = search(lowering, call, &functions::PATTERN_CAPTURE);
            lowering.unless_null(found, nil)
        },
        manual: Manual {
            text: "The first group of the first match, or the whole match if PATTERN has no group. Nil if there is \
                   no match, or the group took no part in it.",
            example: r##"(-> payload (re-capture #"took (\d+)ms") (publish! "latency"))"##,
            given: &["query took 38ms", "cache hit"],
            emits: &["latency|38"],
        },
    },
    Operator {
        name: "re-replace",
        aliases: &[],
        usage: "(re-replace PATTERN NEW TEXT)",
        nature: Nature::Pure,
        check: |arguments| {
            arguments.pattern();
            arguments.value("NEW", Want::Text);
            arguments.value("TEXT", Want::Text);
            Kinds::TEXT
        },
        lower: |lowering, call, _| search(lowering, call, &functions::PATTERN_REPLACE),
        manual: Manual {
            text: "TEXT with NEW in place of every match. NEW is taken as it is, so `$1` is not a group.",
            example: r##"(publish! "masked" (re-replace #"\d{4}" "****" payload))"##,
            given: &["card 4111-2222 ok"],
            emits: &["masked|card ****-**** ok"],
        },
    },
];

fn search(lowering: &mut Lowering<'_>, call: &Call, function: &'static abi::Function) -> Var {
    let pattern = call.literals.pattern.as_ref().expect("the operator's check took a pattern");
    let mut arguments = lowering.texts(&call.arguments);
    arguments.insert(0, lowering.ir.prepared(pattern.clone()));
    lowering.ir.call(function, &arguments)
}
