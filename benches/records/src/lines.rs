//! Made-up input.

use fastrand::Rng;

fn one_of<'w>(random: &mut Rng, words: &[&'w str]) -> &'w str {
    words[random.usize(..words.len())]
}

pub fn reading(random: &mut Rng) -> String {
    format!(
        r#"{{"device":"probe-{}","sequence":{},"celsius":{}.{},"humidity":{},"battery":{},"firmware":"4.{}.1","place":{{"site":"{}","floor":{}}},"flags":["calibrated","{}"]}}"#,
        random.u16(..5000),
        random.u32(..),
        random.i8(-10..85),
        random.u8(1..10),
        random.u8(..100),
        random.u8(..=100),
        random.u8(..20),
        one_of(random, &["harbour", "mill", "cold-store"]),
        random.u8(..9),
        one_of(random, &["indoor", "outdoor"]),
    )
}

pub fn syslog(random: &mut Rng) -> String {
    format!(
        "2030-01-15T08:{:02}:{:02}Z node{} {}[{}]: {} finished job {} for tenant {} after {} attempts",
        random.u8(..60),
        random.u8(..60),
        random.u8(..40),
        one_of(random, &["scheduler", "mailer", "indexer"]),
        random.u16(1..),
        one_of(random, &["INFO", "INFO", "WARN", "ERROR"]),
        random.u32(..),
        random.u16(..),
        random.u8(1..5),
    )
}

pub fn logfmt(random: &mut Rng) -> String {
    format!(
        r#"method={} route=/orders/{} status={} micros={} region={} trace={:016x} note="served from {}""#,
        one_of(random, &["GET", "PUT"]),
        random.u32(..),
        one_of(random, &["200", "200", "404", "503"]),
        random.u32(..90_000),
        one_of(random, &["north", "south"]),
        random.u64(..),
        one_of(random, &["cache", "disk"]),
    )
}
