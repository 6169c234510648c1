//! The stable part of the function table, as C sees it: the header's text and the table behind it.

use std::fmt::Write;

use crate::abi::{Function, Stability, Type};
use crate::{Context, Status, functions};

/// Goes up by one whenever entries are appended.
pub const ABI_VERSION: u32 = 1;

/// A rule written in C: `jf_rule` in the header.
pub type ForeignRule = unsafe extern "C" fn(runtime: *const usize, context: &mut Context<'_>);

fn stable() -> impl Iterator<Item = &'static Function> {
    functions::ALL.iter().copied().filter(|function| function.stability() == Stability::Stable)
}

/// The words of a `jf_runtime`, to pass to a [`ForeignRule`].
pub fn runtime_table() -> Vec<usize> {
    let entries = stable().map(|function| function.address().expose_provenance());
    [ABI_VERSION as usize].into_iter().chain(entries).collect()
}

const PREAMBLE: &str = "\
/* The stable C interface of the jackfield runtime. See docs/c-abi.md.
 *
 * Generated from the table in runtime-abi/src/functions.rs. Do not edit. */
#ifndef JACKFIELD_H
#define JACKFIELD_H

#include <stddef.h>
#include <stdint.h>

/* One run of one rule. Valid only until the rule returns. */
typedef struct jf_context jf_context;

/* Bytes that stay valid until the rule returns. They are not NUL-terminated. */
typedef struct jf_bytes {
    const uint8_t *data;
    size_t length;
} jf_bytes;
";

const CLOSING: &str = "\
} jf_runtime;

/* A rule: called for each matching message, and for each of its timers that fires. */
typedef void jf_rule(const jf_runtime *runtime, jf_context *context);

#endif
";

/// The text of `include/jackfield.h`.
pub fn render() -> String {
    let mut out = format!("{PREAMBLE}\n#define JF_ABI_VERSION {ABI_VERSION}\n\n#define JF_OK 0\n");
    for (name, status) in [
        ("BAD_VALUE", Status::BadValue),
        ("BAD_SUBJECT", Status::BadSubject),
        ("BAD_SLOT", Status::BadSlot),
        ("LIMIT", Status::Limit),
        ("INTERNAL", Status::Internal),
    ] {
        _ = writeln!(out, "#define JF_{name} {}", status as u8);
    }
    out += "\n/* A call that fails returns zeros. After it, calls on state, timers and publishing do nothing. */\n";
    out += "typedef struct jf_runtime {\n    /* The runtime's JF_ABI_VERSION. Later versions only append entries. */\n";
    out += "    size_t version;\n";
    for function in stable() {
        let documentation: Vec<_> = function.documentation().collect();
        _ = write!(out, "    /* {} */\n    {};\n", documentation.join(" "), declaration(function));
    }
    out + CLOSING
}

fn declaration(function: &Function) -> String {
    let c_type = |ty: Option<Type>| match ty {
        None => "void",
        Some(Type::Int) => "int64_t",
        Some(Type::Float) => "double",
        Some(Type::Bytes) => "jf_bytes",
        Some(other) => panic!("`{}` is stable, but C has no stable form of {other}", function.name()),
    };
    let mut parameters = String::new();
    for (name, &ty) in function.parameter_names().iter().zip(function.parameters()) {
        _ = match ty {
            Type::Bytes => write!(parameters, ", const uint8_t *{name}, size_t {name}_length"),
            _ => write!(parameters, ", {} {name}", c_type(Some(ty))),
        };
    }
    format!("{} (*{})(jf_context *context{parameters})", c_type(function.result()), function.name())
}
