//! What happened in a playground's run: its first lines, its first problems, and a count of everything.

use jackfield_limits::{PLAYGROUND_BYTES, PLAYGROUND_LINES, RECENT_ERROR_BYTES};
use jackfield_runtime_abi::Quoted;
use serde::Serialize;

use super::input::{Input, Line, play};
use crate::cli::rows::Row;
use crate::engine::{CompiledRules, ErrorSite, Incident, Sink, Standalone};
use crate::message::Message;
use crate::program::RuleSet;

#[derive(Default, PartialEq, Serialize)]
pub struct Transcript {
    events: Vec<Event>,
    pub counts: Counts,
    /// The number of the input's line that is being played.
    #[serde(skip)]
    line: usize,
    #[serde(skip)]
    kept: Kept,
}

#[derive(Default, PartialEq, Serialize)]
pub struct Counts {
    r#in: u64,
    out: u64,
    errors: u64,
    pub exceptions: u64,
}

/// Problems have room of their own, so that one far down a long input is still shown.
#[derive(Default, PartialEq)]
struct Kept {
    lines: usize,
    bytes: usize,
    problems: usize,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", tag = "kind")]
enum Event {
    In {
        subject: String,
        text: String,
    },
    Out {
        subject: String,
        text: String,
    },
    Time {
        ms: i64,
    },
    Note {
        text: String,
    },
    Error {
        text: String,
        input_line: usize,
    },
    Exception {
        text: String,
        input_line: usize,
        place: Place,
    },
    /// Lines for which there was no room.
    Gap {
        lines: u64,
    },
}

#[derive(PartialEq, Serialize)]
struct Place {
    /// A program on its own has none.
    rule: Option<String>,
    line: usize,
    column: usize,
}

impl Transcript {
    pub fn record(rules: &CompiledRules, input: &Input<'_>) -> Self {
        let mut engine = Standalone::new(rules, Self::default(), input.start());
        let mut raised = vec![0; rules.set().rules().len()];
        for Line { number, row } in &input.lines {
            engine.sink.line = *number;
            match row {
                Ok(row) => {
                    engine.sink.add_row(row);
                    play(&mut engine, row, 0);
                    add_exceptions(&mut engine, rules.set(), &mut raised);
                }
                Err(problem) => engine.sink.add_error(|| problem.clone()),
            }
        }
        let mut transcript = std::mem::take(&mut engine.sink);
        for (number, rule) in engine.figures().enumerate() {
            let (late, held) = (rule.counts.late, rule.event_time.map_or(0, |figures| figures.held));
            if late + held > 0 {
                let fix = if held > 0 { "; a last row `@end` runs those" } else { "" };
                let text = format!("{}: {late} late, {held} held{fix}", rules.set().title(number));
                transcript.events.push(Event::Note { text });
            }
        }
        transcript
    }

    fn add_row(&mut self, row: &Row<'_>) {
        match row {
            Row::Message(row_message) => {
                let Message { subject, payload, .. } = row_message.message();
                self.counts.r#in += 1;
                self.add(subject.len() + payload.len(), || Event::In {
                    subject: text(subject),
                    text: text(payload),
                });
            }
            &(Row::Time(ms) | Row::Start(ms)) => self.add(0, || Event::Time { ms }),
            Row::End => self.add(0, || Event::Note { text: "the input ends".into() }),
        }
    }

    fn add(&mut self, bytes: usize, event: impl FnOnce() -> Event) {
        self.kept.lines += 1;
        self.kept.bytes = self.kept.bytes.saturating_add(bytes);
        if self.kept.lines > PLAYGROUND_LINES || self.kept.bytes > PLAYGROUND_BYTES {
            return self.leave_out(1);
        }
        self.events.push(event());
    }

    fn add_problem(&mut self, event: impl FnOnce() -> Event) {
        self.kept.problems += 1;
        if self.kept.problems > PLAYGROUND_LINES {
            return self.leave_out(1);
        }
        self.events.push(event());
    }

    fn add_error(&mut self, message: impl FnOnce() -> String) {
        self.counts.errors += 1;
        let input_line = self.line;
        self.add_problem(|| {
            let mut text = message();
            text.truncate(text.floor_char_boundary(RECENT_ERROR_BYTES));
            Event::Error { text, input_line }
        });
    }

    fn leave_out(&mut self, more: u64) {
        match self.events.last_mut() {
            Some(Event::Gap { lines }) => *lines += more,
            _ => self.events.push(Event::Gap { lines: more }),
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Adds those of the latest row. `raised` has each rule's count before that row.
fn add_exceptions(engine: &mut Standalone<Transcript>, set: &RuleSet, raised: &mut [u64]) {
    let totals: Vec<u64> = engine.counts().map(|counts| counts.exceptions.iter().sum()).collect();
    for (number, (&total, before)) in
        totals.iter().zip(raised).enumerate().filter(|(_, (total, before))| **total > **before)
    {
        let mut untold = total - std::mem::replace(before, total);
        engine.sink.counts.exceptions += untold;
        let sites = &set.rules()[number].sites;
        for error in engine.recent_errors(number) {
            let ErrorSite::Raised(site) = error.site else { continue };
            untold -= 1;
            let input_line = engine.sink.line;
            engine.sink.add_problem(|| {
                let (line, column) = set.sources().line_and_column(sites[site.0 as usize].span);
                let title = format!("{} on {}", set.title(number), Quoted(error.subject.as_bytes()));
                let rule = (!sites[0].span.range().is_empty()).then_some(title);
                Event::Exception { text: error.message, input_line, place: Place { rule, line, column } }
            });
        }
        if untold > 0 {
            engine.sink.leave_out(untold);
        }
    }
    engine.forget_recent_errors();
}

impl Sink for Transcript {
    fn emit(&mut self, subject: &[u8], payload: &[u8]) {
        self.counts.out += 1;
        self.add(subject.len() + payload.len(), || Event::Out {
            subject: text(subject),
            text: text(payload),
        });
    }

    fn emit_with_headers(&mut self, message: Message<'_>) {
        self.emit(message.subject, message.payload);
        message.header_lines().for_each(|line| self.add(line.len(), || Event::Note { text: text(line) }));
    }

    fn report(&mut self, incident: &Incident) {
        if incident.is_error() {
            return self.add_error(|| incident.to_string());
        }
        let text = if self.kept.lines < PLAYGROUND_LINES { incident.to_string() } else { String::new() };
        self.add(text.len(), || Event::Note { text });
    }
}
