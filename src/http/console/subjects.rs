//! The subject browser: a page of last values, each with those that rules derive from it.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Response;
use jackfield_limits::{CONSOLE_ROWS, DERIVED_SHOWN};
use serde::{Deserialize, Serialize};

use super::reply;
use super::table::{Row, SubjectTable};
use super::watch::{Viewer, watching};
use crate::broker::Broker;
use crate::engine::CachedValue;
use crate::http::Failure;
use crate::http::caller::Caller;
use crate::program::RuleSet;
use crate::subject::Filter;

/// There are two of these for each rule, so they are listed only for a filter or a search that starts with `$`.
const STATISTICS: &[u8] = b"$STATS.";

#[derive(Deserialize)]
pub struct Choice {
    filter: String,
    /// Text that a subject must hold, in either case.
    #[serde(default)]
    search: String,
    /// From 0. One that is past the end gives the last.
    #[serde(default)]
    page: usize,
    /// The name of the payloads' binary format.
    format: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    /// Each subject, followed by those that rules derive from it.
    families: Vec<Vec<Member>>,
    page: usize,
    page_size: usize,
    total: usize,
    /// The subjects under `$STATS` that are left out.
    statistics: usize,
    is_crowded: bool,
    is_limited: bool,
    formats: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    #[serde(flatten)]
    row: Row,
    is_raw: bool,
}

/// A subject, and those that are it with more tokens.
type Candidate = (Vec<u8>, Vec<Vec<u8>>);

pub async fn list(caller: Caller, Query(choice): Query<Choice>) -> Result<Response, Failure> {
    let viewer = Viewer::admit(&caller, &choice.filter, choice.format.as_deref()).await?;
    let (candidates, listing) = watching(&caller.state, viewer.now, |watch| {
        let wanted = Filter::parse(choice.search.as_bytes()).unwrap_or_else(|_| viewer.filter.clone());
        if wanted.as_bytes() != b">" {
            watch.favour(&wanted);
        }
        let is_crowded = watch.rounds.front().is_some_and(|round| round.has_overflowed(&viewer.filter));
        let (candidates, listing) = choose(&watch.subjects, &choice, &viewer);
        (candidates, Listing { is_crowded, is_limited: viewer.is_limited(), ..listing })
    });
    let look = |broker: &mut Broker, _| {
        let families: Vec<_> = candidates.into_iter().map(|each| family(broker, each)).collect();
        (families, Arc::clone(broker.engine().rules()))
    };
    let (families, rules) = caller.state.broker.ask(look).await?;
    let families = watching(&caller.state, viewer.now, |watch| {
        let mut member = |(position, (subject, cached)): (usize, &(Vec<u8>, Option<Arc<CachedValue>>))| {
            cached.iter().for_each(|value| watch.subjects.correct(value));
            let row = watch.subjects.row(subject, watch.ended_ms, viewer.format.as_ref())?;
            let is_raw = position == 0 && !is_output(&rules, &watch.subjects, subject);
            viewer.may_read(subject).then_some(Member { row, is_raw })
        };
        families.iter().map(|members| members.iter().enumerate().filter_map(&mut member).collect()).collect()
    });
    reply(Listing { families, formats: viewer.formats, ..listing })
}

/// The subjects of the chosen page, and a listing with only the counts.
fn choose(table: &SubjectTable, choice: &Choice, viewer: &Viewer) -> (Vec<Candidate>, Listing) {
    let search = choice.search.as_bytes();
    let holds = |subject: &[u8]| {
        search.is_empty() || subject.windows(search.len()).any(|part| part.eq_ignore_ascii_case(search))
    };
    let wants_statistics = choice.filter.starts_with('$') || choice.search.starts_with('$');
    let (found, statistics): (Vec<_>, Vec<_>) = table
        .subjects()
        .filter(|subject| holds(subject) && viewer.sees(subject))
        .partition(|subject| wants_statistics || !subject.starts_with(STATISTICS));
    let page = choice.page.min(found.len().saturating_sub(1) / CONSOLE_ROWS);
    let candidate =
        |name: &&[u8]| (name.to_vec(), table.beneath(name).take(DERIVED_SHOWN).map(<[u8]>::to_vec).collect());
    let candidates = found.iter().skip(page * CONSOLE_ROWS).take(CONSOLE_ROWS).map(candidate).collect();
    let (total, statistics) = (found.len(), statistics.len());
    (candidates, Listing { page, page_size: CONSOLE_ROWS, total, statistics, ..Listing::default() })
}

/// A subject and then those derived from it, each once, with what the cache holds for it.
fn family(broker: &Broker, (name, beneath): Candidate) -> Vec<(Vec<u8>, Option<Arc<CachedValue>>)> {
    let engine = broker.engine();
    let mut derived: BTreeSet<_> = engine.derived_subjects(&name).take(DERIVED_SHOWN).collect();
    // A route does not remember where timers and computed subjects lead.
    derived
        .extend(beneath.iter().map(Vec::as_slice).filter(|subject| engine.rules().may_lead(&name, subject)));
    derived.remove(&name[..]);
    let member = |subject: &[u8]| (subject.to_vec(), engine.cache().get(subject).cloned());
    [&name[..]].into_iter().chain(derived).map(member).collect()
}

/// Whether the rules' text shows that they publish to `subject`. A sample does not say who published it.
fn is_output(rules: &RuleSet, table: &SubjectTable, subject: &[u8]) -> bool {
    // Outputs such as `*`, or the `a.>` of a rule on `a.>`, cover raw subjects too.
    let is_specific = |output: &Filter| output.as_bytes().iter().any(|byte| !b".*>".contains(byte));
    let names_it = rules.rules().iter().zip(&rules.notes).any(|(rule, notes)| {
        notes.outputs.iter().any(|output| output.matches(subject) && is_specific(output))
            && !rule.trigger.filters().iter().any(|filter| filter.matches(subject))
    });
    let mut parents = memchr::memchr_iter(b'.', subject).map(|dot| &subject[..dot]);
    names_it || parents.any(|parent| table.has(parent) && rules.may_lead(parent, subject))
}

#[derive(Deserialize)]
pub struct Subject {
    subject: String,
    format: Option<String>,
}

/// As much of a subject's last value as the console or the cache has, to be copied.
pub async fn value(
    caller: Caller,
    Query(Subject { subject, format }): Query<Subject>,
) -> Result<Response, Failure> {
    let viewer = Viewer::admit(&caller, &subject, format.as_deref()).await?;
    let name = subject.clone();
    let cached = caller
        .state
        .broker
        .ask(move |broker, _| broker.engine().cache().get(name.as_bytes()).cloned())
        .await?;
    let payload = watching(&caller.state, viewer.now, |watch| {
        watch.subjects.whole(subject.as_bytes(), cached.as_deref(), viewer.format.as_ref())
    });
    let payload = payload.filter(|_| viewer.may_read(subject.as_bytes()));
    reply(
        payload.ok_or_else(|| {
            Failure::new(StatusCode::NOT_FOUND, "the console has no value for this subject")
        })?,
    )
}
