//! Simple Binary Encoding, as FIX's standard 1.0 has it. The XML becomes plain tables at load.

mod fixed;
mod load;
mod read;
mod types;
mod xml;

use std::sync::Arc;

use encoding_rs::Encoding;

pub use self::fixed::{FixedField, Load, UsualHeader};
pub(crate) use self::load::load;
use crate::shape::{Node, ScalarKinds, Shape, add};

/// The member that names a message's template.
const TEMPLATE_KEY: &str = "_template";

pub struct Schema {
    header: Header,
    /// In the order of their ids.
    templates: Vec<Template>,
}

#[derive(Clone, Copy)]
struct Header {
    size: usize,
    block_length: Integer,
    template_id: Integer,
    version: Option<Integer>,
    /// With the schema's own.
    schema_id: Option<(Integer, i64)>,
}

struct Template {
    id: i64,
    /// None for an entry of a group.
    name: Option<String>,
    body: Arc<Body>,
}

/// A message, or an entry of a group.
#[derive(Default)]
struct Body {
    fields: Vec<Field>,
    groups: Vec<Group>,
    data: Vec<VarData>,
    /// Where the last of its fields ends, or its `blockLength` if that is more.
    size: usize,
    /// How many values it stands for, without those of its groups.
    weight: u64,
}

#[derive(Clone)]
struct Field {
    name: String,
    /// In its block or its composite.
    offset: usize,
    since: i64,
    ty: Type,
}

struct Group {
    name: String,
    since: i64,
    /// The bytes before its entries, which hold these two.
    prefix: usize,
    block_length: Integer,
    count: Integer,
    body: Arc<Body>,
}

struct VarData {
    name: String,
    since: i64,
    prefix: usize,
    length: Integer,
    /// None for bytes.
    encoding: Option<&'static Encoding>,
}

/// Where an integer is, and how it is written. One of 64 bits with no sign is read as its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub offset: usize,
    pub bytes: usize,
    pub is_signed: bool,
    pub is_big_endian: bool,
}

/// Its offsets are from its own start.
#[derive(Clone, PartialEq)]
enum Type {
    /// `null` is what an optional one holds in place of a value.
    Integer {
        integer: Integer,
        null: Option<i64>,
    },
    Float {
        bits: Integer,
        null: Option<f64>,
    },
    Text {
        length: usize,
        encoding: &'static Encoding,
        null: Option<u8>,
    },
    Enum {
        integer: Integer,
        null: Option<i64>,
        names: Arc<[(i64, String)]>,
    },
    /// The names, in the order of their bits.
    Set {
        integer: Integer,
        names: Arc<[(i64, String)]>,
    },
    Array(Arc<Type>, usize),
    /// A mantissa and an exponent.
    Decimal(Arc<[Field; 2]>),
    /// If it is optional, it is null when its first member is.
    Composite {
        members: Arc<[Field]>,
        is_optional: bool,
    },
    ConstantInteger(i128),
    ConstantFloat(f64),
    ConstantText(Arc<str>),
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (self.offset, self.since, &self.ty) == (other.offset, other.since, &other.ty)
    }
}

impl Integer {
    /// What lies past the end of `bytes` counts as zero.
    #[inline(always)]
    fn read(self, bytes: &[u8]) -> i64 {
        let bytes = bytes.get(self.offset..).unwrap_or_default();
        let word = bytes.first_chunk().copied().unwrap_or_else(|| {
            bytes.iter().rev().fold(0u64, |word, &byte| word << 8 | u64::from(byte)).to_le_bytes()
        });
        let unused_bits = 64 - 8 * self.bytes;
        let at_top = if self.is_big_endian {
            u64::from_be_bytes(word)
        } else {
            u64::from_le_bytes(word) << unused_bits
        };
        if self.is_signed {
            at_top.cast_signed() >> unused_bits
        } else {
            (at_top >> unused_bits).cast_signed()
        }
    }

    fn moved(self, by: usize) -> Self {
        Self { offset: self.offset + by, ..self }
    }
}

impl Field {
    fn end(&self) -> usize {
        self.offset + self.ty.size()
    }
}

impl Type {
    fn size(&self) -> usize {
        match self {
            Self::Integer { integer, .. } | Self::Enum { integer, .. } | Self::Set { integer, .. } => {
                integer.bytes
            }
            Self::Float { bits, .. } => bits.bytes,
            Self::Text { length, .. } => *length,
            Self::Array(item, length) => item.size() * length,
            Self::Decimal(_) | Self::Composite { .. } => {
                self.members().iter().map(Field::end).max().unwrap_or(0)
            }
            Self::ConstantInteger(_) | Self::ConstantFloat(_) | Self::ConstantText(_) => 0,
        }
    }

    fn members(&self) -> &[Field] {
        match self {
            Self::Decimal(members) => &members[..],
            Self::Composite { members, .. } => members,
            _ => &[],
        }
    }

    /// How many values it stands for, apart from those that have bytes of their own.
    fn weight(&self) -> u64 {
        1 + self.members().iter().map(|member| member.ty.weight()).sum::<u64>()
    }

    fn node(&self, nodes: &mut Vec<Node>) -> usize {
        let number = |is_long| {
            ScalarKinds::NUMBER | if is_long { ScalarKinds::LONG_INTEGER } else { ScalarKinds::NUMBER }
        };
        let node = match self {
            Self::Integer { integer, .. } => Node::Scalar(number(integer.bytes == 8)),
            Self::ConstantInteger(integer) => Node::Scalar(number(i32::try_from(*integer).is_err())),
            Self::Float { .. } | Self::Decimal(_) | Self::ConstantFloat(_) => {
                Node::Scalar(ScalarKinds::NUMBER)
            }
            Self::Text { .. } | Self::ConstantText(_) => Node::Scalar(ScalarKinds::TEXT),
            Self::Enum { integer, .. } => Node::Scalar(ScalarKinds::TEXT | number(integer.bytes == 8)),
            Self::Set { .. } => Node::Array(add(nodes, Node::Scalar(ScalarKinds::TEXT))),
            Self::Array(item, _) => Node::Array(item.node(nodes)),
            Self::Composite { members, .. } => Node::Object(member_nodes(members, nodes)),
        };
        add(nodes, node)
    }
}

fn member_nodes(fields: &[Field], nodes: &mut Vec<Node>) -> Vec<(String, usize)> {
    fields.iter().map(|field| (field.name.clone(), field.ty.node(nodes))).collect()
}

impl Body {
    fn node(&self, template_key: Option<&str>, nodes: &mut Vec<Node>) -> usize {
        let mut members = member_nodes(&self.fields, nodes);
        for group in &self.groups {
            let entry = group.body.node(None, nodes);
            members.push((group.name.clone(), add(nodes, Node::Array(entry))));
        }
        let texts = self.data.iter().map(|data| &*data.name).chain(template_key);
        members.extend(texts.map(|name| (name.into(), add(nodes, Node::Scalar(ScalarKinds::TEXT)))));
        add(nodes, Node::Object(members))
    }
}

impl Header {
    /// What an entry of a group is given, to stand as a message of its own.
    const OF_ENTRY: Self = {
        let word = Integer { offset: 0, bytes: 8, is_signed: true, is_big_endian: false };
        let (template_id, version) = (Integer { offset: 8, ..word }, Some(Integer { offset: 16, ..word }));
        Self { size: 24, block_length: word, template_id, version, schema_id: None }
    };

    #[inline]
    fn of_entry(block_length: i64, template_id: i64, version: i64) -> [[u8; 8]; 3] {
        [block_length, template_id, version].map(i64::to_le_bytes)
    }
}

impl Schema {
    pub(crate) fn shape(&self) -> Shape {
        let mut nodes = Vec::new();
        let choices = self.templates.iter().map(|it| it.body.node(Some(TEMPLATE_KEY), &mut nodes)).collect();
        Shape { nodes: nodes.into(), choices }
    }

    /// The schema of the entries of a message's groups with this name, unless something else has it too.
    pub(crate) fn of_items(&self, keys: &[&str]) -> Option<Self> {
        let [key] = *keys else { return None };
        let entries = self.templates.iter().filter_map(|Template { id, body, .. }| {
            let group = body.groups.iter().find(|group| group.name == key)?;
            Some(Template { id: *id, name: None, body: Arc::clone(&group.body) })
        });
        let is_field =
            self.templates.iter().flat_map(|template| &template.body.fields).any(|field| field.name == key);
        (!is_field).then(|| Self { header: Header::OF_ENTRY, templates: entries.collect() })
    }
}
