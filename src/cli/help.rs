//! What `--help` adds to the flags' own words: groups of commands, and examples.

use std::fmt::Write;

use clap::builder::styling::Style;
use clap::{ColorChoice, Command};

use super::style::Palette;

/// A command that is in none of the others is in the last.
const GROUPS: [(&str, &[&str]); 4] = [
    ("A first look", &["demo"]),
    ("Writing rules", &["check", "fmt", "soundcheck", "test", "explain", "bench", "lsp"]),
    ("Smeltr on its own", &["eval", "smeltr"]),
    ("Other commands", &[]),
];

const SERVING_EXAMPLES: &[&str] = &[
    "jackfield demo",
    "jackfield rules.edn --watch --http-port 8080",
    "jackfield rules.edn --snapshot state.snap -c server.conf",
];

const VARIABLES: &str = "\
A serving flag can also be set as a variable: JACKFIELD_PORT for --port, JACKFIELD_MAX_STATE for --max-state,
JACKFIELD_RULES for RULES and JACKFIELD_MONITOR_PORT for -m.";

const EXAMPLES: [(&str, &[&str]); 13] = [
    ("demo", &["jackfield demo", "jackfield demo --rate 100000 --engine interp"]),
    ("check", &["jackfield check rules.edn enrich.smeltr", "jackfield check --json rules.edn"]),
    ("fmt", &["jackfield fmt rules.edn enrich.smeltr", "jackfield fmt --check *.edn"]),
    ("lsp", &["jackfield lsp"]),
    (
        "soundcheck",
        &[
            "echo 'price.ACME|187.42' | jackfield soundcheck rules.edn --steps",
            "jackfield soundcheck rules.edn --clock input < timed.rows",
            "jackfield soundcheck rules.edn recorded.rows",
        ],
    ),
    ("test", &["jackfield test knobs.test.yml", "jackfield test tests/ --update"]),
    ("explain", &["jackfield explain rules.edn | less"]),
    ("bench", &["jackfield bench rules.edn", "jackfield bench rules.edn recorded.rows"]),
    ("eval", &["jackfield eval '\"a,b\".split(\",\").length()'"]),
    (
        "smeltr",
        &[
            "jackfield smeltr enrich.smeltr trades.jsonl",
            "tail -f web.log | jackfield smeltr web.smeltr --input text",
        ],
    ),
    ("pub", &["jackfield pub price.ACME 187.42", "jackfield pub -H Unit:K probe.7 < readings.txt"]),
    ("sub", &["jackfield sub 'price.*.stable'", "jackfield sub 'price.*' --record recorded.rows"]),
    (
        "completions",
        &[
            "source <(jackfield completions bash)",
            "jackfield completions fish > ~/.config/fish/completions/jackfield.fish",
        ],
    ),
];

pub fn dress(mut command: Command) -> Command {
    let (heading, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    let group_of =
        |name: &str| GROUPS.iter().position(|(_, names)| names.contains(&name)).unwrap_or(GROUPS.len() - 1);
    for (group, (title, _)) in GROUPS.iter().enumerate() {
        _ = write!(template, "\n{heading}{title}:{heading:#}\n");
        for each in
            command.get_subcommands().filter(|each| !each.is_hide_set() && group_of(each.get_name()) == group)
        {
            let about = each.get_about().cloned().unwrap_or_default();
            _ = writeln!(template, "  {literal}{:<13}{literal:#}{about}", each.get_name());
        }
    }
    template += "\n{all-args}{after-help}";
    for (name, lines) in EXAMPLES {
        command = command.mut_subcommand(name, |each| each.after_help(examples(heading, lines)));
    }
    let is_colourful = Palette::of_stdout().is_on && Palette::of_stderr().is_on;
    command
        .help_template(template)
        .after_help(format!("{VARIABLES}\n\n{}", examples(heading, SERVING_EXAMPLES)))
        .color(if is_colourful { ColorChoice::Always } else { ColorChoice::Never })
        // The template lists them, in groups.
        .mut_subcommands(|each| each.hide(true))
        .override_usage("jackfield [OPTIONS] [RULES]\n       jackfield <COMMAND>")
}

fn examples(heading: Style, lines: &[&str]) -> String {
    format!("{heading}Examples:{heading:#}\n  {}", lines.join("\n  "))
}
