//! What surrounds a place in an open file. It goes by the text, since a file that is being typed seldom parses.

use std::ops::Range;
use std::path::Path;

use super::analysis::Analysis;
use crate::diagnostics::{Binding, BindingKind, Span, Typed};
use crate::patchbay::read::tokens::{Kind, Token, tokens};
use crate::patchbay::read::{Format, binds_names, ends_word, starts_top_level_form};
use crate::smeltr::is_program_path;
use crate::smeltr::syntax::{ends_in_code, is_name_part};

pub struct Cursor<'a> {
    pub text: &'a str,
    /// None while the check has not finished, or if it failed.
    pub analysis: Option<&'a Analysis>,
    pub offset: usize,
    /// The word that it is in or at the end of, which may be empty.
    pub word: Range<usize>,
    pub context: Context<'a>,
}

pub enum Context<'a> {
    /// A comment, or a string that is not code.
    Prose,
    Edn {
        /// The lists and vectors that it is in, outermost first.
        open: Vec<Open<'a>>,
    },
    /// JSON or YAML, where any word can be an operator or a name.
    Data,
    Smeltr {
        /// If it follows a dot, the dotted names before that. They are empty after a call or a literal.
        receiver: Option<&'a str>,
    },
}

/// A bracket with the items that come before the cursor. An inner form counts as its opening bracket.
pub struct Open<'a> {
    pub is_list: bool,
    pub items: Vec<&'a str>,
    /// The items of the first vector among them.
    first_vector: Option<Vec<&'a str>>,
}

impl<'a> Open<'a> {
    pub fn head(&self) -> Option<&'a str> {
        self.items.first().copied().filter(|_| self.is_list)
    }

    /// The names that it binds, for a form that is too unfinished to be checked.
    pub fn names(&self) -> Vec<&'a str> {
        let vector = self.first_vector.iter().flatten().copied();
        match self.head() {
            Some("defn") => vector.collect(),
            Some(head) if binds_names(head) => vector.step_by(2).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether a string that came next would be Smeltr, and not an option's value, the subject or the input.
    fn awaits_program(&self) -> bool {
        let options = self.items.iter().filter(|item| item.starts_with(':')).count();
        let others = self.items.len().checked_sub(1 + 2 * options);
        matches!((self.head(), others), (Some("smeltr"), Some(0)) | (Some("smeltr!"), Some(1)))
    }
}

impl<'a> Cursor<'a> {
    pub fn new(path: &Path, text: &'a str, analysis: Option<&'a Analysis>, offset: usize) -> Self {
        let program = analysis.and_then(|analysis| {
            analysis
                .index
                .programs
                .iter()
                .find(|&&span| analysis.covers(span, offset))
                .map(|span| span.start as usize)
        });
        let (word, context) = match (program, Format::of_path(path, text)) {
            _ if is_program_path(path) => in_smeltr(text, 0, offset),
            (Some(start), _) => in_smeltr(text, start, offset),
            (None, Format::Edn) => in_edn(text, offset),
            (None, _) => {
                (word_at(text, offset, |each| !ends_word(each) && !matches!(each, ':' | '\'')), Context::Data)
            }
        };
        Self { text, analysis, offset, word, context }
    }

    pub fn word(&self) -> &'a str {
        &self.text[self.word.clone()]
    }

    /// Whether the word is, or is about to be, the name of what is called.
    pub fn is_call(&self) -> bool {
        match &self.context {
            Context::Edn { open } => open.last().is_some_and(|list| list.is_list && list.items.is_empty()),
            Context::Data => {
                self.text[..self.word.start].trim_end_matches(['"', '\'']).trim_end().ends_with('[')
            }
            _ => self.text[self.word.end..].starts_with('('),
        }
    }

    /// Whether the word is a step of a thread, which names an operator with no brackets around it.
    pub fn is_step(&self) -> bool {
        let is_in_thread = |list: &Open<'_>| list.head() == Some("->") && list.items.len() > 1;
        matches!(&self.context, Context::Edn { open } if open.last().is_some_and(is_in_thread))
    }

    /// The user's names that can be used here, innermost first.
    pub fn visible(&self) -> Vec<&'a Binding> {
        let Some(analysis) = self.analysis else { return Vec::new() };
        let is_in_program = matches!(self.context, Context::Smeltr { .. });
        let is_visible = |binding: &&Binding| {
            (binding.is_in_program == is_in_program || binding.kind == BindingKind::Extern)
                && (binding.scopes.is_empty()
                    || [binding.place]
                        .iter()
                        .chain(&binding.scopes)
                        .any(|&span| analysis.covers(span, self.offset)))
        };
        let mut visible: Vec<_> = analysis.index.bindings.iter().filter(is_visible).collect();
        visible.sort_by_key(|binding| {
            let size = binding.scopes.first().map_or(usize::MAX, |scope| scope.range().len());
            (!analysis.covers(binding.place, self.offset), binding.kind != BindingKind::Local, size)
        });
        visible
    }

    /// Where the user bound the word, if they did.
    pub fn binding(&self) -> Option<&'a Binding> {
        let is_function =
            |binding: &Binding| matches!(binding.kind, BindingKind::Function | BindingKind::Extern);
        let is_call = self.is_call() || self.is_step();
        let name = match self.context {
            Context::Prose => return None,
            Context::Smeltr { receiver: Some(receiver) } if !is_call && receiver != "$" => {
                format!("{receiver}.{}", self.word())
            }
            _ => self.word().to_owned(),
        };
        // A local of Smeltr's can hold a function. Nothing else that is not one can be called.
        let can_be_called = |binding: &Binding| {
            is_function(binding) || binding.is_in_program && binding.kind == BindingKind::Local
        };
        self.visible()
            .into_iter()
            .find(|binding| binding.name == name && (!is_call || can_be_called(binding)))
    }

    pub fn typed(&self, span: Span) -> Option<&'a Typed> {
        let types = &self.analysis?.index.types;
        Some(&types[types.binary_search_by_key(&span, |&(noted, _)| noted).ok()?].1)
    }

    /// Of what the dotted names `path` lead to.
    pub fn type_of(&self, path: &str) -> Option<String> {
        let binding = self.visible().into_iter().find(|binding| binding.name == path)?;
        self.typed(binding.typed_at).map(describe)
    }

    /// The name and type of each field of what the dotted names `path` lead to.
    pub fn fields_of(&self, path: &str) -> Vec<(&'a str, String)> {
        let is_record = path == "$";
        let prefix = if is_record { String::new() } else { format!("{}.", path.trim_start_matches("$.")) };
        let mut fields = Vec::new();
        let mut offer = |name: Option<&'a str>, ty| {
            fields.extend(name.filter(|name| !name.contains('.')).map(|name| (name, ty)))
        };
        for binding in
            self.visible().into_iter().filter(|binding| !is_record || binding.kind == BindingKind::Field)
        {
            let typed = self.typed(binding.typed_at);
            offer(binding.name.strip_prefix(&prefix), typed.map(describe).unwrap_or_default());
            if let Some(inner) = prefix.strip_prefix(&format!("{}.", binding.name)) {
                for (name, ty) in typed.iter().flat_map(|typed| &typed.fields) {
                    offer(name.strip_prefix(inner), ty.clone());
                }
            }
        }
        fields
    }
}

pub fn describe(typed: &Typed) -> String {
    typed.types.join(" | ")
}

fn word_at(text: &str, offset: usize, is_part: impl Fn(char) -> bool + Copy) -> Range<usize> {
    text[..offset].trim_end_matches(is_part).len()
        ..text.len() - text[offset..].trim_start_matches(is_part).len()
}

fn in_edn(text: &str, offset: usize) -> (Range<usize>, Context<'_>) {
    let (word, mut open, mut end) =
        (word_at(text, offset, |each| !ends_word(each)), Vec::<Open<'_>>::new(), 0);
    for Token { kind, text: written, range } in
        tokens(text).into_iter().take_while(|token| token.range.start < word.start)
    {
        let is_unclosed = range.end == text.len() && (written.len() == 1 || !written.ends_with('"'));
        if kind == Kind::Text && (offset < range.end || is_unclosed) {
            let is_program = open.last().is_some_and(Open::awaits_program);
            let start = range.start + if written.starts_with('#') { 2 } else { 1 };
            return if is_program {
                in_smeltr(text, start.min(offset), offset)
            } else {
                (word, Context::Prose)
            };
        }
        if starts_top_level_form(text, range.start) {
            open.clear();
        }
        if let Kind::Closer(_) = kind {
            if let Some((vector, list)) = open.pop().filter(|closed| !closed.is_list).zip(open.last_mut()) {
                list.first_vector.get_or_insert(vector.items);
            }
        } else if let Some(list) = open.last_mut() {
            list.items.push(written);
        }
        if let Kind::Opener(closer) = kind {
            open.push(Open { is_list: closer == ')', items: Vec::new(), first_vector: None });
        }
        end = range.end;
    }
    let is_in_comment = text[end..offset].rsplit(['\r', '\n']).next().is_some_and(|line| line.contains(';'));
    (word, if is_in_comment { Context::Prose } else { Context::Edn { open } })
}

/// The program begins at `start`, which is 0 unless it is in a string.
fn in_smeltr(text: &str, start: usize, offset: usize) -> (Range<usize>, Context<'_>) {
    let word = word_at(text, offset, is_name_part);
    let before = text.get(start..word.start).unwrap_or_default();
    if !ends_in_code(&if start == 0 { before.to_owned() } else { unescaped(before) }) {
        return (word, Context::Prose);
    }
    let receiver = before.strip_suffix('.').filter(|rest| !rest.ends_with("..")).map(|rest| {
        let rest = rest.trim_end();
        &rest[rest.trim_end_matches(|each| each == '.' || is_name_part(each)).len()..]
    });
    (word, Context::Smeltr { receiver })
}

/// The part of an EDN string that has been typed, with the escapes undone that decide where Smeltr's own strings end.
fn unescaped(written: &str) -> String {
    let parts = written.split(r"\\").map(|part| part.replace("\\\"", "\"").replace(r"\n", "\n"));
    parts.collect::<Vec<_>>().join("\\")
}
