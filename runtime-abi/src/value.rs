//! The tagged value: two words that borrow from the message or the arena, with no destructor.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;
use std::slice;

use crate::abi::Register;

/// What a [`Value`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Tag {
    Null,
    Bool,
    Int,
    Float,
    /// Microseconds since the Unix epoch.
    Instant,
    /// A signed count of microseconds.
    Duration,
    Bytes,
    Str,
    /// A JSON value other than `null`, kept as its compact, strict text until something looks inside.
    Json,
    Array,
    Object,
}

/// A value whose kind is known only at run time.
///
/// The first word is the number or the address. The second is the [`Tag`] in its low byte and the
/// length above it, so null is two zero words.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Value<'m> {
    words: Register,
    borrows: PhantomData<&'m ()>,
}

/// One key of an object, with its value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Member<'m> {
    pub key: &'m str,
    pub value: Value<'m>,
}

/// A [`Value`], opened for matching.
#[derive(Clone, Copy, Debug)]
pub enum View<'m> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Instant(i64),
    Duration(i64),
    Bytes(&'m [u8]),
    Str(&'m str),
    Json(&'m str),
    Array(&'m [Value<'m>]),
    Object(&'m [Member<'m>]),
}

impl<'m> Value<'m> {
    pub const NULL: Self = Self::scalar(Tag::Null, 0);
    /// How far the length is shifted in the second word. The bit below it is for [`MutableArray`](crate::MutableArray).
    pub const LENGTH_SHIFT: u32 = 9;

    #[inline]
    const fn scalar(tag: Tag, word: u64) -> Self {
        Self { words: Register(word, tag as u64), borrows: PhantomData }
    }

    #[inline]
    fn borrowing<T>(tag: Tag, items: *const [T]) -> Self {
        let meta = tag as u64 | (items.len() as u64) << Self::LENGTH_SHIFT;
        Self { words: Register(items.cast::<T>().expose_provenance() as u64, meta), borrows: PhantomData }
    }

    #[inline]
    pub const fn bool(value: bool) -> Self {
        Self::scalar(Tag::Bool, value as u64)
    }

    #[inline]
    pub const fn int(value: i64) -> Self {
        Self::scalar(Tag::Int, value as u64)
    }

    #[inline]
    pub const fn float(value: f64) -> Self {
        Self::scalar(Tag::Float, value.to_bits())
    }

    #[inline]
    pub const fn instant(micros: i64) -> Self {
        Self::scalar(Tag::Instant, micros as u64)
    }

    #[inline]
    pub const fn duration(micros: i64) -> Self {
        Self::scalar(Tag::Duration, micros as u64)
    }

    #[inline]
    pub fn bytes(bytes: &'m [u8]) -> Self {
        Self::borrowing(Tag::Bytes, bytes)
    }

    #[inline]
    pub fn str(text: &'m str) -> Self {
        Self::borrowing(Tag::Str, text.as_bytes())
    }

    #[inline]
    pub fn json(text: &'m str) -> Self {
        Self::borrowing(Tag::Json, text.as_bytes())
    }

    #[inline]
    pub fn array(items: &'m [Value<'m>]) -> Self {
        Self::borrowing(Tag::Array, items)
    }

    #[inline]
    pub fn object(members: &'m [Member<'m>]) -> Self {
        Self::borrowing(Tag::Object, members)
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.tag() == Tag::Null
    }

    #[inline]
    pub fn tag(self) -> Tag {
        // SAFETY: every constructor, and generated code, puts a `Tag` in the low byte.
        unsafe { std::mem::transmute::<u8, Tag>(self.words.1 as u8) }
    }

    #[inline]
    pub fn view(self) -> View<'m> {
        let word = self.words.0;
        // SAFETY: the tag says which constructor made the value, and so what its address points at.
        // That memory is borrowed for `'m`, and `Str` and `Json` are only ever made from a `str`.
        unsafe {
            match self.tag() {
                Tag::Null => View::Null,
                Tag::Bool => View::Bool(word != 0),
                Tag::Int => View::Int(word as i64),
                Tag::Float => View::Float(f64::from_bits(word)),
                Tag::Instant => View::Instant(word as i64),
                Tag::Duration => View::Duration(word as i64),
                Tag::Bytes => View::Bytes(self.referent()),
                Tag::Str => View::Str(str::from_utf8_unchecked(self.referent())),
                Tag::Json => View::Json(str::from_utf8_unchecked(self.referent())),
                Tag::Array => View::Array(self.referent()),
                Tag::Object => View::Object(self.referent()),
            }
        }
    }

    #[inline]
    pub fn as_float(self) -> Option<f64> {
        (self.tag() == Tag::Float).then(|| f64::from_bits(self.words.0))
    }

    /// The items of an array. Any other value has none.
    #[inline]
    pub fn items(self) -> &'m [Value<'m>] {
        if let View::Array(items) = self.view() { items } else { &[] }
    }

    /// The members of an object. Any other value has none.
    #[inline]
    pub fn members(self) -> &'m [Member<'m>] {
        if let View::Object(members) = self.view() { members } else { &[] }
    }

    /// # Safety
    /// The value must have been made from a slice of `T`, or have a length of zero.
    #[inline]
    unsafe fn referent<T>(self) -> &'m [T] {
        // Text that was unboxed from a null or a zero is empty, with a null address, which no slice may have.
        let start = ptr::with_exposed_provenance((self.words.0 as usize).max(align_of::<T>()));
        // SAFETY: the caller's promise; the slice was borrowed for `'m`.
        unsafe { slice::from_raw_parts(start, (self.words.1 >> Self::LENGTH_SHIFT) as usize) }
    }

    #[inline]
    pub fn to_register(self) -> Register {
        self.words
    }

    /// # Safety
    /// `words` must come from a value that is valid for `'m`.
    #[inline]
    pub unsafe fn from_register(words: Register) -> Self {
        Self { words, borrows: PhantomData }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Abridged { value: *self, levels: 32 }.fmt(f)
    }
}

/// Shows only so many `levels` of a value, since a loop can nest one deeper than the stack allows.
struct Abridged<'m> {
    value: Value<'m>,
    levels: u32,
}

impl<'m> fmt::Debug for Abridged<'m> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inner = |value| Abridged { value, levels: self.levels - 1 };
        match self.value.view() {
            View::Array(_) | View::Object(_) if self.levels == 0 => f.write_str(".."),
            View::Array(items) => {
                let items =
                    fmt::from_fn(|f| f.debug_list().entries(items.iter().copied().map(inner)).finish());
                f.debug_tuple("Array").field(&items).finish()
            }
            View::Object(members) => {
                let pair = |member: &Member<'m>| (member.key, inner(member.value));
                let members = fmt::from_fn(|f| f.debug_map().entries(members.iter().map(pair)).finish());
                f.debug_tuple("Object").field(&members).finish()
            }
            scalar => scalar.fmt(f),
        }
    }
}

const _: () = assert!(size_of::<Value>() == 16, "generated code indexes arrays by this size");
