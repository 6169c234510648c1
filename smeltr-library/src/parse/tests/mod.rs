//! Runs plans as compiled code does. Arguments are written as JSON, and results are read as JSON.

mod delimited;
mod grok;
mod json;
mod lookup;

use jackfield_runtime_abi::StandaloneContext;
use jackfield_runtime_abi::exception::Kind;
use jackfield_runtime_abi::state::Block;

use super::*;
use crate::testing::{object_type, raised, shown};
use crate::types::Type;

fn literal(json: &serde_json::Value) -> Literal {
    use serde_json::Value::*;
    let value = match json {
        Null => LiteralValue::Null,
        Bool(flag) => LiteralValue::Bool(*flag),
        Number(number) => LiteralValue::Int(number.as_i64().unwrap()),
        String(text) => LiteralValue::Str(text.clone()),
        Array(items) => LiteralValue::Array(items.iter().map(literal).collect()),
        Object(entries) => {
            LiteralValue::Object(entries.iter().map(|(k, v)| (k.clone(), 0, literal(v))).collect())
        }
    };
    Literal { place: 0, value }
}

fn open(fields: &[(&str, Type)]) -> ObjectType {
    object_type(fields, true)
}

/// `call` is a parser's name, and then its literals with commas between.
fn planned_with(call: &str, declared: &ObjectType, tables: &Tables) -> Result<Plan, String> {
    planned_with_warnings(call, declared, tables).map(|(plan, _)| plan)
}

fn planned_with_warnings(
    call: &str,
    declared: &ObjectType,
    tables: &Tables,
) -> Result<(Plan, Vec<PlanError>), String> {
    let (name, arguments) = call.split_once(' ').unwrap_or((call, ""));
    let arguments: Vec<serde_json::Value> = serde_json::from_str(&format!("[{arguments}]")).unwrap();
    let literals: Vec<_> = arguments.iter().map(literal).collect();
    plan(name, 0, &literals, declared, tables).map_err(|errors| {
        assert!(!errors.is_empty());
        errors.into_iter().map(|error| error.message).collect::<Vec<_>>().join("\n")
    })
}

fn planned(call: &str, declared: &ObjectType) -> Plan {
    planned_with(call, declared, &Tables::default()).unwrap()
}

fn run_on(plan: &Plan, text: Value<'_>) -> (String, Vec<Kind>) {
    run_in(&mut StandaloneContext::default(), plan, text)
}

fn run_in(standalone: &mut StandaloneContext, plan: &Plan, text: Value<'_>) -> (String, Vec<Kind>) {
    let cx = &mut standalone.context(Block::default());
    let leaves = parse(cx, plan, text).unwrap();
    assert_eq!(leaves.items().len(), plan.result().leaf_count());
    let packed = crate::values::pack(cx, plan.result(), leaves).unwrap();
    (shown(cx, packed).to_owned(), raised(cx))
}

fn run(plan: &Plan, text: &str) -> (String, Vec<Kind>) {
    run_on(plan, Value::str(text))
}

/// Each case is a text, the record that it gives, and the exceptions.
#[track_caller]
fn check(plan: &Plan, cases: &[(&str, &str, &[Kind])]) {
    for &(text, record, kinds) in cases {
        let (given, raised) = run(plan, text);
        assert_eq!((&*given, &*raised), (record, kinds), "on {text}");
    }
}

#[test]
fn every_mistake_in_a_call_is_reported() {
    for (call, message) in [
        ("json 1", "the options must be an object"),
        ("json {}, {}", "there are too many arguments"),
        ("csv", "an argument is missing"),
        ("csv []", "the headers must be an array of at least one string"),
        ("csv [1]", "a header that is not null must be a string"),
        (
            r#"cef {"split": true, "splitDots": 1}"#,
            "there is no option `split`\n`splitDots` must be `true` or `false`",
        ),
        (r#"kv {"pairSep": ", "}"#, "`pairSep` must be a string of one character"),
        (r#"kv {"pairSep": "="}"#, "`pairSep` and `kvSep` must be different characters"),
        (r#"json {"formats": {"n": "%Y"}}"#, "`n` is not a declared `datetime` field"),
        (r#"grok ["%{NOPE}"]"#, "there is no pattern named `NOPE`"),
        (r#"grok ["%{INT:n:int}"]"#, "`%{INT:n:int}` cannot give its field a type"),
        (r#"grok ["%{INT"]"#, "a `%{` is never closed"),
        (r#"grok ["(a"]"#, "the pattern is not valid: unclosed group"),
        (r#"grok ["%{A}"], {"patterns": {"A": "x%{A}"}}"#, "patterns nest more than 32 deep"),
        (r#"lookup "t", {"fields": {"a": "a"}}"#, "there is no table named `t`"),
    ] {
        let refusal = planned_with(call, &open(&[("n", Type::Int)]), &Tables::default()).err();
        assert_eq!(refusal.as_deref(), Some(message), "{call}");
    }
}

#[test]
fn null_text_gives_null_and_raises_nothing() {
    for call in ["json", "kv", "cef", r#"csv ["a"]"#, r#"grok ["a"]"#] {
        assert_eq!(run_on(&planned(call, &open(&[("a", Type::Int)])), Value::NULL), ("null".into(), vec![]));
    }
}
