//! Swapping the rules between two messages.
//!
//! The swap touches no block and no route. Each is brought up to date when it is next used, and
//! what is not used soon is seen to in short steps.

use std::rc::Rc;

use jackfield_limits::STATE_STEP_BLOCKS;

use super::migration::Predecessor;
use crate::engine::Engine;
use crate::engine::compiled::Program;
use crate::engine::pipelines::Pipelines;
use crate::engine::run::engine_state::RuleState;
use crate::engine::state::page::Page;
use crate::engine::state::store::Store;
use crate::program::Layout;
use crate::program::Origin;

/// What reloads have left to do.
#[derive(Default)]
pub struct PendingMigration {
    /// Rules whose blocks may be in an old layout, with no idle timer, from [`RuleState::migrated`] on.
    unmigrated: Vec<usize>,
    /// The pages of rules that are gone.
    retired_pages: Vec<Rc<Page>>,
}

impl PendingMigration {
    #[inline]
    pub fn is_pending(&self) -> bool {
        !(self.unmigrated.is_empty() && self.retired_pages.is_empty())
    }
}

/// For each of `old`'s timers, its number in `new`.
fn timer_numbers(old: &Layout, new: &Layout, origins: &[Option<Origin>]) -> Vec<Option<u32>> {
    if old == new {
        return (0..old.timers.len() as u32).map(Some).collect();
    }
    let mut numbers = vec![None; old.timers.len()];
    for (slot, origin) in new.slots.iter().zip(origins) {
        let Some(origin) = origin else { continue };
        for (field, &position) in slot.fields.iter().zip(&origin.fields) {
            if let (Some(was), Some(is)) = (old.slots[origin.slot].fields[position].timer, field.timer) {
                numbers[was] = Some(is as u32);
            }
        }
    }
    numbers
}

impl<A: Default> Engine<A> {
    /// Gives back the code that it replaces.
    pub(in crate::engine) fn reload(
        &mut self,
        program: Program,
        predecessors: &[Option<Predecessor>],
    ) -> (Program, Pipelines) {
        self.finish_copying();
        let (state, old_rules) = (&mut self.state, self.program.set.rules());
        let mut old_states: Vec<_> = state.rules.drain(..).map(Some).collect();
        // For each old rule, its new number and those of its timers.
        let mut moves = vec![(0, Vec::new()); old_rules.len()];
        for (number, (rule, predecessor)) in program.set.rules().iter().zip(predecessors).enumerate() {
            let mut rule_state = RuleState::new(Store::new(&rule.layout, &state.memory));
            if let Some(predecessor) = predecessor
                && let Some(old) = &mut old_states[predecessor.rule]
            {
                rule_state.counts = old.counts;
                if let Some(origins) = &predecessor.origins {
                    std::mem::swap(&mut rule_state, old);
                    let old_layout = &old_rules[predecessor.rule].layout;
                    moves[predecessor.rule] =
                        (number as u32, timer_numbers(old_layout, &rule.layout, origins));
                    if *old_layout != rule.layout {
                        rule_state.store.change_layout(&rule.layout, origins);
                        rule_state.migrated = Some(0);
                    }
                }
            }
            state.rules.push(rule_state);
        }
        state.timers.renumber(|rule, timer| {
            let (rule, timers) = &moves[rule as usize];
            Some((*rule, (*timers.get(timer as usize)?)?))
        });
        state.routes.set_rules(&program.set);
        if let Some(history) = &mut state.clock.history {
            let keeping_state = |each: &Option<Predecessor>| {
                each.as_ref().filter(|each| each.origins.is_some()).map(|each| each.rule)
            };
            history.renumber(predecessors.iter().map(keeping_state));
        }
        (state.recent_errors, state.spares) = Default::default();
        state.log.give_back_room();
        self.migration
            .retired_pages
            .extend(old_states.into_iter().flatten().flat_map(|old| old.store.into_pages()));
        self.migration.unmigrated =
            (0..state.rules.len()).filter(|&rule| state.rules[rule].migrated.is_some()).collect();
        let Program { max_payload, stopwatch, .. } = self.program;
        let retired = std::mem::replace(&mut self.program, Program { max_payload, stopwatch, ..program });
        self.start_periods();
        (retired, std::mem::take(&mut self.pipelines))
    }

    /// Does a short step's worth.
    #[cold]
    pub(in crate::engine) fn migrate_step(&mut self) {
        let (PendingMigration { unmigrated, retired_pages }, state) = (&mut self.migration, &mut self.state);
        let mut blocks = 0;
        while blocks < STATE_STEP_BLOCKS {
            if let Some(&rule) = unmigrated.last() {
                let RuleState { store, migrated, .. } = &mut state.rules[rule];
                let Some(index) = migrated.take().filter(|&index| index < store.end()) else {
                    unmigrated.pop();
                    continue;
                };
                if let Some(block) = store.visit(index) {
                    state.timers.queue_all(
                        rule,
                        &block,
                        &self.program.set.rules()[rule].layout,
                        state.clock.now,
                    );
                }
                (*migrated, blocks) = (Some(index + 1), blocks + 1);
            } else if let Some(page) = retired_pages.pop() {
                blocks += page.live_blocks.get().max(1);
            } else {
                return retired_pages.shrink_to_fit();
            }
        }
    }
}
