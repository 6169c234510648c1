//! `--perf-map`: tells Linux's `perf` the names of compiled rules.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;
use tracing::warn;

use crate::engine::CompiledRules;

#[derive(clap::Args, Clone, Copy)]
pub struct PerfMap {
    /// Name the compiled rules for `perf`, in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
}

impl PerfMap {
    /// Adds to the file, since a profile may span a reload.
    pub fn add(self, rules: &mut CompiledRules) -> io::Result<()> {
        if !self.perf_map {
            return Ok(());
        }
        rules
            .name_later_code_by(|name, code| append([(name, code)]).unwrap_or_else(|error| warn!("{error}")));
        append(rules.symbols())
    }
}

fn append(symbols: impl IntoIterator<Item = (String, Range<usize>)>) -> io::Result<()> {
    let line = |(name, code): (String, Range<usize>)| format!("{:x} {:x} {name}\n", code.start, code.len());
    let lines: String = symbols.into_iter().map(line).collect();
    // `perf` looks nowhere else, and anyone could have left a link there.
    let (path, no_links) = (format!("/tmp/perf-{}.map", std::process::id()), OFlags::NOFOLLOW.bits() as i32);
    let file = File::options().append(true).create(true).mode(0o600).custom_flags(no_links).open(&path);
    let written = file.and_then(|mut file| file.write_all(lines.as_bytes()));
    written.map_err(|error| io::Error::other(format!("cannot write {path} for --perf-map: {error}")))
}
