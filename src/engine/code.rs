//! One rule's code, and what the engine must do before it can run.

use std::sync::Arc;

use jackfield_formats::Splitter;
use jackfield_jit::Executable;
use jackfield_runtime_abi::{Field, abi, functions};

use crate::program::{EventClock, Keying, Rule};

/// A rule's code, with all that the engine asks about the rule on each run.
#[derive(Clone)]
pub struct RuleCode {
    pub function: Executable,
    pub keying: Keying,
    pub intake: Intake,
    /// Where the items are, if it runs for each.
    pub each: Option<Arc<Splitter>>,
    pub has_state: bool,
    pub preparation: Preparation,
    /// Whether the engine records the subject or the time of each key's latest message.
    pub needs_upkeep: bool,
    /// Whether its state has parts that grow.
    pub has_heap: bool,
    pub is_reentrant: bool,
    /// Whether it has `:time`, and nothing can see its clock or its subject between its time and the end of its body.
    pub may_run_at_once: bool,
    /// Whether it needs only a state that the route keeps, and runs no other rule.
    pub fits_pipeline: bool,
    /// Of its IR.
    pub size: usize,
}

/// How a message comes to the state that it runs on.
#[derive(Clone, Copy)]
pub enum Intake {
    BySubject,
    ByKey,
    /// Through an event clock, with the subject as its key.
    ByTime,
    /// Through `:each`, or an event clock and a key.
    Other,
}

/// What must be done before a rule can run on a message.
#[derive(Clone, Copy)]
pub enum Preparation {
    None,
    /// Only to find the subject's state, which is all words.
    SubjectsWords,
    /// It has `:key`, `:each` or `:time`, has state that grows, or needs upkeep.
    More,
}

impl RuleCode {
    pub fn new(rule: &Rule, function: Executable) -> Self {
        let Rule { trigger, keying, layout, is_reentrant, .. } = rule;
        let needs_upkeep = layout.idle.is_some() || layout.latest_subject.is_some();
        let code = Self {
            function,
            keying: *keying,
            intake: match keying {
                Keying::Subject if trigger.each().is_none() && layout.event_clock.is_some() => Intake::ByTime,
                _ if trigger.each().is_some() || layout.event_clock.is_some() => Intake::Other,
                Keying::Subject => Intake::BySubject,
                _ => Intake::ByKey,
            },
            each: trigger.each().cloned(),
            has_state: !layout.is_empty(),
            preparation: match keying {
                _ if trigger.each().is_some() => Preparation::More,
                Keying::Subject if layout.is_empty() => Preparation::None,
                Keying::Subject if !needs_upkeep && layout.objects == 0 => Preparation::SubjectsWords,
                _ => Preparation::More,
            },
            needs_upkeep,
            // The messages that an event clock holds are weighed as they come and go.
            has_heap: layout.weight.is_some() && layout.objects > layout.event_clock.is_some().into(),
            is_reentrant: *is_reentrant,
            may_run_at_once: layout.event_clock.is_some_and(
                |EventClock { options, has_other_state, .. }| {
                    let waits = options.lateness_ms > 0 || options.quiet_ms.is_some();
                    // Such a rule would run on the clock's own block, which must never go idle.
                    let has_only_its_clock_to_forget =
                        options.is_shared && !has_other_state && layout.idle.is_some();
                    !(waits
                        || has_only_its_clock_to_forget
                        || options.shows_steps
                        || *is_reentrant
                        || layout.latest_subject.is_some())
                },
            ),
            fits_pipeline: false,
            size: rule.function.size(),
        };
        Self { fits_pipeline: code.fits_pipeline(rule), ..code }
    }

    fn fits_pipeline(&self, Rule { function, layout, .. }: &Rule) -> bool {
        let is_foreign = |callee: &abi::Function| std::ptr::eq(callee, &functions::RUN_FOREIGN_RULE);
        let is_found_beforehand = match self.intake {
            Intake::BySubject => true,
            Intake::ByKey => {
                self.keying == Keying::OfSubject && self.has_state && !function.reads(Field::Key)
            }
            Intake::ByTime => {
                let is_shared = |clock: EventClock| clock.options.is_shared && clock.has_other_state;
                self.may_run_at_once && layout.event_clock.is_some_and(is_shared)
            }
            Intake::Other => false,
        };
        // A pipeline has no key to give to a rule in C.
        is_found_beforehand && !self.needs_upkeep && !self.is_reentrant && !function.calls().any(is_foreign)
    }
}
