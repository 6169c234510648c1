//! Drops work whose result is never read, and computes straight into a variable instead of copying.

use crate::ir::liveness::Liveness;
use crate::ir::{Function, Instruction, Operation};

pub(super) fn remove(function: &mut Function) {
    let liveness = Liveness::of(function);
    // A variable is live if it is marked with the index of the block being swept.
    let mut live_in_block = vec![usize::MAX; function.variables.len()];
    for (index, (block, at_exit)) in function.blocks.iter_mut().zip(liveness.at_exit).enumerate() {
        at_exit.into_iter().chain(block.exit.condition()).for_each(|var| live_in_block[var.index()] = index);
        let mut kept: Vec<Instruction> = Vec::with_capacity(block.instructions.len());
        while let Some(mut instruction) = block.instructions.pop() {
            let is_live = |var: crate::ir::Var| live_in_block[var.index()] == index;
            if instruction.operation.is_pure() && !instruction.result.is_some_and(is_live) {
                continue;
            }
            if let (Operation::Copy, &[source]) = (instruction.operation, &instruction.operands[..]) {
                if instruction.result == Some(source) {
                    continue;
                }
                if let Some(earlier) = block.instructions.last_mut()
                    && earlier.result == Some(source)
                    && !is_live(source)
                {
                    earlier.result = instruction.result;
                    continue;
                }
            }
            instruction.result = instruction.result.filter(|&result| is_live(result));
            instruction.result.inspect(|result| live_in_block[result.index()] = usize::MAX);
            instruction.operands.iter().for_each(|operand| live_in_block[operand.index()] = index);
            kept.push(instruction);
        }
        kept.reverse();
        block.instructions = kept;
    }
}
