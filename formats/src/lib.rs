//! Binary payloads as documents, which rules read as they read JSON.
//!
//! A format has one reader. It checks the whole payload, and shows each value to a sink: one keeps the fields that a
//! rule uses, one cuts out the items for `:each`, one fills the document that Smeltr reads, and one writes JSON.
//! This crate knows no syntax and no code generator.

#![forbid(unsafe_code)]

mod cbor;
mod cursor;
mod encode;
pub mod functions;
mod msgpack;
mod protobuf;
pub mod sbe;
mod scalar;
mod schema_files;
mod shape;
mod sinks;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use jackfield_runtime_abi::{Fault, Status};

use self::cursor::Outcome;
pub use self::schema_files::{SchemaError, SchemaFiles};
pub use self::shape::{Lookup, ScalarKinds, Shape};
use self::sinks::Sink;
pub use self::sinks::fields::Plan;
pub use self::sinks::items::{Items, Splitter};

/// How to read a payload. It is cheap to clone.
#[derive(Clone)]
pub struct Format(Reader);

#[derive(Clone)]
enum Reader {
    MessagePack,
    Cbor,
    Protobuf(protobuf::Root),
    Sbe(Arc<sbe::Schema>),
}

impl Format {
    /// The formats that need no schema.
    pub const BUILT_IN: [(&str, Self); 2] =
        [("msgpack", Self(Reader::MessagePack)), ("cbor", Self(Reader::Cbor))];

    pub fn built_in(name: &str) -> Option<Self> {
        Self::BUILT_IN.into_iter().find(|&(known, _)| known == name).map(|(_, format)| format)
    }

    /// The message with this full name, from a `.proto` file or its imports.
    pub fn protobuf(path: &Path, message: &str, files: &mut dyn SchemaFiles) -> Result<Self, SchemaError> {
        protobuf::load(path, message, files).map(|root| Self(Reader::Protobuf(root)))
    }

    pub fn sbe(path: &Path, files: &mut dyn SchemaFiles) -> Result<Self, SchemaError> {
        sbe::load(path, files).map(|schema| Self(Reader::Sbe(Arc::new(schema))))
    }

    #[inline(always)]
    fn read<'d, S: Sink<'d>>(&'d self, payload: &'d [u8], sink: &mut S, root: S::Place) -> Result<(), Fault> {
        let outcome: Outcome = match &self.0 {
            Reader::MessagePack => msgpack::read(payload, sink, root),
            Reader::Cbor => cbor::read(payload, sink, root),
            Reader::Protobuf(message) => message.read(payload, sink, root),
            Reader::Sbe(schema) => schema.read(payload, sink, root),
        };
        outcome.map_err(|flaw| {
            Fault::new(Status::BadValue, format_args!("the payload is not valid {self}: {flaw}"))
        })
    }

    /// The whole document.
    pub fn to_json(&self, payload: &[u8]) -> Result<String, Fault> {
        let mut json = String::new();
        sinks::json::write(self, payload, None, &mut json).map(|()| json)
    }

    pub fn can_encode(&self) -> bool {
        !matches!(self.0, Reader::Sbe(_))
    }

    /// Appends the bytes of a JSON text.
    pub fn encode(&self, json: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
        let outcome = match &self.0 {
            Reader::MessagePack => encode::document::<msgpack::Writer>(json, out),
            Reader::Cbor => encode::document::<cbor::Writer>(json, out),
            Reader::Protobuf(message) => message.encode(json, out),
            Reader::Sbe(_) => Err("it is only ever read".into()),
        };
        outcome
            .map_err(|why| Fault::new(Status::BadValue, format_args!("cannot encode this as {self}: {why}")))
    }

    /// What its schema says of every document, if it has one.
    pub fn shape(&self) -> Option<Shape> {
        match &self.0 {
            Reader::MessagePack | Reader::Cbor => None,
            Reader::Protobuf(message) => Some(message.shape()),
            Reader::Sbe(schema) => Some(schema.shape()),
        }
    }

    /// The schema, if some of its fields are at fixed offsets.
    pub fn as_sbe(&self) -> Option<&Arc<sbe::Schema>> {
        if let Reader::Sbe(schema) = &self.0 { Some(schema) } else { None }
    }

    /// The format of the items at a path, if each can be cut out as a payload of its own.
    fn of_items(&self, keys: &[&str]) -> Option<Self> {
        Some(Self(match &self.0 {
            Reader::MessagePack | Reader::Cbor => self.0.clone(),
            Reader::Protobuf(message) => Reader::Protobuf(message.of_items(keys)?),
            Reader::Sbe(schema) => Reader::Sbe(Arc::new(schema.of_items(keys)?)),
        }))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Reader::MessagePack => f.write_str("MessagePack"),
            Reader::Cbor => f.write_str("CBOR"),
            Reader::Protobuf(message) => write!(f, "protobuf `{}`", message.name()),
            Reader::Sbe(_) => f.write_str("SBE"),
        }
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
