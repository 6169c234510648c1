//! Which variables still matter at the end of each block.
//!
//! Walks back from each variable's uses, so the cost is the total length of the live ranges.

use super::{Function, Label, Var};

pub(crate) struct Liveness {
    /// By block: the variables that a later block may read before assigning.
    pub at_exit: Vec<Vec<Var>>,
    /// The variables that may be read before they are ever assigned.
    pub at_start: Vec<Var>,
}

pub(crate) fn predecessors(function: &Function) -> Vec<Vec<Label>> {
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        for successor in block.exit.successors() {
            predecessors[successor.index()].push(Label(index as u32));
        }
    }
    predecessors
}

impl Liveness {
    pub fn of(function: &Function) -> Self {
        // By variable: the blocks that assign it, and those that read it first.
        let mut assigners = vec![Vec::<Label>::new(); function.variables.len()];
        let mut readers = assigners.clone();
        for (index, block) in function.blocks.iter().enumerate() {
            let label = Label(index as u32);
            let steps =
                block.instructions.iter().map(|instruction| (&instruction.operands[..], instruction.result));
            for (operands, result) in steps.chain([(block.exit.condition().as_slice(), None)]) {
                for &operand in operands {
                    if function.constant(operand).is_none()
                        && assigners[operand.index()].last() != Some(&label)
                    {
                        readers[operand.index()].push(label);
                    }
                }
                if let Some(result) = result {
                    assigners[result.index()].push(label);
                }
            }
        }

        let predecessors = predecessors(function);
        let mut liveness = Self { at_exit: vec![Vec::new(); function.blocks.len()], at_start: Vec::new() };
        let mut assigns = vec![None; function.blocks.len()];
        for (index, mut pending) in readers.into_iter().enumerate() {
            let var = Var(index as u32);
            assigners[index].iter().for_each(|label| assigns[label.index()] = Some(var));
            while let Some(label) = pending.pop() {
                if label == Label::ENTRY {
                    liveness.at_start.push(var);
                }
                for &before in &predecessors[label.index()] {
                    let live = &mut liveness.at_exit[before.index()];
                    if live.last() != Some(&var) {
                        live.push(var);
                        pending.extend((assigns[before.index()] != Some(var)).then_some(before));
                    }
                }
            }
        }
        liveness
    }
}
