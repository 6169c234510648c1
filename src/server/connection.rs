//! The task of one connection on the broker's thread, from accept to close.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};

use tokio::net::TcpStream;
use tokio::task::coop::unconstrained;
use tokio::task::yield_now;
use tracing::{debug, warn};

use super::driver::{PollOutcome, SharedDriver};
use super::handshake;
use super::wire::{Attached, AttachedWire, Wire};
use crate::broker::{ClientId, ClientKind, CloseReason};
use crate::handle::BrokerHandle;
use crate::http::EventStream;
use crate::protocol::Session;
use crate::settings::Settings;

/// The start is boxed, so that an idle connection's task has no room set aside for a handshake.
pub fn serve(
    driver: SharedDriver,
    socket: TcpStream,
    peer: SocketAddr,
    kind: ClientKind,
    settings: Arc<Settings>,
) -> impl Future<Output = ()> {
    let start = Box::pin(start(Rc::clone(&driver), socket, peer, kind, settings));
    async move {
        let Some((id, wire)) = start.await else { return };
        relay(&driver, id, wire).await;
    }
}

/// Gives a client that is attached to the driver, unless its handshake fails.
async fn start(
    driver: SharedDriver,
    socket: TcpStream,
    peer: SocketAddr,
    kind: ClientKind,
    settings: Arc<Settings>,
) -> Option<(ClientId, Rc<dyn Attached>)> {
    debug!("Connection from {peer}");
    let (transport, waker) = (handshake::transport(kind, &settings), own_waker().await);
    let threads = driver.borrow().threads.next();
    let mut session: Option<Box<dyn Session>> = None;
    let greet = async || {
        let mut driver = driver.borrow_mut();
        let id = session.insert(driver.admit(peer, transport)).id();
        Ok(driver.take_greeting(id))
    };
    let opened = match threads {
        Some(thread) => thread.open(socket, transport, settings, waker, greet).await,
        None => (handshake::open(socket, transport, &settings, greet).await)
            .map(|(wire, tls)| (Rc::new(AttachedWire::new(wire, waker)) as _, tls)),
    };
    let (wire, tls) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            // A load balancer's probe connects and leaves.
            if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) {
                debug!("Connection from {peer} ended during its handshake");
            } else {
                warn!("Connection from {peer} failed its handshake: {error}");
            }
            session.into_iter().for_each(|session| driver.borrow_mut().disconnect(session.id()));
            return None;
        }
    };
    let session = session.unwrap_or_else(|| driver.borrow_mut().admit(peer, transport));
    let id = session.id();
    tls.into_iter().for_each(|tls| driver.with_broker(|broker, _| broker.note_tls(id, tls)));
    driver.borrow_mut().attach(id, Some(session), Rc::clone(&wire), Vec::new());
    Some((id, wire))
}

pub async fn serve_events(driver: SharedDriver, EventStream { id, pipe }: EventStream) {
    let wire = Rc::new(AttachedWire::new(Wire::Layered(Box::new(pipe)), own_waker().await));
    driver.borrow_mut().attach(id, None, wire.clone(), Vec::new());
    relay(&driver, id, wire).await;
}

pub async fn own_waker() -> Waker {
    poll_fn(|context| Poll::Ready(context.waker().clone())).await
}

async fn relay(driver: &SharedDriver, id: ClientId, wire: Rc<dyn Attached>) {
    let number = driver.with_broker(|broker, _| broker.client_number(id));
    let discards = run(driver, id).await.is_some_and(CloseReason::discards_output);
    if wire.close(discards).await > 0 && !discards {
        driver.with_broker(|broker, _| broker.note_unread_output(number));
    }
}

/// Serves a peer that is attached to the driver to its end, and says why that came.
pub async fn run(driver: &SharedDriver, id: ClientId) -> Option<CloseReason> {
    // The driver takes turns itself. Tokio's budget would cut a wide fan-out short.
    while let PollOutcome::Yield =
        unconstrained(poll_fn(|context| driver.borrow_mut().poll_client(id, context))).await
    {
        yield_now().await;
    }
    let reason = driver.with_broker(|broker, _| broker.close_reason(id));
    driver.borrow_mut().disconnect(id);
    reason
}
