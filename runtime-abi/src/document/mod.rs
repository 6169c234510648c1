//! A document as both languages read it: a tree of nodes that point into its text.
//!
//! JSON is read into it by one reader, which takes all that either language allows and notes what was not strict. What
//! that means is the language's business. A binary format adds the nodes itself.

mod escapes;
mod json;
mod long_strings;
mod paths;
mod reader;
mod shapes;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;

use jackfield_limits::{PARSED_VALUES, SPARE_ITEMS};

pub use self::escapes::unescaped;
pub use self::paths::{JsonPath, checked_keys, position_of};
pub use self::reader::Reader;
pub use self::shapes::PlanId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// The text broke off where this value should be.
    #[default]
    Missing,
    Null,
    False,
    True,
    /// It has no exponent, and is short enough to be finite.
    Number,
    /// Any other number.
    WideNumber,
    /// A bare `NaN`, `inf` or `Infinity`.
    NonFinite,
    /// The text between its quotes is the string.
    PlainString,
    EscapedString,
    /// It can be read, but is not strict JSON.
    LenientString,
    Object,
    Array,
    /// A string of a binary format. It has no quotes and no escapes.
    Text,
    /// These two are of a binary format too, and have [`Node::bits`] in place of text.
    Integer,
    Double,
}

/// One value, with its key if it is a member of an object.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub struct Node {
    start: u32,
    end: u32,
    /// How far before `start` the key begins, so that it moves with the value.
    key_distance: u32,
    key_length: u32,
    /// A container's nodes, which stand side by side.
    first: u32,
    count: u32,
    pub kind: Kind,
    pub has_escaped_key: bool,
    /// Whether a container's own keys and punctuation are compact, strict JSON.
    pub is_compact: bool,
    /// Whether the text broke off within a container.
    pub is_broken: bool,
}

impl Node {
    #[inline]
    pub fn new(kind: Kind, span: Range<usize>) -> Self {
        Self { kind, start: span.start as u32, end: span.end as u32, ..Self::default() }
    }

    /// `key` comes before the value, and has no quotes.
    #[inline]
    pub fn with_key(self, key: Range<usize>) -> Self {
        Self { key_distance: self.start - key.start as u32, key_length: (key.end - key.start) as u32, ..self }
    }

    #[inline]
    pub fn with_bits(self, bits: u64) -> Self {
        Self { first: bits as u32, count: (bits >> 32) as u32, ..self }
    }

    #[inline]
    pub fn bits(&self) -> u64 {
        u64::from(self.first) | u64::from(self.count) << 32
    }

    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// What is between a string's quotes.
    #[inline]
    pub fn contents(&self) -> Range<usize> {
        self.start as usize + 1..self.end as usize - 1
    }

    #[inline]
    pub fn key(&self) -> Range<usize> {
        let start = (self.start - self.key_distance) as usize;
        start..start + self.key_length as usize
    }

    /// The positions of a container's nodes.
    #[inline]
    pub fn inner(&self) -> Range<usize> {
        let count = if matches!(self.kind, Kind::Object | Kind::Array) { self.count } else { 0 };
        self.first as usize..self.first as usize + count as usize
    }
}

/// How a text stands as JSON, from best to worst. Bare words for numbers that are not finite do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Validity {
    #[default]
    Strict,
    /// Strict if it is UTF-8, which nobody has asked yet.
    NotAscii,
    /// Strict, but for strings within arrays that are not UTF-8.
    NotUtf8InArrays,
    Invalid,
}

/// It keeps its memory from one text to the next.
#[derive(Default)]
pub struct Document {
    nodes: Vec<Node>,
    /// Its position among those.
    root: usize,
    /// The containers that are still open, each followed by the nodes that it has so far.
    pending: Vec<Node>,
    /// The position among those of the innermost. Its `first` is that of the next one out.
    innermost: u32,
    validity: Validity,
    breakage: Option<(&'static str, usize)>,
}

impl Document {
    #[inline]
    pub fn root(&self) -> &Node {
        &self.nodes[self.root]
    }

    /// The members of an object, or the items of an array. Any other value has none.
    #[inline]
    pub fn within(&self, node: &Node) -> &[Node] {
        self.nodes.get(node.inner()).unwrap_or_default()
    }

    #[inline]
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Why the text broke off, and at which byte. The nodes before that are all there.
    #[inline]
    pub fn breakage(&self) -> Option<(&'static str, usize)> {
        self.breakage
    }

    /// Starts on another document, and gives back the memory that an unusually large one took.
    #[inline]
    pub fn clear(&mut self) {
        let room = SPARE_ITEMS.max(4 * self.nodes.len());
        for nodes in [&mut self.nodes, &mut self.pending] {
            nodes.clear();
            nodes.shrink_to(room);
        }
        (self.validity, self.breakage) = (Validity::Strict, None);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.nodes.len() + self.pending.len() >= PARSED_VALUES
    }

    /// Adds a scalar to the innermost open container, or as the root.
    #[inline]
    pub fn add(&mut self, node: Node) {
        self.pending.push(node);
    }

    /// The same for a container.
    #[inline]
    pub fn open(&mut self, node: Node) {
        let outer = std::mem::replace(&mut self.innermost, self.pending.len() as u32);
        self.pending.push(Node { first: outer, ..node });
    }

    /// Ends the innermost open container.
    #[inline]
    pub fn close(&mut self) -> &mut Node {
        let (position, first) = (self.innermost as usize, self.nodes.len());
        self.nodes.extend_from_slice(&self.pending[position + 1..]);
        self.pending.truncate(position + 1);
        let node = &mut self.pending[position];
        self.innermost = node.first;
        (node.first, node.count) = (first as u32, (self.nodes.len() - first) as u32);
        node
    }

    /// Ends the document, once its root has been added.
    #[inline]
    pub fn finish(&mut self) {
        self.root = self.nodes.len();
        self.nodes.push(self.pending.pop().unwrap_or_default());
    }
}
