//! The least of a NATS client, so that its own cost and pace blur no figure.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A lost message shows as a read that takes this long.
const PATIENCE: Duration = Duration::from_secs(20);

/// A socket whose reads sleep, or else spin.
struct Socket {
    stream: TcpStream,
    spins: bool,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let started = std::time::Instant::now();
        loop {
            match self.stream.read(buffer) {
                Err(error)
                    if self.spins
                        && error.kind() == io::ErrorKind::WouldBlock
                        && started.elapsed() < PATIENCE => {}
                outcome => return outcome,
            }
        }
    }
}

pub struct Client {
    input: BufReader<Socket>,
    line: Vec<u8>,
    payload: Vec<u8>,
}

pub fn write_publish(out: &mut Vec<u8>, subject: &[u8], payload: &[u8]) {
    let mut digits = itoa::Buffer::new();
    for part in [b"PUB ", subject, b" ", digits.format(payload.len()).as_bytes(), b"\r\n", payload, b"\r\n"] {
        out.extend_from_slice(part);
    }
}

impl Client {
    pub fn connect(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).and(stream.set_read_timeout(Some(PATIENCE))).unwrap();
        let input = BufReader::with_capacity(256 << 10, Socket { stream, spins: false });
        let mut client = Self { input, line: Vec::new(), payload: Vec::new() };
        client.send(b"CONNECT {\"verbose\":false}\r\n");
        client.flush();
        client
    }

    pub fn subscribed(port: u16, filter: &str) -> Self {
        let mut client = Self::connect(port);
        client.send(format!("SUB {filter} 1\r\n").as_bytes());
        client.flush();
        client
    }

    pub fn spinning(mut self) -> Self {
        let socket = self.input.get_mut();
        socket.stream.set_nonblocking(true).unwrap();
        socket.spins = true;
        self
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.input.get_mut().stream.write_all(bytes).unwrap();
    }

    /// Waits until the server has taken all that was sent, and checks that no message is left over.
    pub fn flush(&mut self) {
        self.send(b"PING\r\n");
        self.read_line();
        assert_eq!(self.line.escape_ascii().to_string(), r"PONG\r\n");
    }

    /// Waits until this client's server knows what `other` has subscribed to at another.
    pub fn wait_for_interest(&mut self, other: &mut Self) {
        other.send(b"SUB probe 2\r\nUNSUB 2 1\r\n");
        let has_arrived = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| has_arrived.store(other.receive().0 == b"probe", Relaxed));
            while !has_arrived.load(Relaxed) {
                self.send(b"PUB probe 0\r\n\r\n");
                std::thread::sleep(Duration::from_millis(10));
            }
        });
    }

    /// Whether the next read would wait for the server.
    pub fn is_drained(&self) -> bool {
        self.input.buffer().is_empty()
    }

    /// The next message's subject and payload.
    pub fn receive(&mut self) -> (&[u8], &[u8]) {
        self.read_line();
        let mut fields = self.line.trim_ascii_end().split(|&byte| byte == b' ');
        let (Some(b"MSG"), Some(subject), Some(size)) = (fields.next(), fields.next(), fields.next_back())
        else {
            panic!("the server said {}", self.line.escape_ascii());
        };
        let size = size.iter().fold(0, |size, digit| size * 10 + usize::from(digit - b'0'));
        self.payload.resize(size + 2, 0);
        self.input.read_exact(&mut self.payload).unwrap();
        (subject, &self.payload[..size])
    }

    fn read_line(&mut self) {
        loop {
            self.line.clear();
            self.input.read_until(b'\n', &mut self.line).expect("a message was lost");
            match &self.line[..] {
                b"PING\r\n" => self.send(b"PONG\r\n"),
                line if line.starts_with(b"INFO") => {}
                _ => return,
            }
        }
    }
}
