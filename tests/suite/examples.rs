//! Every file in `examples/` is covered by a test in `examples/tests/`, and runs as its opening comment says.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::run;

fn files(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
}

#[test]
fn their_tests_pass() {
    let finished = run(&["test", "examples"], "");
    assert_eq!((finished.status, &*finished.stderr), (Some(0), ""), "{}", finished.stdout);
}

#[test]
fn none_is_without_a_test() {
    let tests: String = files("examples/tests").map(|path| fs::read_to_string(path).unwrap()).collect();
    // Cargo runs the tests of those in Rust, and `bridge/examples.rs` runs the scripts.
    let is_tested_elsewhere =
        |path: &PathBuf| path.extension().is_some_and(|kind| kind == "rs" || kind == "sh");
    for path in files("examples").filter(|path| !is_tested_elsewhere(path)) {
        let name = path.file_name().unwrap().display();
        assert!(tests.contains(&format!("../{name}")), "no file in examples/tests names {name}");
    }
}

#[test]
fn each_program_runs_as_its_comment_says() {
    for path in
        files("examples").filter(|path| path.extension().is_some_and(|extension| extension == "smeltr"))
    {
        let program = fs::read_to_string(path).unwrap();
        let command = program.lines().find_map(|line| line.strip_prefix("//   jackfield ")).unwrap();
        let finished = run(&command.split(' ').collect::<Vec<_>>(), "");
        assert!(finished.status == Some(0) && finished.stdout.starts_with('{'), "{finished:?}");
    }
}
