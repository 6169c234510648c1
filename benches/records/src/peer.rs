//! A VRL program as a filter from lines to JSON lines, as `jackfield smeltr` is.

use std::io::{self, BufRead, BufReader, BufWriter, Write};

use vrl::compiler::runtime::{Runtime, Terminate};
use vrl::compiler::{TargetValue, TimeZone};
use vrl::value::{ObjectMap, Value};

/// Vector does not use the system's allocator either.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn run(source: &str, is_json: bool) -> io::Result<()> {
    let program = vrl::compiler::compile(source, &vrl::stdlib::all()).expect("the program is valid").program;
    let (mut runtime, zone) = (Runtime::default(), TimeZone::default());
    let mut out = BufWriter::with_capacity(256 << 10, io::stdout().lock());
    for line in BufReader::with_capacity(256 << 10, io::stdin().lock()).lines() {
        let value: Value = match line? {
            line if is_json => serde_json::from_str(&line)?,
            line => ObjectMap::from([("message".into(), line.into())]).into(),
        };
        let mut event = TargetValue { value, metadata: ObjectMap::new().into(), secrets: Default::default() };
        match runtime.resolve(&mut event, &program, &zone) {
            Err(Terminate::Abort(_)) => {}
            Err(error) => panic!("{error}"),
            Ok(_) => serde_json::to_writer(&mut out, &event.value).map(|()| out.write_all(b"\n"))??,
        }
        runtime.clear();
    }
    out.flush()
}
