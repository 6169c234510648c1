//! What the context keeps for the current record: its exceptions, its budget and its policy.

use std::fmt::{self, Write};

use jackfield_runtime_abi::exception::{Exception, Kind};
use jackfield_runtime_abi::{Arena, Context, Extension, Fault, Status};

use super::Policy;
use super::meter::{FUEL_STEPS, Meter};
use crate::list::List;

enum Records {}

struct RecordState<'m> {
    exceptions: List<'m, Exception<'m>>,
    meter: Meter,
    /// If the run stops at a limit, the policy that answers for the record, and the record's input.
    on_limit: Option<(&'m Policy, &'m [u8])>,
}

impl Extension for Records {
    type State<'m> = RecordState<'m>;

    #[inline]
    fn new_state(arena: &Arena) -> RecordState<'_> {
        RecordState { exceptions: List::new(arena), meter: Meter::default(), on_limit: None }
    }

    /// Running into a limit is an exception of the record, not a fault of its rule.
    fn handle_fault(cx: &mut Context<'_>, fault: Fault) -> Result<(), Fault> {
        cx.state().roll_back_maps();
        match state(cx).on_limit.take() {
            Some((policy, input)) if fault.status() == Status::Limit => {
                policy.answer_limit(cx, input, &fault)
            }
            _ => Err(fault),
        }
    }
}

#[inline]
fn state<'c, 'm>(cx: &'c mut Context<'m>) -> &'c mut RecordState<'m> {
    cx.extension_mut::<Records>()
}

/// The exceptions of the context's current record.
pub trait Exceptions<'m> {
    /// Marks the record. The message must not allocate from the arena as it displays.
    fn raise(&mut self, kind: Kind, message: impl fmt::Display);

    /// In the order raised.
    fn exceptions(&self) -> &[Exception<'m>];

    fn edit_exceptions<R>(&mut self, edit: impl FnOnce(&mut List<'m, Exception<'m>>) -> R) -> R;
}

impl<'m> Exceptions<'m> for Context<'m> {
    #[cold]
    fn raise(&mut self, kind: Kind, message: impl fmt::Display) {
        let message = self.arena().write(|out| _ = write!(out, "{message}"));
        let raised = message
            .and_then(|message| self.edit_exceptions(|all| all.push(Exception { kind, message, site: 0 })));
        if let Err(full) = raised {
            self.fail(full.into());
        }
    }

    #[inline]
    fn exceptions(&self) -> &[Exception<'m>] {
        if !self.has_raised() {
            return &[];
        }
        self.extension::<Records>().map_or(&[], |state| state.exceptions.as_slice())
    }

    #[inline]
    fn edit_exceptions<R>(&mut self, edit: impl FnOnce(&mut List<'m, Exception<'m>>) -> R) -> R {
        let exceptions = &mut state(self).exceptions;
        let (result, count) = (edit(exceptions), exceptions.as_slice().len());
        self.set_raised(count);
        result
    }
}

/// Starts a record, with no exceptions and its whole budget.
pub fn begin<'m>(cx: &mut Context<'m>, policy: &'m Policy, input: &'m [u8]) {
    let state = state(cx);
    state.exceptions.truncate(0);
    (state.meter, state.on_limit) = (Meter::default(), Some((policy, input)));
    cx.set_raised(0);
    cx.set_fuel(FUEL_STEPS);
}

pub fn end(cx: &mut Context<'_>) {
    if let Some(state) = cx.used_extension_mut::<Records>() {
        state.on_limit = None;
    }
}

/// Starts on another record of the same input, which costs `steps` and has a budget of its own.
/// Gives the steps that all of them have taken so far.
pub(super) fn begin_sibling(cx: &mut Context<'_>, steps: u64) -> u64 {
    let spent = FUEL_STEPS.abs_diff(cx.fuel());
    cx.set_fuel(FUEL_STEPS);
    cx.add_steps(steps);
    state(cx).meter.next_record(spent.saturating_add(steps))
}

/// For when the fuel has run out: gives more and says so, unless that many `budgets` are spent.
pub(super) fn refuel(cx: &mut Context<'_>, budgets: u32) -> bool {
    let (spent, budget) = (FUEL_STEPS.abs_diff(cx.fuel()), cx.host().budget());
    let may_go_on = state(cx).meter.spend(spent, budget, budgets);
    cx.set_fuel(if may_go_on { FUEL_STEPS } else { 0 });
    may_go_on
}
