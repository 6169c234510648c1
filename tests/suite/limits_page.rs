//! Writes `docs/limits.md` from the limits crate: each constant's comment, and its value.

use std::collections::HashMap;
use std::fs;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const INTRODUCTION: &str = "\
# Limits

<!-- Generated from limits/src. Regenerate with UPDATE_DOCS=1 cargo test. -->

A file that is past a limit does not load. A rule that passes one fails for that message, and other rules go on.
[The server's page](server.md#limits) says what a client is told, and [the promises](promises.md#limits) how limits are tested.

| Part | What is limited | Value |
|---|---|---|
";

/// The value of a literal, an earlier constant, or a product or shift of those.
fn evaluate(expression: &str, known: &HashMap<&str, u64>) -> Option<u64> {
    if let Some((left, right)) = expression.split_once(" << ") {
        return Some(evaluate(left, known)? << evaluate(right, known)?);
    }
    let factor = |word: &str| {
        known.get(word).copied().or_else(|| word.trim_end_matches(".0").replace('_', "").parse().ok())
    };
    expression.split(" * ").map(factor).product()
}

fn show(number: u64, comment: &str, name: &str) -> String {
    let is_size = name.ends_with("BYTES") || comment.starts_with("Bytes");
    let binary = [(30, "GiB"), (20, "MiB"), (10, "KiB")]
        .into_iter()
        .find(|(bits, _)| number.is_multiple_of(1 << bits));
    if let Some((bits, unit)) = binary.filter(|_| is_size) {
        return format!("{} {unit}", number >> bits);
    }
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",") + if name.ends_with("_MS") { " ms" } else { "" }
}

fn duration(expression: &str) -> Option<String> {
    let (unit, count) = expression.split_once("Duration::from_")?.1.strip_suffix(')')?.split_once('(')?;
    Some(format!("{count} {}", unit.replace("secs", "s").replace("millis", "ms")))
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    let read = |module: &str| fs::read_to_string(format!("{ROOT}/limits/src/{module}.rs")).unwrap();
    let source: String = read("lib")
        .lines()
        .filter_map(|line| line.strip_prefix("pub use ")?.strip_suffix("::*;"))
        .map(read)
        .collect();
    let (mut part, mut comment, mut known) = ("", Vec::new(), HashMap::new());
    for line in source.lines() {
        part = line.strip_prefix("//! ").unwrap_or(part);
        comment.extend(line.strip_prefix("/// "));
        let Some(constant) = line.strip_prefix("pub const ") else { continue };
        let (name, expression) = (constant.split(':').next().unwrap(), constant.split_once(" = "));
        let expression = expression.expect("a limit fits on one line").1.trim_end_matches(';');
        let (comment, number) = (std::mem::take(&mut comment).join(" "), evaluate(expression, &known));
        known.extend(number.map(|number| (name, number)));
        let value = number.map(|number| show(number, &comment, name)).or_else(|| duration(expression));
        page += &format!("| {part} | {comment} | {} |\n", value.unwrap_or(format!("`{expression}`")));
    }
    page
}

#[test]
fn the_committed_page_is_fresh() {
    let path = format!("{ROOT}/docs/limits.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, page()).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == page(), "{path} is stale: run UPDATE_DOCS=1 cargo test");
}
