//! Devices over MQTT, with Mosquitto's clients and Paho.

mod gateway;
mod guards;
mod parity;
mod state;
mod with_nats;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::support::{Finished, PATIENCE, Process, Program, Server, Site, Web, monitored};

/// jackfield with an MQTT listener, and the folder that it runs in.
struct Gateway {
    server: Server,
    monitor: Web,
    port: String,
    site: Site,
}

impl Gateway {
    fn start(rules: &str, config: &str, args: &[&str]) -> Self {
        Self::in_site(Site::new(), rules, config, args)
    }

    fn in_site(site: Site, rules: &str, config: &str, args: &[&str]) -> Self {
        site.write("rules.edn", rules);
        site.write("conf", &format!("{config}\ndebug: false"));
        let mut command = site.command(
            Program::Jackfield,
            &["rules.edn", "-c", "conf", "--engine", "both", "--mqtt-port", "-1"],
        );
        let (mut server, monitor) = monitored(command.args(args));
        let port = server
            .process
            .find_in_log("Listening for MQTT clients on ")
            .rsplit(':')
            .next()
            .unwrap()
            .to_owned();
        Self { server, monitor, port, site }
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        // Its output would otherwise wait in a buffer.
        let mut command = Command::new("stdbuf");
        command
            .args(["-oL", program, "-h", "127.0.0.1", "-p", &self.port])
            .args(args)
            .current_dir(self.site.path(""));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn try_publish(&self, args: &[&str]) -> Finished {
        Process::run(&mut self.command("mosquitto_pub", &[&["-q", "1"], args].concat()), "")
    }

    #[track_caller]
    fn publish(&self, topic: &str, payload: &str, args: &[&str]) {
        let finished = self.try_publish(&[&["-t", topic, "-m", payload], args].concat());
        assert_eq!(finished.status, Some(0), "{finished:?}");
    }

    /// Waits for the subscription, and gives the QoS that was granted.
    #[track_caller]
    fn subscribe(&self, filter: &str, args: &[&str]) -> (Subscriber, String) {
        let mut process = Process::spawn(
            self.command("mosquitto_sub", &["-d", "-t", filter, "-F", "> %t|%p q%q r%r"]).args(args),
        );
        let mut early = Vec::new();
        loop {
            let line = process.next_line();
            if let Some(granted) = line.strip_prefix("Subscribed (mid: 1): ") {
                return (Subscriber { process, early }, granted.trim().to_owned());
            }
            early.push(line);
        }
    }

    /// All that is answered before the server closes the connection.
    fn converse(&self, input: &[u8]) -> Vec<u8> {
        let (mut socket, mut answers) =
            (TcpStream::connect(format!("127.0.0.1:{}", self.port)).unwrap(), Vec::new());
        socket.set_read_timeout(Some(PATIENCE)).and(socket.write_all(input)).unwrap();
        socket.read_to_end(&mut answers).unwrap();
        answers
    }

    fn metric(&self, name: &str) -> u64 {
        crate::bridge::links::metric(&self.monitor, name)
    }
}

struct Subscriber {
    process: Process,
    /// What a session was sent before the subscription was answered.
    early: Vec<String>,
}

impl Subscriber {
    /// Each as `topic|payload qQOS rRETAINED`.
    #[track_caller]
    fn take(&mut self, count: usize) -> Vec<String> {
        let lines = std::mem::take(&mut self.early)
            .into_iter()
            .chain(std::iter::repeat_with(|| self.process.next_line()));
        lines.filter_map(|line| Some(line.strip_prefix("> ")?.trim_end().to_owned())).take(count).collect()
    }
}
