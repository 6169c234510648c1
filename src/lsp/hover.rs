//! What the word at the cursor is: its type, its entry in the reference, and where it is defined.

use std::fmt::Write;

use lsp_types::{Location, Range};

use super::cursor::{Context, Cursor, describe};
use super::positions::{Lines, uri_of};
use crate::diagnostics::{Binding, BindingKind, Span};
use crate::{patchbay, smeltr};

/// In Markdown.
pub fn hover(cursor: &Cursor<'_>) -> Option<String> {
    let (word, binding) = (cursor.word(), cursor.binding());
    if word.is_empty() || matches!(cursor.context, Context::Prose) {
        return None;
    }
    let entry = binding.map_or_else(|| built_in(cursor), |binding| as_defined(cursor, binding));
    let is_call = cursor.is_call() || cursor.is_step();
    let ty = type_of(cursor, binding).filter(|_| entry.is_some() || binding.is_some() || !is_literal(word));
    let ty = ty.map(|ty| if is_call { format!("Gives `{ty}` here.") } else { format!("`{word}`: `{ty}`") });
    let parts: Vec<_> = ty.into_iter().chain(entry).collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

fn is_literal(word: &str) -> bool {
    word.parse::<f64>().is_ok() || matches!(word, "nil" | "true" | "false")
}

fn type_of(cursor: &Cursor<'_>, binding: Option<&Binding>) -> Option<String> {
    let Span { file, start, end } = Span::new(cursor.analysis?.own, cursor.word.clone());
    // In JSON a name's span takes in its quotes.
    let quoted = || Span { file, start: start.saturating_sub(1), end: end + 1 };
    let noted = cursor.typed(Span { file, start, end });
    let noted = noted.or_else(|| cursor.typed(quoted()).filter(|_| matches!(cursor.context, Context::Data)));
    noted.or_else(|| cursor.typed(binding?.typed_at)).map(describe).or_else(|| {
        let Context::Smeltr { receiver } = cursor.context else { return None };
        cursor.fields_of(receiver?).into_iter().find(|(name, _)| *name == cursor.word()).map(|(_, ty)| ty)
    })
}

fn built_in(cursor: &Cursor<'_>) -> Option<String> {
    use patchbay::vocabulary::{callables, forms, keywords, symbols};
    let word = cursor.word();
    let entries = match &cursor.context {
        Context::Prose => return None,
        Context::Smeltr { receiver } => {
            use smeltr::vocabulary::{fields, methods, other_calls};
            let name = if *receiver == Some("Object") { &format!("Object.{word}") } else { word };
            let mut entries = if cursor.is_call() { methods() } else { fields() };
            entries.extend(other_calls().into_iter().filter(|_| cursor.is_call()));
            return entries.iter().find(|entry| entry.name == name).map(smeltr_entry);
        }
        Context::Data => [symbols(), callables(), forms()].concat(),
        Context::Edn { open } if cursor.is_call() && open.len() == 1 => forms(),
        Context::Edn { .. } if cursor.is_call() || cursor.is_step() => callables(),
        Context::Edn { open } => [symbols(), keywords(open.last()?.head().unwrap_or_default())].concat(),
    };
    entries.iter().find(|entry| entry.name == word).map(patchbay_entry)
}

pub fn patchbay_entry(entry: &patchbay::vocabulary::Entry) -> String {
    let patchbay::vocabulary::Entry { usage, text, example, given, emits, .. } = entry;
    let mut page = format!("```clojure\n{usage}\n```\n{}", without_links(text));
    if !example.is_empty() {
        _ = write!(
            page,
            "\n\n```clojure\n{example}\n; given: {}\n; emits: {}\n```",
            given.join("  "),
            emits.join("  ")
        );
    }
    page
}

pub fn smeltr_entry(entry: &smeltr::vocabulary::Entry) -> String {
    format!("```smeltr\n{}\n```\n{}", entry.usage, without_links(&entry.text))
}

/// A link from one page of the manual to another leads nowhere from an editor, so only its words are kept.
fn without_links(text: &str) -> String {
    let link = text
        .split_once("](")
        .and_then(|(before, after)| Some((before.rsplit_once('[')?, after.split_once(')')?)));
    match link {
        Some(((before, words), (target, after))) if target.contains(".md") || target.starts_with('#') => {
            format!("{before}{words}{}", without_links(after))
        }
        _ => text.to_owned(),
    }
}

/// The first line of a definition, with the comment above it.
pub fn as_defined(cursor: &Cursor<'_>, binding: &Binding) -> Option<String> {
    if matches!(binding.kind, BindingKind::Local | BindingKind::Field) {
        return None;
    }
    let text = &cursor.analysis?.file(binding.place.file)?.text;
    let start = text.get(..binding.place.start as usize)?.rfind('\n').map_or(0, |newline| newline + 1);
    let line: String = text[start..].lines().next()?.trim().trim_end_matches('{').chars().take(200).collect();
    let above = text[..start].lines().rev().map(str::trim);
    let comment = above.take_while(|line| line.starts_with([';', '#']) || line.starts_with("//"));
    let mut comment: Vec<_> = comment.map(|line| line.trim_start_matches([';', '#', '/']).trim()).collect();
    comment.reverse();
    let language = if binding.is_in_program { "smeltr" } else { "clojure" };
    Some(format!("```{language}\n{}\n```\n{}", line.trim_end(), comment.join("\n")))
}

/// Where the word at the cursor is bound, or the file that the path there names.
pub fn definition(cursor: &Cursor<'_>) -> Option<Location> {
    let analysis = cursor.analysis?;
    if let Some(Binding { place, .. }) = cursor.binding() {
        let file = analysis.file(place.file)?;
        return Some(Location::new(uri_of(&file.path)?, Lines::new(&file.text).range(place.range())));
    }
    let (_, path) = analysis.index.links.iter().find(|(span, _)| analysis.covers(*span, cursor.offset))?;
    Some(Location::new(uri_of(path)?, Range::default()))
}
