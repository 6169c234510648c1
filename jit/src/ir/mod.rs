//! The IR: basic blocks of instructions over typed, assignable variables.
//!
//! It is not in SSA form. Front ends assign where their languages do, the interpreter uses the
//! variables as its registers, and Cranelift builds SSA itself.

mod builder;
mod display;
pub(crate) mod liveness;
mod pipeline;
pub(crate) mod primitive;
mod verify;

use std::any::Any;
use std::sync::Arc;

pub use builder::Builder;
use jackfield_runtime_abi::abi::{self, Register};
pub use jackfield_runtime_abi::abi::{Resource, Type};
use jackfield_runtime_abi::foreign::ForeignFunction;
use jackfield_runtime_abi::{Field, Tag, Value};
pub use pipeline::{Pipeline, Stage};
pub use primitive::Primitive;
pub use verify::{Invalid, Verified};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub(crate) u32);

/// A front end's number for a place in its source. A failed run says at which one it stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site(pub u32);

impl Var {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Label {
    pub(crate) const ENTRY: Self = Self(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone)]
pub enum Constant {
    Bool(bool),
    Int(i64),
    Float(f64),
    Bytes(Arc<[u8]>),
    Str(Arc<str>),
    /// The tagged null.
    Null,
    /// A tagged object with no members.
    EmptyObject,
    Prepared(Arc<dyn Resource>),
}

impl Constant {
    pub(crate) fn ty(&self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::Int,
            Self::Float(_) => Type::Float,
            Self::Bytes(_) => Type::Bytes,
            Self::Str(_) => Type::Str,
            Self::Null | Self::EmptyObject => Type::Any,
            Self::Prepared(resource) => Type::Prepared((&**resource as &dyn Any).type_id()),
        }
    }

    /// Its bits. Any address in them is good for as long as a clone of the constant lives.
    pub(crate) fn register(&self) -> Register {
        match self {
            Self::Bool(value) => Register((*value).into(), 0),
            Self::Int(value) => Register(*value as u64, 0),
            Self::Float(value) => Register(value.to_bits(), 0),
            Self::Bytes(bytes) => Register::of_bytes(bytes),
            Self::Str(text) => Register::of_bytes(text.as_bytes()),
            Self::Null => Value::NULL.to_register(),
            Self::EmptyObject => Value::object(&[]).to_register(),
            Self::Prepared(resource) => {
                Register(Arc::as_ptr(resource).cast::<()>().expose_provenance() as u64, 0)
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub ty: Type,
    /// A constant is a variable that has its value from the start and is never assigned.
    pub constant: Option<Constant>,
}

/// A run of words in the state block. An index past it means its last word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Words {
    pub first: u32,
    pub count: u32,
}

/// The bytes in an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    One = 1,
    Two = 2,
    Four = 4,
    Eight = 8,
}

/// How an integer is written in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntLayout {
    pub width: Width,
    pub is_signed: bool,
    pub is_big_endian: bool,
}

/// What an instruction does. None can trap: each has a result for all operands.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    /// `(value)`. May turn `Str` into `Bytes`.
    Copy,
    Primitive(Primitive),
    /// `(condition, then, otherwise)`
    Select,
    /// `(value)`, with a tag.
    Box(Tag),
    /// `(any)`. If it has another tag, text is empty and a number is unspecified.
    Unbox(Tag),
    /// `(any)` or `(mutable array)`
    HasTag(Tag),
    /// `(value)`: the bytes in text, or the items in a tagged or mutable array.
    Length,
    /// `(any...)`, as an array. If there is no room for it, the function ends there.
    Array(Site),
    /// `(array, index)`, or null if there is no such item.
    Item,
    /// `(bytes, offset)`, or zero unless all of the integer is within the bytes.
    ReadInt(IntLayout),
    /// `(mutable array, index, any)`, in place. Does nothing if there is no such item, or the array is frozen.
    SetItem,
    /// `(mutable array)`, as an `Any`. From then on nothing can be written to it, through any variable.
    Freeze,
    /// `(any)`, as a mutable array that is already frozen.
    ReadOnly,
    /// `(mutable array)`: whether it has items, and is not frozen.
    IsWritable,
    Get(Field),
    /// `(amount)`
    Add(Field),
    /// `(value)`
    Set(Field),
    /// From here on, state is the block that the context now has.
    ReloadState,
    /// `(index)`
    Load(Words),
    /// `(index, value)`
    Store(Words),
    /// If the call fails, the function ends there.
    Call(&'static abi::Function, Site),
    /// `(function, arguments...)`. The function is a constant, which keeps its library loaded. The call cannot fail.
    CallForeign,
}

impl Operation {
    /// Whether it may go when nothing uses its result.
    pub fn is_pure(self) -> bool {
        match self {
            Self::SetItem | Self::Freeze | Self::Add(_) | Self::Set(_) | Self::Store(_) => false,
            Self::ReloadState | Self::CallForeign => false,
            Self::Call(function, _) => function.effect() == abi::Effect::Pure,
            _ => true,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Instruction {
    pub result: Option<Var>,
    pub operation: Operation,
    pub operands: Vec<Var>,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Exit {
    Jump(Label),
    /// To the first label if the condition holds.
    Branch(Var, [Label; 2]),
    #[default]
    Return,
}

impl Exit {
    pub fn successors(&self) -> &[Label] {
        match self {
            Self::Jump(label) => std::slice::from_ref(label),
            Self::Branch(_, labels) => labels,
            Self::Return => &[],
        }
    }

    pub fn successors_mut(&mut self) -> &mut [Label] {
        match self {
            Self::Jump(label) => std::slice::from_mut(label),
            Self::Branch(_, labels) => labels,
            Self::Return => &mut [],
        }
    }

    pub fn condition(&self) -> Option<Var> {
        if let Self::Branch(condition, _) = self { Some(*condition) } else { None }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
    /// Seldom run, and so laid out away from the rest.
    pub is_cold: bool,
}

impl Block {
    fn calls(&self) -> impl Iterator<Item = &'static abi::Function> {
        self.instructions.iter().filter_map(|instruction| match instruction.operation {
            Operation::Call(function, _) => Some(function),
            _ => None,
        })
    }
}

/// A function of one argument, the runtime's context. It starts at its first block.
#[derive(Clone)]
pub struct Function {
    pub(crate) name: String,
    pub(crate) variables: Vec<Variable>,
    pub(crate) blocks: Vec<Block>,
    /// If so, its message changes as it runs.
    pub(crate) is_pipeline: bool,
}

impl Function {
    /// For each variable, how many instructions assign it.
    pub(crate) fn assignment_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.variables.len()];
        self.instructions().filter_map(|each| each.result).for_each(|result| counts[result.index()] += 1);
        counts
    }

    pub(crate) fn ty(&self, var: Var) -> Type {
        self.variables[var.index()].ty
    }

    pub(crate) fn constant(&self, var: Var) -> Option<&Constant> {
        self.variables[var.index()].constant.as_ref()
    }

    /// The C function that `var` is, if it is such a constant.
    pub(crate) fn foreign(&self, var: Var) -> Option<&ForeignFunction> {
        let Constant::Prepared(resource) = self.constant(var)? else { return None };
        (&**resource as &dyn Any).downcast_ref()
    }

    pub(crate) fn declare(&mut self, ty: Type, constant: Option<Constant>) -> Var {
        self.variables.push(Variable { ty, constant });
        Var(self.variables.len() as u32 - 1)
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// Its instructions and blocks.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| 1 + block.instructions.len()).sum()
    }

    pub fn reads(&self, field: Field) -> bool {
        self.instructions().any(|each| matches!(each.operation, Operation::Get(read) if read == field))
    }

    /// The runtime functions it calls, once for each call.
    pub fn calls(&self) -> impl Iterator<Item = &'static abi::Function> {
        self.blocks.iter().flat_map(Block::calls)
    }

    /// The C functions it calls, once for each call.
    pub fn foreign_calls(&self) -> impl Iterator<Item = &ForeignFunction> {
        let calls = self.instructions().filter(|each| matches!(each.operation, Operation::CallForeign));
        calls.filter_map(|call| self.foreign(*call.operands.first()?))
    }

    /// Those of its calls that are not in a block that seldom runs.
    pub fn usual_calls(&self) -> impl Iterator<Item = &'static abi::Function> {
        self.blocks.iter().filter(|block| !block.is_cold).flat_map(Block::calls)
    }
}
