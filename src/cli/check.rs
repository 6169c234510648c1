//! `check`: load each file and report every error, without running anything.

use std::io::{self, Write};
use std::path::PathBuf;

use super::Failure;
use super::program::ProgramArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Rule files, or Smeltr programs ending in .smeltr
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub loading: ProgramArgs,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut outcome = Ok(());
    for path in &args.files {
        match args.loading.load(path) {
            // A reader that has gone must not turn a bad file further on into a success.
            Ok(loaded) => _ = writeln!(io::stdout(), "{}: ok, {}", path.display(), loaded.summary()),
            Err(failure) => outcome = Err(failure.report()),
        }
    }
    outcome
}
