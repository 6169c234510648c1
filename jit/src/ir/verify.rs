//! The checks that make running a function safe. Both back ends take only what has passed them.

use std::fmt;
use std::ops::Deref;

use super::liveness::Liveness;
use super::{Function, Instruction, Operation, Type, Words};
use crate::passes;

/// Keeps every offset into the state block far within 32 bits.
const MOST_STATE_WORDS: u32 = 1 << 24;

/// A function in which every operand has its operation's type and is assigned before it is read.
#[derive(Clone)]
pub struct Verified {
    function: Function,
    state_words: usize,
}

/// A defect in whatever made the function.
#[derive(Debug)]
pub struct Invalid(String);

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Invalid {}

impl Deref for Verified {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.function
    }
}

impl Verified {
    /// Checks `function` as it stands, less the blocks that nothing reaches.
    pub fn new(mut function: Function) -> Result<Self, Invalid> {
        passes::order_reachable_blocks(&mut function);
        let invalid = |problem: fmt::Arguments<'_>| Invalid(format!("in {}: {problem}", function.name));
        let mut state_words = 0;
        for instruction in function.instructions() {
            if !is_well_typed(&function, instruction) {
                return Err(invalid(format_args!("`{}` is ill-typed", function.show(instruction))));
            }
            if let Operation::Load(words) | Operation::Store(words) = instruction.operation {
                state_words = state_words.max((words.first + words.count) as usize);
            }
        }
        let mut conditions = function.blocks.iter().filter_map(|block| block.exit.condition());
        if let Some(condition) = conditions.find(|&condition| function.ty(condition) != Type::Bool) {
            return Err(invalid(format_args!("the condition {condition} is not a bool")));
        }
        if let Some(var) = Liveness::of(&function).unassigned {
            return Err(invalid(format_args!("{var} may be read before it is assigned")));
        }
        Ok(Self { function, state_words })
    }

    /// Checks `function`, improves it, and checks it again.
    pub fn optimised(function: Function) -> Result<Self, Invalid> {
        let mut function = Self::new(function)?.function;
        passes::optimise(&mut function);
        Self::new(function)
    }

    /// How many words a state block must have.
    pub(crate) fn state_words(&self) -> usize {
        self.state_words
    }
}

fn is_well_typed(function: &Function, instruction: &Instruction) -> bool {
    use Type::{Any, Bool, Bytes, Float, Int, MutableArray, Str};
    if instruction.result.is_some_and(|result| function.constant(result).is_some()) {
        return false;
    }
    let operands: Vec<Type> = instruction.operands.iter().map(|&operand| function.ty(operand)).collect();
    let result = instruction.result.map(|result| function.ty(result));
    let fits = |given: Type, wanted: Type| given == wanted || (given, wanted) == (Str, Bytes);
    let takes = |wanted: &[Type]| {
        operands.len() == wanted.len()
            && operands.iter().zip(wanted).all(|(&given, &wanted)| fits(given, wanted))
    };
    let is_bounded =
        |words: Words| words.count > 0 && words.first.saturating_add(words.count) <= MOST_STATE_WORDS;
    match (instruction.operation, result) {
        (Operation::Copy, Some(result)) => takes(&[result]),
        (Operation::Primitive(primitive), Some(result)) => {
            takes(primitive.operands()) && result == primitive.result()
        }
        (Operation::Select, Some(result)) => takes(&[Bool, result, result]),
        (Operation::Box(tag), Some(Any)) => tag.unboxed().is_some_and(|unboxed| takes(&[unboxed])),
        (Operation::Unbox(tag), Some(result)) => {
            takes(&[Any]) && tag.unboxed().is_some_and(|ty| fits(ty, result))
        }
        (Operation::HasTag(_), Some(Bool)) => takes(&[Any]) || takes(&[MutableArray]),
        (Operation::Length, Some(Int)) => takes(&[Any]) || takes(&[MutableArray]) || takes(&[Bytes]),
        (Operation::Array(_), Some(Any)) => operands.iter().all(|&item| item == Any),
        (Operation::Item, Some(Any)) => takes(&[Any, Int]) || takes(&[MutableArray, Int]),
        (Operation::ReadInt(_), Some(Int)) => takes(&[Bytes, Int]),
        (Operation::SetItem, None) => takes(&[MutableArray, Int, Any]),
        (Operation::Freeze, Some(Any) | None) | (Operation::IsWritable, Some(Bool)) => takes(&[MutableArray]),
        (Operation::ReadOnly, Some(MutableArray)) => takes(&[Any]),
        (Operation::Get(field), Some(result)) => takes(&[]) && result == field.ty(),
        (Operation::Add(field) | Operation::Set(field), None) => takes(&[Int]) && field.is_writable(),
        (Operation::ReloadState, None) => takes(&[]),
        (Operation::Load(words), Some(Int | Float)) => takes(&[Int]) && is_bounded(words),
        (Operation::Store(words), None) => (takes(&[Int, Int]) || takes(&[Int, Float])) && is_bounded(words),
        (Operation::Call(callee, _), result) => {
            let gives = |wanted| callee.result().is_some_and(|given| fits(given, wanted));
            takes(callee.parameters()) && result.is_none_or(gives)
        }
        (Operation::CallForeign, result) => {
            instruction.operands.first().and_then(|&first| function.foreign(first)).is_some_and(|callee| {
                let signature = callee.signature();
                let parameters = signature.parameters.iter().map(|parameter| parameter.ty());
                takes(&[operands[0]].into_iter().chain(parameters).collect::<Vec<_>>())
                    && result.is_none_or(|result| result == signature.result.ty())
            })
        }
        _ => false,
    }
}
