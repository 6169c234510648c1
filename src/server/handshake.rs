//! What comes before a client's protocol: TLS and the WebSocket upgrade.
//!
//! Every handshake has a deadline, and the broker is given no byte that came before its end.

use std::io;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::wire::{Stream, Tcp, Wire};
use super::{tls, websocket};
use crate::broker::{ClientKind, TlsSession, Transport};
use crate::settings::{Order, Settings, Tls};

/// What the broker has for a client that it has just been told of.
pub struct Greeting {
    pub bytes: Vec<u8>,
    pub is_open: bool,
}

fn tls_of(kind: ClientKind, settings: &Settings) -> Option<&Tls> {
    match kind {
        ClientKind::WebSocket => settings.websocket.tls.as_ref(),
        ClientKind::Mqtt => settings.mqtt_tls.as_ref(),
        _ => settings.tls.as_ref(),
    }
}

pub fn transport(kind: ClientKind, settings: &Settings) -> Transport {
    let (tls, is_optional) = (tls_of(kind, settings), settings.allow_non_tls && kind == ClientKind::Nats);
    Transport {
        kind,
        tls_required: tls.is_some() && !is_optional,
        tls_available: tls.is_some() && is_optional,
        tls_verify: tls.is_some_and(|tls| tls.verify),
    }
}

/// Calls `greet` if the broker must speak before the handshake.
pub async fn open(
    socket: TcpStream,
    transport: Transport,
    settings: &Settings,
    greet: impl AsyncFnOnce() -> io::Result<Greeting>,
) -> io::Result<(Wire, Option<TlsSession>)> {
    // This fails only for a socket that is already dead, which the first read will find.
    let _ = socket.set_nodelay(true);
    match tls_of(transport.kind, settings) {
        _ if transport.kind == ClientKind::WebSocket => open_websocket(socket, settings).await,
        Some(tls) => open_tls(socket, tls, transport, greet).await,
        None => Ok((Wire::Plain(Tcp(socket)), None)),
    }
}

async fn open_tls(
    mut socket: TcpStream,
    tls: &Tls,
    transport: Transport,
    greet: impl AsyncFnOnce() -> io::Result<Greeting>,
) -> io::Result<(Wire, Option<TlsSession>)> {
    let is_offered =
        async |socket: &TcpStream, wait| matches!(timeout(wait, tls::is_offered(socket)).await, Ok(Ok(true)));
    let client_goes_first = match tls.order {
        _ if transport.kind == ClientKind::Mqtt => true,
        Order::InfoFirst => false,
        Order::HandshakeFirst => true,
        Order::Either(wait) => is_offered(&socket, wait).await,
    };
    if !client_goes_first {
        let greeting = greet().await?;
        socket.write_all(&greeting.bytes).await?;
        if !greeting.is_open || transport.tls_available && !is_offered(&socket, tls.timeout).await {
            return Ok((Wire::Plain(Tcp(socket)), None));
        }
    }
    let (stream, session) = tls::accept(socket, tls).await?;
    Ok((Wire::Layered(Box::new(stream)), Some(session)))
}

async fn open_websocket(socket: TcpStream, settings: &Settings) -> io::Result<(Wire, Option<TlsSession>)> {
    let settings = &settings.websocket;
    let (stream, session): (Box<dyn Stream>, _) = match &settings.tls {
        Some(tls) => {
            tls::accept(socket, tls).await.map(|(stream, session)| (Box::new(stream) as _, Some(session)))?
        }
        None => (Box::new(Tcp(socket)), None),
    };
    let upgraded = timeout(settings.handshake_timeout, websocket::accept(stream, settings)).await;
    let stream = upgraded.map_err(|_| io::Error::other("no WebSocket request came in time"))??;
    Ok((Wire::Layered(Box::new(stream)), session))
}
