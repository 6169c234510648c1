//! A pipeline keeps each stage to a block that is large enough, and to its own message.

use std::cell::Cell;

use jackfield_runtime_abi::state::Block;
use jackfield_runtime_abi::{
    Arena, Fault, Field, Host, Now, Payload, Progress, Publication, ReusableContext, Schedule, Series,
    Source, Status, TimeRange, functions,
};

use super::{BACKENDS, build};
use crate::ir::{Pipeline, Primitive, Stage, Type, Verified};
use crate::{Failure, PipelineCode};

struct Silent;

impl Host for Silent {
    fn publish(&mut self, _: Option<usize>, _: &[u8], _: Payload<'_>) -> Result<(), Fault> {
        Ok(())
    }

    fn schedule(&mut self, _: usize, _: Schedule) -> Result<(), Fault> {
        Ok(())
    }

    fn print(&mut self, _: &[u8], _: &[u8]) {}
}

/// Adds the length of the payload to a word.
fn adding_to(word: u32) -> Verified {
    let function = build(|ir| {
        let (payload, before) = (ir.get(Field::Payload), ir.load(Type::Int, word));
        let length = ir.length(payload);
        let after = ir.binary(Primitive::IntAdd, before, length);
        ir.store(word, after);
    });
    Verified::optimised(function).unwrap()
}

fn stage(function: &Verified) -> Stage<'_> {
    Stage { function, has_state: true, has_heap: false, is_timed: false }
}

fn run(code: &PipelineCode, blocks: &[&[Block<'_>]]) -> (Result<(), Failure>, Progress) {
    let (mut context, arena, host) = (ReusableContext::default(), &mut Arena::default(), &mut Silent);
    let messages = &[&b"1"[..], b"22", b"4444"].map(|payload| Publication::plain(b"in", payload));
    let series = Series { messages, blocks, times_in_order: TimeRange::EMPTY, most_steps: 1000, arena, host };
    code.run(&mut context.for_batch(&Source::CLIENT, Now::default()), series)
}

#[test]
fn each_stage_takes_its_own_block_and_one_that_is_missing_or_too_small_is_a_fault() {
    let functions = [adding_to(0), adding_to(1)];
    let pipeline = Pipeline::new("test".into(), &functions.each_ref().map(stage));
    for code in BACKENDS.map(|backend| PipelineCode::new(&pipeline, backend).unwrap()) {
        let words = vec![Cell::new(0); 4];
        let [a, b, both, none] =
            [0..1, 1..2, 2..4, 0..0].map(|range| Block { words: &words[range], objects: &[] });
        let (outcome, progress) = run(&code, &[&[a, b, a], &[both; 3]]);
        assert!(outcome.is_ok() && progress.is_between_messages);
        assert_eq!(words, [5, 2, 0, 7].map(Cell::new));

        for (blocks, stop) in [
            (&[&[a, none, a][..], &[both; 3]][..], (0, 1)),
            (&[&[a; 3], &[both, both, b]], (2, 1)),
            (&[&[a; 2], &[both; 3]], (1, 1)),
            (&[&[a; 3]], (0, 1)),
        ] {
            let (outcome, Progress { position, .. }) = run(&code, blocks);
            assert_eq!(outcome.unwrap_err().fault.status(), Status::BadSlot);
            assert_eq!((position.message(), position.rule()), stop);
        }
    }
}

#[test]
#[should_panic = "is_sound"]
fn a_stage_cannot_move_to_the_next_message() {
    let function = build(|ir| {
        let words = ir.int(0);
        ir.call(&functions::NEXT_MESSAGE, &[words]);
    });
    Pipeline::new("test".into(), &[stage(&Verified::new(function).unwrap())]);
}
