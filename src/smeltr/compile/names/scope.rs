//! Locals: their slots, and which of them can be named where.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use crate::diagnostics::Diagnostic;
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::value::{Field, Val};
use crate::smeltr::syntax::Name;

#[derive(Clone, Default)]
pub struct Scope {
    /// The slots of the locals that can be named here, innermost last.
    visible: Vec<Range<usize>>,
    /// The first slot of the innermost block.
    block_start: usize,
}

impl Scope {
    /// Counts all the locals so far as the innermost block's own.
    pub fn extend_block(&mut self) {
        self.block_start = 0;
    }

    pub fn add(&mut self, slot: usize) {
        match self.visible.last_mut() {
            Some(slots) if slots.end == slot => slots.end += 1,
            _ => self.visible.push(slot..slot + 1),
        }
    }
}

/// For each name, the slots of the locals that have it, whether or not they are visible. The latest is last.
pub type LocalSlots = HashMap<Rc<str>, Vec<usize>>;

impl<'a> Compiler<'a> {
    /// The slots of the visible locals called `name`, innermost first.
    pub fn locals(&self, name: &str) -> impl Iterator<Item = usize> {
        let slots = self.local_slots.get(name).into_iter().flatten().rev().copied();
        slots.filter(|slot| self.scope.visible.iter().any(|slots| slots.contains(slot)))
    }

    pub fn local(&self, name: &str) -> Option<usize> {
        self.locals(name).next()
    }

    pub fn visible_locals(&self) -> impl Iterator<Item = &Field<'a>> {
        self.scope.visible.iter().cloned().flatten().map(|slot| &self.env.slots[&slot])
    }

    /// Binds a local until the end of the current block.
    pub fn bind_local(&mut self, name: &Name, value: Val<'a>) -> usize {
        if self.local(&name.text).is_some_and(|slot| slot >= self.scope.block_start) {
            let problem =
                Diagnostic::error(name.span, format!("`{}` is already bound in this block", name.text));
            self.refuse(problem.help("choose another name, or leave out `let` to give this one a new value"));
        }
        self.note_type(Some(name.span), &value);
        let (mut local, slot) = (self.new_field(&name.text, value), self.env.slots.len());
        self.mark_bound(&mut local, true);
        self.local_slots.entry(Rc::clone(&local.name)).or_default().push(slot);
        self.env.slots.insert(slot, local);
        self.scope.add(slot);
        slot
    }

    /// Lowers `inner` as a block, whose locals end with it.
    pub fn scoped<R>(&mut self, inner: impl FnOnce(&mut Self) -> R) -> R {
        let (outer, slots) = (self.scope.clone(), self.env.slots.len());
        self.scope.block_start = slots;
        let result = inner(self);
        self.scope = outer;
        for slot in slots..self.env.slots.len() {
            let ended = self.env.slots.remove(&slot).and_then(|local| self.local_slots.get_mut(&local.name));
            ended.and_then(Vec::pop);
        }
        result
    }
}
