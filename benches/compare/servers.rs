//! The processes under test, and what the kernel says that they used.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::sidecar;

/// Clients run on the other one.
const SERVER_CORE: &str = "0";

const CONSOLE_REFRESH: Duration = Duration::from_secs(1);

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and(self.0.wait());
    }
}

pub struct Server {
    pub port: u16,
    processes: Vec<Process>,
    _folder: TempDir,
}

impl Drop for Server {
    /// A sidecar would complain if it outlived its server.
    fn drop(&mut self) {
        self.processes.reverse();
    }
}

impl Server {
    pub fn nats() -> Self {
        Self::nats_configured("debug: false")
    }

    pub fn newest_nats() -> Self {
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/target/nats/nats-server");
        Self::start(&mut Command::new(program), TempDir::new().unwrap())
    }

    pub fn nats_configured(config: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("conf"), config).unwrap();
        Self::start(system_command("nats-server").args(["-c", "conf"]), folder)
    }

    /// Adds a client that applies the `ticks` rule.
    pub fn with_sidecar(mut self) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([sidecar::ROLE, &self.port.to_string()]).stdout(Stdio::piped());
        let mut sidecar = Process(command.spawn().unwrap());
        BufReader::new(sidecar.0.stdout.take().unwrap())
            .lines()
            .next()
            .expect("the sidecar did not start")
            .unwrap();
        self.processes.push(sidecar);
        self
    }

    pub fn mosquitto() -> Self {
        let port = free_address().port();
        let mut command = system_command("mosquitto");
        let mut process = Process(
            command
                .args(["-p", &port.to_string()])
                .stderr(Stdio::piped())
                .spawn()
                .expect("`tests/run` installs mosquitto"),
        );
        wait_for_log(&mut process, "running");
        Self { port, processes: vec![process], _folder: TempDir::new().unwrap() }
    }

    pub fn jackfield(rules: &str, flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("rules.edn"), rules).unwrap();
        Self::start(Command::new(env!("CARGO_BIN_EXE_jackfield")).arg("rules.edn").args(flags), folder)
    }

    fn start(command: &mut Command, folder: TempDir) -> Self {
        command.args(["-a", "127.0.0.1", "-p", "-1"]).current_dir(&folder).stderr(Stdio::piped());
        let mut process = Process(command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {:?}: {error}; `tests/run` installs nats-server", command.get_program())
        }));
        let announcement = wait_for_log(&mut process, "Listening for client connections");
        let port = announcement.rsplit(':').next().unwrap().parse().unwrap();
        Self { port, processes: vec![process], _folder: folder }
    }

    /// Holds all its threads to one core.
    pub fn pinned(self) -> Self {
        pin(self.processes[0].0.id(), SERVER_CORE);
        self
    }

    /// With a console that asks for what its busiest page does, until the server ends.
    pub fn jackfield_watched(rules: &str) -> Self {
        let address = free_address();
        let server = Self::jackfield(rules, &["--http-port", &address.port().to_string()]);
        let refresh = move || {
            for path in ["pulse", "subjects?filter=%3E"] {
                let (mut socket, mut answer) = (TcpStream::connect(address)?, String::new());
                write!(
                    socket,
                    "GET /console/api/{path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n"
                )?;
                socket.read_to_string(&mut answer)?;
                answer.starts_with("HTTP/1.1 200").then_some(()).ok_or_else(|| io::Error::other(answer))?;
            }
            io::Result::Ok(())
        };
        refresh().unwrap();
        std::thread::spawn(move || {
            while refresh().is_ok() {
                std::thread::sleep(CONSOLE_REFRESH);
            }
        });
        server
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.processes[0].0), signal).unwrap();
    }

    /// Of all its threads, in the kernel and out of it.
    pub fn cpu_nanos(&self) -> f64 {
        self.cpu_nanos_by_thread().sum()
    }

    pub fn cpu_nanos_by_thread(&self) -> impl Iterator<Item = f64> {
        let threads = self
            .processes
            .iter()
            .flat_map(|process| fs::read_dir(format!("/proc/{}/task", process.0.id())).unwrap());
        let figures =
            threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
        figures.map(|figures| first_number(&figures))
    }

    pub fn peak_bytes(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.processes[0].0.id())).unwrap();
        first_number(status.split_once("VmHWM:").unwrap().1) * 1024.0
    }
}

/// Debian puts servers in /usr/sbin.
fn system_command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default()));
    command
}

fn wait_for_log(process: &mut Process, text: &str) -> String {
    let mut log = BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    let line = log.find(|line| line.contains(text)).expect("it did not start");
    std::thread::spawn(move || log.count());
    line
}

pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn first_number(text: &str) -> f64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn pin(process: u32, cores: &str) {
    let done = Command::new("taskset")
        .args(["--all-tasks", "--cpu-list", "--pid", cores, &process.to_string()])
        .output();
    assert!(done.is_ok_and(|done| done.status.success()), "taskset cannot pin to the cores {cores}");
}
