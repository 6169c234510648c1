//! The language as a whole, on both engines and a clock that the test keeps.

mod agreement;
mod behaviour;
mod cost;
mod decimals;
mod event_time;
mod fixes;
mod formats;
pub mod generate;
mod names;
mod pinned;
mod pipelines;
mod windows;

use super::Patchbay;
use crate::engine::{EngineChoice, Now};
use crate::message::Message;
use crate::testing::player::{Event, Player};

const ENGINES: [EngineChoice; 2] = [EngineChoice::Jit, EngineChoice::Interp];

/// Loads rules in whichever format they look like.
#[track_caller]
fn load(rules: &str) -> Patchbay {
    let name = if rules.starts_with("on:") || rules.starts_with("every:") { "rules.yml" } else { "rules" };
    Patchbay::parse(name, rules).unwrap_or_else(|rejected| panic!("{rejected}"))
}

/// With the reply subject `inbox`, and the header `Unit` as `K` and then `C`.
fn request(player: &mut Player, subject: &str, payload: impl AsRef<[u8]>) -> Vec<Event> {
    let headers = b"NATS/1.0\r\nUnit: K\r\nUnit: C\r\n\r\n";
    let message = Message { headers, ..Message::plain(subject.as_bytes(), payload.as_ref()) };
    assert!(player.engine.publish(Message { reply: b"inbox", ..message }));
    player.events()
}

/// A player that gives its events as lines.
struct Simulation(Player);

fn lines(events: Vec<Event>) -> Vec<String> {
    events.iter().map(Event::to_string).collect()
}

impl Simulation {
    fn new(patchbay: &Patchbay, engine: EngineChoice) -> Self {
        Self(Player::new(&patchbay.rules, engine, Now::default()))
    }

    fn publish(&mut self, subject: &str, payload: impl AsRef<[u8]>) -> Vec<String> {
        lines(self.0.publish(subject, payload))
    }

    fn request(&mut self, subject: &str, payload: impl AsRef<[u8]>) -> Vec<String> {
        lines(request(&mut self.0, subject, payload))
    }

    /// With its time in the header `T`.
    fn stamped(&mut self, subject: &str, time_ms: i64, payload: &str) -> Vec<String> {
        let headers = format!("NATS/1.0\r\nT: {time_ms}\r\n\r\n");
        self.0.engine.publish(Message {
            headers: headers.as_bytes(),
            ..Message::plain(subject.as_bytes(), payload.as_bytes())
        });
        lines(self.0.events())
    }

    fn end(&mut self) -> Vec<String> {
        lines(self.0.end())
    }

    fn advance(&mut self, now: Now) -> Vec<String> {
        lines(self.0.advance(now))
    }
}
