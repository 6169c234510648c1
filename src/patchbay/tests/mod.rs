//! The language as a whole, on both engines and a clock that the test keeps.

mod agreement;
mod behaviour;
mod cost;
mod generate;

use std::sync::Arc;

use super::Patchbay;
use crate::engine::{CompiledRules, Engine, EngineChoice, Inbound, Incident, Now, Outlet, RuleSet};

const ENGINES: [EngineChoice; 2] = [EngineChoice::Jit, EngineChoice::Interp];

/// Loads rules in whichever format they look like.
#[track_caller]
fn load(rules: &str) -> Patchbay {
    let name = if rules.starts_with("on:") || rules.starts_with("every:") { "rules.yml" } else { "rules" };
    Patchbay::parse(name, rules).unwrap_or_else(|rejected| panic!("{rejected}"))
}

/// A line for each emission, `SUBJECT|payload`, and for each report, which starts with `! `.
#[derive(Default)]
struct Lines(Vec<String>);

impl Outlet for Lines {
    type Audience = ();

    fn listens(&mut self, _: &[u8], (): &mut ()) -> bool {
        true
    }

    fn emit(&mut self, subject: &[u8], (): &mut (), payload: &[u8]) {
        self.0.push([subject, payload].map(String::from_utf8_lossy).join("|"));
    }

    fn report(&mut self, incident: &Incident<'_>) {
        self.0.extend((!incident.is_step()).then(|| format!("! {incident}")));
    }
}

struct Simulation(Engine<Lines>);

impl Simulation {
    fn new(patchbay: &Patchbay, engine: EngineChoice) -> Self {
        Self::of(patchbay.rules.clone(), engine)
    }

    fn of(rules: Arc<RuleSet>, engine: EngineChoice) -> Self {
        let compiled = CompiledRules::new(rules, engine).unwrap();
        Self(Engine::new(&compiled, Lines::default(), Now::default()))
    }

    fn publish(&mut self, subject: &str, payload: impl AsRef<[u8]>) -> Vec<String> {
        self.0.publish(Inbound::plain(subject.as_bytes(), payload.as_ref()), |_, ()| ()).unwrap();
        std::mem::take(&mut self.0.outlet_mut().0)
    }

    /// With the reply subject `inbox`, and the header `Unit` as `K` and then `C`.
    fn request(&mut self, subject: &str, payload: impl AsRef<[u8]>) -> Vec<String> {
        let headers = b"NATS/1.0\r\nUnit: K\r\nUnit: C\r\n\r\n";
        let message = Inbound { headers, ..Inbound::plain(subject.as_bytes(), payload.as_ref()) };
        self.0.request(message, b"inbox", |_, ()| ()).unwrap();
        std::mem::take(&mut self.0.outlet_mut().0)
    }

    fn advance(&mut self, now: Now) -> Vec<String> {
        self.0.advance(now);
        std::mem::take(&mut self.0.outlet_mut().0)
    }
}
