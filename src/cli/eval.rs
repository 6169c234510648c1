//! `eval`: one piece of Smeltr on an empty record.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::records::Runner;
use super::rules::{self, EngineArgs};
use super::{Failure, note};
use crate::smeltr::Script;

#[derive(clap::Args)]
pub struct Args {
    /// Smeltr whose last expression, with no semicolon, is printed as JSON
    #[arg(allow_hyphen_values = true)]
    code: String,

    /// Print an object with the value and the exceptions
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let script = Script::expression(&args.code)?;
    let mut runner = Runner::new(&rules::compile(&script.rules, args.engine.engine)?);
    runner.tick();
    runner.run("", &[Runner::input(b"")]);
    let output = runner.take_output();

    let value = String::from_utf8_lossy(&output.records);
    let value = value.lines().next().unwrap_or("null");
    let dead_letter: Value = serde_json::from_slice(&output.dead_letters).unwrap_or_default();
    let raised = dead_letter["smeltr"]["exception"]["exceptions"].as_array().into_iter().flatten();
    if args.json {
        let exceptions: Value =
            raised.map(|each| json!({"kind": each["kind"], "message": each["message"]})).collect();
        writeln!(io::stdout(), "{{\"value\":{value},\"exceptions\":{exceptions}}}")?;
    } else {
        writeln!(io::stdout(), "{value}")?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        raised.for_each(|each| note(format_args!("{}: {}", text(&each["kind"]), text(&each["message"]))));
    }
    output.failure.map_or(Ok(()), |cause| Err(Failure::new(cause)))
}
