//! Protocol Buffers. The descriptors become plain tables at load, which the reader and the writer follow.

mod load;
mod read;
mod write;

use std::sync::Arc;

pub use self::load::load;
use crate::shape::{Node, ScalarKinds, Shape, add};

/// One message type, with all that it can contain.
#[derive(Clone)]
pub struct Root {
    messages: Arc<[Message]>,
    message: usize,
}

struct Message {
    name: String,
    /// In the order of their numbers.
    fields: Vec<Field>,
    /// The positions of those that the document has even if they are not sent.
    with_defaults: Vec<usize>,
}

struct Field {
    name: String,
    number: u32,
    kind: Kind,
    count: Count,
    /// The fields of its oneof, by their positions. Empty if it has no rival.
    oneof: Arc<[usize]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Count {
    /// It has its default if it is not sent.
    Implicit,
    Optional,
    Required,
    Repeated {
        is_packed: bool,
    },
    /// Its kind is the message for an entry, with a key and a value.
    Map,
}

#[derive(Clone)]
enum Kind {
    Integer {
        is_signed: bool,
        is_long: bool,
        spelling: Spelling,
    },
    Float,
    Double,
    Bool,
    /// The names in the order of their numbers, and the default's number.
    Enum(Arc<[(i32, String)]>, i32),
    String,
    Bytes,
    Message(usize),
    /// A message between two tags, from proto2.
    Group(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Spelling {
    Varint,
    ZigZag,
    Fixed,
}

// The wire types.
const VARINT: u8 = 0;
const EIGHT_BYTES: u8 = 1;
const DELIMITED: u8 = 2;
const GROUP_START: u8 = 3;
const GROUP_END: u8 = 4;
const FOUR_BYTES: u8 = 5;

impl Kind {
    #[inline]
    fn wire_type(&self) -> u8 {
        match self {
            Self::Double | Self::Integer { spelling: Spelling::Fixed, is_long: true, .. } => EIGHT_BYTES,
            Self::Float | Self::Integer { spelling: Spelling::Fixed, .. } => FOUR_BYTES,
            Self::Integer { .. } | Self::Bool | Self::Enum(..) => VARINT,
            Self::String | Self::Bytes | Self::Message(_) => DELIMITED,
            Self::Group(_) => GROUP_START,
        }
    }

    fn message(&self) -> Option<usize> {
        if let Self::Message(message) | Self::Group(message) = *self { Some(message) } else { None }
    }
}

impl Message {
    fn position_of(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }
}

impl Root {
    pub fn name(&self) -> &str {
        &self.messages[self.message].name
    }

    /// The items' type, if the path leads through messages to one or to a list of them.
    pub fn of_items(&self, keys: &[&str]) -> Option<Self> {
        let mut message = self.message;
        for (taken, key) in (1..).zip(keys) {
            let field = &self.messages[message].fields[self.messages[message].position_of(key)?];
            let is_list = matches!(field.count, Count::Repeated { .. });
            message = field
                .kind
                .message()
                .filter(|_| field.count != Count::Map && (!is_list || taken == keys.len()))?;
        }
        Some(Self { messages: Arc::clone(&self.messages), message })
    }

    pub fn shape(&self) -> Shape {
        // A message's node has the message's own position.
        let mut nodes: Vec<_> = self.messages.iter().map(|_| Node::Object(Vec::new())).collect();
        for (position, message) in self.messages.iter().enumerate() {
            let members =
                message.fields.iter().map(|field| (field.name.clone(), self.node_of(field, &mut nodes)));
            nodes[position] = Node::Object(members.collect());
        }
        Shape { nodes: nodes.into(), choices: vec![self.message] }
    }

    fn node_of(&self, field: &Field, nodes: &mut Vec<Node>) -> usize {
        let mut scalar = |kinds| add(nodes, Node::Scalar(kinds));
        let one = match field.kind {
            Kind::Message(entry) if field.count == Count::Map => {
                self.node_of(&self.messages[entry].fields[1], nodes)
            }
            Kind::Message(message) | Kind::Group(message) => message,
            Kind::Integer { is_long: true, .. } => scalar(ScalarKinds::NUMBER | ScalarKinds::LONG_INTEGER),
            Kind::Integer { .. } | Kind::Float | Kind::Double => scalar(ScalarKinds::NUMBER),
            Kind::Bool => scalar(ScalarKinds::BOOLEAN),
            Kind::Enum(..) => scalar(ScalarKinds::TEXT | ScalarKinds::NUMBER),
            Kind::String | Kind::Bytes => scalar(ScalarKinds::TEXT),
        };
        match field.count {
            Count::Map => add(nodes, Node::Map(one)),
            Count::Repeated { .. } => add(nodes, Node::Array(one)),
            _ => one,
        }
    }
}
