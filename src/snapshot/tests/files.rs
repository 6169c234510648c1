//! The format, and files that break it.

use std::fs;
use std::io::{self, Write};

use jackfield_limits::{SNAPSHOT_COPIES, STATE_DEPTH};

use super::{EPOCH_MS, EVERY_FORM, EngineChoice, Events, Now, Refusal, Run, Standalone, compile, contents};
use crate::engine::Value;
use crate::program::Identity;
use crate::snapshot::Position;
use crate::snapshot::file::SnapshotFile;
use crate::snapshot::format::Record;
use crate::snapshot::frames::{Reader, Writer};

const FIXTURE: &[u8] = include_bytes!("../../../tests/fixtures/snapshot-1/state.snapshot");

/// What the fixture's rules had been given. Whole numbers add up the same in any order.
const BEFORE_FIXTURE: &str = "in.a|3 +10 in.b|8 +15 in.a|7 in.c|2 +20 in.a|1 +30 in.b|5 in.a|9 +25 in.a|4 +10 \
                              in.b|6 +45 in.a|2 +5 in.a|6 +5";

#[test]
fn the_committed_snapshot_of_version_1_carries_on_every_stateful_form() {
    let after = "in.a|6 +10 in.b|6 in.a|1 +20 in.c|8 in.a|5 +60 in.b|0 in.a|7 +300 in.a|2 +100";
    let rules = compile(EVERY_FORM, EngineChoice::Both);
    let mut unbroken = Run::new(&rules);
    unbroken.play(BEFORE_FIXTURE);
    let mut restored = Run::restored(&rules, FIXTURE, unbroken.now.wall_ms).unwrap();
    assert_eq!(restored.play(after), unbroken.play(after));

    let mut engine = Standalone::new(&rules, Events::default(), Now::default());
    let restored = contents::restore(FIXTURE, &mut engine, Now::default()).unwrap();
    assert_eq!(restored.taken_ms, EPOCH_MS + 165);
    assert!(restored.changes.lines().all(|line| line.starts_with("State kept: ")));
    let cached = restored.extras.cached.iter().map(|value| [&*value.subject, &value.payload].join(&b'|'));
    assert_eq!(cached.collect::<Vec<_>>(), [b"in.a|6", b"in.b|6", b"in.c|2"]);
}

#[test]
fn the_committed_positions_of_version_1_are_read() {
    let rules = compile("", EngineChoice::Interp);
    let mut engine = Standalone::new(&rules, Events::default(), Now::default());
    let expected = Position {
        stream: "TICKS".into(),
        consumer: "bars".into(),
        filter: "ticks.*".into(),
        applied: 500,
        stored_ms: Some(EPOCH_MS),
        clear: 510,
        failed: vec![7, 300],
        blocked: Some((511, vec![Identity::Named { name: "sum".into(), key: None }])),
    };
    let fixture = &include_bytes!("../../../tests/fixtures/snapshot-1/positions.snapshot")[..];
    assert_eq!(contents::restore(fixture, &mut engine, Now::default()).unwrap().extras.positions, [expected]);
}

#[test]
fn no_cut_flipped_bit_or_added_byte_goes_unnoticed() {
    let rules =
        compile(r#"(on "in.*" (debounce! :ms 9 "out" (median 3 payload-float)))"#, EngineChoice::Interp);
    let mut run = Run::new(&rules);
    run.play("in.a|1 in.b|2");
    let whole = run.snapshot();
    let is_refused = |bytes: &[u8]| Run::restored(&rules, bytes, EPOCH_MS).is_err();
    assert!(!is_refused(&whole));
    assert!(is_refused(&[&whole[..], b"\n"].concat()));
    for place in 0..whole.len() {
        assert!(is_refused(&whole[..place]), "cut at {place}");
        for bit in 0..8 {
            let mut flipped = whole.clone();
            flipped[place] ^= 1 << bit;
            assert!(is_refused(&flipped), "bit {bit} of byte {place}");
        }
    }
}

#[test]
fn a_record_that_is_left_out_is_noticed() {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes).unwrap();
    let cached = Record::Cached { subject: b"s", payload: b"p" };
    for record in [Record::Start { taken_ms: 0, rules: Vec::new() }, cached, Record::End] {
        writer.write(&record).unwrap();
    }
    let (end, cached) = (8 + 1 + 4, 8 + 5 + 4);
    bytes.drain(bytes.len() - end - cached..bytes.len() - end);
    let refusal = Run::restored(&Default::default(), &bytes, 0).err();
    assert!(matches!(refusal, Some(Refusal::Damaged("a checksum does not match"))));
}

#[test]
fn lists_are_read_back_up_to_a_depth() {
    let nested =
        |depth| (0..depth).fold(Value::Integer(7), |inner, _| Value::List(vec![Value::Nothing, inner]));
    let read_back = |value: Value| {
        let mut bytes = Vec::new();
        let record = Record::Key { rule: 0, key: b"k", values: vec![value.into()] };
        Writer::new(&mut bytes).unwrap().write(&record).unwrap();
        match Reader::new(&bytes[..]).unwrap().read() {
            Ok(Record::Key { mut values, .. }) => values.pop().map(Value::from),
            _ => None,
        }
    };
    assert_eq!(read_back(nested(STATE_DEPTH + 1)), None);
    assert_eq!(read_back(nested(STATE_DEPTH)), Some(nested(STATE_DEPTH)));
}

#[test]
fn a_write_that_fails_leaves_the_earlier_file_and_no_other() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("state");
    let file = SnapshotFile::lock(&path).unwrap();
    file.replace(|out| out.write_all(b"earlier")).unwrap();
    let failing = file.replace(|out| out.write_all(b"half").and(Err(io::ErrorKind::StorageFull.into())));
    assert_eq!(failing.unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    assert!(!path.with_extension("tmp").exists());
}

#[test]
fn copies_move_up_to_a_limit_and_a_repeat_pushes_none_out() {
    let directory = tempfile::tempdir().unwrap();
    let file = SnapshotFile::lock(&directory.path().join("state")).unwrap();
    let set_aside = |text: &str| {
        file.replace(|out| out.write_all(text.as_bytes())).unwrap();
        file.set_aside().unwrap();
        let copy = |number| fs::read_to_string(file.copy_path(number)).unwrap_or("-".into());
        (1..=SNAPSHOT_COPIES + 1).map(copy).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(["a", "ab", "ab"].map(set_aside)[2], "ab a - - - -");
    assert_eq!(["c", "d", "e", "f"].map(set_aside)[3], "f e d c ab -");
    fs::remove_file(file.copy_path(2)).unwrap();
    assert_eq!(set_aside("g"), "g f d c ab -");
}

#[test]
fn a_link_is_written_through_and_shares_the_lock() {
    let directory = tempfile::tempdir().unwrap();
    let [path, link] = ["state", "link"].map(|name| directory.path().join(name));
    std::os::unix::fs::symlink("state", &link).unwrap();
    let file = SnapshotFile::lock(&link).unwrap();
    file.replace(|out| out.write_all(b"new")).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert!(SnapshotFile::lock(&path).is_err());
}

#[test]
fn a_deleted_lock_is_taken_again_unless_another_server_has_it() {
    let directory = tempfile::tempdir().unwrap();
    let [path, lock] = ["state", "state.lock"].map(|name| directory.path().join(name));
    let first = SnapshotFile::lock(&path).unwrap();
    fs::remove_file(&lock).unwrap();
    first.replace(|out| out.write_all(b"first")).unwrap();
    assert!(SnapshotFile::lock(&path).is_err());

    fs::remove_file(&lock).unwrap();
    let _second = SnapshotFile::lock(&path).unwrap();
    assert!(first.replace(|out| out.write_all(b"again")).is_err());
    assert_eq!(fs::read(&path).unwrap(), b"first");
}
