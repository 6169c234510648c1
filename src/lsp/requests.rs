//! The answer to each request about an open file.

use std::path::Path;

use lsp_server::{ErrorCode, Request};
use lsp_types::request::{
    CodeActionRequest, Completion, Formatting, GotoDefinition, HoverRequest, Request as _,
};
use lsp_types::{
    CodeActionParams, CompletionList, CompletionOptions, Hover, HoverContents, MarkupContent, MarkupKind,
    OneOf, ServerCapabilities, TextDocumentPositionParams, TextDocumentSyncKind, TextDocumentSyncOptions,
    TextEdit,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use similar::DiffTag;

use super::analysis::Analysis;
use super::completion::completions;
use super::cursor::Cursor;
use super::hover::{definition, hover};
use super::positions::Lines;
use super::problems::Problems;
use crate::diagnostics::Sources;
use crate::formatter;

pub type Answer = Result<Value, (ErrorCode, String)>;

/// The requests whose answers are better for a finished check.
pub const NEED_ANALYSIS: [&str; 4] =
    [HoverRequest::METHOD, Completion::METHOD, GotoDefinition::METHOD, CodeActionRequest::METHOD];

pub fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..TextDocumentSyncOptions::default()
    };
    let trigger_characters = Some(["(", ".", ":"].map(String::from).into());
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        completion_provider: Some(CompletionOptions { trigger_characters, ..CompletionOptions::default() }),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        code_action_provider: Some(true.into()),
        document_formatting_provider: Some(OneOf::Left(true)),
        ..ServerCapabilities::default()
    }
}

fn parameters<P: DeserializeOwned>(request: &Request) -> Result<P, (ErrorCode, String)> {
    P::deserialize(&request.params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))
}

pub fn answer(request: &Request, path: &Path, text: &str, analysis: Option<&Analysis>) -> Answer {
    let lines = Lines::new(text);
    let cursor = || {
        let TextDocumentPositionParams { position, .. } = parameters(request)?;
        Ok(Cursor::new(path, text, analysis, lines.offset(position)))
    };
    Ok(match &*request.method {
        HoverRequest::METHOD => {
            let cursor = cursor()?;
            json!(hover(&cursor).map(|value| Hover {
                contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
                range: Some(lines.range(cursor.word.clone())),
            }))
        }
        Completion::METHOD => {
            json!(CompletionList { is_incomplete: analysis.is_none(), items: completions(&cursor()?) })
        }
        GotoDefinition::METHOD => json!(definition(&cursor()?)),
        CodeActionRequest::METHOD => {
            let CodeActionParams { text_document, range, .. } = parameters(request)?;
            json!(analysis.map(|analysis| Problems::new(analysis, text).actions(&text_document.uri, range)))
        }
        Formatting::METHOD => json!(formatting(path, text, &lines)),
        _ => Value::Null,
    })
}

/// Edits only the lines that change, so that the editor keeps its cursor and marks. A file with syntax errors has none.
fn formatting(path: &Path, text: &str, lines: &Lines<'_>) -> Option<Vec<TextEdit>> {
    let mut sources = Sources::default();
    let file = sources.add(path.display().to_string(), text);
    let formatted = formatter::format(&sources, file).ok()?;
    let difference = formatter::changes(text, &formatted);
    let (mut edits, mut start) = (Vec::new(), 0);
    for (tag, old, new) in difference.ops().iter().map(|change| change.as_tag_tuple()) {
        let end = start + difference.old_slices()[old].iter().map(|line| line.len()).sum::<usize>();
        if tag != DiffTag::Equal {
            edits.push(TextEdit::new(lines.range(start..end), difference.new_slices()[new].concat()));
        }
        start = end;
    }
    Some(edits)
}
