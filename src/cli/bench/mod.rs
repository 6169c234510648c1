//! `bench`: the same rows through each engine, timed in alternation, and once more to compare them.

mod feed;

use std::hint::black_box;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::feed::Feed;
use super::perf_map::PerfMap;
use super::program::{Loaded, ProgramArgs};
use super::rules::{self, LoadArgs, counted};
use super::{Failure, note};
use crate::engine::{CompiledRules, EngineChoice, Incident, Now, Sink, Standalone};
use crate::smeltr::Format;

/// Each engine runs for about this long, and its fastest pass counts.
const TIME_EACH: Duration = Duration::from_millis(500);
const LEAST_PASSES: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// A rule file, or a Smeltr program ending in .smeltr
    rules: PathBuf,

    /// A recording, rows as `soundcheck --clock input` reads them, or a program's lines; - for standard input [default: made up to suit the rules]
    rows: Option<PathBuf>,

    /// What to time
    #[arg(long, value_enum, default_value = "both")]
    engine: EngineChoice,

    #[command(flatten)]
    perf_map: PerfMap,

    #[command(flatten)]
    load: LoadArgs,

    #[command(flatten)]
    loading: ProgramArgs,
}

/// Takes every emission, formatted, as a subscriber would.
#[derive(Default)]
struct Discard {
    first_error: Option<String>,
    first_disagreement: Option<String>,
}

impl Sink for Discard {
    fn emit(&mut self, _: &[u8], payload: &[u8]) {
        black_box(payload);
    }

    fn report(&mut self, incident: &Incident) {
        if incident.is_error() {
            let first =
                if incident.is_disagreement() { &mut self.first_disagreement } else { &mut self.first_error };
            first.get_or_insert_with(|| incident.to_string());
        }
    }
}

/// One engine in the race.
struct TimedEngine<'a> {
    name: &'static str,
    compile_time: Duration,
    /// Runs the whole input once.
    pass: Box<dyn FnMut() + 'a>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let loaded = args.loading.load(&args.rules, &args.load)?;
    let feed = match &args.rows {
        Some(path) if args.loading.input == Format::Bytes => Feed::whole(path)?,
        Some(path) => Feed::read(path)?,
        None if args.loading.input == Format::Bytes => {
            return Err(Failure::Usage("bytes cannot be made up: name a file after the program".into()));
        }
        None if args.loading.input == Format::Text => {
            return Err(Failure::Usage(
                "text cannot be made up: name a file of lines after the program".into(),
            ));
        }
        None => Feed::made_up(&loaded)?,
    };
    let rows =
        if let (Loaded::Script(_), Some(_)) = (&loaded, &args.rows) { feed.records() } else { feed.rows() }?;
    let start =
        |rules: &CompiledRules| Standalone::new(&rules.counting_steps(), Discard::default(), Now::default());

    let mut first_pass = start(&rules::compile(loaded.rules(), args.engine)?);
    let end_ms = rows.play(&mut first_pass, 0);
    let (emitted, errors) =
        first_pass.counts().fold((0, 0), |sum, rule| (sum.0 + rule.emitted, sum.1 + rule.errors));
    let (summary, messages) = (loaded.summary(), counted(rows.messages, "message"));
    writeln!(io::stdout(), "{summary}, {messages} in, {emitted} out")?;
    if let Some(first) = &first_pass.sink.first_error {
        note(format_args!(
            "warning: {} along the way, the first being {first}",
            counted(errors as usize, "error")
        ));
    }
    if let Some(disagreement) = &first_pass.sink.first_disagreement {
        return Err(Failure::new(disagreement));
    }

    // On event time, the same rows would be late the second time.
    let starts_afresh = loaded.rules().has_event_time();
    rows.play(&mut first_pass, end_ms);
    let again = first_pass.counts().map(|rule| rule.emitted).sum::<u64>() - emitted;
    if !starts_afresh && again.abs_diff(emitted) > again.min(emitted) {
        note(format_args!(
            "warning: the timed passes keep their state, and the second gives {again} out, not {emitted}; use longer rows"
        ));
    }

    race(args.engine, rows.messages, |choice| {
        let mut rules = rules::compile(loaded.rules(), choice)?;
        args.perf_map.add(&mut rules)?;
        let (mut engine, mut start_ms, rows) = (start(&rules), 0, &rows);
        Ok(Box::new(move || {
            if starts_afresh {
                (engine, start_ms) = (start(&rules), 0);
            }
            start_ms = rows.play(&mut engine, start_ms);
        }))
    })
}

/// Times the engines that `choice` names. `prepare` compiles for one, and gives a pass over `messages`.
fn race<'a>(
    choice: EngineChoice,
    messages: usize,
    prepare: impl Fn(EngineChoice) -> Result<Box<dyn FnMut() + 'a>, Failure>,
) -> Result<(), Failure> {
    let mut candidates = Vec::new();
    for (name, engine) in [("jit", EngineChoice::Jit), ("interp", EngineChoice::Interp)] {
        if choice == engine || choice == EngineChoice::Both {
            let started = Instant::now();
            candidates.push(TimedEngine { name, pass: prepare(engine)?, compile_time: started.elapsed() });
        }
    }
    let (mut fastest, started) = (vec![Duration::MAX; candidates.len()], Instant::now());
    for _ in (0..).take_while(|&pass| pass < LEAST_PASSES || started.elapsed() < TIME_EACH * 2) {
        for (candidate, fastest) in candidates.iter_mut().zip(&mut fastest) {
            let started = Instant::now();
            (candidate.pass)();
            *fastest = started.elapsed().min(*fastest);
        }
    }

    let mut out = io::stdout().lock();
    writeln!(out, "{:<8}{:>14}{:>14}", "engine", "ns/message", "compile ms")?;
    for (candidate, time) in candidates.iter().zip(&fastest) {
        let (each, compile) =
            (time.as_nanos() as f64 / messages as f64, candidate.compile_time.as_secs_f64() * 1e3);
        writeln!(out, "{:<8}{each:>14.1}{compile:>14.2}", candidate.name)?;
    }
    if let [jit, interp] = fastest[..] {
        writeln!(out, "the engines agree; interp takes {:.2} times as long", interp.div_duration_f64(jit))?;
    }
    Ok(())
}
