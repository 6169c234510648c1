//! `--perf-map`: tells Linux's `perf` the names of compiled rules.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;

use crate::engine::CompiledRules;

#[derive(clap::Args, Clone, Copy)]
pub struct PerfMap {
    /// Name the compiled rules for `perf`, in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
}

impl PerfMap {
    /// Adds to the file, since a profile may span a reload.
    pub fn add(self, rules: &CompiledRules) -> io::Result<()> {
        if !self.perf_map {
            return Ok(());
        }
        let line = |(name, code): (String, std::ops::Range<usize>)| {
            format!("{:x} {:x} {name}\n", code.start, code.len())
        };
        let lines: String = rules.symbols().map(line).collect();
        // `perf` looks nowhere else, and anyone could have left a link there.
        let (path, no_links) =
            (format!("/tmp/perf-{}.map", std::process::id()), OFlags::NOFOLLOW.bits() as i32);
        let file = File::options().append(true).create(true).mode(0o600).custom_flags(no_links).open(&path);
        let written = file.and_then(|mut file| file.write_all(lines.as_bytes()));
        written.map_err(|error| io::Error::other(format!("cannot write {path} for --perf-map: {error}")))
    }
}
