//! Passing over the plain text of a long JSON string, with the widest vectors that this processor has.

/// A number of leading bytes that are ASCII, and hold no quote, backslash or control character. There may be more.
pub fn plain_bytes(bytes: &[u8]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the instructions.
        return unsafe { plain_bytes_by_avx2(bytes) };
    }
    _ = bytes;
    0
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn plain_bytes_by_avx2(bytes: &[u8]) -> usize {
    use std::arch::x86_64::*;

    const WIDTH: usize = size_of::<__m256i>();
    let [quote, backslash, space] = [b'"', b'\\', b' '].map(|byte| _mm256_set1_epi8(byte.cast_signed()));
    let mut plain = 0;
    for chunk in bytes.as_chunks::<WIDTH>().0 {
        // SAFETY: the chunk is as long as the vector, and this load needs no alignment.
        let chunk = unsafe { _mm256_loadu_si256(chunk.as_ptr().cast()) };
        let ends = _mm256_or_si256(_mm256_cmpeq_epi8(chunk, quote), _mm256_cmpeq_epi8(chunk, backslash));
        // As signed bytes, all that are not ASCII are below a space.
        let marks = _mm256_movemask_epi8(_mm256_or_si256(ends, _mm256_cmpgt_epi8(space, chunk)));
        if marks != 0 {
            return plain + marks.trailing_zeros() as usize;
        }
        plain += WIDTH;
    }
    plain
}
