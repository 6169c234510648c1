//! Runs a check in a child process, and is that process.

use std::io::{self, BufRead, Read, Write};
use std::process::{self, Child};
use std::thread;

use jackfield_limits::EDITOR_CHECK_TIME;

use super::analysis::{Analysis, Job};
use crate::child;

pub type Outcome = Result<Analysis, String>;

/// A check that is under way. Dropping it ends the process.
pub struct Check(Child);

impl Check {
    /// `finished` is called on another thread, also if the check is dropped first.
    pub fn start(job: Job, finished: impl FnOnce(Outcome) + Send + 'static) -> io::Result<Self> {
        let mut check = Self(child::command("lsp-check")?.spawn()?);
        let (mut input, mut output) =
            check.0.stdin.take().zip(check.0.stdout.take()).expect("both are piped");
        let mut exchange = move || -> io::Result<Outcome> {
            input.write_all((serde_json::to_string(&job)? + "\n").as_bytes())?;
            let mut answer = Vec::new();
            output.read_to_end(&mut answer)?;
            Ok(serde_json::from_slice(&answer)?)
        };
        let crashed = |_| Err("the check crashed; run `jackfield check` on it to see why".to_owned());
        thread::Builder::new().spawn(move || finished(exchange().unwrap_or_else(crashed)))?;
        Ok(check)
    }
}

impl Drop for Check {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Reads a [`Job`] from standard input, and writes its [`Outcome`].
pub fn check_for_parent() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let job = serde_json::from_str(&line)?;
    // The child keeps its own time, so that it ends even if the server has been killed.
    thread::Builder::new().spawn(|| {
        thread::sleep(EDITOR_CHECK_TIME);
        answer(&Err(format!("the check took over {} s", EDITOR_CHECK_TIME.as_secs())))
    })?;
    answer(&Analysis::of(&job))
}

fn answer(outcome: &Outcome) -> ! {
    let mut output = io::BufWriter::new(io::stdout().lock());
    let is_written = serde_json::to_writer(&mut output, outcome).is_ok() && output.flush().is_ok();
    process::exit(i32::from(!is_written))
}
