//! The tap: the sampled messages of a filter, in order, with a gap wherever some may be missing.

use axum::extract::Query;
use axum::response::Response;
use jackfield_limits::CONSOLE_ROWS;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::payload::{Payload, text};
use super::reply;
use super::watch::{Viewer, Watch, watching};
use crate::broker::Sample;
use crate::http::Failure;
use crate::http::caller::Caller;

#[derive(Deserialize)]
pub struct Choice {
    filter: String,
    /// The last round that the page has had.
    after: Option<u64>,
    /// The name of the payloads' binary format.
    format: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    Message {
        subject: String,
        at: i64,
        #[serde(flatten)]
        payload: Payload,
    },
    Gap {
        gap: Gap,
    },
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Gap {
    /// Messages that were sampled and are left out.
    skipped: usize,
    /// Whether there may have been others, which were not sampled or are no longer kept.
    has_unseen: bool,
}

pub async fn tap(caller: Caller, Query(choice): Query<Choice>) -> Result<Response, Failure> {
    let viewer = Viewer::admit(&caller, &choice.filter, choice.format.as_deref()).await?;
    let (round, rows) = watching(&caller.state, viewer.now, |watch| {
        watch.favour(&viewer.filter);
        (watch.round, choice.after.map_or_else(Vec::new, |after| rows_after(after, watch, &viewer)))
    });
    reply(json!({"round": round, "rows": rows, "isLimited": viewer.is_limited(), "formats": viewer.formats}))
}

/// Oldest first. Of more messages than a page takes, the newest.
fn rows_after(after: u64, watch: &Watch, viewer: &Viewer) -> Vec<Row> {
    let due = watch.round.wrapping_sub(after) as usize;
    let (mut rows, mut room) = (Vec::new(), CONSOLE_ROWS);
    let mut oldest = Gap { skipped: 0, has_unseen: due > watch.rounds.len() };
    for round in watch.rounds.iter().take(due) {
        let samples: Vec<_> = round.iter().filter(|sample| viewer.sees(sample.subject)).collect();
        let has_unseen = round.has_overflowed(&viewer.filter) || samples.iter().any(|sample| sample.is_last);
        // A round runs out of room towards its end.
        match room {
            0 => oldest.has_unseen |= has_unseen,
            _ => rows.extend(has_unseen.then_some(Row::Gap { gap: Gap { skipped: 0, has_unseen } })),
        }
        let (skipped, shown) = samples.split_at(samples.len().saturating_sub(room));
        rows.extend(shown.iter().rev().map(|&Sample { subject, payload, size, wall_ms, .. }| Row::Message {
            subject: text(subject),
            at: wall_ms,
            payload: Payload::new(payload, size, viewer.format.as_ref()),
        }));
        oldest.skipped += skipped.len();
        room -= shown.len();
    }
    rows.extend((oldest.skipped > 0 || oldest.has_unseen).then_some(Row::Gap { gap: oldest }));
    rows.reverse();
    rows
}
