//! What people expect of any command: help, completions, variables, colour and JSON logs.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Process, Scratch, Signal, jackfield, run};

#[test]
fn every_command_is_listed_and_has_examples_and_completions() {
    let help = run(&["--help"], "").stdout;
    let (listed, _) = help.split_once("\nArguments:").unwrap();
    let names: Vec<_> = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !name.is_empty())
        .collect();
    assert!(names.contains(&"test") && help.contains("\nExamples:\n"), "{help}");
    let script = run(&["completions", "bash"], "").stdout;
    for name in names {
        assert!(run(&[name, "--help"], "").stdout.contains("\nExamples:\n"), "{name} has no examples");
        assert!(script.contains(&format!("jackfield,{name})")), "{name} is not completed");
    }
    let attempt = "COMP_WORDS=(jackfield soundcheck --ste); COMP_CWORD=2; _jackfield jackfield --ste soundcheck; echo $COMPREPLY";
    let mut bash = Command::new("bash");
    bash.stdin(Stdio::piped()).stdout(Stdio::piped());
    assert_eq!(Process::run(&mut bash, &format!("{script}\n{attempt}")).stdout, "--steps\n");
}

#[test]
fn a_misspelt_command_is_not_taken_for_a_rule_file() {
    let finished = run(&["chekc", "rules.edn"], "");
    assert!(finished.status == Some(2) && finished.stderr.contains("did you mean `check`?"), "{finished:?}");
}

#[test]
fn words_that_are_no_command_or_one_file_too_many_are_explained() {
    let scratch = Scratch::with("a.edn", "").and("b.edn", "").and("rules", "");
    for (line, expected) in [
        ("a.edn b.edn", "takes one rule file, and was given 2"),
        ("-p 1 rules -D b.edn a.edn", "takes one rule file, and was given 3"),
        ("tidy a.edn", "`tidy` is neither a command nor a file"),
        ("lint", "`lint` is neither a command nor a file"),
        ("language-server --stdio", "`language-server` is neither a command nor a file"),
        ("a.edn check", "`check` must come first"),
        ("--engine interp soundcheck a.edn", "`soundcheck` must come first"),
    ] {
        let finished = scratch.run(&line.split(' ').collect::<Vec<_>>(), "");
        assert!(finished.status == Some(2) && finished.stderr.contains(expected), "{line}: {finished:?}");
    }
    assert_eq!(scratch.run(&["rules", "-t", "-n", "check"], "").status, Some(0));
    assert!(scratch.run(&["absent.edn"], "").stderr.contains("cannot read absent.edn"));
}

#[test]
fn variables_set_up_a_server_that_logs_json_and_its_client() {
    let scratch = Scratch::with("rules.edn", r#"(on "a" (print! payload))"#);
    let variables = [("RULES", "rules.edn"), ("PORT", "0"), ("LOG_FORMAT", "json"), ("AUTH", "s3cret")];
    let mut server = Process::spawn(
        scratch.command(&[]).envs(variables.map(|(name, value)| (format!("JACKFIELD_{name}"), value))),
    );
    let listening: Value = serde_json::from_str(&server.wait_for_log("Listening for client")).unwrap();
    let address = listening["message"].as_str().unwrap().rsplit(' ').next().unwrap();
    for (token, status) in [("wrong", 1), ("s3cret", 0)] {
        let mut client = jackfield(&["pub", "a", "\"é\"\n{"]);
        assert_eq!(
            Process::run(client.env("NATS_URL", address).env("NATS_TOKEN", token), "").status,
            Some(status)
        );
    }
    server.signal(Signal::TERM);
    let log = server.finish().stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.iter().all(|line| line["time"].is_string() && line["pid"].is_u64()) && !log.contains("s3cret")
    );
    assert!(
        lines[0]["level"] == "warn" && lines.iter().any(|line| line["message"] == "print! [a] \"é\"\\n{"),
        "{log}"
    );
}

#[test]
#[ignore = "needs script, for a terminal"]
fn colour_goes_only_to_a_terminal_and_never_under_no_color() {
    for args in ["--help", "check missing.edn", "test examples/tests/batches.test.yml"] {
        let has_colour = |variable: &str, redirection: &str| {
            let line = format!("NO_COLOR= TERM=xterm {variable} \"$BINARY\" {args} {redirection}");
            let mut script = Command::new("script");
            script.args(["-qc", &line, "/dev/null"]).env("BINARY", env!("CARGO_BIN_EXE_jackfield"));
            script.current_dir(env!("CARGO_MANIFEST_DIR")).stdin(Stdio::piped()).stdout(Stdio::piped());
            let output = Process::spawn(&mut script).finish().stdout;
            assert!(!output.is_empty());
            output.contains('\x1b')
        };
        assert!(has_colour("", ""), "{args}");
        assert!(!has_colour("NO_COLOR=1", ""), "{args}");
        assert!(!has_colour("CLICOLOR_FORCE=1", "2>&1 | cat"), "{args}");
    }
}
