//! A run of state blocks that share one layout, and the reference through which one of them is used.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use jackfield_runtime_abi::prefetch;
use jackfield_runtime_abi::state::{Block, Object};

use crate::program::Layout;

/// A reference to a block that may since have been freed. The default refers to none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockHandle {
    pub index: u32,
    /// Tells apart the keys that have used the block. It is never zero for one in use.
    pub generation: u32,
}

/// Each block's words begin with its tag, which belongs to the store and is zero while it is vacant.
pub struct Page {
    words: Box<[Cell<u64>]>,
    objects: Box<[RefCell<Object>]>,
    words_each: usize,
    objects_each: usize,
    pub keys: RefCell<Box<[Box<[u8]>]>>,
    /// How many blocks are in use.
    pub live_blocks: Cell<u32>,
    pub layout: Rc<Layout>,
    /// How many times the store's layout had changed when the page was made.
    pub version: u64,
}

impl Page {
    pub fn new(blocks: usize, layout: &Rc<Layout>, version: u64) -> Self {
        let (words_each, objects_each) = (layout.words as usize + 1, layout.objects as usize);
        Self {
            words: vec![Cell::new(0); blocks * words_each].into(),
            objects: vec![RefCell::default(); blocks * objects_each].into(),
            words_each,
            objects_each,
            keys: RefCell::new(vec![Box::default(); blocks].into()),
            live_blocks: Cell::new(0),
            layout: Rc::clone(layout),
            version,
        }
    }

    #[inline]
    pub fn block(&self, position: usize) -> Block<'_> {
        Block { words: self.words(position), objects: self.objects(position) }
    }

    #[inline(always)]
    pub fn objects(&self, position: usize) -> &[RefCell<Object>] {
        &self.objects[position * self.objects_each..][..self.objects_each]
    }

    #[inline(always)]
    fn words(&self, position: usize) -> &[Cell<u64>] {
        let tag = position * self.words_each;
        &self.words[tag + 1..tag + self.words_each]
    }

    /// A block, if it has this tag. A rule that has no objects of its own is spared the work of finding the engine's.
    #[inline(always)]
    pub fn block_if_tagged(&self, position: usize, tag: u64, has_objects: bool) -> Option<Block<'_>> {
        let (own_tag, words) =
            self.words.get(position * self.words_each..)?.get(..self.words_each)?.split_first()?;
        let objects = || if has_objects { self.objects(position) } else { &[] };
        (own_tag.get() == tag).then(|| Block { words, objects: objects() })
    }

    #[inline]
    pub fn tag(&self, position: usize) -> &Cell<u64> {
        &self.words[position * self.words_each]
    }

    #[inline]
    pub fn prefetch(&self, position: usize) {
        prefetch(&self.words[position * self.words_each..][..self.words_each]);
    }

    /// What a block's objects held when they were last weighed.
    pub fn weight(&self, position: usize) -> usize {
        self.layout.weight.map_or(0, |word| self.block(position).words[word as usize].get() as usize)
    }

    /// Weighs a block's objects afresh.
    #[inline]
    pub fn recount_heap(&self, position: usize) -> usize {
        let Some(word) = self.layout.weight else { return 0 };
        let block = self.block(position);
        let weight = block.objects.iter().map(|object| object.borrow().heap_bytes()).sum();
        block.words[word as usize].set(weight as u64);
        weight
    }
}

/// A block, held so that its rule can run while the store is changed by re-entry.
pub struct BlockRef {
    pub page: Rc<Page>,
    pub position: usize,
    pub handle: BlockHandle,
}

impl BlockRef {
    #[inline]
    pub fn block(&self) -> Block<'_> {
        self.page.block(self.position)
    }

    /// A rule that has no objects of its own is spared the work of finding those of the engine.
    #[inline]
    pub fn block_for(&self, has_objects: bool) -> Block<'_> {
        Block { words: self.words(), objects: if has_objects { self.objects() } else { &[] } }
    }

    #[inline(always)]
    pub fn words(&self) -> &[Cell<u64>] {
        self.page.words(self.position)
    }

    #[inline(always)]
    pub fn objects(&self) -> &[RefCell<Object>] {
        self.page.objects(self.position)
    }

    #[inline]
    pub fn tag(&self) -> &Cell<u64> {
        self.page.tag(self.position)
    }

    #[inline(always)]
    pub fn with_key<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        read(&self.page.keys.borrow()[self.position])
    }
}
