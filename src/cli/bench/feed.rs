//! The rows that `bench` plays: a user's own, or made up from what the rules listen to and read.

use std::io::{Read, Write};
use std::path::Path;

use arrayvec::ArrayVec;
use jackfield_limits::{BATCH_MESSAGES, MAX_BENCH_INPUT_BYTES};
use serde_json::{Map, Value};

use crate::cli::Failure;
use crate::cli::lines::{self, Batch, Batches, Lines};
use crate::cli::program::Loaded;
use crate::cli::rows::{self, LONGEST_ROW, Row, RowMessage};
use crate::engine::{Now, Sink, Standalone};
use crate::message::Message;
use crate::patchbay::PayloadHints;
use crate::smeltr::Script;

const MADE_UP_MESSAGES: usize = 50_000;
const SUBJECTS_PER_WILDCARD: usize = 100;
const ITEMS_PER_MESSAGE: usize = 4;
const MESSAGES_PER_MS: usize = 10;

/// Input held in memory, so that reading it is not timed.
pub struct Feed {
    name: String,
    batches: Vec<Batch>,
    /// A file that is one record.
    whole: Option<Vec<u8>>,
}

pub struct Rows<'f> {
    rows: Vec<Row<'f>>,
    pub messages: usize,
}

impl Feed {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let mut input = lines::open(path)?.take(MAX_BENCH_INPUT_BYTES);
        let batches = Batches::new(&mut input, LONGEST_ROW).collect::<Result<_, _>>()?;
        if input.limit() == 0 {
            let megabytes = MAX_BENCH_INPUT_BYTES >> 20;
            return Err(Failure::new(format!(
                "bench takes under {megabytes} MiB of input: cut it with `head`"
            )));
        }
        Ok(Self { name: path.display().to_string(), batches, whole: None })
    }

    pub fn whole(path: &Path) -> Result<Self, Failure> {
        Ok(Self {
            name: path.display().to_string(),
            batches: Vec::new(),
            whole: Some(lines::whole_file(path)?),
        })
    }

    /// Random walks on subjects that match each rule in turn.
    pub fn made_up(loaded: &Loaded) -> Result<Self, Failure> {
        let rules = loaded.rules().rules();
        let appetites: Vec<_> = (0..rules.len()).map(|rule| loaded.payload_hints(rule)).collect();
        let (mut text, mut cents, mut random) = (Vec::new(), [5000; SUBJECTS_PER_WILDCARD], 1u64);
        for (number, (rule, payload_hints)) in
            rules.iter().zip(&appetites).cycle().take(MADE_UP_MESSAGES).enumerate()
        {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let stream = (random >> 40) as usize % SUBJECTS_PER_WILDCARD;
            cents[stream] += (random >> 58) as i64 - 32 + (random >> 33 & 1) as i64;
            if number % MESSAGES_PER_MS == 0 {
                _ = writeln!(text, "@{}", number / MESSAGES_PER_MS);
            }
            let filters = rule.trigger.filters();
            let Some(turn) = (number / rules.len()).checked_rem(filters.len()) else { continue };
            let (filter, mut payload) =
                (&filters[turn], payload(payload_hints, cents[stream], (number / MESSAGES_PER_MS) as i64));
            if let Some(each) = rule.trigger.each() {
                payload = envelope(&each.path().text(), payload);
            }
            let (filter, name) = (String::from_utf8_lossy(filter.as_bytes()), format!("s{stream}"));
            let tokens =
                filter.split('.').map(|token| if matches!(token, "*" | ">") { &name } else { token });
            let subject = tokens.collect::<Vec<_>>().join(".");
            let Some(format) = &payload_hints.format else {
                _ = writeln!(text, "{subject}|{payload}");
                continue;
            };
            let mut bytes = Vec::new();
            format.encode(payload.to_string().as_bytes(), &mut bytes).map_err(|_| {
                Failure::new(format!(
                    "bench cannot make up {format} for these rules: give it a file from `sub --record`"
                ))
            })?;
            _ = writeln!(
                text,
                "{}",
                rows::Envelope::of(Message::plain(subject.as_bytes(), &bytes)).json_row()
            );
        }
        Ok(Self {
            name: "made-up input".into(),
            batches: Batches::new(&text[..], LONGEST_ROW).flatten().collect(),
            whole: None,
        })
    }

    fn refusal(&self, number: u64, problem: &str) -> Failure {
        Failure::new(format!("{} line {number}: {problem}", self.name))
    }

    /// Every line that is not blank, with its number.
    fn lines(&self) -> Result<impl Iterator<Item = (u64, &[u8])>, Failure> {
        let whole = self.batches.iter().map(|batch| match batch {
            Batch::Lines(lines) => Ok(lines),
            Batch::TooLong(number) => Err(self.refusal(*number, &rows::too_long())),
        });
        let lines = whole.collect::<Result<Vec<_>, _>>()?.into_iter().flat_map(Lines::iter);
        Ok(lines.filter(|(_, line)| !line.trim_ascii().is_empty()))
    }

    pub fn rows(&self) -> Result<Rows<'_>, Failure> {
        let parse = |(number, line)| Row::parse(line).map_err(|problem| self.refusal(number, &problem));
        Rows::new(self.lines()?.map(parse).collect::<Result<_, _>>()?)
    }

    /// Each line as the input of a program.
    pub fn records(&self) -> Result<Rows<'_>, Failure> {
        let records = self.lines()?.map(|(_, line)| line).chain(self.whole.as_deref());
        let row = |record| Row::Message(RowMessage::Plain(Message::plain(Script::INPUT.as_bytes(), record)));
        Rows::new(records.map(row).collect())
    }
}

impl<'f> Rows<'f> {
    fn new(rows: Vec<Row<'f>>) -> Result<Self, Failure> {
        match rows.iter().filter(|row| matches!(row, Row::Message(_))).count() {
            0 => Err(Failure::new("there is nothing to time: give at least one rule and one message")),
            messages => Ok(Rows { rows, messages }),
        }
    }
}

fn payload(payload_hints: &PayloadHints, cents: i64, time_ms: i64) -> Value {
    let time = payload_hints
        .time
        .as_ref()
        .map(|(paths, unit)| (paths, time_ms * 1_000_000 / 10i64.pow(*unit as u32)));
    let number =
        if payload_hints.wants_integers { Value::from(cents) } else { Value::from(cents as f64 / 100.0) };
    if payload_hints.json_paths.is_empty() {
        return time.map_or(number, |(_, time)| time.into());
    }
    let mut document = Value::Null;
    for path in &payload_hints.json_paths {
        let time = time.filter(|(paths, _)| paths.contains(path));
        *field(&mut document, path) = time.map_or_else(|| number.clone(), |(_, time)| time.into());
    }
    document
}

/// Copies of `item` at `path`. The item's fields are beside them too, since the rule may read some from `envelope`.
fn envelope(path: &str, mut item: Value) -> Value {
    *field(&mut item, path) = vec![item.clone(); ITEMS_PER_MESSAGE].into();
    item
}

/// Makes objects on the way.
fn field<'d>(document: &'d mut Value, path: &str) -> &'d mut Value {
    path.split('.').filter(|key| !key.is_empty()).fold(document, |parent, key| {
        if !parent.is_object() {
            *parent = Map::new().into();
        }
        &mut parent[key]
    })
}

impl Rows<'_> {
    /// Plays the rows with their first time moved to `start_ms`, and gives the time at their end.
    pub fn play(&self, engine: &mut Standalone<impl Sink>, start_ms: i64) -> i64 {
        let (mut first_ms, mut now_ms) = (None, start_ms);
        let mut batch = ArrayVec::<_, BATCH_MESSAGES>::new();
        for row in &self.rows {
            // Messages in a row go together, as they would from a client.
            if batch.is_full() || !matches!(row, Row::Message(_)) {
                engine.publish_all(&batch);
                batch.clear();
            }
            match row {
                Row::Message(row_message) => {
                    first_ms.get_or_insert(0);
                    batch.push(row_message.message());
                }
                &(Row::Time(ms) | Row::Start(ms)) => {
                    now_ms = now_ms.max(start_ms + ms - *first_ms.get_or_insert(ms));
                    engine.advance(Now::at(now_ms));
                }
                Row::End => engine.end(),
            }
        }
        engine.publish_all(&batch);
        now_ms
    }
}
