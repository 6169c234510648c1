//! The server's loop: the open files, which of them to check again, and the requests that wait for a check.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use jackfield_limits::{EDITOR_REQUEST_WAIT, MAX_EDITOR_CHECKS};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument,
    DidSaveTextDocument, Exit, Notification as _, PublishDiagnostics,
};
use lsp_types::request::{Formatting, Initialize, Request as _, Shutdown};
use lsp_types::{
    Diagnostic, DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    PublishDiagnosticsParams, TextDocumentItem, Uri,
};
use serde_json::{Value, from_value, json};

use super::analysis::{Analysis, Job};
use super::checks::{Check, Outcome};
use super::positions::path_of;
use super::problems::{Problems, failed_check};
use super::requests::{self, Answer, NEED_ANALYSIS};
use crate::diagnostics::real_path;

enum Event {
    /// None at the end of the input.
    Read(io::Result<Option<Message>>),
    /// With the number of the check.
    Checked(u64, Box<Outcome>),
}

#[derive(PartialEq)]
enum Phase {
    Starting,
    Serving,
    ShutDown,
}

struct Server {
    phase: Phase,
    /// By URI.
    documents: BTreeMap<String, Document>,
    checks_started: u64,
    events: Sender<Event>,
}

struct Document {
    uri: Uri,
    path: PathBuf,
    text: String,
    version: i32,
    state: State,
    /// The requests that wait for its check, and since when.
    waiting: Vec<(Instant, Request)>,
}

enum State {
    Stale,
    Checking {
        number: u64,
        _check: Check,
    },
    /// With nothing if the check failed.
    Checked(Option<Box<Analysis>>),
}

/// Serves one editor on standard input and output, until it says `exit` or goes away.
pub fn serve() -> io::Result<()> {
    let (events, inbox) = mpsc::channel();
    let reader = events.clone();
    thread::Builder::new().spawn(move || {
        loop {
            let read = Message::read(&mut io::stdin().lock());
            let has_more = matches!(read, Ok(Some(_)));
            if reader.send(Event::Read(read)).is_err() || !has_more {
                return;
            }
        }
    })?;
    let mut server = Server { phase: Phase::Starting, documents: BTreeMap::new(), checks_started: 0, events };
    loop {
        match inbox.recv_timeout(server.time_to_wait()) {
            Ok(Event::Read(read)) => match read? {
                None => return Ok(()),
                Some(Message::Notification(note)) if note.method == Exit::METHOD => {
                    let is_orderly = server.phase == Phase::ShutDown;
                    return if is_orderly {
                        Ok(())
                    } else {
                        Err(io::Error::other("`exit` came before `shutdown`"))
                    };
                }
                Some(Message::Notification(note)) => server.notified(note)?,
                Some(Message::Request(request)) => server.requested(request)?,
                Some(Message::Response(_)) => {}
            },
            Ok(Event::Checked(number, outcome)) => server.checked(number, *outcome)?,
            Err(_) => {}
        }
        server.start_checks()?;
        for document in server.documents.values_mut() {
            document.answer_waiting(EDITOR_REQUEST_WAIT)?;
        }
    }
}

fn send(message: impl Into<Message>) -> io::Result<()> {
    message.into().write(&mut io::stdout().lock())
}

fn respond(request: Request, answer: Answer) -> io::Result<()> {
    send(match answer {
        Ok(result) => Response::new_ok(request.id, result),
        Err((code, message)) => Response::new_err(request.id, code as i32, message),
    })
}

impl Server {
    fn time_to_wait(&self) -> Duration {
        let oldest = self
            .documents
            .values()
            .filter_map(|document| document.waiting.first())
            .map(|(since, _)| since)
            .min();
        oldest.map_or(Duration::MAX, |since| EDITOR_REQUEST_WAIT.saturating_sub(since.elapsed()))
    }

    fn requested(&mut self, request: Request) -> io::Result<()> {
        let answer = match (&self.phase, &*request.method) {
            (Phase::Starting, Initialize::METHOD) => {
                self.phase = Phase::Serving;
                let about = json!({"name": "jackfield", "version": env!("CARGO_PKG_VERSION")});
                Ok(json!({"capabilities": requests::capabilities(), "serverInfo": about}))
            }
            (Phase::Starting, _) => Err((ErrorCode::ServerNotInitialized, "send `initialize` first".into())),
            (Phase::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server has shut down".into())),
            (_, Shutdown::METHOD) => {
                self.phase = Phase::ShutDown;
                for mut document in std::mem::take(&mut self.documents).into_values() {
                    document.answer_waiting(Duration::ZERO)?;
                }
                Ok(Value::Null)
            }
            (_, method) if NEED_ANALYSIS.contains(&method) || method == Formatting::METHOD => {
                let uri = request.params["textDocument"]["uri"].as_str();
                match uri.and_then(|uri| self.documents.get_mut(uri)) {
                    None => Ok(Value::Null),
                    Some(document) if method == Formatting::METHOD => document.answer(&request),
                    Some(document) => {
                        document.waiting.push((Instant::now(), request));
                        return Ok(());
                    }
                }
            }
            (_, method) => Err((ErrorCode::MethodNotFound, format!("jackfield does not serve `{method}`"))),
        };
        respond(request, answer)
    }

    /// One that is malformed is ignored, since a notification has no answer.
    fn notified(&mut self, Notification { method, params }: Notification) -> io::Result<()> {
        // Opening or closing a file can change which file uses which, and saving one can change a table.
        let mut changed = None;
        match &*method {
            _ if self.phase != Phase::Serving => return Ok(()),
            DidOpenTextDocument::METHOD => {
                let Ok(DidOpenTextDocumentParams { text_document }) = from_value(params) else {
                    return Ok(());
                };
                let replaced = self
                    .documents
                    .insert(text_document.uri.as_str().to_owned(), Document::new(text_document));
                replaced.map_or(Ok(()), |mut document| document.answer_waiting(Duration::ZERO))?;
            }
            DidChangeTextDocument::METHOD => {
                let Ok(DidChangeTextDocumentParams { text_document, mut content_changes }) =
                    from_value(params)
                else {
                    return Ok(());
                };
                let document = self.documents.get_mut(text_document.uri.as_str());
                let Some((document, change)) = document.zip(content_changes.pop()) else { return Ok(()) };
                // Their positions are in the text as it was.
                document.answer_waiting(Duration::ZERO)?;
                (document.text, document.version) = (change.text, text_document.version);
                changed = Some(document.path.clone());
            }
            DidCloseTextDocument::METHOD => {
                let Ok(DidCloseTextDocumentParams { text_document }) = from_value(params) else {
                    return Ok(());
                };
                let Some(mut document) = self.documents.remove(text_document.uri.as_str()) else {
                    return Ok(());
                };
                document.answer_waiting(Duration::ZERO)?;
                document.publish(Vec::new())?;
            }
            DidSaveTextDocument::METHOD | DidChangeWatchedFiles::METHOD => {}
            _ => return Ok(()),
        }
        for document in self.documents.values_mut() {
            match (&document.state, &changed) {
                (State::Checked(Some(analysis)), Some(path)) if !analysis.depends_on(path) => {}
                _ => document.state = State::Stale,
            }
        }
        Ok(())
    }

    fn start_checks(&mut self) -> io::Result<()> {
        let running =
            self.documents.values().filter(|each| matches!(each.state, State::Checking { .. })).count();
        for _ in running..MAX_EDITOR_CHECKS {
            let stale = self.documents.iter().filter(|(_, each)| matches!(each.state, State::Stale));
            let Some((uri, document)) = stale.min_by_key(|(_, each)| each.waiting.is_empty()) else { break };
            let buffers = self.documents.values().map(|each| (each.path.clone(), each.text.clone()));
            // Two URIs can lead to one file, and then a document's own text counts.
            let buffers = buffers.chain([(document.path.clone(), document.text.clone())]).collect();
            let (uri, job) = (uri.clone(), Job { path: document.path.clone(), buffers });
            self.checks_started += 1;
            let (number, events) = (self.checks_started, self.events.clone());
            let started =
                Check::start(job, move |outcome| _ = events.send(Event::Checked(number, Box::new(outcome))));
            let document = self.documents.get_mut(&uri).expect("it was just found");
            match started {
                Ok(check) => document.state = State::Checking { number, _check: check },
                Err(error) => {
                    document.finish_check(Err(format!("no process could be started for it: {error}")))?
                }
            }
        }
        Ok(())
    }

    /// The outcome of a check that has been stopped is dropped.
    fn checked(&mut self, finished: u64, outcome: Outcome) -> io::Result<()> {
        let is_its =
            |each: &&mut Document| matches!(each.state, State::Checking { number, .. } if number == finished);
        self.documents.values_mut().find(is_its).map_or(Ok(()), |document| document.finish_check(outcome))
    }
}

impl Document {
    fn new(TextDocumentItem { uri, language_id, version, text }: TextDocumentItem) -> Self {
        // A text with no file has only the editor's word for its language.
        let path = path_of(&uri).unwrap_or_else(|| {
            let extension =
                ["smeltr", "json", "yaml"].into_iter().find(|&name| name == language_id).unwrap_or("edn");
            format!("{}.{extension}", uri.as_str().replace('/', "-")).into()
        });
        Self { uri, path: real_path(&path), text, version, state: State::Stale, waiting: Vec::new() }
    }

    fn finish_check(&mut self, outcome: Outcome) -> io::Result<()> {
        let diagnostics = match &outcome {
            Ok(analysis) => Problems::new(analysis, &self.text).diagnostics(),
            Err(why) => vec![failed_check(why)],
        };
        self.state = State::Checked(outcome.ok().map(Box::new));
        self.publish(diagnostics)
    }

    fn publish(&self, diagnostics: Vec<Diagnostic>) -> io::Result<()> {
        let params = PublishDiagnosticsParams::new(self.uri.clone(), diagnostics, Some(self.version));
        send(Notification::new(PublishDiagnostics::METHOD.to_owned(), params))
    }

    /// Answers all its requests if the check is done, and otherwise those that have waited for `patience`.
    fn answer_waiting(&mut self, patience: Duration) -> io::Result<()> {
        let is_checked = matches!(self.state, State::Checked(_));
        let due: Vec<_> =
            self.waiting.extract_if(.., |(since, _)| is_checked || since.elapsed() >= patience).collect();
        due.into_iter().try_for_each(|(_, request)| {
            let answer = self.answer(&request);
            respond(request, answer)
        })
    }

    fn answer(&self, request: &Request) -> Answer {
        let analysis = if let State::Checked(analysis) = &self.state { analysis.as_deref() } else { None };
        catch_unwind(AssertUnwindSafe(|| requests::answer(request, &self.path, &self.text, analysis)))
            .unwrap_or_else(|_| Err((ErrorCode::InternalError, "jackfield failed on this request".into())))
    }
}
