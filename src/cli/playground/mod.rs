//! One run of the console's playground: a request on stdin, and the answer on stdout, both as JSON.
//!
//! The server starts this with no environment. Before it reads anything it has the kernel bound its
//! time and memory, and deny it every new file and socket.

mod input;
mod timing;
mod transcript;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use jackfield_limits::{PLAYGROUND_MEMORY_BYTES, PLAYGROUND_TIME};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, setpriority_process, setrlimit};
use serde::Deserialize;
use serde_json::json;

use self::input::Input;
use self::transcript::Transcript;
use super::Failure;
use crate::diagnostics::{Finding, Rejected, Sources};
use crate::engine::{CompiledRules, EngineChoice};
use crate::patchbay::Patchbay;
use crate::program::RuleSet;
use crate::smeltr::{Format, Script, Setup};

#[derive(Deserialize)]
struct Request {
    language: Language,
    code: String,
    input: String,
    /// The text of each table that the rules name, by its file.
    #[serde(default)]
    tables: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Language {
    Edn,
    Json,
    Yaml,
    Smeltr,
    SmeltrText,
}

pub fn run() -> Result<(), Failure> {
    confine().map_err(io::Error::from)?;
    let request: Request = serde_json::from_reader(io::stdin().lock()).map_err(Failure::new)?;
    let answer = match load(&request, false) {
        Ok((rules, warnings)) => {
            let input = match request.language {
                Language::Smeltr | Language::SmeltrText => Input::of_records(&request.input),
                _ => Input::of_rows(&request.input),
            };
            let (transcript, engines) = run_on_each_engine(&rules, &input);
            let transcript = transcript.map(|plain| with_places(plain, &request, &input));
            json!({"findings": warnings, "transcript": transcript, "engines": engines})
        }
        Err(rejected) => {
            json!({"findings": rejected.findings.into_iter().map(explained).collect::<Vec<_>>()})
        }
    };
    Ok(io::stdout().write_all(answer.to_string().as_bytes())?)
}

fn confine() -> Result<(), Errno> {
    // The feed comes first. This fails only if it is at a lower priority already.
    let _ = setpriority_process(None, 10);
    let limits = [
        (Resource::Core, 0),
        (Resource::Cpu, PLAYGROUND_TIME.as_secs()),
        (Resource::Data, PLAYGROUND_MEMORY_BYTES as u64),
        (Resource::Nofile, 0),
    ];
    limits.into_iter().try_for_each(|(resource, most)| {
        let most = Some(rustix::process::getrlimit(resource).maximum.map_or(most, |given| given.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })
    })
}

/// The kernel's way of refusing a file would only puzzle.
fn explained(finding: Finding) -> Finding {
    let refusal = io::Error::from(Errno::MFILE).to_string();
    if !finding.help.iter().chain([&finding.message]).any(|text| text.contains(&refusal)) {
        return finding;
    }
    let help = vec!["write Smeltr in a string, and give a table a file name that ends in `.csv`".into()];
    Finding { message: "the playground cannot read files".into(), help, ..finding }
}

fn load(
    Request { language, code, tables, .. }: &Request,
    places_exceptions: bool,
) -> Result<(Arc<RuleSet>, Vec<Finding>), Rejected> {
    let rules = |name| {
        let tables = tables.iter().map(|(file, text)| (file.into(), text.clone().into_bytes()));
        let patchbay = Patchbay::parse_with_tables(name, code, tables)?.with_lints();
        Ok((
            if places_exceptions { patchbay.placing_exceptions()? } else { patchbay.rules },
            patchbay.findings,
        ))
    };
    let program = |format| {
        let mut sources = Sources::default();
        let file = sources.add("playground.smeltr", code);
        let setup = Setup { format, places_exceptions, ..Setup::default() };
        Script::from_source(sources, file, setup).map(|script| (script.rules, script.findings))
    };
    match language {
        Language::Edn => rules("playground.edn"),
        Language::Json => rules("playground.json"),
        Language::Yaml => rules("playground.yml"),
        Language::Smeltr => program(Format::Json),
        Language::SmeltrText => program(Format::Text),
    }
}

/// The same run with each exception at its statement. That takes code of its own, which must not be the code that is timed.
fn with_places(plain: Transcript, request: &Request, input: &Input<'_>) -> Transcript {
    let placed = || {
        let compiled = CompiledRules::new(load(request, true).ok()?.0, EngineChoice::Interp).ok()?;
        Some(Transcript::record(&compiled.counting_steps(), input))
    };
    // The longer code may meet a limit that the usual code does not.
    let placed = (plain.counts.exceptions > 0).then(placed).flatten();
    placed.filter(|placed| placed.counts == plain.counts).unwrap_or(plain)
}

/// Runs the input on each engine that works here, and gives the first one's transcript and the times of all.
fn run_on_each_engine(
    rules: &Arc<RuleSet>,
    input: &Input<'_>,
) -> (Option<Transcript>, Vec<serde_json::Value>) {
    let (mut first, mut engines) = (None, Vec::new());
    for (name, choice) in [("JIT", EngineChoice::Jit), ("Interpreter", EngineChoice::Interp)] {
        let started = Instant::now();
        let Ok(compiled) = CompiledRules::new(Arc::clone(rules), choice) else { continue };
        let (compile_ms, compiled) = (started.elapsed().as_secs_f64() * 1e3, compiled.counting_steps());
        let transcript = Transcript::record(&compiled, input);
        let nanos = timing::nanos_for_a_message(&compiled, input);
        let agrees = first.as_ref().is_none_or(|first| *first == transcript);
        engines.push(json!({"name": name, "nanos": nanos, "compileMs": compile_ms, "agrees": agrees}));
        first.get_or_insert(transcript);
    }
    (first, engines)
}
