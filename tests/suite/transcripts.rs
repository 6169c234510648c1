//! The terminal sessions in `README.md` and `docs/` are tests. Each page has a folder, and is followed in order.
//!
//! A block whose fence ends in `file=NAME` is saved as that file. In a `console` block, a line after `$ ` is run,
//! and the lines below it are all that it prints, with `...` for any text. The fence `console NAME` is a terminal
//! of its own: there a command runs on until `^C`, and the lines shown are some of those that it prints.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::manual::{blocks, pages};
use crate::support::{Process, Scratch, Signal};

/// The manual's ports, each with the words before the free one that a server takes in its place.
const PORTS: [(&str, &str); 2] =
    [("4222", "Listening for client connections"), ("8080", "Listening for HTTP data")];

struct Reader {
    scratch: Scratch,
    terminals: HashMap<String, Process>,
    ports: HashMap<&'static str, String>,
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("...") else { return pattern == text };
    let Some(text) = text.strip_prefix(start) else { return false };
    (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|text| fits(rest, text))
}

impl Reader {
    fn new() -> Self {
        let scratch = Scratch::with(".keep", "");
        std::os::unix::fs::symlink(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"),
            scratch.path("examples"),
        )
        .unwrap();
        Self { scratch, terminals: HashMap::new(), ports: HashMap::new() }
    }

    fn shell(&self, line: &str) -> Command {
        let line = line
            .replace("--http-port 8080", "--http-port 0")
            .replace("jackfield demo", "jackfield demo -p 0 --http-port 0");
        let line = self
            .ports
            .iter()
            .fold(line, |line, (usual, port)| line.replace(&format!(":{usual}"), &format!(":{port}")));
        let binaries = Path::new(env!("CARGO_BIN_EXE_jackfield")).parent().unwrap();
        let mut command = Command::new("bash");
        command.args(["-c", &format!("exec 2>&1; {line}")]).current_dir(self.scratch.path(""));
        command.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
        command
            .env("JACKFIELD_PORT", "0")
            .env("NATS_URL", format!("127.0.0.1:{}", self.ports.get("4222").map_or("0", |port| port)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    fn run_to_the_end(&self, session: &str) -> Result<(), String> {
        let session = session.strip_prefix("$ ").ok_or("a session starts with `$ `")?;
        for exchange in session.split("\n$ ") {
            let (line, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
            let finished = Process::run(&mut self.shell(line), "");
            let should_fail = shown.lines().any(|line| line.starts_with("error"));
            if !fits(shown.trim_end(), finished.stdout.trim_end())
                || should_fail == (finished.status == Some(0))
            {
                return Err(format!(
                    "`{line}` ends with {:?}, and prints:\n{}",
                    finished.status, finished.stdout
                ));
            }
        }
        Ok(())
    }

    fn follow_terminal(&mut self, name: &str, session: &str) {
        for shown in session.lines().filter(|line| !matches!(line.trim(), "" | "...")) {
            if let Some(line) = shown.strip_prefix("$ ") {
                let process = Process::spawn(&mut self.shell(&format!("exec {line}")));
                self.terminals.insert(name.to_owned(), process);
            } else if shown == "^C" {
                let process = self.terminals.remove(name).unwrap();
                process.signal(Signal::INT);
                let finished = process.finish();
                assert!(matches!(finished.status, Some(0) | None), "{finished:?}");
            } else {
                self.wait_for(
                    name,
                    &PORTS.iter().fold(shown.to_owned(), |shown, (port, _)| {
                        shown.replace(&format!(":{port}"), ":...")
                    }),
                );
            }
        }
    }

    fn wait_for(&mut self, name: &str, pattern: &str) {
        println!("waiting in {name} for: {pattern}");
        loop {
            let line = self.terminals.get_mut(name).unwrap().next_line();
            for (usual, _) in PORTS.iter().filter(|(_, words)| line.contains(words)) {
                self.ports.insert(usual, line.trim_end().rsplit(':').next().unwrap().to_owned());
            }
            if fits(pattern, line.trim_end()) {
                return;
            }
            print!("    {line}");
        }
    }
}

/// Gives how many sessions the page has, or the first that goes otherwise.
fn follow(page: &str) -> Result<usize, String> {
    let (mut reader, mut sessions) = (Reader::new(), 0);
    for block in blocks(page) {
        match block.role() {
            ("console", "") => {
                reader.run_to_the_end(&block.text).map_err(|problem| format!("{}: {problem}", block.line))?
            }
            ("console", name) => reader.follow_terminal(name, &block.text),
            _ => {
                let name = block.fence.split_once("file=").map(|(_, name)| name);
                name.into_iter().for_each(|name| fs::write(reader.scratch.path(name), &block.text).unwrap());
                continue;
            }
        }
        sessions += 1;
    }
    Ok(sessions)
}

#[test]
#[ignore = "needs curl"]
fn every_session_goes_as_the_manual_says() {
    let (mut sessions, mut failures) = (0, String::new());
    for path in pages() {
        match follow(&fs::read_to_string(&path).unwrap()) {
            Ok(count) => sessions += count,
            Err(problem) => failures += &format!("{}:{problem}\n", path.display()),
        }
    }
    assert!(failures.is_empty() && sessions > 0, "{failures}");
}

#[test]
fn a_wrong_session_is_caught() {
    assert_eq!(follow("```text file=a\none two\n```\n```console\n$ cat a\no... two\n```\n"), Ok(1));
    for session in
        ["$ echo one\ntwo", "$ echo one", "$ false", "$ echo error\nerror", "$ echo one two\n...one"]
    {
        assert!(follow(&format!("```console\n{session}\n```\n")).is_err(), "{session}");
    }
}
