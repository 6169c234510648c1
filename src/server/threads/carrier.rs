//! A thread for sockets, and the task there that carries one connection's bytes.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use arrayvec::ArrayVec;
use jackfield_limits::READ_BYTES;
use tokio::io::ReadBuf;
use tokio::net::TcpStream;
use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::pipe::{Ending, Pipe};
use super::queue::Queue;
use crate::broker::{TlsSession, Transport};
use crate::server::handshake::{self, Greeting};
use crate::server::tasks::stay_awake;
use crate::server::wire::{Wire, linger};
use crate::settings::Settings;

/// Pieces offered in one write. One is often a few thousand bytes.
const PIECES_PER_WRITE: usize = 512;

pub enum Job {
    Open(Opening),
    Wake(Vec<Waker>),
}

pub struct Opening {
    pub socket: std::net::TcpStream,
    pub transport: Transport,
    pub settings: Arc<Settings>,
    pub pipe: Arc<Pipe>,
    /// Dropped unused unless the broker must speak before the handshake.
    pub wants_greeting: oneshot::Sender<oneshot::Sender<Greeting>>,
    pub opened: oneshot::Sender<io::Result<Option<TlsSession>>>,
    /// Dropped when the socket is closed.
    pub ended: oneshot::Sender<()>,
}

pub fn start(number: usize, stays_awake: bool) -> io::Result<mpsc::UnboundedSender<Job>> {
    let ((jobs, mut due), (started, outcome)) = (mpsc::unbounded_channel(), std::sync::mpsc::channel());
    let serve = move || async move {
        let buffer = Rc::new(RefCell::new(vec![0; READ_BYTES]));
        stays_awake.then(|| spawn_local(stay_awake()));
        while let Some(job) = due.recv().await {
            match job {
                Job::Open(opening) => drop(spawn_local(carry(opening, Rc::clone(&buffer)))),
                Job::Wake(tasks) => tasks.into_iter().for_each(Waker::wake),
            }
        }
    };
    std::thread::Builder::new().name(format!("sockets-{number}")).spawn(move || {
        match Builder::new_current_thread().enable_all().build_local(LocalOptions::default()) {
            Ok(runtime) => started.send(Ok(())).map(|()| runtime.block_on(serve())),
            Err(error) => started.send(Err(error)),
        }
    })?;
    outcome.recv().map_err(io::Error::other)?.map(|()| jobs)
}

async fn carry(opening: Opening, buffer: Rc<RefCell<Vec<u8>>>) {
    let Opening { socket, transport, settings, pipe, wants_greeting, opened, ended: _ended } = opening;
    let write_deadline = Duration::from_millis(settings.broker.write_deadline_ms.unsigned_abs());
    let open = Box::pin(async move {
        let greet = async || {
            let (reply, greeting) = oneshot::channel();
            _ = wants_greeting.send(reply);
            greeting.await.map_err(io::Error::other)
        };
        handshake::open(TcpStream::from_std(socket)?, transport, &settings, greet).await
    });
    let wire = match open.await {
        Ok((wire, tls)) => {
            _ = opened.send(Ok(tls));
            wire
        }
        Err(error) => return drop(opened.send(Err(error))),
    };
    let mut carrier = Carrier { wire, pipe, sending: Queue::default() };
    let ending = poll_fn(|context| carrier.poll(context, &mut buffer.borrow_mut())).await;
    let patience = if ending == Ending::AtOnce { Duration::ZERO } else { write_deadline };
    while !carrier.sending.is_empty() {
        if timeout(patience, poll_fn(|context| carrier.poll_write(context))).await.is_err() {
            break;
        }
    }
    Box::pin(linger(carrier.wire.as_stream())).await;
}

struct Carrier {
    wire: Wire,
    pipe: Arc<Pipe>,
    sending: Queue,
}

/// So that a panic here ends the client too.
impl Drop for Carrier {
    fn drop(&mut self) {
        self.pipe.add_input(&[]);
    }
}

impl Carrier {
    /// Writes and reads until neither can go on, or the broker has closed the connection.
    fn poll(&mut self, context: &mut Context<'_>, buffer: &mut [u8]) -> Poll<Ending> {
        loop {
            let room = match self.pipe.take_work(&mut self.sending, context.waker()) {
                Ok(room) => room,
                Err(ending) => return Poll::Ready(ending),
            };
            self.wire.push_out(context);
            while !self.sending.is_empty() && self.poll_write(context).is_ready() {}
            if room == 0 {
                return Poll::Pending;
            }
            let mut input = ReadBuf::new(&mut buffer[..room]);
            ready!(self.wire.poll_read(context, &mut input));
            self.pipe.add_input(input.filled());
        }
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let count = ready!(self.wire.poll_write(
            context,
            &self.sending.slices().take(PIECES_PER_WRITE).collect::<ArrayVec<_, PIECES_PER_WRITE>>()
        ));
        self.sending.consume(count);
        self.pipe.note_written(count);
        Poll::Ready(())
    }
}
