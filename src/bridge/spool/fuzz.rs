//! Whatever a segment holds, its records are read in order, each sequence is read or counted as lost, and the spool
//! goes on working.

use std::fs;

use super::record;
use super::store::Store;
use crate::bridge::decide::Outgoing;
use crate::program::links::Spool;

/// That of the segment in `fuzz/inputs`.
const SALT: u32 = 0x5a17;

pub fn check(input: &[u8]) {
    read_back(input);
    // Otherwise no change to a body would get past its checksum.
    let sealed = input
        .split(|&byte| byte == b'|')
        .map(|body| [record::head_of(SALT, body).as_flattened(), body].concat());
    read_back(&sealed.collect::<Vec<_>>().concat());
}

fn read_back(segment: &[u8]) {
    let directory = std::env::temp_dir().join(format!("jackfield-fuzz-{:016x}", fastrand::u64(..)));
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join(format!("0-{SALT:x}.spool-1")), segment).unwrap();
    let mut store = Store::open(&Spool { directory: directory.clone(), max_bytes: u64::MAX }).unwrap();
    let newest = Outgoing { bytes: "newest".into(), ..Outgoing::default() };
    store.append(std::slice::from_ref(&newest)).unwrap();
    let records: Vec<_> = std::iter::from_fn(|| store.read().unwrap()).collect();
    fs::remove_dir_all(directory).unwrap();

    assert!(records.is_sorted_by(|(earlier, _), (later, _)| earlier < later));
    assert_eq!(records.len() as u64 + store.take_lost(), store.waiting());
    for (_, each) in &records {
        assert_eq!([&each.subject(), each.headers(), &each.payload()].concat(), each.bytes);
    }
    if store.waiting() <= record::SEQUENCE_END {
        assert_eq!(records.last().map(|(_, last)| last), Some(&newest));
    }
}
