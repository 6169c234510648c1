//! From an engine's state, the cache and the sessions to records, and back.

use std::io::{self, Read, Write};
use std::sync::Arc;

use super::Position;
use super::format::{Record, bounded};
use super::frames::{Reader, Refusal, Writer};
use crate::broker::SavedSession;
use crate::engine::{CachedValue, Changes, Engines, Mark, Now, StateChunk};
use crate::message::Qos;
use crate::program::RuleShape;

/// What a snapshot holds besides the rules' state.
#[derive(Default)]
pub struct Extras {
    /// Oldest subject first.
    pub cached: Vec<Arc<CachedValue>>,
    pub positions: Vec<Position>,
    pub sessions: Vec<SavedSession>,
}

pub fn write(
    out: impl Write,
    mark: &Mark,
    batches: impl Iterator<Item = io::Result<StateChunk>>,
    Extras { cached, positions, sessions }: &Extras,
) -> io::Result<()> {
    let mut writer = Writer::new(out)?;
    let rules = mark.rules.rules().iter().map(|rule| rule.shape().into()).collect();
    writer.write(&Record::Start { taken_ms: mark.taken_ms, rules })?;
    for batch in batches {
        let batch = batch?;
        for (key, values) in batch.keys(mark) {
            let values = values.into_iter().map(Into::into).collect();
            writer.write(&Record::Key { rule: batch.rule as u32, key, values })?;
        }
    }
    for CachedValue { subject, payload, retained } in cached.iter().map(Arc::as_ref) {
        writer.write(&match retained {
            Some(qos) => Record::Retained { subject, payload, needs_acknowledgement: *qos > Qos::AtMostOnce },
            None => Record::Cached { subject, payload },
        })?;
    }
    for session in sessions {
        writer.write(&Record::Session(session.into()))?;
    }
    for position in positions {
        writer.write(&Record::Position(position.clone().into()))?;
    }
    writer.write(&Record::End)
}

pub struct Restored {
    pub taken_ms: i64,
    pub changes: Changes,
    pub extras: Extras,
}

/// Fills a new engine, and leaves its clock at the snapshot's instant. After a refusal the engine
/// may hold part of the state, and must not be used.
pub fn restore(input: impl Read, engine: &mut Engines<impl Default>, now: Now) -> Result<Restored, Refusal> {
    const OUT_OF_PLACE: Refusal = Refusal::Damaged("a record is out of place");
    let mut reader = Reader::new(input)?;
    let Record::Start { taken_ms, rules } = reader.read()? else { return Err(OUT_OF_PLACE) };
    let (taken_ms, rules) = (bounded(taken_ms), rules.into_iter().map(RuleShape::from).collect::<Vec<_>>());
    let (mut plan, mut held) = (engine.begin_restoring(&rules, taken_ms, now), 0);
    let mut extras = Extras::default();
    let value = |subject: &[u8], payload: &[u8], retained| {
        Arc::new(CachedValue { subject: subject.into(), payload: payload.into(), retained })
    };
    loop {
        match reader.read()? {
            Record::Key { rule, key, values } if plan.expects(rule as usize, values.len()) => {
                let values: Vec<_> = values.into_iter().map(Into::into).collect();
                held += plan.held_among(rule as usize, &values);
                engine.restore_key(&plan, rule as usize, key, values);
            }
            Record::Cached { subject, payload } => extras.cached.push(value(subject, payload, None)),
            Record::Retained { subject, payload, needs_acknowledgement } => {
                let qos = if needs_acknowledgement { Qos::AtLeastOnce } else { Qos::AtMostOnce };
                extras.cached.push(value(subject, payload, Some(qos)));
            }
            Record::Session(session) => extras.sessions.push(session.into()),
            Record::Position(position) => extras.positions.push(position.into()),
            Record::End => break,
            Record::Start { .. } | Record::Key { .. } => return Err(OUT_OF_PLACE),
        }
    }
    reader.finish()?;
    plan.changes.held_dropped = held - engine.held_messages();
    Ok(Restored { taken_ms, changes: plan.changes, extras })
}
