//! A client that speaks the protocol by hand. It skips the server's PINGs, so no payload may look like one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use super::PATIENCE;

pub struct RawClient {
    stream: BufReader<TcpStream>,
    pub info: serde_json::Value,
}

impl RawClient {
    /// Connects, and reads INFO.
    #[track_caller]
    pub fn greeted(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut client = Self { stream: BufReader::new(stream), info: serde_json::Value::Null };
        client.info = serde_json::from_str(client.line().unwrap().strip_prefix("INFO ").unwrap()).unwrap();
        client
    }

    /// Connects as a library would, and waits until `input` has taken effect.
    #[track_caller]
    pub fn connect(address: &str, input: &str) -> Self {
        let mut client = Self::greeted(address);
        client.send("CONNECT {\"verbose\":false,\"pedantic\":false,\"headers\":true}\r\n");
        assert_eq!(client.ask(input), "");
        client
    }

    #[track_caller]
    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        self.stream.get_mut().write_all(input.as_ref()).unwrap();
    }

    /// Sends `input` and a PING, and returns all that comes before the PONG.
    #[track_caller]
    pub fn ask(&mut self, input: &str) -> String {
        self.send(format!("{input}PING\r\n"));
        let lines = std::iter::repeat_with(|| self.line().expect("the connection stays open"));
        lines.take_while(|line| line != "PONG\r\n").collect()
    }

    /// All that comes before the server closes the connection.
    pub fn until_closed(&mut self) -> String {
        std::iter::from_fn(|| self.line()).collect()
    }

    /// The next line with its end, or `None` once the server has closed the connection.
    #[track_caller]
    pub fn line(&mut self) -> Option<String> {
        loop {
            let mut line = String::new();
            self.stream.read_line(&mut line).unwrap();
            if line != "PING\r\n" {
                return Some(line).filter(|line| !line.is_empty());
            }
        }
    }
}
