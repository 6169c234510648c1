//! What must hold of each parser, whatever bytes it is given. A check panics if it does not.
//!
//! `fuzz/run` searches for such bytes. The tests replay those in `fuzz/inputs`.

mod certificates;
mod documents;
mod formats;
mod records;
mod snapshots;
mod sources;
mod wire;

use crate::engine::Now;

pub type Check = fn(&[u8]);

const PARSERS: [(&str, Check); 26] = [
    ("wire", wire::protocol),
    ("leaf", wire::leaf),
    ("mqtt", wire::mqtt),
    ("websocket", wire::websocket),
    ("certificate", certificates::verify),
    ("edn-rules", |input| sources::rules("rules.edn", input)),
    ("json-rules", |input| sources::rules("rules.json", input)),
    ("yaml-rules", |input| sources::rules("rules.yml", input)),
    ("smeltr", sources::program),
    ("configuration", sources::configuration),
    ("table", sources::table),
    ("snapshot", snapshots::restore),
    ("spool", crate::bridge::check_spool),
    ("json-get", documents::json_get),
    ("msgpack", formats::msgpack),
    ("cbor", formats::cbor),
    ("protobuf", formats::protobuf),
    ("sbe", formats::sbe),
    ("proto-schema", formats::proto_schema),
    ("sbe-schema", formats::sbe_schema),
    ("json", records::json),
    ("kv", records::kv),
    ("cef", records::cef),
    ("csv", records::csv),
    ("grok", records::grok),
    ("time", records::time),
];

const START: Now = Now { steady_ms: 5, wall_ms: 1_700_000_000_000 };

pub fn find(parser: &str) -> Option<Check> {
    PARSERS.iter().find(|(name, _)| *name == parser).map(|&(_, check)| check)
}

fn after(ms: i64) -> Now {
    Now { steady_ms: START.steady_ms + ms, wall_ms: START.wall_ms + ms }
}

#[cfg(test)]
mod tests {
    use std::{fs, thread};

    use super::*;
    use jackfield_limits::COMMAND_STACK_BYTES;

    #[test]
    fn each_parser_passes_its_check_on_the_kept_inputs() {
        assert_eq!(fs::read_dir("fuzz/inputs").unwrap().count(), PARSERS.len());
        for (parser, _) in PARSERS {
            for entry in fs::read_dir(format!("fuzz/inputs/{parser}")).expect(parser) {
                let (path, check) = (entry.unwrap().path(), find(parser).unwrap());
                let thread = thread::Builder::new().name(path.display().to_string());
                let replay = move || check(&fs::read(path).unwrap());
                thread.stack_size(COMMAND_STACK_BYTES).spawn(replay).unwrap().join().unwrap();
            }
        }
    }
}
