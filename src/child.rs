//! Work that may hang or exhaust memory runs in a child process of this same program.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// Runs a hidden subcommand, with pipes for its input and output.
pub fn command(subcommand: &str) -> io::Result<Command> {
    // This is still the running program after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0("jackfield").arg(subcommand).stdin(Stdio::piped()).stdout(Stdio::piped());
    Ok(command)
}
