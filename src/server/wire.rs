//! A client's byte stream: bare TCP, or TCP under TLS or WebSocket.
//!
//! Bare TCP has a variant of its own, so that it pays one branch for the others' existence.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

pub trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<S: AsyncRead + AsyncWrite + Unpin> Stream for S {}

pub enum Wire {
    Plain(TcpStream),
    /// May hold back bytes that it has accepted, until it is flushed.
    Layered(Box<dyn Stream>),
}

impl Wire {
    #[inline]
    pub fn poll_read(&mut self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match self {
            Self::Plain(socket) => Pin::new(socket).poll_read(context, buffer),
            Self::Layered(stream) => Pin::new(stream).poll_read(context, buffer),
        }
    }

    #[inline]
    pub fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match (self, slices) {
            (Self::Plain(socket), [only]) => Pin::new(socket).poll_write(context, only),
            (Self::Plain(socket), _) => Pin::new(socket).poll_write_vectored(context, slices),
            (Self::Layered(stream), _) => Pin::new(stream).poll_write_vectored(context, slices),
        }
    }

    /// Sends what was held back, or arranges to be woken when it can. Reading will find any error.
    #[inline]
    pub fn push_out(&mut self, context: &mut Context<'_>) {
        if let Self::Layered(stream) = self {
            let _ = Pin::new(stream).poll_flush(context);
        }
    }

    pub fn into_stream(self) -> Box<dyn Stream> {
        match self {
            Self::Plain(socket) => Box::new(socket),
            Self::Layered(stream) => stream,
        }
    }
}
