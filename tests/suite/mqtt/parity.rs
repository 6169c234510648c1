//! One script gives the same results with jackfield and with Mosquitto.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use super::Gateway;
use crate::support::{Process, client_script};

fn results(port: &str) -> String {
    let finished = Process::run(client_script("python3", "mqtt.py").arg(port), "");
    assert_eq!(finished.status, Some(0), "{}{}", finished.stdout, finished.stderr);
    finished.stdout
}

#[test]
#[ignore = "needs Mosquitto and Paho"]
fn topics_qualities_retention_sessions_and_wills_are_as_in_mosquitto() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut mosquitto = Process::spawn(Command::new("mosquitto").args(["-p", &port]).stderr(Stdio::piped()));
    mosquitto.wait_for_log("running");
    let gateway = Gateway::start("", "", &[]);
    let [ours, theirs] = std::thread::scope(|scope| {
        [&gateway.port, &port].map(|port| scope.spawn(|| results(port))).map(|run| run.join().unwrap())
    });
    ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert!(
        ours.contains("again ('Success', True)") && ours.lines().count() == theirs.lines().count(),
        "{ours}"
    );
}
