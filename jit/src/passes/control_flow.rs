//! Fewer blocks and jumps.

use crate::ir::liveness::predecessors;
use crate::ir::{Constant, Exit, Function, Label, Operation};

pub(super) fn simplify(function: &mut Function) {
    shorten_jumps(function);
    order_reachable_blocks(function);
    merge_chains(function);
    order_reachable_blocks(function);
}

/// Drops the blocks that nothing reaches, and puts the rest in reverse postorder: each comes after
/// the blocks that lead to it, loops apart.
pub(crate) fn order_reachable_blocks(function: &mut Function) {
    let mut is_seen = vec![false; function.blocks.len()];
    let (mut path, mut postorder) = (vec![Label::ENTRY], Vec::new());
    is_seen[0] = true;
    while let Some(&label) = path.last() {
        // What is visited last is laid out first, so a branch falls through to its likely side.
        let successors = function.blocks[label.index()].exit.successors().iter().rev();
        let unseen = successors.filter(|next| !is_seen[next.index()]);
        match unseen.min_by_key(|next| !function.blocks[next.index()].is_cold) {
            Some(&next) => {
                is_seen[next.index()] = true;
                path.push(next);
            }
            None => postorder.extend(path.pop()),
        }
    }
    let mut renamed = vec![Label::ENTRY; function.blocks.len()];
    let mut blocks = Vec::with_capacity(postorder.len());
    for label in postorder.into_iter().rev() {
        renamed[label.index()] = Label(blocks.len() as u32);
        blocks.push(std::mem::take(&mut function.blocks[label.index()]));
    }
    for successor in blocks.iter_mut().flat_map(|block| block.exit.successors_mut()) {
        *successor = renamed[successor.index()];
    }
    function.blocks = blocks;
}

/// Sends each edge past the empty blocks whose exit is already decided where it starts.
fn shorten_jumps(function: &mut Function) {
    // An empty loop would otherwise be followed for ever.
    const MOST_HOPS: usize = 8;
    for index in (0..function.blocks.len()).rev() {
        let mut exit = function.blocks[index].exit;
        let tested = exit.condition();
        for (side, target) in exit.successors_mut().iter_mut().enumerate() {
            for _ in 0..MOST_HOPS {
                let next = &function.blocks[target.index()];
                *target = match next.exit {
                    _ if !next.instructions.is_empty() => break,
                    Exit::Jump(beyond) => beyond,
                    Exit::Branch(condition, beyond) if Some(condition) == tested => beyond[side],
                    Exit::Branch(condition, beyond) => match last_assigned(function, index, condition) {
                        Some(holds) => beyond[usize::from(!holds)],
                        None => break,
                    },
                    Exit::Return => break,
                };
            }
        }
        function.blocks[index].exit = match exit {
            Exit::Branch(_, [then, otherwise]) if then == otherwise => Exit::Jump(then),
            exit => exit,
        };
    }
}

/// The constant that the block at `index` leaves in `flag`, if it leaves one.
fn last_assigned(function: &Function, index: usize, flag: crate::ir::Var) -> Option<bool> {
    let last =
        function.blocks[index].instructions.iter().rfind(|instruction| instruction.result == Some(flag))?;
    match (last.operation, function.constant(*last.operands.first()?)) {
        (Operation::Copy, Some(&Constant::Bool(holds))) => Some(holds),
        _ => None,
    }
}

/// Appends to each block the block that only it jumps to.
fn merge_chains(function: &mut Function) {
    let predecessors = predecessors(function);
    for index in 0..function.blocks.len() {
        while let Exit::Jump(next) = function.blocks[index].exit
            && next.index() > index
            && predecessors[next.index()].len() == 1
        {
            let next = std::mem::take(&mut function.blocks[next.index()]);
            function.blocks[index].instructions.extend(next.instructions);
            function.blocks[index].exit = next.exit;
        }
    }
}
