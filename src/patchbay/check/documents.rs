//! What `:format` and `:each` make of a rule's `payload` and `envelope`.

use std::sync::Arc;

use jackfield_formats::{Format, Lookup, ScalarKinds, Shape, Splitter};
use jackfield_runtime_abi::JsonPath;

use super::expression::Checker;
use super::rule::Options;
use super::trigger::check_each;
use crate::diagnostics::{Diagnostic, Span};
use crate::patchbay::kinds::Kinds;
use crate::patchbay::tree::{Bound, Expr, Form};

#[derive(Default)]
pub(super) struct Documents {
    /// That of the message.
    format: Option<Format>,
    each: Option<JsonPath>,
    /// What a schema says of each name.
    payload: Option<Shape>,
    envelope: Option<Shape>,
}

impl Documents {
    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }

    /// How the engine finds the rule's items, and the format of the payload that the rule is then given.
    pub fn finish<'e>(
        self,
        expressions: impl Iterator<Item = &'e Expr>,
    ) -> (Option<Arc<Splitter>>, Option<Format>) {
        let Some(path) = self.each else { return (None, self.format) };
        let splitter = Splitter::new(path, self.format).with_envelope_keys(envelope_keys(expressions));
        let format = splitter.item_format().cloned();
        (Some(Arc::new(splitter)), format)
    }
}

/// The first key of each path that is read of `envelope`, unless it is also used in another way.
fn envelope_keys<'e>(expressions: impl Iterator<Item = &'e Expr>) -> Option<Vec<String>> {
    let mut keys = Vec::new();
    expressions.for_each(|root| {
        root.walk(&mut |expr, ancestors| match (
            &expr.form,
            ancestors.last().map(|&(outer, at)| (&outer.form, at)),
        ) {
            // The next step has it as an argument.
            (Form::Bound(Bound::Envelope), Some((Form::Thread(stages), 0))) if stages.len() > 1 => {}
            (Form::Bound(Bound::Envelope), Some((Form::Call(call), 1))) if call.properties.is_pure() => {
                let path = call.properties.json_paths.first().and_then(|path| path.split('.').next());
                keys.push(path.filter(|key| !key.is_empty()).map(str::to_owned));
            }
            (Form::Bound(Bound::Envelope), _) => keys.push(None),
            _ => {}
        });
    });
    keys.sort_unstable();
    keys.dedup();
    keys.into_iter().collect()
}

impl Checker<'_> {
    pub(super) fn take_documents(&mut self, options: &Options<'_>) {
        let format = options.get(":format").and_then(|node| match node.as_text() {
            Some(name) => self.loader.format(name, node.span, self.problems),
            None if node.is_invalid() => None,
            None => {
                let problem = Diagnostic::error(node.span, "`:format` must be a string");
                problem.help("write \"msgpack\", \"cbor\", or the name of a `schema`").report(self.problems);
                None
            }
        });
        let (whole, node) = (format.as_ref().and_then(Format::shape), options.get(":each"));
        let each = node.and_then(|node| check_each(node, self.problems));
        let (payload, envelope) = match node.zip(each.as_ref()) {
            Some((node, path)) => {
                (whole.as_ref().and_then(|whole| self.items_of(whole, path, node.span)), whole)
            }
            None => (whole, None),
        };
        (self.documents, self.has_items) = (Documents { format, each, payload, envelope }, node.is_some());
    }

    fn items_of(&mut self, whole: &Shape, path: &JsonPath, span: Span) -> Option<Shape> {
        let items = self.shape_at(whole, &path.text(), span, "the rule never runs")?.items();
        if items.is_none() {
            let problem = Diagnostic::warning(span, "the schema has a scalar here, so the rule never runs");
            problem.help("write the path of an array, or remove `:each`").report(self.problems);
        }
        items
    }

    fn shape_at(&mut self, shape: &Shape, path: &str, span: Span, consequence: &str) -> Option<Shape> {
        let (key, others, is_array) = match shape.at(path) {
            Lookup::Found(shape) => return Some(shape),
            Lookup::Lacks { key, others, is_array } => (key, others, is_array),
        };
        let problem = Diagnostic::warning(span, format!("the schema has no `{key}` here, so {consequence}"));
        match crate::diagnostics::closest(&key, &others) {
            Some(_) => problem.suggest(&key, &others),
            None if is_array => problem
                .help(format!("an array comes before `{key}`: add a position such as `0`, or use `:each`")),
            None if others.is_empty() => {
                problem.help(format!("a scalar comes before `{key}`: end the path there"))
            }
            None => problem.suggest_or_list(&key, &others),
        }
        .report(self.problems);
        None
    }

    /// What a schema has at `path` in `document`, with a warning if that is nothing.
    pub(super) fn field(&mut self, path: &Expr, document: &Expr) -> Option<Shape> {
        let shape = match document.resolved().form {
            Form::Bound(Bound::Payload) => self.documents.payload.clone(),
            Form::Bound(Bound::Envelope) => self.documents.envelope.clone(),
            _ => None,
        };
        self.shape_at(&shape?, path.as_text()?, path.span, "this is always nil")
    }

    /// The same for a scalar.
    pub(super) fn scalar_field(&mut self, path: &Expr, document: &Expr) -> Option<Kinds> {
        let Some(scalars) = self.field(path, document)?.scalars() else {
            Diagnostic::warning(
                path.span,
                "the schema has an array or an object here, so this is always nil",
            )
            .help("go on to one of its fields, or take it whole with `json`")
            .report(self.problems);
            return None;
        };
        let kinds = [
            (ScalarKinds::NUMBER, Kinds::NUMBER),
            (ScalarKinds::LONG_INTEGER, Kinds::LONG_INTEGER),
            (ScalarKinds::TEXT, Kinds::TEXT),
            (ScalarKinds::BOOLEAN, Kinds::BOOLEAN),
        ];
        Some(
            kinds
                .into_iter()
                .filter(|&(scalar, _)| scalars.contains(scalar))
                .map(|(_, kinds)| kinds)
                .collect(),
        )
    }
}
