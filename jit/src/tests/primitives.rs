//! Each primitive means the same as machine code, interpreted and folded.

use super::{BACKENDS, build, executable, one_nan, run};
use crate::Backend;
use crate::ir::{Builder, Operation, Primitive, Type, Var, Verified};

/// The bits of the values at which an operation is most likely to go wrong.
fn extremes(ty: Type) -> Vec<u64> {
    let (two_52, two_63) = (2f64.powi(52), 2f64.powi(63));
    let ints = [0, 1, 2, 7, 63, 64, 65, 1 << 31, 1 << 32, (1 << 53) + 1, i64::MAX];
    let small = [0.0, 5e-324, 0.5f64.next_down(), 0.5, 1.0, 1.5, 2.5];
    let large = [two_52 - 0.5, two_52 + 1.0, two_63.next_down(), two_63, f64::MAX, f64::INFINITY, f64::NAN];
    match ty {
        Type::Bool => vec![0, 1],
        Type::Int => {
            ints.into_iter().flat_map(|int| [int, -int]).chain([i64::MIN]).map(i64::cast_unsigned).collect()
        }
        _ => small.into_iter().chain(large).flat_map(|float| [float, -float]).map(f64::to_bits).collect(),
    }
}

fn constant(ir: &mut Builder, ty: Type, bits: u64) -> Var {
    match ty {
        Type::Bool => ir.bool(bits != 0),
        Type::Int => ir.int(bits.cast_signed()),
        _ => ir.float(f64::from_bits(bits)),
    }
}

fn load(ir: &mut Builder, ty: Type, word: u32) -> Var {
    if ty != Type::Bool {
        return ir.load(ty, word);
    }
    let bit = ir.load(Type::Int, word);
    ir.with_int(Primitive::IntNe, bit, 0)
}

fn apply_and_store(ir: &mut Builder, primitive: Primitive, [left, right]: [Var; 2], word: u32) {
    let is_unary = primitive.operands().len() == 1;
    let result = if is_unary { ir.unary(primitive, left) } else { ir.binary(primitive, left, right) };
    let result =
        if primitive.result() == Type::Bool { ir.unary(Primitive::BoolToInt, result) } else { result };
    ir.store(word, result);
}

#[track_caller]
fn assert_means(primitive: Primitive, [left, right]: [u64; 2], found: u64, how: impl std::fmt::Debug) {
    let tidy = |bits| if primitive.result() == Type::Float { one_nan(bits) } else { bits };
    let wanted = primitive.evaluate(left, right);
    assert_eq!(tidy(found), tidy(wanted), "{primitive:?} of {left:#x} and {right:#x}, {how:?}");
}

/// The type of the operands, their values, and the values of the second one.
fn operands(primitive: Primitive) -> (Type, Vec<u64>, Vec<u64>) {
    let ty = primitive.operands()[0];
    (ty, extremes(ty), primitive.operands().get(1).map_or(vec![0], |&ty| extremes(ty)))
}

#[test]
fn both_back_ends_follow_the_table_with_variable_and_constant_operands() {
    for &primitive in Primitive::ALL {
        let (ty, lefts, rights) = operands(primitive);
        // A constant operand selects other instructions, such as a multiplication for a division.
        let function = build(|ir| {
            let [left, right] = [0, 1].map(|word| load(ir, ty, word));
            apply_and_store(ir, primitive, [left, right], 2);
            for (&bits, word) in rights.iter().zip(3..) {
                let right = constant(ir, ty, bits);
                apply_and_store(ir, primitive, [left, right], word);
            }
        });
        let function = Verified::new(function).unwrap();
        for backend in BACKENDS {
            let (code, mut words) = (executable(&function, backend), vec![0; 3 + rights.len()]);
            for &left in &lefts {
                for (index, &right) in rights.iter().enumerate() {
                    (words[0], words[1]) = (left, right);
                    run(&code, &mut words).unwrap();
                    assert_means(primitive, [left, right], words[2], backend);
                    assert_means(primitive, [left, right], words[3 + index], (backend, "constant"));
                }
            }
        }
    }
}

#[test]
fn constant_operands_fold_to_the_same_result() {
    for &primitive in Primitive::ALL {
        let (ty, lefts, rights) = operands(primitive);
        let pairs: Vec<_> =
            lefts.iter().flat_map(|&left| rights.iter().map(move |&right| [left, right])).collect();
        let function = build(|ir| {
            for (pair, word) in pairs.iter().zip(0..) {
                let operands = pair.map(|bits| constant(ir, ty, bits));
                apply_and_store(ir, primitive, operands, word);
            }
        });
        let (function, mut words) = (Verified::optimised(function).unwrap(), vec![0; pairs.len()]);
        let is_folded = function.instructions().all(|each| matches!(each.operation, Operation::Store(_)));
        assert!(is_folded, "{primitive:?} was left to run");
        run(&executable(&function, Backend::Interpreter), &mut words).unwrap();
        pairs.iter().zip(words).for_each(|(&pair, found)| assert_means(primitive, pair, found, "folded"));
    }
}

#[test]
fn what_would_trap_on_a_processor_has_a_stated_result() {
    let of = |primitive: Primitive, a: i64, b: i64| primitive.evaluate(a as u64, b as u64) as i64;
    assert_eq!([of(Primitive::IntDiv, 7, 0), of(Primitive::IntDiv, i64::MIN, -1)], [7, i64::MIN]);
    assert_eq!([of(Primitive::IntRem, 7, 0), of(Primitive::IntRem, i64::MIN, -1)], [0, 0]);
    let to_int = |float: f64| Primitive::FloatToInt.evaluate(float.to_bits(), 0) as i64;
    assert_eq!([f64::NAN, 1e300, -1e300].map(to_int), [0, i64::MAX, i64::MIN]);
}
