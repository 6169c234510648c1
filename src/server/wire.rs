//! A client's byte stream: bare TCP, or TCP under TLS or WebSocket, or a pipe to the HTTP thread.
//!
//! Bare TCP has a variant of its own, so that it pays one branch for the others' existence.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::broker::{Output, Socket};

/// Chunks of a backlog offered in one write, which together exceed a socket's buffer.
const CHUNKS_PER_WRITE: usize = 16;

pub const READER_WAIT: Duration = Duration::from_millis(1);

pub trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<S: AsyncRead + AsyncWrite + Unpin> Stream for S {}

pub enum Wire {
    Plain(Tcp),
    /// May hold back bytes that it has accepted, until it is flushed.
    Layered(Box<dyn Stream>),
}

impl Wire {
    pub fn as_stream(&mut self) -> &mut dyn Stream {
        match self {
            Self::Plain(socket) => socket,
            Self::Layered(stream) => stream,
        }
    }

    /// As [`AsyncWrite::poll_write_vectored`], but to a peer that is gone all counts as written. What that peer
    /// sent first still counts, and reading will find its end.
    #[inline]
    pub fn poll_write(&mut self, context: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<usize> {
        let outcome = match (&mut *self, slices) {
            (Self::Plain(socket), [only]) => Pin::new(socket).poll_write(context, only),
            (Self::Plain(socket), slices) => Pin::new(socket).poll_write_vectored(context, slices),
            (Self::Layered(stream), slices) => Pin::new(stream).poll_write_vectored(context, slices),
        };
        let written = ready!(outcome).ok().filter(|&count| count > 0);
        self.push_out(context);
        Poll::Ready(written.unwrap_or_else(|| slices.iter().map(|slice| slice.len()).sum()))
    }

    /// Sends what was held back, or arranges to be woken when it can. Reading will find any error.
    #[inline]
    pub fn push_out(&mut self, context: &mut Context<'_>) {
        if let Self::Layered(stream) = self {
            let _ = Pin::new(stream).poll_flush(context);
        }
    }

    /// An error leaves the buffer empty, and so ends the input as a close does.
    #[inline]
    pub fn poll_read(&mut self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<()> {
        match self {
            Self::Plain(socket) => Pin::new(socket).poll_read(context, buffer).map(drop),
            Self::Layered(stream) => Pin::new(stream).poll_read(context, buffer).map(drop),
        }
    }
}

/// A connection as the driver has it. Any task on the broker's thread may write to it, and if it would block, it
/// wakes its own task when it has room.
pub trait Attached: Socket {
    fn wake(&self);

    /// Leaves the buffer empty at the end of the input.
    fn poll_read(&self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<()>;

    /// Sends what a layer has held back.
    fn push_out(&self) {}

    /// For when the driver has let go of it. What it has taken is written first, unless it `discards` that.
    /// Gives the bytes of that which were never written.
    fn close(self: Rc<Self>, discards: bool) -> Pin<Box<dyn Future<Output = usize>>>;
}

/// A wire that the broker's thread has itself.
pub struct AttachedWire {
    wire: RefCell<Wire>,
    waker: Waker,
}

impl AttachedWire {
    pub fn new(wire: Wire, waker: Waker) -> Self {
        Self { wire: wire.into(), waker }
    }
}

impl Attached for AttachedWire {
    fn wake(&self) {
        self.waker.wake_by_ref();
    }

    fn poll_read(&self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<()> {
        self.wire.borrow_mut().poll_read(context, buffer)
    }

    fn push_out(&self) {
        self.wire.borrow_mut().push_out(&mut Context::from_waker(&self.waker));
    }

    fn close(self: Rc<Self>, _: bool) -> Pin<Box<dyn Future<Output = usize>>> {
        let mut wire = Rc::into_inner(self).expect("the driver has let go of it").wire.into_inner();
        Box::pin(async move {
            linger(wire.as_stream()).await;
            0
        })
    }
}

impl Socket for AttachedWire {
    fn write(&self, output: &Output) -> usize {
        let (context, slices) =
            (&mut Context::from_waker(&self.waker), &mut [IoSlice::new(&[]); CHUNKS_PER_WRITE]);
        if let Poll::Ready(count) = self.wire.borrow_mut().poll_write(context, output.front(slices)) {
            count
        } else {
            0
        }
    }

    fn wait(&self) {
        std::thread::sleep(READER_WAIT);
    }
}

/// A socket that asks the kernel whether it has room. Tokio remembers that it was full until the runtime next
/// polls, which cannot happen while a rule is running.
pub struct Tcp(pub TcpStream);

impl Tcp {
    #[cold]
    fn write_anyway(&self, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        rustix::io::writev(&self.0, slices).map_or(Poll::Pending, |count| Poll::Ready(Ok(count)))
    }
}

impl AsyncRead for Tcp {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Tcp {
    #[inline]
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.0).poll_write(context, bytes);
        if written.is_ready() { written } else { self.write_anyway(&[IoSlice::new(bytes)]) }
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.0).poll_write_vectored(context, slices);
        if written.is_ready() { written } else { self.write_anyway(slices) }
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

/// A closed client is listened to until it has been quiet for the first time, or for the second in all.
const LINGER_QUIET: Duration = Duration::from_millis(50);
const LINGER_LONGEST: Duration = Duration::from_secs(1);

/// Closing with unread input would reset the connection, and lose the output still on its way.
pub async fn linger(mut stream: impl Stream) {
    let drained = async {
        let _ = stream.shutdown().await;
        let mut ignored = vec![0; 16 << 10];
        while let Ok(Ok(1..)) = timeout(LINGER_QUIET, stream.read(&mut ignored)).await {}
    };
    let _ = timeout(LINGER_LONGEST, drained).await;
}
