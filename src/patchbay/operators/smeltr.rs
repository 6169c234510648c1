//! Smeltr inside rules. The program is lowered into the rule's own function.

use std::sync::Arc;

use jackfield_jit::ir::{Builder, Label, Var};
use jackfield_runtime_abi::subject;
use jackfield_smeltr_library::record::{Answer, Answers, Charset, Policy};
use jackfield_smeltr_library::types::Type;

use super::{AnyOperator, Manual, Operator};
use crate::diagnostics::Diagnostic;
use crate::patchbay::check::{Arguments, Expected};
use crate::patchbay::kinds::Kinds;
use crate::patchbay::lower::{Destination, Lowering};
use crate::patchbay::properties::{Properties, READS_CONTEXT, State};
use crate::patchbay::syntax::Node;
use crate::patchbay::template::Template;
use crate::patchbay::tree::{Call, Expr};
use crate::program::{Extern, Layout};
use crate::smeltr::{Format, Input, Output, Owner, Port, Program, SubjectParts, Surroundings, Yielded};

pub const OPERATORS: &[&dyn AnyOperator] = &[
    &Operator {
        name: "smeltr",
        aliases: &[],
        usage: "(smeltr OPTIONS... CODE [TEXT])",
        check: |arguments| {
            let options = options(arguments);
            let (ty, code) = program(arguments, options, |ir| Output::Yield { nil: ir.label() }).unzip();
            let kinds = match ty.flatten() {
                Some(Type::Int) => Kinds::NUMBER | Kinds::LONG_INTEGER,
                Some(Type::Float) => Kinds::NUMBER,
                Some(Type::Bool) => Kinds::BOOLEAN,
                Some(Type::Variant) => Kinds::SCALAR,
                Some(Type::Null) => Kinds::NONE,
                Some(_) => Kinds::TEXT,
                None => Kinds::ANY,
            };
            (kinds | Kinds::NIL, code)
        },
        declare: |_, code| declare(code, None),
        lower: |lowering, call, code, nil| {
            let text = text_argument(lowering, call, 0);
            let value = lower_program(lowering, call, code, text, Output::Yield { nil });
            lowering.unless_null(value, nil)
        },
        manual: Manual {
            text: "Runs a [Smeltr](smeltr.md#in-rules) program on TEXT, by default the payload. Gives the program's \
                   last, unterminated expression, or without one the record as JSON. A dropped record gives nil.",
            example: r#"(-> payload (smeltr "bid: f64; ask: f64; ask - bid") (publish! "spread"))"#,
            given: &[r#"{"bid":99.5,"ask":100}"#],
            emits: &["spread|0.5"],
        },
    },
    &Operator {
        name: "smeltr!",
        aliases: &[],
        usage: "(smeltr! SUBJECT OPTIONS... CODE [TEXT])",
        check: |arguments| {
            let options = options(arguments);
            arguments.value("SUBJECT", Expected::Subject);
            let output =
                |ir: &mut Builder| Output::Publish { subject: ir.bytes("any"), follows_to: true, port: None };
            (Kinds::NIL, program(arguments, options, output).map(|(_, code)| code))
        },
        declare: |arguments, code| declare(code, Some(&arguments[0])),
        lower: lower_publishing,
        manual: Manual {
            text: "Runs a [Smeltr](smeltr.md#in-rules) program on TEXT, by default the payload, and publishes each \
                   record as JSON: to its `__to` if the program set one, and otherwise to SUBJECT. A dot in a value that \
                   is put into `__to` starts another token. Gives nil.",
            example: r#"(smeltr! "parsed" :input "text" "$ = kv(_raw);")"#,
            given: &["door=7 state=open"],
            emits: &[r#"parsed|{"door":"7","state":"open"}"#],
        },
    },
];

/// A Smeltr program in a rule, with its options.
struct Embedded {
    program: Arc<Program>,
    format: Format,
    charset: Charset,
    policy: Policy,
    externs: Vec<Arc<Extern>>,
    /// Where its `publish` calls send to.
    subjects: Vec<Template>,
}

fn options(arguments: &mut Arguments<'_, '_>) -> (Format, Charset, Policy) {
    let mut setting = |keyword: &str, wanted: &str, read: &mut dyn FnMut(&str) -> bool| {
        let node = arguments.setting(keyword)?;
        if !node.is_invalid() && !node.as_text().is_some_and(read) {
            arguments.report(
                Diagnostic::error(node.span, format!("this is no value for `:{keyword}`"))
                    .help(format!("write {wanted}")),
            );
        }
        Some(node.span)
    };
    let (mut format, mut charset, mut policy) = (Format::default(), Charset::default(), Policy::default());
    setting("input", "\"json\", \"text\" or \"bytes\"", &mut |text| {
        Format::named(text).map(|named| format = named).is_some()
    });
    setting("encoding", "a WHATWG label such as \"utf-8\" or \"latin1\", or \"auto\"", &mut |text| {
        Charset::named(text).map(|named| charset = named).is_some()
    });
    let dead_letter =
        setting("dead-letter", "a subject in quotes, with no spaces or wildcards", &mut |text| {
            subject::flaw(policy.dead_letter.insert(text.to_owned()).as_bytes()).is_none()
        });
    let exceptions = arguments.setting("exceptions");
    match exceptions.map(answers).transpose() {
        Ok(answers) => policy.answers = answers.unwrap_or_default(),
        Err(problem) => arguments.report(problem),
    }
    match (exceptions, dead_letter, policy.answers.delivers_any()) {
        (Some(node), None, true) => arguments.report(
            Diagnostic::error(node.span, "`deliver` has nowhere to send to")
                .help("add `:dead-letter \"SUBJECT\"`"),
        ),
        (None, Some(span), _) => arguments.report(
            Diagnostic::warning(span, "nothing is sent to this subject")
                .help("add `:exceptions \"deliver\"`"),
        ),
        _ => {}
    }
    (format, charset, policy)
}

/// One answer, or a vector of kinds or categories that are each followed by theirs.
fn answers(node: &Node) -> Result<Answers, Diagnostic> {
    let word = |node: &Node| {
        node.as_text().or(node.as_keyword()).or(node.as_symbol()).unwrap_or_default().to_owned()
    };
    let answer = |node: &Node| {
        let unknown = || Diagnostic::error(node.span, format!("`{node}` is no answer to an exception"));
        Answer::named(&word(node)).ok_or_else(|| unknown().suggest_or_list(&word(node), &Answer::NAMES))
    };
    let Some(items) = node.as_sequence() else { return answer(node).map(Answers::all) };
    let mut answers = Answers::default();
    for pair in items.chunks(2) {
        let error = |message: String| Diagnostic::error(pair[0].span, message);
        let unpaired = || {
            error(format!("`{}` has no answer", pair[0]))
                .help("write pairs, as in `[\"parse\" \"drop\" \"Overflow\" \"tag\"]`")
        };
        match answers.set(&word(&pair[0]), answer(pair.get(1).ok_or_else(unpaired)?)?) {
            Some(Ok(())) => {}
            Some(Err(why)) => return Err(error(why).help("answer it with `drop`, `deliver` or `block`")),
            None => {
                let unknown = error(format!("`{}` is no kind or category of exception", pair[0]));
                return Err(unknown.suggest_or_list(&word(&pair[0]), &Answers::targets()));
            }
        }
    }
    Ok(answers)
}

/// Takes CODE and TEXT, and checks the program. Gives it, after the type of its value unless it has errors.
fn program(
    arguments: &mut Arguments<'_, '_>,
    (format, charset, policy): (Format, Charset, Policy),
    output: fn(&mut Builder) -> Output,
) -> Option<(Option<Type>, Embedded)> {
    let program = arguments.program("CODE");
    arguments.optional(Expected::Text);
    let (program, mut scratch, mut problems) = (program?, Builder::new("a check"), Vec::new());
    let (input, output) = (format.input(scratch.bytes(""), charset), output(&mut scratch));
    let mut layout = Layout::default();
    layout.claim_named(&program.state_slots());
    let externs = arguments.externs();
    let surroundings = Surroundings { slots: &layout.slots, externs: &externs, ..Surroundings::default() };
    let compiled_before = program.pattern_bytes();
    let Yielded { ty, subjects, .. } =
        program.lower(&mut scratch, input, output, &Arc::default(), surroundings, &mut problems);
    arguments.count_program(&program, scratch.size());
    scratch.finish().foreign_calls().for_each(|callee| arguments.note_use_of_extern(callee.name()));
    arguments.count_patterns(program.pattern_bytes().saturating_sub(compiled_before));
    let subjects = subjects.into_iter().map(template_of).collect();
    let is_sound = !problems.iter().any(Diagnostic::is_error);
    problems.into_iter().for_each(|problem| arguments.report(problem));
    let policy = Policy { pipeline: program.name.clone(), is_binary: format == Format::Bytes, ..policy };
    Some((is_sound.then_some(ty), Embedded { program, format, charset, policy, externs, subjects }))
}

fn template_of(parts: SubjectParts) -> Template {
    Template::joined(
        parts.iter().map(|part| part.as_deref().map_or(Template::Unknown, Template::literal)),
        "",
    )
}

/// `subject` is where the records go, if the call publishes them.
fn declare(code: &Option<Embedded>, subject: Option<&Expr>) -> Properties {
    let code = code.as_ref();
    let dead_letter = code.and_then(|code| code.policy.dead_letter.as_deref()).map(Template::literal);
    let published = code.into_iter().flat_map(|code| code.subjects.iter().cloned());
    let has_state = code.is_some_and(|code| !code.program.state_slots().is_empty());
    Properties {
        state: if has_state { State::Own } else { State::None },
        outputs: subject.map(Expr::template).into_iter().chain(dead_letter).chain(published).collect(),
        json_paths: code.map(|code| code.program.declared_numbers()).unwrap_or_default(),
        programs: code.map(|code| code.program.files.clone()).unwrap_or_default(),
        ..READS_CONTEXT
    }
}

/// The argument at `position` as text, or the payload if there is none.
fn text_argument(lowering: &mut Lowering<'_>, call: &Call, position: usize) -> Var {
    lowering.texts(&call.arguments[position..]).pop().unwrap_or_else(|| lowering.payload())
}

fn lower_publishing(lowering: &mut Lowering<'_>, call: &Call, code: &Option<Embedded>, nil: Label) -> Var {
    let destination = lowering.destination(&call.arguments[0], None);
    let text = text_argument(lowering, call, 1);
    // Making the subject can wait until it is needed, unless that could fail.
    let can_wait = matches!(destination, Destination::Derived(subject) if subject.kinds == Kinds::TEXT);
    let subject_code = can_wait.then(|| [(); 2].map(|()| lowering.ir.label()));
    let subject = if let Some([make_subject, resume]) = subject_code {
        let here = lowering.ir.enter(make_subject);
        let subject = lowering.subject_of(destination);
        lowering.ir.jump(resume);
        lowering.ir.enter(here);
        subject
    } else {
        lowering.subject_of(destination)
    };
    let has_port = call.arguments[0].depends_on_subject_alone();
    let port = has_port.then(|| Port { number: lowering.new_port(), subject_code });
    lower_program(lowering, call, code, text, Output::Publish { subject, follows_to: true, port });
    lowering.nil(nil)
}

fn lower_program(
    lowering: &mut Lowering<'_>,
    call: &Call,
    code: &Option<Embedded>,
    text: Var,
    output: Output,
) -> Var {
    let Embedded { program, format, charset, policy, externs, .. } =
        code.as_ref().expect("checked to have a program");
    let mut policy = Policy { route: Some(lowering.route().to_owned()), ..policy.clone() };
    let input = match lowering.document_behind(text) {
        Some((binary, payload)) if (*format, *charset) == (Format::Json, Charset::default()) => {
            policy.format = Some(binary.clone());
            Input::Document { payload, format: lowering.ir.prepared(Arc::new(binary)) }
        }
        _ => format.input(text, *charset),
    };
    let slots = &lowering.named_state(call, &program.state_slots());
    let owner = if lowering.has_key() { Owner::KeyedRule } else { Owner::Rule };
    let (step_line, first_site) = (lowering.step_line(), lowering.next_exception_site());
    let surroundings = Surroundings { slots, owner, externs, step_line, first_site };
    // The check has reported all that this finds.
    let yielded =
        program.lower(&mut lowering.ir, input, output, &Arc::new(policy), surroundings, &mut Vec::new());
    lowering.add_sites(yielded.sites);
    yielded.value
}
