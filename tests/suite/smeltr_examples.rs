//! Each Smeltr program in `examples/` gives these records, when run as its opening comment says.

use std::fs;
use std::path::Path;

use crate::support::{ENGINES, run};

#[track_caller]
fn check(name: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("examples/{name}.smeltr"));
    let program = fs::read_to_string(path).unwrap();
    let command = program.lines().find_map(|line| line.strip_prefix("//   jackfield ")).unwrap();
    for engine in ENGINES {
        let finished = run(&command.split(' ').chain(["--engine", engine]).collect::<Vec<_>>(), "");
        assert!(finished.status == Some(0) && finished.stderr.starts_with("records: "), "{finished:?}");
        assert_eq!(finished.stdout, expected.trim_start(), "on {engine}");
    }
}

#[test]
fn trades() {
    let expected = r#"
{"sym":"ACME","price":187.5,"size":200,"at":"2026-01-05T10:30:00.000000Z","sector":"industry","notional":37500.0,"venue":"XNYS"}
{"sym":"BOLT","price":18.75,"size":1000,"at":"2026-01-05T10:30:01.000000Z","sector":"industry","notional":18750.0}
{"sym":"ZINC","price":4.0,"size":500,"at":"2026-01-05T10:30:02.000000Z","sector":"other","notional":2000.0}
{"sym":"CORN","size":300,"at":"2026-01-05T10:30:03.000000Z","sector":"food","smeltr":{"exception":{"pipeline":"trades.smeltr","exceptions":[{"kind":"UnparsableField","message":"price is \"n/a\", which could not convert to f64"}]}}}
"#;
    check("trades", expected);
}

#[test]
fn batches() {
    let expected = r#"
{"sensor":"north.door","at":"2026-01-05T07:59:58.500000Z","celsius":-12.0,"alarm":"thawing"}
{"sensor":"north.back","at":"2026-01-05T07:59:59.750000Z","celsius":-18.3}
{"sensor":"south.back","at":"2026-01-05T08:01:02.000000Z","celsius":-20.0}
"#;
    check("batches", expected);
}

#[test]
fn weblogs() {
    let expected = r#"
{"at":"2026-01-05T08:14:07.000000Z","network":"198.51.100.0/24","method":"GET","path":"/shop/red kettle","status":200,"bytes":5120,"referrer":"news.example.org","browser":"Firefox"}
{"at":"2026-01-05T08:14:11.000000Z","network":"203.0.113.0/24","method":"POST","path":"/api/orders","status":503,"bytes":0,"browser":"curl"}
{"_raw":"worker 3 restarted","smeltr":{"exception":{"pipeline":"weblogs.smeltr","exceptions":[{"step":"code","kind":"Unparsable","message":"grok: no pattern matches, at \"worker 3 restarted\""}]}}}
"#;
    check("weblogs", expected);
}

#[test]
fn firewall() {
    let expected = r#"
{"action":"deny","proto":"tcp","src":{"ip":"203.0.113.9","port":51544,"zone":"outside"},"dst":{"ip":"10.20.0.4","port":502,"zone":"plant"},"flow":"1:O+1c65zZVH9s0rHTewGauv1I7cE=","rule":"no modbus from outside"}
{"action":"allow","proto":"tcp","src":{"ip":"10.1.0.7","port":40222,"zone":"office"},"dst":{"ip":"10.20.0.4","port":443,"zone":"plant"},"flow":"1:VQvfZpYMmPub1ABl9aeBQgonEO8="}
{"_raw":"action=deny proto=tcp src.ip=203.0.113.9 rule=\"cut sho","damaged":"Unparsable"}
"#;
    check("firewall", expected);
}
