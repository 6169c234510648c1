//! Writes a function, instruction by instruction.
//!
//! After a jump, a branch or a return, instructions go to a block that nothing reaches, until another
//! is entered. A front end need not track whether its position is reachable.

use std::sync::Arc;

use jackfield_limits::SHORTCUTS_SIZE;
use jackfield_runtime_abi::foreign::ForeignFunction;
use jackfield_runtime_abi::{Field, Tag, abi, functions};

use super::{
    Block, Constant, Exit, Function, Instruction, IntLayout, Label, Operation, Primitive, Resource, Site,
    Type, Var, Width, Words,
};

pub struct Builder {
    function: Function,
    current: Label,
    size: usize,
    site: Site,
}

impl Builder {
    pub fn new(name: impl Into<String>) -> Self {
        let function = Function {
            name: name.into(),
            variables: Vec::new(),
            blocks: vec![Block::default()],
            is_pipeline: false,
        };
        Self { function, current: Label::ENTRY, size: 0, site: Site::default() }
    }

    /// A block that was left without a jump returns.
    pub fn finish(self) -> Function {
        self.function
    }

    /// The instructions and blocks so far, for a front end to limit growth by.
    pub fn size(&self) -> usize {
        self.size + self.function.blocks.len()
    }

    /// Attributes later calls to `site`, and returns the site they had until now.
    pub fn set_site(&mut self, site: Site) -> Site {
        std::mem::replace(&mut self.site, site)
    }

    pub fn ty(&self, var: Var) -> Type {
        self.function.ty(var)
    }

    pub fn constant_of(&self, var: Var) -> Option<&Constant> {
        self.function.constant(var)
    }

    /// A variable that must be assigned on every path to each use.
    pub fn variable(&mut self, ty: Type) -> Var {
        self.function.declare(ty, None)
    }

    pub fn constant(&mut self, constant: Constant) -> Var {
        self.function.declare(constant.ty(), Some(constant))
    }

    pub fn bool(&mut self, value: bool) -> Var {
        self.constant(Constant::Bool(value))
    }

    pub fn int(&mut self, value: i64) -> Var {
        self.constant(Constant::Int(value))
    }

    pub fn float(&mut self, value: f64) -> Var {
        self.constant(Constant::Float(value))
    }

    pub fn bytes(&mut self, value: impl AsRef<[u8]>) -> Var {
        self.constant(Constant::Bytes(value.as_ref().into()))
    }

    pub fn str(&mut self, value: &str) -> Var {
        self.constant(Constant::Str(value.into()))
    }

    pub fn null(&mut self) -> Var {
        self.constant(Constant::Null)
    }

    pub fn prepared(&mut self, resource: Arc<dyn Resource>) -> Var {
        self.constant(Constant::Prepared(resource))
    }

    fn push(&mut self, result: Option<Var>, operation: Operation, operands: &[Var]) {
        self.size += 1;
        let instruction = Instruction { result, operation, operands: operands.to_vec() };
        self.function.blocks[self.current.index()].instructions.push(instruction);
    }

    fn compute(&mut self, ty: Type, operation: Operation, operands: &[Var]) -> Var {
        let result = self.variable(ty);
        self.push(Some(result), operation, operands);
        result
    }

    pub fn assign(&mut self, variable: Var, value: Var) {
        self.push(Some(variable), Operation::Copy, &[value]);
    }

    /// A new variable of type `ty` that starts out as `value`.
    pub fn copy_as(&mut self, ty: Type, value: Var) -> Var {
        self.compute(ty, Operation::Copy, &[value])
    }

    pub fn unary(&mut self, primitive: Primitive, operand: Var) -> Var {
        self.compute(primitive.result(), Operation::Primitive(primitive), &[operand])
    }

    pub fn binary(&mut self, primitive: Primitive, left: Var, right: Var) -> Var {
        self.compute(primitive.result(), Operation::Primitive(primitive), &[left, right])
    }

    /// A binary primitive whose right operand is the integer `right`.
    pub fn with_int(&mut self, primitive: Primitive, left: Var, right: i64) -> Var {
        let right = self.int(right);
        self.binary(primitive, left, right)
    }

    /// A binary primitive whose right operand is the number `right`.
    pub fn with_float(&mut self, primitive: Primitive, left: Var, right: f64) -> Var {
        let right = self.float(right);
        self.binary(primitive, left, right)
    }

    /// Whether it is so large already that shortcuts should be left out, to keep it quick to compile.
    pub fn is_large(&self) -> bool {
        self.size() > SHORTCUTS_SIZE
    }

    /// What `general` gives, by way of `shortcut` where `applies` holds, as it usually does.
    pub fn with_shortcut(
        &mut self,
        applies: impl FnOnce(&mut Self) -> Var,
        shortcut: impl FnOnce(&mut Self) -> Var,
        general: impl FnOnce(&mut Self) -> Var,
    ) -> Var {
        if self.is_large() {
            return general(self);
        }
        let (applies, otherwise, done) = (applies(self), self.cold_label(), self.label());
        self.jump_unless(applies, otherwise);
        let value = shortcut(self);
        let result = self.copy_as(self.ty(value), value);
        self.jump(done);
        self.enter(otherwise);
        let value = general(self);
        self.assign(result, value);
        self.continue_at(done);
        result
    }

    /// -1, 0 or 1 as an `Int`, for an `Int` or a `Float`. It is 0 for NaN.
    pub fn sign(&mut self, number: Var) -> Var {
        let (less, zero) = match self.ty(number) {
            Type::Float => (Primitive::FloatLt, self.float(0.0)),
            _ => (Primitive::IntLt, self.int(0)),
        };
        let [above, below] = [(zero, number), (number, zero)].map(|(lower, higher)| {
            let holds = self.binary(less, lower, higher);
            self.unary(Primitive::BoolToInt, holds)
        });
        self.binary(Primitive::IntSub, above, below)
    }

    pub fn select(&mut self, condition: Var, then: Var, otherwise: Var) -> Var {
        self.compute(self.ty(then), Operation::Select, &[condition, then, otherwise])
    }

    pub fn boxed(&mut self, tag: Tag, value: Var) -> Var {
        self.compute(Type::Any, Operation::Box(tag), &[value])
    }

    /// If `any` has another tag, text comes out empty and a number unspecified.
    pub fn unbox(&mut self, tag: Tag, any: Var) -> Var {
        self.compute(tag.unboxed().unwrap_or(Type::Any), Operation::Unbox(tag), &[any])
    }

    pub fn has_tag(&mut self, tag: Tag, any: Var) -> Var {
        self.compute(Type::Bool, Operation::HasTag(tag), &[any])
    }

    /// The bytes in text, or the items in a tagged or mutable array.
    pub fn length(&mut self, value: Var) -> Var {
        self.compute(Type::Int, Operation::Length, &[value])
    }

    /// Null if there is no such item.
    pub fn item(&mut self, array: Var, index: Var) -> Var {
        self.compute(Type::Any, Operation::Item, &[array, index])
    }

    /// Whether `width` bytes from `offset` are all within `bytes`.
    pub fn has_room(&mut self, bytes: Var, offset: Var, width: Width) -> Var {
        // It is spelt as native code tests a read, so that Cranelift compares once for both.
        let length = self.length(bytes);
        let starts = self.with_int(Primitive::IntSub, length, width as i64 - 1);
        let starts = self.with_int(Primitive::IntMax, starts, 0);
        self.binary(Primitive::UnsignedLt, offset, starts)
    }

    /// The integer at `offset` in `bytes`, or zero if there is no room for it there.
    pub fn read_int(&mut self, bytes: Var, offset: Var, layout: IntLayout) -> Var {
        self.compute(Type::Int, Operation::ReadInt(layout), &[bytes, offset])
    }

    /// A mutable array of `length` nulls.
    pub fn new_array(&mut self, length: Var) -> Var {
        self.call(&functions::NEW_ARRAY, &[length])
    }

    /// Writes to a mutable array, unless it is frozen or has no such item.
    pub fn set_item(&mut self, array: Var, index: Var, value: Var) {
        self.push(None, Operation::SetItem, &[array, index, value]);
    }

    /// Ends all writing to a mutable array, and gives it as a tagged value.
    pub fn freeze(&mut self, array: Var) -> Var {
        self.compute(Type::Any, Operation::Freeze, &[array])
    }

    /// `any` as a frozen mutable array, for a variable that holds a writable one on another path.
    pub fn read_only(&mut self, any: Var) -> Var {
        self.compute(Type::MutableArray, Operation::ReadOnly, &[any])
    }

    /// Whether a mutable array has items, and is not frozen.
    pub fn is_writable(&mut self, array: Var) -> Var {
        self.compute(Type::Bool, Operation::IsWritable, &[array])
    }

    /// A new tagged array of tagged `items`.
    pub fn array(&mut self, items: &[Var]) -> Var {
        // One instruction has all its operands in hand at once.
        const MOST_AT_ONCE: usize = 32;
        if items.len() <= MOST_AT_ONCE {
            return self.compute(Type::Any, Operation::Array(self.site), items);
        }
        let length = self.int(items.len() as i64);
        let array = self.new_array(length);
        for (index, &item) in items.iter().enumerate() {
            let index = self.int(index as i64);
            self.set_item(array, index, item);
        }
        self.freeze(array)
    }

    pub fn get(&mut self, field: Field) -> Var {
        self.compute(field.ty(), Operation::Get(field), &[])
    }

    pub fn add_to(&mut self, counter: Field, amount: Var) {
        self.push(None, Operation::Add(counter), &[amount]);
    }

    pub fn set(&mut self, field: Field, value: Var) {
        self.push(None, Operation::Set(field), &[value]);
    }

    /// Only a pipeline knows that the context's new block is large enough.
    pub(super) fn reload_state(&mut self) {
        self.push(None, Operation::ReloadState, &[]);
    }

    /// Runs a copy of `part`, and goes on where that returns. `edit` sees each instruction, with its label in `part`.
    pub(super) fn inline(&mut self, part: &Function, mut edit: impl FnMut(Label, &mut Instruction)) {
        let (after, first_var) = (self.label(), self.function.variables.len() as u32);
        let (first_label, moved) = (after.0 + 1, |var: &mut Var| var.0 += first_var);
        self.function.variables.extend_from_slice(&part.variables);
        for (label, mut block) in (0..).map(Label).zip(part.blocks.iter().cloned()) {
            for instruction in &mut block.instructions {
                instruction.result.iter_mut().chain(&mut instruction.operands).for_each(moved);
                edit(label, instruction);
            }
            block.exit.successors_mut().iter_mut().for_each(|label| label.0 += first_label);
            match &mut block.exit {
                Exit::Branch(condition, _) => moved(condition),
                Exit::Return => block.exit = Exit::Jump(after),
                Exit::Jump(_) => {}
            }
            self.function.blocks.push(block);
        }
        self.jump(Label(first_label));
        self.enter(after);
    }

    /// One word of the state block, as an `Int` or a `Float`.
    pub fn load(&mut self, ty: Type, word: u32) -> Var {
        let index = self.int(0);
        self.load_at(ty, Words { first: word, count: 1 }, index)
    }

    pub fn store(&mut self, word: u32, value: Var) {
        let index = self.int(0);
        self.store_at(Words { first: word, count: 1 }, index, value);
    }

    pub fn load_at(&mut self, ty: Type, words: Words, index: Var) -> Var {
        self.compute(ty, Operation::Load(words), &[index])
    }

    pub fn store_at(&mut self, words: Words, index: Var, value: Var) {
        self.push(None, Operation::Store(words), &[index, value]);
    }

    /// Calls a runtime function for its result.
    pub fn call(&mut self, function: &'static abi::Function, arguments: &[Var]) -> Var {
        self.compute(function.result().unwrap_or(Type::Any), Operation::Call(function, self.site), arguments)
    }

    /// Calls a runtime function for its effect.
    pub fn perform(&mut self, function: &'static abi::Function, arguments: &[Var]) {
        self.push(None, Operation::Call(function, self.site), arguments);
    }

    /// Calls a C function directly.
    pub fn call_foreign(&mut self, function: &Arc<ForeignFunction>, arguments: &[Var]) -> Var {
        let operands = [&[self.prepared(Arc::<ForeignFunction>::clone(function))], arguments].concat();
        self.compute(function.signature().result.ty(), Operation::CallForeign, &operands)
    }

    pub fn label(&mut self) -> Label {
        self.function.blocks.push(Block::default());
        Label(self.function.blocks.len() as u32 - 1)
    }

    pub fn cold_label(&mut self) -> Label {
        let label = self.label();
        self.function.blocks[label.index()].is_cold = true;
        label
    }

    /// Goes on writing at the end of `label`'s block, and returns the block it was writing.
    pub fn enter(&mut self, label: Label) -> Label {
        std::mem::replace(&mut self.current, label)
    }

    fn close(&mut self, exit: Exit) {
        self.function.blocks[self.current.index()].exit = exit;
        self.current = self.label();
    }

    pub fn jump(&mut self, label: Label) {
        self.close(Exit::Jump(label));
    }

    /// Jumps to `label`, and goes on writing there.
    pub fn continue_at(&mut self, label: Label) {
        self.function.blocks[self.current.index()].exit = Exit::Jump(label);
        self.current = label;
    }

    pub fn branch(&mut self, condition: Var, then: Label, otherwise: Label) {
        self.close(Exit::Branch(condition, [then, otherwise]));
    }

    /// Goes on writing where the condition was false.
    pub fn jump_if(&mut self, condition: Var, label: Label) {
        let next = Label(self.function.blocks.len() as u32);
        self.branch(condition, label, next);
    }

    /// Goes on writing where the condition was true.
    pub fn jump_unless(&mut self, condition: Var, label: Label) {
        let next = Label(self.function.blocks.len() as u32);
        self.branch(condition, next, label);
    }

    pub fn leave(&mut self) {
        self.close(Exit::Return);
    }
}
