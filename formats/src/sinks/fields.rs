//! Keeps the fields that a rule uses, in the one pass that checks the payload.

use std::fmt;

use jackfield_runtime_abi::{Arena, ArenaFull, Fault, Value, View, position_of};

use super::Sink;
use crate::Format;
use crate::scalar::Scalar;

/// A format, and the paths that are wanted of it, as a tree.
pub struct Plan {
    format: Format,
    nodes: Vec<Node>,
    paths: Vec<String>,
}

/// Whatever is not wanted is at this node, which leads nowhere.
const ELSEWHERE: usize = 0;
const ROOT: usize = 1;

#[derive(Default)]
struct Node {
    children: Vec<Child>,
}

struct Child {
    key: Box<[u8]>,
    position: Option<u64>,
    node: usize,
}

impl Plan {
    pub fn new(format: Format) -> Self {
        Self { format, nodes: vec![Node::default(), Node::default()], paths: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Gives the position that the value at `path` will have among those read. None for a path with digits like
    /// `01`, which are one thing as a key and another as a position.
    pub fn add(&mut self, path: &str) -> Option<usize> {
        if path
            .split('.')
            .any(|token| token.len() > 1 && token.starts_with('0') && position_of(token).is_some())
        {
            return None;
        }
        let (mut node, known) = (ROOT, self.nodes.len());
        for token in path.split('.') {
            let (fresh, children) = (self.nodes.len(), &mut self.nodes[node].children);
            node = children
                .iter()
                .find(|child| *child.key == *token.as_bytes())
                .map_or(fresh, |child| child.node);
            if node == fresh {
                children.push(Child { key: token.as_bytes().into(), position: position_of(token), node });
                self.nodes.push(Node::default());
            }
        }
        self.paths.extend((node >= known).then(|| path.to_owned()));
        Some(node)
    }

    /// The number, text or boolean at each path, or null.
    pub fn read<'m>(&'m self, payload: &'m [u8], arena: &'m Arena) -> Result<&'m [Value<'m>], Fault> {
        let (values, is_met) =
            (arena.filled(self.nodes.len(), Value::NULL)?, arena.filled(self.nodes.len(), false)?);
        let mut sink = Fields { nodes: &self.nodes, values, is_met, arena, outcome: Ok(()) };
        self.format.read(payload, &mut sink, ROOT)?;
        sink.outcome?;
        Ok(sink.values)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {}", self.paths, self.format)
    }
}

struct Fields<'m> {
    nodes: &'m [Node],
    values: &'m mut [Value<'m>],
    /// Of duplicate keys, the first counts.
    is_met: &'m mut [bool],
    arena: &'m Arena,
    outcome: Result<(), ArenaFull>,
}

impl<'m> Fields<'m> {
    #[inline]
    fn child(&mut self, node: usize, is_wanted: impl Fn(&Child) -> bool) -> usize {
        match self.nodes[node].children.iter().find(|child| is_wanted(child)) {
            Some(child) if !std::mem::replace(&mut self.is_met[child.node], true) => child.node,
            _ => ELSEWHERE,
        }
    }

    fn keep(&mut self, node: usize, value: Result<Value<'m>, ArenaFull>) {
        match value {
            Ok(value) => self.values[node] = value,
            Err(full) => self.outcome = Err(full),
        }
    }
}

impl<'m> Sink<'m> for Fields<'m> {
    type Place = usize;

    #[inline]
    fn wants(&self, node: usize) -> bool {
        node != ELSEWHERE
    }

    #[inline(always)]
    fn member(&mut self, object: usize, key: &[u8]) -> usize {
        // Keys are short, and most differ in their lengths or their first bytes.
        self.child(object, |child| {
            child.key.len() == key.len() && child.key.iter().zip(key).all(|(a, b)| a == b)
        })
    }

    #[inline]
    fn item(&mut self, array: usize, position: u64) -> usize {
        self.child(array, |child| child.position == Some(position))
    }

    fn passing(&mut self, node: usize, scalar: Scalar<'_>) {
        let arena = self.arena;
        if self.wants(node) {
            let copy = scalar.to_value(arena).and_then(|value| match value.view() {
                View::Bytes(text) => arena.copy(text).map(|copy| Value::bytes(copy)),
                View::Json(digits) => arena.copy_str(digits).map(Value::json),
                View::Float(number) => Ok(Value::float(number)),
                View::Bool(flag) => Ok(Value::bool(flag)),
                _ => Ok(Value::NULL),
            });
            self.keep(node, copy);
        }
    }

    #[inline(always)]
    fn scalar(&mut self, node: usize, scalar: Scalar<'m>) {
        if self.wants(node) {
            self.keep(node, scalar.to_value(self.arena));
        }
    }
}
