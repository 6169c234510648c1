//! The `pub` and `sub` commands.

use std::net::TcpListener;

use crate::support::{Finished, Process, Server, jackfield, run};

fn publish(server: &Server, args: &[&str], stdin: &str) -> Finished {
    run(&[&["pub", "-s", &server.address], args].concat(), stdin)
}

fn subscribe(server: &Server, args: &[&str]) -> Process {
    let mut process = Process::spawn(jackfield(&["sub", "-s", &server.address]).args(args));
    process.wait_for_log("Subscribed to ");
    process
}

#[test]
fn sub_prints_what_pub_sends_and_nothing_else() {
    let server = Server::start(&[]);
    let subscriber = subscribe(&server, &[">", "--count", "6", "--queue", "q"]);
    for (args, stdin) in [
        (&["a", "-1.5", "--count", "2"][..], ""),
        (&["b"], "\u{feff}one\r\n\r\nt|wo"),
        (&[], "c|x|y\nd|\ne|too many\n"),
    ] {
        assert_eq!(publish(&server, args, stdin).status, Some(0));
    }
    let finished = subscriber.finish();
    assert_eq!(
        (finished.status, finished.stdout.as_str()),
        (Some(0), "a|-1.5\na|-1.5\nb|one\nb|t|wo\nc|x|y\nd|\n")
    );
}

#[test]
fn pub_has_delivered_headers_and_reply_by_the_time_it_exits() {
    let server = Server::start(&[]);
    let mut subscriber = server.raw("SUB a 1\r\n");
    assert_eq!(publish(&server, &["a", "hi", "-H", "Unit: K", "--reply", "r"], "").status, Some(0));
    assert_eq!(subscriber.ask(""), "HMSG a 1 r 21 23\r\nNATS/1.0\r\nUnit: K\r\n\r\nhi\r\n");
}

#[test]
fn a_bad_row_is_named_and_those_before_it_arrive() {
    let server = Server::start(&[]);
    let mut subscriber = server.raw("SUB a 1\r\n");
    let finished = publish(&server, &[], "a|1\n\nno bar\na|2\n");
    assert_eq!(finished.status, Some(1));
    assert!(finished.stderr.starts_with("error: stdin line 3: there is no `|`"), "{finished:?}");
    assert_eq!(subscriber.ask(""), "MSG a 1 1\r\n1\r\n");
}

#[test]
fn a_refusal_by_the_server_is_a_failure() {
    let server = Server::start(&[]);
    for (finished, text) in [
        (publish(&server, &["$STATS.a", "1"], ""), "$STATS is read-only"),
        (run(&["sub", "-s", &server.address, "$LVC.>"], ""), "$LVC is disabled"),
    ] {
        assert_eq!(
            (finished.status, finished.stderr),
            (Some(1), format!("error: the server refused: {text}\n"))
        );
    }
}

#[test]
fn a_peer_that_hangs_up_is_a_failure_to_connect() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.accept().map(drop));
    let finished = run(&["pub", "-s", &address, "a", "1"], "");
    assert_eq!(finished.status, Some(1));
    assert!(finished.stderr.starts_with(&format!("error: cannot connect to {address}: ")), "{finished:?}");
}

#[test]
fn sub_prints_what_it_has_and_fails_when_the_server_goes() {
    let server = Server::start(&[]);
    let subscriber = subscribe(&server, &["a"]);
    server.raw("PUB a 1\r\nx\r\n");
    server.stop();
    let finished = subscriber.finish();
    assert_eq!((finished.status, finished.stdout.as_str()), (Some(1), "a|x\n"));
}

#[test]
fn sub_ends_quietly_when_its_reader_goes() {
    let server = Server::start(&[]);
    let (_, writer) = std::io::pipe().unwrap();
    let mut subscriber = Process::spawn(jackfield(&["sub", "-s", &server.address, "a"]).stdout(writer));
    subscriber.wait_for_log("Subscribed to a");
    server.raw("PUB a 1\r\nx\r\n");
    let finished = subscriber.finish();
    assert_eq!((finished.status, finished.stderr.as_str()), (Some(0), "Subscribed to a\n"));
}
