//! One function made of several rules, which loops over a [series](jackfield_runtime_abi::Series) of messages.

use jackfield_limits::PIPELINE_RULES;
use jackfield_runtime_abi::functions::{NEXT_MESSAGE, RECOUNT_STATE, TAKE_BLOCK};
use jackfield_runtime_abi::{Entry, Field, Position, abi};

use super::{Builder, Function, Instruction, Label, Operation, Primitive, Var, Verified};

/// One rule of a pipeline. Its key is the subject.
#[derive(Clone, Copy)]
pub struct Stage<'f> {
    pub function: &'f Verified,
    /// Whether it takes a block from the series.
    pub has_state: bool,
    /// Whether the host must count the memory of that block after the rule has changed its objects.
    pub has_heap: bool,
    /// Whether it is entered for its time. The loop ends there unless the rule goes on to its body.
    pub is_timed: bool,
}

/// Gives each message to each stage in turn. A failure ends the loop, at the site that its own stage gave it.
///
/// A stage finds the context as the one before left it. So a rule that returns must have ended its transaction, and
/// removed any handler of faults.
pub struct Pipeline(pub(crate) Verified);

impl Pipeline {
    /// Panics if there are too many stages, or one uses state and has none, or is itself a part of a pipeline.
    pub fn new(name: String, stages: &[Stage<'_>]) -> Self {
        assert!(stages.len() <= PIPELINE_RULES && stages.iter().all(Stage::is_sound));
        let mut ir = Builder::new(name);
        let (next_message, end) = (ir.label(), ir.label());
        let clocks = [Field::SteadyMs, Field::WallMs].map(|field| (field, ir.get(field)));
        // From the last rule of one message to the first of the next.
        let step = Position::MESSAGE_STEP - (stages.len() as i64 - 1);
        let [before_the_first, step] = [-step, step].map(|value| ir.int(value));
        ir.set(Field::Position, before_the_first);
        ir.continue_at(next_message);
        let first_with_state = stages.iter().find(|stage| stage.has_state);
        let words = ir.int(first_with_state.map_or(0, |stage| stage.function.state_words()) as i64);
        go_on_with(&mut ir, &NEXT_MESSAGE, &[words], end);
        ir.add_to(Field::Position, step);
        for (number, stage) in stages.iter().enumerate() {
            if number > 0 {
                let [one, zero] = [1, 0].map(|value| ir.int(value));
                ir.add_to(Field::Position, one);
                ir.set(Field::SearchNanos, zero);
            }
            let list = stages[..number].iter().filter(|earlier| earlier.has_state).count();
            if stage.has_state && list > 0 {
                let arguments = [list, stage.function.state_words()].map(|value| ir.int(value as i64));
                go_on_with(&mut ir, &TAKE_BLOCK, &arguments, end);
            }
            stage.add_to(&mut ir, number, clocks, end);
        }
        ir.jump(next_message);

        let function = Function { is_pipeline: true, ..ir.finish() };
        Self(Verified::optimised(function).expect("each stage was verified, and keeps to its variables"))
    }
}

fn go_on_with(ir: &mut Builder, step: &'static abi::Function, arguments: &[Var], end: Label) {
    let has_next = ir.call(step, arguments);
    ir.jump_unless(has_next, end);
    ir.reload_state();
}

impl Stage<'_> {
    fn is_sound(&self) -> bool {
        let moves_on = |callee: &abi::Function| {
            [&NEXT_MESSAGE, &TAKE_BLOCK].iter().any(|&step| std::ptr::eq(step, callee))
        };
        (self.has_state || self.function.state_words() == 0) && !self.function.calls().any(moves_on)
    }

    /// `clocks` have the server's time, which a timed rule replaces with its own.
    fn add_to(&self, ir: &mut Builder, number: usize, clocks: [(Field, Var); 2], end: Label) {
        let entry = ir.int(if self.is_timed { Entry::Time } else { Entry::Message }.code());
        if self.is_timed {
            ir.set(Field::Timer, entry);
        }
        let unparsed = ir.float(f64::NAN);
        ir.inline(self.function, |label, Instruction { operation, operands, .. }| match operation {
            // Knowing its entry leaves out the code of a rule's timers.
            Operation::Get(Field::Timer) if label == Label::ENTRY || !self.is_timed => {
                (*operation, *operands) = (Operation::Copy, vec![entry]);
            }
            Operation::Get(Field::PayloadNumber) if label == Label::ENTRY && number == 0 => {
                (*operation, *operands) = (Operation::Copy, vec![unparsed]);
            }
            Operation::Get(field @ Field::Key) => *field = Field::Subject,
            Operation::Add(Field::Suppressed(rule)) => *rule = number as u8,
            _ => {}
        });
        if self.is_timed {
            let entry = ir.get(Field::Timer);
            let has_stopped = ir.with_int(Primitive::IntNe, entry, Entry::MESSAGE_CODE);
            ir.jump_if(has_stopped, end);
            clocks.into_iter().for_each(|(field, time)| ir.set(field, time));
        }
        if self.has_heap {
            let (has_lent_objects, done) = (ir.get(Field::HasLentObjects), ir.label());
            ir.jump_unless(has_lent_objects, done);
            ir.perform(&RECOUNT_STATE, &[]);
            ir.continue_at(done);
        }
    }
}
