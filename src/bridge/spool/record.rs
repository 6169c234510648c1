//! One export in a spool's file, in version 1 of the format.
//!
//! A record is the length of its body, a checksum of that length, a checksum of the body, and the body. So the next
//! record can be found after any damage. Checksums start from the file's random salt, so no payload passes for a record.

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use crate::bridge::decide::{Outgoing, TermNumber};

pub const VERSION: u32 = 1;

/// No spool gets this far, and sums below it cannot overflow.
pub const SEQUENCE_END: u64 = 1 << 62;

const HEAD_BYTES: usize = 12;

/// In postcard's encoding. The subject, the header block and the payload follow it.
#[derive(Serialize, Deserialize)]
struct Fields<'f> {
    sequence: u64,
    run: [u8; 8],
    number: u64,
    id: Option<&'f str>,
    replayed_at_ms: Option<i64>,
    term: Option<u64>,
    headers_at: usize,
    payload_at: usize,
}

fn checksum(salt: u32, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(salt);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

pub fn write(out: &mut Vec<u8>, salt: u32, sequence: u64, outgoing: &Outgoing) {
    let fields = Fields {
        sequence,
        run: outgoing.run.to_le_bytes(),
        number: outgoing.number,
        id: outgoing.id.as_deref(),
        replayed_at_ms: outgoing.replayed_at_ms,
        term: outgoing.term.map(|term| term.0),
        headers_at: outgoing.headers_at,
        payload_at: outgoing.payload_at,
    };
    let start = out.len();
    out.extend([0; HEAD_BYTES]);
    *out = postcard::to_extend(&fields, std::mem::take(out)).expect("numbers and text can be encoded");
    out.extend_from_slice(&outgoing.bytes);
    let (head, body) = out[start..].split_at_mut(HEAD_BYTES);
    head.copy_from_slice(head_of(salt, body).as_flattened());
}

pub fn head_of(salt: u32, body: &[u8]) -> [[u8; 4]; 3] {
    let length = (body.len() as u32).to_le_bytes();
    [length, checksum(salt, &length), checksum(salt, body)]
}

/// Takes the first intact record from `input`, with its sequence, and all that is before it.
pub fn take_next(input: &mut Bytes, salt: u32) -> Option<(u64, Outgoing)> {
    while input.has_remaining() {
        if let Some(body) = intact_body(input, salt)
            && let Some(record) = decode(input, body)
        {
            input.advance(HEAD_BYTES + body.len());
            return Some(record);
        }
        input.advance(1);
    }
    None
}

fn intact_body(input: &[u8], salt: u32) -> Option<&[u8]> {
    let (head, rest) = input.split_at_checked(HEAD_BYTES)?;
    let &[length, of_length, of_body] = head.as_chunks().0 else { return None };
    let body = rest.get(..u32::from_le_bytes(length) as usize)?;
    (checksum(salt, &length) == of_length && checksum(salt, body) == of_body).then_some(body)
}

fn decode(input: &Bytes, body: &[u8]) -> Option<(u64, Outgoing)> {
    let (fields, bytes) = postcard::take_from_bytes::<Fields<'_>>(body).ok()?;
    let Fields { sequence, run, number, id, replayed_at_ms, term, headers_at, payload_at } = fields;
    let outgoing = Outgoing {
        bytes: input.slice_ref(bytes),
        headers_at,
        payload_at,
        run: u64::from_le_bytes(run),
        number,
        id: id.map(str::to_owned),
        replayed_at_ms,
        origin: None,
        term: term.map(TermNumber),
    };
    (sequence < SEQUENCE_END && headers_at <= payload_at && payload_at <= bytes.len())
        .then_some((sequence, outgoing))
}
