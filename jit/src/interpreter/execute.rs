//! The dispatch loop.

use std::ptr;

use jackfield_runtime_abi::abi::Register;
use jackfield_runtime_abi::foreign::ForeignFunction;
use jackfield_runtime_abi::{Context, Tag, Value};

use super::arrays::{self, length_if};
use super::steps::{Program, opcode};
use crate::ir::primitive::primitives;
use crate::ir::{Primitive, Site};

/// A primitive's two opcodes, as constants that a pattern can name.
struct OpcodeOf<const PRIMITIVE: u8>;

impl<const PRIMITIVE: u8> OpcodeOf<PRIMITIVE> {
    const PLAIN: u8 = PRIMITIVE;
    const BRANCHING: u8 = PRIMITIVE + opcode::BRANCHING;
}

/// Runs to a return, or to a call that fails, whose site it gives.
///
/// # Safety
/// `frame` must be a copy of the program's registers with the constants intact, and the context's
/// state block must have all the words that the program touches.
pub(super) unsafe fn execute<'m>(program: &'m Program, frame: &mut [Register], cx: &mut Context<'m>) -> Site {
    let (steps, registers) = (program.steps.as_ptr(), frame.as_mut_ptr());
    let mut state = cx.words();
    let mut next = steps;

    macro_rules! register {
        ($number:expr) => {
            (*registers.add($number as usize))
        };
    }
    macro_rules! field {
        ($ty:ty, $offset:expr) => {
            *ptr::from_mut(cx).byte_add($offset as usize).cast::<$ty>()
        };
    }

    // SAFETY: the steps were assembled from verified IR. So every register, step, call and field
    // that they number exists, every register that is read holds a value of the expected type from
    // this run, and the last step of each path is a return. State is within the caller's promise.
    unsafe {
        loop {
            let step = &*next;
            next = next.add(1);
            let branch = |holds: bool| steps.add(if holds { step.to } else { step.c } as usize);
            let indexed = || step.c as usize + register!(step.a).0.min(step.b.into()) as usize;

            macro_rules! dispatch {
                ($($name:ident $operands:tt -> $result:ty = $meaning:expr;)*) => {
                    match step.opcode {
                        $(OpcodeOf::<{ Primitive::$name as u8 }>::PLAIN => {
                            register!(step.to).0 = Primitive::$name.evaluate(register!(step.a).0, register!(step.b).0);
                        }
                        OpcodeOf::<{ Primitive::$name as u8 }>::BRANCHING => {
                            next = branch(Primitive::$name.evaluate(register!(step.a).0, register!(step.b).0) != 0);
                        })*
                        opcode::JUMP => next = branch(true),
                        opcode::BRANCH => next = branch(register!(step.a).0 != 0),
                        opcode::BRANCH_ON_TAG => next = branch(register!(step.a).1 as u8 == step.tag),
                        opcode::RETURN => return Site::default(),
                        opcode::CALL => {
                            let (callee, site) = *program.calls.get_unchecked(step.c as usize);
                            register!(step.to) = callee.call(cx, registers, program.arguments.as_ptr().add(step.a as usize));
                            if cx.has_failed() {
                                return site;
                            }
                        }
                        opcode::CALL_FOREIGN => {
                            let callee = &*ptr::with_exposed_provenance::<ForeignFunction>(register!(step.a).0 as usize);
                            let plan = program.arguments.get_unchecked(step.c as usize..(step.c + step.b) as usize);
                            register!(step.to).0 = callee.call(registers, plan);
                        }
                        opcode::COPY_WORD => register!(step.to).0 = register!(step.a).0,
                        opcode::COPY_PAIR => register!(step.to) = register!(step.a),
                        opcode::SELECT => {
                            register!(step.to) = register!(if register!(step.a).0 != 0 { step.b } else { step.c });
                        }
                        opcode::BOX_WORD => register!(step.to) = Register(register!(step.a).0, step.tag.into()),
                        opcode::BOX_TEXT => {
                            let Register(start, length) = register!(step.a);
                            register!(step.to) = Register(start, length << Value::LENGTH_SHIFT | u64::from(step.tag));
                        }
                        opcode::UNBOX_BOOL => register!(step.to).0 = (register!(step.a).0 != 0).into(),
                        opcode::UNBOX_TEXT => {
                            register!(step.to) = Register(register!(step.a).0, length_if(step.tag, register!(step.a)));
                        }
                        opcode::HAS_TAG => register!(step.to).0 = (register!(step.a).1 as u8 == step.tag).into(),
                        opcode::TEXT_LENGTH => register!(step.to).0 = register!(step.a).1,
                        opcode::ARRAY_LENGTH => register!(step.to).0 = length_if(Tag::Array as u8, register!(step.a)),
                        opcode::ARRAY => {
                            let items = program.arguments.get_unchecked(step.c as usize..(step.c + step.b) as usize);
                            let Some(array) = arrays::new(cx, items.iter().map(|&item| register!(item))) else { return Site(step.a) };
                            register!(step.to) = array;
                        }
                        opcode::ITEM => register!(step.to) = arrays::item(register!(step.a), register!(step.b).0),
                        opcode::READ_INT => register!(step.to).0 = arrays::read_int(register!(step.a), register!(step.b).0, step),
                        opcode::SET_ITEM => arrays::set_item(register!(step.a), register!(step.b).0, register!(step.c)),
                        opcode::FREEZE => register!(step.to) = arrays::freeze(register!(step.a)),
                        opcode::IS_WRITABLE => register!(step.to).0 = (arrays::writable_length(register!(step.a)) != 0).into(),
                        opcode::GET_WORD => register!(step.to).0 = field!(u64, step.c),
                        opcode::GET_PAIR => register!(step.to) = field!(Register, step.c),
                        opcode::ADD_TO_FIELD => field!(u64, step.c) = field!(u64, step.c).wrapping_add(register!(step.a).0),
                        opcode::SET_FIELD => field!(u64, step.c) = register!(step.a).0,
                        opcode::RELOAD_STATE => state = cx.words(),
                        opcode::LOAD => register!(step.to).0 = state.get_unchecked(step.c as usize).get(),
                        opcode::STORE => state.get_unchecked(step.c as usize).set(register!(step.to).0),
                        opcode::LOAD_AT => register!(step.to).0 = state.get_unchecked(indexed()).get(),
                        opcode::STORE_AT => state.get_unchecked(indexed()).set(register!(step.to).0),
                        _ => std::hint::unreachable_unchecked(),
                    }
                };
            }
            primitives!(dispatch);
        }
    }
}
