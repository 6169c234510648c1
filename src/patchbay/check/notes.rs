//! Tells an editor where a rule file binds its names, and what types its expressions have.

use super::expression::Checker;
use crate::diagnostics::{Binding, BindingKind, Notes, Span};
use crate::patchbay::kinds::Kinds;
use crate::patchbay::read::binds_names;
use crate::patchbay::syntax::{Node, NodeKind};
use crate::patchbay::tree::Expr;

/// A call's type is noted at its operator.
fn typed_at(node: &Node) -> Span {
    if node.as_call().is_some() { node.children()[0].span } else { node.span }
}

impl Checker<'_> {
    pub(super) fn note_type(&self, node: &Node, expr: &Expr) {
        // A function that is checked apart from its uses has parameters of any type.
        if !self.is_in_definition || expr.kinds != Kinds::ANY {
            self.loader.sources.notes.typed(typed_at(node), &expr.kinds, Vec::new());
        }
    }
}

/// Notes each name that `node`, or anything in it, binds.
pub(super) fn bindings(node: &Node, notes: &Notes) {
    let bind = |name: &Node, kind, value: &Node, scope: Option<Span>| {
        let Some(text) = name.as_symbol() else { return };
        let (place, typed_at, scopes) = (name.span, typed_at(value), scope.into_iter().collect());
        notes.bound(Binding { name: text.to_owned(), kind, is_in_program: false, place, typed_at, scopes });
    };
    let after = |item: &Node| Some(Span { start: item.span.end, ..node.span });
    match node.as_call() {
        Some(("def", [name, value, ..])) => bind(name, BindingKind::Constant, value, None),
        Some(("extern", [name, ..])) => bind(name, BindingKind::Extern, name, None),
        Some(("defn", [name, parameters, ..])) => {
            bind(name, BindingKind::Function, name, None);
            parameters
                .children()
                .iter()
                .for_each(|name| bind(name, BindingKind::Local, name, after(parameters)));
        }
        Some((operator, [Node { kind: NodeKind::Vector(items), .. }, ..])) if binds_names(operator) => {
            items
                .chunks_exact(2)
                .for_each(|pair| bind(&pair[0], BindingKind::Local, &pair[1], after(&pair[1])));
        }
        _ => {}
    }
    node.children().iter().for_each(|child| bindings(child, notes));
}
