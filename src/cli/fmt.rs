//! `fmt`: lay out rule files and programs in place, or say which would change.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Failure, note, rewrite};
use crate::diagnostics::{Rejected, Sources};
use crate::formatter;

#[derive(clap::Args)]
pub struct Args {
    /// EDN rule files, or Smeltr programs ending in .smeltr
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Change nothing: print what would change, and fail if anything would
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut outcome = Ok(());
    for path in &args.files {
        outcome = outcome.and(format(path, args.check).map_err(Failure::report));
    }
    outcome
}

fn format(path: &Path, only_checks: bool) -> Result<(), Failure> {
    let mut sources = Sources::default();
    let file = sources.read(path).map_err(|error| Rejected::unreadable(path, &error))?;
    let (old, new) = (sources.text(file), formatter::format(&sources, file)?);
    let name = sources.name(file);
    if old == new {
        Ok(())
    } else if only_checks {
        let difference = formatter::changes(old, &new);
        // A reader that has gone must not turn this into a success.
        _ = write!(io::stdout(), "{}", difference.unified_diff().header(name, name));
        Err(Failure::new(format_args!("{name} is not formatted; run `jackfield fmt` on it")))
    } else {
        rewrite::replace(path, &new)
            .map_err(|error| Failure::new(format_args!("cannot write {name}: {error}")))?;
        note(format_args!("formatted {name}"));
        Ok(())
    }
}
