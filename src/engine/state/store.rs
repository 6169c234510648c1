//! One rule's state blocks, by key.
//!
//! Blocks sit in small pages behind a sharded index, so the store grows a little at a time and a
//! block keeps its index. It is not a cache: a block goes only when [`Store::free`] is called.
//!
//! A snapshot or a reload touches no block. It changes the store's *stamp*, and a block whose tag
//! has another stamp is brought up to date before it is used: its page is migrated to the present
//! layout, and it is copied for the snapshot.

use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::{DefaultHashBuilder, HashTable};
use jackfield_limits::KEYS_EXPIRED;

use super::copies::Copies;
use super::memory::{MemoryBudget, MemoryShare};
use super::page::{BlockHandle, BlockRef, Page};
use super::pages::PageTable;
use super::timer::Deadline;
use crate::engine::hashing::widen;
use crate::program::Layout;
use crate::program::Origin;

const PAGE_BYTES: usize = 16 << 10;
/// A page is migrated whole, so this bounds the pause however much its blocks grow.
const MOST_BLOCKS_A_PAGE: usize = 64;
const SHARDS: usize = 256;
/// What a key takes beside its text and its block: its tag, its index entry, its pointer and its allocation.
const KEY_OVERHEAD_BYTES: usize = 56;

pub struct Store {
    pages: PageTable,
    /// The latest generation given out.
    generation: u32,
    vacant: Vec<u32>,
    /// Each entry is half of a key's hash, and its block's index. Empty until the first key.
    shards: Vec<HashTable<(u32, u32)>>,
    hasher: DefaultHashBuilder,
    keys: usize,
    /// The block that [`Self::expire_some`] last looked at.
    expiry_cursor: u32,
    share: MemoryShare,
    layout: Rc<Layout>,
    /// How many times the layout has changed.
    version: u64,
    /// For each slot, the version since which every layout has had it. That is all the history
    /// needed to take a page of any age straight to the present layout.
    kept_since: Vec<u64>,
    /// The blocks that have been copied for a snapshot and not yet taken, while one is being made.
    pub copies: Option<Copies>,
}

/// What a key costs before its text and its objects are counted.
fn fixed_cost(layout: &Layout) -> usize {
    layout.bytes() + layout.timers.len() * size_of::<Deadline>() + KEY_OVERHEAD_BYTES
}

impl Store {
    pub fn new(layout: &Layout, memory: &Rc<MemoryBudget>) -> Self {
        let blocks = (PAGE_BYTES / (layout.bytes() + size_of::<u64>())).clamp(1, MOST_BLOCKS_A_PAGE);
        Self {
            pages: PageTable::new(blocks),
            generation: 0,
            vacant: Vec::new(),
            shards: Vec::new(),
            hasher: Default::default(),
            keys: 0,
            expiry_cursor: 0,
            share: MemoryShare::of(memory),
            layout: Rc::new(layout.clone()),
            version: 0,
            kept_since: vec![0; layout.slots.len()],
            copies: None,
        }
    }

    pub fn keys(&self) -> usize {
        self.keys
    }

    pub fn bytes(&self) -> usize {
        self.share.bytes()
    }

    /// One past the highest index of a block.
    pub fn end(&self) -> u32 {
        self.pages.end()
    }

    #[inline]
    pub fn pages(&self) -> &PageTable {
        &self.pages
    }

    /// The block as it is, which may be vacant or out of date.
    #[inline]
    pub fn peek(&self, handle: BlockHandle) -> Option<BlockRef> {
        self.pages.view().locate(handle).map(|(page, position)| BlockRef {
            page: Rc::clone(page),
            position,
            handle,
        })
    }

    #[inline(always)]
    pub fn get(&mut self, handle: BlockHandle) -> Option<BlockRef> {
        self.get_if_ready(handle).or_else(|| {
            (handle.generation != 0).then(|| self.visit(handle.index))?.filter(|block| block.handle == handle)
        })
    }

    /// `handle`'s block, if it is in use and needs nothing done before a rule runs on it.
    #[inline]
    pub fn get_if_ready(&self, handle: BlockHandle) -> Option<BlockRef> {
        let (page, position) = self.pages.view().locate(handle)?;
        let is_ready = page.tag(position).get() == self.pages.view().tag(handle.generation);
        is_ready.then(|| BlockRef { page: Rc::clone(page), position, handle })
    }

    #[inline]
    pub fn prefetch(&self, handle: BlockHandle) {
        if let Some((page, position)) = self.pages.view().locate(handle) {
            page.prefetch(position);
        }
    }

    pub fn holds(&self, handle: BlockHandle) -> bool {
        self.peek(handle).is_some_and(|block| block.tag().get() as u32 == handle.generation)
    }

    /// The block at `index` as it is, if it is in use.
    pub fn live_block(&self, index: u32) -> Option<BlockRef> {
        self.peek(BlockHandle { index, generation: 0 }).filter(|block| block.tag().get() != 0)
    }

    /// The block at `index`, brought up to date, if it is in use.
    #[inline(never)]
    pub fn visit(&mut self, index: u32) -> Option<BlockRef> {
        let mut block = self.peek(BlockHandle { index, generation: 0 })?;
        if block.page.version != self.version {
            block.page = self.migrate(&block.page);
            *self.pages.place_of(index) = Some(Rc::clone(&block.page));
        }
        block.handle.generation = Some(block.tag().get() as u32).filter(|&generation| generation != 0)?;
        let tag = self.pages.view().tag(block.handle.generation);
        if block.tag().replace(tag) != tag
            && let Some(copies) = &mut self.copies
        {
            copies.add(&block);
        }
        Some(block)
    }

    /// The shard of `key`, and its hash within it.
    #[inline]
    fn locate(&self, key: &[u8]) -> (usize, u32) {
        let hash = self.hasher.hash_one(key);
        ((hash >> 32) as usize % SHARDS, hash as u32)
    }

    pub fn find(&mut self, key: &[u8]) -> Option<BlockRef> {
        let (shard, hash) = self.locate(key);
        let has_key = |index| {
            let block = self.peek(BlockHandle { index, generation: 0 });
            block.is_some_and(|block| block.with_key(|held| held == key))
        };
        let matches = |&(held, index): &(u32, u32)| held == hash && has_key(index);
        let &(_, index) = self.shards.get(shard)?.find(widen(hash), matches)?;
        self.visit(index)
    }

    /// Whether there is memory for its blocks to hold this much more.
    pub fn can_take(&self, bytes: usize) -> bool {
        self.share.can_take(bytes)
    }

    /// The block for `key`, made blank if there is none yet and there is memory for one.
    pub fn claim(&mut self, key: &[u8]) -> Option<BlockRef> {
        self.find(key)
            .or_else(|| self.share.can_take(fixed_cost(&self.layout) + key.len()).then(|| self.insert(key)))
    }

    /// A blank block for a key that has none, whether or not there is memory.
    pub fn insert(&mut self, key: &[u8]) -> BlockRef {
        if self.vacant.is_empty() {
            let first = self.end();
            self.pages.grow();
            self.vacant.extend((first..self.end()).rev());
        }
        let index = self.vacant.pop().expect("a page has at least one block");
        let blocks = self.pages.blocks_a_page();
        let blank = || Rc::new(Page::new(blocks, &self.layout, self.version));
        self.pages.place_of(index).get_or_insert_with(blank);
        // The block is vacant, but its page may need migrating.
        self.visit(index);
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        let block = self.peek(BlockHandle { index, generation: self.generation }).expect("it has a page");
        block.tag().set(self.pages.view().tag(self.generation));
        block.page.keys.borrow_mut()[block.position] = key.into();
        block.page.live_blocks.update(|live_blocks| live_blocks + 1);

        self.shards.resize_with(SHARDS, HashTable::new);
        let (shard, hash) = self.locate(key);
        self.shards[shard].insert_unique(widen(hash), (hash, index), |&(hash, _)| widen(hash));
        self.keys += 1;
        self.share.resize(0, fixed_cost(&self.layout) + key.len());
        block
    }

    /// Accounts for what the block's objects have grown or shrunk by.
    #[inline]
    pub fn recount_heap(&mut self, block: &BlockRef) {
        if self.layout.weight.is_some() {
            self.share.resize(block.page.weight(block.position), block.page.recount_heap(block.position));
        }
    }

    /// Frees the samples that quiet keys hold past their time, for the next few keys in turn.
    pub fn expire_some(&mut self, now_ms: i64) {
        if self.layout.weight.is_none() || self.layout.event_clock.is_some() {
            return;
        }
        for _ in 0..self.end().min(KEYS_EXPIRED) {
            self.expiry_cursor = (self.expiry_cursor + 1) % self.end();
            if let Some(block) = self.visit(self.expiry_cursor) {
                block.block().objects.iter().for_each(|object| object.borrow_mut().expire(now_ms));
                self.recount_heap(&block);
            }
        }
    }

    pub fn free(&mut self, block: BlockRef) {
        let BlockRef { page, position, handle } = &block;
        let key = std::mem::take(&mut page.keys.borrow_mut()[*position]);
        let (shard, hash) = self.locate(&key);
        if let Ok(entry) = self.shards[shard].find_entry(widen(hash), |&(_, index)| index == handle.index) {
            entry.remove();
        }
        self.keys -= 1;
        self.share.resize(fixed_cost(&self.layout) + key.len() + page.weight(*position), 0);
        block.block().words.iter().chain([block.tag()]).for_each(|word| word.set(0));
        block.block().objects.iter().for_each(|object| drop(object.take()));
        self.vacant.push(handle.index);
        page.live_blocks.update(|live_blocks| live_blocks - 1);
        // The first page stays, so that a lone key that comes and goes costs no page each time.
        if page.live_blocks.get() == 0 && handle.index as usize >= self.pages.blocks_a_page() {
            *self.pages.place_of(handle.index) = None;
        }
    }

    /// From now on each block is copied, once, before it is used.
    pub fn begin_copying(&mut self) {
        self.pages.change_stamp();
        self.copies = (self.keys > 0).then(Copies::default);
    }

    /// Changes the layout, keeping the slots that have an origin. No snapshot may be under way.
    pub fn change_layout(&mut self, layout: &Layout, origins: &[Option<Origin>]) {
        self.pages.change_stamp();
        self.version += 1;
        let since =
            |origin: &Option<Origin>| origin.as_ref().map_or(self.version, |from| self.kept_since[from.slot]);
        self.kept_since = origins.iter().map(since).collect();
        self.share.resize(self.keys * fixed_cost(&self.layout), self.keys * fixed_cost(layout));
        self.layout = Rc::new(layout.clone());
    }

    /// Moves what `old` holds to a page in the present layout.
    #[cold]
    fn migrate(&mut self, old: &Page) -> Rc<Page> {
        let blocks = self.pages.blocks_a_page();
        let new = Page::new(blocks, &self.layout, self.version);
        let origins = self.layout.origins(&old.layout.shape());
        for position in (0..blocks).filter(|&position| old.tag(position).get() != 0) {
            for ((slot, origin), &since) in self.layout.slots.iter().zip(&origins).zip(&self.kept_since) {
                if let Some(origin) = origin.as_ref().filter(|_| since <= old.version) {
                    let source = &old.layout.slots[origin.slot];
                    slot.inherit(new.block(position), source, &origin.fields, old.block(position));
                }
            }
            new.tag(position).set(old.tag(position).get());
            self.share.resize(old.weight(position), new.recount_heap(position));
        }
        new.keys.swap(&old.keys);
        new.live_blocks.set(old.live_blocks.get());
        Rc::new(new)
    }

    /// Gives its memory back at once, and its pages to the caller, to free at leisure.
    pub fn into_pages(self) -> impl Iterator<Item = Rc<Page>> {
        self.pages.into_pages()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::{Part, SlotId};

    /// One integer for each operator, in this order.
    fn layout_of(operators: &[&str]) -> Layout {
        let mut layout = Layout::default();
        for operator in operators {
            let id = SlotId { operator: operator.to_string(), window: None, ordinal: 0 };
            layout.claim_slot(id, &[("count", Part::Integer)]);
        }
        layout
    }

    fn filled(layout: &Layout) -> Store {
        let mut store = Store::new(layout, &Rc::default());
        for number in 0..1000u64 {
            store
                .claim(&number.to_le_bytes())
                .unwrap()
                .block()
                .words
                .iter()
                .for_each(|word| word.set(number));
        }
        store
    }

    #[test]
    fn a_freed_block_comes_back_blank_and_its_old_handle_finds_nothing() {
        let mut store = filled(&layout_of(&["a"]));
        let seventh = store.claim(&7u64.to_le_bytes()).unwrap();
        let handle = seventh.handle;
        assert_eq!(store.get(handle).unwrap().block().words[0].get(), 7);

        store.free(seventh);
        let reused = store.claim(b"other").unwrap();
        assert_eq!((reused.handle.index, reused.block().words[0].get()), (handle.index, 0));
        assert!(store.get(handle).is_none());
    }

    #[test]
    fn freeing_every_key_gives_back_the_room_and_the_pages() {
        let mut store = filled(&layout_of(&["a"]));
        for index in 0..1000 {
            let block = store.visit(index).unwrap();
            store.free(block);
        }
        assert_eq!((store.keys(), store.bytes(), store.into_pages().count()), (0, 0, 1));
    }

    #[test]
    fn an_unused_block_misses_many_layouts_and_loses_the_slots_that_any_of_them_lacked() {
        let mut store = filled(&layout_of(&["a", "b"]));
        let mut passed = Vec::new();
        for operators in [&["b"][..], &["c", "b"], &["b", "a"]] {
            let layout = layout_of(operators);
            passed.push(Rc::downgrade(&store.layout));
            store.change_layout(&layout, &layout.origins(&store.layout.shape()));
        }
        assert_eq!(passed.iter().filter(|layout| layout.upgrade().is_some()).count(), 1);
        let block = store.find(&7u64.to_le_bytes()).unwrap();
        assert_eq!(block.block().words.iter().map(|word| word.get()).collect::<Vec<_>>(), [7, 0]);
    }
}
