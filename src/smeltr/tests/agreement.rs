//! Every well-typed program compiles, and the engines agree on its records and exceptions.

use jackfield_runtime_abi::exception::Kind;

use super::generate::Generator;
use super::{ENGINES, Outcome, Simulation, load, rule};

const RECORDS: usize = 24;

/// Gives all that the engines agreed on.
fn compare(seed: u64) -> Vec<Outcome> {
    let mut generator = Generator::new(seed);
    let program = format!("// seed {seed}\n{}", generator.program());
    let rules = load(&rule("", &program));
    let mut simulations = ENGINES.map(|engine| Simulation::new(&rules, engine));
    let agreed = |record: String| {
        let [native, interpreted] = simulations.each_mut().map(|simulation| simulation.publish(&record));
        assert_eq!(native, interpreted, "on {record}, of:\n{program}");
        let is_json = |(_, text): &(_, String)| serde_json::from_str::<serde_json::Value>(text).is_ok();
        let is_sound = native.incidents.is_empty() && native.emissions.iter().all(is_json);
        assert!(is_sound, "{native:?} on {record}, of:\n{program}");
        native
    };
    (0..RECORDS).map(|_| generator.record()).map(agreed).collect()
}

/// `SEEDS=5000 cargo test agreement` searches further.
#[test]
fn the_engines_agree_on_random_programs() {
    let seeds = std::env::var("SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let outcomes: Vec<_> = (0..seeds).flat_map(compare).collect();
    for kind in [Kind::CoercionRefused, Kind::Overflow, Kind::DivideByZero, Kind::IndexOutOfRange] {
        assert!(outcomes.iter().any(|outcome| outcome.counted.contains(&kind)), "nothing raised {kind:?}");
    }
    let clean = outcomes.iter().filter(|each| each.counted.is_empty() && !each.emissions.is_empty()).count();
    assert!(clean > outcomes.len() / 10, "{clean} clean records in {} prove little", outcomes.len());
}
