//! `check`: load each file and report every error and likely mistake, without running anything.

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;

use super::Failure;
use super::program::{Loaded, ProgramArgs};
use super::rules::LoadArgs;
use crate::diagnostics::Finding;

#[derive(clap::Args, Default)]
pub struct Args {
    /// Rule files, or Smeltr programs ending in .smeltr
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// Write the errors and warnings to standard output, as one JSON object
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub load: LoadArgs,

    #[command(flatten)]
    pub loading: ProgramArgs,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if args.json {
        return report_as_json(&args);
    }
    let mut outcome = Ok(());
    for path in &args.files {
        match args.loading.load_quietly(path, &args.load).map(Loaded::with_lints) {
            Ok(loaded) => {
                loaded.show_warnings();
                // A reader that has gone must not turn a bad file further on into a success.
                _ = writeln!(io::stdout(), "{}: ok, {}", path.display(), loaded.summary());
            }
            Err(rejected) => outcome = Err(rejected.into()),
        }
    }
    outcome
}

fn report_as_json(args: &Args) -> Result<(), Failure> {
    let (mut is_ok, mut diagnostics) = (true, Vec::<Finding>::new());
    for path in &args.files {
        let loaded = args.loading.load_quietly(path, &args.load).map(Loaded::with_lints);
        is_ok &= loaded.is_ok();
        diagnostics
            .extend(loaded.map_or_else(|rejected| rejected.findings, |loaded| loaded.findings().to_vec()));
    }
    _ = writeln!(io::stdout(), "{}", json!({ "ok": is_ok, "diagnostics": diagnostics }));
    if is_ok { Ok(()) } else { Err(Failure::Reported) }
}
