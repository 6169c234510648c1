//! Values out of JSON documents.

use std::sync::Arc;

use jackfield_formats::functions::ENCODE;
use jackfield_jit::ir::{Constant, Label, Var};
use jackfield_runtime_abi::{Field, JsonPath, functions};

use super::{AnyOperator, Manual, Operator};
use crate::diagnostics::Diagnostic;
use crate::patchbay::check::{Arguments, Expected};
use crate::patchbay::kinds::Kinds;
use crate::patchbay::lower::{Destination, Lowering, Purpose};
use crate::patchbay::properties::{PURE, Properties};
use crate::patchbay::syntax::{Node, NodeKind};
use crate::patchbay::template::Template;
use crate::patchbay::tree::{Call, Expr, Form};

/// The path of a whole document.
const ROOT: &str = ".";

pub const OPERATORS: &[&dyn AnyOperator] = &[
    &Operator {
        name: "json-get",
        aliases: &[],
        usage: "(json-get PATH DOCUMENT)",
        check: |arguments| {
            arguments.value("PATH", Expected::Anything);
            let is_sound = check_path(arguments, |taken| &taken[0]);
            arguments.value("DOCUMENT", Expected::Text);
            is_sound.then(|| arguments.scalar_field(|taken| &taken[0])).flatten().unwrap_or(Kinds::SCALAR)
                | Kinds::NIL
        },
        declare: |arguments, _| Properties { json_paths: literal_paths(&arguments[..1]), ..PURE },
        lower: |lowering, call, _, nil| {
            let values = lowering.values(&call.arguments);
            let field = call.arguments[0].as_text().and_then(|path| lowering.field_of(values[1], path, nil));
            field.unwrap_or_else(|| {
                let [path, document] = [values[0], values[1]].map(|value| lowering.text(value));
                get(lowering, path, document, (call.kinds, lowering.purpose_of(call)), nil)
            })
        },
        manual: Manual {
            text: "The number, text or boolean at PATH, which is up to four object keys joined by dots. A token of \
                   digits also indexes an array from 0, and is not counted among the four. Nil if there is nothing \
                   there, or a null, an array, an object or a bare `NaN`, `inf` or `Infinity`, or if DOCUMENT is not \
                   a valid JSON object or array. A byte-order mark is skipped, and of repeated keys the first counts. \
                   A [long integer](patchbay.md#long-integers) keeps its digits.",
            example: r#"(-> payload (json-get "quote.bids.0") (publish! "bid"))"#,
            given: &[r#"{"quote":{"bids":[99.50,99.25],"ask":NaN}}"#, r#"{"quote":null}"#],
            emits: &["bid|99.5"],
        },
    },
    &Operator {
        name: "json",
        aliases: &[],
        usage: "(json [PATH] TEXT)",
        check: |arguments| {
            if arguments.remaining() > 1 {
                arguments.value("PATH", Expected::Anything);
                if arguments.latest().as_text() != Some(ROOT) {
                    check_path(arguments, |taken| &taken[0]);
                }
            }
            arguments.value("TEXT", Expected::Text);
            if arguments.taken().len() > 1 {
                arguments.field(|taken| &taken[0]);
            }
            Kinds::RECORD | Kinds::NIL
        },
        declare: |arguments, _| Properties {
            json_paths: literal_paths(&arguments[..arguments.len() - 1]),
            ..PURE
        },
        lower: |lowering, call, _, nil| {
            let (document, path) = call.arguments.split_last().expect("checked to have a text");
            let path = lowering.texts(path).pop().unwrap_or_else(|| lowering.ir.bytes(ROOT));
            let document = lowering.present(document, nil);
            let document = lowering.text(document);
            let value = lowering.ir.call(&functions::JSON_VALUE, &[path, document]);
            lowering.unless_null(value, nil)
        },
        manual: Manual {
            text: "The JSON value that TEXT is, or the one at PATH in it. A [record](patchbay.md#records) nests it as \
                   it is spelt, but with `null` for a bare `NaN` or `inf`. Nil for a null, for a nil TEXT, or if PATH \
                   leads nowhere. It is an error if TEXT is not JSON. Outside a record the value acts as its text, so even \
                   `false` is truthy: to test or compare a scalar, use `json-get`.",
            example: r#"(publish! "wrapped" {:from subject :levels (json "bids" payload)})"#,
            given: &[r#"{"bids":[[9.50,3]],"asks":[]}"#],
            emits: &[r#"wrapped|{"from":"in","levels":[[9.50,3]]}"#],
        },
    },
    &Operator {
        name: "encode",
        aliases: &[],
        usage: "(encode FORMAT DOCUMENT)",
        check: |arguments| {
            let format = arguments.format("FORMAT");
            if let Some((format, span)) = format.as_ref().filter(|(format, _)| !format.can_encode()) {
                let problem =
                    Diagnostic::error(*span, format!("{format} is only read, and cannot be written"));
                arguments.report(
                    problem
                        .help("encode as protobuf, \"msgpack\" or \"cbor\", or publish the record as JSON"),
                );
            }
            let may_be_nil = arguments.value("DOCUMENT", Expected::Anything) & Kinds::NIL;
            (Kinds::TEXT | may_be_nil, format.map(|(format, _)| Arc::new(format)))
        },
        declare: |_, _| PURE,
        lower: |lowering, call, format, nil| {
            let document = lowering.present_as_payload(&call.arguments[0], nil);
            let format = format.clone().expect("a call whose format was refused is not lowered");
            let operands = [lowering.ir.prepared(format), lowering.canonical_text(document)];
            lowering.ir.call(&ENCODE, &operands)
        },
        manual: Manual {
            text: "The bytes of a record, a vector or JSON text in a [binary format](binary.md#writing): `\"msgpack\"`, `\"cbor\"`, \
                   or the name of a protobuf `schema`. Nil for nil. It is an error if DOCUMENT is not JSON, or does not fit the schema.",
            example: r#"(publish! "packed" (encode "msgpack" (json-get "code" payload)))"#,
            given: &[r#"{"code":65}"#],
            emits: &["packed|A"],
        },
    },
    &Operator {
        name: "json-demux!",
        aliases: &["json-demux"],
        usage: "(json-demux! [:leaf] FIELD... DOCUMENT)",
        check: check_demux,
        declare: declare_demux,
        lower: lower_demux,
        manual: Manual {
            text: "Publishes what `json-get` finds for each FIELD, in the order given, and gives nil. A FIELD that is a \
                   PATH goes to `<subject>.PATH`, or under `:leaf` to the subject and the path's last key. A FIELD \
                   `[PATH SUFFIX]` goes to `<subject>.SUFFIX`. The FIELDs may also be given as one vector, unless they are \
                   just two PATHs, which would be a `[PATH SUFFIX]`.",
            example: r#"(json-demux! "air.ppm" ["v" "volts"] "absent" payload)"#,
            given: &[r#"{"v":3.30,"air":{"ppm":412}}"#],
            emits: &["in.air.ppm|412", "in.volts|3.3"],
        },
    },
];

/// Checks the path that `select` picks, and says if it is sound.
fn check_path(arguments: &mut Arguments<'_, '_>, select: impl Fn(&[Expr]) -> &Expr) -> bool {
    arguments.require(&select, Expected::Text);
    let path = select(arguments.taken());
    let Some(Err(flaw)) = path.as_text().map(|text| JsonPath::parse(text.as_bytes())) else { return true };
    let problem = Diagnostic::error(path.span, format!("this is not a JSON path: {flaw}"));
    arguments.report(
        problem.help("a path is up to four object keys, and any positions in arrays, joined by dots"),
    );
    false
}

struct Demux {
    /// `:leaf`
    takes_leaf: bool,
}

impl Demux {
    /// What a field adds to the subject, if that is a literal.
    fn suffix<'e>(&self, field: &'e Expr) -> Option<&'e str> {
        match &field.form {
            Form::Vector(pair) => pair.last()?.as_text(),
            _ if self.takes_leaf => field.as_text()?.rsplit('.').next(),
            _ => field.as_text(),
        }
    }
}

fn check_demux(arguments: &mut Arguments<'_, '_>) -> (Kinds, Demux) {
    let takes_leaf = arguments.flag("leaf");
    if arguments.remaining() == 2 {
        let is_pair = |items: &[Node]| {
            items.len() == 2 && !items.iter().any(|item| matches!(item.kind, NodeKind::Vector(_)))
        };
        arguments.spread_vector_if(|items| !items.is_empty() && !is_pair(items));
    }
    for index in 0..arguments.remaining().max(2) - 1 {
        arguments.value("FIELD", Expected::Anything);
        match &arguments.latest().form {
            Form::Vector(pair) if pair.len() == 2 => {
                check_path(arguments, |taken| &taken[index].children()[0]);
                arguments.require(|taken| &taken[index].children()[1], Expected::Suffix);
            }
            Form::Vector(_) => {
                let problem =
                    Diagnostic::error(arguments.latest().span, "a field's vector must be `[PATH SUFFIX]`");
                arguments.report(
                    problem.help("write several fields one after another, or put all of them in one vector"),
                );
            }
            _ => {
                let suffix = if takes_leaf { Expected::Leaf } else { Expected::Suffix };
                if check_path(arguments, |taken| &taken[index]) && arguments.latest().as_text().is_some() {
                    arguments.require(|taken| &taken[index], suffix);
                }
            }
        }
    }
    arguments.value("DOCUMENT", Expected::Text);
    for index in 0..arguments.taken().len() - 1 {
        arguments.scalar_field(|taken| parts(&taken[index]).first().unwrap_or(&taken[index]));
    }
    (Kinds::NIL, Demux { takes_leaf })
}

fn declare_demux(arguments: &[Expr], demux: &Demux) -> Properties {
    let fields = &arguments[..arguments.len() - 1];
    let output = |field| Template::suffixed(demux.suffix(field).map_or(Template::Unknown, Template::literal));
    Properties { outputs: fields.iter().map(output).collect(), json_paths: literal_paths(fields), ..PURE }
}

fn literal_paths(fields: &[Expr]) -> Vec<String> {
    let paths = fields.iter().filter_map(|field| field.children().first().unwrap_or(field).as_text());
    paths.map(str::to_owned).collect()
}

/// The scalar at `path`, which is one of `kinds`. A time keeps the digits that it was written with.
fn get(
    lowering: &mut Lowering<'_>,
    path: Var,
    document: Var,
    (kinds, purpose): (Kinds, Purpose),
    nil: Label,
) -> Var {
    let known = match lowering.ir.constant_of(path) {
        Some(Constant::Bytes(text)) if str::from_utf8(text).is_ok() => JsonPath::parse(text).ok(),
        _ => None,
    };
    let value = match known {
        Some(path)
            if let Some(value) =
                lowering.payload_field(document, &path.text(), (kinds, purpose == Purpose::Time), nil) =>
        {
            return value;
        }
        Some(path) => {
            let read = match purpose {
                Purpose::Time if kinds.may_be(Kinds::TEXT) => &functions::JSON_GET_SPELT,
                Purpose::Number if kinds.may_be(Kinds::NUMBER) => &functions::JSON_GET_NUMBER,
                _ => &functions::JSON_GET,
            };
            let path = lowering.ir.prepared(Arc::new(path));
            lowering.ir.call(read, &[path, document])
        }
        None => lowering.ir.call(&functions::JSON_GET_COMPUTED, &[path, document]),
    };
    lowering.unless_null(value, nil);
    // The JSON that a timer kept may be from before an edit of the schema.
    match kinds - Kinds::NIL {
        Kinds::NUMBER => lowering.number(value),
        Kinds::TEXT => lowering.canonical_text(value),
        _ => value,
    }
}

/// A field's path, and its suffix if it has one.
fn parts(field: &Expr) -> &[Expr] {
    if let Form::Vector(pair) = &field.form { pair } else { std::slice::from_ref(field) }
}

fn lower_demux(lowering: &mut Lowering<'_>, call: &Call, demux: &Demux, nil: Label) -> Var {
    let (document, fields) = call.arguments.split_last().expect("checked to have a document");
    let mut texts: Vec<_> = fields.iter().map(|field| lowering.values(parts(field))).collect();
    let document = lowering.texts(std::slice::from_ref(document))[0];
    texts.iter_mut().flatten().for_each(|value| *value = lowering.text(*value));
    for (field, texts) in fields.iter().zip(texts) {
        let next = lowering.ir.label();
        let value = get(lowering, texts[0], document, (Kinds::SCALAR, Purpose::Any), next);
        let destination = match demux.suffix(field) {
            Some(suffix) => Destination::Suffixed(suffix),
            None => {
                let suffix = match texts[..] {
                    [path] if demux.takes_leaf => lowering.ir.call(&functions::JSON_LEAF, &[path]),
                    _ => texts[texts.len() - 1],
                };
                let subject = lowering.ir.get(Field::Subject);
                Destination::Computed(lowering.append_token(subject, suffix))
            }
        };
        lowering.emit(destination, value, None);
        lowering.ir.continue_at(next);
    }
    lowering.nil(nil)
}
