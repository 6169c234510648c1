//! Dotted paths, as `json-get` and `:each` follow them: only in strict JSON, and to the first of repeated keys.

use std::fmt;

use jackfield_limits::JSON_PATH_KEYS;

use super::escapes::spells;
use super::{Document, Kind, Node, PlanId, Validity};
use crate::Quoted;

/// A checked path: up to four keys, and any number of positions in arrays.
#[derive(Clone, Debug)]
pub struct JsonPath {
    keys: Vec<Box<[u8]>>,
    pub(super) id: PlanId,
}

impl JsonPath {
    /// On failure, says what is wrong with the path.
    pub fn parse(path: &[u8]) -> Result<Self, &'static str> {
        Ok(Self::of(checked_keys(path)?.map(Box::from).collect()))
    }

    /// The same, and `.` is the document itself.
    pub fn parse_or_root(path: &[u8]) -> Result<Self, &'static str> {
        if path == b"." { Ok(Self::of(Vec::new())) } else { Self::parse(path) }
    }

    fn of(keys: Vec<Box<[u8]>>) -> Self {
        Self { keys, id: PlanId::unique() }
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.keys.iter().map(|key| &**key)
    }

    /// As it is written.
    pub fn text(&self) -> String {
        if self.keys.is_empty() { ".".into() } else { String::from_utf8_lossy(&self.keys.join(&b'.')).into() }
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "path {}", Quoted(&self.keys.join(&b'.')))
    }
}

/// On failure, says what is wrong with the path.
pub fn checked_keys(path: &[u8]) -> Result<impl Iterator<Item = &[u8]>, &'static str> {
    let keys = path.split(|&byte| byte == b'.');
    if keys.clone().any(<[u8]>::is_empty) {
        Err("it has an empty key")
    } else if keys.clone().filter(|key| !is_position(key)).count() > JSON_PATH_KEYS {
        Err("it has more than four keys")
    } else {
        Ok(keys)
    }
}

/// Whether a token of a path can index an array.
fn is_position(token: &[u8]) -> bool {
    token.iter().all(u8::is_ascii_digit)
}

/// The position in an array that a token of a path stands for.
pub fn position_of(token: impl AsRef<[u8]>) -> Option<u64> {
    str::from_utf8(token.as_ref()).ok().filter(|token| is_position(token.as_bytes()))?.parse().ok()
}

impl Node {
    #[inline]
    fn has_key(&self, key: &[u8], text: &[u8]) -> bool {
        if self.has_escaped_key {
            return spells(&text[self.key()], key);
        }
        // Keys are short, and most differ in their lengths or their first bytes.
        self.key_length as usize == key.len()
            && text[self.key()].iter().zip(key).all(|(own, other)| own == other)
    }
}

impl Document {
    /// Whether `text`, which this was read from, is JSON that paths can be followed in.
    pub fn is_valid(&mut self, text: &[u8]) -> bool {
        if self.validity == Validity::NotAscii {
            self.validity = match str::from_utf8(text) {
                Ok(_) => Validity::Strict,
                Err(_) if self.is_utf8(self.root(), 0, text) => Validity::NotUtf8InArrays,
                Err(_) => Validity::Invalid,
            };
        }
        self.validity != Validity::Invalid
    }

    /// Leaves out arrays, and objects at a `depth` that keys alone do not reach.
    #[cold]
    fn is_utf8(&self, node: &Node, depth: usize, text: &[u8]) -> bool {
        let is_sound = |member: &Node| {
            str::from_utf8(&text[member.key()]).is_ok() && self.is_utf8(member, depth + 1, text)
        };
        match node.kind {
            Kind::Object => depth == JSON_PATH_KEYS || self.within(node).iter().all(is_sound),
            _ => node.kind == Kind::Array || str::from_utf8(&text[node.span()]).is_ok(),
        }
    }

    /// What the keys lead to, if the document is valid.
    pub fn find<'k>(&mut self, keys: impl Iterator<Item = &'k [u8]>, text: &[u8]) -> Option<Node> {
        self.follow(keys, text).map(|position| self.nodes[position])
    }

    /// The same, as a position among the nodes.
    #[inline]
    pub(super) fn follow<'k>(&mut self, keys: impl Iterator<Item = &'k [u8]>, text: &[u8]) -> Option<usize> {
        let mut found = self.is_valid(text).then_some(self.root)?;
        for key in keys {
            let node = &self.nodes[found];
            found = node.inner().nth(match node.kind {
                Kind::Object => self.within(node).iter().position(|member| member.has_key(key, text))?,
                _ => position_of(key)?.try_into().ok()?,
            })?;
        }
        Some(found).filter(|_| {
            self.validity == Validity::Strict || self.is_utf8(&self.nodes[found], JSON_PATH_KEYS, text)
        })
    }
}
