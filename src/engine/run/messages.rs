//! One way into the engine: a batch of messages arrives.

use std::rc::Rc;

use jackfield_runtime_abi::prefetch;

use super::cascade::Cascade;
use super::engine_state::EngineState;
use super::frame::Frame;
use crate::engine::Engine;
use crate::engine::batch::{Batch, Reach};
use crate::engine::log::{Cause, Flush};
use crate::engine::pipelines::id::PipelineId;
use crate::engine::routes::{Binding, Destination, RouteHint, RouteId};
use crate::message::Message;

/// More would push each other out of the processor's cache before their rules ran.
const RULES_PREFETCHED: usize = 4;

/// For fewer runs of rules than this, starting a series costs more than it saves.
const LEAST_RUNS_IN_A_SERIES: usize = 4;

/// After so many series have been cut short, the rest of the batch runs one by one.
const MOST_CUTS: usize = 3;

impl<A: Default> Engine<A> {
    /// Gives a hint for each message, and starts fetching its route, its rules' state and where they publish. It changes
    /// nothing, and is of no use while the routes [are few](crate::engine::Routes::are_few).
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
        hints
            .iter_mut()
            .zip(messages)
            .for_each(|(hint, message)| *hint = fetched(routes.guess(message.subject)));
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
        let Self { program, pipelines, arena, mapped_subject, contexts, state, .. } = self;
        state.log.reset();
        let mut cascade = Cascade::new(program, state, batch, hook);
        let [context, deeper @ ..] = &mut **contexts;
        let mut context = context.for_batch(batch.source, cascade.state.clock.now);
        let (mut taken, mut cuts) = (0, 0);
        while let Some((original, routed)) = batch.messages.get(taken).zip(batch.routed.get(taken))
            && cascade.state.work.steps <= cascade.last_step
        {
            let route = &mut cascade.state.routes[routed.route];
            if REACHES_EVERYONE && route.is_plain() {
                taken += cascade.add_plain_originals(taken);
                continue;
            }
            if REACHES_EVERYONE && route.pipeline != PipelineId::NONE && cuts < MOST_CUTS {
                if route.pipeline == PipelineId::UNKNOWN {
                    route.pipeline = pipelines.identify(program, route.bindings());
                } else if let id = route.pipeline
                    && let Some(bindings) = cascade.start_of_series(taken)
                    && let Some(pipeline) = pipelines.get(id, program, bindings)
                {
                    let end = cascade.run_series((id, pipeline), taken, (&mut context, deeper), arena);
                    (taken, cuts) = (taken + end.taken, cuts + usize::from(end.was_cut_short));
                    if end.taken > 0 {
                        continue;
                    }
                }
            }
            let route = &cascade.state.routes[routed.route];
            let destination = route.destination_of_original(routed.route);
            let bindings = match &route.bindings {
                _ if !REACHES_EVERYONE => cascade.admit_in_part(destination, original),
                bindings => bindings.clone(),
            };
            if REACHES_EVERYONE {
                cascade.add_original(destination, original);
            }
            if let Some(bindings) = bindings {
                let subject = match routed.is_mapped {
                    true => cascade.copy_subject(routed.route, mapped_subject),
                    false => original.subject,
                };
                cascade.begin(Cause::message(taken as u16), arena);
                let mut cx = context.for_message([subject, original.headers, original.payload], arena);
                Frame::new(&mut cascade, arena, deeper, subject).run_rules(&mut cx, &bindings);
            }
            taken += 1;
        }
        cascade.end();
        taken
    }
}

impl<A: Default> Cascade<'_, A> {
    /// Logs the messages from `first` on that need nothing else, and says how many.
    #[inline]
    fn add_plain_originals(&mut self, first: usize) -> usize {
        let EngineState { routes, log, work, .. } = self.state;
        let (mut steps, mut count) = (work.steps, 0);
        for route in self.batch.routed[first..].iter().map(|routed| &routes[routed.route]) {
            if !route.is_plain() || steps > self.last_step {
                break;
            }
            (steps, count) = (steps + u64::from(route.delivery_steps.get()), count + 1);
        }
        work.steps = steps;
        log.add_originals_through((first + count - 1) as u16);
        count
    }

    /// The rules of the message at `first`, if it and those after it would give their pipeline enough to do.
    #[inline]
    fn start_of_series(&self, first: usize) -> Option<&[Binding]> {
        let mut routes = self.batch.routed[first..].iter().map(|routed| &self.state.routes[routed.route]);
        let route = routes.next()?;
        let mut runs = route.bindings().len();
        while runs < LEAST_RUNS_IN_A_SERIES {
            runs += routes.next().filter(|next| next.pipeline == route.pipeline)?.bindings().len();
        }
        Some(route.bindings())
    }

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
        Some(bindings.iter().filter(is_unfinished).cloned().collect())
    }
}
