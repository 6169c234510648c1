//! `--signal`, which sends a running server the signal that nats-server knows by that name.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use rustix::process::{Pid, Signal, kill_process};

use crate::cli::{Cli, Failure};

#[derive(Clone)]
pub struct Request {
    signal: Signal,
    /// A process id, or a file that holds one.
    target: Option<PathBuf>,
}

impl Request {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (name, target) =
            text.split_once('=').map_or((text, None), |(name, target)| (name, Some(target.into())));
        let signal = match name {
            "reload" => Signal::HUP,
            "reopen" => Signal::USR1,
            "ldm" => Signal::USR2,
            "term" => Signal::TERM,
            "quit" => Signal::INT,
            "stop" => Signal::KILL,
            _ => return Err("the signals are reload, reopen, ldm, term, quit and stop"),
        };
        Ok(Self { signal, target })
    }

    /// Without a target or a `pid_file`, it goes to the one server that is running.
    pub fn send(self, pid_file: Option<PathBuf>) -> Result<(), Failure> {
        let pid = match self.target.or(pid_file) {
            Some(target) => named(&target),
            None => only_server(Path::new("/proc")),
        };
        let pid = pid.map_err(Failure::Message)?;
        kill_process(pid, self.signal)
            .map_err(|error| Failure::new(format!("cannot signal process {pid}: {error}")))
    }
}

fn named(target: &Path) -> Result<Pid, String> {
    if let Some(pid) = target.to_str().and_then(pid) {
        return Ok(pid);
    }
    let text = fs::read_to_string(target)
        .map_err(|error| format!("cannot read a process id from {}: {error}", target.display()))?;
    pid(text.trim()).ok_or_else(|| format!("{} does not hold a process id", target.display()))
}

/// Zero and negative numbers would name whole groups of processes.
fn pid(text: &str) -> Option<Pid> {
    text.parse().ok().filter(|&number| number > 0).and_then(Pid::from_raw)
}

/// The process of this program's name whose arguments make it a server, if there is exactly one.
fn only_server(processes: &Path) -> Result<Pid, String> {
    let name = |process: &Path| fs::read(process.join("comm")).ok();
    let own_name = name(&processes.join("self"));
    let server = |process: PathBuf| {
        let pid = pid(process.file_name()?.to_str()?).filter(|_| name(&process) == own_name)?;
        let line = fs::read_to_string(process.join("cmdline")).ok().filter(|line| !line.is_empty())?;
        let args = super::respell(
            <Cli as clap::CommandFactory>::command(),
            line.split_terminator('\0').map(Into::into),
        );
        let cli = Cli::try_parse_from(args).ok()?;
        (cli.command.is_none() && cli.serve.is_serving()).then_some(pid)
    };
    let all = fs::read_dir(processes).into_iter().flatten().flatten();
    match all.filter_map(|process| server(process.path())).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        ref found => {
            Err(format!("found {} running servers; name one, as in --signal reload=PID", found.len()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_without_a_target_needs_exactly_one_server() {
        let processes = tempfile::tempdir().unwrap();
        let add = |pid: &str, line: &str| {
            let folder = processes.path().join(pid);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("comm"), line.split(' ').next().unwrap()).unwrap();
            fs::write(folder.join("cmdline"), line.replace(' ', "\0") + "\0").unwrap();
        };
        add("self", "jackfield --signal reload");
        add("10", "jackfield --signal reload");
        add("11", "jackfield sub a");
        add("12", "other -p 4222");
        add("13", "jackfield --soundcheck rules.edn");
        assert!(only_server(processes.path()).unwrap_err().starts_with("found 0 "));
        add("14", "jackfield -port 4222 rules.edn");
        assert_eq!(only_server(processes.path()).ok(), Pid::from_raw(14));
        add("15", "jackfield");
        assert!(only_server(processes.path()).unwrap_err().starts_with("found 2 "));
    }

    #[test]
    fn a_group_of_processes_is_never_a_target() {
        assert_eq!([pid("0"), pid("-1"), pid("")], [None; 3]);
    }
}
