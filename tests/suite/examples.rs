//! The rule files in `examples/` give the same rows in every format and on every engine.

use crate::support::{ENGINES, run};

#[track_caller]
fn check(name: &str, rows: &str, expected: &str) {
    for file in ["edn", "json", "yml"].map(|extension| format!("examples/{name}.{extension}")) {
        for engine in ENGINES.into_iter().chain(["both"]) {
            let finished =
                run(&["soundcheck", &file, "--label", "--clock", "input", "--engine", engine], rows);
            assert_eq!((finished.status, &*finished.stderr), (Some(0), ""), "{file} on {engine}");
            assert_eq!(finished.emissions(), expected, "{file} on {engine}");
        }
    }
}

#[test]
fn market() {
    let expected = "\
price.ACME.stable|100.00
price.ACME.stable|100.10
price.BOLT.stable|18.50
price.ACME.trend|up
price.ACME.stable|97.00
price.ACME.trend|down
alerts.jump.ACME|97.00
price.ACME.stable|99.50
price.BOLT|18.75
price.BOLT.stable|18.75
price.ACME.bar.open|100
price.ACME.bar.high|100.12
price.ACME.bar.low|97
price.ACME.bar.close|99.5
price.BOLT.bar.open|18.5
price.BOLT.bar.high|18.75
price.BOLT.bar.low|18.5
price.BOLT.bar.close|18.75
";
    check("market", include_str!("../../examples/market.rows"), expected);
}

#[test]
fn sensors() {
    let expected = "\
store.north.celsius|-18.2
store.north.celsius.steady|-18
store.north.door|shut
store.north.volts|3.1
store.south.volts|2.8
store.north.celsius|85
store.north.door|open
store.north.door.settled|open
store.north.celsius|-17.9
store.north.celsius|-12.4
store.north.celsius.steady|-12
alerts.north|thawing
alerts.south|silent
store.north.celsius|-16
store.north.celsius.steady|-16
alerts.north|cold again
store.north.door|open
alerts.south|reporting again
alerts.north|silent
alerts.south|silent
fleet.volts.lowest|2.8
";
    check("sensors", include_str!("../../examples/sensors.rows"), expected);
}
