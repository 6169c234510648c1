//! Fills a [`Document`], so that Smeltr reads a binary payload as it reads JSON, with no JSON between.

use std::ops::Range;

use jackfield_limits::PARSED_VALUES;
use jackfield_runtime_abi::document::{Document, Kind, Node};
use jackfield_runtime_abi::number::long;
use jackfield_runtime_abi::{Arena, Fault, Status, Writer};

use super::{Container, Sink};
use crate::Format;
use crate::scalar::Scalar;

impl Format {
    /// Fills a blank `document`, and gives the text that it points into: its keys and strings, end to end.
    pub fn read_into<'m>(
        &self,
        payload: &[u8],
        document: &mut Document,
        arena: &'m Arena,
    ) -> Result<&'m str, Fault> {
        let mut outcome = Ok(());
        let text = arena
            .write(|text| outcome = self.read(payload, &mut Nodes { document, text, key: 0..0 }, true))?;
        if document.is_full() {
            return Err(Fault::new(
                Status::Limit,
                format_args!("the payload has over {PARSED_VALUES} values"),
            ));
        }
        document.finish();
        outcome.map(|()| text)
    }
}

struct Nodes<'s, 'a> {
    document: &'s mut Document,
    text: &'s mut Writer<'a>,
    /// That of the value which comes next.
    key: Range<usize>,
}

impl Nodes<'_, '_> {
    /// For the value whose text is all that has been written since its key.
    fn node(&self, kind: Kind) -> Node {
        Node::new(kind, self.key.end..self.text.position()).with_key(self.key.clone())
    }
}

impl Sink<'_> for Nodes<'_, '_> {
    /// Whether the value is wanted.
    type Place = bool;

    fn wants(&self, place: bool) -> bool {
        place && !self.document.is_full() && !self.text.is_full()
    }

    fn member(&mut self, object: bool, key: &[u8]) -> bool {
        let start = self.text.position();
        if self.wants(object) {
            self.text.push_lossy(key);
        }
        self.key = start..self.text.position();
        object
    }

    fn item(&mut self, array: bool, _: u64) -> bool {
        self.key = self.text.position()..self.text.position();
        array
    }

    /// A number keeps its bits where both languages would spell it alike, and is otherwise spelt as in JSON.
    fn passing(&mut self, place: bool, scalar: Scalar<'_>) {
        if !self.wants(place) {
            return;
        }
        let (kind, bits) = match (scalar, scalar.as_double()) {
            (Scalar::Null, _) => (Kind::Null, 0),
            (Scalar::Bool(flag), _) => (if flag { Kind::True } else { Kind::False }, 0),
            (Scalar::Signed(integer), _) => (Kind::Integer, integer.cast_unsigned()),
            (Scalar::Unsigned(integer), _) if integer.cast_signed() >= 0 => (Kind::Integer, integer),
            (_, Some(number)) if !number.is_finite() => (Kind::Null, 0),
            (_, Some(number)) if number == 0.0 || (1e-4..long::LEAST as f64).contains(&number.abs()) => {
                match number as i64 {
                    whole if whole as f64 == number => (Kind::Integer, whole.cast_unsigned()),
                    _ => (Kind::Double, number.to_bits()),
                }
            }
            (Scalar::Unsigned(_) | Scalar::Digits(_), _) | (_, Some(_)) => {
                scalar.write_json(self.text);
                (Kind::WideNumber, 0)
            }
            _ => {
                self.text.push_str(&scalar.spelt());
                (Kind::Text, 0)
            }
        };
        self.document.add(self.node(kind).with_bits(bits));
    }

    fn open(&mut self, place: bool, container: Container) {
        if self.wants(place) {
            self.document.open(self.node(if container == Container::Object {
                Kind::Object
            } else {
                Kind::Array
            }));
        }
    }

    fn close(&mut self, place: bool, _: Container) {
        if self.wants(place) {
            self.document.close();
        }
    }
}
