//! The stable C interface: the committed header, its first version, and a rule written against it.

use std::cell::{Cell, RefCell};
use std::process::Command;

use jackfield_runtime_abi::header::{self, ABI_VERSION, ForeignRule};
use jackfield_runtime_abi::number::NumberBuffer;
use jackfield_runtime_abi::state::{Block, Object};
use jackfield_runtime_abi::{
    Arena, Context, Fault, Host, Invocation, Message, Now, Payload, PayloadCache, Schedule, Status,
};
use libloading::Library;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Frozen. Its paragraphs are what compiled C relies on.
const VERSION_1: &str = include_str!("version_1.txt");

#[test]
fn the_committed_header_is_fresh() {
    let path = format!("{ROOT}/include/jackfield.h");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, header::render()).unwrap();
    }
    let is_fresh = std::fs::read_to_string(&path).unwrap() == header::render();
    assert!(is_fresh, "{path} is stale: run UPDATE_DOCS=1 cargo test");
}

#[test]
fn version_1_is_only_ever_appended_to() {
    let header = header::render();
    let code: String = header.split_inclusive('\n').filter(|line| !line.trim().starts_with("/*")).collect();
    for paragraph in VERSION_1.split("\n\n") {
        assert!(code.contains(paragraph), "an entry has changed or moved in:\n{paragraph}");
    }
    let has_grown = code.matches("(*").count() > VERSION_1.matches("(*").count();
    assert_eq!(has_grown, ABI_VERSION > 1, "the version goes up when entries are appended");
}

/// What the rule asked of its host, a line for each request.
#[derive(Default)]
struct Requests(Vec<String>);

impl Host for Requests {
    fn publish(&mut self, _: Option<usize>, subject: &[u8], payload: Payload<'_>) -> Result<(), Fault> {
        let mut buffer = NumberBuffer::default();
        self.0.push(format!("{}|{}", subject.escape_ascii(), payload.format(&mut buffer).escape_ascii()));
        Ok(())
    }

    fn schedule(&mut self, timer: usize, schedule: Schedule) -> Result<(), Fault> {
        self.0.push(format!("timer {timer} {schedule:?}"));
        Ok(())
    }

    fn print(&mut self, _: &[u8], _: &[u8]) {}
}

/// `meter.c`, compiled and loaded.
struct Meter(Library);

impl Meter {
    fn build() -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = folder.path().join("meter.so");
        let compiled = Command::new("cc")
            .args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-O2", "-shared", "-fPIC", "-Iinclude"])
            .args(["tests/c_abi/meter.c", "-o"])
            .arg(&path)
            .current_dir(ROOT)
            .status();
        assert!(compiled.expect("a C compiler is installed as `cc`").success());
        // SAFETY: `meter.c` has no code that runs when it is loaded or unloaded.
        Self(unsafe { Library::new(&path) }.unwrap())
    }

    /// Runs it at 1000 ms, and gives its requests and the status that both it and the host saw.
    fn run(&self, state: Block<'_>, row: &str, timer: Option<usize>) -> (Vec<String>, Option<Status>) {
        let (subject, payload) = row.split_once('|').unwrap();
        let (arena, cache, mut requests) = (Arena::default(), PayloadCache::default(), Requests::default());
        let mut context = Context::new(Invocation {
            message: Message::plain(subject.as_bytes(), payload.as_bytes()),
            key: subject.as_bytes(),
            timer,
            now: Now::at(1000),
            state,
            cache: &cache,
            arena: &arena,
            host: &mut requests,
        });
        // SAFETY: `meter.c` defines the three symbols with these types, and follows the header.
        let (version, status_in_c) = unsafe {
            self.0.get::<ForeignRule>(b"meter").unwrap()(header::runtime_table().as_ptr(), &mut context);
            let version = **self.0.get::<*const usize>(b"meter_saw_version").unwrap();
            (version, **self.0.get::<*const i64>(b"meter_saw_status").unwrap())
        };
        let status = context.take_fault().map(|fault| fault.status());
        assert_eq!((version, status_in_c), (ABI_VERSION as usize, status.map_or(0, |status| status as i64)));
        drop(context);
        (requests.0, status)
    }
}

#[test]
fn a_rule_written_in_c_runs_on_the_runtime() {
    let (meter, words, objects) = (Meter::build(), [Cell::new(0)], [RefCell::new(Object::Empty)]);
    let state = Block { words: &words, objects: &objects };
    let check = |state, row, timer, requests: &[&str], status| {
        let requests = requests.iter().map(ToString::to_string).collect();
        assert_eq!(meter.run(state, row, timer), (requests, status), "{row}");
    };
    check(state, "gas|1.5", None, &["timer 0 At(1500)", "gas.total|1.5"], None);
    check(state, "gas|2.250", None, &["timer 0 At(1500)", "gas.total|3.75"], None);
    check(state, "gas|", Some(0), &["gas.last|2.250"], None);

    check(state, "gas|leak", None, &[], Some(Status::BadValue));
    check(Block::default(), "gas|1", None, &[], Some(Status::BadSlot));
    check(state, "gas.*|", Some(0), &[], Some(Status::BadSubject));

    check(state, "gas|", Some(0), &["gas.last|2.250"], None);
    check(state, "gas|0.25", None, &["timer 0 At(1500)", "gas.total|4"], None);
    check(state, "gas|", None, &["timer 0 Never", "gas.last|"], None);
}
