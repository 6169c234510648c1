//! HTTP, on two listeners: one that monitors and shows no payloads, and one that carries data
//! and the console.
//!
//! It has a thread of its own, and reaches the broker only through tasks, which the engine's
//! thread runs between two messages. A task copies what it needs, and the formatting happens here.

mod caller;
mod console;
mod data;
mod events;
mod listener;
mod metrics;
mod monitor;
mod origin;
mod status;
mod usage;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::{io, thread};

use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use jackfield_limits::HTTP_QUEUED_TASKS;
use tokio::io::DuplexStream;
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot, watch};

pub use self::status::{SharedStatus, Status};
use crate::broker::{Broker, ClientId};
use crate::engine::Now;

pub struct Config {
    pub monitor: Option<TcpListener>,
    pub data: Option<TcpListener>,
    /// Host names by which clients without credentials may address the data listener.
    pub data_names: Vec<String>,
}

/// Work for the engine's thread, which must follow up on it as on a client's input.
pub type BrokerTask = Box<dyn FnOnce(&mut Broker, Now) + Send>;

/// A new subscriber, and the broker's end of its pipe. The server must serve it, and disconnect it in the end.
pub struct EventStream {
    pub id: ClientId,
    pub pipe: DuplexStream,
}

/// The listeners serve until this is dropped.
pub struct Http {
    _stop: oneshot::Sender<()>,
    /// Each connection holds a receiver until it has nothing to finish.
    finishing: watch::Sender<bool>,
}

impl Http {
    /// Waits until each stream of events, which the broker has ended, has been written to its end.
    pub async fn finish_streams(&self) {
        self.finishing.send_replace(true);
        self.finishing.closed().await;
    }

    /// Those that [`Self::finish_streams`] is still waiting for.
    pub fn open_streams(&self) -> usize {
        self.finishing.receiver_count()
    }
}

pub fn start(
    config: Config,
    status: SharedStatus,
    streams: mpsc::UnboundedSender<EventStream>,
) -> io::Result<(Http, mpsc::Receiver<BrokerTask>)> {
    let (tasks, received) = mpsc::channel(HTTP_QUEUED_TASKS);
    let (broker, counts) = (BrokerClient(tasks), Arc::new(Counts::default()));
    let ((stop, stopped), finishing) = (oneshot::channel(), watch::Sender::new(false));
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().name("http".into()).spawn(move || runtime.block_on(stopped))?;

    let _inside = handle.enter();
    let serve = |socket: TcpListener, routes| {
        socket.set_nonblocking(true)?;
        handle.spawn(listener::serve(socket.try_into()?, routes, Arc::clone(&counts), finishing.clone()));
        io::Result::Ok(())
    };
    if let Some(socket) = config.monitor {
        let routes =
            monitor::routes(broker.clone(), Arc::clone(&counts), Arc::clone(&status), socket.local_addr()?);
        serve(socket, routes)?;
    }
    if let Some(socket) = config.data {
        serve(socket, data::routes(broker, Arc::clone(&counts), status, config.data_names, streams))?;
    }
    Ok((Http { _stop: stop, finishing }, received))
}

/// What HTTP has turned away.
#[derive(Default)]
pub struct Counts {
    refused_connections: AtomicU64,
    foreign_requests: AtomicU64,
}

/// Takes tasks to the engine's thread.
#[derive(Clone)]
pub struct BrokerClient(mpsc::Sender<BrokerTask>);

impl BrokerClient {
    async fn ask<R: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Broker, Now) -> R + Send + 'static,
    ) -> Result<R, Failure> {
        let (answer, answered) = oneshot::channel();
        let task: BrokerTask = Box::new(move |broker, now| _ = answer.send(question(broker, now)));
        self.0.send(task).await.map_err(|_| Failure::stopping())?;
        answered.await.map_err(|_| Failure::stopping())
    }
}

/// A status, with a line of plain text that says why.
pub struct Failure(StatusCode, String);

impl Failure {
    fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self(status, why.into())
    }

    fn internal(cause: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }

    fn stopping() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping")
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, why) = self;
        // Browsers read only one challenge from each header.
        let challenge =
            AppendHeaders(["Basic realm=\"jackfield\"", "Bearer"].map(|way| ("www-authenticate", way)));
        (status, (status == StatusCode::UNAUTHORIZED).then_some(challenge), why + "\n").into_response()
    }
}
