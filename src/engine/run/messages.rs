//! One way into the engine: a batch of messages arrives.

use std::rc::Rc;

use jackfield_limits::UNWATCHED_STEPS;
use jackfield_runtime_abi::prefetch;

use super::cascade::Cascade;
use super::engine_state::EngineState;
use super::frame::Frame;
use crate::engine::Engine;
use crate::engine::batch::{Batch, Reach};
use crate::engine::log::{Cause, Flush};
use crate::engine::routes::{Binding, Destination, RouteHint, RouteId};
use crate::message::Message;

/// More would push each other out of the processor's cache before their rules ran.
const RULES_PREFETCHED: usize = 4;

impl<A: Default> Engine<A> {
    /// Gives a hint for each message, and starts fetching its route, its rules' state and where they publish, if
    /// those may be far from the processor. It changes nothing.
    ///
    /// One message's loads wait for each other: the index, the route, its bindings, the state. Those of
    /// different messages do not, so taking each step for all of them overlaps their cache misses.
    #[inline(never)]
    pub fn prefetch(&self, messages: &[Message<'_>], hints: &mut [RouteHint]) {
        let EngineState { routes, rules, .. } = &self.state;
        let fetched = |hint| {
            routes.guessed(hint).into_iter().for_each(prefetch);
            hint
        };
        let pairs = hints.iter_mut().zip(messages);
        if routes.are_few() {
            return pairs.for_each(|(hint, message)| *hint = routes.recall(message.subject));
        }
        pairs.for_each(|(hint, message)| *hint = fetched(routes.guess(message.subject)));
        if rules.is_empty() {
            return;
        }
        let bindings = hints.iter().filter_map(|&hint| routes.guessed(hint)?.bindings.as_deref());
        bindings.clone().for_each(prefetch);
        for binding in bindings.flat_map(|bindings| bindings.iter().take(RULES_PREFETCHED)) {
            // After a reload, a route names the earlier rules until it is next resolved.
            if let Some(rule) = rules.get(binding.rule as usize) {
                rule.store.prefetch(binding.state.get());
            }
            binding
                .ports
                .first()
                .and_then(|port| routes.guessed_from(port.get()))
                .into_iter()
                .for_each(prefetch);
        }
    }

    /// Logs each message and runs its rules. Says how many it took, which is fewer if they made much work.
    #[inline]
    pub(in crate::engine) fn run_batch(&mut self, batch: &Batch<'_>, hook: &mut dyn Flush<A>) -> usize {
        match batch.reach {
            Reach::Everyone => self.run_messages::<true>(batch, hook),
            _ => self.run_messages::<false>(batch, hook),
        }
    }

    #[inline(never)]
    fn run_messages<const REACHES_EVERYONE: bool>(
        &mut self,
        batch: &Batch<'_>,
        hook: &mut dyn Flush<A>,
    ) -> usize {
        let Self { program, arena, mapped_subject, contexts, state, .. } = self;
        state.log.reset();
        let last_step = state.work.steps + UNWATCHED_STEPS;
        let mut cascade = Cascade { program, state, batch, hook, cause: Cause::message(0) };
        let [context, deeper @ ..] = &mut **contexts;
        let (mut context, mut taken) = (context.for_batch(batch.source, cascade.state.clock.now), 0);
        for (original, routed) in batch.messages.iter().zip(batch.routed) {
            let route = &cascade.state.routes[routed.route];
            let destination = route.destination_of_original(routed.route);
            let bindings = match &route.bindings {
                _ if !REACHES_EVERYONE => cascade.admit_in_part(destination, original),
                bindings => bindings.clone(),
            };
            if let Some(bindings) = bindings {
                if REACHES_EVERYONE {
                    cascade.add_original(destination, original);
                }
                let subject = match routed.is_mapped {
                    true => cascade.copy_subject(routed.route, mapped_subject),
                    false => original.subject,
                };
                cascade.begin(Cause::message(taken), arena);
                let mut cx = context.for_message([subject, original.headers, original.payload], arena);
                Frame::new(&mut cascade, arena, deeper, subject).run_rules(&mut cx, &bindings);
            } else if REACHES_EVERYONE {
                cascade.add_original(destination, original);
            }
            taken += 1;
            if cascade.state.work.steps > last_step {
                break;
            }
        }
        cascade.end();
        taken.into()
    }
}

impl<A: Default> Cascade<'_, A> {
    /// Rules may add routes, and so move this one.
    #[cold]
    #[inline(never)]
    fn copy_subject<'r>(&self, route: RouteId, room: &'r mut Vec<u8>) -> &'r [u8] {
        self.state.routes[route].subject().clone_into(room);
        room
    }

    /// Logs or caches a message that does not reach everyone, and gives the rules that it does reach.
    #[inline(never)]
    fn admit_in_part(&mut self, destination: Destination, original: &Message<'_>) -> Option<Rc<[Binding]>> {
        let (is_cached, finished) = match self.batch.reach {
            Reach::Unlogged { is_cached, finished } => (is_cached, finished),
            Reach::NotLocalRules => {
                let route = &self.state.routes[destination.id];
                let (is_cached, bindings) =
                    (route.is_cached && !route.is_consumed_from_hub, route.hub_bindings.clone());
                self.add_original(Destination { is_cached, ..destination }, original);
                return bindings;
            }
            Reach::Everyone | Reach::NoRules => {
                self.add_original(destination, original);
                return None;
            }
        };
        if is_cached {
            self.add_to_cache(destination, original);
        }
        let bindings = self.state.routes[destination.id].bindings.as_ref()?;
        if finished.is_empty() {
            return Some(Rc::clone(bindings));
        }
        let is_unfinished = |binding: &&Binding| {
            !finished.contains(&self.program.set.rules()[binding.rule as usize].identity)
        };
        Some(bindings.iter().filter(is_unfinished).map(Binding::ungrouped).collect())
    }
}
