//! `check`: load each file and report every error, without running anything.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Failure, rules};

#[derive(clap::Args)]
pub struct Args {
    /// Rule files
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut outcome = Ok(());
    for path in &args.files {
        match summary(path) {
            // A reader that has gone must not turn a bad file further on into a success.
            Ok(summary) => _ = writeln!(io::stdout(), "{}: ok, {summary}", path.display()),
            Err(failure) => outcome = Err(failure.report()),
        }
    }
    outcome
}

fn summary(path: &Path) -> Result<String, Failure> {
    Ok(rules::counted(rules::load(path)?.rules.rules().len(), "rule"))
}
