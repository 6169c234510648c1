//! Drops work whose result is never read, and computes straight into a variable instead of copying.

use crate::ir::liveness::Liveness;
use crate::ir::{Function, Instruction, Operation, Var};

pub(super) fn remove(function: &mut Function) {
    let liveness = Liveness::of(function);
    // By variable: the last block whose sweep met it, and whether it is live at the point reached there.
    let mut met = vec![(usize::MAX, false); function.variables.len()];
    for (index, block) in function.blocks.iter_mut().enumerate() {
        block.exit.condition().inspect(|condition| met[condition.index()] = (index, true));
        let mut kept: Vec<Instruction> = Vec::with_capacity(block.instructions.len());
        while let Some(mut instruction) = block.instructions.pop() {
            let is_live = |var: Var| match met[var.index()] {
                (block, is_live) if block == index => is_live,
                _ => liveness.is_live_after(index, var),
            };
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
            instruction.result.inspect(|result| met[result.index()] = (index, false));
            instruction.operands.iter().for_each(|operand| met[operand.index()] = (index, true));
            kept.push(instruction);
        }
        kept.reverse();
        block.instructions = kept;
    }
}
