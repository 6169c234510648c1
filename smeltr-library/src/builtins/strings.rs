//! Functions of text alone. A result borrows its argument wherever it can.

use jackfield_limits::REPEATED_BYTES;
use jackfield_runtime_abi::abi::{Bool, Int, Maybe, Str};
use jackfield_runtime_abi::{Arena, ArenaFull, Context, Fault};

use super::sequences::{found_at, offset, text_length};

family! {
    /// Letter case and whitespace are Unicode's. Comparisons are exact.
    "Strings";

    /// The last position of `part`, or -1.
    lastIndexOf(text, part) {
        (STR, STR) -> INT = call!(last_index_of(text: Str, part: Str) -> Int, Pure);
    } [
        r#""plant.line4.temp".lastIndexOf(".")"# => "11",
    ]

    /// Whether `part` opens the text.
    startsWith(text, part) {
        (STR, STR) -> BOOL = call!(has_prefix(text: Str, part: Str) -> Bool, Pure);
    } [
        r#""trades.eu".startsWith("trades.")"# => "true",
    ]

    /// Whether `part` closes the text.
    endsWith(text, part) {
        (STR, STR) -> BOOL = call!(has_suffix(text: Str, part: Str) -> Bool, Pure);
    } [
        r#""trades.eu".endsWith("EU")"# => "false",
    ]

    /// The text in capitals, which may be longer.
    toUpperCase(text) {
        (STR) -> STR = call!(to_upper_case(text: Str) -> Str, Pure);
    } [
        r#""Maß 3".toUpperCase()"# => r#""MASS 3""#,
    ]

    /// The text in small letters.
    toLowerCase(text) {
        (STR) -> STR = call!(to_lower_case(text: Str) -> Str, Pure);
    } [
        r#""ZÜRICH".toLowerCase()"# => r#""zürich""#,
    ]

    /// The text without the whitespace around it.
    trim(text) {
        (STR) -> STR = call!(trim(text: Str) -> Str, Pure);
    } [
        r#"" valve open\r\n".trim()"# => r#""valve open""#,
    ]

    /// The text without the whitespace before it.
    trimStart(text) {
        (STR) -> STR = call!(trim_start(text: Str) -> Str, Pure);
    } [
        r#"" idle ".trimStart()"# => r#""idle ""#,
    ]

    /// The text without the whitespace after it.
    trimEnd(text) {
        (STR) -> STR = call!(trim_end(text: Str) -> Str, Pure);
    } [
        r#"" idle ".trimEnd()"# => r#"" idle""#,
    ]

    /// The text, after as much of `pad` (a space by default), repeated, as brings it to `length` characters. Longer
    /// text is not cut. A result over 16 MiB is null.
    padStart(text, length, pad) {
        (STR, INT) -> STR = call!(space_start(text: Str, length: Int) -> Maybe<Str>, Pure);
        (STR, INT, STR) -> STR = call!(pad_start(text: Str, length: Int, pad: Str) -> Maybe<Str>, Pure);
    } [
        r#""19".padStart(4, "0")"# => r#""0019""#,
        r#""19".padStart(3)"# => r#"" 19""#,
    ]

    /// As `padStart`, with the padding after the text.
    padEnd(text, length, pad) {
        (STR, INT) -> STR = call!(space_end(text: Str, length: Int) -> Maybe<Str>, Pure);
        (STR, INT, STR) -> STR = call!(pad_end(text: Str, length: Int, pad: Str) -> Maybe<Str>, Pure);
    } [
        r#""bid".padEnd(8, "-=")"# => r#""bid-=-=-""#,
    ]

    /// The text, `count` times over. Null if `count` is negative or the result is over 16 MiB.
    repeat(text, count) {
        (STR, INT) -> STR = call!(repeat(text: Str, count: Int) -> Maybe<Str>, Pure);
    } [
        r#""*".repeat(4)"# => r#""****""#,
        r#""*".repeat(20000000)"# => "null",
    ]
}

fn last_index_of(cx: &mut Context<'_>, text: &str, part: &str) -> i64 {
    cx.charge(part.len());
    found_at(cx, text, text.rfind(part))
}

fn has_prefix(cx: &mut Context<'_>, text: &str, part: &str) -> bool {
    cx.charge(part.len());
    text.starts_with(part)
}

fn has_suffix(cx: &mut Context<'_>, text: &str, part: &str) -> bool {
    cx.charge(part.len());
    text.ends_with(part)
}

fn to_upper_case<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<&'m str, Fault> {
    cx.charge(text.len());
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_lowercase()) {
        return Ok(text);
    }
    Ok(recase(cx.arena(), text, u8::to_ascii_uppercase, char::to_uppercase)?)
}

pub(super) fn to_lower_case<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<&'m str, Fault> {
    cx.charge(text.len());
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return Ok(text);
    }
    // Sigma alone depends on its neighbours, by a rule that only the allocating method knows.
    if text.contains('Σ') {
        return Ok(cx.arena().copy_str(&text.to_lowercase())?);
    }
    Ok(recase(cx.arena(), text, u8::to_ascii_lowercase, char::to_lowercase)?)
}

#[inline]
fn recase<'m, Characters: Iterator<Item = char>>(
    arena: &'m Arena,
    text: &str,
    of_ascii: impl Fn(&u8) -> u8,
    of_any: impl Fn(char) -> Characters,
) -> Result<&'m str, ArenaFull> {
    if text.is_ascii() {
        // The mask shows the optimiser that each character is one byte.
        arena.write(|out| text.bytes().for_each(|byte| out.push(char::from(of_ascii(&byte) & 0x7f))))
    } else {
        arena.write(|out| text.chars().flat_map(of_any).for_each(|character| out.push(character)))
    }
}

fn trimmed<'m>(cx: &mut Context<'m>, text: &str, kept: &'m str) -> &'m str {
    cx.charge(text.len() - kept.len());
    kept
}

fn trim<'m>(cx: &mut Context<'m>, text: &'m str) -> &'m str {
    trimmed(cx, text, text.trim())
}

fn trim_start<'m>(cx: &mut Context<'m>, text: &'m str) -> &'m str {
    trimmed(cx, text, text.trim_start())
}

fn trim_end<'m>(cx: &mut Context<'m>, text: &'m str) -> &'m str {
    trimmed(cx, text, text.trim_end())
}

fn space_start<'m>(cx: &mut Context<'m>, text: &'m str, length: i64) -> Result<Option<&'m str>, Fault> {
    pad_start(cx, text, length, " ")
}

fn space_end<'m>(cx: &mut Context<'m>, text: &'m str, length: i64) -> Result<Option<&'m str>, Fault> {
    pad_end(cx, text, length, " ")
}

fn pad_start<'m>(
    cx: &mut Context<'m>,
    text: &'m str,
    length: i64,
    pad: &str,
) -> Result<Option<&'m str>, Fault> {
    Ok(padding(cx, text, length, pad)?.map(|padding| cx.arena().join_str(padding, text)).transpose()?)
}

fn pad_end<'m>(
    cx: &mut Context<'m>,
    text: &'m str,
    length: i64,
    pad: &str,
) -> Result<Option<&'m str>, Fault> {
    Ok(padding(cx, text, length, pad)?.map(|padding| cx.arena().join_str(text, padding)).transpose()?)
}

/// What brings `text` to `length` characters, unless the two together are too long.
fn padding<'m>(
    cx: &mut Context<'m>,
    text: &str,
    length: i64,
    pad: &str,
) -> Result<Option<&'m str>, ArenaFull> {
    let (missing, pad_length) = (length.saturating_sub(text_length(cx, text)), text_length(cx, pad));
    if missing <= 0 || pad_length == 0 {
        return Ok(Some(""));
    }
    let whole_pads = ((missing / pad_length) as usize).saturating_mul(pad.len());
    let bytes = whole_pads.saturating_add(offset(pad, missing % pad_length).unwrap_or_default());
    (bytes <= REPEATED_BYTES.saturating_sub(text.len())).then(|| cycle(cx.arena(), pad, bytes)).transpose()
}

fn repeat<'m>(cx: &mut Context<'m>, text: &str, count: i64) -> Result<Option<&'m str>, Fault> {
    let bytes = usize::try_from(count).ok().and_then(|count| count.checked_mul(text.len()));
    Ok(bytes
        .filter(|&bytes| bytes <= REPEATED_BYTES)
        .map(|bytes| cycle(cx.arena(), text, bytes))
        .transpose()?)
}

/// `text` over and over for `bytes`, which must end between two of its characters.
fn cycle<'m>(arena: &'m Arena, text: &str, bytes: usize) -> Result<&'m str, ArenaFull> {
    let room = arena.filled(bytes, 0)?;
    let mut done = text.len().min(bytes);
    room[..done].copy_from_slice(&text.as_bytes()[..done]);
    while done < bytes {
        room.copy_within(..done.min(bytes - done), done);
        done *= 2;
    }
    Ok(str::from_utf8(room).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_context;

    #[test]
    fn changes_case_as_the_standard_library_does() {
        with_context(|cx| {
            for text in ["", "abc-1", "ABC", "MiXed@[`{", "ΟΔΟΣ Σ.", "İǆﬁ"] {
                assert_eq!(to_upper_case(cx, text).unwrap(), text.to_uppercase());
                assert_eq!(to_lower_case(cx, text).unwrap(), text.to_lowercase());
            }
        });
    }

    #[test]
    fn padding_and_repeating_stop_at_the_limit() {
        with_context(|cx| {
            let limit = REPEATED_BYTES as i64;
            assert_eq!(pad_start(cx, "é", 6, "😀b"), Ok(Some("😀b😀b😀é")));
            assert_eq!(pad_end(cx, "é", i64::MIN, "x"), Ok(Some("é")));
            assert_eq!(pad_end(cx, "é", i64::MAX, ""), Ok(Some("é")));
            assert_eq!(pad_end(cx, "", i64::MAX, "😀"), Ok(None));
            assert_eq!(space_end(cx, "a", limit).unwrap().map(str::len), Some(REPEATED_BYTES));
            assert_eq!(space_end(cx, "é", limit), Ok(None));
            assert_eq!(repeat(cx, "", i64::MAX), Ok(Some("")));
            assert_eq!(repeat(cx, "", -1), Ok(None));
            assert_eq!(repeat(cx, "abc", i64::MAX), Ok(None));
        });
    }
}
