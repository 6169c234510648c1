//! Tells an editor the types that names and calls turn out to have.

use jackfield_limits::MAX_OFFERED_FIELDS;
use jackfield_smeltr_library::types::Type;

use super::Compiler;
use super::model::value::Val;
use crate::diagnostics::Span;
use crate::smeltr::syntax::Expr;

impl Compiler<'_> {
    pub fn note_type(&self, span: Option<Span>, value: &Val<'_>) {
        let Some(span) = span.filter(|_| self.notes.are_wanted()) else { return };
        let (ty, mut fields) = (value.ty(), Vec::new());
        if ty != Type::Null {
            list_fields(&ty, "", &mut fields);
            self.notes.typed(span, &ty, fields);
        }
    }

    /// Notes what `target` holds now that it has been written.
    pub fn note_target(&self, target: &Expr) {
        if self.notes.are_wanted()
            && let Some(field) = self.path(target).and_then(|path| self.binding(&path))
        {
            self.note_type(target.name_span(), &field.value);
        }
    }
}

fn list_fields(ty: &Type, prefix: &str, fields: &mut Vec<(String, String)>) {
    let Type::Object(object) = ty else { return };
    for (name, ty) in &object.fields {
        if fields.len() < MAX_OFFERED_FIELDS {
            fields.push((format!("{prefix}{name}"), ty.to_string()));
            list_fields(ty, &format!("{prefix}{name}."), fields);
        }
    }
}
