//! Reading JSON by the shape of an earlier message.
//!
//! A feed's messages mostly differ only in their values. A *shape* is the nodes of one that the plain reader has read,
//! and the text between its values: the keys and the punctuation of its objects. If another message has the same text
//! there, it has the same nodes, and only the values need scanning. Any of those may be of another kind or length.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use jackfield_limits::{JSON_DEPTH, JSON_GET_DEPTH, SHAPE_STEPS, SHAPE_VALUES};

use super::tokens::{CHUNK, Literal, Text};
use super::{Document, Kind, Node, Validity};

const REMEMBERED_PATHS: usize = 32;
/// A Smeltr program has up to three.
const REMEMBERED_PLANS: usize = 32;
/// Depth is counted from here, so that a shape takes only what both languages do.
const ROOT_DEPTH: usize = JSON_GET_DEPTH - JSON_DEPTH + 1;

/// Stands for a path, or for a plan of fields, in what a shape remembers. The default stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlanId(u64);

impl PlanId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

#[derive(Default)]
pub(super) struct Shape {
    /// The last is the root.
    nodes: Vec<Node>,
    /// The positions of its members, if its own text is compact.
    pub compact_root: Option<Range<usize>>,
    steps: Vec<Step>,
    /// That of the text in the steps.
    validity: Validity,
    /// Some paths, and the positions of the nodes that they lead to.
    paths: [(PlanId, usize); REMEMBERED_PATHS],
    notes: [(PlanId, Vec<Cell<u32>>); REMEMBERED_PLANS],
}

/// Up to a chunk of text that must come next, and what follows it.
struct Step {
    text: Literal,
    node: u32,
    depth: u16,
    next: Next,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    /// The node, which is a value of any kind.
    Value,
    /// The start or the end of the node, which is an object whose members have steps of their own.
    Start,
    End,
    MoreText,
}

fn has_members(node: &Node) -> bool {
    node.kind == Kind::Object && node.count > 0
}

impl Shape {
    pub fn can_be_learnt(document: &Document) -> bool {
        document.validity != Validity::Invalid
            && has_members(document.root())
            && document.nodes.len() <= SHAPE_VALUES
    }

    /// Becomes the shape of a document that was read plainly from `bytes`. None if that takes too many steps.
    pub fn learn(&mut self, document: &Document, bytes: &[u8]) -> Option<()> {
        self.nodes.clone_from(&document.nodes);
        self.compact_root = Some(document.root()).filter(|root| root.is_compact).map(Node::inner);
        self.steps.clear();
        self.notes.iter_mut().for_each(|(plan, _)| *plan = PlanId::default());
        (self.validity, self.paths) = Default::default();
        self.add_object(document.root, ROOT_DEPTH, bytes, &mut 0)
    }

    /// Adds the steps of an object at `depth`, from the byte `at` on.
    fn add_object(&mut self, object: usize, depth: usize, bytes: &[u8], at: &mut usize) -> Option<()> {
        for position in self.nodes[object].inner() {
            let member = self.nodes[position];
            let (Range { start, end }, is_fixed) =
                (member.span(), has_members(&member) && depth < JSON_GET_DEPTH);
            self.add_steps(
                &bytes[*at..start],
                position,
                depth,
                if is_fixed { Next::Start } else { Next::Value },
            )?;
            *at = if is_fixed { start } else { end };
            if is_fixed {
                self.add_object(position, depth + 1, bytes, at)?;
            }
        }
        let end = self.nodes[object].span().end;
        self.add_steps(&bytes[std::mem::replace(at, end)..end], object, depth, Next::End)
    }

    /// `text` is not empty.
    fn add_steps(&mut self, text: &[u8], node: usize, depth: usize, next: Next) -> Option<()> {
        (self.steps.len() + text.len().div_ceil(CHUNK) <= SHAPE_STEPS).then_some(())?;
        for part in text.chunks(CHUNK) {
            self.steps.push(Step {
                text: Literal::new(part)?,
                node: node as u32,
                depth: depth as u16,
                next: Next::MoreText,
            });
        }
        self.validity =
            self.validity.max(if text.is_ascii() { Validity::Strict } else { Validity::NotAscii });
        self.steps.last_mut().map(|last| last.next = next)
    }

    /// As [`Self::read`], into any document.
    pub fn read_afresh(&self, text: Text<'_>, document: &mut Document) -> bool {
        text.at(0).after(&self.steps[0].text).is_some() && {
            document.clear();
            document.nodes.extend_from_slice(&self.nodes);
            document.root = self.nodes.len() - 1;
            self.read(text, document)
        }
    }

    /// Reads a text into a document that begins with this shape's nodes. Declines if the text has another shape.
    #[inline(always)]
    pub fn read(&self, text: Text<'_>, document: &mut Document) -> bool {
        document.nodes.truncate(self.nodes.len());
        document.validity = self.validity;
        let (mut nodes, mut next) = (&mut document.nodes[..], text.at(0));
        for step in &self.steps {
            let Some(start) = next.after(&step.text) else { return false };
            let (node, at) = (&mut nodes[step.node as usize], start.position() as u32);
            if step.next != Next::Value {
                std::hint::cold_path();
                node.start = if step.next == Next::Start { at } else { node.start };
                (node.end, next) = (at, start);
                continue;
            }
            node.start = at;
            if let Some((kind, end)) = start.usual_scalar() {
                (node.kind, node.end, next) = (kind, end.position() as u32, end);
            } else if let Some(end) = step.read_other_value(text, document) {
                (nodes, next) = (&mut document.nodes[..], text.at(end));
            } else {
                return false;
            }
        }
        let mut at = next.position();
        if at < text.bytes().len() {
            text.next_token(&mut at, &mut true);
        }
        at == text.bytes().len() && u32::try_from(at).is_ok()
    }

    #[inline]
    pub fn node_at(&self, path: PlanId) -> Option<usize> {
        let (known, position) = self.paths[path.0 as usize % REMEMBERED_PATHS];
        (known == path).then_some(position)
    }

    pub fn remember(&mut self, path: PlanId, position: usize) {
        // What is within a value comes after the shape's own nodes, and may be elsewhere in the next message.
        if position < self.nodes.len() {
            self.paths[path.0 as usize % REMEMBERED_PATHS] = (path, position);
        }
    }

    #[inline(always)]
    pub fn notes_of(&mut self, plan: PlanId) -> &[Cell<u32>] {
        let position = self.notes.iter().position(|&(known, _)| known == plan).unwrap_or_else(|| {
            self.add_notes(plan);
            0
        });
        &self.notes[position].1
    }

    /// They go first, ahead of those of rules that have been replaced. The oldest make room.
    #[cold]
    fn add_notes(&mut self, plan: PlanId) {
        let unused = self.notes.iter().position(|&(known, _)| known == PlanId::default());
        self.notes[..=unused.unwrap_or(REMEMBERED_PLANS - 1)].rotate_right(1);
        let (owner, notes) = &mut self.notes[0];
        *owner = plan;
        notes.clear();
        notes.resize(self.nodes.len(), Cell::new(0));
    }
}

impl Step {
    /// Has the plain reader read the node, whose start is set.
    #[cold]
    #[inline(never)]
    fn read_other_value(&self, text: Text<'_>, document: &mut Document) -> Option<usize> {
        let end = document.other_value(&text, document.nodes[self.node as usize], self.depth.into());
        document.nodes[self.node as usize] = document.pending.pop()?;
        end
    }
}
