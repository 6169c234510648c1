//! On random rules and input, the two engines agree on every emission, error, deadline and count.
//! So does code that shows its steps.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::generate::{Generator, Input};
use super::{ENGINES, Simulation, load};
use crate::engine::{EngineChoice, Now};
use crate::patchbay::operators;

const INPUTS: usize = 60;

/// Gives all that the engines agreed on.
fn compare(seed: u64, unused: &mut BTreeSet<&str>) -> Vec<String> {
    let mut generator = Generator(Rng::with_seed(seed));
    let rules = generator.rules();
    let patchbay = load(&rules);
    for rule in &patchbay.checked {
        rule.body.for_each_call(&mut |call, _| _ = unused.remove(call.operator.name));
    }
    let mut simulations = ENGINES.map(|engine| Simulation::new(&patchbay, engine));
    let mut stepping = Simulation::of(patchbay.showing_steps().unwrap(), EngineChoice::Interp);
    let (mut now, mut agreed) = (Now { steady_ms: 0, wall_ms: 1_700_000_000_000 }, Vec::new());
    simulations.iter_mut().chain([&mut stepping]).for_each(|simulation| drop(simulation.advance(now)));
    for step in 0..INPUTS {
        let input = generator.input();
        if let Input::Pause(pause, jump) = input {
            now = Now { steady_ms: now.steady_ms + pause, wall_ms: now.wall_ms + pause + jump };
        }
        let follow = |simulation: &mut Simulation| {
            let lines = match input {
                Input::Message(subject, payload) => simulation.publish(subject, payload),
                Input::Request(subject, payload) => simulation.request(subject, payload),
                Input::Pause(..) => simulation.advance(now),
            };
            (lines, simulation.0.next_deadline(), simulation.0.counts().collect::<Vec<_>>())
        };
        let [native, interpreted] = simulations.each_mut().map(follow);
        assert_eq!(native, interpreted, "seed {seed}, input {step}, of:\n{rules}");
        assert_eq!(native, follow(&mut stepping), "showing steps, seed {seed}, input {step}, of:\n{rules}");
        assert!(!native.0.iter().any(|line| line.contains("as a bug")), "seed {seed}: {native:?}\n{rules}");
        agreed.extend(native.0);
    }
    agreed
}

/// `SEEDS=5000 cargo test agreement` searches further.
#[test]
fn the_engines_agree_on_random_rules() {
    let seeds = std::env::var("SEEDS").map_or(100, |seeds| seeds.parse().unwrap());
    let mut unused: BTreeSet<_> = operators::all().map(|operator| operator.name).collect();
    let lines: Vec<_> = (0..seeds).flat_map(|seed| compare(seed, &mut unused)).collect();
    assert!(unused.is_empty(), "add these to the grammar in generate.rs: {unused:?}");

    let errors = lines.iter().filter(|line| line.contains(" failed on ")).count();
    let emissions = lines.iter().filter(|line| !line.starts_with('!')).count();
    assert!(errors > 0 && emissions > errors, "{emissions} emissions and {errors} errors prove little");
}
