//! One rule's state blocks, by key.
//!
//! Blocks sit in fixed-size pages behind a sharded index, so the store grows a little at a time and a
//! block never moves. It is not a cache: a block goes only when [`Store::free`] is called.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::{DefaultHashBuilder, HashTable};
use jackfield_runtime_abi::state::{Block, Object};

use super::Layout;
use super::routes::widen;

const PAGE_BYTES: usize = 16 << 10;
const SHARDS: usize = 256;

/// A reference to a block that may since have been freed. The default refers to none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BlockHandle {
    index: u32,
    generation: u32,
}

/// Each block's words begin with one for its generation, which is odd while the block is in use.
struct Page {
    words: Box<[Cell<u64>]>,
    objects: Box<[RefCell<Object>]>,
    keys: RefCell<Box<[Box<[u8]>]>>,
    words_each: usize,
    objects_each: usize,
}

/// A block, held so that its rule can run while the store is changed by re-entry.
pub(super) struct Lease {
    page: Rc<Page>,
    position: usize,
    pub handle: BlockHandle,
}

impl Lease {
    #[inline]
    pub fn block(&self) -> Block<'_> {
        let Page { words, objects, words_each, objects_each, .. } = &*self.page;
        Block {
            words: &words[self.position * words_each..][1..*words_each],
            objects: &objects[self.position * objects_each..][..*objects_each],
        }
    }

    #[inline]
    fn generation(&self) -> &Cell<u64> {
        &self.page.words[self.position * self.page.words_each]
    }

    fn next_generation(&mut self) {
        self.handle.generation = (self.generation().get() as u32).wrapping_add(1);
        self.generation().set(self.handle.generation.into());
    }

    pub fn with_key<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        read(&self.page.keys.borrow()[self.position])
    }
}

pub(super) struct Store {
    pages: Vec<Rc<Page>>,
    /// A page has two to this power of blocks.
    page_bits: u32,
    vacant: Vec<u32>,
    /// Each entry is half of a key's hash, and its block's index. Empty until the first key.
    shards: Vec<HashTable<(u32, u32)>>,
    hasher: DefaultHashBuilder,
}

impl Store {
    pub fn new(layout: &Layout) -> Self {
        let page_bits = (PAGE_BYTES / (layout.bytes() + size_of::<u64>())).max(1).ilog2();
        Self {
            pages: Vec::new(),
            page_bits,
            vacant: Vec::new(),
            shards: Vec::new(),
            hasher: Default::default(),
        }
    }

    #[inline]
    fn lease(&self, handle: BlockHandle) -> Lease {
        let page = Rc::clone(&self.pages[(handle.index >> self.page_bits) as usize]);
        Lease { page, position: handle.index as usize & ((1 << self.page_bits) - 1), handle }
    }

    #[inline]
    pub fn get(&self, handle: BlockHandle) -> Option<Lease> {
        let lease = (handle.generation % 2 == 1).then(|| self.lease(handle))?;
        (lease.generation().get() == u64::from(handle.generation)).then_some(lease)
    }

    /// The shard of `key`, and its hash within it.
    fn locate(&self, key: &[u8]) -> (usize, u32) {
        let hash = self.hasher.hash_one(key);
        ((hash >> 32) as usize % SHARDS, hash as u32)
    }

    /// The block for `key`, made blank if there is none yet.
    pub fn claim(&mut self, key: &[u8], layout: &Layout) -> Lease {
        self.shards.resize_with(SHARDS, HashTable::new);
        let (shard, hash) = self.locate(key);
        let at = |index| self.lease(BlockHandle { index, generation: 0 });
        let matches = |&(held, index): &(u32, u32)| held == hash && at(index).with_key(|held| held == key);
        if let Some(&(_, index)) = self.shards[shard].find(widen(hash), matches) {
            let mut lease = at(index);
            lease.handle.generation = lease.generation().get() as u32;
            return lease;
        }
        let index = self.vacant.pop().unwrap_or_else(|| self.add_page(layout));
        self.shards[shard].insert_unique(widen(hash), (hash, index), |&(hash, _)| widen(hash));
        let mut lease = self.lease(BlockHandle { index, generation: 0 });
        lease.page.keys.borrow_mut()[lease.position] = key.into();
        lease.next_generation();
        lease
    }

    /// Gives the new page's first block, and leaves the rest vacant.
    fn add_page(&mut self, layout: &Layout) -> u32 {
        let (blocks, first) = (1 << self.page_bits, (self.pages.len() as u32) << self.page_bits);
        let (words_each, objects_each) = (layout.words as usize + 1, layout.objects as usize);
        self.pages.push(Rc::new(Page {
            words: vec![Cell::new(0); blocks * words_each].into(),
            objects: vec![RefCell::default(); blocks * objects_each].into(),
            keys: RefCell::new(vec![Box::default(); blocks].into()),
            words_each,
            objects_each,
        }));
        self.vacant.extend((first + 1..first + blocks as u32).rev());
        first
    }

    pub fn free(&mut self, mut lease: Lease) {
        let key = std::mem::take(&mut lease.page.keys.borrow_mut()[lease.position]);
        let (shard, hash) = self.locate(&key);
        if let Ok(entry) =
            self.shards[shard].find_entry(widen(hash), |&(_, index)| index == lease.handle.index)
        {
            entry.remove();
        }
        lease.block().words.iter().for_each(|word| word.set(0));
        lease.block().objects.iter().for_each(|object| *object.borrow_mut() = Object::Empty);
        lease.next_generation();
        self.vacant.push(lease.handle.index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_block_comes_back_blank_and_its_old_handle_finds_nothing() {
        let mut layout = Layout::default();
        layout.claim_words(100);
        let mut store = Store::new(&layout);
        for number in 0..1000u64 {
            store.claim(&number.to_le_bytes(), &layout).block().words[99].set(number);
        }
        let seventh = store.claim(&7u64.to_le_bytes(), &layout);
        let handle = seventh.handle;
        assert_eq!(store.get(handle).unwrap().block().words[99].get(), 7);

        store.free(seventh);
        let reused = store.claim(b"other", &layout);
        assert_eq!((reused.handle.index, reused.block().words[99].get()), (handle.index, 0));
        assert!(store.get(handle).is_none());
    }
}
