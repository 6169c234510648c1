//! The runtime that compiled rules call: values, the arena, state slots and the function table.
//!
//! It knows no syntax, no code generator and no socket. Whatever leaves a rule goes through [`Host`].

pub mod abi;
mod arena;
mod budget;
pub mod calendar;
mod context;
pub mod document;
mod event_time;
pub mod exception;
mod fault;
pub mod foreign;
pub mod functions;
pub mod header;
mod host;
pub mod json_string;
mod library;
mod message;
mod mutable_array;
pub mod number;
mod prefetch;
mod publication;
pub mod search;
mod standalone;
pub mod state;
mod stopwatch;
pub mod subject;
mod text;
mod value;
pub mod zone;

pub use arena::{Arena, ArenaFull, PreparedText, Writer};
pub use budget::Budget;
pub use context::{
    BatchContext, Context, Entry, Extension, Field, Invocation, MessageContext, Now, Position, Progress,
    ReusableContext, Series, Timed,
};
pub use document::{JsonPath, position_of};
pub use event_time::{EventTime, TimeRange, TimeUnit};
pub use fault::{Fault, Quoted, Status};
pub use host::{Host, Payload, Question, Schedule};
pub use library::headers::{self, is_header_name};
pub use library::patterns::Pattern;
pub use library::records::RecordTemplate;
pub use library::sets::ScalarSet;
pub use message::{Message, PayloadCache, Source};
pub use mutable_array::MutableArray;
pub use prefetch::prefetch;
pub use publication::Publication;
pub use standalone::StandaloneContext;
pub use stopwatch::Stopwatch;
pub use text::{as_ascii, as_text};
pub use value::{Member, Tag, Value, View};

/// Makes a property test try the same `cases` on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
