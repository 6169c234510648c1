//! The server as a process: its flags, its log, and a hostile environment.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::support::{Process, RawClient, Server, Signal, jackfield, run};

#[test]
fn the_version_is_a_result_and_bad_usage_is_status_2() {
    assert_eq!(run(&["-v"], "").stdout, concat!("jackfield ", env!("CARGO_PKG_VERSION"), "\n"));
    for args in
        [&["--port", "65536"][..], &["--no-such-flag"], &["sub"], &["sub", "a..b"], &["pub", "a.*", "x"]]
    {
        let finished = run(args, "");
        assert_eq!((finished.status, finished.stdout.as_str()), (Some(2), ""), "{args:?}");
    }
}

#[test]
fn a_port_in_use_is_a_failure_that_names_it() {
    let server = Server::start(&[]);
    let finished = run(&["-a", "127.0.0.1", "-p", server.address.rsplit(':').next().unwrap()], "");
    assert_eq!(finished.status, Some(1));
    assert!(
        finished.stderr.starts_with(&format!("error: cannot listen on {}: ", server.address)),
        "{finished:?}"
    );
}

#[test]
fn trace_shows_each_operation_escaped_and_without_payloads() {
    let server = Server::start(&["--trace"]);
    let _client = server.raw("SUB a q 1\r\nUNSUB 1\r\nPUB b\x1b r 6\r\nsecret\r\n");
    let log = server.stop().stderr;
    let traced: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("trace: conn 1 ")).collect();
    assert_eq!(traced[..5], ["CONNECT", "SUB a q 1", "UNSUB 1", "PUB b\\x1b r 6", "PING"]);
    assert!(!log.contains("secret"));
}

#[test]
fn a_full_or_closed_stderr_does_not_disturb_the_server() {
    for close in [false, true] {
        let (reader, writer) = std::io::pipe().unwrap();
        let process = Process::spawn(jackfield(&["-p", "0", "--trace"]).stderr(writer));
        let mut log = BufReader::new(reader).lines();
        let listening = log.find(|line| line.as_ref().unwrap().contains("Listening")).unwrap().unwrap();
        let _unread = (!close).then_some(log);
        RawClient::connect(listening.rsplit(' ').next().unwrap(), &"PUB a 0\r\n\r\n".repeat(30_000));
        process.signal(Signal::TERM);
        assert_eq!(process.finish().status, Some(0));
    }
}

#[test]
fn running_out_of_descriptors_only_delays_new_clients() {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 32 && exec \"$0\" -p 0", env!("CARGO_BIN_EXE_jackfield")]);
    let mut server = Server::from_command(command.stderr(Stdio::piped()));
    let mut early = server.raw("SUB a 1\r\n");
    let crowd: Vec<_> = (0..40).map(|_| TcpStream::connect(&server.address).unwrap()).collect();
    server.process.wait_for_log("cannot accept");
    drop(crowd);
    server.raw("PUB a 0\r\n\r\n");
    assert_eq!(early.ask(""), "MSG a 1 0\r\n\r\n");
}
