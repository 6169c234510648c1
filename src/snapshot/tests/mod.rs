//! State across restarts and reloads, on a made-up clock.

mod continuity;
mod edits;
mod event_time;
mod files;
mod limit;
mod smeltr;

use super::contents;
use super::frames::Refusal;
use crate::engine::{CompiledRules, EngineChoice, Now, Standalone};
use crate::message::Message;
use crate::patchbay::Patchbay;
use crate::testing::player::{Event, Events};

const EVERY_FORM: &str = include_str!("../../../tests/fixtures/snapshot-1/rules.edn");
const SMELTR_STATE: &str = include_str!("../../../tests/fixtures/snapshot-1/smeltr.edn");

/// The Unix time at which scripts begin.
const EPOCH_MS: i64 = 1_700_000_000_000;

#[track_caller]
fn compile(rules: &str, engine: EngineChoice) -> CompiledRules {
    let patchbay = Patchbay::parse("rules.edn", rules).unwrap_or_else(|rejected| panic!("{rejected}"));
    CompiledRules::new(patchbay.rules, engine).unwrap()
}

struct Run {
    engine: Standalone<Events>,
    now: Now,
}

impl Run {
    fn new(rules: &CompiledRules) -> Self {
        let now = Now { steady_ms: 5, wall_ms: EPOCH_MS };
        Self { engine: Standalone::new(rules, Events::default(), now), now }
    }

    /// On both engines, whose disagreements would show among the emissions.
    #[track_caller]
    fn of(rules: &str) -> Self {
        Self::new(&compile(rules, EngineChoice::Both))
    }

    /// A new process at `wall_ms`, whose steady clock has nothing to do with the last one's.
    fn restored(rules: &CompiledRules, snapshot: &[u8], wall_ms: i64) -> Result<Self, Refusal> {
        let now = Now { steady_ms: wall_ms % 977, wall_ms };
        let mut engine = Standalone::new(rules, Events::default(), now);
        contents::restore(snapshot, &mut engine, now)?;
        engine.resume(now);
        Ok(Self { engine, now })
    }

    fn restart(&mut self, rules: &CompiledRules, down_ms: i64) {
        *self = Self::restored(rules, &self.snapshot(), self.now.wall_ms + down_ms).unwrap();
    }

    fn snapshot(&mut self) -> Vec<u8> {
        let mark = self.engine.mark_snapshot(self.now);
        let (mut bytes, batches) = (Vec::new(), std::iter::from_fn(|| self.engine.next_chunk()).map(Ok));
        contents::write(&mut bytes, &mark, batches, &Default::default()).unwrap();
        bytes
    }

    /// Takes steps of `SUBJECT|payload` or `+MS`, and gives all that was emitted since the last call.
    fn play(&mut self, script: &str) -> String {
        for step in script.split_whitespace() {
            if let Some((subject, payload)) = step.split_once('|') {
                self.engine.publish(Message::plain(subject.as_bytes(), payload.as_bytes()));
            } else {
                let pause: i64 = step.parse().unwrap();
                self.now = Now { steady_ms: self.now.steady_ms + pause, wall_ms: self.now.wall_ms + pause };
                self.engine.advance(self.now);
            }
        }
        self.engine.sink.take().iter().map(Event::to_string).collect::<Vec<_>>().join(" ")
    }
}
