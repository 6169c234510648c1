//! One function made of several, which run in turn.

use jackfield_runtime_abi::Field;

use super::{Constant, Exit, Function, Instruction, Label, Operation, Type, Var, Verified};

impl Verified {
    /// Runs each of `parts` once the one before has returned, and first adds one to [`Field::Passed`]. A failure ends
    /// them all, at the site that its own part gave it. They share the state block.
    pub fn sequence(name: String, parts: &[&Self]) -> Self {
        let mut whole = Function { name, variables: Vec::new(), blocks: Vec::new() };
        let one = whole.declare(Type::Int, Some(Constant::Int(1)));
        for (position, part) in parts.iter().enumerate() {
            let (first_var, first_label) = (whole.variables.len() as u32, whole.blocks.len() as u32);
            let (moved, after) =
                (|var: &mut Var| var.0 += first_var, Label(first_label + part.blocks.len() as u32));
            whole.variables.extend_from_slice(&part.variables);
            for mut block in part.blocks.iter().cloned() {
                for Instruction { result, operands, .. } in &mut block.instructions {
                    result.iter_mut().chain(operands).for_each(moved);
                }
                block.exit.successors_mut().iter_mut().for_each(|label| label.0 += first_label);
                match &mut block.exit {
                    Exit::Branch(condition, _) => moved(condition),
                    Exit::Return => block.exit = Exit::Jump(after),
                    Exit::Jump(_) => {}
                }
                whole.blocks.push(block);
            }
            let between = whole.blocks.push_mut(Default::default());
            if position + 1 < parts.len() {
                between.instructions.push(Instruction {
                    result: None,
                    operation: Operation::Add(Field::Passed),
                    operands: vec![one],
                });
                between.exit = Exit::Jump(Label(after.0 + 1));
            }
        }
        Self::optimised(whole).expect("each part was verified, and none reads another's variables")
    }
}
