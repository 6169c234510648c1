//! Keeps rules' output off the network once the term in which it was made has ended.
//!
//! The client library buffers what it is given, and does not lend out its socket. So under a standby it connects to a
//! port on the loopback address, and the fence copies the bytes on, with a look at the lease before each write. When
//! the term ends, the connection is reset, so the system does not send what it had buffered either.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::sync::Arc;

use async_nats::ServerAddr;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, copy};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};

use super::disconnects;
use crate::bridge::decide::TermNumber;
use crate::bridge::lease::Lease;

const COPY_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Fence {
    lease: Lease,
    /// The first term whose output the connection was given. The connection ends with that term.
    carried: Arc<Mutex<Option<TermNumber>>>,
}

impl Fence {
    pub fn new(lease: &Lease) -> Self {
        Self { lease: lease.clone(), carried: Arc::default() }
    }

    /// Whether output of `term` may be given to the client library.
    pub fn admit(&self, term: TermNumber) -> bool {
        let is_current = self.lease.is_in(term);
        if is_current {
            self.carried.lock().get_or_insert(term);
        }
        is_current
    }

    fn is_open(&self) -> bool {
        self.carried.lock().is_none_or(|term| self.lease.is_in(term))
    }

    /// Connects to `server`, and gives the address at which one connection can reach it through the fence.
    pub async fn connect(&self, server: &ServerAddr) -> io::Result<ServerAddr> {
        let addresses: Vec<_> = server.socket_addrs().await?.collect();
        let remote = TcpStream::connect(&addresses[..]).await?;
        remote.set_nodelay(true)?;
        remote.set_zero_linger()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (mut url, near) = (server.clone().into_inner(), listener.local_addr()?);
        url.set_ip_host(near.ip())
            .and(url.set_port(Some(near.port())))
            .map_err(|()| ErrorKind::InvalidInput)?;
        *self.carried.lock() = None;
        tokio::spawn(self.clone().relay(listener, remote));
        ServerAddr::from_url(url)
    }

    async fn relay(self, listener: TcpListener, mut remote: TcpStream) -> io::Result<()> {
        let (mut library, _) = listener.accept().await?;
        drop(listener);
        library.set_nodelay(true)?;
        let ((from_library, mut to_library), (mut from_remote, to_remote)) =
            (library.split(), remote.split());
        tokio::select! {
            biased;
            _ = copy(&mut from_remote, &mut to_library) => {}
            _ = self.send(from_library, to_remote) => {}
            () = self.until_closed() => {}
        }
        if !self.is_open() {
            disconnects::note_cause("it was reset, since this node's lease has ended");
        }
        Ok(())
    }

    async fn send(&self, mut from: ReadHalf<'_>, to: WriteHalf<'_>) -> io::Result<()> {
        let mut buffer = vec![0; COPY_BYTES];
        while let length @ 1.. = from.read(&mut buffer).await? {
            let mut rest = &buffer[..length];
            while !rest.is_empty() {
                to.writable().await?;
                if !self.is_open() {
                    return Ok(());
                }
                match to.try_write(rest) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    written => rest = &rest[written?..],
                }
            }
        }
        Ok(())
    }

    async fn until_closed(&self) {
        let mut changes = self.lease.changes();
        loop {
            let term = self.lease.current();
            if !self.is_open() {
                return;
            }
            changes.after(term).await;
        }
    }
}
