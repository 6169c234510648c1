//! What the samples have shown of each subject: its last value, its rate and its recent numbers.

use std::collections::{BTreeMap, VecDeque};

use jackfield_formats::Format;
use jackfield_limits::{
    CHARTED_FIELDS, CHARTED_RECORD_BYTES, CHARTED_RECORDS, CONSOLE_DETAIL_BYTES, CONSOLE_SUBJECTS,
    DECODED_PAYLOAD_BYTES, SAMPLED_PAYLOAD_BYTES, SPARKLINE_POINTS,
};
use jackfield_runtime_abi::number;
use serde::Serialize;
use serde_json::{Map, Value};

use super::payload::{Payload, text};
use crate::broker::Sample;
use crate::engine::CachedValue;

/// The stretch of time for which a point of a sparkline stands.
const POINT_MS: i64 = 500;

/// A message's weight in a rate falls by a factor of e in this time.
const FADING_MS: f64 = 3000.0;

pub struct SubjectTable {
    subjects: BTreeMap<Box<[u8]>, Entry>,
    started_ms: i64,
    /// The sum of the entries' [`Entry::detail_bytes`].
    detail_bytes: usize,
}

#[derive(Default)]
struct Entry {
    /// All `size` bytes, or their start.
    payload: Vec<u8>,
    size: usize,
    /// None for a value from the cache.
    seen_ms: Option<i64>,
    /// Whether later messages may have gone unseen.
    is_sampled: bool,
    /// Messages, faded up to `seen_ms`.
    weight: f64,
    /// When a message last may have gone unseen.
    missed_ms: Option<i64>,
    points: VecDeque<(i64, f64)>,
    series: Vec<Series>,
}

/// One field's numbers in a subject's latest records, oldest first. A record that had no number there has NaN.
#[derive(Clone, Serialize)]
struct Series {
    name: String,
    values: VecDeque<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    subject: String,
    #[serde(flatten)]
    payload: Payload,
    age_ms: Option<i64>,
    is_sampled: bool,
    /// Messages a second, if all were seen.
    rate: Option<f64>,
    /// Each is an age and a number, oldest first.
    points: Vec<(i64, f64)>,
    series: Vec<Series>,
}

fn fading(ms: i64) -> f64 {
    (-ms.max(0) as f64 / FADING_MS).exp()
}

impl SubjectTable {
    pub fn new(started_ms: i64) -> Self {
        Self { subjects: BTreeMap::new(), started_ms, detail_bytes: 0 }
    }

    pub fn add_cached(&mut self, subject: &[u8], payload: &[u8]) {
        let (size, payload) = (payload.len(), payload[..payload.len().min(SAMPLED_PAYLOAD_BYTES)].to_vec());
        self.subjects.entry(subject.into()).or_insert(Entry { payload, size, ..Entry::default() });
    }

    pub fn add(&mut self, sample: &Sample<'_>) {
        if !self.subjects.contains_key(sample.subject) {
            self.make_room();
            self.subjects.insert(sample.subject.into(), Entry::default());
        }
        self.change(sample.subject, |entry| entry.add(sample));
    }

    /// Takes the cache's word for a last value, since the samples may have missed it.
    pub fn correct(&mut self, cached: &CachedValue) {
        self.change(&cached.subject, |entry| {
            if entry.yields_to(cached) {
                entry.keep(
                    &cached.payload[..cached.payload.len().min(DECODED_PAYLOAD_BYTES)],
                    cached.payload.len(),
                );
                if let Some((_, last)) = entry.points.back_mut().filter(|_| entry.is_sampled) {
                    *last = number::parse(&cached.payload).unwrap_or(*last);
                }
            }
        });
    }

    fn change(&mut self, subject: &[u8], change: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.subjects.get_mut(subject) else { return };
        self.detail_bytes -= entry.detail_bytes();
        change(entry);
        if self.detail_bytes + entry.detail_bytes() > CONSOLE_DETAIL_BYTES {
            entry.drop_details();
        }
        self.detail_bytes += entry.detail_bytes();
    }

    /// Forgets a quarter at a time, so that it is seldom needed.
    fn make_room(&mut self) {
        if self.subjects.len() >= CONSOLE_SUBJECTS {
            let mut times: Vec<_> = self.subjects.values().map(|entry| entry.seen_ms).collect();
            let oldest = *times.select_nth_unstable(CONSOLE_SUBJECTS / 4).1;
            self.subjects.retain(|_, entry| entry.seen_ms > oldest);
            self.detail_bytes = self.subjects.values().map(Entry::detail_bytes).sum();
        }
    }

    pub fn has(&self, subject: &[u8]) -> bool {
        self.subjects.contains_key(subject)
    }

    /// In order.
    pub fn subjects(&self) -> impl Iterator<Item = &[u8]> {
        self.subjects.keys().map(|subject| &**subject)
    }

    /// The subjects that are `subject` with more tokens, in order.
    pub fn beneath(&self, subject: &[u8]) -> impl Iterator<Item = &[u8]> {
        let [first, end] = [b".", b"/"].map(|next| Box::from([subject, next].concat()));
        self.subjects.range::<Box<[u8]>, _>(first..end).map(|(subject, _)| &**subject)
    }

    /// As much as there is of a subject's last value.
    pub fn whole(
        &self,
        subject: &[u8],
        cached: Option<&CachedValue>,
        format: Option<&Format>,
    ) -> Option<Payload> {
        let entry = self.subjects.get(subject)?;
        Some(match cached.filter(|cached| entry.yields_to(cached)) {
            Some(cached) => Payload::new(&cached.payload, cached.payload.len(), format),
            None => Payload::new(&entry.payload, entry.size, format),
        })
    }

    pub fn row(&self, subject: &[u8], now_ms: i64, format: Option<&Format>) -> Option<Row> {
        let entry = self.subjects.get(subject)?;
        let age_ms = entry.seen_ms.map(|seen_ms| now_ms - seen_ms);
        let watched_ms = FADING_MS * (1.0 - fading((now_ms - self.started_ms).max(POINT_MS)));
        let is_whole = entry.missed_ms.is_none_or(|missed_ms| fading(now_ms - missed_ms) < 0.05);
        // Only a payload that is to be decoded is needed whole.
        let shown = if format.is_some() {
            entry.payload.len()
        } else {
            entry.payload.len().min(SAMPLED_PAYLOAD_BYTES)
        };
        Some(Row {
            subject: text(subject),
            payload: Payload::new(&entry.payload[..shown], entry.size, format)
                .shortened(SAMPLED_PAYLOAD_BYTES),
            age_ms,
            is_sampled: entry.is_sampled,
            rate: is_whole.then(|| entry.weight * fading(age_ms.unwrap_or(0)) / watched_ms * 1000.0),
            points: entry.points.iter().map(|&(at_ms, number)| (now_ms - at_ms, number)).collect(),
            series: entry.series.clone(),
        })
    }
}

impl Entry {
    fn add(&mut self, &Sample { payload, size, wall_ms, is_last, .. }: &Sample<'_>) {
        self.keep(payload, size);
        self.weight = self.weight * fading(wall_ms - self.seen_ms.unwrap_or(wall_ms)) + 1.0;
        (self.seen_ms, self.is_sampled) = (Some(wall_ms), is_last);
        self.missed_ms = is_last.then_some(wall_ms).or(self.missed_ms);
        if let Some(number) = number::parse(payload) {
            self.points.pop_back_if(|(at_ms, _)| *at_ms / POINT_MS == wall_ms / POINT_MS);
            if self.points.len() == SPARKLINE_POINTS {
                self.points.pop_front();
            }
            self.points.push_back((wall_ms, number));
        }
        let may_be_record = size <= CHARTED_RECORD_BYTES && payload.trim_ascii_start().starts_with(b"{");
        match may_be_record.then(|| serde_json::from_slice(payload)) {
            Some(Ok(record)) => self.add_record(&record),
            _ => self.series.clear(),
        }
    }

    fn keep(&mut self, payload: &[u8], size: usize) {
        (self.payload, self.size) = (payload.to_vec(), size);
    }

    fn add_record(&mut self, record: &Map<String, Value>) {
        let earlier = self.series.first().map_or(0, |series| series.values.len());
        for (name, _) in record.iter().filter(|(_, value)| value.is_number()) {
            if self.series.len() < CHARTED_FIELDS && self.series.iter().all(|series| series.name != *name) {
                self.series.push(Series { name: name.clone(), values: vec![f64::NAN; earlier].into() });
            }
        }
        self.series.retain_mut(|Series { name, values }| {
            if values.len() == CHARTED_RECORDS {
                values.pop_front();
            }
            values.push_back(record.get(name).and_then(Value::as_f64).unwrap_or(f64::NAN));
            values.iter().any(|value| !value.is_nan())
        });
    }

    /// A retained value stays in the cache while later ones pass it by, so a sample outranks it.
    fn yields_to(&self, cached: &CachedValue) -> bool {
        cached.retained.is_none() || self.seen_ms.is_none()
    }

    /// The memory that it takes beyond what every subject may have.
    fn detail_bytes(&self) -> usize {
        let series = self
            .series
            .iter()
            .map(|series| size_of::<Series>() + series.name.len() + CHARTED_RECORDS * size_of::<f64>());
        self.payload.len().saturating_sub(SAMPLED_PAYLOAD_BYTES) + series.sum::<usize>()
    }

    fn drop_details(&mut self) {
        self.payload.truncate(SAMPLED_PAYLOAD_BYTES);
        self.payload.shrink_to_fit();
        self.series = Vec::new();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(subjects: &mut SubjectTable, subject: &str, payload: &str, wall_ms: i64, is_last: bool) {
        let (subject, payload) = (subject.as_bytes(), payload.as_bytes());
        subjects.add(&Sample { subject, payload, size: payload.len(), wall_ms, is_last });
    }

    #[test]
    fn a_rate_is_right_from_the_start_and_is_withheld_when_messages_were_missed() {
        let mut subjects = SubjectTable::new(0);
        for tick in 1..=4000 {
            add(&mut subjects, "a", &tick.to_string(), tick * 10, false);
            let rate = subjects.row(b"a", tick * 10, None).unwrap().rate.unwrap();
            assert!(tick < 50 || (99.0..101.0).contains(&rate), "{rate} at {tick}");
        }
        let points = subjects.row(b"a", 40_000, None).unwrap().points;
        assert_eq!(
            (points.len(), &points[SPARKLINE_POINTS - 2..]),
            (SPARKLINE_POINTS, &[(10, 3999.0), (0, 4000.0)][..])
        );

        add(&mut subjects, "a", "0", 40_010, true);
        assert_eq!(subjects.row(b"a", 41_000, None).unwrap().rate, None);
    }

    #[test]
    fn records_give_a_series_for_each_number_and_mark_where_it_was_missing() {
        let mut subjects = SubjectTable::new(0);
        for record in [r#"{"a":1,"s":"x"}"#, r#"{"b":2.5,"a":3}"#, r#"{"a":null,"b":4}"#] {
            add(&mut subjects, "r", record, 0, false);
        }
        let series = |subjects: &SubjectTable| {
            serde_json::to_string(&subjects.row(b"r", 0, None).unwrap().series).unwrap()
        };
        assert_eq!(
            series(&subjects),
            r#"[{"name":"a","values":[1.0,3.0,null]},{"name":"b","values":[null,2.5,4.0]}]"#
        );
        (0..CHARTED_RECORDS).for_each(|_| add(&mut subjects, "r", r#"{"b":1}"#, 0, false));
        assert_eq!(
            series(&subjects),
            format!(r#"[{{"name":"b","values":[{}]}}]"#, ["1.0"; CHARTED_RECORDS].join(","))
        );
    }

    #[test]
    fn whole_values_are_kept_only_within_the_limit() {
        let (mut subjects, large) = (SubjectTable::new(0), "x".repeat(1 << 20));
        (0..20).for_each(|number| add(&mut subjects, &number.to_string(), &large, 0, false));
        let kept =
            |subjects: &SubjectTable, subject: &str| subjects.subjects[subject.as_bytes()].payload.len();
        assert_eq!([kept(&subjects, "0"), kept(&subjects, "19")], [large.len(), SAMPLED_PAYLOAD_BYTES]);
        add(&mut subjects, "0", "small", 0, false);
        add(&mut subjects, "19", &large, 0, false);
        assert_eq!(kept(&subjects, "19"), large.len());
    }

    #[test]
    fn the_longest_silent_subjects_make_room() {
        let mut subjects = SubjectTable::new(0);
        for number in 0..3 * CONSOLE_SUBJECTS as i64 {
            add(&mut subjects, &format!("once.{number}"), "", number, false);
            add(&mut subjects, "steady", "", number, false);
        }
        assert!(
            subjects.subjects().count() <= CONSOLE_SUBJECTS && subjects.row(b"once.0", 0, None).is_none()
        );
        assert!(subjects.subjects[&b"steady"[..]].weight > 2000.0);
    }
}
