//! A call's state slot, and its timer.

use jackfield_jit::ir::{Label, Primitive, Type, Var};
use jackfield_runtime_abi::{Field, functions};

use super::Lowering;
use crate::engine::{Clock, Recurrence};
use crate::patchbay::tree::{Call, Slot};

/// Where a slot is in the state block.
#[derive(Clone, Copy)]
pub struct Place {
    first_word: u32,
    first_object: u32,
    timer: Option<usize>,
}

impl Place {
    /// The offsets of its first `N` words.
    pub fn words<const N: usize>(self) -> [u32; N] {
        std::array::from_fn(|index| self.first_word + index as u32)
    }
}

fn slot_index(call: &Call) -> usize {
    call.slot.expect("the checker gives a slot to each call of a stateful operator")
}

impl<'r> Lowering<'r> {
    pub fn slot(&self, call: &Call) -> &'r Slot {
        &self.rule.slots[slot_index(call)]
    }

    /// The call's state. Every call that shares it must ask for the same amounts.
    pub fn place(&mut self, call: &Call, words: u32, objects: u32) -> Place {
        *self.places[slot_index(call)].get_or_insert_with(|| Place {
            first_word: self.layout.claim_words(words),
            first_object: self.layout.claim_objects(objects),
            timer: None,
        })
    }

    /// The state of a call that keeps `N` words and nothing else.
    pub fn words<const N: usize>(&mut self, call: &Call) -> [u32; N] {
        self.place(call, N as u32, 0).words()
    }

    /// The numbers of a place's first `N` objects, as arguments for the runtime.
    pub fn objects<const N: usize>(&mut self, place: Place) -> [Var; N] {
        std::array::from_fn(|index| self.ir.int(i64::from(place.first_object) + index as i64))
    }

    /// Whether a word is not zero.
    pub fn is_set(&mut self, word: u32) -> Var {
        let value = self.ir.load(Type::Int, word);
        self.ir.with_int(Primitive::IntNe, value, 0)
    }

    pub fn store_int(&mut self, word: u32, value: i64) {
        let value = self.ir.int(value);
        self.ir.store(word, value);
    }

    /// The number of the timer of a call that has been placed. `fire` writes what it does, once for
    /// all the calls that share it, and is given that number too.
    pub fn timer(
        &mut self,
        call: &Call,
        clock: Clock,
        recurrence: Recurrence,
        fire: impl FnOnce(&mut Self, Var),
    ) -> Var {
        let place = self.places[slot_index(call)].as_mut().expect("placed before its timer");
        let is_new = place.timer.is_none();
        let timer = *place.timer.get_or_insert_with(|| self.layout.claim_timer(clock, recurrence));
        let number = self.ir.int(timer as i64);
        if is_new {
            let entry = self.ir.label();
            self.timer_entries.push((timer, entry));
            let resume = self.ir.enter(entry);
            fire(self, number);
            self.ir.enter(resume);
        }
        number
    }

    /// Arms a timer on the steady clock for `delay_ms` from now.
    pub fn arm_after(&mut self, timer: Var, delay_ms: i64) {
        let now = self.ir.get(Field::SteadyMs);
        let deadline = self.ir.with_int(Primitive::IntAdd, now, delay_ms);
        self.ir.perform(&functions::ARM_TIMER, &[timer, deadline]);
    }

    pub fn store_payload(&mut self, object: Var) {
        self.ir.perform(&functions::STORE_TEXT, &[object, self.payload]);
    }

    /// Lowers `body` with `payload` meaning what `store_payload` put in `object`.
    pub fn with_stored_payload(&mut self, object: Var, body: impl FnOnce(&mut Self)) {
        let stored = self.ir.call(&functions::LOAD_TEXT, &[object]);
        let outer = std::mem::replace(&mut self.payload, stored);
        body(self);
        self.payload = outer;
    }

    /// Ends the entry block: a firing goes to its timer's code, and a message to `on_message`.
    pub(super) fn dispatch_timers(&mut self, on_message: Label) {
        let firing = self.ir.get(Field::Timer);
        if !self.timer_entries.is_empty() {
            let is_message = self.ir.with_int(Primitive::IntLt, firing, 0);
            self.ir.jump_if(is_message, on_message);
        }
        for &(timer, entry) in &self.timer_entries {
            let is_this = self.ir.with_int(Primitive::IntEq, firing, timer as i64);
            self.ir.jump_if(is_this, entry);
        }
        self.ir.jump(on_message);
    }
}
