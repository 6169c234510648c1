//! `json`, and a rule's binary payload: a record from the nodes of a document, in one pass that rebuilds only what it must.
//!
//! A declared key's value goes straight to its leaf. Any other value stays a span of the text, provided
//! that the span is compact, strict JSON with no repeated key; otherwise it is built from its parts.

mod in_place;
mod source;

use std::cell::Cell;

use jackfield_formats::Format;
use jackfield_limits::JSON_DEPTH;
use jackfield_runtime_abi::document::{Document, Kind, Node, unescaped};
use jackfield_runtime_abi::{Member, Quoted, Value, exception, number};

pub use self::in_place::read_in_place;
use self::source::Source;
use super::Parser;
use super::call::{Call, Planned, Signature};
use super::record::{Frame, Key, Leaf, Level, Parsed, Record, Shape, Stop, Target};
use crate::convert;
use crate::types::Type;

pub const SIGNATURE: Signature =
    Signature { opening: "json(text", required: 0, options: &["splitDots", "formats"], plan };

fn plan(call: &mut Call<'_>) -> Planned {
    let splits_dots = call.flag("splitDots", false);
    Some((Shape::of_declared(call, splits_dots), Box::new(Json)))
}

struct Json;

impl Parser for Json {
    fn read<'m>(&'m self, record: &mut Record<'_, 'm>, text: &'m str) -> Parsed {
        if text.starts_with('\u{feff}') {
            return Err(record.stop_at_error("expected an object", text));
        }
        let mut reader = record.cx.read_json(text.as_bytes());
        let (document, notes) = reader.with_notes(record.shape.id);
        read_document(record, document, notes, text)
    }
}

/// Reads a payload as `json` would read its JSON.
pub fn read_binary<'m>(record: &mut Record<'_, 'm>, format: &Format, payload: &[u8]) -> Parsed {
    let mut reader = record.cx.other_reader();
    let document = reader.blank_document();
    let text = format.read_into(payload, document, record.cx.arena())?;
    record.cx.charge(payload.len() + text.len());
    if document.root().kind != Kind::Object {
        let json = record.cx.arena().copy_str(&format.to_json(payload)?)?;
        return Err(record.stop_at_error("expected an object", json));
    }
    read_document(record, document, &[], text)
}

#[inline(always)]
fn read_document<'m>(
    record: &mut Record<'_, 'm>,
    document: &Document,
    notes: &[Cell<u32>],
    text: &'m str,
) -> Parsed {
    let source = Source { document, notes, text, arena: record.cx.arena() };
    Builder::new(record, source).root()
}

struct Builder<'r, 'c, 'm> {
    record: &'r mut Record<'c, 'm>,
    source: Source<'r, 'm>,
    /// Counts what compact, strict JSON would not have. A value that adds none can stay a span.
    blemishes: usize,
    /// For each leaf, whether its key has been met. An object's key is marked at its rest. Empty until it is needed.
    seen: &'m mut [bool],
    /// The members that were read of an object in which the text broke off.
    salvaged: Option<Value<'m>>,
    /// The type of the declared field that is being read.
    target: Option<&'m Type>,
}

impl<'r, 'c, 'm> Builder<'r, 'c, 'm> {
    #[inline(always)]
    fn new(record: &'r mut Record<'c, 'm>, source: Source<'r, 'm>) -> Self {
        Self { record, source, blemishes: 0, seen: &mut [], salvaged: None, target: None }
    }

    #[inline(always)]
    fn root(&mut self) -> Parsed {
        let root = self.source.document.root();
        if root.kind != Kind::Object {
            return Err(self
                .record
                .stop_at_error("expected an object", &self.source.text[root.span().start..]));
        }
        if self.record.shape.splits_dots {
            // A later dotted key may add to any object, so nothing is known until all is read.
            let outcome = self.object(root, 1).map(|object| self.salvaged = Some(object));
            if let Some(object) = self.salvaged {
                self.record.distribute_object(&self.record.shape.root, object)?;
            }
            outcome?;
        } else {
            self.declared_object(root, &self.record.shape.root, 1)?;
        }
        self.source.document.breakage().map_or(Ok(()), |_| Err(self.stop()))
    }

    /// For the place where the text broke off.
    #[cold]
    fn stop(&mut self) -> Stop {
        let (problem, at) = self.source.document.breakage().unwrap_or_default();
        self.record.stop_at_error(problem, &self.source.text[at..])
    }

    /// Steps into an object or an array.
    #[inline]
    fn enter(&mut self, container: &Node, depth: usize) -> Parsed<&'r [Node]> {
        if depth > JSON_DEPTH {
            return Err(self
                .record
                .stop_at_error("the text nests too deeply", &self.source.text[container.span().start..]));
        }
        self.blemishes += usize::from(!container.is_compact);
        Ok(self.source.document.within(container))
    }

    #[inline]
    fn leave(&mut self, container: &Node) -> Parsed {
        if container.is_broken { Err(self.stop()) } else { Ok(()) }
    }

    /// Reads an object's members: those that `level` declares to their leaves, the others to `frame`.
    #[inline(always)]
    fn members(
        &mut self,
        object: &Node,
        level: Option<&'m Level>,
        frame: &mut Frame,
        depth: usize,
    ) -> Parsed {
        for member in self.enter(object, depth)? {
            let key = &self.source.text[member.key()];
            let key = Key::new(if member.has_escaped_key { self.unescaped(key)? } else { key });
            match level.and_then(|level| level.find(key)) {
                Some(target) => {
                    self.mark_as_seen(target);
                    self.declared(member, target, depth)?
                }
                None => self.undeclared(member, frame, key, depth)?,
            }
        }
        self.leave(object)
    }

    #[inline(always)]
    fn undeclared(&mut self, node: &Node, frame: &mut Frame, key: Key<'m>, depth: usize) -> Parsed {
        let depth = self.record.depth_under(frame, key.text, depth)?;
        match self.value(node, depth) {
            Ok(Some(value)) => Ok(self.record.add(frame, key, value)?),
            Ok(None) => Ok(()),
            Err(stop) => {
                if let Some(value) = self.salvaged.take() {
                    self.record.add(frame, key, value)?;
                }
                Err(stop)
            }
        }
    }

    fn declared_object(&mut self, object: &Node, level: &'m Level, depth: usize) -> Parsed {
        let Some(members) = self.source.noted_members(object.inner(), level) else {
            return self.any_declared_object(object, level, depth);
        };
        let (rest, mut count) = (self.record.cx.arena().filled(members.len(), Member::default())?, 0);
        for (member, note) in members {
            if let Some(target) = level.target(note.get() - 1) {
                self.declared(member, target, depth)?;
            } else if let Some(value) = self.value(member, depth)? {
                rest[count] = Member { key: &self.source.text[member.key()], value };
                count += 1;
            }
        }
        self.record.leaves[level.rest()] = Value::object(if level.is_open { &rest[..count] } else { &[] });
        Ok(())
    }

    /// The same for an object whose keys are not known beforehand.
    #[inline(never)]
    fn any_declared_object(&mut self, object: &Node, level: &'m Level, depth: usize) -> Parsed {
        if self.seen.is_empty() {
            self.seen = self.record.cx.arena().filled(self.record.shape.root.leaves.end, false)?;
        }
        let mut frame = self.record.stack.open();
        let outcome = self.members(object, Some(level), &mut frame, depth);
        self.record.normalise(&frame)?;
        self.record.close(level, &frame)?;
        outcome
    }

    /// Of a repeated key the last counts, so all that an earlier object gave is forgotten.
    #[inline]
    fn mark_as_seen(&mut self, target: &Target) {
        match target {
            Target::Leaf(leaf) if std::mem::replace(&mut self.seen[leaf.index], true) => {
                self.record.contradict(&leaf.path)
            }
            Target::Leaf(_) => {}
            Target::Object { path, level } => {
                if self.seen[level.rest()] {
                    self.record.contradict(path);
                    self.record.leaves[level.leaves.clone()].fill(Value::NULL);
                    self.seen[level.leaves.clone()].fill(false);
                }
                self.seen[level.rest()] = true;
            }
        }
    }

    #[inline(always)]
    fn declared(&mut self, node: &Node, target: &'m Target, depth: usize) -> Parsed {
        match target {
            Target::Leaf(leaf) => match self.source.as_it_is(node, &leaf.ty, depth) {
                Some(value) => self.record.leaves[leaf.index] = value,
                None => self.convert(node, leaf, depth)?,
            },
            Target::Object { level, .. } if node.kind == Kind::Object => {
                self.declared_object(node, level, depth + 1)?
            }
            Target::Object { path, .. } => {
                let value = self.other_value(node, depth)?;
                self.record.refuse_as_object(path, value.unwrap_or_default());
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn convert(&mut self, node: &Node, leaf: &'m Leaf, depth: usize) -> Parsed {
        let text = match node.kind {
            _ if matches!(leaf.ty, Type::Variant) => None,
            Kind::PlainString => Some(&self.source.text[node.contents()]),
            Kind::EscapedString | Kind::LenientString => {
                Some(self.unescaped(&self.source.text[node.contents()])?)
            }
            _ => None,
        };
        if let Some(text) = text {
            return Ok(self.record.set_text(leaf, text)?);
        }
        self.target = Some(&leaf.ty);
        let value = self.value(node, depth);
        self.target = None;
        match value {
            Ok(value) => Ok(self.record.set(leaf, value.unwrap_or_default())?),
            Err(stop) => {
                if let Some(value) = self.salvaged.take() {
                    self.record.set(leaf, value)?;
                }
                Err(stop)
            }
        }
    }

    /// A value inside a container at `depth`. A number that is not finite is no value.
    #[inline]
    fn value(&mut self, node: &Node, depth: usize) -> Parsed<Option<Value<'m>>> {
        Ok(Some(match node.kind {
            Kind::Number | Kind::PlainString => Value::json(&self.source.text[node.span()]),
            Kind::False | Kind::True => Value::bool(node.kind == Kind::True),
            _ => return self.other_value(node, depth),
        }))
    }

    #[inline(never)]
    fn other_value(&mut self, node: &Node, depth: usize) -> Parsed<Option<Value<'m>>> {
        Ok(Some(match node.kind {
            Kind::Number | Kind::PlainString | Kind::EscapedString => {
                Value::json(&self.source.text[node.span()])
            }
            Kind::False | Kind::True => Value::bool(node.kind == Kind::True),
            Kind::Null => Value::NULL,
            Kind::Text => Value::str(&self.source.text[node.span()]),
            Kind::Integer => Value::int(node.bits().cast_signed()),
            Kind::Double => Value::float(f64::from_bits(node.bits())),
            // Dotted keys may have to be merged with an object, which a span would not allow.
            kind @ (Kind::Object | Kind::Array)
                if (kind == Kind::Array || !self.record.shape.splits_dots)
                    && self.source.is_plain_container(node, depth + 1) =>
            {
                Value::json(&self.source.text[node.span()])
            }
            Kind::Object => self.object(node, depth + 1)?,
            Kind::Array => self.array(node, depth + 1)?,
            Kind::LenientString => {
                self.blemishes += 1;
                Value::str(self.unescaped(&self.source.text[node.contents()])?)
            }
            Kind::WideNumber | Kind::NonFinite => return Ok(self.finite(&self.source.text[node.span()])),
            Kind::Missing => return Err(self.stop()),
        }))
    }

    #[inline(never)]
    fn finite(&mut self, number: &'m str) -> Option<Value<'m>> {
        let mut target = self.target;
        while let Some(Type::Array(item)) = target {
            target = Some(item);
        }
        // An integer that becomes text need not fit a double.
        if number::parse(number.as_bytes()).is_some()
            || target == Some(&Type::Str) && convert::is_integer(number)
        {
            return Some(Value::json(number));
        }
        self.blemishes += 1;
        let token = Quoted(number.as_bytes());
        self.record.raise(exception::Kind::NaN, format_args!("{token} is not a finite number"));
        None
    }

    fn unescaped(&self, contents: &str) -> Parsed<&'m str> {
        Ok(unescaped(self.record.cx.arena(), contents.as_bytes())?)
    }

    fn object(&mut self, node: &Node, depth: usize) -> Parsed<Value<'m>> {
        let (blemishes, mut frame) = (self.blemishes, self.record.stack.open());
        let outcome = self.members(node, None, &mut frame, depth);
        // Dotted keys may have to be merged with it, which a span would not allow.
        if self.record.normalise(&frame)? || self.record.shape.splits_dots {
            self.blemishes += 1;
        }
        let arena = self.record.cx.arena();
        let members = self.record.stack.pop(frame.base);
        if outcome.is_ok() && self.blemishes == blemishes {
            return Ok(Value::json(&self.source.text[node.span()]));
        }
        let object = Value::object(arena.copy(members)?);
        self.salvaged = (outcome.is_err() && !members.is_empty()).then_some(object);
        outcome.map(|()| object)
    }

    fn array(&mut self, node: &Node, depth: usize) -> Parsed<Value<'m>> {
        let blemishes = self.blemishes;
        let nodes = self.enter(node, depth)?;
        let items = self.record.cx.arena().filled(nodes.len(), Value::NULL)?;
        for (item, node) in items.iter_mut().zip(nodes) {
            // Part of an array would pass for the whole, so none of it is kept.
            *item = self.value(node, depth).inspect_err(|_| self.salvaged = None)?.unwrap_or_default();
        }
        self.leave(node)?;
        Ok(if self.blemishes == blemishes {
            Value::json(&self.source.text[node.span()])
        } else {
            Value::array(items)
        })
    }
}
