//! Random functions with branches and loops mean the same before and after the passes.

use fastrand::Rng;
use jackfield_runtime_abi::{Tag, functions};

use super::{BACKENDS, build, executable, one_nan, run};
use crate::ir::{Builder, Label, Primitive, Site, Type, Var, Verified, Words};
use crate::{Backend, Executable};

const TYPES: [Type; 5] = [Type::Bool, Type::Int, Type::Float, Type::Bytes, Type::Any];
const TAGS: [Tag; 4] = [Tag::Bool, Tag::Int, Tag::Float, Tag::Bytes];
const INTS: Words = Words { first: 0, count: 4 };
const FLOATS: Words = Words { first: 4, count: 4 };
/// Every value that the function shows is mixed into this word.
const TRACE: u32 = 8;

struct Writer<'b> {
    ir: &'b mut Builder,
    random: Rng,
    /// Assigned at the start, and again anywhere.
    variables: Vec<Var>,
    /// Assigned once, on every path to here.
    temporaries: Vec<Var>,
    /// The tops and ends of the enclosing loops and branches.
    escapes: Vec<Label>,
}

impl Writer<'_> {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn constant(&mut self, ty: Type) -> Var {
        let (int, text) = (self.random.i64(-2..5), self.pick(&["", "12", "0.5", "7"]));
        match ty {
            Type::Bool => self.ir.bool(int % 2 == 0),
            Type::Int => self.ir.int(int),
            Type::Float => self.ir.float(int as f64 / 2.0),
            Type::Bytes => self.ir.bytes(text),
            _ => self.ir.null(),
        }
    }

    fn operand(&mut self, ty: Type) -> Var {
        let pool = if self.random.bool() { &self.variables } else { &self.temporaries };
        match self.random.choice(pool.iter().filter(|&&var| self.ir.ty(var) == ty).collect::<Vec<_>>()) {
            Some(&var) if self.random.u8(..5) > 0 => var,
            _ => self.constant(ty),
        }
    }

    fn compute(&mut self) -> Var {
        let (ty, tag) = (self.pick(&TYPES), self.pick(&TAGS));
        let (unboxed, ring) = (tag.unboxed().unwrap(), if ty == Type::Float { FLOATS } else { INTS });
        let [flag, int, float, text, any] = TYPES.map(|ty| self.operand(ty));
        let [first, second, inner] = [ty, ty, unboxed].map(|ty| self.operand(ty));
        match self.random.u8(..16) {
            0 | 1 => self.ir.copy_as(ty, first),
            2 => self.ir.select(flag, first, second),
            3 | 4 => self.ir.boxed(tag, inner),
            5 => {
                let (fits, held) = (self.ir.has_tag(tag, any), self.ir.unbox(tag, any));
                self.temporaries.push(fits);
                self.ir.select(fits, held, inner)
            }
            6 => self.ir.load_at(if ty == Type::Float { ty } else { Type::Int }, ring, int),
            7 => self.ir.length(text),
            8 => self.ir.unary(Primitive::Not, flag),
            9 if self.random.bool() => self.ir.call(&functions::FORMAT_NUMBER, &[float]),
            9 => {
                self.ir.set_site(Site(self.random.u32(..1000)));
                self.ir.call(&functions::PARSE_NUMBER, &[text])
            }
            choice => {
                let primitive =
                    self.pick(if choice == 10 { &[Primitive::And, Primitive::Or] } else { Primitive::ALL });
                match primitive.operands().iter().map(|&ty| self.operand(ty)).collect::<Vec<_>>()[..] {
                    [left, right] => self.ir.binary(primitive, left, right),
                    ref only => self.ir.unary(primitive, only[0]),
                }
            }
        }
    }

    fn show(&mut self, value: Var) {
        let ir = &mut *self.ir;
        let number = match ir.ty(value) {
            Type::Int => value,
            Type::Bool => ir.unary(Primitive::BoolToInt, value),
            Type::Bytes => ir.length(value),
            Type::Float => {
                let index = self.operand(Type::Int);
                return self.ir.store_at(FLOATS, index, value);
            }
            _ => {
                return TAGS.into_iter().for_each(|tag| {
                    let fits = self.ir.has_tag(tag, value);
                    self.show(fits);
                });
            }
        };
        let before = ir.load(Type::Int, TRACE);
        let spread = ir.with_int(Primitive::IntMul, before, 1_000_003);
        let after = ir.binary(Primitive::IntAdd, spread, number);
        ir.store(TRACE, after);
    }

    fn statements(&mut self, depth: u8) {
        let in_scope = self.temporaries.len();
        for _ in 0..self.random.u8(..8) {
            let (variable, condition) = (self.pick(&self.variables.clone()), self.operand(Type::Bool));
            let value = self.operand(self.ir.ty(variable));
            match self.random.u8(..if depth > 0 { 12 } else { 9 }) {
                0..=3 => {
                    let computed = self.compute();
                    self.temporaries.push(computed);
                    if self.ir.ty(computed) == self.ir.ty(variable) {
                        self.ir.assign(variable, computed);
                    }
                }
                4 | 5 => self.ir.assign(variable, value),
                6 | 7 => self.show(value),
                8 => {
                    let label = self.pick(&self.escapes.clone());
                    self.ir.jump_if(condition, label);
                }
                9 | 10 => self.branches(condition, depth - 1),
                _ => self.counted_loop(depth - 1),
            }
        }
        self.temporaries.truncate(in_scope);
    }

    fn branches(&mut self, condition: Var, depth: u8) {
        let otherwise = if self.random.bool() { self.ir.cold_label() } else { self.ir.label() };
        let done = self.ir.label();
        self.escapes.push(done);
        self.ir.jump_unless(condition, otherwise);
        self.statements(depth);
        self.ir.jump(done);
        self.ir.enter(otherwise);
        self.statements(depth);
        self.ir.continue_at(done);
        self.escapes.pop();
    }

    fn counted_loop(&mut self, depth: u8) {
        let ir = &mut *self.ir;
        let (trips, top, done) = (ir.int(3), ir.label(), ir.label());
        let left = ir.copy_as(Type::Int, trips);
        ir.continue_at(top);
        let is_over = ir.with_int(Primitive::IntLe, left, 0);
        ir.jump_if(is_over, done);
        let fewer = ir.with_int(Primitive::IntSub, left, 1);
        ir.assign(left, fewer);
        self.temporaries.push(fewer);
        self.escapes.extend([top, done]);
        self.statements(depth);
        self.escapes.truncate(self.escapes.len() - 2);
        self.temporaries.pop();
        self.ir.jump(top);
        self.ir.enter(done);
    }
}

fn write_random(ir: &mut Builder, seed: u64) {
    let (ints, float, end) =
        ([0, 1].map(|word| ir.load(Type::Int, word)), ir.load(Type::Float, 4), ir.label());
    let flags = ints.map(|int| ir.with_int(Primitive::IntLt, int, 1));
    let (text, any) = (ir.call(&functions::FORMAT_NUMBER, &[float]), ir.boxed(Tag::Float, float));
    let variables = [&ints[..], &flags, &[float, text, any]].concat();
    let mut writer =
        Writer { ir, random: Rng::with_seed(seed), variables, temporaries: Vec::new(), escapes: vec![end] };
    (0..3).for_each(|_| writer.statements(3));
    writer.ir.continue_at(end);
    writer.variables.clone().into_iter().for_each(|variable| writer.show(variable));
}

/// The final state, and any failure.
type Outcome = ([u64; 9], Option<(String, Site)>);

/// What comes of a few starting states.
fn behaviour(code: &Executable) -> Vec<Outcome> {
    let starts = [(0, 0, 0.0), (1, 0, 2.5), (-3, 2, -1e9), (i64::MAX, 7, 0.1f64)];
    let outcomes = starts.map(|(first, second, float)| {
        let mut words = [first as u64, second as u64, 2, 3, float.to_bits(), 0, 0, 0, 1];
        let failure = run(code, &mut words).err().map(|failure| (failure.fault.to_string(), failure.site));
        words[4..8].iter_mut().for_each(|bits| *bits = one_nan(*bits));
        (words, failure)
    });
    outcomes.into()
}

#[test]
fn the_passes_and_both_back_ends_keep_the_meaning_of_random_functions() {
    let (mut before, mut after) = (0, 0);
    for seed in 0..600 {
        let function = build(|ir| write_random(ir, seed));
        let plain = Verified::new(function.clone()).unwrap();
        let optimised =
            Verified::optimised(function).unwrap_or_else(|invalid| panic!("seed {seed}: {invalid}"));
        let wanted = behaviour(&executable(&plain, Backend::Interpreter));
        // An unoptimised Cranelift is slow, so it sees a share of them.
        for backend in BACKENDS.into_iter().filter(|&backend| backend != Backend::Native || seed % 5 == 0) {
            let found = behaviour(&executable(&optimised, backend));
            assert_eq!(found, wanted, "seed {seed} on {backend:?}:\n{}\nbecame\n{}", *plain, *optimised);
        }
        (before, after) = (before + plain.instructions().count(), after + optimised.instructions().count());
    }
    assert!(after < before && after > before / 4, "of {before} instructions, {after} were left to compare");
}
