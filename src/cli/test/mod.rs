//! `test`: a user's tests of rules and programs, on the virtual clock.

mod difference;
mod file;
mod run;
mod update;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use self::difference::Line;
use self::file::{Case, TestFile};
use self::run::{Outcome, Target};
use super::Failure;
use super::rules::{LoadArgs, counted};
use super::style::Palette;
use crate::engine::EngineChoice;

#[derive(clap::Args)]
pub struct Args {
    /// Test files in YAML, or folders to search for *.test.yml
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Accept what comes out: rewrite each `expect` that differs, and nothing else in the file
    #[arg(long)]
    update: bool,

    /// What runs the code: jit, interp, or both, which compares them
    #[arg(long, value_enum, default_value = "both", hide_possible_values = true)]
    engine: EngineChoice,

    #[command(flatten)]
    load: LoadArgs,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    updated: usize,
    failed: usize,
    broken_files: usize,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (mut paths, mut tally) = (Vec::new(), Tally::default());
    for path in &args.files {
        let before = paths.len();
        find(path, &mut paths)
            .map_err(|error| Failure::new(format_args!("cannot search {}: {error}", path.display())))?;
        if paths.len() == before {
            return Err(Failure::new(format_args!("{} has no file named *.test.yml", path.display())));
        }
    }
    for path in paths {
        if let Err(failure) = run_file(&path, &args, &mut tally) {
            failure.report();
            tally.broken_files += 1;
        }
    }
    let Tally { passed, updated, failed, broken_files } = tally;
    let updates = if args.update { format!(", {updated} updated") } else { String::new() };
    say(format_args!("{passed} passed, {failed} failed{updates}"));
    match (failed, broken_files) {
        (0, 0) => Ok(()),
        (_, 0) => Err(Failure::new(format_args!("{} failed", counted(failed, "test")))),
        _ => Err(Failure::new(format_args!("{} could not be run", counted(broken_files, "file")))),
    }
}

/// Adds `path`, or the test files under it in order of name. Hidden and linked folders are passed over.
fn find(path: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        found.push(path.to_owned());
        return Ok(());
    }
    let mut entries = path.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_test = name.ends_with(".test.yml") || name.ends_with(".test.yaml");
        if !name.starts_with('.') && (is_test || entry.file_type()?.is_dir()) {
            find(&entry.path(), found)?;
        }
    }
    Ok(())
}

/// A reader that has gone must not turn a failure further on into a success.
fn say(line: impl std::fmt::Display) {
    _ = writeln!(io::stdout(), "{line}");
}

fn run_file(path: &Path, args: &Args, tally: &mut Tally) -> Result<(), Failure> {
    let (file, palette) = (TestFile::load(path)?, Palette::of_stdout());
    let specimens = file.targets.iter().map(|target| Target::load(target, &file, args.engine, &args.load));
    let specimens = specimens.collect::<Result<Vec<_>, _>>()?;
    let mut updates = Vec::new();
    for case in &file.cases {
        let outcomes = specimens.iter().map(|target| target.run(&file, case));
        let outcomes = outcomes.collect::<Result<Vec<_>, _>>()?;
        let found = &outcomes[0].lines;
        let is_updated = args.update && case.expect.as_ref() != Some(found);
        let expected = if is_updated { Some(found) } else { case.expect.as_ref() };
        let title = format!("{}: {}", file.place(case.span), case.name.replace(char::is_control, " "));
        let failure = file
            .targets
            .iter()
            .zip(&outcomes)
            .find_map(|(target, outcome)| Some((target, complaints(case, expected, outcome, palette)?)));
        if let Some((target, complaints)) = failure {
            say(format_args!(
                "{} {title}\n  with {}:\n{complaints}",
                palette.bad("FAILED "),
                target.display()
            ));
            tally.failed += 1;
        } else if is_updated {
            let before = case.expect.as_deref().unwrap_or_default();
            say(format_args!(
                "{} {title}\n{}",
                palette.good("updated"),
                difference::show(before, found, palette)
            ));
            updates.push((case, found.clone()));
        } else {
            say(format_args!("{} {title}", palette.good("ok     ")));
            tally.passed += 1;
        }
    }
    update::rewrite(path, &file, &updates)?;
    tally.updated += updates.len();
    Ok(())
}

/// All that is wrong with a run, if anything is.
fn complaints(
    case: &Case,
    expected: Option<&Vec<Line>>,
    outcome: &Outcome,
    palette: Palette,
) -> Option<String> {
    let mut text: String = outcome.disasters.iter().map(|disaster| format!("    {disaster}\n")).collect();
    if outcome.error_count != case.errors {
        text.extend(outcome.first_errors.iter().map(|error| format!("    {error}\n")));
        let count = outcome.error_count;
        text += &format!(
            "    {} in place of {}; if that is right, add `errors: {count}`\n",
            counted(count, "error"),
            case.errors
        );
    }
    if expected != Some(&outcome.lines) {
        let advice =
            if expected.is_some() { "- is missing, + is unexpected" } else { "there is no `expect`" };
        let lines = difference::show(expected.map_or(&[], Vec::as_slice), &outcome.lines, palette);
        text += &format!(
            "{lines}    {}\n",
            palette.faint(format_args!("({advice}; --update accepts what came out)"))
        );
    }
    (!text.is_empty()).then_some(text)
}
