//! Smeltr's types, and the two forms that their values take at run time.
//!
//! A *packed* value is one tagged [`Value`](jackfield_runtime_abi::Value). A packed object holds its
//! known fields that are not null, in the order of its type, and then its other keys. Only a variant,
//! which each of those other keys is, may be or contain unopened JSON text.
//!
//! Compiled code keeps an object in variables, one for each of its *leaves*, and exchanges them with
//! the library as an array. For each field in order come the field's own leaves if it is an object,
//! and otherwise its packed value. Last comes the *rest*: a packed object of the undeclared keys,
//! which never repeats a known field and is empty in a closed object. A null rest counts as empty,
//! and an object is null when all its leaves are.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// Of `null` itself, and of the items of `[]`. It meets every other type.
    Null,
    Bool,
    Int,
    Float,
    Str,
    Bytes,
    Datetime,
    Duration,
    Variant,
    Array(Arc<Type>),
    Object(Arc<ObjectType>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObjectType {
    /// In the order they are written out.
    pub fields: Vec<(String, Type)>,
    /// Whether it keeps keys that it does not name.
    pub is_open: bool,
}

impl Type {
    /// The types that have a name of their own in source.
    pub const NAMED: [(&str, Self); 8] = [
        ("bool", Self::Bool),
        ("i64", Self::Int),
        ("f64", Self::Float),
        ("str", Self::Str),
        ("bytes", Self::Bytes),
        ("datetime", Self::Datetime),
        ("duration", Self::Duration),
        ("variant", Self::Variant),
    ];

    pub fn array_of(item: Self) -> Self {
        Self::Array(Arc::new(item))
    }

    pub fn object(fields: Vec<(String, Self)>, is_open: bool) -> Self {
        Self::Object(Arc::new(ObjectType { fields, is_open }))
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Variant | Self::Array(_) | Self::Object(_))
    }

    pub fn leaf_count(&self) -> usize {
        if let Self::Object(object) = self { object.leaf_count() } else { 1 }
    }
}

impl ObjectType {
    pub fn field(&self, name: &str) -> Option<&Type> {
        self.fields.iter().find(|(held, _)| held == name).map(|(_, ty)| ty)
    }

    pub fn leaf_count(&self) -> usize {
        self.fields.iter().map(|(_, ty)| ty.leaf_count()).sum::<usize>() + 1
    }
}

/// As it is written in source.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Array(item) => write!(f, "array<{item}>"),
            Self::Object(object) => object.fmt(f),
            _ => f.write_str(Self::NAMED.iter().find(|(_, ty)| ty == self).map_or("null", |(name, _)| name)),
        }
    }
}

impl fmt::Display for ObjectType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_bare =
            |name: &str| name.chars().all(|each| each.is_ascii_alphanumeric() || "_$".contains(each));
        let fields = self.fields.iter().map(|(name, ty)| match is_bare(name) {
            true => format!("{name}: {ty}"),
            false => format!("{name:?}: {ty}"),
        });
        write!(
            f,
            "{{{}}}",
            fields.chain(self.is_open.then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
        )
    }
}
