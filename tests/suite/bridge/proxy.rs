//! A TCP proxy that can be cut and healed, as a network can.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use tokio::net::TcpSocket;

/// About as much is on its way when it is cut. The rest stays with the sender.
const BUFFER_BYTES: usize = 4096;

pub struct Proxy {
    pub address: String,
    is_cut: Arc<AtomicBool>,
}

impl Proxy {
    pub fn to(target: &str) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(BUFFER_BYTES as u32).unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = socket.listen(64).unwrap().into_std().unwrap();
        listener.set_nonblocking(false).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), is_cut: Arc::default() };
        let (target, is_cut) = (target.to_owned(), Arc::clone(&proxy.is_cut));
        thread::spawn(move || {
            for near in listener.incoming().map_while(Result::ok) {
                let Ok(far) = TcpStream::connect(&target) else { continue };
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let is_cut = Arc::clone(&is_cut);
                    thread::spawn(move || forward(from, to, &is_cut));
                }
            }
        });
        proxy
    }

    /// Nothing passes, and neither side is told.
    pub fn cut(&self) {
        self.is_cut.store(true, SeqCst);
    }

    pub fn heal(&self) {
        self.is_cut.store(false, SeqCst);
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, is_cut: &AtomicBool) {
    let mut buffer = [0; BUFFER_BYTES];
    _ = to.set_nodelay(true);
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        while is_cut.load(SeqCst) {
            thread::sleep(Duration::from_millis(5));
        }
        if length == 0 || to.write_all(&buffer[..length]).is_err() {
            _ = to.shutdown(Shutdown::Write);
            return;
        }
    }
}
