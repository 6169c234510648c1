//! Finds the files that seem to use an open one. A library or a program makes sense only with its user's tables,
//! constants and options.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use jackfield_limits::{MAX_SEARCHED_FILE_BYTES, MAX_SEARCHED_FILES, MAX_SEARCHED_FOLDERS, MAX_TRIED_USERS};

use crate::diagnostics::{read_text, real_path};
use crate::smeltr::is_program_path;

/// Each comes before the files that it uses. They are guesses from the text, which only a check can confirm.
pub fn likely_users(path: &Path, buffers: &HashMap<PathBuf, String>) -> Vec<PathBuf> {
    let saved: BTreeSet<_> =
        path.ancestors().skip(1).take(MAX_SEARCHED_FOLDERS).flat_map(sources_in).collect();
    let mut texts: Vec<_> = buffers.iter().map(|(path, text)| (path.clone(), text.clone())).collect();
    texts.sort();
    let unopened = saved.into_iter().filter(|path| !buffers.contains_key(path));
    texts.extend(unopened.filter_map(|path| read_text(&path).ok().map(|text| (path, text))));

    let (mut found, mut next) = (vec![path.to_owned()], 0);
    while let Some(used) = found.get(next).cloned() {
        for (user, text) in texts.iter().rev() {
            let can_use = is_program_path(&used) || !is_program_path(user);
            if can_use && found.len() <= MAX_TRIED_USERS && !found.contains(user) && names(text, &used) {
                found.push(user.clone());
            }
        }
        next += 1;
    }
    found.drain(1..).rev().collect()
}

fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let is_source = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_small = |file: fs::Metadata| file.is_file() && file.len() <= MAX_SEARCHED_FILE_BYTES;
        matches!(extension.to_str(), Some("edn" | "smeltr" | "json" | "yml" | "yaml"))
            && path.metadata().is_ok_and(is_small)
    };
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(is_source).take(MAX_SEARCHED_FILES).map(|path| real_path(&path)).collect()
}

fn names(text: &str, used: &Path) -> bool {
    let name = used.file_name().unwrap_or_default().to_string_lossy();
    text.contains(&*name) && ["include", "import", "file"].iter().any(|word| text.contains(word))
}
