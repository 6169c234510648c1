//! The playground's recipes, read from the cookbook itself.

use std::collections::BTreeMap;

use axum::response::Response;
use serde::Serialize;

use super::{inspect, reply};
use crate::http::Failure;
use crate::http::caller::Caller;

const COOKBOOK: &str = include_str!("../../../docs/cookbook.md");

#[derive(Default, Serialize)]
struct Recipe {
    section: &'static str,
    title: String,
    /// The paragraph before it, in Markdown.
    about: String,
    language: &'static str,
    code: String,
    input: String,
    /// By the name of the file.
    tables: BTreeMap<String, String>,
}

pub async fn list(caller: Caller) -> Result<Response, Failure> {
    inspect(&caller, |_, _| ()).await?;
    reply(recipes(COOKBOOK))
}

/// Each `input` block ends a recipe, whose rules and tables are the blocks before it.
fn recipes(page: &'static str) -> Vec<Recipe> {
    let (mut all, mut next) = (Vec::new(), Recipe::default());
    let (mut section, mut heading, mut under_heading, mut lines) = ("", "", 0, page.lines());
    while let Some(line) = lines.next() {
        if let Some(title) = line.strip_prefix("## ") {
            section = title;
        } else if let Some(title) = line.strip_prefix("### ") {
            (heading, under_heading, next) = (title, 0, Recipe::default());
        } else if let Some(fence) = line.strip_prefix("```") {
            let text =
                lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect();
            match fence.split_once(' ').unwrap_or((fence, "")) {
                ("csv", name) => _ = next.tables.insert(format!("{name}.csv"), text),
                (language @ "edn", _) | (language @ ("json" | "yaml"), "rules") => {
                    (next.language, next.code) = (language, text)
                }
                ("input", _) => {
                    under_heading += 1;
                    let title = if under_heading > 1 {
                        format!("{heading} ({under_heading})")
                    } else {
                        heading.into()
                    };
                    all.push(Recipe { section, title, input: text, ..std::mem::take(&mut next) });
                }
                _ => {}
            }
        } else if !line.is_empty() && next.about.is_empty() {
            let rest = lines.clone().take_while(|line| !line.is_empty() && !line.starts_with("```"));
            next.about = [line].into_iter().chain(rest).collect::<Vec<_>>().join(" ");
        }
    }
    all
}
