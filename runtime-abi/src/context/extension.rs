//! Room in the context for what a language's library keeps during one run.

use std::any::TypeId;
use std::cell::UnsafeCell;
use std::mem::{MaybeUninit, needs_drop};

use super::Context;
use crate::{Arena, Fault};

/// A library's state for one run. It is made on first use, and a run can have only one.
pub trait Extension: 'static {
    /// It must fit in sixteen words and need no drop, which is checked at compile time.
    type State<'m>;

    fn new_state(arena: &Arena) -> Self::State<'_>;

    /// Called once a run that has this state has stopped. An `Ok` keeps the fault from the host.
    fn handle_fault(cx: &mut Context<'_>, fault: Fault) -> Result<(), Fault>;
}

type FaultHandler = fn(&mut Context<'_>, Fault) -> Result<(), Fault>;
type Storage = MaybeUninit<[u64; 16]>;

/// What is known of an extension once its type is erased.
struct Descriptor {
    id: TypeId,
    handle_fault: FaultHandler,
}

#[repr(C)]
pub(super) struct Slot {
    /// Whose state `storage` holds, if it holds any.
    owner: Option<&'static Descriptor>,
    /// A cell, since the state may have cells of its own.
    storage: UnsafeCell<Storage>,
}

impl Slot {
    #[inline]
    pub fn empty() -> Self {
        Self { owner: None, storage: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.owner = None;
    }

    pub fn fault_handler(&self) -> Option<FaultHandler> {
        self.owner.map(|owner| owner.handle_fault)
    }

    #[inline]
    fn holds<E: Extension>(&self) -> bool {
        self.owner.is_some_and(|owner| owner.id == TypeId::of::<E>())
    }

    #[inline]
    fn address<'m, E: Extension>(&self) -> *mut E::State<'m> {
        const {
            assert!(size_of::<E::State<'m>>() <= size_of::<Storage>(), "the state is too large");
            assert!(align_of::<E::State<'m>>() <= align_of::<Storage>(), "the state is too aligned");
            assert!(!needs_drop::<E::State<'m>>(), "the state is forgotten, never dropped");
        }
        self.storage.get().cast()
    }
}

impl<'m> Context<'m> {
    /// The extension's state, if this run has used it.
    #[inline]
    pub fn extension<E: Extension>(&self) -> Option<&E::State<'m>> {
        // SAFETY: the slot holds `E`'s state, which was made during this run, and so for this `'m`.
        self.extension.holds::<E>().then(|| unsafe { &*self.extension.address::<E>() })
    }

    /// The same, to change.
    #[inline]
    pub fn used_extension_mut<E: Extension>(&mut self) -> Option<&mut E::State<'m>> {
        // SAFETY: as in `extension`, and `self` is borrowed exclusively.
        self.extension.holds::<E>().then(|| unsafe { &mut *self.extension.address::<E>() })
    }

    /// The extension's state, made now if need be. Panics if this run has used another extension.
    #[inline]
    pub fn extension_mut<E: Extension>(&mut self) -> &mut E::State<'m> {
        if !self.extension.holds::<E>() {
            assert!(self.extension.owner.is_none(), "a run can have only one extension");
            let state = E::new_state(self.arena());
            // SAFETY: `address` checks that the state fits, and nothing borrows the slot.
            unsafe { self.extension.address::<E>().write(state) };
            self.extension.owner =
                Some(const { &Descriptor { id: TypeId::of::<E>(), handle_fault: E::handle_fault } });
        }
        // SAFETY: as in `extension`, and `self` is borrowed exclusively.
        unsafe { &mut *self.extension.address::<E>() }
    }

    #[inline]
    pub fn has_raised(&self) -> bool {
        self.raised != 0
    }

    /// Sets what [`Field::Raised`](super::Field::Raised) reads for the rest of this run.
    #[inline]
    pub fn set_raised(&mut self, count: usize) {
        self.raised = count as i64;
    }
}
