//! Cuts a payload into the items that `:each` runs on, in the one pass that checks it.

use std::ops::Range;
use std::sync::Arc;

use jackfield_limits::{SPARE_ITEM_BYTES, SPARE_ITEMS};
use jackfield_runtime_abi::document::{Kind, Node, Reader};
use jackfield_runtime_abi::json_string::write_string;
use jackfield_runtime_abi::{Fault, JsonPath, position_of};

use super::{Container, Sink, json};
use crate::Format;

/// How to find the items of a payload.
#[derive(Debug)]
pub struct Splitter {
    path: JsonPath,
    keys: Vec<String>,
    /// None for JSON.
    format: Option<Format>,
    /// None if the items are JSON. So they are in a binary payload too, if their bytes mean nothing on their own.
    item_format: Option<Format>,
    /// The members at the top of a payload that its envelope needs, or none for all.
    envelope_keys: Option<Vec<String>>,
}

/// The items of one payload. It keeps its memory from one to the next.
#[derive(Default)]
pub struct Items {
    ranges: Vec<Range<usize>>,
    bytes: Vec<u8>,
    json: String,
    reader: Reader,
}

impl Splitter {
    pub fn new(path: JsonPath, format: Option<Format>) -> Self {
        let keys: Vec<_> = path.keys().map(|key| String::from_utf8_lossy(key).into_owned()).collect();
        let item_format = format
            .as_ref()
            .and_then(|format| format.of_items(&keys.iter().map(|key| &**key).collect::<Vec<_>>()));
        Self { path, keys, format, item_format, envelope_keys: None }
    }

    /// Lets the envelope leave out all but these members.
    pub fn with_envelope_keys(self, envelope_keys: Option<Vec<String>>) -> Self {
        Self { envelope_keys, ..self }
    }

    pub fn path(&self) -> &JsonPath {
        &self.path
    }

    pub fn format(&self) -> Option<&Format> {
        self.format.as_ref()
    }

    pub fn item_format(&self) -> Option<&Format> {
        self.item_format.as_ref()
    }

    /// What a held item must keep of the `envelope` that [`Self::split`] gave.
    pub fn to_keep(&self, envelope: &[u8]) -> Arc<[u8]> {
        // That of binary items was written with no other members.
        let keys = self.envelope_keys.as_ref().filter(|_| self.item_format.is_none());
        let members = keys.and_then(|keys| with_only(keys, envelope));
        members.map_or_else(|| envelope.into(), Arc::from)
    }

    /// Gives the envelope, as JSON, and the items. An object at the path is one item, and a scalar is none.
    /// JSON that is not valid has none either.
    pub fn split<'a>(
        &self,
        payload: &'a [u8],
        items: &'a mut Items,
    ) -> Result<(&'a [u8], impl ExactSizeIterator<Item = &'a [u8]> + use<'a>), Fault> {
        let Items { ranges, bytes, json, reader } = items;
        ranges.clear();
        bytes.clear();
        json.clear();
        let (envelope, source) = match (&self.format, &self.item_format) {
            (None, _) => (payload, payload),
            (Some(format), None) => {
                json::write(format, payload, None, json).map(|()| (json.as_bytes(), json.as_bytes()))?
            }
            (Some(format), Some(_)) => {
                let mut sink = Cutter { keys: &self.keys, matched: 0, is_object: false, ranges, bytes };
                format.read(payload, &mut sink, Place::OnPath(0))?;
                if self.envelope_keys.as_ref().is_none_or(|keys| !keys.is_empty()) {
                    json::write(format, payload, self.envelope_keys.as_deref(), json)?;
                }
                (json.as_bytes(), &bytes[..])
            }
        };
        if self.item_format.is_none() {
            reader.read(source);
            match reader.find(&self.path, source).copied() {
                Some(object) if object.kind == Kind::Object => ranges.push(object.span()),
                Some(other) => ranges.extend(reader.document().within(&other).iter().map(Node::span)),
                None => {}
            }
        }
        Ok((envelope, ranges.iter().map(move |range| &source[range.clone()])))
    }
}

/// The JSON with no members but those that have these keys, if it is a valid object.
fn with_only(keys: &[String], json: &[u8]) -> Option<Vec<u8>> {
    let mut reader = Reader::default();
    let document = reader.read_plainly(json);
    (document.is_valid(json) && document.root().kind == Kind::Object).then_some(())?;
    let member = |key: &String| {
        let (value, mut spelt) = (document.find([key.as_bytes()].into_iter(), json)?, String::new());
        write_string(&mut spelt, key);
        Some([spelt.as_bytes(), b":", &json[value.span()]].concat())
    };
    let members: Vec<_> = keys.iter().filter_map(member).collect();
    Some([&b"{"[..], &members.join(&b','), b"}"].concat())
}

impl Items {
    /// Gives back the memory that an unusually large payload took.
    pub fn shrink(&mut self) {
        self.ranges.shrink_to(SPARE_ITEMS.max(4 * self.ranges.len()));
        self.bytes.shrink_to(SPARE_ITEM_BYTES.max(4 * self.bytes.len()));
        self.json.shrink_to(SPARE_ITEM_BYTES.max(4 * self.json.len()));
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Elsewhere,
    /// After so many of its keys.
    OnPath(usize),
    Item,
}

struct Cutter<'s> {
    keys: &'s [String],
    /// How many have been met. Of duplicate keys, the first counts.
    matched: usize,
    /// Whether there is an object at the end of the path.
    is_object: bool,
    ranges: &'s mut Vec<Range<usize>>,
    bytes: &'s mut Vec<u8>,
}

impl Cutter<'_> {
    #[inline]
    fn step(&mut self, from: Place, is_next: impl Fn(&str) -> bool) -> Place {
        if from == Place::OnPath(self.matched) && self.keys.get(self.matched).is_some_and(|key| is_next(key))
        {
            self.matched += 1;
            return Place::OnPath(self.matched);
        }
        Place::Elsewhere
    }

    fn end(&self) -> Place {
        Place::OnPath(self.keys.len())
    }
}

impl Sink<'_> for Cutter<'_> {
    type Place = Place;

    #[inline]
    fn wants(&self, place: Place) -> bool {
        matches!(place, Place::OnPath(_))
    }

    #[inline(always)]
    fn member(&mut self, object: Place, key: &[u8]) -> Place {
        self.step(object, |wanted| wanted.as_bytes() == key)
    }

    #[inline]
    fn item(&mut self, array: Place, position: u64) -> Place {
        if array == self.end() {
            Place::Item
        } else {
            self.step(array, |wanted| position_of(wanted) == Some(position))
        }
    }

    #[inline(always)]
    fn open(&mut self, place: Place, container: Container) {
        self.is_object |= place == self.end() && container == Container::Object;
    }

    #[inline]
    fn whole(&mut self, place: Place, header: &[u8], bytes: &[u8]) {
        if place == Place::Item || self.is_object && place == self.end() {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(header);
            self.bytes.extend_from_slice(bytes);
            self.ranges.push(start..self.bytes.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_found_as_they_are_spelt_in_valid_documents_only() {
        let mut items = Items::default();
        for (path, document, expected) in [
            (".", " [ 1.50 , \"a\\n\" ,null,[ 2 ] ] ", &["1.50", "\"a\\n\"", "null", "[ 2 ]"][..]),
            (".", "\u{feff} {\"a\": 1}\n", &["{\"a\": 1}"]),
            (
                ".",
                "[NaN,-Infinity ,+inf,{\"a\":nan},\"nan\",[]]",
                &["NaN", "-Infinity", "+inf", "{\"a\":nan}", "\"nan\"", "[]"],
            ),
            ("a.1.0", r#"{"z":NaN,"\u0061":[[0],{"0":[7,8],"0":[9]},3],"a":[1],"y":{}}"#, &["7", "8"]),
            ("a", r#"{"a":NaN}"#, &[]),
            ("a", r#"{"a":"[1]"}"#, &[]),
            ("a.b", r#"{"a":[[1]]}"#, &[]),
            ("1", "[[1]]", &[]),
            ("99999999999999999999", "[[1]]", &[]),
            ("a", r#"{"a":[1],"b":}"#, &[]),
            ("a", r#"{"a":[1]} x"#, &[]),
            (".", "[1,2", &[]),
            (".", "7", &[]),
            (".", "", &[]),
        ] {
            let parsed = JsonPath::parse_or_root(path.as_bytes()).unwrap();
            let (_, found) = Splitter::new(parsed, None).split(document.as_bytes(), &mut items).unwrap();
            let found = found.map(|item| str::from_utf8(item).unwrap());
            assert_eq!(found.collect::<Vec<_>>(), expected, "{path} in {document}");
        }
    }
}
