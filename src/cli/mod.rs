//! The command line.
//!
//! Results go to stdout and all else to stderr. The status is 0 for success, 1 for a failure and 2
//! for bad usage. A closed pipe ends a command quietly.

mod bench;
mod check;
mod client;
mod demo;
mod eval;
mod explain;
mod fmt;
mod format;
mod help;
mod lines;
mod perf_map;
mod playground;
mod program;
mod progress;
mod records;
mod rewrite;
mod rows;
mod rules;
mod serve;
mod soundcheck;
mod style;
mod test;
mod words;

use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
use jackfield_jit::CompileError;
use jackfield_limits::COMMAND_STACK_BYTES;

use self::style::Palette;
use crate::diagnostics::Rejected;

/// A NATS endpoint that conditions streams inside the broker. Without a command, it serves.
#[derive(Parser)]
#[command(name = "jackfield", version, disable_version_flag = true, args_conflicts_with_subcommands = true)]
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    serve: serve::Args,

    /// Print version
    #[arg(short = 'v', long, action = ArgAction::Version, help_heading = None)]
    version: (),
}

#[derive(Subcommand)]
enum Command {
    /// Serve built-in rules on a made-up feed, with the web console
    Demo(demo::Args),
    /// What the server starts for each run in the console's playground
    #[command(hide = true)]
    PlaygroundRun,
    /// Load and type-check files, and report every error and likely mistake
    Check(check::Args),
    /// Lay out EDN rule files and Smeltr programs, keeping their comments and line breaks
    Fmt(fmt::Args),
    /// Serve an editor over standard input and output, by the Language Server Protocol
    Lsp {
        /// Changes nothing. Some editors add it.
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// What the language server starts for each check
    #[command(hide = true)]
    LspCheck,
    /// Run SUBJECT|payload rows through rules, with no socket
    Soundcheck(soundcheck::Args),
    /// Run tests of rules and programs, on a virtual clock and both engines
    Test(test::Args),
    /// Evaluate Smeltr on an empty record, and print its value
    Eval(eval::Args),
    /// Run a Smeltr program over lines of files or standard input, and write JSON lines
    Smeltr(records::Args),
    /// Show each rule's types, state size, IR and machine code
    Explain(explain::Args),
    /// Time rules on both engines, and check that they agree
    Bench(bench::Args),
    /// Publish messages, and wait until the server has them
    Pub(client::PubArgs),
    /// Print the messages that match a filter, as SUBJECT|payload rows
    Sub(client::SubArgs),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

/// Why a command ended early.
#[derive(Debug)]
enum Failure {
    /// The cause, which is printed after `error: `.
    Message(String),
    /// Flags that do not go together, with the fix.
    Usage(String),
    /// The cause is already on stderr.
    Reported,
    /// Nobody reads the output any more, which is not an error.
    ClosedPipe,
}

impl Failure {
    fn new(cause: impl ToString) -> Self {
        Self::Message(cause.to_string())
    }

    /// Prints the cause, if it has not been printed.
    fn report(self) -> Self {
        let Self::Message(cause) = self else { return self };
        note(format_args!("error: {cause}"));
        Self::Reported
    }
}

impl From<Rejected> for Failure {
    fn from(rejected: Rejected) -> Self {
        note(rejected);
        Self::Reported
    }
}

impl From<CompileError> for Failure {
    fn from(error: CompileError) -> Self {
        Self::Message(no_native_code(&error))
    }
}

fn no_native_code(error: &CompileError) -> String {
    format!("cannot make native code here ({error}); `--engine interp` needs none")
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::ClosedPipe } else { Self::new(error) }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = thread::Builder::new().stack_size(COMMAND_STACK_BYTES).spawn(|| run(parse()?));
    let outcome =
        command.map_err(Failure::from).and_then(|command| command.join().unwrap_or(Err(Failure::Reported)));
    match outcome.map_err(Failure::report) {
        Ok(()) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(Failure::Usage(problem)) => {
            note(format_args!("error: {problem}"));
            ExitCode::from(2)
        }
        Err(_) => ExitCode::FAILURE,
    }
}

fn parse() -> Result<Cli, Failure> {
    let args = serve::respell(Cli::command(), std::env::args_os());
    words::check(&Cli::command(), &args).map_err(Failure::Usage)?;
    let args =
        serve::add_variables(&Cli::command(), args, |name| std::env::var_os(name)).map_err(Failure::Usage)?;
    Ok(Cli::from_arg_matches(&help::dress(Cli::command()).get_matches_from(args))
        .unwrap_or_else(|error| error.exit()))
}

fn run(cli: Cli) -> Result<(), Failure> {
    match cli.command {
        None => serve::run(cli.serve),
        Some(Command::Demo(args)) => demo::run(args),
        Some(Command::PlaygroundRun) => playground::run(),
        Some(Command::Check(args)) => check::run(args),
        Some(Command::Fmt(args)) => fmt::run(args),
        Some(Command::Lsp { .. }) => Ok(crate::lsp::serve()?),
        Some(Command::LspCheck) => Ok(crate::lsp::check_for_parent()?),
        Some(Command::Soundcheck(args)) => soundcheck::run(args),
        Some(Command::Test(args)) => test::run(args),
        Some(Command::Eval(args)) => eval::run(args),
        Some(Command::Smeltr(args)) => records::run(args),
        Some(Command::Explain(args)) => explain::run(args),
        Some(Command::Bench(args)) => bench::run(args),
        Some(Command::Pub(args)) => client::publish(args),
        Some(Command::Sub(args)) => client::subscribe(args),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "jackfield", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

/// Writes a line to stderr. Unlike `eprintln!`, it survives a closed one.
fn note(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{}", Palette::of_stderr().notice(&line.to_string()));
}
