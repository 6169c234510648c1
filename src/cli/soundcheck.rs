//! `soundcheck`: rows in, and each row with its emissions out. It opens no socket.

use std::io::{self, BufWriter, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::lines::{Batch, Batches};
use super::records::Exceptions;
use super::rows::{self, LONGEST_ROW, Row};
use super::rules::{self, EngineArgs};
use super::{Failure, note};
use crate::clock::Clock;
use crate::engine::{CompiledRules, Engine, Incident, Now, Outlet};

pub const DEFAULT_LINGER_MS: u32 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// A rule file
    pub rules: PathBuf,

    #[command(flatten)]
    pub options: Options,

    #[command(flatten)]
    pub engine: EngineArgs,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Options {
    /// Put `in|` before each echoed row and `out|` before each emission
    #[arg(long)]
    pub label: bool,

    /// Where the time comes from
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
    let compiled = rules::compile(&rules::load(&args.rules)?.rules, args.engine.engine)?;
    play(&compiled, args.options, io::stdin(), io::stdout().lock())
}

/// Writes rows, and remembers whether anything has gone wrong.
struct Printer<W: Write> {
    out: BufWriter<W>,
    is_labelled: bool,
    write_error: Option<io::Error>,
    has_failed: bool,
}

impl<W: Write> Printer<W> {
    fn row(&mut self, label: &str, subject: &[u8], payload: &[u8]) {
        let label = if self.is_labelled { label } else { "" };
        let parts = [label.as_bytes(), subject, b"|", payload, b"\n"];
        if self.write_error.is_none() {
            self.write_error = parts.iter().try_for_each(|part| self.out.write_all(part)).err();
        }
    }

    /// On a terminal, the note appears after the rows that led to it.
    fn note(&mut self, line: impl std::fmt::Display) {
        _ = self.out.flush();
        note(line);
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_error.take().map_or_else(|| self.out.flush(), Err)
    }
}

impl<W: Write> Outlet for Printer<W> {
    type Audience = ();

    fn listens(&mut self, _: &[u8], (): &mut ()) -> bool {
        true
    }

    fn emit(&mut self, subject: &[u8], (): &mut (), payload: &[u8]) {
        self.row("out|", subject, payload);
    }

    fn report(&mut self, incident: &Incident<'_>) {
        self.has_failed |= incident.is_error();
        let level = match () {
            () if incident.is_print() => "",
            () if incident.is_error() => "error: ",
            () => "warning: ",
        };
        self.note(format_args!("{level}{incident}"));
    }
}

struct Session<W: Write> {
    engine: Engine<Printer<W>>,
    /// None when the input keeps the time.
    clock: Option<Clock>,
    input_ms: i64,
}

fn play(
    rules: &CompiledRules,
    options: Options,
    input: impl Read + Send + 'static,
    out: impl Write,
) -> Result<(), Failure> {
    let clock = (options.clock == TimeSource::Real).then(Clock::start);
    let printer = Printer {
        out: BufWriter::new(out),
        is_labelled: options.label,
        write_error: None,
        has_failed: false,
    };
    let engine = Engine::new(rules, printer, clock.as_ref().map(Clock::now).unwrap_or_default());
    let mut session = Session { engine, clock, input_ms: 0 };

    // Another thread waits for the input, so that timers can fire while none comes.
    let (sender, batches) = mpsc::sync_channel(1);
    thread::spawn(move || Batches::new(input, LONGEST_ROW).try_for_each(|batch| sender.send(batch)));
    loop {
        match batches.recv_timeout(session.time_to_deadline().unwrap_or(Duration::MAX)) {
            Ok(batch) => session.take(batch?),
            Err(RecvTimeoutError::Timeout) => session.tick(),
            Err(RecvTimeoutError::Disconnected) => break,
        }
        session.engine.outlet_mut().flush()?;
    }
    session.linger(options.linger_ms)?;
    let exceptions: Exceptions = session.engine.counts().map(|rule| Exceptions(rule.exceptions)).sum();
    if exceptions.total() > 0 {
        note(format_args!("note: {exceptions}"));
    }
    if session.engine.outlet().has_failed { Err(Failure::Reported) } else { Ok(()) }
}

impl<W: Write> Session<W> {
    fn time_to_deadline(&self) -> Option<Duration> {
        Some(self.clock.as_ref()?.until(self.engine.next_deadline()?))
    }

    fn tick(&mut self) {
        if let Some(clock) = &self.clock {
            self.engine.advance(clock.now());
        }
    }

    fn take(&mut self, batch: Batch) {
        match batch {
            Batch::TooLong(number) => self.refuse(number, &rows::too_long()),
            Batch::Lines(lines) => {
                for (number, line) in lines.iter().filter(|(_, line)| !line.trim_ascii().is_empty()) {
                    if let Err(problem) = Row::parse(line).and_then(|row| self.follow(row)) {
                        self.refuse(number, &problem);
                    }
                }
            }
        }
    }

    fn follow(&mut self, row: Row<'_>) -> Result<(), String> {
        match row {
            Row::Message(message) => {
                self.tick();
                self.engine
                    .publish(message, |printer, ()| printer.row("in|", message.subject, message.payload));
            }
            Row::Time(_) if self.clock.is_some() => return Err("a time needs `--clock input`".into()),
            Row::Time(ms) if ms < self.input_ms => {
                return Err(format!(
                    "the clock cannot go back from {}: times are not relative",
                    self.input_ms
                ));
            }
            Row::Time(ms) => {
                self.input_ms = ms;
                self.engine.advance(Now::at(ms));
            }
        }
        Ok(())
    }

    fn refuse(&mut self, number: u64, problem: &str) {
        let printer = self.engine.outlet_mut();
        printer.has_failed = true;
        printer.note(format_args!("error: input line {number}: {problem}"));
    }

    /// Waits for the timers that are due within `linger_ms`.
    fn linger(&mut self, linger_ms: u32) -> io::Result<()> {
        let Some(clock) = self.clock.as_ref().filter(|_| linger_ms > 0) else { return Ok(()) };
        let end_ms = clock.now().steady_ms + i64::from(linger_ms);
        while self.engine.next_deadline().is_some_and(|deadline| deadline <= end_ms) {
            thread::sleep(self.time_to_deadline().unwrap_or_default());
            self.tick();
            self.engine.outlet_mut().flush()?;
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
    fn a_planted_difference_fails_the_run_and_the_native_output_is_kept() {
        let compile = |factor: u32, engine| {
            let rules = format!(r#"(on "in" (publish! "out" (* {factor} payload-float)))"#);
            rules::compile(&Patchbay::parse("rules.edn", &rules).unwrap().rules, engine).unwrap()
        };
        let rules = compile(2, EngineChoice::Both).shadowed_by(compile(3, EngineChoice::Interp));
        let options = Options { label: false, clock: TimeSource::Input, linger_ms: 0 };
        assert!(play(&rules, options, &b"in|0\n"[..], io::sink()).is_ok());

        let mut out = Vec::new();
        assert!(matches!(play(&rules, options, &b"in|5\n"[..], &mut out), Err(Failure::Reported)));
        assert_eq!(out, b"in|5\nout|10\n");
    }
}
