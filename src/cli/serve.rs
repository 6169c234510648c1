//! The default command, which serves NATS.

use std::path::{Path, PathBuf};

use super::rules::{self, EngineArgs, counted};
use super::soundcheck::{self, DEFAULT_LINGER_MS, TimeSource};
use super::{Failure, check, note};
use crate::broker::Settings;
use crate::diagnostics::{Diagnostic, verdict};
use crate::engine::{CompiledRules, EngineChoice};
use crate::patchbay::Patchbay;
use crate::server::{self, Config};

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

    /// Address to listen on; 0.0.0.0 accepts other machines
    #[arg(short = 'a', long, aliases = ["addr", "net"], default_value = "127.0.0.1")]
    host: String,

    /// Port to listen on; 0 or -1 picks a free one
    #[arg(short, long, default_value = "4222", allow_negative_numbers = true, value_parser = port)]
    port: u16,

    /// Log each client operation, without its payload
    #[arg(short = 'V', long)]
    trace: bool,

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

pub fn run(args: Args) -> Result<(), Failure> {
    let MonoblokModes { validate, soundcheck, soundcheck_label: label, soundcheck_linger_ms: linger_ms } =
        args.monoblok;
    let rules = match args.rules.or(args.patchbay) {
        Some(rules) if validate => return check::run(check::Args { files: vec![rules] }),
        Some(rules) if soundcheck || label => {
            let options = soundcheck::Options { label, clock: TimeSource::Real, linger_ms };
            return soundcheck::run(soundcheck::Args { rules, options, engine: args.engine });
        }
        Some(path) => prepare(&path, args.engine.engine)?,
        None => CompiledRules::default(),
    };
    let settings = Settings { trace: args.trace, ..Settings::default() };
    Ok(server::run(Config { host: args.host, port: args.port, settings }, &rules)?)
}

fn prepare(path: &Path, engine: EngineChoice) -> Result<CompiledRules, Failure> {
    let patchbay = rules::load(path)?;
    refuse_unserved_forms(&patchbay)?;
    if let (calls @ 1.., rules) = patchbay.prints() {
        note(format_args!(
            "warning: patchbay contains {calls} print! call(s) across {rules} rule(s); they log payloads and slow \
             every message, so take them out of production"
        ));
    }
    let compiled = rules::compile(&patchbay, engine)?;
    note(format_args!(
        "info: Loaded {} from {} on {engine}",
        counted(patchbay.rules.rules().len(), "rule"),
        path.display()
    ));
    Ok(compiled)
}

/// Serving without them would silently lose what they ask for.
fn refuse_unserved_forms(patchbay: &Patchbay) -> Result<(), Failure> {
    let config = &patchbay.config;
    let forms = [
        ("lvc", config.lvc.as_ref().map(|lvc| lvc.span)),
        ("export", config.export.as_ref().map(|export| export.span)),
        ("import", config.import.as_ref().map(|import| import.span)),
    ];
    let refusal = |(name, span): (&str, Option<_>)| {
        let problem = Diagnostic::error(span?, format!("this version of jackfield cannot serve `{name}`"));
        Some(problem.help("remove the form to serve the rules; `check` and `soundcheck` accept it"))
    };
    verdict(patchbay.rules.sources(), &forms.into_iter().filter_map(refusal).collect::<Vec<_>>())?;
    Ok(())
}

fn port(text: &str) -> Result<u16, &'static str> {
    if text == "-1" {
        Ok(0)
    } else {
        text.parse().map_err(|_| "a port is a number up to 65535, or -1 for a free one")
    }
}
