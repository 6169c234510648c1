//! The playground's input, as rows with the numbers of their lines.

use crate::cli::rows::{self, Row, RowMessage};
use crate::engine::{Now, Sink, Standalone};
use crate::message::Message;
use crate::smeltr::Script;

pub struct Input<'t> {
    /// Those that are not blank.
    pub lines: Vec<Line<'t>>,
}

pub struct Line<'t> {
    pub number: usize,
    /// Or what is wrong with it.
    pub row: Result<Row<'t>, String>,
}

impl<'t> Input<'t> {
    pub fn of_records(text: &'t str) -> Self {
        Self::new(text, |line| {
            Ok(Row::Message(RowMessage::Plain(Message::plain(Script::INPUT.as_bytes(), line))))
        })
    }

    pub fn of_rows(text: &'t str) -> Self {
        let (mut clock_ms, mut has_ended) = (0, false);
        Self::new(text, |line| {
            let row = Row::parse(line)?;
            match time_of(&row) {
                _ if has_ended => return Err(rows::AFTER_END.into()),
                Some(ms) if ms < clock_ms => return Err(rows::going_back(clock_ms)),
                time => clock_ms = time.unwrap_or(clock_ms),
            }
            has_ended = matches!(row, Row::End);
            Ok(row)
        })
    }

    fn new(text: &'t str, mut read: impl FnMut(&'t [u8]) -> Result<Row<'t>, String>) -> Self {
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        Self { lines: lines.map(|(number, line)| Line { number, row: read(line.as_bytes()) }).collect() }
    }

    /// Where a first row `@start` puts the clock, or else 0.
    pub fn start(&self) -> Now {
        Now::at(if let Some(Line { row: Ok(Row::Start(ms)), .. }) = self.lines.first() { *ms } else { 0 })
    }
}

pub fn time_of(row: &Row<'_>) -> Option<i64> {
    if let Row::Time(ms) | Row::Start(ms) = row { Some(*ms) } else { None }
}

/// Plays a row, with `delay_ms` added to its time.
#[inline]
pub fn play(engine: &mut Standalone<impl Sink>, row: &Row<'_>, delay_ms: i64) {
    match row {
        Row::Message(row_message) => _ = engine.publish(row_message.message()),
        Row::Time(ms) | Row::Start(ms) => engine.advance(Now::at(ms + delay_ms)),
        Row::End => engine.end(),
    }
}
