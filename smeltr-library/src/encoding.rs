//! Between text and its bytes in a WHATWG encoding, without the heap.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use jackfield_runtime_abi::{Arena, ArenaFull};

use crate::list::List;

pub fn named(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// What `"auto"` means for `bytes`, and whether that is only a guess.
pub fn detect(bytes: &[u8]) -> (&'static Encoding, bool) {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return (encoding, false);
    }
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return (UTF_8, false);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    (detector.guess(None, Utf8Detection::Deny), true)
}

/// The text without its byte-order mark, and whether any bytes became U+FFFD.
pub fn decode<'m>(
    arena: &'m Arena,
    bytes: &[u8],
    encoding: &'static Encoding,
) -> Result<(&'m str, bool), ArenaFull> {
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let room = arena.filled(decoder.max_utf8_buffer_length(bytes.len()).ok_or(ArenaFull)?, 0)?;
    let (_, _, length, has_replaced) = decoder.decode_to_utf8(bytes, room, true);
    Ok((str::from_utf8(&room[..length]).unwrap_or_default(), has_replaced))
}

/// The bytes of `text`, unless the encoding lacks one of its characters.
pub fn encode<'m>(
    arena: &'m Arena,
    text: &'m str,
    encoding: &'static Encoding,
) -> Result<Option<&'m [u8]>, ArenaFull> {
    if encoding == UTF_8 {
        return Ok(Some(text.as_bytes()));
    }
    // The WHATWG standard, and so the crate, has no encoder for UTF-16.
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let in_order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(Some(List::collect(arena, text.encode_utf16().map(in_order))?.as_flattened()));
    }
    let mut encoder = encoding.new_encoder();
    let room = encoder.max_buffer_length_from_utf8_without_replacement(text.len()).ok_or(ArenaFull)?;
    let room = arena.filled(room, 0)?;
    let (result, _, length) = encoder.encode_from_utf8_without_replacement(text, room, true);
    Ok((result == EncoderResult::InputEmpty).then_some(&room[..length]))
}
