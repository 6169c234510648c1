//! A parse's result type, laid out at load so that a key finds its leaf with one probe.

use std::ops::Range;
use std::sync::Arc;

use jackfield_runtime_abi::document::PlanId;

use super::keys::Key;
use crate::parse::call::{Call, PlanError};
use crate::time::TimeFormat;
use crate::types::{ObjectType, Type};

pub struct Shape {
    pub ty: ObjectType,
    pub root: Level,
    pub splits_dots: bool,
    pub id: PlanId,
}

/// One object of the type.
pub struct Level {
    fields: Vec<Field>,
    /// An open-addressed table of indexes into `fields`, at most an eighth full.
    slots: Vec<u32>,
    /// Its leaves and those of the objects in it. The last is its rest.
    pub leaves: Range<usize>,
    pub is_open: bool,
}

struct Field {
    name: String,
    ends: u64,
    target: Target,
}

/// Where the value of a declared key goes.
pub enum Target {
    Leaf(Leaf),
    Object { path: String, level: Level },
}

#[derive(Clone)]
pub struct Leaf {
    pub index: usize,
    pub ty: Type,
    pub format: Option<Arc<TimeFormat>>,
    /// Its name from the root, with dots.
    pub path: String,
}

impl Shape {
    /// For a format whose keys are known only from the text.
    pub fn of_declared(call: &mut Call<'_>, splits_dots: bool) -> Self {
        Self::new(call, call.declared, splits_dots, &Type::Datetime)
    }

    /// Applies the call's `formats`, each of which must name a field of the type `dated`.
    pub fn new(call: &mut Call<'_>, ty: &ObjectType, splits_dots: bool, dated: &Type) -> Self {
        let ty = with_nulls_as_variants(ty);
        let mut root = Level::new(&ty, "", 0);
        let mut leaves = Vec::new();
        root.collect_leaves(&mut leaves);
        leaves.retain(|leaf| leaf.ty == *dated);
        for (name, place, literal) in call.entries("formats", r#"{ts: "%d/%m/%Y"}"#) {
            if !leaves.iter().any(|leaf| leaf.path == *name) {
                let error = PlanError::new(*place, format!("`{name}` is not a declared `{dated}` field"));
                let error = error.help(format!("declare it at the target first, as `{name}: {dated}`"));
                call.errors.push(error.suggest(name, leaves.iter().map(|leaf| &leaf.path)));
            }
            match call.text(literal, "a format").map(TimeFormat::parse) {
                Some(Ok(format)) => {
                    let format = Arc::new(format);
                    let named = leaves.iter_mut().filter(|leaf| leaf.path == *name);
                    named.for_each(|leaf| leaf.format = Some(format.clone()));
                }
                Some(Err(problem)) => call.errors.push(PlanError::new(literal.place, problem)),
                None => {}
            }
        }
        Self { ty, root, splits_dots, id: PlanId::unique() }
    }
}

/// A field that has only ever been null has no type to convert to, so it takes what comes.
fn with_nulls_as_variants(object: &ObjectType) -> ObjectType {
    fn widen(ty: &Type) -> Type {
        match ty {
            Type::Null => Type::Variant,
            Type::Array(item) => Type::array_of(widen(item)),
            Type::Object(object) => Type::Object(Arc::new(with_nulls_as_variants(object))),
            other => other.clone(),
        }
    }
    let fields = object.fields.iter().map(|(name, ty)| (name.clone(), widen(ty)));
    ObjectType { fields: fields.collect(), is_open: object.is_open }
}

impl Level {
    const VACANT: u32 = u32::MAX;

    fn new(object: &ObjectType, prefix: &str, first_leaf: usize) -> Self {
        let mut slots = vec![Self::VACANT; (object.fields.len() * 8).next_power_of_two()];
        let mut fields = Vec::new();
        let mut index = first_leaf;
        for (name, ty) in &object.fields {
            let path = format!("{prefix}{name}");
            let target = match ty {
                Type::Object(inner) => {
                    Target::Object { level: Self::new(inner, &format!("{path}."), index), path }
                }
                _ => Target::Leaf(Leaf { index, ty: ty.clone(), format: None, path }),
            };
            index += ty.leaf_count();
            let Key { ends, hash, .. } = Key::new(name);
            let mut slot = hash as usize % slots.len();
            while slots[slot] != Self::VACANT {
                slot = (slot + 1) % slots.len();
            }
            slots[slot] = fields.len() as u32;
            fields.push(Field { name: name.clone(), ends, target });
        }
        Self { fields, slots, leaves: first_leaf..index + 1, is_open: object.is_open }
    }

    fn collect_leaves<'a>(&'a mut self, leaves: &mut Vec<&'a mut Leaf>) {
        for field in &mut self.fields {
            match &mut field.target {
                Target::Leaf(leaf) => leaves.push(leaf),
                Target::Object { level, .. } => level.collect_leaves(leaves),
            }
        }
    }

    #[inline]
    pub fn rest(&self) -> usize {
        self.leaves.end - 1
    }

    #[inline]
    pub fn find(&self, key: Key<'_>) -> Option<&Target> {
        self.target(self.position(key)?)
    }

    #[inline]
    pub fn target(&self, position: u32) -> Option<&Target> {
        self.fields.get(position as usize).map(|field| &field.target)
    }

    /// Among its fields.
    #[inline]
    pub fn position(&self, key: Key<'_>) -> Option<u32> {
        let mut slot = key.hash as usize;
        loop {
            let position = self.slots[slot & (self.slots.len() - 1)];
            let field = self.fields.get(position as usize)?;
            let is_alike = field.ends == key.ends && field.name.len() == key.text.len();
            if is_alike && (key.text.len() <= size_of_val(&key.ends) || field.name == key.text) {
                return Some(position);
            }
            slot += 1;
        }
    }
}
