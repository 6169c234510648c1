//! `explain`: each rule at every stage, from its types to its machine code.

use std::io::{self, Write};
use std::path::PathBuf;

use jackfield_jit::ir::{Site, Verified};

use super::Failure;
use super::program::{Loaded, ProgramArgs};
use super::rules::LoadArgs;

#[derive(clap::Args)]
pub struct Args {
    /// A rule file, or a Smeltr program ending in .smeltr
    file: PathBuf,

    #[command(flatten)]
    load: LoadArgs,

    #[command(flatten)]
    loading: ProgramArgs,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let loaded = args.loading.load(&args.file, &args.load)?;
    let (set, mut out) = (loaded.rules(), io::stdout().lock());
    for (index, rule) in set.rules().iter().enumerate() {
        if let Loaded::Patchbay(_) = loaded {
            writeln!(
                out,
                "== {} {} at {}\n",
                set.title(index),
                rule.trigger,
                set.place(index, Site::default())
            )?;
        }
        section(&mut out, "types", &loaded.types(index))?;
        section(&mut out, "state", &rule.layout.to_string())?;
        stages(&mut out, &rule.function)?;
    }
    Ok(())
}

fn stages(out: &mut impl Write, function: &Verified) -> Result<(), Failure> {
    let listing = jackfield_jit::listing(function)?;
    section(out, "IR", &function.to_string())?;
    section(out, "Cranelift IR", &listing.cranelift)?;
    Ok(section(out, &format!("machine code, {} bytes", listing.code_bytes), &listing.assembly)?)
}

fn section(out: &mut impl Write, heading: &str, text: &str) -> io::Result<()> {
    writeln!(out, "-- {heading}\n{}\n", text.trim_end())
}
