//! One attempt at a link, from the TCP connection to the hub's acceptance. Each step has a deadline.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use data_encoding::BASE64URL_NOPAD;
use jackfield_limits::HUB_ANSWER_WAIT;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::broker::ServerIdentity;
use crate::program::links::Secret;
use crate::protocol::leaf::{Answer, Connect, Info, read_answer};
use crate::server::wire::{Stream, Tcp, Wire};
use crate::settings::leaf::{DEFAULT_INFO_WAIT, HubUrl, Remote, Signer};
use crate::settings::{ClientTls, DEFAULT_TLS_TIMEOUT};

pub struct Target {
    pub url: HubUrl,
    /// What its certificate must be for.
    pub tls_name: String,
}

pub struct Accepted {
    pub wire: Wire,
    /// The socket under the wire.
    pub socket: OwnedFd,
    pub peer: SocketAddr,
    pub info: Box<Info>,
    /// What came after that.
    pub unread: Vec<u8>,
}

pub async fn connect(target: &Target, remote: &Remote, identity: &ServerIdentity) -> io::Result<Accepted> {
    let url = &target.url;
    let tcp =
        within(HUB_ANSWER_WAIT, "it did not answer", TcpStream::connect((&*url.host, url.port))).await?;
    tcp.set_nodelay(true)?;
    let (socket, peer, mut unread) = (tcp.as_fd().try_clone_to_owned()?, tcp.peer_addr()?, Vec::new());
    let (mut tcp, tls) = (Tcp(tcp), remote.tls.clone().unwrap_or_default());
    let (mut wire, greeting);
    if tls.is_first {
        let mut stream = secure(tcp, target, tls).await?;
        greeting = read_greeting(&mut stream, &mut unread, remote).await?;
        wire = Wire::Layered(stream);
    } else {
        greeting = read_greeting(&mut tcp, &mut unread, remote).await?;
        wire = if greeting.tls_required {
            // Nothing that came in the clear may pass for the hub's.
            unread.clear();
            Wire::Layered(secure(tcp, target, tls).await?)
        } else if url.needs_tls || remote.tls.is_some() {
            return Err(io::Error::other("TLS is asked for, and the hub does not offer it"));
        } else {
            Wire::Plain(tcp)
        };
    }

    let signer = read_files(remote.clone(), |remote| remote.signer()).await?;
    let secret = |part: &Option<_>| part.as_ref().map(Secret::expose).map(str::to_owned);
    let mut connect = Connect {
        name: identity.name.clone(),
        server_id: identity.id.clone(),
        tls_required: matches!(wire, Wire::Layered(_)),
        deny_pub: remote.deny_imports.iter().map(ToString::to_string).collect(),
        user: secret(&url.user),
        pass: secret(&url.password),
        auth_token: secret(&url.user).filter(|_| url.password.is_none()),
        ..Connect::default()
    };
    if let Some(Signer { key, jwt }) = signer {
        connect.sig =
            Some(BASE64URL_NOPAD.encode(&key.sign(greeting.nonce.as_bytes()).map_err(io::Error::other)?));
        (connect.nkey, connect.jwt) = (jwt.is_none().then(|| key.public_key()), jwt);
    }
    let stream = wire.as_stream();
    let log_in = async {
        send(stream, connect.line().as_bytes()).await?;
        loop {
            let info = read_info(stream, &mut unread).await?;
            if info.connect_info {
                return Ok(info);
            }
        }
    };
    let info = within(HUB_ANSWER_WAIT, "it did not answer the login", log_in).await?;
    Ok(Accepted { wire, socket, peer, info, unread })
}

async fn read_greeting(
    stream: &mut dyn Stream,
    unread: &mut Vec<u8>,
    remote: &Remote,
) -> io::Result<Box<Info>> {
    let silence = "it sent no INFO; if the hub's `tls` has `handshake_first`, set that here too, and on a slow network \
                   raise `first_info_timeout`";
    let info =
        within(remote.info_wait.unwrap_or(DEFAULT_INFO_WAIT), silence, read_info(stream, unread)).await?;
    let wrong_port = "that is a port for clients; give the one in the hub's `leafnodes` block, usually 7422";
    if info.is_for_leaves() { Ok(info) } else { Err(io::Error::other(wrong_port)) }
}

async fn read_info(stream: &mut dyn Stream, unread: &mut Vec<u8>) -> io::Result<Box<Info>> {
    loop {
        match read_answer(unread).map_err(io::Error::other)? {
            Some(Answer::Info(info)) => return Ok(info),
            Some(Answer::Reply(bytes)) => send(stream, bytes).await?,
            None => {
                unread.reserve(4096);
                if stream.read_buf(unread).await? == 0 {
                    return Err(io::Error::other("the hub closed the connection"));
                }
            }
        }
    }
}

async fn send(stream: &mut dyn Stream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

async fn secure(tcp: Tcp, target: &Target, tls: ClientTls) -> io::Result<Box<dyn Stream>> {
    let (name, wait) =
        (ServerName::try_from(target.tls_name.clone()).map_err(io::Error::other)?, tls.timeout);
    let connector = TlsConnector::from(Arc::new(read_files(tls, |tls| tls.load()).await?));
    let handshake = within(wait.unwrap_or(DEFAULT_TLS_TIMEOUT), "it timed out", connector.connect(name, tcp));
    let stream =
        handshake.await.map_err(|cause| io::Error::other(format!("the TLS handshake failed: {cause}")))?;
    Ok(Box::new(stream))
}

/// Off this thread, since a disk may be slow.
async fn read_files<S: Send + 'static, T: Send + 'static>(
    settings: S,
    read: fn(S) -> Result<T, String>,
) -> io::Result<T> {
    spawn_blocking(move || read(settings)).await?.map_err(io::Error::other)
}

async fn within<T>(
    wait: Duration,
    or_else: &str,
    step: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    timeout(wait, step).await.unwrap_or_else(|_| Err(io::Error::other(or_else)))
}
