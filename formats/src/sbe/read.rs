//! Reads a message. Its blocks are as long as the wire says, so one from a newer schema is read too.

use jackfield_limits::{DOCUMENT_VALUES, DOCUMENT_VALUES_PER_BYTE};

use super::{Body, Field, Group, Header, Integer, Schema, TEMPLATE_KEY, Type};
use crate::cursor::{Cursor, Outcome};
use crate::scalar::Scalar;
use crate::sinks::{Container, Sink};

struct Reader<'d> {
    cursor: Cursor<'d>,
    template_id: i64,
    version: i64,
    /// How many more values the message may stand for.
    allowance: u64,
}

const TOO_MANY_VALUES: &str = "it claims more values than so few bytes may hold";

fn allowance_of(bytes: &[u8]) -> u64 {
    DOCUMENT_VALUES + DOCUMENT_VALUES_PER_BYTE * bytes.len() as u64
}

impl Header {
    /// With none in the header, no field is newer than the message.
    #[inline]
    pub(super) fn version_of(&self, payload: &[u8]) -> i64 {
        self.version.map_or(i64::MAX, |version| version.read(payload))
    }
}

impl Schema {
    pub(crate) fn read<'d, S: Sink<'d>>(
        &'d self,
        payload: &'d [u8],
        sink: &mut S,
        root: S::Place,
    ) -> Outcome {
        let (start, layout) = (Cursor::new(payload), &self.header);
        let mut cursor = start;
        let header = cursor.take(layout.size as u64).map(|_| payload)?;
        if let Some((sent, own)) =
            layout.schema_id.map(|(id, own)| (id.read(header), own)).filter(|(sent, own)| sent != own)
        {
            return Err(
                start.flaw(format_args!("its header has the schema id {sent}, and the schema's is {own}"))
            );
        }
        let template_id = layout.template_id.read(header);
        let template = self.templates.binary_search_by_key(&template_id, |template| template.id);
        let template = &self.templates
            [template.map_err(|_| start.flaw(format_args!("the schema has no template {template_id}")))?];

        sink.open(root, Container::Object);
        if let Some(name) = &template.name {
            let place = sink.member(root, TEMPLATE_KEY.as_bytes());
            sink.scalar(place, Scalar::Text(name.as_bytes()));
        }
        let mut reader = Reader {
            cursor,
            template_id,
            version: layout.version_of(header),
            allowance: allowance_of(payload),
        };
        reader.body(&template.body, layout.block_length.read(header), sink, root)
    }
}

impl<'d> Reader<'d> {
    /// The members of an object that has been opened, and its end.
    #[inline]
    fn body<S: Sink<'d>>(
        &mut self,
        body: &'d Body,
        block_length: i64,
        sink: &mut S,
        place: S::Place,
    ) -> Outcome {
        let (start, version) = (self.cursor, self.version);
        let block = self.cursor.take(block_length.cast_unsigned())?;
        if block.len() < body.size
            && let Some(field) =
                body.fields.iter().find(|field| field.since <= version && field.end() > block.len())
        {
            return Err(
                start.flaw(format_args!("a block of {block_length} bytes has no room for `{}`", field.name))
            );
        }
        if sink.wants(place) {
            members(&body.fields, block, version, sink, place);
        }
        for group in body.groups.iter().filter(|group| group.since <= version) {
            let place = sink.member(place, group.name.as_bytes());
            self.group(group, sink, place)?;
        }
        for data in body.data.iter().filter(|data| data.since <= version) {
            let length = data.length.read(self.cursor.take(data.prefix as u64)?);
            let (bytes, place) =
                (self.cursor.take(length.cast_unsigned())?, sink.member(place, data.name.as_bytes()));
            sink.scalar(place, data.encoding.map_or(Scalar::Bytes(bytes), |encoding| text(encoding, bytes)));
        }
        sink.close(place, Container::Object);
        Ok(())
    }

    fn group<S: Sink<'d>>(&mut self, group: &'d Group, sink: &mut S, place: S::Place) -> Outcome {
        let (start, prefix) = (self.cursor, self.cursor.take(group.prefix as u64)?);
        let (block_length, count) =
            (group.block_length.read(prefix), group.count.read(prefix).cast_unsigned());
        if count.saturating_mul(block_length.cast_unsigned()) > self.cursor.rest().len() as u64 {
            return Err(
                start.flaw(format_args!("it is cut short of the {count} entries of `{}`", group.name))
            );
        }
        let weight = group.body.weight.max(if block_length == 0 { DOCUMENT_VALUES_PER_BYTE } else { 0 });
        let left = self.allowance.checked_sub(count.saturating_mul(weight));
        self.allowance = left.ok_or_else(|| start.flaw(TOO_MANY_VALUES))?;
        let header = Header::of_entry(block_length, self.template_id, self.version);
        sink.open(place, Container::Array);
        for position in 0..count {
            let (start, allowance, entry) = (self.cursor, self.allowance, sink.item(place, position));
            sink.open(entry, Container::Object);
            self.body(&group.body, block_length, sink, entry)?;
            // As an item of `:each`, it will have only its own bytes to count on.
            if allowance - self.allowance > allowance_of(self.cursor.since(start)) {
                return Err(start.flaw(TOO_MANY_VALUES));
            }
            sink.whole(entry, header.as_flattened(), self.cursor.since(start));
        }
        sink.close(place, Container::Array);
        Ok(())
    }
}

#[inline]
fn text<'d>(encoding: &'static encoding_rs::Encoding, mut bytes: &'d [u8]) -> Scalar<'d> {
    // The characters of UTF-16 are two bytes, of which one may well be zero.
    let nul = if encoding.is_ascii_compatible() { &[0][..] } else { &[0, 0] };
    while let Some(shorter) = bytes.strip_suffix(nul) {
        bytes = shorter;
    }
    Scalar::Encoded(encoding, bytes)
}

fn members<'d, S: Sink<'d>>(
    fields: &'d [Field],
    block: &'d [u8],
    version: i64,
    sink: &mut S,
    place: S::Place,
) {
    for field in fields.iter().filter(|field| field.since <= version) {
        let bytes = field.within(block);
        if !field.ty.is_null(bytes) {
            let place = sink.member(place, field.name.as_bytes());
            if sink.wants(place) {
                field.ty.show(bytes, version, sink, place);
            }
        }
    }
}

impl Field {
    /// The block from this field on.
    #[inline]
    pub(super) fn within<'d>(&self, block: &'d [u8]) -> &'d [u8] {
        block.get(self.offset..).unwrap_or_default()
    }
}

impl Integer {
    fn scalar(self, bytes: &[u8]) -> Scalar<'static> {
        if self.is_signed {
            Scalar::Signed(self.read(bytes))
        } else {
            Scalar::Unsigned(self.read(bytes).cast_unsigned())
        }
    }
}

impl Type {
    #[inline]
    pub(super) fn is_null(&self, bytes: &[u8]) -> bool {
        match self {
            Self::Integer { integer, null: Some(null) } | Self::Enum { integer, null: Some(null), .. } => {
                integer.read(bytes) == *null
            }
            Self::Float { null: Some(null), .. } => match self.scalar(bytes) {
                Scalar::Single(number) => number.is_nan() || number == *null as f32,
                Scalar::Double(number) => number.is_nan() || number == *null,
                _ => false,
            },
            Self::Text { length, null: Some(null), .. } => {
                bytes.iter().take(*length).all(|byte| byte == null)
            }
            Self::Decimal(parts) => parts.iter().any(|part| part.ty.is_null(part.within(bytes))),
            Self::Composite { members, is_optional: true } => {
                members.first().is_some_and(|first| first.ty.is_null(first.within(bytes)))
            }
            _ => false,
        }
    }

    fn integer(&self, bytes: &[u8]) -> i128 {
        match *self {
            Self::ConstantInteger(integer) => integer,
            Self::Integer { integer, .. } if integer.is_signed => integer.read(bytes).into(),
            Self::Integer { integer, .. } => integer.read(bytes).cast_unsigned().into(),
            _ => 0,
        }
    }

    /// Null for an array or an object.
    #[inline]
    pub(super) fn scalar<'d>(&'d self, bytes: &'d [u8]) -> Scalar<'d> {
        match self {
            Self::Integer { integer, .. } => integer.scalar(bytes),
            Self::Float { bits, .. } if bits.bytes == 4 => {
                Scalar::Single(f32::from_bits(bits.read(bytes) as u32))
            }
            Self::Float { bits, .. } => Scalar::Double(f64::from_bits(bits.read(bytes).cast_unsigned())),
            Self::Text { length, encoding, .. } => text(encoding, bytes.get(..*length).unwrap_or_default()),
            Self::Enum { integer, names, .. } => {
                match names.binary_search_by_key(&integer.read(bytes), |&(value, _)| value) {
                    Ok(found) => Scalar::Text(names[found].1.as_bytes()),
                    Err(_) => integer.scalar(bytes),
                }
            }
            Self::Decimal(parts) => {
                let [mantissa, exponent] = parts.each_ref().map(|part| part.ty.integer(part.within(bytes)));
                Scalar::Decimal {
                    mantissa,
                    exponent: exponent.clamp(i32::MIN.into(), i32::MAX.into()) as i32,
                }
            }
            Self::ConstantInteger(integer) => {
                i64::try_from(*integer).map_or(Scalar::Unsigned(*integer as u64), Scalar::Signed)
            }
            Self::ConstantFloat(number) => Scalar::Double(*number),
            Self::ConstantText(text) => Scalar::Text(text.as_bytes()),
            Self::Set { .. } | Self::Array(..) | Self::Composite { .. } => Scalar::Null,
        }
    }

    fn show<'d, S: Sink<'d>>(&'d self, bytes: &'d [u8], version: i64, sink: &mut S, place: S::Place) {
        fn array<'d, S: Sink<'d>>(items: impl Iterator<Item = Scalar<'d>>, sink: &mut S, place: S::Place) {
            sink.open(place, Container::Array);
            for (position, item) in (0..).zip(items) {
                let place = sink.item(place, position);
                sink.scalar(place, item);
            }
            sink.close(place, Container::Array);
        }
        match self {
            Self::Composite { members: fields, .. } => {
                sink.open(place, Container::Object);
                members(fields, bytes, version, sink, place);
                sink.close(place, Container::Object);
            }
            Self::Set { integer, names } => {
                let chosen = names.iter().filter(|(bit, _)| integer.read(bytes) >> bit & 1 == 1);
                array(chosen.map(|(_, name)| Scalar::Text(name.as_bytes())), sink, place);
            }
            Self::Array(item, length) => {
                let scalar = |bytes| if item.is_null(bytes) { Scalar::Null } else { item.scalar(bytes) };
                array(bytes.chunks(item.size()).take(*length).map(scalar), sink, place);
            }
            _ => sink.scalar(place, self.scalar(bytes)),
        }
    }
}
