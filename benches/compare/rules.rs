//! Each kind of rule in one process: from the subject's lookup to the formatted emissions.

use std::time::Instant;

use crate::workloads::{self, Contender, Message};
use crate::{alternate, heading};

pub const ROUNDS: usize = 101;

pub fn nanos_each(contender: &mut dyn Contender, messages: &[Message]) -> f64 {
    let started = Instant::now();
    contender.play(messages);
    started.elapsed().as_nanos() as f64 / messages.len() as f64
}

pub fn report() {
    heading(&["Rule", "JIT, ns", "Interpreter", "Plain Rust", "Interpreter / JIT", "JIT / Rust"]);
    for workload in workloads::all() {
        let nanos = alternate(&mut workload.contenders(), ROUNDS, |(_, each)| {
            nanos_each(&mut **each, &workload.messages)
        });
        let (name, jit, interp) = (workload.name, nanos[0], nanos[1]);
        let (rust, gap) =
            nanos.get(2).map(|rust| (format!("{rust:.0}"), format!("{:.2}", jit / rust))).unwrap_or_default();
        println!("| {name} | {jit:.0} | {interp:.0} | {rust} | {:.2} | {gap} |", interp / jit);
    }
}
