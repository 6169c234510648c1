use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::queue::Queue;
use super::store::{Refusal, Store};
use super::*;
use crate::bridge::decide::TermNumber;

const RUN: u64 = 7;

fn open(directory: &Path, max_bytes: u64) -> Store {
    Store::open(&links::Spool { directory: directory.into(), max_bytes }).unwrap()
}

fn export(number: u64) -> Outgoing {
    let bytes = format!("out{number:040}").into();
    Outgoing { bytes, headers_at: 3, payload_at: 3, run: RUN, number, ..Outgoing::default() }
}

fn append(store: &mut Store, numbers: impl IntoIterator<Item = u64>) {
    numbers.into_iter().for_each(|number| assert_eq!(store.append(&[export(number)]).unwrap(), 1));
}

fn read_all(store: &mut Store) -> Vec<Outgoing> {
    std::iter::from_fn(|| store.read().unwrap()).map(|(_, outgoing)| outgoing).collect()
}

fn numbers(exports: &[Outgoing]) -> Vec<u64> {
    exports.iter().map(|outgoing| outgoing.number).collect()
}

fn segments(directory: &Path) -> Vec<PathBuf> {
    files::Segment::list(directory).unwrap().into_iter().map(|segment| segment.path).collect()
}

#[test]
fn what_is_not_confirmed_comes_again_in_order_however_the_process_ends() {
    for seed in 0..20 {
        let (directory, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(seed));
        let (mut store, mut confirmed, mut read, mut written) = (open(directory.path(), 8192), 0, 0, 0);
        for _ in 0..400 {
            match random.u8(..10) {
                0..=3 => match store
                    .append(&(written..=written + random.u64(..30)).map(export).collect::<Vec<_>>())
                {
                    Ok(count) => written += count as u64,
                    Err(Refusal::Full) => assert!((written - confirmed) * 80 > 8192 * 3 / 4, "seed {seed}"),
                    Err(Refusal::Disk(error)) => panic!("{error}"),
                },
                4..=6 => {
                    for _ in 0..random.u8(..40) {
                        let expected = (read < written).then(|| (read, export(read)));
                        assert_eq!(store.read().unwrap(), expected, "seed {seed}");
                        read = written.min(read + 1);
                    }
                }
                7 => {
                    confirmed = random.u64(confirmed..=read);
                    store.confirm(confirmed);
                }
                8 => _ = store.take_unsynced(),
                _ => {
                    drop(store);
                    (store, read) = (open(directory.path(), 8192), confirmed);
                }
            }
            let on_disk: u64 =
                segments(directory.path()).iter().map(|path| path.metadata().unwrap().len()).sum();
            assert!(on_disk <= 8192, "seed {seed}");
            assert_eq!(
                (store.waiting(), store.take_lost(), store.bytes()),
                (written - confirmed, 0, on_disk)
            );
        }
    }
}

/// Of 40 records in three segments, those that are read after `damage`. The others must be counted.
fn survivors(damage: impl FnOnce(&[PathBuf])) -> Vec<u64> {
    let directory = TempDir::new().unwrap();
    let mut store = open(directory.path(), 8000);
    append(&mut store, 0..40);
    store.take_unsynced();
    drop(store);
    damage(&segments(directory.path()));
    let mut store = open(directory.path(), 8000);
    append(&mut store, [40]);
    let mut found = read_all(&mut store);
    assert!(found.iter().all(|outgoing| *outgoing == export(outgoing.number)));
    assert_eq!(found.pop().unwrap().number, 40);
    assert_eq!(found.len() as u64 + store.take_lost(), 40);
    numbers(&found)
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn damage_costs_only_the_records_that_it_touches() {
    const RECORD: usize = 70;
    let without =
        |lost: std::ops::Range<u64>| (0..40).filter(|each| !lost.contains(each)).collect::<Vec<_>>();
    for (segment, first, count) in [(0, 0, 15), (1, 15, 15), (2, 30, 10)] {
        for at in (0..RECORD + 1).chain((count - 1) * RECORD..count * RECORD) {
            let hit = first + (at / RECORD) as u64;
            assert_eq!(
                survivors(|paths| edit(&paths[segment], |bytes| bytes[at] ^= 0x10)),
                without(hit..hit + 1)
            );
        }
        let (end, changed) = (first + count as u64, |change: fn(&mut Vec<u8>)| {
            survivors(|paths| edit(&paths[segment], change))
        });
        assert_eq!(changed(|bytes| bytes[100..300].fill(0)), without(first + 1..first + 5));
        assert_eq!(changed(|bytes| drop(bytes.drain(100..150))), without(first + 1..first + 3));
        assert_eq!(changed(|bytes| drop(bytes.splice(..0, *b"\xef\xbb\xbf"))), without(0..0));
        assert_eq!(changed(|bytes| bytes.truncate(150)), without(first + 2..end));
        assert_eq!(changed(Vec::clear), without(first..end));
        assert_eq!(survivors(|paths| fs::remove_file(&paths[segment]).unwrap()), without(first..end));
    }
    assert_eq!(
        survivors(|paths| edit(&paths[0].with_file_name("position"), |bytes| bytes[0] ^= 8)),
        without(0..0)
    );
}

#[test]
fn a_write_that_a_crash_cut_short_is_reported() {
    let directory = TempDir::new().unwrap();
    append(&mut open(directory.path(), 8000), 0..3);
    edit(&segments(directory.path())[0], |bytes| bytes.truncate(bytes.len() - 1));
    let mut store = open(directory.path(), 8000);
    assert_eq!((numbers(&read_all(&mut store)), store.take_lost()), (vec![0, 1], 1));
}

#[test]
fn a_payload_that_looks_like_a_record_is_not_taken_for_one() {
    let (directory, mut forged) = (TempDir::new().unwrap(), Vec::new());
    record::write(&mut forged, 0, 0, &export(99));
    let mut store = open(directory.path(), 8000);
    store.append(&[Outgoing { bytes: forged.into(), ..export(0) }, export(1)]).unwrap();
    edit(&segments(directory.path())[0], |bytes| bytes[0] ^= 1);
    assert_eq!(numbers(&read_all(&mut store)), [1]);
}

#[test]
fn a_directory_that_is_in_use_or_of_a_newer_format_is_refused_and_left_alone() {
    let directory = TempDir::new().unwrap();
    let refusal =
        || Store::open(&links::Spool { directory: directory.path().into(), max_bytes: 8000 }).err().unwrap();
    let store = open(directory.path(), 8000);
    assert!(refusal().to_string().contains("in use by another server"));
    drop(store);
    let newer = directory.path().join("1-2.spool-2");
    fs::write(&newer, "").unwrap();
    assert!(refusal().to_string().contains("its format is version 2") && newer.exists());
}

/// The first of them was confirmed.
fn exports_of_the_fixture() -> [Outgoing; 4] {
    let with_headers = b"out.bNATS/1.0\r\nA: 1\r\n\r\n\x00\xff".as_slice();
    [
        export(0),
        export(1),
        Outgoing { bytes: with_headers.into(), headers_at: 5, payload_at: 23, ..export(300) },
        Outgoing {
            id: Some("bars:0:k:60000:0:52be11a0".into()),
            replayed_at_ms: Some(1_767_225_660_000),
            term: Some(TermNumber(2)),
            ..export(301)
        },
    ]
}

#[test]
fn version_1_of_the_format_is_read() {
    let directory = TempDir::new().unwrap();
    for entry in fs::read_dir("tests/fixtures/spool-1").unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), directory.path().join(entry.file_name())).unwrap();
    }
    let mut store = open(directory.path(), 8000);
    assert_eq!((&read_all(&mut store)[..], store.take_lost()), (&exports_of_the_fixture()[1..], 0));
}

fn queue(directory: &Path, run: u64) -> Queue {
    Queue::new(open(directory, 8000), String::new(), run, 100, &Arc::default())
}

#[test]
fn what_came_of_a_stream_keeps_its_place_but_is_left_to_the_stream_after_a_restart() {
    let directory = TempDir::new().unwrap();
    let of_stream = |number| Outgoing { origin: Some((0, 1)), ..export(number) };
    let of_term = Outgoing { term: Some(TermNumber(1)), ..export(4) };
    let made = [of_stream(0), export(1), of_stream(2), export(3), of_term, of_stream(5)];
    let mut first = queue(directory.path(), RUN);
    first.add(&made);
    assert_eq!(first.lend(), made);
    assert_eq!((first.settled(), first.freed().messages, first.unsaved()), (0, 3, 0));
    first.note_settled(3);
    assert_eq!((first.settled(), first.freed().messages), (3, 5));
    drop(first);

    let mut second = queue(directory.path(), RUN + 1);
    second.add(&[Outgoing { run: RUN + 1, ..of_stream(0) }]);
    let lent = second.lend();
    assert_eq!((numbers(&lent), lent[1].term), (vec![3, 4, 0], Some(TermNumber::PAST)));
    second.note_settled(2);
    assert_eq!(second.settled(), 0);
    second.note_settled(3);
    assert_eq!((second.settled(), second.store.waiting()), (1, 0));
}

#[test]
fn the_bound_drops_the_newest_but_nothing_of_catch_up_and_what_is_dropped_settles() {
    let directory = TempDir::new().unwrap();
    let mut queue = queue(directory.path(), RUN);
    let made = |number| Outgoing { replayed_at_ms: (number == 150).then_some(1), ..export(number) };
    queue.add(&(0..200).map(made).collect::<Vec<_>>());
    assert_eq!(numbers(&queue.lend()), (0..114).chain([150]).collect::<Vec<_>>());
    assert_eq!(queue.unsaved(), 1);
    queue.note_settled(115);
    assert_eq!((queue.lend().len(), queue.settled(), queue.freed().messages), (0, 200, 200));
}

#[test]
fn the_fuzzers_check_passes_on_seeded_changes_to_its_inputs() {
    let inputs = ["records", "bodies"].map(|name| fs::read(format!("fuzz/inputs/spool/{name}")).unwrap());
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut input = inputs[random.usize(..2)].clone();
        for _ in 0..random.u8(1..6) {
            let (at, byte) = (random.usize(..input.len()), [random.u8(..), 0xff][random.usize(..2)]);
            input.splice(at..at + random.usize(..2), vec![byte; random.usize(..10)]);
        }
        fuzz::check(&input);
    }
}
