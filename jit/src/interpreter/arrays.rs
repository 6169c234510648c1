//! Reading, writing and freezing arrays that are held in registers, and reading bytes.

use std::ptr;

use jackfield_runtime_abi::abi::Register;
use jackfield_runtime_abi::{Context, MutableArray, Tag, Value};

use super::steps::Step;

/// The length of `any` if it has `tag`, and otherwise zero.
#[inline]
pub(super) fn length_if(tag: u8, any: Register) -> u64 {
    if any.1 as u8 == tag { any.1 >> Value::LENGTH_SHIFT } else { 0 }
}

#[inline]
fn item_address(array: Register, index: u64) -> *mut Register {
    ptr::with_exposed_provenance_mut::<Register>(array.0 as usize).wrapping_add(index as usize)
}

#[inline]
fn header_address(array: Register) -> Option<*mut u64> {
    (array.1 & MutableArray::HAS_HEADER != 0)
        .then(|| ptr::with_exposed_provenance_mut(array.0 as usize - MutableArray::HEADER_BYTES))
}

/// # Safety
/// `array` must be a valid `Any` or `MutableArray`.
#[inline]
pub(super) unsafe fn item(array: Register, index: u64) -> Register {
    if index >= length_if(Tag::Array as u8, array) {
        return Value::NULL.to_register();
    }
    // SAFETY: it is an array, and the index is within its length.
    unsafe { *item_address(array, index) }
}

/// # Safety
/// `array` must be a valid `MutableArray`.
#[inline]
pub(super) unsafe fn writable_length(array: Register) -> u64 {
    // SAFETY: the flag says that there is a header.
    header_address(array).map_or(0, |header| unsafe { *header })
}

/// # Safety
/// `array` must be a valid `MutableArray`, and `item` a valid `Any` of the same run.
#[inline]
pub(super) unsafe fn set_item(array: Register, index: u64, item: Register) {
    // SAFETY: the header counts the items, unless the array is frozen. Until then Rust cannot borrow them.
    unsafe {
        if index < writable_length(array) {
            *item_address(array, index) = item;
        }
    }
}

/// # Safety
/// `array` must be a valid `MutableArray`.
#[inline]
pub(super) unsafe fn freeze(array: Register) -> Register {
    if let Some(header) = header_address(array) {
        // SAFETY: the flag says that there is a header, and no slice of the items covers it.
        unsafe { *header = 0 };
    }
    Register(array.0, array.1 & !MutableArray::HAS_HEADER)
}

/// # Safety
/// `bytes` must be valid `Bytes`, and `step` a `READ_INT`.
#[inline(never)]
pub(super) unsafe fn read_int(bytes: Register, offset: u64, step: &Step) -> u64 {
    let (width, mut word) = (usize::from(step.tag), [0; 8]);
    if offset >= bytes.1.saturating_sub(width as u64 - 1) {
        return 0;
    }
    let start = ptr::with_exposed_provenance::<u8>((bytes.0 + offset) as usize);
    // SAFETY: the test above keeps `width` bytes from `start` within the length.
    word[..width].copy_from_slice(unsafe { std::slice::from_raw_parts(start, width) });
    let unused = 64 - 8 * width;
    let at_top = if step.c & 2 != 0 { u64::from_be_bytes(word) } else { u64::from_le_bytes(word) << unused };
    if step.c & 1 != 0 { (at_top.cast_signed() >> unused).cast_unsigned() } else { at_top >> unused }
}

/// None if the run has failed for want of room.
///
/// # Safety
/// Each item must be a value that is valid for the context, and there must be as many as the iterator says.
#[inline]
pub(super) unsafe fn new(
    cx: &mut Context<'_>,
    items: impl ExactSizeIterator<Item = Register>,
) -> Option<Register> {
    let count = items.len();
    let first = Some(cx.claim_items(count as u32)).filter(|first| !first.is_null())?;
    // SAFETY: the claim has room for them all, and is written before it is read.
    unsafe {
        items.enumerate().for_each(|(index, item)| first.add(index).write(Value::from_register(item)));
        Some(Value::array(std::slice::from_raw_parts(first, count)).to_register())
    }
}
