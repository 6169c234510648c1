//! Prints the tables of `docs/performance.md`. Things that are compared take turns.
//!
//! `cargo bench --bench compare [-- SECTION...]`. It needs Linux, two cores, `taskset`, `cc`, and the servers that
//! `tests/run` installs.

mod book;
mod client;
mod debs;
mod externs;
mod latency;
mod leaf;
mod mqtt;
mod rules;
mod scale;
mod servers;
mod sidecar;
mod threads;
mod throughput;
#[path = "../workloads/mod.rs"]
mod workloads;

use std::process::ExitCode;

const SECTIONS: [(&str, fn()); 10] = [
    ("throughput", throughput::report),
    ("leaf", leaf::report),
    ("mqtt", mqtt::report),
    ("threads", threads::report),
    ("latency", latency::report),
    ("rules", rules::report),
    ("debs", debs::report),
    ("book", book::report),
    ("extern", externs::report),
    ("scale", scale::report),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let [role, port] = &wanted[..]
        && role == sidecar::ROLE
    {
        sidecar::run(port.parse().unwrap());
    }
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("error: there is no section `{unknown}`; choose among {}", names.join(", "));
        return ExitCode::from(2);
    }
    for (name, report) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            report();
        }
    }
    ExitCode::SUCCESS
}

fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// The value that `share` of the samples are below.
fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * share) as usize]
}

/// Has the candidates take `rounds` turns each, and gives the median of each one's figures.
fn alternate<T>(candidates: &mut [T], rounds: usize, mut measure: impl FnMut(&mut T) -> f64) -> Vec<f64> {
    let mut samples = vec![Vec::new(); candidates.len()];
    for _ in 0..rounds {
        candidates.iter_mut().zip(&mut samples).for_each(|(candidate, own)| own.push(measure(candidate)));
    }
    samples.iter_mut().map(|own| quantile(own, 0.5)).collect()
}
