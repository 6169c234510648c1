//! The source keeps to the layers that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module may import only those that come before it.
const LAYERS: [&str; 23] = [
    "units",
    "child",
    "diagnostics",
    "schemas",
    "subject",
    "message",
    "program",
    "smeltr",
    "patchbay",
    "formatter",
    "lsp",
    "engine",
    "broker",
    "protocol",
    "clock",
    "handle",
    "settings",
    "snapshot",
    "reload",
    "bridge",
    "http",
    "server",
    "cli",
];

/// The running half takes a compiled program, and knows no language.
const LANGUAGES: [&str; 4] = ["smeltr", "patchbay", "formatter", "lsp"];

/// Each file under `path` that is not a test, by its module's path, without its comments and its own tests.
fn sources(path: &Path, found: &mut BTreeMap<String, String>) {
    let name = path.strip_prefix("src").unwrap().with_extension("").display().to_string();
    if name.ends_with("tests") {
    } else if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| sources(&entry.unwrap().path(), found));
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let text = fs::read_to_string(path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        found.insert(name.trim_end_matches("/mod").replace('/', "::"), code);
    }
}

/// For each module, the others that it names by `crate::` or `super::`, as far as their paths are spelt out.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let mut modules = BTreeMap::new();
    sources(Path::new("src"), &mut modules);
    let imported = |(module, code): (&String, &String)| {
        let parent = module.rsplit_once("::").map_or("", |(parent, _)| parent);
        let paths = code.split(|each: char| !(each.is_alphanumeric() || "_:".contains(each)));
        let absolute = paths.filter_map(|path| match path.split_once("::")? {
            ("crate", rest) => Some(rest.to_owned()),
            ("super", rest) => Some(format!("{parent}::{rest}")),
            _ => None,
        });
        let owner = |path: String| {
            modules.keys().rfind(|module| format!("{path}::").starts_with(&format!("{module}::")))
        };
        (module.clone(), absolute.filter_map(owner).cloned().collect())
    };
    modules.iter().map(imported).collect()
}

fn top(module: &str) -> &str {
    module.split("::").next().unwrap()
}

#[test]
fn dependencies_point_one_way() {
    let layer = |module: &str| LAYERS.iter().position(|&layer| layer == top(module));
    for (module, imported) in imports() {
        if ["lib", "main", "embed", "testing"].contains(&top(&module)) {
            continue;
        }
        let own = layer(&module).unwrap_or_else(|| panic!("give {module} a place in LAYERS"));
        let may_know_languages = top(&module) == "cli" || LANGUAGES.contains(&top(&module));
        for other in imported {
            let is_below = layer(&other).is_some_and(|theirs| theirs <= own);
            assert!(
                is_below && (may_know_languages || !LANGUAGES.contains(&top(&other))),
                "{module} imports {other}"
            );
        }
    }
}

#[test]
fn the_files_on_the_message_path_import_each_other_in_no_circle() {
    let mut left = imports();
    left.retain(|module, _| ["program", "engine", "broker", "protocol", "server"].contains(&top(module)));
    // A file may add methods to its parent's type.
    left.iter_mut().for_each(|(module, imported)| {
        imported.retain(|other| !format!("{module}::").starts_with(&format!("{other}::")))
    });
    assert!(left["broker::publishing"].contains("broker::delivery::drain"), "imports are no longer found");
    while let Some(leaf) =
        left.iter().find(|(_, imported)| imported.iter().all(|other| !left.contains_key(other)))
    {
        left.remove(&leaf.0.clone());
    }
    assert!(left.is_empty(), "there is a circle among {:?}", left.keys());
}
