//! What a reader shows a document's values to.

mod document;
pub mod fields;
pub mod items;
pub mod json;

use crate::scalar::Scalar;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Container {
    Object,
    Array,
}

/// It may keep what lasts for `'d`. By default it wants nothing.
#[expect(unused_variables, reason = "the defaults do nothing")]
pub trait Sink<'d> {
    /// What it needs to know of where a value is.
    type Place: Copy + Default;

    /// If not, the reader need only check the value.
    fn wants(&self, place: Self::Place) -> bool {
        false
    }

    /// The place of the value that comes next. `key` is UTF-8.
    fn member(&mut self, object: Self::Place, key: &[u8]) -> Self::Place {
        Self::Place::default()
    }

    /// The same for a key that is not text, such as an integer.
    #[inline(never)]
    fn scalar_member(&mut self, object: Self::Place, key: Scalar<'_>) -> Self::Place {
        match key {
            _ if !self.wants(object) => Self::Place::default(),
            Scalar::Signed(integer) => self.member(object, itoa::Buffer::new().format(integer).as_bytes()),
            Scalar::Unsigned(integer) => self.member(object, itoa::Buffer::new().format(integer).as_bytes()),
            _ => self.member(object, key.spelt().as_bytes()),
        }
    }

    fn item(&mut self, array: Self::Place, position: u64) -> Self::Place {
        Self::Place::default()
    }

    /// For a scalar that the reader has put together, and will not keep.
    fn passing(&mut self, place: Self::Place, scalar: Scalar<'_>) {}

    #[inline(always)]
    fn scalar(&mut self, place: Self::Place, scalar: Scalar<'d>) {
        self.passing(place, scalar);
    }

    fn open(&mut self, place: Self::Place, container: Container) {}

    fn close(&mut self, place: Self::Place, container: Container) {}

    /// The value that has just ended, as a payload of its own: a header, and then its bytes.
    fn whole(&mut self, place: Self::Place, header: &[u8], bytes: &[u8]) {}
}

/// For a payload, or a part of one, that is only checked.
pub struct Unwanted;

impl Sink<'_> for Unwanted {
    type Place = ();
}
