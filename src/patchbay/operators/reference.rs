//! Writes `docs/patchbay-operators.md` from the table. The manual's tests run its examples.

use std::fmt::Write;

use super::{FAMILIES, Manual};
use crate::patchbay::Patchbay;
use crate::patchbay::vocabulary::{Entry, prelude};

const INTRODUCTION: &str = "\
# Patchbay operators

<!-- Generated from src/patchbay/operators. Regenerate with UPDATE_DOCS=1 cargo test. -->

Each example shows a rule, the rows given to `jackfield soundcheck --clock input`, and what the rule emits. A row `@MS`
moves the clock. [The patchbay language](patchbay.md) explains values, threads, state and timers.

A WINDOW is `N`, the last N samples, or `:ms N`, the samples at most N milliseconds old.
";

const PRELUDE_INTRODUCTION: &str = "
## The prelude

These functions are [written in patchbay](../src/patchbay/prelude.edn), and every file has them. Each gives nil until it has
enough samples, and in place of a result that is not finite. An input that is nil or not finite gives nil, and is no sample.
N and the other lengths must be known at load.
";

/// The table that an example may name, as a block for the manual's tests.
const SITES: &str = "\n\n```csv sites\nid,city\n7,Oslo\n8,Bergen\n```";

/// The library that an example may name.
const TOTAL: &str = r#"

```c total
#include "jackfield.h"

void total(const jf_runtime *jf, jf_context *cx) {
    jf_bytes payload = jf->payload(cx);
    double sum = jf->load_number(cx, 0) + jf->parse_number(cx, payload.data, payload.length);
    jf->store_number(cx, 0, sum);
    jf_bytes text = jf->format_number(cx, sum);
    jf->publish(cx, (const uint8_t *)"total", 5, text.data, text.length);
}
```"#;

fn names_library(example: &str) -> bool {
    example.contains("\"total.so\"")
}

fn names_table(example: &str) -> bool {
    example.contains("\"sites\"")
}

/// The example as a rule, after a `table` form if it names the table, or an `lvc` form if it reads the cache.
fn rule_file(example: &str) -> String {
    let rule = format!("(on \"in\" {example})");
    if names_table(example) {
        return format!("(table \"sites\" \"sites.csv\")\n{rule}");
    }
    if names_library(example) {
        return rule;
    }
    let cached = format!("(lvc \">\")\n{rule}");
    let patchbay = Patchbay::parse("example.edn", &cached).unwrap_or_else(|rejected| panic!("{rejected}"));
    if patchbay.rules.last_values.is_empty() { rule } else { cached }
}

fn write_entry(page: &mut String, usage: &str, text: &str, example: &str, [given, emits]: [&[&str]; 2]) {
    _ = write!(page, "\n### `{usage}`\n\n{text}");
    if names_table(example) {
        *page += SITES;
    }
    if names_library(example) {
        *page += TOTAL;
    }
    let row = |row: &&str| {
        let is_whole = row.starts_with('@') || row.starts_with(r#"{"subject""#);
        format!("{}{row}\n", if is_whole { "" } else { "in|" })
    };
    let rules = rule_file(example);
    let (input, output) = (given.iter().map(row).collect::<String>(), emits.join("\n"));
    _ = write!(page, "\n\n```edn\n{rules}\n```\n```input\n{input}```\n```output\n{output}\n```\n");
}

fn write_prelude(page: &mut String) {
    *page += PRELUDE_INTRODUCTION;
    for Entry { usage, text, example, given, emits, .. } in prelude() {
        write_entry(page, &usage, &text, example, [&given, &emits]);
    }
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for &(heading, operators) in FAMILIES {
        _ = write!(page, "\n## {heading}\n");
        for operator in operators {
            let Manual { text, example, given, emits } = *operator.manual();
            let mut text = text.to_owned();
            if !operator.aliases().is_empty() {
                _ = write!(text, " Also spelt `{}`.", operator.aliases().join("`, `"));
            }
            write_entry(&mut page, operator.usage(), &text, example, [given, emits]);
        }
    }
    write_prelude(&mut page);
    page
}

#[test]
fn the_committed_page_is_fresh() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/patchbay-operators.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page(),
        "{path} is stale: run UPDATE_DOCS=1 cargo test"
    );
}
