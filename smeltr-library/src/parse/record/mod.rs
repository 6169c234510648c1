//! The result of a parse under construction: its leaves, its undeclared keys and its exceptions.
//!
//! A parser either writes a declared field to its leaf, or gathers keys, which are normalised and handed
//! to their leaves at the end. However the text ends, what was read before is kept.

mod keys;
mod outputs;
mod shape;

use std::fmt;

use jackfield_limits::EXCEPTIONS_PER_PARSE;
use jackfield_runtime_abi::exception::Kind;
use jackfield_runtime_abi::{ArenaFull, Context, Fault, Member, Quoted, Tag, Value};

use crate::convert::{self, Refused};
use crate::json;
use crate::record::Exceptions;
use crate::spell::Shown;
use crate::types::Type;
use keys::Stack;
pub use keys::{Frame, Key};
pub use outputs::{Outputs, closed_type};
pub use shape::{Leaf, Level, Shape, Target};

/// Why a parser ends early.
pub enum Stop {
    /// The text broke off. Only [`Record::stop_at_error`] gives this.
    Broken,
    Failed(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl From<ArenaFull> for Stop {
    #[cold]
    fn from(full: ArenaFull) -> Self {
        Self::Failed(full.into())
    }
}

pub type Parsed<T = ()> = Result<T, Stop>;

pub struct Record<'c, 'm> {
    pub cx: &'c mut Context<'m>,
    pub shape: &'m Shape,
    pub leaves: &'m mut [Value<'m>],
    pub stack: Stack<'m>,
    /// The root's gathered keys, at the bottom of the stack.
    gathered: Frame,
    /// Why the text broke off, and the text from there on.
    breakage: (&'static str, &'m str),
    /// How many more exceptions of each kind may be raised.
    allowed: [u8; Kind::ALL.len()],
}

impl<'c, 'm> Record<'c, 'm> {
    #[inline(always)]
    pub fn new(cx: &'c mut Context<'m>, shape: &'m Shape) -> Result<Self, ArenaFull> {
        let leaves = cx.arena().filled(shape.root.leaves.end, Value::NULL)?;
        Ok(Self::with_leaves(cx, shape, leaves))
    }

    #[inline(always)]
    pub fn with_leaves(cx: &'c mut Context<'m>, shape: &'m Shape, leaves: &'m mut [Value<'m>]) -> Self {
        let (stack, allowed) = (Stack::default(), [EXCEPTIONS_PER_PARSE; _]);
        Self { cx, shape, leaves, gathered: stack.open(), stack, breakage: ("", ""), allowed }
    }

    /// Makes the result an object, even if it has no fields.
    #[inline]
    pub fn mark_present(&mut self) {
        let rest = &mut self.leaves[self.shape.root.rest()];
        if rest.is_null() {
            *rest = Value::object(&[]);
        }
    }

    /// The array of leaves.
    #[inline(always)]
    pub fn finish(&mut self, parser: &str, outcome: Parsed) -> Result<Value<'m>, Fault> {
        if let Err(Stop::Failed(fault)) = outcome {
            return Err(fault);
        }
        if self.stack.height() > 0 {
            self.normalise(&self.gathered.clone())?;
            let members = self.cx.arena().copy(self.stack.pop(0))?;
            self.distribute(&self.shape.root, members)?;
        }
        if outcome.is_err() {
            let (problem, rest) = self.breakage;
            match Quoted(rest.as_bytes()) {
                Quoted([]) => self.raise(Kind::Unparsable, format_args!("{parser}: {problem}, at the end")),
                rest => self.raise(Kind::Unparsable, format_args!("{parser}: {problem}, at {rest}")),
            }
        }
        Ok(Value::array(std::mem::take::<&mut [_]>(&mut self.leaves)))
    }

    /// Adds a key to the root, to be dealt with at the end.
    #[inline(always)]
    pub fn gather(&mut self, key: &'m str, text: &'m str) -> Parsed {
        let mut frame = self.gathered.clone();
        self.depth_under(&mut frame, key, 1)?;
        self.add(&mut frame, Key::new(key), Value::str(text))?;
        self.gathered = frame;
        Ok(())
    }

    /// Hands the members of a normalised object to the leaves of `level`.
    pub fn distribute_object(&mut self, level: &Level, object: Value<'m>) -> Result<(), Fault> {
        let members = self.cx.arena().copy(object.members())?;
        self.distribute(level, members)
    }

    fn distribute(&mut self, level: &Level, members: &'m mut [Member<'m>]) -> Result<(), Fault> {
        let mut undeclared = 0;
        for index in 0..members.len() {
            let Member { key, value } = members[index];
            match level.find(Key::new(key)) {
                Some(Target::Leaf(leaf)) => self.set(leaf, value)?,
                Some(Target::Object { level, .. }) if value.tag() == Tag::Object => {
                    self.distribute_object(level, value)?;
                }
                Some(Target::Object { path, .. }) => self.refuse_as_object(path, value),
                None => {
                    members[undeclared] = Member { key, value };
                    undeclared += 1;
                }
            }
        }
        self.leaves[level.rest()] = Value::object(if level.is_open { &members[..undeclared] } else { &[] });
        Ok(())
    }

    /// Makes the normalised members of the innermost object the rest of `level`.
    #[inline]
    pub fn close(&mut self, level: &Level, frame: &Frame) -> Result<(), ArenaFull> {
        let members = self.stack.pop(frame.base);
        let kept = self.cx.arena().copy(if level.is_open { members } else { &[] })?;
        self.leaves[level.rest()] = Value::object(kept);
        Ok(())
    }

    pub fn set(&mut self, leaf: &Leaf, value: Value<'m>) -> Result<(), Fault> {
        let mut kept = self.cx.exceptions().len();
        let converted = convert::to(self.cx, value, &leaf.ty, leaf.format.as_deref(), Kind::UnparsableField)?;
        // An array of objects raises one for each field that is refused.
        while kept < self.cx.exceptions().len() && self.claim_exception(Kind::UnparsableField) {
            kept += 1;
        }
        self.cx.edit_exceptions(|exceptions| exceptions.truncate(kept));
        self.leaves[leaf.index] = converted.unwrap_or_else(|Refused| self.refuse(leaf, value));
        Ok(())
    }

    #[inline]
    pub fn set_text(&mut self, leaf: &Leaf, text: &'m str) -> Result<(), Fault> {
        self.leaves[leaf.index] = match leaf.ty {
            Type::Str => Value::str(text),
            _ => convert::from_text(self.cx, text, &leaf.ty, leaf.format.as_deref())?
                .unwrap_or_else(|Refused| self.refuse(leaf, Value::str(text))),
        };
        Ok(())
    }

    /// Gives the null that takes the value's place.
    #[cold]
    fn refuse(&mut self, leaf: &Leaf, value: Value<'m>) -> Value<'m> {
        if self.claim_exception(Kind::UnparsableField) {
            let value = self.as_spelt(value);
            convert::raise_for_field(self.cx, Kind::UnparsableField, &leaf.path, value, &leaf.ty);
        }
        Value::NULL
    }

    /// So that a message shows a container's JSON, whether that stayed a span or was built from its parts.
    fn as_spelt(&mut self, value: Value<'m>) -> Value<'m> {
        match value.tag() {
            Tag::Array | Tag::Object => json::to_json(self.cx, value).map_or(value, Value::json),
            _ => value,
        }
    }

    /// For a declared object whose value is none. Null will do.
    #[cold]
    pub fn refuse_as_object(&mut self, path: &str, value: Value<'m>) {
        if !value.is_null() {
            let value = self.as_spelt(value);
            self.raise(Kind::UnparsableField, format_args!("{path} is {}, which is no object", Shown(value)));
        }
    }

    #[cold]
    pub fn contradict(&mut self, key: &str) {
        let key = Quoted(key.as_bytes());
        self.raise(Kind::KeyContradiction, format_args!("the key {key} has two values; the later is kept"));
    }

    /// Notes why reading cannot go on at `rest`.
    #[cold]
    pub fn stop_at_error(&mut self, problem: &'static str, rest: &'m str) -> Stop {
        self.breakage = (problem, rest);
        Stop::Broken
    }

    #[cold]
    pub fn raise(&mut self, kind: Kind, message: fmt::Arguments<'_>) {
        if self.claim_exception(kind) {
            self.cx.raise(kind, message);
        }
    }

    /// One text could otherwise raise an exception for every few bytes that it has.
    fn claim_exception(&mut self, kind: Kind) -> bool {
        let allowed = &mut self.allowed[kind as usize];
        allowed.checked_sub(1).map(|left| *allowed = left).is_some()
    }
}
