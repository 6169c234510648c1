//! The one task that fetches samples for all the open pages, and who may look at them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use jackfield_formats::Format;
use jackfield_limits::{
    CONSOLE_SUBJECTS, FAVOURED_FILTERS, SAMPLING_LINGER, SAMPLING_ROUND, TAP_ROUNDS_KEPT,
};
use tokio::time::sleep;

use super::table::SubjectTable;
use crate::broker::{Broker, HttpUser, Sample, Samples};
use crate::engine::Now;
use crate::http::Failure;
use crate::http::caller::{Caller, DataState};
use crate::subject::Filter;

/// How long a filter is favoured after a page last named it.
const FAVOUR: Duration = Duration::from_secs(3);

/// Exists while a page is open.
pub struct Watch {
    pub subjects: SubjectTable,
    /// Newest first.
    pub rounds: VecDeque<Samples>,
    /// The Unix time at which the latest round ended, and the number of that round.
    pub ended_ms: i64,
    pub round: u64,
    favoured: Vec<(Filter, Instant)>,
    last_visit: Instant,
}

impl Watch {
    pub fn favour(&mut self, filter: &Filter) {
        if let Some((_, since)) = self.favoured.iter_mut().find(|(each, _)| each == filter) {
            *since = Instant::now();
        } else if self.favoured.len() < FAVOURED_FILTERS {
            // A subject goes to the first filter that has room, so a narrow one must come before a wide one.
            let wider = self.favoured.iter().position(|(each, _)| each.covers(filter));
            self.favoured.insert(wider.unwrap_or(self.favoured.len()), (filter.clone(), Instant::now()));
        }
    }

    fn add(&mut self, samples: Samples, now: Now) {
        let is_lasting = |sample: &Sample<'_>| !sample.subject.starts_with(b"_INBOX.");
        samples.iter().filter(is_lasting).for_each(|sample| self.subjects.add(&sample));
        self.rounds.truncate(TAP_ROUNDS_KEPT - 1);
        self.rounds.push_front(samples);
        (self.round, self.ended_ms) = (self.round + 1, now.wall_ms);
    }
}

/// Uses the watch, which it starts if no page has been open lately.
pub fn watching<R>(state: &Arc<DataState>, now: Now, look: impl FnOnce(&mut Watch) -> R) -> R {
    let mut watch = state.console.watch.lock();
    let watch = watch.get_or_insert_with(|| {
        tokio::spawn(sample(Arc::clone(state)));
        Watch {
            subjects: SubjectTable::new(now.wall_ms),
            rounds: VecDeque::new(),
            ended_ms: now.wall_ms,
            // Far from the numbers of any earlier watch or server, so that a tap that outlasts one sees its gap.
            round: now.wall_ms.unsigned_abs(),
            favoured: Vec::new(),
            last_visit: Instant::now(),
        }
    });
    watch.last_visit = Instant::now();
    look(watch)
}

/// Runs rounds until the pages have gone, or the server stops.
async fn sample(state: Arc<DataState>) -> Result<(), Failure> {
    let newest = |broker: &Broker| -> Vec<_> {
        broker.engine().cache().values().rev().take(CONSOLE_SUBJECTS / 2).cloned().collect()
    };
    let cached = state.broker.ask(move |broker, _| newest(broker)).await?;
    if let Some(watch) = &mut *state.console.watch.lock() {
        cached.iter().for_each(|value| watch.subjects.add_cached(&value.subject, &value.payload));
    }
    while let Some(favoured) = next_round(&state) {
        let (samples, now) =
            state.broker.ask(|broker, now| (broker.next_samples(favoured, now), now)).await?;
        if let Some(watch) = &mut *state.console.watch.lock() {
            watch.add(samples, now);
        }
        sleep(SAMPLING_ROUND).await;
    }
    state.broker.ask(|broker, _| broker.stop_sampling()).await
}

/// The filters to favour, unless the watch has ended.
fn next_round(state: &DataState) -> Option<Vec<Filter>> {
    let mut watch = state.console.watch.lock();
    watch.take_if(|watch| watch.last_visit.elapsed() > SAMPLING_LINGER);
    let favoured = &mut watch.as_mut()?.favoured;
    favoured.retain(|(_, since)| since.elapsed() < FAVOUR);
    Some(favoured.iter().map(|(filter, _)| filter.clone()).collect())
}

/// A caller who has logged in to look at the subjects of a filter.
pub struct Viewer {
    user: HttpUser,
    pub filter: Filter,
    /// The binary format that the page has chosen, and the names of all that it could.
    pub format: Option<Format>,
    pub formats: Vec<String>,
    pub now: Now,
}

impl Viewer {
    pub async fn admit(caller: &Caller, filter: &str, format: Option<&str>) -> Result<Self, Failure> {
        let (user, rules, now) =
            caller.as_user(|broker, user, now| Ok((user, Arc::clone(broker.engine().rules()), now))).await?;
        let filter = Filter::parse(filter.as_bytes())
            .map_err(|why| Failure::new(StatusCode::BAD_REQUEST, why.to_string()))?;
        if !user.permissions().subscribe.permits_some_of(&filter) {
            let why = format!("this user is not allowed to subscribe to {filter}");
            return Err(Failure::new(StatusCode::FORBIDDEN, why));
        }
        let declared = rules.schemas.iter().map(|(name, _)| name.clone());
        let formats = Format::BUILT_IN.into_iter().map(|(name, _)| name.into()).chain(declared).collect();
        Ok(Self { user, filter, format: format.and_then(|name| rules.format(name)), formats, now })
    }

    pub fn may_read(&self, subject: &[u8]) -> bool {
        self.user.permissions().may_read(subject, None)
    }

    /// Whether the subject is one that was asked for, and may be shown.
    pub fn sees(&self, subject: &[u8]) -> bool {
        self.filter.matches(subject) && self.may_read(subject)
    }

    /// Whether permissions hide some of the filter's subjects.
    pub fn is_limited(&self) -> bool {
        !self.user.permissions().may_read_all(&self.filter, None)
    }
}
