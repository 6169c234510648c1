//! Reads one text after another: by its shape if that is known, and otherwise plainly. The document is the same either way.

use std::cell::Cell;
use std::ops::Range;

use jackfield_limits::{RESTING_DOCUMENTS, SHAPES, SPARE_ITEMS};

use super::shapes::Shape;
use super::tokens::Text;
use super::{Document, JsonPath, Node, PlanId, Validity};

/// Learning a shape takes about as long as this many messages gain by one.
const COST_OF_A_MISS: u32 = 3;
/// Enough for every shape to be learnt twice.
const MOST_DEBT: u32 = 2 * COST_OF_A_MISS * SHAPES as u32;

type Note = Cell<u32>;

#[derive(Default)]
pub struct Reader {
    document: Document,
    /// The shape that the document was read by, if any was. The document then begins with its nodes.
    shape: Option<Box<Shape>>,
    /// The other shapes, the latest to be used last.
    #[expect(clippy::vec_box, reason = "each is large, and they change places")]
    others: Vec<Box<Shape>>,
    /// What recent misses have cost, less what hits have gained.
    debt: u32,
    /// How many more texts are read plainly, since shapes did not pay.
    resting: u32,
    /// For the [`Text`].
    room: Vec<u8>,
}

impl Reader {
    /// The latest to be read.
    #[inline]
    pub fn document(&mut self) -> &mut Document {
        &mut self.document
    }

    /// For a reader of another format to fill.
    pub fn blank_document(&mut self) -> &mut Document {
        self.others.extend(self.shape.take());
        self.document.clear();
        &mut self.document
    }

    /// Tries no shape, and learns none.
    pub fn read_plainly(&mut self, bytes: &[u8]) -> &mut Document {
        self.others.extend(self.shape.take());
        self.document.read_json(&Text::new(bytes, &mut self.room));
        &mut self.document
    }

    #[inline(never)]
    pub fn read(&mut self, bytes: &[u8]) {
        match &self.shape {
            // Only a fresh start gives back the memory that a large text took.
            Some(shape)
                if self.document.nodes.capacity() <= SPARE_ITEMS
                    && shape.read(Text::new(bytes, &mut self.room), &mut self.document) =>
            {
                self.debt = self.debt.saturating_sub(1)
            }
            _ => self.read_otherwise(bytes),
        }
    }

    #[inline(never)]
    fn read_otherwise(&mut self, bytes: &[u8]) {
        if self.resting > 0 {
            self.resting -= 1;
            self.read_plainly(bytes);
            return;
        }
        let (text, document) = (Text::new(bytes, &mut self.room), &mut self.document);
        let tried = self.shape.take_if(|_| document.nodes.capacity() <= SPARE_ITEMS);
        self.others.extend(self.shape.take());
        let found = self.others.iter().rposition(|shape| shape.read_afresh(text, document));
        self.shape = found.map(|position| self.others.remove(position));
        self.others.extend(tried);
        if self.shape.is_some() {
            self.debt = self.debt.saturating_sub(1);
            return;
        }
        document.read_json(&text);
        if Shape::can_be_learnt(document) {
            let mut shape = if self.others.len() >= SHAPES { self.others.remove(0) } else { Box::default() };
            self.others.extend(shape.learn(document, bytes).map(|()| shape));
        }
        self.debt += COST_OF_A_MISS;
        if self.debt > MOST_DEBT {
            (self.debt, self.resting) = (MOST_DEBT / 2, RESTING_DOCUMENTS);
        }
    }

    /// What `path` leads to in the document, which was read from `text`, if that is valid.
    #[inline]
    pub fn find(&mut self, path: &JsonPath, text: &[u8]) -> Option<&Node> {
        let position = self.known_position(path).or_else(|| self.search(path, text))?;
        self.document.nodes.get(position)
    }

    /// The same, if it takes no search.
    #[inline]
    pub(crate) fn known(&self, path: &JsonPath) -> Option<&Node> {
        self.document.nodes.get(self.known_position(path)?)
    }

    #[inline]
    fn known_position(&self, path: &JsonPath) -> Option<usize> {
        self.shape.as_ref()?.node_at(path.id).filter(|_| self.document.validity == Validity::Strict)
    }

    #[inline(never)]
    fn search(&mut self, path: &JsonPath, text: &[u8]) -> Option<usize> {
        let position = self.document.follow(path.keys(), text)?;
        self.shape.iter_mut().for_each(|shape| shape.remember(path.id, position));
        Some(position)
    }

    /// The document, and a word for each of its shape's nodes, in which a plan can keep what it has worked out from their
    /// keys. Each is zero at first. If there are any, the text did not break off, and nests no deeper than Smeltr allows.
    #[inline]
    pub fn with_notes(&mut self, plan: PlanId) -> (&Document, &[Note]) {
        (&self.document, self.shape.as_mut().map_or(&[], |shape| shape.notes_of(plan)))
    }

    /// The same if the document was read by a shape with a compact root, and the positions of that root's members.
    #[inline(always)]
    pub fn with_compact_root(&mut self, plan: PlanId) -> Option<(&Document, &[Note], Range<usize>)> {
        let shape = self.shape.as_mut()?;
        let members = shape.compact_root.clone()?;
        Some((&self.document, shape.notes_of(plan), members))
    }
}
