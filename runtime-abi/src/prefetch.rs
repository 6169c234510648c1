//! A hint to the processor, for memory that will be needed a few messages from now.

/// Starts loading `value`, or its first three cache lines, without waiting.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in [0, 64, 128] {
        if align_of_val(value) >= 64 && offset >= size_of_val(value) {
            break;
        }
        let offset = size_of_val(value).saturating_sub(1).min(offset);
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has the instruction, which reads nothing and cannot fault.
        unsafe { _mm_prefetch(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset), _MM_HINT_T0) }
    }
    _ = value;
}
