//! What monitors and the console may see of running rules. Each look is a short step, and changes no result.

use jackfield_limits::{CONSOLE_ROWS, RECENT_ERROR_BYTES, STATE_STEP_BLOCKS, STATE_STEP_BYTES};
use jackfield_runtime_abi::state::{Map, Object, Token};
use jackfield_runtime_abi::{Now, Quoted};

use super::Engine;
use super::state::counts::RuleCounts;
use super::state::errors::RecentError;
use super::state::values::Value;
use super::time::watermark::EventTimeFigures;
use crate::program::{Field, Slot, SlotId};

/// One rule, as a monitor sees it.
pub struct RuleFigures<'e> {
    pub name: Option<&'e str>,
    pub counts: RuleCounts,
    pub keys: usize,
    /// Over all its keys.
    pub slots: usize,
    pub state_bytes: usize,
    /// If it has `:time`.
    pub event_time: Option<EventTimeFigures>,
}

/// One slot of a key's state. A field that is too large to copy in a short step has no value.
pub struct SlotState {
    pub id: SlotId,
    pub fields: Vec<(String, Option<Value>)>,
}

impl<A: Default> Engine<A> {
    /// For each rule, in file order.
    pub fn counts(&self) -> impl Iterator<Item = RuleCounts> {
        self.state.rules.iter().map(|rule| rule.counts)
    }

    /// For each rule, in file order.
    pub fn figures(&self) -> impl Iterator<Item = RuleFigures<'_>> {
        self.program.set.rules().iter().zip(&self.state.rules).map(|(rule, state)| {
            let has_shared_clock = rule.layout.event_clock.is_some_and(|clock| clock.options.is_shared);
            let keys = state.store.keys().saturating_sub(has_shared_clock.into());
            RuleFigures {
                name: rule.name.as_deref(),
                counts: state.counts,
                keys,
                slots: keys * rule.layout.operator_slots().len(),
                state_bytes: state.store.bytes(),
                event_time: rule.layout.event_clock.map(|_| state.event_time),
            }
        })
    }

    /// Those of all rules.
    pub fn held_messages(&self) -> u64 {
        self.state.rules.iter().map(|rule| rule.event_time.held).sum()
    }

    /// By the latest release, with those that it led to.
    #[cfg(test)]
    pub fn periods_made_up_on_event_time(&self) -> u64 {
        self.state.event_firing.periods_made_up
    }

    pub fn state_bytes(&self) -> usize {
        self.state.memory.used.get()
    }

    pub fn state_limit(&self) -> usize {
        self.state.memory.limit.get()
    }

    /// Oldest first.
    pub fn recent_errors(&self, rule: usize) -> Vec<RecentError> {
        self.state.recent_errors.of(rule)
    }

    pub(super) fn forget_recent_errors(&mut self) {
        self.state.recent_errors = Default::default();
    }

    /// The subjects that rules have derived from `subject` alone, as far as its route remembers.
    pub fn derived_subjects(&self, subject: &[u8]) -> impl Iterator<Item = &[u8]> {
        let routes = &self.state.routes;
        let bindings = routes.find(subject).into_iter().flat_map(|id| routes[id].bindings());
        bindings.flat_map(|binding| &binding.ports).filter_map(|port| routes.subject_of(port.get()))
    }

    /// Up to `most` of a rule's keys, from among its first blocks.
    pub fn some_keys(&self, rule: usize, most: usize) -> Vec<Vec<u8>> {
        let store = &self.state.rules[rule].store;
        let blocks = (0..store.end().min(STATE_STEP_BLOCKS)).filter_map(|index| store.live_block(index));
        blocks
            .filter_map(|block| block.with_key(|key| (key.len() <= RECENT_ERROR_BYTES).then(|| key.to_vec())))
            .take(most)
            .collect()
    }

    /// What a rule holds for `key`, if anything.
    pub(super) fn key_state(&mut self, rule: usize, key: &[u8], now: Now) -> Option<Vec<SlotState>> {
        let block = self.state.rules[rule].store.find(key)?;
        let (block, mut room) = (block.block(), STATE_STEP_BYTES);
        let mut read = |slot: &Slot, field: &Field| {
            let object = (field.part.words() == 0).then(|| block.objects[field.offset as usize].borrow());
            match object.as_deref() {
                Some(Object::Map(map)) => return map_fields(map, &mut room),
                Some(Object::Held(held)) => {
                    return vec![(field.name.into(), Some(Value::Integer(held.len() as i64)))];
                }
                _ => {}
            }
            let value = take_room(&mut room, object.map_or(0, |object| object.heap_bytes()))
                .then(|| slot.read(field, block, now.wall_ms - now.steady_ms));
            vec![(field.name.into(), value)]
        };
        let slots = self.program.set.rules()[rule].layout.slots.iter().map(|slot| SlotState {
            id: slot.id.clone(),
            fields: slot.fields.iter().flat_map(|field| read(slot, field)).collect(),
        });
        Some(slots.collect())
    }
}

fn take_room(room: &mut usize, bytes: usize) -> bool {
    room.checked_sub(bytes).map(|left| *room = left).is_some()
}

/// A map's length, and then each of its least keys as a field of its own.
fn map_fields(map: &Map, room: &mut usize) -> Vec<(String, Option<Value>)> {
    let entries = map.iter().take(CONSOLE_ROWS).map(|(key, value)| {
        let name = match key {
            Token::Text(text) => format!("[{}]", Quoted(text)),
            Token::Number(number) => format!("[{number}]"),
            Token::Integer(integer) => format!("[{integer}]"),
            Token::Nothing | Token::List(_) => String::new(),
        };
        (name, take_room(room, value.len()).then(|| Value::decode(value)))
    });
    [("length".into(), Some(Value::Integer(map.len() as i64)))].into_iter().chain(entries).collect()
}
