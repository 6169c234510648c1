//! Checks a program and lowers it to IR, in one pass.
//!
//! The compiler carries an [`Env`]: for every name, its type and the IR variables that hold it just
//! now. A write makes a new `Env` and emits nothing. Where paths meet, their `Env`s are merged, and
//! that is where a field gets the type that all its writes meet at. So a record is never a map: its
//! known fields are variables, and only undeclared keys are in a structure at run time.

mod control;
mod expressions;
mod model;
mod names;
mod notes;
mod record;
mod state;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jackfield_jit::ir::{self, Builder, Label, Var};
use jackfield_limits::{MAX_FUNCTION_SIZE, MAX_LOWERING_DEPTH, MAX_PREPARED_BYTES};
use jackfield_runtime_abi::abi::{self, Effect};
use jackfield_smeltr_library::builtins::Regex;
use jackfield_smeltr_library::parse::{Plan, Tables};
use jackfield_smeltr_library::record::Policy;
use jackfield_smeltr_library::values::Constant;

use self::control::flow::Frame;
pub use self::expressions::builtins::takes_first;
use self::model::types;
use self::model::value::Val;
use self::names::Env;
use self::names::scope::{LocalSlots, Scope};
pub use self::names::spelling;
pub use self::record::input::Input;
pub use self::record::output::{Output, Port, Yielded};
pub use self::record::parsers::plan_problem;
use self::state::State;
pub use self::state::declarations::state_slots;
pub use self::state::publish::SubjectParts;
pub use self::state::{Owner, Surroundings};
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::Program;

/// What was slow to make at load. A loop or a function is lowered more than once, and so is a program.
#[derive(Default)]
pub struct Prepared {
    patterns: HashMap<Span, Arc<Regex>>,
    /// By call, and the type at its target. Each comes with its warnings.
    plans: HashMap<(Span, String), (Arc<Plan>, Vec<Diagnostic>)>,
}

impl Prepared {
    pub fn memory_usage(&self) -> usize {
        let patterns = self.patterns.values().map(|regex| regex.memory_usage());
        patterns.chain(self.plans.values().map(|(plan, _)| plan.memory_usage())).sum()
    }
}

/// The text of errors after which no more are looked for. An error may spell out a type of any size.
const MOST_ERROR_BYTES: usize = 16 << 20;
/// Names that are compared with misspelt ones, in all. Later errors suggest none.
const MOST_NAMES_COMPARED: usize = 200_000;

struct Compiler<'a> {
    ir: &'a mut Builder,
    tables: &'a Tables,
    notes: &'a crate::diagnostics::Notes,
    prepared: &'a mut Prepared,
    problems: Vec<Diagnostic>,
    env: Env<'a>,
    scope: Scope,
    local_slots: LocalSlots,
    /// The enclosing statements that a jump can leave, innermost last.
    frames: Vec<Frame<'a>>,
    /// How many `if`s, loops, `switch`es and `try`s enclose this point.
    depth: u32,
    /// The name being written, for the message of a failed conversion.
    destination: Option<String>,
    /// The innermost statement being lowered, or else the program.
    statement: Span,
    sites: Vec<Span>,
    /// Under JSON input, what `_raw` reads as.
    raw_text: Option<Val<'a>>,
    input_rest: Option<record::input_rest::InputRest>,
    /// Where a dropped record goes.
    on_drop: Label,
    /// Where a finished record goes: on to the next item if it was unrolled, and else to the end.
    next_record: Label,
    /// Those two, as they were before each `unroll`.
    outer_drops: Vec<(Label, Label)>,
    output: Output,
    state: State<'a>,
    /// Errors in functions that count only if nothing calls them, by the function's body.
    unless_called: HashMap<Span, Vec<Diagnostic>>,
    /// The sizes of the types of all the pieces lowered so far.
    work: usize,
    /// The variables made so far for points where paths meet.
    meeting_variables: usize,
    /// The moves into the heads of the loops being lowered, which are emitted only after their bodies.
    pending_moves: usize,
    /// The memory of the patterns, constants and blank fields so far, which no instruction accounts for.
    constant_bytes: usize,
    /// The addresses of the patterns and plans that are counted in that.
    counted: HashSet<usize>,
    /// A function's literals are lowered at each call.
    literals: HashMap<Span, Var>,
    /// The variables that hold arrays which were made at load.
    constant_arrays: HashMap<Var, Constant>,
    /// By scalar type, the constant that a null of it holds.
    blanks: Vec<(ir::Type, Var)>,
    error_bytes: usize,
    names_compared: usize,
    /// Expressions and statements being lowered.
    nesting: usize,
    has_given_up: bool,
    /// After it, a name that looks unknown may be bound by what could not be read.
    first_syntax_error: Option<Span>,
    yes: Var,
    no: Var,
    null: Var,
}

/// Writes `program`'s code at the builder's position. The code is good only if no problem is an error.
pub fn compile(
    program: &Program,
    ir: &mut Builder,
    input: Input,
    output: Output,
    policy: &Arc<Policy>,
    surroundings: Surroundings<'_>,
) -> (Yielded, Vec<Diagnostic>) {
    let (yes, no, null, on_drop, next_record) =
        (ir.bool(true), ir.bool(false), ir.null(), ir.label(), ir.label());
    let outbox = ir.copy_as(ir::Type::Any, null);
    let mut compiler = Compiler {
        ir,
        tables: &program.tables,
        notes: &program.notes,
        prepared: &mut program.prepared.lock(),
        problems: Vec::new(),
        env: Env { slots: Default::default(), may_have_raised: false },
        scope: Scope::default(),
        local_slots: LocalSlots::new(),
        frames: Vec::new(),
        depth: 0,
        destination: None,
        statement: program.tree.span,
        sites: Vec::new(),
        raw_text: None,
        input_rest: None,
        on_drop,
        next_record,
        outer_drops: Vec::new(),
        output,
        state: State::new(surroundings, outbox),
        unless_called: HashMap::new(),
        work: 0,
        meeting_variables: 0,
        pending_moves: 0,
        constant_bytes: 0,
        counted: HashSet::new(),
        literals: HashMap::new(),
        constant_arrays: HashMap::new(),
        blanks: Vec::new(),
        error_bytes: 0,
        names_compared: 0,
        nesting: 0,
        has_given_up: false,
        first_syntax_error: program.first_syntax_error,
        yes,
        no,
        null,
    };
    let yielded = compiler.program(&program.tree, input, output, policy);
    // The last piece may be the one that went over the limit.
    compiler.piece(program.tree.span.after(), |_| Val::Null);
    // Loops and functions are lowered more than once, and say the same each time.
    let Compiler { mut problems, unless_called, sites, .. } = compiler;
    let mut seen = HashSet::new();
    problems.extend(unless_called.into_values().flatten());
    problems.retain(|problem| seen.insert((problem.span, problem.message.clone())));
    (Yielded { sites, ..yielded }, problems)
}

impl<'a> Compiler<'a> {
    /// Reports `problem`, and gives the value of whatever had it.
    fn refuse(&mut self, problem: Diagnostic) -> Val<'a> {
        // Past a limit, values are no longer what the program would make them.
        if !self.has_given_up && !self.is_too_large() {
            self.error_bytes += problem.message.len();
            self.has_given_up = self.error_bytes > MOST_ERROR_BYTES;
            problem.report(&mut self.problems);
        }
        Val::Invalid
    }

    /// The `names` to look among for one that was misspelt, unless too many have been looked at already.
    fn candidates(&mut self, names: impl FnOnce(&Self) -> Vec<String>) -> Vec<String> {
        let names = if self.names_compared < MOST_NAMES_COMPARED { names(self) } else { Vec::new() };
        self.names_compared += names.len();
        names
    }

    /// Reports `problem`, and lowers nothing more.
    fn give_up(&mut self, problem: Diagnostic) -> Val<'a> {
        if !std::mem::replace(&mut self.has_given_up, true) {
            problem.report(&mut self.problems);
        }
        Val::Invalid
    }

    /// Lowers one more piece of the program, if there is room. Inlining can make a short program enormous.
    fn piece(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Val<'a>) -> Val<'a> {
        let excess = match () {
            () if self.has_given_up => return Val::Invalid,
            () if self.takes_too_much_memory() => {
                let message =
                    format!("by here the program takes over {} MiB to load", MAX_PREPARED_BYTES >> 20);
                let fix = "use fewer large patterns, or split the program";
                return self.give_up(Diagnostic::error(span, message).help(fix));
            }
            () if self.is_too_large() => format!("needs over {MAX_FUNCTION_SIZE} instructions"),
            () if self.nesting > MAX_LOWERING_DEPTH => format!("nests over {MAX_LOWERING_DEPTH} levels deep"),
            () => {
                self.nesting += 1;
                let value = lower(self);
                self.nesting -= 1;
                // A type can double with each statement, and all that is done with it takes as long as it is big.
                self.work += types::size(&value.ty());
                return value;
            }
        };
        let problem = Diagnostic::error(span, format!("by here the program {excess}"));
        self.give_up(
            problem
                .help("each call is inlined: call large functions from fewer places, or split the program"),
        )
    }

    fn is_too_large(&self) -> bool {
        self.work.max(self.ir.size() + self.pending_moves) > MAX_FUNCTION_SIZE || self.takes_too_much_memory()
    }

    fn takes_too_much_memory(&self) -> bool {
        self.constant_bytes > MAX_PREPARED_BYTES
    }

    /// Counts the `bytes` of something in [`Prepared`] at its first use, though an earlier lowering may have made it.
    fn count_prepared<T>(&mut self, prepared: &Arc<T>, bytes: usize) {
        if self.counted.insert(Arc::as_ptr(prepared).addr()) {
            self.constant_bytes += bytes;
        }
    }

    fn text(&mut self, text: &str) -> Var {
        self.constant_bytes += text.len();
        self.ir.str(text)
    }

    /// Reports a name that is not bound.
    fn refuse_unknown(&mut self, problem: Diagnostic) -> Val<'a> {
        if self
            .first_syntax_error
            .is_some_and(|first| first.file != problem.span.file || first < problem.span)
        {
            Val::Invalid
        } else {
            self.refuse(problem)
        }
    }

    /// Calls a library function for its result.
    fn call(&mut self, function: &'static abi::Function, arguments: &[Var]) -> Var {
        let result = self.ir.call(function, arguments);
        if function.effect() == Effect::Impure {
            self.note_possible_exception();
            self.place_exceptions();
        }
        result
    }
}
