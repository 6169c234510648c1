//! Functions built by hand or at random, run on both back ends. They take and give words of state.

mod arrays;
mod bytes;
mod optimiser;
mod pipelines;
mod primitives;
mod safety;
mod verifier;

use std::cell::Cell;

use jackfield_runtime_abi::StandaloneContext;
use jackfield_runtime_abi::state::Block;

use crate::ir::{Builder, Function, Verified};
use crate::{Backend, Executable, Failure, compile};

const BACKENDS: [Backend; 2] = [Backend::Native, Backend::Interpreter];

fn build(write: impl FnOnce(&mut Builder)) -> Function {
    let mut ir = Builder::new("test");
    write(&mut ir);
    ir.finish()
}

fn executable(function: &Verified, backend: Backend) -> Executable {
    compile(&[function], backend).unwrap().remove(0)
}

/// The function as written and as optimised, on each back end.
fn every_way(write: impl FnOnce(&mut Builder)) -> Vec<Executable> {
    let function = build(write);
    let forms = [Verified::new(function.clone()).unwrap(), Verified::optimised(function).unwrap()];
    forms.iter().flat_map(|form| BACKENDS.map(|backend| executable(form, backend))).collect()
}

/// Runs `code` with `words` as its state.
fn run(code: &Executable, words: &mut [u64]) -> Result<(), Failure> {
    let (words, mut standalone) = (Cell::from_mut(words).as_slice_of_cells(), StandaloneContext::default());
    code.run(&mut standalone.context(Block { words, objects: &[] }))
}

/// The bits of a float, with every NaN made the same: no rule can tell them apart.
fn one_nan(bits: u64) -> u64 {
    if f64::from_bits(bits).is_nan() { f64::NAN.to_bits() } else { bits }
}
