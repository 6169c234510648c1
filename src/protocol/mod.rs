//! Wire formats: each turns bytes into calls of the broker, and deliveries into bytes. None opens a socket.

mod input;
pub mod leaf;
mod lines;
pub mod mqtt;
pub mod nats;
pub mod sse;

#[cfg(any(test, fuzzing))]
pub use input::Parsed;
pub use input::{Session, Turn};
pub use lines::PROTOCOL_RELEASE;
