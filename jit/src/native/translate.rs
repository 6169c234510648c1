//! One verified function as Cranelift IR.
//!
//! A two-word value becomes two Cranelift values. A bool is a byte here and a word in calls.

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, AbiParam, FuncRef, InstBuilder, MemFlagsData, Signature, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module};
use jackfield_runtime_abi::{self as runtime, Context, Field, MutableArray, Tag, abi};

use super::locations::{Locations, Pair};
use super::primitives;
use crate::ir::{
    Constant, Exit, Instruction, IntLayout, Operation, Primitive, Site, Type, Var, Verified, Width, Words,
};

/// The IR's checks keep every access in bounds, and everything is word-aligned.
const IN_BOUNDS: MemFlagsData = MemFlagsData::trusted();
const LENGTH_SHIFT: i64 = runtime::Value::LENGTH_SHIFT as i64;
const HAS_HEADER: i64 = MutableArray::HAS_HEADER as i64;
const HEADER_OFFSET: i32 = -(MutableArray::HEADER_BYTES as i32);

/// Read in place of the header that an array lacks, or of bytes that are out of bounds, which saves a branch.
static ZERO: u64 = 0;

fn words_in_a_call(ty: Type) -> &'static [clif::Type] {
    match ty {
        Type::Float => &[F64],
        _ if ty.is_pair() => &[I64, I64],
        _ => &[I64],
    }
}

/// Fills in `signature` for calling a runtime function.
pub(super) fn signature_of(callee: &abi::Function, mut signature: Signature) -> Signature {
    let words = |ty: Type| words_in_a_call(ty).iter().copied().map(AbiParam::new);
    signature.params.push(AbiParam::new(I64));
    signature.params.extend(callee.parameters().iter().copied().flat_map(words));
    signature.returns.extend(callee.result().into_iter().flat_map(words));
    signature
}

pub(super) fn translate(
    function: &Verified,
    module: &mut JITModule,
    import: &dyn Fn(&abi::Function) -> FuncId,
    func: &mut clif::Function,
    builder_context: &mut FunctionBuilderContext,
) {
    func.signature.params.push(AbiParam::new(I64));
    func.signature.returns.push(AbiParam::new(I32));
    let mut callees = HashMap::new();
    for callee in function.calls() {
        callees.entry(callee.address()).or_insert_with(|| module.declare_func_in_func(import(callee), func));
    }

    let mut out = FunctionBuilder::new(func, builder_context);
    let start = out.create_block();
    let blocks: Vec<_> = function.blocks.iter().map(|_| out.create_block()).collect();
    out.append_block_params_for_function_params(start);
    out.switch_to_block(start);
    let context = out.block_params(start)[0];
    let state = out.declare_var(I64);
    let locations = Locations::new(function, &mut out);
    let mut translator = Translator {
        function,
        out,
        context,
        state,
        locations,
        callees,
        failures: Vec::new(),
        is_cold: false,
        checked: None,
        integers: HashMap::new(),
    };
    // Before any call, so that it is the block whose size the caller checked.
    if !function.is_pipeline {
        translator.load_state();
    }
    translator.out.ins().jump(blocks[0], &[]);
    for (block, &label) in function.blocks.iter().zip(&blocks) {
        translator.is_cold = block.is_cold;
        translator.enter(label);
        block.instructions.iter().for_each(|instruction| translator.instruction(instruction));
        translator.exit(block.exit, &blocks);
    }
    translator.is_cold = true;
    for (site, block) in std::mem::take(&mut translator.failures) {
        translator.enter(block);
        translator.leave(site);
    }
    translator.out.seal_all_blocks();
    translator.out.finalize(module.target_config());
}

struct Translator<'a> {
    function: &'a Verified,
    out: FunctionBuilder<'a>,
    context: Value,
    /// The address of the state block's words, if the function touches any.
    state: Variable,
    locations: Locations<'a>,
    callees: HashMap<*const u8, FuncRef>,
    /// Where to go when a call fails.
    failures: Vec<(Site, clif::Block)>,
    is_cold: bool,
    /// The operation that was last tested for overflow in this block, and its result.
    checked: Option<((Primitive, Value, Value), Value)>,
    /// This block's integer constants, so that two uses of one are seen to be alike.
    integers: HashMap<i64, Value>,
}

impl Translator<'_> {
    fn enter(&mut self, block: clif::Block) {
        self.out.switch_to_block(block);
        self.checked = None;
        self.integers.clear();
        if self.is_cold {
            self.out.set_cold_block(block);
        }
    }

    /// Goes to `then` if `condition` is not zero, and goes on writing where it is.
    fn jump_if(&mut self, condition: Value, then: clif::Block) {
        let next = self.out.create_block();
        self.out.ins().brif(condition, then, &[], next, &[]);
        self.out.seal_block(next);
        self.enter(next);
    }

    fn load_state(&mut self) {
        if self.function.state_words() > 0 {
            let words = self.out.ins().load(I64, IN_BOUNDS, self.context, Context::WORDS_OFFSET as i32);
            self.out.def_var(self.state, words);
        }
    }

    fn leave(&mut self, site: Site) {
        let site = self.out.ins().iconst(I32, i64::from(site.0));
        self.out.ins().return_(&[site]);
    }

    fn exit(&mut self, exit: Exit, blocks: &[clif::Block]) {
        match exit {
            Exit::Jump(label) => _ = self.out.ins().jump(blocks[label.index()], &[]),
            Exit::Branch(condition, [then, otherwise]) => {
                let [condition, _] = self.read(condition);
                self.out.ins().brif(condition, blocks[then.index()], &[], blocks[otherwise.index()], &[]);
            }
            Exit::Return => self.leave(Site::default()),
        }
    }

    fn read(&mut self, var: Var) -> Pair {
        let Some(constant) = self.function.constant(var) else {
            return self.locations.read(&mut self.out, var);
        };
        let abi::Register(first, second) = constant.register();
        match constant.ty() {
            Type::Bool => [self.out.ins().iconst(I8, first as i64); 2],
            Type::Float => [self.out.ins().f64const(f64::from_bits(first)); 2],
            ty if ty.is_pair() => [first, second].map(|word| self.int(word as i64)),
            _ => [self.int(first as i64); 2],
        }
    }

    fn int(&mut self, value: i64) -> Value {
        *self.integers.entry(value).or_insert_with(|| self.out.ins().iconst(I64, value))
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let operands: Vec<Pair> = instruction.operands.iter().map(|&operand| self.read(operand)).collect();
        let words = match instruction.operation {
            Operation::Copy | Operation::ReadOnly => operands[0],
            Operation::Primitive(primitive) => {
                [self.primitive(primitive, operands[0][0], operands[operands.len() - 1][0]); 2]
            }
            Operation::Select => {
                [0, 1].map(|word| self.out.ins().select(operands[0][0], operands[1][word], operands[2][word]))
            }
            Operation::Box(tag) => self.boxed(tag, operands[0]),
            Operation::Unbox(tag) => self.unbox(tag, operands[0]),
            Operation::HasTag(tag) => [self.has_tag(tag, operands[0]); 2],
            Operation::Length
                if matches!(self.function.ty(instruction.operands[0]), Type::Any | Type::MutableArray) =>
            {
                [self.length_if(Tag::Array, operands[0]); 2]
            }
            Operation::Length => [operands[0][1]; 2],
            Operation::Array(site) => self.array(&operands, site),
            Operation::Item => self.item(operands[0], operands[1][0]),
            Operation::ReadInt(layout) => [self.read_int(operands[0], instruction.operands[1], layout); 2],
            Operation::SetItem => return self.set_item(operands[0], operands[1][0], operands[2]),
            Operation::Freeze => self.freeze(operands[0]),
            Operation::IsWritable => {
                let length = self.writable_length(operands[0]);
                [self.is_not_zero(length); 2]
            }
            Operation::Get(field) => self.get(field),
            Operation::Add(field) => {
                let [before, _] = self.get(field);
                let after = self.out.ins().iadd(before, operands[0][0]);
                self.out.ins().store(IN_BOUNDS, after, self.context, field.offset() as i32);
                return;
            }
            Operation::Set(field) => {
                self.out.ins().store(IN_BOUNDS, operands[0][0], self.context, field.offset() as i32);
                return;
            }
            Operation::ReloadState => return self.load_state(),
            Operation::Load(words) => {
                let is_float =
                    instruction.result.is_some_and(|result| self.function.ty(result) == Type::Float);
                let (address, offset) = self.state_address(words, operands[0][0]);
                [self.out.ins().load(if is_float { F64 } else { I64 }, IN_BOUNDS, address, offset); 2]
            }
            Operation::Store(words) => {
                let (address, offset) = self.state_address(words, operands[0][0]);
                self.out.ins().store(IN_BOUNDS, operands[1][0], address, offset);
                return;
            }
            Operation::CallForeign => [self.call_foreign(instruction.operands[0], &operands[1..]); 2],
            Operation::Call(callee, site) => match self.call(callee, site, &operands) {
                Some(words) => words,
                None => return,
            },
        };
        if let Some(result) = instruction.result {
            self.locations.write(&mut self.out, result, words);
        }
    }

    /// A test for overflow computes the result too, which the next instruction mostly wants.
    fn primitive(&mut self, primitive: Primitive, a: Value, b: Value) -> Value {
        if let Some((_, result)) = self.checked.take().filter(|&(known, _)| known == (primitive, a, b)) {
            return result;
        }
        let Some((tested, (result, overflows))) = primitives::checked(&mut self.out, primitive, a, b) else {
            return primitives::translate(&mut self.out, primitive, a, b);
        };
        self.checked = Some(((tested, a, b), result));
        overflows
    }

    fn get(&mut self, field: Field) -> Pair {
        // Cranelift then loads it where it is used, and saves no register for it until then.
        let is_fixed = field.is_fixed() && !self.function.is_pipeline;
        let flags = if is_fixed { IN_BOUNDS.with_readonly().with_can_move() } else { IN_BOUNDS };
        let first = self.out.ins().load(
            if field.ty() == Type::Float { F64 } else { I64 },
            flags,
            self.context,
            field.offset() as i32,
        );
        match field.ty() {
            Type::Bool => [self.is_not_zero(first); 2],
            ty if ty.is_pair() => {
                [first, self.out.ins().load(I64, flags, self.context, field.offset() as i32 + 8)]
            }
            _ => [first; 2],
        }
    }

    fn is_not_zero(&mut self, word: Value) -> Value {
        self.out.ins().icmp_imm_u(IntCC::NotEqual, word, 0)
    }

    fn state_address(&mut self, words: Words, index: Value) -> (Value, i32) {
        let mut address = self.out.use_var(self.state);
        if words.count > 1 {
            let last = self.int(i64::from(words.count - 1));
            let index = self.out.ins().umin(index, last);
            let distance = self.out.ins().ishl_imm_u(index, 3);
            address = self.out.ins().iadd(address, distance);
        }
        (address, words.first as i32 * 8)
    }

    fn boxed(&mut self, tag: Tag, [first, second]: Pair) -> Pair {
        let meta = self.int(tag as i64);
        match tag {
            Tag::Bool => [self.out.ins().uextend(I64, first), meta],
            Tag::Float => [self.out.ins().bitcast(I64, MemFlagsData::new(), first), meta],
            Tag::Bytes | Tag::Str => {
                let length = self.out.ins().ishl_imm_u(second, LENGTH_SHIFT);
                [first, self.out.ins().bor(length, meta)]
            }
            _ => [first, meta],
        }
    }

    fn unbox(&mut self, tag: Tag, any: Pair) -> Pair {
        match tag {
            Tag::Bool => [self.is_not_zero(any[0]); 2],
            Tag::Float => [self.out.ins().bitcast(F64, MemFlagsData::new(), any[0]); 2],
            Tag::Bytes | Tag::Str => [any[0], self.length_if(tag, any)],
            _ => [any[0]; 2],
        }
    }

    fn has_tag(&mut self, tag: Tag, [_, meta]: Pair) -> Value {
        let held = self.out.ins().ireduce(I8, meta);
        self.out.ins().icmp_imm_u(IntCC::Equal, held, tag as i64)
    }

    /// The length of `any` if it has `tag`, and otherwise zero.
    fn length_if(&mut self, tag: Tag, any: Pair) -> Value {
        let (matches, zero) = (self.has_tag(tag, any), self.int(0));
        let length = self.out.ins().ushr_imm_u(any[1], LENGTH_SHIFT);
        self.out.ins().select(matches, length, zero)
    }

    /// The address of an item. Goes to `missing` unless it is among the first `length`.
    fn item_address(&mut self, array: Pair, index: Value, length: Value, missing: clif::Block) -> Value {
        let is_missing = self.out.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, length);
        self.jump_if(is_missing, missing);
        let distance = self.out.ins().ishl_imm_u(index, 4);
        self.out.ins().iadd(array[0], distance)
    }

    fn item(&mut self, array: Pair, index: Value) -> Pair {
        let (missing, done) = (self.out.create_block(), self.out.create_block());
        let item = [0, 1].map(|_| self.out.append_block_param(done, I64));
        let length = self.length_if(Tag::Array, array);
        let address = self.item_address(array, index, length, missing);
        let words = [0, 8].map(|offset| self.out.ins().load(I64, IN_BOUNDS, address, offset).into());
        self.out.ins().jump(done, &words);
        self.out.set_cold_block(missing);
        self.enter(missing);
        let zero = self.int(0).into();
        self.out.ins().jump(done, &[zero, zero]);
        self.enter(done);
        item
    }

    fn read_int(&mut self, [start, length]: Pair, offset: Var, layout: IntLayout) -> Value {
        let [distance, _] = self.read(offset);
        let address = self.out.ins().iadd(start, distance);
        // A field at a fixed offset is all but always there, so it is a load behind a branch.
        if let Some(&Constant::Int(offset @ 0..=0xffff_ffff)) = self.function.constant(offset) {
            let (missing, done) = (self.out.create_block(), self.out.create_block());
            let result = self.out.append_block_param(done, I64);
            let is_short =
                self.out.ins().icmp_imm_u(IntCC::UnsignedLessThan, length, offset + layout.width as i64);
            self.jump_if(is_short, missing);
            let value = self.load_int(address, layout);
            self.out.ins().jump(done, &[value.into()]);
            self.out.set_cold_block(missing);
            self.enter(missing);
            let zero = self.int(0);
            self.out.ins().jump(done, &[zero.into()]);
            self.enter(done);
            return result;
        }
        let (rest, none) = (self.int(layout.width as i64 - 1), self.int(0));
        let starts = self.out.ins().isub(length, rest);
        let starts = self.out.ins().smax(starts, none);
        let has_room = self.out.ins().icmp(IntCC::UnsignedLessThan, distance, starts);
        let zero = self.int(std::ptr::from_ref(&ZERO).expose_provenance() as i64);
        let address = self.out.ins().select(has_room, address, zero);
        self.load_int(address, layout)
    }

    fn load_int(&mut self, address: Value, layout: IntLayout) -> Value {
        let ty = match layout.width {
            Width::One => I8,
            Width::Two => I16,
            Width::Four => I32,
            Width::Eight => I64,
        };
        // Unlike the other accesses, it need not be aligned.
        let mut value = self.out.ins().load(ty, MemFlagsData::new().with_notrap(), address, 0);
        if ty != I8 && layout.is_big_endian != cfg!(target_endian = "big") {
            value = self.out.ins().bswap(value);
        }
        match layout.width {
            Width::Eight => value,
            _ if layout.is_signed => self.out.ins().sextend(I64, value),
            _ => self.out.ins().uextend(I64, value),
        }
    }

    fn set_item(&mut self, array: Pair, index: Value, item: Pair) {
        let (done, length) = (self.out.create_block(), self.writable_length(array));
        let address = self.item_address(array, index, length, done);
        self.out.ins().store(IN_BOUNDS, item[0], address, 0);
        self.out.ins().store(IN_BOUNDS, item[1], address, 8);
        self.out.ins().jump(done, &[]);
        self.enter(done);
    }

    fn writable_length(&mut self, [first, meta]: Pair) -> Value {
        let (flag, offset) = (self.int(HAS_HEADER), self.int(HEADER_OFFSET.into()));
        let (has_header, header) = (self.out.ins().band(meta, flag), self.out.ins().iadd(first, offset));
        let nothing = self.int(std::ptr::from_ref(&ZERO).expose_provenance() as i64);
        let address = self.out.ins().select(has_header, header, nothing);
        self.out.ins().load(I64, IN_BOUNDS, address, 0)
    }

    fn freeze(&mut self, [first, meta]: Pair) -> Pair {
        let (done, others) = (self.out.create_block(), self.int(!HAS_HEADER));
        let frozen = self.out.ins().band(meta, others);
        let lacks_header = self.out.ins().icmp(IntCC::Equal, frozen, meta);
        self.jump_if(lacks_header, done);
        let zero = self.int(0);
        self.out.ins().store(IN_BOUNDS, zero, first, HEADER_OFFSET);
        self.out.ins().jump(done, &[]);
        self.enter(done);
        [first, frozen]
    }

    fn array(&mut self, items: &[Pair], site: Site) -> Pair {
        let mut signature = Signature::new(self.out.func.signature.call_conv);
        signature.params.extend([I64, I32].map(AbiParam::new));
        signature.returns.push(AbiParam::new(I64));
        let claim = self.int((Context::claim_items as *const ()).expose_provenance() as i64);
        let (signature, count) =
            (self.out.import_signature(signature), self.out.ins().iconst(I32, items.len() as i64));
        let call = self.out.ins().call_indirect(signature, claim, &[self.context, count]);
        let first = self.out.inst_results(call)[0];
        self.leave_if_failed(site);
        for (offset, &word) in (0..).step_by(8).zip(items.as_flattened()) {
            self.out.ins().store(IN_BOUNDS, word, first, offset);
        }
        [first, self.int(Tag::Array as i64 | (items.len() as i64) << LENGTH_SHIFT)]
    }

    fn leave_if_failed(&mut self, site: Site) {
        if self.failures.last().is_none_or(|&(latest, _)| latest != site) {
            self.failures.push((site, self.out.create_block()));
        }
        let status = self.out.ins().load(I64, IN_BOUNDS, self.context, Context::STATUS_OFFSET as i32);
        self.jump_if(status, self.failures[self.failures.len() - 1].1);
    }

    fn call_foreign(&mut self, callee: Var, operands: &[Pair]) -> Value {
        let callee = self.function.foreign(callee).expect("verified to be a C function");
        let (mut signature, mut arguments) = (Signature::new(self.out.func.signature.call_conv), Vec::new());
        for (parameter, words) in callee.signature().parameters.iter().zip(operands) {
            for (&ty, &word) in words_in_a_call(parameter.ty()).iter().zip(words) {
                signature.params.push(AbiParam::new(ty));
                arguments.push(word);
            }
        }
        signature.returns.push(AbiParam::new(words_in_a_call(callee.signature().result.ty())[0]));
        let (signature, address) =
            (self.out.import_signature(signature), self.int(callee.address().expose_provenance() as i64));
        let call = self.out.ins().call_indirect(signature, address, &arguments);
        self.out.inst_results(call)[0]
    }

    fn call(&mut self, callee: &abi::Function, site: Site, operands: &[Pair]) -> Option<Pair> {
        let mut arguments = vec![self.context];
        for (&ty, words) in callee.parameters().iter().zip(operands) {
            match ty {
                Type::Bool => arguments.push(self.out.ins().uextend(I64, words[0])),
                _ => arguments.extend(&words[..words_in_a_call(ty).len()]),
            }
        }
        let call = self.out.ins().call(self.callees[&callee.address()], &arguments);
        let results = self.out.inst_results(call).to_vec();
        // Any other result may be one that is not safe to use.
        if callee.effect() != abi::Effect::Tries || callee.result() != Some(Type::Bool) {
            self.leave_if_failed(site);
        }
        Some(match callee.result()? {
            Type::Bool => [self.is_not_zero(results[0]); 2],
            _ => [results[0], results[results.len() - 1]],
        })
    }
}
