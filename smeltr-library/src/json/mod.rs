//! JSON that the library trusts or makes. JSON from outside goes through a parser first.
//!
//! A [`Tag::Json`](jackfield_runtime_abi::Tag::Json) value is the compact, strict text of a value other
//! than `null`, in which no object repeats a key. It is opened one level at a time, when something
//! looks inside, and written out as it is.

mod open;
mod record;
mod undeclared;
mod write;

pub use jackfield_runtime_abi::json_string::write_string;
pub use open::open;
pub use record::{RecordLayout, write_input_record, write_record};
pub use undeclared::{Undeclared, open_rest};
pub use write::to_json;
