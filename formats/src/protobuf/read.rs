//! Reads a message in two steps: one checks it and finds where each field is, and the other shows them in order.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{
    Count, DELIMITED, EIGHT_BYTES, FOUR_BYTES, Field, GROUP_END, GROUP_START, Kind, Message, Root, Spelling,
    VARINT,
};
use crate::cursor::{Cursor, Outcome};
use crate::scalar::Scalar;
use crate::sinks::{Container, Sink, Unwanted};

/// One field, as it was sent.
#[derive(Clone, Copy)]
struct Record<'d> {
    number: u32,
    wire_type: u8,
    /// Of a number.
    bits: u64,
    /// Of anything else.
    content: Cursor<'d>,
}

/// Some records of one field, in a row.
#[derive(Clone, Copy)]
struct Run<'d> {
    /// That of the field, in its message.
    position: usize,
    /// From the first one's tag on.
    start: Cursor<'d>,
    count: usize,
}

type Runs<'d> = SmallVec<[Run<'d>; 24]>;

struct Reader<'d> {
    messages: &'d [Message],
}

impl Root {
    pub fn read<'d, S: Sink<'d>>(&'d self, payload: &'d [u8], sink: &mut S, root: S::Place) -> Outcome {
        Reader { messages: &self.messages }.message(self.message, Cursor::new(payload), sink, root, 0)
    }
}

#[inline]
fn varint(cursor: &mut Cursor<'_>) -> Outcome<u64> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = cursor.byte()?;
        if shift == 63 && byte > 1 {
            return Err(cursor.flaw("an integer has over 64 bits"));
        }
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
        shift += 7;
    }
}

#[inline(always)]
fn bits(cursor: &mut Cursor<'_>, wire_type: u8) -> Outcome<u64> {
    match wire_type {
        EIGHT_BYTES => cursor.array().map(u64::from_le_bytes),
        FOUR_BYTES => cursor.array().map(|bytes| u32::from_le_bytes(bytes).into()),
        _ => varint(cursor),
    }
}

/// That of a field which was not sent, when it is a map's key or value or has no presence.
fn default_of(field: &Field) -> Record<'static> {
    let bits = if let Kind::Enum(_, default) = field.kind { default as u64 } else { 0 };
    Record { number: field.number, wire_type: field.kind.wire_type(), bits, content: Cursor::new(&[]) }
}

#[inline(always)]
fn scalar<'d>(kind: &'d Kind, Record { bits, content, .. }: Record<'d>) -> Scalar<'d> {
    match *kind {
        Kind::Integer { is_signed, is_long, spelling } => {
            let kept = if is_long { bits } else { (bits as u32).into() };
            match spelling {
                Spelling::ZigZag => Scalar::Signed((kept >> 1).cast_signed() ^ -(kept & 1).cast_signed()),
                _ if !is_signed => Scalar::Unsigned(kept),
                _ => Scalar::Signed(if is_long { bits.cast_signed() } else { (bits as i32).into() }),
            }
        }
        Kind::Float => Scalar::Single(f32::from_bits(bits as u32)),
        Kind::Double => Scalar::Double(f64::from_bits(bits)),
        Kind::Bool => Scalar::Bool(bits != 0),
        Kind::Enum(ref names, _) => {
            match names.get(names.partition_point(|&(number, _)| number < bits as i32)) {
                Some((number, name)) if *number == bits as i32 => Scalar::Text(name.as_bytes()),
                _ => Scalar::Signed((bits as i32).into()),
            }
        }
        Kind::String => Scalar::Text(content.rest()),
        Kind::Bytes | Kind::Message(_) | Kind::Group(_) => Scalar::Bytes(content.rest()),
    }
}

#[inline(always)]
fn record<'d>(cursor: &mut Cursor<'d>, depth: usize) -> Outcome<Record<'d>> {
    let (start, tag) = (*cursor, varint(cursor)?);
    let number = u32::try_from(tag).ok().map(|tag| tag >> 3).filter(|&number| number > 0);
    let number = number.ok_or_else(|| start.flaw("a field has no valid number"))?;
    let mut record = Record { number, wire_type: tag as u8 & 7, bits: 0, content: start };
    match record.wire_type {
        VARINT | EIGHT_BYTES | FOUR_BYTES => record.bits = bits(cursor, record.wire_type)?,
        DELIMITED => record.content = varint(cursor).and_then(|length| cursor.split(length))?,
        GROUP_START => record.content = group(cursor, number, cursor.deeper(depth)?)?,
        other => return Err(start.flaw(format_args!("no field starts with the wire type {other}"))),
    }
    Ok(record)
}

/// Takes all up to the group's end, and that too.
#[cold]
fn group<'d>(cursor: &mut Cursor<'d>, number: u32, depth: usize) -> Outcome<Cursor<'d>> {
    let mut start = *cursor;
    loop {
        let end = *cursor;
        if varint(cursor)? == u64::from(number << 3 | u32::from(GROUP_END)) {
            return start.split(end.since(start).len() as u64);
        }
        *cursor = end;
        record(cursor, depth)?;
    }
}

fn records<'d>(runs: &[Run<'d>], depth: usize) -> impl Iterator<Item = Outcome<Record<'d>>> {
    runs.iter()
        .flat_map(move |&Run { mut start, count, .. }| (0..count).map(move |_| record(&mut start, depth)))
}

/// That of a field which is not repeated.
#[inline]
fn only_record<'d>(field: &Field, sent: Option<&Run<'d>>, depth: usize) -> Outcome<Record<'d>> {
    sent.map_or_else(|| Ok(default_of(field)), |run| record(&mut { run.start }, depth))
}

/// Checks all but the fields of a message.
#[inline(always)]
fn check_record(
    field: &Field,
    Record { wire_type, mut content, .. }: Record<'_>,
    start: Cursor<'_>,
) -> Outcome {
    match (field.kind.wire_type(), field.count) {
        (DELIMITED, _) if wire_type == DELIMITED && matches!(field.kind, Kind::String) => {
            content.text(content.rest().len() as u64)?;
        }
        (declared, _) if declared == wire_type => {}
        (declared @ (VARINT | EIGHT_BYTES | FOUR_BYTES), Count::Repeated { .. })
            if wire_type == DELIMITED =>
        {
            while !content.rest().is_empty() {
                bits(&mut content, declared)?;
            }
        }
        _ => {
            return Err(
                start.flaw(format_args!("`{}` is not of the type that the schema gives it", field.name))
            );
        }
    }
    Ok(())
}

/// Checks each record, and shows it to `visit` with its field's position, if that is known, and its own start.
#[inline]
fn scan<'d>(
    fields: &[Field],
    mut cursor: Cursor<'d>,
    depth: usize,
    mut visit: impl FnMut(Option<usize>, Record<'d>, Cursor<'d>) -> Outcome,
) -> Outcome {
    while !cursor.rest().is_empty() {
        let (start, record) = (cursor, record(&mut cursor, depth)?);
        let position = match fields.get(record.number as usize - 1) {
            Some(field) if field.number == record.number => Some(record.number as usize - 1),
            _ => fields.binary_search_by_key(&record.number, |field| field.number).ok(),
        };
        position.map_or(Ok(()), |position| check_record(&fields[position], record, start))?;
        visit(position, record, start)?;
    }
    Ok(())
}

impl Field {
    fn adds_up(&self) -> bool {
        matches!(self.count, Count::Repeated { .. } | Count::Map)
    }
}

impl<'d> Reader<'d> {
    fn message<S: Sink<'d>>(
        &self,
        message: usize,
        bytes: Cursor<'d>,
        sink: &mut S,
        place: S::Place,
        depth: usize,
    ) -> Outcome {
        let (Message { fields, with_defaults, .. }, depth) = (&self.messages[message], bytes.deeper(depth)?);
        sink.open(place, Container::Object);
        if sink.wants(place) {
            let mut runs = Runs::new();
            self.find_runs(fields, bytes, &mut runs, depth)?;
            let mut sent = runs.chunk_by(|left, right| left.position == right.position).peekable();
            let mut with_defaults = with_defaults.iter().copied().peekable();
            while let Some(position) = sent
                .peek()
                .map(|runs| runs[0].position)
                .into_iter()
                .chain(with_defaults.peek().copied())
                .min()
            {
                with_defaults.next_if_eq(&position);
                let (field, runs) = (&fields[position], sent.next_if(|runs| runs[0].position == position));
                let place = sink.member(place, field.name.as_bytes());
                self.field(field, runs.unwrap_or_default(), sink, place, depth)?;
            }
        } else {
            scan(fields, bytes, depth, |position, record, _| {
                position.map_or(Ok(()), |position| self.check_within(&fields[position], record, depth))
            })?;
        }
        sink.close(place, Container::Object);
        sink.whole(place, &[], bytes.rest());
        Ok(())
    }

    /// The records that count, in the order of their fields. The messages within those are not yet checked.
    fn find_runs(
        &self,
        fields: &'d [Field],
        bytes: Cursor<'d>,
        runs: &mut Runs<'d>,
        depth: usize,
    ) -> Outcome {
        let mut previous = None;
        scan(fields, bytes, depth, |position, _, start| {
            match (position, std::mem::replace(&mut previous, position) == position, runs.last_mut()) {
                (Some(position), true, Some(run)) if fields[position].adds_up() => run.count += 1,
                (Some(position), ..) => runs.push(Run { position, start, count: 1 }),
                (None, ..) => {}
            }
            Ok(())
        })?;
        // The members of a oneof replace each other, as a field that is sent again replaces itself.
        let rivalry = |run: &Run<'_>| fields[run.position].oneof.first().copied().unwrap_or(run.position);
        if !runs.is_sorted_by(|left, right| rivalry(left) < rivalry(right)) {
            runs.sort_by_key(rivalry);
            let mut outcome = Ok(());
            runs.dedup_by(|later, earlier| {
                let is_replaced = rivalry(later) == rivalry(earlier) && !fields[later.position].adds_up();
                if is_replaced && outcome.is_ok() {
                    let (field, replaced) = (&fields[earlier.position], std::mem::replace(earlier, *later));
                    outcome = only_record(field, Some(&replaced), depth)
                        .and_then(|record| self.check_within(field, record, depth));
                }
                is_replaced
            });
            outcome?;
        }
        if !runs.is_sorted_by_key(|run| run.position) {
            runs.sort_by_key(|run| run.position);
        }
        Ok(())
    }

    #[inline]
    fn check_within(&self, field: &'d Field, record: Record<'d>, depth: usize) -> Outcome {
        field
            .kind
            .message()
            .map_or(Ok(()), |inner| self.message(inner, record.content, &mut Unwanted, (), depth))
    }

    #[inline]
    fn field<S: Sink<'d>>(
        &self,
        field: &'d Field,
        sent: &[Run<'d>],
        sink: &mut S,
        place: S::Place,
        depth: usize,
    ) -> Outcome {
        match field.count {
            _ if !sink.wants(place) && field.kind.message().is_none() => Ok(()),
            Count::Repeated { .. } => self.list(field, sent, sink, place, depth),
            Count::Map => self.map(field, sent, sink, place, depth),
            _ => self.value(field, only_record(field, sent.first(), depth)?, sink, place, depth),
        }
    }

    #[inline(always)]
    fn value<S: Sink<'d>>(
        &self,
        field: &'d Field,
        record: Record<'d>,
        sink: &mut S,
        place: S::Place,
        depth: usize,
    ) -> Outcome {
        match field.kind.message() {
            Some(inner) => self.message(inner, record.content, sink, place, depth)?,
            None => sink.scalar(place, scalar(&field.kind, record)),
        }
        Ok(())
    }

    fn list<S: Sink<'d>>(
        &self,
        field: &'d Field,
        sent: &[Run<'d>],
        sink: &mut S,
        place: S::Place,
        depth: usize,
    ) -> Outcome {
        let (declared, mut positions) = (field.kind.wire_type(), 0..);
        let mut item = |sink: &mut S, record| {
            let place = sink.item(place, positions.next().unwrap_or_default());
            self.value(field, record, sink, place, depth)
        };
        sink.open(place, Container::Array);
        for record in records(sent, depth) {
            let mut record = record?;
            if record.wire_type == declared {
                item(sink, record)?;
                continue;
            }
            while !record.content.rest().is_empty() {
                record.bits = bits(&mut record.content, declared)?;
                item(sink, record)?;
            }
        }
        sink.close(place, Container::Array);
        Ok(())
    }

    /// Of entries with one key, the last counts, in the place of the first.
    fn map<S: Sink<'d>>(
        &self,
        field: &'d Field,
        sent: &[Run<'d>],
        sink: &mut S,
        place: S::Place,
        depth: usize,
    ) -> Outcome {
        if !sink.wants(place) {
            return records(sent, depth).try_for_each(|record| self.check_within(field, record?, depth));
        }
        let fields = &self.messages[field.kind.message().expect("a map has entries")].fields;
        let (mut entries, mut positions) = (Vec::new(), HashMap::new());
        for record in records(sent, depth) {
            let (content, mut runs) = (record?.content, Runs::new());
            let depth = content.deeper(depth)?;
            self.find_runs(fields, content, &mut runs, depth)?;
            let part =
                |at: usize| only_record(&fields[at], runs.iter().find(|run| run.position == at), depth);
            let (key, value) = (scalar(&fields[0].kind, part(0)?), part(1)?);
            match *positions.entry(key.spelt()).or_insert(entries.len()) {
                fresh if fresh == entries.len() => entries.push((key, value)),
                earlier => {
                    self.check_within(&fields[1], std::mem::replace(&mut entries[earlier].1, value), depth)?
                }
            }
        }
        sink.open(place, Container::Object);
        for (key, value) in entries {
            let place = sink.scalar_member(place, key);
            self.value(&fields[1], value, sink, place, depth + 1)?;
        }
        sink.close(place, Container::Object);
        Ok(())
    }
}
