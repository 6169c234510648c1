//! Contexts and arenas for the runs that are not on a frame's own message: items, held messages and timers.

use std::sync::Arc;

use jackfield_formats::Items;
use jackfield_runtime_abi::{Arena, ReusableContext};

/// Each takes much address space. So many serve the items of a message, what those release, and one rule beyond.
const MOST_ARENAS: usize = 3;

/// The frame's own context is left alone, so later rules still share the parse of the message.
#[derive(Default)]
pub struct SpareContext {
    pub context: ReusableContext,
    pub items: Items,
    /// The envelope that the context has, if that is a held message's. The next is likely to share it.
    pub held_envelope: Option<Arc<[u8]>>,
}

/// Kept between messages, so that none allocates. One such run may lead to another, hence the lists.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "each is large, and is moved out and back for every run")]
pub struct Spares {
    contexts: Vec<Box<SpareContext>>,
    arenas: Vec<Box<Arena>>,
    arenas_lent: usize,
}

impl Spares {
    #[inline]
    pub fn lend_context(&mut self) -> Box<SpareContext> {
        self.contexts.pop().unwrap_or_default()
    }

    #[inline]
    pub fn take_back_context(&mut self, context: Box<SpareContext>) {
        self.contexts.push(context);
    }

    /// None if too many are lent already.
    #[inline]
    pub fn lend_arena(&mut self) -> Option<Box<Arena>> {
        (self.arenas_lent < MOST_ARENAS).then(|| {
            self.arenas_lent += 1;
            self.arenas.pop().unwrap_or_default()
        })
    }

    #[inline(always)]
    pub fn take_back_arena(&mut self, mut arena: Box<Arena>) {
        arena.reset();
        self.arenas_lent -= 1;
        self.arenas.push(arena);
    }
}
