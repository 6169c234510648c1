//! Types as they are written in declarations and after `as`.

use super::{Parsed, Parser};
use crate::diagnostics::Diagnostic;
use crate::smeltr::syntax::{Type, TypeKind};

const NAMED: [(&str, TypeKind); 8] = [
    ("bool", TypeKind::Bool),
    ("i64", TypeKind::I64),
    ("f64", TypeKind::F64),
    ("str", TypeKind::Str),
    ("bytes", TypeKind::Bytes),
    ("datetime", TypeKind::Datetime),
    ("duration", TypeKind::Duration),
    ("variant", TypeKind::Variant),
];

pub fn type_names() -> impl Iterator<Item = &'static str> {
    NAMED.into_iter().map(|(name, _)| name).chain(["array", "Map"])
}

impl Parser<'_, '_> {
    /// The type after a colon, if there is a colon.
    pub(super) fn annotation(&mut self) -> Parsed<Option<Type>> {
        self.eat(":").then(|| self.ty()).transpose()
    }

    /// The type of state or of a parameter.
    pub(super) fn type_or_map(&mut self) -> Parsed<Type> {
        const USAGE: &str = "write the types of the keys and the values, as in `Map<str, f64>`";
        let start = self.peek().span;
        if !self.eat("Map") {
            return self.ty();
        }
        let opener = self.expect("<", USAGE)?;
        let mut key = self.nested(Self::ty)?;
        if !matches!(
            key.kind,
            TypeKind::I64 | TypeKind::F64 | TypeKind::Str | TypeKind::Datetime | TypeKind::Invalid
        ) {
            let problem = Diagnostic::error(key.span, "this cannot be the key of a map");
            self.report(problem.help("use `i64`, `f64`, `str` or `datetime`"));
            key.kind = TypeKind::Invalid;
        }
        self.expect(",", USAGE)?;
        let value = self.nested(Self::ty)?;
        self.close(opener, ">", "`>`")?;
        Ok(Type { kind: TypeKind::Map { key: key.into(), value: value.into() }, span: self.since(start) })
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let start = self.peek().span;
        let kind = if self.is("{") {
            self.object_type()?
        } else if self.is("Map") {
            let span = self.type_or_map()?.span;
            let problem =
                Diagnostic::error(span, "a map can only be the whole type of state or of a parameter");
            self.report(problem.help("declare it at the top level, as in `state totals: Map<str, f64>;`"));
            TypeKind::Invalid
        } else if self.eat("array") {
            let opener = self.expect("<", "give the type of the elements, as in `array<str>`")?;
            let element = self.nested(Self::ty)?;
            self.close(opener, ">", "`>`")?;
            TypeKind::Array(Box::new(element))
        } else if self.peek().is_word() {
            self.named_type()
        } else {
            return Err(
                self.unexpected("a type", "write one such as `str`; an arrow returns an object as `({...})`")
            );
        };
        let span = self.since(start);
        if self.is("[") && self.ahead(1).text == "]" {
            let (whole, fix) = (span.to(self.ahead(1).span), format!("array<{}>", self.source(span)));
            let problem = Diagnostic::error(whole, "this is not how an array type is written");
            return Err(self.report(problem.help(format!("write `{fix}`")).replace(whole, fix)));
        }
        Ok(Type { kind, span })
    }

    fn named_type(&mut self) -> TypeKind {
        let name = self.take_name();
        if let Some((_, kind)) = NAMED.into_iter().find(|(known, _)| *known == name.text) {
            return kind;
        }
        let problem = Diagnostic::error(name.span, format!("`{}` is not a type", name.text));
        let write = |meant| problem.clone().help(format!("write `{meant}`")).respell(&name.text, meant);
        self.report(match name.text.to_lowercase().as_str() {
            "string" | "text" => write("str"),
            "number" => problem.help("write `i64` or `f64`"),
            "int" | "integer" | "long" | "i32" | "u32" | "u64" => write("i64"),
            "float" | "double" | "f32" => write("f64"),
            "any" | "unknown" => write("variant"),
            "object" => problem.help("write `{...}`, or name its fields as in `{ip: str}`"),
            "array" => problem.help("write `array<T>`"),
            "map" => problem.help("write `Map<K, V>`"),
            _ => problem.suggest_or_list(&name.text, &NAMED.map(|(known, _)| known)),
        });
        TypeKind::Invalid
    }

    fn object_type(&mut self) -> Parsed<TypeKind> {
        let mut open = false;
        let fields = self.list("}", |parser| {
            if open {
                return Err(parser.unexpected("`}`", "put `...` after the last field"));
            }
            open = parser.eat("...");
            if open {
                return Ok(None);
            }
            let key = parser.key()?;
            parser.expect(":", "write `name: type`, and quote a name that holds a dot or a dash")?;
            Ok(Some((key, parser.ty()?)))
        })?;
        let fields: Vec<_> = fields.into_iter().flatten().collect();
        self.refuse_repeats(fields.iter().map(|(key, _)| key));
        Ok(TypeKind::Object { fields, open })
    }
}
