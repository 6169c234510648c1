//! One test's rows through one rule file or program, from fresh state.

use std::path::Path;

use jackfield_limits::MAX_TEST_OUTPUT_BYTES;
use jackfield_runtime_abi::{Quoted, Source};

use super::difference::Line;
use super::file::{Case, TestFile};
use crate::cli::lines::{self, Batch, Batches};
use crate::cli::rows::{self, LONGEST_ROW, Row};
use crate::cli::rules::{self, LoadArgs};
use crate::cli::{Failure, note};
use crate::engine::{CompiledRules, EngineChoice, Incident, Now, Sink, Standalone};
use crate::message::Message;
use crate::smeltr::{Format, Script, Setup};

const ERRORS_SHOWN: usize = 5;

/// The code under test.
pub struct Target {
    rules: CompiledRules,
    is_program: bool,
}

#[derive(Default)]
pub struct Outcome {
    is_of_program: bool,
    keeps_headers: bool,
    pub lines: Vec<Line>,
    bytes: usize,
    pub error_count: usize,
    pub first_errors: Vec<String>,
    /// What fails a test whatever it expects.
    pub disasters: Vec<String>,
}

impl Target {
    pub fn load(
        path: &Path,
        file: &TestFile,
        engine: EngineChoice,
        load_args: &LoadArgs,
    ) -> Result<Self, Failure> {
        let set = match &file.program {
            None => rules::load(path, load_args)?.rules,
            Some(options) => {
                let setup =
                    Setup { format: options.format, tables: options.tables.clone(), ..Setup::default() };
                Script::load(path, setup)?.rules
            }
        };
        Ok(Self { rules: rules::compile(&set, engine)?.counting_steps(), is_program: file.program.is_some() })
    }

    /// Fails only on a row that cannot be sent.
    pub fn run(&self, file: &TestFile, case: &Case) -> Result<Outcome, Failure> {
        let keeps_headers = case.expect.iter().flatten().any(|line| line.has_headers);
        let mut run =
            TestRun { engine: self.start(0, keeps_headers), target: self, time_ms: None, has_ended: false };
        let is_binary = file.program.as_ref().is_some_and(|program| program.format == Format::Bytes);
        if let Some(path) = case.send_file.as_ref().filter(|_| is_binary) {
            run.send(&lines::whole_file(path)?).map_err(Failure::new)?;
        } else if let Some(path) = &case.send_file {
            let refusal =
                |number, problem| Failure::new(format_args!("{}:{number}: {problem}", path.display()));
            for batch in Batches::new(lines::open(path)?, LONGEST_ROW) {
                let lines = match batch? {
                    Batch::Lines(lines) => lines,
                    Batch::TooLong(number) => return Err(refusal(number, rows::too_long())),
                };
                for (number, row) in lines.iter().filter(|(_, row)| !row.trim_ascii().is_empty()) {
                    run.send(row).map_err(|problem| refusal(number, problem))?;
                }
            }
        }
        for (span, row) in &case.send {
            let refusal = |problem| Failure::new(format_args!("{}: {problem}", file.place(*span)));
            run.send(row.as_bytes()).map_err(refusal)?;
        }
        Ok(run.engine.sink)
    }

    fn start(&self, time_ms: i64, keeps_headers: bool) -> Standalone<Outcome> {
        Standalone::new(
            &self.rules,
            Outcome { is_of_program: self.is_program, keeps_headers, ..Outcome::default() },
            Now::at(time_ms),
        )
    }
}

struct TestRun<'s> {
    target: &'s Target,
    engine: Standalone<Outcome>,
    /// None until the first row.
    time_ms: Option<i64>,
    has_ended: bool,
}

impl TestRun<'_> {
    fn send(&mut self, text: &[u8]) -> Result<(), String> {
        let (is_first, lines_before) = (self.time_ms.is_none(), self.engine.sink.lines.len());
        let time_ms = self.time_ms.get_or_insert(0);
        match Row::parse(text) {
            _ if self.has_ended => return Err(rows::AFTER_END.into()),
            Ok(Row::Time(ms) | Row::Start(ms)) if ms < *time_ms => return Err(rows::going_back(*time_ms)),
            Ok(Row::Start(ms)) if is_first => {
                (self.engine, *time_ms) = (self.target.start(ms, self.engine.sink.keeps_headers), ms)
            }
            Ok(Row::Time(ms) | Row::Start(ms)) => {
                *time_ms = ms;
                self.engine.advance(Now::at(ms));
            }
            _ if self.target.is_program => {
                let source = Source { kind: Source::FILE, name: Some("test"), is_replaying: false };
                self.engine.publish_some(&source, &[Message::plain(Script::INPUT.as_bytes(), text)]);
            }
            Ok(Row::Message(row_message)) => _ = self.engine.publish(row_message.message()),
            Ok(Row::End) => {
                self.has_ended = true;
                self.engine.end();
            }
            Err(problem) => return Err(problem),
        }
        for line in &mut self.engine.sink.lines[lines_before..] {
            line.cause = Some(Quoted(text).to_string());
        }
        Ok(())
    }
}

impl Sink for Outcome {
    fn emit(&mut self, subject: &[u8], payload: &[u8]) {
        self.emit_with_headers(Message::plain(subject, payload));
    }

    fn emit_with_headers(&mut self, message: Message<'_>) {
        let message = Message { headers: if self.keeps_headers { message.headers } else { b"" }, ..message };
        if self.bytes > MAX_TEST_OUTPUT_BYTES {
            return;
        }
        self.lines.push(if self.is_of_program {
            Line::record(&String::from_utf8_lossy(message.payload))
        } else {
            Line::message(message)
        });
        self.bytes += message.subject.len() + message.size() + 1;
        if self.bytes > MAX_TEST_OUTPUT_BYTES {
            let mebibytes = MAX_TEST_OUTPUT_BYTES >> 20;
            self.disasters
                .push(format!("over {mebibytes} MiB came out: send less, or move the clock less far"));
        }
    }

    fn report(&mut self, incident: &Incident) {
        if incident.is_disagreement() {
            self.disasters.extend(self.disasters.is_empty().then(|| incident.to_string()));
        } else if incident.is_error() {
            self.error_count += 1;
            self.first_errors.extend((self.error_count <= ERRORS_SHOWN).then(|| incident.to_string()));
        } else if incident.is_worth_logging() {
            note(format_args!("{}{incident}", if incident.is_print() { "" } else { "warning: " }));
        }
    }
}
