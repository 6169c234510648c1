//! Where a store's blocks are.

use std::rc::Rc;

use jackfield_runtime_abi::state::Block;

use super::page::{BlockHandle, Page};

const STAMP_STEP: u64 = 1 << 32;

/// A clone is cheap, and keeps the pages in place while their blocks are in use.
#[derive(Clone)]
pub struct PageTable {
    /// A page with no key is given back.
    pages: Rc<Vec<Option<Rc<Page>>>>,
    /// A page has two to this power of blocks.
    page_bits: u32,
    position_mask: u32,
    /// In the high half of the word, and never zero. So no handle's tag is that of a vacant block.
    stamp: u64,
}

impl PageTable {
    /// Each page will have up to `blocks`, which is one at least.
    pub fn new(blocks: usize) -> Self {
        let page_bits = blocks.ilog2();
        Self { pages: Rc::default(), page_bits, position_mask: (1 << page_bits) - 1, stamp: STAMP_STEP }
    }

    pub fn blocks_a_page(&self) -> usize {
        1 << self.page_bits
    }

    /// One past the highest index of a block.
    pub fn end(&self) -> u32 {
        (self.pages.len() as u32) << self.page_bits
    }

    /// Makes a place for one more page.
    pub fn grow(&mut self) {
        Rc::make_mut(&mut self.pages).push(None);
    }

    /// The place of the page that has the block at `index`.
    pub fn place_of(&mut self, index: u32) -> &mut Option<Rc<Page>> {
        &mut Rc::make_mut(&mut self.pages)[(index >> self.page_bits) as usize]
    }

    /// Puts every block out of date.
    pub fn change_stamp(&mut self) {
        self.stamp = self.stamp.checked_add(STAMP_STEP).unwrap_or(STAMP_STEP);
    }

    #[inline]
    pub fn view(&self) -> PageView<'_> {
        let Self { ref pages, page_bits, position_mask, stamp } = *self;
        PageView { pages, page_bits, position_mask, stamp }
    }

    pub fn into_pages(self) -> impl Iterator<Item = Rc<Page>> {
        Rc::unwrap_or_clone(self.pages).into_iter().flatten()
    }
}

/// A table, as a loop can keep it in registers.
#[derive(Clone, Copy)]
pub struct PageView<'t> {
    pages: &'t [Option<Rc<Page>>],
    page_bits: u32,
    position_mask: u32,
    stamp: u64,
}

impl<'t> PageView<'t> {
    /// What a block of this generation has as its tag while it is in use and up to date.
    #[inline]
    pub fn tag(self, generation: u32) -> u64 {
        self.stamp | u64::from(generation)
    }

    /// A block's page, and its position there.
    #[inline]
    pub fn locate(self, handle: BlockHandle) -> Option<(&'t Rc<Page>, usize)> {
        let page = self.pages.get((handle.index >> self.page_bits) as usize)?.as_ref()?;
        Some((page, (handle.index & self.position_mask) as usize))
    }

    /// `handle`'s block, if it is in use and needs nothing done before a rule runs on it.
    #[inline(always)]
    pub fn ready_block(self, handle: BlockHandle, has_objects: bool) -> Option<Block<'t>> {
        let (page, position) = self.locate(handle)?;
        page.block_if_tagged(position, self.tag(handle.generation), has_objects)
    }
}
