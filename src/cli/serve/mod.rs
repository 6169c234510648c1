//! The default command, which serves NATS.

mod setup;
mod signal;
mod spelling;
mod variables;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

pub use setup::load;
pub use spelling::respell;
pub use variables::add_variables;

use super::perf_map::PerfMap;
use super::rules::{self, EngineArgs, LoadArgs};
use super::soundcheck::{self, DEFAULT_LINGER_MS};
use super::{Failure, check};
use crate::diagnostics::Rejected;
use crate::server::{self, Loader};
use crate::settings::Flags;

#[derive(clap::Args)]
#[group(id = "serve")]
pub struct Args {
    /// A rule file in EDN, JSON or YAML; without one, this is a plain broker
    #[arg(group = "rule_file")]
    rules: Option<PathBuf>,

    /// Another way to name the rule file
    #[arg(long, value_name = "RULES", group = "rule_file")]
    patchbay: Option<PathBuf>,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    load: LoadArgs,

    #[command(flatten)]
    perf_map: PerfMap,

    /// Check the configuration, certificates and rules, and exit
    #[arg(short = 't')]
    test: bool,

    /// Signal a running server: reload, reopen, ldm, term, quit or stop; PID may be a file that holds it
    #[arg(long, alias = "sl", value_name = "SIGNAL[=PID]", value_parser = signal::Request::parse)]
    signal: Option<signal::Request>,

    #[command(flatten)]
    flags: Flags,

    #[command(flatten)]
    monoblok: MonoblokModes,
}

/// Commands that monoblok spells as flags.
#[derive(clap::Args)]
#[command(next_help_heading = "monoblok's spellings")]
struct MonoblokModes {
    /// As the `check` command
    #[arg(long, requires = "rule_file")]
    validate: bool,

    /// As the `soundcheck` command
    #[arg(long, requires = "rule_file", conflicts_with = "validate")]
    soundcheck: bool,

    /// As `soundcheck --label`
    #[arg(long, requires = "rule_file", conflicts_with = "validate")]
    soundcheck_label: bool,

    /// As `soundcheck --linger-ms`
    #[arg(long, value_name = "MS", default_value_t = DEFAULT_LINGER_MS)]
    soundcheck_linger_ms: u32,
}

impl Args {
    fn is_serving(&self) -> bool {
        let MonoblokModes { validate, soundcheck, soundcheck_label, .. } = self.monoblok;
        !(validate || soundcheck || soundcheck_label || self.test || self.signal.is_some())
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let MonoblokModes { validate, soundcheck, soundcheck_label: label, soundcheck_linger_ms: linger_ms } =
        args.monoblok;
    let rules = match args.rules.or(args.patchbay) {
        Some(rules) if validate => {
            return check::run(check::Args { files: vec![rules], load: args.load, ..Default::default() });
        }
        Some(rules) if soundcheck || label => {
            let options = soundcheck::Options { label, linger_ms, ..Default::default() };
            return soundcheck::run(soundcheck::Args {
                rules,
                rows: None,
                options,
                engine: args.engine,
                load: args.load,
            });
        }
        rules => rules,
    };
    if let Some(request) = args.signal {
        return request.send(args.flags.pid);
    }
    let tested = args.flags.config.clone().or(rules.clone()).filter(|_| args.test);
    if args.test && tested.is_none() {
        return Err(Failure::new("-t needs something to check: name a file with -c, or a rule file"));
    }
    let loader: Loader = Arc::new(move |files| {
        let mut setup = setup::load(&args.flags, rules.as_deref(), args.engine.engine, &args.load, files)?;
        args.perf_map.add(&mut setup.rules).map_err(Rejected::because)?;
        Ok(setup)
    });
    let mut files = Vec::new();
    let setup = loader(&mut files)?;
    let Some(path) = tested else { return Ok(server::run(setup, files, loader, |_| ())?) };
    rules::show_warnings(&setup.warnings);
    Ok(writeln!(io::stdout(), "jackfield: configuration file {} is valid", path.display())?)
}
