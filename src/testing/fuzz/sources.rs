//! A file either loads and runs, or is refused with a message that blames the file and not jackfield.

use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

use super::{START, after};
use crate::diagnostics::{Rejected, Sources};
use crate::engine::EngineChoice;
use crate::patchbay::Patchbay;
use crate::settings;
use crate::smeltr::{Script, Setup};
use crate::testing::player::Player;

/// Cranelift is too slow for a fuzzer, so it sees only the inputs that are kept.
const ENGINE: EngineChoice = if cfg!(test) { EngineChoice::Both } else { EngineChoice::Interp };

const PAYLOADS: [&[u8]; 4] = [b"1", b"-2.5", br#"{"a":1,"b":"x y","c":[1,null],"d":{"e":2.5}}"#, b"\xff"];

fn loaded<T>(outcome: Result<T, Rejected>) -> Option<T> {
    let message = match outcome {
        Ok(loaded) => return Some(loaded),
        Err(rejected) => rejected.to_string(),
    };
    assert!(!message.contains("jackfield made invalid code"), "{message}");
    None
}

pub fn rules(name: &str, input: &[u8]) {
    crate::formatter::testing::checked(name, &String::from_utf8_lossy(input));
    let Some(patchbay) = loaded(Patchbay::parse(name, &String::from_utf8_lossy(input))) else { return };
    let rules = patchbay.with_lints().rules;
    let mut player = Player::new(&rules, ENGINE, START);
    for (step, payload) in PAYLOADS.into_iter().enumerate() {
        for filter in rules.rules().iter().flat_map(|rule| rule.trigger.filters()).take(4) {
            player.publish(filter.to_string().replace(['*', '>'], "a"), payload);
        }
        player.advance(after(3 * step as i64));
    }
}

pub fn program(input: &[u8]) {
    crate::formatter::testing::checked("program.smeltr", &String::from_utf8_lossy(input));
    let Some(script) = loaded(script(&String::from_utf8_lossy(input), Setup::default())) else { return };
    let mut player = Player::new(&script.rules, ENGINE, START);
    PAYLOADS.into_iter().for_each(|payload| drop(super::records::of(&mut player, payload)));
}

pub(super) fn script(code: &str, setup: Setup) -> Result<Script, Rejected> {
    let mut sources = Sources::default();
    let file = sources.add("program.smeltr", code);
    Script::from_source(sources, file, setup)
}

pub fn configuration(input: &[u8]) {
    let environment = |name: &str| (name.len() == 1).then(|| format!("[${name}, 1]"));
    as_file(input, |path| {
        loaded(settings::file::File::read(path, &environment, &mut Default::default(), &mut Vec::new()))
    });
}

pub fn table(input: &[u8]) {
    for options in ["", "match: 'cidr', all: true,", "match: 'regex',"] {
        let code = format!("b: str; row = lookup('t', b, {{{options} column: 'k', fields: {{v: 'v'}}}});");
        let setup = |path: &Path| Setup { tables: vec![("t".into(), path.to_owned())], ..Setup::default() };
        let Some(script) = loaded(as_file(input, |path| script(&code, setup(path)))) else { return };
        let mut player = Player::new(&script.rules, ENGINE, START);
        super::records::of(&mut player, br#"{"b":"10.0.0.1"}"#);
    }
}

fn as_file<R>(bytes: &[u8], read: impl FnOnce(&Path) -> R) -> R {
    let name = format!("jackfield-fuzz-{}-{:?}", process::id(), thread::current().id());
    let path: PathBuf = env::temp_dir().join(name);
    fs::write(&path, bytes).unwrap();
    let outcome = read(&path);
    fs::remove_file(path).unwrap();
    outcome
}
