//! What `soundcheck` writes: rows and their emissions for a person, or emissions alone as a recording.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use indicatif::ProgressBar;
use jackfield_formats::Format;
use jackfield_runtime_abi::Quoted;

use crate::cli::format::shown;
use crate::cli::note;
use crate::cli::rows::{Envelope, START};
use crate::cli::style::Palette;
use crate::engine::{Incident, Sink};
use crate::message::Message;
use crate::subject::{Filter, is_selected};

pub enum Form {
    /// A payload that is valid in the format is shown as JSON.
    Rows {
        is_labelled: bool,
        format: Option<Format>,
    },
    Recording,
}

/// Writes rows, and remembers whether anything has gone wrong.
pub struct Printer<W: Write> {
    out: BufWriter<W>,
    form: Form,
    /// The subjects that are written, or none for all.
    only: Vec<Filter>,
    /// Of the steps, if they are shown.
    palette: Option<Palette>,
    pub progress: ProgressBar,
    pub steps_shown: u64,
    /// The Unix time of what is emitted now, and the last that a recording has been given.
    now_ms: i64,
    recorded_ms: Option<i64>,
    write_error: Option<io::Error>,
    pub has_failed: bool,
}

impl<W: Write> Printer<W> {
    pub fn new(
        out: W,
        form: Form,
        only: Vec<Filter>,
        palette: Option<Palette>,
        progress: ProgressBar,
    ) -> Self {
        let (steps_shown, now_ms, recorded_ms, write_error, has_failed) = Default::default();
        Self {
            out: BufWriter::new(out),
            form,
            only,
            palette,
            progress,
            steps_shown,
            now_ms,
            recorded_ms,
            write_error,
            has_failed,
        }
    }

    fn write(&mut self, parts: &[&[u8]]) {
        if self.write_error.is_none() {
            self.write_error = parts.iter().try_for_each(|part| self.out.write_all(part)).err();
        }
    }

    fn is_wanted(&self, subject: &[u8]) -> bool {
        self.only.is_empty() || is_selected(&self.only, subject)
    }

    fn row(&mut self, label: &str, Message { subject, payload, .. }: Message<'_>) {
        if let Form::Rows { is_labelled, format } = &self.form
            && self.is_wanted(subject)
        {
            let (label, (payload, _)) =
                (if *is_labelled { label } else { "" }, shown(format.as_ref(), payload));
            self.write(&[label.as_bytes(), subject, b"|", &payload, b"\n"]);
        }
    }

    /// Whether nothing is written for a row on `subject` but its emissions.
    pub fn hides_row(&self, subject: &[u8]) -> bool {
        self.palette.is_none() && (matches!(self.form, Form::Recording) || !self.is_wanted(subject))
    }

    /// Shows a row of the input.
    pub fn echo(&mut self, message: Message<'_>) {
        self.row("in|", message);
    }

    /// Gives a recording the time, if that has moved on.
    pub fn record_time(&mut self) {
        if matches!(self.form, Form::Recording) && self.recorded_ms < Some(self.now_ms) {
            let row = match self.recorded_ms.replace(self.now_ms) {
                None => format!("{START} {}\n", self.now_ms),
                Some(_) => format!("@{}\n", self.now_ms),
            };
            self.write(&[row.as_bytes()]);
        }
    }

    pub fn step(&mut self, line: impl Display) {
        if let Some(palette) = self.palette {
            self.steps_shown += 1;
            self.write(&[format!("  {}\n", palette.faint(line)).as_bytes()]);
        }
    }

    /// On a terminal, the note appears after the rows that led to it.
    pub fn note(&mut self, line: impl Display) {
        _ = self.out.flush();
        self.progress.suspend(|| note(line));
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.write_error.take().map_or_else(|| self.out.flush(), Err)
    }
}

impl<W: Write> Sink for Printer<W> {
    fn emit(&mut self, subject: &[u8], payload: &[u8]) {
        self.emit_with_headers(Message::plain(subject, payload));
    }

    fn emit_with_headers(&mut self, message: Message<'_>) {
        if matches!(self.form, Form::Recording) && self.is_wanted(message.subject) {
            self.record_time();
            return self.write(&[Envelope::of(message).json_row().as_bytes(), b"\n"]);
        }
        self.row("out|", message);
        // A plain row has no place for headers, so they show among the steps.
        for line in message.header_lines() {
            self.step(format_args!("with the header {}", Quoted(line)));
        }
    }

    fn report(&mut self, incident: &Incident) {
        if incident.is_step() {
            return self.step(incident);
        }
        self.has_failed |= incident.is_error();
        if incident.is_refusal() && !incident.is_worth_logging() {
            return;
        }
        let level = match () {
            () if incident.is_print() => "",
            () if incident.is_error() => "error: ",
            () => "warning: ",
        };
        self.note(format_args!("{level}{incident}"));
    }

    fn note_time(&mut self, unix_ms: i64) {
        self.now_ms = unix_ms;
    }
}
