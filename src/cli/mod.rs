//! The command line.
//!
//! Results go to stdout and all else to stderr. The status is 0 for success, 1 for a failure and 2
//! for bad usage. A closed pipe ends a command quietly.

mod client;
mod serve;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgAction, Parser, Subcommand};

/// A NATS endpoint that conditions streams inside the broker. Without a command, it serves.
#[derive(Parser)]
#[command(name = "jackfield", version, disable_version_flag = true, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    serve: serve::Args,

    /// Print version
    #[arg(short = 'v', long, action = ArgAction::Version)]
    version: (),
}

#[derive(Subcommand)]
enum Command {
    /// Publish messages, and wait until the server has them
    Pub(client::PubArgs),
    /// Print the messages that match a filter, as SUBJECT|payload rows
    Sub(client::SubArgs),
}

/// Why a command ended early.
#[derive(Debug)]
enum Failure {
    /// The cause, which is printed after `error: `.
    Message(String),
    /// Nobody reads the output any more, which is not an error.
    ClosedPipe,
}

impl Failure {
    fn new(cause: impl ToString) -> Self {
        Self::Message(cause.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::ClosedPipe } else { Self::new(error) }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = match cli.command {
        None => serve::run(cli.serve),
        Some(Command::Pub(args)) => client::publish(args),
        Some(Command::Sub(args)) => client::subscribe(args),
    };
    match outcome {
        Ok(()) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(Failure::Message(cause)) => {
            note(format_args!("error: {cause}"));
            ExitCode::FAILURE
        }
    }
}

/// Writes a line to stderr. Unlike `eprintln!`, it survives a closed one.
fn note(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
