//! The tables that a program may name, read whole into memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jackfield_limits::TABLE_BYTES;
use sha2::{Digest, Sha256};

use super::maxmind::Database;
use super::sheet::Csv;
use crate::parse::call::PlanError;

/// Opens the metadata, which lies in the last [`METADATA_BYTES`] of a MaxMind database.
const METADATA_MARKER: &[u8] = b"\xab\xcd\xefMaxMind.com";
const METADATA_BYTES: usize = 128 << 10;

/// Plans share what they need of it, and outlive it.
#[derive(Clone, Default)]
pub struct Tables {
    by_name: BTreeMap<String, Arc<Table>>,
    /// Each file that was read, with the SHA-256 of its bytes.
    pub digests: Vec<(PathBuf, [u8; 32])>,
    /// Contents to use in place of the files of these names.
    pub supplied: BTreeMap<PathBuf, Vec<u8>>,
}

pub(super) enum Table {
    Csv(Csv),
    MaxMind(Arc<Database>),
}

impl Tables {
    /// Reads a CSV file or a MaxMind database. The error does not repeat the path.
    pub fn load(&mut self, name: &str, path: &Path) -> Result<(), String> {
        if self.by_name.contains_key(name) {
            return Err(format!("there is a table named `{name}` already"));
        }
        let bytes = self.supplied.get(path).cloned().map_or_else(|| read(path), Ok)?;
        self.digests.push((path.to_owned(), Sha256::digest(&bytes).into()));
        let tail = &bytes[bytes.len().saturating_sub(METADATA_BYTES)..];
        let is_maxmind = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mmdb"))
            || memchr::memmem::find(tail, METADATA_MARKER).is_some();
        let table = if is_maxmind {
            let database = Database::from_source(bytes);
            Table::MaxMind(Arc::new(database.map_err(|error| format!("not a MaxMind database: {error}"))?))
        } else {
            Table::Csv(Csv::new(&bytes)?)
        };
        self.by_name.insert(name.to_owned(), Arc::new(table));
        Ok(())
    }

    /// `place` is where the name is written.
    pub(super) fn find(&self, name: &str, place: u32) -> Result<&Table, PlanError> {
        self.by_name.get(name).map(Arc::as_ref).ok_or_else(|| {
            let error = PlanError::new(place, format!("there is no table named `{name}`"));
            let help = format!("load it with `--table {name}=FILE`, or `(table {name:?} FILE)` among rules");
            error.help(help).suggest(name, self.by_name.keys())
        })
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    // A pipe states no size, so the read is bounded too.
    if file.metadata().map_or(0, |metadata| metadata.len()) <= TABLE_BYTES {
        file.take(TABLE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        if bytes.len() as u64 <= TABLE_BYTES {
            return Ok(bytes);
        }
    }
    Err(format!("the file is larger than the limit of {} MiB", TABLE_BYTES >> 20))
}
