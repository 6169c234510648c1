//! The words that can stand at the cursor. The editor filters them by what has been typed.

use std::collections::HashSet;

use lsp_types::{
    CompletionItem, CompletionItemKind as Kind, Documentation, MarkupContent, MarkupKind, TextEdit,
};

use super::cursor::{Context, Cursor, Open, describe};
use super::hover::{as_defined, patchbay_entry, smeltr_entry};
use super::positions::Lines;
use crate::diagnostics::BindingKind::{self, Constant, Extern, Field, Function, Local};
use crate::patchbay::vocabulary::{self as rules, Entry};
use crate::smeltr::vocabulary as programs;

pub fn completions(cursor: &Cursor<'_>) -> Vec<CompletionItem> {
    let mut items = match &cursor.context {
        Context::Prose => Vec::new(),
        Context::Data => [values(cursor), callables(cursor)].concat(),
        Context::Edn { open } => match open.last() {
            None => Vec::new(),
            Some(_) if cursor.is_call() && open.len() == 1 => of_rules(rules::forms(), Kind::KEYWORD),
            Some(_) if cursor.is_call() => callables(cursor),
            Some(list)
                if let Some((head, option)) = list.head().zip(list.items.last())
                    && let Some(values) = rules::option_values(head, option) =>
            {
                of_rules(values, Kind::ENUM_MEMBER)
            }
            Some(_) => {
                let keywords = of_rules(rules::keywords(owner_of_options(open)), Kind::PROPERTY);
                let unchecked = open
                    .iter()
                    .flat_map(|list| list.names())
                    .map(|name| item(name, Kind::VARIABLE, None, None));
                match () {
                    () if cursor.word().starts_with(':') => keywords,
                    () if cursor.is_step() => callables(cursor),
                    () => [values(cursor), unchecked.collect(), keywords].concat(),
                }
            }
        },
        Context::Smeltr { receiver: Some(receiver) } => {
            let fields = cursor
                .fields_of(receiver)
                .into_iter()
                .map(|(name, ty)| item(name, Kind::FIELD, Some(ty), None));
            [
                fields.collect(),
                own(cursor, &[Function, Extern]),
                of_programs(
                    programs::methods_of(&cursor.type_of(receiver).unwrap_or_default()),
                    Kind::METHOD,
                ),
            ]
            .concat()
        }
        Context::Smeltr { receiver: None } => [
            own(cursor, &[Local, Field, Function, Extern]),
            of_programs(programs::fields(), Kind::FIELD),
            of_programs(programs::methods(), Kind::FUNCTION),
            of_programs(programs::other_calls(), Kind::FUNCTION),
            programs::keywords().map(|word| item(word, Kind::KEYWORD, None, None)).collect(),
        ]
        .concat(),
    };
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.label.clone()));
    // Editors take `-`, `!` and `:` for the ends of words, so they are told what to replace.
    let typed = Lines::new(cursor.text).range(cursor.word.start..cursor.offset);
    for (position, item) in items.iter_mut().enumerate() {
        item.text_edit = Some(TextEdit::new(typed, item.label.clone()).into());
        item.sort_text = Some(format!("{position:06}"));
    }
    items
}

/// The head of the innermost list, or the option that an entry of an import stands under.
fn owner_of_options<'a>(open: &[Open<'a>]) -> &'a str {
    match open {
        [form, _, _] if let ["import", .., option, _] = form.items[..] => option,
        _ => open.last().and_then(Open::head).unwrap_or_default(),
    }
}

fn values(cursor: &Cursor<'_>) -> Vec<CompletionItem> {
    [own(cursor, &[Local, Constant]), of_rules(rules::symbols(), Kind::VARIABLE)].concat()
}

fn callables(cursor: &Cursor<'_>) -> Vec<CompletionItem> {
    [own(cursor, &[Function, Extern]), of_rules(rules::callables(), Kind::FUNCTION)].concat()
}

/// The user's names of the `wanted` kinds.
fn own(cursor: &Cursor<'_>, wanted: &[BindingKind]) -> Vec<CompletionItem> {
    let visible = cursor.visible().into_iter().filter(|binding| wanted.contains(&binding.kind));
    let items =
        visible.filter(|binding| binding.kind != Field || !binding.name.contains('.')).map(|binding| {
            let kind = match binding.kind {
                Constant => Kind::CONSTANT,
                Function | Extern => Kind::FUNCTION,
                Local => Kind::VARIABLE,
                Field => Kind::FIELD,
            };
            item(
                &binding.name,
                kind,
                cursor.typed(binding.typed_at).map(describe),
                as_defined(cursor, binding),
            )
        });
    items.collect()
}

fn of_rules(entries: Vec<Entry>, kind: Kind) -> Vec<CompletionItem> {
    entries
        .iter()
        .map(|entry| item(&entry.name, kind, Some(entry.usage.clone()), Some(patchbay_entry(entry))))
        .collect()
}

fn of_programs(entries: Vec<programs::Entry>, kind: Kind) -> Vec<CompletionItem> {
    entries
        .iter()
        .map(|entry| item(entry.name, kind, Some(entry.usage.clone()), Some(smeltr_entry(entry))))
        .collect()
}

fn item(label: &str, kind: Kind, detail: Option<String>, markdown: Option<String>) -> CompletionItem {
    let documentation = markdown
        .map(|value| Documentation::MarkupContent(MarkupContent { kind: MarkupKind::Markdown, value }));
    CompletionItem {
        label: label.to_owned(),
        kind: Some(kind),
        detail,
        documentation,
        ..CompletionItem::default()
    }
}
