//! Where each variable's value is kept while a function is translated.
//!
//! Cranelift's time and memory grow with its variables times its blocks. So a value that stays within one block
//! gets no variable, and in a large function the others are kept on the stack. A call ends one of Cranelift's blocks.

use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value};
use cranelift_frontend::{FunctionBuilder, Variable};
use jackfield_limits::LARGE_FUNCTION_SIZE;

use crate::ir::liveness::Liveness;
use crate::ir::{Operation, Type, Var, Verified};

/// A value's words. A one-word value has its word twice.
pub(super) type Pair = [Value; 2];

/// This crate's tests make small functions, and some of them must count as large.
const LARGE_FUNCTION: usize = if cfg!(test) { 600 } else { LARGE_FUNCTION_SIZE };
const PAIR_BYTES: i32 = 16;

#[derive(Clone, Copy)]
enum Location {
    Local(Pair),
    Variables([Variable; 2]),
    Stack { frame: Value, offset: i32 },
}

pub(super) struct Locations<'f> {
    function: &'f Verified,
    /// By variable: whether it needs a place of its own.
    is_kept: Vec<bool>,
    /// By variable, once it has been met.
    locations: Vec<Option<Location>>,
    /// In a large function, the address of its room on the stack and how much is taken.
    frame: Option<(Value, i32)>,
}

fn first_word(ty: Type) -> clif::Type {
    match ty {
        Type::Bool => I8,
        Type::Float => F64,
        _ => I64,
    }
}

/// Adds to the variables that are `shared` among the IR's blocks those that pass from one of Cranelift's to another.
/// Gives the number of those blocks too.
fn values_across_blocks(function: &Verified, mut shared: Vec<bool>) -> (Vec<bool>, usize) {
    let (mut assigned_in, mut current) = (vec![None; shared.len()], 0);
    for block in &function.blocks {
        let steps = block.instructions.iter().map(|each| (&each.operands[..], Some(each)));
        for (operands, instruction) in steps.chain([(block.exit.condition().as_slice(), None)]) {
            for operand in operands {
                shared[operand.index()] |= assigned_in[operand.index()].is_some_and(|block| block != current);
            }
            let ends_block = instruction.is_none_or(|each| {
                matches!(
                    each.operation,
                    Operation::Call(..)
                        | Operation::Array(_)
                        | Operation::Item
                        | Operation::SetItem
                        | Operation::Freeze
                )
            });
            current += usize::from(ends_block);
            if let Some(result) = instruction.and_then(|each| each.result) {
                assigned_in[result.index()] = Some(current);
            }
        }
    }
    (shared, current)
}

impl<'f> Locations<'f> {
    /// `out` must be at the start of the function.
    pub fn new(function: &'f Verified, out: &mut FunctionBuilder<'_>) -> Self {
        let liveness = Liveness::of(function);
        let mut is_kept: Vec<_> =
            (0..function.variables.len() as u32).map(|var| liveness.is_shared(Var(var))).collect();
        let (outlives_block, blocks) = values_across_blocks(function, is_kept.clone());
        let values = outlives_block.iter().filter(|&&outlives| outlives).count();
        let frame = (values * blocks > LARGE_FUNCTION).then(|| {
            is_kept = outlives_block;
            let bytes = values as u32 * PAIR_BYTES as u32;
            let slot = out.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, 3));
            (out.ins().stack_addr(I64, slot, 0), 0)
        });
        Self { function, is_kept, locations: vec![None; function.variables.len()], frame }
    }

    fn location(&mut self, out: &mut FunctionBuilder<'_>, var: Var) -> Location {
        let ty = self.function.ty(var);
        *self.locations[var.index()].get_or_insert_with(|| match &mut self.frame {
            Some((frame, taken)) => {
                Location::Stack { frame: *frame, offset: std::mem::replace(taken, *taken + PAIR_BYTES) }
            }
            None => {
                let first = out.declare_var(first_word(ty));
                Location::Variables([first, if ty.is_pair() { out.declare_var(I64) } else { first }])
            }
        })
    }

    pub fn read(&mut self, out: &mut FunctionBuilder<'_>, var: Var) -> Pair {
        let ty = self.function.ty(var);
        match self.location(out, var) {
            Location::Local(words) => words,
            Location::Variables(variables) => variables.map(|variable| out.use_var(variable)),
            Location::Stack { frame, offset } => {
                let mut load = |ty, offset| out.ins().load(ty, MemFlagsData::trusted(), frame, offset);
                let first = load(first_word(ty), offset);
                [first, if ty.is_pair() { load(I64, offset + 8) } else { first }]
            }
        }
    }

    pub fn write(&mut self, out: &mut FunctionBuilder<'_>, var: Var, words: Pair) {
        let count = if self.function.ty(var).is_pair() { 2 } else { 1 };
        match self.is_kept[var.index()].then(|| self.location(out, var)) {
            None | Some(Location::Local(_)) => {
                self.locations[var.index()] = Some(Location::Local([words[0], words[count - 1]]));
            }
            Some(Location::Variables(variables)) => {
                (0..count).for_each(|word| out.def_var(variables[word], words[word]))
            }
            Some(Location::Stack { frame, offset }) => {
                for (&word, offset) in words[..count].iter().zip([offset, offset + 8]) {
                    out.ins().store(MemFlagsData::trusted(), word, frame, offset);
                }
            }
        }
    }
}
