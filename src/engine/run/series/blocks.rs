//! Finding the state of a series before it runs.

use arrayvec::ArrayVec;
use jackfield_limits::BATCH_MESSAGES;
use jackfield_runtime_abi::state::Block;

use crate::engine::routes::Route;
use crate::engine::state::pages::{PageTable, PageView};

pub const MOST_BLOCKS: usize = 4 * BATCH_MESSAGES;

/// Where one rule's state is.
pub struct StateSource {
    /// Of the rule among the route's.
    pub position: usize,
    pub pages: PageTable,
    pub has_heap: bool,
}

impl StateSource {
    /// Adds the block of each route, up to the first that needs anything done. Says how many.
    #[inline(always)]
    pub fn find_blocks<'s, 'r, A: 'r>(
        &'s self,
        routes: &mut (impl Iterator<Item = &'r Route<A>> + Clone),
        blocks: &mut ArrayVec<Block<'s>, MOST_BLOCKS>,
    ) -> usize {
        let before = blocks.len();
        match self.has_heap {
            true => find_blocks::<true, A>(self.pages.view(), self.position, routes, blocks),
            false => find_blocks::<false, A>(self.pages.view(), self.position, routes, blocks),
        }
        blocks.len() - before
    }
}

#[inline(never)]
fn find_blocks<'s, 'r, const HAS_HEAP: bool, A: 'r>(
    pages: PageView<'s>,
    position: usize,
    routes: &mut (impl Iterator<Item = &'r Route<A>> + Clone),
    blocks: &mut ArrayVec<Block<'s>, MOST_BLOCKS>,
) {
    // A copy stays in registers.
    let mut own = routes.clone();
    for route in &mut own {
        let Some(binding) = route.bindings().get(position) else { break };
        let Some(block) = pages.ready_block(binding.state.get(), HAS_HEAP) else { break };
        let Ok(()) = blocks.try_push(block) else { break };
    }
    *routes = own;
}

/// Takes all the routes, for rules that have no state, and says how many.
#[inline(never)]
pub fn count_stateless(routes: &mut (impl Iterator + Clone)) -> usize {
    let mut own = routes.clone();
    let count = own.by_ref().count();
    *routes = own;
    count
}
