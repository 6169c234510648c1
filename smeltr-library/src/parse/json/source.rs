//! What can be told from a document's nodes at a look, with nothing built and no exception raised.

use std::cell::Cell;
use std::ops::Range;

use jackfield_limits::JSON_DEPTH;
use jackfield_runtime_abi::document::{Document, Kind, Node};
use jackfield_runtime_abi::{Arena, Value, number};

use crate::parse::record::{Key, Level};
use crate::types::Type;

pub const UNDECLARED: u32 = u32::MAX;
const IRREGULAR: u32 = u32::MAX - 1;

/// Notes one more than the position of each member's field, or [`UNDECLARED`]. If any key has an escape or comes twice,
/// the first note is [`IRREGULAR`].
#[cold]
fn note_fields(members: &[Node], notes: &[Cell<u32>], level: &Level, text: &str) {
    for (count, (member, note)) in members.iter().zip(notes).enumerate() {
        let key = &text[member.key()];
        if member.has_escaped_key || members[..count].iter().any(|earlier| text[earlier.key()] == *key) {
            return notes[0].set(IRREGULAR);
        }
        note.set(level.position(Key::new(key)).map_or(UNDECLARED, |position| position + 1));
    }
}

/// Whether it is a scalar that is always written as it came.
#[inline]
pub fn is_plain(node: &Node) -> bool {
    matches!(node.kind, Kind::Number | Kind::PlainString | Kind::False | Kind::True)
}

/// A text, with its nodes.
#[derive(Clone, Copy)]
pub struct Source<'r, 'm> {
    pub document: &'r Document,
    /// For the nodes of the document's shape, if it has one: the field that each member is, as [`note_fields`] says.
    pub notes: &'r [Cell<u32>],
    pub text: &'m str,
    pub arena: &'m Arena,
}

impl<'r, 'm> Source<'r, 'm> {
    /// An object's members with their notes, if its keys are known beforehand.
    #[inline(always)]
    pub fn noted_members(
        &self,
        positions: Range<usize>,
        level: &Level,
    ) -> Option<impl ExactSizeIterator<Item = (&'r Node, &'r Cell<u32>)> + use<'r>> {
        let (notes, members) = (self.notes.get(positions.clone())?, self.document.nodes().get(positions)?);
        if notes.first()?.get() == 0 {
            note_fields(members, notes, level, self.text);
        }
        (notes[0].get() != IRREGULAR).then(|| members.iter().zip(notes))
    }

    /// Whether it is an array or a small object at `depth`, of such scalars alone, that is written as it came.
    #[inline(never)]
    pub fn is_plain_container(&self, node: &Node, depth: usize) -> bool {
        /// Up to so many keys, comparing each with the others is quicker than a table.
        const FEW_KEYS: usize = 8;
        let (inner, key) = (self.document.within(node), |member: &Node| &self.text.as_bytes()[member.key()]);
        let is_new = |(count, member): (usize, &Node)| {
            !member.has_escaped_key && inner[..count].iter().all(|earlier| key(earlier) != key(member))
        };
        let has_plain_keys = match node.kind {
            Kind::Object => inner.len() <= FEW_KEYS && inner.iter().enumerate().all(is_new),
            kind => kind == Kind::Array,
        };
        has_plain_keys
            && node.is_compact
            && !node.is_broken
            && depth <= JSON_DEPTH
            && inner.iter().all(is_plain)
    }

    /// A value of type `ty`, straight from its node. Declines whatever might raise an exception or need converting.
    #[inline(always)]
    pub fn as_it_is(&self, node: &Node, ty: &Type, depth: usize) -> Option<Value<'m>> {
        // Exchanges send prices in quotes.
        let text = match node.kind {
            Kind::PlainString if matches!(ty, Type::Str) => {
                return self.text.get(node.contents()).map(Value::str);
            }
            Kind::PlainString => self.text.as_bytes().get(node.contents())?,
            Kind::Number => self.text.as_bytes().get(node.span())?,
            Kind::Array if let Type::Array(item) = ty => {
                return self.items_as_they_are(node, item, depth + 1);
            }
            _ => return None,
        };
        match ty {
            Type::Int => {
                let size = |digits| i64::try_from(number::parse_digits(digits)?).ok();
                if let [b'-', digits @ ..] = text { size(digits).map(|size| -size) } else { size(text) }
                    .map(Value::int)
            }
            // The integer `-0` is plain zero.
            Type::Float if text != b"-0" => number::parse(text).map(Value::float),
            _ => None,
        }
    }

    fn items_as_they_are(&self, array: &Node, ty: &Type, depth: usize) -> Option<Value<'m>> {
        let nodes = (depth <= JSON_DEPTH && !array.is_broken).then(|| self.document.within(array))?;
        let items = self.arena.filled(nodes.len(), Value::NULL).ok()?;
        for (item, node) in items.iter_mut().zip(nodes) {
            *item = self.as_it_is(node, ty, depth)?;
        }
        Some(Value::array(items))
    }
}
