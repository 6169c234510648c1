//! CPU time for each MQTT message, and memory for idle devices, beside Mosquitto.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::servers::{Server, free_address};
use crate::{alternate, heading};

const ROUNDS: usize = 5;
const BATCHES: usize = 400;
/// Mosquitto drops messages when 1,000 are queued.
const BATCH_MESSAGES: usize = 500;
const IDLE_DEVICES: usize = 10_000;

/// A short one.
fn packet(first: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[first, body.len() as u8], &body[..]].concat()
}

fn text(text: &str) -> Vec<u8> {
    [&[0, text.len() as u8], text.as_bytes()].concat()
}

fn exchange(from: &TcpStream, sent: &[u8], to: &TcpStream, expected: &[u8]) {
    let mut received = vec![0; expected.len()];
    { from }.write_all(sent).and_then(|()| { to }.read_exact(&mut received)).unwrap();
    assert!(received == expected, "a packet is wrong, missing or out of order");
}

fn device(server: &Server, name: &str) -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    socket.set_nodelay(true).and(socket.set_read_timeout(Some(Duration::from_secs(20)))).unwrap();
    exchange(&socket, &packet(0x10, &[&text("MQTT"), &[4, 2, 1, 0], &text(name)]), &socket, &[0x20, 2, 0, 0]);
    socket
}

fn cpu_nanos_each(server: &Server) -> f64 {
    let (publisher, subscriber) = (device(server, "publisher"), device(server, "subscriber"));
    exchange(&subscriber, &packet(0x82, &[&[0, 1], &text("feed/+"), &[0]]), &subscriber, &[0x90, 3, 0, 1, 0]);
    let message =
        |number| packet(0x30, &[&text(&format!("feed/{number}")), format!("{number:016}").as_bytes()]);
    let (batch, before) = ((0..BATCH_MESSAGES).flat_map(message).collect::<Vec<_>>(), server.cpu_nanos());
    (0..BATCHES).for_each(|_| exchange(&publisher, &batch, &subscriber, &batch));
    (server.cpu_nanos() - before) / (BATCHES * BATCH_MESSAGES) as f64
}

/// The whole process's, and what the devices added to it.
fn idle_megabytes(server: &Server) -> [f64; 2] {
    let before = server.peak_bytes();
    let _devices: Vec<_> =
        (0..IDLE_DEVICES).map(|number| device(server, &format!("device-{number}"))).collect();
    [server.peak_bytes(), server.peak_bytes() - before].map(|bytes| bytes / 1e6)
}

fn jackfield() -> Server {
    let port = free_address().port();
    let mut server = Server::jackfield("", &["--mqtt-port", &port.to_string()]);
    server.port = port;
    server
}

pub fn report() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    heading(&["MQTT", "Mosquitto", "jackfield", "Ratio"]);
    let mut starts: [fn() -> Server; 2] = [Server::mosquitto, jackfield];
    let row = |name: &str, both: &[f64]| {
        println!("| {name} | {:.1} | {:.1} | {:.2} |", both[0], both[1], both[0] / both[1])
    };
    row(
        "One to one at QoS 0, 16 bytes: CPU ns",
        &alternate(&mut starts, ROUNDS, |start| cpu_nanos_each(&start())),
    );
    let memory = starts.map(|start| idle_megabytes(&start()));
    row("10,000 idle devices: MB in all", &memory.map(|[all, _]| all));
    row("10,000 idle devices: MB more than with none", &memory.map(|[_, added]| added));
}
