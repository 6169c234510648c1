//! Puts new text in the place of a user's file.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Writes UTF-8, with a byte-order mark if the file had one. A write that fails leaves the old file whole.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path)?;
    let metadata = fs::metadata(&path)?;
    let (true, Some(folder)) = (metadata.is_file(), path.parent()) else {
        return Err(io::Error::other("it is not a regular file"));
    };
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mark = if encoding_rs::Encoding::for_bom(&fs::read(&path)?).is_some() { "\u{feff}" } else { "" };
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all([mark, text].concat().as_bytes())?;
    draft.as_file().set_permissions(metadata.permissions())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
