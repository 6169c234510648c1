//! A listening socket, which outlasts any failure to accept.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use jackfield_limits::LISTEN_BACKLOG;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tracing::warn;

/// A failure such as running out of descriptors would repeat at once, so wait before trying again.
const RETRY_AFTER: Duration = Duration::from_millis(20);
const WARN_EVERY: Duration = Duration::from_secs(10);

pub struct Listener {
    socket: TcpListener,
    warned: Option<Instant>,
}

/// An address that is bound, and still refuses connections.
pub struct Reserved {
    pub address: SocketAddr,
    socket: TcpSocket,
}

impl Reserved {
    /// A name with addresses of both kinds, such as `localhost`, gets its IPv4 one.
    pub fn bind(host: &str, port: u16) -> io::Result<Self> {
        let address =
            (host.trim_matches(['[', ']']), port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
        let address = address.ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // The usual soft limit of 1,024 descriptors is far below the limit on connections.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub fn listen(self) -> io::Result<Listener> {
        let Self { address, socket } = self;
        let socket = socket
            .listen(LISTEN_BACKLOG)
            .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))?;
        Ok(Listener { socket, warned: None })
    }
}

impl Listener {
    pub fn into_std(self) -> io::Result<std::net::TcpListener> {
        self.socket.into_std()
    }

    pub async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            match self.socket.accept().await {
                Ok(accepted) => return accepted,
                Err(error) => {
                    if self.warned.is_none_or(|warned| warned.elapsed() > WARN_EVERY) {
                        self.warned = Some(Instant::now());
                        warn!("cannot accept a connection, and will keep trying: {error}");
                    }
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }
}
