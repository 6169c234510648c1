//! What a pipeline does between its rules.

use crate::Context;

#[inline(always)]
pub fn next_message(cx: &mut Context<'_>, words: i64) -> bool {
    cx.next_message(words as usize)
}

#[inline(always)]
pub fn take_block(cx: &mut Context<'_>, list: i64, words: i64) -> bool {
    cx.take_block(list as usize, words as usize)
}

pub fn recount_state(cx: &mut Context<'_>) {
    cx.take_has_lent_objects();
    cx.host().recount_state();
}
