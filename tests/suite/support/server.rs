//! A server on a free port.

use std::process::Command;

use futures_util::StreamExt;

use super::{Finished, PATIENCE, Process, RawClient, Signal, jackfield};

pub struct Server {
    pub process: Process,
    /// As `HOST:PORT`.
    pub address: String,
}

impl Server {
    /// Starts `jackfield ARGS`, and waits until it is ready.
    #[track_caller]
    pub fn start(args: &[&str]) -> Self {
        Self::from_command(jackfield(args).args(["--port", "-1"]))
    }

    #[track_caller]
    pub fn from_command(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let line = process.wait_for_log("Listening for client connections on ");
        process.wait_for_log("Server is ready");
        Self { process, address: line.rsplit(' ').next().unwrap().to_owned() }
    }

    /// A raw client whose `input` has taken effect.
    #[track_caller]
    pub fn raw(&self, input: &str) -> RawClient {
        RawClient::connect(&self.address, input)
    }

    pub async fn client(&self) -> async_nats::Client {
        async_nats::connect(&self.address).await.unwrap()
    }

    #[track_caller]
    pub fn stop(self) -> Finished {
        self.process.signal(Signal::TERM);
        self.process.finish()
    }
}

pub async fn next_message(subscriber: &mut async_nats::Subscriber) -> async_nats::Message {
    tokio::time::timeout(PATIENCE, subscriber.next())
        .await
        .expect("a message comes")
        .expect("still subscribed")
}
