//! The records of a snapshot, version 1, as `docs/state.md` describes them.
//!
//! Postcard writes variants by position and fields in order, and files are read for ever. So nothing
//! here is reordered, removed or changed: variants are only appended. These types are the format's
//! own, so that the engine's can change freely.

mod sessions;

use std::cell::Cell;

use jackfield_limits::STATE_DEPTH;
use jackfield_runtime_abi::state::{self, ThrottleContents, WindowContents};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::engine::{self};
use crate::program::{self, RuleShape, SlotId, SlotShape};

/// Times and ranks are read within this bound, so that no arithmetic on them can overflow.
const FURTHEST: i64 = 1 << 53;

#[derive(Serialize, Deserialize)]
pub enum Record<'r> {
    /// First, and once.
    Start {
        taken_ms: i64,
        rules: Vec<Rule>,
    },
    /// `values` has one for each field of each of the rule's slots.
    Key {
        rule: u32,
        key: &'r [u8],
        values: Vec<Value>,
    },
    /// In the cache's order.
    Cached {
        subject: &'r [u8],
        payload: &'r [u8],
    },
    /// Last, and once.
    End,
    Position(Position),
    /// A cached value that its publisher asked to be kept. It takes its place among the others.
    Retained {
        subject: &'r [u8],
        payload: &'r [u8],
        needs_acknowledgement: bool,
    },
    Session(sessions::Session),
}

#[derive(Serialize, Deserialize)]
pub struct Position {
    stream: String,
    consumer: String,
    filter: String,
    applied: u64,
    stored_ms: Option<i64>,
    clear: u64,
    failed: Vec<u64>,
    blocked: Option<(u64, Vec<Identity>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Rule {
    identity: Identity,
    slots: Vec<Slot>,
}

#[derive(Serialize, Deserialize)]
enum Identity {
    Named { name: String, key: Option<String> },
    Unnamed { form: String },
}

#[derive(Serialize, Deserialize)]
struct Slot {
    operator: String,
    window: Option<Span>,
    ordinal: u32,
    fields: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Span {
    Ticks(i64),
    Ms(i64),
}

#[derive(Serialize, Deserialize)]
pub enum Value {
    Nothing,
    Integer(i64),
    Number(f64),
    Time(i64),
    Text(Vec<u8>),
    Window { span: Span, values: Vec<f64>, times_ms: Vec<i64>, older: u32, older_are_totals: bool },
    Throttle { span: Span, passes: Vec<i64> },
    Timer { due: Option<i64>, arming_order: u64 },
    List(#[serde(deserialize_with = "list_items")] Vec<Value>),
}

/// Reading recurses, so it must stop at a depth. Serde passes nothing down, and so the thread keeps the count.
fn list_items<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Value>, D::Error> {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.get();
    if depth == STATE_DEPTH {
        return Err(D::Error::custom("lists are nested too deeply"));
    }
    DEPTH.set(depth + 1);
    let items = Vec::deserialize(input);
    DEPTH.set(depth);
    items
}

pub fn bounded(time: i64) -> i64 {
    time.clamp(-FURTHEST, FURTHEST)
}

fn all_bounded(times: Vec<i64>) -> Vec<i64> {
    times.into_iter().map(bounded).collect()
}

impl From<super::Position> for Position {
    fn from(position: super::Position) -> Self {
        let super::Position { stream, consumer, filter, applied, stored_ms, clear, failed, blocked } =
            position;
        let blocked =
            blocked.map(|(sequence, rules)| (sequence, rules.into_iter().map(Into::into).collect()));
        Self { stream, consumer, filter, applied, stored_ms, clear, failed, blocked }
    }
}

impl From<Position> for super::Position {
    fn from(
        Position { stream, consumer, filter, applied, stored_ms, clear, failed, blocked }: Position,
    ) -> Self {
        let blocked =
            blocked.map(|(sequence, rules)| (sequence, rules.into_iter().map(Into::into).collect()));
        let [applied, clear] = [applied, clear].map(|sequence| sequence.min(i64::MAX as u64));
        Self { stream, consumer, filter, applied, stored_ms, clear, failed, blocked }
    }
}

impl From<program::Identity> for Identity {
    fn from(identity: program::Identity) -> Self {
        match identity {
            program::Identity::Named { name, key } => Self::Named { name, key },
            program::Identity::Unnamed { form } => Self::Unnamed { form },
        }
    }
}

impl From<Identity> for program::Identity {
    fn from(identity: Identity) -> Self {
        match identity {
            Identity::Named { name, key } => Self::Named { name, key },
            Identity::Unnamed { form } => Self::Unnamed { form },
        }
    }
}

impl From<RuleShape> for Rule {
    fn from(RuleShape { identity, slots }: RuleShape) -> Self {
        let slot = |SlotShape { id: SlotId { operator, window, ordinal }, fields }| Slot {
            operator,
            window: window.map(Span::from),
            ordinal,
            fields,
        };
        Self { identity: identity.into(), slots: slots.into_iter().map(slot).collect() }
    }
}

impl From<Rule> for RuleShape {
    fn from(Rule { identity, slots }: Rule) -> Self {
        let shape = |Slot { operator, window, ordinal, fields }| SlotShape {
            id: SlotId { operator, window: window.map(state::Span::from), ordinal },
            fields,
        };
        Self { identity: identity.into(), slots: slots.into_iter().map(shape).collect() }
    }
}

impl From<state::Span> for Span {
    fn from(span: state::Span) -> Self {
        match span {
            state::Span::Ticks(ticks) => Self::Ticks(ticks),
            state::Span::Ms(ms) => Self::Ms(ms),
        }
    }
}

impl From<Span> for state::Span {
    fn from(span: Span) -> Self {
        match span {
            Span::Ticks(ticks) => Self::Ticks(ticks),
            Span::Ms(ms) => Self::Ms(ms),
        }
    }
}

impl From<engine::Value> for Value {
    fn from(value: engine::Value) -> Self {
        match value {
            engine::Value::Nothing => Self::Nothing,
            engine::Value::Integer(integer) => Self::Integer(integer),
            engine::Value::Number(number) => Self::Number(number),
            engine::Value::Time(time) => Self::Time(time),
            engine::Value::Text(text) => Self::Text(text),
            engine::Value::Window(WindowContents { span, values, times_ms, older, older_are_totals }) => {
                Self::Window { span: span.into(), values, times_ms, older: older as u32, older_are_totals }
            }
            engine::Value::Throttle(ThrottleContents { span, passes }) => {
                Self::Throttle { span: span.into(), passes }
            }
            engine::Value::Timer { due, arming_order } => Self::Timer { due, arming_order },
            engine::Value::List(items) => Self::List(items.into_iter().map(Into::into).collect()),
        }
    }
}

impl From<Value> for engine::Value {
    fn from(value: Value) -> Self {
        match value {
            Value::Nothing => Self::Nothing,
            Value::Integer(integer) => Self::Integer(integer),
            Value::Number(number) => Self::Number(number),
            Value::Time(time) => Self::Time(bounded(time)),
            Value::Text(text) => Self::Text(text),
            Value::Window { span, values, times_ms, older, older_are_totals } => {
                let (span, times_ms, older) = (span.into(), all_bounded(times_ms), older as usize);
                Self::Window(WindowContents { span, values, times_ms, older, older_are_totals })
            }
            Value::Throttle { span, passes } => {
                Self::Throttle(ThrottleContents { span: span.into(), passes: all_bounded(passes) })
            }
            Value::Timer { due, arming_order } => {
                Self::Timer { due: due.map(bounded), arming_order: arming_order.min(FURTHEST as u64) }
            }
            Value::List(items) => Self::List(items.into_iter().map(Into::into).collect()),
        }
    }
}
