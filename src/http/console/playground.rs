//! Hands a playground's request to a process of its own, with no environment, which confines itself.
//!
//! So no code that is typed there can exhaust the server's memory, overflow its stack or hold a thread.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Output, Stdio};
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::StatusCode;
use axum::response::Response;
use jackfield_limits::{HTTP_BODY_WAIT, PLAYGROUND_BYTES, PLAYGROUND_MEMORY_BYTES, PLAYGROUND_TIME};
use rustix::process::Signal;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{inspect, json_reply};
use crate::http::Failure;
use crate::http::caller::Caller;

pub async fn run(caller: Caller, body: Body) -> Result<Response, Failure> {
    inspect(&caller, |_, _| ()).await?;
    let too_large =
        format!("the code and its input are over {} MiB; try less of either", PLAYGROUND_BYTES >> 20);
    let request = timeout(HTTP_BODY_WAIT, to_bytes(body, PLAYGROUND_BYTES))
        .await
        .map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body took too long"))?
        .map_err(|_| Failure::new(StatusCode::PAYLOAD_TOO_LARGE, too_large))?;
    let turn = Arc::clone(&caller.state.console.playground_runs).try_acquire_owned();
    let turn =
        turn.map_err(|_| Failure::new(StatusCode::TOO_MANY_REQUESTS, "the playground is busy; try again"))?;
    let outcome = spawn_blocking(move || (confined(&request), turn).0).await.map_err(Failure::internal)?;
    let Output { status, stdout, stderr } =
        outcome.map_err(|error| Failure::internal(format_args!("cannot start the playground: {error}")))?;
    let why = match status.signal() {
        None if status.success() => return Ok(json_reply(stdout)),
        None => return Err(Failure::new(StatusCode::BAD_REQUEST, String::from_utf8_lossy(&stderr).trim())),
        Some(signal) if signal == Signal::KILL.as_raw() => {
            format!("{} s of processor time", PLAYGROUND_TIME.as_secs())
        }
        Some(signal) if signal == Signal::ABORT.as_raw() => {
            format!("{} MiB of memory", PLAYGROUND_MEMORY_BYTES >> 20)
        }
        Some(_) => {
            return Err(Failure::internal(format_args!("the run ended with {status}; please report this")));
        }
    };
    Err(Failure::new(StatusCode::UNPROCESSABLE_ENTITY, format!("the run was stopped: it needs over {why}")))
}

fn confined(request: &[u8]) -> io::Result<Output> {
    let mut child = crate::child::command("playground-run")?.env_clear().stderr(Stdio::piped()).spawn()?;
    // It reads all of this before it writes. If it does not, its status says why.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(request));
    child.wait_with_output()
}
