//! The interpreter's instruction set.

use jackfield_runtime_abi::abi::{self, Register};

use crate::ir::{Constant, Site};

/// Unless its opcode says otherwise, a step puts in register `to` what it makes of registers `a` and `b`.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub opcode: u8,
    pub tag: u8,
    pub to: u32,
    pub a: u32,
    pub b: u32,
    pub c: u32,
}

/// One flat numbering, so that a step costs one jump. A primitive's opcode is its own number.
pub(super) mod opcode {
    /// Added to a primitive's number: goes to step `to` if the result is true, and else to step `c`.
    pub const BRANCHING: u8 = 64;

    /// Goes to step `to`.
    pub const JUMP: u8 = 128;
    /// Goes to step `to` if `a` is true, and else to step `c`.
    pub const BRANCH: u8 = 129;
    /// Goes to step `to` if `a` has the tag, and else to step `c`.
    pub const BRANCH_ON_TAG: u8 = 130;
    pub const RETURN: u8 = 131;
    /// Makes call number `c`, with the registers listed from position `a`.
    pub const CALL: u8 = 132;
    pub const COPY_WORD: u8 = 133;
    pub const COPY_PAIR: u8 = 134;
    /// `b` if `a` is true, and else `c`.
    pub const SELECT: u8 = 135;
    pub const BOX_WORD: u8 = 136;
    pub const BOX_TEXT: u8 = 137;
    pub const UNBOX_BOOL: u8 = 138;
    pub const UNBOX_TEXT: u8 = 139;
    pub const HAS_TAG: u8 = 140;
    pub const TEXT_LENGTH: u8 = 141;
    pub const ARRAY_LENGTH: u8 = 142;
    pub const ITEM: u8 = 143;
    /// Sets item `b` of `a` to `c`.
    pub const SET_ITEM: u8 = 144;
    /// Reads the context at byte `c`.
    pub const GET_WORD: u8 = 145;
    pub const GET_PAIR: u8 = 146;
    /// Adds `a` to the context's word at byte `c`.
    pub const ADD_TO_FIELD: u8 = 147;
    /// Reads state word `c`.
    pub const LOAD: u8 = 148;
    /// Sets state word `c` to `to`.
    pub const STORE: u8 = 149;
    /// As the two before, at the lesser of `a` and the number `b` words further on.
    pub const LOAD_AT: u8 = 150;
    pub const STORE_AT: u8 = 151;
    pub const FREEZE: u8 = 152;
    pub const IS_WRITABLE: u8 = 153;
    /// Reads an integer of `tag` bytes at offset `b` of `a`. Bit 0 of `c` makes it signed, and bit 1 big-endian.
    pub const READ_INT: u8 = 154;
    /// Calls the C function in `a`, by the plan of `b` words that is listed from position `c`.
    pub const CALL_FOREIGN: u8 = 155;
    /// Sets the context's word at byte `c` to `a`.
    pub const SET_FIELD: u8 = 156;
    pub const RELOAD_STATE: u8 = 157;
    /// Makes an array of the `b` registers that are listed from position `c`, or fails at site `a`.
    pub const ARRAY: u8 = 158;
}

const _: () = assert!(crate::ir::Primitive::ALL.len() <= opcode::BRANCHING as usize);

pub(super) struct Program {
    pub steps: Vec<Step>,
    pub calls: Vec<(&'static abi::Function, Site)>,
    pub arguments: Vec<u32>,
    /// A fresh frame, with the constants in place. Register 0 takes results that nothing reads.
    pub registers: Box<[Register]>,
    /// Owns what the constant registers point at.
    pub _constants: Vec<Constant>,
}
