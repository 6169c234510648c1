//! The task of one connection, from accept to close.

use std::cell::RefCell;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::coop::unconstrained;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::hub::{Hub, Pause};

/// A closed client is listened to until it has been quiet for the first time, or for the second in all.
const LINGER_QUIET: Duration = Duration::from_millis(50);
const LINGER_LONGEST: Duration = Duration::from_secs(1);

pub async fn serve(hub: Rc<RefCell<Hub>>, socket: TcpStream, peer: SocketAddr) {
    // This fails only for a socket that is already dead, which the first read will find.
    let _ = socket.set_nodelay(true);
    let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let id = hub.borrow_mut().connect(socket, peer, waker);
    // The hub takes turns itself. Tokio's budget would cut a wide fan-out short.
    while let Pause::Yield = unconstrained(poll_fn(|context| hub.borrow_mut().poll_client(id, context))).await
    {
        yield_now().await;
    }
    let socket = hub.borrow_mut().disconnect(id);
    if let Some(socket) = socket {
        let _ = timeout(LINGER_LONGEST, linger(socket)).await;
    }
}

/// Closing with unread input would reset the connection, and lose the output still on its way.
async fn linger(mut socket: TcpStream) {
    let _ = socket.shutdown().await;
    let mut ignored = vec![0; 16 << 10];
    while let Ok(Ok(1..)) = timeout(LINGER_QUIET, socket.read(&mut ignored)).await {}
}
