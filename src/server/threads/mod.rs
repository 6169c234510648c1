//! `--threads`: other threads own the clients' sockets, and shake hands, read, decrypt, encrypt and write.
//!
//! The broker still decides, on its own thread and in one order, what each client is sent. To it such a connection is
//! a socket with a buffer of its own, so every rule about order, barriers and slow readers holds as with one thread.

mod carrier;
mod pipe;
pub mod queue;

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use carrier::{Job, Opening};
use pipe::Pipe;
use tokio::io::ReadBuf;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};

use super::handshake::Greeting;
use super::wire::{Attached, READER_WAIT};
use crate::broker::{Output, Socket, TlsSession, Transport};
use crate::settings::Settings;

/// None with `--threads 1`. They end when this and their connections are dropped.
pub struct Threads(Vec<Rc<SocketThread>>);

pub struct SocketThread {
    jobs: mpsc::UnboundedSender<Job>,
    /// Its tasks that have been given work. They are woken together, since each wake-up of a thread is a system call.
    due: RefCell<Vec<Waker>>,
}

impl Threads {
    pub fn start(count: usize, stays_awake: bool) -> io::Result<Self> {
        let start = |number| {
            Ok(Rc::new(SocketThread { jobs: carrier::start(number, stays_awake)?, due: RefCell::default() }))
        };
        (1..=count).filter(|_| count > 1).map(start).collect::<io::Result<_>>().map(Self)
    }

    /// The one with the fewest connections.
    pub fn next(&self) -> Option<Rc<SocketThread>> {
        self.0.iter().min_by_key(|thread| Rc::strong_count(thread)).cloned()
    }

    #[inline]
    pub fn wake(&self) {
        self.0.iter().for_each(|thread| thread.wake());
    }
}

impl SocketThread {
    fn wake(&self) {
        if !self.due.borrow().is_empty() {
            _ = self.jobs.send(Job::Wake(self.due.take()));
        }
    }

    /// As [`handshake::open`](super::handshake::open), on this thread.
    pub async fn open(
        self: Rc<Self>,
        socket: TcpStream,
        transport: Transport,
        settings: Arc<Settings>,
        waker: Waker,
        greet: impl AsyncFnOnce() -> io::Result<Greeting>,
    ) -> io::Result<(Rc<dyn Attached>, Option<TlsSession>)> {
        let ((wants_greeting, request), (opened, outcome), (ended, end)) =
            (oneshot::channel(), oneshot::channel(), oneshot::channel());
        let (socket, pipe) = (socket.into_std()?, Arc::new(Pipe::new(waker)));
        let opening =
            Opening { socket, transport, settings, pipe: Arc::clone(&pipe), wants_greeting, opened, ended };
        _ = self.jobs.send(Job::Open(opening));
        if let Ok(reply) = request.await {
            _ = reply.send(greet().await?);
        }
        let tls = outcome.await.map_err(io::Error::other)??;
        Ok((Rc::new(CarriedWire { pipe, thread: self, end }), tls))
    }
}

/// The broker's end of a connection that another thread has.
struct CarriedWire {
    pipe: Arc<Pipe>,
    thread: Rc<SocketThread>,
    /// Ready when the socket is closed.
    end: oneshot::Receiver<()>,
}

impl Socket for CarriedWire {
    fn write(&self, output: &Output) -> usize {
        let (count, carrier) = self.pipe.hand_over(output);
        self.thread.due.borrow_mut().extend(carrier);
        count
    }

    fn hurry(&self) {
        self.thread.wake();
    }

    fn wait(&self) {
        self.hurry();
        std::thread::sleep(READER_WAIT);
    }
}

impl Attached for CarriedWire {
    fn wake(&self) {
        self.pipe.wake_broker();
    }

    fn poll_read(&self, _: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<()> {
        self.pipe.take_input(buffer)
    }

    fn close(self: Rc<Self>, discards: bool) -> Pin<Box<dyn Future<Output = usize>>> {
        self.pipe.close(discards);
        let wire = Rc::into_inner(self).expect("the driver has let go of it");
        Box::pin(async move {
            _ = wire.end.await;
            wire.pipe.unwritten()
        })
    }
}
