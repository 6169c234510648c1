//! Fuzzes the parser that `PARSER` names. The checks are in `src/fuzz`, where the tests replay them.

#![no_main]

use std::sync::LazyLock;

static CHECK: LazyLock<jackfield::fuzz::Check> = LazyLock::new(|| {
    jackfield::fuzz::find(&std::env::var("PARSER").unwrap_or_default()).expect("PARSER names a parser")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHECK(input));
