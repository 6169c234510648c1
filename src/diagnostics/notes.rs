//! What a check learns that an editor wants: the types of names, where they are bound, and which files are named.
//!
//! The checkers write to [`Notes`] as they go. Unless an editor asked for the check, that does nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jackfield_limits::{MAX_HOVER_TYPE_CHARS, MAX_HOVER_TYPES};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Clone, Debug, Default)]
pub struct Notes(Option<Arc<Mutex<Collected>>>);

#[derive(Debug, Default)]
struct Collected {
    types: BTreeMap<Span, Typed>,
    index: Index,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Index {
    /// In the order of their spans.
    pub types: Vec<(Span, Typed)>,
    pub bindings: Vec<Binding>,
    /// Each path as it is written, and the file that it names.
    pub links: Vec<(Span, PathBuf)>,
    /// The whole text of each Smeltr program.
    pub programs: Vec<Span>,
}

/// What is known of a name, or of the result of a call.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Typed {
    /// A function's body is checked at each call, so it can have several.
    pub types: Vec<String>,
    /// If it is an object, the dotted path and the type of each field.
    pub fields: Vec<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Binding {
    pub name: String,
    pub kind: BindingKind,
    pub is_in_program: bool,
    pub place: Span,
    /// The place whose type it has.
    pub typed_at: Span,
    /// Where it can be named. With none, that is everywhere.
    pub scopes: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BindingKind {
    Constant,
    Function,
    Extern,
    Local,
    Field,
}

impl Notes {
    pub fn collecting() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn are_wanted(&self) -> bool {
        self.0.is_some()
    }

    fn with(&self, write: impl FnOnce(&mut Collected)) {
        if let Some(collected) = &self.0 {
            write(&mut collected.lock());
        }
    }

    pub fn typed(&self, span: Span, ty: &dyn std::fmt::Display, fields: Vec<(String, String)>) {
        self.with(|collected| {
            let mut text = ty.to_string();
            if let Some((end, _)) = text.char_indices().nth(MAX_HOVER_TYPE_CHARS) {
                text.replace_range(end.., "…");
            }
            let typed = collected.types.entry(span).or_default();
            if typed.types.len() < MAX_HOVER_TYPES && !typed.types.contains(&text) {
                typed.types.push(text);
                typed.fields = fields;
            }
        });
    }

    pub fn bound(&self, binding: Binding) {
        self.with(|collected| collected.index.bindings.push(binding));
    }

    pub fn link(&self, span: Span, path: &Path) {
        self.with(|collected| collected.index.links.push((span, path.to_owned())));
    }

    pub fn program(&self, span: Span) {
        self.with(|collected| collected.index.programs.push(span));
    }

    /// All that was noted, at the places that `relocate` gives. What has no such place is left out.
    pub fn take(&self, relocate: impl Fn(Span) -> Option<Span>) -> Index {
        let mut taken = Collected::default();
        self.with(|collected| taken = std::mem::take(collected));
        let Collected { types, index: Index { bindings, links, programs, .. } } = taken;
        let binding = |binding: Binding| {
            Some(Binding {
                place: relocate(binding.place)?,
                typed_at: relocate(binding.typed_at)?,
                scopes: binding.scopes.iter().copied().map(&relocate).collect::<Option<_>>()?,
                ..binding
            })
        };
        let mut types: Vec<_> =
            types.into_iter().filter_map(|(span, typed)| Some((relocate(span)?, typed))).collect();
        types.sort_by_key(|&(span, _)| span);
        Index {
            types,
            bindings: bindings.into_iter().filter_map(binding).collect(),
            links: links.into_iter().filter_map(|(span, path)| Some((relocate(span)?, path))).collect(),
            programs: programs.into_iter().filter_map(&relocate).collect(),
        }
    }
}
