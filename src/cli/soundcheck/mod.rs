//! `soundcheck`: rows in, and each row with its emissions out. It opens no socket.

mod printer;

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::ProgressBar;
use jackfield_limits::BATCH_MESSAGES;
use jackfield_runtime_abi::EventTime;

use self::printer::{Form, Printer};
use super::format::FormatArgs;
use super::lines::{self, Batch, Batches, Lines};
use super::records::Exceptions;
use super::rows::{self, LONGEST_ROW, Row, RowMessage};
use super::rules::{self, EngineArgs, LoadArgs};
use super::style::Palette;
use super::{Failure, note, progress};
use crate::clock::Clock;
use crate::engine::{CompiledRules, Now, Sink, Standalone};
use crate::message::Message;
use crate::subject::Filter;

pub const DEFAULT_LINGER_MS: u32 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// A rule file
    pub rules: PathBuf,

    /// A file of rows, or a recording from `sub --record` [default: standard input]
    pub rows: Option<PathBuf>,

    #[command(flatten)]
    pub options: Options,

    #[command(flatten)]
    pub engine: EngineArgs,

    #[command(flatten)]
    pub load: LoadArgs,
}

#[derive(clap::Args, Clone, Default)]
pub struct Options {
    /// Put `in|` before each echoed row and `out|` before each emission
    #[arg(long)]
    pub label: bool,

    /// Under each row, show the rules that ran, the value after each step, and what stopped it
    #[arg(long)]
    pub steps: bool,

    /// Write only the emissions, as a recording: JSON rows with their headers, and `@MS` rows with their times
    #[arg(long, conflicts_with_all = ["label", "steps", "format"])]
    pub json: bool,

    /// Write only the rows whose subject matches; it may be repeated
    #[arg(long, value_name = "FILTER", value_parser = |text: &str| Filter::parse(text.as_bytes()))]
    pub only: Vec<Filter>,

    #[command(flatten)]
    pub format: FormatArgs,

    /// Memory for rule state, such as 4GiB [default: as for a server]
    #[arg(long, value_name = "SIZE", value_parser = crate::settings::size)]
    pub max_state: Option<usize>,

    /// Read each line as a payload on this subject
    #[arg(long, value_parser = |text: &str| rows::check_subject(text.as_bytes()).map(|()| text.to_owned()))]
    pub subject: Option<String>,

    /// After the last row, run the held messages and close the open windows, as the row `@end` does
    #[arg(long)]
    pub end: bool,

    /// Where the time comes from; a recording always keeps its own
    #[arg(long, value_enum, default_value_t)]
    pub clock: TimeSource,

    /// On the real clock, how long to wait for timers after the input ends
    #[arg(long, value_name = "MS", default_value_t = DEFAULT_LINGER_MS)]
    pub linger_ms: u32,
}

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
pub enum TimeSource {
    /// This machine's clock
    #[default]
    Real,
    /// Starts at Unix time 0, and a row `@MS` moves it to that millisecond
    Input,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let patchbay = rules::load(&args.rules, &args.load)?;
    let set = if args.options.steps { patchbay.showing_steps()? } else { patchbay.rules };
    let path = args.rows.unwrap_or_else(|| "-".into());
    let (input, progress) = (lines::open(&path)?, progress::bar(&[path])?);
    let cached = patchbay.config.lvc.map(|lvc| lvc.filters).unwrap_or_default();
    play(
        &rules::compile(&set, args.engine.engine)?,
        &cached,
        &args.options,
        (input, progress),
        io::stdout().lock(),
    )
}

struct Setup<'r> {
    rules: &'r CompiledRules,
    /// Cached even if no rule reads them, so that a full cache shows as it would live.
    cached: &'r [Filter],
    max_state: Option<usize>,
}

impl Setup<'_> {
    fn start<S: Sink>(&self, sink: S, now: Now) -> Standalone<S> {
        let mut engine = Standalone::new(self.rules, sink, now);
        engine.set_cached(self.cached);
        self.max_state.into_iter().for_each(|bytes| engine.limit_state(bytes));
        engine
    }
}

struct Session<'r, W: Write> {
    setup: Setup<'r>,
    /// That of every line, if lines are payloads.
    subject: Option<&'r str>,
    engine: Standalone<Printer<W>>,
    /// None when the input keeps the time.
    clock: Option<Clock>,
    input_ms: i64,
    rows_read: u64,
    has_begun: bool,
    has_ended: bool,
}

fn play(
    rules: &CompiledRules,
    cached: &[Filter],
    options: &Options,
    (input, progress): (impl Read + Send + 'static, ProgressBar),
    out: impl Write,
) -> Result<(), Failure> {
    let clock = (options.clock == TimeSource::Real).then(Clock::start);
    let format = options.format.load(rules.set())?;
    let form = if options.json { Form::Recording } else { Form::Rows { is_labelled: options.label, format } };
    let palette = options.steps.then(Palette::of_stdout);
    let (input, printer) =
        (progress.wrap_read(input), Printer::new(out, form, options.only.clone(), palette, progress));
    let setup = Setup { rules, cached, max_state: options.max_state };
    let mut engine = setup.start(printer, clock.as_ref().map(Clock::now).unwrap_or_default());
    if clock.is_some() {
        engine.keep_real_time();
    }
    let (subject, (input_ms, rows_read, has_begun, has_ended)) =
        (options.subject.as_deref(), Default::default());
    let mut session = Session { setup, subject, engine, clock, input_ms, rows_read, has_begun, has_ended };

    // Another thread waits for the input, so that timers can fire while none comes.
    let (sender, batches) = mpsc::sync_channel(1);
    thread::spawn(move || Batches::new(input, LONGEST_ROW).try_for_each(|batch| sender.send(batch)));
    loop {
        match batches.recv_timeout(session.time_to_deadline().unwrap_or(Duration::MAX)) {
            Ok(batch) => {
                let batch = batch?;
                session = session.started_by(&batch);
                session.take(batch);
            }
            Err(RecvTimeoutError::Timeout) => session.tick(),
            Err(RecvTimeoutError::Disconnected) => break,
        }
        session.engine.sink.flush()?;
    }
    session.engine.sink.progress.finish_and_clear();
    if options.end {
        session.end();
    }
    session.linger(options.linger_ms)?;
    session.engine.sink.record_time();
    session.engine.sink.flush()?;
    session.note_event_time();
    let refused: u64 = session.engine.counts().map(|rule| rule.refused_keys).sum();
    if refused > 0 {
        note(format_args!("note: {refused} refused at --max-state"));
    }
    let exceptions: Exceptions = session.engine.counts().map(|rule| Exceptions(rule.exceptions)).sum();
    if exceptions.total() > 0 {
        note(format_args!("note: {exceptions}"));
    }
    if session.engine.sink.has_failed { Err(Failure::Reported) } else { Ok(()) }
}

impl<W: Write> Session<'_, W> {
    /// If the input opens as a recording does, starts afresh on the recording's clock.
    fn started_by(mut self, batch: &Batch) -> Self {
        let Batch::Lines(lines) = batch else { return self };
        let first = lines.iter().map(|(_, line)| line).find(|line| !line.trim_ascii().is_empty());
        if let Some(first) = first.filter(|_| !self.has_begun) {
            self.has_begun = true;
            if let (Ok(Row::Start(ms)), None) = (Row::parse(first), self.subject) {
                self.engine = self.setup.start(self.engine.sink, Now::at(ms));
                self.clock = None;
            }
            self.note_time();
            self.engine.sink.record_time();
        }
        self
    }

    fn time_to_deadline(&self) -> Option<Duration> {
        Some(self.clock.as_ref().filter(|_| !self.has_ended)?.until(self.engine.next_deadline()?))
    }

    fn tick(&mut self) {
        if let Some(clock) = &self.clock {
            self.engine.advance(clock.now());
            self.note_time();
        }
    }

    fn note_time(&mut self) {
        let now = self.engine.now();
        self.engine.sink.note_time(now.wall_ms);
    }

    fn end(&mut self) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.tick();
            self.engine.sink.step("the input ends");
            self.engine.end();
        }
    }

    fn take(&mut self, batch: Batch) {
        match batch {
            Batch::TooLong(number) => self.refuse(number, &rows::too_long()),
            Batch::Lines(lines) => self.take_lines(&lines),
        }
    }

    /// Rows that are not echoed, as in a backtest, run together.
    fn take_lines(&mut self, lines: &Lines) {
        let hides_all = self.subject.map(|subject| self.engine.sink.hides_row(subject.as_bytes()));
        let mut hidden = Vec::new();
        for (number, line) in lines.iter().filter(|(_, line)| !line.trim_ascii().is_empty()) {
            self.rows_read += 1;
            match self.subject.map_or_else(|| Row::parse(line), |subject| Row::of_payload(subject, line)) {
                Ok(Row::Message(RowMessage::Plain(message)))
                    if !self.has_ended
                        && hides_all.unwrap_or_else(|| self.engine.sink.hides_row(message.subject)) =>
                {
                    hidden.push(message);
                    if hidden.len() == BATCH_MESSAGES {
                        self.publish_all(&mut hidden);
                    }
                }
                row => {
                    self.publish_all(&mut hidden);
                    if let Err(problem) = row.and_then(|row| self.follow(row)) {
                        self.refuse(number, &problem);
                    }
                }
            }
        }
        self.publish_all(&mut hidden);
        self.engine.sink.progress.set_message(format!("{} rows", self.rows_read));
    }

    fn publish_all(&mut self, messages: &mut Vec<Message<'_>>) {
        if !messages.is_empty() {
            self.tick();
            self.engine.publish_all(messages);
            messages.clear();
        }
    }

    fn follow(&mut self, row: Row<'_>) -> Result<(), String> {
        match row {
            _ if self.has_ended => return Err(rows::AFTER_END.into()),
            Row::End => self.end(),
            Row::Message(row_message) => {
                self.tick();
                let (message, printer) = (row_message.message(), &mut self.engine.sink);
                printer.echo(message);
                let steps_before = printer.steps_shown;
                _ = self.engine.publish(row_message.message());
                if self.engine.sink.steps_shown == steps_before {
                    self.engine.sink.step("no rule ran");
                }
            }
            Row::Time(_) | Row::Start(_) if self.clock.is_some() => {
                return Err("a time needs `--clock input`".into());
            }
            Row::Time(ms) | Row::Start(ms) if ms < self.input_ms => {
                return Err(rows::going_back(self.input_ms));
            }
            Row::Time(ms) | Row::Start(ms) => {
                self.engine.sink.step(format_args!("the clock moves to {ms}"));
                self.input_ms = ms;
                self.engine.advance(Now::at(ms));
                self.note_time();
            }
        }
        Ok(())
    }

    fn refuse(&mut self, number: u64, problem: &str) {
        let printer = &mut self.engine.sink;
        printer.has_failed = true;
        printer.note(format_args!("error: input line {number}: {problem}"));
    }

    /// Says, for each rule with `:time`, what did not run and how far its clock came.
    fn note_event_time(&self) {
        for (number, rule) in self.engine.figures().enumerate() {
            let Some(figures) = rule.event_time else { continue };
            let fix = if figures.held > 0 { " (`--end` runs them)" } else { "" };
            let watermark = match figures.watermark_ms.zip(figures.lag_ms(self.engine.now().wall_ms)) {
                Some((ms, lag_ms)) => {
                    let side = if lag_ms < 0 { "ahead of" } else { "behind" };
                    format!("watermark {}, {} ms {side} the clock", EventTime { ms, ns: 0 }, lag_ms.abs())
                }
                None => "no watermark".to_owned(),
            };
            let title = self.engine.rules().title(number);
            let (late, held, without_time) = (rule.counts.late, figures.held, rule.counts.without_time);
            let skipped =
                if without_time > 0 { format!("{without_time} with no time, ") } else { String::new() };
            note(format_args!("note: {title}: {skipped}{late} late, {held} held{fix}, {watermark}"));
        }
    }

    /// Waits for the timers that are due within `linger_ms`.
    fn linger(&mut self, linger_ms: u32) -> io::Result<()> {
        let Some(clock) = self.clock.as_ref().filter(|_| linger_ms > 0 && !self.has_ended) else {
            return Ok(());
        };
        let end_ms = clock.now().steady_ms + i64::from(linger_ms);
        while self.engine.next_deadline().is_some_and(|deadline| deadline <= end_ms) {
            thread::sleep(self.time_to_deadline().unwrap_or_default());
            self.tick();
            self.engine.sink.flush()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::EngineChoice;
    use crate::patchbay::Patchbay;

    #[test]
    fn rows_that_run_together_give_what_they_give_one_by_one() {
        let rules = r#"(on "in.*" :time payload :shared-clock true :lateness-ms 3
                         (window! :ms 10 (publish! "out.sum" (sum-of payload-float))))
                       (on "in.*" (debounce! :ms 20 "out.last" payload))"#;
        let rules = &rules::compile(&Patchbay::parse("rules.edn", rules).unwrap().rules, EngineChoice::Both);
        let row = |number: usize| match number % 150 {
            0 => format!("@{number}\n"),
            100 => format!("out.echoed|{number}\n"),
            _ => format!("in.{}|{}\n", number / 2 % 3, number + number % 7),
        };
        let emitted = |only: &str| {
            let only = vec![Filter::parse(only.as_bytes()).unwrap()];
            let options = &Options { clock: TimeSource::Input, only, end: true, ..Options::default() };
            let (input, mut out) = (io::Cursor::new((0..1000).map(row).collect::<String>()), Vec::new());
            let played =
                play(rules.as_ref().unwrap(), &[], options, (input, ProgressBar::hidden()), &mut out);
            assert!(played.is_ok());
            let lines = str::from_utf8(&out).unwrap().lines().filter(|line| line.starts_with("out."));
            lines.map(str::to_owned).collect::<Vec<_>>()
        };
        assert!(emitted("out.*").len() > 200);
        assert_eq!(emitted("out.*"), emitted(">"));
    }

    #[test]
    fn a_planted_difference_fails_the_run_and_the_native_output_is_kept() {
        let compile = |factor: u32, engine| {
            let rules = format!(r#"(on "in" (publish! "out" (* {factor} payload-float)))"#);
            rules::compile(&Patchbay::parse("rules.edn", &rules).unwrap().rules, engine).unwrap()
        };
        let rules = compile(2, EngineChoice::Both).shadowed_by(compile(3, EngineChoice::Interp));
        let options = &Options { clock: TimeSource::Input, ..Options::default() };
        assert!(play(&rules, &[], options, (&b"in|0\n"[..], ProgressBar::hidden()), io::sink()).is_ok());

        let mut out = Vec::new();
        assert!(matches!(
            play(&rules, &[], options, (&b"in|5\n"[..], ProgressBar::hidden()), &mut out),
            Err(Failure::Reported)
        ));
        assert_eq!(out, b"in|5\nout|10\n");
    }
}
