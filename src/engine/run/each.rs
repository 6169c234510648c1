//! Running a rule that has `:each` on the items of a message.

use std::cell::{Cell, LazyCell};
use std::sync::Arc;

use jackfield_formats::Splitter;
use jackfield_jit::Failure;
use jackfield_jit::ir::Site;
use jackfield_limits::EACH_STEPS;
use jackfield_runtime_abi::{Fault, Message, MessageContext, Status};

use super::event_time::Envelope;
use super::frame::{Frame, STEPS_FOR_A_RUN};
use super::spares::SpareContext;
use crate::engine::code::RuleCode;
use crate::engine::state::page::BlockHandle;
use crate::program::Keying;

const BYTES_SCANNED_IN_A_STEP: u64 = 4;
const BYTES_COPIED_IN_A_STEP: u64 = 64;

impl<'f, A: Default> Frame<'f, '_, A> {
    /// Runs the rule on each item, as if that were the payload of a message of its own.
    #[inline(never)]
    pub(super) fn run_on_items(
        &mut self,
        cx: &mut MessageContext<'f>,
        code: &RuleCode,
        bound: &Cell<BlockHandle>,
        splitter: &Splitter,
    ) {
        let (message, is_keyed) = (cx.message(), code.keying != Keying::Subject);
        let options = self.layout().event_clock.map(|clock| clock.options);
        let mut lent = self.cascade.state.spares.lend_context();
        let SpareContext { items, context, held_envelope } = &mut *lent;
        *held_envelope = None;
        let mut steps = message.payload.len() as u64 / BYTES_SCANNED_IN_A_STEP;
        // What the items publish and re-enter is counted there.
        let earlier_steps = self.cascade.state.work.steps;
        let outcome = splitter.split(message.payload, items).and_then(|(document, mut items)| {
            context.set_envelope(document);
            let kept = LazyCell::new(|| splitter.to_keep(document));
            let keep: Envelope<'_> = &|| Arc::clone(&kept);
            let envelope = options.filter(|options| options.reads_envelope).map(|_| keep);
            while steps + (self.cascade.state.work.steps - earlier_steps) <= EACH_STEPS
                && !self.cascade.state.has_delivery_panicked()
                && let Some(payload) = items.next()
            {
                steps += self.afresh(|frame| {
                    let (arena, used, now) = (frame.arena, frame.arena.used(), frame.cascade.state.clock.now);
                    let mut cx = context.for_message(&Message { payload, ..message }, None, now, arena);
                    let mut frame = Frame {
                        rule: frame.rule,
                        binding: frame.binding,
                        ..Frame::new(frame.cascade, arena, frame.deeper, frame.subject)
                    };
                    match options {
                        None => frame.find_state_and_run(&mut cx, code, bound, is_keyed),
                        Some(_) => frame.admit(&mut cx, code, bound, envelope),
                    }
                    STEPS_FOR_A_RUN + cx.steps() + (arena.used() - used) as u64 / BYTES_COPIED_IN_A_STEP
                });
            }
            match items.len() {
                0 => Ok(()),
                left => Err(Fault::new(
                    Status::Limit,
                    format_args!(
                        "one message's items took {EACH_STEPS} steps, so the last {left} did not run"
                    ),
                )),
            }
        });
        items.shrink();
        self.cascade.state.spares.take_back_context(lent);
        cx.add_steps(steps);
        if let Err(fault) = outcome {
            self.report_failure(Failure { fault, site: Site::default() });
        }
    }
}
