//! The language as a whole, on both engines. Loops count steps, so that no test depends on a clock.

mod agreement;
mod behaviour;
mod calls;
mod cost;
mod coverage;
mod errors;
pub mod generate;
mod imports;
mod ports;
mod size;
mod undeclared;

use std::sync::Arc;

use jackfield_runtime_abi::exception::Kind;

use crate::engine::{EngineChoice, Now};
use crate::patchbay::Patchbay;
use crate::program::RuleSet;
use crate::testing::player::{Event, Player};

const ENGINES: [EngineChoice; 2] = [EngineChoice::Jit, EngineChoice::Interp];

/// A rule that runs `code` on the subject `in`, and publishes its records to `out`.
fn rule(options: &str, code: &str) -> String {
    format!(r#"(on "in" (smeltr! "out" {options} "{}"))"#, code.replace('\\', r"\\").replace('"', "\\\""))
}

#[track_caller]
fn load(rules: &str) -> Arc<RuleSet> {
    Patchbay::parse("rules.edn", rules).unwrap_or_else(|rejected| panic!("{rejected}\nin:\n{rules}")).rules
}

/// The title, the program and what is expected, of each case in a file of `cases/`.
fn cases(file: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    file.strip_prefix("== ").unwrap().split("\n\n== ").map(|case| {
        let (title, rest) = case.split_once('\n').unwrap();
        let (program, expected) = rest.trim_end().split_once("\n--\n").unwrap();
        (title, program, expected)
    })
}

/// All that one message came to.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    /// Subjects and payloads.
    emissions: Vec<(String, String)>,
    incidents: Vec<String>,
    /// In the order of [`Kind::ALL`].
    counted: Vec<Kind>,
}

struct Simulation(Player);

impl Simulation {
    fn new(rules: &Arc<RuleSet>, engine: EngineChoice) -> Self {
        Self(Player::new(rules, engine, Now { steady_ms: 0, wall_ms: 1_800_000_000_000 }))
    }

    fn publish(&mut self, payload: impl AsRef<[u8]>) -> Outcome {
        let counts = |player: &Player| player.engine.counts().next().unwrap().exceptions;
        let (before, mut outcome) = (counts(&self.0), Outcome::default());
        for event in self.0.publish("in", payload) {
            match event {
                Event::Emission { subject, payload } => {
                    outcome
                        .emissions
                        .push([subject, payload].map(|bytes| String::from_utf8(bytes).unwrap()).into());
                }
                Event::Header(line) => outcome.incidents.push(String::from_utf8_lossy(&line).into_owned()),
                Event::Report(line) => outcome.incidents.push(line),
            }
        }
        let after = counts(&self.0);
        let times = |kind: Kind| (before[kind as usize]..after[kind as usize]).map(move |_| kind);
        Outcome { counted: Kind::ALL.iter().copied().flat_map(times).collect(), ..outcome }
    }
}

/// The kinds that a record's tag lists.
fn tagged(record: &str) -> Vec<Kind> {
    let record: serde_json::Value = serde_json::from_str(record).unwrap_or_default();
    let entries = record["smeltr"]["exception"]["exceptions"].as_array().into_iter().flatten();
    entries.map(|entry| Kind::named(entry["kind"].as_str().unwrap()).unwrap()).collect()
}
