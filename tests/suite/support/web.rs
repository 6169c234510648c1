//! A server with both HTTP listeners, and HTTP spoken by hand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use super::{PATIENCE, Process, Scratch, Server};

pub struct WebServer {
    pub server: Server,
    pub monitor: Web,
    pub data: Web,
}

impl WebServer {
    #[track_caller]
    pub fn start(files: &Scratch, args: &[&str]) -> Self {
        let mut process =
            Process::spawn(files.command(args).args(["-p", "-1", "-m", "-1", "--http-port", "-1"]));
        let monitor = Web(address_after(&mut process, "Starting http monitor on "));
        let data = Web(address_after(&mut process, "Listening for HTTP data"));
        Self { server: ready(process), monitor, data }
    }
}

/// Starts jackfield or nats-server with a monitoring listener.
#[track_caller]
pub fn monitored(command: &mut Command) -> (Server, Web) {
    let mut process = Process::spawn(command.args(["-a", "127.0.0.1", "-p", "-1", "-m", "-1"]));
    let monitor = Web(address_after(&mut process, "Starting http monitor on "));
    (ready(process), monitor)
}

fn ready(mut process: Process) -> Server {
    let address = address_after(&mut process, "Listening for client connections on ");
    process.wait_for_log("Server is ready");
    Server { process, address }
}

fn address_after(process: &mut Process, text: &str) -> String {
    process.wait_for_log(text).rsplit(' ').next().unwrap().to_owned()
}

/// The address of an HTTP listener.
pub struct Web(pub String);

pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    body: BufReader<TcpStream>,
}

impl Web {
    /// Speaks HTTP/1.0, so that a body is never chunked. `headers` may replace `Host`.
    #[track_caller]
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        let mut stream = TcpStream::connect(&self.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let host = format!("Host: {}", self.0);
        let host = headers.iter().all(|header| !header.starts_with("Host:")).then_some(host.as_str());
        let head: String = headers.iter().copied().chain(host).flat_map(|header| [header, "\r\n"]).collect();
        stream.write_all(format!("{request} HTTP/1.0\r\n{head}\r\n{body}").as_bytes()).unwrap();
        let mut body = BufReader::new(stream);
        let mut lines = body.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        Reply { status, headers: lines.collect::<Vec<_>>().join("\n").to_lowercase(), body }
    }

    #[track_caller]
    pub fn get(&self, path: &str, headers: &[&str]) -> Reply {
        self.send(&format!("GET {path}"), headers, "")
    }

    /// Posts plain text, and gives the status.
    #[track_caller]
    pub fn post(&self, path: &str, headers: &[&str], body: &str) -> u16 {
        let length = format!("Content-Length: {}", body.len());
        self.send(&format!("POST {path}"), &[headers, &["Content-Type: text/plain", &length]].concat(), body)
            .status
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.get(path, &[]).text()).unwrap()
    }
}

impl Reply {
    /// The rest of the body.
    pub fn text(self) -> String {
        std::io::read_to_string(self.body).unwrap()
    }

    /// The next server-sent event, without comments or its blank line.
    pub fn event(&mut self) -> String {
        let lines = self.body.by_ref().lines().map(Result::unwrap).filter(|line| line != ":");
        lines.skip_while(String::is_empty).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
