//! Turns a verified function into steps.

use jackfield_runtime_abi::Tag;
use jackfield_runtime_abi::abi::Register;

use super::steps::{Program, Step, opcode};
use crate::ir::liveness::Liveness;
use crate::ir::{Block, Exit, Instruction, Label, Operation, Type, Var, Verified};

struct Assembler<'f> {
    function: &'f Verified,
    program: Program,
    registers: Vec<Register>,
    /// By variable: its register, or 0 until it is first used.
    numbers: Vec<u32>,
    /// The steps that hold labels where they will hold step numbers.
    jumps: Vec<usize>,
}

pub(super) fn assemble(function: &Verified) -> Program {
    let program = Program {
        steps: Vec::new(),
        calls: Vec::new(),
        arguments: Vec::new(),
        registers: Box::default(),
        _constants: function.variables.iter().filter_map(|variable| variable.constant.clone()).collect(),
    };
    let numbers = vec![0; function.variables.len()];
    let mut assembler =
        Assembler { function, program, registers: vec![Register::default()], numbers, jumps: Vec::new() };
    let (mut starts, liveness) = (Vec::new(), Liveness::of(function));
    for (index, block) in function.blocks.iter().enumerate() {
        starts.push(assembler.program.steps.len() as u32);
        assembler.block(block, |var| liveness.is_live_after(index, var), Label(starts.len() as u32));
    }
    let Assembler { mut program, registers, jumps, .. } = assembler;
    for index in jumps {
        let step = &mut program.steps[index];
        (step.to, step.c) = (starts[step.to as usize], starts[step.c as usize]);
    }
    Program { registers: registers.into(), ..program }
}

impl Assembler<'_> {
    fn register(&mut self, var: Var) -> u32 {
        if self.numbers[var.index()] == 0 {
            self.numbers[var.index()] = self.registers.len() as u32;
            self.registers
                .push(self.function.constant(var).map(|constant| constant.register()).unwrap_or_default());
        }
        self.numbers[var.index()]
    }

    fn block(&mut self, block: &Block, is_live_after: impl Fn(Var) -> bool, next: Label) {
        for instruction in &block.instructions {
            let step = self.step(instruction);
            self.program.steps.push(step);
        }
        let step = match block.exit {
            Exit::Return => {
                return self.program.steps.push(Step { opcode: opcode::RETURN, ..Step::default() });
            }
            Exit::Jump(label) if label == next => return,
            Exit::Jump(label) => Step { opcode: opcode::JUMP, to: label.0, ..Step::default() },
            Exit::Branch(condition, [then, otherwise]) => {
                let only_tested =
                    |last: &&Instruction| last.result == Some(condition) && !is_live_after(condition);
                let fused = match block.instructions.last().filter(only_tested).map(|last| last.operation) {
                    Some(Operation::Primitive(primitive)) => Some(primitive as u8 + opcode::BRANCHING),
                    Some(Operation::HasTag(_)) => Some(opcode::BRANCH_ON_TAG),
                    _ => None,
                };
                let test = match fused {
                    Some(opcode) => Step { opcode, ..self.program.steps.pop().expect("just pushed") },
                    None => Step { opcode: opcode::BRANCH, a: self.register(condition), ..Step::default() },
                };
                Step { to: then.0, c: otherwise.0, ..test }
            }
        };
        self.jumps.push(self.program.steps.len());
        self.program.steps.push(step);
    }

    fn step(&mut self, instruction: &Instruction) -> Step {
        let operands: Vec<u32> = instruction.operands.iter().map(|&operand| self.register(operand)).collect();
        let [a, b, c] = [0, 1, 2].map(|position| operands.get(position).copied().unwrap_or(0));
        let to = instruction.result.map_or(0, |result| self.register(result));
        let plain = |opcode| Step { opcode, tag: 0, to, a, b, c };
        let tagged = |opcode, tag: Tag| Step { tag: tag as u8, ..plain(opcode) };
        let at = |opcode, place: usize| Step { c: place as u32, ..plain(opcode) };
        let first_type = instruction.operands.first().map(|&first| self.function.ty(first));
        match instruction.operation {
            Operation::Copy if first_type.is_some_and(Type::is_pair) => plain(opcode::COPY_PAIR),
            Operation::Copy => plain(opcode::COPY_WORD),
            Operation::Primitive(primitive) => plain(primitive as u8),
            Operation::Select => plain(opcode::SELECT),
            Operation::Box(tag @ (Tag::Bytes | Tag::Str)) => tagged(opcode::BOX_TEXT, tag),
            Operation::Box(tag) => tagged(opcode::BOX_WORD, tag),
            Operation::Unbox(tag @ (Tag::Bytes | Tag::Str)) => tagged(opcode::UNBOX_TEXT, tag),
            Operation::Unbox(Tag::Bool) => plain(opcode::UNBOX_BOOL),
            Operation::Unbox(_) => plain(opcode::COPY_WORD),
            Operation::HasTag(tag) => tagged(opcode::HAS_TAG, tag),
            Operation::Length if matches!(first_type, Some(Type::Any | Type::MutableArray)) => {
                plain(opcode::ARRAY_LENGTH)
            }
            Operation::Length => plain(opcode::TEXT_LENGTH),
            Operation::Array(site) => {
                let step = Step {
                    a: site.0,
                    b: operands.len() as u32,
                    ..at(opcode::ARRAY, self.program.arguments.len())
                };
                self.program.arguments.extend(operands);
                step
            }
            Operation::Item => plain(opcode::ITEM),
            Operation::ReadInt(layout) => {
                let flags = usize::from(layout.is_signed) | usize::from(layout.is_big_endian) << 1;
                Step { tag: layout.width as u8, ..at(opcode::READ_INT, flags) }
            }
            Operation::SetItem => plain(opcode::SET_ITEM),
            Operation::Freeze => plain(opcode::FREEZE),
            Operation::ReadOnly => plain(opcode::COPY_PAIR),
            Operation::IsWritable => plain(opcode::IS_WRITABLE),
            Operation::Get(field) if field.ty().is_pair() => at(opcode::GET_PAIR, field.offset()),
            Operation::Get(field) => at(opcode::GET_WORD, field.offset()),
            Operation::Add(field) => at(opcode::ADD_TO_FIELD, field.offset()),
            Operation::Set(field) => at(opcode::SET_FIELD, field.offset()),
            Operation::ReloadState => plain(opcode::RELOAD_STATE),
            Operation::Load(words) => {
                let opcode = if words.count == 1 { opcode::LOAD } else { opcode::LOAD_AT };
                Step { b: words.count - 1, ..at(opcode, words.first as usize) }
            }
            Operation::Store(words) => {
                let opcode = if words.count == 1 { opcode::STORE } else { opcode::STORE_AT };
                Step { to: b, b: words.count - 1, ..at(opcode, words.first as usize) }
            }
            Operation::CallForeign => {
                let callee =
                    self.function.foreign(instruction.operands[0]).expect("verified to be a C function");
                let plan = callee.plan(&operands[1..]);
                let step =
                    Step { b: plan.len() as u32, ..at(opcode::CALL_FOREIGN, self.program.arguments.len()) };
                self.program.arguments.extend(plan);
                step
            }
            Operation::Call(callee, site) => {
                let step = Step {
                    a: self.program.arguments.len() as u32,
                    ..at(opcode::CALL, self.program.calls.len())
                };
                self.program.calls.push((callee, site));
                self.program.arguments.extend(operands);
                step
            }
        }
    }
}
