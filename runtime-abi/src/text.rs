//! Telling quickly that bytes are text.

use wide::i8x16;

/// As [`str::from_utf8`], and several times as quick on short ASCII.
#[inline]
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    as_ascii(bytes).or_else(|| str::from_utf8(bytes).ok())
}

#[inline]
pub fn as_ascii(bytes: &[u8]) -> Option<&str> {
    /// The last run of vectors may overlap the others.
    #[inline(always)]
    fn in_runs_of<const N: usize>(bytes: &[u8]) -> Option<bool> {
        let vector = |chunk: &[u8; 16]| i8x16::from_array(chunk.map(u8::cast_signed));
        let is_clear = |run: &[u8; N]| {
            run.as_chunks().0.iter().fold(i8x16::ZERO, |all, chunk| all | vector(chunk)).to_bitmask() == 0
        };
        let ((first, rest), last) = (bytes.split_first_chunk()?, bytes.last_chunk()?);
        Some(is_clear(first) && is_clear(last) && rest.as_chunks().0.iter().all(is_clear))
    }
    let is_ascii =
        in_runs_of::<64>(bytes).or_else(|| in_runs_of::<16>(bytes)).unwrap_or_else(|| bytes.is_ascii());
    // SAFETY: ASCII is UTF-8.
    is_ascii.then(|| unsafe { str::from_utf8_unchecked(bytes) })
}
