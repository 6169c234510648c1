//! Scratch memory that lasts for one message.
//!
//! One region of address space, handed out upwards and reset in one step. Pages that were never
//! touched cost nothing. Only `Copy` types go in, so there is nothing to destroy.

mod writer;

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;
use std::{fmt, slice};

use jackfield_limits::ARENA_BYTES;

pub use self::writer::{PreparedText, Writer};
use crate::Value;

const REGION: Layout = Layout::new::<[u64; ARENA_BYTES / 8]>();
/// A message that used more than this has its pages returned to the system.
const RETAINED_BYTES: usize = 16 << 20;
/// Joins shorter than this get no room to grow.
const GROWABLE_BYTES: usize = 256;

/// The message has used all of its scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArenaFull;

impl fmt::Display for ArenaFull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the message needs more than {} MiB of scratch memory", ARENA_BYTES >> 20)
    }
}

/// Unused room behind a joined slice, as offsets into the region.
#[derive(Clone, Copy, Default)]
struct Spare {
    start: usize,
    end: usize,
}

pub struct Arena {
    region: NonNull<u8>,
    used: Cell<usize>,
    /// Behind the latest joins, most recent first, so that appending in a loop takes linear time.
    spares: Cell<[Spare; 8]>,
    /// While less is used, a reset has nothing else to do. It is zero once there are spares.
    quick_below: Cell<usize>,
}

// SAFETY: the arena owns its region, and every reference into it borrows the arena.
unsafe impl Send for Arena {}

impl Default for Arena {
    fn default() -> Self {
        // SAFETY: `REGION` is not empty.
        let region = NonNull::new(unsafe { alloc::alloc(REGION) });
        let region = region.unwrap_or_else(|| alloc::handle_alloc_error(REGION));
        Self { region, used: Cell::new(0), spares: Cell::default(), quick_below: Cell::new(RETAINED_BYTES) }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: `default` allocated the region with this layout.
        unsafe { alloc::dealloc(self.region.as_ptr(), REGION) }
    }
}

#[expect(clippy::mut_from_ref, reason = "each call hands out memory that no other call does")]
impl Arena {
    /// Frees everything.
    #[inline]
    pub fn reset(&mut self) {
        if !self.is_quick_to_reset() {
            self.forget_spares_and_pages();
        }
        self.used.set(0);
    }

    #[cold]
    fn forget_spares_and_pages(&mut self) {
        (self.spares, self.quick_below) = (Cell::default(), Cell::new(RETAINED_BYTES));
        if self.used.get() >= RETAINED_BYTES {
            *self = Self::default();
        }
    }

    /// If so, [`Self::reset`] is one store.
    #[inline]
    pub(crate) fn is_quick_to_reset(&self) -> bool {
        self.used.get() < self.quick_below.get()
    }

    /// The bytes claimed since the last reset.
    pub fn used(&self) -> usize {
        self.used.get()
    }

    /// Claims uninitialised room for `count` items.
    #[inline]
    pub(crate) fn claim<T: Copy>(&self, count: usize) -> Result<*mut T, ArenaFull> {
        const { assert!(align_of::<T>() <= REGION.align()) };
        let start = self.used.get().next_multiple_of(align_of::<T>());
        if count.saturating_mul(size_of::<T>()) > ARENA_BYTES - start {
            return Err(ArenaFull);
        }
        self.used.set(start + count * size_of::<T>());
        // SAFETY: `start` is within the region, or just past it.
        Ok(unsafe { self.region.as_ptr().add(start).cast() })
    }

    /// A slice of `count` copies of `item`.
    #[inline]
    pub fn filled<T: Copy>(&self, count: usize, item: T) -> Result<&mut [T], ArenaFull> {
        let start = self.claim::<T>(count)?;
        // SAFETY: the claim is aligned, has room for `count` items, and is written before it is read.
        unsafe {
            (0..count).for_each(|index| start.add(index).write(item));
            Ok(slice::from_raw_parts_mut(start, count))
        }
    }

    #[inline]
    pub fn copy<T: Copy>(&self, items: &[T]) -> Result<&mut [T], ArenaFull> {
        self.copy_with_room(items, &[], 0)
    }

    /// The same, and quicker for a few bytes.
    #[inline]
    pub fn copy_bytes(&self, bytes: &[u8]) -> Result<&[u8], ArenaFull> {
        let start = self.claim::<u8>(bytes.len())?;
        // SAFETY: the claim is fresh, and has room for the bytes.
        unsafe {
            copy_bytes(bytes, start);
            Ok(slice::from_raw_parts(start, bytes.len()))
        }
    }

    #[inline]
    pub fn copy_str(&self, text: &str) -> Result<&str, ArenaFull> {
        // SAFETY: a copy of a `str`.
        Ok(unsafe { str::from_utf8_unchecked(self.copy(text.as_bytes())?) })
    }

    #[inline]
    pub(crate) fn copy_with_room<T: Copy>(
        &self,
        left: &[T],
        right: &[T],
        room: usize,
    ) -> Result<&mut [T], ArenaFull> {
        let length = left.len() + right.len();
        let start = self.claim::<T>(length + room)?;
        // SAFETY: the claim is fresh, so it overlaps neither source, and it has room for both.
        unsafe {
            start.copy_from_nonoverlapping(left.as_ptr(), left.len());
            start.add(left.len()).copy_from_nonoverlapping(right.as_ptr(), right.len());
            Ok(slice::from_raw_parts_mut(start, length))
        }
    }

    /// `left`, then `right`. When `left` is a recent join, the result shares its memory.
    #[inline]
    pub fn join<'a, T: Copy>(&'a self, left: &'a [T], right: &[T]) -> Result<&'a [T], ArenaFull> {
        if size_of_val(left) < GROWABLE_BYTES {
            return Ok(self.copy_with_room(left, right, 0)?);
        }
        let base = self.region.as_ptr();
        let left_start = left.as_ptr().addr().wrapping_sub(base.addr());
        let left_end = left_start.wrapping_add(size_of_val(left));
        let mut spares = self.spares.get();
        let behind_left = spares.iter().position(|spare| spare.start == left_end && spare.end > left_end);
        let joined = match behind_left {
            Some(index) if size_of_val(right) <= spares[index].end - left_end && left_start < left_end => {
                spares[index].start += size_of_val(right);
                // SAFETY: `left` lies in the region and ends where claimed, unused room begins. The
                // room fits `right`, and has just been marked used.
                unsafe {
                    let start = base.add(left_start).cast::<T>();
                    start.add(left.len()).copy_from_nonoverlapping(right.as_ptr(), right.len());
                    slice::from_raw_parts(start, left.len() + right.len())
                }
            }
            _ => {
                let room = left.len() / 2;
                let joined = self.copy_with_room(left, right, room)?;
                let end = self.used.get();
                spares[..=behind_left.unwrap_or(7)].rotate_right(1);
                spares[0] = Spare { start: end - room * size_of::<T>(), end };
                joined
            }
        };
        self.spares.set(spares);
        self.quick_below.set(0);
        Ok(joined)
    }

    /// The same, and quicker for a few bytes.
    #[inline(always)]
    pub fn join_bytes<'a>(&'a self, left: &'a [u8], right: &[u8]) -> Result<&'a [u8], ArenaFull> {
        if left.len() >= GROWABLE_BYTES {
            return self.join(left, right);
        }
        let start = self.claim::<u8>(left.len() + right.len())?;
        // SAFETY: the claim is fresh, and has room for both.
        unsafe {
            copy_bytes(left, start);
            copy_bytes(right, start.add(left.len()));
            Ok(slice::from_raw_parts(start, left.len() + right.len()))
        }
    }

    #[inline]
    pub fn join_str<'a>(&'a self, left: &'a str, right: &str) -> Result<&'a str, ArenaFull> {
        // SAFETY: one `str` after another is UTF-8.
        Ok(unsafe { str::from_utf8_unchecked(self.join_bytes(left.as_bytes(), right.as_bytes())?) })
    }

    /// An array of `left`'s items, then `right`'s.
    pub fn join_array<'a>(
        &'a self,
        left: &'a [Value<'a>],
        right: &[Value<'a>],
    ) -> Result<Value<'a>, ArenaFull> {
        self.join(left, right).map(Value::array)
    }
}

/// Copies with no call at the lengths that most keys and values have.
///
/// # Safety
/// `to` must have room for `bytes`, and not overlap them.
#[inline]
unsafe fn copy_bytes(bytes: &[u8], to: *mut u8) {
    let (from, length) = (bytes.as_ptr(), bytes.len());
    // SAFETY: each copy is of `count` bytes from `at`, and its arm shows that these are within `length`.
    let copy = |at: usize, count: usize| unsafe { to.add(at).copy_from_nonoverlapping(from.add(at), count) };
    if length < 4 {
        if length > 0 {
            copy(0, 1);
            copy(length / 2, 1);
            copy(length - 1, 1);
        }
    } else if length <= 8 {
        copy(0, 4);
        copy(length - 4, 4);
    } else if length <= 16 {
        copy(0, 8);
        copy(length - 8, 8);
    } else {
        copy(0, length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::as_text;

    #[test]
    fn refuses_what_does_not_fit_and_recovers_on_reset() {
        let mut arena = Arena::default();
        assert_eq!(arena.filled(ARENA_BYTES + 1, 0u8), Err(ArenaFull));
        assert_eq!(arena.filled(usize::MAX, 0u64), Err(ArenaFull));
        arena.claim::<u8>(ARENA_BYTES - 2).unwrap();
        assert_eq!(arena.write(|out| out.push_str("abc")), Err(ArenaFull));
        arena.reset();
        assert_eq!(arena.write(|out| out.push_str("abc")), Ok("abc"));
    }

    #[test]
    fn text_of_any_length_is_copied_whole_and_known_for_what_it_is() {
        let (arena, digits) = (Arena::default(), "0123456789".repeat(7));
        for text in (0..digits.len()).map(|length| &digits[..length]) {
            assert_eq!(arena.write(|out| out.push_all(["<", text, ">"])), Ok(&*format!("<{text}>")));
            assert_eq!(as_text(arena.copy_bytes(text.as_bytes()).unwrap()), Some(text));
            for at in 0..text.len() {
                let mut bytes = text.as_bytes().to_vec();
                bytes[at] = 0x80;
                assert_eq!(as_text(&bytes), None);
            }
        }
    }

    #[test]
    fn appending_in_a_loop_takes_linear_room() {
        let arena = Arena::default();
        let (mut first, mut second) = ("", "");
        for _ in 0..100_000 {
            first = arena.join_str(first, "ab").unwrap();
            second = arena.join_str(second, "c").unwrap();
        }
        assert_eq!((first, second), (&*"ab".repeat(100_000), &*"c".repeat(100_000)));
        assert!(arena.used.get() < 2_000_000);
    }

    #[test]
    fn two_joins_onto_one_prefix_stay_apart() {
        let arena = Arena::default();
        let long = "x".repeat(GROWABLE_BYTES);
        let prefix = arena.join_str(&long, "-").unwrap();
        let (first, second) = (arena.join_str(prefix, "1").unwrap(), arena.join_str(prefix, "2").unwrap());
        assert_eq!([first, second], [format!("{long}-1"), format!("{long}-2")]);
    }
}
